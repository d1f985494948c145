#include "bundle/signatures.h"

#include "bundle/format.h"
#include "compiler/files/files.h"
#include "weft/header.h"

static uint64_t mixed(uint64_t first, uint64_t second) {
    char bytes[2 * sizeof(uint64_t)];
    memcpy(bytes, &first, sizeof first);
    memcpy(bytes + sizeof first, &second, sizeof second);
    return bundle_checksum(bytes, sizeof bytes);
}

static uint64_t with_member(uint64_t sum, const char *name, const weft_type *type) {
    return mixed(mixed(sum, bundle_checksum(name, strlen(name))), signature_of_type(type));
}

uint64_t signature_of_type(const weft_type *type) {
    if (type->element)
        return mixed(mixed(signature_of_type(type->element), (uint64_t)type->ndim), type->layout);
    if (type->kind != WEFT_TYPE_STRUCT)
        return mixed(mixed(type->kind, type->scalar), mixed((uint64_t)type->rows, (uint64_t)type->columns));
    uint64_t sum = WEFT_TYPE_STRUCT;
    for (int i = 0; i < type->field_count; i++)
        sum = with_member(sum, type->fields[i].name, type->fields[i].type);
    return sum;
}

uint64_t signature_of_kernel(const weft_kernel *kernel) {
    uint64_t sum = 0;
    for (int i = 0; i < weft_kernel_parameter_count(kernel); i++)
        sum =
            with_member(sum, weft_kernel_parameter(kernel, i)->name, weft_kernel_parameter(kernel, i)->type);
    return sum;
}

static weft_status refuse_stale(const weft_module *module, const char *what, const char *name) {
    return FAIL(
        WEFT_MISMATCH,
        "%s '%s' in %s is not as it was when the program's header was written; run `weft header` again", what,
        name, module->top->path);
}

// NULL if it has none with that signature. `kernel` keeps the reference.
static weft_status find_overload(weft_kernel *kernel, const binding *found, uint64_t signature,
                                 weft_kernel **out) {
    *out = kernel;
    if (!weft_kernel_is_generic(kernel) && signature_of_kernel(kernel) == signature) return WEFT_OK;
    FOR_EACH(types, found->overloads) {
        if (!weft_kernel_is_generic(kernel)) break;
        WEFT_TRY(weft_kernel_specialize(kernel, *types, weft_kernel_parameter_count(kernel), out));
        if (signature_of_kernel(*out) == signature) return WEFT_OK;
    }
    *out = NULL;
    return WEFT_OK;
}

weft_status weft_module_typed_kernel(weft_module *module, const char *name, uint64_t signature,
                                     weft_kernel **out) {
    WEFT_TRY(weft_module_kernel(module, name, out));
    weft_kernel *kernel = *out, *overload;
    weft_status status =
        find_overload(kernel, name_map_get(&module->top->bindings, name), signature, &overload);
    *out = weft_kernel_retain(overload);
    weft_kernel_release(kernel);
    return status == WEFT_OK && !*out ? refuse_stale(module, "kernel", name) : status;
}

weft_status weft_module_typed_struct(weft_module *module, const char *name, uint64_t signature,
                                     const weft_type **out) {
    REQUIRE(out);
    *out = NULL;
    weft_value value;
    WEFT_TRY(weft_module_value(module, name, &value));
    if (value.kind != WEFT_VALUE_TYPE || signature_of_type(value.type) != signature)
        return refuse_stale(module, "struct", name);
    *out = value.type;
    return WEFT_OK;
}
