// Indexed and fabric arrays through the C API.
#include "harness.h"

static void expect_floats(weft_array *array, const float *expected, size_t count) {
    float values[4];
    OK(weft_array_read(array, values, count * sizeof *values));
    for (size_t i = 0; i < count; i++) CHECK(values[i] == expected[i]);
}

static void indexed_arrays_pass_gradients(weft_device *device) {
    weft_kernel *k = make_kernel("@wp.kernel\n"
                                 "def k(x: wp.indexedarray[float], loss: wp.array[float]):\n"
                                 "    wp.atomic_add(loss, 0, x[wp.tid()] * x[wp.tid()])\n");
    weft_array *x = make_array(device, "float32", 3, (float[]){1, 2, 3}),
               *indices = make_array(device, "int32", 3, (int32_t[]){2, 0, 2}),
               *loss = make_array(device, "float32", 1, NULL);
    weft_indirect *picked, *refused;
    weft_tape *tape;
    FAILS(weft_indirect_create(loss, &indices, 1, &refused), WEFT_OUT_OF_RANGE, "index 2 at position 0");
    OK(weft_indirect_create(x, &indices, 1, &picked));
    OK(weft_tape_create(&tape));
    OK(weft_tape_begin(tape));
    OK(LAUNCH(k, device, 3, weft_arg_indirect(picked), ARRAY(loss)));
    OK(weft_indirect_fill(picked, &(float){7}));
    OK(weft_tape_end(tape));
    OK(weft_tape_backward(tape, loss));
    expect_floats(x, (float[]){7, 2, 7}, 3);
    expect_floats(weft_array_grad(x), (float[]){2, 0, 12}, 3);

    weft_tape_release(tape);
    weft_indirect_release(picked);
    weft_array_release(x);
    weft_array_release(indices);
    weft_array_release(loss);
    weft_kernel_release(k);
}

static void release_array(void *array) { weft_array_release(array); }

static void fabric_arrays_join_their_buckets(weft_device *device) {
    weft_array *memory = make_array(device, "float32", 4, (float[]){1, 2, 3, 4}),
               *out = make_array(device, "float32", 3, NULL);
    float *data = weft_array_describe(memory)->data;
    weft_bucket buckets[] = {{data + 2, 2}, {data, 1}};
    weft_fabric_desc desc = {weft_type_named("float32"), device, buckets, 2,
                             .release = release_array,   memory};
    weft_indirect *fabric, *plain;
    OK(weft_indirect_create_fabric(&desc, &fabric));
    OK(weft_indirect_create(out, NULL, 0, &plain));
    OK(weft_indirect_copy(plain, fabric, NULL));
    expect_floats(out, (float[]){3, 4, 1}, 3);

    weft_indirect_release(fabric);
    weft_indirect_release(plain);
    weft_array_release(out);
}

int main(void) {
    on_each_device(indexed_arrays_pass_gradients);
    on_each_device(fabric_arrays_join_their_buckets);
    return 0;
}
