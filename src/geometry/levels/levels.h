// What the extractors of level sets share on the host.
//
// Each has two halves. A routine finds which points and faces there are, in steps. A library kernel
// (compiler/library/level_sets.weft) then places the points, which gives them their derivatives.
#ifndef WEFT_GEOMETRY_LEVELS_LEVELS_H
#define WEFT_GEOMETRY_LEVELS_LEVELS_H

#include "base/pool.h"
#include "geometry/levels/bounds_device.h"
#include "geometry/levels/dense_device.h"
#include "primitives/primitives.h"
#include "primitives/scratch.h"
#include "runtime/kernels/kernel.h"
#include "weft/level_sets.h"

// ---- marching_cases.c

typedef struct cube_tables {
    cube_shape shape;
    cube_triangles triangles;
    cube_sheets sheets;
} cube_tables;

const cube_tables *tables_of_cube(void);

// ---- steps.c

typedef struct level_step {
    pool_task *task;
    const char *entry; // in levels.cu
    void *arguments;
    size_t argument_bytes;
    int64_t item_count;
    int64_t run_length; // for how many elements an item stands; default: 1
} level_step;

weft_status run_step(routine *r, const level_step *step);
// Runs a step that DEFINE_STEP has defined, on `count` items.
#define RUN_STEP(r, name, arguments, count) RUN_STEP_ON_RUNS(r, name, arguments, count, 1)
// The same with an item for each `length` of `count` elements.
#define RUN_STEP_ON_RUNS(r, name, arguments, count, length)                                                  \
    ((arguments)->item_count = ((count) + (length) - 1) / (length),                                          \
     run_step(r, &(level_step){name##_step, #name "_step", arguments, sizeof *(arguments),                   \
                               (arguments)->item_count, length}))

// Scratch for a pair of int64 for each item, after a first pair of zeros. `out` is the address of a pointer.
weft_status make_counts(routine *r, int64_t item_count, void *out);
// Turns those into running sums, and waits for the last pair.
weft_status sum_counts(routine *r, void *counts, int64_t item_count, void *out_total);

// Uninitialized, for the routine's steps.
weft_status make_list(routine *r, const weft_type *type, int64_t count, weft_array **out);

// Of no vectors.
extern const level_box EMPTY_BOX;
// `vectors` are contiguous vec3i or vec3f. It waits for the device.
weft_status bound_vectors(const char *name, weft_array *vectors, level_box *out);

// ---- extraction.c

typedef struct extraction {
    const char *name; // a literal, for messages
    weft_device *device;
    weft_array *places; // for each point, the integers that the kernel places it by
    weft_surface surface;
} extraction;

void release_extraction(extraction *e);
// Declares `e`, which is released at the end of the block.
#define EXTRACTION(e, name, device) __attribute__((cleanup(release_extraction))) extraction e = {name, device}

// Makes `places`, with vectors of `place_length`, and the indices.
weft_status make_topology(routine *r, extraction *e, surface_counts total, int place_length,
                          int indices_per_face);
// Launches `kernel` on the values at the nodes, and hands the surface over. `origin` and `spacing` are
// vectors that place the nodes.
weft_status place_points(extraction *e, library_kernel_id kernel, weft_array *values, float threshold,
                         weft_arg origin, weft_arg spacing, weft_surface *out);

// Checks what all extractors have.
weft_status check_extraction(const char *name, weft_device *device, float threshold);
// That a grid of this shape has cells.
weft_status check_node_counts(const char *name, const int64_t shape[3]);
// That cubes of this width can be laid out from the origin.
weft_status check_lattice(const char *name, const double origin[3], double width);
// That an int32 can count the corners of so many listed cells.
weft_status check_cell_count(const char *name, int64_t count);
// Either may be NULL.
weft_status check_corners(const char *name, const float *lower, const float *upper);
// The first node of a grid and the distance between nodes. The corners are as in weft_marching_desc.
void lay_out_grid(const int64_t shape[3], const float *lower, const float *upper, double out_origin[3],
                  double out_spacing[3]);
// The scalars of `array` in one dimension, as a view or else as a copy that a tape follows.
weft_status flatten_scalars(weft_array *array, weft_array **out);

// ---- dense.c

weft_status check_dense(const char *name, const weft_marching_desc *desc);
// Reads the field into bits. A field without cells has no words.
weft_status classify_nodes(routine *r, const weft_marching_desc *desc, node_grid *out);
weft_status place_dense_points(extraction *e, library_kernel_id kernel, const weft_marching_desc *desc,
                               weft_surface *out);

// ---- octree.c

// The cells of a grid that may meet the surface.
typedef struct octree_search {
    const char *name;
    const weft_implicit_field *field;
    weft_device *device;
    double origin[3], spacing[3];
    int cell_counts[3];
    weft_sparse_stats stats;
} octree_search;

// Checks the field, and finds its device.
weft_status begin_search(const char *name, const weft_implicit_field *field, octree_search *out);
weft_status search_octree(octree_search *s, weft_array **out_cells);
// The values are contiguous.
weft_status evaluate_field(octree_search *s, weft_array *points, weft_array **out_values);

#endif
