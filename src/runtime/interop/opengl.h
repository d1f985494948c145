// The contents of a buffer of the current OpenGL context, through the host. OpenGL is opened at run time.
#ifndef WEFT_RUNTIME_INTEROP_OPENGL_H
#define WEFT_RUNTIME_INTEROP_OPENGL_H

#include "base/base.h"

// Call this first: it fails without OpenGL, a context or the buffer.
weft_status opengl_buffer_size(unsigned name, size_t *out_size_bytes);
void opengl_buffer_read(unsigned name, void *data, size_t size_bytes);
void opengl_buffer_write(unsigned name, const void *data, size_t size_bytes);

#endif
