// OpenGL buffers as arrays: shared by the CUDA driver, or else copied through the host.
#include "backend/gpus.h"
#include "backend/sharing.h"
#include "runtime/arrays/copy.h"
#include "runtime/interop/opengl.h"

struct weft_gl_buffer {
    refcount references;
    weft_gl_buffer_desc desc;
    graphics_resource *graphics; // NULL if it copies
    bool is_mapped;
    weft_array *copy; // what is mapped, if it copies
};

static const sharing_ops *sharing_of(const weft_gl_buffer *b) { return b->desc.device->backend->sharing; }

static weft_status share(weft_gl_buffer *b) {
    WEFT_TRY(require_gpu(&b->desc.device, "sharing an OpenGL buffer"));
    return sharing_of(b)->register_buffer(&b->desc, &b->graphics);
}

static weft_status register_buffer(weft_gl_buffer *b) {
    if (!b->desc.device) WEFT_TRY(weft_device_get(NULL, &b->desc.device));
    if (b->desc.may_copy && device_is_host(b->desc.device))
        return opengl_buffer_size(b->desc.name, &(size_t){0});
    weft_status status = share(b);
    return status != WEFT_OK && b->desc.may_copy ? opengl_buffer_size(b->desc.name, &(size_t){0}) : status;
}

weft_status weft_gl_buffer_register(const weft_gl_buffer_desc *desc, weft_gl_buffer **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    if ((unsigned)desc->access > WEFT_GL_WRITE_DISCARD)
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "expected read-write (0), read-only (1) or write-discard (2) access, but found %d",
                    desc->access);
    weft_gl_buffer *b = malloc(sizeof *b);
    if (!b) return OUT_OF_MEMORY();
    *b = (weft_gl_buffer){1, *desc};
    weft_status status = register_buffer(b);
    if (status != WEFT_OK) weft_gl_buffer_release(b);
    *out = status == WEFT_OK ? b : NULL;
    return status;
}

bool weft_gl_buffer_copies(const weft_gl_buffer *b) { return b && !b->graphics; }

static weft_status check_fit(const weft_array *array, size_t size_bytes) {
    if (array->extent_bytes <= size_bytes) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT,
                "an array of %s with shape %s needs %zu bytes, but the OpenGL buffer has %zu",
                array->info.type->name, describe_shape(array->info.ndim, array->info.shape).chars,
                array->extent_bytes, size_bytes);
}

// ---- Copying

static weft_status exchange(const weft_gl_buffer *b, weft_array *array, bool to_gl) {
    size_t size_bytes;
    WEFT_TRY(opengl_buffer_size(b->desc.name, &size_bytes));
    WEFT_TRY(check_fit(array, size_bytes));
    if (!array->info.size || b->desc.access == (to_gl ? WEFT_GL_READ_ONLY : WEFT_GL_WRITE_DISCARD))
        return WEFT_OK;
    weft_array *host = device_is_host(array->info.device) ? weft_array_retain(array) : NULL;
    if (!host) WEFT_TRY(array_create_like(array, host_device(), &host));
    if (!to_gl) opengl_buffer_read(b->desc.name, host->info.data, host->extent_bytes);
    weft_status status = to_gl ? array_copy_values(host, array) : array_copy_values(array, host);
    if (to_gl && status == WEFT_OK) opengl_buffer_write(b->desc.name, host->info.data, host->extent_bytes);
    weft_array_release(host);
    return status;
}

static weft_status map_copy(weft_gl_buffer *b, const weft_array_desc *desc, weft_array **out) {
    WEFT_TRY(weft_array_create(desc, out));
    WEFT_TRY(exchange(b, *out, false));
    b->copy = weft_array_retain(*out);
    return WEFT_OK;
}

// ---- Sharing

static void release_from_array(void *b) { weft_gl_buffer_release(b); }

static weft_status map_shared(weft_gl_buffer *b, const queue *q, const weft_array_desc *desc,
                              weft_array **out) {
    weft_foreign_memory memory = {.release = release_from_array, .owner = b};
    size_t size_bytes;
    WEFT_TRY(sharing_of(b)->map_buffer(b->graphics, q->handle, &memory.data, &size_bytes));
    refcount_retain(&b->references);
    weft_status status = weft_array_wrap(desc, &memory, out);
    if (status == WEFT_OK) status = check_fit(*out, size_bytes);
    if (status != WEFT_OK) sharing_of(b)->unmap(b->graphics, q->handle);
    return status;
}

// ---- Either

static weft_status open_uncaptured(const weft_gl_buffer *b, queue *q) {
    WEFT_TRY(queue_open(b->desc.device, q));
    return q->scope.keeper
               ? FAIL(WEFT_MISMATCH, "an OpenGL buffer cannot be mapped or unmapped during a capture")
               : WEFT_OK;
}

weft_status weft_gl_buffer_map(weft_gl_buffer *b, const weft_type *type, int ndim, const int64_t *shape,
                               weft_array **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(b);
    REQUIRE(shape);
    if (b->is_mapped) return FAIL(WEFT_MISMATCH, "the OpenGL buffer is mapped already");
    weft_array_desc desc = {type, b->desc.device, ndim, .uninitialized = true};
    for (int d = 0; d < min_i64(ndim, WEFT_MAX_DIMS); d++) desc.shape[d] = shape[d];
    weft_array *array = NULL;
    queue q;
    weft_status status = open_uncaptured(b, &q);
    if (status == WEFT_OK)
        status = b->graphics ? map_shared(b, &q, &desc, &array) : map_copy(b, &desc, &array);
    status = queue_close(&q, status);
    if (status != WEFT_OK) weft_array_release(array);
    WEFT_TRY(status);
    array->info.read_only = b->desc.access == WEFT_GL_READ_ONLY;
    b->is_mapped = true;
    *out = array;
    return WEFT_OK;
}

static weft_status unmap(weft_gl_buffer *b) {
    queue q;
    weft_status status = open_uncaptured(b, &q);
    if (status == WEFT_OK)
        status = b->graphics ? sharing_of(b)->unmap(b->graphics, q.handle) : exchange(b, b->copy, true);
    WEFT_TRY(queue_close(&q, status));
    weft_array_release(b->copy);
    b->copy = NULL;
    b->is_mapped = false;
    return WEFT_OK;
}

weft_status weft_gl_buffer_unmap(weft_gl_buffer *b) {
    REQUIRE(b);
    return b->is_mapped ? unmap(b) : WEFT_OK;
}

// The driver's buffer is unmapped when no capture is in the way.
void weft_gl_buffer_release(weft_gl_buffer *b) {
    if (!b || !refcount_release(&b->references)) return;
    if (b->copy) unmap(b);
    weft_array_release(b->copy);
    graphics_resource_release(b->graphics);
    free(b);
}
