// Floats in memory, for code that serves all four types on both devices. Where `type` is a constant, the
// choice folds away. A `.cu` file is built once for each type, which is its FLOAT_TYPE.
#ifndef WEFT_LINEAR_FLOATS_DEVICE_H
#define WEFT_LINEAR_FLOATS_DEVICE_H

#ifdef FLOAT_TYPE
#define INLINE static __device__ __forceinline__
#elif defined(__OPTIMIZE__)
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline // nothing would fold away
#endif

#include "compiler/emit/prelude_half.h"

// In the order of weft_scalar.
typedef enum float_type { FLOAT_16, FLOAT_B16, FLOAT_32, FLOAT_64 } float_type;

// What arithmetic is done in.
#if defined(FLOAT_TYPE) && FLOAT_TYPE != 3
typedef float real;
#else
typedef double real;
#endif

INLINE long long float_bytes(int type) { return type == FLOAT_64 ? 8 : type == FLOAT_32 ? 4 : 2; }

INLINE real float_load(int type, const void *data, long long i) {
    if (type == FLOAT_64) return (real)((const double *)data)[i];
    if (type == FLOAT_32) return ((const float *)data)[i];
    return type == FLOAT_16 ? from_f16(((const f16 *)data)[i]) : from_bf16(((const bf16 *)data)[i]);
}

INLINE void float_store(int type, void *data, long long i, real value) {
    if (type == FLOAT_64)
        ((double *)data)[i] = value;
    else if (type == FLOAT_32)
        ((float *)data)[i] = (float)value;
    else
        ((f16 *)data)[i] = type == FLOAT_16 ? to_f16((float)value) : to_bf16((float)value);
}

#endif
