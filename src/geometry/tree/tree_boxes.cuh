// Boxes, and the reading of items, for the GPU's builders.
#ifndef WEFT_GEOMETRY_TREE_BOXES_CUH
#define WEFT_GEOMETRY_TREE_BOXES_CUH

#include "geometry/tree/tree_arguments.h"

#define TREE_KERNEL(name, threads)                                                                           \
    extern "C" __global__ void __launch_bounds__(threads) name(const __grid_constant__ tree_job j)

static const unsigned ALL_LANES = ~0u;

static __device__ inline float infinity() { return __int_as_float(0x7f800000); }
static __device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// It starts empty. A NaN adds nothing.
struct box {
    float lower[3] = {infinity(), infinity(), infinity()}, upper[3] = {-infinity(), -infinity(), -infinity()};

    __device__ void add(const float low[3], const float high[3]) {
        for (int a = 0; a < 3; a++) lower[a] = fminf(lower[a], low[a]), upper[a] = fmaxf(upper[a], high[a]);
    }
    __device__ void add(const box &other) { add(other.lower, other.upper); }
    __device__ float centre(int axis) const { // doubled
        return axis == 0 ? lower[0] + upper[0] : axis == 1 ? lower[1] + upper[1] : lower[2] + upper[2];
    }
    __device__ void add_centre(const box &other) {
        float point[3] = {other.centre(0), other.centre(1), other.centre(2)};
        add(point, point);
    }
    __device__ float half_area() const {
        float x = upper[0] - lower[0], y = upper[1] - lower[1], z = upper[2] - lower[2];
        return x * (y + z) + y * z;
    }
    __device__ box in_lane(int lane) const {
        box other;
        for (int a = 0; a < 3; a++) {
            other.lower[a] = __shfl_sync(ALL_LANES, lower[a], lane);
            other.upper[a] = __shfl_sync(ALL_LANES, upper[a], lane);
        }
        return other;
    }
    __device__ void join_warp() {
        for (int step = 16; step; step /= 2) add(in_lane(threadIdx.x % 32 ^ step));
    }
};

// A box that threads grow together, as six words that rise with it. Zeros are an empty one.
static __device__ inline void grow_atomically(unsigned words[6], const box &b) {
    for (int i = 0; i < 6; i++) {
        unsigned bits = __float_as_uint(i < 3 ? -b.lower[i] : b.upper[i - 3]);
        atomicMax(words + i, bits >> 31 ? ~bits : bits | 1u << 31);
    }
}

static __device__ inline box grown_box(const unsigned words[6]) {
    float values[6];
    for (int i = 0; i < 6; i++) values[i] = __uint_as_float(words[i] >> 31 ? words[i] ^ 1u << 31 : ~words[i]);
    for (int i = 0; i < 3; i++) values[i] = -values[i];
    box b;
    b.add(values, values + 3);
    return b;
}

// False if the item is invalid. A box repeats its second corner.
static __device__ inline bool load_corners(const tree_job &j, long long item, float out[3][3]) {
    bool is_valid = true;
    if (j.corner_count == 2) {
        for (int a = 0; a < 3; a++) {
            out[0][a] = __ldg((const float *)(j.source[0] + item * j.strides[0]) + a);
            out[1][a] = out[2][a] = __ldg((const float *)(j.source[1] + item * j.strides[1]) + a);
            is_valid &= out[0][a] <= out[1][a];
        }
        return is_valid;
    }
    unsigned indices[3];
    for (int c = 0; c < 3; c++)
        indices[c] = __ldg((const int *)(j.source[1] + (3 * item + c) * j.strides[1]));
    if (max(max(indices[0], indices[1]), indices[2]) >= (unsigned)j.point_count) {
        summary_of(&j)->has_bad_index = 1;
        return false;
    }
    for (int c = 0; c < 3; c++) {
        for (int a = 0; a < 3; a++) {
            out[c][a] = __ldg((const float *)(j.source[0] + indices[c] * j.strides[0]) + a);
            is_valid &= !isnan(out[c][a]);
        }
    }
    return is_valid;
}

// The box that a builder goes by: an empty one, whose centre is NaN, if the item is invalid or out of reach.
static __device__ inline box load_guide(const tree_job &j, int item) {
    float corners[3][3], reach = 0;
    box b;
    if (!load_corners(j, item, corners)) return b;
    for (int c = 0; c < 3; c++) b.add(corners[c], corners[c]);
    for (int a = 0; a < 3; a++) reach = fmaxf(reach, fmaxf(-b.lower[a], b.upper[a]));
    return reach <= TREE_REACH ? b : box();
}

// Leaves the range to a block in the given round of splits, or to a warp after the last.
static __device__ inline void hand_on(const tree_job &j, tree_range r, int round) {
    if (r.end - r.begin > WARP_RANGE)
        j.long_ranges[round % 2][atomicAdd(j.counters + LONG_RANGE_COUNTS + round, 1)] = r;
    else
        j.ranges[atomicAdd(j.counters + RANGE_COUNT, 1)] = r;
}

#endif
