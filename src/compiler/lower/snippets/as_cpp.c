// A snippet as the C++ that it is. Only names that C++ cannot find by itself are replaced.
#include "compiler/lower/snippets/dialects.h"

static bool is_in_prelude(const char *name) {
    const char *prelude = embedded_text("prelude_wp.hpp");
    size_t length = strlen(name);
    for (const char *at = prelude + 1; length && (at = strstr(at, name)); at += length) {
        if (!is_word_character(at[-1]) && !is_word_character(at[length])) return true;
    }
    return false;
}

static bool takes_plain_values(const weft_function *f) {
    for (const weft_parameter *p = f->parameters; p < f->parameters + f->parameter_count; p++) {
        if (!p->type || p->type->is_generic || p->type->array_count || p->type->tile_element) return false;
        if (p->type->kind == WEFT_TYPE_STRUCT || p->passing != WEFT_BY_VALUE) return false;
    }
    return f->parameter_count > 0;
}

// A function of the library, which may be one that only snippets know. Of several overloads, it is the one
// with the fewest parameters.
static const weft_function *find_builtin(const lowering *l, const char *name) {
    weft_function *overloads = NULL;
    const weft_function *found = NULL;
    if (*name == '_') return NULL;
    arena_check(l->arena, library_find(arena_format(l->arena, "_snippet_%s", name), &overloads));
    if (!overloads) arena_check(l->arena, library_find(name, &overloads));
    for (const weft_function *f = overloads; f; f = f->overloads) {
        if (takes_plain_values(f) && (!found || f->parameter_count < found->parameter_count)) found = f;
    }
    return found;
}

static int list_builtin(const lowering *l, snippet *s, const weft_function *f) {
    for (int i = 0; i < s->builtins.count; i++) {
        if (s->builtins.items[i].function == f) return i;
    }
    PUSH(l->arena, s->builtins, ((snippet_builtin){f}));
    return s->builtins.count - 1;
}

// What starts with `wp::` at token `i`. Returns the last token that it has written.
static int put_qualified(text *out, dialect *cpp, snippet *s, const tokens *t, int i) {
    const char *name = token_text(t, i + 2);
    const weft_type *type = type_with_name(name);
    const weft_function *builtin;
    if (type && !type->is_generic && type->kind != WEFT_TYPE_STRUCT) {
        text_put(out, dialect_type(cpp, type));
    } else if (is_in_prelude(name)) {
        text_printf(out, "wp::%s", name);
    } else if (token_is_any(t, i + 3, "( ") && (builtin = find_builtin(t->l, name))) {
        text_printf(out, "WEFT_OWN(builtin%d)(weft_context, ", list_builtin(t->l, s, builtin));
        return i + 3;
    } else {
        lower_fail(t->l, WEFT_UNIMPLEMENTED,
                   "the snippet of '%s' uses wp::%s, which Weft does not offer to snippets", s->name, name);
    }
    return i + 2;
}

const char *snippet_as_cpp(dialect *cpp, snippet *s, const tokens *t) {
    text body = {.arena = cpp->arena};
    for (int i = 0; i < t->list.count - 1; i++) {
        put_space_before(&body, t, i);
        if (token_is_any(t, i, "wp ") && token_is_any(t, i + 1, ":: ")) {
            i = put_qualified(&body, cpp, s, t, i);
            continue;
        }
        const char *word = token_text(t, i);
        for (int p = 0; p < s->parameters.count && !token_is_any(t, i - 1, ". -> :: "); p++) {
            if (same_text(s->parameters.items[p].name, word)) word = free_name(cpp->arena, word, p);
        }
        for (int k = 0; k < cpp->types.count && token_is_any(t, i - 1, ". -> "); k++) {
            const weft_type *type = cpp->types.items[k];
            for (int field = 0; field < type->field_count; field++) {
                if (same_text(type->fields[field].name, word)) word = free_name(cpp->arena, word, field);
            }
        }
        text_put(&body, word);
    }
    return text_chars(&body);
}
