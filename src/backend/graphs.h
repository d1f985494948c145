// Captures, and the graphs that they give.
#ifndef WEFT_BACKEND_GRAPHS_H
#define WEFT_BACKEND_GRAPHS_H

#include "backend/commands.h"
#include "weft/graph.h"

// What a capture leaves. A back end's own struct holds this, and owns both members.
typedef struct device_graph {
    keeper *keeper;
    command_list commands;
} device_graph;

typedef struct capture_options {
    bool is_external; // as in weft_capture_desc
    weft_capture_mode mode;
    // A *piece* is a graph that holds part of the body of a conditional, and is captured under the rules for
    // one.
    bool is_piece;
} capture_options;

// A device without streams captures the calling thread, and is given NULL for each `stream`.
typedef struct graph_ops {
    // A graph with conditionals can be part of another.
    bool nests_conditionals;
    bool (*has_conditionals)(void);

    // Also finds a capture that another library has begun, and has that library's graph own the keeper.
    weft_status (*find_scope)(weft_stream *stream, capture_scope *out);
    bool (*is_capturing)(weft_device *device);
    // `*out_keeper` may be NULL for a failure that shows again at the end.
    weft_status (*begin)(weft_stream *stream, const capture_options *options, keeper **out_keeper);
    // NULL unless the driver builds a graph of its own from the commands as they are captured, which a launch
    // then runs. That also has what other libraries have put on the stream, which the list lacks.
    weft_status (*add_node)(weft_device *device, void *stream, const device_command *c, command_node *out);
    // Gives NULL after an external capture.
    weft_status (*end)(weft_stream *stream, bool is_piece, device_graph **out);
    // Follows the end, once the code of all launches is built, and readies the graph to be launched.
    weft_status (*complete)(device_graph *graph, bool optimizes);

    // If either of these two fails, the whole capture fails at its end.
    // Calls the bodies of `desc`, whose work goes to the lists of `conditional`.
    weft_status (*capture_conditional)(weft_stream *stream, const conditional_command *conditional,
                                       const weft_condition_desc *desc);
    // Calls `work` while the stream, which is capturing, stands for one that is not.
    weft_status (*set_capture_aside)(weft_stream *stream, weft_body *work, void *user);
    // Whether an event has been recorded in the open piece, which may have drawn other streams into it. It is
    // needed only without `nests_conditionals`.
    bool (*piece_has_forks)(weft_stream *stream);

    weft_status (*launch)(weft_device *device, void *stream, bool is_capturing, device_graph *graph);
    weft_status (*write_dot)(const device_graph *graph, const char *path, bool verbose);
    // It may still be running.
    void (*release)(device_graph *graph);
} graph_ops;

// ---- thread_capture.c

// For a device that works on the calling thread.
extern const graph_ops thread_graphs;

// Whether a capture of the calling thread, also one that is set aside, has work that uses the object.
bool thread_capture_uses(const void *object);
// While it is paused, the thread's work runs at once. Gives the setting before.
bool thread_capture_pause(bool pauses);

#endif
