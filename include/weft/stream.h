// CUDA streams and events.
//
// Each CUDA device has one current stream for all threads, at first a blocking one of its own. Work goes
// there unless a call names another, and naming another adds no order between the two.
#ifndef WEFT_STREAM_H
#define WEFT_STREAM_H

#include "weft/device.h"

typedef struct weft_stream weft_stream;
typedef struct weft_event weft_event;

typedef struct weft_stream_desc {
    weft_device *device; // default: that of weft_device_get(NULL)
    int priority;        // lower is more urgent; the driver clamps it to its range
    bool non_blocking;   // not ordered with the NULL stream
} weft_stream_desc;

WEFT_CHECKED weft_status weft_stream_create(const weft_stream_desc *desc, weft_stream **out);
// A CUstream of the device, or NULL for its NULL stream. It must outlive the result, unless it is one of
// Weft's own, which the result keeps alive.
WEFT_CHECKED weft_status weft_stream_wrap(weft_device *device, void *handle, weft_stream **out);
WEFT_API weft_stream *weft_stream_retain(weft_stream *stream);
WEFT_API void weft_stream_release(weft_stream *stream);

typedef struct weft_stream_info {
    weft_device *device;
    void *handle; // the CUstream; inside the body of a conditional, the one that captures the body
    int priority; // 0 for one that was wrapped while it was capturing
    bool is_blocking, is_owned;
} weft_stream_info;

WEFT_API const weft_stream_info *weft_stream_describe(const weft_stream *stream);

WEFT_CHECKED weft_status weft_device_stream(weft_device *device, weft_stream **out);
// With `order`, the new stream waits on the device for the work of the old one.
WEFT_CHECKED weft_status weft_device_set_stream(weft_device *device, weft_stream *stream, bool order);

// These two are errors on a stream that is capturing, and leave the capture as it is.
WEFT_CHECKED weft_status weft_stream_synchronize(weft_stream *stream);
WEFT_CHECKED weft_status weft_stream_is_complete(weft_stream *stream, bool *out);
// Also true for a capture that has been invalidated and not ended.
WEFT_API bool weft_stream_is_capturing(weft_stream *stream);

typedef struct weft_event_desc {
    weft_device *device; // default: that of weft_device_get(NULL)
    bool timed;
    bool interprocess; // not with `timed`
} weft_event_desc;

WEFT_CHECKED weft_status weft_event_create(const weft_event_desc *desc, weft_event **out);
// A CUevent of the device, which Weft never destroys. `desc` says what kind it is.
WEFT_CHECKED weft_status weft_event_wrap(const weft_event_desc *desc, void *handle, weft_event **out);
WEFT_API weft_event *weft_event_retain(weft_event *event);
WEFT_API void weft_event_release(weft_event *event);

typedef struct weft_event_info {
    weft_device *device;
    void *handle; // the CUevent
    bool is_timed, is_interprocess, is_owned;
} weft_event_info;

WEFT_API const weft_event_info *weft_event_describe(const weft_event *event);

WEFT_CHECKED weft_status weft_event_synchronize(weft_event *event);
WEFT_CHECKED weft_status weft_event_is_complete(weft_event *event, bool *out);
// Between two timed events that are complete.
WEFT_CHECKED weft_status weft_event_elapsed(weft_event *start, weft_event *end, float *out_milliseconds);

// In a capture, a record and a wait only order the graph's work. With `external`, and for any record of a
// timed event, each replay signals or awaits the real event. Outside a capture, `external` changes nothing.

// The event must be of the stream's device.
WEFT_CHECKED weft_status weft_stream_record(weft_stream *stream, weft_event *event, bool external);
WEFT_CHECKED weft_status weft_stream_wait_event(weft_stream *stream, weft_event *event, bool external);
// Records `event` on `other`, and waits for it. NULL stands for one that `other` keeps for the purpose.
WEFT_CHECKED weft_status weft_stream_wait_stream(weft_stream *stream, weft_stream *other, weft_event *event,
                                                 bool external);

#endif
