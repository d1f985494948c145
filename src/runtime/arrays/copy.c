// The one path by which array contents are copied and filled, for all layouts and devices.
#include "runtime/arrays/copy.h"
#include "runtime/arrays/footprint.h"
#include "runtime/arrays/held.h"
#include "runtime/arrays/images.h"
#include "runtime/hook.h"
#include "runtime/queues/timing.h"

#include <inttypes.h>

// `source` is NULL for a fill.
static weft_status write_on_device(const weft_array *dest, const weft_array *source, const void *value) {
    queue q;
    weft_status status = queue_open(dest->info.device, &q);
    if (status == WEFT_OK) status = queue_use(&q, dest);
    if (status == WEFT_OK) status = queue_use(&q, source);
    if (status == WEFT_OK)
        status = source ? queue_copy(&q, &dest->view, &source->view) : queue_fill(&q, &dest->view, value);
    return queue_close(&q, status);
}

weft_status array_fill_values(const weft_array *dest, const void *value) {
    return dest->info.size ? write_on_device(dest, NULL, value) : WEFT_OK;
}

// A capture and a timing scope see single fills.
static weft_status zero_all(const queue *q, const weft_array *const *arrays, int count) {
    const memory_ops *memory = q->device->backend->memory;
    view views[MOST_ZEROED];
    for (int i = 0; i < count; i++) {
        WEFT_TRY(queue_use(q, arrays[i]));
        views[i] = arrays[i]->view;
    }
    if (memory->zero_all && !queue_is_capturing(q) && !timing_is_on())
        return memory->zero_all(q->device, q->handle, views, count);
    for (int i = 0; i < count; i++) WEFT_TRY(queue_fill(q, &views[i], NULL));
    return WEFT_OK;
}

weft_status arrays_zero_values(const weft_array *const *arrays, int count) {
    if (!count) return WEFT_OK;
    queue q;
    weft_status status = queue_open(arrays[0]->info.device, &q);
    return queue_close(&q, status == WEFT_OK ? zero_all(&q, arrays, count) : status);
}

// ---- Between devices

static bool is_pageable(const weft_array *array) {
    return device_is_host(array->info.device) && array->buffer->kind != WEFT_MEMORY_PINNED;
}

// The driver may or may not wait for pageable memory, so Weft always does.
static weft_status transfer_on(const queue *q, const weft_array *dest, const weft_array *source,
                               bool *out_is_refused) {
    bool waits = is_pageable(dest) || is_pageable(source);
    if (waits && q->scope.is_body)
        return FAIL(WEFT_MISMATCH,
                    "the body of a conditional cannot copy to or from host memory that is not pinned");
    WEFT_TRY(queue_use(q, dest));
    WEFT_TRY(queue_use(q, source));
    transfer t = {.to = dest->info.device,
                  .from = source->info.device,
                  .dest = dest->view.data,
                  .source = source->view.data,
                  .size_bytes = source->extent_bytes,
                  .out_is_refused = out_is_refused};
    WEFT_TRY(queue_submit(q, &(device_command){COMMAND_TRANSFER, .transfer = &t}));
    return waits && !q->scope.keeper ? weft_stream_synchronize(q->stream) : WEFT_OK;
}

static weft_status transfer_by(weft_device *mover, const weft_array *dest, const weft_array *source,
                               bool *out_is_refused) {
    queue q;
    *out_is_refused = false;
    weft_status status = queue_open(mover, &q);
    return queue_close(&q, status == WEFT_OK ? transfer_on(&q, dest, source, out_is_refused) : status);
}

// A capture reaches a pool only from a GPU that has access to it, so each side gets its turn.
static weft_status transfer_dense(const weft_array *dest, const weft_array *source) {
    weft_device *to = dest->info.device, *from = source->info.device;
    bool source_first = device_is_host(to) || named_stream_of(from), is_refused;
    weft_status status = transfer_by(source_first ? from : to, dest, source, &is_refused);
    if (is_refused) status = transfer_by(source_first ? to : from, dest, source, &is_refused);
    if (!is_refused) return status;
    return FAIL(WEFT_MISMATCH,
                "a capture cannot copy pooled memory from %s to %s; give one of them access to the other's "
                "pool, or make both arrays with the pools off",
                from->info.alias, to->info.alias);
}

// Each side is packed or unpacked on its own device.
weft_status array_copy_through(const weft_array *dest, const weft_array *source, weft_device *device) {
    if (device_is_host(device) && named_stream && dest->info.device != source->info.device &&
        weft_stream_is_capturing(named_stream))
        return FAIL(
            WEFT_MISMATCH,
            "a copy between a GPU and a strided CPU array is staged on the host, which a capture cannot do");
    weft_array *packed = NULL;
    WEFT_TRY(array_create_like(source, device, &packed));
    weft_status status = array_copy_values(packed, source);
    if (status == WEFT_OK) status = array_copy_values(dest, packed);
    weft_array_release(packed);
    return status;
}

static weft_status copy_across(const weft_array *dest, const weft_array *source) {
    if (!source->info.is_contiguous) return array_copy_through(dest, source, source->info.device);
    return dest->info.is_contiguous ? transfer_dense(dest, source)
                                    : array_copy_through(dest, source, dest->info.device);
}

static weft_status copy_across_on(weft_stream *stream, const weft_array *dest, const weft_array *source) {
    ON_STREAM(stream);
    return copy_across(dest, source);
}

// With no stream named, the copy also takes its place in the work of a source that is another GPU.
static weft_status copy_in_order(const weft_array *dest, const weft_array *source) {
    if (named_stream) return copy_across(dest, source);
    weft_device *to = dest->info.device, *from = source->info.device;
    weft_stream *mover, *other = NULL;
    WEFT_TRY(weft_device_stream(device_has_streams(to) ? to : from, &mover));
    weft_status status =
        device_has_streams(to) && device_has_streams(from) ? weft_device_stream(from, &other) : WEFT_OK;
    bool orders = other && !weft_stream_is_capturing(mover);
    if (orders) status = weft_stream_wait_stream(mover, other, NULL, false);
    if (status == WEFT_OK) status = copy_across_on(mover, dest, source);
    if (orders && status == WEFT_OK) status = weft_stream_wait_stream(other, mover, NULL, false);
    weft_stream_release(mover);
    weft_stream_release(other);
    return status;
}

// Copies now, outside any capture of the CPU.
static weft_status copy_uncaptured(const weft_array *dest, const weft_array *source) {
    if (thread_capture_uses(dest->buffer) || thread_capture_uses(source->buffer))
        return FAIL(WEFT_MISMATCH, "an array that the CPU's capture uses cannot be read back, or copied to "
                                   "or from a GPU, until the capture ends");
    bool was_paused = thread_capture_pause(true);
    weft_status status = dest->info.device == source->info.device ? array_copy_values(dest, source)
                                                                  : copy_in_order(dest, source);
    thread_capture_pause(was_paused);
    return status;
}

weft_status array_copy_values(const weft_array *dest, const weft_array *source) {
    weft_device *device = dest->info.device;
    if (!dest->info.size) return WEFT_OK;
    if (dest->buffer->image || source->buffer->image) return image_array_copy(dest, source);
    if (device != source->info.device) return copy_uncaptured(dest, source);
    if (views_equal(&dest->view, &source->view)) return WEFT_OK;
    return arrays_overlap(dest, source) ? array_copy_through(dest, source, device)
                                        : write_on_device(dest, source, NULL);
}

// ---- The public calls

static weft_status check_writable(const weft_array *array) {
    return array->info.read_only ? FAIL(WEFT_MISMATCH, "the array is read-only") : WEFT_OK;
}

// `source` is NULL for a fill.
static weft_status after_write(const weft_array *dest, const weft_array *source) {
    WEFT_TRY(footprint_add_write(dest, source));
    size_t written_bytes = (size_t)dest->info.size * dest->info.type->size_bytes;
    return held_after_write(dest, source, written_bytes, array_is_whole(dest));
}

static weft_status copy_whole(weft_array *dest, weft_array *source) {
    WEFT_TRY(held_inherit(dest, source));
    array_count_write(dest);
    weft_tape *tape = recording_tape();
    WEFT_TRY(tape ? hook_of(tape)->copy(tape, dest, source) : array_copy_values(dest, source));
    WEFT_TRY(after_write(dest, source));
    return !tape && dest->grad && source->grad && !dest->grad->info.read_only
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

static weft_status copy_range(weft_array *dest, weft_array *source, weft_copy_range r) {
    WEFT_TRY(check_writable(dest));
    const weft_array_info *to = &dest->info, *from = &source->info;
    if (to->type->size_bytes != from->type->size_bytes) {
        return FAIL(WEFT_MISMATCH, "cannot copy elements of %s into elements of %s, which have another size",
                    from->type->name, to->type->name);
    }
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

weft_status weft_array_copy(weft_array *dest, weft_array *source, const weft_copy_range *range) {
    REQUIRE(dest);
    REQUIRE(source);
    ON_STREAM(range && range->stream ? range->stream : named_stream);
    return copy_range(dest, source, range ? *range : (weft_copy_range){0});
}

weft_status weft_array_fill(weft_array *array, const void *value) {
    REQUIRE(array);
    WEFT_TRY(check_writable(array));
    array_count_write(array);
    weft_tape *tape = recording_tape();
    WEFT_TRY(tape ? hook_of(tape)->fill(tape, array, value) : array_fill_values(array, value));
    return after_write(array, NULL);
}

// The caller's memory as an array that is shaped like `like`.
static weft_status wrap_host(const weft_array *like, void *data, size_t size_bytes, weft_array **out) {
    REQUIRE(like);
    if (size_bytes != (size_t)like->info.size * like->info.type->size_bytes) {
        return FAIL(WEFT_MISMATCH, "expected %zu bytes for %" PRId64 " elements of %s, but found %zu",
                    (size_t)like->info.size * like->info.type->size_bytes, like->info.size,
                    like->info.type->name, size_bytes);
    }
    weft_array_desc desc = {.type = like->info.type, .device = host_device(), .ndim = like->info.ndim};
    memcpy(desc.shape, like->info.shape, sizeof desc.shape);
    return weft_array_wrap(&desc, &(weft_foreign_memory){.data = data}, out);
}

// A graph reads the values at each replay, so it gets a copy of its own.
static weft_status keep_for_capture(weft_array **host, bool pinned) {
    const weft_array_info *info = &(*host)->info;
    weft_array_desc desc = {info->type, info->device, info->ndim, .uninitialized = true,
                            .memory = pinned ? WEFT_MEMORY_PINNED : WEFT_MEMORY_HOST};
    memcpy(desc.shape, info->shape, sizeof desc.shape);
    weft_array *kept;
    bool was_paused = thread_capture_pause(true);
    weft_status status = weft_array_create(&desc, &kept);
    if (status == WEFT_OK) status = array_copy_values(kept, *host);
    thread_capture_pause(was_paused);
    weft_array_release(*host);
    *host = kept;
    return status;
}

weft_status weft_array_write(weft_array *array, const void *data, size_t size_bytes) {
    weft_array *host;
    WEFT_TRY(wrap_host(array, (void *)data, size_bytes, &host));
    weft_status status = is_captured(array->info.device)
                             ? keep_for_capture(&host, !device_is_host(array->info.device))
                             : WEFT_OK;
    if (status == WEFT_OK) status = weft_array_copy(array, host, NULL);
    weft_array_release(host);
    return status;
}

static weft_status follow_blocking_streams(weft_device *device) {
    weft_stream *stream;
    WEFT_TRY(weft_device_stream(device, &stream));
    weft_status status = ops_of_stream(stream)->follow_blocking_streams(stream);
    weft_stream_release(stream);
    return status;
}

static weft_status read_back(const weft_array *host, const weft_array *array) {
    weft_device *device = array->info.device;
    if (device_has_streams(device) && is_captured(device))
        return FAIL(WEFT_MISMATCH, "cannot read an array of %s back while its stream is capturing",
                    device->info.alias);
    if (device_has_streams(device) && !named_stream) WEFT_TRY(follow_blocking_streams(device));
    return copy_uncaptured(host, array);
}

weft_status weft_array_read(weft_array *array, void *data, size_t size_bytes) {
    weft_array *host;
    WEFT_TRY(wrap_host(array, data, size_bytes, &host));
    weft_status status = array->info.size ? read_back(host, array) : WEFT_OK;
    weft_array_release(host);
    return status;
}
