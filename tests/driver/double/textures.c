// The double's CUDA arrays, the objects that sample them, and OpenGL's textures.
#include "double.h"

#include <math.h>

typedef struct array {
    struct object object;
    struct context *context;
    cu_array_desc desc;
    char *texels;
    list levels;   // of mipmaps, which have no texels themselves
    bool is_level; // or OpenGL's; either way it cannot be destroyed by itself
} array;

static size_t channel_bytes(int format) {
    switch (format) {
    case CU_FORMAT_UINT8:
    case CU_FORMAT_INT8: return 1;
    case CU_FORMAT_UINT16:
    case CU_FORMAT_INT16:
    case CU_FORMAT_FLOAT16: return 2;
    case CU_FORMAT_UINT32:
    case CU_FORMAT_INT32:
    case CU_FORMAT_FLOAT32: return 4;
    default: return 0;
    }
}

static size_t extent(const array *a, int axis) { return a->desc.size[axis] ? a->desc.size[axis] : 1; }
static size_t texel_bytes(const array *a) { return a->desc.channels * channel_bytes(a->desc.format); }
static size_t array_bytes(const array *a) {
    return extent(a, 0) * extent(a, 1) * extent(a, 2) * texel_bytes(a);
}
static int rank_of(const cu_array_desc *desc) { return 1 + (desc->size[1] != 0) + (desc->size[2] != 0); }

// ---- Arrays

static cu_result check_desc(const cu_array_desc *desc) {
    size_t largest = desc->size[2] ? 16384 : desc->size[1] ? 65536 : 131072;
    bool is_valid = channel_bytes(desc->format) && desc->size[0] && (desc->size[1] || !desc->size[2]) &&
                    (desc->channels == 1 || desc->channels == 2 || desc->channels == 4);
    for (int axis = 0; axis < 3; axis++) is_valid &= desc->size[axis] <= largest;
    return is_valid ? check_unsafe_call() : INVALID_VALUE;
}

static array *new_array(const cu_array_desc *desc, bool is_level) {
    enum { JUNK = 0xAB };
    array *a = new_object(CUDA_ARRAY, sizeof *a);
    *a = (array){a->object, current, *desc, .is_level = is_level};
    a->texels = malloc(array_bytes(a));
    if (!a->texels) misuse("out of host memory");
    memset(a->texels, JUNK, array_bytes(a));
    return a;
}

static void end_array(array *a) {
    end_object(a, CUDA_ARRAY);
    for (size_t i = 0; i < a->levels.count; i++) end_array(a->levels.items[i]);
    list_clear(&a->levels);
    free(a->texels);
}

static array *plain_array(void *handle) {
    array *a = live_object(handle, CUDA_ARRAY);
    if (a->levels.count) misuse("mipmaps are used as an array");
    return a;
}

static array *mipmaps_of(void *handle) {
    array *a = live_object(handle, CUDA_ARRAY);
    if (!a->levels.count) misuse("an array is used as mipmaps");
    return a;
}

cu_result cuArray3DCreate(void **handle, const cu_array_desc *desc) {
    CALL_IN_CONTEXT();
    TRY(check_desc(desc));
    *handle = new_array(desc, false);
    return SUCCESS;
}

cu_result cuArray3DGetDescriptor(cu_array_desc *desc, void *handle) {
    CALL_IN_CONTEXT();
    *desc = plain_array(handle)->desc;
    return SUCCESS;
}

// Nothing here waits for work when it destroys.
cu_result cuArrayDestroy(void *handle) {
    CALL_IN_CONTEXT();
    TRY(check_unsafe_call());
    if (plain_array(handle)->is_level) misuse("the array belongs to something else");
    end_array(handle);
    return SUCCESS;
}

cu_result cuMipmappedArrayCreate(void **handle, const cu_array_desc *desc, unsigned level_count) {
    CALL_IN_CONTEXT();
    TRY(check_desc(desc));
    array *mipmaps = *handle = new_array(desc, false);
    for (cu_array_desc level = *desc; mipmaps->levels.count < level_count;) {
        list_add(&mipmaps->levels, new_array(&level, true));
        for (int axis = 0; axis < 3; axis++) level.size[axis] /= level.size[axis] > 1 ? 2 : 1;
    }
    return SUCCESS;
}

cu_result cuMipmappedArrayGetLevel(void **handle, void *mipmaps, unsigned level) {
    CALL_IN_CONTEXT();
    const list *levels = &mipmaps_of(mipmaps)->levels;
    if (level >= levels->count) return INVALID_VALUE;
    *handle = levels->items[level];
    return SUCCESS;
}

cu_result cuMipmappedArrayDestroy(void *handle) {
    CALL_IN_CONTEXT();
    TRY(check_unsafe_call());
    end_array(mipmaps_of(handle));
    return SUCCESS;
}

// ---- Copies, of whole arrays only

static bool fits(const cu_copy_3d *copy, const cu_copy_side *side) {
    if (side->x_bytes || side->y || side->z || side->level || side->reserved) return false;
    if (side->place != CU_IN_ARRAY)
        return side->place == CU_IN_DEVICE_MEMORY && side->row_bytes == copy->width_bytes &&
               side->row_count == copy->height;
    const array *a = plain_array(side->array);
    return a->context == current && copy->width_bytes == extent(a, 0) * texel_bytes(a) &&
           copy->height == extent(a, 1) && copy->depth == extent(a, 2);
}

enum { DEST_IS_ARRAY = 1, SOURCE_IS_ARRAY = 2 };

static char *memory_of(const void *side, bool is_array, size_t size_bytes) {
    if (is_array) return plain_array((void *)side)->texels;
    touch(side, size_bytes);
    return (char *)side;
}

static void run_copy(const task *t) {
    memcpy(memory_of(t->dest, t->value & DEST_IS_ARRAY, t->size_bytes),
           memory_of(t->source, t->value & SOURCE_IS_ARRAY, t->size_bytes), t->size_bytes);
}

cu_result cuMemcpy3DAsync(const cu_copy_3d *copy, void *stream) {
    CALL_IN_CONTEXT();
    if (!fits(copy, &copy->dest) || !fits(copy, &copy->source)) return INVALID_VALUE;
    bool to_array = copy->dest.place == CU_IN_ARRAY, from_array = copy->source.place == CU_IN_ARRAY;
    return submit_here(stream,
                       (task){.run = run_copy,
                              .dest = to_array ? copy->dest.array : (char *)copy->dest.data,
                              .source = from_array ? copy->source.array : copy->source.data,
                              .size_bytes = copy->width_bytes * copy->height * copy->depth,
                              .value = (to_array ? DEST_IS_ARRAY : 0) | (from_array ? SOURCE_IS_ARRAY : 0)});
}

// ---- Sampling, by the rules in the appendix on texture fetching of NVIDIA's programming guide

// A handle is the address of `sample`, which emulated kernels call.
typedef struct sampler {
    struct object object;
    void (*sample)(uint64_t handle, int rank, const float *place, float *out);
    array *array;
    cu_texture_desc desc;
} sampler;

static sampler *sampler_of(uint64_t handle) {
    return live_object(OWNER_OF((uintptr_t)handle, sampler, sample), SAMPLER);
}

static double from_half(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

// A 32-bit integer comes as its bits, taken as unsigned.
static double channel_at(const array *a, size_t index) {
    switch (a->desc.format) {
    case CU_FORMAT_UINT8: return ((uint8_t *)a->texels)[index] / 255.0;
    case CU_FORMAT_UINT16: return ((uint16_t *)a->texels)[index] / 65535.0;
    case CU_FORMAT_INT8: return fmax(((int8_t *)a->texels)[index] / 127.0, -1);
    case CU_FORMAT_INT16: return fmax(((int16_t *)a->texels)[index] / 32767.0, -1);
    case CU_FORMAT_FLOAT16: return from_half(((uint16_t *)a->texels)[index]);
    case CU_FORMAT_FLOAT32: return ((float *)a->texels)[index];
    default: return ((uint32_t *)a->texels)[index];
    }
}

static bool has_wide_integers(const array *a) {
    return a->desc.format == CU_FORMAT_UINT32 || a->desc.format == CU_FORMAT_INT32;
}

static bool repeats(const sampler *s, int axis) {
    int mode = s->desc.address[axis];
    return s->desc.flags & CU_NORMALIZED_COORDINATES &&
           (mode == CU_ADDRESS_WRAP || mode == CU_ADDRESS_MIRROR);
}

static double in_texels(const sampler *s, int axis, double u, double size) {
    u = isnan(u) ? 0 : fmin(fmax(u, -1e30), 1e30);
    if (repeats(s, axis)) u = fmod(u, 2);
    return s->desc.flags & CU_NORMALIZED_COORDINATES ? u * size : u;
}

// -1 in the border.
static double addressed(const sampler *s, int axis, double index, double size) {
    int mode = s->desc.address[axis];
    if (mode == CU_ADDRESS_BORDER) return index >= 0 && index < size ? index : -1;
    if (!repeats(s, axis)) return fmin(fmax(index, 0), size - 1);
    double period = mode == CU_ADDRESS_WRAP ? size : 2 * size,
           within = fmod(fmod(index, period) + period, period);
    return within < size ? within : period - 1 - within;
}

static double in_eight_bits(double weight) { return round(weight * 256) / 256; }

static void add_level(const sampler *s, const array *a, const float *place, double share, double *sums) {
    int rank = rank_of(&a->desc);
    bool blends = s->desc.filter == CU_FILTER_LINEAR;
    for (int corner = 0; corner < 1 << rank; corner++) {
        double weight = share, texel = 0;
        for (int axis = rank - 1; axis >= 0; axis--) {
            double size = (double)extent(a, axis),
                   x = in_texels(s, axis, place[axis], size) - (blends ? 0.5 : 0);
            double part = blends ? in_eight_bits(x - floor(x)) : 0;
            int side = corner >> axis & 1;
            double index = addressed(s, axis, floor(x) + side, size);
            weight *= index < 0 ? 0 : side ? part : 1 - part;
            texel = texel * size + index;
        }
        for (unsigned c = 0; weight != 0 && c < a->desc.channels; c++)
            sums[c] += weight * channel_at(a, (size_t)texel * a->desc.channels + c);
    }
}

// `place` is the coordinates and then the level of detail. A channel that the array lacks is junk.
static void sample(uint64_t handle, int rank, const float *place, float *out) {
    const sampler *s = sampler_of(handle);
    const array *a = live_object(s->array, CUDA_ARRAY);
    if (rank != rank_of(&a->desc) || a->context != running->context) misuse("a kernel has the wrong texture");
    double sums[4] = {0}, lod = fminf(fmaxf(place[rank], s->desc.first_level), s->desc.last_level);
    if (s->desc.mip_filter == CU_FILTER_POINT) lod = rint(lod);
    double part = in_eight_bits(lod - floor(lod));
    add_level(s, a->levels.count ? a->levels.items[(int)lod] : a, place, 1 - part, sums);
    if (part != 0) add_level(s, a->levels.items[(int)lod + 1], place, part, sums);
    for (unsigned c = 0; c < 4; c++) {
        out[c] = c < a->desc.channels ? (float)sums[c] : 1;
        if (has_wide_integers(a) && c < a->desc.channels) memcpy(out + c, &(uint32_t){(uint32_t)sums[c]}, 4);
    }
}

static uint64_t new_sampler(array *a, const cu_texture_desc *desc) {
    sampler *s = new_object(SAMPLER, sizeof *s);
    *s = (sampler){s->object, sample, a, *desc};
    return (uintptr_t)&s->sample;
}

cu_result cuTexObjectCreate(uint64_t *handle, const cu_resource_desc *resource, const cu_texture_desc *desc,
                            const void *other_view) {
    CALL_IN_CONTEXT();
    TRY(check_unsafe_call());
    array *a =
        resource->kind == CU_RESOURCE_MIPMAPS ? mipmaps_of(resource->handle) : plain_array(resource->handle);
    bool blends = desc->filter == CU_FILTER_LINEAR || desc->mip_filter == CU_FILTER_LINEAR;
    if (other_view || resource->flags || a->context != current || (blends && has_wide_integers(a)) ||
        (a->levels.count && !(desc->flags & CU_NORMALIZED_COORDINATES)))
        return INVALID_VALUE;
    if (has_wide_integers(a) != (desc->flags & CU_READ_AS_INTEGER) ||
        desc->last_level != (float)max_i64((int64_t)a->levels.count - 1, 0))
        misuse("the double samples all levels, and reads only 32-bit integers as such");
    *handle = new_sampler(a, desc);
    return SUCCESS;
}

cu_result cuSurfObjectCreate(uint64_t *handle, const cu_resource_desc *resource) {
    CALL_IN_CONTEXT();
    TRY(check_unsafe_call());
    if (resource->kind != CU_RESOURCE_ARRAY ||
        !(plain_array(resource->handle)->desc.flags & CU_ARRAY_SURFACE))
        return INVALID_VALUE;
    *handle = new_sampler(resource->handle, &(cu_texture_desc){0});
    return SUCCESS;
}

cu_result cuTexObjectDestroy(uint64_t handle) {
    CALL_IN_CONTEXT();
    TRY(check_unsafe_call());
    end_object(sampler_of(handle), SAMPLER);
    return SUCCESS;
}

cu_result cuSurfObjectDestroy(uint64_t handle) { return cuTexObjectDestroy(handle); }

// ---- OpenGL. Its texture `n` is 2 rows of `n` texels with 4 bytes, and each mapping gives another array.

typedef struct resource {
    struct object object;
    cu_array_desc desc;
    char *texels;
    array *mapped;
} resource;

cu_result cuGraphicsGLRegisterImage(cu_handle *handle, unsigned image, unsigned target, unsigned flags) {
    enum { GL_TEXTURE_2D = 0x0DE1, SURFACE_ACCESS = 4 };
    CALL_IN_CONTEXT();
    if (!image || target != GL_TEXTURE_2D) return INVALID_VALUE;
    resource *r = *handle = new_object(OTHER, sizeof *r);
    r->desc = (cu_array_desc){{image, 2}, CU_FORMAT_UINT8, 4, flags & SURFACE_ACCESS ? CU_ARRAY_SURFACE : 0};
    r->texels = calloc(image, 8);
    return SUCCESS;
}

cu_result cuGraphicsUnregisterResource(cu_handle handle) {
    CALL_IN_CONTEXT();
    resource *r = live_object(handle, OTHER);
    if (r->mapped) misuse("the resource is mapped");
    free(r->texels);
    end_object(r, OTHER);
    return SUCCESS;
}

cu_result cuGraphicsMapResources(unsigned count, cu_handle *handles, cu_handle stream) {
    CALL_IN_CONTEXT();
    resource *r = live_object(*handles, OTHER);
    if (count != 1 || r->mapped) return INVALID_VALUE;
    TRY(submit_here(stream, (task){0}));
    r->mapped = new_array(&r->desc, true);
    memcpy(r->mapped->texels, r->texels, array_bytes(r->mapped));
    return SUCCESS;
}

cu_result cuGraphicsSubResourceGetMappedArray(cu_handle *out, cu_handle handle, unsigned layer,
                                              unsigned level) {
    CALL_IN_CONTEXT();
    *out = ((resource *)live_object(handle, OTHER))->mapped;
    return *out && !layer && !level ? SUCCESS : INVALID_VALUE;
}

// OpenGL's next work comes at once.
cu_result cuGraphicsUnmapResources(unsigned count, cu_handle *handles, cu_handle stream) {
    CALL_IN_CONTEXT();
    resource *r = live_object(*handles, OTHER);
    struct stream *s;
    if (count != 1 || !r->mapped) return INVALID_VALUE;
    TRY(find_stream(stream, &s));
    TRY(submit(s, (task){0}));
    wait_for(s->last);
    memcpy(r->texels, r->mapped->texels, array_bytes(r->mapped));
    end_array(r->mapped);
    r->mapped = NULL;
    return SUCCESS;
}
