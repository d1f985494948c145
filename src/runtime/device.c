// Devices by name, and the process's settings and figures.
#include "backend/cache.h"
#include "runtime/runtime.h"

int weft_cuda_device_count(void) {
    int count = 0;
    cuda_device_count(&count);
    return count;
}

weft_status weft_device_get(const char *alias, weft_device **out) {
    REQUIRE(out);
    *out = NULL;
    if (!alias) alias = weft_cuda_device_count() ? "cuda" : "cpu";
    if (same_text(alias, "cpu")) {
        *out = cpu_device();
        return WEFT_OK;
    }
    bool has_ordinal =
        strncmp(alias, "cuda:", 5) == 0 && alias[5] && !alias[5 + strspn(alias + 5, "0123456789")];
    if (!has_ordinal && !same_text(alias, "cuda")) {
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "expected \"cpu\", \"cuda\" or \"cuda:N\" as a device, but found \"%s\"", alias);
    }
    int count;
    weft_status status = cuda_device_count(&count);
    if (status != WEFT_OK) return FAIL(status, "cannot use device \"%s\": %s", alias, weft_last_error());
    long ordinal = has_ordinal ? strtol(alias + 5, NULL, 10) : 0;
    if (ordinal >= count)
        return FAIL(WEFT_INVALID_ARGUMENT, "there is no device \"%s\"; the last is \"cuda:%d\"", alias,
                    count - 1);
    *out = cuda_device((int)ordinal);
    return WEFT_OK;
}

const weft_device_info *weft_device_describe(const weft_device *device) {
    return device ? &device->info : NULL;
}

weft_status weft_device_synchronize(weft_device *device) {
    if (device) return device->backend->synchronize(device);
    for (int i = 0; i < cuda_known_device_count(); i++) WEFT_TRY(cuda_backend.synchronize(cuda_device(i)));
    return WEFT_OK;
}

weft_status weft_add_library_path(const char *folder) {
    REQUIRE(folder);
    return cuda_add_library_path(folder);
}

weft_statistics weft_get_statistics(void) {
    return (weft_statistics){live_array_bytes, cache_compile_count, cache_hit_count};
}
