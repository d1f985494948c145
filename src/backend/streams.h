// Streams and events, for devices whose work runs behind the host.
#ifndef WEFT_BACKEND_STREAMS_H
#define WEFT_BACKEND_STREAMS_H

#include "backend/backend.h"
#include "weft/stream.h"

#include <pthread.h>

// A back end's own structs start with these.
struct weft_stream {
    refcount references;
    weft_stream_info info;
    pthread_mutex_t event_lock;
    weft_event *event; // for weft_stream_wait_stream, made on first use
};

struct weft_event {
    refcount references;
    weft_event_info info;
};

// The device is open, and the arguments have been checked.
typedef struct stream_ops {
    weft_status (*create)(weft_device *device, const weft_stream_desc *desc, weft_stream **out);
    weft_status (*wrap)(weft_device *device, void *handle, weft_stream **out);
    // After the last reference has gone. It ends with stream_clear.
    void (*destroy)(weft_stream *stream);
    weft_status (*synchronize)(weft_stream *stream);
    weft_status (*is_complete)(weft_stream *stream, bool *out);
    bool (*is_capturing)(weft_stream *stream);

    // Says that the stream has been given work on memory of `device`. True if that is an unordered use: see
    // memory.h.
    bool (*note_use)(weft_stream *stream, const weft_device *device);
    // Says that this work has all been queued.
    weft_status (*note_end)(weft_stream *stream);
    // Has it wait for the work of all blocking streams, unless one of them is capturing.
    weft_status (*follow_blocking_streams)(weft_stream *stream);
    // As weft_stream_take_over if `is_foreign_first`, else as weft_stream_hand_over.
    weft_status (*order_with_foreign)(weft_stream *stream, uintptr_t foreign, bool is_foreign_first);

    // `handle` is NULL for a new event.
    weft_status (*make_event)(const weft_event_desc *desc, void *handle, weft_event **out);
    void (*destroy_event)(weft_event *event);
    weft_status (*synchronize_event)(weft_event *event);
    weft_status (*event_is_complete)(weft_event *event, bool *out);
    weft_status (*elapsed)(weft_event *start, weft_event *end, float *out_milliseconds);
    // `is_external` is true only in a capture, whose graph then uses the real event.
    weft_status (*record)(weft_device *device, void *stream, weft_event *event, bool is_external);
    weft_status (*wait)(weft_device *device, void *stream, weft_event *event, bool is_external);
} stream_ops;

static inline const stream_ops *ops_of_stream(const weft_stream *stream) {
    return stream->info.device->backend->streams;
}

// Until the end of the block, the stream is the current one of its device for the calling thread alone, and
// weft_device_set_stream there changes it for this thread alone. NULL leaves the thread no such stream.
#define ON_THREADS_STREAM(stream)                                                                            \
    __attribute__((cleanup(threads_stream_leave), unused)) weft_stream *outer_threads_stream =               \
        threads_stream_enter(stream)
weft_stream *threads_stream_enter(weft_stream *stream);
void threads_stream_leave(weft_stream **outer);

// Releases what the shared part of a stream holds.
void stream_clear(weft_stream *stream);

#endif
