// Devices by name, and the process's settings and figures.
#include "backend/cache.h"
#include "base/libraries.h"
#include "runtime/runtime.h"

weft_status weft_device_get(const char *alias, weft_device **out) {
    REQUIRE(out);
    *out = NULL;
    if (alias ? same_text(alias, "cpu") : !weft_cuda_device_count()) {
        *out = cpu_device();
        return WEFT_OK;
    }
    bool names_gpu =
        !alias || same_text(alias, "cuda") ||
        (strncmp(alias, "cuda:", 5) == 0 && alias[5] && !alias[5 + strspn(alias + 5, "0123456789.")]);
    weft_status status = cuda_start();
    if (status != WEFT_OK && names_gpu)
        return FAIL(status, "cannot use device \"%s\": %s", alias, weft_last_error());
    if (status == WEFT_OK) status = cuda_find(alias, out);
    if (status == WEFT_OK || names_gpu) return status;
    return FAIL(WEFT_INVALID_ARGUMENT,
                "expected \"cpu\", \"cuda\" or \"cuda:N\" as a device, but found \"%s\"", alias);
}

const weft_device_info *weft_device_describe(const weft_device *device) {
    return device ? &device->info : NULL;
}

weft_status weft_device_synchronize(weft_device *device) {
    return device && !device->info.is_cuda ? WEFT_OK : cuda_synchronize(device);
}

weft_status weft_add_library_path(const char *folder) {
    REQUIRE(folder);
    return shared_library_add_folder(folder);
}

weft_statistics weft_get_statistics(void) {
    return (weft_statistics){live_array_bytes, cache_compile_count, cache_hit_count};
}
