// Where lowering is, and how it words its errors.
#include "compiler/lower/lowering.h"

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
