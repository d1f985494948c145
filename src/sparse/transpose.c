// The columns of a transpose on the CPU. Each part of the rows counts its blocks by column and then deals
// them out, which leaves them in order. It also notes where each block came from, for the values to follow.
#include "sparse/bsr_device.h"
#include "sparse/parts.h"

typedef struct transpose_job {
    bsr_row_arguments a;
    int *cursors, *sources;
    int parts;
} transpose_job;

INLINE void visit_part(const transpose_job *j, int64_t part, bool deals) {
    const bsr_view *x = &j->a.x;
    int *cursors = j->cursors + part * x->column_count;
    if (!deals) memset(cursors, 0, (size_t)x->column_count * sizeof(int));
    int end = (int)(x->row_count * (part + 1) / j->parts);
    for (int row = (int)(x->row_count * part / j->parts); row < end; row++) {
        bsr_span blocks = bsr_stored_row(x, row);
        for (int b = blocks.begin; b < blocks.end; b++) {
            int column = x->columns[b];
            if (!bsr_is_below(column, x->column_count)) continue;
            int rank = cursors[column]++;
            if (!deals) continue;
            bsr_span out = bsr_stored_row(&j->a.dest, column);
            if (!bsr_is_below(rank, out.end - out.begin)) continue;
            j->a.dest.columns[out.begin + rank] = row;
            j->sources[out.begin + rank] = b;
        }
    }
}

static void visit_task(void *context, int worker, int64_t first_part, int64_t last_part) {
    (void)worker;
    const transpose_job j = *(const transpose_job *)context;
    for (int64_t part = first_part; part < last_part; part++) {
        if (j.a.lengths)
            visit_part(&j, part, false);
        else
            visit_part(&j, part, true);
    }
}

static weft_status run_on_cpu(const void *context) {
    const transpose_job *j = context;
    pool_run(visit_task, (void *)j, j->parts, 1, j->parts);
    if (j->a.lengths) bsr_total_parts(j->cursors, j->parts, j->a.x.column_count, j->a.lengths);
    return WEFT_OK;
}

weft_status bsr_plan_transpose(bsr_plan *plan) {
    plan->from = BSR_FROM_TRANSPOSE;
    int64_t size = (int64_t)plan->row_count * bsr_parts_for(plan->x.nnz, plan->row_count);
    return bsr_new_scratch(WEFT_INT32, bsr_device(&plan->x), size, false, &plan->starts);
}

weft_status bsr_transposed_rows(routine *r, const bsr_row_arguments *arguments, const bsr_plan *plan) {
    transpose_job j = {*arguments, plan->starts->info.data, data_or_null(plan->runs),
                       bsr_parts_for(plan->x.nnz, plan->row_count)};
    return plan->row_count ? routine_on_cpu(r, run_on_cpu, &j, sizeof j) : WEFT_OK;
}

SAVED_AS_BYTES(transpose_job, 336);
const cpu_step_kind bsr_transpose_steps[] = {
    {"bsr_transpose 1", run_on_cpu,
     STEP_ARGUMENTS(sizeof(transpose_job), BSR_ROW_ADDRESSES(offsetof(transpose_job, a)),
                    offsetof(transpose_job, cursors), offsetof(transpose_job, sources))},
    {0},
};
