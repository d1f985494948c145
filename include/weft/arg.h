// The arguments of a launch.
#ifndef WEFT_ARG_H
#define WEFT_ARG_H

#include "weft/array.h"

// An array, or a value and its type. A zeroed argument is a missing array (None).
typedef struct weft_arg {
    weft_array *array;
    const weft_type *type;
    const void *data;
    weft_array *const *arrays; // for a struct: its `type->array_count` arrays, in the order of the fields
} weft_arg;

static inline weft_arg weft_arg_array(weft_array *array) {
    weft_arg arg = {array, NULL, NULL, NULL};
    return arg;
}

// Weft cannot check that `data` points to a `type`, so prefer the makers below.
static inline weft_arg weft_arg_value(const weft_type *type, const void *data) {
    weft_arg arg = {NULL, type, data, NULL};
    return arg;
}

// The same, but a launch refuses it unless `size_bytes` is the size of `type`. `arrays` may be NULL.
WEFT_API weft_arg weft_arg_sized(const weft_type *type, const void *data, size_t size_bytes,
                                 weft_array *const *arrays);
// A variable, such as a struct or an array of floats, as a value of `type`.
#define WEFT_ARG(type, variable) weft_arg_sized(type, &(variable), sizeof(variable), NULL)

// These hold their number themselves, in a form that only Weft reads.
WEFT_API weft_arg weft_arg_bool(bool value);
WEFT_API weft_arg weft_arg_i8(int8_t value);
WEFT_API weft_arg weft_arg_u8(uint8_t value);
WEFT_API weft_arg weft_arg_i16(int16_t value);
WEFT_API weft_arg weft_arg_u16(uint16_t value);
WEFT_API weft_arg weft_arg_i32(int32_t value);
WEFT_API weft_arg weft_arg_u32(uint32_t value);
WEFT_API weft_arg weft_arg_i64(int64_t value);
WEFT_API weft_arg weft_arg_u64(uint64_t value);
WEFT_API weft_arg weft_arg_f16(float value);
WEFT_API weft_arg weft_arg_bf16(float value);
WEFT_API weft_arg weft_arg_f32(float value);
WEFT_API weft_arg weft_arg_f64(double value);

#endif
