// Copies and fills that no tape sees, between arrays of one shape and element size.
#ifndef WEFT_RUNTIME_ARRAYS_COPY_H
#define WEFT_RUNTIME_ARRAYS_COPY_H

#include "runtime/arrays/array.h"

weft_status array_copy_values(const weft_array *dest, const weft_array *source);
// The same by way of a dense array on `device`.
weft_status array_copy_through(const weft_array *dest, const weft_array *source, weft_device *device);
weft_status array_fill_values(const weft_array *dest, const void *value);
// The arrays are on one device, and there are at most MOST_ZEROED of them.
enum { MOST_ZEROED = 64 };
weft_status arrays_zero_values(const weft_array *const *arrays, int count);

#endif
