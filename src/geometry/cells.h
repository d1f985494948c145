// Points sorted into the cells of a grid that repeats through space: what a HashGrid is made of.
//
// Along an axis, x is at floor(x * inverse_width), clamped to +-CELLS_REACH, with NaN at 0, and taken modulo
// the dimension into 0..dim - 1. The product is float64 for float64 points, and else float32, with the
// inverse width rounded to that. Cell (x, y, z) has the number (z * dims[1] + y) * dims[0] + x, so neighbours
// along x have one range of `ids`. Within a cell, points ascend by group and then by index.
#ifndef WEFT_GEOMETRY_CELLS_H
#define WEFT_GEOMETRY_CELLS_H

#include "geometry/cells_arguments.h"
#include "runtime/routines/routine.h"
#include "runtime/routines/saved_steps.h"

// Before the first build it is all zeros, which is a grid of no points.
typedef struct cells {
    weft_device *device;
    int32_t dims[3];
    weft_scalar scalar; // of the points

    weft_array *header; // uint32, the bits of a cells_header
    weft_array *starts; // int32: cell c has the positions from starts[c] up to starts[c + 1]
    // int32 for each position: the point, and its group. Each is NULL until it is needed.
    weft_array *ids, *groups;
} cells;

// Dispose of it even if this fails.
weft_status cells_init(cells *c, weft_device *device, const int64_t dims[3], weft_scalar scalar);
void cells_dispose(cells *c);
// Replaces `ids` and `groups` if they are too small. The new ones hold nothing until the next build.
weft_status cells_reserve(cells *c, int64_t point_count, bool with_groups);
// A routine, which checks its arguments and reserves what it needs. `groups` may be NULL.
weft_status cells_build(cells *c, weft_array *points, double width, weft_array *groups);

extern const cpu_step_kind cells_cpu_steps[];
extern const gpu_step_kind cells_gpu_steps[];

#endif
