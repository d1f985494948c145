// The vendor's library for dense products, which is opened at run time.
#ifndef WEFT_BACKEND_BLAS_H
#define WEFT_BACKEND_BLAS_H

#include "backend/backend.h"
#include "weft/type.h"

// A batch of matrices with dense rows, or if `is_transposed`, dense columns. Strides count floats.
typedef struct blas_matrices {
    char *data;
    bool is_transposed;
    int64_t leading_stride, batch_stride;
} blas_matrices;

// d = alpha a b + beta d, where `a` is `rows` by `depth`. No extent is 0, and `d` has dense rows and overlaps
// nothing.
typedef struct blas_product {
    weft_scalar scalar;
    int64_t count, rows, columns, depth;
    blas_matrices a, b, d;
    double alpha, beta;
    bool uses_tf32;
    char *workspace; // of `capture_workspace_bytes`, or NULL outside a capture
} blas_product;

typedef struct blas_ops {
    bool has_half_floats; // else it takes only float32 and float64
    // NULL if the library cannot be loaded.
    const char *(*path)(void);
    // Warns once if it is not.
    bool (*is_ready)(weft_device *device);
    weft_status (*multiply)(weft_device *device, void *stream, const blas_product *product);

    // These two are optional.
    size_t (*capture_workspace_bytes)(const weft_device *device);
    // Whether three products in TF32 take less time than one in float32.
    bool (*has_fast_tf32)(const weft_device *device);
} blas_ops;

#endif
