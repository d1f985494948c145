// Arrays: strided views, of one to four dimensions, of reference-counted memory on one device.
//
// Work on a GPU is queued on a stream. Only copies to and from host memory that is not pinned wait for it.
#ifndef WEFT_ARRAY_H
#define WEFT_ARRAY_H

#include "weft/memory.h"
#include "weft/stream.h"
#include "weft/type.h"

typedef struct weft_array weft_array;

typedef struct weft_array_desc {
    const weft_type *type; // of the elements
    weft_device *device;   // default: that of weft_device_get(NULL)
    int ndim;              // default: up to the last extent above 1, and at least 1
    int64_t shape[WEFT_MAX_DIMS];
    bool requires_grad;
    bool uninitialized;           // do not zero new memory
    weft_memory_kind memory;      // for weft_array_wrap, what the memory is known to be
    const int64_t *strides_bytes; // for weft_array_create; default: dense
} weft_array_desc;

WEFT_CHECKED weft_status weft_array_create(const weft_array_desc *desc, weft_array **out);

typedef struct weft_foreign_memory {
    void *data;                   // of the first element
    const int64_t *strides_bytes; // default: dense
    bool read_only;
    void (*release)(void *owner); // called once nothing uses the memory, also on failure; optional
    void *owner;
} weft_foreign_memory;

// Makes an array of memory that Weft does not own.
WEFT_CHECKED weft_status weft_array_wrap(const weft_array_desc *desc, const weft_foreign_memory *memory,
                                         weft_array **out);

WEFT_API weft_array *weft_array_retain(weft_array *array);
WEFT_API void weft_array_release(weft_array *array);

typedef struct weft_array_info {
    const weft_type *type;
    weft_device *device;
    void *data; // of the first element; NULL if the array is empty
    int ndim;
    int64_t shape[WEFT_MAX_DIMS], strides_bytes[WEFT_MAX_DIMS];
    int64_t size;        // the number of elements
    size_t extent_bytes; // from the lowest address that it reaches to the highest
    bool is_contiguous, read_only;
    weft_memory_kind memory;
} weft_array_info;

// Valid as long as the array.
WEFT_API const weft_array_info *weft_array_describe(const weft_array *array);

// Describes the array, and the gradient that it has now, for a struct that is stored in memory.
WEFT_CHECKED weft_status weft_array_to_field(const weft_array *array, weft_array_field *out);

// Declares that the struct elements of `array` describe the arrays `inner`, of which any may be NULL, now or
// later. Its memory, and that of its copies, then keeps them alive while it lives, and a tape follows them.
WEFT_CHECKED weft_status weft_array_hold(weft_array *array, weft_array *const *inner, size_t inner_count);
// The same for arrays that the elements describe already. A later copy or fill lets go of those that no
// element points into any more; on a GPU, it waits for the device to find out.
WEFT_CHECKED weft_status weft_array_hold_stored(weft_array *array, weft_array *const *inner,
                                                size_t inner_count);
// The same for elements that came as plain bytes: reads them, and holds the arrays in them that another
// struct array holds.
WEFT_CHECKED weft_status weft_array_find_stored(weft_array *array);

// One of the arrays that `array` keeps alive, or NULL past the last. `array` keeps the reference, at least
// until it is written.
WEFT_API weft_array *weft_array_held(const weft_array *array, size_t index);
// References to all of them, and then NULL. The caller releases each, and frees `*out` with free().
WEFT_CHECKED weft_status weft_array_list_held(const weft_array *array, weft_array ***out);

// The array's gradient, or NULL. The array keeps the reference.
WEFT_API weft_array *weft_array_grad(const weft_array *array);
// `grad` needs the type, device, shape and strides of `array`. NULL removes the gradient.
WEFT_CHECKED weft_status weft_array_set_grad(weft_array *array, weft_array *grad);
// Gives the array a zeroed gradient unless it has one.
WEFT_CHECKED weft_status weft_array_require_grad(weft_array *array);

// Whether a backward pass leaves in the array's gradient what the kernels that wrote the array took out of
// it. It holds for all views of the gradient, and changes no other array's.
WEFT_API bool weft_array_retains_grad(const weft_array *array);
WEFT_CHECKED weft_status weft_array_set_retain_grad(weft_array *array, bool retain);

// Views share the array's memory, and have the same view of its gradient.

// `count` elements from `start`, `step` apart. With `drop`, the one element at `start`, and the dimension
// goes.
typedef struct weft_slice {
    int64_t start, count, step;
    bool drop;
} weft_slice;

// Slices the first `slice_count` dimensions. If all are dropped, the view has shape (1).
WEFT_CHECKED weft_status weft_array_slice(weft_array *array, const weft_slice *slices, int slice_count,
                                          weft_array **out);
// One extent may be -1. The array must be contiguous.
WEFT_CHECKED weft_status weft_array_reshape(weft_array *array, int ndim, const int64_t *shape,
                                            weft_array **out);
// `axes` is a permutation of the dimensions; NULL reverses them.
WEFT_CHECKED weft_status weft_array_transpose(weft_array *array, const int *axes, weft_array **out);
// The same bytes as elements of `type`. If that has another size, a vector or matrix becomes dimensions of
// scalars, or the reverse. The view has no gradient if its scalars are of another type.
WEFT_CHECKED weft_status weft_array_view(weft_array *array, const weft_type *type, weft_array **out);

// Tell a recording tape of accesses that it cannot see. After READ, it saves the array before anything
// overwrites it, until INIT. WRITE comes before a write, and has it save now what a derivative needs.
typedef enum weft_mark { WEFT_MARK_INIT, WEFT_MARK_READ, WEFT_MARK_WRITE } weft_mark;
WEFT_CHECKED weft_status weft_array_mark(weft_array *array, weft_mark mark);

// In elements. Offsets and a count need contiguous or one-dimensional arrays.
typedef struct weft_copy_range {
    int64_t dest_offset, source_offset;
    int64_t count; // default: the whole source
    // Of any GPU; default: the current one of the destination if that is a GPU, else of the source.
    weft_stream *stream;
} weft_copy_range;

// Copies between any layouts and devices, as if through a temporary where the two overlap. `range` may be
// NULL. A tape that is recording differentiates the copy; otherwise the gradient is copied too, if both have
// one.
WEFT_CHECKED weft_status weft_array_copy(weft_array *dest, weft_array *source, const weft_copy_range *range);

// Sets every element to `value`, which has the array's type. NULL zeroes.
WEFT_CHECKED weft_status weft_array_fill(weft_array *array, const void *value);

// Copy all elements, densely packed, from and to the caller's memory, which is free again on return. Reading
// waits for the current stream and for all blocking ones.
WEFT_CHECKED weft_status weft_array_write(weft_array *array, const void *data, size_t size_bytes);
WEFT_CHECKED weft_status weft_array_read(weft_array *array, void *data, size_t size_bytes);

#endif
