// From a lowered kernel to the source and facts of one of its forms.
#ifndef WEFT_COMPILER_PIPELINE_H
#define WEFT_COMPILER_PIPELINE_H

#include "compiler/ir/ir.h"
#include "weft/kernel.h"

typedef struct kernel_form {
    code_target target;
    bool adjoint, tangent, general; // see weft_build_desc
} kernel_form;

typedef struct optimized_kernel {
    ir_program *program;
    kernel_facts *facts;
} optimized_kernel;

// These work in `a` and throw. `lowered` is only read, so several threads may share it.

// The passes that decide the facts. Accesses still have their chains of indices.
optimized_kernel pipeline_analyze(arena *a, const ir_program *lowered, const weft_kernel_options *options,
                                  const kernel_form *form);
// All passes.
optimized_kernel pipeline_optimize(arena *a, const ir_program *lowered, const weft_kernel_options *options,
                                   const kernel_form *form);
// Also completes the facts.
const char *pipeline_emit(arena *a, const optimized_kernel *kernel, const weft_kernel_options *options,
                          const kernel_form *form);

#endif
