// Calls of types: casts, and the constructors of vectors, matrices, quaternions, transforms and structs.
#include "compiler/lower/builtins/intrinsics.h"
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/jets/jets.h"
#include "compiler/lower/values.h"

static const value *construct_struct(const lowering *l, const weft_type *type, const call *c) {
    text names = {.arena = l->arena};
    for (int i = 0; i < type->field_count; i++)
        text_printf(&names, "%s%s", i ? "," : "", type->fields[i].name);
    const value **fields = NEW_ARRAY(l->arena, const value *, type->field_count);
    if (c->arguments.count != type->field_count || !call_bind(c, text_chars(&names), fields)) {
        lower_fail(l, WEFT_TYPE_ERROR, "expected all fields of %s (%s) or none, but found %s", type->name,
                   text_chars(&names), call_describe(l, c));
    }
    ir_list nodes = {0};
    for (int i = 0; i < type->field_count; i++) {
        const char *purpose = arena_format(l->arena, "field '%s' of %s", type->fields[i].name, type->name);
        value_flatten(l, value_expect(l, fields[i], type->fields[i].type, purpose), &nodes);
    }
    return value_rebuild(l, value_new(l, type), &nodes.items);
}

// Puts keyword arguments in their places. A transform without a rotation gets the identity.
static void order_arguments(const lowering *l, weft_type_kind kind, call *c) {
    static const struct {
        weft_type_kind kind;
        const char *names;
    } forms[] = {{WEFT_TYPE_SCALAR, "a"},
                 {WEFT_TYPE_VECTOR, "w,v"},
                 {WEFT_TYPE_VECTOR, "wx,wy,wz,vx,vy,vz"},
                 {WEFT_TYPE_QUATERNION, "quat"},
                 {WEFT_TYPE_QUATERNION, "x,y,z,w"},
                 {WEFT_TYPE_QUATERNION, "ijk,real"},
                 {WEFT_TYPE_TRANSFORM, "p,q"}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        const value *ordered[6] = {0};
        if (forms[i].kind != kind || !call_bind(c, forms[i].names, ordered)) continue;
        for (int k = 0; k < c->arguments.count && ordered[k]; k++)
            c->arguments.items[k] = (argument){NULL, ordered[k]};
    }
    const value *first = c->arguments.count == 1 ? c->arguments.items[0].value : NULL;
    if (kind == WEFT_TYPE_TRANSFORM && first && value_has_kind(first, WEFT_TYPE_VECTOR)) {
        for (int i = 0; i < 4; i++) PUSH(l->arena, c->arguments, ((argument){NULL, value_int(l, i == 3)}));
    }
}

// Components come from scalars and from smaller vectors. Only a literal changes type on the way.
static bool gather_components(const lowering *l, const weft_type *type, const call *c, ir_list *out) {
    FOR_EACH(a, c->arguments) {
        if (a->keyword || !value_is_numeric(a->value) || a->value->type->kind == WEFT_TYPE_MATRIX)
            return false;
        const value *v =
            value_is_literal(a->value) ? value_scalar(l, value_convert(l, a->value, type->scalar)) : a->value;
        if (v->type->scalar != type->scalar ||
            (type->kind == WEFT_TYPE_MATRIX && v->type->kind != WEFT_TYPE_SCALAR))
            return false;
        value_flatten(l, v, out);
    }
    return true;
}

// A type's constructor may be given the keywords of `wp.vector` and its kin. Only the scalar may differ.
static const weft_type *restated(const lowering *l, const weft_type *type, call *c) {
    const value *dtype = call_take(c, "dtype"), *length = call_take(c, "length"),
                *shape = call_take(c, "shape");
    int64_t rows = type->rows, columns = type->columns;
    bool agrees =
        (!dtype || (value_is(dtype, WEFT_VALUE_TYPE) && dtype->known.type->kind == WEFT_TYPE_SCALAR)) &&
        (!length || value_constant_int(length, &rows)) &&
        (!shape ||
         (shape->kind == VALUE_TUPLE && shape->count == 2 && value_constant_int(shape->items[0], &rows) &&
          value_constant_int(shape->items[1], &columns)));
    if (!agrees || rows != type->rows || columns != type->columns)
        lower_fail(l, WEFT_TYPE_ERROR, "expected a scalar type as dtype, and the size of %s itself",
                   type->name);
    return dtype ? type_with_scalar(type, dtype->known.type->scalar) : type;
}

const value *lower_construct(lowering *l, const weft_type *type, call *c) {
    if (type->element)
        lower_fail(l, WEFT_TYPE_ERROR, "expected wp.zeros or wp.array(ptr=...) to make an array in a kernel");
    if (type->tile_element)
        lower_fail(l, WEFT_TYPE_ERROR, "expected a builtin such as wp.tile_zeros to make a tile");
    if (type_is_numeric(type) && takes_jets(c)) return call_on_jets(l, value_type(l, type), c);
    if (type_is_composite(type)) type = restated(l, type, c);
    value *result = value_new(l, type);
    if (!c->arguments.count) return value_zero(l, type);
    const value *jet = type_is_jet(type) ? construct_jet(l, type, c) : NULL;
    if (jet) return jet;
    if (type->kind == WEFT_TYPE_STRUCT) return construct_struct(l, type, c);
    order_arguments(l, type->kind, c);

    // A value of the same shape is converted.
    const value *only =
        c->arguments.count == 1 && !c->arguments.items[0].keyword ? c->arguments.items[0].value : NULL;
    if (only && value_is_numeric(only) && type_with_scalar(only->type, type->scalar) == type) {
        if (type->kind == WEFT_TYPE_SCALAR) return value_scalar(l, value_convert(l, only, type->scalar));
        for (int i = 0; i < result->count; i++)
            result->parts[i] = ir_cast(l->b, type->scalar, only->parts[i]);
        return result;
    }
    if (type->kind == WEFT_TYPE_SCALAR)
        lower_fail(l, WEFT_TYPE_ERROR, "expected one number for %s(), but found %s", type->name,
                   call_describe(l, c));

    ir_list parts = {0};
    if (!gather_components(l, type, c, &parts) || (parts.count != result->count && parts.count != 1)) {
        lower_fail(l, WEFT_TYPE_ERROR,
                   "expected %d components of type %s, or one for all, for %s(), but found %s", result->count,
                   scalar_name(type->scalar), type->name, call_describe(l, c));
    }
    for (int i = 0; i < result->count; i++) result->parts[i] = parts.items[i % parts.count];
    return result;
}

static int constant_size(const lowering *l, const value *v, int least, const char *what) {
    int64_t size;
    if (!value_constant_int(v, &size) || size < least || size > INT32_MAX) {
        lower_fail(l, WEFT_TYPE_ERROR, "expected a %s for the %s, but found %s",
                   least ? "positive constant" : "constant that is not negative", what, value_describe(l, v));
    }
    return (int)size;
}

static weft_scalar inferred_scalar(const call *c) {
    weft_scalar scalar = c->arguments.count ? WEFT_INT32 : WEFT_FLOAT32;
    FOR_EACH(a, c->arguments) {
        if (value_is_numeric(a->value) && !value_is_literal(a->value)) return a->value->type->scalar;
        if (a->value->known.kind == WEFT_VALUE_FLOAT) scalar = WEFT_FLOAT32;
    }
    return scalar;
}

const value *lower_construct_generic(lowering *l, weft_type_kind kind, call *c) {
    const value *dtype = call_take(c, "dtype");
    const value *size = NULL;
    if (kind == WEFT_TYPE_VECTOR) size = call_take(c, "length");
    if (kind == WEFT_TYPE_MATRIX) size = call_take(c, "shape");
    if (dtype && (!value_is(dtype, WEFT_VALUE_TYPE) || dtype->known.type->kind != WEFT_TYPE_SCALAR)) {
        lower_fail(l, WEFT_TYPE_ERROR, "expected a scalar type for dtype, but found %s",
                   value_describe(l, dtype));
    }
    weft_scalar scalar = dtype ? dtype->known.type->scalar : inferred_scalar(c);
    const value *only = c->arguments.count == 1 ? c->arguments.items[0].value : NULL;
    const weft_type *type;
    if (!size && only && value_has_kind(only, kind)) {
        type = type_with_scalar(only->type, scalar);
    } else if (kind == WEFT_TYPE_VECTOR) {
        int length = 0;
        FOR_EACH(a, c->arguments) length += a->value->count;
        if (!size && !length)
            lower_fail(l, WEFT_TYPE_ERROR, "expected components or `length=` for wp.vector");
        type = weft_type_vector(scalar, size ? constant_size(l, size, 0, "length") : length);
    } else if (kind == WEFT_TYPE_MATRIX) {
        if (!size || size->kind != VALUE_TUPLE || size->count != 2)
            lower_fail(l, WEFT_TYPE_ERROR, "expected `shape=(rows, columns)` for wp.matrix");
        type = weft_type_matrix(scalar, constant_size(l, size->items[0], 1, "rows"),
                                constant_size(l, size->items[1], 1, "columns"));
    } else {
        type = kind == WEFT_TYPE_QUATERNION ? weft_type_quaternion(scalar) : weft_type_transform(scalar);
    }
    return lower_construct(l, checked_type(l, type), c);
}
