// Finds NVRTC, and builds CUDA source with it.
//
// The library is found as a file first, so that a cache hit can identify it without loading it.
#include "backend/cuda/cuda.h"
#include "base/libraries.h"
#include "weft/config.h"

#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define NVRTC_FUNCTIONS(X)                                                                                   \
    X(nvrtcCreateProgram, (void **program, const char *source, const char *name, int header_count,           \
                           const char *const *headers, const char *const *header_names))                     \
    X(nvrtcDestroyProgram, (void **program))                                                                 \
    X(nvrtcCompileProgram, (void *program, int option_count, const char *const *options))                    \
    X(nvrtcGetProgramLogSize, (void *program, size_t *bytes))                                                \
    X(nvrtcGetProgramLog, (void *program, char *log))                                                        \
    X(nvrtcGetCUBINSize, (void *program, size_t *bytes))                                                     \
    X(nvrtcGetCUBIN, (void *program, char *cubin))                                                           \
    X(nvrtcGetPTXSize, (void *program, size_t *bytes))                                                       \
    X(nvrtcGetPTX, (void *program, char *ptx))                                                               \
    X(nvrtcGetNumSupportedArchs, (int *count))                                                               \
    X(nvrtcGetSupportedArchs, (int *archs))                                                                  \
    X(nvrtcVersion, (int *major, int *minor))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    char path[PATH_MAX]; // empty until found
    bool is_loaded;
#define X(name, parameters) int(*name) parameters;
    NVRTC_FUNCTIONS(X)
#undef X
} nvrtc;

// ---- Finding

static weft_status find(void) {
    static const library_search search = {
        "WEFT_NVRTC", {"libnvrtc.so.13", "libnvrtc.so.12"}, "nvrtcVersion", true};
    if (*nvrtc.path || shared_library_find(&search, nvrtc.path)) return WEFT_OK;
    *nvrtc.path = 0;
    return FAIL(WEFT_UNAVAILABLE,
                "CUDA kernels are built with NVRTC, and libnvrtc.so.12 or .13 was not found; install the "
                "CUDA toolkit or "
                "`pip install nvidia-cuda-nvrtc`, or give the library's path in WEFT_NVRTC");
}

// NVRTC opens its builtins by name alone, and does not look beside itself.
static void preload_builtins(void) {
    int major = 0, minor = 0;
    const char *slash = strrchr(nvrtc.path, '/');
    char path[PATH_MAX + 64];
    if (!slash || nvrtc.nvrtcVersion(&major, &minor) != 0) return;
    snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - nvrtc.path), nvrtc.path,
             major, minor);
    dlopen(path, RTLD_LAZY);
}

static weft_status load(void) {
    if (nvrtc.is_loaded) return WEFT_OK;
    WEFT_TRY(find());
    void *library = dlopen(nvrtc.path, RTLD_LAZY);
    if (!library) return FAIL(WEFT_UNAVAILABLE, "cannot load NVRTC (%s); install it again", dlerror());
#define X(name, parameters)                                                                                  \
    nvrtc.name = (int(*) parameters)dlsym(library, #name);                                                   \
    if (!nvrtc.name)                                                                                         \
        return FAIL(WEFT_UNAVAILABLE, "%s lacks %s; install NVRTC 12 or newer", nvrtc.path, #name);
    NVRTC_FUNCTIONS(X)
#undef X
    preload_builtins();
    nvrtc.is_loaded = true;
    return WEFT_OK;
}

static weft_status locked(weft_status (*action)(void)) {
    pthread_mutex_lock(&lock);
    weft_status status = action();
    pthread_mutex_unlock(&lock);
    return status;
}

// GPUs that are not listed have at least the default.
static int shared_kibibytes(int arch) {
    switch (arch) {
    case 70: return 96;
    case 80:
    case 87: return 163;
    case 90:
    case 100:
    case 101:
    case 103:
    case 110: return 227;
    default: break;
    }
    if (arch < 70) return 48;
    return arch < 80 ? 64 : 99;
}

static code_target cuda_describe(int arch) {
    code_target target = {.kind = TARGET_CUDA,
                          .arch = arch,
                          .is_gpu = true,
                          .block_memory_bytes = (int64_t)shared_kibibytes(arch) * 1024,
                          .lacks_local_atomics = true,
                          .has_fma = true};
    snprintf(target.name, sizeof target.name, "sm_%d", arch);
    return target;
}

static weft_status cuda_identify(digest *toolchain) {
    WEFT_TRY(locked(find));
    file_identify(nvrtc.path, toolchain);
    return WEFT_OK;
}

// ---- Describing

// The name of the builtins beside the library has its version, unless several versions share the folder.
static int version_of_builtins(void) {
    static const char prefix[] = "libnvrtc-builtins.so.";
    char path[PATH_MAX];
    const char *slash = strrchr(nvrtc.path, '/');
    snprintf(path, sizeof path, "%.*s", slash ? (int)(slash - nvrtc.path) : 0, nvrtc.path);
    DIR *folder = opendir(path);
    int version = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (strncmp(entry->d_name, prefix, sizeof prefix - 1) != 0) continue;
        char *end;
        long major = strtol(entry->d_name + sizeof prefix - 1, &end, 10);
        if (*end != '.') continue;
        int found = (int)(1000 * major + 10 * strtol(end + 1, NULL, 10));
        version = !version || version == found ? found : -1;
    }
    if (folder) closedir(folder);
    return version > 0 ? version : 0;
}

int cuda_compiler_version(void) {
    if (locked(find) != WEFT_OK) return 0;
    int version = version_of_builtins(), major = 0, minor = 0;
    if (!version && locked(load) == WEFT_OK) nvrtc.nvrtcVersion(&major, &minor);
    return version ? version : 1000 * major + 10 * minor;
}

int cuda_compiler_archs(int out[WEFT_MAX_CUDA_ARCHS]) {
    int count = 0;
    bool has_list = out && locked(load) == WEFT_OK && nvrtc.nvrtcGetNumSupportedArchs(&count) == 0 &&
                    count <= WEFT_MAX_CUDA_ARCHS && nvrtc.nvrtcGetSupportedArchs(out) == 0;
    return has_list ? count : 0;
}

// ---- Building

// The newest architecture that NVRTC knows and that is no newer than `arch`; 0 if there is none.
static int nearest_arch(int arch) {
    int known[WEFT_MAX_CUDA_ARCHS], count = cuda_compiler_archs(known), nearest = 0;
    for (int i = 0; i < count; i++) nearest = known[i] <= arch && known[i] > nearest ? known[i] : nearest;
    return nearest;
}

static weft_status fetch(void *program, int (*get_size)(void *, size_t *), int (*get)(void *, char *),
                         blob *out) {
    if (get_size(program, &out->size_bytes) != 0) return FAIL(WEFT_INTERNAL, "NVRTC withheld its output");
    out->data = calloc(1, out->size_bytes + 1);
    if (!out->data) return OUT_OF_MEMORY();
    get(program, out->data);
    return WEFT_OK;
}

// A GPU that is newer than NVRTC gets PTX, which the driver finishes.
static weft_status cuda_compile(int arch, const char *source, blob *out) {
    WEFT_TRY(locked(load));
    int nearest = nearest_arch(arch), major = 0, minor = 0;
    if (!nearest)
        return FAIL(WEFT_UNAVAILABLE, "%s cannot build for sm_%d; install an older NVRTC for this GPU",
                    nvrtc.path, arch);
    char arch_option[32];
    snprintf(arch_option, sizeof arch_option, "-arch=%s_%d", nearest == arch ? "sm" : "compute", nearest);
    enum { HUGE_SOURCE_BYTES = 2 << 20 };
    // The IR decides what is fused. A generic lambda in a snippet has no other way to be device code.
    const char *options[9] = {arch_option, "--std=c++17", "--fmad=false", "-w", "-default-device"};
    int option_count = 5;
    nvrtc.nvrtcVersion(&major, &minor);
    if (100 * major + minor >= 1204) options[option_count++] = "--modify-stack-limit=false"; // of the process
    if (100 * major + minor >= 1204) options[option_count++] = "--minimal"; // fewer declarations to read
    if (major >= 13) options[option_count++] = "--no-cache";                // Weft has its own
    if (100 * major + minor >= 1209 && strlen(source) > HUGE_SOURCE_BYTES)
        options[option_count++] = "--Ofast-compile=mid";

    void *program = NULL;
    if (nvrtc.nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL) != 0) return OUT_OF_MEMORY();
    weft_status status;
    if (nvrtc.nvrtcCompileProgram(program, option_count, options) == 0) {
        status = nearest == arch ? fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, out)
                                 : fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX, out);
    } else {
        blob log = {0};
        status = fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, &log);
        if (status == WEFT_OK)
            status = FAIL(WEFT_COMPILE_ERROR, "NVRTC could not build the generated code:\n%.2000s", log.data);
        free(log.data);
    }
    nvrtc.nvrtcDestroyProgram(&program);
    return status;
}

static const char *const basic_programs[] = {"copy.cu", "transpose.cu", "fill.cu", "condition.cu", NULL};

const toolchain_ops cuda_toolchain = {
    .describe = cuda_describe,
    .identify = cuda_identify,
    .compile = cuda_compile,
    .basic_programs = basic_programs,
};
