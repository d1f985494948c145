// The public calls that find devices, rename them and reach their contexts.
#include "backend/gpus.h"

#include "backend/greeting.h"
#include "backend/toolchain.h"
#include "weft/timing.h"

static const gpu_ops *gpus(void) { return gpu_backend()->gpus; }

// ---- Finding

weft_status gpus_start(void) {
    static atomic_bool has_greeted;
    if (!has_greeted && !atomic_exchange(&has_greeted, true)) {
        gpus()->start();
        greet();
    }
    return gpus()->start();
}

int gpu_count(void) { return gpus_start() == WEFT_OK ? gpus()->count() : 0; }

weft_status gpu_at(int ordinal, weft_device **out) {
    REQUIRE(out);
    *out = NULL;
    WEFT_TRY(gpus_start());
    if (ordinal < 0 || ordinal >= gpus()->count())
        return FAIL(WEFT_INVALID_ARGUMENT, "there is no GPU %d; the last is \"%s:%d\"", ordinal,
                    gpus()->alias, gpus()->count() - 1);
    *out = gpus()->at(ordinal);
    return WEFT_OK;
}

// Whether it has the form of "cuda", "cuda:1" or "cuda:1.0".
static bool is_gpu_alias(const char *alias) {
    size_t length = strlen(gpus()->alias);
    if (strncmp(alias, gpus()->alias, length) != 0) return false;
    const char *rest = alias + length;
    return !*rest || (rest[0] == ':' && rest[1] && !rest[1 + strspn(rest + 1, "0123456789.")]);
}

weft_status weft_device_get(const char *alias, weft_device **out) {
    REQUIRE(out);
    *out = NULL;
    if (alias ? same_text(alias, "cpu") : !gpu_count()) {
        *out = host_device();
        return WEFT_OK;
    }
    bool names_gpu = !alias || is_gpu_alias(alias);
    weft_status status = gpus_start();
    if (status != WEFT_OK && names_gpu)
        return FAIL(status, "cannot use device \"%s\": %s", alias, weft_last_error());
    if (status == WEFT_OK) status = gpus()->find(alias, out);
    if (status == WEFT_OK && !alias && gpus()->check_supported(*out) != WEFT_OK) *out = host_device();
    if (status == WEFT_OK || names_gpu) return status;
    return FAIL(WEFT_INVALID_ARGUMENT, "expected \"cpu\", \"%s\" or \"%s:N\" as a device, but found \"%s\"",
                gpus()->alias, gpus()->alias, alias);
}

weft_status weft_device_get_with_compiler(weft_device **out) {
    WEFT_TRY(weft_device_get(NULL, out));
    if (!device_is_gpu(*out) || has_toolchain((*out)->info.arch)) return WEFT_OK;
    warn("the default device is the CPU, and not %s: %s", (*out)->info.alias, weft_last_error());
    *out = host_device();
    return WEFT_OK;
}

const weft_device_info *weft_device_describe(const weft_device *device) {
    return device ? &device->info : NULL;
}

weft_status require_gpu(weft_device **device, const char *what) {
    if (!*device) WEFT_TRY(weft_device_get(NULL, device));
    if (device_is_host(*device))
        return FAIL(WEFT_MISMATCH, "expected a %s device, since the CPU has no %s", gpu_backend()->name,
                    what);
    return (*device)->backend->gpus->open(*device, NULL);
}

// ---- Names

weft_status weft_device_set_alias(weft_device *device, const char *alias) {
    REQUIRE(device);
    REQUIRE(alias);
    if (device_is_host(device)) return FAIL(WEFT_MISMATCH, "the CPU cannot be given an alias");
    return device->backend->gpus->set_alias(device, alias);
}

weft_status weft_device_remove_alias(const char *alias) {
    REQUIRE(alias);
    if (gpus_start() != WEFT_OK)
        return FAIL(WEFT_MISMATCH, "no %s device has the alias \"%s\"", gpu_backend()->name, alias);
    return gpus()->remove_alias(alias);
}

// ---- Contexts

weft_status weft_device_from_context(void *context, weft_device **out) {
    REQUIRE(out);
    *out = NULL;
    WEFT_TRY(gpus_start());
    return gpus()->find_context(context, out);
}

bool weft_device_has_context(const weft_device *device) {
    return device && !device_is_host(device) && device->backend->gpus->is_open(device);
}

weft_status weft_device_context(weft_device *device, void **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(device);
    return device_is_host(device) ? WEFT_OK : device->backend->gpus->open(device, out);
}

weft_status weft_device_make_current(weft_device *device) {
    REQUIRE(device);
    return device_is_host(device) ? WEFT_OK : device->backend->gpus->make_current(device);
}

void weft_set_context_restore(bool restore) { gpus()->set_context_restore(restore); }

weft_status weft_device_synchronize(weft_device *device) {
    return device && !device_has_streams(device) ? WEFT_OK : gpus()->synchronize(device);
}

weft_status weft_profiler_set_running(weft_device *device, bool running) {
    WEFT_TRY(require_gpu(&device, "CUDA profiler"));
    return device->backend->gpus->set_profiling(device, running);
}
