// Lowering: from syntax trees to IR.
#ifndef WEFT_COMPILER_LOWER_LOWER_H
#define WEFT_COMPILER_LOWER_LOWER_H

#include "compiler/function.h"
#include "compiler/ir/ir.h"
#include "weft/kernel.h"

// Lays out the argument block of a kernel whose parameters have concrete types.
const ir_signature *lower_signature(arena *a, const weft_function *kernel);

typedef struct kernel_block {
    int lane_count;
    bool is_used; // set as soon as the kernel has a tile or a barrier, even if it then has an error
} kernel_block;

// Lowers a kernel and all that it calls, asking the host for their free names. Throws.
ir_program *lower_kernel(arena *a, weft_function *kernel, const ir_signature *signature,
                         const weft_kernel_options *options, kernel_block *block);

#endif
