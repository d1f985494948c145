// Temporary arrays of the libraries.
#ifndef WEFT_PRIMITIVES_SCRATCH_H
#define WEFT_PRIMITIVES_SCRATCH_H

#include "runtime/arrays/array.h"

static inline void release_held_array(weft_array **array) { weft_array_release(*array); }
// Declares a reference that is released at the end of the block.
#define HELD_ARRAY(name) __attribute__((cleanup(release_held_array))) weft_array *name = NULL

static inline void *data_or_null(const weft_array *array) { return array ? array->info.data : NULL; }

// Like a routine's own scratch, it comes from the pool of a GPU that has one, whatever allocator the caller's
// arrays use. `desc` names the device.
static inline weft_status scratch_array(weft_array_desc desc, weft_array **out) {
    desc.memory = desc.device->info.has_pool ? WEFT_MEMORY_POOLED : WEFT_MEMORY_UNKNOWN;
    return weft_array_create(&desc, out);
}

// Dense and uninitialized, with the type and shape of `like`.
static inline weft_status scratch_like(const weft_array *like, weft_device *device, weft_array **out) {
    weft_array_desc desc = {like->info.type, device, like->info.ndim, .uninitialized = true};
    memcpy(desc.shape, like->info.shape, sizeof desc.shape);
    return scratch_array(desc, out);
}

// Memory that someone else owns, as an array of uint8 that can be read or written.
static inline weft_status wrap_bytes(weft_device *device, const void *address, size_t size_bytes,
                                     weft_array **out) {
    return weft_array_wrap(&(weft_array_desc){weft_type_scalar(WEFT_UINT8), device, 1, {(int64_t)size_bytes}},
                           &(weft_foreign_memory){(void *)address}, out);
}

// Waits for the work so far, and copies the device's memory to the host. It cannot be captured.
static inline weft_status read_bytes(weft_device *device, const void *address, size_t size_bytes, void *out) {
    HELD_ARRAY(bytes);
    if (!size_bytes) return WEFT_OK;
    WEFT_TRY(wrap_bytes(device, address, size_bytes, &bytes));
    return weft_array_read(bytes, out, size_bytes);
}

#endif
