// The greeting, the echo of errors, timing, and memory without an array.
#include "suite.h"

#include <unistd.h>

static char heard[2][4096]; // information, and warnings

static void listen(weft_log_level level, const char *message) {
    char *text = heard[level == WEFT_LOG_WARNING];
    snprintf(text + strlen(text), sizeof heard[0] - strlen(text), "%s\n", message);
}

static void start_listening(void) {
    unsetenv("WEFT_QUIET");
    weft_set_log_hook(listen);
    weft_set_log_level(WEFT_LOG_INFO);
}

static int count_of(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

TEST(one_greeting_lists_versions_devices_and_the_cache, GPU | NEW_PROCESS) {
    start_listening();
    const weft_device_info *info = weft_device_describe(gpu(0));
    CHECK(weft_cuda_device_count() && !weft_device_has_context(gpu(0)));
    CHECK(count_of(heard[0], "Weft ") == 1 && strstr(heard[0], weft_version()));
    CHECK(strstr(heard[0], info->name) && strstr(heard[0], weft_cache_path()) && strstr(heard[0], "NVRTC 1"));
    CHECK(!fake || strstr(heard[0], "cuda:1: Double 1, 16 GiB, sm_90, pool enabled\n  peer access: full\n"));
}

TEST(the_greeting_says_what_pools_and_peers_there_are, DOUBLE | NEW_PROCESS) {
    start_listening();
    fake->lacks_peers = fake->lacks_pool[1] = true;
    weft_set_pools_by_default(false);
    CHECK(weft_cuda_device_count() == 2);
    CHECK(strstr(heard[0], "pool supported\n  cuda:1") &&
          strstr(heard[0], "unsupported\n  peer access: absent\n"));
}

TEST(a_quiet_start_still_warns_once_of_pools_and_an_old_driver, DOUBLE | NEW_PROCESS) {
    start_listening();
    weft_set_quiet(true);
    fake->lacks_pool[0] = fake->lacks_pool[1] = true;
    fake->version = 12040;
    CHECK(weft_cuda_device_count() == 2 && gpu(1));
    CHECK(!*heard[0] && count_of(heard[1], "\n") == 2);
    CHECK(strstr(heard[1], "no memory pool on cuda:0, cuda:1") && strstr(heard[1], "for CUDA 12"));
}

TEST(the_echo_of_a_driver_error_can_be_turned_off, GPU | DOUBLE) {
    FILE *file = tmpfile();
    int saved = dup(STDERR_FILENO);
    bool was_on = weft_error_echo_is_enabled();
    CHECK(file && saved >= 0 && dup2(fileno(file), STDERR_FILENO) >= 0);
    bool has_text = true;
    for (int echoes = 0; echoes < 2; echoes++) {
        weft_set_error_echo(echoes);
        fake->refused_call = "cuEventCreate";
        fake->refusal = CU_ERROR_INVALID_VALUE;
        has_text &= weft_event_create(&(weft_event_desc){device}, &(weft_event *){NULL}) != WEFT_OK &&
                    strstr(weft_last_error(), "cuEventCreate");
    }
    weft_set_error_echo(was_on);
    CHECK(dup2(saved, STDERR_FILENO) >= 0 && close(saved) == 0 && has_text);
    char text[1024] = {0};
    CHECK(pread(fileno(file), text, sizeof text - 1, 0) > 0 && fclose(file) == 0);
    CHECK(count_of(text, weft_last_error()) == 1);
}

TEST(timing_scopes_nest_select_and_skip_captured_work, ANY_DEVICE) {
    weft_array *a = INTS(device, 1, 2), *b = INTS(device, 3, 4);
    weft_timing *results;
    size_t count;
    OK(weft_timing_begin(WEFT_WORK_ALL, true));
    MIX(NULL, a, b);
    OK(weft_timing_begin(WEFT_WORK_COPY, true));
    MIX(NULL, a, b);
    copy_on(NULL, b, a);
    OK(weft_timing_end(&results, &count));
    CHECK(count == 1 && results[0].kind == WEFT_WORK_COPY && results[0].device == device);
    free(results);
    begin(device, NULL);
    MIX(NULL, a, b);
    replay(end(device, NULL));
    OK(weft_timing_end(&results, &count));
    CHECK(count == 2 && strstr(results[0].name, "forward kernel ") && same_text(results[1].name, "graph"));
    free(results);
    FAILS(weft_timing_end(&results, &count), WEFT_MISMATCH, "has not begun");
    HOLDS(a, 84, 136);
}

TEST(work_that_cannot_be_timed_still_runs, GPU | DOUBLE) {
    weft_array *a = INTS(device, 1), *b = INTS(device, 3);
    OK(weft_timing_begin(WEFT_WORK_ALL, false));
    fake->refused_call = "cuEventCreate";
    fake->refusal = CU_ERROR_OUT_OF_MEMORY;
    MIX(NULL, a, b);
    FAILS(weft_timing_end(&(weft_timing *){NULL}, &(size_t){0}), WEFT_OUT_OF_MEMORY, "could not be timed");
    HOLDS(a, 6);
}

TEST(memory_without_an_array_is_freed_after_its_work, GPU) {
    weft_array_desc desc = {weft_type_scalar(WEFT_INT32), device, .shape = {2}};
    weft_array *source, *dest = zeros(device, 2);
    weft_foreign_memory memory = {0};
    FAILS(weft_memory_allocate(device, WEFT_MEMORY_HOST, 8, &memory.data), WEFT_MISMATCH, "no host memory");
    OK(weft_memory_allocate(device, WEFT_MEMORY_DEVICE, 8, &memory.data));
    OK(weft_array_wrap(&desc, &memory, &source));
    fill(source, 7);
    copy_on(NULL, dest, source);
    weft_array_release(source);
    OK(weft_memory_free(device, WEFT_MEMORY_DEVICE, memory.data, 8));
    HOLDS(dest, 7, 7);
}

TEST(a_launch_reaches_out_only_where_access_is_on, TWO_GPUS) {
    weft_array_desc desc = {weft_type_scalar(WEFT_INT32), gpu(1), .shape = {1}, .memory = WEFT_MEMORY_DEVICE};
    weft_array *a = INTS(device, 1), *far = create(desc);
    bool has_peer = weft_access_is_supported(WEFT_ACCESS_PEER, gpu(1), device);
    fill(far, 2);
    wait_for_all();
    weft_set_launches_reach_out(true);
    FAILS(try_mix(NULL, a, far), WEFT_MISMATCH, "it is on cuda:1");
    OK(weft_access_set_enabled(WEFT_ACCESS_PEER, gpu(1), device, has_peer));
    CHECK((try_mix(NULL, a, far) == WEFT_OK) == has_peer);
    HOLDS(a, has_peer ? 5 : 1);
    weft_set_launches_reach_out(false);
    FAILS(try_mix(NULL, a, far), WEFT_MISMATCH, "it is on cuda:1");
    OK(weft_access_set_enabled(WEFT_ACCESS_PEER, gpu(1), device, false));
}
