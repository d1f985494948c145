// What an expression becomes: data, as one IR node for each leaf of its type, or something that exists only
// while compiling, such as a type or a function. Values never change; a variable is rebound to a new one.
#ifndef WEFT_COMPILER_LOWER_VALUES_H
#define WEFT_COMPILER_LOWER_VALUES_H

#include "compiler/lower/lowering.h"

typedef enum value_kind {
    VALUE_DATA,      // `type`, `parts`
    VALUE_TUPLE,     // `items`
    VALUE_RANGE,     // `items`: start, stop and step
    VALUE_SLICE,     // `items`: the same, or None
    VALUE_REFERENCE, // to a `type` in memory; `parts`: its address, and the distance to its gradient
    VALUE_ELEMENTS,  // `items`: a shape, for a loop of the library over the elements of a tile
    VALUE_META,      // `known`: None, a string, a type, a function, a builtin or an object of the host
} value_kind;

typedef struct tile_window tile_window;

struct value {
    value_kind kind;
    const weft_type *type;
    int count; // of the parts or items
    ir_node **parts;
    const value **items;
    // For data: set if it is a literal or a named constant, which keeps all its digits until it is converted.
    weft_value known;
    const int64_t *local_shape; // for the whole of an array from `wp.zeros`, which assignment copies
    const tile_window *tile;    // for a tile
};

const weft_type *checked_type(const lowering *l, const weft_type *type);
value *value_new(const lowering *l, const weft_type *type);
const value *value_scalar(const lowering *l, ir_node *node);
const value *value_zero(const lowering *l, const weft_type *type);
value *value_tuple(const lowering *l, int count);
const value *value_from_host(const lowering *l, weft_value known);
static inline const value *value_int(const lowering *l, int64_t integer) {
    return value_from_host(l, (weft_value){.kind = WEFT_VALUE_INT, .integer = integer});
}
static inline const value *value_type(const lowering *l, const weft_type *type) {
    return value_from_host(l, (weft_value){.kind = WEFT_VALUE_TYPE, .type = type});
}
static inline const value *value_none(const lowering *l) {
    return value_from_host(l, (weft_value){.kind = WEFT_VALUE_NONE});
}

static inline bool value_is(const value *v, weft_value_kind kind) {
    return v->kind == VALUE_META && v->known.kind == kind;
}
static inline bool value_is_builtin(const value *v, const char *name) {
    return value_is(v, WEFT_VALUE_BUILTIN) && same_text(v->known.text, name);
}
static inline bool value_is_callable(const value *v) {
    return value_is(v, WEFT_VALUE_BUILTIN) || value_is(v, WEFT_VALUE_FUNCTION);
}
static inline bool value_has_kind(const value *v, weft_type_kind kind) {
    return v->kind == VALUE_DATA && v->type->kind == kind;
}
// Whether it is an array, in any layout.
static inline bool value_is_array(const value *v) { return v->kind == VALUE_DATA && v->type->element; }
static inline bool value_is_numeric(const value *v) {
    return v->kind == VALUE_DATA && type_is_numeric(v->type);
}
static inline bool value_is_integer(const value *v) {
    return value_has_kind(v, WEFT_TYPE_SCALAR) && scalar_is_int(v->type->scalar);
}
static inline bool value_is_literal(const value *v) {
    return v->kind == VALUE_DATA && (v->known.kind == WEFT_VALUE_INT || v->known.kind == WEFT_VALUE_FLOAT);
}
// Whether `v` is an integer that is known while compiling.
bool value_constant_int(const value *v, int64_t *out);

// A scalar, converted as a constructor does.
ir_node *value_convert(const lowering *l, const value *v, weft_scalar to);
// A literal that fits as a `to`; any other value as it is.
const value *value_adopt(const lowering *l, const value *v, weft_scalar to);
// `v` as a `type`, or an error that says "expected <type> for <purpose>".
const value *value_expect(const lowering *l, const value *v, const weft_type *type, const char *purpose);
// `v` as a tuple of these types, or NULL if it does not fit. With `adopt`, literals change type.
const value *value_as_tuple(const lowering *l, const value *v, weft_tuple tuple, bool adopt);
ir_node *value_truth(const lowering *l, const value *v);

// The form of a value is all but its nodes. Values of one form can be merged, passed and returned alike.
bool value_same_form(const value *a, const value *b);
void value_flatten(const lowering *l, const value *v, ir_list *out);
// A value of the form of `model`, whose nodes are taken from `*nodes`, which advances.
const value *value_rebuild(const lowering *l, const value *model, ir_node ***nodes);
const value *value_zero_like(const lowering *l, const value *model);
// The same nodes, but not a literal or a named constant.
const value *value_as_variable(const lowering *l, const value *v);
// A value of the form of `model`, made of new parameters of the function. With `floats_only`, its other
// leaves are zero.
const value *value_parameter(const lowering *l, const value *model, bool floats_only);
void value_flatten_floats(const lowering *l, const value *v, ir_list *out);
// The same as value_rebuild, but the leaves that are not floats are those of `model`.
const value *value_rebuild_floats(const lowering *l, const value *model, ir_node ***nodes);

// "float32", "a tuple of 2 values", "the type vec3f"
const char *value_describe(const lowering *l, const value *v);

#endif
