// The parts of the CUDA back end. Each device works in its primary context, on one blocking stream.
#ifndef WEFT_BACKEND_CUDA_CUDA_H
#define WEFT_BACKEND_CUDA_CUDA_H

#include "backend/cuda/driver.h"

typedef struct gpu {
    weft_device device;
    char alias[16], name[256];
    int handle;
    bool has_pool;
    atomic_bool is_open;
    cu_handle context, stream;
    _Atomic(cu_handle) copy_function;
} gpu;

// device.c: opens the device on first use, and makes its context current.
weft_status gpu_enter(gpu *g);
weft_status cuda_load(weft_device *device, const code_image *image, void **out_module, void **out_entry);

// nvrtc.c
weft_status cuda_identify(int arch, code_target *out, digest *toolchain);
weft_status cuda_compile(int arch, const char *source, blob *out);

// memory.c
weft_status cuda_allocate(weft_device *device, size_t size_bytes, bool zeroed, void **out);
void cuda_free(weft_device *device, void *data, size_t size_bytes);
weft_status cuda_transfer(weft_device *device, void *dest, const void *source, size_t size_bytes);
weft_status cuda_copy(weft_device *device, const view *dest, const view *source);
weft_status cuda_fill(weft_device *device, const view *dest, const void *value);

// For releases, which leave the thread's context as it was. False if there is nothing to release to.
bool gpu_borrow(gpu *g, cu_handle *out_previous);

#endif
