// BSR matrices, as the rest of the library sees them.
#ifndef WEFT_SPARSE_SPARSE_H
#define WEFT_SPARSE_SPARSE_H

#include "runtime/routines/routine.h"
#include "sparse/bsr_arguments.h"

// Checks all that the host can know of a matrix. `name` is the public call's, and `label` the argument's.
weft_status bsr_check(const char *name, const char *label, const weft_bsr *matrix);
// These take a matrix that has been checked.
bsr_view bsr_view_of(const weft_bsr *matrix);
static inline weft_device *bsr_device(const weft_bsr *matrix) { return matrix->offsets->info.device; }
// New references to the same arrays.
weft_bsr bsr_share(const weft_bsr *matrix);
// For the `reads` of a routine.
#define BSR_ARRAYS(matrix) (matrix)->offsets, (matrix)->row_counts, (matrix)->columns, (matrix)->values

// A step: z = alpha A x + beta y, on dense memory of the matrix's scalar that holds `count` vectors. `y` is
// not read if beta is 0, and may be `z`; `x` may not.
weft_status bsr_mv_step(routine *r, const weft_bsr *a, const void *x, const void *y, void *z, int count,
                        double alpha, double beta);
// A step: dest += alpha u v^T, for `count` pairs of vectors, on the blocks that `dest` has. It only reads
// them.
weft_status bsr_outer_step(routine *r, const weft_bsr *dest, void *u, void *v, int count, double alpha);
// As bsr_mv_step for one vector of `scalar`, and a factor of an FSAI, whose floats may be narrower.
weft_status bsr_factor_step(routine *r, const weft_bsr *factor, weft_scalar scalar, const void *x,
                            const void *y, void *z, double alpha, double beta);
// A transpose in scratch, without a gradient. `out` is zeroed; release it also after a failure.
weft_status bsr_transpose_aside(const weft_bsr *m, weft_bsr *out);

// What chooses the types of the programs.
const char *bsr_values_defines(weft_scalar scalar, weft_scalar other_scalar);
program_defines bsr_mv_defines(const weft_type *block);
const char *fsai_defines(int width);

#endif
