#include "harness.h"

void test_failed(const char *file, int line, const char *check) {
    fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, check, weft_last_error());
    _Exit(EXIT_FAILURE);
}

// The names of the library's own kernels start with an underscore.
static void check_loaded(weft_log_level level, const char *text) {
    (void)level;
    bool is_librarys = strstr(text, "loaded kernel '_") || strstr(text, "loaded program");
    if (is_librarys && !strstr(text, "from a bundle")) test_failed(__FILE__, __LINE__, text);
}

// With WEFT_TESTS_BUNDLE, it is a failure if the library launches code of its own that is not in that bundle.
static void require_bundled_libraries(void) {
    static weft_module *bundle;
    if (bundle || !getenv("WEFT_TESTS_BUNDLE")) return;
    OK(weft_bundle_load(getenv("WEFT_TESTS_BUNDLE"), &bundle));
    weft_set_log_level(WEFT_LOG_DEBUG);
    weft_set_log_hook(check_loaded);
}

weft_device *the_cpu(void) {
    weft_device *device;
    OK(weft_device_get("cpu", &device));
    return device;
}

void on_each_device(void (*test)(weft_device *device)) {
    require_bundled_libraries();
    const char *needs_gpu = getenv("WEFT_TESTS_NEED_GPU");
    CHECK(weft_cuda_device_count() || !needs_gpu || !*needs_gpu);
    for (int gpu = 0; gpu <= (weft_cuda_device_count() > 0); gpu++) {
        weft_device *device;
        OK(weft_device_get(gpu ? "cuda:0" : "cpu", &device));
        test(device);
        CHECK(weft_get_statistics().live_array_bytes == 0);
    }
}

weft_array *make_array(weft_device *device, const char *type_name, int64_t count, const void *data) {
    weft_array *array;
    const weft_type *type = weft_type_named(type_name);
    OK(weft_array_create(
        &(weft_array_desc){.type = type, .device = device, .shape = {count}, .requires_grad = true}, &array));
    if (data) OK(weft_array_write(array, data, (size_t)count * type->size_bytes));
    return array;
}

weft_kernel *make_kernel(const char *text) {
    char *whole;
    weft_module *module;
    weft_kernel *kernel;
    CHECK(asprintf(&whole, "import weft as wp\n%s", text) > 0);
    OK(weft_module_parse("test.py", whole, &module));
    OK(weft_module_kernel(module, "k", &kernel));
    weft_module_release(module);
    free(whole);
    return kernel;
}
