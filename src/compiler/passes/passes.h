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
// The same for the kernel, if those of some values are given.
const variation *analyze_variation_given(const ir_program *program, const bool *is_given,
                                         const variation *given);
// That of a pure node, from those of its operands.
variation variation_of_operation(const ir_program *program, const variation *variations, const ir_node *n);

// ---- Access: what the kernel does with each memory

typedef struct access_summary {
    kernel_facts *facts;
    uint32_t *order;    // by id, the place of each access in the kernel
    ir_list accesses;   // but for those on the stack
    bool stack_escapes; // an unknown address may point into the stack
} access_summary;

access_summary analyze_access(arena *a, const ir_program *program);
const ir_node *outermost_loop(const ir_node *n);
// For each id, how often the value is used other than as the address of an access, or to make or compare one.
int *count_escapes(arena *a, const ir_function *function, const ir_list *nodes);

// ---- Factors: where a kernel stores parts of the decompositions that it makes, or that it has `loaded`

stored_factors find_stored_factors(arena *a, const ir_function *function, stored_factors loaded);

// ---- Passes

// Inlines every call but those of large, pure functions that are called from several places.
ir_program *pass_inline(arena *a, const ir_program *program);
// Drops dead code and lets the builder simplify the rest. Loads are shared only if there is a `memory` model.
ir_program *pass_simplify(arena *a, const ir_program *program, const memory_model *memory);
// Turns a product into fused multiply-adds where sums are its only uses.
ir_program *pass_fuse(arena *a, const ir_program *program);
// Marks the indices that cannot be negative.
ir_program *pass_drop_wraps(arena *a, const ir_program *program);
// Replaces `tag` and `is_parted` by their values. `out` is NULL for a function that is no kernel.
ir_program *pass_resolve_tags(arena *a, const ir_program *program, bool is_derivative, stored_factors *out);
// Forgets hand-written derivatives and replays.
ir_program *pass_drop_rules(arena *a, const ir_program *program);
// Turns stack memory into values, if its address stays in sight and no access has more than `most_choices`
// scalars that it may mean.
ir_program *pass_promote(arena *a, const ir_program *program, int most_choices);
// Prints where a float stops being finite, and where one that is not finite is written.
ir_program *pass_verify_floats(arena *a, const ir_program *program);
// Turns chains of indices into offsets. In the fast variant they have 32 bits, and sums to one address can
// be put off.
ir_program *pass_addresses(arena *a, const ir_program *program, const kernel_facts *facts, bool fast,
                           bool defer_sums);

// ---- Derivatives. They take inlined programs, and leave calls that must be inlined if there are rules.

// Fills in the `sources` of the facts.
void find_sources(arena *a, const ir_program *program, const access_summary *summary);

// Enough for an array of 64 vec4 on the stack. Each access to it costs that many selections.
enum { MOST_DIFFERENTIATED_CHOICES = 256 };

// Adds a `refuse` for each array that the kernel reads and writes by indices that may meet by wrapping.
ir_program *pass_watch_wraps(arena *a, const ir_program *program, const access_summary *summary);
// Takes out those whose array the derivative does not read.
ir_program *pass_drop_idle_watches(arena *a, const ir_program *derivative);
// Lets loads get the thread's own writes from values instead of memory, where a derivative would lose them.
ir_program *pass_track_writes(arena *a, const ir_program *program, const access_summary *summary);
// The adjoint kernel. With `avoids_exchange`, a thread takes the gradient of an element that is its own by a
// load and a store.
ir_program *pass_reverse(arena *a, const ir_program *program, const access_summary *summary,
                         bool avoids_exchange);
// Adds to `program` the adjoint of one of its functions, for which arrays are constants. It takes the
// function's parameters and the adjoints of its float results, and gives those of its float parameters.
ir_function *differentiate_function(ir_program *program, ir_function *function);
// The kernel that writes the tangents of the outputs where their gradients would be, and nothing else.
ir_program *pass_tangent(arena *a, const ir_program *program, const access_summary *summary);
// An adjoint kernel that also carries tangents. Those of the first half of the memories are in the second.
ir_program *pass_adjoint_tangent(arena *a, const ir_program *adjoint);
// Throws if a derivative, with its dead code dropped, needs something that it cannot have.
void check_derivative(const ir_program *derivative, const kernel_facts *facts, const kernel_facts *forward);

#endif
