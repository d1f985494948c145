// NanoVDB grids and files in host memory.
#ifndef WEFT_VOLUME_NANOVDB_H
#define WEFT_VOLUME_NANOVDB_H

#include "base/files.h"
#include "volume/nanovdb_device.h"
#include "weft/volume.h"

#define VDB_DAMAGED(...) vdb_damaged(weft_fail(WEFT_IO_ERROR, "the NanoVDB data is damaged: " __VA_ARGS__))
static inline weft_status vdb_damaged(weft_status reported) { return (void)reported, WEFT_IO_ERROR; }

#define VDB_VERSION(minor) (32u << 21 | (minor) << 10)
#define VDB_NO_CHECKSUM (~0ull)

// ---- grid_types.c

enum { VDB_TYPE_INDEX = 19, VDB_TYPE_ON_INDEX = 20 };

// "?" if the code is not one of the format's.
const char *vdb_type_name(unsigned code);
// NULL unless its leaves hold plain values.
const weft_type *vdb_value_type(unsigned code);
// 0 if the format has no such grid.
unsigned vdb_type_code(const weft_type *type);
weft_status vdb_layout_of(unsigned code, vdb_layout *out);

// ---- check.c

typedef struct vdb_feature {
    long long offset; // from this record
    vdb_word value_count;
    unsigned value_bytes, meaning, role, type;
    char name[256];
} vdb_feature;

// What the check of a grid finds out.
typedef struct vdb_summary {
    vdb_layout layout;
    int64_t index_count;
    bool has_sorted_root;
} vdb_summary;

// Whether the header is that of a grid which fits in `size_bytes`.
weft_status vdb_check_header(const vdb_header *header, size_t size_bytes);
// Checks all that a look-up or a store follows, and that no value or feature overlaps it. `grid` is aligned
// to 8 bytes.
weft_status vdb_check(const char *grid, size_t size_bytes, vdb_summary *out);
// These two are for a checked grid, and point into it. The name may lack its zero byte.
weft_volume_feature vdb_describe_feature(const char *grid, int index);
const char *vdb_name(const char *grid, size_t *out_length);

// ---- file.c. The caller frees what they give, also after a failure.

// The grids of a file, one after another. It checks their headers alone.
weft_status vdb_file_decode(const char *bytes, size_t size_bytes, blob *out);
weft_status vdb_file_encode(char *grids, size_t size_bytes, weft_codec codec, blob *out);

#endif
