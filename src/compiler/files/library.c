// The builtins that are written in the kernel language.
//
// Most kernels need only its core, so the rest is read when a name that it defines is first asked for. That
// reads the core again, and neither copy ever changes.
#include "compiler/files/files.h"

static bool is_in_core(const char *file_name) {
    static const char *const core[] = {"patterns.weft", "matrix.weft",    "quaternion.weft", "runtime.weft",
                                       "scalar.weft",   "transform.weft", "utility.weft",    "vector.weft"};
    for (size_t i = 0; i < COUNT_OF(core); i++) {
        if (same_text(core[i], file_name)) return true;
    }
    return false;
}

// A top-level statement starts with the name that it binds, or with `def` or `class` and then that name.
static void note_names(weft_module *module, const char *line) {
    for (; *line; line = strchr(line, '\n') + 1) {
        if (strchr(" \n#@)", *line)) continue;
        bool is_definition = strncmp(line, "def ", 4) == 0 || strncmp(line, "class ", 6) == 0;
        const char *name = is_definition ? strchr(line, ' ') + 1 : line;
        name_map_set(&module->arena, &module->unread_names,
                     arena_text(&module->arena, name, strcspn(name, "(: ")), module);
    }
}

void read_library(weft_module *module, bool only_core) {
    for (const embedded_file *file = embedded_files; file->name; file++) {
        if (!strstr(file->name, ".weft")) continue;
        if (only_core && !is_in_core(file->name))
            note_names(module, file->text);
        else
            read_text(module->top, file->name, file->text, strlen(file->text));
    }
}

// Threads that race to read it agree on one copy.
static weft_status library_scope(bool only_core, const file_scope **out) {
    static _Atomic(weft_module *) copies[2];
    if (!copies[only_core]) {
        weft_module *loaded = NULL, *none = NULL;
        WEFT_TRY(module_from_library(only_core, &loaded));
        if (!atomic_compare_exchange_strong(&copies[only_core], &none, loaded)) destroy_module(loaded);
    }
    *out = copies[only_core]->top;
    return WEFT_OK;
}

weft_status library_name(int index, const char **out) {
    const file_scope *scope;
    WEFT_TRY(library_scope(false, &scope));
    *out = index < scope->names.count ? scope->names.items[index] : NULL;
    return WEFT_OK;
}

weft_status library_value(const char *name, weft_value *out) {
    const file_scope *scope;
    WEFT_TRY(library_scope(true, &scope));
    if (name_map_get(&scope->module->unread_names, name)) WEFT_TRY(library_scope(false, &scope));
    const binding *found = name_map_get(&scope->bindings, name);
    *out = found ? found->value : (weft_value){0};
    return WEFT_OK;
}

weft_status library_find(const char *name, weft_function **out) {
    weft_value found;
    WEFT_TRY(library_value(name, &found));
    *out = found.function;
    return WEFT_OK;
}
