// The CUDA driver, opened at run time. The declarations are Weft's own, so that building needs no toolkit.
#ifndef WEFT_BACKEND_CUDA_DRIVER_H
#define WEFT_BACKEND_CUDA_DRIVER_H

#include "backend/backend.h"
#include "backend/cuda/driver_textures.h"
#include "weft/ipc.h"

typedef int cu_result;
typedef void *cu_handle; // a context, stream, event, pool, module, function, graph or node

enum {
    CU_ERROR_INVALID_VALUE = 1,
    CU_ERROR_OUT_OF_MEMORY = 2,
    CU_ERROR_NOT_READY = 600,
    CU_ERROR_PEER_ACCESS_ENABLED = 704,
    CU_ERROR_PEER_ACCESS_NOT_ENABLED = 705,
    CU_ERROR_CAPTURE_IMPLICIT = 906,
    CU_ERROR_CAPTURE_WRONG_THREAD = 908,
};
enum { CU_CAPTURE_NONE, CU_CAPTURE_ACTIVE, CU_CAPTURE_INVALIDATED };
enum { CU_MODE_GLOBAL, CU_MODE_THREAD_LOCAL, CU_MODE_RELAXED };
enum { CU_STREAM_LEGACY = 1 }; // another handle of the NULL stream
enum { CU_STREAM_NON_BLOCKING = 1, CU_EVENT_UNTIMED = 2, CU_EVENT_INTERPROCESS = 4, CU_EVENT_EXTERNAL = 1 };

typedef struct cu_location {
    int type, id;
} cu_location;

typedef struct cu_pool_access {
    cu_location location;
    int flags;
} cu_pool_access;

// CUgraphNodeParams, for a conditional node.
typedef struct cu_conditional_node {
    int node_type, reserved[3];
    uint64_t handle;
    int loops;
    unsigned body_count;
    cu_handle *bodies, context;
    int64_t zeros[26];
} cu_conditional_node;

// CUDA_KERNEL_NODE_PARAMS_v2
typedef struct cu_kernel_node {
    cu_handle function;
    unsigned blocks[3], threads[3], shared_bytes;
    void **parameters, **extra;
    cu_handle kernel, context;
} cu_kernel_node;

// CUgraphEdgeData
typedef struct cu_edge {
    unsigned char from_port, to_port, type, reserved[5];
} cu_edge;

// Each function is asked for at the version whose signature this is. Device addresses are passed as pointers.
// Those from after CUDA 12.0 are NULL if the driver is older.
#define DRIVER_FUNCTIONS(X)                                                                                  \
    X(cuInit, 2000, (unsigned flags))                                                                        \
    X(cuGetErrorString, 6000, (cu_result error, const char **text))                                          \
    X(cuDriverGetVersion, 2020, (int *version))                                                              \
    X(cuDeviceGetCount, 2000, (int *count))                                                                  \
    X(cuDeviceGet, 2000, (int *device, int ordinal))                                                         \
    X(cuDeviceGetName, 2000, (char *name, int capacity, int device))                                         \
    X(cuDeviceGetUuid, 11040, (unsigned char *sixteen_bytes, int device))                                    \
    X(cuDeviceGetAttribute, 2000, (int *value, int attribute, int device))                                   \
    X(cuDeviceTotalMem, 3020, (size_t * bytes, int device))                                                  \
    X(cuDeviceCanAccessPeer, 4000, (int *can, int device, int target))                                       \
    X(cuDeviceGetMemPool, 11020, (cu_handle * pool, int device))                                             \
    X(cuDevicePrimaryCtxRetain, 7000, (cu_handle * context, int device))                                     \
    X(cuDevicePrimaryCtxRelease, 11000, (int device))                                                        \
    X(cuDevicePrimaryCtxGetState, 7000, (int device, unsigned *flags, int *is_active))                       \
    X(cuCtxGetCurrent, 4000, (cu_handle * context))                                                          \
    X(cuCtxSetCurrent, 4000, (cu_handle context))                                                            \
    X(cuCtxGetDevice, 2000, (int *device))                                                                   \
    X(cuCtxSynchronize, 2000, (void))                                                                        \
    X(cuCtxEnablePeerAccess, 4000, (cu_handle target, unsigned flags))                                       \
    X(cuCtxDisablePeerAccess, 4000, (cu_handle target))                                                      \
    X(cuStreamCreateWithPriority, 5050, (cu_handle * stream, unsigned flags, int priority))                  \
    X(cuStreamDestroy, 4000, (cu_handle stream))                                                             \
    X(cuStreamGetCtx, 9020, (cu_handle stream, cu_handle * context))                                         \
    X(cuStreamGetFlags, 5050, (cu_handle stream, unsigned *flags))                                           \
    X(cuStreamGetPriority, 5050, (cu_handle stream, int *priority))                                          \
    X(cuStreamQuery, 2000, (cu_handle stream))                                                               \
    X(cuStreamSynchronize, 2000, (cu_handle stream))                                                         \
    X(cuStreamWaitEvent, 3020, (cu_handle stream, cu_handle event, unsigned flags))                          \
    X(cuEventCreate, 2000, (cu_handle * event, unsigned flags))                                              \
    X(cuEventDestroy, 4000, (cu_handle event))                                                               \
    X(cuEventRecordWithFlags, 11010, (cu_handle event, cu_handle stream, unsigned flags))                    \
    X(cuEventQuery, 2000, (cu_handle event))                                                                 \
    X(cuEventSynchronize, 2000, (cu_handle event))                                                           \
    X(cuEventElapsedTime, 2000, (float *milliseconds, cu_handle start, cu_handle end))                       \
    X(cuMemGetInfo, 3020, (size_t * free_bytes, size_t * total_bytes))                                       \
    X(cuMemAlloc, 3020, (void **data, size_t bytes))                                                         \
    X(cuMemAllocManaged, 6000, (void **data, size_t bytes, unsigned flags))                                  \
    X(cuMemFree, 3020, (void *data))                                                                         \
    X(cuMemHostAlloc, 2020, (void **data, size_t bytes, unsigned flags))                                     \
    X(cuMemFreeHost, 2000, (void *data))                                                                     \
    X(cuMemAllocAsync, 11020, (void **data, size_t bytes, cu_handle stream))                                 \
    X(cuMemFreeAsync, 11020, (void *data, cu_handle stream))                                                 \
    X(cuMemPoolGetAttribute, 11020, (cu_handle pool, int attribute, uint64_t *value))                        \
    X(cuMemPoolSetAttribute, 11020, (cu_handle pool, int attribute, uint64_t *value))                        \
    X(cuMemPoolGetAccess, 11020, (int *flags, cu_handle pool, cu_location *location))                        \
    X(cuMemPoolSetAccess, 11020, (cu_handle pool, const cu_pool_access *access, size_t count))               \
    X(cuMemcpyAsync, 4000, (void *dest, const void *source, size_t bytes, cu_handle stream))                 \
    X(cuMemcpyPeerAsync, 4000,                                                                               \
      (void *dest, cu_handle to, const void *source, cu_handle from, size_t bytes, cu_handle stream))        \
    X(cuMemsetD8Async, 3020, (void *dest, unsigned char value, size_t count, cu_handle stream))              \
    X(cuModuleLoadData, 2000, (cu_handle * module, const void *image))                                       \
    X(cuModuleUnload, 2000, (cu_handle module))                                                              \
    X(cuModuleGetFunction, 2000, (cu_handle * function, cu_handle module, const char *name))                 \
    X(cuFuncSetAttribute, 9000, (cu_handle function, int attribute, int value))                              \
    X(cuLaunchKernel, 4000,                                                                                  \
      (cu_handle function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,              \
       unsigned block_y, unsigned block_z, unsigned shared_bytes, cu_handle stream, void **parameters,       \
       void **extra))                                                                                        \
    X(cuThreadExchangeStreamCaptureMode, 10010, (int *mode))                                                 \
    X(cuStreamBeginCapture, 10010, (cu_handle stream, int mode))                                             \
    X(cuStreamBeginCaptureToGraph, 12030,                                                                    \
      (cu_handle stream, cu_handle graph, const cu_handle *after, const void *edges, size_t count,           \
       int mode))                                                                                            \
    X(cuStreamEndCapture, 10000, (cu_handle stream, cu_handle * graph))                                      \
    X(cuStreamIsCapturing, 10000, (cu_handle stream, int *state))                                            \
    X(cuStreamGetCaptureInfo, 11030,                                                                         \
      (cu_handle stream, int *state, uint64_t *id, cu_handle *graph, const cu_handle **after,                \
       size_t *count))                                                                                       \
    X(cuStreamUpdateCaptureDependencies, 11030,                                                              \
      (cu_handle stream, cu_handle * after, size_t count, unsigned replaces))                                \
    X(cuGraphGetNodes, 10000, (cu_handle graph, cu_handle * nodes, size_t * count))                          \
    X(cuGraphNodeGetDependentNodes, 10000, (cu_handle node, cu_handle * nodes, size_t * count))              \
    X(cuGraphNodeGetDependencies, 10000, (cu_handle node, cu_handle * nodes, size_t * count))                \
    X(cuGraphAddDependencies, 10000,                                                                         \
      (cu_handle graph, const cu_handle *from, const cu_handle *to, size_t count))                           \
    X(cuGraphRemoveDependencies, 10000,                                                                      \
      (cu_handle graph, const cu_handle *from, const cu_handle *to, size_t count))                           \
    X(cuGraphAddKernelNode, 12000,                                                                           \
      (cu_handle * node, cu_handle graph, const cu_handle *after, size_t count,                              \
       const cu_kernel_node *kernel))                                                                        \
    X(cuGraphKernelNodeSetParams, 12000, (cu_handle node, const cu_kernel_node *kernel))                     \
    X(cuGraphDestroyNode, 10000, (cu_handle node))                                                           \
    X(cuGraphAddChildGraphNode, 10000,                                                                       \
      (cu_handle * node, cu_handle graph, const cu_handle *after, size_t count, cu_handle child))            \
    X(cuGraphAddNode, 12020,                                                                                 \
      (cu_handle * node, cu_handle graph, const cu_handle *after, size_t count,                              \
       cu_conditional_node *parameters))                                                                     \
    X(cuGraphConditionalHandleCreate, 12030,                                                                 \
      (uint64_t * handle, cu_handle graph, cu_handle context, unsigned value, unsigned flags))               \
    X(cuGraphInstantiateWithFlags, 11040, (cu_handle * executable, cu_handle graph, uint64_t flags))         \
    X(cuGraphLaunch, 10000, (cu_handle executable, cu_handle stream))                                        \
    X(cuGraphDebugDotPrint, 11030, (cu_handle graph, const char *path, unsigned flags))                      \
    X(cuGraphExecDestroy, 10000, (cu_handle executable))                                                     \
    X(cuGraphDestroy, 10000, (cu_handle graph))                                                              \
    X(cuUserObjectCreate, 11030,                                                                             \
      (cu_handle * object, void *user, void (*destroy)(void *), unsigned count, unsigned flags))             \
    X(cuUserObjectRelease, 11030, (cu_handle object, unsigned count))                                        \
    X(cuGraphRetainUserObject, 11030, (cu_handle graph, cu_handle object, unsigned count, unsigned flags))

// Those of the next list that OpenGL's textures need.
#define GRAPHICS_FUNCTIONS(X)                                                                                \
    X(cuGraphicsGLRegisterImage, 3000,                                                                       \
      (cu_handle * resource, unsigned image, unsigned target, unsigned flags))                               \
    X(cuGraphicsSubResourceGetMappedArray, 3000,                                                             \
      (cu_handle * array, cu_handle resource, unsigned layer, unsigned level))                               \
    X(cuGraphicsUnregisterResource, 3000, (cu_handle resource))                                              \
    X(cuGraphicsMapResources, 3000, (unsigned count, cu_handle *resources, cu_handle stream))                \
    X(cuGraphicsUnmapResources, 3000, (unsigned count, cu_handle *resources, cu_handle stream))

// Only sharing with others needs these, so any may be NULL. CU_NEED checks one.
#define SHARING_FUNCTIONS(X)                                                                                 \
    X(cuPointerGetAttribute, 4000, (void *value, int attribute, const void *data))                           \
    X(cuMemGetAddressRange, 3020, (void **base, size_t *bytes, void *data))                                  \
    X(cuIpcGetMemHandle, 4010, (weft_ipc_handle * handle, void *data))                                       \
    X(cuIpcOpenMemHandle, 11000, (void **data, weft_ipc_handle handle, unsigned flags))                      \
    X(cuIpcCloseMemHandle, 4010, (void *data))                                                               \
    X(cuIpcGetEventHandle, 4010, (weft_ipc_handle * handle, cu_handle event))                                \
    X(cuIpcOpenEventHandle, 4010, (cu_handle * event, weft_ipc_handle handle))                               \
    X(cuGraphicsGLRegisterBuffer, 3000, (cu_handle * resource, unsigned buffer, unsigned flags))             \
    GRAPHICS_FUNCTIONS(X)                                                                                    \
    X(cuGraphicsResourceGetMappedPointer, 3020, (void **data, size_t *bytes, cu_handle resource))

// cuGraphAddDependencies as it is from CUDA 12.3 on.
enum { EDGES_VERSION = 12030 };
typedef cu_result cu_add_edges(cu_handle graph, const cu_handle *from, const cu_handle *to,
                               const cu_edge *edges, size_t count);

typedef struct cuda_driver {
    cu_add_edges *cuGraphAddSpecialDependencies; // or NULL
#define X(name, version, parameters) cu_result(*name) parameters;
    DRIVER_FUNCTIONS(X)
    TEXTURE_FUNCTIONS(X)
    SHARING_FUNCTIONS(X)
#undef X
} cuda_driver;

// Filled in by driver_open, which runs once.
extern cuda_driver driver;
weft_status driver_open(void);

// A function that is not in the table, into the pointer at `out`.
weft_status driver_find(const char *name, int version, void *out);

weft_status driver_failure_at(cu_result result, const char *call, const char *path, int line);
#define driver_failure(result, call) driver_failure_at(result, call, __FILE__, __LINE__)
#define CU_NEED(function)                                                                                    \
    do {                                                                                                     \
        if (!driver.function) return FAIL(WEFT_UNAVAILABLE, "the NVIDIA driver lacks %s", #function);        \
    } while (0)
#define CU_TRY(function, ...)                                                                                \
    do {                                                                                                     \
        cu_result cu_try_result = driver.function(__VA_ARGS__);                                              \
        if (cu_try_result) return driver_failure(cu_try_result, #function);                                  \
    } while (0)

#endif
