// The CUDA arrays and texture objects behind textures: their copies, their order and their lifetimes.
#include "suite.h"

// The first object of a device allocates descriptors, which are never freed. They are not to count as a leak.
static void prepare_descriptors(weft_device *device) {
    weft_texture *texture;
    wait_for_all();
    long before = fake ? fake->live[ALLOCATION] : 0;
    OK(weft_texture_create(&(weft_texture_desc){1, device, .size = {1}, 1, weft_type_named("int32")},
                           &texture));
    weft_texture_release(texture);
    wait_for_all();
    if (fake) fake->live[ALLOCATION] = before;
}

static weft_status try_texture(weft_array *data, weft_texture_desc desc, weft_texture **out) {
    desc.ndim = 1;
    desc.data = data;
    if (!desc.device) desc.device = weft_array_describe(data)->device;
    return weft_texture_create(&desc, out);
}

static weft_texture *texture_of(weft_array *data) {
    weft_texture *texture;
    OK(try_texture(data, (weft_texture_desc){0}, &texture));
    return texture;
}

static long live_arrays(void) {
    wait_for_all();
    return fake->live[CUDA_ARRAY];
}

TEST(a_texture_outlives_the_copies_that_are_queued_on_any_stream, GPU) {
    prepare_descriptors(device);
    weft_array *out = zeros(device, 2);
    weft_stream *side = new_stream(device, true);
    weft_texture *texture = texture_of(INTS(device, 5, 6));
    order(stream_of(device), side);
    OK(weft_device_set_stream(device, side, false));
    OK(weft_texture_read(texture, out));
    weft_texture_release(texture);
    HOLDS(out, 5, 6);
}

TEST(a_graph_keeps_a_texture_that_is_made_or_dropped_in_its_capture, ANY_DEVICE) {
    prepare_descriptors(device);
    weft_array *source = INTS(device, 1, 2), *out = zeros(device, 2);
    weft_texture *older = texture_of(source), *unused = texture_of(source);
    begin(device, NULL);
    weft_texture *newer = texture_of(source);
    OK(weft_texture_copy(older, newer));
    OK(weft_texture_read(older, out));
    weft_texture_release(older);
    weft_texture_release(newer);
    weft_texture_release(unused);
    weft_graph *graph = end(device, NULL);
    for (int value = 3; value < 5; value++) {
        fill(source, value);
        replay(graph);
        HOLDS(out, value, value);
    }
}

static weft_status read_in_body(void *context) {
    void **pair = context;
    return weft_texture_read(pair[0], pair[1]);
}

TEST(the_body_of_a_conditional_cannot_copy_texels, GPU) {
    prepare_descriptors(device);
    weft_array *flag = INTS(device, 1);
    weft_texture *texture = texture_of(flag);
    weft_graph *graph;
    begin(device, NULL);
    FAILS(weft_graph_if(&(weft_condition_desc){
              .condition = flag, .body = read_in_body, .user = (void *[]){texture, flag}}),
          WEFT_MISMATCH, "to or from a texture");
    CHECK(weft_capture_end(&(weft_capture_desc){device}, &graph) != WEFT_OK);
    weft_texture_release(texture);
}

TEST(texels_are_copied_between_gpus, TWO_GPUS) {
    prepare_descriptors(gpu(1));
    prepare_descriptors(device);
    weft_texture *here = texture_of(INTS(gpu(0), 1, 2)), *there;
    OK(try_texture(INTS(gpu(0), 3, 4), (weft_texture_desc){.device = gpu(1)}, &there));
    OK(weft_texture_copy(here, there));
    weft_array *out = zeros(gpu(1), 2);
    OK(weft_texture_read(here, out));
    HOLDS(out, 3, 4);
    weft_texture_release(here);
    weft_texture_release(there);
}

TEST(a_texture_that_the_driver_refuses_leaves_nothing_behind, DOUBLE) {
    prepare_descriptors(device);
    const char *calls[] = {"cuArray3DCreate", "cuTexObjectCreate",      "cuSurfObjectCreate",
                           "cuMemcpy3DAsync", "cuMipmappedArrayCreate", "cuMipmappedArrayGetLevel"};
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        weft_texture *texture;
        weft_texture_desc desc = {.level_count = strstr(calls[i], "Mip") ? 2 : 1, .surface_access = true};
        weft_array *data = INTS(device, 1, 2);
        fake->refused_call = calls[i];
        fake->refusal = CU_ERROR_OUT_OF_MEMORY;
        FAILS(try_texture(data, desc, &texture), WEFT_OUT_OF_MEMORY, calls[i]);
        CHECK(!texture && !live_arrays() && !fake->live[SAMPLER]);
    }
}

TEST(the_cuda_array_of_another_library_is_read_and_left_alone, GPU) {
    prepare_descriptors(device);
    void *array;
    weft_texture *texture;
    weft_array *out = zeros(device, 2);
    CU(cuArray3DCreate, &array, &(cu_array_desc){{2}, CU_FORMAT_INT32, 1});
    weft_texture_desc desc = {1, device, .cuda_array = array, .surface_access = fake != NULL};
    if (fake) FAILS(weft_texture_create(&desc, &texture), WEFT_DEVICE_ERROR, "with surface access");
    desc.surface_access = false;
    for (int round = 0; round < 2; round++) {
        OK(weft_texture_create(&desc, &texture));
        OK(round ? weft_texture_read(texture, out) : weft_texture_write(texture, INTS(device, 8, 9)));
        weft_texture_release(texture);
        wait_for_all();
    }
    HOLDS(out, 8, 9);
    CU(cuArrayDestroy, array);
}

// ---- OpenGL

enum { GL_TEXTURE_2D = 0x0DE1 };

static weft_gl_texture *shared_texture(weft_device *device, weft_gl_access access) {
    weft_gl_texture *shared;
    OK(weft_gl_texture_register(&(weft_gl_texture_desc){1, GL_TEXTURE_2D, device, access}, &shared));
    return shared;
}

static weft_array *pixels(weft_device *device, const char *bytes) {
    weft_array *array = create((weft_array_desc){weft_type_named("vec4ub"), device, 2, {2, 1}});
    OK(weft_array_write(array, bytes, 8));
    return array;
}

TEST(an_opengl_texture_is_usable_only_while_it_is_mapped, DOUBLE) {
    prepare_descriptors(device);
    weft_gl_texture *shared = shared_texture(device, WEFT_GL_READ_WRITE);
    weft_kernel *kernel = make_kernel("@wp.kernel\n"
                                      "def k(t: wp.Texture2D, out: wp.array[int]):\n"
                                      "    out[0] = int(wp.texture_sample(t, 0.0, 0.0, float))\n");
    weft_texture *first, *second;
    weft_array *out = pixels(device, "........"), *number = zeros(device, 1);
    OK(weft_gl_texture_map(shared, &first));
    FAILS(weft_gl_texture_map(shared, &second), WEFT_MISMATCH, "mapped already");
    OK(weft_texture_write(first, pixels(device, "abcdefgh")));
    OK(LAUNCH(kernel, device, 1, weft_arg_texture(first), ARRAY(number)));
    begin(device, NULL);
    FAILS(weft_texture_read(first, out), WEFT_MISMATCH, "cannot capture");
    FAILS(LAUNCH(kernel, device, 1, weft_arg_texture(first), ARRAY(number)), WEFT_MISMATCH, "cannot capture");
    FAILS(weft_gl_texture_unmap(shared), WEFT_MISMATCH, "during a capture");
    end(device, NULL);
    OK(weft_gl_texture_unmap(shared));
    OK(weft_gl_texture_map(shared, &second));
    FAILS(weft_texture_read(first, out), WEFT_MISMATCH, "unmapped");
    FAILS(LAUNCH(kernel, device, 1, weft_arg_texture(first), ARRAY(number)), WEFT_MISMATCH, "unmapped");
    OK(weft_texture_read(second, out));
    weft_gl_texture_release(shared);
    FAILS(weft_texture_read(second, out), WEFT_MISMATCH, "unmapped");
    char found[8];
    OK(weft_array_read(out, found, sizeof found));
    CHECK(!memcmp(found, "abcdefgh", sizeof found));
    weft_texture_release(first);
    weft_texture_release(second);
    weft_kernel_release(kernel);
}

TEST(an_opengl_texture_is_used_only_as_it_was_registered, DOUBLE) {
    prepare_descriptors(device);
    weft_gl_texture *shared;
    weft_texture *texture;
    FAILS(weft_gl_texture_register(&(weft_gl_texture_desc){0, GL_TEXTURE_2D, device}, &shared),
          WEFT_DEVICE_ERROR, "texture 0 must have storage");
    shared = shared_texture(device, WEFT_GL_READ_ONLY);
    OK(weft_gl_texture_map(shared, &texture));
    FAILS(weft_texture_write(texture, pixels(device, "abcdefgh")), WEFT_MISMATCH, "read-only");
    weft_texture_release(texture);
    weft_gl_texture_release(shared);
}
