// Launches, recorded launches and the tape through the C API, from several threads and a forked child.
#include "harness.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static const char scale[] = "@wp.kernel\n"
                            "def k(x: wp.array[float], by: float, out: wp.array[float]):\n"
                            "    out[wp.tid()] = by * x[wp.tid()]\n";

static float element(weft_array *array, int64_t index) {
    weft_array *one;
    float value;
    OK(weft_array_slice(array, &(weft_slice){.start = index, .drop = true}, 1, &one));
    OK(weft_array_read(one, &value, sizeof value));
    weft_array_release(one);
    return value;
}

static void wrong_arguments_are_named(weft_device *device) {
    weft_kernel *k = make_kernel(scale);
    weft_array *x = make_array(device, "float32", 4, NULL), *ints = make_array(device, "int32", 4, NULL);
    weft_arg by = VALUE("float32", float, 2);
    FAILS(LAUNCH(k, device, 4, ARRAY(x), by), WEFT_MISMATCH, "'out'");
    FAILS(LAUNCH(k, device, 4, ARRAY(x), VALUE("int32", int32_t, 2), ARRAY(x)), WEFT_MISMATCH,
          "kernel 'k', argument 'by'");
    FAILS(LAUNCH(k, device, 4, ARRAY(ints), by, ARRAY(x)), WEFT_MISMATCH,
          "expected array[float32], but found array[int32]");
    FAILS(LAUNCH(k, device, 4, ARRAY(NULL), by, ARRAY(x)), WEFT_MISMATCH, "None");
    FAILS(LAUNCH(k, device, 5, ARRAY(x), by, ARRAY(x)), WEFT_MISMATCH, "would reach index 4");
    FAILS(LAUNCH(k, device, -1, ARRAY(x), by, ARRAY(x)), WEFT_INVALID_ARGUMENT, "(-1,)");
    FAILS(weft_launch(NULL), WEFT_INVALID_ARGUMENT, "NULL");
    OK(LAUNCH(k, device, 0, ARRAY(NULL), by, ARRAY(NULL)));
    weft_array_release(x);
    weft_array_release(ints);
    weft_kernel_release(k);
}

static void extents_without_ndim_are_counted(weft_device *device) {
    weft_kernel *k =
        make_kernel("@wp.kernel\ndef k(a: wp.array2d[int]):\n    i, j = wp.tid()\n    a[i, j] = 5 * i + j\n");
    weft_array *a, *column;
    OK(weft_array_create(
        &(weft_array_desc){.type = weft_type_named("int"), .device = device, .shape = {4, 5}}, &a));
    OK(weft_launch(&(weft_launch_desc){
        .kernel = k, .device = device, .dim = {4, 5}, .args = (weft_arg[]){ARRAY(a)}, .arg_count = 1}));
    int32_t cells[20];
    OK(weft_array_read(a, cells, sizeof cells));
    for (int i = 0; i < 20; i++) CHECK(cells[i] == i);
    OK(weft_array_create(
        &(weft_array_desc){.type = weft_type_named("int"), .device = device, .shape = {4, 1}}, &column));
    CHECK(weft_array_describe(column)->ndim == 1);
    weft_array_release(column);
    FAILS(weft_array_create(&(weft_array_desc){.type = weft_type_named("flaot")}, &column),
          WEFT_INVALID_ARGUMENT, "unknown name");
    weft_array_release(a);
    weft_kernel_release(k);
}

static void values_have_their_type_and_size(weft_device *device) {
    weft_kernel *k = make_kernel(scale);
    weft_array *x = make_array(device, "float", 1, &(float){3});
    const weft_type *f32 = weft_type_named("float");
    const double wide = 2;
    const float narrow = 5;
    OK(LAUNCH(k, device, 1, ARRAY(x), weft_arg_f32(wide), ARRAY(x)));
    OK(LAUNCH(k, device, 1, ARRAY(x), WEFT_ARG(f32, narrow), ARRAY(x)));
    FAILS(LAUNCH(k, device, 1, ARRAY(x), WEFT_ARG(f32, wide), ARRAY(x)), WEFT_MISMATCH,
          "expected the 4 bytes of float32, but the C value has 8");
    FAILS(LAUNCH(k, device, 1, ARRAY(x), weft_arg_f64(2), ARRAY(x)), WEFT_MISMATCH, "found float64");
    FAILS(LAUNCH(k, device, 1, ARRAY(x), VALUE("flaot", float, 2), ARRAY(x)), WEFT_MISMATCH, "unknown name");
    CHECK(element(x, 0) == 30);
    weft_array_release(x);
    weft_kernel_release(k);
}

static void command_keeps_what_it_uses(weft_device *device) {
    weft_kernel *k = make_kernel(scale);
    weft_array *x = make_array(device, "float32", 3, (float[]){1, 2, 3}),
               *out = make_array(device, "float32", 3, NULL);
    weft_command *command;
    OK(weft_command_create(LAUNCH_DESC(k, device, 2, ARRAY(x), VALUE("float32", float, 2), ARRAY(out)),
                           &command));
    weft_array_release(x);
    weft_kernel_release(k);
    OK(weft_command_launch(command));
    CHECK(element(out, 1) == 4 && element(out, 2) == 0);

    FAILS(weft_command_set_dim(command, 1, (int64_t[]){4}), WEFT_MISMATCH, "would reach");
    OK(weft_command_set_dim(command, 1, (int64_t[]){3}));
    OK(weft_command_set_arg(command, 0, &(weft_arg){.array = out}));
    OK(weft_command_launch(command));
    CHECK(element(out, 1) == 8);
    weft_command_release(command);
    weft_array_release(out);
}

static void tape_sees_overwrites(weft_device *device) {
    weft_kernel *k = make_kernel("@wp.kernel\n"
                                 "def k(a: wp.array[float], trips: int):\n"
                                 "    v = a[wp.tid()]\n"
                                 "    for _ in range(trips):\n"
                                 "        v = wp.sin(v)\n"
                                 "    a[wp.tid()] = v\n");
    weft_array *x = make_array(device, "float32", 1, &(float){1}),
               *work = make_array(device, "float32", 1, NULL);
    weft_tape *tape;
    OK(weft_tape_create(&tape));
    OK(weft_tape_begin(tape));
    FAILS(weft_tape_begin(tape), WEFT_MISMATCH, "already recording");
    OK(weft_array_copy(work, x, NULL));
    for (int i = 0; i < 3; i++) OK(LAUNCH(k, device, 1, ARRAY(work), VALUE("int32", int32_t, 40)));
    OK(weft_tape_end(tape));
    OK(weft_tape_backward(tape, work));

    double value = 1, slope = 1;
    for (int i = 0; i < 120; i++) {
        slope *= cos(value);
        value = sin(value);
    }
    CHECK(fabs(element(work, 0) / value - 1) < 1e-4 &&
          fabs(element(weft_array_grad(x), 0) / slope - 1) < 1e-3);
    OK(weft_tape_reset(tape));
    CHECK(element(weft_array_grad(x), 0) == 0);
    weft_tape_release(tape);
    weft_array_release(x);
    weft_array_release(work);
    weft_kernel_release(k);
}

static void *scale_many_times(void *kernel) {
    enum { COUNT = 400000 };
    weft_array *x = make_array(the_cpu(), "float32", COUNT, NULL),
               *out = make_array(the_cpu(), "float32", COUNT, NULL);
    OK(weft_array_fill(x, &(float){3}));
    for (int i = 1; i <= 20; i++) {
        OK(LAUNCH(kernel, the_cpu(), COUNT, ARRAY(x), VALUE("float32", float, (float)i), ARRAY(out)));
        const float *values = weft_array_describe(out)->data;
        for (int k = 0; k < COUNT; k += 997) CHECK(values[k] == (float)(3 * i));
    }
    char own[32];
    snprintf(own, sizeof own, "%p", (void *)x);
    weft_device *device;
    FAILS(weft_device_get(own, &device), WEFT_INVALID_ARGUMENT, own);
    weft_array_release(x);
    weft_array_release(out);
    return NULL;
}

static void threads_and_children_share_a_kernel(void) {
    weft_kernel *k = make_kernel(scale);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++) CHECK(pthread_create(&threads[i], NULL, scale_many_times, k) == 0);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    if (getenv("WEFT_TESTS_EMULATOR")) OK(weft_set_thread_count(1)); // QEMU cannot start threads after a fork
    pid_t child = fork();
    if (child == 0) _Exit(scale_many_times(k) != NULL);
    int result = 1;
    CHECK(waitpid(child, &result, 0) == child && result == 0);
    weft_kernel_release(k);
}

int main(void) {
    on_each_device(wrong_arguments_are_named);
    on_each_device(extents_without_ndim_are_counted);
    on_each_device(values_have_their_type_and_size);
    on_each_device(command_keeps_what_it_uses);
    on_each_device(tape_sees_overwrites);
    threads_and_children_share_a_kernel();
    return 0;
}
