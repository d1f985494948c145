// Methods. The host is asked for them as attributes of a struct's type, so they cost nothing at run time.
//
// A type that has a string in place of a method refuses its calls, and the string says why.
#include "compiler/lower/calls/methods.h"

#include "compiler/lower/calls/calls.h"
#include "compiler/lower/expressions.h"
#include "compiler/lower/places/places.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

static bool is_struct(const weft_type *type) {
    return type && type->kind == WEFT_TYPE_STRUCT && !type->layout;
}

static bool is_method(const value *v) {
    return v && value_is(v, WEFT_VALUE_FUNCTION) && v->known.function->is_method;
}

static void check_refusal(const lowering *l, const weft_type *type, const char *name, const value *member) {
    if (value_is(member, WEFT_VALUE_STRING))
        lower_fail(l, WEFT_TYPE_ERROR, "this %s has no '%s': %s", type->name, name, member->known.text);
}

static const value *lower_member(lowering *l, const ast *node, call *c) {
    span previous = lower_enter(l, node->where);
    place owner = lower_place(l, node->left), part = place_attribute(l, owner, node->text);
    const value *member = place_read(l, &part);
    if (is_struct(owner.type)) {
        check_refusal(l, owner.type, node->text, member);
        if (is_method(member)) PUSH(l->arena, c->arguments, ((argument){.value = place_read(l, &owner)}));
    }
    lower_leave(l, previous);
    return member;
}

const value *lower_callee(lowering *l, const ast *node, call *c) {
    const value *callee = node->kind == AST_ATTRIBUTE ? lower_member(l, node, c) : lower_expression(l, node);
    if (callee->kind != VALUE_DATA || !is_struct(callee->type)) return callee;
    const value *method = lower_host_attribute(l, value_type(l, callee->type), "__call__");
    if (!is_method(method)) return callee;
    PUSH(l->arena, c->arguments, ((argument){.value = callee}));
    return method;
}

const value *call_method(lowering *l, const char *name, call *c) {
    const value *self = c->arguments.count ? c->arguments.items[0].value : NULL;
    bool has_self = self && self->kind == VALUE_DATA && is_struct(self->type);
    const value *member = has_self ? lower_host_attribute(l, value_type(l, self->type), name) : NULL;
    if (!member) {
        lower_fail(l, WEFT_TYPE_ERROR,
                   "'%s' cannot take %s; expected a first argument that has such a method", name,
                   call_describe(l, c));
    }
    check_refusal(l, self->type, name, member);
    if (!is_method(member)) return member;
    c->arguments.items[0].keyword = NULL;
    return lower_call(l, member, c);
}
