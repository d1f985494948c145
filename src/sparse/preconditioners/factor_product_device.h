// A row of the product of an FSAI's factor and a vector, on either device. Rows are short, so each has one
// thread.
#ifndef WEFT_SPARSE_PRECONDITIONERS_FACTOR_PRODUCT_DEVICE_H
#define WEFT_SPARSE_PRECONDITIONERS_FACTOR_PRODUCT_DEVICE_H

#include "sparse/bsr_device.h"
#include "sparse/preconditioners/preconditioner_arguments.h"

// Defines the product for sums of a type.
#define ROW_PRODUCT(name, number)                                                                            \
    INLINE void name(const factor_product_arguments *a, int row) {                                           \
        const bsr_view *g = &a->factor;                                                                      \
        const bsr_span entries = bsr_stored_row(g, row);                                                     \
        number sum = 0;                                                                                      \
        for (long long e = entries.begin; e < entries.end; e++) {                                            \
            if (bsr_is_below(g->columns[e], g->column_count))                                                \
                sum += (number)bsr_load_any(g->scalar, g->values, e) *                                       \
                       (number)bsr_load_any(a->scalar, a->x, (unsigned)g->columns[e]);                       \
        }                                                                                                    \
        sum *= (number)a->alpha;                                                                             \
        if (a->beta != 0) sum += (number)a->beta * (number)bsr_load_any(a->scalar, a->y, row);               \
        bsr_store_any(a->scalar, a->z, row, sum);                                                            \
    }

ROW_PRODUCT(multiply_in_float32, float)
ROW_PRODUCT(multiply_in_float64, double)

INLINE void multiply_factor_row(const factor_product_arguments *a, long long row, bsr_lane lane) {
    (void)lane;
    if (a->scalar == BSR_FLOAT64)
        multiply_in_float64(a, (int)row);
    else
        multiply_in_float32(a, (int)row);
}

#endif
