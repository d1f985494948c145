#include "runtime/queues/queue.h"

#include "runtime/queues/timing.h"

_Thread_local weft_stream *named_stream;
atomic_bool verifies_launches;

void weft_set_verify_launches(bool verify) { verifies_launches = verify; }

weft_status queue_find_scope(weft_device *device, capture_scope *out) {
    const graph_ops *graphs = device->backend->graphs;
    *out = (capture_scope){0};
    if (!device_has_streams(device)) return graphs->find_scope(NULL, out);
    if (named_stream_of(device)) return graphs->find_scope(named_stream, out);
    weft_stream *stream;
    WEFT_TRY(weft_device_stream(device, &stream));
    weft_status status = graphs->find_scope(stream, out);
    weft_stream_release(stream);
    return status;
}

bool is_captured(weft_device *device) {
    if (!device_has_streams(device)) return device->backend->graphs->is_capturing(device);
    weft_stream *stream = weft_stream_retain(named_stream);
    bool captures =
        (stream || weft_device_stream(device, &stream) == WEFT_OK) && weft_stream_is_capturing(stream);
    weft_stream_release(stream);
    return captures;
}

static weft_status choose_stream(queue *q) {
    if (named_stream_of(q->device)) {
        q->stream = weft_stream_retain(named_stream);
        return WEFT_OK;
    }
    WEFT_TRY(weft_device_stream(q->device, &q->stream));
    if (named_stream) WEFT_TRY(weft_stream_wait_stream(q->stream, named_stream, NULL, false));
    q->follower = named_stream;
    return WEFT_OK;
}

weft_status queue_open(weft_device *device, queue *out) {
    const backend *b = device->backend;
    *out = (queue){device, .callers_mode = float_mode_enter()};
    if (!device_has_streams(device)) return b->graphs->find_scope(NULL, &out->scope);
    WEFT_TRY(choose_stream(out));
    out->handle = out->stream->info.handle;
    WEFT_TRY(b->graphs->find_scope(out->stream, &out->scope));
    if (!queue_is_capturing(out)) b->streams->note_use(out->stream, device); // for modules and pinned memory
    return WEFT_OK;
}

weft_status queue_close(queue *q, weft_status status) {
    float_mode_leave(&q->callers_mode);
    if (!q->stream) return status;
    weft_status noted = ops_of_stream(q->stream)->note_end(q->stream); // failed work may be partly queued
    if (status == WEFT_OK) status = noted;
    if (q->follower && status == WEFT_OK)
        status = weft_stream_wait_stream(q->follower, q->stream, NULL, false);
    weft_stream_release(q->stream);
    return status;
}

weft_status queue_submit(const queue *q, const device_command *c) {
    if (queue_is_capturing(q)) return command_capture(q->device, q->handle, &q->scope, c);
    timed_work *timed = timing_is_on() ? timing_start(q, c) : NULL;
    weft_status status = command_run(q->device, q->handle, false, c);
    if (timed) timing_stop(timed, status == WEFT_OK);
    return status;
}

weft_status queue_copy(const queue *q, const view *dest, const view *source) {
    return queue_submit(q, &(device_command){COMMAND_COPY, .copy = {dest, source}});
}

weft_status queue_fill(const queue *q, const view *dest, const void *value) {
    return queue_submit(q, &(device_command){COMMAND_FILL, .fill = {dest, value}});
}
