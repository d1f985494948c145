// Run-length encoding. It needs VALUE, an unsigned type.
#include "primitives/runs_arguments.h"
#include "primitives/warp_device.h"

constexpr int WARPS = RUNS_BLOCK / 32;

// A warp's consecutive rows of 32 values.
struct stretch {
    unsigned first;
    VALUE values[RUNS_ROWS];
    unsigned tails[RUNS_ROWS]; // a bit for each lane
    int tail_count = 0, last_tail = -1;

    __device__ __forceinline__ stretch(const runs_arguments &a) {
        int lane = threadIdx.x % 32;
        first = blockIdx.x * RUNS_TILE + threadIdx.x / 32 * 32 * RUNS_ROWS;
        auto value_at = [&](unsigned i) {
            return i < a.count ? *(const VALUE *)(a.values + i * a.value_stride_bytes) : 0;
        };
#pragma unroll
        for (int row = 0; row < RUNS_ROWS; row++) values[row] = value_at(first + row * 32 + lane);
        VALUE beyond = value_at(first + RUNS_ROWS * 32);
#pragma unroll
        for (int row = 0; row < RUNS_ROWS; row++) {
            unsigned i = first + row * 32 + lane;
            VALUE offered = lane ? values[row] : row + 1 < RUNS_ROWS ? values[row + 1] : beyond;
            VALUE next = __shfl_sync(ALL_LANES, offered, (lane + 1) % 32);
            tails[row] = __ballot_sync(ALL_LANES, i < a.count && (next != values[row] || i + 1 == a.count));
            tail_count += __popc(tails[row]);
            if (tails[row]) last_tail = first + row * 32 + 31 - __clz(tails[row]);
        }
    }

    // Adds in the block's first `warps` stretches.
    __device__ __forceinline__ void gather(int warps, int *count, int *last) const {
        __shared__ int counts[WARPS], lasts[WARPS];
        if (threadIdx.x % 32 == 0) counts[threadIdx.x / 32] = tail_count, lasts[threadIdx.x / 32] = last_tail;
        __syncthreads();
        for (int w = 0; w < warps; w++) {
            *count += counts[w];
            if (counts[w]) *last = lasts[w];
        }
    }
};

extern "C" __global__ void __launch_bounds__(RUNS_BLOCK)
    find_tails(const __grid_constant__ runs_arguments a) {
    int count = 0, last = -1;
    stretch(a).gather(WARPS, &count, &last);
    if (threadIdx.x == 0) a.tail_counts[blockIdx.x] = count, a.last_tails[blockIdx.x] = last;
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

extern "C" __global__ void __launch_bounds__(RUNS_BLOCK)
    write_runs(const __grid_constant__ runs_arguments a) {
    int lane = threadIdx.x % 32, run = blockIdx.x ? a.tail_counts[blockIdx.x - 1] : 0;
    if (a.tail_counts[blockIdx.x] == run) return;
    if (blockIdx.x + 1 == gridDim.x && threadIdx.x == 0) *a.run_count = a.tail_counts[blockIdx.x];
    int last = tail_before(a, run);
    stretch s(a);
    s.gather(threadIdx.x / 32, &run, &last);
#pragma unroll
    for (int row = 0; row < RUNS_ROWS; row++) {
        unsigned below = s.tails[row] & ((1u << lane) - 1), start = s.first + row * 32;
        if (s.tails[row] >> lane & 1) {
            long long own = run + __popc(below);
            *(VALUE *)(a.run_values + own * a.run_value_stride_bytes) = s.values[row];
            *(int *)(a.run_lengths + own * a.run_length_stride_bytes) =
                start + lane - (below ? start + 31 - __clz(below) : last);
        }
        run += __popc(s.tails[row]);
        if (s.tails[row]) last = start + 31 - __clz(s.tails[row]);
    }
}
