// Memory that is shared with other libraries, and the order with their streams.
#include "suite.h"

TEST(a_consumers_stream_waits_for_an_export_and_weft_for_a_producer, GPU) {
    cu_handle handle = foreign_stream(device, true);
    weft_stream *other = wrap_stream(device, handle);
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    weft_dl_versioned *tensor;
    MIX(NULL, a, b);
    long waits = fake ? fake->wait_count : 0;
    OK(weft_dlpack_export(a, (intptr_t)handle, &tensor));
    MIX(other, a, b);
    OK(weft_stream_take_over(stream_of(device), (uintptr_t)handle));
    CHECK(!fake || fake->wait_count == waits);
    HOLDS(a, 17);
    tensor->deleter(tensor);
    drop_all();
    CU(cuStreamDestroy, handle);
}

static void note_deletion(weft_dl_legacy *self) { *(bool *)self->context = true; }

TEST(an_import_goes_back_after_its_work_and_without_blocking, DOUBLE) {
    for (int non_blocking = 0; non_blocking < 2; non_blocking++) {
        weft_array *a = INTS(device, 1), *b = INTS(device, 2), *imported;
        bool is_deleted = false;
        weft_dl_legacy tensor = {
            {weft_array_describe(a)->data, weft_dlpack_device(device), 0, {WEFT_DL_INT, 32, 1}},
            &is_deleted,
            note_deletion};
        OK(weft_dlpack_import_legacy(&tensor, NULL, &imported));
        MIX(new_stream(device, non_blocking), imported, b);
        long waits = fake->wait_count;
        weft_array_release(imported);
        CHECK(!is_deleted && fake->wait_count == waits);
        wait_for_all();
        CHECK(is_deleted);
        HOLDS(a, 5);
    }
}

TEST(ordering_with_a_stream_outside_leaves_a_capture_intact, GPU) {
    cu_handle outside = foreign_stream(device, true);
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    weft_stream *bystander = new_stream(device, true);
    intptr_t number;
    OK(weft_dlpack_stream(device, &number));
    CHECK(number == (intptr_t)handle_of(stream_of(device)));
    begin(device, NULL);
    OK(weft_dlpack_stream(device, &number));
    CHECK(number == WEFT_DL_NO_STREAM);
    OK(weft_stream_take_over(stream_of(device), (uintptr_t)outside));
    MIX(NULL, a, b);
    OK(weft_stream_hand_over(stream_of(device), (uintptr_t)outside));
    OK(weft_stream_hand_over(bystander, WEFT_DL_NULL_STREAM));
    replay(end(device, NULL));
    HOLDS(a, 5);
    CU(cuStreamDestroy, outside);
}
