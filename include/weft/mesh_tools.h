// Tools for triangles and points: adjacency, Delaunay edge flips and oriented boxes.
//
// They run on the device of their arrays, which may have any strides, and can be captured. Their results are
// the same on each run, and have no gradients. The caller releases them; they are NULL on failure.
#ifndef WEFT_MESH_TOOLS_H
#define WEFT_MESH_TOOLS_H

#include "weft/array.h"

// ---- Adjacency
//
// Triangles are an n by 3 array of int32. Edge j of a triangle lies opposite its corner j. An index that is
// out of range is an error, for which these calls wait. A graph cannot report one, and there such a triangle
// has no neighbours.

typedef struct weft_adjacency_desc {
    weft_array *indices;
    int64_t vertex_count; // only to check the indices; default: no limit
} weft_adjacency_desc;

// For each edge, the triangle across it and the edge's number there, in n by 3 arrays of int32. Both are -1
// unless exactly two triangles have the edge, in whatever direction. A triangle that repeats a vertex does
// not count. `out_edges` may be NULL.
WEFT_CHECKED weft_status weft_triangle_adjacency(const weft_adjacency_desc *desc, weft_array **out_neighbors,
                                                 weft_array **out_edges);

// ---- Edge flips

typedef struct weft_flip_desc {
    weft_array *positions;     // of vec2f
    weft_array *indices;       // changed in place
    weft_array *ref_positions; // optional: other positions of the vertices, at which no triangle may collapse
    int32_t max_passes;        // default: 1000
    double area_epsilon;       // a new triangle has more area than this
    double ref_area_epsilon;   // and more than this at `ref_positions`
} weft_flip_desc;

// Flips edges between two triangles of one winding, until no vertex lies inside the circumcircle of a
// triangle across an edge. `*out_count` has one int32, the number of flips.
WEFT_CHECKED weft_status weft_delaunay_flip(const weft_flip_desc *desc, weft_array **out_count);

// ---- Oriented boxes

typedef enum weft_box_measure {
    WEFT_BOX_VOLUME,
    WEFT_BOX_SURFACE_AREA,
    WEFT_BOX_MEAN_WIDTH, // half the sum of the three sides
} weft_box_measure;

typedef struct weft_box_search {
    int32_t num_samples;           // orientations that are tried first
    bool include_axis_aligned;     // with them, that of the coordinate axes
    bool include_pca;              // and that of the principal axes
    int32_t num_refine_starts;     // how many of the best, and unlike, are refined
    int32_t num_refine_iterations; // rounds of ever smaller random turns
    int32_t num_refine_samples;    // for each start, in each of those rounds
    int32_t num_spin_samples;      // angles about each axis of the box, in each of three last rounds
    int32_t max_search_points;     // of a set, evenly spaced, by which orientations are compared; 0 for all
} weft_box_search;

static inline weft_box_search weft_box_search_defaults(void) {
    weft_box_search search = {4096, true, true, 4, 12, 128, 64, 0};
    return search;
}

typedef struct weft_boxes_desc {
    weft_array *points; // of vec3f
    weft_array
        *offsets; // of int32: set i is the points from offsets[i] up to offsets[i + 1]; default: one set
    weft_box_measure measure;
    const weft_box_search *search; // default: weft_box_search_defaults()
    int32_t max_points_per_shape;  // optional: a hint of the largest set's size, which changes no result
    // Else the call waits for `offsets`, and refuses a set that is empty or out of range. A capture never
    // does, and gives such a set a box of NaN.
    bool trusts_offsets;
} weft_boxes_desc;

// One element for each set.
typedef struct weft_boxes {
    weft_array *transforms; // of transformf: from the box, which is centred at its origin, to the world
    weft_array *extents;    // of vec3f: the lengths of the sides
    weft_array *measures;   // of float32
} weft_boxes;

// Searches for the box of least measure around each set of points. A set with a point that is not finite gets
// a box of NaN.
WEFT_CHECKED weft_status weft_oriented_boxes(const weft_boxes_desc *desc, weft_boxes *out);
// Releases the arrays, and zeroes `boxes`.
WEFT_API void weft_boxes_release(weft_boxes *boxes);

#endif
