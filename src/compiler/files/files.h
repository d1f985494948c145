// The host for kernel files: it stands in for Python at a file's top level.
#ifndef WEFT_COMPILER_FILES_FILES_H
#define WEFT_COMPILER_FILES_FILES_H

#include "base/files.h"
#include "compiler/function.h"
#include "weft/module.h"

typedef LIST(weft_binding) binding_list;

// A type for each parameter of a kernel.
typedef const weft_type *const *parameter_types;

// What a top-level name is bound to: a value, or the error that computing it gave.
typedef struct binding {
    weft_value value;
    weft_status status;
    const char *error;
    bool is_kernel, is_spoiled_kernel;
    binding_list own_options;        // of its decorator
    weft_kernel_options options;     // with those of its file, once that has been read
    parameter_types types;           // of a kernel that `wp.overload` has given
    LIST(parameter_types) overloads; // that a generic kernel has been given
    const char *overload_error;      // if one of those could not be read
} binding;

typedef struct file_scope {
    weft_module *module;
    const char *path;
    name_map bindings;
    LIST(const char *) names;
    binding_list config, options; // from `wp.config` and `wp.set_module_options`
    const char *options_error;    // if one of those could not be read
} file_scope;

typedef struct module_file {
    const char *path;
    blob contents; // as stored
} module_file;

// A file and those that it imports. It does not change once loaded.
struct weft_module {
    refcount references;
    arena arena;
    bool is_library;
    file_scope *top;
    name_map scopes;         // by path
    LIST(module_file) files; // the first is that of `top`
    bool is_sealed;          // it has no files but those that it was given
    LIST(const char *) kernel_names;
    LIST(int) bundled_archs; // for which its bundle has code
    name_map unread_names;   // of the library's core: what the rest defines
};

// The `object` of a value.
typedef struct file_object {
    const char *python_name; // of something in Python that is known by name alone: "math", "weft.kernel"
    file_scope *scope;       // of an imported kernel file, or of an enum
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
// A type. That of a local array has the text "weft.fixedarray".
weft_value file_evaluate_annotation(const evaluator *e, const ast *node);
// WEFT_VALUE_UNDEFINED if there is none.
weft_value file_attribute(arena *a, const weft_value *base, const char *name);
weft_value file_python_object(arena *a, const char *python_name);
bool file_value_is(const weft_value *v, const char *python_name);

// ---- module.c and definitions.c

binding *bind_name(file_scope *scope, const char *name, weft_value value);
evaluator evaluator_of(const file_scope *scope);
void destroy_module(void *owner);
// A sealed module of copies of the files.
weft_status module_from_files(const module_file *files, int count, weft_module **out);
weft_status module_from_library(bool only_core, weft_module **out);
// Runs the top level of a file in the scope.
void read_text(file_scope *scope, const char *name, const char *chars, size_t size_bytes);
weft_parameter read_parameter(const evaluator *e, const ast *written);
// Runs a `def` or a `class`.
void run_definition(file_scope *scope, ast *node);

// ---- overloads.c

// Whether the statement is a use of `wp.overload` on a kernel, which it then runs.
bool run_overload(file_scope *scope, const ast *statement);

// ---- library.c

void read_library(weft_module *module, bool only_core);

// ---- encoding.c

// The contents of a Python file as UTF-8, by its coding line. New memory is the arena's.
blob file_decode(arena *a, const char *path, blob contents);

// ---- options.c

// Adds the keyword arguments of a kernel's decorator to `out`.
void read_options(const evaluator *e, const ast_list *written, binding_list *out);
// Whether `node` is `wp.<name>`.
bool is_in_weft(const file_scope *scope, const ast *node, const char *name);
// Whether the statement is `wp.set_module_options(...)` or `wp.config.name = ...`, which it then runs.
bool run_setting(file_scope *scope, const ast *statement);
// Gives the kernels of a file their options, at its end.
void settle_options(const file_scope *scope);

// The kernel called `name`.
weft_status module_find_kernel(const weft_module *module, const char *name, const binding **out);

#endif
