// Textures through the C API, with kernels from a file and from a bundle.
#include "harness.h"

#include <unistd.h>

static weft_module *module;

static weft_kernel *kernel_named(const char *name) {
    weft_kernel *kernel;
    OK(weft_module_kernel(module, name, &kernel));
    return kernel;
}

// Two rows of three.
static weft_array *grid_of(weft_device *device, const float *values) {
    weft_array *flat = make_array(device, "float32", 6, values), *grid;
    OK(weft_array_set_grad(flat, NULL));
    OK(weft_array_reshape(flat, 2, (int64_t[]){2, 3}, &grid));
    weft_array_release(flat);
    return grid;
}

static weft_texture *make_ramp(weft_device *device) {
    weft_array *data = grid_of(device, (float[]){1, 3, 5, 11, 13, 15});
    weft_texture *texture;
    OK(weft_texture_create(&(weft_texture_desc){2, device, data, .counts_texels = true}, &texture));
    weft_array_release(data);
    return texture;
}

static void a_sample_has_the_slopes_of_the_texels_that_it_saw(weft_device *device) {
    weft_kernel *paint = kernel_named("paint");
    weft_texture *texture = make_ramp(device);
    weft_array *uv = make_array(device, "vec2", 1, (float[]){1, 0.75f}),
               *out = make_array(device, "float32", 1, NULL), *later = grid_of(device, NULL);
    weft_tape *tape;
    OK(weft_tape_create(&tape));
    OK(weft_tape_begin(tape));
    OK(LAUNCH(paint, device, 1, weft_arg_texture(texture), ARRAY(uv), ARRAY(out)));
    OK(weft_texture_write(texture, later));
    OK(weft_tape_end(tape));
    weft_texture_release(texture);
    OK(weft_tape_backward(tape, out));
    float value, slopes[2];
    OK(weft_array_read(out, &value, sizeof value));
    OK(weft_array_read(weft_array_grad(uv), slopes, sizeof slopes));
    CHECK(value == 4.5f && slopes[0] == 2 && slopes[1] == 10);
    weft_tape_release(tape);
    weft_array_release(later);
    weft_array_release(out);
    weft_array_release(uv);
    weft_kernel_release(paint);
    OK(weft_device_synchronize(device));
}

static void an_array_of_structs_holds_a_texture_by_its_anchor(weft_device *device) {
    weft_kernel *paint = kernel_named("paint_each");
    weft_texture *texture = make_ramp(device), *found;
    const weft_texture_info *info = weft_texture_describe(texture);
    struct {
        float gain;
        weft_texture_value texture;
    } brush = {4, info->value};
    weft_array *brushes, *out = make_array(device, "float32", 1, NULL);
    const weft_type *type = weft_kernel_parameter(paint, 0)->type->element;
    CHECK(type->fields[1].type == info->type && info->type == weft_type_texture(2));
    OK(weft_array_create(&(weft_array_desc){type, device, .shape = {1}}, &brushes));
    OK(weft_array_write(brushes, &brush, sizeof brush));
    OK(weft_array_hold(brushes, &info->anchor, 1));
    weft_texture_release(texture);
    OK(LAUNCH(paint, device, 1, ARRAY(brushes), ARRAY(out)));
    float value;
    OK(weft_array_read(out, &value, sizeof value));
    CHECK(value == 7);
    OK(weft_texture_find(brush.texture.id, &found));
    CHECK(weft_texture_describe(found)->desc.filter == WEFT_FILTER_LINEAR);
    weft_texture_release(found);
    weft_array_release(brushes);
    OK(weft_device_synchronize(device));
    FAILS(weft_texture_find(brush.texture.id, &found), WEFT_MISMATCH, "destroyed");
    weft_array_release(out);
    weft_kernel_release(paint);
}

static void mistakes_are_refused(void) {
    weft_texture *texture;
    weft_texture_desc desc = {1, the_cpu(), .size = {4}, 1, weft_type_named("uint8")}, bad = desc;
    FAILS(weft_texture_create(NULL, &texture), WEFT_INVALID_ARGUMENT, "NULL");
    FAILS(weft_texture_create(&(weft_texture_desc){0}, &texture), WEFT_INVALID_ARGUMENT, "1 to 3 dimensions");
    bad.size[1] = 2;
    FAILS(weft_texture_create(&bad, &texture), WEFT_INVALID_ARGUMENT, "a 1D texture has no height");
    bad = desc;
    bad.cuda_array = &bad;
    FAILS(weft_texture_create(&bad, &texture), WEFT_INVALID_ARGUMENT, "only a GPU");
    bad = desc;
    bad.address[0] = WEFT_ADDRESS_BORDER + 1;
    FAILS(weft_texture_create(&bad, &texture), WEFT_INVALID_ARGUMENT, "not a weft_texture_address");
    FAILS(weft_texture_find(7, &texture), WEFT_MISMATCH, "no texture has the id 7");
    FAILS(weft_texture_write(NULL, NULL), WEFT_INVALID_ARGUMENT, "NULL");
    CHECK(!texture && !weft_texture_describe(NULL)->type && !weft_arg_texture(NULL).type);
    weft_texture_release(NULL);
}

static void run_kernels(void) {
    on_each_device(a_sample_has_the_slopes_of_the_texels_that_it_saw);
    on_each_device(an_array_of_structs_holds_a_texture_by_its_anchor);
    weft_module_release(module);
}

int main(void) {
    mistakes_are_refused();
    OK(weft_module_load(KERNEL_FOLDER "/paint.py", &module));
    run_kernels();

    char path[64];
    snprintf(path, sizeof path, "paint-%d.bundle", (int)getpid());
    OK(weft_bundle_write(&(weft_bundle_desc){KERNEL_FOLDER "/paint.py"}, path));
    OK(weft_bundle_load(path, &module));
    unlink(path);
    run_kernels();
    return 0;
}
