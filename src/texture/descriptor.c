// What kernels know of a texture: the struct `_Texture` of library/texture.weft, and its constants.
#include "compiler/types.h"
#include "texture/texture.h"

#include <math.h>

typedef enum texel_encoding { TEXEL_FLOAT32, TEXEL_FLOAT16, TEXEL_SIGNED, TEXEL_UNSIGNED } texel_encoding;

typedef struct texture_values {
    uint64_t sampler, texel_reader;
    int32_t size[3], address_modes[3];
    float span[3];
    int32_t last_level, channels, channel_bits, log_texel_bits, encoding;
    float largest, least;
    bool blends_texels, blends_levels, has_border, unit_gives_integers;
} texture_values;

static void describe_channels(const image_format *f, texture_values *v) {
    bool is_signed = scalar_is_signed(f->scalar);
    v->channels = f->channels;
    v->channel_bits = 8 * (int32_t)scalar_bytes(f->scalar);
    v->log_texel_bits = __builtin_ctz(8 * (unsigned)f->texel_bytes);
    v->encoding = is_signed ? TEXEL_SIGNED : TEXEL_UNSIGNED;
    if (f->scalar == WEFT_FLOAT32) v->encoding = TEXEL_FLOAT32;
    if (f->scalar == WEFT_FLOAT16) v->encoding = TEXEL_FLOAT16;
    bool is_scaled = v->channel_bits < 32;
    v->largest = is_scaled ? (float)((1 << (v->channel_bits - is_signed)) - 1) : 1;
    v->least = is_scaled ? -1 : -INFINITY;
    v->unit_gives_integers = scalar_is_int(f->scalar) && !is_scaled;
}

static texture_values values_of(const texture_object *t) {
    const weft_texture_desc *desc = &t->desc;
    texture_values v = {.sampler = t->samplers ? t->samplers->sampler : 0,
                        .texel_reader = t->samplers ? t->samplers->texel_reader : 0,
                        .last_level = desc->level_count - 1,
                        .blends_texels = desc->filter == WEFT_FILTER_LINEAR,
                        .blends_levels = desc->mip_filter == WEFT_FILTER_LINEAR};
    for (int axis = 0; axis < 3; axis++) {
        v.size[axis] = (int32_t)desc->size[axis];
        v.address_modes[axis] = (int32_t)effective_address(desc, axis);
        v.span[axis] = desc->counts_texels ? (float)desc->size[axis] : 1;
        v.has_border |= desc->address[axis] == WEFT_ADDRESS_BORDER;
    }
    describe_channels(&t->format, &v);
    return v;
}

static weft_status list_level_starts(const texture_object *t, weft_array **out) {
    int32_t starts[32];
    int count = t->format.level_count;
    for (int level = 0; level < count; level++) starts[level] = (int32_t)image_level_start(&t->format, level);
    WEFT_TRY(weft_array_create(
        &(weft_array_desc){weft_type_scalar(WEFT_INT32), t->desc.device, .shape = {count}}, out));
    return weft_array_write(*out, starts, (size_t)count * sizeof *starts);
}

weft_status texture_publish(texture_object *t) {
    texture_values values = values_of(t);
    weft_array *starts = NULL;
    weft_status status = !t->samplers && values.last_level ? list_level_starts(t, &starts) : WEFT_OK;
    if (status == WEFT_OK)
        status = object_update(&t->object, &(object_contents){{t->words, starts}, 2, &values, sizeof values});
    weft_array_release(starts);
    return status;
}
