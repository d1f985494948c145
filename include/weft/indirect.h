// Indirect arrays, whose elements are found by a look-up: indexed arrays, and fabric arrays, which lie in
// several buckets. They never change, but their elements and indices may.
#ifndef WEFT_INDIRECT_H
#define WEFT_INDIRECT_H

#include "weft/launch.h"

typedef struct weft_indirect weft_indirect;

// The elements of `data` at `indices`, which has an array of int32, or NULL for all positions, for each of
// the first `index_count` dimensions. Outside a capture, it waits for the indices and checks their range.
WEFT_CHECKED weft_status weft_indirect_create(weft_array *data, weft_array *const *indices, int index_count,
                                              weft_indirect **out);

// Memory of the device, which Weft does not own.
typedef struct weft_bucket {
    void *data; // `count` elements; in a jagged array, the addresses of `count` rows
    int64_t count;
    const uint64_t *lengths; // of the rows
} weft_bucket;

typedef struct weft_fabric_desc {
    const weft_type *type; // of the elements
    weft_device *device;   // default: that of weft_device_get(NULL)
    const weft_bucket *buckets;
    int64_t bucket_count;
    bool is_jagged;               // it has two dimensions, and cannot be copied or filled
    bool read_only;               // for copies and fills
    void (*release)(void *owner); // called once nothing uses the buckets, also on failure; optional
    void *owner;
} weft_fabric_desc;

WEFT_CHECKED weft_status weft_indirect_create_fabric(const weft_fabric_desc *desc, weft_indirect **out);
// The elements or rows of a fabric array at `indices`.
WEFT_CHECKED weft_status weft_indirect_index_fabric(const weft_indirect *fabric, weft_array *indices,
                                                    weft_indirect **out);
WEFT_API void weft_indirect_release(weft_indirect *indirect);

typedef struct weft_indirect_info {
    const weft_type *type; // of the whole: it has the layout, the element type and the rank
    weft_device *device;
    int64_t shape[WEFT_MAX_DIMS]; // the rows of a jagged array count as one element each
    int64_t size;
    weft_array *arrays[1 + WEFT_MAX_DIMS]; // the data or the table of buckets, then the indices
} weft_indirect_info;

// Valid as long as the array.
WEFT_API const weft_indirect_info *weft_indirect_describe(const weft_indirect *indirect);

static inline weft_arg weft_arg_indirect(const weft_indirect *indirect) {
    const weft_indirect_info *info = weft_indirect_describe(indirect);
    weft_arg arg = {NULL, info ? info->type : NULL, NULL, info ? info->arrays : NULL};
    return arg;
}

// As weft_array_copy and weft_array_fill, for equal shapes. A strided array takes part as an indexed one with
// no indices. Indices that Weft has written since their last check are checked again, outside a capture; any
// that are out of range all the same are skipped. `stream` may be NULL.
WEFT_CHECKED weft_status weft_indirect_copy(const weft_indirect *dest, const weft_indirect *source,
                                            weft_stream *stream);
WEFT_CHECKED weft_status weft_indirect_fill(const weft_indirect *indirect, const void *value);

#endif
