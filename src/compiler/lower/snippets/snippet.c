// The code around a snippet: the function that a kernel calls with scalars, and the way back to builtins.
#include "compiler/lower/snippets/dialects.h"
#include "compiler/lower/tiles/operations.h"

#include <inttypes.h>

// ---- From scalars to values, and back

typedef struct wrapper {
    text parameters, results, before, after;
    int count;
} wrapper;

static wrapper wrapper_in(arena *a) {
    return (wrapper){{.arena = a}, {.arena = a}, {.arena = a}, {.arena = a}, 0};
}

// Moves the leaves of the variable `name` in, or out. The gradient of an array stays NULL.
static void move_leaves(wrapper *w, const char *name, const weft_type *type, bool out) {
    for (int i = 0; i < type_leaf_count(type); i++) {
        type_leaf leaf = type_leaves(type)[i];
        int number = w->count++;
        text_printf(out ? &w->results : &w->parameters, ", %s %sleaf%d", c_scalar(leaf.scalar),
                    out ? "*" : "", number);
        if (out) {
            text_printf(&w->after, "{ %s x; memcpy(&x, (char *)&%s + %u, sizeof x); *leaf%d = x; }\n",
                        c_scalar(leaf.stored), name, leaf.offset_bytes, number);
        } else if (!leaf.is_grad_delta) {
            text_printf(&w->before, "{ %s x = leaf%d; memcpy((char *)&%s + %u, &x, sizeof x); }\n",
                        c_scalar(leaf.stored), number, name, leaf.offset_bytes);
        }
    }
    if (!out && type->kind == WEFT_TYPE_ARRAY) text_printf(&w->before, "%s.ndim = %d;\n", name, type->ndim);
}

static const char *cpp_tile_type(dialect *cpp, const value *tile) {
    text name = {.arena = cpp->arena};
    text_printf(&name, "wp::tile_t<%s", dialect_type(cpp, element_of(tile)));
    for (int d = 0; d < tile->type->ndim; d++)
        text_printf(&name, ", %d, %d", tile->type->tile_shape[d], tile->tile->strides[d]);
    text_put(&name, ">");
    return name.chars;
}

// Adds the parameter to those of the snippet's own function, and to the arguments that the wrapper passes it.
static void pass_parameter(dialect *d, wrapper *w, const snippet *s, int position, text *inner,
                           text *passed) {
    const snippet_parameter *p = &s->parameters.items[position];
    const value *v = p->value;
    const char *type = dialect_type(d, v->tile ? element_of(v) : v->type),
               *name = arena_format(d->arena, "value%d", position);
    const char *pointer = arena_format(d->arena, "&%s", name);
    if (v->kind == VALUE_REFERENCE || v->tile) {
        text_printf(&w->parameters, ", uint64_t %s", name);
        pointer = arena_format(d->arena, "(%s *)%s", type, name);
    } else {
        text_printf(&w->before, "%s %s = {%s};\n", type, name, d->is_cpp ? "" : "0");
        move_leaves(w, name, v->type, false);
        if (p->is_returned) move_leaves(w, name, v->type, true);
    }
    const char *own_name = free_name(d->arena, p->name, position);
    if (!d->is_cpp) {
        text_printf(inner, ", %s *weft_parameter%d", type, position);
        text_printf(passed, ", %s", pointer);
    } else if (v->tile) {
        text_printf(inner, ", %s %s", cpp_tile_type(d, v), own_name);
        text_printf(passed, ", {{%s}}", pointer);
    } else {
        text_printf(inner, ", %s &%s", type, own_name);
        text_printf(passed, ", *%s", pointer);
    }
}

// Defines the snippet's function and WEFT_OWN(native), whose parameters it returns.
static const char *define_functions(dialect *d, const snippet *s, const char *body) {
    wrapper w = wrapper_in(d->arena);
    text inner = {.arena = d->arena}, passed = {.arena = d->arena};
    if (s->builtins.count) {
        text_put(&w.parameters, ", const void *weft_context");
        text_put(&inner, ", const void *weft_context");
        text_put(&passed, ", weft_context");
    }
    if (s->result) move_leaves(&w, "result", s->result, true);
    for (int i = 0; i < s->parameters.count; i++) {
        if (s->parameters.items[i].is_used) pass_parameter(d, &w, s, i, &inner, &passed);
    }
    for (int i = 0; i < s->builtins.count; i++) text_printf(&w.parameters, ", int32_t token%d", i);
    text_put(&w.parameters, text_chars(&w.results));

    const char *result = s->result ? dialect_type(d, s->result) : "void";
    bool has_plain_name = free_name(d->arena, s->name, 0) == s->name;
    text_printf(
        &d->declarations,
        "WEFT_INLINE %s WEFT_OWN(snippet)(%s) {{\n#line 1 \"snippet of %s\"\n%s\n#line 1 \"kernel\"\n}}\n",
        result, text_after_comma(&inner), has_plain_name ? s->name : "a function", body);
    text_printf(&d->declarations,
                "WEFT_ENTRY void WEFT_OWN(native)(%s) {\n%s%s WEFT_OWN(snippet)(%s);\n%s}\n",
                text_after_comma(&w.parameters), text_chars(&w.before),
                s->result ? arena_format(d->arena, "%s result =", result) : "", text_after_comma(&passed),
                text_chars(&w.after));
    return text_after_comma(&w.parameters);
}

// ---- Builtins

static const char *default_of(arena *a, const weft_parameter *p) {
    weft_value given = p->default_value;
    switch (given.kind) {
    case WEFT_VALUE_FLOAT: return arena_format(a, " = %a", given.real);
    case WEFT_VALUE_INT:
    case WEFT_VALUE_BOOL: return arena_format(a, " = %" PRId64, given.integer);
    default: return "";
    }
}

// WEFT_OWN(builtinN) takes values apart for the compiler's own function, and puts its results together.
static void define_builtin(dialect *cpp, const snippet_builtin *b, int number) {
    arena *a = cpp->arena;
    text parameters = {.arena = a}, declared = {.arena = a}, passed = {.arena = a}, after = {.arena = a},
         before = {.arena = a};
    for (int i = 0; i < b->function->parameter_count; i++) {
        const weft_parameter *p = &b->function->parameters[i];
        text_printf(&parameters, ", %s value%d%s", dialect_type(cpp, p->type), i, default_of(a, p));
        for (const type_leaf *leaf = type_leaves(p->type), *end = leaf + type_leaf_count(p->type); leaf < end;
             leaf++) {
            text_printf(&declared, ", %s", c_scalar(leaf->scalar));
            text_printf(&passed, ", *(%s *)((char *)&value%d + %u)", c_scalar(leaf->stored), i,
                        leaf->offset_bytes);
        }
    }
    for (int i = 0; i < type_leaf_count(b->result); i++) {
        type_leaf leaf = type_leaves(b->result)[i];
        text_printf(&declared, ", %s *", c_scalar(leaf.scalar));
        text_printf(&before, "%s leaf%d = 0; ", c_scalar(leaf.scalar), i);
        text_printf(&passed, ", &leaf%d", i);
        text_printf(&after, "*(%s *)((char *)&result + %u) = leaf%d; ", c_scalar(leaf.stored),
                    leaf.offset_bytes, i);
    }
    const char *result = dialect_type(cpp, b->result);
    text_printf(&cpp->declarations,
                "WEFT_EXPORT void weft_builtin_%" PRIx64 "(const void *%s);\n"
                "WEFT_INLINE %s WEFT_OWN(builtin%d)(const void *context%s) {\n"
                "%s result = {}; %s\nweft_builtin_%" PRIx64 "(context%s);\n%sreturn result;\n}\n",
                b->hash, declared.chars, result, number, parameters.chars, result, before.chars, b->hash,
                passed.chars, after.chars);
}

const char *snippet_code(const lowering *l, snippet *s) {
    arena *a = l->arena;
    tokens t = snippet_tokens(l, s->text);
    dialect c = {a, .declarations = {.arena = a}}, cpp = {a, true, .declarations = {.arena = a}};
    const char *c_body = snippet_as_c(&c, s, &t);
    FOR_EACH(p, s->parameters) {
        if (p->is_used) dialect_type(&cpp, p->value->tile ? element_of(p->value) : p->value->type);
    }
    const char *cpp_body = snippet_as_cpp(&cpp, s, &t);
    for (int i = 0; i < s->builtins.count; i++) {
        keep_builtin(l, &s->builtins.items[i]);
        define_builtin(&cpp, &s->builtins.items[i], i);
    }
    const char *parameters = define_functions(&cpp, s, cpp_body);
    if (!s->needs_cpp) define_functions(&c, s, c_body);
    return arena_format(a,
                        "#ifdef __cplusplus\n%s#elif defined(WEFT_SNIPPETS_APART)\nvoid "
                        "WEFT_OWN(native)(%s);\n#else\n%s#endif",
                        cpp.declarations.chars, parameters,
                        s->needs_cpp ? "#error a snippet is in C++\n" : c.declarations.chars);
}
