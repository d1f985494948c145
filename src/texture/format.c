// What a texture's description may say, and what its data implies.
#include "compiler/types.h"
#include "texture/texture.h"

#include <inttypes.h>

// Kernels count texels and words in int32, and twice an extent.
enum { LARGEST_EXTENT = 1 << 29, MOST_TEXELS = INT32_MAX };

static const char *const extent_names[] = {"width", "height", "depth"};

#define REFUSE(...) FAIL(WEFT_INVALID_ARGUMENT, __VA_ARGS__)

weft_status format_of_array(const weft_array *array, int ndim, image_format *out) {
    const weft_array_info *info = &array->info;
    bool is_vector = info->type->kind == WEFT_TYPE_VECTOR;
    if (!is_vector && info->type->kind != WEFT_TYPE_SCALAR)
        return FAIL(WEFT_MISMATCH, "expected an array of numbers or vectors as texels, but found one of %s",
                    info->type->name);
    if (info->ndim != ndim && (is_vector || info->ndim != ndim + 1))
        return REFUSE("expected texels in %d dimensions, with their channels in a vector or in one more, but "
                      "found an array of %s with shape %s",
                      ndim, info->type->name, describe_shape(info->ndim, info->shape).chars);
    int64_t channels = info->ndim > ndim ? min_i64(info->shape[ndim], INT32_MAX) : info->type->rows;
    *out = (image_format){ndim, {1, 1, 1}, info->type->scalar, (int)channels};
    for (int axis = 0; axis < ndim; axis++) out->size[axis] = info->shape[ndim - 1 - axis];
    return WEFT_OK;
}

// As an array with its texels would have it.
static shape_text shape_of(const image_format *f) {
    int64_t shape[WEFT_MAX_DIMS];
    for (int axis = 0; axis < f->ndim; axis++) shape[f->ndim - 1 - axis] = f->size[axis];
    shape[f->ndim] = f->channels;
    return describe_shape(f->ndim + (f->channels != 1), shape);
}

weft_status formats_match(const image_format *own, const image_format *other, const char *name) {
    if (own->ndim == other->ndim && memcmp(own->size, other->size, sizeof own->size) == 0 &&
        own->channels == other->channels && own->scalar == other->scalar)
        return WEFT_OK;
    return REFUSE("the %dD texture has %s in the shape %s, but %s has %s in the shape %s", own->ndim,
                  scalar_name(own->scalar), shape_of(own).chars, name, scalar_name(other->scalar),
                  shape_of(other).chars);
}

// ---- Descriptions

static weft_status find_format(const weft_texture_desc *d, image_format *out) {
    if (d->scalar && d->scalar->kind != WEFT_TYPE_SCALAR)
        return REFUSE("expected a scalar type for a texture's channels, but found %s", d->scalar->name);
    if (d->data && d->cuda_array) return REFUSE("expected either data or a CUDA array, but found both");
    if (d->cuda_array && !d->device->backend->images) return REFUSE("only a GPU can sample a CUDA array");
    if (!d->data && !d->cuda_array && !d->scalar)
        return REFUSE("a texture needs data, or else its size, its number of channels and their type");
    image_format found = {.size = {0, d->ndim < 2, d->ndim < 3}};
    if (d->data) WEFT_TRY(format_of_array(d->data, d->ndim, &found));
    if (d->cuda_array) WEFT_TRY(d->device->backend->images->read_format(d->device, d->cuda_array, &found));
    *out = found;
    out->ndim = d->ndim;
    for (int axis = 0; axis < d->ndim; axis++)
        out->size[axis] = d->size[axis] ? d->size[axis] : found.size[axis];
    if (d->channels) out->channels = d->channels;
    if (d->scalar) out->scalar = d->scalar->scalar;
    return found.ndim ? formats_match(out, &found, d->data ? "its data" : "its CUDA array") : WEFT_OK;
}

static weft_status check_format(image_format *f) {
    bool is_supported = f->scalar == WEFT_FLOAT16 || f->scalar == WEFT_FLOAT32 ||
                        (scalar_is_int(f->scalar) && scalar_bytes(f->scalar) <= 4);
    if (!is_supported)
        return REFUSE("expected texels of float32, float16 or an integer of up to 32 bits, but found %s",
                      scalar_name(f->scalar));
    if (f->channels != 1 && f->channels != 2 && f->channels != 4)
        return REFUSE("a texture has 1, 2 or 4 channels, not %d", f->channels);
    for (int axis = 0; axis < f->ndim; axis++) {
        if (f->size[axis] < 1 || f->size[axis] > LARGEST_EXTENT)
            return REFUSE("the %s of a texture is 1 to %d, not %" PRId64, extent_names[axis], LARGEST_EXTENT,
                          f->size[axis]);
    }
    f->texel_bytes = f->channels * (int)scalar_bytes(f->scalar);
    return WEFT_OK;
}

static weft_status count_levels(const weft_texture_desc *d, image_format *f) {
    int most = 64 - __builtin_clzll((uint64_t)(f->size[0] | f->size[1] | f->size[2]));
    f->level_count = d->level_count ? d->level_count : 1;
    if (d->level_count == WEFT_ALL_LEVELS) f->level_count = most;
    if (f->level_count < 1 || f->level_count > most)
        return REFUSE("a texture of shape %s has 1 to %d levels, not %d", shape_of(f).chars, most,
                      d->level_count);
    if (f->level_count > 1 && !d->data) return REFUSE("a texture with mipmaps needs data to make them from");
    if (f->level_count > 1 && d->counts_texels && d->device->backend->images)
        return REFUSE("on a GPU, a texture with mipmaps needs normalized coordinates");
    int64_t most_texels = MOST_TEXELS / max_i64(f->texel_bytes / 4, 1);
    if (f->size[0] * f->size[1] > most_texels / f->size[2] ||
        image_level_start(f, f->level_count) > most_texels)
        return REFUSE("a texture has less than 2^31 texels and 8 GiB, so none of %s has the shape %s",
                      scalar_name(f->scalar), shape_of(f).chars);
    return WEFT_OK;
}

static weft_status choose_filter(weft_texture_filter *filter, const char *name, weft_scalar scalar,
                                 bool is_used) {
    bool can_blend = scalar != WEFT_INT32 && scalar != WEFT_UINT32;
    if ((unsigned)*filter > WEFT_FILTER_LINEAR)
        return REFUSE("%d is not a weft_texture_filter", (int)*filter);
    if (*filter == WEFT_FILTER_DEFAULT) *filter = can_blend ? WEFT_FILTER_LINEAR : WEFT_FILTER_CLOSEST;
    if (*filter == WEFT_FILTER_LINEAR && is_used && !can_blend)
        return REFUSE("texels of %s cannot be blended, so the %s must be CLOSEST", scalar_name(scalar), name);
    return WEFT_OK;
}

weft_status texture_resolve(const weft_texture_desc *given, weft_texture_desc *out,
                            image_format *out_format) {
    *out = *given;
    if (!weft_type_texture(out->ndim)) return WEFT_INVALID_ARGUMENT;
    if (!out->device) WEFT_TRY(weft_device_get(NULL, &out->device));
    WEFT_TRY(find_format(out, out_format));
    WEFT_TRY(check_format(out_format));
    WEFT_TRY(count_levels(out, out_format));
    WEFT_TRY(choose_filter(&out->filter, "filter_mode", out_format->scalar, true));
    WEFT_TRY(
        choose_filter(&out->mip_filter, "mip_filter_mode", out_format->scalar, out_format->level_count > 1));
    for (int axis = 0; axis < 3; axis++) {
        if ((unsigned)out->address[axis] > WEFT_ADDRESS_BORDER)
            return REFUSE("%d is not a weft_texture_address", (int)out->address[axis]);
        if (axis >= out->ndim && given->size[axis] != 0 && given->size[axis] != 1)
            return REFUSE("a %dD texture has no %s", out->ndim, extent_names[axis]);
        if (axis >= out->ndim) out->address[axis] = WEFT_ADDRESS_CLAMP;
        out->size[axis] = out_format->size[axis];
    }
    out->data = NULL;
    out->channels = out_format->channels;
    out->scalar = weft_type_scalar(out_format->scalar);
    out->level_count = out_format->level_count;
    return WEFT_OK;
}
