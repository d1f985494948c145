// Preconditioners that are made from a sparse matrix: block Jacobi, and factorized sparse approximate
// inverses. Each is computed in float64, and is a constant to a tape.
#ifndef WEFT_PRECONDITIONER_H
#define WEFT_PRECONDITIONER_H

#include "weft/sparse.h"

// ---- Block Jacobi

// A new array with the inverse of each diagonal block of a square matrix of floats, which a weft_operator
// takes as its `array`. A block that is absent, not finite or numerically singular gives the identity. With
// `must_be_definite`, so does one that is not symmetric and positive definite. It can be captured.
WEFT_CHECKED weft_status weft_bsr_invert_diagonal(const weft_bsr *a, bool must_be_definite, weft_array **out);

// ---- FSAI: a sparse, lower triangular G such that G^T G is close to the inverse of A
//
// A is symmetric and positive definite, with both triangles stored. Each row of G grows from its diagonal by
// the entries that lower the condition number most. Blocks count as their floats. One thread uses an FSAI at
// a time.
typedef struct weft_fsai weft_fsai;

enum { WEFT_FSAI_MAX_ROW_SIZE = 64 };

typedef struct weft_fsai_desc {
    int32_t max_row_size;  // entries in a row of G, with the diagonal; default 8
    int32_t max_step_size; // entries that a row gains at once; default 1
    double kap_tolerance;  // a row stops growing once a step gains no more than this fraction; 0 for never
    // A row stops before a pivot that is not above it, where A is scaled to a diagonal of ones. The default
    // is 1e-12 for float64, 1e-6 for float32 and 1e-3 for float16.
    double pivot_floor;
    const weft_type
        *factor_type; // of the floats of G: those of A, which is the default, or float32 for float64

    bool allows_updates; // A must be compact. The rest need this.
    // An update raises small pivots to the floor, and leaves only the diagonal in a row that it cannot fit.
    bool regularizes;
    bool trusts_topology; // an update does not check that the matrix has the blocks that A had
    // The values of A are not read. G is padded, and is the identity until an update has chosen its entries.
    bool defers_pattern;
} weft_fsai_desc;

// The places in `update_status`. They count the rows of blocks that differ from those of the first matrix;
// and the rows of floats whose diagonal is not finite and positive, that could not be fitted, and that had a
// pivot raised.
enum { WEFT_FSAI_MISMATCHED, WEFT_FSAI_BAD_DIAGONALS, WEFT_FSAI_FAILED, WEFT_FSAI_REGULARIZED };

// Its arrays belong to the FSAI, are never replaced, and are only to be read.
typedef struct weft_fsai_info {
    weft_bsr factor, transpose; // G and G^T, which a weft_operator takes as `sparse` and `transpose`
    int32_t truncated_rows;     // that the pivot floor has stopped; 0 if the pattern is deferred
    weft_array *update_status;  // four int32, of the last update
    weft_array *pattern_ready;  // one int32, which is 1 once G has its entries
    weft_array
        *pattern_status; // three int32, of the last choice of entries: 0, truncated rows, and failed ones
} weft_fsai_info;

// It waits for the device, so it cannot be captured. `desc` may be NULL. The caller releases `*out`.
WEFT_CHECKED weft_status weft_fsai_create(const weft_bsr *a, const weft_fsai_desc *desc, weft_fsai **out);
WEFT_API void weft_fsai_release(weft_fsai *fsai);
WEFT_API const weft_fsai_info *weft_fsai_describe(const weft_fsai *fsai);

// Fits the values of G to a matrix with the same blocks. One that it cannot fit leaves G as it was; that is
// an error, for which the call waits, or in a capture only shows in `update_status`. With both `regularizes`
// and `trusts_topology`, it fits any matrix and does not wait.
WEFT_CHECKED weft_status weft_fsai_update(weft_fsai *fsai, const weft_bsr *a);

#endif
