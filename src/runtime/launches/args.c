// Where `data` is one of the two marks below, the bits of `arrays` are a number. That keeps the struct as
// programs were compiled with.
#include "runtime/launches/args.h"

#include "weft/scalar.h"

static const char holds_value, holds_wrong_size;

static weft_arg holding(const weft_type *type, const void *mark, const void *number, size_t size_bytes) {
    weft_arg arg = {.type = type, .data = mark};
    _Static_assert(sizeof arg.arrays >= sizeof(double), "a pointer has room for any scalar");
    memcpy((void *)&arg.arrays, number, size_bytes);
    return arg;
}

const void *arg_data(const weft_arg *arg) {
    return arg->data == &holds_value ? (const void *)&arg->arrays : arg->data;
}

weft_status arg_check_size(const weft_arg *arg) {
    if (arg->data != &holds_wrong_size) return WEFT_OK;
    return FAIL(WEFT_MISMATCH, "expected the %zu bytes of %s, but the C value has %zu", arg->type->size_bytes,
                arg->type->name, (size_t)arg->arrays);
}

weft_arg weft_arg_sized(const weft_type *type, const void *data, size_t size_bytes,
                        weft_array *const *arrays) {
    if (type && type->size_bytes != size_bytes)
        return holding(type, &holds_wrong_size, &size_bytes, sizeof size_bytes);
    return (weft_arg){.type = type, .data = data, .arrays = arrays};
}

#define MAKER(suffix, c_type, scalar)                                                                        \
    weft_arg weft_arg_##suffix(c_type value) {                                                               \
        return holding(weft_type_scalar(scalar), &holds_value, &value, sizeof value);                        \
    }
MAKER(i8, int8_t, WEFT_INT8)
MAKER(u8, uint8_t, WEFT_UINT8)
MAKER(i16, int16_t, WEFT_INT16)
MAKER(u16, uint16_t, WEFT_UINT16)
MAKER(i32, int32_t, WEFT_INT32)
MAKER(u32, uint32_t, WEFT_UINT32)
MAKER(i64, int64_t, WEFT_INT64)
MAKER(u64, uint64_t, WEFT_UINT64)
MAKER(f32, float, WEFT_FLOAT32)
MAKER(f64, double, WEFT_FLOAT64)

weft_arg weft_arg_bool(bool value) {
    return holding(weft_type_scalar(WEFT_BOOL), &holds_value, &value, sizeof value);
}

static weft_arg holding_half(weft_scalar scalar, float value) {
    IN_STANDARD_FLOAT_MODE;
    uint16_t bits;
    if (weft_scalar_store(scalar, value, &bits) != WEFT_OK) return (weft_arg){0};
    return holding(weft_type_scalar(scalar), &holds_value, &bits, sizeof bits);
}

weft_arg weft_arg_f16(float value) { return holding_half(WEFT_FLOAT16, value); }
weft_arg weft_arg_bf16(float value) { return holding_half(WEFT_BFLOAT16, value); }
