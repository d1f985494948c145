// Routines: the library's own work that is not a generated kernel, such as a sort or the build of a tree.
//
// A routine is C functions on the CPU and `.cu` kernels on a GPU. Going through here puts it on the right
// stream, into graphs, timings and tapes, and keeps its memory alive. A graph replays only the steps, so the
// code that queues them must not read an array.
#ifndef WEFT_RUNTIME_ROUTINES_ROUTINE_H
#define WEFT_RUNTIME_ROUTINES_ROUTINE_H

#include "runtime/arrays/array.h"

enum { ROUTINE_ARRAYS = 16 };

typedef struct routine_desc {
    const char *name; // a literal; the public one, for messages
    weft_device *device;
    // Any may be NULL. An array that is updated in place is in both.
    weft_array *reads[ROUTINE_ARRAYS], *writes[ROUTINE_ARRAYS];

    // Adds to the gradients of `reads`, and takes out of those of `writes` what belongs to their new values.
    // Any gradient may be absent. Without it, a backward pass fails if a gradient would have to pass through.
    weft_status (*adjoint)(const struct routine_desc *desc);
    unsigned needed_reads; // a bit for each of `reads` whose values a derivative uses
    const void *settings;  // copied for the adjoint
    size_t settings_bytes;
    // Sets the tangents of `writes` from those of `reads`. Each is NULL where the array has no gradient, and
    // otherwise has its strides. Without it, forward mode fails if one of `writes` has a gradient.
    weft_status (*tangent)(const struct routine_desc *desc, weft_array *const *of_reads,
                           weft_array *const *of_writes);
    unsigned inert_reads; // a bit for each of `reads` by which the derivative is zero
    const char *obstacle; // an optional literal: why there is no derivative, and what to do
    // Programs for Warp record its adjoint as a callback, which would then count twice; a review warns of one
    // that comes next and has the first of `reads` and of `writes`.
    bool is_often_reversed_by_hand;
} routine_desc;

typedef struct routine {
    const char *name;
    weft_device *device;
    queue q;
    weft_tape *paused;
    struct scratch *scratch;
} routine;

// Checks that the arrays are on the device and those to be written are not read-only, then tells the tape, so
// call it after all other checks. Until the end, launches, copies and other routines are kept off the tape.
weft_status routine_begin(routine *r, const routine_desc *desc);
void routine_end(routine *r);
// Declares `r`, which ends with the block.
#define ROUTINE(r, ...)                                                                                      \
    __attribute__((cleanup(routine_end))) routine r = {0};                                                   \
    WEFT_TRY(routine_begin(&r, &(routine_desc){__VA_ARGS__}))

// For an array of the library's own that the steps use. It may be NULL.
weft_status routine_use(routine *r, const weft_array *array);
// Memory on the device for the steps that follow, aligned to 64 bytes. `out` is the address of a pointer. On
// a GPU it comes from the pool if there is one, whatever arrays use.
weft_status routine_scratch(routine *r, size_t size_bytes, void *out);

// ---- Steps

// A step is a C function on the CPU, and a launch of a program on a GPU.
static inline bool routine_is_on_gpu(const routine *r) { return device_is_gpu(r->device); }

weft_status routine_zero(routine *r, void *data, size_t size_bytes);
weft_status routine_copy(routine *r, void *dest, const void *source, size_t size_bytes);
// Calls `function` with a copy of the arguments: now, or at each launch of the graph.
weft_status routine_on_cpu(routine *r, host_function *function, const void *arguments, size_t argument_bytes);
// No blocks is no work.
weft_status routine_on_gpu(routine *r, const program_launch *launch);
// By the vendor's library, which has to be ready.
weft_status routine_multiply(routine *r, blas_product product);

#endif
