// One row of an operator that is an array, on either device.
#ifndef WEFT_LINEAR_OPERATOR_DEVICE_H
#define WEFT_LINEAR_OPERATOR_DEVICE_H

#include "linear/floats_device.h"
#include "linear/operator_arguments.h"

INLINE long long row_start(const operator_arguments *a, long long i) {
    return a->block_rows == 1 ? i * a->row_stride
                              : i / a->block_rows * a->row_stride + i % a->block_rows * a->inner_stride;
}

// The product with x of every `step`th block, from `first`.
INLINE real row_product(int type, const operator_arguments *a, long long i, int first, int step) {
    const long long start = row_start(a, i), width = a->block_columns;
    if (a->scales_components) return float_load(type, a->values, start) * float_load(type, a->x, i);
    const long long x_start = a->is_diagonal ? i / a->block_rows * width : 0;
    real sum = 0;
    for (long long c = 0; c < width; c++) {
        for (long long j = first; j < a->blocks_across; j += step)
            sum += float_load(type, a->values, start + j * a->column_stride + c) *
                   float_load(type, a->x, x_start + j * width + c);
    }
    return sum;
}

INLINE void finish_row(int type, const operator_arguments *a, long long i, real product) {
    real rest = a->beta == 0 ? 0 : (real)a->beta * float_load(type, a->y, i);
    float_store(type, a->z, i, (real)a->alpha * product + rest);
}

INLINE void add_float(int type, void *data, long long i, real change) {
    float_store(type, data, i, float_load(type, data, i) + change);
}

// z += alpha y x^T, in every `step`th block of the row from `first`. Where rows share their float, the first
// of them adds for all.
INLINE void add_outer_row(int type, const operator_arguments *a, long long i, int first, int step) {
    const long long start = row_start(a, i), width = a->block_columns;
    if (a->scales_components) {
        const long long sharing = a->inner_stride ? 1 : a->block_rows;
        real sum = 0;
        if (i % sharing) return;
        for (long long k = i; k < i + sharing; k++)
            sum += float_load(type, a->y, k) * float_load(type, a->x, k);
        add_float(type, a->z, start, (real)a->alpha * sum);
        return;
    }
    const long long x_start = a->is_diagonal ? i / a->block_rows * width : 0;
    const real factor = (real)a->alpha * float_load(type, a->y, i);
    for (long long j = first; j < a->blocks_across; j += step) {
        for (long long c = 0; c < width; c++)
            add_float(type, a->z, start + j * a->column_stride + c,
                      factor * float_load(type, a->x, x_start + j * width + c));
    }
}

INLINE void invert_row(int type, const operator_arguments *a, long long i) {
    long long across = a->scales_components ? 0 : i / a->block_rows * a->column_stride + i % a->block_rows;
    real value = float_load(type, a->values, row_start(a, i) + across);
    float_store(type, a->z, i, value == 0 ? 1 : 1 / (a->takes_magnitudes && value < 0 ? -value : value));
}

#endif
