// Settings and figures of the whole process.
#ifndef WEFT_CONFIG_H
#define WEFT_CONFIG_H

#include "weft/status.h"

WEFT_API const char *weft_version(void);

// Moves the kernel cache. NULL restores the default: $WEFT_CACHE_PATH, else weft/ in the user's cache folder.
WEFT_CHECKED weft_status weft_cache_set_path(const char *path);

// While it is off, kernels are built anew, and nothing is stored.
WEFT_API void weft_cache_set_enabled(bool enabled);

// The folder of the kernel cache. The text is valid until the calling thread asks again.
WEFT_API const char *weft_cache_path(void);

// Deletes the cache's entries, and no other file of its folder. Kernels that are loaded keep working.
WEFT_CHECKED weft_status weft_cache_clear(void);

typedef struct weft_cache_usage {
    int64_t entry_count, size_bytes;
    int64_t limit_bytes; // $WEFT_CACHE_LIMIT MiB, or 1 GiB. To stay under it, the entries unused longest go.
} weft_cache_usage;

WEFT_CHECKED weft_status weft_cache_measure(weft_cache_usage *out);

// Whether `name` is one of Warp's options that say how to build or launch a kernel, but not what it computes.
// Weft accepts these, and does without them.
WEFT_API bool weft_option_is_hint(const char *name);

// Adds a folder in which to look for NVRTC, cuBLAS and OpenBLAS, before the system's own.
WEFT_CHECKED weft_status weft_add_library_path(const char *folder);

// The C compiler that builds CPU kernels, valid until the calling thread asks again. NULL, with an error
// text, if there is none.
WEFT_API const char *weft_cpu_compiler(void);

// 13000 for NVRTC 13.0; 0 without NVRTC.
WEFT_API int weft_cuda_compiler_version(void);
// Lists the architectures that NVRTC builds for, in ascending order, and returns how many there are.
enum { WEFT_MAX_CUDA_ARCHS = 256 };
WEFT_API int weft_cuda_compiler_archs(int out[WEFT_MAX_CUDA_ARCHS]);

// Loops that the host drives for as long as the data says (a solve, and a `while` of a graph) call `hook`
// about every 50 ms, on the thread that waits for them. A failure ends the call with that status. NULL for
// none.
typedef weft_status weft_interrupt_hook(void);
WEFT_API void weft_set_interrupt_hook(weft_interrupt_hook *hook);

typedef struct weft_statistics {
    int64_t live_array_bytes; // array memory that Weft has allocated and not freed, on all devices
    int64_t kernels_compiled; // runs of the C compiler and of NVRTC
    int64_t cache_hits;
} weft_statistics;

WEFT_API weft_statistics weft_get_statistics(void);

#endif
