// Surface nets, sparse marching cubes and swept volumes through the C API.
#include "harness.h"

static int64_t size_of(const weft_array *array) { return weft_array_describe(array)->size; }

// Checks the counts, and that each point is `reach` from zero in the sum of its coordinates' sizes.
static void check_surface(weft_surface *surface, int point_count, int index_count, float reach) {
    float points[8][3];
    CHECK(size_of(surface->points) == point_count && size_of(surface->indices) == index_count);
    OK(weft_array_read(surface->points, points, sizeof *points * (size_t)point_count));
    for (int n = 0; n < point_count; n++)
        CHECK(fabsf(fabsf(points[n][0]) + fabsf(points[n][1]) + fabsf(points[n][2]) - reach) < 1e-6f);
    weft_surface_release(surface);
}

static const float LOWER[3] = {-1, -1, -1}, UPPER[3] = {1, 1, 1};

static void the_net_of_one_low_node_is_a_cube(weft_device *device) {
    float values[27] = {[13] = -4};
    weft_marching_desc desc = {NULL, -1, LOWER, UPPER};
    weft_surface surface;
    OK(weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_FLOAT32), device, 3, {3, 3, 3}},
                         &desc.field));
    OK(weft_array_write(desc.field, values, sizeof values));
    OK(weft_surface_nets(&desc, WEFT_TOPOLOGY_QUADS, &surface));
    check_surface(&surface, 8, 24, 0.75f);
    OK(weft_surface_nets(&desc, WEFT_TOPOLOGY_TRIANGLES, &surface));
    check_surface(&surface, 8, 36, 0.75f);
    FAILS(weft_surface_nets(&desc, (weft_topology)2, &surface), WEFT_INVALID_ARGUMENT, "topology");
    weft_array_release(desc.field);
}

// The distance from zero. It fails when `*calls_left` runs out.
static weft_status distance(void *calls_left, weft_array *points, weft_array **out_values) {
    if ((*(int *)calls_left)-- == 0) return weft_fail(WEFT_HOST_ERROR, "no calls are left");
    float at[64][3], values[64];
    int64_t count = size_of(points);
    CHECK(count <= 64);
    OK(weft_array_read(points, at, sizeof *at * (size_t)count));
    for (int n = 0; n < count; n++) values[n] = hypotf(hypotf(at[n][0], at[n][1]), at[n][2]);
    *out_values = make_array(weft_array_describe(points)->device, "float32", count, values);
    return WEFT_OK;
}

static void a_function_gives_an_octahedron(weft_device *device) {
    int calls_left;
    weft_sparse_marching_desc desc = {
        {distance, &calls_left, device, .threshold = 0.25f}, {3, 3, 3}, LOWER, UPPER};
    weft_surface surface;
    for (int calls = 0; calls < 3; calls++) {
        calls_left = calls;
        FAILS(weft_sparse_marching_cubes(&desc, &surface, NULL), WEFT_HOST_ERROR, "no calls are left");
        CHECK(!surface.points && !surface.indices);
    }
    weft_sparse_stats stats;
    OK(weft_sparse_marching_cubes(&desc, &surface, &stats));
    check_surface(&surface, 6, 24, 0.25f);
    CHECK(stats.leaf_cells == 8 && stats.unique_corners == 27 && stats.field_evaluations == 1 + 8 + 27);

    weft_array *cells;
    desc.field.threshold = 0.1f;
    OK(weft_lipschitz_octree(&(weft_octree_desc){desc.field, {-1, -1, -1}, 2, .depth = 2}, &cells));
    CHECK(size_of(cells) == 8);
    weft_array_release(cells);
}

static void a_cell_gives_a_triangle(weft_device *device) {
    weft_cells_desc desc = {.origin = {-2, -4, -6}, .cell_width = 2};
    int32_t cell[3] = {1, 2, 3};
    OK(weft_array_create(&(weft_array_desc){weft_type_named("vec3i"), device, .shape = {1}}, &desc.cells));
    OK(weft_array_fill(desc.cells, cell));
    desc.corner_values = make_array(device, "float32", 8, (float[]){-1, 3, 3, 3, 3, 3, 3, 3});
    weft_surface surface;
    OK(weft_marching_cubes_from_cells(&desc, &surface));
    check_surface(&surface, 3, 3, 0.5f);
    weft_array_release(desc.cells);
    weft_array_release(desc.corner_values);
}

// An octahedron goes from x = 0 to x = 4.
static void a_mesh_is_swept(weft_device *device) {
    float points[6][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}, {-1, 0, 0}, {0, -1, 0}, {0, 0, -1}};
    int32_t indices[] = {0, 1, 2, 1, 3, 2, 3, 4, 2, 4, 0, 2, 1, 0, 5, 3, 1, 5, 4, 3, 5, 0, 4, 5};
    float poses[2][7] = {{[6] = 1}, {4, [6] = 1}}, values[27];
    weft_mesh_desc parts = {make_array(device, "vec3f", 6, points)};
    OK(weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_INT32), device, .shape = {24}},
                         &parts.indices));
    OK(weft_array_write(parts.indices, indices, sizeof indices));
    weft_mesh *mesh;
    OK(weft_mesh_create(&parts, &mesh));
    weft_swept_desc desc = {{&mesh, 1}, WEFT_SIGN_WINDING_NUMBER, 0, (int64_t[]){3, 3, 3}, LOWER, UPPER};
    OK(weft_array_create(&(weft_array_desc){weft_type_named("transformf"), device, 2, {1, 2}},
                         &desc.sweep.transforms));
    OK(weft_array_write(desc.sweep.transforms, poses, sizeof poses));

    weft_box box;
    OK(weft_swept_bounds(&desc.sweep, 0.5, &box));
    CHECK(box.lower[0] == -1.5f && box.upper[0] == 5.5f && box.upper[1] == 1.5f);
    weft_array *field;
    FAILS(weft_swept_field(&desc, &field, &box), WEFT_INVALID_ARGUMENT, "support_winding_number");
    desc.sign_mode = WEFT_SIGN_NORMAL;
    OK(weft_swept_field(&desc, &field, &box));
    OK(weft_array_read(field, values, sizeof values));
    CHECK(fabsf(values[13] + sqrtf(1.0f / 3)) < 1e-6f && fabsf(values[0] - 2 / sqrtf(3)) < 1e-6f);
    weft_surface surface;
    OK(weft_swept_surface(&desc, values[13] / 2, &surface));
    check_surface(&surface, 6, 24, 0.5f);

    weft_array_release(field);
    weft_array_release(desc.sweep.transforms);
    weft_array_release(parts.points);
    weft_array_release(parts.indices);
    weft_mesh_release(mesh);
}

int main(void) {
    on_each_device(the_net_of_one_low_node_is_a_cube);
    on_each_device(a_function_gives_an_octahedron);
    on_each_device(a_cell_gives_a_triangle);
    on_each_device(a_mesh_is_swept);
    return 0;
}
