// Rewrites a snippet as C, token by token, so that the CPU needs no C++ compiler for the little C++ that most
// snippets have. On the way it finds how the snippet uses its parameters.
#include "compiler/lower/snippets/dialects.h"
#include "compiler/lower/tiles/operations.h"

// A variable that the snippet declares.
typedef struct local {
    const char *name;
    const weft_type *type; // NULL unless it is one of `wp::`
    int end;               // the token at which its scope ends
} local;

typedef struct rewriter {
    const lowering *l;
    snippet *snippet;
    const tokens *tokens;
    dialect *dialect;
    LIST(local) locals;
    bool hides_writes; // it has assembly, or references that a function may write through
    text body;
} rewriter;

static token at(const rewriter *r, int i) { return token_at(r->tokens, i); }
static bool is_any(const rewriter *r, int i, const char *choices) {
    return token_is_any(r->tokens, i, choices);
}
static int closer(const rewriter *r, int i) { return closing_token(r->tokens, i); }
static int token_count(const rewriter *r) { return r->tokens->list.count; }

// Reads the type that starts with `wp::` at `*i`, and leaves `*i` at its last token. NULL if it is none.
static const weft_type *read_type(const rewriter *r, int *i) {
    const char *name = token_text(r->tokens, *i += 2);
    const weft_type *type = NULL;
    if (is_any(r, *i, "vec_t fixedarray_t mat_t quat_t ") && is_any(r, *i + 1, "< ")) {
        int end = closer(r, *i + 1), rows = (int)strtol(token_text(r->tokens, *i + 2), NULL, 10),
            columns = (int)strtol(token_text(r->tokens, *i + 4), NULL, 10);
        weft_value scalar = language_value(
            r->l->arena, is_any(r, end - 1, "double ") ? "float64" : token_text(r->tokens, end - 1));
        if (scalar.kind == WEFT_VALUE_TYPE && scalar.type->kind == WEFT_TYPE_SCALAR) {
            if (*name == 'v' || *name == 'f')
                type = weft_type_vector(scalar.type->scalar, rows);
            else if (*name == 'm')
                type = weft_type_matrix(scalar.type->scalar, rows, columns);
            else
                type = weft_type_quaternion(scalar.type->scalar);
        }
        *i = end;
    } else {
        type = type_with_name(name);
    }
    return type && !type->is_generic && type->kind != WEFT_TYPE_STRUCT ? type : NULL;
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
// operators. Moves `*i` to their last token, and returns whether they may write to an array.
static bool rewrite_path(rewriter *r, int *i, const weft_type *type) {
    int first = *i;
    bool in_array = false;
    for (;;) {
        int next = *i + 1, field = 0;
        bool is_array = type->kind == WEFT_TYPE_ARRAY, has_member = is_any(r, next, ". ");
        while (has_member && field < type->field_count &&
               !same_text(type->fields[field].name, token_text(r->tokens, next + 1)))
            field++;
        if (has_member && field < type->field_count) {
            text_printf(&r->body, ".%s", free_name(r->l->arena, type->fields[field].name, field));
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
    if (!has_data || !is_any(r, open, "( ")) return r->snippet->needs_cpp = true;
    *i = closer(r, open);
    text_printf(&r->body, "weft_parameter%d[0", parameter);
    int name = is_any(r, open + 1, "wp ") ? open + 3 : open + 1;
    r->snippet->needs_cpp |= is_any(r, open + 1, "wp ") && !is_any(r, name, "tile_coord ");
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
    while (i < token_count(r) && !is_any(r, i, ") } ")) i = (is_any(r, i, "( { ") ? closer(r, i) : i) + 1;
    if (!is_any(r, i, ") ")) return i;
    // In the head of a loop.
    while (i < token_count(r) && !is_any(r, i, "; { ")) i = (is_any(r, i, "( ") ? closer(r, i) : i) + 1;
    return is_any(r, i, "{ ") ? closer(r, i) : i;
}

static void declare(rewriter *r, int i, const weft_type *type) {
    PUSH(r->l->arena, r->locals, ((local){token_text(r->tokens, i), type, scope_end(r, i)}));
}

// A parameter, or a variable that may hide one. Moves `*i` to the last token that it has written.
static bool rewrite_name(rewriter *r, int *i) {
    if (!is_word_character(*at(r, *i).start) || is_any(r, *i - 1, ". -> :: ")) return false;
    const char *name = token_text(r->tokens, *i);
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
            p->may_write |= rewrite_tile(r, i, p->value, number) || r->hides_writes;
            return true;
        }
        text_printf(&r->body, "(*weft_parameter%d)", number);
        p->may_write |= rewrite_path(r, i, p->value->type) || !p->value->type->array_count || r->hides_writes;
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
        if (!p->value->tile || !same_text(p->name, token_text(r->tokens, name + 2))) continue;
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
    bool is_declaration = is_word_character(*at(r, i - 1).start) && !is_any(r, i - 1, "return else ");
    int first = i;
    const weft_type *type = is_any(r, i, "wp ") ? read_type(r, &i) : NULL;
    if (!type && i > first) {
        r->snippet->needs_cpp = true;
        return first + 2;
    }
    const char *name = type ? dialect_type(r->dialect, type) : token_text(r->tokens, i);
    if (type && is_word_character(*at(r, i + 1).start) && is_any(r, i + 2, "= ; , ( ")) {
        declare(r, ++i, type);
        text_printf(&r->body, "%s %s", name, token_text(r->tokens, i));
        if (is_any(r, i + 1, "; , ") && type->kind != WEFT_TYPE_SCALAR) text_put(&r->body, " = {0}");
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
    r->snippet->needs_cpp |= is_composite && count && count != type_leaf_count(type);
    text_printf(&r->body, is_composite ? "((%s){" : "((%s)(", name);
    if (!count) text_put(&r->body, "0");
    rewrite(r, i + 2, end);
    text_put(&r->body, is_composite ? "})" : "))");
    return end;
}

static void rewrite(rewriter *r, int first, int end) {
    for (int i = first; i < end; i++) {
        token t = at(r, i);
        put_space_before(&r->body, r->tokens, i);
        r->snippet->casts_pointers |=
            (is_any(r, i, "* ") && is_any(r, i + 1, ") > ")) || is_any(r, i, "asm __asm__ ");
        r->snippet->is_stateful |=
            is_any(r, i, "printf __builtin_printf puts putchar static extern __shared__ ");
        r->snippet->has_extern_shared |= is_any(r, i, "extern ") && is_any(r, i + 1, "__shared__ ");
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
            text_put(&r->body, "__auto_type"); // in C, `auto x` is an int
        } else {
            // C would take a function that C++ finds by its arguments for one that is declared elsewhere.
            r->snippet->needs_cpp |=
                is_any(r, i + 1, "( ") &&
                is_any(r, i, "add address cross dot index length length_sq mul normalize sub transpose ");
            text_add(&r->body, t.start, t.length);
        }
    }
}

// Whether the parameters in the brackets at `open` have one that can be written through.
static bool takes_reference(const rewriter *r, int open) {
    bool is_constant = false;
    for (int i = open, end = is_any(r, open, "( ") ? closer(r, open) : open; i < end; i++) {
        is_constant = is_any(r, i, "const ") || (is_constant && !is_any(r, i, ", "));
        if (is_any(r, i, "& && ") && !is_constant) return true;
    }
    return false;
}

const char *snippet_as_c(dialect *c, snippet *s, const tokens *t) {
    rewriter r = {.l = t->l, .snippet = s, .tokens = t, .dialect = c, .body = {.arena = t->l->arena}};
    for (int i = 0; i < t->list.count; i++) {
        bool is_lambda = is_any(&r, i, "[ ") && is_any(&r, i - 1, "= ( , { } ; return ");
        r.hides_writes |=
            is_any(&r, i, "asm __asm__ ") || (is_lambda && takes_reference(&r, closer(&r, i) + 1));
        s->needs_cpp |= is_lambda || is_any(&r, i, "template typename decltype using namespace class ");
    }
    rewrite(&r, 0, t->list.count - 1);
    return text_chars(&r.body);
}
