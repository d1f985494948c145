// Fuzzes the reader of NanoVDB files, and walks each grid that it accepts.
#include "fuzz.h"

static void list(weft_volume *volume, weft_status (*lister)(weft_volume *, weft_array *), int64_t count) {
    weft_array *out;
    if (count > 1 << 16) return;
    if (!succeeds(
            weft_array_create(&(weft_array_desc){weft_type_named("vec3i"), the_cpu(), 1, {count}}, &out)))
        return;
    succeeds(lister(volume, out));
    weft_array_release(out);
}

static void walk(weft_volume *volume) {
    const weft_volume_info *info = weft_volume_describe(volume);
    int32_t lowest[3], highest[3];
    succeeds(weft_volume_bounds(volume, lowest, highest));
    list(volume, weft_volume_tiles, info->counts.tiles);
    list(volume, weft_volume_voxels, info->counts.voxels);
    for (int i = 0; i < info->feature_count; i++) {
        weft_array *feature;
        if (succeeds(weft_volume_feature_array(volume, i, NULL, &feature))) weft_array_release(feature);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    weft_volume *volume, *next;
    if (!succeeds(weft_volume_decode(data, size_bytes, the_cpu(), &volume))) return 0;
    for (; volume; volume = next) {
        walk(volume);
        if (!succeeds(weft_volume_next_grid(volume, &next))) next = NULL;
        weft_volume_release(volume);
    }
    return 0;
}

// A grid is mostly zeros and depends on its offsets, so most mutations stay in place, beside a byte that is
// set.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size_bytes, size_t max_bytes, unsigned seed) {
    enum { WINDOW_BYTES = 32 };
    if (size_bytes < WINDOW_BYTES || rand_r(&seed) % 8 == 0)
        return LLVMFuzzerMutate(data, size_bytes, max_bytes);
    size_t at = 0, last = size_bytes - WINDOW_BYTES;
    for (int tries = 0; tries < 4096; tries++) {
        at = (size_t)rand_r(&seed) % (last + 1);
        if (data[at + WINDOW_BYTES / 2]) break;
    }
    LLVMFuzzerMutate(data + at, WINDOW_BYTES, WINDOW_BYTES);
    return size_bytes;
}
