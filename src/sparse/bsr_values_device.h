// The steps that compute the values of a matrix whose blocks are known, on both devices. Each scalar is
// written by one thread, which adds its terms in a fixed order.
#ifndef WEFT_SPARSE_BSR_VALUES_DEVICE_H
#define WEFT_SPARSE_BSR_VALUES_DEVICE_H

#include "sparse/bsr_device.h"

// The scalar at a place of the whole matrix.
INLINE real scalar_at(const bsr_view *m, long long i, long long j) {
    long long row = i / m->block_rows, column = j / m->block_columns;
    int block = column >= 0 && column < m->column_count ? bsr_find(m, (int)row, (int)column) : -1;
    if (block < 0) return 0;
    long long inner = (i - row * m->block_rows) * m->block_columns + (j - column * m->block_columns);
    return bsr_load(m->scalar, m->values, (long long)block * bsr_block_size(m) + inner);
}

INLINE void update_reblocked(const bsr_update_arguments *a, int row, int block, bsr_lane lane) {
    const bsr_view *d = &a->dest;
    int size = bsr_block_size(d), column = bsr_column(d, block);
    for (int s = lane.scalar; s < size; s += lane.scalars) {
        long long i = (long long)row * d->block_rows + s / d->block_columns;
        long long j = (long long)column * d->block_columns + s % d->block_columns;
        real value = a->transposes ? scalar_at(&a->x, j, i) : scalar_at(&a->x, i, j);
        bsr_blend(d->scalar, d->values, d->values, (long long)block * size + s, (real)a->alpha * value,
                  (real)a->beta);
    }
}

// An item is a row of `dest`. A zeroed `x` only scales.
INLINE void update(const bsr_update_arguments *a, long long item, bsr_lane lane) {
    const bsr_view *d = &a->dest, *x = &a->x;
    int row = (int)item, size = bsr_block_size(d);
    int is_alike = !x->capacity || (bsr_block_size(x) == size &&
                                    x->block_rows == (a->transposes ? d->block_columns : d->block_rows));
    bsr_span blocks = bsr_row(d, row), source = {0, 0};
    if (is_alike && !a->transposes && row < x->row_count) source = bsr_row(x, row);
    for (long long b = (long long)blocks.begin + lane.block; b < blocks.end; b += lane.blocks) {
        if (!is_alike) {
            update_reblocked(a, row, (int)b, lane);
            continue;
        }
        // Where both have the same blocks, no search is needed.
        int column = bsr_column(d, (int)b);
        long long from = source.begin + (b - blocks.begin);
        if (a->transposes)
            from = bsr_find(x, column, row);
        else if (from >= source.end || bsr_column(x, (int)from) != column)
            from = bsr_search(x, source, column);
        if (from < 0 && a->beta == 1) continue;
        for (int s = lane.scalar; s < size; s += lane.scalars) {
            int inner = a->transposes ? s % d->block_columns * d->block_rows + s / d->block_columns : s;
            real value = from < 0 ? 0 : (real)a->alpha * bsr_load(x->scalar, x->values, from * size + inner);
            bsr_blend(d->scalar, d->values, d->values, b * size + s, value, (real)a->beta);
        }
    }
}

// dest += alpha x y^T, for vectors in x.values and y.values.
INLINE void add_outer(const bsr_update_arguments *a, long long row, bsr_lane lane) {
    const bsr_view *d = &a->dest;
    int size = bsr_block_size(d);
    bsr_span blocks = bsr_stored_row(d, (int)row);
    for (long long b = (long long)blocks.begin + lane.block; b < blocks.end; b += lane.blocks) {
        long long column = d->columns[b];
        if (!bsr_is_below((int)column, d->column_count)) continue;
        for (int s = lane.scalar; s < size; s += lane.scalars) {
            real x = bsr_load(d->scalar, a->x.values, row * d->block_rows + s / d->block_columns);
            real y = bsr_load(d->scalar, a->y.values, column * d->block_columns + s % d->block_columns);
            bsr_blend(d->scalar, d->values, d->values, b * size + s, (real)a->alpha * x * y, 1);
        }
    }
}

// Each block of a row becomes the sum of its triplets.
INLINE void sum_runs(const bsr_triplet_arguments *a, long long row, bsr_lane lane) {
    const bsr_view *d = &a->dest;
    int size = bsr_block_size(d);
    bsr_span blocks = bsr_stored_row(d, (int)row);
    for (long long b = (long long)blocks.begin + lane.block; b < blocks.end; b += lane.blocks) {
        bsr_run run = a->runs[b];
        for (int s = lane.scalar; s < size; s += BSR_CHUNK * lane.scalars) {
            real sums[BSR_CHUNK] = {0};
            for (int k = 0; k < run.count; k++) {
                long long from = (long long)bsr_key_index(a->keys[run.first + k]) * size;
                UNROLLED for (int j = 0; j < BSR_CHUNK; j++) {
                    int inner = s + j * lane.scalars;
                    if (inner < size) sums[j] += bsr_load(d->scalar, a->values, from + inner);
                }
            }
            UNROLLED for (int j = 0; j < BSR_CHUNK; j++) {
                int inner = s + j * lane.scalars;
                if (inner < size) bsr_store(d->scalar, d->values, b * size + inner, sums[j]);
            }
        }
    }
}

// The adjoint of that: a triplet gains the block that it went into.
INLINE void pick_blocks(const bsr_triplet_arguments *a, long long t, bsr_lane lane) {
    const bsr_view *d = &a->dest;
    int size = bsr_block_size(d);
    long long block = bsr_find(d, bsr_triplet_row(a, (int)t), a->columns[t]);
    for (int s = lane.scalar; block >= 0 && s < size; s += lane.scalars)
        bsr_blend(d->scalar, a->values, a->values, t * size + s,
                  bsr_load(d->scalar, d->values, block * size + s), 1);
}

#endif
