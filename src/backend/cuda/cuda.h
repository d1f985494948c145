// The parts of the CUDA back end.
#ifndef WEFT_BACKEND_CUDA_CUDA_H
#define WEFT_BACKEND_CUDA_CUDA_H

#include "backend/cuda/driver.h"
#include "backend/gpus.h"
#include "backend/graphs.h"
#include "backend/sharing.h"
#include "backend/streams.h"
#include "backend/toolchain.h"
#include "weft/config.h"

// ---- The table, whose parts are defined by the files for their subjects

extern const backend cuda_backend;
extern const toolchain_ops cuda_toolchain;
extern const kernel_ops cuda_kernels;
extern const memory_ops cuda_memory;
extern const graph_ops cuda_graphs;
extern const blas_ops cuda_blas;
extern const gpu_ops cuda_gpus;
extern const stream_ops cuda_streams;
extern const image_ops cuda_images;
extern const sharing_ops cuda_sharing;

// ---- device.c

enum { ENTRY_BUCKETS = 64 };

typedef enum pool_choice { POOL_AS_DEFAULT, POOL_ON, POOL_OFF } pool_choice;

// One context.
typedef struct gpu {
    weft_device device;
    _Atomic(struct gpu *) next; // the primary contexts come first, by ordinal
    char first_alias[32], name[256], uuid[48], pci_bus_id[32];
    int handle;
    atomic_bool is_open;
    _Atomic pool_choice pool_choice; // it is settled when the device is opened
    cu_handle context;
    // Streams that do not block and never capture: one allocates during captures, and one frees what several
    // streams have used.
    cu_handle allocating, freeing;
    _Atomic(struct loaded_entry *) entries[ENTRY_BUCKETS]; // of programs.c
} gpu;

static inline gpu *gpu_of(const weft_device *device) { return (gpu *)device; }

// NULL until the driver is loaded, and in a forked child.
gpu *first_gpu(void);
int cuda_driver_version(void);
weft_status cuda_find(const char *alias, weft_device **out);
weft_status cuda_call_inside(weft_device *device, weft_status (*work)(void *), void *context);
weft_status cuda_measure(weft_device *device, size_t *out_total_bytes, size_t *out_free_bytes);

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

int cuda_compiler_version(void);
bool cuda_compiles_conditions(int arch);
int cuda_compiler_archs(int out[WEFT_MAX_CUDA_ARCHS]);

// ---- launch.c, programs.c and tuning.c

// A launch as the driver takes it, on a stream or as a node. It points into itself and into what it
// describes.
typedef struct driver_launch {
    cu_kernel_node kernel;
    void *parameter;
} driver_launch;

void driver_launch_init(driver_launch *out, cu_handle function, int64_t blocks, int64_t threads,
                        void *parameter);
// These two need the context current.
weft_status driver_launch_run(const driver_launch *launch, void *stream);
weft_status cuda_describe_launch(const weft_device *device, const launch_job *job, driver_launch *out);
weft_status cuda_describe_program(weft_device *device, const program_launch *launch, driver_launch *out);
weft_status cuda_launch_program(weft_device *device, void *stream, const program_launch *launch);
weft_status cuda_suggest_block(weft_device *device, void *entry, int largest, int *out_block_dim,
                               int *out_block_count);
weft_status cuda_measure_kernel(weft_device *device, void *entry, weft_kernel_resources *out);
weft_status cuda_set_profiling(weft_device *device, bool running);

// ---- memory.c, copy.c, spans.c and access.c

// Gives a device that is being opened the default, unless its pool has been switched.
void settle_pool_choice(gpu *g);
void cuda_await_uses(weft_device *device, bool has_unordered_uses);
bool cuda_uses_have_ended(weft_device *device, void **fence);
weft_status cuda_copy(weft_device *device, void *stream, const view *dest, const view *source);
weft_status cuda_fill(weft_device *device, void *stream, const view *dest, const void *value);
weft_status cuda_zero_all(weft_device *device, void *stream, const view *views, int count);
weft_status cuda_transfer(weft_device *device, void *stream, bool is_capturing, const transfer *t);
bool cuda_can_access(weft_device *target, weft_device *peer);
weft_status cuda_visit_access(weft_access kind, weft_device *target, weft_device *peer, const bool *wanted,
                              bool *out_is_on);

// ---- stream.c

// These two need the context current. The first does not need the device to be open.
weft_status stream_make(gpu *g, const weft_stream_desc *desc, weft_stream **out);
bool any_stream_captures(const gpu *g);
// Has the device's freeing stream wait for every stream that may have used its memory.
void await_unordered_streams(gpu *g);
// Returns the handle that the stream had.
cu_handle stream_exchange_handle(weft_stream *stream, cu_handle handle);

// For the result of a query.
static inline weft_status read_progress(cu_result result, const char *call, bool *out) {
    *out = !result;
    return result && result != CU_ERROR_NOT_READY ? driver_failure(result, call) : WEFT_OK;
}

// ---- event.c

weft_status cuda_make_event(const weft_event_desc *desc, void *handle, weft_event **out);
void cuda_destroy_event(weft_event *event);
weft_status cuda_synchronize_event(weft_event *event);
weft_status cuda_event_is_complete(weft_event *event, bool *out);
weft_status cuda_elapsed(weft_event *start, weft_event *end, float *out_milliseconds);
weft_status cuda_record(weft_device *device, void *stream, weft_event *event, bool is_external);
weft_status cuda_wait(weft_device *device, void *stream, weft_event *event, bool is_external);
// Has `later` wait for the work that `earlier`, a stream of the current context, has so far.
cu_result order_handles(cu_handle earlier, cu_handle later);

// ---- foreign.c

weft_status cuda_order_with_foreign(weft_stream *stream, uintptr_t foreign, bool is_foreign_first);
weft_status cuda_find_owner(weft_device *any, const void *address, int *out_ordinal);

// ---- graphics.c

weft_status cuda_register_buffer(const weft_gl_buffer_desc *desc, graphics_resource **out);
weft_status cuda_register_texture(const weft_gl_texture_desc *desc, graphics_resource **out);
weft_status cuda_map_buffer(graphics_resource *graphics, void *stream, void **out_data,
                            size_t *out_size_bytes);
weft_status cuda_map_texture(graphics_resource *graphics, void *stream, void **out_array);
weft_status cuda_unmap(graphics_resource *graphics, void *stream);

// ---- capture.c and conditionals.c

// Says that an event has been recorded on the stream.
void capture_note_fork(const weft_device *device, cu_handle stream);
bool cuda_has_conditionals(void);

// ---- retire.c

void cuda_retire(retiree *r);
// Only queues it, and so suits a callback of the driver.
void retire_later(retiree *r);
void retire_drain(void);
// Calls `begin` while nothing is being finished and no device is being waited for. If that succeeds, nothing
// is finished until retire_resume.
weft_status retire_hold(weft_status (*begin)(weft_stream *, weft_capture_mode), weft_stream *stream,
                        weft_capture_mode mode);
void retire_resume(void);
bool cuda_is_capturing(weft_device *device);
bool cuda_try_await_uses(weft_device *device);
weft_status cuda_follow_blocking_streams(weft_stream *stream);
weft_status cuda_synchronize(weft_device *device);

// ---- targets.c

enum { LEAST_CUDA_ARCH = 70 };
code_target cuda_describe(int arch);
weft_status cuda_check_arch(int arch);
int cuda_rank(int arch, int device_arch);
// 12 or 13: the newest CUDA that the driver and a GPU of that architecture can use; with 0, all the GPUs.
int cuda_newest_usable_major(int arch);
// Finds "STEM.so.MAJOR", or else the other release.
bool cuda_find_library(const char *variable, const char *stem, const char *symbol, int major,
                       char out[PATH_MAX]);

#endif
