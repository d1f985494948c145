// Fuzzes the readers of mesh files, each of which gets every input.
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes) {
    for (weft_surface_format format = WEFT_SURFACE_AUTO; format <= WEFT_SURFACE_PLY; format++) {
        weft_surface surface;
        weft_surface_file file = {.format = format};
        if (!succeeds(weft_surface_decode(data, size_bytes, &file, the_cpu(), &surface))) continue;
        const weft_array_info *indices = weft_array_describe(surface.indices);
        int64_t point_count = weft_array_describe(surface.points)->size;
        insist(indices->size % 3 == 0, "whole triangles");
        for (int64_t i = 0; i < indices->size; i++) {
            int32_t index = ((const int32_t *)indices->data)[i];
            insist(index >= 0 && index < point_count, "each index names a point");
        }
        weft_surface_release(&surface);
    }
    return 0;
}
