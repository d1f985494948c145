// A Mesh is a Bvh over triangles, and the arrays that they come from. compiler/library/mesh*.weft has its
// queries.
#include "geometry/mesh.h"

#include "geometry/bvh.h"
#include "primitives/scratch.h"
#include "runtime/kernels/kernel.h"

#include <inttypes.h>

enum { DEFAULT_LEAF_SIZE = 8, DIPOLE_WORDS = 16 };

struct weft_mesh {
    object object;
    weft_bvh *bvh; // its source has the points and indices
    weft_array *velocities;
    weft_array *dipoles; // uint32, the bits of one for each slot; optional
};

static void destroy(object *o) {
    weft_mesh *mesh = (weft_mesh *)o;
    weft_bvh_release(mesh->bvh);
    weft_array_release(mesh->velocities);
    weft_array_release(mesh->dipoles);
    free(mesh);
}

static const object_kind kind = {"Mesh", destroy};

static weft_status publish(weft_mesh *mesh, weft_array *points, weft_array *velocities) {
    const tree *t = &mesh->bvh->tree;
    return object_update(&mesh->object,
                         &(object_contents){{points, velocities, mesh->bvh->source.indices, t->slots,
                                             t->order, t->corners, mesh->dipoles, t->groups, t->group_roots},
                                            9,
                                            &mesh->bvh->object.id,
                                            sizeof(uint64_t)});
}

static weft_status fit_dipoles(weft_mesh *mesh) {
    const tree *t = &mesh->bvh->tree;
    if (!mesh->dipoles) return WEFT_OK;
    weft_launch_desc launch = {.device = t->device, .dim = {2 * (int64_t)t->item_count}, .arg_count = 5};
    WEFT_TRY(library_kernel(KERNEL_FIT_DIPOLES, &launch.kernel));
    ROUTINE(r, "Mesh", t->device, {t->slots, t->corners, t->parents}, {mesh->dipoles});
    HELD_ARRAY(arrivals);
    WEFT_TRY(scratch_array(
        (weft_array_desc){weft_type_scalar(WEFT_INT32), t->device, .shape = {t->item_count}}, &arrivals));
    launch.args =
        (weft_arg[]){weft_arg_array(t->slots), weft_arg_array(t->corners), weft_arg_array(t->parents),
                     weft_arg_array(mesh->dipoles), weft_arg_array(arrivals)};
    return weft_launch(&launch);
}

weft_array *mesh_points(const weft_mesh *mesh) { return mesh->bvh->source.points; }

bool mesh_has_winding_numbers(const weft_mesh *mesh) { return mesh->dipoles || !mesh->bvh->tree.item_count; }

// ---- Checks

static weft_status check_place(const char *name, const weft_array *array, const weft_device *device) {
    if (array->info.device != device)
        return FAIL(WEFT_MISMATCH, "Mesh: expected `%s` on %s, where the points are, but it is on %s", name,
                    device->info.alias, array->info.device->info.alias);
    return array->info.is_contiguous ? WEFT_OK
                                     : FAIL(WEFT_MISMATCH, "Mesh: expected `%s` to be contiguous", name);
}

static weft_status check_array(const char *name, const weft_array *array, const weft_type *type,
                               int64_t count, const weft_device *device) {
    WEFT_TRY(check_items("Mesh", name, array, type, count));
    return check_place(name, array, device);
}

static weft_status check_vectors(const char *name, const weft_array *array, const weft_array *like) {
    return check_array(name, array, weft_type_vector(WEFT_FLOAT32, 3), like->info.size, like->info.device);
}

// Gives a view of one dimension.
static weft_status flatten_indices(weft_array *indices, const weft_device *device, weft_array **out) {
    const weft_array_info *info = &indices->info;
    const weft_type *scalar = weft_type_scalar(WEFT_INT32);
    bool is_flat = info->type == scalar && info->ndim == 1 && info->size % 3 == 0;
    bool has_rows = info->type == scalar && info->ndim == 2 && info->shape[1] == 3;
    if (!is_flat && !has_rows && (info->type != weft_type_vector(WEFT_INT32, 3) || info->ndim != 1))
        return FAIL(
            WEFT_MISMATCH,
            "Mesh: expected `indices` to be int32 with shape (3 n) or (n, 3), but found %s with shape %s",
            info->type->name, describe_shape(info->ndim, info->shape).chars);
    WEFT_TRY(check_place("indices", indices, device));
    weft_array *rows;
    WEFT_TRY(weft_array_view(indices, scalar, &rows));
    weft_status status = weft_array_reshape(rows, 1, &rows->info.size, out);
    weft_array_release(rows);
    return status;
}

static weft_status check_indices(const weft_bvh *bvh) {
    tree_summary summary = {0};
    if (!is_captured(bvh->tree.device)) WEFT_TRY(tree_read_summary(&bvh->tree, &summary));
    if (!summary.has_bad_index) return WEFT_OK;
    int64_t count = bvh->source.indices->info.size, limit = bvh->source.points->info.size, at = 0;
    int32_t *indices = malloc((size_t)count * sizeof *indices);
    if (!indices) return OUT_OF_MEMORY();
    weft_status status = weft_array_read(bvh->source.indices, indices, (size_t)count * sizeof *indices);
    while (status == WEFT_OK && at + 1 < count && indices[at] >= 0 && indices[at] < limit) at++;
    if (status == WEFT_OK)
        status = FAIL(WEFT_OUT_OF_RANGE,
                      "Mesh: triangle %" PRId64 " has the index %d, but there are %" PRId64 " points", at / 3,
                      indices[at], limit);
    free(indices);
    return status;
}

// ---- The API

static weft_status initialize(weft_mesh *mesh, const weft_mesh_desc *desc, weft_array *indices) {
    weft_device *device = desc->points->info.device;
    int64_t count = indices->info.size / 3;
    WEFT_TRY(object_init(&mesh->object, &kind, NULL, device));
    if (desc->groups)
        WEFT_TRY(check_array("groups", desc->groups, weft_type_scalar(WEFT_INT32), count, device));
    WEFT_TRY(bvh_create("Mesh",
                        &(tree_source){.points = desc->points, .indices = indices, .groups = desc->groups},
                        desc->builder, desc->leaf_size ? desc->leaf_size : DEFAULT_LEAF_SIZE, &mesh->bvh));
    mesh->velocities = weft_array_retain(desc->velocities);
    if (desc->support_winding_number && count) {
        WEFT_TRY(
            weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_UINT32), device,
                                                 .shape = {2 * count * DIPOLE_WORDS}, .uninitialized = true},
                              &mesh->dipoles));
    }
    WEFT_TRY(fit_dipoles(mesh));
    WEFT_TRY(publish(mesh, desc->points, desc->velocities));
    return check_indices(mesh->bvh);
}

weft_status weft_mesh_create(const weft_mesh_desc *desc, weft_mesh **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    REQUIRE(desc->points);
    REQUIRE(desc->indices);
    WEFT_TRY(check_vectors("points", desc->points, desc->points));
    if (desc->velocities) WEFT_TRY(check_vectors("velocities", desc->velocities, desc->points));
    weft_array *indices;
    WEFT_TRY(flatten_indices(desc->indices, desc->points->info.device, &indices));
    weft_mesh *mesh = calloc(1, sizeof *mesh);
    weft_status status = mesh ? initialize(mesh, desc, indices) : OUT_OF_MEMORY();
    weft_array_release(indices);
    if (status != WEFT_OK) weft_mesh_release(mesh);
    *out = status == WEFT_OK ? mesh : NULL;
    return status;
}

void weft_mesh_release(weft_mesh *mesh) { object_release((object *)mesh); }

uint64_t weft_mesh_id(const weft_mesh *mesh) { return mesh ? mesh->object.id : 0; }

weft_status weft_mesh_refit(weft_mesh *mesh) {
    REQUIRE(mesh);
    WEFT_TRY(weft_bvh_refit(mesh->bvh));
    return fit_dipoles(mesh);
}

weft_status weft_mesh_rebuild(weft_mesh *mesh) {
    REQUIRE(mesh);
    WEFT_TRY(weft_bvh_rebuild(mesh->bvh, WEFT_BVH_DEFAULT));
    return fit_dipoles(mesh);
}

static void replace(weft_array **held, weft_array *array) {
    weft_array *old = *held;
    *held = weft_array_retain(array);
    weft_array_release(old);
}

weft_status weft_mesh_set_points(weft_mesh *mesh, weft_array *points) {
    REQUIRE(mesh);
    REQUIRE(points);
    WEFT_TRY(check_vectors("points", points, mesh->bvh->source.points));
    WEFT_TRY(publish(mesh, points, mesh->velocities));
    replace(&mesh->bvh->source.points, points);
    return weft_mesh_refit(mesh);
}

weft_status weft_mesh_set_velocities(weft_mesh *mesh, weft_array *velocities) {
    REQUIRE(mesh);
    if (velocities) WEFT_TRY(check_vectors("velocities", velocities, mesh->bvh->source.points));
    WEFT_TRY(publish(mesh, mesh->bvh->source.points, velocities));
    replace(&mesh->velocities, velocities);
    return WEFT_OK;
}
