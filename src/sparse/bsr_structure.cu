// Which blocks a BSR matrix has.
#include "sparse/bsr_kernel.cuh"

#include "sparse/bsr_structure_device.h"

BSR_KERNEL(walk_row, bsr_row_arguments)
BSR_KERNEL(find_runs, bsr_row_arguments)
BSR_KERNEL(pack_row, bsr_layout_arguments)
BSR_KERNEL(fit_row, bsr_layout_arguments)
BSR_KERNEL(pad_row, bsr_layout_arguments)
BSR_KERNEL(list_row, bsr_list_arguments)
BSR_KERNEL(copy_row, bsr_row_arguments)
BSR_KERNEL(record_run, bsr_map_arguments)

// ---- Sorting triplets
//
// They are counted and dealt out to their rows. Then each key finds its place by counting smaller ones: first
// in a short run, and then in BSR_MERGED_RUNS sorted ones at a time, as often as the longest row needs.

INLINE void count_triplet(const bsr_triplet_arguments *a, long long t, bsr_lane) {
    int row = bsr_triplet_row(a, (int)t), slot = row < 0 ? -1 : atomicAdd(a->starts + row, 1);
    a->slots[t] = slot;
    if (slot && slot % BSR_FIRST_RUN == 0) atomicMax(a->longest, slot + 1);
}

// Where the keys are once runs of this length are sorted, such that they end in `keys`.
INLINE bsr_key *keys_at(const bsr_triplet_arguments *a, long long run_length) {
    bool is_spare = run_length == 1;
    for (run_length = is_spare ? BSR_FIRST_RUN : run_length; run_length < *a->longest;
         run_length *= BSR_MERGED_RUNS)
        is_spare = !is_spare;
    return is_spare ? a->spare_keys : a->keys;
}

INLINE void deal_triplet(const bsr_triplet_arguments *a, long long t, bsr_lane) {
    if (a->slots[t] >= 0)
        keys_at(a, 1)[a->starts[a->rows[t]] + a->slots[t]] = bsr_make_key(a->columns[t], (int)t);
}

INLINE void rank_key(const bsr_triplet_arguments *a, long long k, bsr_lane) {
    if (k >= a->starts[a->dest.row_count]) return;
    const bsr_key *keys = keys_at(a, 1);
    bsr_key key = keys[k];
    int row = a->rows[bsr_key_index(key)], first = (int)k - ((int)k - a->starts[row]) % BSR_FIRST_RUN;
    int count = min(a->starts[row + 1] - first, (int)BSR_FIRST_RUN), rank = 0;
    for (int i = 0; i < count; i++) rank += keys[first + i] < key;
    keys_at(a, BSR_FIRST_RUN)[first + rank] = key;
}

BSR_KERNEL(count_triplet, bsr_triplet_arguments)
BSR_KERNEL(deal_triplet, bsr_triplet_arguments)
BSR_KERNEL(rank_key, bsr_triplet_arguments)

// It usually has nothing to do, so its grid is small.
extern "C" __global__ void __launch_bounds__(BSR_THREADS) bsr_merge_keys(const bsr_triplet_arguments a) {
    if (a.run_length >= *a.longest) return;
    long long merged_length = (long long)a.run_length * BSR_MERGED_RUNS;
    const bsr_key *keys = keys_at(&a, a.run_length);
    bsr_key *merged = keys_at(&a, merged_length);
    for (long long k = bsr_thread(); k < a.starts[a.dest.row_count];
         k += (long long)gridDim.x * BSR_THREADS) {
        bsr_key key = keys[k];
        int row = a.rows[bsr_key_index(key)], first = (int)(k - (k - a.starts[row]) % merged_length),
            rank = 0;
        int end = bsr_clamp(first + merged_length, 0, a.starts[row + 1]);
        for (int run = first, next; run < end; run = next) {
            next = bsr_clamp((long long)run + a.run_length, 0, end);
            rank += first_key_from(keys, run, next, key) - run;
        }
        merged[first + rank] = key;
    }
}

// A key whose column differs from the one before starts a block. The lanes of a row are a power of two.
extern "C" __global__ void __launch_bounds__(BSR_THREADS) bsr_key_row(const bsr_row_arguments a) {
    int lanes = a.grid.block_lanes, lane = threadIdx.x & (lanes - 1), count = 0;
    long long row = bsr_thread() >> (__ffs(lanes) - 1);
    bsr_span keys = {0, 0}, out = {0, 0};
    if (row < a.grid.items) keys = {a.starts[row], a.starts[row + 1]};
    if (row < a.grid.items && !a.lengths) out = bsr_stored_row(&a.dest, (int)row);
    for (long long k = (long long)keys.begin + lane; __any_sync(~0u, k < keys.end); k += lanes) {
        int column = k < keys.end ? bsr_key_column(a.keys[k]) : -1;
        bool is_first = k < keys.end && (k == keys.begin || bsr_key_column(a.keys[k - 1]) != column);
        unsigned firsts = __ballot_sync(~0u, is_first) >> (threadIdx.x % 32 - lane) & ~0u >> (32 - lanes);
        int block = count + __popc(firsts & ~0u >> (31 - lane)) - 1;
        count += __popc(firsts);
        if (k >= keys.end || block >= out.end - out.begin) continue;
        if (is_first) a.dest.columns[out.begin + block] = column;
        if (!a.runs) continue;
        if (is_first) a.runs[out.begin + block].begin = (int)k;
        if (k + 1 == keys.end || bsr_key_column(a.keys[k + 1]) != column)
            a.runs[out.begin + block].end = (int)k + 1;
    }
    if (row < a.grid.items && a.lengths && !lane) a.lengths[row] = count;
}

// ---- The columns of z + x y. A warp has a row, which is the union of z's and some of y's.

enum { WINDOW_WORDS = 256, NO_COLUMN = 0x7fffffff };

typedef struct column_list {
    const int *columns;
    bsr_span span;
} column_list;

// The list for a block of x; or that of z, for the place after the last.
INLINE column_list list_at(const bsr_row_arguments *a, int row, bsr_span terms, long long i) {
    column_list list = {a->y.columns, {0, 0}};
    if (i < terms.end && bsr_is_below(a->x.columns[i], a->y.row_count))
        list.span = bsr_stored_row(&a->y, a->x.columns[i]);
    if (i == terms.end) list = {a->z.columns, bsr_row(&a->z, row)};
    return list;
}

// Skips columns that are outside the matrix, or less than `least`.
INLINE int list_front(const bsr_row_arguments *a, column_list *list, int least) {
    for (; list->span.begin < list->span.end; list->span.begin++) {
        int column = list->columns[list->span.begin];
        if (column >= least && column < a->dest.column_count) return column;
    }
    return NO_COLUMN;
}

INLINE int warp_min(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(~0u, value);
#else
    for (int step = 16; step; step /= 2) value = min(value, __shfl_xor_sync(~0u, value, step));
    return value;
#endif
}

// With a lane for each list, the warp merges them.
INLINE int merge_lists(const bsr_row_arguments *a, column_list list, bsr_span out, int lane) {
    int count = 0, front = list_front(a, &list, 0);
    for (int column; (column = warp_min(front)) != NO_COLUMN; count++) {
        if (!lane) put_column(a, out, count, column);
        if (front == column) front = list_front(a, &list, column + 1);
    }
    return count;
}

// With more lists, it marks the columns of one window at a time in a bitmap.
INLINE int mark_lists(const bsr_row_arguments *a, int row, bsr_span terms, bsr_span out, int lane,
                      unsigned *bits) {
    int count = 0;
    for (int base = 0, next; base != NO_COLUMN; base = warp_min(next)) {
        for (int w = lane; w < WINDOW_WORDS; w += 32) bits[w] = 0;
        __syncwarp();
        next = NO_COLUMN;
        for (long long i = (long long)terms.begin + lane; i <= terms.end; i += 32) {
            column_list list = list_at(a, row, terms, i);
            list.span.begin = bsr_lower_bound(list.columns, list.span, base);
            int column = list_front(a, &list, base);
            for (; column != NO_COLUMN && column - base < 32 * WINDOW_WORDS;
                 column = list_front(a, &list, column + 1))
                atomicOr(bits + (column - base) / 32, 1u << (column - base) % 32);
            next = min(next, column);
        }
        __syncwarp();
        for (int w = lane; w < WINDOW_WORDS; w += 32) {
            unsigned word = bits[w];
            if (!__any_sync(~0u, word != 0)) continue;
            int through = __popc(word);
            for (int step = 1; step < 32; step *= 2) {
                int before = __shfl_up_sync(~0u, through, step);
                if (lane >= step) through += before;
            }
            for (int at = count + through - __popc(word); word; word &= word - 1)
                at = put_column(a, out, at, base + 32 * w + __ffs(word) - 1);
            count += __shfl_sync(~0u, through, 31);
        }
    }
    return count;
}

extern "C" __global__ void __launch_bounds__(BSR_THREADS) bsr_product_row(const bsr_row_arguments a) {
    __shared__ unsigned windows[BSR_THREADS / 32][WINDOW_WORDS];
    if (bsr_thread() / 32 >= a.grid.items) return;
    int row = (int)(bsr_thread() / 32), lane = threadIdx.x % 32;
    bsr_span terms = bsr_stored_row(&a.x, row), out = {0, 0};
    if (!a.lengths) out = bsr_stored_row(&a.dest, row);
    int count = terms.end - terms.begin < 32
                    ? merge_lists(&a, list_at(&a, row, terms, (long long)terms.begin + lane), out, lane)
                    : mark_lists(&a, row, terms, out, lane, windows[threadIdx.x / 32]);
    if (a.lengths && !lane) a.lengths[row] = count;
}
