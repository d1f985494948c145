// What the steps on BSR matrices take, on both devices.
#ifndef WEFT_SPARSE_BSR_ARGUMENTS_H
#define WEFT_SPARSE_BSR_ARGUMENTS_H

// The values of weft_scalar, which device code cannot include.
enum {
    BSR_INT8 = 1,
    BSR_UINT8,
    BSR_INT16,
    BSR_UINT16,
    BSR_INT32,
    BSR_UINT32,
    BSR_FLOAT16 = 9,
    BSR_BFLOAT16,
    BSR_FLOAT32,
    BSR_FLOAT64
};

enum { BSR_THREADS = 256, BSR_STAGED_WARPS = 4, BSR_FIRST_RUN = 128, BSR_MERGED_RUNS = 8 };

// A matrix in raw memory. Without offsets, row i has one block, the i-th: on the diagonal, or else in column
// 0. That makes a matrix of an array of diagonal blocks, and of a dense array.
typedef struct bsr_view {
    int *offsets, *counts, *columns;
    void *values;
    int row_count, column_count;
    int capacity; // no step goes past it, whatever the offsets say
    int block_rows, block_columns, scalar;
    int is_diagonal;
} bsr_view;

// The first member of each step's arguments. On a GPU an item has block_lanes * scalar_lanes threads.
typedef struct bsr_grid {
    long long items;
    int block_lanes, scalar_lanes;
} bsr_grid;

// z = alpha A x + beta y. A transposed product goes through `sums`, of which the CPU has one set a part.
typedef struct bsr_mv_arguments {
    bsr_grid grid;
    bsr_view a;
    const void *x, *y;
    void *z, *sums;
    double alpha, beta;
    int parts;
    int vector_count; // for the CPU's A x: how many follow each other in x, y and z
} bsr_mv_arguments;

// On the blocks that `dest` has: dest = beta * dest + alpha * x + gamma * y, where x may be transposed; or,
// for a product, beta * dest + alpha * x y.
typedef struct bsr_update_arguments {
    bsr_grid grid;
    bsr_view dest, x, y;
    double alpha, beta, gamma;
    int transposes;
    const int *sources; // optional: for each block of `dest`, its block in the transposed x
} bsr_update_arguments;

// The column of a triplet, above its index.
typedef unsigned long long bsr_key;

typedef struct bsr_span {
    int begin, end;
} bsr_span;

// Triplets on their way into a matrix. Row i has the keys from starts[i] up to starts[i + 1].
typedef struct bsr_triplet_arguments {
    bsr_grid grid;
    bsr_view dest;
    const int *rows, *columns, *count;
    void *values;
    int size, prunes_zeros;
    int *starts, *slots, *longest;
    bsr_key *keys, *spare_keys;
    bsr_span *runs; // of the keys of each block of `dest`
    int run_length; // of what is sorted so far
} bsr_triplet_arguments;

// A map of `size` triplets. Block b sums those in `indices` from ends[b - 1] up to ends[b].
typedef struct bsr_map_arguments {
    bsr_grid grid;
    bsr_view dest;
    int *ends, *indices;
    int size;
    void *values; // of the triplets
    // What it is made from, as in bsr_triplet_arguments
    const int *starts;
    const bsr_key *keys;
    const bsr_span *runs;
} bsr_map_arguments;

// Where the columns of a row come from.
enum { BSR_FROM_UNION, BSR_FROM_KEYS, BSR_FROM_DENSE, BSR_FROM_PRODUCT, BSR_FROM_TRANSPOSE };

// These steps run twice: to put the length of each row into `lengths`; then, without it, to write columns.
typedef struct bsr_row_arguments {
    bsr_grid grid;
    bsr_view dest, x, y, z; // the union is of x and z, and a product is x y with z
    const int *starts;
    const bsr_key *keys;
    bsr_span *runs;
    int *lengths;
    int from, prunes_zeros;
} bsr_row_arguments;

// From the lengths of rows, or their running sums, to offsets and counts.
typedef struct bsr_layout_arguments {
    bsr_grid grid;
    bsr_view dest;
    const int *lengths, *sums;
    int *overflow;
    int old_row_count, per_row;
} bsr_layout_arguments;

// The blocks of `x` as triplets of another matrix, down * across for each.
typedef struct bsr_list_arguments {
    bsr_grid grid;
    bsr_view x;
    int *rows, *columns;
    int block_rows, block_columns; // of the other, before any transposing
    int down, across, size;
} bsr_list_arguments;

#endif
