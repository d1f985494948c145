// Level sets beyond the dense marching cubes of surface.h: surface nets, sparse marching cubes and swept
// volumes.
//
// Each call waits for the sizes of its results, so none can be captured. The caller releases the results,
// which are zero after a failure. Faces turn to the higher values. Points have a gradient if the values have
// one, and a tape follows them.
#ifndef WEFT_LEVEL_SETS_H
#define WEFT_LEVEL_SETS_H

#include "weft/mesh.h"
#include "weft/surface.h"

// ---- Surface nets

typedef enum weft_topology {
    WEFT_TOPOLOGY_TRIANGLES, // corners 0, 1, 2 and 0, 2, 3 of each quad
    WEFT_TOPOLOGY_QUADS,     // four indices for each face
} weft_topology;

// A point for each pass of the surface through a cell, and a quad around each crossed edge that is not on the
// outside of the grid. The field has at least two nodes on each axis.
WEFT_CHECKED weft_status weft_surface_nets(const weft_marching_desc *desc, weft_topology topology,
                                           weft_surface *out);

// ---- Sparse marching cubes

// A function of space, and the level of it that is wanted.
typedef struct weft_implicit_field {
    // Gives a reference to an array with a float32 for each vec3f of `points`, on their device. It is called
    // on the caller's thread, and never without points.
    weft_status (*evaluate)(void *user, weft_array *points, weft_array **out_values);
    void *user;
    weft_device *device; // default: that of weft_device_get(NULL)
    float threshold;
    double lipschitz_bound; // no slope of the function is steeper; default 1, as for a signed distance
} weft_implicit_field;

enum { WEFT_OCTREE_MAX_DEPTH = 30 };

typedef struct weft_octree_desc {
    weft_implicit_field field;
    double origin[3], root_width; // the lowest corner of a cube, and its side
    int depth;                    // the cube is cut into 2^depth cells along each axis
} weft_octree_desc;

// The indices, as vec3i, of the cells that the level set may meet.
WEFT_CHECKED weft_status weft_lipschitz_octree(const weft_octree_desc *desc, weft_array **out_cells);

// The arrays are on one device, and have any strides.
typedef struct weft_cells_desc {
    weft_array *cells; // vec3i of shape (n) or int32 of shape (n, 3): the lowest node of each
    // float32 of shape (n, 8) or (8 n), with the corners in the order of weft_marching_tables. Of the cells
    // that share a node, the one with the lowest indices gives its value and gets its gradient.
    weft_array *corner_values;
    double origin[3], cell_width; // node (i, j, k) is at origin + cell_width * (i, j, k)
    float threshold;
} weft_cells_desc;

// Marching cubes in the given cells, which share their points. A cell that is given twice counts once.
WEFT_CHECKED weft_status weft_marching_cubes_from_cells(const weft_cells_desc *desc, weft_surface *out);

typedef struct weft_sparse_marching_desc {
    weft_implicit_field field;
    int64_t shape[3];           // the nodes along each axis
    const float *lower, *upper; // as in weft_marching_desc
} weft_sparse_marching_desc;

typedef struct weft_sparse_stats {
    int64_t leaf_cells, unique_corners, field_evaluations;
    int64_t resolution;   // the cells along each axis of the octree's root, which may reach past the grid
    int64_t culled_cells; // of any size, that were dropped for lying past it
} weft_sparse_stats;

// The surface of weft_marching_cubes on that grid, from values near the surface alone. `out_stats` may be
// NULL.
WEFT_CHECKED weft_status weft_sparse_marching_cubes(const weft_sparse_marching_desc *desc, weft_surface *out,
                                                    weft_sparse_stats *out_stats);

// ---- Swept volumes

// Rigid meshes in motion, on one device.
typedef struct weft_sweep {
    weft_mesh *const *meshes;
    int mesh_count;
    weft_array *transforms; // of transformf: a row of poses for each mesh, with quaternions of length 1
} weft_sweep;

typedef struct weft_box {
    float lower[3], upper[3];
} weft_box;

// A box around the box of each mesh's points in each pose, and `padding` more on each side.
WEFT_CHECKED weft_status weft_swept_bounds(const weft_sweep *sweep, double padding, weft_box *out);

// How the inside of a mesh is told, as by the mesh queries of these names.
typedef enum weft_sign_mode {
    WEFT_SIGN_NORMAL,
    WEFT_SIGN_WINDING_NUMBER, // the meshes must support it
    WEFT_SIGN_PARITY,
    WEFT_SIGN_NONE,
} weft_sign_mode;

typedef struct weft_swept_desc {
    weft_sweep sweep;
    weft_sign_mode sign_mode;
    // One of these two: the side of a cell, or the nodes along each of the three axes.
    double voxel_size;
    const int64_t *resolution;
    // With a resolution, both may place the first node and the last. Default: two cells past the bounds.
    const float *lower, *upper;
} weft_swept_desc;

// The least signed distance to any mesh in any pose, as a float32 for each node of a grid in `out_box`. It
// has a gradient if the transforms or a mesh's points have one; for that, the grid counts as fixed.
WEFT_CHECKED weft_status weft_swept_field(const weft_swept_desc *desc, weft_array **out_field,
                                          weft_box *out_box);
// Marching cubes on that field. Default corners make room for a `threshold` above 0.
WEFT_CHECKED weft_status weft_swept_surface(const weft_swept_desc *desc, float threshold, weft_surface *out);

#endif
