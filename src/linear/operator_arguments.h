// An operator that is an array, as the argument of its steps on the host and the device.
#ifndef WEFT_LINEAR_OPERATOR_ARGUMENTS_H
#define WEFT_LINEAR_OPERATOR_ARGUMENTS_H

enum { OPERATOR_BLOCK = 256 };

// Row i of floats is row i % block_rows of the blocks in row i / block_rows. Strides count floats.
typedef struct operator_arguments {
    const void *values;
    int type; // a float_type
    int is_diagonal, scales_components;
    long long row_count; // of floats
    long long blocks_across, block_rows, block_columns;
    long long row_stride, column_stride, inner_stride;

    const void *x, *y;
    void *z; // for an outer product, laid out as `values`
    double alpha, beta;
    int takes_magnitudes; // for the inverse of the diagonal, which goes to `z`
} operator_arguments;

#endif
