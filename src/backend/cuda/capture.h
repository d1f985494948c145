// What the files about captures share.
#ifndef WEFT_BACKEND_CUDA_CAPTURE_H
#define WEFT_BACKEND_CUDA_CAPTURE_H

#include "backend/cuda/cuda.h"

// A capture or a body that is open, or another library's graph.
typedef struct capture {
    retiree retiree;
    struct capture *next;
    capture_scope scope;
    struct capture *root;
    weft_stream *origin;     // from weft_capture_begin to the end
    cu_handle origin_handle; // a body changes the one in `origin`
    bool is_foreign;
    bool is_piece, has_forks;
    char *failure;            // why a body could not be captured
    struct cuda_graph *graph; // room for its graph, so that it can always end
} capture;

// Where a capturing stream stands in its graph.
typedef struct position {
    int state;
    uint64_t id;
    cu_handle graph;
    const cu_handle *after; // valid until the next call on the stream
    size_t count;
} position;

weft_status capture_locate(cu_handle stream, bool with_nodes, position *out);
// Gives NULL if the stream is not capturing.
weft_status capture_of(const weft_stream *stream, capture **out);
void capture_link(capture *c);
void capture_unlink(const capture *c);
// Has the stream come after every node that nothing else comes after. Notes the number of nodes in `list`,
// unless that is NULL.
weft_status capture_join_forks(cu_handle stream, command_list *list);

// ---- nodes.c and rewire.c

weft_status cuda_capture_command(weft_device *device, void *stream, const device_command *c,
                                 command_node *out);
weft_status replace_placeholders(const command_list *list);
// It needs the device's context current.
weft_status rewire_graph(weft_device *device, const command_list *list);

// ---- conditionals.c

weft_status cuda_capture_conditional(weft_stream *stream, const conditional_command *listed,
                                     const weft_condition_desc *desc);
weft_status cuda_set_capture_aside(weft_stream *stream, weft_body *work, void *user);

#endif
