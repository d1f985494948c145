// Calls from XLA on the CPU, with frames that are built by hand.
#include "xla_double.h"

#include <pthread.h>

#define FLOATS(data, ...) BUFFER(FFI_FLOAT32, data, __VA_ARGS__)
#define EQUALS(array, ...)                                                                                   \
    CHECK(are_equal(array, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float)))

static bool are_equal(const float *found, const float *expected, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (found[i] != expected[i]) return false;
    }
    return true;
}

static weft_kernel *scale, *gather, *square;

static void make_kernels(void) {
    scale = make_kernel("@wp.kernel\ndef k(x: wp.array[float], n: int, y: wp.array[float]):\n"
                        "    i = wp.tid()\n    y[i] += float(n) * x[i]\n");
    gather = make_kernel("@wp.kernel\ndef k(x: wp.array[float], y: wp.array[float]):\n"
                         "    i = wp.tid()\n    y[i] = x[0] * x[i]\n");
    square =
        make_kernel("@wp.kernel\ndef k(x: wp.array[float]):\n    i = wp.tid()\n    x[i] = x[i] * x[i]\n");
    OK(register_like("scale", scale, "iio", NULL, 0));
    OK(register_like("add", scale, "iib", NULL, 0));
    OK(register_like("gather", gather, "io", NULL, 0));
    OK(register_like("square", square, "b", NULL, 0));
}

static void handlers_describe_themselves(void) {
    ffi_api api = fake_api();
    ffi_metadata answer = {sizeof answer, .traits = 7};
    ffi_metadata_extension question = {{sizeof question, FFI_METADATA_EXTENSION}, &answer};
    ffi_extension other = {sizeof other, 99, &question.head};
    ffi_frame frame = {{sizeof frame, &other}, &api};
    api.version.minor = 1;
    CHECK(!weft_xla_handle_cuda(&frame) && !answer.traits && answer.version.minor == 1);
    api.version.minor = 1000;
    CHECK(!weft_xla_handle_cuda_in_graphs(&frame) && answer.traits == FFI_MAY_BE_CAPTURED);
    CHECK(answer.version.major == 0 && answer.version.minor == FFI_MINOR);
}

static void outputs_start_as_zeros_and_in_outs_as_their_operand(void) {
    float x[] = {1, 2, 3}, start[] = {10, 20, 30}, y[] = {NAN, NAN, NAN};
    OK(CALL("scale", {FLOATS(x, 3)}, {FLOATS(y, 3)}, WORDS(2), WORDS(5)));
    EQUALS(y, 5, 10, 0);
    OK(CALL("add", {FLOATS(x, 3), FLOATS(start, 3)}, {FLOATS(y, 3)}, WORDS(3), WORDS(1)));
    EQUALS(y, 11, 22, 33);
    EQUALS(start, 10, 20, 30);
    OK(CALL("add", {FLOATS(x, 3), FLOATS(y, 3)}, {FLOATS(y, 3)}, WORDS(3), WORDS(1)));
    EQUALS(y, 12, 24, 36);
    OK(CALL("scale", {FLOATS(NULL, 0)}, {FLOATS(NULL, 0)}, WORDS(0), WORDS(5)));
}

static void each_member_of_a_batch_is_on_its_own(void) {
    float x[] = {1, 2, 3, 4}, y[8], start[] = {10, 20, 30, 40};
    OK(CALL("gather", {FLOATS(x, 2, 2)}, {FLOATS(y, 2, 2)}, WORDS(2)));
    EQUALS(y, 1, 2, 9, 12);
    OK(CALL("scale", {FLOATS(x, 2, 2)}, {FLOATS(y, 2, 2)}, WORDS(2), WORDS(2)));
    EQUALS(y, 2, 4, 6, 8);
    OK(CALL("scale", {FLOATS(x, 2, 2)}, {FLOATS(y, 2, 2)}, WORDS(1), WORDS(2)));
    EQUALS(y, 2, 0, 6, 0);
    OK(CALL("add", {FLOATS(x, 1, 2, 2), FLOATS(start, 2, 1, 2)}, {FLOATS(y, 2, 2, 2)}, WORDS(2), WORDS(1)));
    EQUALS(y, 11, 22, 13, 24, 31, 42, 33, 44);
    OK(CALL("gather", {FLOATS(NULL, 0, 2)}, {FLOATS(NULL, 0, 2)}, WORDS(2)));
}

static void backward_calls_leave_their_operands(void) {
    float x[] = {1, 2, 3, 4}, seed[] = {1, 10, 100, 1000}, gradient[] = {NAN, NAN, NAN, NAN};
    OK(CALL("gather", {FLOATS(x, 2, 2), FLOATS(seed, 2, 2)}, {FLOATS(gradient, 2, 2)}, WORDS(2),
            .backward = true));
    EQUALS(gradient, 2 + 20, 10, 600 + 4000, 3000);
    OK(CALL("square", {FLOATS(x, 4), FLOATS(seed, 4)}, {FLOATS(gradient, 4)}, WORDS(3), .backward = true));
    EQUALS(gradient, 2, 40, 600, 1000);
    EQUALS(x, 1, 2, 3, 4);
    EQUALS(seed, 1, 10, 100, 1000);
}

#define ON_DEVICE(array) FLOATS(weft_array_describe(array)->data, 2, 2)

static void a_batch_has_gradients_on_a_stream_of_xlas(weft_device *device) {
    weft_array *x = make_array(device, "float", 4, (float[]){1, 2, 3, 4});
    weft_array *y = make_array(device, "float", 4, NULL), *gradient = weft_array_grad(x);
    weft_stream *stream = NULL;
    fake_call call = {"square", {ON_DEVICE(x)}, {ON_DEVICE(y)}, WORDS(2)};
    if (weft_device_describe(device)->is_cuda) {
        OK(weft_stream_create(&(weft_stream_desc){device, .non_blocking = true}, &stream));
        call.stream = weft_stream_describe(stream)->handle;
        call.handler = weft_xla_handle_cuda;
    }
    OK(fake_xla_call(&call));
    call.backward = true;
    call.operands[1] = call.results[0];
    call.results[0].data = weft_array_describe(gradient)->data;
    OK(fake_xla_call(&call));
    OK(weft_device_synchronize(device));
    float found[4];
    OK(weft_array_read(gradient, found, sizeof found));
    EQUALS(found, 2, 16, 54, 128);
    weft_stream_release(stream);
    weft_array_release(x);
    weft_array_release(y);
    OK(weft_device_synchronize(device));
}

static void make_newer(ffi_frame *frame, ffi_api *api) {
    (void)frame;
    api->version.major++;
}
static void cut_frame(ffi_frame *frame, ffi_api *api) {
    (void)api;
    frame->head.size_bytes = offsetof(ffi_frame, attributes);
}
static void make_older(ffi_frame *frame, ffi_api *api) {
    (void)frame;
    api->head.size_bytes = offsetof(ffi_api, get_ordinal);
    api->get_ordinal = NULL;
}

static void bad_calls_are_errors(void) {
    float x[] = {1, 2}, y[] = {7, 7};
    CALL_FAILS("no kernel or function 'scal'", "scal", {FLOATS(x, 2)}, {FLOATS(y, 2)}, WORDS(2), WORDS(1));
    CALL_FAILS("none for 'x'", "scale", .results = {FLOATS(y, 2)}, WORDS(2), WORDS(1));
    CALL_FAILS("expected 1 results", "scale", {FLOATS(x, 2)}, {FLOATS(y, 1), FLOATS(y, 1)}, WORDS(1),
               WORDS(1));
    CALL_FAILS("type and shape of 'x'", "gather", {BUFFER(FFI_INT32, x, 2)}, {FLOATS(y, 2)}, WORDS(2));
    CALL_FAILS("type and shape of 'x'", "gather", {FLOATS(x, -2)}, {FLOATS(y, 2)}, WORDS(2));
    CALL_FAILS("leading axes of 'x'", "gather", {FLOATS(x, 2, 1)}, {FLOATS(y, 2)}, WORDS(1));
    CALL_FAILS("another shape", "square", {FLOATS(x, 1)}, {FLOATS(y, 2)}, WORDS(1));
    CALL_FAILS("1 words", "scale", {FLOATS(x, 2)}, {FLOATS(y, 2)}, WORDS(2));
    CALL_FAILS("'dim'", "gather", {FLOATS(x, 2)}, {FLOATS(y, 2)});
    CALL_FAILS("version 1.3", "gather", {FLOATS(x, 2)}, {FLOATS(y, 2)}, WORDS(2), .spoil = make_newer);
    CALL_FAILS("cannot read", "gather", {FLOATS(x, 2)}, {FLOATS(y, 2)}, WORDS(2), .spoil = cut_frame);
    CALL_FAILS("which GPU", "gather", {FLOATS(x, 2)}, {FLOATS(y, 2)}, WORDS(2),
               .handler = weft_xla_handle_cuda);
    EQUALS(y, 7, 7);
    CALL_FAILS("would reach index 2", "gather", {FLOATS(x, 2)}, {FLOATS(y, 2)}, WORDS(3));
    OK(CALL("gather", {FLOATS(x, 2)}, {FLOATS(y, 2)}, WORDS(2), .spoil = make_older));

    OK(register_like("backwards", gather, "oi", NULL, 0));
    CALL_FAILS("read-only", "backwards", {FLOATS(x, 2)}, {FLOATS(y, 2)}, WORDS(2));
    EQUALS(x, 1, 2);
    OK(weft_xla_unregister("backwards"));
}

static void count_release(void *count) { ++*(int *)count; }

static void bad_targets_are_refused(void) {
    FAILS(register_like("scale", scale, "iio", NULL, 0), WEFT_MISMATCH, "already");
    FAILS(register_like("new", scale, "iii", NULL, 0), WEFT_INVALID_ARGUMENT, "at least one output");
    FAILS(register_like("new", scale, "ioo", NULL, 0), WEFT_TYPE_ERROR, "'n': expected an array");
    FAILS(register_like("new", scale, "o", NULL, 0), WEFT_MISMATCH, "parameters of kernel");
    FAILS(weft_xla_unregister("new"), WEFT_INVALID_ARGUMENT, "'new'");
    int releases = 0;
    FAILS(weft_xla_register(&(weft_xla_desc){"new", .user = &releases, .release = count_release}),
          WEFT_INVALID_ARGUMENT, "either");
    CHECK(releases == 1);
}

static weft_status refuse_once(void *user, weft_device *device, const weft_arg *args, int count) {
    WEFT_TRY(launch_over_first(user, device, args, count));
    return function_call_count == 1 ? weft_xla_unregister("graphs") : WEFT_OK;
}

static void graphs_serve_calls_with_the_same_shapes_and_values(void) {
    float x[] = {1, 2, 3}, y[3];
    int count;
    function_call_count = 0;
    OK(register_like("graphs", scale, "iio", refuse_once, WEFT_XLA_GRAPHS));
    CALL_FAILS("inside a call", "graphs", {FLOATS(x, 2)}, {FLOATS(y, 2)}, .values = WORDS(2));
    OK(CALL("graphs", {FLOATS(x, 2)}, {FLOATS(y, 2)}, .values = WORDS(2)));
    OK(CALL("graphs", {FLOATS(x + 1, 2)}, {FLOATS(y + 1, 2)}, .values = WORDS(2)));
    EQUALS(y, 2, 4, 6);
    CHECK(function_call_count == 2);
    OK(CALL("graphs", {FLOATS(x, 2)}, {FLOATS(y, 2)}, .values = WORDS(3)));
    EQUALS(y, 3, 6);
    OK(CALL("graphs", {FLOATS(x, 3, 1)}, {FLOATS(y, 3, 1)}, .values = WORDS(2)));
    EQUALS(y, 2, 4, 6);
    OK(weft_xla_graph_count("graphs", &count));
    CHECK(count == 3 && function_call_count == 4);
    OK(weft_xla_set_graph_limit("graphs", 1));
    OK(CALL("graphs", {FLOATS(x, 3, 1)}, {FLOATS(y, 3, 1)}, .values = WORDS(2)));
    OK(weft_xla_graph_count("graphs", &count));
    CHECK(count == 1 && function_call_count == 4);
    OK(weft_xla_unregister("graphs"));
}

static void a_call_stays_out_of_its_threads_tape_and_capture(void) {
    float x[] = {2, 3}, y[2] = {0}, gradient[2];
    weft_tape *tape;
    weft_graph *graph;
    OK(weft_tape_create(&tape));
    OK(weft_tape_begin(tape));
    OK(weft_capture_begin(&(weft_capture_desc){the_cpu()}));
    OK(CALL("gather", {FLOATS(x, 2)}, {FLOATS(y, 2)}, WORDS(2)));
    EQUALS(y, 4, 6);
    OK(CALL("square", {FLOATS(x, 2), FLOATS(y, 2)}, {FLOATS(gradient, 2)}, WORDS(2), .backward = true));
    EQUALS(gradient, 16, 36);
    CALL_FAILS("would reach", "gather", {FLOATS(x, 2), FLOATS(y, 2)}, {FLOATS(gradient, 2)}, WORDS(3),
               .backward = true);
    OK(weft_capture_end(&(weft_capture_desc){the_cpu()}, &graph));
    OK(weft_tape_end(tape));
    CHECK(weft_tape_length(tape) == 0);
    weft_graph_release(graph);
    weft_tape_release(tape);
}

enum { THREAD_COUNT = 4, TURN_COUNT = 200 };

static void *call_often(void *number) {
    for (int turn = 0; turn < TURN_COUNT; turn++) {
        float n = (float)(*(int *)number + turn), x[] = {n, 1}, y[2];
        OK(CALL(turn % 2 ? "scale" : "shared", {FLOATS(x, 2, 1)}, {FLOATS(y, 2, 1)}, WORDS(1),
                WORDS(turn % 3)));
        EQUALS(y, n * (float)(turn % 3), (float)(turn % 3));
        OK(weft_xla_set_graph_limit("shared", turn % 5));
    }
    return NULL;
}

static void threads_call_at_once(void) {
    pthread_t threads[THREAD_COUNT];
    int numbers[THREAD_COUNT];
    OK(register_like("shared", scale, "iio", launch_over_first, WEFT_XLA_STAGED_GRAPHS));
    for (int i = 0; i < THREAD_COUNT; i++) {
        numbers[i] = 1000 * i;
        CHECK(pthread_create(&threads[i], NULL, call_often, &numbers[i]) == 0);
    }
    for (int i = 0; i < THREAD_COUNT; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    OK(weft_xla_unregister("shared"));
}

int main(void) {
    make_kernels();
    handlers_describe_themselves();
    outputs_start_as_zeros_and_in_outs_as_their_operand();
    each_member_of_a_batch_is_on_its_own();
    backward_calls_leave_their_operands();
    on_each_device(a_batch_has_gradients_on_a_stream_of_xlas);
    bad_calls_are_errors();
    bad_targets_are_refused();
    graphs_serve_calls_with_the_same_shapes_and_values();
    a_call_stays_out_of_its_threads_tape_and_capture();
    threads_call_at_once();

    const char *names[] = {"scale", "add", "gather", "square"};
    for (int i = 0; i < 4; i++) OK(weft_xla_unregister(names[i]));
    weft_kernel_release(scale);
    weft_kernel_release(gather);
    weft_kernel_release(square);
    CHECK(weft_get_statistics().live_array_bytes == 0);
}
