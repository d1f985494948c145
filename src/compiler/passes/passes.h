// Analyses and passes over the IR. pipeline.c puts them in order. All of them throw on failure.
#ifndef WEFT_COMPILER_PASSES_PASSES_H
#define WEFT_COMPILER_PASSES_PASSES_H

#include "compiler/ir/clone.h"

// ---- Variation: how each value of a function differs from thread to thread

typedef struct variation {
    // Two bits for each dimension of the thread index, set if the value seems to tell apart threads that
    // differ in its low part, and in its high part. Only division and remainder split the two.
    uint8_t tells;
    bool differs; // between any two threads
    // Among neighbours along the last dimension, which make up the lanes of a vector: unless it is `varying`,
    // the value of lane k is that of lane 0 plus k * `lane_step`. Only an int32 has a step other than 0.
    bool varying;
    int32_t lane_step;
} variation;

static inline bool is_uniform(variation v) { return !v.varying && !v.lane_step; }

// By id. For an `if` or a loop, that of its condition; for a local, that of what it holds.
const variation *analyze_variation(const ir_program *program, const ir_function *function);

// ---- Access: what the kernel does with each memory

typedef struct access_summary {
    kernel_facts *facts;
    uint32_t *order; // by id, the place of each access in the kernel
    ir_list accesses;
} access_summary;

access_summary analyze_access(arena *a, const ir_program *program);
// Whether the load could see something that the same launch has written.
bool load_sees_writes(const access_summary *summary, const ir_node *load);

// ---- Passes

// Inlines every call but those of large, pure functions that are called from several places.
ir_program *pass_inline(arena *a, const ir_program *program);
// Drops dead code and lets the builder simplify the rest. Loads are shared only if there is a `memory` model.
ir_program *pass_simplify(arena *a, const ir_program *program, const memory_model *memory);
// Turns a product into fused multiply-adds where sums are its only uses.
ir_program *pass_fuse(arena *a, const ir_program *program);
// Marks the indices that cannot be negative.
ir_program *pass_drop_wraps(arena *a, const ir_program *program);
// The adjoint kernel. With `avoids_exchange`, a thread takes the gradient of an element that is its own by a
// load and a store.
ir_program *pass_reverse(arena *a, const ir_program *program, const access_summary *summary,
                         bool avoids_exchange);
// Throws if a load that is left in an adjoint would not find the value that the forward pass read.
void check_adjoint(const ir_program *adjoint);
// Turns chains of indices into offsets. In the fast variant they have 32 bits, and sums to one address can
// be put off.
ir_program *pass_addresses(arena *a, const ir_program *program, const kernel_facts *facts, bool fast,
                           bool defer_sums);

// ---- Derivatives of the pure operations

// The part of the chain rule that goes through operand `position`, or NULL if it is zero. `operands` and
// `result` are the operation's values in the function being built.
ir_node *derivative(ir_builder *b, const ir_node *n, int position, ir_node *seed, ir_node *const *operands,
                    ir_node *result);

#endif
