// The functions of a space, which make jets.
#include "compiler/lower/builtins/intrinsics.h"
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/jets/jets.h"
#include "compiler/lower/places/subscripts.h"

// The names of the values of the slots, and then of each of `direction_count` directions for each.
static const char *slot_parameters(const lowering *l, const weft_type *space, int direction_count) {
    text names = {.arena = l->arena};
    for (int i = 0; i < space->field_count; i++) text_printf(&names, "%sv%d", i ? "," : "", i);
    for (int i = 0; i < space->field_count * direction_count; i++) text_printf(&names, ",d%d", i);
    return text_chars(&names);
}

// Puts the arguments in the order of the parameters, of which none is optional.
static void order_arguments(const lowering *l, call *c, const char *parameters) {
    int count = 1;
    for (const char *at = parameters; *at; at++) count += *at == ',';
    const value **ordered = NEW_ARRAY(l->arena, const value *, count);
    if (c->arguments.count != count || !call_bind(c, parameters, ordered)) {
        lower_fail(l, WEFT_TYPE_ERROR, "expected %d arguments (%.60s) for '%s', but found %s", count,
                   parameters, c->name, call_describe(l, c));
    }
    for (int i = 0; i < count; i++) c->arguments.items[i] = (argument){.value = ordered[i]};
}

static const value *expect_argument(const lowering *l, const call *c, int position, const weft_type *type) {
    return value_expect(l, c->arguments.items[position].value, type,
                        arena_format(l->arena, "argument %d of '%s'", position + 1, c->name));
}

// A jet for each slot. Their directions are among the arguments if `are_given`, and else the components.
static const value *lower_slots(const lowering *l, const weft_type *space, call *c, bool are_given) {
    int slot_count = space->field_count, width = space->jet_width, next_direction = 0;
    order_arguments(l, c, slot_parameters(l, space, are_given ? width : 0));
    value *jets = value_tuple(l, slot_count);
    for (int slot = 0; slot < slot_count; slot++) {
        const weft_type *type = space->fields[slot].type;
        const value *jet = constant_jet(l, jet_like(space, type), expect_argument(l, c, slot, type));
        for (int d = 0; are_given && d < width; d++) {
            const value *direction = expect_argument(l, c, (1 + d) * slot_count + slot, type);
            for (int i = 0; i < direction->count; i++) jet_leaves(jet, JET_GRAD, i)[d] = direction->parts[i];
        }
        for (int i = 0; !are_given && i < type_leaf_count(type); i++)
            jet_leaves(jet, JET_GRAD, i)[next_direction++] = ir_real(l->b, type->scalar, 1);
        jets->items[slot] = jet;
    }
    return slot_count == 1 ? jets->items[0] : jets;
}

// The direction is an index into `grad`, by the rules for any vector.
static const value *lower_variable(lowering *l, const weft_type *type, const call *c) {
    const value *jet = constant_jet(l, type, expect_argument(l, c, 0, type->jet_value));
    place unit = place_of(value_zero(l, type->fields[JET_GRAD].type));
    index_composite(l, &unit, &(subscript){.index = c->arguments.items[1].value}, 1);
    ir_node **grad = jet_leaves(jet, JET_GRAD, 0) + unit.leaves[0];
    *grad = ir_real(l->b, type->jet_value->scalar, 1);
    FOR_EACH(option, unit.choices) grad[option->shift] = ir_cast(l->b, type->jet_value->scalar, option->when);
    return jet;
}

static const value *lower_with_grad(const lowering *l, const weft_type *type, const call *c) {
    const value *jet = constant_jet(l, type, expect_argument(l, c, 0, type->jet_value));
    const value *grad = expect_argument(l, c, 1, type->fields[JET_GRAD].type);
    memcpy(jet_leaves(jet, JET_GRAD, 0), grad->parts, (size_t)grad->count * sizeof(ir_node *));
    return jet;
}

const value *call_jet_function(lowering *l, const weft_value *callee, call *c) {
    const weft_type *space = callee->type;
    weft_value member;
    weft_status status = weft_jet_space_member(space, callee->text, &member);
    if (status != WEFT_OK) lower_fail(l, status, "%s", weft_last_error());
    const jet_function *f = jet_function_named(callee->text);
    if (!f) lower_fail(l, WEFT_NAME_ERROR, "a space of jets has no function '%s'", callee->text);
    c->name = f->name;
    if (!f->parameters) return lower_slots(l, space, c, f->action == JET_DIRECTIONAL);

    order_arguments(l, c, f->parameters);
    const weft_type *type = checked_type(l, jet_type_named(space, f->result));
    if (f->action == JET_VARIABLE) return lower_variable(l, type, c);
    if (f->action == JET_WITH_GRAD) return lower_with_grad(l, type, c);
    if (f->action == JET_CONSTRUCT) return lower_construct(l, type, c);
    c->name = f->builtin;
    return value_expect(l, call_builtin(l, c), type, arena_format(l->arena, "the result of '%s'", f->name));
}

const value *construct_jet(lowering *l, const weft_type *type, call *c) {
    FOR_EACH(a, c->arguments) {
        bool is_grad = a->keyword ? same_text(a->keyword, "grad") : a - c->arguments.items == JET_GRAD;
        if (is_grad && a->value->type == type->fields[JET_GRAD].type) return NULL;
    }
    return value_expect(l, lower_construct(l, type->jet_value, c), type, "this constructor");
}
