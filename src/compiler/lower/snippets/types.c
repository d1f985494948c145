// The types of a snippet's values, in C and in C++. Both have the layout that kernels use.
#include "compiler/lower/snippets/dialects.h"

const char *c_scalar(weft_scalar scalar) {
    static const char *const names[WEFT_SCALAR_COUNT] = {
        "bool",    "int8_t",   "uint8_t",  "int16_t",  "uint16_t", "int32_t", "uint32_t",
        "int64_t", "uint64_t", "uint16_t", "uint16_t", "float",    "double"};
    return names[scalar];
}

static bool is_identifier(const char *name) {
    while (is_word_character(*name)) name++;
    return !*name;
}

const char *free_name(arena *a, const char *name, int position) {
    static const char reserved[] = " NULL asm auto bool case catch char const constexpr default delete do "
                                   "double enum explicit export extern false "
                                   "float friend goto inline int linux long mutable namespace new nullptr "
                                   "operator private protected public register "
                                   "restrict short signed sizeof static struct switch template this throw "
                                   "true typedef typename typeof union "
                                   "unix unsigned using virtual void volatile ";
    bool is_free = is_identifier(name) && !strstr(reserved, arena_format(a, " %s ", name));
    return is_free ? name : arena_format(a, "weft_name%d", position);
}

// C has no 16-bit floats. A struct of their bits makes arithmetic on them an error, not that of integers.
static const char *c_value(weft_scalar scalar) {
    return scalar_is_half(scalar) ? "weft_half" : c_scalar(scalar);
}

// Any but a struct is a template of prelude_wp.hpp.
static const char *cpp_type(dialect *d, const weft_type *type) {
    const char *scalar = c_value(type->scalar);
    switch (type->kind) {
    case WEFT_TYPE_ARRAY: return arena_format(d->arena, "wp::array_t<%s>", dialect_type(d, type->element));
    case WEFT_TYPE_MATRIX:
        return arena_format(d->arena, "wp::mat_t<%d, %d, %s>", type->rows, type->columns, scalar);
    case WEFT_TYPE_QUATERNION: return arena_format(d->arena, "wp::quat_t<%s>", scalar);
    case WEFT_TYPE_TRANSFORM: return arena_format(d->arena, "wp::transform_t<%s>", scalar);
    default: return arena_format(d->arena, "wp::vec_t<%d, %s>", type->rows, scalar);
    }
}

const char *dialect_type(dialect *d, const weft_type *type) {
    arena *a = d->arena;
    if (type->kind == WEFT_TYPE_SCALAR) return c_value(type->scalar);
    if (d->is_cpp && type->kind != WEFT_TYPE_STRUCT) return cpp_type(d, type);
    for (int i = 0; i < d->types.count; i++) {
        if (d->types.items[i] == type) return arena_format(a, "WEFT_OWN(type%d)", i);
    }
    text members = {.arena = a};
    const char *scalar = c_value(type->scalar);
    if (type->kind == WEFT_TYPE_ARRAY)
        text_printf(&members, "%s *data, *grad; int shape[4], strides[4]; uint16_t ndim, flags;",
                    dialect_type(d, type->element));
    else if (type->kind == WEFT_TYPE_MATRIX)
        text_printf(&members, "%s data[%d][%d];", scalar, type->rows, type->columns);
    else if (type->kind == WEFT_TYPE_QUATERNION)
        text_printf(&members, "%s x, y, z, w;", scalar);
    else if (type->kind != WEFT_TYPE_STRUCT)
        text_printf(&members, "%s c[%d];", scalar, type->rows);
    for (int i = 0; i < type->field_count; i++)
        text_printf(&members, "%s %s; ", dialect_type(d, type->fields[i].type),
                    free_name(a, type->fields[i].name, i));
    text_printf(&d->declarations, "typedef struct WEFT_OWN(tag%d) { %s } WEFT_OWN(type%d);\n", d->types.count,
                members.length ? members.chars : "char unused;", d->types.count);
    PUSH(a, d->types, type);
    return dialect_type(d, type);
}
