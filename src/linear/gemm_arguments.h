// The arguments of the steps of a dense product, shared by the host and the device.
#ifndef WEFT_LINEAR_GEMM_ARGUMENTS_H
#define WEFT_LINEAR_GEMM_ARGUMENTS_H

enum { GEMM_BLOCK = 256, GEMM_TILE = 64 };

// A batch of matrices. Strides count floats.
typedef struct matrices {
    char *data;
    int type; // a float_type
    long long count, rows, columns;
    long long batch_stride, row_stride, column_stride;
} matrices;

// d = alpha a b + beta d, as BLAS takes it: no extent is 0, each matrix has dense rows or dense columns, and
// `d` has dense rows and overlaps nothing.
typedef struct gemm_arguments {
    matrices a, b, d;
    double alpha, beta;
    int uses_tf32;
} gemm_arguments;

// dest = factor source, or dest += factor source. A factor of 0 reads nothing.
typedef struct scale_arguments {
    matrices dest, source;
    double factor;
    int adds;
} scale_arguments;

// The TF32 parts of `source` go to three places that have the layout of `dest`, at these offsets in floats.
typedef struct split_arguments {
    matrices dest, source;
    long long low, finite_high, high;
} split_arguments;

#endif
