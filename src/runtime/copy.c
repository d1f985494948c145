// The one path by which array contents are copied and filled, for all layouts and devices.
#include "runtime/runtime.h"

#include <inttypes.h>

// Waits until the bytes have arrived, so that neither side is tied to the other's order of work.
static weft_status transfer(const weft_array *dest, const weft_array *source) {
    weft_device *from = source->info.device,
                *mover = dest->info.device->info.is_cuda ? dest->info.device : from;
    if (from != mover) WEFT_TRY(from->backend->synchronize(from));
    WEFT_TRY(mover->backend->transfer(mover, dest->view.data, source->view.data, source->extent_bytes));
    return mover->backend->synchronize(mover);
}

weft_status array_copy_values(const weft_array *dest, const weft_array *source) {
    weft_device *to = dest->info.device, *from = source->info.device;
    if (!dest->info.size || (to == from && views_equal(&dest->view, &source->view))) return WEFT_OK;
    if (to == from && !arrays_overlap(dest, source)) return to->backend->copy(to, &dest->view, &source->view);
    if (to != from && dest->info.is_contiguous && source->info.is_contiguous) return transfer(dest, source);

    // Each side is packed or unpacked on its own device.
    weft_array *packed = NULL;
    WEFT_TRY(array_create_like(source, source->info.is_contiguous ? to : from, &packed));
    weft_status status = array_copy_values(packed, source);
    if (status == WEFT_OK) status = array_copy_values(dest, packed);
    weft_array_release(packed);
    return status;
}

weft_status array_fill_values(const weft_array *dest, const void *value) {
    return dest->info.size ? dest->info.device->backend->fill(dest->info.device, &dest->view, value)
                           : WEFT_OK;
}

static weft_status check_writable(const weft_array *array) {
    return array->info.read_only ? FAIL(WEFT_MISMATCH, "the array is read-only") : WEFT_OK;
}

static weft_status copy_whole(weft_array *dest, weft_array *source) {
    WEFT_TRY(held_inherit(dest, source));
    array_count_write(dest);
    weft_tape *tape = recording_tape();
    if (tape) return tape_copy(tape, dest, source);
    WEFT_TRY(array_copy_values(dest, source));
    return dest->grad && source->grad && !dest->grad->info.read_only
               ? array_copy_values(dest->grad, source->grad)
               : WEFT_OK;
}

static weft_status range_view(weft_array *array, int64_t offset, int64_t count, const char *role,
                              weft_array **out) {
    const weft_array_info *info = &array->info;
    if (offset < 0 || count < 0 || count > info->size - offset) {
        return FAIL(WEFT_MISMATCH,
                    "cannot copy %" PRId64 " elements at offset %" PRId64 " of a %s that has %" PRId64, count,
                    offset, role, info->size);
    }
    int64_t stride = info->is_contiguous ? array->view.element_bytes : info->strides_bytes[0];
    view v = {(char *)((uintptr_t)info->data + (uintptr_t)(offset * stride)),
              array->view.element_bytes,
              1,
              {count},
              {stride}};
    return array_view(array, &v, out);
}

weft_status weft_array_copy(weft_array *dest, weft_array *source, const weft_copy_range *range) {
    REQUIRE(dest);
    REQUIRE(source);
    WEFT_TRY(check_writable(dest));
    const weft_array_info *to = &dest->info, *from = &source->info;
    if (to->type->size_bytes != from->type->size_bytes) {
        return FAIL(WEFT_MISMATCH, "cannot copy elements of %s into elements of %s, which have another size",
                    from->type->name, to->type->name);
    }
    weft_copy_range r = range ? *range : (weft_copy_range){0};
    bool is_whole = !r.dest_offset && !r.source_offset && (!r.count || r.count == from->size);
    if (is_whole && to->ndim == from->ndim && memcmp(to->shape, from->shape, sizeof to->shape) == 0)
        return copy_whole(dest, source);
    if ((!to->is_contiguous && to->ndim > 1) || (!from->is_contiguous && from->ndim > 1)) {
        return FAIL(WEFT_MISMATCH,
                    "a copy with a strided array of several dimensions needs equal shapes and no range, but "
                    "the shapes are %s and %s",
                    describe_shape(to->ndim, to->shape).chars, describe_shape(from->ndim, from->shape).chars);
    }
    int64_t count = r.count ? r.count : from->size;
    weft_array *dest_part = NULL, *source_part = NULL;
    weft_status status = range_view(source, r.source_offset, count, "source", &source_part);
    if (status == WEFT_OK) status = range_view(dest, r.dest_offset, count, "destination", &dest_part);
    if (status == WEFT_OK) status = copy_whole(dest_part, source_part);
    weft_array_release(dest_part);
    weft_array_release(source_part);
    return status;
}

weft_status weft_array_fill(weft_array *array, const void *value) {
    REQUIRE(array);
    WEFT_TRY(check_writable(array));
    array_count_write(array);
    weft_tape *tape = recording_tape();
    return tape ? tape_fill(tape, array, value) : array_fill_values(array, value);
}

// The caller's memory as an array that is shaped like `like`.
static weft_status wrap_host(const weft_array *like, void *data, size_t size_bytes, weft_array **out) {
    REQUIRE(like);
    if (size_bytes != (size_t)like->info.size * like->info.type->size_bytes) {
        return FAIL(WEFT_MISMATCH, "expected %zu bytes for %" PRId64 " elements of %s, but found %zu",
                    (size_t)like->info.size * like->info.type->size_bytes, like->info.size,
                    like->info.type->name, size_bytes);
    }
    weft_array_desc desc = {.type = like->info.type, .device = cpu_device(), .ndim = like->info.ndim};
    memcpy(desc.shape, like->info.shape, sizeof desc.shape);
    return weft_array_wrap(&desc, &(weft_foreign_memory){.data = data}, out);
}

weft_status weft_array_write(weft_array *array, const void *data, size_t size_bytes) {
    weft_array *host;
    WEFT_TRY(wrap_host(array, (void *)data, size_bytes, &host));
    weft_status status = weft_array_copy(array, host, NULL);
    weft_array_release(host);
    return status;
}

weft_status weft_array_read(weft_array *array, void *data, size_t size_bytes) {
    weft_array *host;
    WEFT_TRY(wrap_host(array, data, size_bytes, &host));
    weft_status status = array_copy_values(host, array);
    weft_array_release(host);
    return status;
}
