// Linear operators and their vectors, as the solvers see them.
#ifndef WEFT_LINEAR_OPERATOR_H
#define WEFT_LINEAR_OPERATOR_H

#include "linear/floats.h"
#include "linear/operator_arguments.h"

// ---- operator.c. `name` is the public call's, and `label` the argument's.

// `like` is a vector that has been checked, or NULL.
weft_status vector_check(const char *name, const char *label, const weft_array *vector,
                         const weft_array *like);
static inline int64_t vector_length(const weft_array *vector) {
    return vector->info.size * (int64_t)vector->info.type->size_bytes / float_bytes(float_type_of(vector));
}
// A new reference to `vector` if it is contiguous and not `must_copy`; else a dense array like it, which gets
// its values if it `is_read`.
weft_status vector_make_dense(weft_array *vector, bool must_copy, bool is_read, weft_array **out);

static inline bool operator_is_given(const weft_operator *a) { return a->sparse || a->array || a->matvec; }
// That it maps vectors like `x` to vectors like `z`.
weft_status operator_check(const char *name, const char *label, const weft_operator *a, const weft_array *x,
                           const weft_array *z);
static inline int operator_repeats(const weft_operator *a) { return a->repeats > 1 ? a->repeats : 1; }
// For the `reads` of a routine; the first has the values.
#define OPERATOR_ARRAYS(a)                                                                                   \
    (a)->sparse ? (a)->sparse->values : (a)->array, (a)->sparse ? (a)->sparse->offsets : NULL,               \
        (a)->sparse ? (a)->sparse->row_counts : NULL, (a)->sparse ? (a)->sparse->columns : NULL
#define TRANSPOSE_ARRAYS(a)                                                                                  \
    (a)->transpose ? (a)->transpose->values : NULL, (a)->transpose ? (a)->transpose->offsets : NULL,         \
        (a)->transpose ? (a)->transpose->row_counts : NULL, (a)->transpose ? (a)->transpose->columns : NULL
bool operator_overlaps(const weft_operator *a, const weft_array *vector);
// A step: z = alpha A x + beta y, for dense vectors. `y` may be `z`; `x` may not.
weft_status operator_step(routine *r, const weft_operator *a, weft_array *x, weft_array *y, weft_array *z,
                          double alpha, double beta);
// A step: A += alpha u v^T on the floats that A stores, for dense vectors. A is a contiguous array, or
// sparse.
weft_status operator_outer_step(routine *r, const weft_operator *a, weft_array *u, weft_array *v,
                                double alpha);
// The floats of a diagonal that has one for each of those of `x`, side by side; else NULL.
const void *operator_dense_diagonal(const weft_operator *a, const weft_array *x);

static inline bool is_dense_diagonal(const operator_arguments *a) {
    return a->scales_components && a->row_stride == a->block_rows &&
           (a->block_rows == 1 || a->inner_stride == 1);
}

// ---- operator_derivatives.c

// An operator that is no function, by value, as a tape keeps it. Zeroed, it is no operator.
typedef struct stored_operator {
    weft_bsr sparse, transpose;
    weft_array *array;
    int32_t repeats;
} stored_operator;

// It takes no references, and gives zeros for a function.
stored_operator operator_store(const weft_operator *a);
// It points into `a`.
static inline weft_operator operator_of(const stored_operator *a) {
    return (weft_operator){.sparse = a->sparse.offsets ? &a->sparse : NULL,
                           .array = a->array,
                           .transpose = a->transpose.offsets ? &a->transpose : NULL,
                           .repeats = a->repeats};
}
static inline weft_array *operator_values(const stored_operator *a) {
    return a->array ? a->array : a->sparse.values;
}
stored_operator operator_with_values(const stored_operator *a, weft_array *values);

void operator_release(stored_operator *a);
// Declares one that holds references, which are released at the end of the block.
#define HELD_OPERATOR(name) __attribute__((cleanup(operator_release))) stored_operator name = {0}
weft_status operator_transpose(const stored_operator *a, stored_operator *out);

// These two are steps that take dense vectors, and do nothing if there is no gradient.
// The gradient of A gains alpha u v^T.
weft_status operator_add_gradient(routine *r, const stored_operator *a, weft_array *u, weft_array *v,
                                  double alpha);
// That of `vector` gains the floats of `change`, however they are grouped.
weft_status vector_add_gradient(routine *r, const weft_array *vector, const weft_array *change);

// For the routine of weft_operator_apply, whose reads are x, y and the operator's arrays.
typedef struct matvec_settings {
    stored_operator a;
    double alpha, beta;
} matvec_settings;

enum { MATVEC_X, MATVEC_Y, MATVEC_VALUES };

weft_status matvec_adjoint(const routine_desc *desc);
weft_status matvec_tangent(const routine_desc *desc, weft_array *const *of_reads,
                           weft_array *const *of_writes);

// ---- operator_cpu.c, of operator_arguments

host_function operator_multiply_on_cpu, operator_add_outer_on_cpu, operator_invert_on_cpu;

#endif
