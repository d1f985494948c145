// Graphs, and the pieces that bodies.c makes of them.
#ifndef WEFT_RUNTIME_GRAPHS_GRAPH_H
#define WEFT_RUNTIME_GRAPHS_GRAPH_H

#include "runtime/arrays/footprint.h"

// Runs `work` with a queue of the device, and with all else that it does going to `stream`. Either may be
// NULL.
weft_status with_queue(weft_device *device, weft_stream *stream, weft_status (*work)(const queue *, void *),
                       void *context);

// These two give what the graph has captured, or NULL if another library owns it.
const device_graph *graph_captured(const weft_graph *graph);
const command_list *graph_commands(const weft_graph *graph);

// A piece is a graph that holds part of the body of a conditional. These two use the device and stream of
// `q`.
weft_status piece_begin(const queue *q, keeper **out);
weft_status piece_end(const queue *q, weft_graph **out);
weft_status piece_queue(weft_graph *piece);
const footprint *piece_footprint(const weft_graph *piece);

#endif
