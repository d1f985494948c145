// The host for kernel files: it stands in for Python at a file's top level.
#ifndef WEFT_COMPILER_FILES_FILES_H
#define WEFT_COMPILER_FILES_FILES_H

#include "compiler/function.h"
#include "weft/module.h"

// What a top-level name is bound to: a value, or the error that computing it gave.
typedef struct binding {
    weft_value value;
    weft_status status;
    const char *error;
    bool is_kernel;
    weft_kernel_options options;
} binding;

typedef struct file_scope {
    weft_module *module;
    const char *path;
    name_map bindings;
    LIST(const char *) names;
} file_scope;

// A file and those that it imports. It does not change once loaded.
struct weft_module {
    refcount references;
    arena arena;
    bool is_library;
    file_scope *top;
    name_map scopes; // by path
};

// The `object` of a value.
typedef struct file_object {
    const char *python_name; // of something in Python that is known by name alone: "math", "weft.kernel"
    file_scope *scope;       // of an imported kernel file
    LIST(weft_value) items;  // of a tuple
    arena *owned;            // of a result that was computed after loading, and is freed on release
} file_object;

extern const weft_host file_host;

typedef struct evaluator {
    arena *arena;
    const file_scope *scope;
    const weft_binding *locals;
    int local_count;
} evaluator;

// Evaluates an expression as Python would. Throws for what only Python can evaluate.
weft_value file_evaluate(const evaluator *e, const ast *node);
const weft_type *file_evaluate_type(const evaluator *e, const ast *node);
// WEFT_VALUE_UNDEFINED if there is none.
weft_value file_attribute(arena *a, const weft_value *base, const char *name);
weft_value file_python_object(arena *a, const char *python_name);
bool file_value_is(const weft_value *v, const char *python_name);

// ---- module.c and definitions.c

binding *bind_name(file_scope *scope, const char *name, weft_value value);
evaluator evaluator_of(const file_scope *scope);
void destroy_module(void *owner);
// Runs a `def` or a `class`.
void run_definition(file_scope *scope, ast *node);

// The kernel called `name`.
weft_status module_find_kernel(const weft_module *module, const char *name, const binding **out);

#endif
