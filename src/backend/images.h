// Images, which hold texels in the layout of a GPU's texture units, and the samplers that read them.
#ifndef WEFT_BACKEND_IMAGES_H
#define WEFT_BACKEND_IMAGES_H

#include "backend/memory.h"
#include "weft/texture.h"

typedef struct image_format {
    int ndim;
    int64_t size[3]; // 1 for a dimension that it lacks
    weft_scalar scalar;
    int channels, texel_bytes, level_count;
} image_format;

static inline int64_t image_extent(const image_format *f, int level, int axis) {
    return max_i64(f->size[axis] >> level, 1);
}

// The texels of all levels before `level`.
static inline int64_t image_level_start(const image_format *f, int level) {
    int64_t count = 0;
    while (level--)
        count += image_extent(f, level, 0) * image_extent(f, level, 1) * image_extent(f, level, 2);
    return count;
}

// A texture unit can wrap and mirror only normalized coordinates.
static inline weft_texture_address effective_address(const weft_texture_desc *desc, int axis) {
    weft_texture_address mode = desc->address[axis];
    bool clamps = desc->device->backend->images && desc->counts_texels && mode != WEFT_ADDRESS_BORDER;
    return clamps ? WEFT_ADDRESS_CLAMP : mode;
}

// On CUDA, a CUarray, or with several levels a CUmipmappedArray.
typedef struct device_image {
    retiree retiree;
    refcount references;
    image_format format;
    void *handle, *fence;
    bool is_own;
    bool is_lent;            // by OpenGL, and so of no use to a graph
    atomic_bool is_returned; // to OpenGL
} device_image;

// An image, or else dense memory of its GPU that has all levels, one after the other.
typedef struct image_side {
    const device_image *image;
    void *data;
} image_side;

typedef struct image_samplers {
    retiree retiree;
    device_image *image;
    uint64_t sampler;
    uint64_t texel_reader; // neither filters nor wraps; its coordinates are normalized only with mipmaps
    uint64_t surface;
    void *fence;
} image_samplers;

typedef struct image_ops {
    weft_status (*create)(weft_device *device, const image_format *format, bool surface_access,
                          device_image **out);
    // The format of another library's image, but for `texel_bytes`.
    weft_status (*read_format)(weft_device *device, void *handle, image_format *out);
    weft_status (*wrap)(weft_device *device, const image_format *format, void *handle, device_image **out);
    // At least one side is an image.
    weft_status (*copy)(void *stream, image_side dest, image_side source);
    // `desc` has no default left open. Release them even if this fails.
    weft_status (*create_samplers)(device_image *image, const weft_texture_desc *desc, image_samplers **out);
} image_ops;

// Each goes once the work that has been queued has ended, and may be NULL.
static inline void image_release(device_image *image) {
    if (image && refcount_release(&image->references))
        image->retiree.device->backend->memory->retire(&image->retiree);
}

static inline void samplers_release(image_samplers *samplers) {
    if (samplers) samplers->retiree.device->backend->memory->retire(&samplers->retiree);
}

#endif
