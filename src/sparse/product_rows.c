// The columns of z + x y. On the CPU, a thread stamps the columns that a row has met, and sorts the new ones.
#include "sparse/batches.h"

enum { RANKED_MOST = 400 };

typedef struct workspace {
    int *stamps; // for each column and one more, 1 + the row that had it last
    int *found;
    bsr_key *keys;
} workspace;

typedef struct product_job {
    bsr_row_arguments a;
    int64_t work;
    atomic_bool has_failed;
    workspace spaces[POOL_MAX_THREADS];
} product_job;

// ---- Sorting distinct columns

// A column's place is the number of smaller ones. That takes no branch, so it beats a sort for a few hundred.
INLINE void rank_columns(const int *found, int count, int *restrict out) {
    int ranks[RANKED_MOST + 2 * BATCH_LANES];
    for (int first = 0; first < count; first += 2 * BATCH_LANES) {
        int_lanes low = *(const int_lanes *)(found + first),
                  high = *(const int_lanes *)(found + first + BATCH_LANES);
        int_lanes low_ranks = {0}, high_ranks = {0};
        _Pragma("GCC unroll 2") for (int i = 0; i < count; i++) {
            low_ranks -= low > found[i];
            high_ranks -= high > found[i];
        }
        *(int_lanes *)(ranks + first) = low_ranks;
        *(int_lanes *)(ranks + first + BATCH_LANES) = high_ranks;
    }
    int i = 0;
    for (; i + GROUP <= count; i += GROUP) {
        int places[GROUP];
        UNROLLED for (int k = 0; k < GROUP; k++) places[k] = ranks[i + k];
        UNROLLED for (int k = 0; k < GROUP; k++) out[places[k]] = found[i + k];
    }
    for (; i < count; i++) out[ranks[i]] = found[i];
}

INLINE void write_sorted(const workspace *w, int count, int *out, int room) {
    if (count <= RANKED_MOST && count == room) {
        rank_columns(w->found, count, out);
        return;
    }
    for (int i = 0; i < count; i++) w->keys[i] = (bsr_key)w->found[i];
    bsr_sort_keys(w->keys, w->keys + count, count);
    for (int i = 0; i < room; i++) out[i] = (int)w->keys[i];
}

// ---- Rows

typedef struct row_state {
    const workspace *space;
    int stamp, limit;
    int64_t count, waiting;
    bool lists;
} row_state;

// The batch is filled up with the spare column, whose stamp is always current.
INLINE void take_batch(row_state *s, unsigned *batch) {
    int *stamps = s->space->stamps, *found = s->space->found;
    UNROLLED for (int k = 0; k < GROUP; k++) batch[s->waiting + k] = (unsigned)s->limit;
    for (int64_t i = 0; i < s->waiting; i += GROUP) {
        unsigned columns[GROUP];
        UNROLLED for (int k = 0; k < GROUP; k++) columns[k] = batch[i + k];
        UNROLLED for (int k = 0; k < GROUP; k++) {
            if (s->lists) found[s->count] = (int)columns[k];
            s->count += stamps[columns[k]] != s->stamp;
            stamps[columns[k]] = s->stamp;
        }
    }
    s->waiting = 0;
}

INLINE void add_columns(row_state *s, unsigned *batch, const bsr_view *m, bsr_span blocks) {
    for (int64_t j = blocks.begin; j < blocks.end; j += BATCH_LANES) {
        copy_columns(batch + s->waiting, m, j, (unsigned)s->limit);
        s->waiting += min_i64(BATCH_LANES, blocks.end - j);
        if (!LIKELY(s->waiting <= BATCH - BATCH_LANES)) take_batch(s, batch);
    }
}

INLINE void walk_product_row(const bsr_row_arguments *a, const workspace *w, int row, bool lists) {
    unsigned batch[BATCH_ROOM];
    row_state s = {w, row + 1, a->dest.column_count, .lists = lists};
    w->stamps[s.limit] = s.stamp;
    add_columns(&s, batch, &a->z, bsr_row(&a->z, row));
    bsr_span terms = bsr_stored_row(&a->x, row);
    for (int64_t i = terms.begin; i < terms.end; i++) {
        if (bsr_is_below(a->x.columns[i], a->y.row_count))
            add_columns(&s, batch, &a->y, bsr_stored_row(&a->y, a->x.columns[i]));
    }
    take_batch(&s, batch);
    if (!lists) {
        a->lengths[row] = (int)s.count;
        return;
    }
    bsr_span out = bsr_stored_row(&a->dest, row);
    if (out.begin < out.end)
        write_sorted(w, (int)s.count, a->dest.columns + out.begin,
                     (int)min_i64(s.count, out.end - out.begin));
}

INLINE void walk_product_rows(void *context, int worker, int64_t begin, int64_t end) {
    product_job *job = context;
    const bsr_row_arguments a = job->a;
    size_t columns = (size_t)a.dest.column_count + 1;
    size_t longest =
        (size_t)min_i64(a.dest.column_count, (int64_t)a.y.capacity + a.z.capacity) + 2 * (size_t)BATCH_LANES;
    if (!job->spaces[worker].stamps) {
        // Pages that are not touched cost nothing.
        int *memory = calloc(round_up(columns + longest, 2) + 3 * longest, sizeof(int));
        if (!memory) {
            job->has_failed = true;
            return;
        }
        job->spaces[worker] =
            (workspace){memory, memory + columns, (bsr_key *)(memory + round_up(columns + longest, 2))};
    }
    const workspace w = job->spaces[worker];
    for (int64_t row = begin; row < end && a.lengths; row++) walk_product_row(&a, &w, (int)row, false);
    for (int64_t row = begin; row < end && !a.lengths; row++) walk_product_row(&a, &w, (int)row, true);
}

WIDE_TASK(product_task, walk_product_rows)

static weft_status run_on_cpu(const void *context) {
    product_job job = {0};
    memcpy(&job, context, offsetof(product_job, has_failed));
    bsr_spread(product_task, &job, job.a.grid.items, job.work);
    for (int i = 0; i < pool_size(); i++) free(job.spaces[i].stamps);
    return job.has_failed ? OUT_OF_MEMORY() : WEFT_OK;
}

weft_status bsr_product_rows(routine *r, const bsr_row_arguments *arguments, int64_t work) {
    product_job job = {*arguments, work};
    if (!r->device->info.is_cuda)
        return routine_on_cpu(r, run_on_cpu, &job, offsetof(product_job, has_failed));
    job.a.grid.block_lanes = 32;
    return BSR_RUN(r, ((bsr_step){"bsr_structure.cu", "bsr_product_row"}), job.a, work);
}
