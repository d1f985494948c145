// Swept volumes: the bounds of rigid meshes over their poses, and the least signed distance to them on a
// grid.
#include "geometry/levels/levels.h"
#include "geometry/mesh.h"

#include <inttypes.h>
#include <math.h>

static const char NAME[] = "swept volume";

enum { MARGIN_CELLS = 2 }; // around the meshes, in a grid that is laid out for them

// ---- Poses

typedef struct pose {
    float position[3], rotation[4];
} pose;

static weft_status check_sweep(const weft_sweep *sweep, float threshold) {
    if (sweep->mesh_count < 1) return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected at least one mesh", NAME);
    REQUIRE(sweep->meshes);
    REQUIRE(sweep->transforms);
    const weft_array_info *poses = &sweep->transforms->info;
    if (poses->type != weft_type_named("transformf") || poses->ndim != 2 ||
        poses->shape[0] != sweep->mesh_count || !poses->size)
        return FAIL(
            WEFT_MISMATCH,
            "%s: expected transforms with a row for each of %d meshes and at least one pose, but found "
            "%s with shape %s",
            NAME, sweep->mesh_count, poses->type->name, describe_shape(poses->ndim, poses->shape).chars);
    for (int m = 0; m < sweep->mesh_count; m++) {
        REQUIRE(sweep->meshes[m]);
        const weft_device *device = mesh_points(sweep->meshes[m])->info.device;
        if (device != poses->device)
            return FAIL(WEFT_MISMATCH, "%s: mesh %d is on %s, but the transforms are on %s", NAME, m,
                        device->info.alias, poses->device->info.alias);
    }
    return check_extraction(NAME, poses->device, threshold);
}

// A quaternion that has been rounded or blended between close ones passes.
static bool is_rigid(const pose *p) {
    const float *q = p->rotation;
    float length_sq = q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3];
    return fabsf(length_sq - 1) < 0.02f && isfinite(p->position[0] + p->position[1] + p->position[2]);
}

// Widens `out` by the corners of a box in a pose.
static void add_posed_box(const level_box *box, const pose *p, level_box *out) {
    double x = p->rotation[0], y = p->rotation[1], z = p->rotation[2], w = p->rotation[3];
    double matrix[3][3] = {{2 * (w * w + x * x) - 1, 2 * (x * y - w * z), 2 * (x * z + w * y)},
                           {2 * (x * y + w * z), 2 * (w * w + y * y) - 1, 2 * (y * z - w * x)},
                           {2 * (x * z - w * y), 2 * (y * z + w * x), 2 * (w * w + z * z) - 1}};
    for (int row = 0; row < 3; row++) {
        double center = p->position[row], radius = 0;
        for (int d = 0; d < 3; d++) {
            center += matrix[row][d] * (box->upper[d] + box->lower[d]) / 2;
            radius += fabs(matrix[row][d]) * (box->upper[d] - box->lower[d]) / 2;
        }
        widen_box(out, row, center - radius, center + radius);
    }
}

static weft_status add_posed_mesh(const weft_sweep *sweep, int m, const pose *poses, level_box *out) {
    level_box rest;
    WEFT_TRY(bound_vectors(NAME, mesh_points(sweep->meshes[m]), &rest));
    for (int d = 0; d < 3; d++) {
        if (rest.lower[d] == -INFINITY || rest.upper[d] == INFINITY)
            return FAIL(WEFT_INVALID_ARGUMENT, "%s: mesh %d has a point that is not finite", NAME, m);
    }
    for (int64_t n = 0; n < sweep->transforms->info.shape[1]; n++) {
        if (!is_rigid(&poses[n]))
            return FAIL(WEFT_INVALID_ARGUMENT,
                        "%s: pose %" PRId64
                        " of mesh %d needs a finite position and a quaternion of length 1",
                        NAME, n, m);
        if (rest.lower[0] <= rest.upper[0]) add_posed_box(&rest, &poses[n], out);
    }
    return WEFT_OK;
}

// It also checks the poses. Meshes without points give an empty box.
static weft_status bound_sweep(const weft_sweep *sweep, level_box *out) {
    const weft_array_info *info = &sweep->transforms->info;
    size_t size_bytes = (size_t)info->size * sizeof(pose);
    pose *poses = malloc(size_bytes);
    if (!poses) return OUT_OF_MEMORY();
    weft_status status = weft_array_read(sweep->transforms, poses, size_bytes);
    *out = EMPTY_BOX;
    for (int m = 0; status == WEFT_OK && m < sweep->mesh_count; m++)
        status = add_posed_mesh(sweep, m, poses + m * info->shape[1], out);
    free(poses);
    return status;
}

static weft_status check_has_points(const level_box *box) {
    if (box->lower[0] <= box->upper[0]) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "%s: the meshes have no points, and so no bounds", NAME);
}

weft_status weft_swept_bounds(const weft_sweep *sweep, double padding, weft_box *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(sweep);
    REQUIRE(out);
    if (!isfinite(padding)) return FAIL(WEFT_INVALID_ARGUMENT, "%s: the padding is %g", NAME, padding);
    level_box box;
    WEFT_TRY(check_sweep(sweep, 0));
    WEFT_TRY(bound_sweep(sweep, &box));
    WEFT_TRY(check_has_points(&box));
    for (int d = 0; d < 3; d++) {
        out->lower[d] = (float)(box.lower[d] - padding);
        out->upper[d] = (float)(box.upper[d] + padding);
    }
    return WEFT_OK;
}

// ---- The grid

typedef struct swept_grid {
    int64_t shape[3];
    weft_box box;
} swept_grid;

static weft_status check_grid_options(const weft_swept_desc *desc) {
    if (!desc->voxel_size == !desc->resolution)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected either a voxel size above 0 or a resolution", NAME);
    if (!(desc->voxel_size >= 0 && desc->voxel_size < INFINITY))
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected a finite voxel size above 0, but found %g", NAME,
                    desc->voxel_size);
    if (desc->resolution) WEFT_TRY(check_node_counts(NAME, desc->resolution));
    if (!desc->lower != !desc->upper)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected both corners of the domain or neither", NAME);
    if (desc->lower && desc->voxel_size)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: given corners need a resolution, and not a voxel size", NAME);
    return WEFT_OK;
}

static weft_status check_sign_mode(const weft_swept_desc *desc) {
    if (desc->sign_mode > WEFT_SIGN_NONE)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: there is no sign mode %u", NAME, desc->sign_mode);
    for (int m = 0; desc->sign_mode == WEFT_SIGN_WINDING_NUMBER && m < desc->sweep.mesh_count; m++) {
        if (!mesh_has_winding_numbers(desc->sweep.meshes[m]))
            return FAIL(WEFT_INVALID_ARGUMENT,
                        "%s: mesh %d was made without support_winding_number; give it that, or pick another "
                        "sign mode",
                        NAME, m);
    }
    return WEFT_OK;
}

// The grid is centered on the meshes' box, and reaches at least `offset` and MARGIN_CELLS past it. Where that
// box is flat, and so gives cells no size, they count as wide as the widest.
static void fit_grid(const weft_swept_desc *desc, const level_box *meshes, double offset, double shape[3],
                     weft_box *out) {
    double lower[3], extents[3], widths[3], widest = 0;
    for (int d = 0; d < 3; d++) {
        lower[d] = (float)meshes->lower[d];
        extents[d] = (float)meshes->upper[d] - lower[d];
        widths[d] = desc->resolution ? extents[d] / (shape[d] - 1) : desc->voxel_size;
        widest = fmax(widest, widths[d]);
    }
    for (int d = 0; d < 3; d++) {
        double size = extents[d] + 2 * (offset + MARGIN_CELLS * (widths[d] > 0 ? widths[d] : widest));
        if (!desc->resolution) {
            shape[d] = ceil(size / desc->voxel_size) + 1;
            size = (shape[d] - 1) * desc->voxel_size;
        }
        out->lower[d] = (float)(lower[d] + (extents[d] - size) / 2);
        out->upper[d] = (float)(lower[d] + (extents[d] + size) / 2);
    }
}

// The grid has room for the surface at `threshold`.
static weft_status choose_grid(const weft_swept_desc *desc, float threshold, swept_grid *out) {
    WEFT_TRY(check_sweep(&desc->sweep, threshold));
    WEFT_TRY(check_grid_options(desc));
    WEFT_TRY(check_sign_mode(desc));
    level_box meshes;
    WEFT_TRY(bound_sweep(&desc->sweep, &meshes));
    double shape[3] = {0};
    for (int d = 0; desc->resolution && d < 3; d++) shape[d] = (double)desc->resolution[d];
    if (desc->lower) {
        memcpy(out->box.lower, desc->lower, sizeof out->box.lower);
        memcpy(out->box.upper, desc->upper, sizeof out->box.upper);
    } else {
        WEFT_TRY(check_has_points(&meshes));
        fit_grid(desc, &meshes, fmaxf(threshold, 0), shape, &out->box);
    }
    if (!(shape[0] * shape[1] * shape[2] <= INT32_MAX))
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: a grid of %.0f by %.0f by %.0f has more than 2^31 - 1 nodes",
                    NAME, shape[0], shape[1], shape[2]);
    WEFT_TRY(check_corners(NAME, out->box.lower, out->box.upper));
    for (int d = 0; d < 3; d++) {
        if (out->box.upper[d] <= out->box.lower[d])
            return FAIL(WEFT_INVALID_ARGUMENT, "%s: along axis %d, the domain from %g to %g is empty", NAME,
                        d, out->box.lower[d], out->box.upper[d]);
        out->shape[d] = (int64_t)shape[d];
    }
    return WEFT_OK;
}

// ---- The field

static weft_status list_ids(const weft_sweep *sweep, weft_array **out) {
    weft_array_desc desc = {weft_type_scalar(WEFT_UINT64), sweep->transforms->info.device,
                            .shape = {sweep->mesh_count}};
    WEFT_TRY(weft_array_create(&desc, out));
    size_t size_bytes = sizeof(uint64_t) * (size_t)sweep->mesh_count;
    uint64_t *ids = malloc(size_bytes);
    if (!ids) return OUT_OF_MEMORY();
    for (int m = 0; m < sweep->mesh_count; m++) ids[m] = weft_mesh_id(sweep->meshes[m]);
    weft_status status = weft_array_write(*out, ids, size_bytes);
    free(ids);
    return status;
}

static bool has_gradient(const weft_sweep *sweep) {
    for (int m = 0; m < sweep->mesh_count; m++) {
        if (mesh_points(sweep->meshes[m])->grad) return true;
    }
    return sweep->transforms->grad != NULL;
}

static weft_status sample_field(const weft_swept_desc *desc, const swept_grid *grid, weft_array **out) {
    const weft_sweep *sweep = &desc->sweep;
    weft_device *device = sweep->transforms->info.device;
    const int64_t *shape = grid->shape;
    HELD_ARRAY(ids);
    HELD_ARRAY(field);
    WEFT_TRY(list_ids(sweep, &ids));
    WEFT_TRY(weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_FLOAT32),
                                                  device,
                                                  3,
                                                  {shape[0], shape[1], shape[2]},
                                                  has_gradient(sweep),
                                                  .uninitialized = true},
                               &field));
    double origin[3], spacing[3];
    lay_out_grid(shape, grid->box.lower, grid->box.upper, origin, spacing);
    const weft_type *vec3d = weft_type_vector(WEFT_FLOAT64, 3);
    weft_arg args[] = {
        weft_arg_value(vec3d, origin),     weft_arg_value(vec3d, spacing),         weft_arg_array(ids),
        weft_arg_array(sweep->transforms), weft_arg_i32((int32_t)desc->sign_mode), weft_arg_array(field)};
    weft_launch_desc launch = {.device = device,
                               .ndim = 3,
                               .dim = {shape[0], shape[1], shape[2]},
                               .args = args,
                               .arg_count = COUNT_OF(args)};
    WEFT_TRY(library_kernel(KERNEL_SWEPT_FIELD, &launch.kernel));
    WEFT_TRY(weft_launch(&launch));
    *out = weft_array_retain(field);
    return WEFT_OK;
}

weft_status weft_swept_field(const weft_swept_desc *desc, weft_array **out_field, weft_box *out_box) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out_field);
    *out_field = NULL;
    REQUIRE(desc);
    REQUIRE(out_box);
    swept_grid grid;
    WEFT_TRY(choose_grid(desc, 0, &grid));
    *out_box = grid.box;
    return sample_field(desc, &grid, out_field);
}

weft_status weft_swept_surface(const weft_swept_desc *desc, float threshold, weft_surface *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = (weft_surface){0};
    REQUIRE(desc);
    if (desc->sign_mode == WEFT_SIGN_NONE && threshold <= 0)
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "%s: distances without a sign need a threshold above 0, but it is %g", NAME, threshold);
    swept_grid grid;
    HELD_ARRAY(field);
    WEFT_TRY(choose_grid(desc, threshold, &grid));
    WEFT_TRY(sample_field(desc, &grid, &field));
    return weft_marching_cubes(&(weft_marching_desc){field, threshold, grid.box.lower, grid.box.upper}, out);
}
