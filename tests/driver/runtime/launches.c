// Launch sizes, and errors.
#include "suite.h"

TEST(every_index_runs_once_under_a_cap_on_blocks, ANY_DEVICE) {
    weft_array *a = zeros(device, 1000), *b = zeros(device, 1000);
    fill(b, 1);
    weft_launch_desc *desc = LAUNCH_DESC(mix_kernel(), device, 1000, ARRAY(a), ARRAY(b));
    desc->block_dim = 32;
    for (desc->max_blocks = -1; desc->max_blocks < 3; desc->max_blocks++) {
        OK(weft_launch(desc));
        if (fake && device != the_cpu())
            CHECK(fake->last_threads == 32 &&
                  (int)fake->last_blocks == (desc->max_blocks > 0 ? desc->max_blocks : 32));
    }
    desc->dim[0] = 0;
    OK(weft_launch(desc));
    int32_t values[1000];
    OK(weft_array_read(a, values, sizeof values));
    for (size_t i = 0; i < COUNT_OF(values); i++) CHECK(values[i] == 40);
}

TEST(the_grid_is_clamped_in_64_bits_and_a_command_keeps_its_cap, DOUBLE | NEW_PROCESS) {
    weft_array *a = zeros(gpu(0), 1 << 20), *b = zeros(gpu(0), 1 << 20);
    weft_command *command;
    weft_launch_desc *desc = LAUNCH_DESC(mix_kernel(), gpu(0), 1 << 20, ARRAY(a), ARRAY(b));
    fake->kernel = NULL;
    desc->ndim = 2;
    desc->dim[1] = 1 << 20;
    OK(weft_launch(desc));
    CHECK(fake->last_blocks == INT32_MAX && fake->last_threads == 256);
    desc->max_blocks = 3;
    OK(weft_command_create(desc, &command));
    OK(weft_command_set_dim(command, 1, (int64_t[]){1 << 19}));
    OK(weft_command_launch(command));
    CHECK(fake->last_blocks == 3);
    weft_command_release(command);
}

TEST(a_wrong_count_or_a_missing_adjoint_names_the_kernel, ANY_DEVICE) {
    weft_array *a = zeros(device, 1);
    FAILS(LAUNCH(mix_kernel(), device, 1, ARRAY(a)), WEFT_MISMATCH, "kernel 'k' takes 2 arguments");
    weft_kernel *forward =
        make_kernel("@wp.kernel(enable_backward=False)\ndef k(a: wp.array[int]):\n    a[0] = 1\n");
    weft_launch_desc *desc = LAUNCH_DESC(forward, device, 1, ARRAY(a));
    desc->adjoint = true;
    FAILS(weft_launch(desc), WEFT_MISMATCH, "kernel 'k' has no adjoint");
    weft_kernel_release(forward);
}

#define REFUSED(name, call)                                                                                  \
    fake->refused_call = name;                                                                               \
    FAILS(call, WEFT_DEVICE_ERROR, name)

TEST(what_the_driver_refuses_is_an_error_for_the_caller, DOUBLE) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    weft_event *event = new_event(device, false);
    fake->refusal = CU_ERROR_INVALID_VALUE;
    REFUSED("cuLaunchKernel", try_mix(NULL, a, b));
    REFUSED("cuLaunchKernel", weft_array_fill(a, &(int32_t){0x01020304}));
    REFUSED("cuMemsetD8Async", weft_array_fill(a, NULL));
    REFUSED("cuMemcpyAsync", weft_array_copy(a, b, NULL));
    REFUSED("cuEventRecordWithFlags", weft_stream_record(stream_of(device), event, false));
    REFUSED("cuStreamWaitEvent", weft_stream_wait_event(stream_of(device), event, false));
    HOLDS(a, 1);
}

TEST(verification_waits_for_each_launch_but_not_in_a_capture, GPU) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 2);
    bool is_complete;
    begin(device, NULL);
    weft_set_verify_launches(true);
    MIX(NULL, a, b);
    replay(end(device, NULL));
    MIX(NULL, a, b);
    weft_set_verify_launches(false);
    OK(weft_stream_is_complete(stream_of(device), &is_complete));
    CHECK(is_complete);
    HOLDS(a, 17);
}

TEST(a_fault_is_reported_against_its_kernel_and_releases_survive_it, GPU | NEW_PROCESS) {
    enum { ILLEGAL_ADDRESS = 700 };
    weft_array *a = INTS(gpu(0), 1), *wild;
    OK(weft_array_wrap(&(weft_array_desc){weft_type_scalar(WEFT_INT32), gpu(0), .shape = {1}},
                       &(weft_foreign_memory){fake ? weft_array_describe(a)->data : (void *)64}, &wild));
    own_array(wild);
    if (fake) {
        fake->refused_call = "cuStreamSynchronize";
        fake->refusal = ILLEGAL_ADDRESS;
    }
    weft_set_verify_launches(true);
    FAILS(try_mix(NULL, a, wild), WEFT_DEVICE_ERROR, "kernel 'k' on cuda:0");
    if (fake) fake->sticky_error = ILLEGAL_ADDRESS;
    FAILS(try_mix(NULL, a, a), WEFT_DEVICE_ERROR, "CUDA error 700");
    drop_all();
    CHECK(live_bytes() == 0);
}

TEST(an_error_has_code_call_message_place_and_hints, DOUBLE) {
    weft_array *a = zeros(device, 1), *b = zeros(device, 1);
    fake->refusal = 719;
    REFUSED("cuLaunchKernel", try_mix(NULL, a, b));
    CHECK(strstr(weft_last_error(), "CUDA error 719 in cuLaunchKernel: refused by the double (launch.c:"));
    CHECK(strstr(weft_last_error(), ")\nwhile launching kernel 'k' on cuda:0"));
}

TEST(overlong_error_text_is_cut, ANY_DEVICE) {
    weft_fail(WEFT_INTERNAL, "%5000d", 1);
    CHECK(strlen(weft_last_error()) == 4095);
}

static void *fail_in_thread(void *text) {
    CHECK(!*weft_last_error());
    FAILS(weft_fail(WEFT_INTERNAL, "%s", (char *)text), WEFT_INTERNAL, text);
    return NULL;
}

TEST(each_thread_has_its_own_last_error, ANY_DEVICE) {
    weft_fail(WEFT_INTERNAL, "mine");
    in_thread(fail_in_thread, "theirs");
    CHECK(same_text(weft_last_error(), "mine"));
}
