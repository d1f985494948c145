// Making values, converting them, and taking them apart into nodes.
#include "compiler/lower/values.h"

#include "compiler/lower/jets/jets.h"
#include "compiler/lower/tiles/tiles.h"

#include <math.h>

const weft_type *checked_type(const lowering *l, const weft_type *type) {
    if (!type) lower_fail(l, status_of_missing_type(), "%s", weft_last_error());
    return type;
}

value *value_new(const lowering *l, const weft_type *type) {
    // A vector or matrix type with a size of 0 is a pattern, and also the type of a value of no components.
    bool is_empty = type_is_composite(checked_type(l, type)) && type->scalar < WEFT_SCALAR_COUNT;
    if (type->is_generic && !is_empty)
        lower_fail(l, WEFT_TYPE_ERROR, "expected a concrete type, but found %s", type->name);
    value *v = NEW(l->arena, value);
    v->type = type;
    v->count = type_leaf_count(type);
    v->parts = NEW_ARRAY(l->arena, ir_node *, v->count);
    return v;
}

const value *value_scalar(const lowering *l, ir_node *node) {
    value *v = value_new(l, weft_type_scalar(node->type));
    v->parts[0] = node;
    return v;
}

const value *value_zero(const lowering *l, const weft_type *type) {
    value *v = value_new(l, type);
    for (int i = 0; i < v->count; i++) v->parts[i] = ir_int(l->b, type_leaves(type)[i].scalar, 0);
    return v;
}

value *value_tuple(const lowering *l, int count) {
    value *v = NEW(l->arena, value);
    *v = (value){.kind = VALUE_TUPLE, .count = count, .items = NEW_ARRAY(l->arena, const value *, count)};
    return v;
}

static weft_scalar scalar_of_number(weft_value_kind kind) {
    if (kind == WEFT_VALUE_BOOL) return WEFT_BOOL;
    return kind == WEFT_VALUE_FLOAT ? WEFT_FLOAT32 : WEFT_INT32;
}

const value *value_from_host(const lowering *l, weft_value known) {
    if (check_value(&known) != WEFT_OK) lower_fail(l, WEFT_INVALID_ARGUMENT, "%s", weft_last_error());
    value *v;
    switch (known.kind) {
    case WEFT_VALUE_BOOL:
    case WEFT_VALUE_INT:
    case WEFT_VALUE_FLOAT:
        v = value_new(l, weft_type_scalar(scalar_of_number(known.kind)));
        v->parts[0] = known.kind == WEFT_VALUE_FLOAT ? ir_real(l->b, WEFT_FLOAT32, known.real)
                                                     : ir_int(l->b, v->type->scalar, known.integer);
        break;
    case WEFT_VALUE_DATA:
        v = value_new(l, known.type);
        if (known.type->array_count)
            lower_fail(l, WEFT_TYPE_ERROR, "%s holds arrays, so it must be passed as a kernel argument",
                       known.type->name);
        for (int i = 0; i < v->count; i++) {
            type_leaf leaf = type_leaves(known.type)[i];
            v->parts[i] = ir_const(l->b, leaf.scalar,
                                   scalar_read(leaf.scalar, (const char *)known.data + leaf.offset_bytes));
        }
        break;
    default: v = NEW(l->arena, value); v->kind = VALUE_META;
    }
    v->known = known;
    return v;
}

bool value_constant_int(const value *v, int64_t *out) {
    if (!value_is_integer(v) || !ir_is_const(v->parts[0])) return false;
    *out = v->parts[0]->integer;
    return true;
}

static bool has_wrapped(const weft_value *integer) { return fabs(integer->real) >= 0x1p63; }

ir_node *value_convert(const lowering *l, const value *v, weft_scalar to) {
    if (!value_is_literal(v)) return ir_cast(l->b, to, v->parts[0]);
    bool is_exact = v->known.kind == WEFT_VALUE_INT && !(has_wrapped(&v->known) && scalar_is_float(to));
    return is_exact ? ir_int(l->b, to, v->known.integer) : ir_real(l->b, to, v->known.real);
}

const value *value_adopt(const lowering *l, const value *v, weft_scalar to) {
    if (!value_is_literal(v) || v->type->scalar == to) return v;
    int64_t integer = v->known.integer;
    bool fits_int = v->known.kind == WEFT_VALUE_INT && scalar_is_int(to) &&
                    (int64_t)scalar_from_int(to, integer) == integer &&
                    (integer >= 0 || scalar_is_signed(to) || v->known.real > 0);
    return scalar_is_float(to) || fits_int ? value_scalar(l, value_convert(l, v, to)) : v;
}

const value *value_expect(const lowering *l, const value *v, const weft_type *type, const char *purpose) {
    if (type->kind == WEFT_TYPE_SCALAR) v = value_adopt(l, v, type->scalar);
    if (type_is_jet(type)) v = value_as_jet(l, v, type);
    if (v->kind != VALUE_DATA || !weft_type_matches(type, v->type)) {
        lower_fail(l, WEFT_TYPE_ERROR, "expected %s for %s, but found %s", type->name, purpose,
                   value_describe(l, v));
    }
    return v;
}

const value *value_as_tuple(const lowering *l, const value *v, weft_tuple tuple, bool adopt) {
    if (v->kind != VALUE_TUPLE || v->count != tuple.count) return NULL;
    value *fitted = value_tuple(l, v->count);
    for (int i = 0; i < v->count; i++) {
        const weft_type *type = tuple.items[i];
        const value *item = fitted->items[i] =
            adopt && type->kind == WEFT_TYPE_SCALAR ? value_adopt(l, v->items[i], type->scalar) : v->items[i];
        if (type->kind != WEFT_TYPE_ANY && !weft_type_matches(type, item->type)) return NULL;
    }
    return fitted;
}

ir_node *value_truth(const lowering *l, const value *v) {
    if (!value_has_kind(v, WEFT_TYPE_SCALAR) && !value_is_array(v)) {
        lower_fail(l, WEFT_TYPE_ERROR, "expected a bool, a number or an array as a condition, but found %s",
                   value_describe(l, v));
    }
    return ir_cast(l->b, WEFT_BOOL, v->parts[0]);
}

static bool same_meta(const weft_value *a, const weft_value *b) {
    if (a->kind != b->kind || a->type != b->type || a->function != b->function ||
        a->gradient_order != b->gradient_order)
        return false;
    if (a->kind == WEFT_VALUE_OBJECT) return a->object == b->object;
    bool has_text =
        a->kind == WEFT_VALUE_STRING || a->kind == WEFT_VALUE_BUILTIN || a->kind == WEFT_VALUE_METHOD;
    return !has_text || same_text(a->text, b->text);
}

bool value_same_form(const value *a, const value *b) {
    if (a->kind != b->kind || a->type != b->type || a->count != b->count) return false;
    if (!a->local_shape != !b->local_shape || (a->tile && !same_tile_form(a, b))) return false;
    if (a->local_shape) {
        for (int d = 0; d < a->type->ndim; d++) {
            if (a->local_shape[d] != b->local_shape[d]) return false;
        }
    }
    if (a->items) {
        for (int i = 0; i < a->count; i++) {
            if (!value_same_form(a->items[i], b->items[i])) return false;
        }
    }
    return a->kind != VALUE_META || same_meta(&a->known, &b->known);
}

void value_flatten(const lowering *l, const value *v, ir_list *out) {
    for (int i = 0; i < v->count; i++) {
        if (v->items)
            value_flatten(l, v->items[i], out);
        else
            PUSH(l->arena, *out, v->parts[i]);
    }
}

static const value *rebuild(const lowering *l, const value *model, ir_node ***nodes, bool floats_only) {
    if (model->kind == VALUE_META) return model;
    value *v = NEW(l->arena, value);
    *v = (value){.kind = model->kind,
                 .type = model->type,
                 .count = model->count,
                 .local_shape = model->local_shape,
                 .tile = model->tile};
    if (model->items)
        v->items = NEW_ARRAY(l->arena, const value *, v->count);
    else
        v->parts = NEW_ARRAY(l->arena, ir_node *, v->count);
    for (int i = 0; i < v->count; i++) {
        if (model->items)
            v->items[i] = rebuild(l, model->items[i], nodes, floats_only);
        else
            v->parts[i] =
                floats_only && !scalar_is_float(model->parts[i]->type) ? model->parts[i] : *(*nodes)++;
    }
    return v;
}

const value *value_rebuild(const lowering *l, const value *model, ir_node ***nodes) {
    return rebuild(l, model, nodes, false);
}
const value *value_rebuild_floats(const lowering *l, const value *model, ir_node ***nodes) {
    return rebuild(l, model, nodes, true);
}

void value_flatten_floats(const lowering *l, const value *v, ir_list *out) {
    ir_list nodes = {0};
    value_flatten(l, v, &nodes);
    FOR_EACH(node, nodes) {
        if (scalar_is_float((*node)->type)) PUSH(l->arena, *out, *node);
    }
}

const value *value_zero_like(const lowering *l, const value *model) {
    ir_list nodes = {0};
    value_flatten(l, model, &nodes);
    FOR_EACH(node, nodes) *node = ir_int(l->b, (*node)->type, 0);
    return value_rebuild(l, model, &nodes.items);
}

const value *value_as_variable(const lowering *l, const value *v) {
    ir_list nodes = {0};
    value_flatten(l, v, &nodes);
    return value_rebuild(l, v, &nodes.items);
}

const value *value_parameter(const lowering *l, const value *model, bool floats_only) {
    ir_list nodes = {0};
    value_flatten(l, model, &nodes);
    FOR_EACH(node, nodes) {
        weft_scalar type = (*node)->type;
        *node = floats_only && !scalar_is_float(type) ? ir_int(l->b, type, 0) : ir_function_param(l->b, type);
    }
    return value_rebuild(l, model, &nodes.items);
}

const char *value_describe(const lowering *l, const value *v) {
    if (v->local_shape) {
        text t = {.arena = l->arena};
        for (int d = 0; d < v->type->ndim; d++)
            text_printf(&t, "%s%lld", d ? " by " : "", (long long)v->local_shape[d]);
        return arena_format(l->arena, "a local %s of %s", v->type->name, t.chars);
    }
    if (v->kind == VALUE_DATA || v->kind == VALUE_REFERENCE) return v->type->name;
    if (v->kind == VALUE_RANGE) return "a range";
    if (v->kind == VALUE_SLICE) return "a slice";
    if (v->kind == VALUE_TUPLE) {
        text t = {.arena = l->arena};
        for (int i = 0; i < v->count; i++)
            text_printf(&t, "%s%s", i ? ", " : "", value_describe(l, v->items[i]));
        return arena_format(l->arena, "tuple(%s)", text_chars(&t));
    }
    switch (v->known.kind) {
    case WEFT_VALUE_NONE: return "None";
    case WEFT_VALUE_STRING: return "a string";
    case WEFT_VALUE_TYPE: return arena_format(l->arena, "the type %s", v->known.type->name);
    case WEFT_VALUE_FUNCTION: return arena_format(l->arena, "the function '%s'", v->known.function->name);
    case WEFT_VALUE_BUILTIN: return arena_format(l->arena, "the builtin '%s'", v->known.text);
    case WEFT_VALUE_METHOD: return arena_format(l->arena, "the operator '%s'", v->known.text);
    case WEFT_VALUE_NAMESPACE: return "the weft module";
    default: return v->known.text ? v->known.text : "an object";
    }
}
