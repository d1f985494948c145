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
typedef struct nvrtc {
    char path[PATH_MAX]; // empty until found
    atomic_int version;  // as cuda_compiler_version gives it; 0 until asked
    bool is_loaded;
#define X(name, parameters) int(*name) parameters;
    NVRTC_FUNCTIONS(X)
#undef X
} nvrtc;

// ---- Finding

// For a GPU of that architecture, or with 0 for those of this machine.
static weft_status find(int arch, nvrtc **out) {
    static nvrtc for_12, for_13;
    int major = cuda_newest_usable_major(arch);
    nvrtc *found = *out = major == 12 ? &for_12 : &for_13;
    pthread_mutex_lock(&lock);
    bool is_found =
        *found->path || cuda_find_library("WEFT_NVRTC", "libnvrtc", "nvrtcVersion", major, found->path);
    if (!is_found) *found->path = 0;
    pthread_mutex_unlock(&lock);
    if (is_found) return WEFT_OK;
    return FAIL(
        WEFT_UNAVAILABLE,
        "CUDA kernels are built with NVRTC, and libnvrtc.so.%d was not found; install the CUDA %d toolkit or "
        "`pip install 'weft-lang[cu%d]'`, or give the library's path in WEFT_NVRTC",
        major, major, major);
}

// NVRTC opens its builtins by name alone, and does not look beside itself.
static void preload_builtins(const nvrtc *n) {
    int major = 0, minor = 0;
    const char *slash = strrchr(n->path, '/');
    char path[PATH_MAX + 64];
    if (!slash || n->nvrtcVersion(&major, &minor) != 0) return;
    snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - n->path), n->path, major,
             minor);
    dlopen(path, RTLD_LAZY);
}

static weft_status load_locked(nvrtc *n) {
    if (n->is_loaded) return WEFT_OK;
    void *library = dlopen(n->path, RTLD_LAZY);
    if (!library) return FAIL(WEFT_UNAVAILABLE, "cannot load NVRTC (%s); install it again", dlerror());
#define X(name, parameters)                                                                                  \
    n->name = (int(*) parameters)dlsym(library, #name);                                                      \
    if (!n->name) return FAIL(WEFT_UNAVAILABLE, "%s lacks %s; install NVRTC 12 or newer", n->path, #name);
    NVRTC_FUNCTIONS(X)
#undef X
    preload_builtins(n);
    n->is_loaded = true;
    return WEFT_OK;
}

static weft_status load(nvrtc *n) {
    pthread_mutex_lock(&lock);
    weft_status status = load_locked(n);
    pthread_mutex_unlock(&lock);
    return status;
}

static weft_status cuda_identify(int arch, digest *toolchain) {
    nvrtc *n;
    WEFT_TRY(cuda_check_arch(arch));
    WEFT_TRY(find(arch, &n));
    file_identify(n->path, toolchain);
    return WEFT_OK;
}

// ---- Describing

// The name of the builtins beside the library has its version, unless several versions share the folder.
static int version_of_builtins(const nvrtc *n) {
    static const char prefix[] = "libnvrtc-builtins.so.";
    char path[PATH_MAX];
    const char *slash = strrchr(n->path, '/');
    snprintf(path, sizeof path, "%.*s", slash ? (int)(slash - n->path) : 0, n->path);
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

static int version_for(int arch) {
    nvrtc *n;
    if (find(arch, &n) != WEFT_OK) return 0;
    int version = n->version ? n->version : version_of_builtins(n), major = 0, minor = 0;
    if (!version && load(n) == WEFT_OK) n->nvrtcVersion(&major, &minor);
    n->version = version ? version : 1000 * major + 10 * minor;
    return n->version;
}

int cuda_compiler_version(void) { return version_for(0); }

bool cuda_compiles_conditions(int arch) { return version_for(arch) >= 12030; }

static int list_archs(nvrtc *n, int out[WEFT_MAX_CUDA_ARCHS]) {
    int count = 0;
    bool has_list = load(n) == WEFT_OK && n->nvrtcGetNumSupportedArchs(&count) == 0 &&
                    count <= WEFT_MAX_CUDA_ARCHS && n->nvrtcGetSupportedArchs(out) == 0;
    return has_list ? count : 0;
}

int cuda_compiler_archs(int out[WEFT_MAX_CUDA_ARCHS]) {
    nvrtc *n;
    return out && find(0, &n) == WEFT_OK ? list_archs(n, out) : 0;
}

// ---- Building

// The newest architecture that NVRTC knows and that is no newer than `arch`; 0 if there is none.
static int nearest_arch(nvrtc *n, int arch) {
    int known[WEFT_MAX_CUDA_ARCHS], count = list_archs(n, known), nearest = 0;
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

static weft_status explain(const nvrtc *n, const char *log) {
    if (strstr(log, "parameter space overflowed"))
        return FAIL(WEFT_UNAVAILABLE,
                    "the kernel's arguments take more than the 4,096 bytes that %s allows; install NVRTC "
                    "12.1 or newer, or pass fewer arrays",
                    n->path);
    return FAIL(WEFT_COMPILE_ERROR, "NVRTC could not build the generated code:\n%.2000s", log);
}

// A portable architecture, and a GPU that is newer than NVRTC, get PTX, which the driver finishes.
static weft_status cuda_compile(int arch, const char *source, blob *out) {
    nvrtc *n;
    WEFT_TRY(find(arch, &n));
    WEFT_TRY(load(n));
    int nearest = nearest_arch(n, arch % ARCH_PORTABLE), major = 0, minor = 0;
    if (!nearest)
        return FAIL(WEFT_UNAVAILABLE,
                    "%s cannot build for sm_%d; install NVRTC 12 for this GPU, as `pip install "
                    "'weft-lang[cu12]'` does",
                    n->path, arch % ARCH_PORTABLE);
    char arch_option[32];
    snprintf(arch_option, sizeof arch_option, "-arch=%s_%d", nearest == arch ? "sm" : "compute", nearest);
    enum { HUGE_SOURCE_BYTES = 2 << 20 };
    // The IR decides what is fused. A generic lambda in a snippet has no other way to be device code.
    const char *options[9] = {arch_option, "--std=c++17", "--fmad=false", "-w", "-default-device"};
    int option_count = 5;
    n->nvrtcVersion(&major, &minor);
    if (100 * major + minor >= 1204) options[option_count++] = "--modify-stack-limit=false"; // of the process
    if (100 * major + minor >= 1204) options[option_count++] = "--minimal"; // fewer declarations to read
    if (major >= 13) options[option_count++] = "--no-cache";                // Weft has its own
    if (100 * major + minor >= 1209 && strlen(source) > HUGE_SOURCE_BYTES &&
        strstr(source, SPLIT_SOURCE_MARK))
        options[option_count++] = "--Ofast-compile=mid";

    void *program = NULL;
    if (n->nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL) != 0) return OUT_OF_MEMORY();
    weft_status status;
    if (n->nvrtcCompileProgram(program, option_count, options) == 0) {
        status = nearest == arch ? fetch(program, n->nvrtcGetCUBINSize, n->nvrtcGetCUBIN, out)
                                 : fetch(program, n->nvrtcGetPTXSize, n->nvrtcGetPTX, out);
    } else {
        blob log = {0};
        status = fetch(program, n->nvrtcGetProgramLogSize, n->nvrtcGetProgramLog, &log);
        if (status == WEFT_OK) status = explain(n, log.data);
        free(log.data);
    }
    n->nvrtcDestroyProgram(&program);
    return status;
}

static const char *const *basic_programs(int arch) {
    static const char *const files[] = {"condition.cu", "copy.cu",  "transpose.cu",
                                        "fill.cu",      "spans.cu", NULL};
    return cuda_compiles_conditions(arch) ? files : files + 1;
}

const toolchain_ops cuda_toolchain = {
    .describe = cuda_describe,
    .identify = cuda_identify,
    .compile = cuda_compile,
    .rank = cuda_rank,
    .basic_programs = basic_programs,
};
