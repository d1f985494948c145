// The runtime's objects, as its own files see them.
#ifndef WEFT_RUNTIME_RUNTIME_H
#define WEFT_RUNTIME_RUNTIME_H

#include "backend/cuda/gpus.h"
#include "compiler/function.h"
#include "compiler/pipeline.h"
#include "runtime/regions.h"
#include "weft/weft.h"

// ---- tracking.c

typedef struct tracked tracked;

// NULL while tracking is off.
tracked *tracking_add(const weft_device *device, size_t size_bytes);
void tracking_remove(tracked *t);

// ---- reach.c

// For an array that is on another device.
bool launch_may_use(weft_device *device, const weft_array *array);

// ---- offsets.c

// What is known of memory whose int32 ascend from 0, such as the starts of a grid's cells.
typedef struct offset_notes {
    bool are_offsets;
    int32_t limit;     // nothing that has been queued or captured so far writes a larger one
    uint64_t fixed_in; // the scope of a capture whose own work has last written them within that limit, or 0
} offset_notes;

// Call this in a routine that writes offsets that are at most `limit`, to all of an array that has its memory
// to itself. Nothing else may write there.
weft_status offsets_note_write(const weft_array *array, int32_t limit);
// A copy whose size follows the limit. It is NULL for other arrays, and where that would not be smaller.
weft_status offsets_pack(const weft_array *array, weft_array **out);
// For an array of offsets, and a plain or packed copy of it.
weft_status offsets_restore(const weft_array *dest, const weft_array *copy);

// ---- buffer.c

// Memory that arrays share.
typedef struct buffer {
    refcount references;
    weft_device *device;
    void *data; // NULL unless Weft allocated it
    uintptr_t low;
    size_t size_bytes;
    _Atomic uint32_t write_count;     // of launches, copies and fills
    _Atomic uint32_t count_at_replay; // after the last launch of a graph in which a tape has recorded its use
    atomic_bool has_had_grad;         // an array in it has been given a gradient
    atomic_bool varies;               // these two are for tape/adopt.c
    _Atomic(weft_array *) gradient;
    uint64_t born_in; // the step of a checkpointed loop that made it, or 0
    bool is_retained; // it is a gradient with retain_grad
    bool is_internal; // to an object, so a checkpointed loop keeps it as state that nobody names
    offset_notes offsets;
    void (*release)(void *owner);
    void *owner;
    _Atomic(struct holdings *) held;
    weft_memory_kind kind;
    struct device_allocator *allocator; // a caller's, if that made it
    atomic_bool is_astray;              // a stream has used it that a free does not come after
    // The capture scope and the stream that it was made on. The scope is 0 once another stream has used it.
    _Atomic uint64_t made_in;
    const weft_stream *made_on;
    bool is_reusable, is_spare; // it was made in a capture; it is listed by `spare`
    region_node spare;
    tracked *tracked;
    retiree retiree;
    void *fence;              // for cuda_uses_have_ended
    struct cuda_image *image; // if it stands for one: see images.h
} buffer;

extern const kept_kind kept_buffer;
// What new memory holds at first.
typedef enum first_contents {
    CONTENTS_ANY,
    CONTENTS_ZEROS,
    CONTENTS_UNTOUCHED, // any, but in a capture no earlier work of the graph writes to it
} first_contents;

// WEFT_MEMORY_UNKNOWN is the device's choice.
weft_status buffer_create(weft_device *device, weft_memory_kind kind, size_t size_bytes,
                          first_contents contents, buffer **out);
void buffer_release(buffer *b);
// Checks that the device has the kind, and replaces it by the one that Weft allocates for it.
weft_status memory_choose(const weft_device *device, weft_memory_kind *kind);

// ---- spares.c

// Gives up a reference to a reusable buffer. True if it was the last.
bool spare_release(buffer *b);
// A reference to a buffer that can stand in for `wanted`, or NULL.
buffer *spare_take(const buffer *wanted);

// ---- array.c

struct weft_array {
    refcount references;
    weft_array_info info;
    view view;
    uintptr_t low; // the lowest address that it reaches
    size_t extent_bytes;
    buffer *buffer;
    weft_array *grad;
    _Atomic uint64_t checked_as_indices; // the write count and the extent that its values last fitted
};

extern _Atomic int64_t live_array_bytes;
extern _Thread_local uint64_t running_step; // for `born_in`

// As weft_array_create, with `contents` in place of `desc->uninitialized`.
weft_status array_create(const weft_array_desc *desc, first_contents contents, weft_array **out);
// Zeros in new memory, with the type, shape and strides of `like`.
weft_status array_create_shadow(const weft_array *like, weft_array **out);
// Whether `grad` can be the gradient of `array`.
weft_status array_check_grad(const weft_array *array, const weft_array *grad);
// An array without a gradient in memory that exists.
weft_status array_in_buffer(buffer *memory, const weft_type *type, const view *v, weft_array **out);
// A view of `array`'s memory, with the same view of its gradient.
weft_status array_view(weft_array *array, const view *v, weft_array **out);
// A new dense array of the type and shape of `like`, uninitialized.
weft_status array_create_like(const weft_array *like, weft_device *device, weft_array **out);

typedef struct shape_text {
    char chars[96];
} shape_text;
// "(3, 4)"
shape_text describe_shape(int ndim, const int64_t *shape);

static inline bool array_is_whole(const weft_array *array) {
    return array->extent_bytes == array->buffer->size_bytes && array->info.is_contiguous;
}

static inline bool arrays_overlap(const weft_array *a, const weft_array *b) {
    return a->low < b->low + b->extent_bytes && b->low < a->low + a->extent_bytes &&
           a->info.device == b->info.device && views_overlap(&a->view, &b->view);
}

static inline region region_of_array(const weft_array *array) {
    return array->info.is_contiguous ? region_between(array->low, array->low + array->extent_bytes)
                                     : region_of_view(&array->view);
}

// Whether `outer` is sure to have every byte of `inner`.
static inline bool array_covers(const weft_array *outer, const weft_array *inner) {
    bool is_inside =
        outer->low <= inner->low && inner->low + inner->extent_bytes <= outer->low + outer->extent_bytes;
    return outer->info.device == inner->info.device &&
           ((outer->info.is_contiguous && is_inside) || views_equal(&outer->view, &inner->view));
}

// ---- queue.c

// Where a device's work goes now: to a stream, to the CPU at once, or into a capture.
typedef struct queue {
    weft_device *device;
    const backend *backend;
    void *handle;          // the back end's `stream`
    weft_stream *stream;   // NULL on the CPU
    weft_stream *follower; // a named stream of another device, which the work is put in order with
    capture_scope scope;
} queue;

// While a call that names a stream runs, all its work goes there.
extern _Thread_local weft_stream *named_stream;

// Close it also after a failure. That keeps a `status` that is one.
weft_status queue_open(weft_device *device, queue *out);
weft_status queue_close(queue *q, weft_status status);
// Every array that work uses goes through this first. It may be NULL.
weft_status queue_use(const queue *q, const weft_array *array);
weft_status queue_use_buffer(const queue *q, buffer *b);
bool is_captured(weft_device *device);
// The scope that a queue of the device would have now.
weft_status queue_find_scope(weft_device *device, capture_scope *out);

// ---- graph.c

// What the calling thread is capturing on the CPU.
typedef struct cpu_capture {
    capture_scope scope;
    struct recording *steps; // of the innermost scope
    weft_graph *graph;
    bool has_failed;                 // in the body of a conditional
    const struct cpu_capture *outer; // if this is a body that is captured apart: see bodies.h
} cpu_capture;

extern _Thread_local cpu_capture cpu_capturing;

// Has the graph of `scope` report what a launch of the command leaves in `record`, a launch_failure.
weft_status graph_add_check(const capture_scope *scope, const weft_command *command, weft_array *record);
// Has each launch of that graph zero `record` first, and call `read` with it afterwards.
typedef weft_status record_reader(weft_array *record);
weft_status graph_add_reader(const capture_scope *scope, record_reader *read, weft_array *record);
// A view of the one element of a condition that is tested.
weft_status condition_flag(weft_array *condition, weft_array **out);

// ---- held.c

// Before a copy: has `dest` hold what `source` does.
weft_status held_inherit(const weft_array *dest, const weft_array *source);
// After a copy, or without `source` a fill, that a caller has asked for: lets go of what was replaced.
weft_status held_after_write(const weft_array *dest, const weft_array *source, size_t written_bytes,
                             bool is_whole);
// For a command that has been resolved, whose kernel may move elements between struct arrays.
weft_status held_note_command(const weft_command *command, bool runs_now);
void held_free(struct holdings *h);
// Visits the arrays that `array` holds, at any depth. `array` may be NULL.
weft_status held_visit(const weft_array *array, weft_status (*visit)(void *, weft_array *), void *context);

// ---- copy.c: between arrays of one shape and element size, unseen by the tape

weft_status array_copy_values(const weft_array *dest, const weft_array *source);
// The same by way of a dense array on `device`.
weft_status array_copy_through(const weft_array *dest, const weft_array *source, weft_device *device);
weft_status array_fill_values(const weft_array *dest, const void *value);

// ---- kernel.c

// One direction and variant of a kernel, loaded on one device. Without a device, it has only been analyzed.
typedef struct loaded_form {
    struct loaded_form *next;
    weft_kernel *kernel;
    weft_device *device;
    kernel_form form;
    bool is_bundled;
    void *module, *entry;
    kernel_facts *facts;                 // NULL for an analysis that has failed
    _Atomic uint64_t harmless_extents;   // a bit for each one of the first slots that extents.c has passed
    _Atomic(uint8_t *) derivative_reads; // for each slot
    _Atomic(struct form_inspector *) inspector;
    slot_layout slots[]; // those of its variant
} loaded_form;

// How a derived kernel differs.
typedef struct kernel_changes {
    bool adds_shadows; // each array slot again, for the tangents of its adjoint
    bool enables_backward;
    bool adds_log;
    uint64_t logged_slots; // as in ir_signature
    int tid_rank;          // at least, so that each thread of a launch has its own column of the log
} kernel_changes;

struct weft_kernel {
    refcount references;
    arena arena;
    weft_function function;        // a copy, with the kernel's parameter types
    const ir_signature *signature; // NULL if the kernel is generic
    _Atomic(weft_kernel *) specializations;
    weft_kernel *next_specialization;
    weft_kernel_options options;
    // A kernel with tiles is lowered for one `block_dim`, at first 1, and has a copy for each other.
    int block_dim;
    atomic_bool uses_block;
    _Atomic(weft_kernel *) for_other_blocks;
    _Atomic(struct lowered_kernel *) lowered;
    _Atomic(loaded_form *) forms;
    _Atomic(struct factor_route *) factor_routes;
    _Atomic(weft_kernel *) derived;
    weft_kernel *origin; // of one that is derived, however many times
    kernel_changes changes;
    int log_memory;                   // 0 unless it keeps a log for its derivatives
    _Atomic int32_t log_rows;         // that its latest launch has needed, if that depends on loops
    _Atomic(char *) log_obstacles[2]; // why it cannot be built for the CPU, and for a GPU
    atomic_uint warned;               // a bit for each kind of warning
};

// The kernel of a library function, with no adjoint. `*kept` holds it for the life of the process.
weft_status library_kernel(const char *name, _Atomic(weft_kernel *) *kept, weft_kernel **out);
weft_status library_kernel_with(const char *name, const weft_kernel_options *options,
                                _Atomic(weft_kernel *) *kept, weft_kernel **out);
// Launches such a kernel, unseen by any tape.
weft_status library_run(const char *name, _Atomic(weft_kernel *) *kept, weft_launch_desc desc);
// The kernel itself, unless it has tiles and is for another `block_dim`. `kernel` keeps the reference.
weft_status kernel_for_block(weft_kernel *kernel, int block_dim, weft_kernel **out);
// The same for a form that is built ahead of time.
weft_status kernel_described(weft_kernel *kernel, const weft_build_desc *desc, weft_kernel **out);
// A kernel that does not use its index is built as if it had asked for one dimension.
weft_status kernel_tid_rank(weft_kernel *kernel, int *out, bool *out_is_used);
// What a tag in the facts of a loaded form stands for: "Volume of float32".
const char *kernel_object_name(const weft_kernel *kernel, uint64_t tag);
// derived_kernels.c. `kernel` keeps the reference.
weft_status kernel_derive(weft_kernel *kernel, kernel_changes changes, weft_kernel **out);
weft_status kernel_with_shadows(weft_kernel *kernel, weft_kernel **out);
kernel_form form_described(const weft_kernel *kernel, const weft_build_desc *desc);
struct cache_entry;
weft_status kernel_obtain(weft_kernel *kernel, const kernel_form *form, struct cache_entry *out);
// The kernel keeps these forms, whose targets are not looked at. The first gives NULL for one that it has not
// loaded.
const loaded_form *kernel_find_form(const weft_kernel *kernel, const weft_device *device,
                                    const kernel_form *form);
weft_status kernel_load(weft_kernel *kernel, weft_device *device, const kernel_form *form,
                        const loaded_form **out);
// Whether a form for strided or repeated arrays is better left to `general`: the kernel has many such forms
// already, or a bundle has only the general one.
bool kernel_prefers_general(weft_kernel *kernel, weft_device *device, const kernel_form *special,
                            const kernel_form *general);
// The facts of a form, but for those that only its code decides; NULL if it has an error. It builds nothing.
weft_status kernel_analyze(weft_kernel *kernel, const kernel_form *form, const kernel_facts **out);

// Which values of the array in `slot` a derivative of a launch of that form may read: those from before the
// launch, or from after it. It builds nothing. If in doubt, also on failure, the answer is both.
enum { READS_EARLY = 1, READS_LATE = 2 };
weft_status form_derivative_reads(const loaded_form *forward, int slot, unsigned *out);
// Sets `may_overlap` in the general variant of a derivative, unless it would then read other values.
weft_status kernel_allow_overlap(weft_kernel *kernel, kernel_form *general);
// Where the kernel stores factors, if it loads these. It builds nothing.
weft_status kernel_route_factors(weft_kernel *kernel, stored_factors loaded, stored_factors *out);

// Built code knows no source places, so these two run the passes again. The first puts the place of the node
// that the facts call `number` into the error text.
weft_status form_locate_error(const loaded_form *form, uint32_t number, weft_status status);
weft_status form_report_failure(const loaded_form *form, const launch_failure *failure);

// ---- command.c, resolve.c and launch.c

// A launch with its arguments. One on the heap holds references to its kernel and arrays.
struct weft_command {
    weft_kernel *kernel;
    weft_device *device;
    int ndim;
    int64_t dim[WEFT_MAX_DIMS];
    weft_lane_layout lanes;
    bool skip_tape, has_given_adjoints;
    bool follows_forward; // a derivative that must load what the tape has kept for the launch that `form` ran
    bool checks_late, is_unfit; // one that is unfit has no entry, and fails when it is run
    const char *log_obstacle;   // why it has no log, though it should
    int32_t log_shortfall;      // the rows that it has needed, if its log has fewer
    weft_array **arrays;        // for each memory
    launch_memory *memories;
    struct object_list *objects; // any command holds a reference
    const loaded_form *form;
    launch_job job; // has no entry if there is nothing to run
};

// As weft_launch, for a kernel whose caller sees to the arrays that its structs hold.
weft_status launch_without_holding(const weft_launch_desc *desc);
// A copy on the heap, to run in the given direction with the gradients that its arrays have now.
weft_status command_clone(const weft_command *command, bool adjoint, weft_command **out);
// A copy on the heap for a kernel that is derived from its own. Any further arrays are absent. It is not
// resolved.
weft_status command_with_kernel(const weft_command *command, weft_kernel *kernel, weft_command **out);
// A derivative of `launch` for `kernel`, which is its own or that with shadows. It has no arrays yet, and
// releases those that it is given.
weft_status command_derive(const weft_command *launch, weft_kernel *kernel, bool adjoint, weft_command **out);
// Picks and loads the form of the kernel, and checks the launch against its facts.
weft_status command_resolve(weft_command *command);
weft_status command_run(const weft_command *command);
// As a backward pass of its own, for `retain_grad`.
weft_status command_run_adjoint(const weft_command *command);
// Waits for `record`, and reports the failure in it.
weft_status command_report(const weft_command *command, weft_array *record);
extern atomic_bool verifies_launches;

// ---- given_adjoints.c

// As array_check_grad, but the strides may be any.
weft_status check_given_adjoint(const weft_array *array, const weft_array *adjoint);
weft_status command_run_given_adjoints(const weft_command *command);

// ---- tape/retain.c

// What adjoints have taken out of gradients that are to be retained. A zeroed one is empty.
typedef struct retention {
    region_index gradients;
    struct retained *first_watched; // those that the running adjoint may take from
    bool is_closed;                 // in a captured conditional: it takes no gradient that it does not know
} retention;

// Makes the gradient known, if it is to be retained. It may be NULL.
weft_status retention_expect(retention *r, weft_array *gradient);
// Call this for each array that an adjoint's forward step wrote, then run the adjoint, and then call that.
weft_status retention_before(retention *r, weft_array *gradient);
weft_status retention_before_launch(retention *r, const weft_command *adjoint);
weft_status retention_after(retention *r);
// Puts it all back if `status` is WEFT_OK, and empties `r`.
weft_status retention_end(retention *r, weft_status status);
// total += part - less, for their floats; `less` may be NULL. The arrays have one type, shape and device.
weft_status array_accumulate(weft_array *total, weft_array *part, weft_array *less);

// ---- tape/reads.c

// Each launch, copy and fill counts its writes first, on or off a tape.
void buffer_count_write(buffer *b);
static inline void array_count_write(const weft_array *array) { buffer_count_write(array->buffer); }

// ---- tape/tape.c and tape/record.c

// The calling thread's tape, if it is recording.
weft_tape *recording_tape(void);
// Makes `tape`, which may be NULL, the thread's recording one, and returns the one before.
weft_tape *tape_switch(weft_tape *tape);
// Tells the tape that the thread has begun that work on it is being captured, and gives a number for what
// that tape holds until it is reset. 0 without one.
uint64_t tape_note_capture(void);
// Each saves what is about to be overwritten, does the work and records it.
weft_status tape_launch(weft_tape *tape, const weft_command *command);
weft_status tape_copy(weft_tape *tape, weft_array *dest, weft_array *source);
weft_status tape_fill(weft_tape *tape, weft_array *dest, const void *value);

#endif
