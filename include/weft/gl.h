// OpenGL's buffers as arrays, and its textures as Weft's. Each call, and the last release, needs their OpenGL
// context to be current.
#ifndef WEFT_GL_H
#define WEFT_GL_H

#include "weft/texture.h"

typedef struct weft_gl_buffer weft_gl_buffer;

typedef enum weft_gl_access {
    WEFT_GL_READ_WRITE,
    WEFT_GL_READ_ONLY,
    WEFT_GL_WRITE_DISCARD, // the array starts uninitialized
} weft_gl_access;

typedef struct weft_gl_buffer_desc {
    unsigned name;       // from glGenBuffers; it must keep its storage while it is registered
    weft_device *device; // default: that of weft_device_get(NULL)
    weft_gl_access access;
    // On the CPU, and where the driver cannot share the buffer, mapping and unmapping copy instead.
    bool may_copy;
} weft_gl_buffer_desc;

WEFT_CHECKED weft_status weft_gl_buffer_register(const weft_gl_buffer_desc *desc, weft_gl_buffer **out);
// Unmaps and unregisters it, once the arrays that share its memory are released too.
WEFT_API void weft_gl_buffer_release(weft_gl_buffer *buffer);
WEFT_API bool weft_gl_buffer_copies(const weft_gl_buffer *buffer);

// A dense array at the start of the buffer, valid until it is unmapped. The device's current stream waits for
// OpenGL's work so far. A graph cannot capture this, or the unmapping.
WEFT_CHECKED weft_status weft_gl_buffer_map(weft_gl_buffer *buffer, const weft_type *type, int ndim,
                                            const int64_t *shape, weft_array **out);
// OpenGL's later work waits for the current stream. It does nothing to a buffer that is not mapped.
WEFT_CHECKED weft_status weft_gl_buffer_unmap(weft_gl_buffer *buffer);

// ---- Textures, which only a GPU can share

typedef struct weft_gl_texture weft_gl_texture;

typedef struct weft_gl_texture_desc {
    unsigned name;       // from glGenTextures; it must keep its storage while it is registered
    unsigned target;     // such as GL_TEXTURE_2D
    weft_device *device; // default: that of weft_device_get(NULL)
    weft_gl_access access;
    bool surface_access; // as in weft_texture_desc
    bool gather;         // native code may use the GPU's gather instruction on it
} weft_gl_texture_desc;

WEFT_CHECKED weft_status weft_gl_texture_register(const weft_gl_texture_desc *desc, weft_gl_texture **out);
// Unmaps and unregisters it.
WEFT_API void weft_gl_texture_release(weft_gl_texture *shared);

// Its first level, with the default ways of sampling. The device's current stream waits for OpenGL's work so
// far. A graph cannot capture this, the unmapping, or a use of the texture.
WEFT_CHECKED weft_status weft_gl_texture_map(weft_gl_texture *shared, weft_texture **out);
// OpenGL's later work waits for the current stream, and any later use of the mapped texture is an error.
WEFT_CHECKED weft_status weft_gl_texture_unmap(weft_gl_texture *shared);

#endif
