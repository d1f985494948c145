// A queue is where a device's work goes now: to a stream, to the CPU at once, or into a capture. Each piece
// of work opens one, declares the arrays that it uses, submits its commands, and closes it.
#ifndef WEFT_RUNTIME_QUEUES_QUEUE_H
#define WEFT_RUNTIME_QUEUES_QUEUE_H

#include "backend/graphs.h"
#include "backend/streams.h"
#include "weft/weft.h"

typedef struct queue {
    weft_device *device;
    weft_stream *stream;   // NULL on a device without streams
    void *handle;          // that the stream had when the queue was opened
    weft_stream *follower; // a named stream of another device, which the work is put in order with
    capture_scope scope;
    float_mode callers_mode;
} queue;

// Close it also after a failure. That keeps a `status` that is one.
weft_status queue_open(weft_device *device, queue *out);
weft_status queue_close(queue *q, weft_status status);
// Runs the command or captures it, and times it inside a timing scope.
weft_status queue_submit(const queue *q, const device_command *c);
// Between views of the queue's device that do not overlap.
weft_status queue_copy(const queue *q, const view *dest, const view *source);
// `value` is one element, or NULL for zeros.
weft_status queue_fill(const queue *q, const view *dest, const void *value);

static inline bool queue_is_capturing(const queue *q) { return q->scope.keeper; }
// Whether its work runs after the call has returned, so that what the work uses has to be declared.
static inline bool queue_defers_work(const queue *q) { return q->stream || q->scope.keeper; }

// Whether a queue of the device would capture now.
bool is_captured(weft_device *device);
// The scope that it would have.
weft_status queue_find_scope(weft_device *device, capture_scope *out);

// Each launch on a stream is waited for, so that a fault is reported where it happens.
extern atomic_bool verifies_launches;

// ---- Named streams

// While a call that names a stream runs, all its work goes there: also that of the tape, of the allocator and
// of the routines that it calls. Only ON_STREAM sets it.
extern _Thread_local weft_stream *named_stream;

static inline weft_stream *name_stream(weft_stream *stream) {
    weft_stream *outer = named_stream;
    named_stream = stream;
    return outer;
}
static inline void unname_stream(weft_stream **outer) { named_stream = *outer; }
// Names the stream, or with NULL none, until the end of the block.
#define ON_STREAM(stream)                                                                                    \
    __attribute__((cleanup(unname_stream), unused)) weft_stream *outer_stream = name_stream(stream)

// The named stream, unless it is one of another device.
static inline weft_stream *named_stream_of(const weft_device *device) {
    return named_stream && named_stream->info.device == device ? named_stream : NULL;
}

#endif
