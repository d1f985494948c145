// The steps of a dense product on a GPU, and the product itself for where there is no cuBLAS.
#include "linear/floats_device.h"
#include "linear/gemm_arguments.h"

struct place {
    long long batch, row, column;
};

INLINE long long offset(const matrices &m, const place &at) {
    return at.batch * m.batch_stride + at.row * m.row_stride + at.column * m.column_stride;
}

template <typename Index, typename Visit> INLINE void visit_with(const matrices &m, Visit visit) {
    const Index columns = (Index)m.columns, rows = (Index)m.rows, size = (Index)m.count * rows * columns;
    for (Index i = blockIdx.x * GEMM_BLOCK + threadIdx.x; i < size; i += gridDim.x * GEMM_BLOCK)
        visit(place{(long long)(i / columns / rows), (long long)(i / columns % rows),
                    (long long)(i % columns)});
}

template <typename Visit> INLINE void visit_elements(const matrices &m, Visit visit) {
    if (m.count * m.rows * m.columns >> 31)
        visit_with<long long>(m, visit);
    else
        visit_with<unsigned>(m, visit);
}

extern "C" __global__ void __launch_bounds__(GEMM_BLOCK) scale(const scale_arguments s) {
    visit_elements(s.dest, [&](const place &at) {
        real value =
            s.factor == 0 ? 0 : (real)s.factor * float_load(FLOAT_TYPE, s.source.data, offset(s.source, at));
        if (s.adds) value += float_load(FLOAT_TYPE, s.dest.data, offset(s.dest, at));
        float_store(FLOAT_TYPE, s.dest.data, offset(s.dest, at), value);
    });
}

INLINE bool is_finite(float x) { return x - x == 0; }

// Keeps 11 significant bits, rounded unless that would overflow.
INLINE float to_tf32(float x) {
    half_pun exact, rounded;
    exact.real = x;
    rounded.bits = (exact.bits + 0x1000) & ~0x1fffu;
    exact.bits &= ~0x1fffu;
    return is_finite(rounded.real) ? rounded.real : exact.real;
}

// An infinity is left out of the small terms, where it could meet a low part of 0.
extern "C" __global__ void __launch_bounds__(GEMM_BLOCK) split(const split_arguments s) {
    visit_elements(s.source, [&](const place &at) {
        float x = ((const float *)s.source.data)[offset(s.source, at)], high = to_tf32(x);
        float *dest = (float *)s.dest.data + offset(s.dest, at);
        dest[s.low] = is_finite(x) ? to_tf32(x - high) : 0;
        dest[s.finite_high] = is_finite(x) ? high : 0;
        dest[s.high] = is_finite(x) ? high : x + x; // the sum sets a NaN's highest bit
    });
}

enum { DEPTH = 16, SIDE = 4, THREADS_ACROSS = GEMM_TILE / SIDE, LOADS = DEPTH * GEMM_TILE / GEMM_BLOCK };

// A slice of an operand on its way to shared memory. Neighbouring threads follow the dense direction.
struct slice {
    const matrices &m;
    long long start, side_stride, depth_stride, side_left;
    real held[LOADS];

    __device__ int side(int n) const {
        return depth_stride == 1 ? (n * GEMM_BLOCK + threadIdx.x) / DEPTH : threadIdx.x % GEMM_TILE;
    }
    __device__ int depth(int n) const {
        return depth_stride == 1 ? threadIdx.x % DEPTH : (n * GEMM_BLOCK + threadIdx.x) / GEMM_TILE;
    }
    __device__ void fetch(long long first, long long total) {
#pragma unroll
        for (int n = 0; n < LOADS; n++) {
            long long k = first + depth(n);
            held[n] = side(n) < side_left && k < total
                          ? float_load(FLOAT_TYPE, m.data, start + side(n) * side_stride + k * depth_stride)
                          : 0;
        }
    }
    __device__ void put(real (*tile)[GEMM_TILE + SIDE]) const {
#pragma unroll
        for (int n = 0; n < LOADS; n++) tile[depth(n)][side(n)] = held[n];
    }
};

// A block makes one tile, and each thread a square of it.
extern "C" __global__ void __launch_bounds__(GEMM_BLOCK) multiply(const __grid_constant__ gemm_arguments g) {
    __shared__ __attribute__((aligned(16))) real tiles[2][DEPTH][GEMM_TILE + SIDE];
    const long long down = (g.d.rows + GEMM_TILE - 1) / GEMM_TILE,
                    across = (g.d.columns + GEMM_TILE - 1) / GEMM_TILE;
    const place corner = {blockIdx.x / across / down, blockIdx.x / across % down * GEMM_TILE,
                          blockIdx.x % across * GEMM_TILE};
    const int row = threadIdx.x / THREADS_ACROSS * SIDE, column = threadIdx.x % THREADS_ACROSS * SIDE;
    slice a = {g.a, offset(g.a, {corner.batch, corner.row, 0}), g.a.row_stride, g.a.column_stride,
               g.d.rows - corner.row};
    slice b = {g.b, offset(g.b, {corner.batch, 0, corner.column}), g.b.column_stride, g.b.row_stride,
               g.d.columns - corner.column};
    real sums[SIDE][SIDE] = {};
    a.fetch(0, g.a.columns);
    b.fetch(0, g.a.columns);
    for (long long first = 0; first < g.a.columns; first += DEPTH) {
        a.put(tiles[0]);
        b.put(tiles[1]);
        __syncthreads();
        a.fetch(first + DEPTH, g.a.columns);
        b.fetch(first + DEPTH, g.a.columns);
#pragma unroll
        for (int k = 0; k < DEPTH; k++) {
#pragma unroll
            for (int n = 0; n < SIDE * SIDE; n++) {
                real &sum = sums[n / SIDE][n % SIDE];
                sum = fma(tiles[0][k][row + n / SIDE], tiles[1][k][column + n % SIDE], sum);
            }
        }
        __syncthreads();
    }
#pragma unroll
    for (int n = 0; n < SIDE * SIDE; n++) {
        const place at = {corner.batch, corner.row + row + n / SIDE, corner.column + column + n % SIDE};
        if (at.row >= g.d.rows || at.column >= g.d.columns) continue;
        real value = (real)g.alpha * sums[n / SIDE][n % SIDE];
        if (g.beta != 0) value += (real)g.beta * float_load(FLOAT_TYPE, g.d.data, offset(g.d, at));
        float_store(FLOAT_TYPE, g.d.data, offset(g.d, at), value);
    }
}
