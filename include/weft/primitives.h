// Parallel primitives: scans, sums, sorts, run lengths and casts.
//
// The arrays of a call are on one device. Each call checks its arguments before it writes anything, queues
// its work as a launch does, and can be captured in a graph. A tape that is recording differentiates scans,
// sums and casts.
#ifndef WEFT_PRIMITIVES_H
#define WEFT_PRIMITIVES_H

#include "weft/array.h"

// For a `count`: all elements.
#define WEFT_ALL (-1)
// For an `axis`: all elements, as if the array had one dimension.
#define WEFT_EVERY_AXIS INT32_MIN

// dest[i] becomes the sum of source[0..i], without source[i] unless `inclusive`. The arrays have one size and
// type, whose scalars have 32 or 64 bits, and are contiguous or one-dimensional. They may be the same array.
WEFT_CHECKED weft_status weft_array_scan(weft_array *dest, weft_array *source, bool inclusive);
// The same, but it allocates nothing. `scratch` is a contiguous array of any type on the same device, or
// NULL.
WEFT_CHECKED weft_status weft_array_scan_with(weft_array *dest, weft_array *source, bool inclusive,
                                              weft_array *scratch);
// The bytes that `scratch` needs for up to `count` elements with the scalar of `type`. They are 0 on the CPU.
// A NULL device is the default one.
WEFT_CHECKED weft_status weft_array_scan_scratch_bytes(const weft_type *type, weft_device *device,
                                                       int64_t count, size_t *out);

// Sums the first `count` elements along `axis`, which counts from the end if it is negative. Their scalars
// are float32 or float64. `dest` has their type, and their shape with 1 for that axis, or (1) for every axis.
// If it is NULL, the result is a new array, with a gradient if `source` has one. `out` may be NULL otherwise.
WEFT_CHECKED weft_status weft_array_sum(weft_array *dest, weft_array *source, int axis, int64_t count,
                                        weft_array **out);
// The same for the dot products of the elements of `a` and `b`. `dest` has their scalar type.
WEFT_CHECKED weft_status weft_array_inner(weft_array *dest, weft_array *a, weft_array *b, int axis,
                                          int64_t count, weft_array **out);

typedef struct weft_sort_desc {
    // Both are contiguous and have room for 2 * count elements, of which the second half is left undefined.
    // Keys are integers or floats of 32 or 64 bits, and values are of any type of 4 or 8 bytes.
    weft_array *keys, *values;
    int64_t count;
    int skipped_low_bits, skipped_high_bits; // of the keys, which are then not compared

    // With these contiguous int32 arrays, each range starts[i]..ends[i] is sorted by itself. Without `ends`,
    // a range ends where the next starts. Ranges must not overlap. One that is not within `count` is an error
    // on the CPU, and is skipped on a GPU.
    weft_array *starts, *ends;
} weft_sort_desc;

// A stable sort by ascending key. The two zeros are equal, and NaNs go to the end that their sign says.
WEFT_CHECKED weft_status weft_sort_pairs(const weft_sort_desc *desc);

// Finds the runs of equal values among the first `count`, which are integers of 32 or 64 bits. It writes the
// value and the int32 length of each to arrays with room for `count`, and their number to the int32
// run_count[0].
WEFT_CHECKED weft_status weft_runlength_encode(weft_array *values, int64_t count, weft_array *run_values,
                                               weft_array *run_lengths, weft_array *run_count);

// Converts the scalars of the first `count` elements of `source`, in order and as a kernel's cast would, to
// those of `dest`. That has as many scalars, or more if it is one-dimensional.
WEFT_CHECKED weft_status weft_array_cast(weft_array *dest, weft_array *source, int64_t count);

#endif
