// Calls with jets. No builtin knows of them: the call is lowered for their values, as a function of its own,
// which passes/jets.c differentiates and inlines.
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/jets/jets.h"
#include "compiler/lower/places/references.h"
#include "compiler/lower/tiles/tiles.h"
#include "compiler/lower/variables/variables.h"
#include "compiler/passes/passes.h"

typedef LIST(jet_leaf) leaf_list;

bool takes_jets(const call *c) {
    FOR_EACH(a, c->arguments) {
        if (value_is_jet(a->value)) return true;
    }
    return false;
}

// The type of one of the jets, which must all have one width and order.
static const weft_type *common_jet(const lowering *l, const call *c) {
    const weft_type *found = NULL;
    FOR_EACH(a, c->arguments) {
        if (holds_tiles(a->value))
            lower_fail(l, WEFT_UNIMPLEMENTED, "jets cannot pass through work on tiles");
        if (!value_is_jet(a->value)) continue;
        const weft_type *type = a->value->type;
        if (found && (type->jet_width != found->jet_width || type->jet_order != found->jet_order))
            lower_fail(l, WEFT_TYPE_ERROR, "expected jets of one width and order, but found %s",
                       call_describe(l, c));
        found = type;
    }
    return found;
}

// What the inner function has for an argument. Plain constants stay constants, and literals stay literals.
static const value *as_parameter(const lowering *inner, const value *given, leaf_list *passed) {
    const value *plain = without_derivatives(inner, given);
    ir_list nodes = {0};
    value_flatten(inner, plain, &nodes);
    for (int i = 0; i < nodes.count; i++) {
        jet_leaf leaf = {nodes.items[i]};
        if (value_is_jet(given)) leaf.grad = jet_leaves(given, JET_GRAD, i);
        if (value_is_jet(given) && given->type->jet_order == 2) leaf.hess = jet_leaves(given, JET_HESS, i);
        if (!leaf.grad && ir_is_const(leaf.value)) {
            nodes.items[i] = ir_const(inner->b, leaf.value->type, leaf.value->bits);
        } else {
            nodes.items[i] = ir_function_param(inner->b, leaf.value->type);
            PUSH(inner->arena, *passed, leaf);
        }
    }
    value parameter = *value_rebuild(inner, plain, &nodes.items);
    parameter.known = plain->known;
    return arena_copy(inner->arena, &parameter, sizeof parameter);
}

// A value of the form of `plain`, with jets for its floats. Its leaves are taken from `*leaves`, which
// advances.
static const value *as_jets(const lowering *l, const weft_type *like, const value *plain,
                            const jet_leaf **leaves) {
    if (plain->kind == VALUE_META) return plain;
    if (plain->kind == VALUE_TUPLE) {
        value *tuple = value_tuple(l, plain->count);
        for (int i = 0; i < plain->count; i++) tuple->items[i] = as_jets(l, like, plain->items[i], leaves);
        return tuple;
    }
    if (plain->kind != VALUE_DATA || (type_has_floats(plain->type) && !value_is_numeric(plain))) {
        lower_fail(l, WEFT_TYPE_ERROR, "this call gives %s, which cannot hold jets; pass their `value`",
                   value_describe(l, plain));
    }
    bool is_jet = type_has_floats(plain->type);
    value *v = value_new(l, is_jet ? jet_like(like, plain->type) : plain->type);
    if (!is_jet) v->known = plain->known;
    for (int i = 0; i < plain->count; i++) {
        const jet_leaf *leaf = (*leaves)++;
        v->parts[i] = leaf->value;
        for (int field = JET_GRAD; is_jet && field <= like->jet_order; field++) {
            memcpy(jet_leaves(v, field, i), field == JET_GRAD ? leaf->grad : leaf->hess,
                   (size_t)jet_leaves_per_component(like, field) * sizeof(ir_node *));
        }
    }
    return v;
}

static void free_scratch(void *scratch) { arena_free(scratch); }

// An empty arena, which is good until the next call.
static arena *fresh_scratch(compilation *unit) {
    if (!unit->scratch) {
        unit->scratch = NEW(unit->arena, arena);
        arena_defer(unit->arena, free_scratch, unit->scratch);
    }
    arena_free(unit->scratch);
    unit->scratch->catcher = unit->arena->catcher;
    return unit->scratch;
}

// A function that stands in the caller's place, so that errors are reported as if there were no such
// function.
static lowering lowering_in_place(const lowering *l, int variable_count) {
    lowering inner = lowering_inside(l, l->function);
    inner.caller = l->caller;
    inner.is_kernel = l->is_kernel;
    inner.rule_of = l->rule_of;
    inner.where = l->where;
    inner.b->where = l->b->where;
    inner.variables = NEW_ARRAY(l->arena, const value *, variable_count);
    inner.notes = NEW_ARRAY(l->arena, variable_notes, variable_count);
    return inner;
}

// Each argument is a variable of the inner function, so that a `wp.ref` parameter can change it. That
// function gives the result of the call, and then each variable that has changed.
const value *call_on_jets(lowering *l, const value *callee, const call *c) {
    const weft_type *like = common_jet(l, c);
    int count = c->arguments.count;
    lowering inner = lowering_in_place(l, count);
    place *places = NEW_ARRAY(l->arena, place, count);
    leaf_list passed = {0};
    call plain = {0};
    for (int i = 0; i < count; i++) {
        const argument *given = &c->arguments.items[i];
        inner.variables[i] = as_parameter(&inner, given->value, &passed);
        places[i] = place_of(inner.variables[i]);
        if (is_assignable(given)) places[i].variable = i;
        PUSH(l->arena, plain.arguments,
             ((argument){given->keyword, inner.variables[i], given->written, &places[i]}));
    }

    const value *result = lower_call(&inner, callee, &plain);
    if (inner.has_block_work) lower_fail(l, WEFT_UNIMPLEMENTED, "jets cannot pass through work on tiles");
    ir_list *yields = &inner.b->function->body->yields;
    value_flatten(l, result, yields);
    for (int i = 0; i < count; i++) {
        if (inner.variables[i] != places[i].root) value_flatten(l, inner.variables[i], yields);
    }
    if (!yields->count)
        lower_fail(l, WEFT_TYPE_ERROR, "this call gives nothing that could be a jet; pass their `value`");

    const jet_leaf *leaves = inline_for_jets(l->b, fresh_scratch(l->unit), ir_end_function(inner.b),
                                             like->jet_width, like->jet_order, passed.items);
    result = as_jets(l, like, result, &leaves);
    for (int i = 0; i < count; i++) {
        if (inner.variables[i] != places[i].root)
            place_write(l, c->arguments.items[i].place, as_jets(l, like, inner.variables[i], &leaves));
    }
    return result;
}

static bool takes_jets_as_structs(const char *name) {
    static const char *const names[] = {"print", "printf", "type", "address_of", "cast"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (same_text(name, names[i])) return true;
    }
    return strncmp(name, "atomic_", strlen("atomic_")) == 0 || strstr(name, "tile") ||
           tile_intrinsic_expects(name);
}

const value *call_builtin_on_jets(lowering *l, const call *c) {
    if (!takes_jets(c) || takes_jets_as_structs(c->name)) return NULL;
    const value *only;
    if (same_text(c->name, "value") && call_bind(c, "x", &only)) return without_derivatives(l, only);
    return call_on_jets(l, value_from_host(l, (weft_value){.kind = WEFT_VALUE_BUILTIN, .text = c->name}), c);
}
