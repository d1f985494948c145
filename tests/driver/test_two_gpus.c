// The CUDA runtime against the driver's double, which CTest puts in the real one's place.
#include "../c/harness.h"

#include <sys/wait.h>
#include <unistd.h>

static weft_device *gpus[2];

static void devices_are_found(void) {
    weft_device *device;
    CHECK(weft_cuda_device_count() == 2);
    OK(weft_device_get(NULL, &gpus[0]));
    OK(weft_device_get("cuda:1", &gpus[1]));
    CHECK(strcmp(weft_device_describe(gpus[1])->name, "Double 1") == 0 &&
          weft_device_describe(gpus[0])->arch == 90);
    FAILS(weft_device_get("cuda:2", &device), WEFT_INVALID_ARGUMENT, "the last is \"cuda:1\"");
    OK(weft_device_synchronize(NULL));
}

static void values_travel_between_all_devices(void) {
    weft_array *host = make_array(the_cpu(), "int32", 3, (int32_t[]){1, 2, 3}), *reversed, *huge;
    weft_array *first = make_array(gpus[0], "int32", 4, NULL),
               *second = make_array(gpus[1], "int32", 4, NULL);
    int32_t values[4];
    OK(weft_array_slice(host, &(weft_slice){2, 3, -1, false}, 1, &reversed));
    OK(weft_array_copy(first, reversed, &(weft_copy_range){.dest_offset = 1}));
    OK(weft_array_copy(second, first, NULL));
    weft_array_release(first);
    OK(weft_array_read(second, values, sizeof values));
    CHECK(memcmp(values, (int32_t[]){0, 3, 2, 1}, sizeof values) == 0);
    FAILS(
        weft_array_create(&(weft_array_desc){.type = weft_type_named("uint8"), .shape = {1ll << 40}}, &huge),
        WEFT_OUT_OF_MEMORY, "1099511627776 bytes on cuda:0");
    weft_array_release(second);
    weft_array_release(reversed);
    weft_array_release(host);
}

static void launches_run_in_their_own_context(void) {
    weft_kernel *k = make_kernel("@wp.kernel\ndef k(a: wp.array[int]):\n    a[0] = 1\n");
    weft_array *first = make_array(gpus[0], "int32", 1, NULL),
               *second = make_array(gpus[1], "int32", 1, NULL);
    FAILS(LAUNCH(k, gpus[0], 1, ARRAY(second)), WEFT_MISMATCH,
          "kernel 'k', argument 'a': expected an array on cuda:0");
    OK(LAUNCH(k, gpus[0], 1, ARRAY(first)));
    OK(LAUNCH(k, gpus[1], 1, ARRAY(second)));
    OK(weft_array_fill(first, &(int32_t){5}));

    pid_t child = fork();
    if (child == 0) {
        FAILS(weft_array_fill(first, NULL), WEFT_UNAVAILABLE, "forked child");
        weft_array_release(first);
        _Exit(0);
    }
    int result = 1;
    CHECK(waitpid(child, &result, 0) == child && result == 0);
    weft_kernel_release(k);
    weft_array_release(first);
    weft_array_release(second);
}

int main(void) {
    devices_are_found();
    values_travel_between_all_devices();
    launches_run_in_their_own_context();
    CHECK(weft_get_statistics().live_array_bytes == 0);
    return 0;
}
