// What the runtime asks of the CUDA back end for memory that it shares with others.
#ifndef WEFT_BACKEND_CUDA_SHARING_H
#define WEFT_BACKEND_CUDA_SHARING_H

#include "backend/backend.h"
#include "weft/gl.h"
#include "weft/interop.h"
#include "weft/ipc.h"

// ---- ipc.c

weft_status cuda_ipc_export(weft_device *device, void *data, weft_ipc_handle *out);
// Sets `data`, `release` and `owner`.
weft_status cuda_ipc_open(weft_device *device, const weft_ipc_handle *handle, weft_foreign_memory *out,
                          size_t *out_size_bytes);

// ---- graphics.c

typedef struct cuda_graphics cuda_graphics;

weft_status cuda_graphics_register(weft_device *device, unsigned name, weft_gl_access access,
                                   cuda_graphics **out);
weft_status cuda_graphics_register_texture(const weft_gl_texture_desc *desc, cuda_graphics **out);
void cuda_graphics_release(cuda_graphics *graphics);
weft_status cuda_graphics_map(cuda_graphics *graphics, void *stream, void **out_data, size_t *out_size_bytes);
// Gives the CUarray of a texture's first level.
weft_status cuda_graphics_map_texture(cuda_graphics *graphics, void *stream, void **out_array);
weft_status cuda_graphics_unmap(cuda_graphics *graphics, void *stream);

#endif
