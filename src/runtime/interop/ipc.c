// Arrays that processes share.
#include "backend/sharing.h"
#include "runtime/arrays/array.h"

static const char *why_not_shared(const weft_array *array) {
    const buffer *memory = array->buffer;
    if (device_is_host(memory->device)) return "is on the CPU";
    if (!array->info.size) return "is empty";
    if (!memory->data || memory->allocator) return "has memory that Weft did not allocate";
    if (memory->kind == WEFT_MEMORY_POOLED) return "comes from a memory pool; make it with the pool off";
    if (memory->kind != WEFT_MEMORY_DEVICE) return "has managed memory";
    return array->info.data == memory->data ? NULL : "is a view that starts inside another";
}

weft_status weft_array_ipc_handle(const weft_array *array, weft_ipc_handle *out) {
    REQUIRE(array);
    REQUIRE(out);
    const char *reason = why_not_shared(array);
    if (reason) return FAIL(WEFT_MISMATCH, "the array has no IPC handle, because it %s", reason);
    weft_device *device = array->info.device;
    WEFT_TRY(require_ipc(&device));
    return device->backend->sharing->export_memory(device, array->info.data, out);
}

weft_status weft_array_open_ipc(const weft_ipc_handle *handle, const weft_array_desc *desc,
                                const int64_t *strides_bytes, weft_array **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(handle);
    REQUIRE(desc);
    weft_foreign_memory memory;
    size_t size_bytes;
    weft_array *array;
    weft_device *device = desc->device;
    WEFT_TRY(require_ipc(&device));
    WEFT_TRY(device->backend->sharing->open_memory(device, handle, &memory, &size_bytes));
    memory.strides_bytes = strides_bytes;
    weft_array_desc opened = *desc;
    opened.memory = WEFT_MEMORY_DEVICE;
    WEFT_TRY(weft_array_wrap(&opened, &memory, &array));
    array->buffer->has_unordered_uses = true; // closing it waits for no stream
    if (!array->info.size || (array->low == (uintptr_t)memory.data && array->extent_bytes <= size_bytes)) {
        *out = array;
        return WEFT_OK;
    }
    shape_text shape = describe_shape(array->info.ndim, array->info.shape);
    weft_array_release(array);
    return FAIL(WEFT_INVALID_ARGUMENT,
                "an array of %s with shape %s reaches outside the %zu bytes of the handle", desc->type->name,
                shape.chars, size_bytes);
}
