// The language's own names: intrinsics, types, constants, and what the library defines.
#include "compiler/lower/builtins/intrinsics.h"
#include "compiler/lower/values.h"

#include <ctype.h>
#include <math.h>

static const struct {
    const char *name;
    double value;
} constants[] = {
    {"e", M_E},        {"log2e", M_LOG2E},          {"log10e", M_LOG10E}, {"ln2", M_LN2},
    {"ln10", M_LN10},  {"phi", 1.6180339887498949}, {"pi", M_PI},         {"half_pi", M_PI_2},
    {"tau", 2 * M_PI}, {"inf", INFINITY},           {"nan", NAN},
};

static bool is_spelled(const char *name, const char *lower_case) {
    size_t i = 0;
    while (lower_case[i] && name[i] == toupper(lower_case[i])) i++;
    return same_text(name, lower_case) || (!name[i] && !lower_case[i]);
}

static weft_value built_in_value(const char *name) {
    if (intrinsic_expects(name)) return (weft_value){.kind = WEFT_VALUE_BUILTIN, .text = name};
    const weft_type *type = weft_type_named(name);
    if (type) return (weft_value){.kind = WEFT_VALUE_TYPE, .type = type};
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        if (is_spelled(name, constants[i].name))
            return (weft_value){.kind = WEFT_VALUE_FLOAT, .real = constants[i].value};
    }
    return (weft_value){0};
}

static bool is_struct(const weft_value *v) {
    return v->kind == WEFT_VALUE_TYPE && v->type->kind == WEFT_TYPE_STRUCT;
}

weft_status weft_language_lookup(const char *name, weft_value *out) {
    REQUIRE(out);
    *out = (weft_value){0};
    REQUIRE(name);
    *out = built_in_value(name);
    if (out->kind != WEFT_VALUE_UNDEFINED || *name == '_') return WEFT_OK;
    weft_value found;
    WEFT_TRY(library_value(name, &found));
    if (found.function) *out = (weft_value){.kind = WEFT_VALUE_BUILTIN, .text = found.function->name};
    if (is_struct(&found)) *out = (weft_value){.kind = WEFT_VALUE_TYPE, .type = found.type};
    return WEFT_OK;
}

weft_value language_value(arena *a, const char *name) {
    weft_value found;
    arena_check(a, weft_language_lookup(name, &found));
    return found;
}

// ---- The listing

static void list_default(text *t, const weft_value *v) {
    switch (v->kind) {
    case WEFT_VALUE_UNDEFINED: break;
    case WEFT_VALUE_NONE: text_put(t, " = None"); break;
    case WEFT_VALUE_BOOL: text_put(t, v->integer ? " = True" : " = False"); break;
    case WEFT_VALUE_INT: text_printf(t, " = %lld", (long long)v->integer); break;
    case WEFT_VALUE_FLOAT: text_printf(t, " = %g", v->real); break;
    default: text_put(t, " = ...");
    }
}

static void list_overloads(text *t, const char *name, const weft_function *f) {
    if (f->overloads) list_overloads(t, name, f->overloads);
    text_printf(t, "function %s(", name);
    for (int i = 0; i < f->parameter_count; i++) {
        const weft_parameter *p = &f->parameters[i];
        text_printf(t, "%s%s: %s", i ? ", " : "", p->name,
                    p->tuple.items ? tuple_name(t->arena, p->tuple) : p->type->name);
        list_default(t, &p->default_value);
    }
    text_put(t, ")\n");
}

static void list_fields(text *t, const char *name, const weft_type *type) {
    text_printf(t, "struct %s(", name);
    for (int i = 0, listed = 0; i < type->field_count; i++) {
        const weft_field *field = &type->fields[i];
        if (*field->name != '_')
            text_printf(t, "%s%s: %s", listed++ ? ", " : "", field->name, field->type->name);
    }
    text_put(t, ")\n");
}

static void list_language(void *context) {
    text *t = context;
    for (size_t i = 0; i < COUNT_OF(constants); i++) text_printf(t, "constant %s\n", constants[i].name);
    type_list_names(t);
    list_intrinsics(t);
    for (int i = 0;; i++) {
        const char *name;
        weft_value found;
        arena_check(t->arena, library_name(i, &name));
        if (!name) return;
        if (*name == '_') continue;
        arena_check(t->arena, library_value(name, &found));
        if (found.function) list_overloads(t, name, found.function);
        if (is_struct(&found)) list_fields(t, name, found.type);
    }
}

weft_status weft_language_listing(char **out) {
    REQUIRE(out);
    *out = NULL;
    arena a = {0};
    text t = {.arena = &a};
    weft_status status = arena_catch(&a, list_language, &t);
    if (status == WEFT_OK && !(*out = strdup(t.chars))) status = OUT_OF_MEMORY();
    arena_free(&a);
    return status;
}
