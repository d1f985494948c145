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
// For the `reads` of a routine; the first has the values.
#define OPERATOR_ARRAYS(a)                                                                                   \
    (a)->sparse ? (a)->sparse->values : (a)->array, (a)->sparse ? (a)->sparse->offsets : NULL,               \
        (a)->sparse ? (a)->sparse->row_counts : NULL, (a)->sparse ? (a)->sparse->columns : NULL
bool operator_overlaps(const weft_operator *a, const weft_array *vector);
// A step: z = alpha A x + beta y, for dense vectors. `y` may be `z`; `x` may not.
weft_status operator_step(routine *r, const weft_operator *a, weft_array *x, weft_array *y, weft_array *z,
                          double alpha, double beta);
// The floats of a diagonal that has one for each of those of `x`, side by side; else NULL.
const void *operator_dense_diagonal(const weft_operator *a, const weft_array *x);

static inline bool is_dense_diagonal(const operator_arguments *a) {
    return a->scales_components && a->row_stride == a->block_rows &&
           (a->block_rows == 1 || a->inner_stride == 1);
}

// ---- operator_cpu.c, of operator_arguments

cpu_function operator_multiply_on_cpu, operator_invert_on_cpu;

#endif
