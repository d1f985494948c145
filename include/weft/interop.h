// Memory and streams of other libraries in this process. weft/dlpack.h builds on this.
#ifndef WEFT_INTEROP_H
#define WEFT_INTEROP_H

#include "weft/array.h"

// An array of scalars, as NumPy and its kin see memory.
typedef struct weft_tensor_desc {
    weft_scalar scalar;
    int ndim; // may be 0, or more than an array has
    const int64_t *shape;
    weft_device *device; // default: that of weft_device_get(NULL)
    weft_memory_kind memory;
    // Of the array's elements; default: `scalar`. A vector takes the last axis, a matrix the last two, and a
    // struct one axis of bytes; these must be dense. An integer type reads any integer or bool of its width,
    // and bfloat16 reads uint16.
    const weft_type *type;
} weft_tensor_desc;

// As weft_array_wrap, with a stride for each axis of the tensor. Where no axis is left, the shape is (1).
WEFT_CHECKED weft_status weft_array_wrap_tensor(const weft_tensor_desc *desc,
                                                const weft_foreign_memory *memory, weft_array **out);

// The primary context of the GPU whose memory holds `address`.
WEFT_CHECKED weft_status weft_device_from_address(const void *address, weft_device **out);

// Order with another library's stream on the same device, without blocking the host. `foreign` is a CUstream,
// 0 or 1 for the NULL stream, or 2 for the thread's own. A graph cannot be ordered with work outside it, so
// these do nothing if only one of the two streams is in a capture.

// Has `stream` wait for the work that `foreign` has so far.
WEFT_CHECKED weft_status weft_stream_take_over(weft_stream *stream, uintptr_t foreign);
// Has `foreign` wait for the work that `stream` has so far.
WEFT_CHECKED weft_status weft_stream_hand_over(weft_stream *stream, uintptr_t foreign);

#endif
