// Analyses and passes over the IR. pipeline.c puts them in order. All of them throw on failure.
//
// The file of each opens with an example. That is a listing as `weft emit --after PASS` prints it, without
// types, and with names for constants and arguments. `a[i]` stands for the `index` nodes that make an
// element's address, and `a'` for the gradient of `a`.
#ifndef WEFT_COMPILER_PASSES_PASSES_H
#define WEFT_COMPILER_PASSES_PASSES_H

#include "compiler/ir/clone.h"

// ---- Variation: how each value differs from thread to thread

typedef struct variation {
    // Two bits for each dimension of the thread index, set if the value depends on its low part, and on its
    // high part. Only division and remainder split the two.
    uint8_t tid_parts;
    bool differs; // between any two threads
    bool from_memory;
    bool from_writes; // it may change when another thread writes memory
    // Among neighbours along the last dimension, which make up the lanes of a vector: unless it is `varying`,
    // the value of lane k is that of lane 0 plus k * `lane_step`. Only an int32 has a step other than 0.
    bool varying;
    int32_t lane_step;
} variation;

static inline bool is_uniform(variation v) { return !v.varying && !v.lane_step; }

// By number. For an `if` or a loop, that of its condition; for a local, that of what it holds; for a
// parameter of a function, what holds of all its calls.
const variation *analyze_variation(arena *a, const ir_program *program);
// The same where the lanes of a vector are neighbours along the first dimension, each with its own tiles.
const variation *analyze_variation_across_worlds(arena *a, const ir_program *program);
// The variations in the kernel's own function, by id, if those of some values are given.
const variation *analyze_variation_given(arena *a, const ir_program *program, const bool *is_given,
                                         const variation *given);
// The counter that all lanes of a vector share in the node, if that is a loop over a run; or NULL.
const ir_node *shared_counter(const ir_node *n);
// The variation of a pure node, from those of its operands.
variation variation_of_operation(const ir_program *program, const variation *variations, const ir_node *n);

// ---- Access: what the kernel does with each memory

// Places in the order of the kernel's own function. An access in another function has those of the calls.
typedef struct access_time {
    uint32_t place;            // of the access itself, or of the last call
    uint32_t earliest, latest; // these take in the loops around it
} access_time;

typedef struct access_summary {
    const ir_program *program;
    kernel_facts *facts; // but for what the threads decide
    ir_list nodes;       // of the kernel and all that it calls
    ir_list accesses;    // but for those on the stack
    ir_list *by_memory;  // with the unknown accesses that may reach each
    access_time *times;  // by number
    int *uses;           // by number
    bool stack_escapes;  // an unknown address may point into the stack
} access_summary;

access_summary analyze_access(arena *a, const ir_program *program);
// For each id, how often the value is used other than as the address of an access, or to make or compare one.
int *count_escapes(arena *a, const ir_function *function, const ir_list *nodes);

// Sets `is_by_world` and `is_by_list` in the facts. Returns the memory of the list, or UNKNOWN_MEMORY.
int find_world_slices(arena *a, const access_summary *summary);

// ---- Threads: which of them can meet in memory

typedef struct thread_analysis thread_analysis;

// Completes the facts of the summary with what holds for any arguments. The result is in `lasting`, and
// outlives the program. With `may_overlap`, it also finds the partitions.
thread_analysis *analyze_threads(arena *a, arena *lasting, const access_summary *summary, bool may_overlap);
// Has the threads run one after another if `ordered`, and else in any order.
void override_order(thread_analysis *threads, bool ordered);
// The order shows among the threads of each world.
void order_within_worlds(thread_analysis *threads);
// It shows among those with one first index, or one entry in the world list, or else among all.
void order_within_slices(thread_analysis *threads, bool by_world, bool by_list);
// It shows only where threads may meet in memory, or where it has been overridden; not in what they print.
void order_only_in_memory(thread_analysis *threads);
// It also shows unless they keep to their own elements of this memory.
void order_unless_apart(thread_analysis *threads, int memory);
// Whether it shows for any arguments, other than in memory.
bool threads_are_ordered(const thread_analysis *threads);
// Where their order shows, the threads run on one processor.
void forget_worlds(thread_analysis *threads);
// Whether, for some arguments, threads keep to their own elements of the memory, which may be unknown.
bool threads_may_keep_apart(const thread_analysis *threads, int memory);
// The facts with the steps that a launch needs. `threads` is about their kernel, or the one of which that is
// a derivative; `shared_loads` are the derivative's loads with FLAG_SHARED, and NULL for a forward kernel.
kernel_facts *add_thread_facts(thread_analysis *threads, const kernel_facts *facts,
                               const ir_list *shared_loads);

// ---- Counting ahead, for the memories that the facts mark as counters. No access is to unknown memory.

// Whether what a thread adds to them depends on nothing that the launch writes.
bool can_count_ahead(arena *a, const access_summary *summary);
// The kernel that makes those additions, and does nothing else.
ir_program *pass_counting(arena *a, const ir_program *program, const kernel_facts *facts);

// ---- Factors of decompositions

bool has_factor_tags(const ir_program *program);
// Where a kernel stores factors of the decompositions that it makes, or that it has `loaded`.
stored_factors find_stored_factors(arena *a, const ir_program *program, stored_factors loaded);
// Decides which decompositions perturb their repeated values. `out` is NULL for a function that is no kernel.
ir_program *pass_resolve_tags(arena *a, const ir_program *program, bool is_derivative, stored_factors *out);

// ---- Passes

// Inlines the calls that must be, and those that add little code.
ir_program *pass_inline(arena *a, const ir_program *program);
// Inlines only what adds next to nothing, for code that has been through pass_inline before.
ir_program *pass_inline_small(arena *a, const ir_program *program);
// Inlines every call of a function that is not pure. NULL if the result would be huge.
ir_program *pass_inline_impure(arena *a, const ir_program *program);
// Makes a copy of a function for each choice of arrays that it is called with, which names them itself.
ir_program *pass_bind(arena *a, const ir_program *program);
// Has the first slot that holds an array stand for the others that do.
ir_program *pass_merge_slots(arena *a, const ir_program *program, const slot_layout *slots);
// Drops dead code and lets the builder simplify the rest. Loads are shared only if there is a `memory` model.
ir_program *pass_simplify(arena *a, const ir_program *program, const memory_model *memory);
// The last pass that changes a rounding. With `fuses`, it turns a product into fused multiply-adds where sums
// are its only uses.
ir_program *pass_round(arena *a, const ir_program *program, bool fuses);
// Marks the indices that cannot be negative, and settles tests of the sign of such values.
ir_program *pass_drop_wraps(arena *a, const ir_program *program);

// Replaces `on_gpu` by its value.
ir_program *pass_choose_device(arena *a, const ir_program *program, bool is_gpu);
// Forgets hand-written derivatives and replays.
ir_program *pass_drop_rules(arena *a, const ir_program *program);
enum { MOST_SELECTED_SCALARS = 12, LARGEST_PROMOTED_BYTES = 1 << 16 };
// What becomes of stack memory whose address does not escape, where an access may mean more scalars than
// that.
typedef enum promotion {
    PROMOTE_SMALL,     // it stays
    PROMOTE_TO_LOCALS, // a local array
    PROMOTE_TO_VALUES, // selections all the same, since a derivative can follow those
} promotion;
ir_program *pass_promote(arena *a, const ir_program *program, promotion goal);
// Prints where a float stops being finite, and where one that is not finite is written.
ir_program *pass_verify_floats(arena *a, const ir_program *program);
typedef struct addressing {
    const kernel_facts *facts;
    bool is_narrow;           // offsets have 32 bits
    const slot_layout *slots; // NULL if all are dense
    bool defers_sums;         // sums to one address are put off
} addressing;
// Turns chains of indices into offsets.
ir_program *pass_addresses(arena *a, const ir_program *program, const addressing *mode);

// ---- Derivatives. They take bound programs, and leave calls of rules that have to be bound in turn.

// Fills in the `sources` of the facts.
void find_sources(arena *a, const access_summary *summary);

// Adds a `refuse` for each array that the kernel reads and writes by indices that may meet by wrapping.
// This pass and the next return NULL if there is nothing to do.
ir_program *pass_watch_wraps(arena *a, const access_summary *summary);
// Lets loads get the thread's own writes from values instead of memory, where a derivative would lose them.
// It marks those memories in the facts.
ir_program *pass_track_writes(arena *a, const access_summary *summary);
// Takes out each `refuse` whose array the derivative does not read.
ir_program *pass_drop_idle_watches(arena *a, const ir_program *derivative);
// The adjoint kernel. With `avoids_exchange`, a thread takes the gradient of an element that is its own by a
// load and a store.
ir_program *pass_reverse(arena *a, const access_summary *summary, bool avoids_exchange);
// Adds to `program` the adjoint of one of its functions, for which arrays are constants. It takes the
// function's parameters and the adjoints of its float results, and gives those of its float parameters.
ir_function *differentiate_function(ir_program *program, ir_function *function);
// Adds the function that gives the coefficients of one float result by the first `count` parameters, and then
// its value where those are zero. It takes the other parameters. Throws unless the result is affine in them.
ir_function *affine_coefficients(ir_program *program, ir_function *function, int count);
// The kernel that writes the tangents of the outputs where their gradients would be, and nothing else.
ir_program *pass_tangent(arena *a, const access_summary *summary);
// The tangent of a program's main function, for which arrays are constants. It takes the function's
// parameters and then the tangents of the floats, gives its results likewise, and keeps its effects and
// rules.
ir_program *pass_function_tangent(arena *a, const ir_program *program);
// An adjoint kernel that also carries tangents. Those of the first half of the memories are in the second.
ir_program *pass_adjoint_tangent(arena *a, const ir_program *adjoint);
// Throws if a derivative, with its dead code dropped, needs something that it cannot have.
void check_derivative(arena *a, const ir_program *derivative, const kernel_facts *forward);

// ---- Jets

// A scalar, with its derivative in each direction, and a matrix of second derivatives. Without them it is a
// constant.
typedef struct jet_leaf {
    ir_node *value, **grad, **hess;
} jet_leaf;

// Builds in `b` what a function of its program does to jets, and returns the results, which are in `scratch`.
jet_leaf *inline_for_jets(ir_builder *b, arena *scratch, ir_function *function, int width, int order,
                          const jet_leaf *arguments);

#endif
