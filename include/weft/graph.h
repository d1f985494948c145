// Graphs: launches, copies and fills that are captured once and replayed, on a GPU or on the CPU.
//
// A graph keeps alive all that it uses. An array that is made during a capture is ordinary memory: it keeps
// its address, and has its contents once the graph has run. One that is dropped again makes room for the
// next.
#ifndef WEFT_GRAPH_H
#define WEFT_GRAPH_H

#include "weft/array.h"
#include "weft/stream.h"

typedef struct weft_graph weft_graph;

// Which calls of other libraries the driver refuses during the capture. Weft's own are safe in every mode.
typedef enum weft_capture_mode {
    WEFT_CAPTURE_THREAD_LOCAL, // unsafe ones on this thread
    WEFT_CAPTURE_GLOBAL,       // unsafe ones on any thread
    WEFT_CAPTURE_RELAXED,      // none, and any thread may end the capture
} weft_capture_mode;

// A GPU captures what reaches one stream, and the streams that wait for it. The CPU captures the calling
// thread.
typedef struct weft_capture_desc {
    weft_device *device; // default: that of `stream`, else of weft_device_get(NULL)
    weft_stream *stream; // default: the device's current one
    bool external;       // another library has begun the capture, will end it, and owns the graph
    weft_capture_mode mode;
} weft_capture_desc;

WEFT_CHECKED weft_status weft_capture_begin(const weft_capture_desc *desc);
// `desc` names the device or stream of the beginning. Streams that have forked off are joined. The capture is
// over also if its graph cannot be made.
WEFT_CHECKED weft_status weft_capture_end(const weft_capture_desc *desc, weft_graph **out);
// For the CPU: whether the calling thread is.
WEFT_API bool weft_device_is_capturing(weft_device *device);

WEFT_API weft_graph *weft_graph_retain(weft_graph *graph);
// It may still be running.
WEFT_API void weft_graph_release(weft_graph *graph);
WEFT_API weft_device *weft_graph_device(const weft_graph *graph);

// `stream` may be NULL. In a capture, the graph becomes part of the new one. A graph with kernels in debug
// mode is waited for, and reports their failures. A recording tape saves what the graph overwrites, but has
// no derivative of it: one that would have to pass through is WEFT_GRADIENT_ERROR.
WEFT_CHECKED weft_status weft_graph_launch(weft_graph *graph, weft_stream *stream);
// In Graphviz's DOT language.
WEFT_CHECKED weft_status weft_graph_write_dot(const weft_graph *graph, const char *path, bool verbose);

// ---- Conditions, which each replay tests anew. Outside a capture, they are read back and tested at once.
// A recording tape follows them: its derivatives take the branches and trips of the graph's latest launch.

// Launches the work of a body. On a GPU it cannot use external events, or copy host memory that is not
// pinned.
typedef weft_status weft_body(void *user);

typedef struct weft_condition_desc {
    weft_array *condition; // of int32; true if the first element is not zero
    weft_stream *stream;   // default: the current one of the array's device
    weft_body *body;       // optional for weft_graph_if
    weft_body *otherwise;  // optional, and only for weft_graph_if
    void *user;
} weft_condition_desc;

// Exactly one of the two bodies runs, also if it changes the condition.
WEFT_CHECKED weft_status weft_graph_if(const weft_condition_desc *desc);
WEFT_CHECKED weft_status weft_graph_while(const weft_condition_desc *desc);
// Whether the driver can capture them, as it can from CUDA 12.4 on. The CPU always can.
WEFT_API bool weft_cuda_has_conditions(void);

#endif
