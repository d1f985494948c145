// GPU memory: allocating, copying and filling, all in the order of the device's stream.
#include "backend/cache.h"
#include "backend/cuda/copy_arguments.h"
#include "backend/cuda/cuda.h"

#include <stdio.h>

weft_status cuda_allocate(weft_device *device, size_t size_bytes, bool zeroed, void **out) {
    gpu *g = (gpu *)device;
    WEFT_TRY(gpu_enter(g));
    cu_result result =
        g->has_pool ? driver.cuMemAllocAsync(out, size_bytes, g->stream) : driver.cuMemAlloc(out, size_bytes);
    if (!result && zeroed) {
        result = driver.cuMemsetD8Async(*out, 0, size_bytes, g->stream);
        if (result) cuda_free(device, *out, size_bytes);
    }
    if (!result) return WEFT_OK;
    weft_status status = driver_failure(result, "an allocation");
    return FAIL(status, "cannot allocate %zu bytes on %s: %s", size_bytes, g->alias, weft_last_error());
}

void cuda_free(weft_device *device, void *data, size_t size_bytes) {
    (void)size_bytes;
    gpu *g = (gpu *)device;
    cu_handle previous;
    if (!gpu_borrow(g, &previous)) return;
    if (g->has_pool)
        driver.cuMemFreeAsync(data, g->stream);
    else
        driver.cuMemFree(data);
    if (previous != g->context) driver.cuCtxSetCurrent(previous);
}

weft_status cuda_transfer(weft_device *device, void *dest, const void *source, size_t size_bytes) {
    gpu *g = (gpu *)device;
    WEFT_TRY(gpu_enter(g));
    CU_TRY(cuMemcpyAsync, dest, source, size_bytes, g->stream);
    return WEFT_OK;
}

// ---- Strided copies

static weft_status make_copy_source(void *context, blob *source, blob *facts) {
    (void)context, (void)facts;
    int length = asprintf(&source->data, "%s%s", embedded_text("copy_arguments.h"), embedded_text("copy.cu"));
    if (length < 0) source->data = NULL;
    return length < 0 ? OUT_OF_MEMORY() : WEFT_OK;
}

// It stays loaded for the life of the process.
static weft_status load_copy_function(gpu *g) {
    digest key = {0};
    digest_text(&key, "copy.cu");
    WEFT_TRY(cuda_identify(g->device.info.arch, &(code_target){0}, &key));
    cache_entry entry;
    WEFT_TRY(cache_obtain(&cuda_backend, g->device.info.arch, key, make_copy_source, NULL, &entry));
    void *module, *function = NULL;
    weft_status status = cuda_load(&g->device, &entry.code, &module, &function);
    cache_entry_free(&entry);
    if (status == WEFT_OK) g->copy_function = function;
    return status;
}

// A source without data stands for `arguments->value`.
static weft_status launch_copy(gpu *g, view dest, view source, copy_arguments *arguments) {
    enum { BLOCK = 256, MOST_BLOCKS = 1 << 16 };
    if (!g->copy_function) WEFT_TRY(load_copy_function(g));
    WEFT_TRY(gpu_enter(g));
    views_simplify(&dest, &source);
    uint64_t address_bits = (uintptr_t)dest.data | (uintptr_t)source.data | (uint64_t)dest.element_bytes;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        arguments->shape[d] = dest.shape[d];
        arguments->dest_strides[d] = dest.strides_bytes[d];
        arguments->source_strides[d] = source.strides_bytes[d];
        address_bits |= (uint64_t)dest.strides_bytes[d] | (uint64_t)source.strides_bytes[d];
    }
    arguments->dest = dest.data;
    arguments->source = source.data;
    arguments->word_bytes = arguments->dest_strides[4] = arguments->source_strides[4] =
        address_bits % 8 == 0   ? 8
        : address_bits % 4 == 0 ? 4
                                : 1;
    arguments->shape[4] = dest.element_bytes / arguments->word_bytes;
    arguments->word_count = view_size(&dest) * arguments->shape[4];
    unsigned blocks = (unsigned)min_i64((arguments->word_count - 1) / BLOCK + 1, MOST_BLOCKS);
    void *parameters[] = {arguments};
    CU_TRY(cuLaunchKernel, g->copy_function, blocks, 1, 1, BLOCK, 1, 1, 0, g->stream, parameters, NULL);
    return WEFT_OK;
}

weft_status cuda_copy(weft_device *device, const view *dest, const view *source) {
    if (view_is_dense(dest) && view_is_dense(source)) {
        return cuda_transfer(device, dest->data, source->data,
                             (size_t)(view_size(dest) * dest->element_bytes));
    }
    return launch_copy((gpu *)device, *dest, *source, &(copy_arguments){0});
}

// The value travels as a kernel argument, in pieces if it is large.
weft_status cuda_fill(weft_device *device, const view *dest, const void *value) {
    gpu *g = (gpu *)device;
    if (!value && view_is_dense(dest)) {
        WEFT_TRY(gpu_enter(g));
        CU_TRY(cuMemsetD8Async, dest->data, 0, (size_t)(view_size(dest) * dest->element_bytes), g->stream);
        return WEFT_OK;
    }
    for (int64_t done = 0; done < dest->element_bytes; done += COPY_VALUE_BYTES) {
        view piece = *dest;
        piece.data += done;
        piece.element_bytes = min_i64(dest->element_bytes - done, COPY_VALUE_BYTES);
        view source = piece;
        source.data = NULL;
        memset(source.strides_bytes, 0, sizeof source.strides_bytes);
        copy_arguments arguments = {0};
        if (value) memcpy(arguments.value, (const char *)value + done, (size_t)piece.element_bytes);
        WEFT_TRY(launch_copy(g, piece, source, &arguments));
    }
    return WEFT_OK;
}
