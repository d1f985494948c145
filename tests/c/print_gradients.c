// Runs kernels/scene.py forward and backward, and prints the results for test_hosts.py to compare with
// Python's.
//
// usage: print_gradients [DEVICE]
#include "harness.h"

enum { BODIES = 21 };

typedef struct material {
    float stiffness, inertia[9];
    weft_array_field anchors;
} material;

static void print_points(weft_array *array) {
    float values[3 * BODIES];
    OK(weft_array_read(array, values, sizeof values));
    for (int i = 0; i < 3 * BODIES; i++) {
        CHECK(isfinite(values[i]));
        printf("%.9g ", (double)values[i]);
    }
    printf("\n");
}

int main(int argc, char **argv) {
    weft_device *device;
    weft_module *module;
    weft_kernel *relax, *energy;
    weft_value material_type;
    weft_tape *tape;
    OK(weft_device_get(argc > 1 ? argv[1] : NULL, &device));
    OK(weft_module_load(KERNEL_FOLDER "/scene.py", &module));
    OK(weft_module_kernel(module, "relax", &relax));
    OK(weft_module_kernel(module, "energy", &energy));
    OK(weft_module_value(module, "Material", &material_type));
    CHECK(material_type.type->size_bytes == sizeof(material));

    float points[2][3 * BODIES];
    for (int i = 0; i < 6 * BODIES; i++)
        points[i / (3 * BODIES)][i % (3 * BODIES)] = (float)(i * 37 % 64) / 32 - 1;
    weft_array *start = make_array(device, "vec3", BODIES, points[0]),
               *anchors = make_array(device, "vec3", BODIES, points[1]);
    weft_array *end = make_array(device, "vec3", BODIES, NULL),
               *loss = make_array(device, "float32", 1, NULL);
    material m = {1.5f, {2, 0.5f, 0, 0.5f, 3, 0, 0, 0, 1}, {0}};

    OK(weft_tape_create(&tape));
    OK(weft_tape_begin(tape));
    OK(LAUNCH(relax, device, BODIES, ARRAY(start),
              {.type = material_type.type, .data = &m, .arrays = &anchors}, VALUE("int32", int32_t, 50),
              ARRAY(end)));
    OK(LAUNCH(energy, device, BODIES, ARRAY(end), ARRAY(loss)));
    OK(weft_tape_end(tape));
    OK(weft_tape_backward(tape, loss));
    print_points(end);
    print_points(weft_array_grad(start));
    print_points(weft_array_grad(anchors));

    weft_tape_release(tape);
    weft_array *arrays[] = {start, anchors, end, loss};
    for (int i = 0; i < 4; i++) weft_array_release(arrays[i]);
    weft_kernel_release(relax);
    weft_kernel_release(energy);
    weft_module_release(module);
    CHECK(weft_get_statistics().live_array_bytes == 0);
    return 0;
}
