// DLPack's tensors, in and out.
#include "harness.h"

static int deletions;
static void count_deletion(weft_dl_versioned *self) { deletions += self->context == &deletions; }

static void exports_keep_the_array_and_come_back(weft_device *device) {
    float values[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, read[8];
    weft_array *all = make_array(device, "mat22", 3, values), *ends, *back;
    OK(weft_array_slice(all, &(weft_slice){2, 2, -2, false}, 1, &ends));
    weft_dl_versioned *out;
    OK(weft_dlpack_export(ends, WEFT_DL_NULL_STREAM, &out));
    const weft_dl_tensor *t = &out->tensor;
    CHECK(out->major == 1 && !out->flags && t->data == weft_array_describe(ends)->data && t->ndim == 3);
    CHECK(t->type.code == WEFT_DL_FLOAT && t->type.bits == 32 && t->type.lanes == 1);
    CHECK(t->device.kind == (weft_device_describe(device)->is_cuda ? WEFT_DL_CUDA : WEFT_DL_CPU));
    CHECK(memcmp(t->shape, (int64_t[]){2, 2, 2}, 3 * sizeof(int64_t)) == 0);
    CHECK(memcmp(t->strides, (int64_t[]){-8, 2, 1}, 3 * sizeof(int64_t)) == 0);
    weft_array_release(all);
    weft_array_release(ends);

    OK(weft_dlpack_import(out, weft_type_named("vec2"), &back));
    CHECK(weft_array_describe(back)->ndim == 2);
    weft_dl_legacy *legacy;
    OK(weft_dlpack_export_legacy(back, WEFT_DL_NO_STREAM, &legacy));
    weft_array_release(back);
    OK(weft_dlpack_import_legacy(legacy, NULL, &back));
    OK(weft_array_read(back, read, sizeof read));
    for (int i = 0; i < 8; i++) CHECK(read[i] == values[i < 4 ? 8 + i : i - 4]);
    weft_array_release(back);
    OK(weft_device_synchronize(device));
}

static void imports_own_the_tensor_only_on_success(void) {
    int32_t values[7] = {-1, 0, 1, 2, 3, 4, 5}, read[6];
    const weft_dl_versioned good = {
        1,
        3,
        &deletions,
        count_deletion,
        WEFT_DL_READ_ONLY,
        {values, {WEFT_DL_CPU, 0}, 2, {WEFT_DL_INT, 32, 1}, (int64_t[]){2, 3}, NULL, sizeof *values}};
    weft_dl_versioned given = good, *again;
    weft_array *array;
    FAILS(weft_dlpack_import(&given, weft_type_named("vec3"), &array), WEFT_MISMATCH, "int32 cannot be read");
    FAILS(weft_dlpack_import(&given, weft_type_named("vec2i"), &array), WEFT_MISMATCH, "ends in (2,)");
    given.tensor.strides = (int64_t[]){1, 2};
    FAILS(weft_dlpack_import(&given, weft_type_named("vec3i"), &array), WEFT_MISMATCH, "contiguous");
    given.tensor.strides[0] = INT64_MAX;
    FAILS(weft_dlpack_import(&given, NULL, &array), WEFT_INVALID_ARGUMENT, "too large");
    given.tensor.type.lanes = 4;
    FAILS(weft_dlpack_import(&given, NULL, &array), WEFT_TYPE_ERROR, "4 lanes");
    given.tensor.device.kind = 10;
    FAILS(weft_dlpack_import(&given, NULL, &array), WEFT_TYPE_ERROR, "(10, 0)");
    given.major = 2;
    FAILS(weft_dlpack_import(&given, NULL, &array), WEFT_MISMATCH, "2.3");
    CHECK(!array && !deletions);

    given = good;
    OK(weft_dlpack_import(&given, weft_type_named("vec3ui"), &array));
    OK(weft_array_read(array, read, sizeof read));
    CHECK(memcmp(read, values + 1, sizeof read) == 0);
    FAILS(weft_array_fill(array, NULL), WEFT_MISMATCH, "read-only");
    OK(weft_dlpack_export(array, WEFT_DL_NO_STREAM, &again));
    weft_array_release(array);
    CHECK(again->flags == WEFT_DL_READ_ONLY && !deletions);
    again->deleter(again);
    CHECK(deletions == 1);
}

int main(void) {
    on_each_device(exports_keep_the_array_and_come_back);
    imports_own_the_tensor_only_on_success();
}
