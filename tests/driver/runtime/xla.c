// Calls from XLA on a GPU, which bring a stream that does not block.
#include "../../c/xla_double.h"
#include "suite.h"

#define ONE_INT(array) BUFFER(FFI_INT32, weft_array_describe(array)->data, 1)

// result = 3 * a + b
static weft_status call_mix(void *(*handler)(void *), cu_handle stream, weft_array *a, weft_array *b,
                            weft_array *result) {
    int ordinal = weft_device_describe(weft_array_describe(a)->device)->ordinal;
    return CALL("mix", {ONE_INT(a), ONE_INT(b)}, {ONE_INT(result)}, WORDS(1), .handler = handler,
                .ordinal = ordinal, .stream = stream);
}

static void finish(cu_handle stream) {
    OK(weft_xla_unregister("mix"));
    drop_all();
    CU(cuStreamDestroy, stream);
}

TEST(xlas_calls_go_on_its_stream_without_waiting, GPU) {
    for (int is_function = 0; is_function < 2; is_function++) {
        OK(register_like("mix", mix_kernel(), "bi", is_function ? launch_over_first : NULL, 0));
        cu_handle handle = foreign_stream(device, true);
        weft_stream *xlas = wrap_stream(device, handle), *own = stream_of(device);
        weft_array *a = INTS(device, 1), *b = INTS(device, 2), *result = INTS(device, 0);
        MIX(NULL, b, b); // on Weft's stream, which the call follows
        MIX(xlas, a, a);
        long waits = fake ? fake->wait_count : 0;
        OK(call_mix(weft_xla_handle_cuda, handle, a, b, result));
        CHECK(!fake || fake->wait_count == waits);
        CHECK(stream_of(device) == own);
        MIX(xlas, result, a);
        OK(weft_stream_synchronize(xlas));
        HOLDS(result, 3 * (3 * 4 + 8) + 4);
        HOLDS(a, 4);
        finish(handle);
    }
}

static void *find_stream(void *stream) {
    *(weft_stream **)stream = stream_of(gpu(0));
    return NULL;
}

static weft_stream *seen_inside, *seen_outside;

static weft_status look_at_streams(void *user, weft_device *device, const weft_arg *args, int count) {
    find_stream(&seen_inside);
    OK(weft_device_set_stream(device, new_stream(device, true), true));
    in_thread(find_stream, &seen_outside);
    OK(weft_device_set_stream(device, seen_inside, true));
    return launch_over_first(user, device, args, count);
}

TEST(xlas_stream_is_current_for_the_functions_thread_alone, GPU) {
    OK(register_like("mix", mix_kernel(), "bi", look_at_streams, 0));
    cu_handle handle = foreign_stream(device, true);
    weft_stream *own = stream_of(device);
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    OK(call_mix(weft_xla_handle_cuda, handle, a, b, a));
    CHECK(handle_of(seen_inside) == handle && seen_outside == own);
    CU(cuStreamSynchronize, handle);
    HOLDS(a, 5);
    finish(handle);
}

TEST(xla_can_capture_a_call, GPU) {
    OK(register_like("mix", mix_kernel(), "bi", NULL, 0));
    cu_handle handle = foreign_stream(device, true);
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    CU(cuStreamBeginCapture, handle, CU_MODE_THREAD_LOCAL);
    OK(call_mix(weft_xla_handle_cuda_in_graphs, handle, a, b, a));
    finish_foreign_capture(handle, 2);
    HOLDS(a, 17);
    finish(handle);
}

TEST(only_a_staged_graph_serves_other_addresses, GPU) {
    for (int is_staged = 0; is_staged < 2; is_staged++) {
        OK(register_like("mix", mix_kernel(), "bi", launch_over_first,
                         is_staged ? WEFT_XLA_STAGED_GRAPHS : WEFT_XLA_GRAPHS));
        cu_handle handle = foreign_stream(device, true);
        weft_array *a = INTS(device, 1), *b = INTS(device, 2), *result = INTS(device, 0);
        function_call_count = 0;
        OK(call_mix(weft_xla_handle_cuda, handle, a, b, a));
        OK(call_mix(weft_xla_handle_cuda, handle, a, b, a));
        OK(call_mix(weft_xla_handle_cuda, handle, b, a, result));
        CHECK(function_call_count == (is_staged ? 1 : 2));
        OK(weft_xla_set_graph_limit("mix", 0)); // while they may be running
        CU(cuStreamSynchronize, handle);
        HOLDS(result, 3 * 2 + 17);
        finish(handle);
    }
}

TEST(xlas_ordinal_picks_the_gpu, TWO_GPUS) {
    OK(register_like("mix", mix_kernel(), "bi", NULL, 0));
    cu_handle handle = foreign_stream(gpu(1), true);
    weft_array *a = INTS(gpu(1), 1), *b = INTS(gpu(1), 2), *elsewhere = INTS(gpu(0), 0);
    OK(call_mix(weft_xla_handle_cuda, handle, a, b, a));
    CU(cuStreamSynchronize, handle);
    HOLDS(a, 5);
    FAILS(call_mix(weft_xla_handle_cuda, handle, elsewhere, b, a), WEFT_HOST_ERROR,
          "does not belong to cuda:0");
    finish(handle);
}
