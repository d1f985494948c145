// From a lowered kernel to the source and facts of one of its forms.
#ifndef WEFT_COMPILER_PIPELINE_H
#define WEFT_COMPILER_PIPELINE_H

#include "compiler/ir/ir.h"
#include "weft/kernel.h"

typedef struct kernel_form {
    code_target target;
    bool adjoint, general;
} kernel_form;

typedef struct optimized_kernel {
    ir_program *program;
    kernel_facts *facts;
} optimized_kernel;

// Both work in `a` and throw. `lowered` is only read, so several threads may share it.
optimized_kernel pipeline_optimize(arena *a, const ir_program *lowered, const weft_kernel_options *options,
                                   const kernel_form *form);
// Also completes the facts.
const char *pipeline_emit(arena *a, const optimized_kernel *kernel, const kernel_form *form);

#endif
