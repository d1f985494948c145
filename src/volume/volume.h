// A volume, as the files of this folder see it.
#ifndef WEFT_VOLUME_VOLUME_H
#define WEFT_VOLUME_VOLUME_H

#include "primitives/scratch.h"
#include "runtime/objects/object.h"
#include "volume/nanovdb.h"
#include "volume/stages.h"

struct weft_volume {
    object object;
    weft_volume_info info;
    stage_arguments plan; // the grid, its layout, header and capacities; for a rebuild, also the background
    weft_volume_feature *features;
};

// ---- volume.c

// Takes a reference to `bytes`, which a build with this plan has written.
weft_status volume_from_plan(weft_array *bytes, const stage_arguments *plan, bool is_rebuildable,
                             weft_volume **out);
// The same for bytes from elsewhere, given the first grid of them on the host, which it checks.
weft_status volume_from_grid(weft_array *bytes, const char *grid, size_t size_bytes, weft_volume **out);

weft_status volume_bytes_create(weft_device *device, size_t size_bytes, bool zeroed, weft_array **out);
// `count` elements of `type` in the memory of `bytes`.
weft_status volume_bytes_view(const weft_array *bytes, size_t offset_bytes, const weft_type *type,
                              int64_t count, weft_array **out);
// Waits for the device, and reads from its memory.
weft_status volume_peek(weft_device *device, const void *address, size_t size_bytes, void *out);
// For a contiguous array of vectors of three, or of n by 3 scalars.
weft_status volume_check_triples(const weft_array *array, weft_scalar scalar, const char *expected);

#endif
