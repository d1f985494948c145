// Arrays of indices, and the launches of library/fem.weft over them.
#ifndef WEFT_FEM_INDICES_H
#define WEFT_FEM_INDICES_H

#include "runtime/kernels/kernel.h"
#include "runtime/routines/routine.h"
#include "weft/fem.h"

// Declares an array that is released at the end of the block, unless take_array has moved it out.
#define LOCAL_ARRAY(name) __attribute__((cleanup(release_local_array))) weft_array *name = NULL
static inline void release_local_array(weft_array **array) { weft_array_release(*array); }
static inline weft_array *take_array(weft_array **array) {
    weft_array *taken = *array;
    *array = NULL;
    return taken;
}

// Fails unless the array is contiguous int32 of `ndim` dimensions, or of any if that is 0, and an int32 can
// count its elements twice.
weft_status check_indices(const weft_array *array, int ndim, const char *name);
// Their contents are undefined. A table has two dimensions.
weft_status new_list(const weft_type *type, weft_device *device, int64_t count, weft_array **out);
weft_status new_indices(weft_device *device, int64_t count, weft_array **out);
weft_status new_table(weft_device *device, int64_t rows, int64_t columns, weft_array **out);
weft_status flatten(weft_array *array, weft_array **out);
// Waits for the device.
weft_status read_index(weft_array *list, int64_t position, int32_t *out);
// A stable sort of the first `count` pairs, whose keys are from 0 to `highest`.
weft_status sort_by_keys(weft_array *keys, weft_array *values, int64_t count, int64_t highest);

weft_status launch_over(library_kernel_id id, weft_device *device, int64_t count, const weft_arg *args);
#define LAUNCH(id, device, count, ...) launch_over(id, device, count, (weft_arg[]){__VA_ARGS__})
#define ARRAY weft_arg_array

#endif
