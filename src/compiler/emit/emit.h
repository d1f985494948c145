// The emitters: IR to C and to CUDA. No text of the user's reaches their output, but for native snippets.
#ifndef WEFT_COMPILER_EMIT_EMIT_H
#define WEFT_COMPILER_EMIT_EMIT_H

#include "compiler/ir/ir.h"

// Both take a program whose addresses are lowered, and set the facts that depend on the code.

// void weft_main(const char *arguments, int64_t begin, int64_t end, char *tiles), which runs a range of
// items.
void emit_cpu(text *out, const ir_program *program, kernel_facts *facts, const code_target *target,
              bool general);
// __global__ void weft_main(the argument block), for any grid; with partial sums, of whole warps. With tiles,
// blocks have `block_dim` threads and `tile_bytes` of dynamic shared memory.
void emit_cuda(text *out, const ir_program *program, kernel_facts *facts, bool general, bool fast_math);

#endif
