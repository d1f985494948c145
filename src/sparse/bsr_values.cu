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
BSR_KERNEL(pick_blocks, bsr_triplet_arguments)
BSR_KERNEL(sum_mapped, bsr_map_arguments)
BSR_KERNEL(spread_mapped, bsr_map_arguments)
BSR_KERNEL(scatter_row, bsr_mv_arguments)
BSR_KERNEL(blend_sums, bsr_mv_arguments)

// A block becomes the sum of its triplets. Each lane looks up one block, and then the warp sweeps over the
// scalars of all 32, so that it writes whole lines and has several loads under way.
extern "C" __global__ void __launch_bounds__(BSR_THREADS, 5) bsr_sum_runs(const bsr_triplet_arguments a) {
    enum { AHEAD = 3 };
    const bsr_view *d = &a.dest;
    int lane = threadIdx.x % 32, size = bsr_block_size(d);
    long long first = bsr_thread() - lane;
    int count = bsr_clamp(bsr_clamp(d->offsets[d->row_count], 0, (int)a.grid.items) - first, 0, 32);
    bsr_span own = {0, 0};
    if (lane < count) own = a.runs[first + lane];
    int own_index = own.begin < own.end ? bsr_key_index(a.keys[own.begin]) : -1;
    bool has_duplicates = __any_sync(~0u, own.end - own.begin > 1);

    int block = lane / size, s = lane % size, block_step = 32 / size, scalar_step = 32 % size;
    for (long long e = 0; e < (long long)count * size; e += 32 * AHEAD) {
        real sums[AHEAD];
        int blocks[AHEAD], scalars[AHEAD];
        UNROLLED for (int j = 0; j < AHEAD; j++) {
            blocks[j] = block;
            scalars[j] = s;
            long long index = __shfl_sync(~0u, own_index, block % 32);
            sums[j] = block < count && index >= 0 ? bsr_load(d->scalar, a.values, index * size + s) : 0;
            s += scalar_step;
            block += block_step + (s >= size);
            s -= s >= size ? size : 0;
        }
        UNROLLED for (int j = 0; j < AHEAD; j++) {
            if (has_duplicates) {
                int begin = __shfl_sync(~0u, own.begin, blocks[j] % 32),
                    end = __shfl_sync(~0u, own.end, blocks[j] % 32);
                for (int k = begin; blocks[j] < count && k < end - 1; k++)
                    sums[j] += bsr_load(d->scalar, a.values,
                                        (long long)bsr_key_index(a.keys[k + 1]) * size + scalars[j]);
            }
            if (blocks[j] < count) bsr_store(d->scalar, d->values, first * size + e + 32 * j + lane, sums[j]);
        }
    }
}
