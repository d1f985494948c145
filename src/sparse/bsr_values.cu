// The values of BSR matrices, for one value of BSR_BITS.
#include "sparse/bsr_kernel.cuh"

#include "sparse/bsr_values_device.h"

// dest = alpha x y + beta dest, where beta is 0 or 1. A lane owns a stretch of the row, and visits only what
// falls into it.
INLINE void add_product(const bsr_update_arguments *a, long long row, bsr_lane lane) {
    const bsr_view *d = &a->dest, *x = &a->x, *y = &a->y;
    bsr_span whole = bsr_stored_row(d, (int)row), terms = bsr_stored_row(x, (int)row), own;
    long long share = (whole.end - whole.begin - 1) / lane.blocks + 1;
    own.begin = bsr_clamp(whole.begin + lane.block * share, 0, whole.end);
    own.end = bsr_clamp(own.begin + share, 0, whole.end);
    if (own.begin == own.end) return;
    int first = d->columns[own.begin], last = d->columns[own.end - 1], inner = x->block_columns;
    int r = lane.scalar / d->block_columns, c = lane.scalar % d->block_columns;
    for (long long b = own.begin; a->beta == 0 && b < own.end; b++)
        bsr_store(d->scalar, d->values, b * lane.scalars + lane.scalar, 0);
    for (int i = terms.begin; i < terms.end; i++) {
        if (!bsr_is_below(x->columns[i], y->row_count)) continue;
        bsr_span span = bsr_stored_row(y, x->columns[i]);
        for (int j = bsr_lower_bound(y->columns, span, first); j < span.end && y->columns[j] <= last; j++) {
            long long block = bsr_search(d, own, y->columns[j]);
            if (block < 0) continue;
            long long left = ((long long)i * d->block_rows + r) * inner;
            long long right = (long long)j * inner * d->block_columns + c;
            real sum = 0;
            for (int k = 0; k < inner; k++, right += d->block_columns)
                sum += bsr_load(d->scalar, x->values, left + k) * bsr_load(d->scalar, y->values, right);
            bsr_blend(d->scalar, d->values, d->values, block * lane.scalars + lane.scalar,
                      (real)a->alpha * sum, 1);
        }
    }
}

// sums += A^T x. A lane has one column of the blocks.
INLINE void scatter_row(const bsr_mv_arguments *a, long long row, bsr_lane lane) {
    const bsr_view *m = &a->a;
    bsr_span span = bsr_stored_row(m, (int)row);
    for (long long b = (long long)span.begin + lane.block; b < span.end; b += lane.blocks) {
        long long column = m->columns[b];
        if (!bsr_is_below((int)column, m->column_count)) continue;
        real sum = 0;
        for (int r = 0; r < m->block_rows; r++)
            sum += bsr_load(m->scalar, m->values, (b * m->block_rows + r) * lane.scalars + lane.scalar) *
                   bsr_load(m->scalar, a->x, row * m->block_rows + r);
        atomicAdd((real *)a->sums + column * lane.scalars + lane.scalar, sum);
    }
}

INLINE void blend_sums(const bsr_mv_arguments *a, long long i, bsr_lane) {
    bsr_blend(a->a.scalar, a->z, a->y, i, (real)a->alpha * ((const real *)a->sums)[i], (real)a->beta);
}

BSR_KERNEL(update, bsr_update_arguments)
BSR_KERNEL(add_outer, bsr_update_arguments)
BSR_KERNEL(add_product, bsr_update_arguments)
BSR_KERNEL(sum_runs, bsr_triplet_arguments)
BSR_KERNEL(pick_blocks, bsr_triplet_arguments)
BSR_KERNEL(scatter_row, bsr_mv_arguments)
BSR_KERNEL(blend_sums, bsr_mv_arguments)
