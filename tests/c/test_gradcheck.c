// Jacobians and gradient checks through the C API.
#include "harness.h"

static const char products[] = "@wp.kernel\n"
                               "def k(x: wp.array[wp.vec2d], y: wp.array[wp.float64]):\n"
                               "    i = wp.tid()\n"
                               "    y[i] += x[i][0] * x[i][1]\n";
static const char wrong_rule[] = "@wp.func\n"
                                 "def square(v: wp.float64):\n"
                                 "    return v * v\n"
                                 "@wp.func_grad(square)\n"
                                 "def rule(v: wp.float64, g: wp.float64):\n"
                                 "    wp.adjoint[v] += g * (v + wp.float64(1))\n"
                                 "@wp.kernel\n"
                                 "def k(x: wp.array[wp.float64], y: wp.array[wp.float64]):\n"
                                 "    y[wp.tid()] = square(x[wp.tid()])\n";

static bool holds(weft_array *array, const double *expected) {
    double floats[8];
    int64_t count = weft_array_float_count(array);
    OK(weft_array_read_floats(array, floats, count));
    return memcmp(floats, expected, (size_t)count * sizeof *floats) == 0;
}

static void both_jacobians_are_the_true_one(weft_device *device) {
    static const double start[] = {1, 2, 3, 5}, exact[] = {2, 1, 0, 0, 0, 0, 5, 3};
    weft_kernel *k = make_kernel(products);
    weft_array *x = make_array(device, "vec2d", 2, start), *y = make_array(device, "float64", 2, start);
    weft_mapping mapping = {LAUNCH_DESC(k, device, 2, ARRAY(x), ARRAY(y)),
                            .inputs = &x,
                            .outputs = &y,
                            .input_count = 1,
                            .output_count = 1,
                            .state = &y,
                            .state_count = 1};
    OK(weft_array_write_floats(weft_array_grad(x), exact, 4));
    OK(weft_gradcheck(&mapping, NULL));
    OK(weft_gradcheck(&(weft_mapping){mapping.launch}, NULL));
    CHECK(holds(x, start) && holds(y, start) && holds(weft_array_grad(x), exact));

    double measured[8], derived[8];
    OK(weft_difference_jacobians(&mapping, NULL, &(weft_jacobian){0, 0, measured}, 1));
    weft_tape *tape;
    OK(weft_tape_create(&tape));
    OK(weft_tape_begin(tape));
    FAILS(weft_gradcheck(&mapping, NULL), WEFT_MISMATCH, "while a tape is recording");
    OK(weft_launch(mapping.launch));
    OK(weft_tape_end(tape));
    OK(weft_tape_jacobians(tape, &mapping, NULL, &(weft_jacobian){0, 0, derived}, 1));
    for (int i = 0; i < 8; i++) CHECK(derived[i] == exact[i] && fabs(measured[i] - exact[i]) < 1e-9);
    FAILS(weft_tape_jacobians(tape, &mapping, NULL, &(weft_jacobian){1, 0, derived}, 1), WEFT_OUT_OF_RANGE,
          "input 1");
    weft_tape_release(tape);
    weft_array_release(x);
    weft_array_release(y);
    weft_kernel_release(k);
}

static weft_status fail_at_third_run(void *user, weft_array **outputs) {
    OK(weft_array_fill(outputs[0], &(double){7}));
    return ++*(int *)user == 3 ? weft_fail(WEFT_HOST_ERROR, "the third run") : WEFT_OK;
}

static void a_wrong_rule_is_found_and_nothing_is_lost(weft_device *device) {
    static const double start[] = {1, 3, 2};
    weft_kernel *k = make_kernel(wrong_rule);
    weft_array *x = make_array(device, "float64", 3, start), *y = make_array(device, "float64", 3, start);
    weft_mapping mapping = {LAUNCH_DESC(k, device, 3, ARRAY(x), ARRAY(y))};
    FAILS(weft_gradcheck(&mapping, NULL), WEFT_GRADIENT_ERROR,
          "d y / d x: 2 of 9 entries differ; the worst, at row 1 and column 1, is 4 by reverse mode and 6 by "
          "differences");
    weft_check_options options = weft_check_defaults();
    options.max_columns = 1;
    OK(weft_gradcheck(&mapping, &options));
    options.eps = 0;
    FAILS(weft_gradcheck(&mapping, &options), WEFT_INVALID_ARGUMENT, "eps");

    mapping = (weft_mapping){NULL, fail_at_third_run, &(int){0}, &x, &y, 1, 1};
    FAILS(weft_gradcheck(&mapping, NULL), WEFT_HOST_ERROR, "the third run");
    CHECK(holds(x, start) && holds(y, start));
    FAILS(weft_gradcheck(&(weft_mapping){0}, NULL), WEFT_MISMATCH, "nothing to check");
    weft_array_release(x);
    weft_array_release(y);
    weft_kernel_release(k);
}

int main(void) {
    on_each_device(both_jacobians_are_the_true_one);
    on_each_device(a_wrong_rule_is_found_and_nothing_is_lost);
}
