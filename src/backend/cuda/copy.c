// Copies and fills on a GPU.
#include "backend/cuda/copy_arguments.h"
#include "backend/cuda/cuda.h"

// A copy between peers works for any memory, but cannot be captured.
weft_status cuda_transfer(weft_device *device, void *stream, bool is_capturing, const transfer *t) {
    bool between_gpus = !device_is_host(t->to) && !device_is_host(t->from);
    ENTER(gpu_of(device));
    RELAX();
    if (between_gpus && !is_capturing) {
        CU_TRY(cuMemcpyPeerAsync, t->dest, gpu_of(t->to)->context, t->source, gpu_of(t->from)->context,
               t->size_bytes, stream);
        return WEFT_OK;
    }
    cu_result result = driver.cuMemcpyAsync(t->dest, t->source, t->size_bytes, stream);
    if (t->out_is_refused) *t->out_is_refused = between_gpus && result == CU_ERROR_INVALID_VALUE;
    return result ? driver_failure(result, "cuMemcpyAsync") : WEFT_OK;
}

enum { MOST_BLOCKS = 1 << 16 };

// A source without data stands for `arguments->value`.
static weft_status launch_copy(gpu *g, cu_handle stream, view dest, view source, copy_arguments *arguments) {
    views_simplify(&dest, &source);
    bool turns = views_arrange_transpose(&dest, &source);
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
        1 << __builtin_ctzll(address_bits | 8);
    arguments->shape[4] = dest.element_bytes / arguments->word_bytes;
    arguments->word_count = view_size(&dest) * arguments->shape[4];
    turns &= arguments->shape[4] == 1;
    int64_t side = arguments->word_bytes == 8 ? TILE_SIDE / 2 : TILE_SIDE;
    int64_t blocks = turns ? dest.shape[0] * dest.shape[1] * ((dest.shape[2] - 1) / side + 1) *
                                 ((dest.shape[3] - 1) / side + 1)
                           : (arguments->word_count - 1) / COPY_BLOCK + 1;
    return cuda_launch_program(&g->device, stream,
                               &(program_launch){turns ? "transpose.cu" : "copy.cu", KERNEL_ENTRY, NULL,
                                                 min_i64(blocks, MOST_BLOCKS), COPY_BLOCK, arguments,
                                                 sizeof *arguments});
}

weft_status cuda_copy(weft_device *device, void *stream, const view *dest, const view *source) {
    if (view_is_dense(dest) && view_is_dense(source)) {
        ENTER(gpu_of(device));
        driver_nodes_made++;
        CU_TRY(cuMemcpyAsync, dest->data, source->data, (size_t)(view_size(dest) * dest->element_bytes),
               stream);
        return WEFT_OK;
    }
    return launch_copy(gpu_of(device), stream, *dest, *source, &(copy_arguments){0});
}

// The value travels as a kernel argument, in pieces if it is large.
static weft_status fill_elements(gpu *g, cu_handle stream, view dest, const char *value) {
    for (int64_t done = 0; done < dest.element_bytes && view_size(&dest); done += COPY_VALUE_BYTES) {
        view piece = dest;
        piece.data += done;
        piece.element_bytes = min_i64(dest.element_bytes - done, COPY_VALUE_BYTES);
        view source = piece;
        source.data = NULL;
        memset(source.strides_bytes, 0, sizeof source.strides_bytes);
        copy_arguments arguments = {0};
        if (value) memcpy(arguments.value, value + done, (size_t)piece.element_bytes);
        WEFT_TRY(launch_copy(g, stream, piece, source, &arguments));
    }
    return WEFT_OK;
}

// Fills in aligned words of 16 bytes where that pays, and the elements before and after those one by one.
static weft_status fill_dense(gpu *g, cu_handle stream, const view *dest, const char *value) {
    enum { WORD_BYTES = 16, WORDS_PER_THREAD = 4, LEAST_BYTES = 256 << 10 };
    int64_t bytes = dest->element_bytes, size = view_size(dest), head = 0;
    int64_t period = WORD_BYTES >> __builtin_ctzll((uint64_t)bytes | WORD_BYTES); // in elements
    while (head < period && ((uintptr_t)dest->data + (uintptr_t)(head * bytes)) % WORD_BYTES) head++;
    if (head == period || period * bytes > COPY_VALUE_BYTES || size * bytes < LEAST_BYTES)
        return fill_elements(g, stream, *dest, value);

    int64_t repeats = (size - head) / period, words = period * bytes / WORD_BYTES,
            end = head + repeats * period;
    copy_arguments arguments = {.dest = dest->data + head * bytes,
                                .word_bytes = WORD_BYTES,
                                .word_count = repeats * words,
                                .shape = {1, 1, 1, repeats, words},
                                .dest_strides = {[3] = period * bytes, WORD_BYTES},
                                .source_strides = {[4] = WORD_BYTES}};
    for (int64_t i = 0; i < period; i++) memcpy(arguments.value + i * bytes, value, (size_t)bytes);
    int64_t blocks =
        min_i64(arguments.word_count / COPY_BLOCK / WORDS_PER_THREAD, MOST_BLOCKS) / words * words + words;
    WEFT_TRY(cuda_launch_program(
        &g->device, stream,
        &(program_launch){"fill.cu", KERNEL_ENTRY, NULL, blocks, COPY_BLOCK, &arguments, sizeof arguments}));
    WEFT_TRY(fill_elements(g, stream, (view){dest->data, bytes, 1, {head}, {bytes}}, value));
    return fill_elements(g, stream, (view){dest->data + end * bytes, bytes, 1, {size - end}, {bytes}}, value);
}

weft_status cuda_fill(weft_device *device, void *stream, const view *dest, const void *value) {
    gpu *g = gpu_of(device);
    if (!view_is_dense(dest)) return fill_elements(g, stream, *dest, value);
    if (value) return fill_dense(g, stream, dest, value);
    ENTER(g);
    driver_nodes_made++;
    CU_TRY(cuMemsetD8Async, dest->data, 0, (size_t)(view_size(dest) * dest->element_bytes), stream);
    return WEFT_OK;
}
