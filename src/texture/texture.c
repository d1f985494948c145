// The life of a texture, and how kernels are given it.
#include "texture/texture.h"

#include <inttypes.h>

static void destroy(object *o) {
    texture_object *t = (texture_object *)o;
    samplers_release(t->samplers);
    weft_array_release(t->words);
    free(t);
}

static weft_status check_use(const object *o) {
    return image_check_use(((const texture_object *)o)->words->buffer->image);
}

static const object_kind texture_kind = {"Texture", destroy, check_use};

const weft_type *weft_type_texture(int ndim) {
    static const char *const names[] = {"Texture1D", "Texture2D", "Texture3D"};
    if (ndim < 1 || ndim > 3) {
        weft_fail(WEFT_INVALID_ARGUMENT, "a texture has 1 to 3 dimensions, not %d", ndim);
        return NULL;
    }
    const weft_type *word = weft_type_scalar(WEFT_UINT64), *extent = weft_type_scalar(WEFT_INT32);
    weft_field fields[] = {{"_anchor", weft_type_array(word, 1)},
                           {"_id", word},
                           {"width", extent},
                           {"height", extent},
                           {"depth", extent}};
    return weft_type_struct(names[ndim - 1], fields, COUNT_OF(fields));
}

// ---- Handles

static weft_status describe(texture_object *t, weft_texture_info *info) {
    info->desc = t->desc;
    info->type = weft_type_texture(t->desc.ndim);
    if (!info->type) return WEFT_OUT_OF_MEMORY;
    info->value.id = t->object.id;
    for (int axis = 0; axis < 3; axis++) info->value.size[axis] = (int32_t)t->desc.size[axis];
    info->cuda_texture = t->samplers ? t->samplers->sampler : 0;
    info->cuda_surface = t->samplers ? t->samplers->surface : 0;
    WEFT_TRY(object_create_anchor(&t->object, &info->anchor));
    return weft_array_to_field(info->anchor, &info->value.anchor);
}

static weft_status make_handle(texture_object *t, weft_texture **out) {
    weft_texture *made = calloc(1, sizeof *made);
    if (!made) return OUT_OF_MEMORY();
    made->object = t;
    weft_status status = describe(t, &made->info);
    if (status != WEFT_OK) weft_texture_release(made);
    *out = status == WEFT_OK ? made : NULL;
    return status;
}

weft_status weft_texture_find(uint64_t id, weft_texture **out) {
    REQUIRE(out);
    *out = NULL;
    const object_kind *former;
    object *o = object_find(id, &former);
    weft_status status;
    if (o && o->kind == &texture_kind)
        status = make_handle((texture_object *)o, out);
    else if (former == &texture_kind)
        status = FAIL(WEFT_MISMATCH, "the texture has been destroyed");
    else
        status = FAIL(WEFT_MISMATCH, "no texture has the id %" PRIu64, id);
    object_release(o);
    return status;
}

void weft_texture_release(weft_texture *texture) {
    if (texture) weft_array_release(texture->info.anchor);
    free(texture);
}

const weft_texture_info *weft_texture_describe(const weft_texture *texture) {
    static const weft_texture_info nothing;
    return texture ? &texture->info : &nothing;
}

weft_arg weft_arg_texture(const weft_texture *texture) {
    if (!texture) return (weft_arg){0};
    return (weft_arg){
        .type = texture->info.type, .data = &texture->info.value, .arrays = &texture->info.anchor};
}

// ---- Creating

// Two textures of one CUDA array share the array that stands for it, so a tape sees writes through either.
static weft_status share_words(void *context, object *o) {
    texture_object *t = context;
    const texture_object *other = (const texture_object *)o;
    if (t->words || !other->is_complete || other->desc.cuda_array != t->desc.cuda_array) return WEFT_OK;
    const device_image *image = other->words->buffer->image;
    if (image->is_own || (image->is_lent && !image->is_returned)) t->words = weft_array_retain(other->words);
    return WEFT_OK;
}

static weft_status create_image(texture_object *t, int64_t word_count) {
    weft_texture_desc *desc = &t->desc;
    const image_ops *images = desc->device->backend->images;
    if (desc->cuda_array)
        WEFT_TRY(objects_visit(desc->device, object_tag(texture_kind.name, NULL), share_words, t));
    if (!t->words) {
        device_image *image;
        WEFT_TRY(desc->cuda_array ? images->wrap(desc->device, &t->format, desc->cuda_array, &image)
                                  : images->create(desc->device, &t->format, desc->surface_access, &image));
        WEFT_TRY(image_array_create(image, word_count, &t->words));
    }
    if (desc->level_count == 1) desc->cuda_array = t->words->buffer->image->handle;
    return images->create_samplers(t->words->buffer->image, desc, &t->samplers);
}

static weft_status build(texture_object *t, const weft_texture_desc *given) {
    WEFT_TRY(object_init(&t->object, &texture_kind, NULL, t->desc.device));
    int64_t word_count =
        (image_level_start(&t->format, t->format.level_count) * t->format.texel_bytes + 3) / 4;
    weft_array_desc words = {weft_type_scalar(WEFT_UINT32), t->desc.device, .shape = {word_count}};
    WEFT_TRY(t->desc.device->backend->images ? create_image(t, word_count)
                                             : weft_array_create(&words, &t->words));
    if (!given->cuda_array) WEFT_TRY(texture_fill(t, given->data));
    WEFT_TRY(texture_publish(t));
    t->is_complete = true;
    return WEFT_OK;
}

weft_status weft_texture_create(const weft_texture_desc *desc, weft_texture **out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    weft_texture_desc resolved;
    image_format format;
    WEFT_TRY(texture_resolve(desc, &resolved, &format));
    texture_object *t = malloc(sizeof *t);
    if (!t) return OUT_OF_MEMORY();
    *t = (texture_object){.desc = resolved, .format = format};
    weft_status status = build(t, desc);
    if (status == WEFT_OK) status = make_handle(t, out);
    object_release(&t->object);
    return status;
}
