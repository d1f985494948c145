// Graph colouring: groups of nodes without an edge between them, which one launch can update at once.
//
// `edges` has shape (n, 2), `colors` has an element for each node, and both are int32. Repeated edges, and
// those from a node to itself, count for nothing. The work is done on the device of `colors`, and gives the
// same result on every device.
#ifndef WEFT_COLORING_H
#define WEFT_COLORING_H

#include "weft/array.h"

// The order in which nodes take the lowest colour that no neighbour has.
typedef enum weft_coloring_order {
    // Most coloured neighbours first, which is optimal for chordal graphs. One thread follows this order. For
    // a GPU that is the calling thread, which then waits, except in a capture.
    WEFT_COLORING_MCS,
    WEFT_COLORING_GREEDY, // most neighbours first, on all threads
} weft_coloring_order;

// ---- These wait for their results, so they cannot be captured. A node or colour out of range is an error.

WEFT_CHECKED weft_status weft_coloring_assign(weft_array *edges, weft_array *colors,
                                              weft_coloring_order order, int *out_color_count);

// Moves nodes to smaller groups until the largest has at most `target_ratio` times the nodes of the smallest,
// or no move helps, and gives the ratio that it reached.
WEFT_CHECKED weft_status weft_coloring_balance(weft_array *edges, weft_array *colors, int color_count,
                                               double target_ratio, double *out_ratio);

// Fills `out` with `color_count` new arrays on `device`: the nodes of each colour, in ascending order. Nodes
// of any other colour are left out.
WEFT_CHECKED weft_status weft_coloring_groups(weft_array *colors, int color_count, weft_device *device,
                                              weft_array **out);

// ---- These queue their work as a launch does, and can be captured. Their arrays are on one device.

// Writes the int32 color_count[0]. If an edge has a node out of range, that is -1 and `colors` is unchanged.
WEFT_CHECKED weft_status weft_coloring_assign_into(weft_array *edges, weft_array *colors,
                                                   weft_coloring_order order, weft_array *color_count);

typedef struct weft_balance_desc {
    weft_array *edges, *colors;
    double target_ratio;
    int color_count;
    weft_array
        *counted; // optional; its int32 element 0 replaces `color_count`, and is at most the node count
    // Its float32 or float64 element 0 gets the ratio. If a node, a colour or the count is out of range, that
    // is NaN and `colors` is unchanged.
    weft_array *ratio;
    const int32_t
        *max_moves; // optional: the most times that a node changes its colour, for all nodes together
} weft_balance_desc;

WEFT_CHECKED weft_status weft_coloring_balance_into(const weft_balance_desc *desc);
// This one waits, as weft_coloring_balance does, and needs no `ratio`. It warns if `max_moves` has stopped
// it.
WEFT_CHECKED weft_status weft_coloring_balance_with(const weft_balance_desc *desc, double *out_ratio);

// Puts the nodes of colour c, in ascending order, at nodes[offsets[c]..offsets[c + 1]], for as many colours
// as `offsets` has room for. Nodes of any other colour follow the last group. Both arrays are contiguous
// int32, and `nodes` has room for all nodes.
WEFT_CHECKED weft_status weft_coloring_pack_groups(weft_array *colors, weft_array *nodes,
                                                   weft_array *offsets);

#endif
