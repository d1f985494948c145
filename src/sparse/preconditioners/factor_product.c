// The product of an FSAI's factor and a vector. It gives the same bits for a padded factor as for a compact
// one.
#include "sparse/parts.h"
#include "sparse/preconditioners/factor_product_device.h"

#define FOR_TYPES(of_factor, of_vectors)                                                                     \
    if (a.factor.scalar == (of_factor) && a.scalar == (of_vectors)) {                                        \
        a.factor.scalar = (of_factor);                                                                       \
        a.scalar = (of_vectors);                                                                             \
        EACH_ITEM(multiply_factor_row);                                                                      \
    } else

static void multiply_task(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    factor_product_arguments a = *(const factor_product_arguments *)context;
    FOR_TYPES(BSR_FLOAT32, BSR_FLOAT32)
    FOR_TYPES(BSR_FLOAT32, BSR_FLOAT64)
    FOR_TYPES(BSR_FLOAT64, BSR_FLOAT64) EACH_ITEM(multiply_factor_row);
}

const cpu_step_kind factor_product_steps[] = {
    BSR_TASK_STEP("bsr_multiply_factor_row 1", multiply_task, FACTOR_PRODUCT_ADDRESSES),
    {0},
};

weft_status bsr_factor_step(routine *r, const weft_bsr *factor, weft_scalar scalar, const void *x,
                            const void *y, void *z, double alpha, double beta) {
    const bsr_operand g = bsr_operand_of(factor);
    factor_product_arguments a = {
        bsr_flat_grid(factor->row_count), g.view, (int)scalar, x, y, z, alpha, beta};
    if (alpha == 0) a.factor.capacity = 0;
    return BSR_RUN(r, ((bsr_step){"factor_product.cu", "bsr_multiply_factor_row", NULL, multiply_task}), a,
                   bsr_work(&g) / 2);
}
