// CUDA arrays, and the texture and surface objects that read them.
#include "backend/cuda/cuda.h"

#include <inttypes.h>

// 0 for the scalars that no image has.
static const int formats[WEFT_SCALAR_COUNT] = {
    [WEFT_UINT8] = CU_FORMAT_UINT8,     [WEFT_UINT16] = CU_FORMAT_UINT16,  [WEFT_UINT32] = CU_FORMAT_UINT32,
    [WEFT_INT8] = CU_FORMAT_INT8,       [WEFT_INT16] = CU_FORMAT_INT16,    [WEFT_INT32] = CU_FORMAT_INT32,
    [WEFT_FLOAT16] = CU_FORMAT_FLOAT16, [WEFT_FLOAT32] = CU_FORMAT_FLOAT32};

static gpu *gpu_of_image(const device_image *image) { return gpu_of(image->retiree.device); }
static bool has_mipmaps(const device_image *image) { return image->format.level_count > 1; }

// ---- Images

static bool finish_image(retiree *r) {
    device_image *image = (device_image *)r;
    if (!image->is_own) return true;
    if (!cuda_uses_have_ended(r->device, &image->fence)) return false;
    (has_mipmaps(image) ? driver.cuMipmappedArrayDestroy : driver.cuArrayDestroy)(image->handle);
    return true;
}

static void dispose_image(retiree *r) { free(r); }

static weft_status wrap_image(weft_device *device, const image_format *format, void *array,
                              device_image **out) {
    *out = malloc(sizeof **out);
    if (!*out) return OUT_OF_MEMORY();
    **out = (device_image){{NULL, device, finish_image, dispose_image}, 1, *format, array};
    return WEFT_OK;
}

static weft_status allocate(device_image *image, bool surface_access) {
    const image_format *f = &image->format;
    cu_array_desc desc = {.format = formats[f->scalar],
                          .channels = (unsigned)f->channels,
                          .flags = surface_access ? CU_ARRAY_SURFACE : 0};
    for (int axis = 0; axis < f->ndim; axis++) desc.size[axis] = (size_t)f->size[axis];
    BORROW(gpu_of_image(image));
    RELAX();
    if (has_mipmaps(image))
        CU_TRY(cuMipmappedArrayCreate, &image->handle, &desc, (unsigned)f->level_count);
    else
        CU_TRY(cuArray3DCreate, &image->handle, &desc);
    image->is_own = true;
    return WEFT_OK;
}

static weft_status create_image(weft_device *device, const image_format *format, bool surface_access,
                                device_image **out) {
    retire_drain();
    WEFT_TRY(wrap_image(device, format, NULL, out));
    weft_status status = allocate(*out, surface_access);
    if (status == WEFT_OK) return WEFT_OK;
    free(*out);
    *out = NULL;
    return FAIL(status,
                "%s has no room for a texture of %" PRId64 " by %" PRId64 " by %" PRId64
                ", or its texture units take none so large: %s",
                device->info.alias, format->size[0], format->size[1], format->size[2], weft_last_error());
}

static weft_status read_format(weft_device *device, void *array, image_format *out) {
    cu_array_desc desc;
    BORROW(gpu_of(device));
    RELAX();
    CU_TRY(cuArray3DGetDescriptor, &desc, array);
    *out = (image_format){.channels = (int)desc.channels, .level_count = 1};
    while (out->scalar < WEFT_SCALAR_COUNT && formats[out->scalar] != desc.format) out->scalar++;
    if (out->scalar == WEFT_SCALAR_COUNT || desc.flags & (CU_ARRAY_LAYERED | CU_ARRAY_CUBE))
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "expected a CUDA array of plain integers or floats, without layers, but found the format "
                    "%#x with the flags %#x",
                    (unsigned)desc.format, desc.flags);
    for (int axis = 0; axis < 3; axis++) {
        out->ndim += desc.size[axis] != 0;
        out->size[axis] = max_i64((int64_t)desc.size[axis], 1);
    }
    return WEFT_OK;
}

// ---- Copies

static weft_status describe_side(image_side side, const image_format *f, int level, cu_copy_side *out) {
    if (side.image) {
        *out = (cu_copy_side){.place = CU_IN_ARRAY, .array = side.image->handle};
        if (has_mipmaps(side.image))
            CU_TRY(cuMipmappedArrayGetLevel, &out->array, side.image->handle, (unsigned)level);
        return WEFT_OK;
    }
    *out = (cu_copy_side){.place = CU_IN_DEVICE_MEMORY,
                          .data = (char *)side.data + image_level_start(f, level) * f->texel_bytes,
                          .row_bytes = (size_t)(image_extent(f, level, 0) * f->texel_bytes),
                          .row_count = (size_t)image_extent(f, level, 1)};
    return WEFT_OK;
}

static weft_status copy_image(void *stream, image_side dest, image_side source) {
    const device_image *image = dest.image ? dest.image : source.image;
    const image_format *f = &image->format;
    ENTER(gpu_of_image(image));
    RELAX();
    for (int level = 0; level < f->level_count; level++) {
        cu_copy_3d copy = {.width_bytes = (size_t)(image_extent(f, level, 0) * f->texel_bytes),
                           .height = (size_t)image_extent(f, level, 1),
                           .depth = (size_t)image_extent(f, level, 2)};
        WEFT_TRY(describe_side(source, f, level, &copy.source));
        WEFT_TRY(describe_side(dest, f, level, &copy.dest));
        CU_TRY(cuMemcpy3DAsync, &copy, stream);
    }
    return WEFT_OK;
}

// ---- Samplers

static bool finish_samplers(retiree *r) {
    image_samplers *s = (image_samplers *)r;
    if (!cuda_uses_have_ended(r->device, &s->fence)) return false;
    if (s->sampler) driver.cuTexObjectDestroy(s->sampler);
    if (s->texel_reader) driver.cuTexObjectDestroy(s->texel_reader);
    if (s->surface) driver.cuSurfObjectDestroy(s->surface);
    return true;
}

static void dispose_samplers(retiree *r) {
    image_release(((image_samplers *)r)->image);
    free(r);
}

static cu_texture_desc describe_reader(const device_image *image) {
    const image_format *f = &image->format;
    bool is_wide_integer = f->scalar == WEFT_INT32 || f->scalar == WEFT_UINT32;
    return (cu_texture_desc){.address = {CU_ADDRESS_CLAMP, CU_ADDRESS_CLAMP, CU_ADDRESS_CLAMP},
                             .flags = (is_wide_integer ? CU_READ_AS_INTEGER : 0) |
                                      (has_mipmaps(image) ? CU_NORMALIZED_COORDINATES : 0),
                             .last_level = (float)(f->level_count - 1)};
}

static cu_texture_desc describe_sampler(const device_image *image, const weft_texture_desc *desc) {
    static const int modes[] = {[WEFT_ADDRESS_CLAMP] = CU_ADDRESS_CLAMP,
                                [WEFT_ADDRESS_WRAP] = CU_ADDRESS_WRAP,
                                [WEFT_ADDRESS_MIRROR] = CU_ADDRESS_MIRROR,
                                [WEFT_ADDRESS_BORDER] = CU_ADDRESS_BORDER};
    cu_texture_desc made = describe_reader(image);
    for (int axis = 0; axis < desc->ndim; axis++) made.address[axis] = modes[effective_address(desc, axis)];
    if (!desc->counts_texels) made.flags |= CU_NORMALIZED_COORDINATES;
    if (desc->filter == WEFT_FILTER_LINEAR) made.filter = CU_FILTER_LINEAR;
    if (has_mipmaps(image) && desc->mip_filter == WEFT_FILTER_LINEAR) {
        made.mip_filter = CU_FILTER_LINEAR;
        made.flags |= CU_FULL_TRILINEAR;
    }
    return made;
}

static weft_status create_samplers(device_image *image, const weft_texture_desc *desc, image_samplers **out) {
    image_samplers *s = *out = malloc(sizeof *s);
    if (!s) return OUT_OF_MEMORY();
    *s = (image_samplers){{NULL, image->retiree.device, finish_samplers, dispose_samplers}, image};
    refcount_retain(&image->references);
    cu_resource_desc resource = {has_mipmaps(image) ? CU_RESOURCE_MIPMAPS : CU_RESOURCE_ARRAY, image->handle};
    cu_texture_desc sampler = describe_sampler(image, desc), reader = describe_reader(image);
    BORROW(gpu_of_image(image));
    RELAX();
    CU_TRY(cuTexObjectCreate, &s->sampler, &resource, &sampler, NULL);
    CU_TRY(cuTexObjectCreate, &s->texel_reader, &resource, &reader, NULL);
    if (!desc->surface_access || has_mipmaps(image)) return WEFT_OK;
    cu_result result = driver.cuSurfObjectCreate(&s->surface, &resource);
    if (!result) return WEFT_OK;
    weft_status status = driver_failure(result, "cuSurfObjectCreate");
    return FAIL(status, "%s; the CUDA array must have been made with surface access", weft_last_error());
}

const image_ops cuda_images = {
    .create = create_image,
    .read_format = read_format,
    .wrap = wrap_image,
    .copy = copy_image,
    .create_samplers = create_samplers,
};
