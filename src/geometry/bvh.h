// The Bvh that kernels reach by id. compiler/library/bvh.weft has its queries.
#ifndef WEFT_GEOMETRY_BVH_H
#define WEFT_GEOMETRY_BVH_H

#include "geometry/tree.h"
#include "runtime/objects/object.h"

struct weft_bvh {
    object object;
    tree tree;
    tree_source source; // holds references
    weft_bvh_builder builder;
    const char *name; // for the routines
};

// Builds one over boxes or triangles that the caller has checked. `name` is a literal.
weft_status bvh_create(const char *name, const tree_source *source, weft_bvh_builder builder, int leaf_size,
                       weft_bvh **out);

// Whether the argument `name` of `owner` has one dimension, and that type and length.
weft_status check_items(const char *owner, const char *name, const weft_array *array, const weft_type *type,
                        int64_t count);

#endif
