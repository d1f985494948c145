// The CPU builds a snippet as C, so the little C++ that snippets use is rewritten, token by token.
#include "compiler/lower/snippet.h"

#include "compiler/lower/tiles/tiles.h"

#include <ctype.h>

typedef struct token {
    const char *start; // the space and comments before it start where the last token ends
    size_t length;
} token;

// A variable that the snippet declares.
typedef struct local {
    const char *name;
    const weft_type *type; // NULL unless it is one of `wp::`
    int end;               // the token at which its scope ends
} local;

typedef struct rewriter {
    const lowering *l;
    snippet *snippet;
    LIST(token) tokens; // the last is empty
    LIST(const weft_type *) types;
    LIST(local) locals;
    bool has_assembly; // which may write to its operands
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

bool snippet_is_barrier(const char *chars) {
    static const char *const words[] = {"WP_TILE_SYNC", "(", ")", ";"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        chars = skip_space(chars);
        if (token_length(chars) != strlen(words[i]) || strncmp(chars, words[i], strlen(words[i])) != 0)
            return false;
        chars += strlen(words[i]);
    }
    return !*skip_space(chars);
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
    static const char brackets[] = "()[]<>{}";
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

// A field keeps its name, unless C or CUDA reserves that.
static const char *field_name(const rewriter *r, const weft_type *type, int field) {
    static const char reserved[] = " NULL asm auto bool case catch char const constexpr default delete do "
                                   "double enum explicit export extern false "
                                   "float friend goto inline int linux long mutable namespace new nullptr "
                                   "operator private protected public register "
                                   "restrict short signed sizeof static struct switch template this throw "
                                   "true typedef typename typeof union "
                                   "unix unsigned using virtual void volatile ";
    const char *name = type->fields[field].name;
    bool is_free = is_identifier(name) && !strstr(reserved, arena_format(r->l->arena, " %s ", name));
    return is_free ? name : arena_format(r->l->arena, "weft_field%d", field);
}

// C has no 16-bit floats. A struct of their bits makes arithmetic on them an error, not that of integers.
static const char *c_value(weft_scalar scalar) {
    return scalar_is_half(scalar) ? "weft_half" : c_scalar(scalar);
}

static const char *c_type(rewriter *r, const weft_type *type) {
    arena *a = r->l->arena;
    if (type->kind == WEFT_TYPE_SCALAR) return c_value(type->scalar);
    for (int i = 0; i < r->types.count; i++) {
        if (r->types.items[i] == type) return arena_format(a, "WEFT_OWN(type%d)", i);
    }
    text members = {.arena = a};
    const char *scalar = c_value(type->scalar);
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
        text_printf(&members, "%s %s; ", c_type(r, type->fields[i].type), field_name(r, type, i));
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
    if (is_any(r, *i, "vec_t fixedarray_t mat_t quat_t ") && is_any(r, *i + 1, "< ")) {
        int end = closer(r, *i + 1), rows = (int)strtol(token_text(r, *i + 2), NULL, 10),
            columns = (int)strtol(token_text(r, *i + 4), NULL, 10);
        weft_value scalar =
            language_value(r->l->arena, is_any(r, end - 1, "double ") ? "float64" : token_text(r, end - 1));
        if (scalar.kind == WEFT_VALUE_TYPE && scalar.type->kind == WEFT_TYPE_SCALAR) {
            type = *name == 'v' || *name == 'f' ? weft_type_vector(scalar.type->scalar, rows)
                   : *name == 'm'               ? weft_type_matrix(scalar.type->scalar, rows, columns)
                                                : weft_type_quaternion(scalar.type->scalar);
        }
        *i = end;
    } else {
        type = weft_type_named(name);
    }
    if (!type || type->is_generic)
        lower_fail(r->l, WEFT_UNIMPLEMENTED,
                   "a snippet can use the value types and the plain math of `wp::`, but not wp::%s", name);
    return type;
}

// ---- Rewriting

static void rewrite(rewriter *r, int first, int end);

// Whether what is written from token `first` to before `end` may be assigned to.
static bool is_target(const rewriter *r, int first, int end) {
    while (is_any(r, first - 1, "( ") && is_any(r, end, ") ")) first--, end++;
    bool binds_reference = is_any(r, first - 1, "= ") && is_any(r, first - 3, "& ");
    return binds_reference || is_any(r, first - 1, "& ++ -- ") ||
           is_any(r, end, "= += -= *= /= %= &= |= ^= <<= >>= ++ -- ");
}

// Writes the subscripts and members after a name of a known type, with the members that C needs where C++ has
// operators. Moves `*i` to their last token, and tells whether they may write to an array.
static bool rewrite_path(rewriter *r, int *i, const weft_type *type) {
    int first = *i;
    bool in_array = false;
    for (;;) {
        int next = *i + 1, field = 0;
        bool is_array = type->kind == WEFT_TYPE_ARRAY, has_member = is_any(r, next, ". ");
        while (has_member && field < type->field_count &&
               !same_text(type->fields[field].name, token_text(r, next + 1)))
            field++;
        if (has_member && field < type->field_count) {
            text_printf(&r->body, ".%s", field_name(r, type, field));
            type = type->fields[field].type;
            *i += 2;
        } else if (type == r->snippet->result && is_array && is_any(r, first - 1, "return ") &&
                   is_any(r, next, "; ")) {
            return false;
        } else if (is_array && (!has_member || is_any(r, next + 1, "data "))) {
            text_put(&r->body, ".data");
            *i += has_member ? 2 : 0;
            if (type == r->snippet->result && is_target(r, first, *i + 1) && !is_any(r, *i + 1, "[ "))
                lower_fail(
                    r->l, WEFT_UNIMPLEMENTED,
                    "a snippet that returns an array cannot move its `data`; slice the array in the kernel");
            if (!is_any(r, *i + 1, "[ ")) return true;
            int end = closer(r, *i + 1);
            rewrite(r, *i + 1, end + 1);
            *i = end;
            type = type->element;
            in_array = true;
        } else if (is_array) {
            if (is_any(r, next + 1, "shape ") && is_any(r, next + 2, ". ") && is_any(r, next + 3, "dims ")) {
                text_put(&r->body, ".shape");
                *i += 4;
            }
            return !is_any(r, next + 1, "shape strides ndim ");
        } else {
            break;
        }
    }
    if (is_any(r, *i + 1, "[ ") && type_is_composite(type) && type->kind != WEFT_TYPE_QUATERNION)
        text_put(&r->body, type->kind == WEFT_TYPE_MATRIX ? ".data" : ".c");
    int end = *i + 1;
    while (is_any(r, end, "[ . ")) end = is_any(r, end, "[ ") ? closer(r, end) + 1 : end + 2;
    bool may_decay = is_any(r, end - 2, ". ") && is_any(r, end - 1, "c data "); // to a pointer
    return type->array_count || (in_array && (may_decay || is_target(r, first, end)));
}

// Writes the number of the element of a tile that has the coordinates from token `first` to before `end`.
static void rewrite_coordinates(rewriter *r, int first, int end, const value *tile) {
    for (int d = 0; d < tile->type->ndim; d++) {
        int last = first;
        while (last < end && !is_any(r, last, ", "))
            last = (is_any(r, last, "( [ ") ? closer(r, last) : last) + 1;
        if (first >= end || (last == end) != (d + 1 == tile->type->ndim))
            lower_fail(r->l, WEFT_COMPILE_ERROR, "expected %d coordinates for %s in the snippet",
                       tile->type->ndim, tile->type->name);
        text_printf(&r->body, " + %d * (", tile->tile->strides[d]);
        rewrite(r, first, last);
        text_put(&r->body, ")");
        first = last + 1;
    }
}

// The same for the element's number in row-major order.
static void rewrite_flat_index(rewriter *r, int first, int end, const value *tile) {
    for (int d = tile->type->ndim - 1, size = 1; d >= 0; size *= tile->type->tile_shape[d--]) {
        text_printf(&r->body, " + %d * ((", tile->tile->strides[d]);
        rewrite(r, first, end);
        text_printf(&r->body, ") / %d %% %d)", size, tile->type->tile_shape[d]);
    }
}

// `t.data(wp::tile_coord(i, j))`, `t.data(n)` or `t.data.ptr`, as rewrite_path. The parameter is the first
// element.
static bool rewrite_tile(rewriter *r, int *i, const value *tile, int parameter) {
    int first = *i, open = first + 3;
    bool has_data = is_any(r, first + 1, ". ") && is_any(r, first + 2, "data ");
    if (has_data && is_any(r, open, ". ") && is_any(r, open + 1, "ptr ")) {
        text_printf(&r->body, "weft_parameter%d", parameter);
        *i = open + 1;
        return true;
    }
    if (!has_data || !is_any(r, open, "( "))
        lower_fail(r->l, WEFT_UNIMPLEMENTED,
                   "a snippet can reach a tile only by `tile_extract(t, ...)`, "
                   "`t.data(wp::tile_coord(...))`, `t.data(n)` or `t.data.ptr`");
    *i = closer(r, open);
    text_printf(&r->body, "weft_parameter%d[0", parameter);
    int name = is_any(r, open + 1, "wp ") ? open + 3 : open + 1;
    if (is_any(r, name, "tile_coord "))
        rewrite_coordinates(r, name + 2, closer(r, name + 1), tile);
    else
        rewrite_flat_index(r, open + 1, *i, tile);
    text_put(&r->body, "]");
    bool has_parts = element_of(tile)->kind != WEFT_TYPE_SCALAR;
    if (has_parts) rewrite_path(r, i, element_of(tile));
    return has_parts || is_target(r, first, *i + 1);
}

// The end of the scope of what is declared at token `i`.
static int scope_end(const rewriter *r, int i) {
    while (i < r->tokens.count && !is_any(r, i, ") } ")) i = (is_any(r, i, "( { ") ? closer(r, i) : i) + 1;
    if (!is_any(r, i, ") ")) return i;
    // In the head of a loop.
    while (i < r->tokens.count && !is_any(r, i, "; { ")) i = (is_any(r, i, "( ") ? closer(r, i) : i) + 1;
    return is_any(r, i, "{ ") ? closer(r, i) : i;
}

static void declare(rewriter *r, int i, const weft_type *type) {
    PUSH(r->l->arena, r->locals, ((local){token_text(r, i), type, scope_end(r, i)}));
}

// A parameter, or a variable that may hide one. Moves `*i` to the last token that it has written.
static bool rewrite_name(rewriter *r, int *i) {
    if (!is_word_character(*token_at(r, *i).start) || is_any(r, *i - 1, ". -> :: ")) return false;
    const char *name = token_text(r, *i);
    bool is_declared =
        is_any(r, *i - 1,
               "auto bool char double float int long short size_t unsigned int8_t uint8_t int16_t "
               "uint16_t int32_t uint32_t int64_t uint64_t ");
    if (is_declared && is_any(r, *i + 1, "= ; , [ ")) declare(r, *i, NULL);
    for (int k = r->locals.count - 1; k >= 0; k--) {
        local known = r->locals.items[k];
        if (*i > known.end || !same_text(known.name, name)) continue;
        text_put(&r->body, name);
        if (known.type) rewrite_path(r, i, known.type);
        return true;
    }
    FOR_EACH(p, r->snippet->parameters) {
        if (!same_text(p->name, name)) continue;
        p->is_used = true;
        int number = (int)(p - r->snippet->parameters.items);
        if (p->value->tile) {
            p->may_write |= rewrite_tile(r, i, p->value, number) || r->has_assembly;
            return true;
        }
        text_printf(&r->body, "(*weft_parameter%d)", number);
        p->may_write |= rewrite_path(r, i, p->value->type) || !p->value->type->array_count || r->has_assembly;
        return true;
    }
    return false;
}

// `tile_extract(t, i, j)`, as rewrite_name.
static bool rewrite_extract(rewriter *r, int *i) {
    int name = is_any(r, *i, "wp ") ? *i + 2 : *i;
    if (!is_any(r, name, "tile_extract ") || !is_any(r, name + 1, "( ") || !is_any(r, name + 3, ", "))
        return false;
    FOR_EACH(p, r->snippet->parameters) {
        if (!p->value->tile || !same_text(p->name, token_text(r, name + 2))) continue;
        p->is_used = true;
        *i = closer(r, name + 1);
        text_printf(&r->body, "weft_parameter%d[0", (int)(p - r->snippet->parameters.items));
        rewrite_coordinates(r, name + 4, *i, p->value);
        text_put(&r->body, "]");
        if (element_of(p->value)->kind != WEFT_TYPE_SCALAR) rewrite_path(r, i, element_of(p->value));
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
    if (type && is_word_character(*token_at(r, i + 1).start) && is_any(r, i + 2, "= ; , ( ")) {
        declare(r, ++i, type);
        text_printf(&r->body, "%s %s", name, token_text(r, i));
        if (!is_any(r, i + 1, "( ")) return i;
        text_put(&r->body, " = ");
    } else if (is_declaration || !is_any(r, i + 1, "( ") || is_any(r, i + 2, "* ")) {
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
        r->has_assembly |= is_any(r, i, "asm __asm__ ");
        r->snippet->casts_pointers |= (is_any(r, i, "* ") && is_any(r, i + 1, ") > ")) || r->has_assembly;
        r->snippet->is_stateful |=
            is_any(r, i, "printf __builtin_printf puts putchar static extern __shared__ ");
        if (rewrite_name(r, &i) || rewrite_extract(r, &i)) continue;
        if (is_any(r, i, "static_cast reinterpret_cast const_cast ") && is_any(r, i + 1, "< ")) {
            r->snippet->casts_pointers |= is_any(r, closer(r, i + 1) - 1, "* ");
            i = rewrite_cast(r, i);
        } else if (is_any(r, i, "wp ") && is_any(r, i + 1, ":: ") &&
                   is_any(r, i + 2, "abs atan atan2 ceil cos exp floor log max min pow sin sqrt tan tanh ")) {
            i++; // C has it under the same name
        } else if (is_any(r, i, "wp ")
                       ? is_any(r, i + 1, ":: ")
                       : is_any(r, i, "float double int int32_t uint32_t int64_t uint64_t ")) {
            i = rewrite_type(r, i);
        } else if (is_any(r, i, "auto ")) {
            text_put(&r->body, "WEFT_AUTO"); // in C, `auto x` is an int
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
        const char *type = c_type(&r, p->value->tile ? element_of(p->value) : p->value->type),
                   *name = arena_format(a, "value%d", i);
        text_printf(&inner, ", %s *weft_parameter%d", type, i);
        if (p->value->kind == VALUE_REFERENCE || p->value->tile) {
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
    text_printf(
        out, "WEFT_INLINE %s WEFT_OWN(snippet)(%s) {\n#line 1 \"snippet of %s\"\n%s\n#line 1 \"kernel\"\n}\n",
        result, text_after_comma(&inner), is_identifier(s->name) ? s->name : "a function",
        text_chars(&r.body));
    text_printf(out, "WEFT_INLINE void WEFT_OWN(native)(%s) {\n%s%s WEFT_OWN(snippet)(%s);\n%s}",
                text_after_comma(&w.parameters), text_chars(&w.before),
                s->result ? arena_format(a, "%s result =", result) : "", text_after_comma(&passed),
                text_chars(&w.after));
    return out->chars;
}
