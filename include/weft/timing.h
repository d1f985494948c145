// Timing of single launches, copies and fills, and control of an attached profiler.
#ifndef WEFT_TIMING_H
#define WEFT_TIMING_H

#include "weft/device.h"

typedef enum weft_work_kind {
    WEFT_WORK_KERNEL = 1,
    WEFT_WORK_BUILTIN = 2, // Weft's own kernels, with strided copies and fills that are not a memset
    WEFT_WORK_COPY = 4,
    WEFT_WORK_MEMSET = 8,
    WEFT_WORK_GRAPH = 16,
    WEFT_WORK_ALL = 31,
} weft_work_kind;

// Opens a scope that times the work of all threads whose kind is among the bits of `kinds`. Scopes nest, and
// only the innermost takes results. Work that is being captured is left out.
WEFT_CHECKED weft_status weft_timing_begin(unsigned kinds, bool includes_cpu);

typedef struct weft_timing {
    weft_device *device;
    const char *name; // "forward kernel scale", "memcpy HtoD", ...
    weft_work_kind kind;
    float milliseconds;
} weft_timing;

// Closes the innermost scope, also on failure, and waits for its work. The results are in the order of issue.
// Pass `*out` to free(), which frees the names too.
WEFT_CHECKED weft_status weft_timing_end(weft_timing **out, size_t *out_count);

// Starts or stops the collection of a profiler such as Nsight, for the context of a CUDA device.
WEFT_CHECKED weft_status weft_profiler_set_running(weft_device *device, bool running);

#endif
