// Logs: what a derivative cannot compute again, the forward launch writes down for it.
//
// A log is one more array of the kernel, with a column of cells for each thread. The forward kernel stores
// there each value that it loads from memory which changes, and each result of an atomic operation, if a
// derivative needs it. The derivative is made from a *replay*, which loads those cells instead:
//
//     %1 = load a[k]            %1 = load a[k]               %1 = load a[k] [changing]
//     store a[j], %1 * %1       store log[n, thread], %1     %2 = recalled (load log[n, thread]), %1
//                               store a[j], %1 * %1          store a[j], %2 * %2
//     the kernel                forward                      replay
//
// So a replay loads nothing that the launch writes, and is differentiated like any such kernel. Both are made
// from one plan of one program, which must not depend on the direction.
#ifndef WEFT_COMPILER_PASSES_LOG_H
#define WEFT_COMPILER_PASSES_LOG_H

#include "compiler/passes/passes.h"

// The cells of a block of code, but for those in loops, which are taken all at once. The arms of a branch
// share theirs. So a thread's place in the log changes only at loops, and by the same amount on each trip of
// an innermost one.
typedef struct log_stretch {
    int32_t length;
    ir_node *first_row; // in the program that is being built
} log_stretch;

// What the plan says of one node or result.
typedef struct log_notes {
    bool is_changing;     // it reads memory that the launch may write, or that the tape does not keep
    bool is_split;        // an atomic operation on floats, which a replay makes a load and a store
    log_stretch *stretch; // NULL unless its value has a cell
    int32_t row;          // in the stretch; in an `each`, of the lane's first element
    int32_t pitch;        // of an `each`: the rows that one element takes
    log_stretch *opens;   // the stretch that is taken just before the node, or NULL
} log_notes;

typedef struct log_plan {
    log_notes *notes;   // by id
    int32_t least_rows; // all that a thread needs, unless it has cells in loops
    bool has_loops;
    bool needs_order; // floats pass between threads in an order that only atomic operations decide
} log_plan;

// All impure calls must have been inlined, and the facts completed by analyze_threads. `may_perturb` says
// that a derivative may compute slightly other floats than the forward kernel.
log_plan plan_log(arena *a, const access_summary *summary, bool may_overlap, bool may_perturb);
ir_program *pass_write_log(arena *a, const ir_program *program, const log_plan *plan);
ir_program *pass_replay_log(arena *a, const ir_program *program, const log_plan *plan);

#endif
