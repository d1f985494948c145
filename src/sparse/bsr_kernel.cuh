// Makes kernels of the steps that both devices share.
#define INLINE static __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#define LIKELY(condition) (condition)
#define BSR_CHUNK 4

#include "sparse/bsr_device.h"

INLINE long long bsr_thread() { return (long long)blockIdx.x * BSR_THREADS + threadIdx.x; }

// Takes the lowest digit off `number`. Dividing in 32 bits is several times faster.
INLINE int bsr_take_digit(long long *number, int base) {
    if (base == 1) return 0;
    long long whole = *number;
    *number = whole >> 32 ? whole / base : (long long)((unsigned)whole / (unsigned)base);
    return (int)(whole - *number * base);
}

#define BSR_KERNEL(step, arguments)                                                                          \
    extern "C" __global__ void __launch_bounds__(BSR_THREADS, 6) bsr_##step(const arguments a) {             \
        long long item = bsr_thread();                                                                       \
        bsr_lane lane = {0, a.grid.block_lanes, 0, a.grid.scalar_lanes};                                     \
        lane.scalar = bsr_take_digit(&item, lane.scalars);                                                   \
        lane.block = bsr_take_digit(&item, lane.blocks);                                                     \
        if (item < a.grid.items) step(&a, item, lane);                                                       \
    }
