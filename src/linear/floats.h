// The host's side of floats_device.h.
#ifndef WEFT_LINEAR_FLOATS_H
#define WEFT_LINEAR_FLOATS_H

#include "compiler/types.h"
#include "linear/floats_device.h"
#include "primitives/scratch.h"
#include "runtime/routines/routine.h"

static inline float_type float_type_of(const weft_array *array) {
    return (float_type)(array->info.type->scalar - WEFT_FLOAT16);
}

// For a program_launch.
static inline const char *float_defines(int type) {
    static const char *const texts[] = {"#define FLOAT_TYPE 0", "#define FLOAT_TYPE 1",
                                        "#define FLOAT_TYPE 2", "#define FLOAT_TYPE 3"};
    return texts[type];
}

// Whether every float of the array is at a multiple of its size, which memory of another library need not be.
static inline bool floats_are_aligned(const weft_array *array) {
    uintptr_t bits = (uintptr_t)array->info.data;
    for (int d = 0; d < array->info.ndim; d++)
        bits |= array->info.shape[d] > 1 ? (uintptr_t)array->info.strides_bytes[d] : 0;
    return !array->info.size || bits % (uintptr_t)float_bytes(float_type_of(array)) == 0;
}

static inline int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

// Hot loops are built twice: with WIDE for processors that have it, and without.
#if defined(__x86_64__)
#define WIDE __attribute__((target("avx2,fma")))
static inline bool cpu_is_wide(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}
#else
#define WIDE
static inline bool cpu_is_wide(void) { return false; }
#endif

#endif
