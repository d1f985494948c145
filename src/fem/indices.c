#include "fem/indices.h"

#include "weft/primitives.h"

#include <inttypes.h>

weft_status check_indices(const weft_array *array, int ndim, const char *name) {
    if (!array) return FAIL(WEFT_INVALID_ARGUMENT, "`%s` is NULL", name);
    const weft_array_info *info = &array->info;
    if (info->type != weft_type_scalar(WEFT_INT32) || !info->is_contiguous) {
        return FAIL(WEFT_INVALID_ARGUMENT, "expected contiguous int32 in `%s`, but found %s%s", name,
                    info->is_contiguous ? "" : "strided ", info->type->name);
    }
    if (ndim && info->ndim != ndim)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected %d dimensions in `%s`, but found %d", ndim, name,
                    info->ndim);
    if (info->size > INT32_MAX / 2)
        return FAIL(WEFT_INVALID_ARGUMENT, "`%s` has %" PRId64 " indices, but the limit is 2^30", name,
                    info->size);
    return WEFT_OK;
}

weft_status new_list(const weft_type *type, weft_device *device, int64_t count, weft_array **out) {
    return weft_array_create(&(weft_array_desc){type, device, 1, {count}, .uninitialized = true}, out);
}

weft_status new_indices(weft_device *device, int64_t count, weft_array **out) {
    return new_list(weft_type_scalar(WEFT_INT32), device, count, out);
}

weft_status new_table(weft_device *device, int64_t rows, int64_t columns, weft_array **out) {
    weft_array_desc desc = {weft_type_scalar(WEFT_INT32), device, 2, {rows, columns}, .uninitialized = true};
    return weft_array_create(&desc, out);
}

weft_status flatten(weft_array *array, weft_array **out) {
    return weft_array_reshape(array, 1, &array->info.size, out);
}

weft_status read_index(weft_array *list, int64_t position, int32_t *out) {
    LOCAL_ARRAY(one);
    WEFT_TRY(weft_array_slice(list, &(weft_slice){position, 1, 1}, 1, &one));
    return weft_array_read(one, out, sizeof *out);
}

weft_status sort_by_keys(weft_array *keys, weft_array *values, int64_t count, int64_t highest) {
    int used_bits = 64 - __builtin_clzll((uint64_t)highest | 1);
    int spare_bits = 8 * (int)keys->info.type->size_bytes - used_bits;
    return weft_sort_pairs(&(weft_sort_desc){keys, values, count, .skipped_high_bits = spare_bits});
}

weft_status launch_over(library_kernel_id id, weft_device *device, int64_t count, const weft_arg *args) {
    if (!count) return WEFT_OK;
    weft_launch_desc launch = {.device = device, .dim = {count}, .args = args};
    WEFT_TRY(library_kernel(id, &launch.kernel));
    launch.arg_count = weft_kernel_parameter_count(launch.kernel);
    return weft_launch(&launch);
}
