// Which stream or capture a device's work goes to, and what it has to keep alive.
#include "backend/cpu/recording.h"
#include "runtime/runtime.h"

_Thread_local weft_stream *named_stream;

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
            *out = (queue){device, &recording_backend, cpu_capturing.steps, .scope = cpu_capturing.scope};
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
