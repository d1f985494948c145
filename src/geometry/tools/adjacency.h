// Pairing the edges of triangles, as steps of a routine.
#ifndef WEFT_GEOMETRY_TOOLS_ADJACENCY_H
#define WEFT_GEOMETRY_TOOLS_ADJACENCY_H

#include "geometry/tools/adjacency_device.h"
#include "runtime/routines/routine.h"

// Checks the type and the shape of `indices`. `call` is for messages.
weft_status triangles_of(const char *call, const weft_array *indices, int64_t vertex_count,
                         triangle_list *out);
// `wanted` needs no `stray`. Outside a capture, this waits, and refuses an index that is out of range.
weft_status pair_edges(routine *r, pairing wanted);
weft_status pair_edges_on_cpu(routine *r, const pairing *p);

static inline int64_t edge_blocks(int64_t threads) { return (threads + EDGE_BLOCK - 1) / EDGE_BLOCK; }

#endif
