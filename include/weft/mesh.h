// Triangle meshes, which kernels query by id.
//
// Builds and refits are queued like launches, so graphs replay them and tapes undo them.
#ifndef WEFT_MESH_H
#define WEFT_MESH_H

#include "weft/bvh.h"

typedef struct weft_mesh weft_mesh;

// The arrays are contiguous and on one device, and the mesh keeps them. Gradients of queries reach `points`
// and `velocities`. No query finds a triangle that has a NaN.
typedef struct weft_mesh_desc {
    weft_array *points;          // vec3f
    weft_array *indices;         // int32 of shape (3 n) or (n, 3), or vec3i of shape (n)
    weft_array *velocities;      // vec3f for each point; optional
    weft_array *groups;          // int32 for each triangle; optional. Each group gets a subtree of its own.
    bool support_winding_number; // it takes 128 more bytes a triangle, and time at each refit
    weft_bvh_builder builder;
    int leaf_size; // the most triangles in a leaf; default 8
} weft_mesh_desc;

// It waits for the device, to report an index that is out of range. In a capture it cannot, and no query
// finds such a triangle.
WEFT_CHECKED weft_status weft_mesh_create(const weft_mesh_desc *desc, weft_mesh **out);
// Graphs and tapes that use it keep it alive.
WEFT_API void weft_mesh_release(weft_mesh *mesh);
// The uint64 that kernels take. It never changes.
WEFT_API uint64_t weft_mesh_id(const weft_mesh *mesh);
static inline weft_arg weft_arg_mesh(const weft_mesh *mesh) { return weft_arg_u64(weft_mesh_id(mesh)); }

// Call one of these when the points have moved: searches see the triangles as they were at the last. A refit
// keeps the shape of the tree, so it is quicker, but queries slow down once triangles have moved far.
WEFT_CHECKED weft_status weft_mesh_refit(weft_mesh *mesh);
WEFT_CHECKED weft_status weft_mesh_rebuild(weft_mesh *mesh);

// Each takes another array of the same length. The first also refits, and the second may be given NULL.
WEFT_CHECKED weft_status weft_mesh_set_points(weft_mesh *mesh, weft_array *points);
WEFT_CHECKED weft_status weft_mesh_set_velocities(weft_mesh *mesh, weft_array *velocities);

#endif
