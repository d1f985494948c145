// The boundary to the devices. A back end is one table of functions, with a part for each subject. The files
// of this folder validate and dispatch, the back ends in the folders below execute, and nothing above names a
// back end.
#ifndef WEFT_BACKEND_BACKEND_H
#define WEFT_BACKEND_BACKEND_H

#include "base/base.h"
#include "weft/device.h"

typedef struct backend {
    const char *name; // "CUDA"
    bool is_gpu;      // as in code_target

    // The header of the same name declares each part.
    const struct toolchain_ops *toolchain;
    const struct kernel_ops *kernels;
    const struct memory_ops *memory;
    const struct graph_ops *graphs;
    const struct blas_ops *blas;
    // The CPU lacks these.
    const struct gpu_ops *gpus;
    const struct stream_ops *streams;
    const struct image_ops *images;
    const struct sharing_ops *sharing;
} backend;

// A back end's own struct starts with this.
struct weft_device {
    weft_device_info info;
    const backend *backend;
    struct weft_stream *stream;         // the current one, once the device is open; see streams.c
    struct device_allocator *allocator; // the runtime's
};

// ---- What a device is able to do

// It runs all threads of a launch at once, and the library's own work as programs instead of C functions.
static inline bool device_is_gpu(const weft_device *device) { return device->backend->is_gpu; }
// Its work runs behind the host, on streams. Otherwise a call returns when its work is done.
static inline bool device_has_streams(const weft_device *device) { return device->backend->streams; }
// Its memory is the process's own, so C code can read it.
static inline bool device_is_host(const weft_device *device) { return !device->backend->gpus; }

// ---- backends.c

weft_device *host_device(void);
const backend *gpu_backend(void);
// The back end that builds for an architecture of base/target.h.
const backend *backend_for(int arch);

#endif
