// Devices and contexts.
#include "suite.h"

#include <regex.h>
#include <sys/wait.h>
#include <unistd.h>

static weft_device *device_named(const char *alias) {
    weft_device *device;
    OK(weft_device_get(alias, &device));
    return device;
}

static weft_device *device_with(cu_handle context) {
    weft_device *device;
    OK(weft_device_from_context(context, &device));
    return device;
}

// It becomes the current one.
static cu_handle new_context(int ordinal) {
    cu_result (*create_context)(cu_handle *, unsigned, int) = driver_function("cuCtxCreate", 3020);
    cu_handle context;
    CU(cuInit, 0);
    CHECK(create_context(&context, 0, ordinal) == 0);
    return context;
}

static bool primary_is_active(int ordinal) {
    int is_active;
    CU(cuDevicePrimaryCtxGetState, ordinal, &(unsigned){0}, &is_active);
    return is_active;
}

static bool matches(const char *text, const char *pattern) {
    regex_t compiled;
    CHECK(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) == 0);
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

TEST(without_a_gpu_the_cpu_is_the_default_and_cuda_says_why, NEW_PROCESS) {
    if (fake) fake->gpu_count = 0;
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    CHECK(device_named(NULL) == the_cpu() && weft_cuda_device_count() == 0);
    FAILS(weft_device_get("cuda", &device), WEFT_UNAVAILABLE, "NVIDIA driver");
    HOLDS(INTS(NULL, 1, 2), 1, 2);
}

TEST(devices_report_their_properties, ANY_DEVICE) {
    enum { MAJOR = 75, MINOR = 76, UVA = 41, POOL = 115 };
    const weft_device_info *info = weft_device_describe(device);
    if (!info->is_cuda) {
        CHECK(!info->arch && !info->has_uva && !info->has_pool && !info->uuid && !info->pci_bus_id);
        return;
    }
    int major, minor, has_uva, has_pool;
    char name[256];
    CU(cuDeviceGetAttribute, &major, MAJOR, 0);
    CU(cuDeviceGetAttribute, &minor, MINOR, 0);
    CU(cuDeviceGetAttribute, &has_uva, UVA, 0);
    CU(cuDeviceGetAttribute, &has_pool, POOL, 0);
    CU(cuDeviceGetName, name, sizeof name, 0);
    CHECK(same_text(info->alias, "cuda:0") && same_text(info->name, name) && info->ordinal == 0);
    CHECK(info->arch == 10 * major + minor && info->has_uva == has_uva && info->has_pool == has_pool);
}

TEST(uuid_and_pci_id_have_the_usual_form, GPU) {
    const weft_device_info *info = weft_device_describe(device);
    CHECK(matches(info->uuid, "^GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"));
    CHECK(matches(info->pci_bus_id, "^[0-9A-F]{8}:[0-9A-F]{2}:[0-9A-F]{2}$"));
    CHECK(!fake || same_text(info->uuid, "GPU-00112233-4455-6677-8899-aabbccddeeff"));
    CHECK(!fake || same_text(info->pci_bus_id, "00000000:AB:00"));
}

TEST(ordinals_out_of_range_are_refused, GPU) {
    char alias[32];
    snprintf(alias, sizeof alias, "cuda:%d", weft_cuda_device_count());
    FAILS(weft_device_get(alias, &device), WEFT_INVALID_ARGUMENT, "the last is");
    FAILS(weft_cuda_device(weft_cuda_device_count(), &device), WEFT_INVALID_ARGUMENT, "the last is");
    FAILS(weft_cuda_device(-1, &device), WEFT_INVALID_ARGUMENT, "no GPU -1");
}

TEST(reading_memory_figures_leaves_no_context, GPU | NEW_PROCESS) {
    size_t total_bytes = 1, free_bytes = 1;
    OK(weft_device_memory(the_cpu(), &total_bytes, &free_bytes));
    CHECK(!total_bytes && !free_bytes);
    OK(weft_device_memory(gpu(0), &total_bytes, NULL));
    OK(weft_device_memory(gpu(0), NULL, &free_bytes));
    CHECK(free_bytes > 0 && free_bytes <= total_bytes);
    CHECK(!weft_device_has_context(gpu(0)) && !primary_is_active(0) && !current_context());
}

TEST(the_primary_context_is_retained_once_on_first_use, GPU | NEW_PROCESS) {
    device = gpu(0);
    wait_for_all();
    CHECK(!primary_is_active(0));
    CHECK(handle_of(stream_of(device)) && primary_is_active(0) && !current_context());
    CHECK(device_with(context_of(device)) == device);
    if (!fake) return;
    HOLDS(zeros(device, 1), 0);
    wait_for_all();
    CU(cuDevicePrimaryCtxRelease, 0);
    CHECK(!primary_is_active(0) && !primary_is_active(1));
}

TEST(the_default_device_is_the_first_gpu, GPU | NEW_PROCESS) {
    CHECK(device_named(NULL) == gpu(0) && device_named("cuda") == gpu(0) && !current_context());
}

TEST(the_default_device_is_that_of_the_context_at_the_start, GPU | NEW_PROCESS) {
    cu_handle context = new_context(0);
    device = device_named(NULL);
    CHECK(device != gpu(0) && context_of(device) == context && current_context() == context);
    CU(cuCtxSetCurrent, NULL);
    CHECK(device_named("cuda") == device);
}

TEST(plain_cuda_follows_the_current_context, GPU | NEW_PROCESS) {
    weft_device *last = gpu(weft_cuda_device_count() - 1);
    cu_handle context = new_context(0);
    CHECK(context_of(device_named("cuda")) == context);
    OK(weft_device_make_current(last));
    CHECK(device_named("cuda") == last && device_named(NULL) == gpu(0));
}

TEST(other_contexts_become_devices_of_their_own, GPU | NEW_PROCESS) {
    cu_handle primary;
    device = gpu(0);
    CU(cuDevicePrimaryCtxRetain, &primary, 0);
    CHECK(device_with(primary) == device);
    weft_device *first = device_with(new_context(0)), *second = device_with(new_context(0));
    CHECK(first == device_named("cuda:0.0") && second == device_named("cuda:0.1"));
    CHECK(!weft_device_describe(first)->is_primary && device_with(NULL) == second);
    weft_array *a = INTS(first, 1, 2), *b = zeros(device, 2);
    MIX(NULL, a, INTS(first, 5, 5));
    copy_on(NULL, b, a);
    HOLDS(b, 8, 11);
}

TEST(aliases_rename_contexts, GPU | NEW_PROCESS) {
    device = gpu(0);
    weft_device *other = device_with(new_context(0));
    OK(weft_device_set_alias(other, "side"));
    OK(weft_device_set_alias(other, "side"));
    FAILS(weft_device_set_alias(device, "side"), WEFT_MISMATCH, "another device");
    OK(weft_device_set_alias(other, "again"));
    CHECK(device_named("again") == other && weft_device_get("side", &device) != WEFT_OK);
    FAILS(weft_device_remove_alias("side"), WEFT_MISMATCH, "side");
    FAILS(weft_device_remove_alias("cpu"), WEFT_MISMATCH, "cpu");
    OK(weft_device_remove_alias("again"));
    CHECK(same_text(weft_device_describe(other)->alias, "cuda:0.0"));
}

TEST(work_runs_in_its_own_context_and_can_restore_the_earlier, GPU | NEW_PROCESS) {
    device = gpu(0);
    cu_handle other = new_context(0);
    for (int restores = 0; restores < 2; restores++) {
        weft_set_context_restore(restores);
        CU(cuCtxSetCurrent, other);
        weft_array *a = INTS(device, 1, 2), *b = zeros(device, 2);
        CU(cuCtxSetCurrent, other);
        fill(b, 4);
        CU(cuCtxSetCurrent, other);
        MIX(NULL, a, b);
        CHECK(current_context() == (restores ? other : context_of(device)));
        HOLDS(a, 7, 10);
    }
}

TEST(releases_and_waits_keep_the_current_context, GPU) {
    weft_array *a = zeros(device, 2);
    create((weft_array_desc){.device = the_cpu(), .shape = {2}, .memory = WEFT_MEMORY_PINNED});
    begin(device, NULL);
    fill(a, 1);
    replay(end(device, NULL));
    new_stream(device, true);
    CU(cuCtxSetCurrent, NULL);
    drop_all();
    wait_for_all();
    CHECK(!current_context());
}

TEST(an_argument_on_another_device_is_an_error, GPU) {
    FAILS(try_mix(NULL, zeros(device, 1), zeros(the_cpu(), 1)), WEFT_MISMATCH,
          "kernel 'k', argument 'b': expected an array on cuda:0");
    CHECK(strstr(weft_last_error(), "on cpu"));
    if (weft_cuda_device_count() < 2) return;
    bool is_enabled;
    FAILS(try_mix(NULL, zeros(device, 1), zeros(gpu(1), 1)), WEFT_MISMATCH, "on cuda:1");
    OK(weft_access_is_enabled(WEFT_ACCESS_PEER, gpu(1), device, &is_enabled));
    CHECK(!is_enabled);
}

TEST(a_forked_child_is_told_why_it_cannot_use_cuda, GPU) {
    weft_array *a = zeros(device, 1);
    new_stream(device, true);
    pid_t child = fork();
    if (child == 0) {
        FAILS(weft_array_fill(a, NULL), WEFT_UNAVAILABLE, "forked child");
        HOLDS(INTS(the_cpu(), 3), 3);
        drop_all();
        _Exit(0);
    }
    int result = 1;
    CHECK(waitpid(child, &result, 0) == child && result == 0);
}

TEST(objects_may_be_alive_at_exit, GPU | NEW_PROCESS | SILENCE) {
    device = gpu(0);
    weft_array *a = zeros(device, 2), *b = INTS(device, 1, 2);
    begin(device, NULL);
    MIX(NULL, a, b);
    OK(weft_graph_launch(end(device, NULL), NULL));
    OK(weft_stream_record(stream_of(device), new_event(device, true), false));
    begin(device, new_stream(device, false));
    drop(b);
}
