// From a lowered kernel to the source and facts of one of its forms.
#ifndef WEFT_COMPILER_PIPELINE_H
#define WEFT_COMPILER_PIPELINE_H

#include "compiler/ir/ir.h"
#include "weft/kernel.h"

// What built code takes for granted about its launches. A zeroed one is for dense arrays that are all apart.
typedef struct kernel_variant {
    // Offsets have 64 bits, strides may be any, and so may the number of dimensions. Gradients may overlap.
    bool general;
    // For a general variant: an array that the kernel writes may overlap another, or itself. This and the
    // slots' `same_as` are all that decides what a derivative loads.
    bool may_overlap;
    // On the CPU: the first dimension of the launch is long enough for SIMD lanes to lie along it, and either
    // tells worlds apart or has no order to keep.
    bool has_many_worlds;
    weft_lane_layout lanes;
    const slot_layout *slots; // for each; NULL if none is strided or stands for another
} kernel_variant;

typedef struct kernel_form {
    code_target target;
    bool adjoint, tangent; // see weft_build_desc
    kernel_variant variant;
} kernel_form;

typedef struct optimized_kernel {
    ir_program *program;
    kernel_facts *facts; // NULL before the pass "facts"
} optimized_kernel;

// The names of the passes in their order, and then NULL.
const char *pipeline_pass_name(int position);

// The last pass that leaves accesses their chains of indices. Its program is the one whose nodes the facts
// name, but for failures.
#define FACTS_PASS "facts"
// The last pass that all variants and directions share. Its program still has the hand-written rules.
#define SHARED_PASS "round"
// The last pass before a derivative is made.
#define FORWARD_PASS "forward-loads"

// These work in `a` and throw. `lowered` is only read, so several threads may share it.

// Runs the passes that apply to the form, up to `last_pass` or, if that is NULL, to the end.
optimized_kernel pipeline_run(arena *a, const ir_program *lowered, const weft_kernel_options *options,
                              const kernel_form *form, const char *last_pass);
// Runs one pass on a program, whether it applies or not. It must be one that needs no facts from earlier
// ones.
ir_program *pipeline_run_one(arena *a, const ir_program *program, const kernel_form *form, const char *pass);
// Also completes the facts.
const char *pipeline_emit(arena *a, const optimized_kernel *kernel, const weft_kernel_options *options,
                          const kernel_form *form);

#endif
