// Texels go in and out as copies of arrays.
#include "texture/texture.h"

// The texture's memory, with the type and shape of `like`.
static weft_status view_like(const texture_object *t, const weft_array *like, weft_array **out) {
    view v = like->view;
    view_make_dense(&v);
    v.data = t->words->view.data;
    return array_in_buffer(t->words->buffer, like->info.type, &v, out);
}

// ---- The first texels

static weft_status fill_levels(const texture_object *t, weft_array *data) {
    char *texels = calloc(1, t->words->extent_bytes);
    if (!texels) return OUT_OF_MEMORY();
    weft_status status = weft_array_read(data, texels, (size_t)data->info.size * data->info.type->size_bytes);
    if (status == WEFT_OK) make_mipmaps(&t->format, texels);
    if (status == WEFT_OK) status = weft_array_write(t->words, texels, t->words->extent_bytes);
    free(texels);
    return status;
}

static weft_status clear_image(const texture_object *t) {
    weft_array *zeros;
    WEFT_TRY(array_create_shadow(t->words, &zeros));
    weft_status status = weft_array_copy(t->words, zeros, NULL);
    weft_array_release(zeros);
    return status;
}

static weft_status exchange(const texture_object *t, weft_array *array, bool writes_texture) {
    weft_array *texels;
    WEFT_TRY(view_like(t, array, &texels));
    weft_status status =
        writes_texture ? weft_array_copy(texels, array, NULL) : weft_array_copy(array, texels, NULL);
    weft_array_release(texels);
    return status;
}

weft_status texture_fill(texture_object *t, weft_array *data) {
    if (!data) return t->samplers ? clear_image(t) : WEFT_OK;
    return t->format.level_count > 1 ? fill_levels(t, data) : exchange(t, data, true);
}

// ---- Later copies

static weft_status check_copy(const texture_object *t, bool is_written) {
    if (t->format.level_count > 1)
        return FAIL(WEFT_MISMATCH,
                    "the texels of a texture with mipmaps cannot be copied; make another texture");
    if (is_written && t->words->info.read_only)
        return FAIL(WEFT_MISMATCH, "the OpenGL texture has been registered as read-only");
    return image_check_use(t->words->buffer->image);
}

static weft_status copy_array(const weft_texture *texture, weft_array *array, bool writes_texture) {
    const texture_object *t = texture->object;
    image_format format;
    WEFT_TRY(check_copy(t, writes_texture));
    WEFT_TRY(format_of_array(array, t->format.ndim, &format));
    WEFT_TRY(formats_match(&t->format, &format, writes_texture ? "the source" : "the destination"));
    return exchange(t, array, writes_texture);
}

weft_status weft_texture_write(weft_texture *texture, weft_array *source) {
    REQUIRE(texture);
    REQUIRE(source);
    return copy_array(texture, source, true);
}

weft_status weft_texture_read(weft_texture *texture, weft_array *dest) {
    REQUIRE(texture);
    REQUIRE(dest);
    return copy_array(texture, dest, false);
}

weft_status weft_texture_copy(weft_texture *dest, weft_texture *source) {
    REQUIRE(dest);
    REQUIRE(source);
    WEFT_TRY(check_copy(dest->object, true));
    WEFT_TRY(check_copy(source->object, false));
    WEFT_TRY(formats_match(&dest->object->format, &source->object->format, "the source"));
    return weft_array_copy(dest->object->words, source->object->words, NULL);
}

weft_status weft_texture_mark_write(weft_texture *texture) {
    REQUIRE(texture);
    return weft_array_mark(texture->object->words, WEFT_MARK_WRITE);
}
