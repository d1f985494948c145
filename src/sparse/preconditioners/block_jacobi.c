// Block Jacobi: the inverses of the blocks on a matrix's diagonal.
#include "sparse/preconditioners/preconditioners.h"

#include "sparse/preconditioners/block_jacobi_device.h"

static const char name[] = "preconditioner";

static void invert_task(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    jacobi_arguments a = *(const jacobi_arguments *)context;
    FOR_BLOCK_SIZE(a.a, 2, EACH_ITEM(invert_block))
    FOR_BLOCK_SIZE(a.a, 3, EACH_ITEM(invert_block))
    FOR_BLOCK_SIZE(a.a, 6, EACH_ITEM(invert_block)) EACH_ITEM(invert_block);
}

const cpu_step_kind jacobi_steps[] = {
    BSR_TASK_STEP("bsr_invert_block 1", invert_task, JACOBI_ADDRESSES),
    {0},
};

static weft_status invert(const weft_bsr *matrix, bool must_be_definite, weft_array *inverses) {
    ROUTINE(r, name, bsr_device(matrix), .reads = {BSR_ARRAYS(matrix)}, .writes = {inverses});
    jacobi_arguments a = {.grid = bsr_flat_grid(matrix->row_count),
                          .a = bsr_view_of(matrix),
                          .inverses = inverses->info.data,
                          .pivot_floor = default_pivot_floor(inverses->info.type->scalar),
                          .must_be_definite = must_be_definite};
    const int64_t work_size = matrix->row_count * JACOBI_WORK_SIZE(a.a.block_rows);
    if (a.a.block_rows > JACOBI_LOCAL_SIZE)
        WEFT_TRY(routine_scratch(&r, (size_t)work_size * sizeof(double), &a.work));
    return BSR_RUN(&r, ((bsr_step){"block_jacobi.cu", "bsr_invert_block", NULL, invert_task}), a,
                   work_size * a.a.block_rows);
}

weft_status weft_bsr_invert_diagonal(const weft_bsr *a, bool must_be_definite, weft_array **out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = NULL;
    WEFT_TRY(require_square_floats(name, a));
    HELD_ARRAY(inverses);
    WEFT_TRY(bsr_grow(&inverses, a->values->info.type, bsr_device(a), a->row_count));
    WEFT_TRY(invert(a, must_be_definite, inverses));
    *out = weft_array_retain(inverses);
    return WEFT_OK;
}
