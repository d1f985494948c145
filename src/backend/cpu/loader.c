// Loads built kernels, and the math libraries that they call.
#include "backend/cpu/cpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

// Kernels link against nothing, which halves the linker's time, and find these two in the global scope.
static void *vector_math;

static void load_math(void) {
    dlopen("libm.so.6", RTLD_LAZY | RTLD_GLOBAL);
    vector_math = dlopen("libmvec.so.1", RTLD_LAZY | RTLD_GLOBAL);
}

static void require_math(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_math);
}

bool cpu_has_vector_math(const char *name) {
    static const char *const prefixes[] = {"_ZGVdN8v_", "_ZGVdN8vv_", "_ZGVdN4v_", "_ZGVdN4vv_"};
    require_math();
    for (size_t i = 0; vector_math && i < COUNT_OF(prefixes); i++) {
        char symbol[64];
        snprintf(symbol, sizeof symbol, "%s%s", prefixes[i], name);
        if (dlsym(vector_math, symbol)) return true;
    }
    return false;
}

static weft_status open_temporary(const code_image *image, void **out) {
    char folder[PATH_MAX], path[PATH_MAX];
    WEFT_TRY(folder_create_temporary(folder));
    weft_status status = path_join(path, folder, "kernel.so")
                             ? file_write(path, image->data, image->size_bytes)
                             : WEFT_IO_ERROR;
    *out = status == WEFT_OK ? dlopen(path, RTLD_NOW) : NULL;
    if (status == WEFT_OK && !*out)
        status = FAIL(WEFT_IO_ERROR,
                      "cannot load a built kernel from memory, nor from the temporary folder; set TMPDIR to "
                      "one that allows execution: %s",
                      dlerror());
    folder_remove(folder);
    return status;
}

// The loader takes a path that it has seen for the library that it had then, and descriptors are used again.
// So the digits of a count are spelled into the path, as steps that lead nowhere.
static void *open_from_memory(const code_image *image) {
    static _Atomic uint64_t count;
    int file = memfd_create("weft kernel", MFD_CLOEXEC);
    if (file < 0) return NULL;
    char path[256], *end = path + sprintf(path, "/proc/%d/fd/", (int)getpid());
    for (uint64_t number = ++count; number; number /= 2) end = stpcpy(end, number % 2 ? "./" : ".//");
    sprintf(end, "%d", file);
    bool is_written = write(file, image->data, image->size_bytes) == (ssize_t)image->size_bytes;
    void *module = is_written ? dlopen(path, RTLD_NOW) : NULL;
    close(file);
    return module;
}

// A bundle's code has no path, and a cache may be mounted without the right to execute.
weft_status cpu_load(weft_device *device, const code_image *image, void **out_module, void **out_entry) {
    require_math();
    *out_module = image->path ? dlopen(image->path, RTLD_NOW) : NULL;
    if (!*out_module) *out_module = open_from_memory(image);
    if (!*out_module) WEFT_TRY(open_temporary(image, out_module));
    *out_entry = dlsym(*out_module, KERNEL_ENTRY);
    if (*out_entry) return WEFT_OK;
    cpu_unload(device, *out_module);
    return FAIL(WEFT_INTERNAL, "a built kernel has no entry point");
}

void cpu_unload(weft_device *device, void *module) {
    (void)device;
    dlclose(module);
}
