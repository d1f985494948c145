#include "backend/cuda/driver.h"

#include <dlfcn.h>

cuda_driver driver;

typedef cu_result get_proc_address(const char *name, void **function, int version, uint64_t flags,
                                   int *status);

static get_proc_address *find;

static const char *text_of(cu_result result) {
    const char *text = NULL;
    driver.cuGetErrorString(result, &text);
    return text ? text : "unknown error";
}

weft_status driver_failure_at(cu_result result, const char *call, const char *path, int line) {
    weft_status status =
        FAIL(result == CU_ERROR_OUT_OF_MEMORY ? WEFT_OUT_OF_MEMORY : WEFT_DEVICE_ERROR,
             "CUDA error %d in %s: %s (%s:%d)", result, call, text_of(result), basename(path), line);
    error_echo();
    return status;
}

static void *look_up(const char *name, int version) {
    enum { LEGACY_STREAM = 1 };
    void *function = NULL;
    return find && find(name, &function, version, LEGACY_STREAM, NULL) == 0 ? function : NULL;
}

weft_status driver_find(const char *name, int version, void *out) {
    void *function = look_up(name, version);
    if (!function && version <= 12000) {
        return FAIL(
            WEFT_UNAVAILABLE,
            "the NVIDIA driver lacks %s; install a driver for CUDA 12 or newer (release 525 or later)", name);
    }
    memcpy(out, &function, sizeof function);
    return WEFT_OK;
}

// The library is never closed: the driver runs handlers of its own at exit.
weft_status driver_open(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return FAIL(WEFT_UNAVAILABLE, "there is no CUDA driver (libcuda.so.1); install the NVIDIA driver for "
                                      "your GPU, release 525 or later");
    find = (get_proc_address *)dlsym(library, "cuGetProcAddress_v2");
#define X(name, version, parameters) WEFT_TRY(driver_find(#name, version, &driver.name));
    DRIVER_FUNCTIONS(X)
    TEXTURE_FUNCTIONS(X)
#undef X
#define X(name, version, parameters) *(void **)&driver.name = look_up(#name, version);
    SHARING_FUNCTIONS(X)
#undef X
    WEFT_TRY(driver_find("cuGraphAddDependencies", EDGES_VERSION, &driver.cuGraphAddSpecialDependencies));
    cu_result result = driver.cuInit(0);
    if (!result) return WEFT_OK;
    return FAIL(
        WEFT_UNAVAILABLE,
        "CUDA error %d in cuInit: %s; check that a GPU is visible, and install the NVIDIA driver for it",
        result, text_of(result));
}
