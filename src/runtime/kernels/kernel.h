// Kernels: functions with concrete parameter types, and their IR as first lowered.
#ifndef WEFT_RUNTIME_KERNELS_KERNEL_H
#define WEFT_RUNTIME_KERNELS_KERNEL_H

#include "compiler/function.h"
#include "compiler/lower/lower.h"
#include "weft/weft.h"

// What a room above has worked out about a kernel or a form, and that goes when they go. That room's own
// struct starts with it, and knows its own memos by their `release`.
typedef struct memo {
    struct memo *next;
    void (*release)(struct memo *);
} memo;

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
    _Atomic(struct loaded_form *) forms;
    atomic_int cpu_arch; // of its first form on the CPU; see targets.c
    _Atomic(memo *) memos;
    _Atomic(weft_kernel *) derived;
    weft_kernel *origin; // of one that is derived, however many times
    kernel_changes changes;
    bool has_log;                     // it keeps one for its derivatives,
    int log_slot;                     // in this slot
    _Atomic int32_t log_rows;         // that its latest launch has needed, if that depends on loops
    _Atomic(char *) log_obstacles[2]; // why it cannot be built for the CPU, and for a GPU
    atomic_uint warned;               // a bit for each kind of warning
};

typedef struct lowered_kernel {
    arena arena;
    weft_kernel *kernel;
    ir_program *program;
    kernel_block block;
    digest key; // of the IR and the options
} lowered_kernel;

// `types` is NULL, or has one for each parameter.
weft_status kernel_create(weft_function *function, const weft_type *const *types,
                          const weft_kernel_options *options, weft_kernel **out);
weft_status require_lowered(weft_kernel *kernel);
// The kernel takes it over.
void kernel_keep_memo(weft_kernel *kernel, memo *m);
static inline int kernel_slot_count(const weft_kernel *kernel) { return kernel->signature->slots.count; }

// The kernel itself, unless it has tiles and is for another `block_dim`. `kernel` keeps the reference.
weft_status kernel_for_block(weft_kernel *kernel, int block_dim, weft_kernel **out);
// The same for a form that is built ahead of time.
weft_status kernel_described(weft_kernel *kernel, const weft_build_desc *desc, weft_kernel **out);
// A kernel that does not use its index is built as if it had asked for one dimension.
weft_status kernel_tid_rank(weft_kernel *kernel, int *out, bool *out_is_used);
// What a tag in the facts of a loaded form stands for: "Volume of float32".
const char *kernel_object_name(const weft_kernel *kernel, uint64_t tag);
// derived.c. `kernel` keeps the reference.
weft_status kernel_derive(weft_kernel *kernel, kernel_changes changes, weft_kernel **out);
weft_status kernel_with_shadows(weft_kernel *kernel, weft_kernel **out);

// ---- library.c: the kernels that the library itself launches

typedef enum library_kernel_id {
    KERNEL_ACCUMULATE,
    KERNEL_CHECK_LOG,
    KERNEL_COUNT_TRIP,
    KERNEL_PLAN_ROUND,
    KERNEL_MEASURE_FLOATS,
    KERNEL_MEASURE_INTEGERS,
    KERNEL_JUDGE_REPLAY,
    KERNEL_COPY_1D,
    KERNEL_COPY_4D,
    KERNEL_FIND_STRAY,
    KERNEL_DROP_REPEATS,
    KERNEL_CAST,
    KERNEL_ADAM_STEP,
    KERNEL_SGD_STEP,
    KERNEL_FIT_DIPOLES,
    KERNEL_BOX_MOMENTS,
    KERNEL_BOX_AXES,
    KERNEL_BOX_PROPOSE,
    KERNEL_BOX_BOUND,
    KERNEL_BOX_SCORE,
    KERNEL_BOX_START,
    KERNEL_BOX_IMPROVE,
    KERNEL_BOX_FINISH,
    KERNEL_LEVEL_POINTS,
    KERNEL_CELL_POINTS,
    KERNEL_NET_POINTS,
    KERNEL_SWEPT_FIELD,
    KERNEL_VOLUME_READ,
    KERNEL_VOLUME_WRITE,
    KERNEL_FEM_ENTITY_KEYS,
    KERNEL_FEM_MARK_FIRSTS,
    KERNEL_FEM_NAME_ENTITIES,
    KERNEL_FEM_LINK_SIDES,
    KERNEL_FEM_PLACE_NODES,
    KERNEL_FEM_ORIENT_NODES,
    KERNEL_FEM_START_GROUPS,
    KERNEL_FEM_FINISH_GROUPS,
    KERNEL_FEM_PAIR_NODES,
    KERNEL_FEM_SUM_GROUPS,
    LIBRARY_KERNEL_COUNT,
} library_kernel_id;

// It is kept for the life of the process. bundle/libraries.c lists the types that each is launched with.
weft_status library_kernel(library_kernel_id id, weft_kernel **out);

#endif
