// OpenGL's textures, which a GPU's driver lends from a mapping to the next unmapping.
#include "backend/gpus.h"
#include "backend/sharing.h"
#include "texture/texture.h"

struct weft_gl_texture {
    weft_gl_texture_desc desc;
    graphics_resource *graphics;
    texture_object *mapped; // or NULL
};

static const sharing_ops *sharing_of(const weft_gl_texture *shared) {
    return shared->desc.device->backend->sharing;
}

weft_status weft_gl_texture_register(const weft_gl_texture_desc *desc, weft_gl_texture **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    if ((unsigned)desc->access > WEFT_GL_WRITE_DISCARD)
        return FAIL(WEFT_INVALID_ARGUMENT, "a texture cannot be both read-only and write-discard");
    weft_gl_texture made = {*desc};
    WEFT_TRY(require_gpu(&made.desc.device, "sharing an OpenGL texture"));
    WEFT_TRY(sharing_of(&made)->register_texture(&made.desc, &made.graphics));
    *out = malloc(sizeof made);
    if (!*out) {
        graphics_resource_release(made.graphics);
        return OUT_OF_MEMORY();
    }
    **out = made;
    return WEFT_OK;
}

static weft_status open_uncaptured(const weft_gl_texture *shared, queue *q) {
    WEFT_TRY(queue_open(shared->desc.device, q));
    return q->scope.keeper
               ? FAIL(WEFT_MISMATCH, "an OpenGL texture cannot be mapped or unmapped during a capture")
               : WEFT_OK;
}

static weft_status borrow(weft_gl_texture *shared, void *array, weft_texture **out) {
    image_format format;
    WEFT_TRY(shared->desc.device->backend->images->read_format(shared->desc.device, array, &format));
    WEFT_TRY(weft_texture_create(&(weft_texture_desc){.ndim = format.ndim,
                                                      .device = shared->desc.device,
                                                      .cuda_array = array,
                                                      .surface_access = shared->desc.surface_access},
                                 out));
    shared->mapped = (*out)->object;
    object_retain(&shared->mapped->object);
    shared->mapped->words->buffer->image->is_lent = true;
    shared->mapped->words->info.read_only = shared->desc.access == WEFT_GL_READ_ONLY;
    return WEFT_OK;
}

static weft_status map_on(weft_gl_texture *shared, const queue *q, weft_texture **out) {
    void *array;
    WEFT_TRY(sharing_of(shared)->map_texture(shared->graphics, q->handle, &array));
    weft_status status = borrow(shared, array, out);
    if (status != WEFT_OK) sharing_of(shared)->unmap(shared->graphics, q->handle);
    return status;
}

weft_status weft_gl_texture_map(weft_gl_texture *shared, weft_texture **out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = NULL;
    REQUIRE(shared);
    if (shared->mapped) return FAIL(WEFT_MISMATCH, "the OpenGL texture is mapped already");
    queue q;
    weft_texture *texture = NULL;
    weft_status status = open_uncaptured(shared, &q);
    status = queue_close(&q, status == WEFT_OK ? map_on(shared, &q, &texture) : status);
    if (status != WEFT_OK) weft_texture_release(texture);
    *out = status == WEFT_OK ? texture : NULL;
    return status;
}

// A launch does not see a texture that a kernel has stored in an array, so its descriptor is emptied too.
static weft_status end_loan(weft_gl_texture *shared) {
    texture_object *t = shared->mapped;
    if (!t) return WEFT_OK;
    shared->mapped = NULL;
    t->words->buffer->image->is_returned = true;
    weft_status status =
        is_captured(t->desc.device) ? WEFT_OK : object_update(&t->object, &(object_contents){0});
    object_release(&t->object);
    return status;
}

weft_status weft_gl_texture_unmap(weft_gl_texture *shared) {
    REQUIRE(shared);
    if (!shared->mapped) return WEFT_OK;
    queue q;
    weft_status status = open_uncaptured(shared, &q);
    if (status == WEFT_OK) status = sharing_of(shared)->unmap(shared->graphics, q.handle);
    if (status == WEFT_OK) status = end_loan(shared);
    return queue_close(&q, status);
}

void weft_gl_texture_release(weft_gl_texture *shared) {
    if (!shared) return;
    end_loan(shared);
    graphics_resource_release(shared->graphics);
    free(shared);
}
