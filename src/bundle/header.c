// Writes the typed header of a kernel file. docs/c.md shows one.
#include "weft/header.h"

#include "bundle/c_names.h"
#include "bundle/signatures.h"
#include "compiler/files/files.h"
#include "compiler/jets.h"

#include <inttypes.h>

typedef struct writer {
    arena arena;
    weft_module *module;
    const char *prefix;
    const char *set; // the name of the struct that has the kernels
    name_map globals, members;
    name_map declared; // the C name of each type so far, and of its struct of arrays
    text types, set_members, openings, closings, launches;
    char *result;
} writer;

static const struct {
    const char *field, *parameter, *maker;
} scalars[WEFT_SCALAR_COUNT] = {
    [WEFT_BOOL] = {"bool", "bool", "bool"},           [WEFT_INT8] = {"int8_t", "int8_t", "i8"},
    [WEFT_UINT8] = {"uint8_t", "uint8_t", "u8"},      [WEFT_INT16] = {"int16_t", "int16_t", "i16"},
    [WEFT_UINT16] = {"uint16_t", "uint16_t", "u16"},  [WEFT_INT32] = {"int32_t", "int32_t", "i32"},
    [WEFT_UINT32] = {"uint32_t", "uint32_t", "u32"},  [WEFT_INT64] = {"int64_t", "int64_t", "i64"},
    [WEFT_UINT64] = {"uint64_t", "uint64_t", "u64"},  [WEFT_FLOAT16] = {"weft_half", "float", "f16"},
    [WEFT_BFLOAT16] = {"weft_half", "float", "bf16"}, [WEFT_FLOAT32] = {"float", "float", "f32"},
    [WEFT_FLOAT64] = {"double", "double", "f64"},
};

static const char *global_name(writer *w, const char *name) {
    return c_name(&w->arena, &w->globals, NULL, arena_format(&w->arena, "%s_%s", w->prefix, name));
}

// ---- Types

static const char *c_type(writer *w, const weft_type *type);

static const char *struct_fields(writer *w, const weft_type *type, const char *name, text *checks) {
    text fields = {&w->arena};
    name_map scope = {0};
    for (const weft_field *f = type->fields; f < type->fields + type->field_count; f++) {
        const char *of_field = c_type(w, f->type), *field = c_name(&w->arena, &scope, &w->globals, f->name);
        text_printf(&fields, "    %s %s;\n", of_field, field);
        text_printf(checks, "WEFT_CHECK_LAYOUT(offsetof(%s, %s) == %zu);\n", name, field, f->offset_bytes);
    }
    return type->field_count ? fields.chars : "    char unused;\n";
}

static const char *components(writer *w, const weft_type *type) {
    const char *scalar = scalars[type->scalar].field;
    if (type->kind == WEFT_TYPE_MATRIX)
        return arena_format(&w->arena, "    %s m[%d][%d];\n", scalar, type->rows, type->columns);
    if (type->kind == WEFT_TYPE_TRANSFORM) return arena_format(&w->arena, "    %s p[3], q[4];\n", scalar);
    if (type->rows > 4) return arena_format(&w->arena, "    %s v[%d];\n", scalar, type->rows);
    return arena_format(&w->arena, "    %s %.*s;\n", scalar, 3 * type->rows - 2, "x, y, z, w");
}

// Declares it first, if need be.
static const char *c_type(writer *w, const weft_type *type) {
    if (type->kind == WEFT_TYPE_SCALAR) return scalars[type->scalar].field;
    if (type->element) c_type(w, type->element);
    if (type->kind == WEFT_TYPE_ARRAY) return "weft_array_field";
    const char *key = arena_format(&w->arena, "%p", (const void *)type),
               *name = name_map_get(&w->declared, key);
    if (name) return name;
    name = global_name(w, type->name);
    name_map_set(&w->arena, &w->declared, key, (void *)name);
    text checks = {&w->arena};
    const char *members =
        type->kind == WEFT_TYPE_STRUCT ? struct_fields(w, type, name, &checks) : components(w, type);
    if (type->size_bytes)
        text_printf(&checks, "WEFT_CHECK_LAYOUT(sizeof(%s) == %zu);\n", name, type->size_bytes);
    text_printf(&w->types, "typedef struct %s {\n%s} %s;\n%s\n", name, members, name, text_chars(&checks));
    return name;
}

typedef LIST(const char *) name_list;

// In the order of a weft_arg's `arrays`.
static void name_arrays(writer *w, const weft_type *type, const char *path, name_map *scope, name_list *out) {
    if (type->kind == WEFT_TYPE_ARRAY) PUSH(&w->arena, *out, c_name(&w->arena, scope, NULL, path));
    for (int i = 0; type->kind == WEFT_TYPE_STRUCT && i < type->field_count; i++)
        name_arrays(w, type->fields[i].type,
                    arena_format(&w->arena, "%s%s%s", path, *path ? "_" : "", type->fields[i].name), scope,
                    out);
}

// A struct with a pointer for each array of a struct argument.
static const char *arrays_type(writer *w, const weft_type *type, name_list *out_fields) {
    name_arrays(w, type, "", &(name_map){0}, out_fields);
    const char *key = arena_format(&w->arena, "%p arrays", (const void *)type),
               *name = name_map_get(&w->declared, key);
    if (name) return name;
    name = global_name(w, arena_format(&w->arena, "%s_arrays", type->name));
    name_map_set(&w->arena, &w->declared, key, (void *)name);
    text_printf(&w->types, "typedef struct %s {\n", name);
    FOR_EACH(field, *out_fields) text_printf(&w->types, "    weft_array *%s;\n", *field);
    text_printf(&w->types, "} %s;\n\n", name);
    return name;
}

static void add_struct(writer *w, const char *name, const weft_type *type) {
    c_type(w, type);
    const char *member = c_name(&w->arena, &w->members, NULL, arena_format(&w->arena, "%s_type", name));
    text_printf(&w->set_members, "    const weft_type *%s;\n", member);
    text_printf(&w->openings,
                "    if (status == WEFT_OK) status = weft_module_typed_struct(module, %s, 0x%" PRIx64
                "ull, &out->%s);\n",
                c_string(&w->arena, name), signature_of_type(type), member);
}

// ---- Launch functions

typedef struct launch_function {
    name_map locals;
    text parameters, statements, args;
} launch_function;

// An indexed array or a texture, which has a maker of its own.
static bool has_own_maker(const weft_type *type) {
    weft_value builtin;
    return type->layout != WEFT_LAYOUT_STRIDED ||
           (type->kind == WEFT_TYPE_STRUCT && weft_language_lookup(type->name, &builtin) == WEFT_OK &&
            builtin.type == type);
}

static const char *local_name(writer *w, launch_function *f, const char *name, const char *ending) {
    return c_name(&w->arena, &f->locals, &w->globals, arena_format(&w->arena, "%s%s", name, ending));
}

// Returns the name of the list that the argument takes.
static const char *add_arrays(writer *w, launch_function *f, const weft_parameter *p) {
    name_list fields = {0};
    const char *type = arrays_type(w, p->type, &fields), *given = local_name(w, f, p->name, "_arrays"),
               *list = local_name(w, f, p->name, "_list");
    text_printf(&f->parameters, ",\n    %s %s", type, given);
    text_printf(&f->statements, "    weft_array *%s[] = {", list);
    FOR_EACH(field, fields)
        text_printf(&f->statements, "%s%s.%s", field == fields.items ? "" : ", ", given, *field);
    text_put(&f->statements, "};\n");
    return list;
}

static void add_parameter(writer *w, launch_function *f, const weft_parameter *p, int index) {
    const weft_type *type = p->type;
    const char *of_value = has_own_maker(type) ? NULL : c_type(w, type),
               *name = local_name(w, f, p->name, "");
    if (!of_value) {
        text_printf(&f->parameters, ",\n    weft_arg %s", name);
        text_printf(&f->args, "        %s,\n", name);
    } else if (type->kind == WEFT_TYPE_ARRAY) {
        text_printf(&f->parameters, ",\n    weft_array *%s", name);
        text_printf(&f->args, "        weft_arg_array(%s),\n", name);
    } else if (type->kind == WEFT_TYPE_SCALAR) {
        text_printf(&f->parameters, ",\n    %s %s", scalars[type->scalar].parameter, name);
        text_printf(&f->args, "        weft_arg_%s(%s),\n", scalars[type->scalar].maker, name);
    } else {
        text_printf(&f->parameters, ",\n    %s %s", of_value, name);
        text_printf(&f->args,
                    "        weft_arg_sized(weft_kernel_parameter(launch.kernel, %d)->type, &%s, %zu, %s),\n",
                    index, name, type->size_bytes, type->array_count ? add_arrays(w, f, p) : "NULL");
    }
}

static void add_kernel(writer *w, const char *name_in_file, const char *name, const weft_kernel *kernel) {
    arena *a = &w->arena;
    const char *member = c_name(a, &w->members, NULL, name), *function = global_name(w, name);
    text_printf(&w->set_members, "    weft_kernel *%s;\n", member);
    text_printf(&w->openings,
                "    if (status == WEFT_OK) status = weft_module_typed_kernel(module, %s, 0x%" PRIx64
                "ull, &out->%s);\n",
                c_string(a, name_in_file), signature_of_kernel(kernel), member);
    text_printf(&w->closings, "    weft_kernel_release(loaded->%s);\n", member);

    launch_function f = {.parameters = {a}, .statements = {a}, .args = {a}};
    static const char *const own_locals[] = {"loaded", "launch", "args"};
    for (size_t i = 0; i < COUNT_OF(own_locals); i++) name_map_set(a, &f.locals, own_locals[i], &f);
    int count = weft_kernel_parameter_count(kernel);
    for (int i = 0; i < count; i++) add_parameter(w, &f, weft_kernel_parameter(kernel, i), i);
    text_printf(&w->launches,
                "WEFT_GENERATED weft_status %s(\n    const %s *loaded,\n    weft_launch_desc launch%s) {\n"
                "    launch.kernel = loaded ? loaded->%s : NULL;\n"
                "    if (!launch.kernel) return weft_fail(WEFT_INVALID_ARGUMENT, \"%s: the kernels are not "
                "open\");\n%s",
                function, w->set, text_chars(&f.parameters), member, function, text_chars(&f.statements));
    if (count)
        text_printf(&w->launches, "    weft_arg args[] = {\n%s    };\n    launch.args = args;\n",
                    f.args.chars);
    text_printf(&w->launches, "    launch.arg_count = %d;\n    return weft_launch(&launch);\n}\n\n", count);
}

// The name of a generic kernel, and then that of each type that its parameters were left open for.
static const char *name_overload(writer *w, const char *name, const weft_kernel *generic,
                                 parameter_types types) {
    text whole = {&w->arena};
    text_put(&whole, name);
    const weft_type *previous = NULL;
    for (int i = 0; i < weft_kernel_parameter_count(generic); i++) {
        const weft_type *type = types[i]->element ? types[i]->element : types[i];
        if (!weft_kernel_parameter(generic, i)->type->is_generic || type == previous) continue;
        text_printf(&whole, "_%s", type->name);
        previous = type;
    }
    return whole.chars;
}

static void release_kernel(void *kernel) { weft_kernel_release(kernel); }

static void add_kernels(writer *w, const char *name) {
    weft_kernel *kernel, *overload;
    arena_check(&w->arena, weft_module_kernel(w->module, name, &kernel));
    arena_defer(&w->arena, release_kernel, kernel);
    if (!weft_kernel_is_generic(kernel)) {
        add_kernel(w, name, name, kernel);
        return;
    }
    FOR_EACH(types, ((const binding *)name_map_get(&w->module->top->bindings, name))->overloads) {
        arena_check(&w->arena,
                    weft_kernel_specialize(kernel, *types, weft_kernel_parameter_count(kernel), &overload));
        add_kernel(w, name, name_overload(w, name, kernel, *types), overload);
    }
}

// ---- The whole

// Its arguments are the prefix, the name of the set, and the texts of the writer in their order.
#define OUTLINE                                                                                              \
    "// The structs and kernels of a kernel file. `weft header` has written this, so do not edit it.\n"      \
    "#ifndef WEFT_HEADER_OF_%1$s\n#define WEFT_HEADER_OF_%1$s\n\n#include <weft/weft.h>\n\n%3$s"             \
    "typedef struct %2$s {\n%4$s} %2$s;\n\n"                                                                 \
    "static inline void %1$s_close(%2$s *loaded) {\n%6$s    memset(loaded, 0, sizeof *loaded);\n}\n\n"       \
    "// The kernels keep the module alive.\n"                                                                \
    "WEFT_GENERATED weft_status %1$s_open(weft_module *module, %2$s *out) {\n"                               \
    "    weft_status status = WEFT_OK;\n    memset(out, 0, sizeof *out);\n%5$s"                              \
    "    if (status != WEFT_OK) %1$s_close(out);\n    return status;\n}\n\n"                                 \
    "// For a program that has the source from `weft build --embed`.\n"                                      \
    "WEFT_EXTERN const char %1$s_bundle[];\nWEFT_EXTERN const size_t %1$s_bundle_bytes;\n"                   \
    "WEFT_GENERATED weft_status %1$s_open_embedded(%2$s *out) {\n"                                           \
    "    weft_module *module;\n    memset(out, 0, sizeof *out);\n"                                           \
    "    weft_status status = weft_bundle_parse(\"%1$s\", %1$s_bundle, %1$s_bundle_bytes, &module);\n"       \
    "    if (status == WEFT_OK) status = %1$s_open(module, out);\n"                                          \
    "    weft_module_release(module);\n    return status;\n}\n\n%7$s#endif\n"

static const char *stem_of(arena *a, const char *path) {
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    return arena_text(a, name, strcspn(name, "."));
}

static void write_header(void *context) {
    static const char *const own_names[] = {"open", "open_embedded", "close", "bundle", "bundle_bytes"};
    writer *w = context;
    arena *a = &w->arena;
    const file_scope *top = w->module->top;
    if (!w->prefix) w->prefix = stem_of(a, top->path);
    arena_check(a, check_prefix(w->prefix));
    w->set = global_name(w, "kernels");
    for (size_t i = 0; i < COUNT_OF(own_names); i++) global_name(w, own_names[i]);
    FOR_EACH(name, top->names) {
        const weft_value *value = &((const binding *)name_map_get(&top->bindings, *name))->value;
        if (value->kind == WEFT_VALUE_TYPE && value->type->kind == WEFT_TYPE_STRUCT &&
            !has_own_maker(value->type) && !type_is_jet_space(value->type))
            add_struct(w, *name, value->type);
    }
    FOR_EACH(name, w->module->kernel_names) add_kernels(w, *name);
    if (!w->set_members.length)
        arena_throw(a, FAIL(WEFT_NAME_ERROR,
                            "'%s' has no struct, and no kernel with concrete types; give a generic one types "
                            "with wp.overload",
                            top->path));
    w->result =
        strdup(arena_format(a, OUTLINE, w->prefix, w->set, text_chars(&w->types), w->set_members.chars,
                            w->openings.chars, text_chars(&w->closings), text_chars(&w->launches)));
    if (!w->result) arena_throw(a, OUT_OF_MEMORY());
}

weft_status weft_module_header(weft_module *module, const char *prefix, char **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(module);
    writer w = {.module = module, .prefix = prefix};
    w.types = w.set_members = w.openings = w.closings = w.launches = (text){&w.arena};
    weft_status status = arena_catch(&w.arena, write_header, &w);
    arena_free(&w.arena);
    *out = w.result;
    return status;
}
