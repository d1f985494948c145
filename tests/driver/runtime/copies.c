// Copies and fills, between layouts, streams and devices.
#include "suite.h"

static weft_array *pinned(int32_t value) {
    weft_array *array =
        create((weft_array_desc){.device = the_cpu(), .shape = {1}, .memory = WEFT_MEMORY_PINNED});
    fill(array, value);
    return array;
}

static weft_status copy_range(weft_array *dest, weft_array *source, int64_t to, int64_t from, int64_t count) {
    return weft_array_copy(dest, source, &(weft_copy_range){to, from, count});
}

TEST(a_copy_runs_on_the_named_stream_or_that_of_its_gpu, GPU) {
    weft_array *a = INTS(device, 0), *in = pinned(7), *out = pinned(0);
    weft_stream *named = new_stream(gpu(weft_cuda_device_count() - 1), true);
    copy_on(NULL, a, in);
    copy_on(NULL, out, a);
    OK(weft_stream_synchronize(stream_of(device)));
    HOLDS(out, 7);
    copy_on(NULL, in, pinned(8));
    copy_on(named, a, in);
    copy_on(named, out, a);
    OK(weft_stream_synchronize(named));
    HOLDS(out, 8);
}

TEST(ranges_are_in_elements_and_checked_before_any_write, ANY_DEVICE) {
    weft_array *a = zeros(device, 5), *b = INTS(device, 1, 2, 3);
    OK(copy_range(a, b, 2, 0, 0));
    OK(copy_range(a, reversed(b), 0, 1, 2));
    OK(copy_range(a, zeros(device, 0), 0, 0, 0));
    FAILS(copy_range(a, b, 3, 0, 0), WEFT_MISMATCH, "destination");
    FAILS(copy_range(a, b, 0, 2, 2), WEFT_MISMATCH, "source");
    FAILS(copy_range(a, b, -1, 0, 1), WEFT_MISMATCH, "offset -1");
    FAILS(copy_range(a, b, 0, -1, 1), WEFT_MISMATCH, "offset -1");
    HOLDS(a, 2, 1, 1, 2, 3);
}

// A cube of side 2, with its axes reversed.
static weft_array *turned_cube(weft_array *flat, int ndim) {
    weft_array *cube, *turned;
    OK(weft_array_reshape(flat, ndim, (int64_t[]){2, 2, 2, 2}, &cube));
    OK(weft_array_transpose(own_array(cube), NULL, &turned));
    return own_array(turned);
}

TEST(strided_arrays_of_every_rank_copy_in_a_capture_too, ANY_DEVICE) {
    for (int ndim = 1; ndim <= 4; ndim++) {
        int32_t values[16], expected[16] = {0}, count = 1 << ndim;
        for (int32_t i = 0; i < count; i++) {
            values[i] = i;
            for (int d = 0; d < ndim; d++) expected[i] |= (i >> d & 1) << (ndim - 1 - d);
        }
        weft_array *source = turned_cube(ints(device, count, values), ndim), *flat = zeros(device, count);
        weft_array *dense = create((weft_array_desc){.device = device, ndim, {2, 2, 2, 2}});
        begin(device, NULL);
        copy_on(NULL, dense, source);
        copy_on(NULL, turned_cube(flat, ndim), dense);
        replay(end(device, NULL));
        CHECK(holds(dense, (size_t)count, expected) && holds(flat, (size_t)count, values));
    }
    weft_array *square = turned_cube(zeros(device, 4), 2);
    FAILS(weft_array_copy(square, zeros(device, 4), NULL), WEFT_MISMATCH, "equal shapes");
    FAILS(
        weft_array_copy(square, create((weft_array_desc){weft_type_named("int8"), device, 2, {2, 2}}), NULL),
        WEFT_MISMATCH, "another size");
    copy_on(NULL, slice(square, 0, 0, 1), slice(square, 0, 0, 1));
}

TEST(a_strided_copy_takes_its_place_on_the_named_stream, GPU) {
    for (int ordinal = 0; ordinal < weft_cuda_device_count(); ordinal++) {
        weft_array *a = INTS(device, 0, 0), *b = INTS(device, 0, 0), *c = INTS(device, 0, 0),
                   *input = INTS(gpu(ordinal), 1, 2);
        weft_stream *stream = new_stream(gpu(ordinal), true);
        copy_on(stream, a, input);
        copy_on(stream, b, reversed(a));
        copy_on(stream, c, b);
        OK(weft_stream_synchronize(stream));
        HOLDS(c, 2, 1);
    }
}

TEST(strided_arrays_are_packed_on_their_own_devices, GPU) {
    weft_device *last = gpu(weft_cuda_device_count() - 1), *stops[] = {device, last, the_cpu(), last};
    weft_array *source = INTS(the_cpu(), 1, 2, 3);
    for (size_t i = 0; i < COUNT_OF(stops); i++) {
        weft_array *whole = zeros(stops[i], 6), *mirror = reversed(source), *dest = slice(whole, 4, 3, -2);
        copy_on(NULL, dest, mirror);
        drop(mirror);
        drop(source);
        drop(dest);
        source = slice(whole, 0, 3, 2);
        drop(whole);
    }
    HOLDS(source, 1, 2, 3);
}

TEST(a_copy_that_is_staged_on_the_host_is_refused_in_a_capture, GPU) {
    weft_array *a = zeros(device, 2), *host = reversed(INTS(the_cpu(), 1, 2));
    begin(device, NULL);
    FAILS(weft_array_copy(a, host, NULL), WEFT_MISMATCH, "staged on the host");
    FAILS(weft_array_copy(host, a, NULL), WEFT_MISMATCH, "staged on the host");
    fill(a, 3);
    replay(end(device, NULL));
    HOLDS(a, 3, 3);
}

TEST(gradients_are_copied_over_the_same_range, ANY_DEVICE) {
    weft_array *a = zeros(device, 3), *b = INTS(device, 1, 2, 3);
    weft_stream *stream = device == the_cpu() ? NULL : new_stream(device, true);
    OK(weft_array_set_grad(a, INTS(device, 0, 0, 0)));
    OK(weft_array_set_grad(b, INTS(device, 4, 5, 6)));
    OK(weft_array_copy(a, b, &(weft_copy_range){0, 1, 2, stream}));
    if (stream) OK(weft_stream_synchronize(stream));
    HOLDS(a, 2, 3, 0);
    HOLDS(weft_array_grad(a), 5, 6, 0);
}

static weft_array *of_kind(weft_device *device, bool is_pooled) {
    return create((weft_array_desc){
        .device = device, .shape = {1}, .memory = is_pooled ? WEFT_MEMORY_POOLED : WEFT_MEMORY_DEVICE});
}

TEST(gpus_copy_any_memory_with_or_without_access, DOUBLE) {
    for (int32_t choice = 7; choice >= 0; choice--) {
        OK(weft_access_set_enabled(WEFT_ACCESS_PEER, device, gpu(1), choice & 4));
        weft_array *source = of_kind(device, choice & 1), *dest = of_kind(gpu(1), choice & 2);
        fill(source, choice);
        copy_on(NULL, dest, source);
        fill(source, 100);
        HOLDS(source, 100);
        HOLDS(dest, choice);
    }
}

TEST(a_capture_copies_between_pools_once_either_has_access, DOUBLE) {
    weft_device *other = gpu(1);
    for (int32_t choice = 7; choice >= 0; choice--) {
        bool is_pooled = choice & 4;
        OK(weft_access_set_enabled(WEFT_ACCESS_POOL, device, other, choice & 1));
        OK(weft_access_set_enabled(WEFT_ACCESS_POOL, other, device, choice & 2));
        weft_array *source = of_kind(other, is_pooled), *dest = of_kind(device, is_pooled);
        fill(source, choice);
        wait_for_all();
        begin(device, NULL);
        weft_status status = weft_array_copy(dest, source, NULL);
        if (choice == 4)
            FAILS(status, WEFT_MISMATCH,
                  "access to the other's pool, or make both arrays with the pools off");
        replay(end(device, NULL));
        CHECK(choice == 4 || status == WEFT_OK);
        HOLDS(dest, choice == 4 ? 0 : choice);
    }
}

TEST(zeroing_and_filling_take_any_size_and_can_be_captured, ANY_DEVICE) {
    const weft_type *byte = weft_type_named("uint8"), *triple = weft_type_named("vec3i");
    uint8_t bytes[7];
    begin(device, NULL);
    weft_array *odd = create((weft_array_desc){byte, device, .shape = {7}}),
               *vectors = create((weft_array_desc){triple, device, .shape = {3}});
    OK(weft_array_fill(slice(odd, 1, 3, 2), &(uint8_t){9}));
    OK(weft_array_fill(slice(vectors, 2, 2, -2), (int32_t[]){1, 2, 3}));
    weft_graph *graph = end(device, NULL);
    OK(weft_array_fill(odd, &(uint8_t){100}));
    replay(graph);
    OK(weft_array_read(odd, bytes, sizeof bytes));
    CHECK(memcmp(bytes, (uint8_t[]){0, 9, 0, 9, 0, 9, 0}, sizeof bytes) == 0);
    HOLDS(vectors, 1, 2, 3, 0, 0, 0, 1, 2, 3);
}

TEST(offsets_past_2_gib_and_negative_strides_are_right, ANY_DEVICE) {
    enum { STEP = (1 << 28) + 1 };
    weft_array *huge =
        create((weft_array_desc){.device = device, .shape = {2 * STEP + 1}, .uninitialized = true});
    weft_array *backward = slice(huge, 2 * (int64_t)STEP, 3, -STEP), *last = zeros(device, 1);
    fill(backward, 5);
    HOLDS(backward, 5, 5, 5);
    copy_on(NULL, backward, INTS(device, 1, 2, 3));
    OK(copy_range(last, huge, 0, 2 * (int64_t)STEP, 1));
    HOLDS(last, 1);
    HOLDS(slice(huge, 0, 3, STEP), 3, 2, 1);
}

TEST(copies_and_fills_reach_past_2_to_the_31_elements, REAL_GPU) {
    const int64_t count = (1ll << 31) + 8;
    weft_array_desc desc = {weft_type_named("uint8"), device, .shape = {count}};
    weft_array *a = create(desc), *b = create(desc);
    OK(weft_array_fill(a, &(uint8_t){1}));
    OK(weft_array_fill(slice(a, 0, 4, 1), &(uint8_t){2}));
    copy_on(NULL, b, reversed(a));
    HOLDS(slice(b, 0, 4, 1), 0x01010101);
    HOLDS(slice(b, count - 8, 8, 1), 0x01010101, 0x02020202);
}
