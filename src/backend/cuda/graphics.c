// OpenGL buffers and textures that the driver maps into a GPU's memory.
#include "backend/cuda/cuda.h"

static bool finish_graphics(retiree *r) {
    graphics_resource *graphics = (graphics_resource *)r;
    gpu *g = gpu_of(r->device);
    if (graphics->is_mapped) {
        await_unordered_streams(g);
        driver.cuGraphicsUnmapResources(1, &graphics->handle, g->freeing);
    }
    driver.cuGraphicsUnregisterResource(graphics->handle);
    return true;
}

static void dispose_graphics(retiree *r) { free(r); }

static weft_status new_graphics(gpu *g, graphics_resource **out) {
    CU_NEED(cuGraphicsUnregisterResource);
    CU_NEED(cuGraphicsMapResources);
    CU_NEED(cuGraphicsUnmapResources);
    *out = malloc(sizeof **out);
    if (!*out) return OUT_OF_MEMORY();
    **out = (graphics_resource){{NULL, &g->device, finish_graphics, dispose_graphics}};
    return WEFT_OK;
}

weft_status cuda_register_buffer(const weft_gl_buffer_desc *desc, graphics_resource **out) {
    gpu *g = gpu_of(desc->device);
    CU_NEED(cuGraphicsGLRegisterBuffer);
    CU_NEED(cuGraphicsResourceGetMappedPointer);
    BORROW(g);
    RELAX();
    graphics_resource *graphics;
    WEFT_TRY(new_graphics(g, &graphics));
    // The driver's flags have the values of weft_gl_access.
    cu_result result = driver.cuGraphicsGLRegisterBuffer(&graphics->handle, desc->name, desc->access);
    if (!result) {
        *out = graphics;
        return WEFT_OK;
    }
    free(graphics);
    driver_failure(result, "cuGraphicsGLRegisterBuffer");
    return FAIL(WEFT_DEVICE_ERROR, "%s; buffer %u must have storage in the current OpenGL context, on %s",
                weft_last_error(), desc->name, g->device.info.alias);
}

weft_status cuda_register_texture(const weft_gl_texture_desc *desc, graphics_resource **out) {
    enum { SURFACE_ACCESS = 4, GATHER = 8 };
    gpu *g = gpu_of(desc->device);
    CU_NEED(cuGraphicsGLRegisterImage);
    CU_NEED(cuGraphicsSubResourceGetMappedArray);
    BORROW(g);
    RELAX();
    graphics_resource *graphics;
    WEFT_TRY(new_graphics(g, &graphics));
    unsigned flags = desc->access | (desc->surface_access ? SURFACE_ACCESS : 0) | (desc->gather ? GATHER : 0);
    cu_result result = driver.cuGraphicsGLRegisterImage(&graphics->handle, desc->name, desc->target, flags);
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

weft_status cuda_map_buffer(graphics_resource *graphics, void *stream, void **out_data,
                            size_t *out_size_bytes) {
    BORROW(gpu_of(graphics->retiree.device));
    RELAX();
    CU_TRY(cuGraphicsMapResources, 1, &graphics->handle, stream);
    cu_result result = driver.cuGraphicsResourceGetMappedPointer(out_data, out_size_bytes, graphics->handle);
    if (result) driver.cuGraphicsUnmapResources(1, &graphics->handle, stream);
    graphics->is_mapped = !result;
    return result ? driver_failure(result, "cuGraphicsResourceGetMappedPointer") : WEFT_OK;
}

weft_status cuda_map_texture(graphics_resource *graphics, void *stream, void **out_array) {
    BORROW(gpu_of(graphics->retiree.device));
    RELAX();
    CU_TRY(cuGraphicsMapResources, 1, &graphics->handle, stream);
    cu_result result = driver.cuGraphicsSubResourceGetMappedArray(out_array, graphics->handle, 0, 0);
    if (result) driver.cuGraphicsUnmapResources(1, &graphics->handle, stream);
    graphics->is_mapped = !result;
    return result ? driver_failure(result, "cuGraphicsSubResourceGetMappedArray") : WEFT_OK;
}

weft_status cuda_unmap(graphics_resource *graphics, void *stream) {
    BORROW(gpu_of(graphics->retiree.device));
    RELAX();
    CU_TRY(cuGraphicsUnmapResources, 1, &graphics->handle, stream);
    graphics->is_mapped = false;
    return WEFT_OK;
}
