// Sorts triplets by row, and within a row by column and then by index.
#include "primitives/primitives.h"
#include "sparse/bsr_device.h"
#include "sparse/parts.h"

enum { INSERTED_RUN = 24 };

// `spare` has room for half of them.
static void sort_keys(bsr_key *keys, bsr_key *spare, int count) {
    if (count <= INSERTED_RUN) {
        for (int i = 1; i < count; i++) {
            bsr_key key = keys[i];
            int at = i;
            for (; at && keys[at - 1] > key; at--) keys[at] = keys[at - 1];
            keys[at] = key;
        }
        return;
    }
    int half = count / 2, left = 0, right = half, at = 0;
    sort_keys(keys, spare, half);
    sort_keys(keys + half, spare, count - half);
    if (keys[half - 1] < keys[half]) return;
    memcpy(spare, keys, (size_t)half * sizeof *keys);
    while (left < half && right < count) {
        bool takes_right = keys[right] < spare[left];
        keys[at++] = takes_right ? keys[right] : spare[left];
        right += takes_right;
        left += !takes_right;
    }
    memcpy(keys + at, spare + left, (size_t)(half - left) * sizeof *keys);
}

// ---- The CPU. Each part of the triplets has its own counts, so no update is atomic.

typedef struct cpu_job {
    bsr_triplet_arguments a; // `slots` holds the row of each
    int *cursors;            // for each part and row
    int parts;
} cpu_job;

static void count_task(void *context, int worker, int64_t first_part, int64_t last_part) {
    (void)worker;
    const cpu_job j = *(const cpu_job *)context;
    for (int64_t part = first_part; part < last_part; part++) {
        int *counts =
            memset(j.cursors + part * j.a.dest.row_count, 0, (size_t)j.a.dest.row_count * sizeof(int));
        for (int64_t t = j.a.size * part / j.parts, end = j.a.size * (part + 1) / j.parts; t < end; t++) {
            int row = j.a.slots[t] = bsr_triplet_row(&j.a, (int)t);
            if (row >= 0) counts[row]++;
        }
    }
}

typedef struct total_job {
    int *counts, *totals;
    int64_t parts, rows;
} total_job;

static void total_task(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const total_job j = *(const total_job *)context;
    for (int64_t row = begin; row < end; row++) {
        int total = 0;
        for (int64_t part = 0; part < j.parts; part++) {
            int count = j.counts[part * j.rows + row];
            j.counts[part * j.rows + row] = total;
            total += count;
        }
        j.totals[row] = total;
    }
}

int bsr_parts_for(int64_t count, int64_t rows) {
    return (int)min_i64(bsr_threads_for(4 * count), 1 + 2 * count / max_i64(1, rows));
}

void bsr_total_parts(int *counts, int parts, int64_t rows, int *out_totals) {
    bsr_spread(total_task, &(total_job){counts, out_totals, parts, rows}, rows, rows * parts);
}

static void deal_task(void *context, int worker, int64_t first_part, int64_t last_part) {
    (void)worker;
    const cpu_job j = *(const cpu_job *)context;
    for (int64_t part = first_part; part < last_part; part++) {
        int *cursors = j.cursors + part * j.a.dest.row_count;
        for (int64_t t = j.a.size * part / j.parts, end = j.a.size * (part + 1) / j.parts; t < end; t++) {
            int row = j.a.slots[t];
            if (row >= 0) j.a.keys[j.a.starts[row] + cursors[row]++] = bsr_make_key(j.a.columns[t], (int)t);
        }
    }
}

// Only the merges of long rows touch the spare keys.
static void sort_task(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const bsr_triplet_arguments *a = &((const cpu_job *)context)->a;
    for (int64_t row = begin; row < end; row++) {
        int first = a->starts[row];
        sort_keys(a->keys + first, a->spare_keys + first / 2, a->starts[row + 1] - first);
    }
}

static weft_status count_on_cpu(const void *context) {
    const cpu_job *j = context;
    pool_run(count_task, (void *)j, j->parts, 1, j->parts);
    bsr_total_parts(j->cursors, j->parts, j->a.dest.row_count, j->a.starts);
    j->a.starts[j->a.dest.row_count] = 0;
    return WEFT_OK;
}

static weft_status deal_on_cpu(const void *context) {
    const cpu_job *j = context;
    pool_run(deal_task, (void *)j, j->parts, 1, j->parts);
    bsr_spread(sort_task, j, j->a.dest.row_count, 4 * (int64_t)j->a.size);
    return WEFT_OK;
}

static weft_status sort_on_cpu(routine *r, const bsr_triplet_arguments *a) {
    int64_t rows = a->dest.row_count;
    cpu_job j = {*a, .parts = bsr_parts_for(a->size, rows)};
    WEFT_TRY(routine_scratch(r, (size_t)(rows * j.parts) * sizeof(int), &j.cursors));
    WEFT_TRY(routine_scratch(r, ((size_t)a->size / 2 + 1) * sizeof(bsr_key), &j.a.spare_keys));
    WEFT_TRY(routine_on_cpu(r, count_on_cpu, &j, sizeof j));
    WEFT_TRY(routine_scan_int32(r, a->starts, a->starts, rows + 1, false));
    return routine_on_cpu(r, deal_on_cpu, &j, sizeof j);
}

// ---- GPUs

static weft_status launch(routine *r, const char *entry, const bsr_triplet_arguments *a) {
    return BSR_RUN(r, ((bsr_step){"bsr_structure.cu", entry}), *a, 0);
}

static weft_status sort_on_gpu(routine *r, bsr_triplet_arguments *a) {
    int64_t rows = a->dest.row_count;
    a->longest = a->starts + rows + 1;
    WEFT_TRY(routine_scratch(r, (size_t)a->size * sizeof(bsr_key), &a->spare_keys));
    WEFT_TRY(routine_zero(r, a->starts, (size_t)(rows + 2) * sizeof(int)));
    WEFT_TRY(launch(r, "bsr_count_triplet", a));
    WEFT_TRY(routine_scan_int32(r, a->starts, a->starts, rows + 1, false));
    WEFT_TRY(launch(r, "bsr_deal_triplet", a));
    WEFT_TRY(launch(r, "bsr_rank_key", a));
    a->grid.items = min_i64(a->size, 2048 * (int64_t)r->device->info.processor_count);
    for (int64_t length = BSR_FIRST_RUN; length < a->size; length *= BSR_MERGED_RUNS) {
        a->run_length = (int)length;
        WEFT_TRY(launch(r, "bsr_merge_keys", a));
    }
    return WEFT_OK;
}

weft_status bsr_sort_triplets(bsr_plan *plan, const weft_bsr *dest, const weft_triplets *triplets, int size) {
    weft_device *device = bsr_device(dest);
    plan->from = BSR_FROM_KEYS;
    plan->most_blocks = size;
    WEFT_TRY(bsr_new_scratch(WEFT_INT32, device, plan->row_count + 2, false, &plan->starts));
    WEFT_TRY(bsr_new_scratch(WEFT_UINT64, device, size, false, &plan->keys));
    ROUTINE(r, plan->name, device, {triplets->rows, triplets->columns, triplets->count, triplets->values},
            {plan->starts, plan->keys});
    bsr_triplet_arguments a = {.grid = bsr_flat_grid(size),
                               .dest = bsr_view_of(dest),
                               .rows = triplets->rows->info.data,
                               .columns = triplets->columns->info.data,
                               .count = data_or_null(triplets->count),
                               .values = data_or_null(triplets->values),
                               .size = size,
                               .prunes_zeros = triplets->prunes_zeros && triplets->values,
                               .starts = plan->starts->info.data,
                               .keys = plan->keys->info.data};
    a.dest.row_count = plan->row_count;
    a.dest.column_count = plan->column_count;
    if (!size || !plan->row_count) return routine_zero(&r, a.starts, plan->starts->extent_bytes);
    WEFT_TRY(routine_scratch(&r, (size_t)size * sizeof(int), &a.slots));
    return routine_is_on_gpu(&r) ? sort_on_gpu(&r, &a) : sort_on_cpu(&r, &a);
}

// ---- The distinct columns of each row

static void key_task(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const bsr_row_arguments a = *(const bsr_row_arguments *)context;
    for (int row = (int)begin; row < end && a.lengths; row++) {
        int64_t first = a.starts[row], last = a.starts[row + 1];
        int count = first < last;
        for (int64_t k = first + 1; k < last; k++)
            count += bsr_key_column(a.keys[k]) != bsr_key_column(a.keys[k - 1]);
        a.lengths[row] = count;
    }
    for (int row = (int)begin; row < end && !a.lengths; row++) {
        bsr_span out = bsr_stored_row(&a.dest, row), run = {0, a.starts[row]};
        for (int last = a.starts[row + 1]; out.begin < out.end && run.end < last; out.begin++) {
            run.begin = run.end++;
            int column = a.dest.columns[out.begin] = bsr_key_column(a.keys[run.begin]);
            while (run.end < last && bsr_key_column(a.keys[run.end]) == column) run.end++;
            if (a.runs) a.runs[out.begin] = run;
        }
    }
}

weft_status bsr_key_rows(routine *r, const bsr_row_arguments *arguments, int64_t key_count) {
    bsr_row_arguments a = *arguments;
    while (a.grid.block_lanes < 32 && a.grid.items * a.grid.block_lanes < key_count) a.grid.block_lanes *= 2;
    return BSR_RUN(r, ((bsr_step){"bsr_structure.cu", "bsr_key_row", NULL, key_task}), a,
                   a.grid.items + 2 * key_count);
}

// ---- For saved graphs

SAVED_AS_BYTES(cpu_job, 192);
#define JOB                                                                                                  \
    STEP_ARGUMENTS(sizeof(cpu_job), BSR_TRIPLET_ADDRESSES(offsetof(cpu_job, a)), offsetof(cpu_job, cursors))

const cpu_step_kind bsr_bucket_steps[] = {
    {"bsr_count_triplets 1", count_on_cpu, JOB},
    {"bsr_deal_triplets 1", deal_on_cpu, JOB},
    BSR_TASK_STEP("bsr_key_row 1", key_task, BSR_ROW_ADDRESSES),
    {0},
};
