// z = alpha A x + beta y, for blocks of ROWS by COLUMNS. Each row of scalars has grid.block_lanes threads,
// which is a power of two up to 32.
#include "sparse/bsr_kernel.cuh"

// `values` starts at the thread's row of a block.
INLINE real add_block(const bsr_mv_arguments *a, const void *values, long long first, int column, real sum) {
    if (!bsr_is_below(column, a->a.column_count)) return sum;
    _Pragma("unroll 8") for (int c = 0; c < COLUMNS; c++) sum =
        fma(bsr_load(a->a.scalar, values, first + c),
            bsr_load(a->a.scalar, a->x, (long long)column * COLUMNS + c), sum);
    return sum;
}

INLINE void finish(const bsr_mv_arguments *a, long long i, bool is_writer, real sum) {
    for (int step = a->grid.block_lanes / 2; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    if (is_writer) bsr_blend(a->a.scalar, a->z, a->y, i, (real)a->alpha * sum, (real)a->beta);
}

extern "C" __global__ void __launch_bounds__(BSR_THREADS) bsr_mv(const bsr_mv_arguments a) {
    int lanes = a.grid.block_lanes, lane = threadIdx.x & (lanes - 1);
    long long i = bsr_thread() >> (__ffs(lanes) - 1), row = i / ROWS;
    bsr_span span = {0, 0};
    if (row < a.a.row_count) span = bsr_stored_row(&a.a, (int)row);
    real sum = 0;
    for (long long b = (long long)span.begin + lane; b < span.end; b += lanes)
        sum = add_block(&a, a.a.values, (b * ROWS + i % ROWS) * COLUMNS, a.a.columns[b], sum);
    finish(&a, i, row < a.a.row_count && !lane, sum);
}

// ---- Small blocks
//
// Threads that each walk a row would touch a cache line apiece. So a block of threads first copies all that
// its rows have into shared memory, in one dense stream.
#if STAGED

enum { STAGE_BLOCKS = BSR_STAGE_BYTES / (ROWS * COLUMNS * sizeof(real) + sizeof(int)) };

template <int WORDS> INLINE void start_copy(int *to, const int *from) {
#if __CUDA_ARCH__ >= 800
    unsigned address = (unsigned)__cvta_generic_to_shared(to);
    if (WORDS == 4)
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from) : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(from) : "memory");
#else
    for (int i = 0; i < WORDS; i++) to[i] = from[i];
#endif
}

INLINE void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
}

// Returns the copy, which is aligned as the source is.
INLINE const int *stage(int *room, const int *source, int words) {
    int shift = (int)((unsigned long long)source / 4 % 4), head = min(words, -shift & 3), t = threadIdx.x;
    int tail = head + (words - head) / 4 * 4;
    room += shift;
    for (int i = head + 4 * t; i < tail; i += 4 * BSR_THREADS) start_copy<4>(room + i, source + i);
    if (t < head) start_copy<1>(room + t, source + t);
    if (tail + t < words) start_copy<1>(room + tail + t, source + tail + t);
    return room;
}

extern "C" __global__ void __launch_bounds__(BSR_THREADS, 8) bsr_mv_staged(const bsr_mv_arguments a) {
    const int block_words = ROWS * COLUMNS * sizeof(real) / 4;
    alignas(16) __shared__ int value_room[STAGE_BLOCKS * block_words + 4];
    alignas(16) __shared__ int column_room[STAGE_BLOCKS + 4];
    int lanes = a.grid.block_lanes, shift = __ffs(lanes) - 1, lane = threadIdx.x & (lanes - 1);
    int tile_rows = (BSR_THREADS >> shift) / ROWS, first_row = blockIdx.x * tile_rows;
    int row_count = min(tile_rows, a.a.row_count - first_row), i = threadIdx.x >> shift;
    bool is_active = i / ROWS < row_count;
    int base = bsr_clamp(a.a.offsets[first_row], 0, a.a.capacity);
    int end = bsr_clamp(a.a.offsets[first_row + row_count], 0, a.a.capacity);
    bsr_span span = {0, 0};
    if (is_active) span = bsr_stored_row(&a.a, first_row + i / ROWS);

    real sum = 0;
    while (base < end) {
        int count = min((int)STAGE_BLOCKS, end - base);
        const int *columns = stage(column_room, a.a.columns + base, count);
        const int *values =
            stage(value_room, (const int *)a.a.values + (long long)base * block_words, count * block_words);
        await_copies();
        int last = min(span.end - base, count);
        _Pragma("unroll 4") for (int b = min(max(span.begin - base, 0), count) + lane; b < last; b += lanes)
            sum = add_block(&a, values, (b * ROWS + i % ROWS) * COLUMNS, columns[b], sum);
        base += count;
        if (base < end) __syncthreads();
    }
    finish(&a, (long long)first_row * ROWS + i, is_active && !lane, sum);
}

#endif
