// Pairing the edges of triangles, as steps of a routine.
#ifndef WEFT_GEOMETRY_TOOLS_ADJACENCY_H
#define WEFT_GEOMETRY_TOOLS_ADJACENCY_H

#include "geometry/tools/adjacency_device.h"
#include "runtime/routines/routine.h"

// Checks the type and the shape of `indices`. `call` is for messages.
weft_status triangles_of(const char *call, const weft_array *indices, int64_t vertex_count,
                         triangle_list *out);
// Fills the results of `wanted`, of which only those and the triangles are set. Outside a capture, it waits
// and refuses an index that is out of range.
weft_status pair_edges(routine *r, pairing wanted);

static inline int64_t edge_blocks(int64_t threads) { return (threads + EDGE_BLOCK - 1) / EDGE_BLOCK; }

#endif
