// Beginning, ending and replaying captures.
#include "suite.h"

static weft_status try_end(weft_device *device, weft_stream *stream) {
    weft_graph *graph;
    weft_status status = weft_capture_end(&(weft_capture_desc){device, stream}, &graph);
    CHECK(!graph == (status != WEFT_OK));
    weft_graph_release(graph);
    return status;
}

TEST(a_capture_runs_nothing_and_its_graph_replays_many_times, ANY_DEVICE) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    begin(device, NULL);
    FAILS(weft_capture_begin(&(weft_capture_desc){device}), WEFT_MISMATCH, "already");
    MIX(NULL, a, b);
    weft_graph *graph = end(device, NULL);
    HOLDS(a, 1);
    for (int i = 0; i < 3; i++) OK(weft_graph_launch(graph, NULL));
    HOLDS(a, 53);
}

TEST(a_capture_is_refused_on_the_null_stream_and_while_verifying, GPU) {
    FAILS(weft_capture_begin(&(weft_capture_desc){device, wrap_stream(device, NULL)}), WEFT_MISMATCH,
          "NULL stream");
    weft_set_verify_launches(true);
    FAILS(weft_capture_begin(&(weft_capture_desc){device}), WEFT_MISMATCH, "verified");
    weft_set_verify_launches(false);
}

TEST(a_failed_beginning_leaves_no_trace, GPU) {
    bool is_freed;
    CHECK(weft_capture_begin(&(weft_capture_desc){device, .external = true}) != WEFT_OK);
    if (fake) {
        fake->refused_call = "cuStreamBeginCapture";
        fake->refusal = CU_ERROR_INVALID_VALUE;
        FAILS(weft_capture_begin(&(weft_capture_desc){device}), WEFT_DEVICE_ERROR, "cuStreamBeginCapture");
    }
    drop(watched(zeros(device, 1), &is_freed));
    CHECK(is_freed && !weft_device_is_capturing(device));
    FAILS(try_end(device, NULL), WEFT_MISMATCH, "no capture");
}

TEST(ending_on_the_wrong_stream_leaves_the_capture_open, GPU) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    weft_stream *fork = new_stream(device, false);
    begin(device, NULL);
    order(stream_of(device), fork);
    FAILS(try_end(device, fork), WEFT_MISMATCH, "no capture");
    FAILS(try_end(device, new_stream(device, false)), WEFT_MISMATCH, "no capture");
    MIX(fork, a, b);
    replay(end(device, NULL));
    HOLDS(a, 5);
}

static void *work_and_capture(void *device) {
    weft_array *a = INTS(device, 1),
               *b = create((weft_array_desc){.device = device, .shape = {1}, .memory = WEFT_MEMORY_DEVICE});
    begin(device, NULL);
    MIX(NULL, a, b);
    OK(weft_graph_launch(end(device, NULL), NULL));
    HOLDS(a, 3);
    return NULL;
}

TEST(captures_overlap_and_other_threads_keep_working, GPU) {
    weft_device *last = gpu(weft_cuda_device_count() - 1);
    weft_array *a = INTS(device, 1), *b = INTS(device, 2), *c = INTS(last, 3), *d = INTS(last, 4);
    weft_stream *first = new_stream(device, false), *second = new_stream(last, false);
    begin(device, first);
    begin(last, second);
    MIX(first, a, b);
    in_thread(work_and_capture, device);
    MIX(second, c, d);
    weft_graph *graph = end(device, first);
    replay(end(last, second));
    replay(graph);
    HOLDS(a, 5);
    HOLDS(c, 13);
}

TEST(forks_on_any_device_are_joined_at_the_end, GPU) {
    weft_device *last = gpu(weft_cuda_device_count() - 1);
    weft_array *a = INTS(device, 1), *b = INTS(device, 2), *c = INTS(last, 3), *d = INTS(last, 4);
    weft_stream *near = new_stream(device, true), *far = new_stream(last, false);
    begin(device, NULL);
    order(stream_of(device), near);
    MIX(near, a, b);
    order(near, far);
    MIX(far, c, d);
    MIX(near, a, b);
    replay(end(device, NULL));
    CHECK(!weft_stream_is_capturing(near) && !weft_stream_is_capturing(far));
    HOLDS(a, 17);
    HOLDS(c, 13);
}

TEST(after_an_illegal_call_the_end_fails_and_the_stream_recovers, GPU) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    begin(device, NULL);
    fill(b, 100);
    CHECK(cu.cuStreamSynchronize(handle_of(stream_of(device))) != 0);
    CHECK(weft_stream_is_capturing(stream_of(device)) && weft_device_is_capturing(device));
    FAILS(try_mix(NULL, a, b), WEFT_DEVICE_ERROR, "invalidated");
    FAILS(try_end(device, NULL), WEFT_DEVICE_ERROR, "invalidated");
    MIX(NULL, a, b);
    begin(device, NULL);
    MIX(NULL, a, b);
    replay(end(device, NULL));
    HOLDS(a, 17);
}

TEST(a_graph_that_cannot_be_instantiated_or_launched_is_an_error, DOUBLE) {
    fake->refusal = CU_ERROR_INVALID_VALUE;
    begin(device, NULL);
    zeros(device, 1);
    fake->refused_call = "cuGraphInstantiateWithFlags";
    FAILS(try_end(device, NULL), WEFT_DEVICE_ERROR, "cuGraphInstantiateWithFlags");
    begin(device, NULL);
    fake->refused_call = "cuGraphLaunch";
    FAILS(weft_graph_launch(end(device, NULL), NULL), WEFT_DEVICE_ERROR, "cuGraphLaunch");
}

TEST(loading_and_allocating_do_not_disturb_a_capture_or_its_forks, GPU | NEW_PROCESS) {
    device = gpu(0);
    weft_array *a = INTS(device, 1);
    weft_stream *fork = new_stream(device, false);
    int mode = CU_MODE_GLOBAL;
    OK(weft_capture_begin(&(weft_capture_desc){device, .mode = WEFT_CAPTURE_GLOBAL}));
    order(stream_of(device), fork);
    weft_array *b = create((weft_array_desc){.device = device, .shape = {1}, .memory = WEFT_MEMORY_DEVICE});
    fill(b, 2);
    MIX(NULL, b, INTS(device, 1));
    CHECK(weft_stream_is_capturing(fork));
    order(stream_of(device), fork);
    MIX(fork, a, b);
    CU(cuThreadExchangeStreamCaptureMode, &mode);
    CHECK(mode == CU_MODE_GLOBAL);
    replay(end(device, NULL));
    HOLDS(a, 10);
}

TEST(a_captured_fill_keeps_the_value_that_it_was_given, ANY_DEVICE) {
    weft_array *a = zeros(device, 2);
    int32_t value = 7;
    begin(device, NULL);
    OK(weft_array_fill(slice(a, 0, 1, 1), &value));
    OK(weft_array_write(slice(a, 1, 1, 1), &value, sizeof value));
    weft_graph *graph = end(device, NULL);
    for (int turn = 0; turn < 2; turn++) {
        value = 100;
        OK(weft_array_fill(a, &value));
        replay(graph);
        HOLDS(a, 7, 7);
    }
}
