// Kernel files: Python files of constants, structs, functions and kernels, read without Python.
#ifndef WEFT_MODULE_H
#define WEFT_MODULE_H

#include "weft/kernel.h"

typedef struct weft_module weft_module;

// Reads the top level of a file, and of the files beside it that it imports. Statements that only Python can
// run are passed over; using a name that one of them binds is an error.
WEFT_CHECKED weft_status weft_module_load(const char *path, weft_module **out);

// The same for text in memory. `name` stands for the path in messages and imports.
WEFT_CHECKED weft_status weft_module_parse(const char *name, const char *text, weft_module **out);

// Kernels keep their module alive.
WEFT_API void weft_module_release(weft_module *module);

// The kernels of the file in their order, those with errors too; NULL past the last.
WEFT_API const char *weft_module_kernel_name(const weft_module *module, int index);

// The paths of the file and of those that it imports; NULL past the last.
WEFT_API const char *weft_module_file(const weft_module *module, int index);

// Makes a kernel of the `@wp.kernel` called `name`.
WEFT_CHECKED weft_status weft_module_kernel(weft_module *module, const char *name, weft_kernel **out);

// A constant, type or function of the file. The value's pointers are valid as long as the module.
WEFT_CHECKED weft_status weft_module_value(weft_module *module, const char *name, weft_value *out);

#endif
