// The optimizers through the C API.
#include "harness.h"

static bool holds(weft_array *array, double first, double second) {
    double values[2];
    OK(weft_array_read(array, values, sizeof values));
    return fabs(values[0] - first) < 1e-6 && fabs(values[1] - second) < 1e-6;
}

static void adam_finds_a_minimum(weft_device *device) {
    weft_kernel *miss = make_kernel("@wp.kernel\n"
                                    "def k(x: wp.array[wp.vec2d], loss: wp.array[wp.float64]):\n"
                                    "    loss[0] = wp.length_sq(x[0] - wp.vec2d(3.0, -1.0))\n");
    weft_array *x = make_array(device, "vec2d", 1, NULL), *loss = make_array(device, "float64", 1, NULL);
    weft_trainable item = {.param = x};
    weft_adam adam = weft_adam_defaults();
    weft_tape *tape;
    adam.lr = 0.1;
    for (int i = 0; i < 2; i++) OK(weft_optimizer_state(x, NULL, &item.state[i]));
    OK(weft_tape_create(&tape));
    while (adam.step_count < 400) {
        OK(weft_tape_begin(tape));
        OK(LAUNCH(miss, device, 1, ARRAY(x), ARRAY(loss)));
        OK(weft_tape_end(tape));
        OK(weft_tape_backward(tape, loss));
        OK(weft_adam_step(&adam, &item, 1));
        OK(weft_tape_reset(tape));
        if (adam.step_count == 1) CHECK(holds(x, 0.1, -0.1));
    }
    CHECK(holds(x, 3, -1));
    weft_tape_release(tape);
    weft_kernel_release(miss);
    for (int i = 0; i < 2; i++) weft_array_release(item.state[i]);
    weft_array_release(x);
    weft_array_release(loss);
}

static void only_momentum_needs_state(weft_device *device) {
    weft_array *x = make_array(device, "float64", 2, (double[]){1, 2});
    weft_trainable item = {x, make_array(device, "float64", 2, (double[]){4, -8})};
    weft_sgd sgd = {.lr = 0.25};
    OK(weft_sgd_step(&sgd, &item, 1));
    CHECK(holds(x, 0, 4));

    sgd = (weft_sgd){.lr = 0.25, .momentum = 0.5};
    FAILS(weft_sgd_step(&sgd, &item, 1), WEFT_MISMATCH, "its state is missing");
    OK(weft_optimizer_state(x, NULL, &item.state[0]));
    for (int i = 0; i < 2; i++) OK(weft_sgd_step(&sgd, &item, 1));
    CHECK(holds(item.state[0], 6, -12) && holds(x, -2.5, 9) && sgd.step_count == 2);
    weft_array_release(item.state[0]);
    weft_array_release(item.grad);
    weft_array_release(x);
}

static void state_is_kept_if_it_fits(weft_device *device) {
    weft_array *half = make_array(device, "quath", 2, NULL), *other = make_array(device, "quath", 3, NULL);
    weft_array *state, *kept, *fresh;
    OK(weft_optimizer_state(half, NULL, &state));
    OK(weft_optimizer_state(half, state, &kept));
    OK(weft_optimizer_state(other, state, &fresh));
    CHECK(weft_array_describe(state)->type == weft_type_named("quatf") && kept == state);
    CHECK(weft_array_describe(fresh)->size == 3);
    weft_array *all[] = {half, other, state, kept, fresh};
    for (int i = 0; i < 5; i++) weft_array_release(all[i]);
}

static void a_refused_step_changes_nothing(weft_device *device) {
    weft_array *x = make_array(device, "float64", 2, (double[]){1, 2});
    weft_array *whole = make_array(device, "int32", 2, NULL);
    weft_sgd sgd = {.lr = 1};
    FAILS(weft_sgd_step(&sgd, (weft_trainable[]){{x, x}, {whole}}, 2), WEFT_MISMATCH, "parameter 1");
    FAILS(weft_sgd_step(&sgd, (weft_trainable[]){{x, x}, {0}}, 2), WEFT_INVALID_ARGUMENT, "NULL");
    FAILS(weft_sgd_step(&sgd, NULL, 1), WEFT_INVALID_ARGUMENT, "NULL");
    FAILS(weft_sgd_step(&sgd, &(weft_trainable){x}, -1), WEFT_INVALID_ARGUMENT, "negative");
    FAILS(weft_sgd_step(NULL, NULL, 0), WEFT_INVALID_ARGUMENT, "NULL");
    FAILS(weft_adam_step(NULL, NULL, 0), WEFT_INVALID_ARGUMENT, "NULL");
    OK(weft_array_set_grad(x, NULL));
    FAILS(weft_sgd_step(&sgd, &(weft_trainable){x}, 1), WEFT_MISMATCH, "its gradient is missing");
    CHECK(holds(x, 1, 2) && sgd.step_count == 0);
    weft_array_release(x);
    weft_array_release(whole);
}

int main(void) {
    on_each_device(adam_finds_a_minimum);
    on_each_device(only_momentum_needs_state);
    on_each_device(state_is_kept_if_it_fits);
    on_each_device(a_refused_step_changes_nothing);
}
