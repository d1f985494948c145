// Kernels and functions inside the computations of XLA, which runs JAX's programs.
//
// A program registers a *target* here under a name, gives XLA one of the handlers, and emits custom calls of
// XLA's foreign-function interface (FFI) with these attributes:
//
//   "target"    string    the name
//   "dim"       int64[]   for a kernel, the dimensions of the launch
//   "values"    int64[]   the bytes of the parameters that are not arrays, each from the start of a word
//   "backward"  bool      optional: whether the call computes gradients
//
// Operands and results are dense tensors, laid out as weft/interop.h says, in the order of the parameters:
//
//              operands                                             results
//   forward    inputs and in-outs                                   in-outs and outputs
//   backward   the same, then a gradient for each forward result    a gradient for each forward operand of
//   floats
//
// Operands are never written, and outputs start as zeros. A backward call runs the work again on a tape.
//
// Leading axes beyond those of a parameter are a *batch*, as `vmap` makes one. An operand may have the extent
// 1 along any of them. A kernel gives what a launch for each member of the batch would give. A function is
// called once, and the first dimension of each array runs through all members.
#ifndef WEFT_XLA_H
#define WEFT_XLA_H

#include "weft/launch.h"

typedef enum weft_xla_role {
    WEFT_XLA_INPUT,  // a value, or an array that is only read
    WEFT_XLA_IN_OUT, // a result that starts as an operand
    WEFT_XLA_OUTPUT,
} weft_xla_role;

typedef struct weft_xla_parameter {
    const char *name;
    const weft_type *type; // a strided array or a value, with no arrays inside
    weft_xla_role role;
    // For WEFT_XLA_STAGED_GRAPHS. The operand is copied only when the graph is captured; the result is left
    // as it starts.
    bool skips_copy_in, skips_copy_out;
} weft_xla_parameter;

// Launches work on `device`, with one argument for each parameter. The arrays are XLA's memory, and must not
// be used after the return. Meanwhile XLA's stream is the device's current one for this thread alone, and the
// device runs no other target's function.
typedef weft_status weft_xla_function(void *user, weft_device *device, const weft_arg *args, int arg_count);

// Whether the forward work of a function is captured, and replayed in later calls with the same shapes and
// values.
typedef enum weft_xla_graphs {
    WEFT_XLA_NO_GRAPHS,
    WEFT_XLA_GRAPHS,        // on a GPU, one for each set of XLA's addresses; staged on the CPU
    WEFT_XLA_STAGED_GRAPHS, // on arrays of their own, with copies before and after
} weft_xla_graphs;

typedef struct weft_xla_desc {
    const char *name;
    const weft_xla_parameter *parameters; // they are copied; at least one is a result
    int parameter_count;

    // Either a kernel, which is not generic,
    weft_kernel *kernel;
    int block_dim;     // as in a launch
    int cpu_block_dim; // the lanes of a block on the CPU; default: those of a launch with `block_dim`

    // or a function.
    weft_xla_function *function;
    void *user;
    void (*release)(void *user); // called once the target is gone, also on failure; optional
    weft_xla_graphs graphs;
} weft_xla_desc;

// No other target may have the name.
WEFT_CHECKED weft_status weft_xla_register(const weft_xla_desc *desc);
// Waits for the calls that are running, so it is an error inside one. Later calls fail.
WEFT_CHECKED weft_status weft_xla_unregister(const char *name);

enum { WEFT_XLA_DEFAULT_GRAPH_LIMIT = 32 };

// How many graphs the target keeps from now on; negative for any number. Those used longest ago go first.
WEFT_CHECKED weft_status weft_xla_set_graph_limit(const char *name, int limit);
WEFT_CHECKED weft_status weft_xla_graph_count(const char *name, int *out);

// Each of these is an XLA_FFI_Handler: it takes an XLA_FFI_CallFrame, and gives an XLA_FFI_Error or NULL. XLA
// may call them from any threads at once. On a GPU they queue their work on XLA's stream.
WEFT_API void *weft_xla_handle_cpu(void *frame);
WEFT_API void *weft_xla_handle_cuda(void *frame);
// Lets XLA capture the calls in its own graphs. That suits forward calls that never wait for the device: not
// those of a target with graphs, or of a kernel in debug mode.
WEFT_API void *weft_xla_handle_cuda_in_graphs(void *frame);

#endif
