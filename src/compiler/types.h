// The compiler's view of types: every value is a flat list of scalars, its leaves.
#ifndef WEFT_COMPILER_TYPES_H
#define WEFT_COMPILER_TYPES_H

#include "base/arena.h"
#include "weft/type.h"

// The leaves of an array are its address, the distance to its gradient (0 for none), then an extent and a
// stride for each dimension. In memory they are the fields of a weft_array_field.
enum { ARRAY_ADDRESS, ARRAY_GRAD_DELTA, ARRAY_FIRST_DIM };
static inline int array_extent_leaf(int dim) { return ARRAY_FIRST_DIM + 2 * dim; }
static inline int array_stride_leaf(int dim) { return ARRAY_FIRST_DIM + 2 * dim + 1; }

typedef struct type_leaf {
    weft_scalar scalar; // as a value
    weft_scalar stored; // in memory
    uint32_t offset_bytes;
    bool is_grad_delta; // memory holds the gradient's address instead
} type_leaf;

enum { MAX_LEAVES = 1 << 20 };

// The one type that equals `key`, whose name and fields are copied. NULL if there is no memory.
const weft_type *type_intern(weft_type key);
int type_leaf_count(const weft_type *type);
const type_leaf *type_leaves(const weft_type *type);

size_t scalar_bytes(weft_scalar scalar);
const char *scalar_name(weft_scalar scalar);
static inline bool scalar_is_float(weft_scalar s) { return s >= WEFT_FLOAT16 && s <= WEFT_FLOAT64; }
// A float of 16 bits, which is computed in float32.
static inline bool scalar_is_half(weft_scalar s) { return s == WEFT_FLOAT16 || s == WEFT_BFLOAT16; }
static inline bool scalar_is_int(weft_scalar s) { return s >= WEFT_INT8 && s <= WEFT_UINT64; }
static inline bool scalar_is_signed(weft_scalar s) {
    return s == WEFT_INT8 || s == WEFT_INT16 || s == WEFT_INT32 || s == WEFT_INT64;
}

// A vector, matrix, quaternion or transform.
static inline bool type_is_composite(const weft_type *t) {
    return t->kind >= WEFT_TYPE_VECTOR && t->kind <= WEFT_TYPE_TRANSFORM;
}
static inline bool type_is_numeric(const weft_type *t) { return t->kind <= WEFT_TYPE_TRANSFORM; }
bool type_has_floats(const weft_type *type); // in its fields and arrays too
// A numeric type of the same shape and another scalar.
const weft_type *type_with_scalar(const weft_type *type, weft_scalar scalar);

// Adds a line of weft_language_listing for each name that weft_type_named knows.
void type_list_names(text *t);
// As weft_type_named, but without Python's `float` and `int`.
const weft_type *type_with_name(const char *name);

#endif
