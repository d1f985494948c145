// What the steps of the preconditioners take, on both devices.
#ifndef WEFT_SPARSE_PRECONDITIONERS_PRECONDITIONER_ARGUMENTS_H
#define WEFT_SPARSE_PRECONDITIONERS_PRECONDITIONER_ARGUMENTS_H

#include "sparse/bsr_arguments.h"

// ---- Block Jacobi

// A thread inverts a block of up to so many rows in its own memory.
enum { JACOBI_LOCAL_SIZE = 6 };
// The doubles that it needs for a block of n rows.
#define JACOBI_WORK_SIZE(n) ((long long)(n) * ((n) + 3))

typedef struct jacobi_arguments {
    bsr_grid grid;
    bsr_view a;
    void *inverses;
    double *work; // for each block, if they are larger than JACOBI_LOCAL_SIZE
    double pivot_floor;
    int must_be_definite;
} jacobi_arguments;

// ---- FSAI

// How many rows are so. The first four are an `update_status`.
typedef struct fsai_counts {
    int mismatched, bad_diagonals, failed, regularized, truncated;
} fsai_counts;

// The support of a row is its columns in G, in the order in which they were chosen.
typedef struct fsai_arguments {
    bsr_grid grid;
    bsr_view a, factor;
    const int *first_offsets, *first_columns; // of the matrix that the FSAI was made for
    int first_capacity;
    double *scales;          // 1 / sqrt of each float on the diagonal, or 0 if that is bad
    int *lengths, *supports; // of each row, which has room for `width`
    void *values;            // laid out as `supports`, until they go into the factor
    fsai_counts *counts;
    int *update_status, *pattern_ready, *pattern_status;
    double kap_tolerance, pivot_floor;
    int width, step_size, regularizes;
} fsai_arguments;

// z = alpha G x + beta y
typedef struct factor_product_arguments {
    bsr_grid grid;
    bsr_view factor;
    int scalar; // of the vectors
    const void *x, *y;
    void *z;
    double alpha, beta;
} factor_product_arguments;

#endif
