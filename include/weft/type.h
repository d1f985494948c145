// Types of kernel values. Types are interned and never freed, so equal types are equal pointers.
#ifndef WEFT_TYPE_H
#define WEFT_TYPE_H

#include "weft/status.h"

#define WEFT_MAX_DIMS 4

typedef enum weft_scalar {
    WEFT_BOOL,
    WEFT_INT8,
    WEFT_UINT8,
    WEFT_INT16,
    WEFT_UINT16,
    WEFT_INT32,
    WEFT_UINT32,
    WEFT_INT64,
    WEFT_UINT64,
    WEFT_FLOAT16,
    WEFT_BFLOAT16,
    WEFT_FLOAT32,
    WEFT_FLOAT64,
    WEFT_SCALAR_COUNT,

    // Patterns, for the parameters of generic functions.
    WEFT_ANY_INT = WEFT_SCALAR_COUNT,
    WEFT_ANY_FLOAT,
    WEFT_ANY_SCALAR,
} weft_scalar;

typedef enum weft_type_kind {
    WEFT_TYPE_SCALAR,
    WEFT_TYPE_VECTOR,
    WEFT_TYPE_MATRIX,
    WEFT_TYPE_QUATERNION, // x, y, z, w
    WEFT_TYPE_TRANSFORM,  // a translation, then a quaternion
    WEFT_TYPE_STRUCT,
    WEFT_TYPE_ARRAY,
    WEFT_TYPE_ANY,
    WEFT_TYPE_TILE,
} weft_type_kind;

// How an array finds its elements. A type with any layout but the first is a struct of strided arrays.
typedef enum weft_layout {
    WEFT_LAYOUT_STRIDED,
    WEFT_LAYOUT_INDEXED,
    WEFT_LAYOUT_FABRIC, // with two dimensions, it is jagged
    WEFT_LAYOUT_INDEXED_FABRIC,
} weft_layout;

typedef struct weft_type weft_type;

typedef struct weft_field {
    const char *name;
    const weft_type *type;
    size_t offset_bytes; // set by Weft
} weft_field;

// Read-only. Values have C layout: matrices are row-major, and vectors and matrices align as their scalar.
struct weft_type {
    weft_type_kind kind;
    const char *name;
    size_t size_bytes, alignment_bytes;
    bool is_generic;
    weft_scalar scalar;       // of a scalar, vector, matrix, quaternion or transform
    int rows, columns;        // a vector has one column; 0 in a pattern matches any count
    const weft_type *element; // of an array in any layout; else NULL
    int ndim;                 // of an array
    weft_layout layout;       // of an array
    const weft_field *fields; // of a struct
    int field_count;
    int array_count; // 1 for an array; for a struct, the arrays in its fields at any depth
    // Of a tile, which also has an `ndim`. In a pattern that may be 0 for any shape, and so may an extent.
    const weft_type *tile_element;
    int tile_shape[WEFT_MAX_DIMS];
    // Of a struct that is a jet or, with no `jet_value`, a space of jets; see jet.h. Else zero.
    const weft_type *jet_value;
    int jet_width, jet_order;
};

// How an array field of a struct lies in memory.
typedef struct weft_array_field {
    uint64_t data, grad;
    int32_t shape[WEFT_MAX_DIMS], strides_bytes[WEFT_MAX_DIMS];
    uint16_t ndim, flags;
} weft_array_field;

// These return NULL, and set the error text, for bad arguments. A NULL type as an argument is passed on.
WEFT_API const weft_type *weft_type_scalar(weft_scalar scalar);
WEFT_API const weft_type *weft_type_vector(weft_scalar scalar, int length);
WEFT_API const weft_type *weft_type_matrix(weft_scalar scalar, int rows, int columns);
WEFT_API const weft_type *weft_type_quaternion(weft_scalar scalar);
WEFT_API const weft_type *weft_type_transform(weft_scalar scalar);
WEFT_API const weft_type *weft_type_array(const weft_type *element, int ndim);
WEFT_API const weft_type *weft_type_array_in(weft_layout layout, const weft_type *element, int ndim);
WEFT_API const weft_type *weft_type_struct(const char *name, const weft_field *fields, int field_count);
WEFT_API const weft_type *weft_type_any(void);
// The type of a function's parameter or result. It has no values outside kernel code.
WEFT_API const weft_type *weft_type_tile(const weft_type *element, int ndim, const int *shape);

// A type by its name in the kernel language: "float", "float64", "vec3", "mat33d", "quat", "transformd" and
// so on.
WEFT_API const weft_type *weft_type_named(const char *name);

// Whether `type` is `pattern`, or one of the types that a generic `pattern` stands for.
WEFT_API bool weft_type_matches(const weft_type *pattern, const weft_type *type);

#endif
