#include "rig.h"

#include <dlfcn.h>

controls *fake;
cuda_driver cu;
static cu_result (*get_proc_address)(const char *, void **, int, uint64_t, int *);

weft_kernel *make_mix(void) {
    return make_kernel("@wp.kernel\ndef k(a: wp.array[int], b: wp.array[int]):\n"
                       "    i = wp.tid()\n    a[i] = 3 * a[i] + b[i]\n");
}

static uint32_t *element(const void *arguments, int slot_index, int64_t i) {
    array_slot slot;
    memcpy(&slot, (const char *)arguments + sizeof(launch_grid) + (size_t)slot_index * array_slot_bytes(1),
           array_slot_bytes(1));
    uint32_t *at = (uint32_t *)(uintptr_t)(slot.memory[0] + (uint64_t)(i * slot.dims[0].stride_bytes));
    fake->touch(at, sizeof *at);
    return at;
}

static void run_mix(const void *arguments) {
    for (int64_t i = 0; i < ((const launch_grid *)arguments)->total; i++) {
        uint32_t *a = element(arguments, 0, i);
        *a = 3 * *a + *element(arguments, 1, i);
    }
}

void *driver_function(const char *name, int version) {
    enum { LEGACY_STREAM = 1 };
    void *function = NULL;
    get_proc_address(name, &function, version, LEGACY_STREAM, NULL);
    return function;
}

void rig_open(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library || !(get_proc_address = dlsym(library, "cuGetProcAddress_v2"))) return;
    if ((fake = dlsym(library, "double_controls"))) fake->kernel = run_mix;
#define X(name, version, parameters) cu.name = driver_function(#name, version);
    DRIVER_FUNCTIONS(X)
    TEXTURE_FUNCTIONS(X)
#undef X
}
