// The arguments and the results that the extractors of level sets have in common.
#include "geometry/levels/levels.h"

#include <math.h>

// ---- Arguments

weft_status check_extraction(const char *name, weft_device *device, float threshold) {
    if (isnan(threshold)) return FAIL(WEFT_INVALID_ARGUMENT, "%s: the threshold is NaN", name);
    if (is_captured(device))
        return FAIL(WEFT_MISMATCH,
                    "%s cannot be captured, since the sizes of its results depend on its input", name);
    return WEFT_OK;
}

weft_status check_node_counts(const char *name, const int64_t shape[3]) {
    if (shape[0] >= 2 && shape[1] >= 2 && shape[2] >= 2) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected at least 2 nodes on each axis, but found %s", name,
                describe_shape(3, shape).chars);
}

weft_status check_lattice(const char *name, const double origin[3], double width) {
    if (!(width > 0 && width < INFINITY))
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected a finite width above 0, but found %g", name, width);
    if (!isfinite(origin[0] + origin[1] + origin[2]))
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: the origin is not finite", name);
    return WEFT_OK;
}

weft_status check_cell_count(const char *name, int64_t count) {
    if (count <= INT32_MAX / CORNERS) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected under 2^28 cells, but found %lld", name,
                (long long)count);
}

weft_status check_corners(const char *name, const float *lower, const float *upper) {
    for (int d = 0; d < 3; d++) {
        if ((lower && !isfinite(lower[d])) || (upper && !isfinite(upper[d])))
            return FAIL(WEFT_INVALID_ARGUMENT, "%s: a corner of the domain is not finite", name);
    }
    return WEFT_OK;
}

void lay_out_grid(const int64_t shape[3], const float *lower, const float *upper, double out_origin[3],
                  double out_spacing[3]) {
    for (int d = 0; d < 3; d++) {
        double cells = (double)(shape[d] - 1);
        out_origin[d] = lower ? lower[d] : 0;
        out_spacing[d] = ((upper ? upper[d] : cells) - out_origin[d]) / fmax(cells, 1);
    }
}

weft_status flatten_scalars(weft_array *array, weft_array **out) {
    HELD_ARRAY(copy);
    HELD_ARRAY(row);
    HELD_ARRAY(scalars);
    if (!array->info.is_contiguous) {
        WEFT_TRY(array_create_like(array, array->info.device, &copy));
        if (array->grad) WEFT_TRY(weft_array_require_grad(copy));
        WEFT_TRY(weft_array_copy(copy, array, NULL));
    }
    WEFT_TRY(weft_array_reshape(copy ? copy : array, 1, &array->info.size, &row));
    WEFT_TRY(weft_array_view(row, weft_type_scalar(array->info.type->scalar), &scalars));
    return weft_array_reshape(scalars, 1, &scalars->info.size, out);
}

// ---- Results

void release_extraction(extraction *e) {
    weft_array_release(e->places);
    weft_surface_release(&e->surface);
}

weft_status make_topology(routine *r, extraction *e, surface_counts total, int place_length,
                          int indices_per_face) {
    long long index_count = indices_per_face * total.faces;
    if (total.points > INT32_MAX || index_count > INT32_MAX)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: %lld faces on %lld points are too many for int32 indices",
                    e->name, total.faces, total.points);
    WEFT_TRY(make_list(r, weft_type_vector(WEFT_INT32, place_length), total.points, &e->places));
    return make_list(r, weft_type_scalar(WEFT_INT32), index_count, &e->surface.indices);
}

weft_status place_points(extraction *e, library_kernel_id kernel, weft_array *values, float threshold,
                         weft_arg origin, weft_arg spacing, weft_surface *out) {
    int64_t count = e->places->info.size;
    WEFT_TRY(weft_array_create(&(weft_array_desc){weft_type_vector(WEFT_FLOAT32, 3), e->device,
                                                  .shape = {count}, .uninitialized = true},
                               &e->surface.points));
    if (values->grad) WEFT_TRY(weft_array_require_grad(e->surface.points));
    if (count) {
        weft_arg args[] = {weft_arg_array(values),    weft_arg_f32(threshold),          origin, spacing,
                           weft_arg_array(e->places), weft_arg_array(e->surface.points)};
        weft_launch_desc launch = {
            .device = e->device, .dim = {count}, .args = args, .arg_count = COUNT_OF(args)};
        WEFT_TRY(library_kernel(kernel, &launch.kernel));
        WEFT_TRY(weft_launch(&launch));
    }
    *out = e->surface;
    e->surface = (weft_surface){0};
    return WEFT_OK;
}
