// `print` and `printf`. A format is checked against its arguments and written anew, so that C never sees a
// conversion that does not fit.
#include "compiler/lower/builtins/intrinsics.h"
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/values.h"

#include <ctype.h>

enum { MOST_OPERANDS = 32 }; // of printf on a GPU
enum { WIDEST = 4095 };      // what C promises for one conversion

typedef struct printout {
    const lowering *l;
    text format;
    ir_list operands;
} printout;

static void flush(printout *p) {
    if (p->format.length) ir_printf(p->l->b, p->format.chars, p->operands.items, p->operands.count);
    *p = (printout){p->l, {.arena = p->l->arena}, {0}};
}

static void put_plain(printout *p, const char *chars) {
    for (; *chars; chars++) text_add(&p->format, *chars == '%' ? "%%" : chars, *chars == '%' ? 2 : 1);
}

static weft_scalar passed_type(char conversion) {
    if (strchr("aAeEfFgG", conversion)) return WEFT_FLOAT64;
    if (conversion == 'c') return WEFT_INT32;
    return strchr("di", conversion) ? WEFT_INT64 : WEFT_UINT64;
}

// `flags` is what stands between the % and the length. Every number is passed with 64 bits.
static void put_number(printout *p, const char *flags, char conversion, ir_node *number) {
    if (p->operands.count == MOST_OPERANDS) flush(p);
    weft_scalar passed = passed_type(conversion);
    bool is_real = passed == WEFT_FLOAT64, is_signed = passed == WEFT_INT64;
    if (is_real != scalar_is_float(number->type)) {
        lower_fail(p->l, WEFT_TYPE_ERROR, "expected %s for %%%c, but found %s",
                   is_real ? "a float" : "an integer", conversion, scalar_name(number->type));
    }
    if (!is_real && scalar_bytes(number->type) < 8)
        number = ir_cast(p->l->b, is_signed ? WEFT_INT32 : WEFT_UINT32, number);
    text_printf(&p->format, "%%%s%s%c", flags, is_real || conversion == 'c' ? "" : "ll", conversion);

    PUSH(p->l->arena, p->operands, ir_cast(p->l->b, passed, number));
}

const value *lower_printf(lowering *l, call *c) {
    if (!c->arguments.count || !value_is(c->arguments.items->value, WEFT_VALUE_STRING)) return NULL;
    const argument *next = c->arguments.items, *end = next + c->arguments.count;
    if (c->arguments.count > 1 + MOST_OPERANDS)
        lower_fail(l, WEFT_COMPILE_ERROR, "expected at most %d arguments after the format, but found %d",
                   MOST_OPERANDS, c->arguments.count - 1);
    printout p = {l, {.arena = l->arena}, {0}};
    for (const char *at = next++->value->known.text; *at; at++) {
        if (*at != '%' || at[1] == '%') {
            put_plain(&p, (char[]){*at, 0});
            at += *at == '%';
            continue;
        }
        size_t length = 1 + strspn(at + 1, "-+ #0");
        length += strspn(at + length, "0123456789");
        if (at[length] == '.') length += 1 + strspn(at + length + 1, "0123456789");
        const char *flags = arena_text(l->arena, at + 1, length - 1);
        for (const char *digits = flags; *digits; digits++) {
            if (isdigit(*digits) && strtoul(digits, NULL, 10) > WIDEST)
                lower_fail(l, WEFT_COMPILE_ERROR, "expected a width and a precision of at most %d", WIDEST);
        }
        at += length + strspn(at + length, "hlzjt");
        if (!*at || !strchr("diouxXcaAeEfFgGs", *at))
            lower_fail(l, WEFT_COMPILE_ERROR, "expected a conversion such as %%d, %%f or %%s in the format");
        if (next == end) lower_fail(l, WEFT_TYPE_ERROR, "expected an argument for %%%c in the format", *at);
        const value *v = next++->value;
        if (*at == 's' ? !value_is(v, WEFT_VALUE_STRING) : !value_has_kind(v, WEFT_TYPE_SCALAR)) {
            lower_fail(l, WEFT_TYPE_ERROR, "expected %s for %%%c, but found %s",
                       *at == 's' ? "a string" : "a number", *at, value_describe(l, v));
        }
        if (*at == 's')
            put_plain(&p, arena_format(l->arena, arena_format(l->arena, "%%%ss", flags), v->known.text));
        else
            put_number(&p, flags, *at, v->parts[0]);
    }
    if (next != end) lower_fail(l, WEFT_TYPE_ERROR, "expected a conversion in the format for each argument");
    flush(&p);
    return value_none(l);
}

// A GPU prints each call in one piece, so the word takes the end of the line with it where it can.
static void put_word_if(printout *p, ir_node *condition, const char *word) {
    flush(p);
    ir_open(p->l->b, false);
    ir_printf(p->l->b, word, NULL, 0);
    ir_close_when(p->l->b, condition);
}

static void put_scalar(printout *p, ir_node *x) {
    char for_integer = scalar_is_signed(x->type) ? 'd' : 'u';
    put_number(p, "", scalar_is_float(x->type) ? 'g' : for_integer, x);
}

static const char *before_component(const weft_type *type, int i) {
    if (type->kind == WEFT_TYPE_TRANSFORM && i == 0) return "(";
    if (type->kind == WEFT_TYPE_TRANSFORM && i == 3) return ") (";
    if (i == 0) return "";
    bool starts_row = type->kind == WEFT_TYPE_MATRIX && i % type->columns == 0;
    return starts_row ? " \n" : " ";
}

static const char *after_components(const weft_type *type) {
    if (type->kind == WEFT_TYPE_TRANSFORM) return ")";
    return type->kind == WEFT_TYPE_VECTOR || type->kind == WEFT_TYPE_MATRIX ? " " : "";
}

static void put_value(printout *p, const weft_type *type, ir_node *const *parts, const char *ending) {
    if (type == weft_type_scalar(WEFT_BOOL)) {
        put_word_if(p, parts[0], arena_format(p->l->arena, "True%s", ending));
        put_word_if(p, ir_unary(p->l->b, IR_NOT, parts[0]), arena_format(p->l->arena, "False%s", ending));
        return;
    }
    if (type_is_numeric(type)) {
        for (int i = 0; i < type_leaf_count(type); i++) {
            put_plain(p, before_component(type, i));
            put_scalar(p, parts[i]);
        }
        put_plain(p, after_components(type));
    } else {
        put_plain(p, type->name);
        put_plain(p, type->ndim ? "(shape=" : "(");
        for (int i = 0; i < type->ndim; i++) {
            put_plain(p, i ? "x" : "");
            put_scalar(p, parts[array_extent_leaf(i)]);
        }
        for (int i = 0; i < type->field_count; parts += type_leaf_count(type->fields[i++].type)) {
            put_plain(p, arena_format(p->l->arena, "%s%s=", i ? ", " : "", type->fields[i].name));
            put_value(p, type->fields[i].type, parts, "");
        }
        put_plain(p, ")");
    }
    put_plain(p, ending);
}

void print_value(const lowering *l, const value *v, const char *ending) {
    printout p = {l, {.arena = l->arena}, {0}};
    put_value(&p, v->type, v->parts, ending);
    flush(&p);
}

const value *lower_print(lowering *l, call *c) {
    const value *v = c->arguments.count == 1 ? c->arguments.items[0].value : NULL;
    if (!v || (v->kind != VALUE_DATA && !value_is(v, WEFT_VALUE_STRING))) return NULL;
    printout p = {l, {.arena = l->arena}, {0}};
    if (v->kind == VALUE_DATA)
        put_value(&p, v->type, v->parts, "\n");
    else
        put_plain(&p, arena_format(l->arena, "%s\n", v->known.text));
    flush(&p);
    return value_none(l);
}
