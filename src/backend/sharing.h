// Memory and events that a GPU shares with other processes, with OpenGL and with other libraries.
#ifndef WEFT_BACKEND_SHARING_H
#define WEFT_BACKEND_SHARING_H

#include "backend/memory.h"
#include "weft/dlpack.h"
#include "weft/gl.h"
#include "weft/interop.h"
#include "weft/ipc.h"

// A buffer or texture of OpenGL's that the driver knows of.
typedef struct graphics_resource {
    retiree retiree;
    void *handle;
    bool is_mapped;
} graphics_resource;

// The device is open.
typedef struct sharing_ops {
    // How DLPack names its kinds of memory.
    struct {
        int device, managed, pinned;
    } dlpack_kinds;

    weft_status (*export_memory)(weft_device *device, void *data, weft_ipc_handle *out);
    // Sets `data`, `release` and `owner`.
    weft_status (*open_memory)(weft_device *device, const weft_ipc_handle *handle, weft_foreign_memory *out,
                               size_t *out_size_bytes);
    weft_status (*export_event)(const weft_event *event, weft_ipc_handle *out);
    weft_status (*open_event)(weft_device *device, const weft_ipc_handle *handle, weft_event **out);

    weft_status (*register_buffer)(const weft_gl_buffer_desc *desc, graphics_resource **out);
    weft_status (*register_texture)(const weft_gl_texture_desc *desc, graphics_resource **out);
    // The address may be another at each mapping.
    weft_status (*map_buffer)(graphics_resource *resource, void *stream, void **out_data,
                              size_t *out_size_bytes);
    // Gives the handle of the image of a texture's first level.
    weft_status (*map_texture)(graphics_resource *resource, void *stream, void **out_handle);
    weft_status (*unmap)(graphics_resource *resource, void *stream);
} sharing_ops;

// As require_gpu, for one that can share with other processes.
weft_status require_ipc(weft_device **device);
// It is unmapped and forgotten once no capture is in the way. `resource` may be NULL.
void graphics_resource_release(graphics_resource *resource);

#endif
