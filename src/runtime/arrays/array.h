// Arrays: typed views of buffers, each with an optional gradient.
#ifndef WEFT_RUNTIME_ARRAYS_ARRAY_H
#define WEFT_RUNTIME_ARRAYS_ARRAY_H

#include "compiler/types.h"
#include "runtime/arrays/buffer.h"

struct weft_array {
    refcount references;
    weft_array_info info;
    view view;
    uintptr_t low; // the lowest address that it reaches
    size_t extent_bytes;
    buffer *buffer;
    weft_array *grad;
    _Atomic uint64_t checked_as_indices; // the write count and the extent that its values last fitted
};

// As weft_array_create, with `contents` in place of `desc->uninitialized`.
weft_status array_create(const weft_array_desc *desc, first_contents contents, weft_array **out);
// Zeros in new memory, with the type, shape and strides of `like`.
weft_status array_create_shadow(const weft_array *like, weft_array **out);
// Whether `grad` can be the gradient of `array`.
weft_status array_check_grad(const weft_array *array, const weft_array *grad);
// An array without a gradient in memory that exists.
weft_status array_in_buffer(buffer *memory, const weft_type *type, const view *v, weft_array **out);
// A view of `array`'s memory, with the same view of its gradient.
weft_status array_view(weft_array *array, const view *v, weft_array **out);
// A new dense array of the type and shape of `like`, uninitialized.
weft_status array_create_like(const weft_array *like, weft_device *device, weft_array **out);

typedef struct shape_text {
    char chars[96];
} shape_text;
// "(3, 4)"
shape_text describe_shape(int ndim, const int64_t *shape);

static inline bool array_is_whole(const weft_array *array) {
    return array->extent_bytes == array->buffer->size_bytes && array->info.is_contiguous;
}

static inline bool arrays_overlap(const weft_array *a, const weft_array *b) {
    return a->low < b->low + b->extent_bytes && b->low < a->low + a->extent_bytes &&
           a->info.device == b->info.device && views_overlap(&a->view, &b->view);
}

static inline region region_of_array(const weft_array *array) {
    return array->info.is_contiguous ? region_between(array->low, array->low + array->extent_bytes)
                                     : region_of_view(&array->view);
}

// Whether `outer` is sure to have every byte of `inner`.
static inline bool array_covers(const weft_array *outer, const weft_array *inner) {
    bool is_inside =
        outer->low <= inner->low && inner->low + inner->extent_bytes <= outer->low + outer->extent_bytes;
    return outer->info.device == inner->info.device &&
           ((outer->info.is_contiguous && is_inside) || views_equal(&outer->view, &inner->view));
}

static inline void array_count_write(const weft_array *array) { buffer_count_write(array->buffer); }

// Declares that the queue's work uses the array, and those that it holds. It may be NULL.
weft_status queue_use(const queue *q, const weft_array *array);
// reach.c. For an array that is on another device.
bool launch_may_use(weft_device *device, const weft_array *array);

// For a `desc`: without an `ndim`, the dimensions reach to the last extent that would make a difference.
static inline int ndim_or_count(int ndim, const int64_t extents[WEFT_MAX_DIMS]) {
    if (ndim) return ndim;
    for (ndim = WEFT_MAX_DIMS; ndim > 1 && (uint64_t)extents[ndim - 1] <= 1;) ndim--;
    return ndim;
}

#endif
