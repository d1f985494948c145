// Streams and events.
#include "suite.h"

static long wait_count(void) { return fake ? fake->wait_count : 0; }

TEST(a_gpu_starts_with_a_blocking_stream_of_its_own, GPU) {
    weft_stream *stream = stream_of(device), *none;
    const weft_stream_info *info = weft_stream_describe(stream);
    CHECK(info->handle && info->is_blocking && info->is_owned && info->device == device);
    CHECK(!handle_of(wrap_stream(device, NULL)));
    FAILS(weft_device_stream(the_cpu(), &none), WEFT_MISMATCH, "the CPU has no streams");
    FAILS(weft_device_set_stream(the_cpu(), stream, false), WEFT_MISMATCH, "the CPU has no streams");
}

TEST(what_belongs_to_another_gpu_is_refused, TWO_GPUS) {
    weft_stream *other = stream_of(gpu(1)), *wrapper;
    FAILS(weft_device_set_stream(device, other, false), WEFT_MISMATCH, "found one of cuda:1");
    FAILS(weft_stream_wrap(device, handle_of(other), &wrapper), WEFT_MISMATCH, "does not belong");
    FAILS(weft_stream_record(other, new_event(device, false), false), WEFT_MISMATCH, "an event of cuda:0");
    FAILS(try_mix(other, zeros(device, 1), zeros(device, 1)), WEFT_MISMATCH, "found one of cuda:1");
    begin(device, NULL);
    FAILS(weft_graph_launch(end(device, NULL), other), WEFT_MISMATCH, "found one of cuda:1");
}

TEST(wrapped_streams_and_events_are_never_destroyed, GPU) {
    cu_handle stream = foreign_stream(device, true), event;
    weft_event *wrapper;
    CU(cuEventCreate, &event, CU_EVENT_UNTIMED);
    OK(weft_event_wrap(&(weft_event_desc){device}, event, &wrapper));
    OK(weft_stream_record(wrap_stream(device, stream), wrapper, false));
    wrap_stream(device, NULL);
    weft_event_release(wrapper);
    drop_all();
    wait_for_all();
    CU(cuEventSynchronize, event);
    CU(cuEventDestroy, event);
    CU(cuStreamDestroy, stream);
}

TEST(own_streams_and_events_are_destroyed_also_when_half_made, DOUBLE) {
    long streams = fake->live[STREAM], events = fake->live[EVENT];
    weft_stream *stream;
    order(new_stream(device, true), new_stream(device, false));
    new_event(device, true);
    fake->refused_call = "cuStreamGetFlags";
    fake->refusal = CU_ERROR_INVALID_VALUE;
    FAILS(weft_stream_create(&(weft_stream_desc){device}, &stream), WEFT_DEVICE_ERROR, "cuStreamGetFlags");
    weft_stream_release(stream);
    drop_all();
    CHECK(fake->live[STREAM] == streams && fake->live[EVENT] == events);
}

TEST(dropping_one_wrapper_of_a_stream_leaves_the_other, GPU) {
    cu_handle handle = foreign_stream(device, true);
    weft_stream *first = wrap_stream(device, handle), *second = wrap_stream(device, handle);
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    MIX(first, a, b);
    order(first, stream_of(device));
    drop(first);
    MIX(second, a, b);
    order(second, stream_of(device));
    drop(second);
    CU(cuStreamDestroy, handle);
    HOLDS(a, 17);
}

TEST(a_current_stream_that_is_dropped_does_not_dangle, GPU) {
    weft_stream *stream = new_stream(device, true);
    OK(weft_device_set_stream(device, stream, true));
    drop(stream);
    wait_for_all();
    HOLDS(INTS(device, 4), 4);
}

TEST(switching_streams_orders_them_without_blocking, GPU) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 1);
    weft_stream *streams[] = {new_stream(device, true), wrap_stream(device, NULL), new_stream(device, true)};
    long waits = wait_count();
    for (size_t i = 0; i < COUNT_OF(streams); i++) {
        fill(b, (int32_t)i);
        MIX(NULL, a, b);
        OK(weft_device_set_stream(device, streams[i], true));
    }
    CHECK(wait_count() == waits);
    HOLDS(a, 32);
}

TEST(waiting_for_a_stream_reuses_one_event, DOUBLE) {
    weft_stream *first = new_stream(device, true), *second = new_stream(device, true);
    long made = fake->made[EVENT];
    for (int i = 0; i < 1000; i++) order(first, second);
    CHECK(fake->made[EVENT] == made + 1);
}

TEST(events_order_streams_whichever_context_is_current, GPU) {
    weft_device *last = gpu(weft_cuda_device_count() - 1);
    weft_array *a = INTS(device, 1), *b = INTS(device, 2), *result = INTS(last, 0);
    weft_stream *null = wrap_stream(device, NULL), *reader = new_stream(last, true);
    weft_event *event = new_event(device, false);
    bool is_complete;
    MIX(null, a, b);
    CU(cuCtxSetCurrent, last == device ? NULL : context_of(last));
    OK(weft_stream_record(null, event, false));
    OK(weft_stream_wait_event(reader, event, false));
    copy_on(reader, result, a);
    CU(cuCtxSetCurrent, NULL);
    OK(weft_stream_synchronize(reader));
    OK(weft_event_is_complete(event, &is_complete));
    OK(weft_stream_synchronize(null));
    CHECK(is_complete);
    HOLDS(result, 5);
}

TEST(a_named_stream_gets_the_work_and_no_order_with_the_current, GPU) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 2), *c = INTS(device, 0), *other = INTS(device, 0);
    weft_stream *current = stream_of(device), *side = new_stream(device, false);
    weft_command *command;
    bool is_complete;
    begin(device, NULL);
    MIX(NULL, a, b);
    weft_graph *graph = end(device, NULL);
    OK(weft_command_create(LAUNCH_DESC(mix_kernel(), device, 1, ARRAY(a), ARRAY(b)), &command));
    fill(other, 1);
    MIX(side, a, b);
    OK(weft_command_launch_on(command, side));
    OK(weft_graph_launch(graph, side));
    copy_on(side, c, a);
    OK(weft_stream_synchronize(side));
    OK(weft_stream_is_complete(current, &is_complete));
    CHECK(stream_of(device) == current && !(fake && is_complete));
    HOLDS(c, 53);
    weft_command_release(command);
}

TEST(external_events_are_signalled_and_awaited_at_each_replay, GPU) {
    weft_array *input = INTS(device, 0), *a = INTS(device, 0), *one = INTS(device, 1);
    weft_stream *before = new_stream(device, true), *during = new_stream(device, true);
    weft_event *ready = new_event(device, false), *done = new_event(device, false);
    weft_event *start = new_event(device, true), *stop = new_event(device, true);
    begin(device, during);
    OK(weft_stream_wait_event(during, ready, true));
    OK(weft_stream_record(during, start, false));
    MIX(during, a, input);
    OK(weft_stream_record(during, stop, false));
    OK(weft_stream_record(during, done, true));
    weft_graph *graph = end(device, during);
    for (int turn = 0; turn < 2; turn++) {
        float milliseconds = -1;
        MIX(before, input, one);
        OK(weft_stream_record(before, ready, false));
        OK(weft_graph_launch(graph, during));
        OK(weft_stream_wait_event(stream_of(device), done, false));
        HOLDS(a, turn ? 7 : 1);
        OK(weft_event_synchronize(stop));
        OK(weft_event_elapsed(start, stop, &milliseconds));
        CHECK(milliseconds >= 0);
    }
}

TEST(external_is_decided_for_each_side_even_in_an_unknown_capture, GPU) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    cu_handle handle = foreign_stream(device, true), graph;
    weft_stream *capturing = wrap_stream(device, handle), *plain = new_stream(device, true);
    size_t node_count = 0;
    MIX(plain, a, b);
    OK(weft_stream_wait_stream(stream_of(device), plain, NULL, true));
    HOLDS(a, 5);
    CU(cuStreamBeginCapture, handle, CU_MODE_GLOBAL);
    OK(weft_stream_wait_stream(capturing, plain, NULL, true));
    OK(weft_stream_record(capturing, new_event(device, false), true));
    CHECK(!weft_stream_is_capturing(plain));
    CU(cuStreamEndCapture, handle, &graph);
    CU(cuGraphGetNodes, graph, NULL, &node_count);
    CHECK(node_count == 2);
    CU(cuGraphDestroy, graph);
    drop(capturing);
    CU(cuStreamDestroy, handle);
}

TEST(waiting_during_a_capture_is_an_error_that_leaves_it_intact, GPU) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    for (int non_blocking = 0; non_blocking < 2; non_blocking++) {
        weft_stream *stream = new_stream(device, non_blocking);
        begin(device, stream);
        CHECK(weft_stream_is_capturing(stream) && weft_device_is_capturing(device));
        CHECK(!weft_stream_is_capturing(stream_of(device)));
        FAILS(weft_device_synchronize(device), WEFT_MISMATCH, "capturing");
        FAILS(weft_device_synchronize(NULL), WEFT_MISMATCH, "capturing");
        FAILS(weft_stream_synchronize(stream), WEFT_MISMATCH, "during its capture");
        FAILS(weft_stream_is_complete(stream, &(bool){false}), WEFT_MISMATCH, "during its capture");
        MIX(stream, a, b);
        replay(end(device, stream));
        CHECK(!weft_stream_is_capturing(stream) && !weft_device_is_capturing(device));
    }
    HOLDS(a, 17);
}
