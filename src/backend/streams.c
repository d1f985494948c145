// The public calls about streams.
#include "backend/streams.h"

#include "backend/gpus.h"
#include "weft/interop.h"

weft_status weft_stream_create(const weft_stream_desc *desc, weft_stream **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    weft_device *device = desc->device;
    WEFT_TRY(require_gpu(&device, "streams"));
    return device->backend->streams->create(device, desc, out);
}

weft_status weft_stream_wrap(weft_device *device, void *handle, weft_stream **out) {
    REQUIRE(out);
    *out = NULL;
    WEFT_TRY(require_gpu(&device, "streams"));
    return device->backend->streams->wrap(device, handle, out);
}

weft_stream *weft_stream_retain(weft_stream *stream) {
    if (stream) refcount_retain(&stream->references);
    return stream;
}

void weft_stream_release(weft_stream *stream) {
    if (stream && refcount_release(&stream->references)) ops_of_stream(stream)->destroy(stream);
}

void stream_clear(weft_stream *stream) {
    weft_event_release(stream->event);
    pthread_mutex_destroy(&stream->event_lock);
}

const weft_stream_info *weft_stream_describe(const weft_stream *stream) {
    return stream ? &stream->info : NULL;
}

// ---- A device's current stream

static pthread_mutex_t current_lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local weft_stream *threads_stream; // a reference

weft_stream *threads_stream_enter(weft_stream *stream) {
    weft_stream *outer = threads_stream;
    threads_stream = weft_stream_retain(stream);
    return outer;
}

void threads_stream_leave(weft_stream **outer) {
    weft_stream *left = threads_stream;
    threads_stream = *outer;
    weft_stream_release(left);
}

static weft_stream **current_stream_of(weft_device *device) {
    return threads_stream && threads_stream->info.device == device ? &threads_stream : &device->stream;
}

weft_status weft_device_stream(weft_device *device, weft_stream **out) {
    REQUIRE(out);
    *out = NULL;
    WEFT_TRY(require_gpu(&device, "streams"));
    pthread_mutex_lock(&current_lock);
    *out = weft_stream_retain(*current_stream_of(device));
    pthread_mutex_unlock(&current_lock);
    return WEFT_OK;
}

weft_status weft_device_set_stream(weft_device *device, weft_stream *stream, bool order) {
    WEFT_TRY(require_gpu(&device, "streams"));
    REQUIRE(stream);
    if (stream->info.device != device)
        return FAIL(WEFT_MISMATCH, "expected a stream of %s, but found one of %s", device->info.alias,
                    stream->info.device->info.alias);
    weft_stream *old;
    WEFT_TRY(weft_device_stream(device, &old));
    weft_status status = order ? weft_stream_wait_stream(stream, old, NULL, false) : WEFT_OK;
    weft_stream_release(old);
    WEFT_TRY(status);
    pthread_mutex_lock(&current_lock);
    weft_stream **current = current_stream_of(device);
    old = *current;
    *current = weft_stream_retain(stream);
    pthread_mutex_unlock(&current_lock);
    weft_stream_release(old);
    return WEFT_OK;
}

// ---- Waiting and asking

bool weft_stream_is_capturing(weft_stream *stream) {
    return stream && ops_of_stream(stream)->is_capturing(stream);
}

weft_status weft_stream_synchronize(weft_stream *stream) {
    REQUIRE(stream);
    return ops_of_stream(stream)->synchronize(stream);
}

weft_status weft_stream_is_complete(weft_stream *stream, bool *out) {
    REQUIRE(stream);
    REQUIRE(out);
    return ops_of_stream(stream)->is_complete(stream, out);
}

// ---- Streams of other libraries

weft_status weft_stream_take_over(weft_stream *stream, uintptr_t foreign) {
    REQUIRE(stream);
    return ops_of_stream(stream)->order_with_foreign(stream, foreign, true);
}

weft_status weft_stream_hand_over(weft_stream *stream, uintptr_t foreign) {
    REQUIRE(stream);
    return ops_of_stream(stream)->order_with_foreign(stream, foreign, false);
}
