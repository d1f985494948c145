// A function of the kernel language: its signature, its syntax tree, and the scope of its free names.
#ifndef WEFT_COMPILER_FUNCTION_H
#define WEFT_COMPILER_FUNCTION_H

#include "compiler/syntax/ast.h"

struct weft_function {
    refcount own_references;
    refcount *references; // the functions of a kernel file share its count, since they refer to each other
    void (*destroy)(void *owner);
    void *owner;
    arena arena;
    arena *storage; // that one, or its file's

    const char *name;
    ast *def;
    struct late_body
        *late_body; // if `def` has none: it is parsed on first use, for all copies of the function
    weft_parameter *parameters;
    int parameter_count;
    const weft_type *result;
    weft_tuple result_tuple;
    bool result_is_local;
    weft_function *overloads;
    const weft_host *host;
    void *scope;
    bool is_builtin;
    bool is_method;      // its first parameter is `self`, with no annotation
    bool advances_query; // see library/patterns.weft
    weft_inlining inlining;
    weft_snippets snippets;
    weft_function *rules[WEFT_RULE_COUNT];
};

// Fills in `f`, in `a`, from `desc` and its parsed definition. It takes no references.
void function_define(arena *a, weft_function *f, const weft_function_desc *desc, ast *def);
// Throws through `a`.
const ast_list *function_body(arena *a, const weft_function *f);
// Whether a value of a caller or a host has the fields that its kind needs.
weft_status check_value(const weft_value *v);

// "tuple(float32, vec3f)"
const char *tuple_name(arena *a, weft_tuple tuple);
// "name(a: float32, b: vec3f)"
const char *function_signature(arena *a, const weft_function *f);

// What weft_language_lookup gives. Throws.
weft_value language_value(arena *a, const char *name);
// The library's names in their order; NULL past the last.
weft_status library_name(int index, const char **out);
// What the library binds the name to, if anything.
weft_status library_value(const char *name, weft_value *out);
// The overloads of the builtin `name` that are written in the kernel language, or NULL.
weft_status library_find(const char *name, weft_function **out);

#endif
