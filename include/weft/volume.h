// Sparse volumes: NanoVDB grids on one device, which kernels reach by id.
//
// A grid is a tree of upper nodes (4096 voxels a side), lower nodes (128) and tiles (8), which NanoVDB calls
// leaves. It holds values, or it is an index grid, which numbers its voxels for arrays of the caller's.
#ifndef WEFT_VOLUME_H
#define WEFT_VOLUME_H

#include "weft/arg.h"

typedef struct weft_volume weft_volume;

// The sampling modes of the kernel language.
enum { WEFT_VOLUME_CLOSEST, WEFT_VOLUME_LINEAR };

WEFT_API weft_volume *weft_volume_retain(weft_volume *volume);
WEFT_API void weft_volume_release(weft_volume *volume);

typedef struct weft_volume_counts {
    int64_t voxels, tiles, lower_nodes, upper_nodes;
} weft_volume_counts;

typedef struct weft_volume_info {
    uint64_t id; // for kernels
    weft_device *device;
    weft_array *bytes;     // this grid, and those that follow it
    size_t size_bytes;     // of this grid
    const weft_type *type; // of the values; NULL if there are none that a kernel can read
    const char *name, *type_name;
    bool is_index, is_rebuildable;
    bool by_voxels;            // only active voxels have an index; otherwise all of each tile do
    weft_volume_counts counts; // the capacity, if it is rebuildable
    int grid_index, grid_count, feature_count;
    double transform[9], translation[3]; // world = transform * index + translation, row by row
    double voxel_size[3];                // transform * (1, 1, 1)
} weft_volume_info;

// Valid as long as the volume.
WEFT_API const weft_volume_info *weft_volume_describe(const weft_volume *volume);
static inline weft_arg weft_arg_volume(const weft_volume *volume) {
    return weft_arg_u64(volume ? weft_volume_describe(volume)->id : 0);
}
// What the volume holds now. For a rebuildable one, this waits for the device.
WEFT_CHECKED weft_status weft_volume_count(weft_volume *volume, weft_volume_counts *out);

// ---- Files and buffers. All check the whole tree, and give WEFT_IO_ERROR if it is damaged. A NULL device is
// the default one.

// The first grid of a NanoVDB file. The bytes are free again on return.
WEFT_CHECKED weft_status weft_volume_decode(const void *bytes, size_t size_bytes, weft_device *device,
                                            weft_volume **out);
WEFT_CHECKED weft_status weft_volume_load(const char *path, weft_device *device, weft_volume **out);
// The grid after this one, in the same memory. `*out` is NULL after the last.
WEFT_CHECKED weft_status weft_volume_next_grid(weft_volume *volume, weft_volume **out);
// From a contiguous array that holds grids as they lie in memory. Without `copy`, the volume shares it.
WEFT_CHECKED weft_status weft_volume_from_bytes(weft_array *bytes, bool copy, weft_volume **out);
// The same for memory that the caller keeps alive. A size of 0 stands for that of the first grid.
WEFT_CHECKED weft_status weft_volume_from_address(void *address, size_t size_bytes, weft_device *device,
                                                  weft_volume **out);

typedef enum weft_codec { WEFT_CODEC_NONE, WEFT_CODEC_ZIP, WEFT_CODEC_BLOSC } weft_codec;

// Writes the volume, which must be the first of its grids, and those that follow it.
WEFT_CHECKED weft_status weft_volume_save(weft_volume *volume, const char *path, weft_codec codec);

// An array that is stored with a grid. NanoVDB calls it blind data.
typedef struct weft_volume_feature {
    const char *name, *type_name;
    const weft_type *type;            // NULL if it is unknown
    size_t offset_bytes, value_bytes; // the offset is into the volume's `bytes`
    int64_t value_count;
} weft_volume_feature;

// Its texts are valid as long as the volume.
WEFT_CHECKED weft_status weft_volume_describe_feature(const weft_volume *volume, int index,
                                                      weft_volume_feature *out);
// A view of the feature as elements of `type`, or of its own type if that is NULL.
WEFT_CHECKED weft_status weft_volume_feature_array(weft_volume *volume, int index, const weft_type *type,
                                                   weft_array **out);

// ---- Building

// The bits of a build's status. After any of the first four, the volume is valid but lacks some points.
enum {
    WEFT_VOLUME_TOO_MANY_TILES = 1,
    WEFT_VOLUME_TOO_MANY_LOWER_NODES = 2,
    WEFT_VOLUME_TOO_MANY_UPPER_NODES = 4,
    WEFT_VOLUME_TOO_MANY_VOXELS = 8,
    WEFT_VOLUME_INVALID_POINT = 16, // one was left out as NaN, or as outside the range of int32
};

// Contiguous arrays on one device.
typedef struct weft_volume_points {
    weft_array *points; // vec3i in index space or vec3 in world space, or n by 3 of their scalars
    weft_array *mask;   // optional: an int32 for each point, 0 to leave it out
    weft_array *status; // optional: a uint32 that is set to the bits above
} weft_volume_points;

typedef struct weft_volume_desc {
    const weft_type *type;  // NULL for an index grid
    const void *background; // of that type; default zero
    bool by_voxels;         // for an index grid: a point adds its voxel, not its whole tile
    double voxel_size[3];   // positive; or all 0, with a transform
    double transform[9], translation[3];
    bool rebuildable;
    // Of a rebuildable volume. A 0 is the count before it; the first is the number of points.
    weft_volume_counts capacity;
} weft_volume_desc;

// Builds on the device of the points. Unless it is rebuildable, this waits for the device and cannot be
// captured.
WEFT_CHECKED weft_status weft_volume_create(const weft_volume_desc *desc, const weft_volume_points *points,
                                            weft_volume **out);
// Replaces the tiles, in place, and sets every value to the background. It does not wait.
WEFT_CHECKED weft_status weft_volume_rebuild(weft_volume *volume, const weft_volume_points *points);

typedef struct weft_volume_box {
    double min[3], max[3]; // both are inside
    bool in_world_space;
} weft_volume_box;

// With the tiles that the box touches.
WEFT_CHECKED weft_status weft_volume_create_box(const weft_volume_desc *desc, const weft_volume_box *box,
                                                weft_device *device, weft_volume **out);

// ---- Contents. The arrays are on the volume's device.

// The lowest corner of each tile, and the voxel of each index. `out` is contiguous, of vec3i or n by 3 int32,
// with room for the volume's `counts`. Rows that are not in use keep their values.
WEFT_CHECKED weft_status weft_volume_tiles(weft_volume *volume, weft_array *out);
WEFT_CHECKED weft_status weft_volume_voxels(weft_volume *volume, weft_array *out);

// The lowest and highest active voxel on each axis; min > max if there is none. This waits for the device.
WEFT_CHECKED weft_status weft_volume_bounds(weft_volume *volume, int32_t out_min[3], int32_t out_max[3]);

// Copy between the volume and a three-dimensional array of its type whose first element is at voxel `origin`.
// Writing skips voxels that have no tile.
WEFT_CHECKED weft_status weft_volume_read(weft_volume *volume, const int32_t origin[3], weft_array *dense);
WEFT_CHECKED weft_status weft_volume_write(weft_volume *volume, const int32_t origin[3], weft_array *dense);

#endif
