// The CPU builds a snippet as C, so the little C++ that snippets use is rewritten, token by token.
#include "compiler/lower/snippet.h"

#include <ctype.h>

typedef struct token {
    const char *start; // the space and comments before it start where the last token ends
    size_t length;
} token;

typedef struct rewriter {
    const lowering *l;
    snippet *snippet;
    LIST(token) tokens; // the last is empty
    LIST(const weft_type *) types;
    text declarations, body;
} rewriter;

// ---- Tokens

static bool is_word_character(char c) { return isalnum((unsigned char)c) || c == '_' || (c & 0x80); }

static const char *skip_space(const char *at) {
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (at[0] != '/' || (at[1] != '/' && at[1] != '*')) return at;
        const char *end = strstr(at + 2, at[1] == '/' ? "\n" : "*/");
        at = end ? end + 1 + (at[1] == '*') : at + strlen(at);
    }
}

static size_t token_length(const char *at) {
    static const char *const operators[] = {
        "<<=", ">>=", "::", "->", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "==", "&&"};
    size_t length = 0;
    if (*at == '"' || *at == '\'') {
        for (length = 1; at[length] && at[length] != *at; length++)
            length += at[length] == '\\' && at[length + 1];
        return length + (at[length] != 0);
    }
    while (is_word_character(at[length]) || (isdigit((unsigned char)*at) && at[length] == '.')) length++;
    for (size_t i = 0; !length && i < COUNT_OF(operators); i++)
        length = strncmp(at, operators[i], strlen(operators[i])) == 0 ? strlen(operators[i]) : 0;
    return length ? length : *at != 0;
}

static token token_at(const rewriter *r, int i) {
    return r->tokens.items[i < 0 || i >= r->tokens.count ? r->tokens.count - 1 : i];
}

// Whether the token is one of the words in `choices`, each of which is followed by a space.
static bool is_any(const rewriter *r, int i, const char *choices) {
    token t = token_at(r, i);
    for (const char *at = choices; *at; at += strcspn(at, " ") + 1) {
        if (strcspn(at, " ") == t.length && strncmp(at, t.start, t.length) == 0) return true;
    }
    return false;
}

static const char *token_text(const rewriter *r, int i) {
    return arena_text(r->l->arena, token_at(r, i).start, token_at(r, i).length);
}

// The token that closes the bracket at `i`.
static int closer(const rewriter *r, int i) {
    static const char brackets[] = "()[]<>";
    const char *pair = token_at(r, i).length == 1 ? strchr(brackets, *token_at(r, i).start) : NULL;
    for (int depth = 0; pair && i < r->tokens.count; i++) {
        if (token_at(r, i).length == 1)
            depth += (*token_at(r, i).start == pair[0]) - (*token_at(r, i).start == pair[1]);
        if (!depth) return i;
    }
    lower_fail(r->l, WEFT_COMPILE_ERROR, "expected matching brackets in the snippet");
}

// ---- Types

static const char *c_scalar(weft_scalar scalar) {
    static const char *const names[WEFT_SCALAR_COUNT] = {
        "bool",    "int8_t",   "uint8_t",  "int16_t",  "uint16_t", "int32_t", "uint32_t",
        "int64_t", "uint64_t", "uint16_t", "uint16_t", "float",    "double"};
    return names[scalar];
}

static bool is_identifier(const char *name) {
    while (is_word_character(*name)) name++;
    return !*name;
}

static const char *c_type(rewriter *r, const weft_type *type) {
    arena *a = r->l->arena;
    if (type->kind == WEFT_TYPE_SCALAR) return c_scalar(type->scalar);
    for (int i = 0; i < r->types.count; i++) {
        if (r->types.items[i] == type) return arena_format(a, "WEFT_OWN(type%d)", i);
    }
    text members = {.arena = a};
    const char *scalar = c_scalar(type->scalar);
    if (type->kind == WEFT_TYPE_ARRAY)
        text_printf(&members, "%s *data, *grad; int shape[4], strides[4]; uint16_t ndim, flags;",
                    c_type(r, type->element));
    else if (type->kind == WEFT_TYPE_MATRIX)
        text_printf(&members, "%s data[%d][%d];", scalar, type->rows, type->columns);
    else if (type->kind == WEFT_TYPE_QUATERNION)
        text_printf(&members, "%s x, y, z, w;", scalar);
    else if (type->kind != WEFT_TYPE_STRUCT)
        text_printf(&members, "%s c[%d]; WEFT_INDEXED(c)", scalar, type->rows);
    for (int i = 0; i < type->field_count; i++) {
        const char *name =
            is_identifier(type->fields[i].name) ? type->fields[i].name : arena_format(a, "field%d", i);
        text_printf(&members, "%s %s; ", c_type(r, type->fields[i].type), name);
    }
    text_printf(&r->declarations, "typedef struct WEFT_OWN(tag%d) { %s } WEFT_OWN(type%d);\n", r->types.count,
                members.length ? members.chars : "char unused;", r->types.count);
    PUSH(a, r->types, type);
    return c_type(r, type);
}

// Reads the type that starts with `wp::` at `*i`, and leaves `*i` at its last token.
static const weft_type *read_type(const rewriter *r, int *i) {
    const char *name = token_text(r, *i += 2);
    const weft_type *type = NULL;
    if (is_any(r, *i, "vec_t mat_t quat_t ") && is_any(r, *i + 1, "< ")) {
        int end = closer(r, *i + 1), rows = (int)strtol(token_text(r, *i + 2), NULL, 10),
            columns = (int)strtol(token_text(r, *i + 4), NULL, 10);
        weft_value scalar =
            weft_language_lookup(is_any(r, end - 1, "double ") ? "float64" : token_text(r, end - 1));
        if (scalar.kind == WEFT_VALUE_TYPE && scalar.type->kind == WEFT_TYPE_SCALAR) {
            type = *name == 'v'   ? weft_type_vector(scalar.type->scalar, rows)
                   : *name == 'm' ? weft_type_matrix(scalar.type->scalar, rows, columns)
                                  : weft_type_quaternion(scalar.type->scalar);
        }
        *i = end;
    } else {
        type = weft_type_named(name);
    }
    if (!type || type->is_generic)
        lower_fail(r->l, WEFT_UNIMPLEMENTED, "a snippet can use the value types of `wp::`, but not wp::%s",
                   name);
    return type;
}

// ---- Rewriting

static void rewrite(rewriter *r, int first, int end);

// Anything but reading an element or the layout may be a write.
static bool may_write(const rewriter *r, int i) {
    if (is_any(r, i + 1, ". ") && is_any(r, i + 2, "shape strides ndim ")) return false;
    int end = is_any(r, i + 1, ". ") && is_any(r, i + 2, "data ") ? i + 3 : i + 1;
    if (!is_any(r, end, "[ ")) return true;
    while (is_any(r, end, "[ . ")) end = is_any(r, end, "[ ") ? closer(r, end) + 1 : end + 2;
    while (is_any(r, i - 1, "( ") && is_any(r, end, ") ")) i--, end++;
    return is_any(r, i - 1, "& ++ -- ") || is_any(r, i - 3, "& ") ||
           is_any(r, end, "= += -= *= /= %= &= |= ^= <<= >>= ++ -- ");
}

static bool rewrite_parameter(rewriter *r, int i) {
    FOR_EACH(p, r->snippet->parameters) {
        if (!same_text(p->name, token_text(r, i)) || is_any(r, i - 1, ". -> :: ")) continue;
        const weft_type *type = p->value->type;
        bool is_array = type->kind == WEFT_TYPE_ARRAY;
        p->is_used = true;
        p->may_write |= !is_array || may_write(r, i);
        const char *member = is_array                         ? (is_any(r, i + 1, ". ") ? "" : ".data")
                             : !is_any(r, i + 1, "[ ")        ? ""
                             : type->kind == WEFT_TYPE_MATRIX ? ".data"
                                                              : ".c";
        text_printf(&r->body, "(*weft_parameter%d)%s", (int)(p - r->snippet->parameters.items), member);
        return true;
    }
    return false;
}

// `static_cast<T>(x)` and `reinterpret_cast<T &>(x)`. Returns the last token.
static int rewrite_cast(rewriter *r, int i) {
    int open = closer(r, i + 1) + 1, end = closer(r, open);
    bool is_reference = is_any(r, open - 2, "& ");
    text_put(&r->body, is_reference ? "(*(" : "((");
    rewrite(r, i + 2, open - 1 - is_reference);
    text_put(&r->body, is_reference ? " *)&" : ")");
    rewrite(r, open, end + 1);
    text_put(&r->body, ")");
    return end;
}

// A type, and its call as a constructor. Returns the last token.
static int rewrite_type(rewriter *r, int i) {
    bool is_declaration = is_word_character(*token_at(r, i - 1).start) && !is_any(r, i - 1, "return else ");
    const weft_type *type = is_any(r, i, "wp ") ? read_type(r, &i) : NULL;
    const char *name = type ? c_type(r, type) : token_text(r, i);
    if (is_declaration || !is_any(r, i + 1, "( ") || is_any(r, i + 2, "* ")) {
        text_put(&r->body, name);
        return i;
    }
    int end = closer(r, i + 1), count = end > i + 2;
    bool is_composite = type && type->kind != WEFT_TYPE_SCALAR;
    for (int k = i + 2; k < end; k++) {
        count += is_any(r, k, ", ");
        if (is_any(r, k, "( [ ")) k = closer(r, k);
    }
    if (is_composite && count && count != type_leaf_count(type))
        lower_fail(r->l, WEFT_UNIMPLEMENTED,
                   "in a snippet, the constructor of %s takes all of its components or none", type->name);
    text_printf(&r->body, is_composite ? "(WEFT_MAKE(%s){" : "((%s)(", name);
    if (!count) text_put(&r->body, "0");
    rewrite(r, i + 2, end);
    text_put(&r->body, is_composite ? "})" : "))");
    return end;
}

static void rewrite(rewriter *r, int first, int end) {
    for (int i = first; i < end; i++) {
        token t = token_at(r, i), last = i ? token_at(r, i - 1) : (token){r->snippet->text, 0};
        text_add(&r->body, last.start + last.length, (size_t)(t.start - last.start) - last.length);
        r->snippet->casts_pointers |=
            (is_any(r, i, "* ") && is_any(r, i + 1, ") > ")) || is_any(r, i, "asm __asm__ ");
        if (rewrite_parameter(r, i)) continue;
        if (is_any(r, i, "static_cast reinterpret_cast const_cast ") && is_any(r, i + 1, "< ")) {
            r->snippet->casts_pointers |= is_any(r, closer(r, i + 1) - 1, "* ");
            i = rewrite_cast(r, i);
        } else if (is_any(r, i, "wp ")
                       ? is_any(r, i + 1, ":: ")
                       : is_any(r, i, "float double int int32_t uint32_t int64_t uint64_t ")) {
            i = rewrite_type(r, i);
        } else {
            text_add(&r->body, t.start, t.length);
        }
    }
}

// ---- The function that the kernel calls

typedef struct wrapper {
    text parameters, results, before, after;
    int count;
} wrapper;

// Moves the leaves of the C variable `name` in, or out. The gradient of an array stays NULL.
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

const char *snippet_code(const lowering *l, snippet *s) {
    arena *a = l->arena;
    rewriter r = {.l = l, .snippet = s, .declarations = {.arena = a}, .body = {.arena = a}};
    for (const char *at = s->text;;) {
        at = skip_space(at);
        PUSH(a, r.tokens, ((token){at, token_length(at)}));
        if (!*at) break;
        at += token_length(at);
    }
    rewrite(&r, 0, r.tokens.count - 1);

    wrapper w = {{.arena = a}, {.arena = a}, {.arena = a}, {.arena = a}, 0};
    text inner = {.arena = a}, passed = {.arena = a};
    if (s->result) move_leaves(&w, "result", s->result, true);
    for (int i = 0; i < s->parameters.count; i++) {
        const snippet_parameter *p = &s->parameters.items[i];
        if (!p->is_used) continue;
        const char *type = c_type(&r, p->value->type), *name = arena_format(a, "value%d", i);
        text_printf(&inner, ", %s *weft_parameter%d", type, i);
        if (p->value->kind == VALUE_REFERENCE) {
            text_printf(&w.parameters, ", uint64_t %s", name);
            text_printf(&passed, ", (%s *)%s", type, name);
            continue;
        }
        text_printf(&w.before, "%s %s = {0};\n", type, name);
        text_printf(&passed, ", &%s", name);
        move_leaves(&w, name, p->value->type, false);
        if (p->is_returned) move_leaves(&w, name, p->value->type, true);
    }
    const char *result = s->result ? c_type(&r, s->result) : "void";
    text_put(&w.parameters, text_chars(&w.results));
    text *out = &r.declarations;
    text_printf(out,
                "WEFT_INLINE %s WEFT_OWN(snippet)(%s) {\n#line 1 \"snippet\"\n%s\n#line 1 \"kernel\"\n}\n",
                result, text_after_comma(&inner), text_chars(&r.body));
    text_printf(out, "WEFT_INLINE void WEFT_OWN(native)(%s) {\n%s%s WEFT_OWN(snippet)(%s);\n%s}",
                text_after_comma(&w.parameters), text_chars(&w.before),
                s->result ? arena_format(a, "%s result =", result) : "", text_after_comma(&passed),
                text_chars(&w.after));
    return out->chars;
}
