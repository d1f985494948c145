// Meshes, and the lifetimes of objects that kernels reach by id.
#include "harness.h"

static const float POINTS[] = {0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1};
static const int32_t INDICES[] = {0, 2, 1, 0, 1, 3, 1, 2, 3, 2, 0, 3};

static const char *const SOURCE =
    "@wp.kernel\n"
    "def k(mesh: wp.uint64, depth: wp.array[float]):\n"
    "    start = wp.vec3(0.25, 0.25, -2.0)\n"
    "    depth[0] = wp.mesh_query_ray(mesh, start, wp.vec3(0.0, 0.0, 1.0), 9.0).t\n";

static bool is_near(weft_array *array, float expected) {
    float found;
    OK(weft_array_read(array, &found, sizeof found));
    return fabsf(found - expected) < 1e-6f;
}

static void test_mesh(weft_device *device) {
    float doubled[12];
    for (int i = 0; i < 12; i++) doubled[i] = 2 * POINTS[i] + (i % 3 == 2 ? 1.0f : 0.0f);
    weft_array *points = make_array(device, "vec3", 4, POINTS),
               *moved = make_array(device, "vec3", 4, doubled), *few = make_array(device, "vec3", 3, POINTS),
               *indices = make_array(device, "int32", 12, INDICES),
               *depth = make_array(device, "float32", 1, NULL);
    weft_kernel *kernel = make_kernel(SOURCE);
    weft_mesh *mesh;
    FAILS(weft_mesh_create(&(weft_mesh_desc){few, indices}, &mesh), WEFT_OUT_OF_RANGE,
          "triangle 1 has the index 3");
    FAILS(weft_mesh_create(&(weft_mesh_desc){points, points}, &mesh), WEFT_MISMATCH, "`indices`");
    FAILS(weft_mesh_create(&(weft_mesh_desc){points, indices, .leaf_size = -1}, &mesh), WEFT_INVALID_ARGUMENT,
          "leaf size");
    CHECK(!mesh);
    OK(weft_mesh_create(&(weft_mesh_desc){points, indices, .support_winding_number = true}, &mesh));
    FAILS(weft_mesh_set_points(mesh, few), WEFT_MISMATCH, "`points`");
    OK(weft_mesh_set_velocities(mesh, moved));
    OK(weft_mesh_set_velocities(mesh, NULL));
    uint64_t id = weft_mesh_id(mesh);

    weft_tape *tape;
    OK(weft_tape_create(&tape));
    OK(weft_tape_begin(tape));
    OK(LAUNCH(kernel, device, 1, VALUE("uint64", uint64_t, id), ARRAY(depth)));
    OK(weft_mesh_set_points(mesh, moved));
    OK(weft_mesh_rebuild(mesh));
    OK(weft_tape_end(tape));
    CHECK(is_near(depth, 2));

    weft_command *command;
    OK(weft_command_create(LAUNCH_DESC(kernel, device, 1, VALUE("uint64", uint64_t, id), ARRAY(depth)),
                           &command));
    weft_mesh_release(mesh);
    OK(weft_tape_backward(tape, depth));
    weft_tape_release(tape);
    float gradient[12];
    OK(weft_array_read(weft_array_grad(points), gradient, sizeof gradient));
    for (int i = 0; i < 12; i++)
        CHECK(fabsf(gradient[i] - (i == 2 ? 0.5f : i == 5 || i == 8 ? 0.25f : 0)) < 1e-6f);

    OK(weft_command_launch(command));
    CHECK(is_near(depth, 3));
    weft_arg none = VALUE("uint64", uint64_t, 0);
    OK(weft_command_set_arg(command, 0, &none));
    weft_arg gone = VALUE("uint64", uint64_t, id);
    FAILS(weft_command_set_arg(command, 0, &gone), WEFT_MISMATCH, "destroyed");
    OK(weft_command_launch(command));
    CHECK(is_near(depth, 0));

    weft_command_release(command);
    weft_kernel_release(kernel);
    weft_array *arrays[] = {points, moved, few, indices, depth};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) weft_array_release(arrays[i]);
}

int main(void) {
    on_each_device(test_mesh);
    return 0;
}
