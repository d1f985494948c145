// The tape: records launches, copies and fills, and differentiates them.
//
// While it records, it saves the contents of any array that is about to be overwritten and that a derivative
// will read. It warns of such a write after recording has ended, and cannot see one through a raw pointer.
// Derivatives pass through the arrays that have a gradient; any other array is a constant.
//
// Threads may take turns with a tape. A call on it, or work that it would record, fails with WEFT_MISMATCH
// while another thread is in such a call; only weft_tape_end and weft_tape_release go through.
#ifndef WEFT_TAPE_H
#define WEFT_TAPE_H

#include "weft/launch.h"

typedef struct weft_tape weft_tape;

WEFT_CHECKED weft_status weft_tape_create(weft_tape **out);
WEFT_API void weft_tape_release(weft_tape *tape);

typedef struct weft_tape_options {
    // For code that was not written to be differentiated. Derivatives also pass through kernels whose
    // backward pass is disabled, and through arrays without a gradient that are computed from ones that have
    // one.
    bool differentiates_all;
    // How many values one thread of a launch can keep for its derivatives, where that room cannot grow: in a
    // capture, and in a kernel that has native code or writes arrays that are not its arguments. 0 is a
    // guess.
    int32_t log_length;
} weft_tape_options;

// They hold for what it records from now on.
WEFT_CHECKED weft_status weft_tape_configure(weft_tape *tape, const weft_tape_options *options);

// Records the calling thread's work until weft_tape_end. A thread records on one tape at a time.
WEFT_CHECKED weft_status weft_tape_begin(weft_tape *tape);
WEFT_CHECKED weft_status weft_tape_end(weft_tape *tape);

// Sets aside the tape that the thread records on, so that it can work off it, or begin another. That other
// tape's writes still have this one save what it needs. Resume it on the same thread, once no other records.
WEFT_CHECKED weft_status weft_tape_suspend(weft_tape *tape);
WEFT_CHECKED weft_status weft_tape_resume(weft_tape *tape);

// Records a launch that has just run off the tape. It fails if the launch has overwritten what its adjoint
// needs.
WEFT_CHECKED weft_status weft_tape_record_command(weft_tape *tape, const weft_command *command);

// A step whose adjoint is the caller's own.
typedef struct weft_callback_desc {
    weft_status (*backward)(void *user);
    void *user;
    void (*release)(void *user); // called once the tape is done with `user`, also on failure; optional
    // Those that it uses. Each has a gradient, and holds the values that it has now when `backward` is
    // called.
    weft_array *const *arrays;
    int array_count;
} weft_callback_desc;

WEFT_CHECKED weft_status weft_tape_record_callback(weft_tape *tape, const weft_callback_desc *desc);

// ---- Editing

// The number of its entries so far. A step may take several.
WEFT_API int weft_tape_length(const weft_tape *tape);
// Has derivatives pass over the entries from `first` to before `end`, or take them in again. The steps before
// them still see the values that they read.
WEFT_CHECKED weft_status weft_tape_leave_out(weft_tape *tape, int first, int end, bool is_left_out);
// Adds a copy of each entry of `other`, whose work must be the last that was done to its arrays. It refuses
// checkpointed and captured loops, launches of graphs, and stored decompositions.
WEFT_CHECKED weft_status weft_tape_append(weft_tape *tape, weft_tape *other);

// ---- Checkpointed loops

typedef struct weft_loop_desc {
    int64_t step_count;
    // Launches the work of one step. It is called again for each step during a derivative, and must
    // then do the same.
    weft_status (*step)(void *user, int64_t index);
    void *user;
    void (*release)(void *user); // as for a callback
    weft_array *const *state;    // every array that one step leaves for the next to read and overwrite
    int state_count;
    int64_t interval; // the steps between checkpoints; default: the square root of their count
    // How far a replayed float may be off, as a share of the largest in its array; default 1e-4.
    double tolerance;
} weft_loop_desc;

// Runs the steps. A tape that the thread is recording on keeps only checkpoints of the state, and replays one
// interval at a time for a derivative. A replay that does not reach the next checkpoint is
// WEFT_GRADIENT_ERROR, which for a captured one comes from weft_graph_launch.
WEFT_CHECKED weft_status weft_checkpointed_loop(const weft_loop_desc *desc);

// ---- Reverse mode

// Sets the gradient of `array`, an output, to `grad`. An array without a gradient takes `grad` as its own.
WEFT_CHECKED weft_status weft_tape_seed(weft_tape *tape, weft_array *array, weft_array *grad);

// Adds to the gradients of the inputs. `loss`, a single float with a gradient, is seeded with 1; it may be
// NULL when the outputs' gradients are set. Every adjoint outside checkpointed loops and captured
// conditionals is built before any runs, so a build error changes nothing. Arrays hold their final values
// again afterwards.
WEFT_CHECKED weft_status weft_tape_backward(weft_tape *tape, weft_array *loss);

// Zeroes the gradients of all arrays on the tape.
WEFT_CHECKED weft_status weft_tape_zero(weft_tape *tape);

// Forgets what was recorded.
WEFT_CHECKED weft_status weft_tape_forget(weft_tape *tape);
// Zeroes the gradients, and then forgets.
WEFT_CHECKED weft_status weft_tape_reset(weft_tape *tape);

// ---- Forward mode. It changes no value and no gradient, and takes no tape with callbacks. weft_tape_hvp
// takes none with checkpointed loops or captured conditionals either.

typedef struct weft_tangent {
    weft_array *array;   // has a gradient
    weft_array *tangent; // of its type and shape
} weft_tangent;

typedef struct weft_tangent_desc {
    const weft_tangent *inputs; // the direction, as changes of the arrays' first values
    int input_count;
    const weft_tangent *outputs; // their tangents are written
    int output_count;
} weft_tangent_desc;

// The Jacobian-vector product: how the outputs' final values change along the direction.
WEFT_CHECKED weft_status weft_tape_jvp(weft_tape *tape, const weft_tangent_desc *desc);
// The Hessian-vector product: how the gradient of `loss` by each of the outputs changes along the direction.
WEFT_CHECKED weft_status weft_tape_hvp(weft_tape *tape, weft_array *loss, const weft_tangent_desc *desc);

// ---- Pictures

// Scopes nest, and group what is recorded in them in a picture.
WEFT_CHECKED weft_status weft_tape_begin_scope(weft_tape *tape, const char *name);
WEFT_CHECKED weft_status weft_tape_end_scope(weft_tape *tape);

typedef struct weft_array_label {
    const weft_array *array;
    const char *text;
    bool is_marked; // drawn in a colour of its own, and never hidden
} weft_array_label;

typedef struct weft_picture_desc {
    const weft_array_label *labels; // default: the name of a parameter that the array was passed for
    int label_count;
    bool prefers_long_names; // the longest such name, instead of the first
    bool keeps_repeats;      // draws each repeat of a sequence of kernels, instead of one and their count
    bool hides_inputs;       // leaves out arrays that nothing writes
    bool ignores_scopes;
    const char *direction; // "LR", the default, or "RL", "TB" or "BT"
} weft_picture_desc;

// The tape as a graph in Graphviz's DOT language. `desc` may be NULL. The caller frees `*out` with free().
WEFT_CHECKED weft_status weft_tape_picture(const weft_tape *tape, const weft_picture_desc *desc, char **out);

#endif
