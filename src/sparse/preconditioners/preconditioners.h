// What the preconditioners share.
#ifndef WEFT_SPARSE_PRECONDITIONERS_PRECONDITIONERS_H
#define WEFT_SPARSE_PRECONDITIONERS_PRECONDITIONERS_H

#include "sparse/parts.h"
#include "weft/preconditioner.h"

#include <math.h>

// A pivot of a scaled matrix that is not above it may be no more than the rounding of the matrix.
static inline double default_pivot_floor(weft_scalar scalar) {
    if (scalar == WEFT_FLOAT64) return 1e-12;
    if (scalar == WEFT_FLOAT32) return 1e-6;
    return scalar == WEFT_FLOAT16 ? 1e-3 : 1e-2;
}

static inline weft_status require_square_floats(const char *name, const weft_bsr *a) {
    WEFT_TRY(bsr_check(name, "A", a));
    const weft_type *block = a->values->info.type;
    if (a->row_count == a->column_count && block->rows == block->columns && block->scalar >= WEFT_FLOAT16)
        return WEFT_OK;
    return REFUSE(
        "%s: expected a square matrix with square blocks of floats, but found %d by %d blocks of %s", name,
        a->row_count, a->column_count, block->name);
}

// Runs `work` with the type and block size of `view`, a member of a local variable, known to the compiler.
#define FOR_BLOCKS_OF(view, type, n, work)                                                                   \
    if ((view).scalar == (type) && (view).block_rows == (n)) {                                               \
        (view).scalar = (type);                                                                              \
        (view).block_rows = (view).block_columns = (n);                                                      \
        work;                                                                                                \
    } else
#define FOR_BLOCK_SIZE(view, n, work)                                                                        \
    FOR_BLOCKS_OF(view, BSR_FLOAT32, n, work) FOR_BLOCKS_OF(view, BSR_FLOAT64, n, work)

#endif
