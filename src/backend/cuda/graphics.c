// OpenGL buffers and textures that the driver maps into a GPU's memory.
#include "backend/cuda/cuda.h"
#include "backend/cuda/sharing.h"

struct cuda_graphics {
    retiree retiree;
    cu_handle resource;
    bool is_mapped;
};

static bool finish_graphics(retiree *r) {
    cuda_graphics *graphics = (cuda_graphics *)r;
    gpu *g = gpu_of(r->device);
    if (graphics->is_mapped) {
        await_stray_streams(g);
        driver.cuGraphicsUnmapResources(1, &graphics->resource, g->freeing);
    }
    driver.cuGraphicsUnregisterResource(graphics->resource);
    return true;
}

static void dispose_graphics(retiree *r) { free(r); }

static weft_status new_graphics(gpu *g, cuda_graphics **out) {
    CU_NEED(cuGraphicsUnregisterResource);
    CU_NEED(cuGraphicsMapResources);
    CU_NEED(cuGraphicsUnmapResources);
    *out = malloc(sizeof **out);
    if (!*out) return OUT_OF_MEMORY();
    **out = (cuda_graphics){{NULL, &g->device, finish_graphics, dispose_graphics}};
    return WEFT_OK;
}

weft_status cuda_graphics_register(weft_device *device, unsigned name, weft_gl_access access,
                                   cuda_graphics **out) {
    gpu *g;
    WEFT_TRY(require_gpu(device, "sharing an OpenGL buffer", &g));
    CU_NEED(cuGraphicsGLRegisterBuffer);
    CU_NEED(cuGraphicsResourceGetMappedPointer);
    BORROW(g);
    RELAX();
    cuda_graphics *graphics;
    WEFT_TRY(new_graphics(g, &graphics));
    // The driver's flags have the values of weft_gl_access.
    cu_result result = driver.cuGraphicsGLRegisterBuffer(&graphics->resource, name, access);
    if (!result) {
        *out = graphics;
        return WEFT_OK;
    }
    free(graphics);
    driver_failure(result, "cuGraphicsGLRegisterBuffer");
    return FAIL(WEFT_DEVICE_ERROR, "%s; buffer %u must have storage in the current OpenGL context, on %s",
                weft_last_error(), name, g->device.info.alias);
}

weft_status cuda_graphics_register_texture(const weft_gl_texture_desc *desc, cuda_graphics **out) {
    enum { SURFACE_ACCESS = 4, GATHER = 8 };
    gpu *g;
    WEFT_TRY(require_gpu(desc->device, "sharing an OpenGL texture", &g));
    CU_NEED(cuGraphicsGLRegisterImage);
    CU_NEED(cuGraphicsSubResourceGetMappedArray);
    BORROW(g);
    RELAX();
    cuda_graphics *graphics;
    WEFT_TRY(new_graphics(g, &graphics));
    unsigned flags = desc->access | (desc->surface_access ? SURFACE_ACCESS : 0) | (desc->gather ? GATHER : 0);
    cu_result result = driver.cuGraphicsGLRegisterImage(&graphics->resource, desc->name, desc->target, flags);
    if (!result) {
        *out = graphics;
        return WEFT_OK;
    }
    free(graphics);
    driver_failure(result, "cuGraphicsGLRegisterImage");
    return FAIL(WEFT_DEVICE_ERROR,
                "%s; texture %u must have storage of 1, 2 or 4 channels in the current OpenGL context, on %s",
                weft_last_error(), desc->name, g->device.info.alias);
}

void cuda_graphics_release(cuda_graphics *graphics) {
    if (graphics) retire(&graphics->retiree);
}

// The address may be another at each mapping.
weft_status cuda_graphics_map(cuda_graphics *graphics, void *stream, void **out_data,
                              size_t *out_size_bytes) {
    BORROW(gpu_of(graphics->retiree.device));
    RELAX();
    CU_TRY(cuGraphicsMapResources, 1, &graphics->resource, stream);
    cu_result result =
        driver.cuGraphicsResourceGetMappedPointer(out_data, out_size_bytes, graphics->resource);
    if (result) driver.cuGraphicsUnmapResources(1, &graphics->resource, stream);
    graphics->is_mapped = !result;
    return result ? driver_failure(result, "cuGraphicsResourceGetMappedPointer") : WEFT_OK;
}

weft_status cuda_graphics_map_texture(cuda_graphics *graphics, void *stream, void **out_array) {
    BORROW(gpu_of(graphics->retiree.device));
    RELAX();
    CU_TRY(cuGraphicsMapResources, 1, &graphics->resource, stream);
    cu_result result = driver.cuGraphicsSubResourceGetMappedArray(out_array, graphics->resource, 0, 0);
    if (result) driver.cuGraphicsUnmapResources(1, &graphics->resource, stream);
    graphics->is_mapped = !result;
    return result ? driver_failure(result, "cuGraphicsSubResourceGetMappedArray") : WEFT_OK;
}

weft_status cuda_graphics_unmap(cuda_graphics *graphics, void *stream) {
    BORROW(gpu_of(graphics->retiree.device));
    RELAX();
    CU_TRY(cuGraphicsUnmapResources, 1, &graphics->resource, stream);
    graphics->is_mapped = false;
    return WEFT_OK;
}
