// The tape through the C API.
#include "harness.h"

// x[0] is squared in place, and the loss is its last value.
typedef struct scene {
    weft_device *device;
    weft_kernel *square;
    weft_array *x;
    weft_tape *tape;
    int calls, releases;
    int failing_call; // counted from 1
    double seen;
} scene;

static double first(weft_array *array) {
    double value;
    OK(weft_array_read(array, &value, sizeof value));
    return value;
}

static bool near(double found, double expected) { return fabs(found - expected) <= 1e-12 * fabs(expected); }

static scene begin(weft_device *device) {
    scene s = {device, make_kernel("@wp.kernel\ndef k(x: wp.array[wp.float64]):\n    x[0] = x[0] * x[0]\n"),
               make_array(device, "float64", 1, (double[]){1.01})};
    OK(weft_tape_create(&s.tape));
    OK(weft_tape_begin(s.tape));
    return s;
}

static void finish(scene *s) {
    weft_tape_release(s->tape);
    weft_array_release(s->x);
    weft_kernel_release(s->square);
}

static weft_status step(void *user, int64_t index) {
    scene *s = user;
    (void)index;
    return ++s->calls == s->failing_call ? WEFT_HOST_ERROR : LAUNCH(s->square, s->device, 1, ARRAY(s->x));
}

static weft_status look(void *user) {
    scene *s = user;
    s->seen = first(s->x);
    FAILS(weft_tape_reset(s->tape), WEFT_MISMATCH, "in the middle");
    return WEFT_OK;
}

static void release(void *user) { ((scene *)user)->releases++; }

static void three_derivatives(weft_device *device) {
    scene s = begin(device);
    for (int i = 0; i < 3; i++) OK(step(&s, i));
    OK(weft_tape_end(s.tape));
    weft_array *in = make_array(device, "float64", 1, (double[]){2}),
               *out = make_array(device, "float64", 1, NULL);
    weft_tangent_desc desc = {&(weft_tangent){s.x, in}, 1, &(weft_tangent){s.x, out}, 1};
    OK(weft_tape_jvp(s.tape, &desc));
    CHECK(near(first(out), 2 * 8 * pow(1.01, 7)));
    OK(weft_tape_hvp(s.tape, s.x, &desc));
    CHECK(near(first(out), 2 * 56 * pow(1.01, 6)) && first(weft_array_grad(s.x)) == 0);
    OK(weft_tape_seed(s.tape, s.x, in));
    OK(weft_tape_backward(s.tape, NULL));
    CHECK(near(first(weft_array_grad(s.x)), 2 * 8 * pow(1.01, 7)) && near(first(s.x), pow(1.01, 8)));
    OK(weft_tape_zero(s.tape));
    CHECK(first(weft_array_grad(s.x)) == 0);

    FAILS(weft_tape_jvp(s.tape, NULL), WEFT_INVALID_ARGUMENT, "NULL");
    FAILS(weft_tape_jvp(s.tape, &(weft_tangent_desc){.input_count = 1}), WEFT_INVALID_ARGUMENT, "NULL");
    FAILS(weft_tape_jvp(s.tape, &(weft_tangent_desc){&(weft_tangent){s.x}, 1}), WEFT_MISMATCH, "a tangent");
    FAILS(weft_tape_hvp(s.tape, NULL, &desc), WEFT_INVALID_ARGUMENT, "NULL");
    FAILS(weft_tape_end(s.tape), WEFT_MISMATCH, "not recording");
    weft_array_release(in);
    weft_array_release(out);
    finish(&s);
}

static void callbacks_and_pictures(weft_device *device) {
    scene s = begin(device);
    OK(weft_tape_begin_scope(s.tape, "early"));
    OK(step(&s, 0));
    OK(weft_tape_end_scope(s.tape));
    OK(weft_tape_record_callback(s.tape, &(weft_callback_desc){look, &s, release, &s.x, 1}));
    OK(step(&s, 1));
    OK(weft_tape_end(s.tape));
    OK(weft_tape_backward(s.tape, s.x));
    CHECK(near(s.seen, 1.01 * 1.01) && s.releases == 0);

    char *text;
    OK(weft_tape_picture(s.tape, &(weft_picture_desc){&(weft_array_label){s.x, "value"}, 1}, &text));
    CHECK(strstr(text, "digraph") && strstr(text, "early") && strstr(text, "value"));
    free(text);
    FAILS(weft_tape_record_callback(s.tape, &(weft_callback_desc){NULL, &s, release}), WEFT_INVALID_ARGUMENT,
          "NULL");
    finish(&s);
    CHECK(s.releases == 2);
}

static void checkpointed_loops(weft_device *device) {
    // The steps are called 7 times forward, and then 7 times more.
    for (int failing_call = 0; failing_call <= 14; failing_call++) {
        scene s = begin(device);
        s.failing_call = failing_call;
        bool fails_forward = failing_call > 0 && failing_call <= 7;
        weft_status status = weft_checkpointed_loop(&(weft_loop_desc){7, step, &s, release, &s.x, 1});
        CHECK(status == (fails_forward ? WEFT_HOST_ERROR : WEFT_OK));
        OK(weft_tape_end(s.tape));
        status = weft_tape_backward(s.tape, s.x);
        CHECK(status == (fails_forward ? WEFT_GRADIENT_ERROR : failing_call ? WEFT_HOST_ERROR : WEFT_OK));
        CHECK(fails_forward || near(first(s.x), pow(1.01, 128)));
        CHECK(failing_call || near(first(weft_array_grad(s.x)), 128 * pow(1.01, 127)));
        finish(&s);
        CHECK(s.releases == 1);
    }
}

static void a_tape_is_released_while_it_records(weft_device *device) {
    scene s = begin(device);
    FAILS(weft_checkpointed_loop(&(weft_loop_desc){-1, step, &s, release}), WEFT_INVALID_ARGUMENT,
          "negative");
    FAILS(weft_checkpointed_loop(&(weft_loop_desc){2, step, &s, release}), WEFT_GRADIENT_ERROR, "as state");
    CHECK(s.releases == 2);
    finish(&s);
    s = begin(device);
    finish(&s);
}

static weft_status let_go(void *user) {
    scene *s = user;
    weft_tape_release(s->tape);
    s->tape = NULL;
    return WEFT_OK;
}

static weft_status step_and_let_go(void *user, int64_t index) {
    return index ? let_go(user) : step(user, index);
}

static void a_tape_is_released_by_what_it_runs(weft_device *device) {
    scene s = begin(device);
    OK(step(&s, 0));
    OK(weft_tape_record_callback(s.tape, &(weft_callback_desc){let_go, &s, release}));
    OK(weft_tape_end(s.tape));
    OK(weft_tape_backward(s.tape, s.x));
    CHECK(s.releases == 1 && near(first(weft_array_grad(s.x)), 2 * 1.01));
    finish(&s);
    s = begin(device);
    OK(weft_checkpointed_loop(&(weft_loop_desc){2, step_and_let_go, &s, release, &s.x, 1}));
    CHECK(s.releases == 1);
    finish(&s);
}

// x is squared on the tape, then on another while the first is set aside, and then on the first again.
static void editing(weft_device *device) {
    scene s = begin(device);
    weft_tape *other;
    OK(weft_tape_create(&other));
    OK(step(&s, 0));
    OK(weft_tape_suspend(s.tape));
    OK(weft_tape_begin(other));
    OK(step(&s, 1));
    CHECK(weft_tape_resume(s.tape) != WEFT_OK);
    OK(weft_tape_end(other));
    OK(weft_tape_resume(s.tape));
    OK(weft_tape_append(s.tape, other));
    weft_tape_release(other);
    int last = weft_tape_length(s.tape);
    OK(step(&s, 2));
    OK(weft_tape_end(s.tape));
    OK(weft_tape_backward(s.tape, s.x));
    CHECK(near(first(weft_array_grad(s.x)), 8 * pow(1.01, 7)));

    int length = weft_tape_length(s.tape);
    CHECK(weft_tape_leave_out(s.tape, last, length + 1, true) != WEFT_OK);
    OK(weft_tape_leave_out(s.tape, last, length, true));
    OK(weft_tape_zero(s.tape));
    OK(weft_tape_backward(s.tape, s.x));
    CHECK(near(first(weft_array_grad(s.x)), 4 * pow(1.01, 3)));
    OK(weft_tape_forget(s.tape));
    CHECK(weft_tape_length(s.tape) == 0 && first(weft_array_grad(s.x)) != 0);
    finish(&s);
}

static void differentiating_all(weft_device *device) {
    weft_kernel *square = make_kernel(
        "@wp.kernel(enable_backward=False)\ndef k(x: wp.array[wp.float64], y: wp.array[wp.float64]):\n"
        "    y[0] = x[0] * x[0]\n");
    weft_array *x = make_array(device, "float64", 1, (double[]){3}),
               *y = make_array(device, "float64", 1, NULL), *plain;
    OK(weft_array_create(
        &(weft_array_desc){.type = weft_type_scalar(WEFT_FLOAT64), .device = device, .shape = {1}}, &plain));
    weft_tape *tape;
    OK(weft_tape_create(&tape));
    FAILS(weft_tape_configure(tape, NULL), WEFT_INVALID_ARGUMENT, "NULL");
    OK(weft_tape_configure(tape, &(weft_tape_options){.differentiates_all = true}));
    OK(weft_tape_begin(tape));
    OK(LAUNCH(square, device, 1, ARRAY(x), ARRAY(plain)));
    OK(LAUNCH(square, device, 1, ARRAY(plain), ARRAY(y)));
    OK(weft_tape_end(tape));
    OK(weft_tape_backward(tape, y));
    CHECK(first(weft_array_grad(x)) == 4 * 27 && !weft_array_grad(plain));
    weft_tape_release(tape);
    weft_array_release(x);
    weft_array_release(y);
    weft_array_release(plain);
    weft_kernel_release(square);
}

int main(void) {
    on_each_device(differentiating_all);
    on_each_device(editing);
    on_each_device(a_tape_is_released_by_what_it_runs);
    on_each_device(three_derivatives);
    on_each_device(callbacks_and_pictures);
    on_each_device(checkpointed_loops);
    on_each_device(a_tape_is_released_while_it_records);
}
