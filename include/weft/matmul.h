// Products of dense matrices.
//
// They call cuBLAS on a GPU and OpenBLAS on the CPU. Where that library is not found, Weft's own kernels do
// the work, and a warning says so once.
#ifndef WEFT_MATMUL_H
#define WEFT_MATMUL_H

#include "weft/array.h"

// d = alpha a b + beta c. The arrays have one device and one type of float. They have two dimensions, or all
// have three, of which the first counts independent products. They may have any strides, so a transposed
// operand is a transposed view, and they may overlap. Sums of 16-bit floats are made in float32.
typedef struct weft_matmul_desc {
    weft_array *a, *b, *c, *d; // (m, k), (k, n), (m, n) and (m, n)
    double alpha;              // if it is 0, `a` and `b` are not read
    double beta;               // if it is 0, `c` is not read, and may be NULL
    // A large product of float32 may run on tensor cores, as three products of TF32 parts.
    bool allow_tf32x3;
} weft_matmul_desc;

// A tape that is recording differentiates it.
WEFT_CHECKED weft_status weft_matmul(const weft_matmul_desc *desc);

typedef struct weft_matmul_adjoints {
    weft_array *a, *b, *c; // each may be NULL
    weft_array *d;
} weft_matmul_adjoints;

// Adds to the adjoints of `a`, `b` and `c` what comes from that of `d`. It uses neither `desc->c` nor
// `desc->d`.
WEFT_CHECKED weft_status weft_matmul_adjoint(const weft_matmul_desc *desc,
                                             const weft_matmul_adjoints *adjoints);

// The path of cuBLAS or of OpenBLAS, which this loads; NULL if it cannot be.
WEFT_API const char *weft_matmul_library(bool on_gpu);

#endif
