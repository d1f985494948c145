// The CUDA driver, opened at run time. The declarations are Weft's own, so that building needs no toolkit.
#ifndef WEFT_BACKEND_CUDA_DRIVER_H
#define WEFT_BACKEND_CUDA_DRIVER_H

#include "backend/backend.h"

typedef int cu_result;
typedef void *cu_handle; // a context, stream, module or function

enum {
    CU_ERROR_OUT_OF_MEMORY = 2,
    CU_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
    CU_ATTRIBUTE_CAPABILITY_MAJOR = 75,
    CU_ATTRIBUTE_CAPABILITY_MINOR = 76,
    CU_ATTRIBUTE_MEMORY_POOLS_SUPPORTED = 115,
};

// Each function is asked for at the version whose signature this is. Device addresses are passed as pointers.
#define DRIVER_FUNCTIONS(X)                                                                                  \
    X(cuInit, 2000, (unsigned flags))                                                                        \
    X(cuGetErrorString, 6000, (cu_result error, const char **text))                                          \
    X(cuDeviceGetCount, 2000, (int *count))                                                                  \
    X(cuDeviceGet, 2000, (int *device, int ordinal))                                                         \
    X(cuDeviceGetName, 2000, (char *name, int capacity, int device))                                         \
    X(cuDeviceGetAttribute, 2000, (int *value, int attribute, int device))                                   \
    X(cuDevicePrimaryCtxRetain, 7000, (cu_handle * context, int device))                                     \
    X(cuCtxGetCurrent, 4000, (cu_handle * context))                                                          \
    X(cuCtxSetCurrent, 4000, (cu_handle context))                                                            \
    X(cuCtxSynchronize, 2000, (void))                                                                        \
    X(cuStreamCreate, 2000, (cu_handle * stream, unsigned flags))                                            \
    X(cuMemAlloc, 3020, (void **data, size_t bytes))                                                         \
    X(cuMemFree, 3020, (void *data))                                                                         \
    X(cuMemAllocAsync, 11020, (void **data, size_t bytes, cu_handle stream))                                 \
    X(cuMemFreeAsync, 11020, (void *data, cu_handle stream))                                                 \
    X(cuMemcpyAsync, 4000, (void *dest, const void *source, size_t bytes, cu_handle stream))                 \
    X(cuMemsetD8Async, 3020, (void *dest, unsigned char value, size_t count, cu_handle stream))              \
    X(cuModuleLoadData, 2000, (cu_handle * module, const void *image))                                       \
    X(cuModuleUnload, 2000, (cu_handle module))                                                              \
    X(cuModuleGetFunction, 2000, (cu_handle * function, cu_handle module, const char *name))                 \
    X(cuLaunchKernel, 4000,                                                                                  \
      (cu_handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,              \
       unsigned block_y, unsigned block_z, unsigned shared_bytes, cu_handle stream, void **parameters,       \
       void **extra))

typedef struct cuda_driver {
#define X(name, version, parameters) cu_result(*name) parameters;
    DRIVER_FUNCTIONS(X)
#undef X
} cuda_driver;

// Filled in by driver_open, which runs once.
extern cuda_driver driver;
weft_status driver_open(void);

weft_status driver_failure(cu_result result, const char *call);
#define CU_TRY(function, ...)                                                                                \
    do {                                                                                                     \
        cu_result cu_try_result = driver.function(__VA_ARGS__);                                              \
        if (cu_try_result) return driver_failure(cu_try_result, #function);                                  \
    } while (0)

#endif
