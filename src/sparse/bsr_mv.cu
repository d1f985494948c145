// z = alpha A x + beta y, for blocks of ROWS by COLUMNS. A row is shared by grid.block_lanes threads, which
// is a power of two up to 32.
#include "sparse/bsr_kernel.cuh"

INLINE real sum_lanes(real sum, int lanes) {
    for (int step = lanes / 2; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
    return sum;
}

// Here a row is one of scalars.
extern "C" __global__ void __launch_bounds__(BSR_THREADS) bsr_mv(const bsr_mv_arguments a) {
    int lanes = a.grid.block_lanes, lane = threadIdx.x & (lanes - 1), scalar = a.a.scalar;
    long long i = bsr_thread() >> (__ffs(lanes) - 1), row = i / ROWS;
    bsr_span blocks = {0, 0};
    if (row < a.a.row_count) blocks = bsr_stored_row(&a.a, (int)row);
    real sum = 0;
    for (long long b = (long long)blocks.begin + lane; b < blocks.end; b += lanes) {
        long long column = a.a.columns[b], first = (b * ROWS + i % ROWS) * COLUMNS;
        if (!bsr_is_below((int)column, a.a.column_count)) continue;
        _Pragma("unroll 8") for (int c = 0; c < COLUMNS; c++) sum =
            fma(bsr_load(scalar, a.a.values, first + c), bsr_load(scalar, a.x, column * COLUMNS + c), sum);
    }
    sum = sum_lanes(sum, lanes);
    if (row < a.a.row_count && !lane) bsr_blend(scalar, a.z, a.y, i, (real)a.alpha * sum, (real)a.beta);
}

// ---- Small blocks
//
// Threads that each walk a row would touch a cache line apiece. So a warp first copies all that its rows of
// blocks have into shared memory, in one dense stream, STAGE_BLOCKS at a time.
#if STAGE_BLOCKS

enum {
    WARPS = BSR_STAGED_WARPS,
    AHEAD = COLUMNS * sizeof(real) > 32                          ? 2
            : COLUMNS * sizeof(real) > 16 || STAGE_BLOCKS <= 128 ? 4
                                                                 : 8,
    BLOCK_WORDS = ROWS * COLUMNS * sizeof(real) / 4,
    VALUE_WORDS = (STAGE_BLOCKS * BLOCK_WORDS + 7) / 4 * 4,
    COLUMN_WORDS = (STAGE_BLOCKS + 7) / 4 * 4
};

// The matrix is read once, so it is the first to leave the cache, and the vectors stay.
template <int WORDS> INLINE void start_copy(int *to, const int *from) {
#if __CUDA_ARCH__ >= 800
    unsigned address = (unsigned)__cvta_generic_to_shared(to);
    unsigned long long policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
    if (WORDS == 4)
        asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;" ::"r"(address), "l"(from),
                     "l"(policy)
                     : "memory");
    else
        asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(from) : "memory");
#else
    for (int i = 0; i < WORDS; i++) to[i] = from[i];
#endif
}

// Waits for all but the last few stages.
template <int PENDING> INLINE void await_stages() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
    __syncwarp();
}

// Returns the copy, which is aligned as the source is.
INLINE const int *stage(int *room, const int *source, int words) {
    int shift = (int)((unsigned long long)source / 4 % 4), head = min(words, -shift & 3),
        t = threadIdx.x % 32;
    int tail = head + (words - head) / 4 * 4;
    room += shift;
    for (int i = head + 4 * t; i < tail; i += 4 * 32) start_copy<4>(room + i, source + i);
    if (t < head) start_copy<1>(room + t, source + t);
    if (tail + t < words) start_copy<1>(room + tail + t, source + tail + t);
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
    return room;
}

// The parts of x for AHEAD blocks. A block that is not to be used gets the index -1.
typedef struct factors {
    real x[AHEAD][COLUMNS];
    int blocks[AHEAD];
} factors;

INLINE factors load_factors(const bsr_mv_arguments *a, const int *columns, int first, int end) {
    factors f;
    UNROLLED for (int k = 0; k < AHEAD; k++) {
        int b = first + k * a->grid.block_lanes, column = b < end ? columns[b] : -1;
        f.blocks[k] = bsr_is_below(column, a->a.column_count) ? b : -1;
        UNROLLED for (int c = 0; c < COLUMNS; c++) f.x[k][c] =
            f.blocks[k] < 0 ? 0 : ((const real *)a->x)[(long long)column * COLUMNS + c];
    }
    return f;
}

INLINE void add_blocks(const factors *f, const real *values, real *sums) {
    UNROLLED for (int k = 0; k < AHEAD; k++) {
        if (f->blocks[k] < 0) continue;
        UNROLLED for (int s = 0; s < ROWS * COLUMNS; s++) sums[s / COLUMNS] =
            fma(values[f->blocks[k] * ROWS * COLUMNS + s], f->x[k][s % COLUMNS], sums[s / COLUMNS]);
    }
}

extern "C" __global__ void __launch_bounds__(32 * WARPS) bsr_mv_staged(const bsr_mv_arguments a) {
    alignas(16) __shared__ int rooms[WARPS][COLUMN_WORDS + VALUE_WORDS];
    int lanes = a.grid.block_lanes, shift = __ffs(lanes) - 1, t = threadIdx.x % 32, lane = t & (lanes - 1);
    long long first_row = ((long long)blockIdx.x * WARPS + threadIdx.x / 32) * (32 >> shift);
    if (first_row >= a.a.row_count) return;
    int *room = rooms[threadIdx.x / 32], row_count = min(32 >> shift, a.a.row_count - (int)first_row);
    bsr_span blocks = {0, 0};
    if (t >> shift < row_count) blocks = bsr_stored_row(&a.a, (int)first_row + (t >> shift));
    int base = __shfl_sync(~0u, blocks.begin, 0),
        end = __shfl_sync(~0u, blocks.end, (row_count - 1) << shift);

    real sums[ROWS] = {0};
    for (int count; base < end; base += count) {
        count = min(STAGE_BLOCKS, end - base);
        const int *columns = stage(room, a.a.columns + base, count);
        const real *values =
            (const real *)stage(room + COLUMN_WORDS, (const int *)a.a.values + (long long)base * BLOCK_WORDS,
                                count * BLOCK_WORDS);
        int b = min(max(blocks.begin - base, 0), count) + lane, last = min(blocks.end - base, count);
        await_stages<1>();
        factors f = load_factors(&a, columns, b, last);
        await_stages<0>();
        add_blocks(&f, values, sums);
        while ((b += AHEAD * lanes) < last) {
            f = load_factors(&a, columns, b, last);
            add_blocks(&f, values, sums);
        }
        __syncwarp();
    }

    // The results leave in one dense stream too.
    UNROLLED for (int r = 0; r < ROWS; r++) {
        real sum = sum_lanes(sums[r], lanes);
        if (!lane) ((real *)room)[(t >> shift) * ROWS + r] = sum;
    }
    __syncwarp();
    for (int i = t; i < row_count * ROWS; i += 32)
        bsr_blend(0, a.z, a.y, first_row * ROWS + i, (real)a.alpha * ((const real *)room)[i], (real)a.beta);
}

#endif
