// What the lanes of a block do together on a GPU, after prelude_half.h. BLOCK and TILE_BYTES are defined
// before it.
#ifdef __CUDA_ARCH__
extern __shared__ __align__(16) char tiles[];
#else
__shared__ __align__(16) char tiles[TILE_BYTES];
#endif

enum { WARPS = (BLOCK + 31) / 32 };
__shared__ u64 warp_results[WARPS];

struct fold_add {
    template <typename T> __device__ T operator()(T x, T y) const { return x + y; }
};
// These pass over a NaN.
struct fold_min {
    template <typename T> __device__ T operator()(T x, T y) const { return x < y || y != y ? x : y; }
};
struct fold_max {
    template <typename T> __device__ T operator()(T x, T y) const { return x > y || y != y ? x : y; }
};
struct fold_or {};

INLINE b8 across(b8 x, fold_or) { return __syncthreads_or(x); }

template <typename T, typename Fold> INLINE T across(T x, Fold fold) {
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    int count = BLOCK % 32 && warp == WARPS - 1 ? BLOCK % 32 : 32;
    u32 mask = ~0u >> (32 - count);
#pragma unroll
    for (int distance = 16; distance; distance /= 2) {
        T other = __shfl_down_sync(mask, x, distance);
        if (BLOCK % 32 == 0 || lane + distance < count) x = fold(x, other);
    }
    if (WARPS == 1) {
        __syncwarp(mask);
        return __shfl_sync(mask, x, 0);
    }
    T *results = (T *)warp_results;
    if (!lane) results[warp] = x;
    __syncthreads();
    x = results[0];
#pragma unroll
    for (int w = 1; w < WARPS; w++) x = fold(x, results[w]);
    __syncthreads();
    return x;
}
