// The emitters: from IR to source. No text of the user's reaches their output, but for native snippets.
//
// The source defines KERNEL_ENTRY. For the CPU that runs a range of items:
//
//     void weft_main(const char *arguments, int64_t begin, int64_t end, char *tiles)
//
// For CUDA it takes the argument block by value, and suits any grid; with partial sums, one of whole warps.
// With tiles, blocks have `block_dim` threads and `tile_bytes` of dynamic shared memory. With phases, it
// suits the grids that runtime/launches/phases.c gives it.
#ifndef WEFT_COMPILER_EMIT_EMIT_H
#define WEFT_COMPILER_EMIT_EMIT_H

#include "compiler/ir/ir.h"

typedef struct emit_options {
    const code_target *target;
    bool general, has_many_worlds; // as in kernel_variant
    bool fast_math;
    int max_registers, resident_threads; // as in weft_kernel_options
} emit_options;

// Takes a program whose addresses are lowered, and sets the facts that depend on the code.
void emit_kernel(text *out, const ir_program *program, kernel_facts *facts, const emit_options *options);

#endif
