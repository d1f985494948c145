// Arrays, views, copies and fills through the C API.
#include "harness.h"

static void expect_ints(weft_array *array, const int32_t *expected, size_t count) {
    int32_t values[24];
    OK(weft_array_read(array, values, count * sizeof *values));
    CHECK(memcmp(values, expected, count * sizeof *values) == 0);
}

static void views_share_memory(weft_device *device) {
    weft_array *flat = make_array(device, "int32", 6, (int32_t[]){0, 1, 2, 3, 4, 5}), *table, *turned,
               *column;
    OK(weft_array_reshape(flat, 2, (int64_t[]){2, -1}, &table));
    OK(weft_array_transpose(table, NULL, &turned));
    OK(weft_array_slice(table, (weft_slice[]){{1, 2, -1, false}, {.start = 2, .drop = true}}, 2, &column));
    expect_ints(turned, (int32_t[]){0, 3, 1, 4, 2, 5}, 6);
    expect_ints(column, (int32_t[]){5, 2}, 2);
    OK(weft_array_fill(column, &(int32_t){9}));
    OK(weft_array_fill(weft_array_grad(column), &(int32_t){7}));
    expect_ints(flat, (int32_t[]){0, 1, 9, 3, 4, 9}, 6);
    expect_ints(weft_array_grad(flat), (int32_t[]){0, 0, 7, 0, 0, 7}, 6);

    weft_array_release(flat);
    weft_array_release(table);
    weft_array_release(turned);
    expect_ints(column, (int32_t[]){9, 9}, 2);
    weft_array_release(column);
}

static void overlapping_copy_reads_first(weft_device *device) {
    weft_array *a = make_array(device, "int32", 5, (int32_t[]){1, 2, 3, 4, 5});
    OK(weft_array_copy(a, a, &(weft_copy_range){.dest_offset = 1, .count = 4}));
    expect_ints(a, (int32_t[]){1, 1, 2, 3, 4}, 5);
    FAILS(weft_array_copy(a, a, &(weft_copy_range){.dest_offset = 2, .count = 4}), WEFT_MISMATCH,
          "destination");
    FAILS(weft_array_copy(a, a, &(weft_copy_range){.source_offset = -1, .count = 2}), WEFT_MISMATCH,
          "source");
    expect_ints(a, (int32_t[]){1, 1, 2, 3, 4}, 5);
    weft_array_release(a);
}

static void bad_arrays_are_refused(weft_device *device) {
    const weft_type *type = weft_type_named("vec3");
    weft_array *a = make_array(device, "vec3", 4, NULL), *out;
    FAILS(weft_array_create(&(weft_array_desc){.type = type, .device = device, .shape = {-1}}, &out),
          WEFT_INVALID_ARGUMENT, "negative");
    FAILS(weft_array_create(&(weft_array_desc){.type = type, .device = device, .ndim = 5}, &out),
          WEFT_INVALID_ARGUMENT, "dimensions");
    FAILS(weft_array_create(
              &(weft_array_desc){.type = type, .device = device, .ndim = 2, .shape = {INT64_MAX, 2}}, &out),
          WEFT_INVALID_ARGUMENT, "too large");
    FAILS(weft_array_create(&(weft_array_desc){.type = type, .device = device, .shape = {(int64_t)1 << 55}},
                            &out),
          WEFT_OUT_OF_MEMORY, "cannot allocate");
    FAILS(weft_array_create(&(weft_array_desc){.device = device}, &out), WEFT_INVALID_ARGUMENT, "NULL");
    FAILS(weft_array_slice(a, &(weft_slice){2, 3, 1, false}, 1, &out), WEFT_OUT_OF_RANGE, "(4,)");
    FAILS(weft_array_reshape(a, 2, (int64_t[]){3, -1}, &out), WEFT_MISMATCH, "4 elements");
    FAILS(weft_array_read(a, &(float){0}, sizeof(float)), WEFT_MISMATCH, "48 bytes");
    FAILS(weft_array_set_grad(a, a), WEFT_INVALID_ARGUMENT, "share memory");
    FAILS(weft_array_wrap(&(weft_array_desc){type, device, .memory = 99}, &(weft_foreign_memory){0}, &out),
          WEFT_INVALID_ARGUMENT, "no kind of memory 99");
    CHECK(!out);
    weft_array_release(a);
}

static void a_size_that_would_wrap_is_not_allocated(void) {
    void *data;
    FAILS(weft_memory_allocate(the_cpu(), WEFT_MEMORY_HOST, SIZE_MAX - 7, &data), WEFT_OUT_OF_MEMORY,
          "cannot allocate");
}

static void only_a_stored_hold_ends_with_its_element(void) {
    const weft_type *type =
        weft_type_struct("Holder", &(weft_field){"a", weft_type_array(weft_type_named("int8"), 1)}, 1);
    weft_array *outer, *inner[2], **held;
    OK(weft_array_create(&(weft_array_desc){type, the_cpu(), .shape = {1}}, &outer));
    for (int i = 0; i < 2; i++) inner[i] = make_array(the_cpu(), "int8", 4, NULL);
    weft_array_field field;
    OK(weft_array_hold(outer, &inner[0], 1));
    OK(weft_array_to_field(inner[1], &field));
    OK(weft_array_write(outer, &field, sizeof field));
    OK(weft_array_hold_stored(outer, &inner[1], 1));
    OK(weft_array_write(outer, &field, sizeof field));
    CHECK(weft_array_held(outer, 1) == inner[1]);
    OK(weft_array_fill(outer, NULL));
    OK(weft_array_list_held(outer, &held));
    CHECK(held[0] == inner[0] && !held[1]);
    weft_array_release(held[0]);
    free(held);
    for (int i = 0; i < 2; i++) weft_array_release(inner[i]);
    weft_array_release(outer);
    CHECK(weft_get_statistics().live_array_bytes == 0);
}

static void views_cannot_make_arrays_hold_each_other(void) {
    const weft_type *inner =
        weft_type_struct("Inner", &(weft_field){"a", weft_type_array(weft_type_named("int8"), 1)}, 1);
    const weft_type *outer = weft_type_struct("Outer", &(weft_field){"a", weft_type_array(inner, 1)}, 1);
    weft_array *arrays[2], *views[2];
    for (int i = 0; i < 2; i++) {
        OK(weft_array_create(&(weft_array_desc){inner, the_cpu(), .shape = {1}}, &arrays[i]));
        OK(weft_array_view(arrays[i], outer, &views[i]));
    }
    FAILS(weft_array_hold(views[0], &arrays[0], 1), WEFT_MISMATCH, "their own memory");
    OK(weft_array_hold(views[0], &arrays[1], 1));
    FAILS(weft_array_hold(views[1], &arrays[0], 1), WEFT_MISMATCH, "their own memory");
    FAILS(weft_array_copy(views[1], views[0], NULL), WEFT_MISMATCH, "their own memory");
    for (int i = 0; i < 2; i++) {
        weft_array_release(arrays[i]);
        weft_array_release(views[i]);
    }
    CHECK(weft_get_statistics().live_array_bytes == 0);
}

static void count_release(void *owner) { ++*(int *)owner; }

static void wrapped_memory_is_released_once(void) {
    float data[4] = {1, 2, 3, 4};
    int releases = 0;
    weft_array_desc desc = {.type = weft_type_named("float32"), .device = the_cpu(), .shape = {4}};
    weft_array *a, *view;
    OK(weft_array_wrap(&desc, &(weft_foreign_memory){data, NULL, true, count_release, &releases}, &a));
    OK(weft_array_transpose(a, NULL, &view));
    FAILS(weft_array_fill(view, NULL), WEFT_MISMATCH, "read-only");
    weft_array_release(a);
    CHECK(releases == 0);
    weft_array_release(view);
    CHECK(releases == 1 && data[3] == 4);
    FAILS(weft_array_wrap(
              &desc, &(weft_foreign_memory){(char *)data + 1, NULL, false, count_release, &releases}, &a),
          WEFT_INVALID_ARGUMENT, "multiples of 4");
    CHECK(releases == 2);
}

static void structs_have_c_layout(void) {
    struct mixed {
        uint8_t flag;
        double weight;
        float point[3];
    };
    weft_field fields[] = {{"flag", weft_type_named("uint8")},
                           {"weight", weft_type_named("float64")},
                           {"point", weft_type_named("vec3")}};
    const weft_type *type = weft_type_struct("Mixed", fields, 3);
    CHECK(type->size_bytes == sizeof(struct mixed) &&
          type->fields[2].offset_bytes == offsetof(struct mixed, point));
    CHECK(type == weft_type_struct("Mixed", fields, 3) && type != weft_type_struct("Other", fields, 3));
    CHECK(weft_type_named("vec3") == weft_type_vector(WEFT_FLOAT32, 3) && !weft_type_named("vec3x") &&
          !weft_type_array(type, 5));
    CHECK(sizeof(weft_array_field) == 56);
}

int main(void) {
    on_each_device(views_share_memory);
    on_each_device(overlapping_copy_reads_first);
    on_each_device(bad_arrays_are_refused);
    wrapped_memory_is_released_once();
    a_size_that_would_wrap_is_not_allocated();
    only_a_stored_hold_ends_with_its_element();
    views_cannot_make_arrays_hold_each_other();
    structs_have_c_layout();
    return 0;
}
