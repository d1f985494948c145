// Run-length encoding. It needs VALUE, an unsigned type.
#include "primitives/runs_arguments.h"
#include "primitives/warp_device.h"

// A warp has consecutive rows of 32 values, and each of its first lanes keeps the flags of one row.
extern "C" __global__ void __launch_bounds__(RUNS_BLOCK)
    find_tails(const __grid_constant__ runs_arguments a) {
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    unsigned first = blockIdx.x * RUNS_TILE + warp * 32 * RUNS_ROWS, flags = 0;
    VALUE values[RUNS_ROWS + 1];
#pragma unroll
    for (int row = 0; row <= RUNS_ROWS; row++) {
        unsigned i = first + row * 32 + (row < RUNS_ROWS ? lane : 0);
        values[row] = i < a.count ? *(const VALUE *)(a.values + i * a.value_stride_bytes) : 0;
    }
#pragma unroll
    for (int row = 0; row < RUNS_ROWS; row++) {
        unsigned i = first + row * 32 + lane;
        VALUE next = __shfl_sync(ALL_LANES, lane ? values[row] : values[row + 1], (lane + 1) % 32);
        unsigned tails = __ballot_sync(ALL_LANES, i < a.count && (next != values[row] || i + 1 == a.count));
        if (lane == row) flags = tails;
    }
    if (lane < RUNS_ROWS) a.flags[first / 32 + lane] = flags;

    __shared__ int counts[RUNS_BLOCK / 32], lasts[RUNS_BLOCK / 32];
    unsigned rows = __ballot_sync(ALL_LANES, flags != 0);
    int count = warp_total(__popc(flags));
    if (lane == 0) counts[warp] = count;
    if (rows >> lane == 1) lasts[warp] = first + lane * 32 + 31 - __clz(flags);
    __syncthreads();
    if (threadIdx.x) return;
    int last = -1;
    for (int w = 0; w < RUNS_BLOCK / 32; w++) {
        if (w) count += counts[w];
        if (counts[w]) last = lasts[w];
    }
    a.tail_counts[blockIdx.x] = count;
    a.last_tails[blockIdx.x] = last;
}

// The last tail before this tile is in the first tile that has `runs` up to it.
static __device__ int tail_before(const runs_arguments &a, int runs) {
    if (!runs) return -1;
    int low = 0, high = blockIdx.x - 1;
    if (a.last_tails[high] >= 0) return a.last_tails[high];
    while (low < high) {
        int middle = (low + high) / 2;
        if (a.tail_counts[middle] < runs)
            low = middle + 1;
        else
            high = middle;
    }
    return a.last_tails[low];
}

// A thread lists the tails of one word of flags, so that the block can write its runs side by side.
extern "C" __global__ void __launch_bounds__(RUNS_WORDS)
    write_runs(const __grid_constant__ runs_arguments a) {
    __shared__ unsigned short tails[RUNS_TILE];
    __shared__ int warp_counts[RUNS_WORDS / 32];
    unsigned first = blockIdx.x * RUNS_TILE, flags = a.flags[first / 32 + threadIdx.x];
    int before = blockIdx.x ? a.tail_counts[blockIdx.x - 1] : 0, count = a.tail_counts[blockIdx.x] - before;
    if (!count) return;
    if (blockIdx.x + 1 == gridDim.x && threadIdx.x == 0) *a.run_count = before + count;
    int last = threadIdx.x ? 0 : tail_before(a, before), place = warp_running_total(__popc(flags));
    if (threadIdx.x % 32 == 31) warp_counts[threadIdx.x / 32] = place;
    __syncthreads();
    for (int w = 0; w < threadIdx.x / 32; w++) place += warp_counts[w];
    for (place -= __popc(flags); flags; flags &= flags - 1)
        tails[place++] = threadIdx.x * 32 + __ffs(flags) - 1;
    __syncthreads();
#pragma unroll 4
    for (int k = threadIdx.x; k < count; k += RUNS_WORDS) {
        long long run = before + k, tail = first + tails[k];
        *(VALUE *)(a.run_values + run * a.run_value_stride_bytes) =
            __ldg((const VALUE *)(a.values + tail * a.value_stride_bytes));
        *(int *)(a.run_lengths + run * a.run_length_stride_bytes) =
            k ? tails[k] - tails[k - 1] : (int)(tail - last);
    }
}
