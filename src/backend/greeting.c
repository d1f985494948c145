// The description of the system, and the warnings about it at start-up.
#include "backend/greeting.h"

#include "backend/gpus.h"
#include "weft/config.h"
#include "weft/memory.h"

#include <stdio.h>

static atomic_bool is_quiet;

void weft_set_quiet(bool quiet) { is_quiet = quiet; }

// For an ordinal below the count.
static weft_device *nth_gpu(int ordinal) {
    weft_device *device;
    return gpu_at(ordinal, &device) == WEFT_OK ? device : NULL;
}

static void write_versions(FILE *out) {
    fprintf(out, "Weft %s", weft_version());
    if (gpus_start() != WEFT_OK) {
        fprintf(out, "\n  no CUDA: %s", weft_last_error());
        return;
    }
    int driver = weft_cuda_driver_version(), compiler = weft_cuda_compiler_version();
    fprintf(out, "\n  CUDA: driver %d.%d, ", driver / 1000, driver % 1000 / 10);
    if (compiler)
        fprintf(out, "NVRTC %d.%d", compiler / 1000, compiler % 1000 / 10);
    else
        fputs("no NVRTC", out);
}

static const char *describe_pool(const weft_device *device) {
    if (weft_pool_is_enabled(device)) return "enabled";
    return device->info.has_pool ? "supported" : "unsupported";
}

static void write_gpu(FILE *out, weft_device *device) {
    const weft_device_info *info = &device->info;
    size_t total_bytes;
    fprintf(out, "\n  %s: %s", info->alias, info->name);
    if (weft_device_memory(device, &total_bytes, NULL) == WEFT_OK)
        fprintf(out, ", %.0f GiB", (double)total_bytes / (1 << 30));
    fprintf(out, ", sm_%d, pool %s", info->arch, describe_pool(device));
    if (!info->is_primary) fprintf(out, ", another context of GPU %d", info->ordinal);
}

static bool reaches(int peer, int target) {
    return weft_access_is_supported(WEFT_ACCESS_PEER, nth_gpu(target), nth_gpu(peer));
}

static void write_peer_access(FILE *out, int count) {
    int pairs = 0;
    for (int i = 0; i < count * count; i++) pairs += i / count != i % count && reaches(i / count, i % count);
    bool is_partial = pairs && pairs < count * (count - 1);
    const char *uniform = pairs ? "full" : "absent";
    fprintf(out, "\n  peer access: %s", is_partial ? "partial" : uniform);
    for (int peer = 0; is_partial && peer < count; peer++) {
        fprintf(out, "\n    GPU %d reaches", peer);
        for (int target = 0; target < count; target++) {
            if (reaches(peer, target))
                fprintf(out, " %2d", target);
            else
                fputs("  -", out);
        }
    }
}

weft_status weft_describe_system(char **out) {
    REQUIRE(out);
    *out = NULL;
    size_t size_bytes;
    FILE *text = open_memstream(out, &size_bytes);
    if (!text) return OUT_OF_MEMORY();
    write_versions(text);
    const weft_device_info *cpu = &host_device()->info;
    fprintf(text, "\n  cpu: %s, %d thread%s", cpu->name, cpu->processor_count,
            cpu->processor_count == 1 ? "" : "s");
    int count = gpu_count();
    for (int i = 0; i < count; i++) write_gpu(text, nth_gpu(i));
    weft_device *preferred;
    if (count && weft_device_get(NULL, &preferred) == WEFT_OK && !preferred->info.is_primary)
        write_gpu(text, preferred);
    if (count > 1) write_peer_access(text, count);
    fprintf(text, "\n  kernel cache: %s", weft_cache_path());
    return fclose(text) == 0 && *out ? WEFT_OK : OUT_OF_MEMORY();
}

// `flag` is the offset of a bool in weft_device_info.
static void warn_of_gpus_without(size_t flag, const char *feature, const char *consequence) {
    char names[ERROR_TEXT_BYTES / 2];
    size_t used = 0;
    for (int i = 0; i < gpu_count() && used < sizeof names; i++) {
        const weft_device_info *info = &nth_gpu(i)->info;
        if (!*(const bool *)((const char *)info + flag))
            used +=
                (size_t)snprintf(names + used, sizeof names - used, "%s%s", used ? ", " : "", info->alias);
    }
    if (used) warn("there is no %s on %s, so %s", feature, names, consequence);
}

bool may_chat(void) { return !is_quiet && !environment_number("WEFT_QUIET", 0) && is_logged(WEFT_LOG_INFO); }

void greet(void) {
    char *text;
    if (may_chat() && weft_describe_system(&text) == WEFT_OK) {
        log_message(WEFT_LOG_INFO, "%s", text);
        free(text);
    }
    if (!gpu_count()) return;
    warn_of_gpus_without(offsetof(weft_device_info, has_uva), "unified addressing",
                         "copies between devices may fail");
    warn_of_gpus_without(offsetof(weft_device_info, has_pool), "memory pool",
                         "allocating and freeing wait for the GPU");
    for (int i = 0; i < gpu_count(); i++) {
        if (gpu_backend()->gpus->check_supported(nth_gpu(i)) != WEFT_OK)
            warn("%s cannot run kernels: %s", nth_gpu(i)->info.alias, weft_last_error());
    }
    // Machine code runs on any driver of its major version.
    int driver = weft_cuda_driver_version() / 1000, compiler = weft_cuda_compiler_version() / 1000;
    if (compiler > driver)
        warn("the driver is for CUDA %d, and cannot load what NVRTC %d builds; update the driver, or "
             "`pip install 'weft-lang[cu%d]'`",
             driver, compiler, driver);
}
