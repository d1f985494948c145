// The columns of z + x y. On the CPU, a thread stamps the columns that a row has met, and sorts the new ones.
#include "sparse/bsr_device.h"
#include "sparse/parts.h"

enum { RANKED_MOST = 256, LANES = 8 };
typedef int int_lanes __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

typedef struct workspace {
    int *stamps; // for each column, 1 + the row that had it last
    int *found, *spare;
} workspace;

typedef struct product_job {
    bsr_row_arguments a;
    int64_t work;
    atomic_bool has_failed;
    workspace spaces[WEFT_MAX_THREADS];
} product_job;

// ---- Sorting distinct columns

// A column's place is the number of smaller ones. That takes no branch, so it beats a sort for a few hundred.
INLINE void rank_columns(const int *found, int count, int *restrict out) {
    int ranks[RANKED_MOST + 2 * LANES];
    for (int first = 0; first < count; first += 2 * LANES) {
        int_lanes low = *(const int_lanes *)(found + first),
                  high = *(const int_lanes *)(found + first + LANES);
        int_lanes low_ranks = {0}, high_ranks = {0};
        _Pragma("GCC unroll 2") for (int i = 0; i < count; i++) {
            low_ranks -= low > found[i];
            high_ranks -= high > found[i];
        }
        *(int_lanes *)(ranks + first) = low_ranks;
        *(int_lanes *)(ranks + first + LANES) = high_ranks;
    }
    _Pragma("GCC unroll 4") for (int i = 0; i < count; i++) out[ranks[i]] = found[i];
}

// Splits at the middle of the range until the parts are short, so a column takes part in at most 31 splits.
// It spoils `found` and `spare`.
INLINE void write_sorted(int *found, int *spare, int count, int *out) {
    struct part {
        int first, count;
        bool is_spare;
    } parts[33];
    parts[0] = (struct part){0, count};
    for (int pending = 1; pending;) {
        struct part p = parts[--pending];
        int *from = (p.is_spare ? spare : found) + p.first, *to = (p.is_spare ? found : spare) + p.first;
        if (p.count <= RANKED_MOST) {
            rank_columns(from, p.count, out + p.first);
            continue;
        }
        int low = from[0], high = low, below = 0;
        for (int i = 1; i < p.count; i++) {
            low = from[i] < low ? from[i] : low;
            high = from[i] > high ? from[i] : high;
        }
        int middle = low + (high - low) / 2;
        for (int i = 0; i < p.count; i++) {
            int column = from[i];
            to[below] = to[p.count - 1 - (i - below)] = column;
            below += column <= middle;
        }
        parts[pending++] = (struct part){p.first + below, p.count - below, !p.is_spare};
        parts[pending++] = (struct part){p.first, below, !p.is_spare};
    }
}

// ---- Rows

// Returns how many columns the row has now.
INLINE int64_t add_columns(workspace w, int row, bool lists, int64_t count, const int *columns,
                           bsr_span blocks, int limit) {
    for (const int *at = columns + blocks.begin, *end = columns + blocks.end; at < end; at++) {
        uint32_t column = (uint32_t)*at;
        if (!bsr_is_below((int)column, limit)) continue;
        if (lists) w.found[count] = (int)column;
        count += w.stamps[column] != row + 1;
        w.stamps[column] = row + 1;
    }
    return count;
}

INLINE void walk_product_row(const bsr_row_arguments *a, workspace w, int row, bool lists) {
    int limit = a->dest.column_count;
    int64_t count =
        a->z.capacity ? add_columns(w, row, lists, 0, a->z.columns, bsr_row(&a->z, row), limit) : 0;
    bsr_span terms = bsr_stored_row(&a->x, row);
    for (int64_t i = terms.begin; i < terms.end; i++) {
        if (bsr_is_below(a->x.columns[i], a->y.row_count))
            count = add_columns(w, row, lists, count, a->y.columns, bsr_stored_row(&a->y, a->x.columns[i]),
                                limit);
    }
    if (!lists) {
        a->lengths[row] = (int)count;
        return;
    }
    bsr_span out = bsr_stored_row(&a->dest, row);
    int64_t room = min_i64(count, out.end - out.begin);
    if (!room) return;
    // A row that does not fit is sorted aside.
    int *columns = a->dest.columns + out.begin, *sorted = room < count ? w.spare + count : columns;
    write_sorted(w.found, w.spare, (int)count, sorted);
    if (room < count) memcpy(columns, sorted, (size_t)room * sizeof(int));
}

INLINE void walk_product_rows(void *context, int worker, int64_t begin, int64_t end) {
    product_job *job = context;
    const bsr_row_arguments a = job->a;
    size_t columns = (size_t)a.dest.column_count + 1;
    size_t longest =
        (size_t)min_i64(a.dest.column_count, (int64_t)a.y.capacity + a.z.capacity) + 2 * (size_t)LANES;
    if (!job->spaces[worker].stamps) {
        // Pages that are not touched cost nothing.
        int *memory = calloc(columns + 3 * longest, sizeof(int));
        if (!memory) {
            job->has_failed = true;
            return;
        }
        job->spaces[worker] = (workspace){memory, memory + columns, memory + columns + longest};
    }
    const workspace w = job->spaces[worker];
    for (int64_t row = begin; row < end && a.lengths; row++) walk_product_row(&a, w, (int)row, false);
    for (int64_t row = begin; row < end && !a.lengths; row++) walk_product_row(&a, w, (int)row, true);
}

WIDE_TASK(product_task, walk_product_rows)

static weft_status run_on_cpu(const void *context) {
    product_job job = {0};
    memcpy(&job, context, offsetof(product_job, has_failed));
    bsr_spread(product_task, &job, job.a.grid.items, job.work);
    for (int i = 0; i < pool_largest_size(); i++) free(job.spaces[i].stamps);
    return job.has_failed ? OUT_OF_MEMORY() : WEFT_OK;
}

weft_status bsr_product_rows(routine *r, const bsr_row_arguments *arguments, int64_t work) {
    product_job job = {*arguments, work};
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, run_on_cpu, &job, offsetof(product_job, has_failed));
    job.a.grid.block_lanes = 32;
    return BSR_RUN(r, ((bsr_step){"bsr_structure.cu", "bsr_product_row"}), job.a, work);
}

SAVED_AS_BYTES(char[offsetof(product_job, has_failed)], 320);
const cpu_step_kind bsr_product_row_steps[] = {
    {"bsr_product_row 1", run_on_cpu,
     STEP_ARGUMENTS(offsetof(product_job, has_failed), BSR_ROW_ADDRESSES(offsetof(product_job, a)))},
    {0},
};
