// Hand-written derivatives and replays, and `wp.grad`.
#include "compiler/lower/calls/rules.h"

#include "compiler/lower/calls/calls.h"
#include "compiler/lower/control/statements.h"
#include "compiler/lower/jets/jets.h"
#include "compiler/lower/tiles/tiles.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"
#include "compiler/passes/passes.h"

const value *initial_adjoint(const lowering *l, const value *x) {
    if (x->kind != VALUE_DATA) return value_zero_like(l, x);
    value *adjoint = value_new(l, x->type);
    const type_leaf *leaves = type_leaves(x->type);
    for (int i = 0; i < x->count; i++) {
        bool is_address = i + 1 < x->count && leaves[i + 1].is_grad_delta,
             is_layout = leaves[i].scalar != leaves[i].stored;
        if (is_address)
            adjoint->parts[i] = ir_unary(l->b, IR_GRADIENT_OF, x->parts[i]);
        else
            adjoint->parts[i] = is_layout ? x->parts[i] : ir_int(l->b, leaves[i].scalar, 0);
    }
    return adjoint;
}

// ---- Rules

typedef LIST(const value *) value_list;

static void add_parameters(const lowering *l, const value *const *forms, int count, bool floats_only,
                           value_list *out) {
    for (int i = 0; i < count; i++) PUSH(l->arena, *out, value_parameter(l, forms[i], floats_only));
}

static void check_parameters(lowering *l, weft_rule kind, const value_list *parameters) {
    const weft_function *rule = l->function;
    bool fits = parameters->count == rule->parameter_count;
    call given = {0};
    for (int i = 0; i < parameters->count; i++) {
        const value *v = parameters->items[i];
        if (v->kind == VALUE_REFERENCE)
            lower_fail(l, WEFT_UNIMPLEMENTED,
                       "Weft has no hand-written rules for a function with a wp.ref parameter");
        if (i < l->rule_of->parameter_count && l->rule_of->parameters[i].passing == WEFT_AS_FUNCTION)
            lower_fail(l, WEFT_COMPILE_ERROR, "'%s' takes a function, so it cannot have a hand-written rule",
                       l->rule_of->name);
        if (kind == WEFT_RULE_TANGENT && v->kind == VALUE_DATA && v->type->array_count)
            lower_fail(l, WEFT_TYPE_ERROR, "expected no arrays in a tangent rule");
        fits = fits && (v->kind != VALUE_DATA || weft_type_matches(rule->parameters[i].type, v->type));
        PUSH(l->arena, given.arguments, ((argument){.value = v}));
    }
    if (!fits)
        lower_fail(l, WEFT_TYPE_ERROR, "expected this rule for '%s' to take %s", l->rule_of->name,
                   call_describe(l, &given));
}

static ir_function *lower_rule(lowering *l, const instance *of, weft_rule kind) {
    const weft_function *f = of->function, *rule = f->rules[kind];
    lowering inner = lowering_inside(l, rule);
    inner.rule_of = f;
    inner.where = rule->def->where;
    inner.adjoint_count = kind == WEFT_RULE_ADJOINT ? f->parameter_count : 0;
    bool is_tuple = of->result->kind == VALUE_TUPLE;
    int result_count = is_tuple ? of->result->count : !value_is(of->result, WEFT_VALUE_NONE);
    value_list parameters = {0};
    add_parameters(&inner, of->arguments, f->parameter_count, false, &parameters);
    if (kind != WEFT_RULE_REPLAY)
        add_parameters(&inner, is_tuple ? of->result->items : &of->result, result_count, true, &parameters);
    if (kind == WEFT_RULE_TANGENT)
        add_parameters(&inner, of->arguments, f->parameter_count, true, &parameters);
    check_parameters(&inner, kind, &parameters);

    const value *result = lower_body(&inner, parameters.items);
    ir_list *yields = &inner.b->function->body->yields;
    inner.where = rule->def->where;
    if (kind != WEFT_RULE_ADJOINT && !value_same_form(result, of->result))
        lower_fail(&inner, WEFT_TYPE_ERROR, "expected this rule to return %s, as '%s' does, but found %s",
                   value_describe(l, of->result), f->name, value_describe(l, result));
    for (int i = 0; i < inner.adjoint_count; i++)
        value_flatten_floats(l, inner.variables[FLOW_VARIABLE_COUNT + rule->parameter_count + i], yields);
    if (kind != WEFT_RULE_ADJOINT)
        (kind == WEFT_RULE_REPLAY ? value_flatten : value_flatten_floats)(l, result, yields);
    return ir_end_function(inner.b);
}

// Inside its own rule, a function has none.
void lower_rules(lowering *l, instance *made) {
    for (const lowering *outer = l; outer; outer = outer->caller) {
        if (outer->rule_of == made->function) return;
    }
    bool passes_tiles = holds_tiles(made->result);
    for (int i = 0; i < made->function->parameter_count; i++) passes_tiles |= holds_tiles(made->arguments[i]);
    for (weft_rule kind = 0; kind < WEFT_RULE_COUNT; kind++) {
        if (made->function->rules[kind] && passes_tiles)
            l->unit->program->tile_rule = made->function->rules[kind]->def->where;
        else if (made->function->rules[kind])
            made->rules[kind] = lower_rule(l, made, kind);
    }
}

unsigned write_flags_for(ir_function *const *rules) {
    if (rules[WEFT_RULE_ADJOINT]) return FLAG_DETACHED | FLAG_TRUSTED;
    return rules[WEFT_RULE_REPLAY] ? FLAG_TRUSTED : 0;
}

static const value *attach(const lowering *l, ir_op op, ir_function *rule, const ir_list *arguments,
                           const value *result) {
    if (!rule) return result;
    bool takes_all = op == IR_WITH_REPLAY;
    ir_node model = {.op = op, .callee = rule};
    (takes_all ? value_flatten : value_flatten_floats)(l, result, &model.results);
    ir_list operands = {0};
    FOR_EACH(node, model.results) PUSH(l->arena, operands, *node);
    FOR_EACH(node, *arguments) PUSH(l->arena, operands, *node);
    model.arg_count = operands.count;
    ir_node **results = ir_make_variadic(l->b, &model, operands.items);
    return (takes_all ? value_rebuild : value_rebuild_floats)(l, result, &results);
}

const value *attach_rules(const lowering *l, ir_function *const *rules, const ir_list *arguments,
                          const value *result) {
    result = attach(l, IR_WITH_REPLAY, rules[WEFT_RULE_REPLAY], arguments, result);
    result = attach(l, IR_WITH_TANGENT, rules[WEFT_RULE_TANGENT], arguments, result);
    return attach(l, IR_WITH_ADJOINT, rules[WEFT_RULE_ADJOINT], arguments, result);
}

// ---- wp.grad

// Every float of the result is seeded with 1. A tile is the result of the whole block, so one lane seeds it.
const value *call_gradient(lowering *l, const value *callee, const call *c) {
    lowering inner = lowering_inside(l, l->function);
    inner.where = l->where;
    inner.b->where = l->b->where;
    call forward = {0};
    ir_list operands = {0};
    FOR_EACH(a, c->arguments) {
        if (holds_tiles(a->value)) lower_fail(l, WEFT_UNIMPLEMENTED, "wp.grad cannot take tiles");
        if (a->keyword)
            lower_fail(l, WEFT_TYPE_ERROR,
                       "expected no keywords in a call of wp.grad(f), whose results follow the order of the "
                       "arguments");
        PUSH(l->arena, forward.arguments, ((argument){.value = value_parameter(&inner, a->value, false)}));
        value_flatten(l, a->value, &operands);
    }
    bool has_floats = false, has_arrays = false;
    FOR_EACH(operand, operands) has_floats |= scalar_is_float((*operand)->type);
    FOR_EACH(a, c->arguments) has_arrays |= a->value->type && a->value->type->kind == WEFT_TYPE_ARRAY;
    if (has_arrays && !has_floats)
        lower_fail(l, WEFT_UNIMPLEMENTED,
                   "wp.grad gives no gradient by an array; record a launch on a wp.Tape");
    weft_value function = callee->known;
    function.gradient_order--;
    ir_list *results = &inner.b->function->body->yields;
    const value *result = lower_call(&inner, value_from_host(l, function), &forward);
    ir_node *is_seeded = ir_bool(l->b, true);
    if (result->tile) {
        result = call_library(&inner, "_tile_total", result);
        is_seeded = ir_binary(l->b, IR_EQ, ir_lane(l->b), ir_int(l->b, WEFT_INT32, 0));
    }
    if (holds_tiles(result)) lower_fail(l, WEFT_UNIMPLEMENTED, "wp.grad cannot take a tuple with tiles");
    if (value_is_jet(result))
        lower_fail(l, WEFT_TYPE_ERROR,
                   "wp.grad cannot take a function that returns a jet; return a part of it");
    value_flatten_floats(l, result, results);
    if (!results->count) lower_fail(l, WEFT_TYPE_ERROR, "expected a function that returns floats in wp.grad");
    FOR_EACH(x, *results)
        PUSH(l->arena, operands,
             ir_select(l->b, is_seeded, ir_real(l->b, (*x)->type, 1), ir_real(l->b, (*x)->type, 0)));

    ir_node **floats =
        ir_call(l->b, differentiate_function(l->unit->program, ir_end_function(inner.b)), operands.items);
    value *gradients = value_tuple(l, c->arguments.count);
    gradients->count = 0;
    FOR_EACH(a, c->arguments) {
        if (a->value->kind != VALUE_META)
            gradients->items[gradients->count++] =
                value_rebuild_floats(l, value_zero_like(l, a->value), &floats);
    }
    return gradients->count == 1 ? gradients->items[0] : gradients;
}

const value *lower_affine_coefficients(lowering *l, call *c) {
    const argument *given = c->arguments.items;
    if (c->arguments.count < 2 || !value_is_callable(given[0].value) ||
        !value_has_kind(given[1].value, WEFT_TYPE_VECTOR))
        return NULL;
    const weft_type *vector = given[1].value->type;
    lowering inner = lowering_inside(l, l->function);
    inner.where = l->where;
    inner.b->where = l->b->where;
    call forward = {0};
    ir_list operands = {0};
    for (int i = 1; i < c->arguments.count; i++) {
        PUSH(l->arena, forward.arguments,
             ((argument){.value = value_parameter(&inner, given[i].value, false)}));
        if (i > 1) value_flatten(l, given[i].value, &operands);
    }
    const value *result = lower_call(&inner, given[0].value, &forward);
    if (!scalar_is_float(vector->scalar) || result->type != weft_type_scalar(vector->scalar))
        lower_fail(l, WEFT_TYPE_ERROR, "expected a function from a vector of floats to one of those");
    value_flatten(l, result, &inner.b->function->body->yields);
    ir_function *coefficients = affine_coefficients(l->unit->program, ir_end_function(inner.b), vector->rows);
    ir_node **parts = ir_call(l->b, coefficients, operands.items);
    return value_rebuild(l, value_new(l, weft_type_vector(vector->scalar, vector->rows + 1)), &parts);
}
