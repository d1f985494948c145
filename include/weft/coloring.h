// Graph colouring: groups of nodes without an edge between them, which one launch can update at once.
//
// `edges` has shape (n, 2), `colors` has an element for each node, and both are int32. An edge from a node to
// itself counts for nothing. The work is done on the calling thread, with copies of arrays that are on a GPU,
// so it cannot be captured.
#ifndef WEFT_COLORING_H
#define WEFT_COLORING_H

#include "weft/array.h"

// The order in which nodes take the lowest colour that no neighbour has.
typedef enum weft_coloring_order {
    WEFT_COLORING_MCS,    // most coloured neighbours first, which is optimal for chordal graphs
    WEFT_COLORING_GREEDY, // most neighbours first
} weft_coloring_order;

WEFT_CHECKED weft_status weft_coloring_assign(weft_array *edges, weft_array *colors,
                                              weft_coloring_order order, int *out_color_count);

// Moves nodes to smaller groups until the largest has at most `target_ratio` times the nodes of the smallest,
// or no move helps, and gives the ratio that it reached.
WEFT_CHECKED weft_status weft_coloring_balance(weft_array *edges, weft_array *colors, int color_count,
                                               double target_ratio, double *out_ratio);

// Fills `out` with `color_count` new arrays on `device`: the nodes of each colour, in ascending order.
WEFT_CHECKED weft_status weft_coloring_groups(weft_array *colors, int color_count, weft_device *device,
                                              weft_array **out);

#endif
