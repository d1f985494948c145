#include "runtime/interop/opengl.h"

#include <dlfcn.h>
#include <pthread.h>

// Nothing draws from this binding point, and it is put back after each call.
enum { COPY_READ_BUFFER = 0x8F36, BUFFER_SIZE = 0x8764 };

#define GL_FUNCTIONS(X)                                                                                      \
    X(unsigned char, glIsBuffer, (unsigned name))                                                            \
    X(void, glGetIntegerv, (unsigned what, int *value))                                                      \
    X(void, glBindBuffer, (unsigned target, unsigned name))                                                  \
    X(void, glGetBufferParameteri64v, (unsigned target, unsigned what, int64_t *value))                      \
    X(void, glGetBufferSubData, (unsigned target, intptr_t offset, size_t bytes, void *data))                \
    X(void, glBufferSubData, (unsigned target, intptr_t offset, size_t bytes, const void *data))

static struct {
#define X(result, name, parameters) result(*name) parameters;
    GL_FUNCTIONS(X)
#undef X
    bool is_open;
} gl;

typedef void *get_proc_address(const char *name);

static get_proc_address *find_loader(const char *file, const char *name) {
    void *library = dlopen(file, RTLD_NOW);
    return library ? (get_proc_address *)dlsym(library, name) : NULL;
}

// Either library's functions dispatch to the current context, whether EGL or GLX has made it.
static void open_gl(void) {
    get_proc_address *find = find_loader("libEGL.so.1", "eglGetProcAddress");
    if (!find) find = find_loader("libGL.so.1", "glXGetProcAddressARB");
    if (!find) return;
#define X(result, name, parameters)                                                                          \
    *(void **)&gl.name = find(#name);                                                                        \
    if (!gl.name) return;
    GL_FUNCTIONS(X)
#undef X
    gl.is_open = true;
}

// Gives the buffer that was bound before.
static unsigned swap_binding(unsigned name) {
    int before = 0;
    gl.glGetIntegerv(COPY_READ_BUFFER, &before);
    gl.glBindBuffer(COPY_READ_BUFFER, name);
    return (unsigned)before;
}

weft_status opengl_buffer_size(unsigned name, size_t *out_size_bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_gl);
    if (!gl.is_open) return FAIL(WEFT_UNAVAILABLE, "there is no OpenGL (libEGL.so.1 or libGL.so.1)");
    if (!gl.glIsBuffer(name))
        return FAIL(WEFT_MISMATCH, "this thread has no current OpenGL context with a buffer %u", name);
    int64_t size_bytes = 0;
    unsigned before = swap_binding(name);
    gl.glGetBufferParameteri64v(COPY_READ_BUFFER, BUFFER_SIZE, &size_bytes);
    swap_binding(before);
    *out_size_bytes = (size_t)size_bytes;
    return WEFT_OK;
}

void opengl_buffer_read(unsigned name, void *data, size_t size_bytes) {
    unsigned before = swap_binding(name);
    gl.glGetBufferSubData(COPY_READ_BUFFER, 0, size_bytes, data);
    swap_binding(before);
}

void opengl_buffer_write(unsigned name, const void *data, size_t size_bytes) {
    unsigned before = swap_binding(name);
    gl.glBufferSubData(COPY_READ_BUFFER, 0, size_bytes, data);
    swap_binding(before);
}
