// Bounding volume hierarchies over boxes or triangles: what a Bvh and a Mesh are made of.
#ifndef WEFT_GEOMETRY_TREE_H
#define WEFT_GEOMETRY_TREE_H

#include "geometry/tree_device.h"
#include "runtime/routines/routine.h"
#include "runtime/routines/saved_steps.h"

// One-dimensional arrays with any stride, on one device, which the caller has checked for type and length.
// An item is invalid if it has a NaN, an index out of range, or a lower bound above the upper.
typedef struct tree_source {
    weft_array *lowers, *uppers;  // vec3f; or
    weft_array *points, *indices; // vec3f, and three int32 for each triangle
    weft_array *groups;           // int32 for each item; optional
} tree_source;

// The arrays keep their addresses for the life of the tree. Those that a tree has no use for are empty.
typedef struct tree {
    weft_device *device;
    int item_count, leaf_size;
    int corner_count; // 2 for boxes, 3 for triangles

    weft_array *slots;   // uint32, eight for each tree_slot; 2 * max(item_count, 1) slots
    weft_array *order;   // int32: the item at each position
    weft_array *corners; // uint32, the bits of `corner_count` vec3f for each position; NaN if it is invalid
    weft_array *parents; // int32: for each node, the slot that links to it
    // int32 for each position: its group, in ascending order; and, at the first of a group, the group's slot.
    weft_array *groups, *group_roots;

    // Optional: a word on the device that is 0 until the first build has run, which in a capture is later. A
    // refit does nothing before that.
    const void *is_built;
} tree;

// Allocates a tree of nothing. A `leaf_size` above TREE_MAX_LEAF counts as that. Dispose of it even if this
// fails.
weft_status tree_init(tree *t, const char *name, const tree_source *source, int leaf_size);
void tree_dispose(tree *t);

// Each is a routine called `name`. The source must have the kind and the item count that tree_init saw.
weft_status tree_build(tree *t, const char *name, const tree_source *source, weft_bvh_builder builder);
// Copies the items again and fits the boxes to them.
weft_status tree_refit(tree *t, const char *name, const tree_source *source);

// Waits for the device, so it is not for use in a capture.
weft_status tree_read_summary(const tree *t, tree_summary *out);

extern const cpu_step_kind tree_cpu_steps[];
extern const gpu_step_kind tree_gpu_steps[];

#endif
