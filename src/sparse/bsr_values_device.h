// The steps that compute the values of a matrix whose blocks are known, on both devices. Each scalar is
// written by one thread, which adds its terms in a fixed order.
#ifndef WEFT_SPARSE_BSR_VALUES_DEVICE_H
#define WEFT_SPARSE_BSR_VALUES_DEVICE_H

#include "sparse/bsr_device.h"

// Visits the up to BSR_CHUNK scalars of a block that a lane has from `s` on.
#define FOR_CHUNK(j, inner)                                                                                  \
    UNROLLED for (int j = 0, inner = s; j < BSR_CHUNK; j++, inner += lane.scalars) if (inner < size)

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

// The block of `m` at a column of `row`, which is likely to be `*next`; or -1.
INLINE int follow_row(const bsr_view *m, bsr_span row, int *next, int column) {
    if (*next < row.end && bsr_column(m, *next) == column) return (*next)++;
    if (row.begin == row.end) return -1;
    if ((*next == row.end || bsr_column(m, *next) > column) &&
        (*next == row.begin || bsr_column(m, *next - 1) < column))
        return -1;
    int block = bsr_search(m, row, column);
    if (block >= 0) *next = block + 1;
    return block;
}

// `from_x` and `from_y` are blocks, or -1.
INLINE void update_block(const bsr_update_arguments *a, long long block, long long from_x, long long from_y,
                         int transposes, bsr_lane lane) {
    const bsr_view *d = &a->dest;
    int size = bsr_block_size(d);
    for (int s = lane.scalar; s < size; s += BSR_CHUNK * lane.scalars) {
        real sums[BSR_CHUNK] = {0};
        if (from_x >= 0) {
            FOR_CHUNK(j, inner) {
                int turned =
                    transposes ? inner % d->block_columns * d->block_rows + inner / d->block_columns : inner;
                sums[j] = (real)a->alpha * bsr_load(a->x.scalar, a->x.values, from_x * size + turned);
            }
        }
        if (from_y >= 0) {
            FOR_CHUNK(j, inner)
            sums[j] += (real)a->gamma * bsr_load(d->scalar, a->y.values, from_y * size + inner);
        }
        if (a->beta != 0) {
            FOR_CHUNK(j, inner)
            sums[j] += (real)a->beta * bsr_load(d->scalar, d->values, block * size + inner);
        }
        FOR_CHUNK(j, inner) bsr_store(d->scalar, d->values, block * size + inner, sums[j]);
    }
}

// An item is a row of `dest`. Either operand may be zeroed. Only an `x` that is alone may be transposed or
// have other blocks.
INLINE void update(const bsr_update_arguments *a, long long item, bsr_lane lane) {
    const bsr_view *d = &a->dest, *x = &a->x;
    int row = (int)item;
    bsr_span blocks = bsr_row(d, row), x_row = {0, 0}, y_row = bsr_row(&a->y, row);
    long long first = (long long)blocks.begin + lane.block;
    if (x->capacity && (bsr_block_size(x) != bsr_block_size(d) ||
                        x->block_rows != (a->transposes ? d->block_columns : d->block_rows))) {
        for (long long b = first; b < blocks.end; b += lane.blocks) update_reblocked(a, row, (int)b, lane);
    } else if (a->transposes) {
        for (long long b = first; b < blocks.end; b += lane.blocks) {
            int from = a->sources ? a->sources[b] : bsr_find(x, bsr_column(d, (int)b), row);
            update_block(a, b, from < x->capacity ? from : -1, -1, 1, lane);
        }
    } else {
        if (row < x->row_count) x_row = bsr_row(x, row);
        int next_x = bsr_clamp((long long)x_row.begin + lane.block, 0, x_row.end);
        int next_y = bsr_clamp((long long)y_row.begin + lane.block, 0, y_row.end);
        for (long long b = first; b < blocks.end; b += lane.blocks) {
            int column = bsr_column(d, (int)b), from_x = follow_row(x, x_row, &next_x, column);
            update_block(a, b, from_x, follow_row(&a->y, y_row, &next_y, column), 0, lane);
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

// The adjoint of summing triplets: a triplet gains the block that it went into.
INLINE void pick_blocks(const bsr_triplet_arguments *a, long long t, bsr_lane lane) {
    const bsr_view *d = &a->dest;
    int size = bsr_block_size(d);
    long long block = bsr_find(d, bsr_triplet_row(a, (int)t), a->columns[t]);
    for (int s = lane.scalar; block >= 0 && s < size; s += lane.scalars)
        bsr_blend(d->scalar, a->values, a->values, t * size + s,
                  bsr_load(d->scalar, d->values, block * size + s), 1);
}

// ---- Maps of triplets. An item is a block. A map may be stale, so nothing in it is taken on trust.

INLINE bsr_span mapped_run(const bsr_map_arguments *a, long long block) {
    bsr_span run = {block ? bsr_clamp(a->ends[block - 1], 0, a->size) : 0,
                    bsr_clamp(a->ends[block], 0, a->size)};
    return run;
}

INLINE void sum_mapped(const bsr_map_arguments *a, long long block, bsr_lane lane) {
    const bsr_view *d = &a->dest;
    if (block >= d->offsets[d->row_count]) return;
    int size = bsr_block_size(d);
    bsr_span run = mapped_run(a, block);
    for (int s = lane.scalar; s < size; s += BSR_CHUNK * lane.scalars) {
        real sums[BSR_CHUNK] = {0};
        for (int k = run.begin; k < run.end; k++) {
            long long t = a->indices[k];
            if (!bsr_is_below((int)t, a->size)) continue;
            FOR_CHUNK(j, inner) sums[j] += bsr_load(d->scalar, a->values, t * size + inner);
        }
        FOR_CHUNK(j, inner) bsr_store(d->scalar, d->values, block * size + inner, sums[j]);
    }
}

// Its adjoint: each triplet gains the block.
INLINE void spread_mapped(const bsr_map_arguments *a, long long block, bsr_lane lane) {
    const bsr_view *d = &a->dest;
    int size = bsr_block_size(d);
    bsr_span run = mapped_run(a, block);
    for (int k = run.begin; k < run.end; k++) {
        long long t = a->indices[k];
        for (int s = lane.scalar; bsr_is_below((int)t, a->size) && s < size; s += lane.scalars)
            bsr_blend(d->scalar, a->values, a->values, t * size + s,
                      bsr_load(d->scalar, d->values, block * size + s), 1);
    }
}

#endif
