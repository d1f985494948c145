// Block-sparse row (BSR) matrices. With blocks that are scalars, they are CSR matrices.
//
// Work is queued on the device's current stream, and may be captured in a graph. Only the calls that say so
// wait for it. Each call checks all its arguments before it writes. A destination may also be an operand.
// A tape that is recording differentiates every call with respect to the values of matrices and vectors.
#ifndef WEFT_SPARSE_H
#define WEFT_SPARSE_H

#include "weft/array.h"

// The blocks of row i are those from offsets[i] up to offsets[i + 1]; or, if the matrix is padded, the first
// row_counts[i] of these. Their columns ascend. All arrays are contiguous, one-dimensional and on one device.
//
// The matrix holds a reference to each array. A call that writes the matrix keeps the arrays that are large
// enough, and replaces the others.
typedef struct weft_bsr {
    int32_t row_count, column_count; // of blocks
    int32_t nnz;                     // at least offsets[row_count], which only the device may know
    weft_array *offsets;             // int32, at least row_count + 1
    weft_array *row_counts;          // int32, at least row_count; NULL unless the matrix is padded
    weft_array *columns;             // int32, at least nnz
    weft_array *values;   // at least nnz blocks: scalars or matrices, of floats or of integers up to 32 bits
    weft_array *overflow; // one int32, set to 1 once blocks have not fitted; NULL until that can happen
} weft_bsr;

// Which blocks the result of a call has.
typedef enum weft_bsr_topology {
    WEFT_BSR_COMPACT, // all that it needs, with no gaps between rows
    WEFT_BSR_MASKED,  // those that the destination has; the rest of the result is dropped
    WEFT_BSR_PADDED,  // all, within the destination's offsets; a row that does not fit is left empty
} weft_bsr_topology;

// ---- Storage

// A matrix with no blocks. A NULL device is the default one. `*out` is zeroed on failure.
WEFT_CHECKED weft_status weft_bsr_create(const weft_type *block, weft_device *device, int32_t row_count,
                                         int32_t column_count, weft_bsr *out);
// Releases the arrays and zeroes the matrix.
WEFT_API void weft_bsr_release(weft_bsr *matrix);
// Makes `columns` and `values` at least `capacity` long, and keeps their contents.
WEFT_CHECKED weft_status weft_bsr_reserve(weft_bsr *matrix, int32_t capacity);
// Waits for the device, and sets `nnz` to offsets[row_count]. It warns if a compact matrix has overflowed.
WEFT_CHECKED weft_status weft_bsr_sync_nnz(weft_bsr *matrix);
// Waits for the device, and gives the number of blocks, without the spare room of a padded matrix.
WEFT_CHECKED weft_status weft_bsr_count_blocks(const weft_bsr *matrix, int32_t *out);

// Resizes the matrix and removes its blocks. PADDED keeps the room that each row has; MASKED keeps the size
// and the blocks, and zeroes them.
WEFT_CHECKED weft_status weft_bsr_set_zero(weft_bsr *matrix, int32_t row_count, int32_t column_count,
                                           weft_bsr_topology topology);

// The room in each row of a padded matrix.
typedef struct weft_bsr_padding {
    int32_t per_row;
    weft_array *of_rows; // int32, one for each row, in place of `per_row`
    // Of storage. Without it, a call with `of_rows` waits for their sum; with it, rows past it get no room.
    const int32_t *capacity;
} weft_bsr_padding;

// Resizes the matrix, removes its blocks and pads it.
WEFT_CHECKED weft_status weft_bsr_set_padding(weft_bsr *matrix, int32_t row_count, int32_t column_count,
                                              const weft_bsr_padding *padding);
// The row of each of the first `nnz` places in `columns`, or -1 where there is no block.
WEFT_CHECKED weft_status weft_bsr_block_rows(const weft_bsr *matrix, weft_array *out);

// ---- Building

// Which triplets each block of a matrix sums. One thread uses a map at a time. Outside a capture, building
// one waits for the device.
typedef struct weft_triplet_map weft_triplet_map;

typedef struct weft_triplets {
    weft_array *rows, *columns; // int32; a triplet that is outside the matrix is dropped
    weft_array *values;         // blocks, or scalars of shape (n, block rows, block columns); default: zeros
    weft_array *count;          // one int32 on the device: how many of them to use; default: all
    bool prunes_zeros;          // drop triplets that are zero, unless a tape is to differentiate them
    weft_triplet_map *map;      // optional: is built for them, which needs COMPACT and no pruning
} weft_triplets;

// Duplicates are summed, in the order given.
WEFT_CHECKED weft_status weft_bsr_set_triplets(weft_bsr *dest, const weft_triplets *triplets,
                                               weft_bsr_topology topology);
// Sorts the columns of each row, and sums blocks that share one. It may also drop the blocks that are zero,
// with a warning if a tape would thereby lose their gradients.
WEFT_CHECKED weft_status weft_bsr_compress(weft_bsr *matrix, bool prunes_zeros, weft_bsr_topology topology);
// The same for the columns alone. The values stay where they are, and so no longer belong to their blocks.
WEFT_CHECKED weft_status weft_bsr_compress_structure(weft_bsr *matrix, weft_bsr_topology topology);

typedef struct weft_triplet_map_info {
    weft_device *device;
    int32_t capacity;      // the most triplets that it can be built for without new memory
    int32_t triplet_count; // that it was last built for
} weft_triplet_map_info;

// A map that is not yet built. A NULL device is the default one. The caller releases `*out`.
WEFT_CHECKED weft_status weft_triplet_map_create(weft_device *device, int32_t capacity,
                                                 weft_triplet_map **out);
WEFT_API void weft_triplet_map_release(weft_triplet_map *map);
WEFT_API weft_triplet_map_info weft_triplet_map_describe(const weft_triplet_map *map);
// Fails unless the map was built for a matrix with the size, and the very `offsets` and `columns`, of `dest`.
WEFT_CHECKED weft_status weft_triplet_map_check(const weft_triplet_map *map, const weft_bsr *dest);
// As weft_bsr_set_triplets with the rows and columns that built the map, but with no sort. So `dest` gets
// those blocks again, whatever has been written to it since.
WEFT_CHECKED weft_status weft_bsr_set_mapped_values(weft_bsr *dest, const weft_triplet_map *map,
                                                    weft_array *values);

// Resizes the matrix, and gives it only the diagonal. That ends early if `blocks` does.
WEFT_CHECKED weft_status weft_bsr_set_diagonal(weft_bsr *dest, int32_t row_count, int32_t column_count,
                                               weft_array *blocks);
// out = scale * the diagonal blocks, with zeros for those that are absent. `out` may be longer than that.
WEFT_CHECKED weft_status weft_bsr_get_diagonal(const weft_bsr *matrix, double scale, weft_array *out);

// `dense` is a two-dimensional array of scalars. The matrix takes its size, and those of its blocks that are
// not zero; or all, if a tape is to differentiate them. Outside a capture, it waits for their count.
WEFT_CHECKED weft_status weft_bsr_set_dense(weft_bsr *dest, weft_array *dense);
WEFT_CHECKED weft_status weft_bsr_get_dense(const weft_bsr *matrix, double scale, weft_array *out);

// ---- Algebra. An operand whose factor is 0 is not read, and adds no blocks.

typedef struct weft_bsr_assignment {
    double scale; // 1 to copy; with 0, the blocks of the source are still made
    bool transposes;
    weft_bsr_topology topology;
} weft_bsr_assignment;

// dest = scale * source, or its transpose. `dest` keeps its type of block, which may have another scalar, and
// any shape that divides that of the whole matrix. Only COMPACT changes its size.
WEFT_CHECKED weft_status weft_bsr_assign(weft_bsr *dest, const weft_bsr *source,
                                         const weft_bsr_assignment *how);
WEFT_CHECKED weft_status weft_bsr_scale(weft_bsr *matrix, double alpha);
// z = alpha x + beta y
WEFT_CHECKED weft_status weft_bsr_add(const weft_bsr *x, const weft_bsr *y, weft_bsr *z, double alpha,
                                      double beta, weft_bsr_topology topology);

// How a product finds its blocks. A COMPACT one waits for their count, which is an error in a capture, unless
// it has one of the last two.
typedef struct weft_bsr_product_desc {
    weft_bsr_topology topology;
    const weft_bsr *pattern; // has the blocks of the result; its values are not used, and may be NULL
    // The most blocks that x y has. With more, the last are dropped: see `overflow`.
    const int32_t *max_new_nnz;
} weft_bsr_product_desc;

// z = alpha x y + beta z. `desc` may be NULL.
WEFT_CHECKED weft_status weft_bsr_mm(const weft_bsr *x, const weft_bsr *y, weft_bsr *z, double alpha,
                                     double beta, const weft_bsr_product_desc *desc);

// y = alpha A x + beta y, or the same with the transpose of A. The vectors are arrays of any shape and layout
// whose elements are scalars or vectors, with the matrix's scalar and the right number of them.
WEFT_CHECKED weft_status weft_bsr_mv(const weft_bsr *a, weft_array *x, weft_array *y, double alpha,
                                     double beta, bool transposes);
// The same for `count` vectors, which follow each other in `x` and in `y`.
WEFT_CHECKED weft_status weft_bsr_mv_batch(const weft_bsr *a, weft_array *x, weft_array *y, int32_t count,
                                           double alpha, double beta, bool transposes);

#endif
