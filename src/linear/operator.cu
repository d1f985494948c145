// Operators that are arrays, on a GPU.
#include "linear/operator_device.h"

enum { WARP = 32 };

INLINE long long thread_number() { return (long long)blockIdx.x * OPERATOR_BLOCK + threadIdx.x; }

extern "C" __global__ void __launch_bounds__(OPERATOR_BLOCK)
    multiply_by_threads(const __grid_constant__ operator_arguments a) {
    const long long i = thread_number();
    if (i < a.row_count) finish_row(FLOAT_TYPE, &a, i, row_product(FLOAT_TYPE, &a, i, 0, 1));
}

extern "C" __global__ void __launch_bounds__(OPERATOR_BLOCK)
    multiply_by_warps(const __grid_constant__ operator_arguments a) {
    const long long i = thread_number() / WARP;
    if (i >= a.row_count) return;
    real sum = row_product(FLOAT_TYPE, &a, i, threadIdx.x % WARP, WARP);
    for (int distance = WARP / 2; distance; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
    if (threadIdx.x % WARP == 0) finish_row(FLOAT_TYPE, &a, i, sum);
}

// For dense columns: a block takes a warp's worth of rows, and its warps share out the columns.
extern "C" __global__ void __launch_bounds__(OPERATOR_BLOCK)
    multiply_by_blocks(const __grid_constant__ operator_arguments a) {
    enum { WARPS = OPERATOR_BLOCK / WARP };
    __shared__ real sums[WARPS][WARP];
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP;
    const long long i = (long long)blockIdx.x * WARP + lane;
    real sum = sums[warp][lane] = i < a.row_count ? row_product(FLOAT_TYPE, &a, i, warp, WARPS) : 0;
    __syncthreads();
    if (warp || i >= a.row_count) return;
    for (int other = 1; other < WARPS; other++) sum += sums[other][lane];
    finish_row(FLOAT_TYPE, &a, i, sum);
}

extern "C" __global__ void __launch_bounds__(OPERATOR_BLOCK)
    invert_diagonal(const __grid_constant__ operator_arguments a) {
    if (thread_number() < a.row_count) invert_row(FLOAT_TYPE, &a, thread_number());
}

extern "C" __global__ void __launch_bounds__(OPERATOR_BLOCK)
    add_outer_by_threads(const __grid_constant__ operator_arguments a) {
    if (thread_number() < a.row_count) add_outer_row(FLOAT_TYPE, &a, thread_number(), 0, 1);
}

extern "C" __global__ void __launch_bounds__(OPERATOR_BLOCK)
    add_outer_by_warps(const __grid_constant__ operator_arguments a) {
    const long long i = thread_number() / WARP;
    if (i < a.row_count) add_outer_row(FLOAT_TYPE, &a, i, threadIdx.x % WARP, WARP);
}
