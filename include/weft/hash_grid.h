// Hash grids: points sorted into the cells of a grid that repeats through space, for kernels to find
// neighbours.
//
// Builds are queued like launches, so graphs replay them and tapes undo them.
#ifndef WEFT_HASH_GRID_H
#define WEFT_HASH_GRID_H

#include "weft/arg.h"

typedef struct weft_hash_grid weft_hash_grid;

typedef struct weft_hash_grid_desc {
    int64_t dims[3];       // cells along each axis, after which the grid repeats
    weft_device *device;   // default: that of weft_device_get(NULL)
    const weft_type *type; // of a coordinate: float16, float64 or the default, float32
} weft_hash_grid_desc;

// It has no points at first.
WEFT_CHECKED weft_status weft_hash_grid_create(const weft_hash_grid_desc *desc, weft_hash_grid **out);
// Graphs and tapes that use it keep it alive.
WEFT_API void weft_hash_grid_release(weft_hash_grid *grid);
// The uint64 that kernels take. It never changes.
WEFT_API uint64_t weft_hash_grid_id(const weft_hash_grid *grid);
static inline weft_arg weft_arg_hash_grid(const weft_hash_grid *grid) {
    return weft_arg_u64(weft_hash_grid_id(grid));
}

// Sorts `points`, vectors of three coordinates, into cubes of side `cell_size`. `groups` is NULL or has an
// int32 for each point. Each array is contiguous or has one dimension. The grid keeps neither.
WEFT_CHECKED weft_status weft_hash_grid_build(weft_hash_grid *grid, weft_array *points, double cell_size,
                                              weft_array *groups);
// Allocates now what later builds would. Queries go on seeing the last build.
WEFT_CHECKED weft_status weft_hash_grid_reserve(weft_hash_grid *grid, int64_t point_count, bool with_groups);

#endif
