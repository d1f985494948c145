// What the runtime asks of the CUDA back end, besides the public API and the table of every back end.
#ifndef WEFT_BACKEND_CUDA_GPUS_H
#define WEFT_BACKEND_CUDA_GPUS_H

#include "backend/backend.h"
#include "backend/keeper.h"

// ---- device.c

// Loads the driver, and says why there is no GPU.
weft_status cuda_start(void);
// False until the driver has been loaded and has found a GPU.
bool cuda_is_running(void);
// "cuda", "cuda:N" or an alias; or NULL for the default.
weft_status cuda_find(const char *alias, weft_device **out);
// Calls `work` with the device's context current.
weft_status cuda_call_inside(weft_device *device, weft_status (*work)(void *), void *context);

// ---- programs.c

// A launch of an `extern "C"` kernel in one of the library's `.cu` files. It takes one struct, by value.
typedef struct cuda_call {
    const char *file; // the name alone; its `#include "..."` lines find the other embedded files
    const char *entry;
    const char *defines; // optional text that goes in front, to choose types and sizes
    int64_t blocks;
    unsigned threads;
    const void *arguments;
} cuda_call;

struct cache_entry;
weft_status cuda_obtain_program(int arch, const cuda_call *call, struct cache_entry *out);
// Builds the file once for each text of `defines`.
weft_status cuda_run(weft_device *device, void *stream, const cuda_call *call);

// ---- tuning.c

weft_status cuda_suggest_block(weft_device *device, void *entry, int largest, int *out_block_dim,
                               int *out_block_count);

// ---- retire.c

// Something that has been released, and that the driver may not be told of while a capture is open.
typedef struct retiree {
    struct retiree *next;
    weft_device *device; // NULL for host memory, which any GPU may have used
    // These run with the device's context current. The first is optional, runs while no capture can begin,
    // and returns false to be called again later. The second may release other things.
    bool (*finish)(struct retiree *);
    void (*dispose)(struct retiree *);
} retiree;

// Finishes it now if that is safe, else at a later release, allocation, synchronization or end of a capture.
void retire(retiree *r);
// NULL stands for all that have been used.
weft_status cuda_synchronize(weft_device *device);
// Has the current stream wait for the work of all blocking ones, unless one of them is capturing.
weft_status cuda_follow_blocking_streams(weft_device *device);

// ---- stream.c

// Says that the stream has been given work on memory of `device`. True if a free there is not ordered after
// it.
bool stream_note_use(weft_stream *stream, const weft_device *device);
// Says that this work has all been queued.
weft_status stream_note_end(weft_stream *stream);

// ---- memory.c

// Pooled memory is ordered on `stream`, or usable at once if that is capturing.
weft_status cuda_allocate(weft_device *device, weft_stream *stream, bool is_capturing, weft_memory_kind kind,
                          size_t size_bytes, void **out);
// Device memory that holds zeros on return, even in a capture.
weft_status cuda_allocate_zeros(weft_device *device, size_t size_bytes, void **out);

// These three are for the `finish` of a retiree. `is_astray` says that stream_note_use was true.

// Blocks until the work that may use the device's memory has ended; for the CPU, that of all GPUs.
void cuda_await_uses(weft_device *device, bool is_astray);
// The same for all streams, from outside a retiree. False, at once, while a capture is open.
bool cuda_try_await_uses(weft_device *device);
// The same for a GPU, without blocking. Ask until it is true, with a `*fence` that starts as NULL.
bool cuda_uses_have_ended(weft_device *device, void **fence);
void cuda_free(weft_device *device, weft_memory_kind kind, void *data, bool is_astray);

// ---- copy.c

// Dense bytes between the host and the stream's device, or between two GPUs. `*out_is_refused` says that a
// capture cannot reach the memory from this stream.
weft_status cuda_transfer(weft_stream *stream, bool is_capturing, weft_device *to, void *dest,
                          weft_device *from, const void *source, size_t size_bytes, bool *out_is_refused);

// ---- capture.c

// Also finds a capture that another library has begun, and has that library's graph own the keeper.
weft_status cuda_capture_scope(weft_stream *stream, capture_scope *out);
weft_status cuda_capture_begin(weft_stream *stream, bool external, weft_capture_mode mode);
bool cuda_is_capturing(weft_device *device);

// It owns the keeper of its capture.
typedef struct cuda_graph cuda_graph;

// Gives NULL for both after an external capture.
weft_status cuda_capture_end(weft_stream *stream, cuda_graph **out, keeper **out_keeper);
void cuda_graph_release(cuda_graph *graph);
weft_status cuda_graph_launch(cuda_graph *graph, weft_stream *stream, bool is_capturing);
weft_status cuda_graph_write_dot(const cuda_graph *graph, const char *path, bool verbose);
// A failure makes the whole capture fail at its end.
weft_status cuda_capture_condition(weft_stream *stream, const int32_t *flag, bool loops,
                                   const weft_condition_desc *desc);

// Calls `work` while the stream, which is capturing, stands for one that is not. A failure makes the whole
// capture fail at its end.
weft_status cuda_capture_aside(weft_stream *stream, weft_body *work, void *user);
// A piece is a graph that is captured under the rules for the body of a conditional.
weft_status cuda_piece_begin(weft_stream *stream, keeper **out_keeper);
weft_status cuda_piece_end(weft_stream *stream, cuda_graph **out, keeper **out_keeper);
// An event that is recorded in a piece may draw other streams into it.
void cuda_piece_note_fork(weft_stream *stream);
bool cuda_piece_has_forks(weft_stream *stream);

#endif
