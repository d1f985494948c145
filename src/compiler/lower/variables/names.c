// What names mean: variables, then the host's scope, then the language's own names.
#include "compiler/jets.h"
#include "compiler/lower/places/references.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

const value mixed_types = {.kind = VALUE_META};

// The map has how many variables there were once this one was declared, since it gives NULL for no entry.
int variable_number(const lowering *l, const char *name) {
    return (int)(intptr_t)name_map_get(&l->variable_numbers, name) - 1;
}

int variable_declare(lowering *l, const char *name) {
    if (variable_number(l, name) == NO_VARIABLE) {
        PUSH(l->arena, l->variable_names, name);
        name_map_set(l->arena, &l->variable_numbers, name, (void *)(intptr_t)l->variable_names.count);
    }
    return variable_number(l, name);
}

const char *adjoint_name(const lowering *l, const char *parameter) {
    return arena_format(l->arena, "wp.adjoint[%s]", parameter);
}

const value *variable_read(const lowering *l, int number) {
    if (l->notes[number].local_array) return l->notes[number].local_array;
    if (!l->notes[number].reference) return l->variables[number];
    place p = place_of_reference(l->notes[number].reference);
    return place_read(l, &p);
}

bool variable_is_local_to_blocks(lowering *l, int number) {
    variable_notes *notes = &l->notes[number];
    if (number >= FLOW_VARIABLE_COUNT + l->function->parameter_count + l->adjoint_count && !notes->knows_life)
        notes->is_local_to_blocks =
            ast_is_local_to_blocks(function_body(l->arena, l->function), l->variable_names.items[number]);
    notes->knows_life = true;
    return notes->is_local_to_blocks;
}

// Checks a callback's status, and keeps its result alive for as long as the program.
static weft_value from_host(const lowering *l, weft_status status, const weft_value *result) {
    if (status != WEFT_OK) lower_fail(l, status, "%s", weft_last_error());
    arena_defer(l->arena, l->function->host->release, result->object);
    return *result;
}

static weft_value host_lookup(const lowering *l, const char *name) {
    weft_value found = {0};
    return from_host(l, l->function->host->lookup(l->function->scope, name, &found), &found);
}

const value *lower_name(lowering *l, const char *name) {
    int number = variable_number(l, name);
    const value *v = number == NO_VARIABLE ? NULL : variable_read(l, number);
    if (v == &mixed_types) {
        lower_fail(
            l, WEFT_TYPE_ERROR,
            "expected '%s' to have one type here, but it is a loop's variable on one path and of another "
            "type on another",
            name);
    }
    if (v) return v;
    weft_value found = host_lookup(l, name);
    if (found.kind != WEFT_VALUE_UNDEFINED) return value_from_host(l, found);
    // `length = length(v)` calls the builtin, but a variable `e` that has no value yet is not Euler's number.
    found = language_value(l->arena, name);
    bool is_hidden = number != NO_VARIABLE && found.kind == WEFT_VALUE_FLOAT;
    if (found.kind != WEFT_VALUE_UNDEFINED && !is_hidden) return value_from_host(l, found);
    if (number != NO_VARIABLE) lower_fail(l, WEFT_NAME_ERROR, "'%s' is read before it is assigned", name);
    lower_fail(l, WEFT_NAME_ERROR, "'%s' is not defined", name);
}

const value *lower_find_function(lowering *l, const char *name) {
    if (!l->function || l->function->is_builtin) return NULL;
    const value *known = name_map_get(&l->operators, name);
    if (!known) {
        weft_value found = host_lookup(l, name);
        known = found.kind == WEFT_VALUE_FUNCTION ? value_from_host(l, found) : value_none(l);
        name_map_set(l->arena, &l->operators, name, (void *)known);
    }
    return value_is(known, WEFT_VALUE_FUNCTION) ? known : NULL;
}

const value *lower_host_tuple(lowering *l, const value *object) {
    enum { MOST_ITEMS = 16 };
    const lowering *user = l;
    while (user->function->is_builtin && user->caller) user = user->caller;
    value *tuple = value_tuple(l, MOST_ITEMS);
    for (tuple->count = 0; tuple->count < MOST_ITEMS; tuple->count++) {
        const weft_function *f = user->function;
        weft_value item = {0};
        item = from_host(
            user,
            f->host->attribute(f->scope, &object->known, arena_format(l->arena, "%d", tuple->count), &item),
            &item);
        if (item.kind == WEFT_VALUE_UNDEFINED) break;
        tuple->items[tuple->count] = value_from_host(l, item);
    }
    return tuple->count ? tuple : NULL;
}

const value *lower_host_attribute(lowering *l, const value *base, const char *name) {
    weft_value found = {0};
    found =
        from_host(l, l->function->host->attribute(l->function->scope, &base->known, name, &found), &found);
    return found.kind == WEFT_VALUE_UNDEFINED ? NULL : value_from_host(l, found);
}

const value *lower_meta_attribute(lowering *l, const value *base, const char *name) {
    const weft_type *type = value_is(base, WEFT_VALUE_TYPE) ? base->known.type : NULL;
    if (type && type->tile_element && same_text(name, "dtype")) return value_type(l, type->tile_element);
    if (type && type->tile_element && same_text(name, "shape")) {
        value *shape = value_tuple(l, type->ndim);
        for (int d = 0; d < type->ndim; d++) shape->items[d] = value_int(l, type->tile_shape[d]);
        return shape;
    }
    if (type && (type->kind != WEFT_TYPE_STRUCT || type->layout) && same_text(name, "dtype")) {
        return value_type(l, type->element ? type->element : checked_type(l, weft_type_scalar(type->scalar)));
    }
    if (type && type->kind == WEFT_TYPE_VECTOR && same_text(name, "length")) return value_int(l, type->rows);
    if (type && type_is_jet(type) && same_text(name, "dtype"))
        return value_type(l, checked_type(l, jet_like(type, weft_type_scalar(type->jet_value->scalar))));
    weft_value found =
        value_is(base, WEFT_VALUE_NAMESPACE) ? language_value(l->arena, name) : (weft_value){0};
    weft_status status =
        type && type_is_jet_space(type) ? weft_jet_space_member(type, name, &found) : WEFT_OK;
    if (status != WEFT_OK) lower_fail(l, status, "%s", weft_last_error());
    if (found.kind != WEFT_VALUE_UNDEFINED) return value_from_host(l, found);
    const value *of_host = lower_host_attribute(l, base, name);
    if (of_host) return of_host;
    if (value_is(base, WEFT_VALUE_NAMESPACE))
        lower_fail(l, WEFT_ATTRIBUTE_ERROR, "Weft has no '%s' for use in kernels", name);
    lower_fail(l, WEFT_ATTRIBUTE_ERROR, "%s has no attribute '%s'", value_describe(l, base), name);
}

// What `wp.static` sees of a variable: a constant, only a length, or nothing.
static weft_value static_view(const value *v) {
    if (v->known.kind != WEFT_VALUE_UNDEFINED) return v->known;
    weft_value sized = {.kind = WEFT_VALUE_OBJECT, .type = v->type};
    if (v->kind == VALUE_TUPLE) {
        sized.type = weft_type_any();
        sized.integer = v->count;
    } else if (v->tile) {
        sized.integer = v->type->tile_shape[0];
    } else if (v->local_shape) {
        sized.integer = v->local_shape[0];
    } else if (value_is_numeric(v) && type_is_composite(v->type)) {
        sized.integer = v->type->rows;
    } else {
        return (weft_value){0};
    }
    return sized;
}

const value *lower_static(lowering *l, const ast *node) {
    weft_value result = node->literal ? *node->literal : (weft_value){0};
    if (result.kind == WEFT_VALUE_UNDEFINED) {
        LIST(weft_binding) locals = {0};
        for (int i = FLOW_VARIABLE_COUNT; i < l->variable_names.count; i++) {
            const value *v = variable_read(l, i);
            weft_binding local = {l->variable_names.items[i], v ? static_view(v) : (weft_value){0}};
            if (local.value.kind) PUSH(l->arena, locals, local);
        }
        const char *expression = ast_source_text(l->arena, node->items.items[0]);
        result = from_host(
            l,
            l->function->host->evaluate(l->function->scope, expression, locals.items, locals.count, &result),
            &result);
    }
    const value *v = value_from_host(l, result),
                *items = value_is(v, WEFT_VALUE_OBJECT) ? lower_host_tuple(l, v) : NULL;
    if (items) return items;
    if (value_is(v, WEFT_VALUE_NONE) || value_is(v, WEFT_VALUE_OBJECT)) {
        lower_fail(l, WEFT_COMPILE_ERROR,
                   "expected a value, a string, a type or a function from wp.static, but it gave %s",
                   value_describe(l, v));
    }
    return v;
}
