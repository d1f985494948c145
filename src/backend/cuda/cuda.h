// The parts of the CUDA back end.
#ifndef WEFT_BACKEND_CUDA_CUDA_H
#define WEFT_BACKEND_CUDA_CUDA_H

#include "backend/cuda/driver.h"
#include "backend/cuda/gpus.h"

#include <pthread.h>

enum { ENTRY_BUCKETS = 64 };

// One context.
typedef struct gpu {
    weft_device device;
    _Atomic(struct gpu *) next; // the primary contexts come first, by ordinal
    char first_alias[32], name[256], uuid[48], pci_bus_id[32];
    int handle;
    atomic_bool is_open;
    atomic_int pool_choice; // 1 or -1 once it has been switched, or the device opened
    cu_handle context;
    weft_stream *stream; // the current one; streams_lock guards it
    // Streams that do not block and never capture: one allocates during captures, and one frees what several
    // streams have used.
    cu_handle allocating, freeing;
    _Atomic(struct loaded_entry *) entries[ENTRY_BUCKETS]; // of programs.c
} gpu;

static inline gpu *gpu_of(const weft_device *device) { return (gpu *)device; }

struct weft_stream {
    refcount references;
    weft_stream_info info;
    retiree retiree;
    struct weft_stream *next; // of all
    atomic_bool has_strayed;  // stream_note_use was true
    pthread_mutex_t event_lock;
    weft_event *event;
    cu_handle work_ended; // an event behind Weft's latest work on a wrapped stream that has strayed
    weft_stream *owner;   // of a wrapped handle that Weft made itself
};

struct weft_event {
    refcount references;
    weft_event_info info;
    retiree retiree;
};

// For the result of a query.
static inline weft_status read_progress(cu_result result, const char *call, bool *out) {
    *out = !result;
    return result && result != CU_ERROR_NOT_READY ? driver_failure(result, call) : WEFT_OK;
}

// ---- device.c

// NULL until the driver is loaded, and in a forked child.
gpu *first_gpu(void);
// A CUDA device that may be NULL for the default one, opened.
weft_status require_gpu(weft_device *device, const char *what, gpu **out);

typedef struct context_visit {
    cu_handle previous;
    bool returns;
} context_visit;

// Opens the device on first use, and makes its context current.
weft_status gpu_enter(gpu *g, bool must_return, context_visit *out);
void gpu_leave(const context_visit *visit);

#define VISIT(name) __attribute__((cleanup(gpu_leave))) context_visit name = {0}
// For the rest of the block; afterwards the context stays current, unless the user has asked otherwise.
#define ENTER(g)                                                                                             \
    VISIT(visit);                                                                                            \
    WEFT_TRY(gpu_enter(g, false, &visit))
// The same, but the earlier context always comes back.
#define BORROW(g)                                                                                            \
    VISIT(visit);                                                                                            \
    WEFT_TRY(gpu_enter(g, true, &visit))

static inline int relax(void) {
    int mode = CU_MODE_RELAXED;
    driver.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}
static inline void unrelax(int *mode) { driver.cuThreadExchangeStreamCaptureMode(mode); }
// For the rest of the block, allows the calls that a capture on this thread or a global one would forbid.
#define RELAX() __attribute__((cleanup(unrelax), unused)) int earlier_mode = relax()

// ---- nvrtc.c

code_target cuda_describe(int arch);
weft_status cuda_identify(digest *toolchain);
weft_status cuda_compile(int arch, const char *source, blob *out);

// ---- copy.c

weft_status cuda_copy(weft_device *device, void *stream, const view *dest, const view *source);
weft_status cuda_fill(weft_device *device, void *stream, const view *dest, const void *value);

// ---- event.c

// Has `later` wait for the work that `earlier`, a stream of the current context, has so far.
cu_result order_handles(cu_handle earlier, cu_handle later);

// ---- stream.c

// These two need the context current. The first does not need the device to be open.
weft_status stream_make(gpu *g, const weft_stream_desc *desc, weft_stream **out);
bool any_stream_captures(const gpu *g);
// Has the device's freeing stream wait for every stream that may have used its memory.
void await_stray_streams(gpu *g);
// Returns the handle that the stream had.
cu_handle stream_exchange_handle(weft_stream *stream, cu_handle handle);

// ---- retire.c

// Only queues it, and so suits a callback of the driver.
void retire_later(retiree *r);
void retire_drain(void);
// Calls `begin` while nothing is being finished and no device is being waited for. If that succeeds, nothing
// is finished until retire_resume.
weft_status retire_hold(weft_status (*begin)(weft_stream *, weft_capture_mode), weft_stream *stream,
                        weft_capture_mode mode);
void retire_resume(void);

#endif
