// OpenGL buffers as arrays. Each call, and the last release, needs the buffer's OpenGL context to be current.
#ifndef WEFT_GL_H
#define WEFT_GL_H

#include "weft/array.h"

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

#endif
