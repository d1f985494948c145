// Calls: binding arguments, choosing among overloads, and lowering each function once for its argument types.
#include "compiler/lower/calls/calls.h"

#include "compiler/lower/builtins/intrinsics.h"
#include "compiler/lower/calls/methods.h"
#include "compiler/lower/calls/rules.h"
#include "compiler/lower/control/statements.h"
#include "compiler/lower/jets/jets.h"
#include "compiler/lower/places/local_arrays.h"
#include "compiler/lower/places/references.h"
#include "compiler/lower/snippets/native.h"
#include "compiler/lower/tiles/tiles.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

enum { MAX_CALL_DEPTH = 100 };

// ---- Arguments

const value *call_take(call *c, const char *keyword) {
    FOR_EACH(a, c->arguments) {
        if (!a->keyword || !same_text(a->keyword, keyword)) continue;
        const value *taken = a->value;
        memmove(a, a + 1, (size_t)(a_end - a - 1) * sizeof *a);
        c->arguments.count--;
        return value_is(taken, WEFT_VALUE_NONE) ? NULL : taken;
    }
    return NULL;
}

// The argument for the parameter at `position`, whose name is the first `length` characters of `name`.
static argument find_argument(const call *c, int position, const char *name, size_t length) {
    if (position < c->arguments.count && !c->arguments.items[position].keyword)
        return c->arguments.items[position];
    FOR_EACH(a, c->arguments) {
        if (a->keyword && strncmp(a->keyword, name, length) == 0 && !a->keyword[length]) return *a;
    }
    return (argument){0};
}

bool call_bind(const call *c, const char *names, const value **out) {
    int used = 0;
    for (int position = 0; *names; position++) {
        size_t length = strcspn(names, ",");
        out[position] = find_argument(c, position, names, length).value;
        used += out[position] != NULL;
        names += length + (names[length] == ',');
    }
    return used == c->arguments.count;
}

// ---- Overloads

// The scalar type that a builtin's generic parameters share: that of an argument which is not a literal.
static weft_scalar shared_scalar(const weft_function *f, const argument *args) {
    weft_scalar shared = WEFT_INT32;
    for (int i = 0; i < f->parameter_count; i++) {
        const weft_type *pattern = f->parameters[i].type;
        const value *v = args[i].value;
        if (!type_is_numeric(pattern) || pattern->scalar < WEFT_SCALAR_COUNT || !value_is_numeric(v))
            continue;
        if (!value_is_literal(v)) return v->type->scalar;
        if (v->known.kind == WEFT_VALUE_FLOAT || pattern->scalar == WEFT_ANY_FLOAT) shared = WEFT_FLOAT32;
    }
    return shared;
}

// The arguments in the order of the parameters, or NULL if they do not fit. With `adopt`, literals change
// type.
static const argument *match(const lowering *l, const weft_function *f, const call *c, bool adopt) {
    argument *args = NEW_ARRAY(l->arena, argument, f->parameter_count + 1);
    int used = 0;
    for (int i = 0; i < f->parameter_count; i++) {
        const weft_parameter *parameter = &f->parameters[i];
        args[i] = find_argument(c, i, parameter->name, strlen(parameter->name));
        used += args[i].value != NULL;
        if (!args[i].value && parameter->default_value.kind == WEFT_VALUE_UNDEFINED) return NULL;
        if (!args[i].value) args[i].value = value_from_host(l, parameter->default_value);
    }
    weft_scalar shared = shared_scalar(f, args);
    for (int i = 0; i < f->parameter_count; i++) {
        const weft_type *pattern = f->parameters[i].type;
        const value *v = args[i].value;
        if (f->parameters[i].passing == WEFT_AS_FUNCTION && !value_is_callable(v)) return NULL;
        if (f->parameters[i].tuple.items) args[i].value = value_as_tuple(l, v, f->parameters[i].tuple, adopt);
        if (!args[i].value) return NULL;
        // The body of a function knows nothing of its hand-written derivative, so jets go by call_on_jets.
        if (pattern->kind == WEFT_TYPE_ANY && value_is_jet(v) &&
            (f->rules[WEFT_RULE_ADJOINT] || f->rules[WEFT_RULE_TANGENT]))
            return NULL;
        if (pattern->kind == WEFT_TYPE_ANY) continue;
        bool shares = f->is_builtin && type_is_numeric(pattern) && pattern->scalar >= WEFT_SCALAR_COUNT;
        if (adopt && pattern->kind == WEFT_TYPE_SCALAR && f->parameters[i].passing == WEFT_BY_VALUE)
            v = args[i].value = value_adopt(l, v, shares ? shared : pattern->scalar);
        if (v->kind != VALUE_DATA || !weft_type_matches(pattern, v->type)) return NULL;
        if (shares && v->type->scalar != shared) return NULL;
    }
    return used == c->arguments.count ? args : NULL;
}

static bool is_generic(const weft_function *f) {
    for (int i = 0; i < f->parameter_count; i++) {
        const weft_tuple *tuple = &f->parameters[i].tuple;
        if (!tuple->items && f->parameters[i].type->is_generic) return true;
        for (int k = 0; k < tuple->count; k++) {
            if (tuple->items[k]->is_generic) return true;
        }
    }
    return false;
}

lowering lowering_inside(const lowering *l, const weft_function *f) {
    int depth = 0;
    for (const lowering *outer = l; outer; outer = outer->caller) depth++;
    if (depth > MAX_CALL_DEPTH)
        lower_fail(l, WEFT_COMPILE_ERROR, "calls nest more than %d deep here", MAX_CALL_DEPTH);
    lowering inner = {.unit = l->unit,
                      .arena = l->arena,
                      .caller = l,
                      .function = f,
                      .b = ir_begin_function(l->unit->program)};
    if (f) source_keep(l->arena, f->def->where.source);
    return inner;
}

static bool holds_arrays(const value *v) {
    if (v->kind == VALUE_TUPLE) {
        for (int i = 0; i < v->count; i++) {
            if (holds_arrays(v->items[i])) return true;
        }
    }
    return v->kind == VALUE_DATA && v->type->array_count;
}

static instance *instantiate(lowering *l, const weft_function *f, const value **args) {
    const lowering *rule = f->is_builtin ? NULL : l;
    while (rule && !rule->rule_of) rule = rule->caller;
    const weft_function *within = rule ? rule->rule_of : NULL;
    instance *first = name_map_get(&l->unit->instances, f->name);
    for (instance *known = first; known; known = known->next) {
        bool same = known->function == f && known->within == within;
        for (int i = 0; same && i < f->parameter_count; i++)
            same = value_same_form(known->arguments[i], args[i]);
        if (same && !known->code)
            lower_fail(l, WEFT_COMPILE_ERROR, "'%s' calls itself; kernel code cannot be recursive", f->name);
        if (same) return known;
    }
    instance *made = NEW(l->arena, instance);
    *made = (instance){.next = first, .function = f, .within = within, .arguments = args};
    name_map_set(l->arena, &l->unit->instances, f->name, made);
    PUSH(l->arena, l->unit->unfinished, made);
    lowering inner = lowering_inside(l, f);
    const value **parameters = NEW_ARRAY(l->arena, const value *, f->parameter_count);
    for (int i = 0; i < f->parameter_count; i++) {
        parameters[i] = tiles_as_parameters(&inner, value_parameter(&inner, args[i], false));
        if (holds_arrays(args[i])) inner.b->function->summary.is_impure = true;
    }
    made->result = lower_body(&inner, parameters);
    value_flatten(l, made->result, &inner.b->function->body->yields);
    flatten_roots(l, made->result, &inner.b->function->body->yields);
    made->has_block_work = inner.has_block_work;
    made->is_collective = inner.collective_count;
    made->code = ir_end_function(inner.b);
    made->code->must_inline |=
        f->is_builtin && !inner.may_stay_call ? made->code->summary.is_impure : holds_arrays(made->result);
    made->code->must_inline |= f->inlining == WEFT_INLINE_ALWAYS;
    made->code->stays_call = f->inlining == WEFT_INLINE_NEVER;
    lower_rules(l, made);
    l->unit->unfinished.count--;
    return made;
}

static const value *call_function(lowering *l, const weft_function *f, const argument *given) {
    if (f->snippets.forward) return call_native(l, f, given);
    const value **args = NEW_ARRAY(l->arena, const value *, f->parameter_count);
    spill_list spills = {0};
    ir_list nodes = {0};
    for (int i = 0; i < f->parameter_count; i++) {
        bool refers = f->parameters[i].passing == WEFT_BY_REFERENCE;
        args[i] =
            refers ? pass_by_reference(l, f, i, &given[i], &spills) : local_array_view(l, given[i].value);
        value_flatten(l, args[i], &nodes);
        flatten_roots(l, args[i], &nodes);
    }
    const instance *callee = instantiate(l, f, args);
    if (callee->has_block_work && is_in_each(l))
        lower_fail(l, WEFT_COMPILE_ERROR,
                   "'%s' runs for each element of a tile, so it cannot use tiles itself", f->name);
    l->has_block_work |= callee->has_block_work;
    l->collective_count += callee->is_collective;
    l->b->write_flags = write_flags_for(callee->rules);
    ir_node **results = ir_call(l->b, callee->code, nodes.items);
    l->b->write_flags = 0;
    restore_spills(l, &spills);
    const value *result = value_rebuild(l, callee->result, &results);
    return attach_rules(l, callee->rules, &nodes, tiles_from_results(l, result, results));
}

// Whether this very function is being lowered for arguments of these forms.
static bool is_under_way(const lowering *l, const weft_function *f, const argument *args) {
    for (const instance *known = name_map_get(&l->unit->instances, f->name); known; known = known->next) {
        bool same = known->function == f && !known->code;
        for (int i = 0; same && i < f->parameter_count; i++)
            same = value_same_form(known->arguments[i], args[i].value);
        if (same) return true;
    }
    return false;
}

// Later definitions come first, concrete ones before generic ones, and exact types before adopted literals.
// An operator keeps its usual meaning where an overload would call itself, and takes no adopted literals that
// the builtin can do without. Nor does a user's function that is called from outside, with no literals in
// source.
static const weft_function *choose_overload(const lowering *l, const weft_function *newest, const call *c,
                                            bool as_operator, const argument **out_args) {
    bool has_scalars_only = true;
    FOR_EACH(a, c->arguments) has_scalars_only &= value_has_kind(a->value, WEFT_TYPE_SCALAR);
    bool adopts = as_operator ? !has_scalars_only : l->function || (newest && newest->is_builtin);
    for (int round = 0; round < (adopts ? 4 : 2); round++) {
        for (const weft_function *f = newest; f; f = f->overloads) {
            *out_args = is_generic(f) == (round & 1) ? match(l, f, c, round >= 2) : NULL;
            if (*out_args) return as_operator && is_under_way(l, f, *out_args) ? NULL : f;
        }
    }
    return NULL;
}

// Where no overload of a user's function takes jets, one may take their values. NULL if none fits.
static const value *call_overloads(lowering *l, weft_function *newest, const call *c, bool as_operator) {
    const argument *args;
    const weft_function *f = choose_overload(l, newest, c, as_operator, &args);
    if (f) return call_function(l, f, args);
    if (!newest || newest->is_builtin || !takes_jets(c)) return NULL;
    call plain = {0};
    FOR_EACH(a, c->arguments)
        PUSH(l->arena, plain.arguments, ((argument){a->keyword, without_derivatives(l, a->value)}));
    if (!choose_overload(l, newest, &plain, as_operator, &args)) return NULL;
    return call_on_jets(l, value_from_host(l, (weft_value){.kind = WEFT_VALUE_FUNCTION, .function = newest}),
                        c);
}

static _Noreturn void fail_no_overload(const lowering *l, const weft_function *newest, const call *c,
                                       const char *intrinsic) {
    text expected = {.arena = l->arena};
    if (intrinsic) text_put(&expected, intrinsic);
    for (const weft_function *f = newest; f; f = f->overloads) {
        text_printf(&expected, "%s%s", expected.length ? " or " : "", function_signature(l->arena, f));
    }
    lower_fail(l, WEFT_TYPE_ERROR, "'%s' cannot take %s; expected %s", c->name, call_describe(l, c),
               text_chars(&expected));
}

// ---- Calls

const value *call_builtin(lowering *l, call *c) {
    const value *result = l->unit->program->block_dim ? lower_tile_operator(l, c) : NULL;
    if (!result) result = call_builtin_on_jets(l, c);
    if (!result) result = lower_intrinsic(l, c);
    if (result) return result;
    weft_function *overloads;
    arena_check(l->arena, library_find(c->name, &overloads));
    result = call_overloads(l, overloads, c, false);
    if (result) return result;
    if (!overloads && !intrinsic_expects(c->name))
        lower_fail(l, WEFT_NAME_ERROR, "there is no builtin called '%s'", c->name);
    fail_no_overload(l, overloads, c, intrinsic_expects(c->name));
}

const value *call_library(lowering *l, const char *name, const value *x) {
    weft_function *overloads;
    arena_check(l->arena, library_find(name, &overloads));
    return call_overloads(l, overloads, &(call){name, {&(argument){NULL, x}, 1, 1}}, false);
}

const value *call_own_operator(lowering *l, const char *name, const value *x, const value *y) {
    argument arguments[2] = {{NULL, x}, {NULL, y}};
    const value *own = y || !value_is_numeric(x) ? lower_find_function(l, name) : NULL;
    return own ? call_overloads(l, own->known.function, &(call){name, {arguments, y ? 2 : 1, 2}}, true)
               : NULL;
}

const value *call_operator(lowering *l, const char *name, const value *x, const value *y) {
    argument arguments[2] = {{NULL, x}, {NULL, y}};
    const value *result = call_own_operator(l, name, x, y);
    return result ? result : call_builtin(l, &(call){name, {arguments, y ? 2 : 1, 2}});
}

const value *lower_call(lowering *l, const value *callee, call *c) {
    if (callee->known.gradient_order) return call_gradient(l, callee, c);
    if (value_is(callee, WEFT_VALUE_METHOD)) return call_method(l, callee->known.text, c);
    if (value_is(callee, WEFT_VALUE_TYPE)) return lower_construct(l, callee->known.type, c);
    if (value_is(callee, WEFT_VALUE_BUILTIN)) {
        if (callee->known.type) return call_jet_function(l, &callee->known, c);
        c->name = callee->known.text;
        return call_builtin(l, c);
    }
    if (!value_is(callee, WEFT_VALUE_FUNCTION)) {
        lower_fail(l, WEFT_TYPE_ERROR,
                   "expected a builtin, a type or a function marked with @wp.func to call, but found %s",
                   value_describe(l, callee));
    }
    weft_function *newest = callee->known.function;
    c->name = newest->name;
    const value *result = call_overloads(l, newest, c, false);
    if (result) return result;
    // A function that has a builtin's name adds to its overloads.
    if (language_value(l->arena, c->name).kind == WEFT_VALUE_BUILTIN) return call_builtin(l, c);
    fail_no_overload(l, newest, c, NULL);
}

const char *call_describe(const lowering *l, const call *c) {
    text t = {.arena = l->arena};
    FOR_EACH(a, c->arguments) {
        text_printf(&t, "%s%s%s%s", t.length ? ", " : "", a->keyword ? a->keyword : "", a->keyword ? "=" : "",
                    value_describe(l, a->value));
    }
    return arena_format(l->arena, "(%s)", text_chars(&t));
}
