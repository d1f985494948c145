// Which stream or capture a device's work goes to, and what it has to keep alive.
#include "backend/cpu/recording.h"
#include "runtime/footprint.h"

_Thread_local weft_stream *named_stream;

// ---- The back end of a queue that is being captured

static const backend *capturing_backend(const weft_device *device) {
    return device->info.is_cuda ? device->backend : &recording_backend;
}

// Every job that goes to a queue is part of a command.
static weft_status capture_launch(weft_device *device, void *handle, const launch_job *job) {
    capture_scope scope;
    WEFT_TRY(queue_find_scope(device, &scope));
    WEFT_TRY(footprint_add_launch(&scope, OWNER_OF(job, weft_command, job)));
    return capturing_backend(device)->launch(device, handle, job);
}

static weft_status capture_copy(weft_device *device, void *handle, const view *dest, const view *source) {
    return capturing_backend(device)->copy(device, handle, dest, source);
}

static weft_status capture_fill(weft_device *device, void *handle, const view *dest, const void *value) {
    return capturing_backend(device)->fill(device, handle, dest, value);
}

static const backend capture_backend = {.launch = capture_launch, .copy = capture_copy, .fill = capture_fill};

// ---- Queues

weft_status queue_find_scope(weft_device *device, capture_scope *out) {
    *out = device->info.is_cuda ? (capture_scope){0} : cpu_capturing.scope;
    if (!device->info.is_cuda) return WEFT_OK;
    if (named_stream && weft_stream_describe(named_stream)->device == device)
        return cuda_capture_scope(named_stream, out);
    weft_stream *stream;
    WEFT_TRY(weft_device_stream(device, &stream));
    weft_status status = cuda_capture_scope(stream, out);
    weft_stream_release(stream);
    return status;
}

weft_status queue_open(weft_device *device, queue *out) {
    *out = (queue){device, device->backend};
    if (!device->info.is_cuda) {
        if (cpu_capturing.steps)
            *out = (queue){device, &capture_backend, cpu_capturing.steps, .scope = cpu_capturing.scope};
        return WEFT_OK;
    }
    if (named_stream && weft_stream_describe(named_stream)->device == device) {
        out->stream = weft_stream_retain(named_stream);
    } else {
        WEFT_TRY(weft_device_stream(device, &out->stream));
        if (named_stream) WEFT_TRY(weft_stream_wait_stream(out->stream, named_stream, NULL, false));
        out->follower = named_stream;
    }
    out->handle = weft_stream_describe(out->stream)->handle;
    WEFT_TRY(cuda_capture_scope(out->stream, &out->scope));
    if (out->scope.keeper) out->backend = &capture_backend;
    if (!out->scope.keeper) stream_note_use(out->stream, device); // for modules and pinned memory
    return WEFT_OK;
}

weft_status queue_close(queue *q, weft_status status) {
    weft_status noted = q->stream ? stream_note_end(q->stream) : WEFT_OK; // failed work may be partly queued
    if (status == WEFT_OK) status = noted;
    if (q->follower && status == WEFT_OK)
        status = weft_stream_wait_stream(q->follower, q->stream, NULL, false);
    weft_stream_release(q->stream);
    return status;
}

weft_status queue_use_buffer(const queue *q, buffer *b) {
    if (b->made_in && b->made_on != q->stream) b->made_in = 0;
    if (q->scope.keeper) return keeper_add(q->scope.keeper, &kept_buffer, b);
    if (q->stream && b->device->info.is_cuda && stream_note_use(q->stream, b->device) && !b->is_astray)
        b->is_astray = true;
    return WEFT_OK;
}

static weft_status use_held(void *q, weft_array *array) {
    WEFT_TRY(queue_use_buffer(q, array->buffer));
    return array->grad ? queue_use_buffer(q, array->grad->buffer) : WEFT_OK;
}

weft_status queue_use(const queue *q, const weft_array *array) {
    if (!array || (!q->stream && !q->scope.keeper)) return WEFT_OK;
    WEFT_TRY(queue_use_buffer(q, array->buffer));
    return held_visit(array, use_held, (void *)q);
}

bool is_captured(weft_device *device) {
    if (!device->info.is_cuda) return cpu_capturing.steps;
    weft_stream *stream = weft_stream_retain(named_stream);
    bool captures =
        (stream || weft_device_stream(device, &stream) == WEFT_OK) && weft_stream_is_capturing(stream);
    weft_stream_release(stream);
    return captures;
}
