// Bounding volume hierarchies over axis-aligned boxes, which kernels query by id.
//
// Builds and refits are queued like launches, so graphs replay them and tapes undo them.
#ifndef WEFT_BVH_H
#define WEFT_BVH_H

#include "weft/arg.h"

// Each runs on the device that holds the data. They differ in speed alone: queries have the same answers.
typedef enum weft_bvh_builder {
    WEFT_BVH_DEFAULT, // SAH on the CPU, LBVH on a GPU
    WEFT_BVH_LBVH,    // sorts along a space-filling curve: the fastest build
    WEFT_BVH_SAH,     // splits by the surface area heuristic: the fastest queries
    WEFT_BVH_MEDIAN,  // splits into halves along the longest axis
} weft_bvh_builder;

typedef struct weft_bvh weft_bvh;

// The arrays have one dimension and one device, and the tree keeps them. No query finds a box that has a NaN,
// or a lower bound above its upper.
typedef struct weft_bvh_desc {
    weft_array *lowers, *uppers; // vec3f
    weft_array *groups;          // int32 for each box; optional. Each group gets a subtree of its own.
    weft_bvh_builder builder;
    int leaf_size; // the most boxes in a leaf; default 1
} weft_bvh_desc;

WEFT_CHECKED weft_status weft_bvh_create(const weft_bvh_desc *desc, weft_bvh **out);
// Graphs and tapes that use it keep it alive.
WEFT_API void weft_bvh_release(weft_bvh *bvh);
// The uint64 that kernels take. It never changes.
WEFT_API uint64_t weft_bvh_id(const weft_bvh *bvh);
static inline weft_arg weft_arg_bvh(const weft_bvh *bvh) { return weft_arg_u64(weft_bvh_id(bvh)); }

// Queries see the boxes as they were at the last build or refit. A refit keeps the shape of the tree, so it
// is quicker, but queries slow down once boxes have moved far.
WEFT_CHECKED weft_status weft_bvh_refit(weft_bvh *bvh);
// It reads the groups again too. The default builder is the one that made the tree.
WEFT_CHECKED weft_status weft_bvh_rebuild(weft_bvh *bvh, weft_bvh_builder builder);

#endif
