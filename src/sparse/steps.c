// Runs the steps that both devices share, and chooses how many threads they get.
#include "sparse/parts.h"

enum { WORK_PER_THREAD = 12000 };

int bsr_threads_for(int64_t work) { return (int)min_i64(pool_size(), 1 + work / WORK_PER_THREAD); }

void bsr_spread(pool_task *task, const void *context, int64_t items, int64_t work) {
    int threads = bsr_threads_for(work);
    pool_run(task, (void *)context, items, max_i64(1, min_i64(items / threads / 8, 256)), threads);
}

weft_status bsr_run_task(const void *context) {
    const bsr_task_step *step = context;
    bsr_spread(step->task, &step->arguments, step->arguments.grid.items, step->work);
    return WEFT_OK;
}

weft_status bsr_run_step(routine *r, bsr_step step, const void *arguments, size_t argument_bytes,
                         int64_t work) {
    const bsr_grid *grid = arguments;
    if (routine_is_on_gpu(r)) {
        int64_t threads = grid->items * grid->block_lanes * grid->scalar_lanes;
        return routine_on_gpu(r, &(program_launch){step.file, step.entry, step.defines,
                                                   (threads + BSR_THREADS - 1) / BSR_THREADS, BSR_THREADS,
                                                   arguments, argument_bytes});
    }
    bsr_task_step call = {step.task, work};
    if (argument_bytes > sizeof call.arguments) return FAIL(WEFT_INTERNAL, "%s takes too much", step.entry);
    memcpy(&call.arguments, arguments, argument_bytes);
    return routine_on_cpu(r, bsr_run_task, &call, sizeof call);
}

bsr_grid bsr_row_grid(const bsr_operand *m, int blocks_per_lane, int scalars_per_lane) {
    int64_t rows = m->view.row_count, blocks = max_i64(1, rows) * blocks_per_lane;
    int64_t size = (int64_t)m->view.block_rows * m->view.block_columns;
    return (bsr_grid){rows, (int)min_i64(1 << 20, max_i64(1, (m->matrix.nnz + blocks - 1) / blocks)),
                      (int)max_i64(1, (size + scalars_per_lane - 1) / scalars_per_lane)};
}

int64_t bsr_work(const bsr_operand *m) {
    return m->view.row_count + m->matrix.nnz * (1 + (int64_t)m->view.block_rows * m->view.block_columns);
}

const bsr_arithmetic *bsr_arithmetic_for(int scalar, int other_scalar) {
    if (scalar != other_scalar) return &bsr_any_scalar;
    if (scalar == BSR_FLOAT32) return &bsr_float32;
    return scalar == BSR_FLOAT64 ? &bsr_float64 : &bsr_any_scalar;
}

const char *bsr_values_defines(weft_scalar scalar, weft_scalar other_scalar) {
    return bsr_arithmetic_for((int)scalar, (int)other_scalar)->defines;
}
