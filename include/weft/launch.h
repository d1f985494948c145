// Running kernels. A CPU launch returns when it is done; a GPU launch returns once it is queued.
#ifndef WEFT_LAUNCH_H
#define WEFT_LAUNCH_H

#include "weft/arg.h"
#include "weft/kernel.h"

#include <string.h>

typedef struct weft_launch_desc {
    weft_kernel *kernel;
    weft_device *device; // default: that of `stream`, else of weft_device_get(NULL)
    int ndim;            // default: up to the last extent above 1, and at least 1
    int64_t dim[WEFT_MAX_DIMS];
    const weft_arg *args;
    int arg_count;
    bool adjoint;                 // run the kernel backward, from the outputs' gradients to the inputs'
    const weft_arg *adjoint_args; // `arg_count` gradients; a missing one defaults to the array's own
    bool skip_tape;               // keep the launch off a tape that is recording
    int block_dim;                // lanes in a block; default: 256 with tiles, and else Weft's choice
    int max_blocks;               // caps a GPU grid; every index still runs once
    weft_stream *stream;          // default: the device's current one; a command does not keep it
    // For a command: arrays that are missing or too small for `dim` are an error only when it is launched, so
    // that they and `dim` can be set in any order.
    bool checks_late;
    bool is_tiled;       // `dim` counts blocks, and the launch gets one more dimension, for their lanes
    bool has_cpu_blocks; // as if weft_set_cpu_blocks had enabled them
} weft_launch_desc;

// A launch of `count` threads along one dimension, for a typed launch function to complete.
static inline weft_launch_desc weft_over(weft_device *device, int64_t count) {
    weft_launch_desc desc;
    memset(&desc, 0, sizeof desc);
    desc.device = device;
    desc.dim[0] = count;
    return desc;
}

// Checks the arguments, builds the kernel if it has to, and runs it once for each index.
WEFT_CHECKED weft_status weft_launch(const weft_launch_desc *desc);

// The `block_dim` at which most threads of the kernel fit on a GPU, up to `largest` unless that is 0, and how
// many such blocks fill it. The CPU gives 1 for both.
WEFT_CHECKED weft_status weft_kernel_suggest_block(weft_kernel *kernel, weft_device *device, int largest,
                                                   int *out_block_dim, int *out_block_count);

// What each thread of a kernel takes on a GPU.
typedef struct weft_kernel_resources {
    int register_count, local_bytes;
} weft_kernel_resources;

// It builds the forward kernel for dense arrays. `block_dim` matters only with tiles; 0 is the default.
WEFT_CHECKED weft_status weft_kernel_measure(weft_kernel *kernel, weft_device *device, int block_dim,
                                             weft_kernel_resources *out);

// Whether launches on the CPU have the `block_dim` that they ask for. By default a block there has one lane.
WEFT_API void weft_set_cpu_blocks(bool enabled);
// The lanes that a block of a kernel with tiles would have now, in a launch that asks for `block_dim`.
WEFT_API int weft_lane_count(const weft_device *device, int block_dim);

// While it is on, each GPU launch is waited for, so that a fault is reported against its kernel, and no
// capture can begin.
WEFT_API void weft_set_verify_launches(bool verify);

// A launch that is checked once and run many times. It copies its values, and keeps its arrays alive.
typedef struct weft_command weft_command;

WEFT_CHECKED weft_status weft_command_create(const weft_launch_desc *desc, weft_command **out);
WEFT_API void weft_command_release(weft_command *command);
WEFT_CHECKED weft_status weft_command_launch(weft_command *command);
// `stream` may be NULL.
WEFT_CHECKED weft_status weft_command_launch_on(weft_command *command, weft_stream *stream);
// After a failure the command is as it was.
WEFT_CHECKED weft_status weft_command_set_arg(weft_command *command, int index, const weft_arg *arg);
// Replaces the gradients of an adjoint's argument, until that is set again. A value's adjoint has no effect.
WEFT_CHECKED weft_status weft_command_set_adjoint_arg(weft_command *command, int index, const weft_arg *arg);
// The `block_dim` that it keeps; 0 where that is left to Weft.
WEFT_API int weft_command_block_dim(const weft_command *command);
WEFT_CHECKED weft_status weft_command_set_dim(weft_command *command, int ndim, const int64_t *dim);

#endif
