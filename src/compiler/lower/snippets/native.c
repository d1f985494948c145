// Calls of native functions. Their adjoint and replay snippets become hand-written rules.
//
// A `wp.ref` argument in memory is passed by its address. A variable is copied in, and back out as a result.
#include "compiler/lower/snippets/native.h"
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/calls/rules.h"
#include "compiler/lower/places/local_arrays.h"
#include "compiler/lower/places/references.h"
#include "compiler/lower/snippets/snippet.h"
#include "compiler/lower/tiles/operations.h"

static ir_node *expose(const lowering *l, ir_node *address, bool may_write, bool holds_floats) {
    return ir_access(l->b, may_write ? IR_EXPOSE_WRITE : IR_EXPOSE_READ, WEFT_UINT64, address,
                     ir_no_gradient(l->b), holds_floats, NULL, NULL);
}

static void add_operands(const lowering *l, const snippet *s, const snippet_parameter *p, ir_list *out) {
    const value *v = p->value;
    if (v->kind == VALUE_REFERENCE) {
        PUSH(l->arena, *out, expose(l, v->parts[0], true, type_has_floats(v->type)));
        return;
    }
    if (v->tile) {
        ir_node *first = ir_tile_address(l->b, v->tile->root, element_of(v), tile_first(l, v));
        PUSH(l->arena, *out, expose(l, first, p->may_write, type_has_floats(v->type)));
        return;
    }
    const type_leaf *leaves = type_leaves(v->type);
    for (int i = 0; i < v->count; i++) {
        bool is_array = i + 1 < v->count && leaves[i + 1].is_grad_delta;
        bool may_be_pointer = s->casts_pointers && leaves[i].scalar == WEFT_UINT64;
        ir_node *operand = v->parts[i];
        if (leaves[i].is_grad_delta)
            operand = ir_no_gradient(l->b);
        else if (is_array || may_be_pointer)
            operand = expose(l, operand, p->may_write, is_array && type_has_floats(v->type));
        PUSH(l->arena, *out, operand);
    }
}

// A snippet sees no gradients of its arguments, so an array that it hands back gets its own again here.
static const value *with_gradient(const lowering *l, const snippet *s, const value *array) {
    value *made = value_new(l, array->type);
    memcpy(made->parts, array->parts, (size_t)array->count * sizeof(ir_node *));
    ir_node *address = made->parts[ARRAY_ADDRESS], **delta = &made->parts[ARRAY_ADDRESS + 1];
    *delta =
        ir_select(l->b, ir_cast(l->b, WEFT_BOOL, *delta), ir_binary(l->b, IR_SUB, *delta, address), *delta);
    FOR_EACH(p, s->parameters) {
        const value *v = p->value;
        if (p->is_used && v->kind == VALUE_DATA) {
            for (int i = 1; i < v->count; i++) {
                if (type_leaves(v->type)[i].is_grad_delta)
                    *delta = ir_select(l->b, ir_binary(l->b, IR_EQ, address, v->parts[i - 1]), v->parts[i],
                                       *delta);
            }
        }
    }
    return made;
}

// A local array comes back as a vector, of the length that the snippet declares.
static const weft_type *result_in_snippet(const lowering *l, const weft_function *f) {
    if (!f->result_is_local) return f->result;
    const char *declared = strstr(f->snippets.forward, "fixedarray_t"),
               *open = declared ? strchr(declared, '<') : NULL;
    const weft_type *element = f->result->element;
    const weft_type *type = open && f->result->ndim == 1 && element->kind == WEFT_TYPE_SCALAR
                                ? weft_type_vector(element->scalar, (int)strtol(open + 1, NULL, 10))
                                : NULL;
    if (!type)
        lower_fail(l, WEFT_UNIMPLEMENTED,
                   "expected the native function '%s' to return a wp::fixedarray_t<N, T> of numbers",
                   f->name);
    return type;
}

// Gives the result or None, and then the final value of each parameter that is returned.
static const value *run_snippet(const lowering *l, snippet *s) {
    ir_node model = {.op = IR_NATIVE, .text = snippet_code(l, s)};
    model.flags = s->is_stateful || s->casts_pointers ? FLAG_STATEFUL : 0;
    l->unit->has_extern_shared |= s->has_extern_shared;
    model.text_hash = hash_quick(model.text, strlen(model.text));
    value *all = value_tuple(l, 1 + s->parameters.count);
    all->count = 0;
    all->items[all->count++] = s->result ? value_zero(l, s->result) : value_none(l);
    value_flatten(l, all, &model.results);
    ir_list operands = {0};
    FOR_EACH(p, s->parameters) {
        if (p->is_used) add_operands(l, s, p, &operands);
        if (p->is_used && p->is_returned) value_flatten(l, p->value, &model.results);
    }
    FOR_EACH(builtin, s->builtins) PUSH(l->arena, operands, builtin->token);
    if (s->builtins.count) model.flags |= FLAG_CALLS_BACK;
    model.arg_count = operands.count;
    ir_node **results = ir_make_variadic(l->b, &model, operands.items);
    all->items[0] = value_rebuild(l, all->items[0], &results);
    if (s->result && s->result->kind == WEFT_TYPE_ARRAY) all->items[0] = with_gradient(l, s, all->items[0]);
    FOR_EACH(p, s->parameters) {
        if (p->is_returned)
            all->items[all->count++] = p->is_used ? value_rebuild(l, p->value, &results) : p->value;
    }
    return all;
}

// The snippet `text` with the parameters of `forward`, as those of a new function.
static snippet restate(const lowering *inner, const snippet *forward, const char *chars) {
    snippet s = {.name = forward->name, .text = chars, .result = forward->result};
    FOR_EACH(p, forward->parameters)
        PUSH(inner->arena, s.parameters,
             ((snippet_parameter){p->name, value_parameter(inner, p->value, false), p->is_returned}));
    return s;
}

static ir_function *make_replay(lowering *l, const weft_function *f, const snippet *forward) {
    lowering inner = lowering_inside(l, f);
    inner.where = f->def->where;
    snippet s = restate(&inner, forward, f->snippets.replay);
    value_flatten(l, run_snippet(&inner, &s), &inner.b->function->body->yields);
    return ir_end_function(inner.b);
}

static ir_function *make_adjoint(lowering *l, const weft_function *f, const snippet *forward) {
    lowering inner = lowering_inside(l, f);
    inner.where = f->def->where;
    snippet s = restate(&inner, forward, f->snippets.adjoint);
    if (s.result)
        PUSH(l->arena, s.parameters,
             ((snippet_parameter){"adj_ret", value_parameter(&inner, value_zero(l, s.result), true)}));
    s.result = NULL;
    for (int i = 0; i < f->parameter_count; i++) {
        snippet_parameter *p = &s.parameters.items[i], adjoint = {arena_format(l->arena, "adj_%s", p->name)};
        if (p->value->kind == VALUE_REFERENCE) {
            ir_node *parts[] = {ir_unary(inner.b, IR_GRADIENT_OF, p->value->parts[0]), p->value->parts[1]};
            adjoint.value = value_rebuild(l, p->value, &(ir_node **){parts});
        } else {
            adjoint.value =
                p->is_returned ? value_parameter(&inner, p->value, true) : initial_adjoint(&inner, p->value);
            adjoint.is_returned = p->value->type->kind != WEFT_TYPE_ARRAY;
        }
        p->is_returned = false;
        PUSH(l->arena, s.parameters, adjoint);
    }
    value_flatten_floats(l, run_snippet(&inner, &s), &inner.b->function->body->yields);
    return ir_end_function(inner.b);
}

// Copies of one variable would not see each other's changes.
static bool shares_its_variable(const weft_function *f, const argument *given, int position) {
    for (int i = 0; i < f->parameter_count; i++) {
        if (i != position && f->parameters[i].passing == WEFT_BY_REFERENCE && given[i].place &&
            given[i].place->variable == given[position].place->variable)
            return true;
    }
    return false;
}

const value *call_native(lowering *l, const weft_function *f, const argument *given) {
    if (!f->result && snippet_is_barrier(f->snippets.forward)) {
        lower_barrier(l);
        return value_none(l);
    }
    if (f->result &&
        (f->result->is_generic || f->result->kind == WEFT_TYPE_STRUCT || f->result->tile_element))
        lower_fail(l, WEFT_TYPE_ERROR, "the native function '%s' cannot return %s", f->name, f->result->name);
    snippet s = {.name = f->name, .text = f->snippets.forward, .result = result_in_snippet(l, f)};
    ir_list arguments = {0};
    spill_list spills = {0};
    bool takes_tiles = false;
    for (int i = 0; i < f->parameter_count; i++) {
        snippet_parameter p = {f->parameters[i].name, given[i].value};
        if (p.value->kind != VALUE_DATA)
            lower_fail(l, WEFT_TYPE_ERROR, "a native function cannot take %s", value_describe(l, p.value));
        if (f->parameters[i].passing == WEFT_BY_REFERENCE) {
            expect_assignable(l, &given[i], p.name);
            p.is_returned = given[i].place->root && !shares_its_variable(f, given, i);
            if (!p.is_returned) p.value = pass_by_reference(l, f, i, &given[i], &spills);
        }
        PUSH(l->arena, s.parameters, p);
        value_flatten(l, p.value, &arguments);
        takes_tiles |= p.value->tile != NULL;
    }
    if (takes_tiles && (f->snippets.adjoint || f->snippets.replay))
        l->unit->program->tile_rule = f->def->where;
    ir_function *rules[WEFT_RULE_COUNT] = {
        [WEFT_RULE_ADJOINT] = f->snippets.adjoint && !takes_tiles ? make_adjoint(l, f, &s) : NULL,
        [WEFT_RULE_REPLAY] = f->snippets.replay && !takes_tiles ? make_replay(l, f, &s) : NULL,
    };
    l->b->write_flags = write_flags_for(rules) | FLAG_TRUSTED;
    const value *all = run_snippet(l, &s);
    l->b->write_flags = 0;
    restore_spills(l, &spills);
    all = attach_rules(l, rules, &arguments, all);
    for (int i = 0, next = 1; i < f->parameter_count; i++) {
        if (s.parameters.items[i].is_returned) place_write(l, given[i].place, all->items[next++]);
    }
    return f->result_is_local ? local_array_of(l, all->items[0]) : all->items[0];
}
