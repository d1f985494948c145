// Surfaces as lists of triangles: from files, to files, and from the level sets of fields.
#ifndef WEFT_SURFACE_H
#define WEFT_SURFACE_H

#include "weft/array.h"

typedef struct weft_surface {
    weft_array *points;  // of vec3f
    weft_array *indices; // of int32, three for each triangle
} weft_surface;

// Releases both arrays, and zeroes `surface`.
WEFT_API void weft_surface_release(weft_surface *surface);

// ---- Files. None of this depends on the locale.

typedef enum weft_surface_format {
    WEFT_SURFACE_AUTO, // by the contents where they tell, else by the name's extension, else OBJ
    WEFT_SURFACE_OBJ,
    WEFT_SURFACE_STL,      // only read
    WEFT_SURFACE_PLY,      // written in binary
    WEFT_SURFACE_PLY_TEXT, // for reading, the same as the one before
} weft_surface_format;

typedef struct weft_surface_file {
    const char *name; // for messages and its extension; optional for bytes in memory
    weft_surface_format format;
} weft_surface_file;

// Reads the positions and faces of a file's bytes into arrays on `device`, or on the default one. Polygons
// become triangles, and the equal corners of an STL file one point. A damaged file is WEFT_INVALID_ARGUMENT,
// with its line or byte in the message. `file` may be NULL.
WEFT_CHECKED weft_status weft_surface_decode(const void *data, size_t size_bytes,
                                             const weft_surface_file *file, weft_device *device,
                                             weft_surface *out);
// The same for the file at `path`.
WEFT_CHECKED weft_status weft_surface_load(const char *path, weft_device *device, weft_surface *out);

// The bytes of a file from which every number reads back exactly. The arrays may be on any device and in any
// layout, and either may be n by 3 scalars or n vectors. Blocks. The caller frees `*out_data` with free().
WEFT_CHECKED weft_status weft_surface_encode(const weft_surface *surface, const weft_surface_file *file,
                                             void **out_data, size_t *out_size_bytes);
// Writes them to `path`, whose extension gives the format.
WEFT_CHECKED weft_status weft_surface_save(const weft_surface *surface, const char *path);

// ---- Marching cubes

typedef struct weft_marching_desc {
    weft_array *field; // of float32, with three dimensions and any strides
    float threshold;
    const float *lower; // the three coordinates of the first node; default: zeros
    const float *upper; // those of the last node; default: its indices
} weft_marching_desc;

// The surface between the nodes that are below the threshold and the rest, on the field's device. It is
// closed except where it leaves the grid, and its triangles face the higher values. If the field has a
// gradient then so have the points, and a tape follows them. It waits for the sizes of its results, so it
// cannot be captured.
WEFT_CHECKED weft_status weft_marching_cubes(const weft_marching_desc *desc, weft_surface *out);

typedef struct weft_marching_tables {
    uint8_t corners[8][3]; // of the unit cube
    uint8_t edges[12][2];  // the corners of each, the lower one first
    // A case has bit c set if corner c is not below the threshold. A triangle is the three edges that it
    // meets.
    uint8_t triangle_counts[256];
    uint8_t triangles[256][5][3];
} weft_marching_tables;

// Valid for the life of the process.
WEFT_API const weft_marching_tables *weft_marching_cubes_tables(void);

#endif
