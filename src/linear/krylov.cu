// The passes of the solvers on a GPU. A block takes one part of a system, and the last to finish concludes.
#include "linear/floats_device.h"

typedef real lanes;
typedef double lane_sums;
#define GET(vector) float_load(type, vector, i)
#define PUT(vector, value) float_store(type, vector, i, value)
#define DOT(n, x, y) (sums[n] = fma((double)(x), (double)(y), sums[n]))
#define COUNT(place, change) atomicAdd(place, change)
#define RAISE(place, value) atomicMax(place, value)

#include "linear/krylov_scalars_device.h"

enum { WARP = 32, WARPS = KRYLOV_BLOCK / WARP };

// Thread 0 gets the totals.
INLINE void add_over_block(double *sums) {
    __shared__ double of_warps[KRYLOV_SUMS][WARPS];
    for (int n = 0; n < KRYLOV_SUMS; n++) {
        for (int distance = WARP / 2; distance; distance /= 2)
            sums[n] += __shfl_xor_sync(~0u, sums[n], distance);
        if (threadIdx.x % WARP == 0) of_warps[n][threadIdx.x / WARP] = sums[n];
    }
    __syncthreads();
    for (int n = 0; !threadIdx.x && n < KRYLOV_SUMS; n++) {
        for (int warp = 1; warp < WARPS; warp++) sums[n] += of_warps[n][warp];
    }
}

// True in the last block of the system to arrive, whose thread 0 then has the totals of all.
INLINE bool add_over_parts(const krylov_arguments &k, unsigned system, double *sums) {
    volatile double *partial = k.partial_sums + (long long)system * k.parts * KRYLOV_SUMS;
    bool is_last = false;
    if (!threadIdx.x) {
        for (int n = 0; n < KRYLOV_SUMS; n++) partial[blockIdx.x % k.parts * KRYLOV_SUMS + n] = sums[n];
        __threadfence();
        is_last = atomicAdd(&k.systems[system].arrivals, 1u) == k.parts - 1u;
        if (is_last) k.systems[system].arrivals = 0;
    }
    if (!__syncthreads_or(is_last)) return false;
    __threadfence();
    for (int n = 0; n < KRYLOV_SUMS; n++) sums[n] = 0;
    for (int part = threadIdx.x; part < k.parts; part += KRYLOV_BLOCK) {
        for (int n = 0; n < KRYLOV_SUMS; n++) sums[n] += partial[part * KRYLOV_SUMS + n];
    }
    add_over_block(sums);
    return true;
}

// A system changes only once all its blocks have arrived, so they all read the same.
template <int Pass, int Which, bool Concludes> INLINE void run_pass(const krylov_arguments &k) {
    const unsigned system = blockIdx.x / k.parts, part = blockIdx.x % k.parts;
    if (!takes_part(Which, &k.systems[system])) return;
    const coefficients c = coefficients_of(&k, system);
    double sums[KRYLOV_SUMS] = {};
    for (long long i = c.begin + part * KRYLOV_BLOCK + threadIdx.x; i < c.end; i += k.parts * KRYLOV_BLOCK)
        update_elements(Pass, FLOAT_TYPE, &k, &c, i, 1, sums);
    if (!Concludes) return;
    add_over_block(sums);
    if (k.parts > 1 && !add_over_parts(k, system, sums)) return;
    if (!threadIdx.x) conclude(Pass, &k, system, sums[0], sums[1]);
}

// Enough threads to keep memory busy. Those of float64 each load twice as much, and need the registers.
#if FLOAT_TYPE != 3 && (__CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000)
#define RESIDENT_BLOCKS 8
#else
#define RESIDENT_BLOCKS 4
#endif

#define X(name, systems, concludes)                                                                          \
    extern "C" __global__ void __launch_bounds__(KRYLOV_BLOCK, RESIDENT_BLOCKS)                              \
        krylov_##name(const __grid_constant__ krylov_arguments k) {                                          \
        run_pass<PASS_##name, FOR_##systems, concludes>(k);                                                  \
    }
KRYLOV_PASSES(X)
