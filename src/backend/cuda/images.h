// Images, which hold texels in the layout of a GPU's texture units, and the samplers that read them.
#ifndef WEFT_BACKEND_CUDA_IMAGES_H
#define WEFT_BACKEND_CUDA_IMAGES_H

#include "backend/cuda/gpus.h"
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
    bool clamps = desc->device->info.is_cuda && desc->counts_texels && mode != WEFT_ADDRESS_BORDER;
    return clamps ? WEFT_ADDRESS_CLAMP : mode;
}

// A CUarray, or with several levels a CUmipmappedArray.
typedef struct cuda_image {
    retiree retiree;
    refcount references;
    image_format format;
    void *handle, *fence;
    bool is_own;
    bool is_lent;            // by OpenGL, and so of no use to a graph
    atomic_bool is_returned; // to OpenGL
} cuda_image;

weft_status cuda_image_create(weft_device *device, const image_format *format, bool surface_access,
                              cuda_image **out);
// The format of a CUarray, but for `texel_bytes`.
weft_status cuda_array_format(weft_device *device, void *array, image_format *out);
weft_status cuda_image_wrap(weft_device *device, const image_format *format, void *array, cuda_image **out);
// It goes once the work that has been queued has ended.
void cuda_image_release(cuda_image *image);

// An image, or else dense memory of its GPU that has all levels, one after the other.
typedef struct image_side {
    const cuda_image *image;
    void *data;
} image_side;

// At least one side is an image.
weft_status cuda_image_copy(void *stream, image_side dest, image_side source);

typedef struct cuda_samplers {
    retiree retiree;
    cuda_image *image;
    uint64_t sampler;
    uint64_t texel_reader; // neither filters nor wraps; its coordinates are normalized only with mipmaps
    uint64_t surface;
    void *fence;
} cuda_samplers;

// `desc` has no default left open. Release them even if this fails.
weft_status cuda_samplers_create(cuda_image *image, const weft_texture_desc *desc, cuda_samplers **out);
void cuda_samplers_release(cuda_samplers *samplers);

#endif
