// A weft_command is a launch with its arguments. launch.c says what happens to one.
#ifndef WEFT_RUNTIME_LAUNCHES_COMMAND_H
#define WEFT_RUNTIME_LAUNCHES_COMMAND_H

#include "runtime/arrays/array.h"
#include "runtime/kernels/forms.h"

// The arrays of one slot. Either may be NULL.
typedef union bound_array {
    struct {
        weft_array *values, *gradient;
    };
    weft_array *by_role[MEMORIES_PER_SLOT];
} bound_array;

// For a kernel that has phases; see phases.h.
typedef struct phase_plan {
    launch_phase main; // for the kernel's own work
    uint64_t cell_bytes;
    int64_t most_sums; // of one memory with bins
    bool folds_apart;  // memories may overlap, so each is folded by a launch of its own
} phase_plan;

// One on the heap holds references to its kernel and arrays.
struct weft_command {
    // What binding sets
    weft_kernel *kernel;
    weft_device *device;
    int ndim;
    int64_t dim[WEFT_MAX_DIMS];
    bound_array *slots;
    bool skip_tape, has_given_adjoints;
    bool checks_late; // as in weft_launch_desc

    // What resolving sets
    weft_lane_layout lanes;
    launch_memory *memories;
    struct object_list *objects; // any command holds a reference
    const loaded_form *form;
    const loaded_form *rival; // that of the job, or NULL
    launch_job job;           // has no entry if there is nothing to run
    phase_plan phases;
    bool
        has_late_error; // it checks late and has failed a check, so it has no entry, and fails when it is run

    // What a tape sets
    bool follows_forward; // a derivative that must load what the tape has kept for the launch that `form` ran
    const char *log_obstacle; // why it has no log, though it should
    int32_t log_shortfall;    // the rows that it has needed, if its log has fewer
};

static inline int slot_count(const weft_command *c) { return kernel_slot_count(c->kernel); }
static inline int memory_count(const weft_command *c) { return MEMORIES_PER_SLOT * slot_count(c); }
static inline const ir_slot *slot_at(const weft_command *c, int slot) {
    return &c->kernel->signature->slots.items[slot];
}
static inline weft_array *array_of_memory(const weft_command *c, int memory) {
    return c->slots[slot_of_memory(memory)].by_role[role_of_memory(memory)];
}
// The name of the argument that a memory belongs to.
static inline const char *memory_name(const weft_command *c, int memory) {
    return slot_at(c, slot_of_memory(memory))->name;
}
static inline launch_grid *grid_of(const weft_command *c) { return (launch_grid *)c->job.arguments; }
static inline bool is_derivative(const weft_command *c) { return c->job.adjoint || c->job.tangent; }

// What a resolved command's kernel does with the values in a slot.
static inline const memory_facts *slot_facts(const weft_command *c, int slot) {
    return &c->job.facts->memories[values_memory(slot)];
}

weft_status fail_argument(const weft_command *c, weft_status status, const char *name, const char *format,
                          ...) PRINTF_LIKE(4);

// ---- Storage: the argument block, the memories and the slots, in one piece

size_t command_storage_bytes(const weft_kernel *kernel);
void command_attach_storage(weft_command *c, char *storage);
// A command on the heap has its storage behind it.
static inline char *command_own_storage(weft_command *c) { return (char *)(c + 1); }
void command_retain_arrays(const weft_command *c);
void command_release_arrays(const weft_command *c);

// ---- Copies

// A copy on the heap, to run in the given direction with the gradients that its arrays have now.
weft_status command_clone(const weft_command *command, bool adjoint, weft_command **out);
// A copy on the heap for a kernel that is derived from its own. Any further arrays are absent. It is not
// resolved.
weft_status command_with_kernel(const weft_command *command, weft_kernel *kernel, weft_command **out);
// A derivative of `launch` for `kernel`, which is its own or that with shadows. It has no arrays yet, and
// releases those that it is given.
weft_status command_derive(const weft_command *launch, weft_kernel *kernel, bool adjoint, weft_command **out);

#endif
