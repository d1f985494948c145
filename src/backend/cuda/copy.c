// Copies and fills on a GPU.
#include "backend/cuda/copy_arguments.h"
#include "backend/cuda/cuda.h"

// A copy between peers works for any memory, but cannot be captured.
weft_status cuda_transfer(weft_stream *stream, bool is_capturing, weft_device *to, void *dest,
                          weft_device *from, const void *source, size_t size_bytes, bool *out_is_refused) {
    bool between_gpus = to->info.is_cuda && from->info.is_cuda;
    ENTER(gpu_of(stream->info.device));
    RELAX();
    if (between_gpus && !is_capturing) {
        CU_TRY(cuMemcpyPeerAsync, dest, gpu_of(to)->context, source, gpu_of(from)->context, size_bytes,
               stream->info.handle);
        return WEFT_OK;
    }
    cu_result result = driver.cuMemcpyAsync(dest, source, size_bytes, stream->info.handle);
    *out_is_refused = between_gpus && result == CU_ERROR_INVALID_VALUE;
    return result ? driver_failure(result, "cuMemcpyAsync") : WEFT_OK;
}

// A source without data stands for `arguments->value`.
static weft_status launch_copy(gpu *g, cu_handle stream, view dest, view source, copy_arguments *arguments) {
    enum { BLOCK = 256, MOST_BLOCKS = 1 << 16 };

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
    return launch_builtin(g, stream, BUILTIN_COPY, blocks, BLOCK, arguments);
}

weft_status cuda_copy(weft_device *device, void *stream, const view *dest, const view *source) {
    if (view_is_dense(dest) && view_is_dense(source)) {
        ENTER(gpu_of(device));
        CU_TRY(cuMemcpyAsync, dest->data, source->data, (size_t)(view_size(dest) * dest->element_bytes),
               stream);
        return WEFT_OK;
    }
    return launch_copy(gpu_of(device), stream, *dest, *source, &(copy_arguments){0});
}

// The value travels as a kernel argument, in pieces if it is large.
weft_status cuda_fill(weft_device *device, void *stream, const view *dest, const void *value) {
    gpu *g = gpu_of(device);
    if (!value && view_is_dense(dest)) {
        ENTER(g);
        CU_TRY(cuMemsetD8Async, dest->data, 0, (size_t)(view_size(dest) * dest->element_bytes), stream);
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
        WEFT_TRY(launch_copy(g, stream, piece, source, &arguments));
    }
    return WEFT_OK;
}
