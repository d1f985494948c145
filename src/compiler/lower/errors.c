// Where lowering is, and how it words its errors.
#include "compiler/lower/context.h"

#include <stdio.h>

static bool in_builtin(const lowering *l) { return l->function && l->function->is_builtin; }

void lower_fail(const lowering *l, weft_status status, const char *format, ...) {
    text message = {.arena = l->arena};
    va_list args;
    va_start(args, format);
    text_vprintf(&message, format, args);
    va_end(args);

    const weft_function *builtin = NULL;
    for (; in_builtin(l) && l->caller; l = l->caller) builtin = l->function;
    if (builtin) text_printf(&message, " (in wp.%s)", builtin->name);
    span_fail(l->where, status, message.chars);
    for (; l->function && l->caller && l->caller->where.source; l = l->caller) {
        span site = l->caller->where;
        error_annotate("in '%s', called from %s:%d", l->function->name, site.source->name, span_line(site));
    }
    if (l->is_kernel) error_annotate("in kernel '%s'", l->function->name);
    arena_throw(l->arena, status);
}

span lower_enter(lowering *l, span where) {
    enum { MAX_DEPTH = 3000 };
    span previous = l->where;
    l->where = where;
    if (!in_builtin(l)) l->b->where = where;
    if (++l->unit->depth > MAX_DEPTH)
        lower_fail(l, WEFT_COMPILE_ERROR, "expressions and calls nest more than %d deep here", MAX_DEPTH);
    return previous;
}

void lower_leave(lowering *l, span previous) {
    l->unit->depth--;
    l->where = previous;
    if (!in_builtin(l)) l->b->where = previous;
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
    case WEFT_VALUE_NAMESPACE: return "the weft module";
    default: return v->known.text ? v->known.text : "an object";
    }
}

const char *call_describe(const lowering *l, const call *c) {
    text t = {.arena = l->arena};
    FOR_EACH(a, c->arguments) {
        text_printf(&t, "%s%s%s%s", t.length ? ", " : "", a->keyword ? a->keyword : "", a->keyword ? "=" : "",
                    value_describe(l, a->value));
    }
    return arena_format(l->arena, "(%s)", text_chars(&t));
}
