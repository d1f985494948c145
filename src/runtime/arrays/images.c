#include "runtime/arrays/images.h"

#include "runtime/arrays/copy.h"

static void release_image(void *image) { image_release(image); }

weft_status image_array_create(device_image *image, int64_t word_count, weft_array **out) {
    static _Atomic uintptr_t unused_address = (uintptr_t)1 << 61; // far above any memory
    uintptr_t address =
        atomic_fetch_add(&unused_address, round_up((size_t)word_count * sizeof(uint32_t), 256));
    weft_array_desc desc = {weft_type_scalar(WEFT_UINT32), image->retiree.device, .shape = {word_count}};
    weft_foreign_memory memory = {.data = (void *)address, .release = release_image, .owner = image};
    WEFT_TRY(weft_array_wrap(&desc, &memory, out));
    (*out)->buffer->image = image;
    return WEFT_OK;
}

weft_status image_check_use(const device_image *image) {
    if (image && image->is_returned)
        return FAIL(WEFT_MISMATCH, "the texture has been unmapped, and is OpenGL's again; map it anew");
    if (image && image->is_lent && is_captured(image->retiree.device))
        return FAIL(WEFT_MISMATCH,
                    "a graph cannot capture a use of an OpenGL texture, which lasts only until "
                    "it is unmapped");
    return WEFT_OK;
}

static image_side side_of(const weft_array *array) {
    return (image_side){array->buffer->image, array->view.data};
}

static weft_status copy_on(const queue *q, const weft_array *dest, const weft_array *source) {
    if (q->scope.is_body)
        return FAIL(WEFT_MISMATCH, "the body of a conditional cannot copy to or from a texture on a GPU");
    WEFT_TRY(queue_use(q, dest));
    WEFT_TRY(queue_use(q, source));
    return queue_submit(
        q, &(device_command){COMMAND_IMAGE_COPY, .image_copy = {side_of(dest), side_of(source)}});
}

// The driver gets only dense memory of the image's own GPU, aligned to a texel.
static bool is_direct(const weft_array *of_image, const weft_array *other) {
    uintptr_t texel_bytes = (uintptr_t)of_image->buffer->image->format.texel_bytes;
    return other->info.device == of_image->info.device && other->info.is_contiguous &&
           other->low % texel_bytes == 0;
}

weft_status image_array_copy(const weft_array *dest, const weft_array *source) {
    WEFT_TRY(image_check_use(dest->buffer->image));
    WEFT_TRY(image_check_use(source->buffer->image));
    if (dest->buffer == source->buffer) return WEFT_OK;
    if (source->buffer->image && !is_direct(source, dest))
        return array_copy_through(dest, source, source->info.device);
    if (dest->buffer->image && !is_direct(dest, source))
        return array_copy_through(dest, source, dest->info.device);
    queue q;
    weft_status status = queue_open(dest->info.device, &q);
    return queue_close(&q, status == WEFT_OK ? copy_on(&q, dest, source) : status);
}
