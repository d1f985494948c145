// What the steps of level sets share. A step is a function of its arguments and of one item, written once for
// both devices. The arguments have an `item_count`.
#ifndef WEFT_GEOMETRY_LEVELS_STEPS_DEVICE_H
#define WEFT_GEOMETRY_LEVELS_STEPS_DEVICE_H

// DEFINE_STEP(name, type) defines `name_step`: a kernel on a GPU, and a task of the pool on the CPU.
#ifdef __cplusplus
#define LEVEL_FUNCTION static __device__ inline
#define DEFINE_STEP(name, type)                                                                              \
    extern "C" __global__ void name##_step(const __grid_constant__ type arguments) {                         \
        if (own_item() < arguments.item_count) name(&arguments, own_item());                                 \
    }
#define UNROLLED _Pragma("unroll")
#define count_bits __popc
#define lowest_bit(word) (__ffs(word) - 1)
LEVEL_FUNCTION long long own_item() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }
#else
#include <math.h>
#include <stdbool.h>
#include <stdint.h>

#define LEVEL_FUNCTION static inline
#define DEFINE_STEP(name, type)                                                                              \
    __attribute__((flatten)) static inline void name##_step(void *restrict arguments, int worker,            \
                                                            int64_t begin, int64_t end) {                    \
        (void)worker;                                                                                        \
        for (int64_t item = begin; item < end; item++) name(arguments, item);                                \
    }
#define UNROLLED _Pragma("GCC unroll 8")
#define lowest_bit __builtin_ctz
// For baseline x86-64, the builtin is a call.
static inline int count_bits(unsigned word) {
    word -= word >> 1 & 0x55555555;
    word = (word & 0x33333333) + (word >> 2 & 0x33333333);
    return (int)(((word + (word >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24);
}
#endif

// How many bits of `word` are set below `bit`.
LEVEL_FUNCTION int count_bits_below(unsigned word, int bit) { return count_bits(word & ((1u << bit) - 1)); }

// Of one item; after a scan, of all before it.
typedef struct surface_counts {
    long long points, faces;
} surface_counts;

#endif
