// What is done to each element alike: maps, operators, conversions and assignments.
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/tiles/operations.h"

static bool *mark_summed(const weft_type *type, bool *out) {
    if (type->field_count && !type->element) {
        for (int i = 0; i < type->field_count; i++) out = mark_summed(type->fields[i].type, out);
        return out;
    }
    for (int i = 0; i < type_leaf_count(type); i++)
        *out++ = type_is_numeric(type) && type->scalar != WEFT_BOOL;
    return out;
}

const bool *summed_leaves(const lowering *l, const weft_type *type) {
    bool *is_summed = NEW_ARRAY(l->arena, bool, type_leaf_count(type) + 1);
    mark_summed(type, is_summed);
    return is_summed;
}

const value *add_atomically(lowering *l, const place *p, const value *amount) {
    const bool *is_summed = summed_leaves(l, p->type);
    value *old = value_new(l, p->type);
    for (int i = 0; i < old->count; i++) {
        weft_scalar scalar = amount->parts[i]->type;
        bool has_atomic = is_summed[i] && (scalar_bytes(scalar) >= 4 || scalar_is_half(scalar));
        if (!has_atomic && type_is_numeric(p->type))
            lower_fail(l, WEFT_TYPE_ERROR, "there is no atomic addition for %s", p->type->name);
        old->parts[i] = has_atomic ? access_leaf(l, p, i, IR_ATOMIC_ADD, amount->parts[i], NULL)
                                   : ir_int(l->b, scalar, 0);
    }
    return old;
}

const value *apply_to_elements(lowering *l, const value *function, call *c) {
    const value *x = c->arguments.items[0].value,
                *y = c->arguments.count == 2 ? c->arguments.items[1].value : NULL;
    bool subtracts = value_is_builtin(function, "sub");
    if (!y || !value_has_kind(x, WEFT_TYPE_STRUCT) || x->type != y->type ||
        !(subtracts || value_is_builtin(function, "add")))
        return lower_call(l, function, c);
    const bool *is_summed = summed_leaves(l, x->type);
    value *sum = value_new(l, x->type);
    for (int i = 0; i < sum->count; i++)
        sum->parts[i] = is_summed[i] ? ir_binary(l->b, subtracts ? IR_SUB : IR_ADD, x->parts[i], y->parts[i])
                                     : x->parts[i];
    return sum;
}

static const value *builtin_named(const lowering *l, const char *name) {
    return value_from_host(l, (weft_value){.kind = WEFT_VALUE_BUILTIN, .text = name});
}

// Plain values go with every element. The results are written to `target`, or to a new tile if that is NULL.
static const value *map_tiles(lowering *l, const value *function, const argument *operands, int count,
                              const value *target) {
    const value *first = NULL;
    bool is_of_lanes = false;
    for (const argument *a = operands; a < operands + count; a++) {
        if (a->value->local_shape)
            lower_fail(l, WEFT_TYPE_ERROR, "a function that is mapped over a tile cannot take a local array");
        if (!a->value->tile) continue;
        first = first ? first : a->value;
        is_of_lanes |= a->value->tile->is_of_lanes;
        expect_same_shape(l, first, a->value);
    }
    if (!first) return NULL;
    ir_shape shape = shape_of(first);
    each e = each_begin(l, &shape, 0);
    call c = {0};
    for (const argument *a = operands; a < operands + count; a++)
        PUSH(l->arena, c.arguments,
             ((argument){a->keyword, a->value->tile ? tile_get(l, a->value, e.at) : a->value}));
    const value *element = apply_to_elements(l, function, &c);
    if (element->kind != VALUE_DATA)
        lower_fail(l, WEFT_TYPE_ERROR, "expected a function that returns one value to map, but it returns %s",
                   value_describe(l, element));
    const value *result = target ? target : tile_new(l, element->type, &shape);
    tile_set(l, result, e.at, element);
    each_end(l, &e, IR_ADD);
    tile_window window = *result->tile;
    window.is_of_lanes = is_of_lanes;
    return tile_with(l, result->type, result->parts[0], window);
}

const value *lower_tile_map(lowering *l, call *c) {
    const value *function = call_take(c, "op");
    int first = !function;
    if (c->arguments.count <= first) return NULL;
    function = function ? function : c->arguments.items[0].value;
    FOR_EACH(a, c->arguments) a->keyword = NULL;
    if (!value_is_callable(function) && !value_is(function, WEFT_VALUE_TYPE)) return NULL;
    return map_tiles(l, function, c->arguments.items + first, c->arguments.count - first, NULL);
}

static bool is_one_of(const char *name, const char *names) {
    for (const char *at = names; *at; at += strcspn(at, " ") + 1) {
        if (strcspn(at, " ") == strlen(name) && strncmp(at, name, strlen(name)) == 0) return true;
    }
    return false;
}

static bool has_scalar_elements(const value *v) {
    return (v->tile ? element_of(v) : v->type)->kind == WEFT_TYPE_SCALAR;
}

const value *lower_tile_operator(lowering *l, call *c) {
    const argument *operands = c->arguments.items;
    int count = c->arguments.count;
    bool has_tile = false, has_only_tiles = true;
    FOR_EACH(a, c->arguments) {
        has_tile |= a->value->tile != NULL;
        has_only_tiles &= a->value->tile != NULL;
        if (a->value->kind != VALUE_DATA) return NULL;
    }
    if (!has_tile) return NULL;
    if (count == 1 && same_text(c->name, "len")) return value_int(l, operands->value->type->tile_shape[0]);
    if (count == 1 && same_text(c->name, "print")) return print_tile(l, operands->value);
    bool scales = count == 2 && is_one_of(c->name, "mul div ");
    if (scales && !has_scalar_elements(operands[0].value) && !has_scalar_elements(operands[1].value)) {
        lower_fail(l, WEFT_TYPE_ERROR,
                   "expected numbers on one side of '%s', but found %s; use wp.tile_map for other products",
                   c->name, call_describe(l, c));
    }
    bool chooses = count == 3 && same_text(c->name, "where") && !operands->value->tile;
    if (!scales && !chooses && !(has_only_tiles && is_one_of(c->name, "add sub neg bit_and bit_or bit_xor ")))
        return NULL;
    return map_tiles(l, builtin_named(l, c->name), operands, count, NULL);
}

bool update_tile(lowering *l, const char *operator, const value * tile, const value *operand) {
    if (!operand->tile || !is_one_of(operator, "add sub bit_and bit_or bit_xor ")) return false;
    expect_writable(l, tile);
    argument operands[2] = {{.value = tile}, {.value = tile_apart_from(l, operand, tile)}};
    map_tiles(l, builtin_named(l, operator), operands, 2, tile);
    return true;
}

const value *lower_tile_axpy(lowering *l, const value *const *args) {
    const value *target = args[2], *source = tile_apart_from(l, args[1], target);
    expect_same_shape(l, source, target);
    expect_writable(l, target);
    ir_shape shape = shape_of(target);
    each e = each_begin(l, &shape, 0);
    const value *scaled = call_operator(l, "mul", args[0], tile_get(l, source, e.at));
    tile_set(l, target, e.at, call_operator(l, "add", tile_get(l, target, e.at), scaled));
    each_end(l, &e, IR_ADD);
    return value_none(l);
}

const value *lower_tile_astype(lowering *l, const value *const *args) {
    ir_shape shape = shape_of(args[0]);
    const value *result = tile_new(l, dtype_argument(l, args[1], NULL), &shape);
    tile_copy_into(l, result, args[0]);
    tile_window window = *result->tile;
    window.is_of_lanes = args[0]->tile->is_of_lanes;
    return tile_with(l, result->type, result->parts[0], window);
}

void assign_to_view(lowering *l, const value *view, const value *source) {
    if (!view->tile->is_view)
        lower_fail(l, WEFT_COMPILE_ERROR,
                   "expected a view of a tile to assign to; a tile of indices gives a copy");
    if (!source->tile)
        lower_fail(l, WEFT_TYPE_ERROR, "expected a tile to assign to %s, but found %s", view->type->name,
                   value_describe(l, source));
    expect_same_shape(l, view, source);
    expect_writable(l, view);
    source = tile_apart_from(l, source, view);
    if (source->tile->is_of_lanes)
        tile_copy_elements(l, view, source, FLAG_OWN_LANES);
    else
        tile_copy_into(l, view, source);
}

const value *lower_tile_assign(lowering *l, const value *const *args) {
    ir_shape shape = shape_of(args[1]);
    assign_to_view(l, tile_window_at(l, args[0], args[2], &shape), args[1]);
    return value_none(l);
}
