// A stand-in for libcuda.so.1 with two GPUs, so that the runtime's use of the driver is tested without one.
//
// Device memory is host memory, and kernels do not run. It is strict: a call in the wrong context, on another
// context's stream or function, or outside an allocation fails. A launch of over 1,000 blocks is refused.
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS, INVALID_VALUE, OUT_OF_MEMORY, INVALID_IMAGE = 200, INVALID_CONTEXT, INVALID_HANDLE = 400 };
enum { GPU_COUNT = 2, MOST_OBJECTS = 256 };

typedef struct context {
    int retains;
} context;

// A stream, module or allocation.
typedef struct object {
    context *owner;
    char *data;
    size_t bytes;
} object;

static context contexts[GPU_COUNT];
static _Thread_local context *current;
static object objects[MOST_OBJECTS];

static int make(size_t bytes, void **out) {
    if (!current) return INVALID_CONTEXT;
    for (object *o = objects; o < objects + MOST_OBJECTS && bytes < 1u << 30; o++) {
        if (o->owner) continue;
        *o = (object){current, malloc(bytes), bytes};
        *out = memset(o->data, 0xAB, bytes);
        return SUCCESS;
    }
    return OUT_OF_MEMORY;
}

static object *find(const void *address) {
    for (object *o = objects; o < objects + MOST_OBJECTS; o++) {
        if (o->owner && (uintptr_t)address - (uintptr_t)o->data < o->bytes) return o;
    }
    return NULL;
}

static bool is_ours(const void *handle) { return find(handle) && find(handle)->owner == current; }

static bool overruns(const char *address, size_t bytes) {
    const object *o = find(address);
    return o && address + bytes > o->data + o->bytes;
}

// Releases ignore errors, so a wrong one has to end the test.
static int destroy(void *handle) {
    object *o = find(handle);
    if (!o || o->owner != current || o->data != handle) abort();
    free(o->data);
    *o = (object){0};
    return SUCCESS;
}

static int give(int *out, int value) {
    *out = value;
    return SUCCESS;
}

static int cuInit(unsigned flags) { return flags ? INVALID_VALUE : SUCCESS; }
static int cuDeviceGetCount(int *count) { return give(count, GPU_COUNT); }
static int cuDeviceGet(int *device, int ordinal) { return give(device, ordinal); }
static int cuCtxSynchronize(void) { return current ? SUCCESS : INVALID_CONTEXT; }
static int cuStreamCreate(void **stream, unsigned flags) { return flags ? INVALID_VALUE : make(1, stream); }
static int cuMemAlloc(void **data, size_t bytes) { return bytes ? make(bytes, data) : INVALID_VALUE; }
static int cuMemFree(void *data) { return destroy(data); }
static int cuMemAllocAsync(void **data, size_t bytes, void *stream) {
    return is_ours(stream) ? cuMemAlloc(data, bytes) : INVALID_HANDLE;
}
static int cuMemFreeAsync(void *data, void *stream) { return destroy(is_ours(stream) ? data : NULL); }
static int cuModuleLoadData(void **module, const void *image) {
    return memcmp(image, "\177ELF", 4) == 0 ? make(1, module) : INVALID_IMAGE;
}
static int cuModuleUnload(void *module) { return destroy(module); }

static int cuGetErrorString(int error, const char **text) {
    *text = error == OUT_OF_MEMORY ? "out of memory" : "refused by the double";
    return SUCCESS;
}

static int cuDeviceGetName(char *name, int capacity, int device) {
    return snprintf(name, (size_t)capacity, "Double %d", device) < 0;
}

// The second GPU has no memory pool.
static int cuDeviceGetAttribute(int *value, int attribute, int device) {
    return give(value, attribute == 75 ? 9 : attribute == 16 ? 4 : attribute == 115 && device == 0);
}

static int cuDevicePrimaryCtxRetain(context **out, int device) {
    *out = &contexts[device];
    return (*out)->retains++ ? INVALID_VALUE : SUCCESS;
}

static int cuCtxGetCurrent(context **out) {
    *out = current;
    return SUCCESS;
}

static int cuCtxSetCurrent(context *chosen) {
    current = chosen;
    return SUCCESS;
}

static int cuMemcpyAsync(char *dest, const char *source, size_t bytes, void *stream) {
    if (!is_ours(stream) || !(is_ours(dest) || is_ours(source)) || overruns(dest, bytes) ||
        overruns(source, bytes))
        return INVALID_VALUE;
    memcpy(dest, source, bytes);
    return SUCCESS;
}

static int cuMemsetD8Async(char *dest, unsigned char value, size_t count, void *stream) {
    if (!is_ours(stream) || !is_ours(dest) || overruns(dest, count)) return INVALID_VALUE;
    memset(dest, value, count);
    return SUCCESS;
}

static int cuModuleGetFunction(void **function, void *module, const char *name) {
    *function = module;
    return is_ours(module) && *name ? SUCCESS : INVALID_HANDLE;
}

static int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                          unsigned block_y, unsigned block_z, unsigned shared_bytes, void *stream,
                          void **parameters, void **extra) {
    unsigned blocks = grid_x * grid_y * grid_z, threads = block_x * block_y * block_z;
    bool fits = blocks >= 1 && blocks <= 1000 && threads >= 1 && threads <= 1024 && !shared_bytes &&
                parameters && !extra;
    return !is_ours(function) || !is_ours(stream) ? INVALID_HANDLE : fits ? SUCCESS : INVALID_VALUE;
}

#define ENTRY(name) {#name, (void (*)(void))name}

__attribute__((visibility("default"))) int cuGetProcAddress_v2(const char *name, void (**function)(void),
                                                               int version, uint64_t flags,
                                                               const int *status) {
    static const struct {
        const char *name;
        void (*function)(void);
    } entries[] = {
        ENTRY(cuInit),
        ENTRY(cuGetErrorString),
        ENTRY(cuDeviceGetCount),
        ENTRY(cuDeviceGet),
        ENTRY(cuDeviceGetName),
        ENTRY(cuDeviceGetAttribute),
        ENTRY(cuDevicePrimaryCtxRetain),
        ENTRY(cuCtxGetCurrent),
        ENTRY(cuCtxSetCurrent),
        ENTRY(cuCtxSynchronize),
        ENTRY(cuStreamCreate),
        ENTRY(cuMemAlloc),
        ENTRY(cuMemFree),
        ENTRY(cuMemAllocAsync),
        ENTRY(cuMemFreeAsync),
        ENTRY(cuMemcpyAsync),
        ENTRY(cuMemsetD8Async),
        ENTRY(cuModuleLoadData),
        ENTRY(cuModuleUnload),
        ENTRY(cuModuleGetFunction),
        ENTRY(cuLaunchKernel),
    };
    *function = NULL;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++) {
        if (strcmp(entries[i].name, name) == 0) *function = entries[i].function;
    }
    return version <= 12000 && flags == 1 && !status ? SUCCESS : INVALID_VALUE;
}
