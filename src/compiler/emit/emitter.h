// What the emitters share. Scalar code is the same text for C and CUDA; a prelude gives its macros their
// meaning.
#ifndef WEFT_COMPILER_EMIT_EMITTER_H
#define WEFT_COMPILER_EMIT_EMITTER_H

#include "compiler/emit/emit.h"
#include "compiler/ir/formula.h"
#include "compiler/passes/tiles/passes.h"

typedef struct kernel_parts kernel_parts;
typedef struct interior interior;
typedef struct lane_turns lane_turns;

typedef struct emitter emitter;
struct emitter {
    arena *arena;
    text *out;
    int indent;
    const ir_program *program;
    kernel_facts *facts;
    const code_target *target; // NULL for CUDA
    bool general;
    bool loads_constant; // memory that the kernel does not write is constant throughout the launch
    const variation *all_variations; // by number

    // Of the function at hand.
    const ir_function *function;
    kernel_parts *parts; // NULL unless it is split
    bool in_part;
    const variation *variations; // by id
    const int *uses;

    // For a GPU.
    bool fast_math, shares_divisors;
    const bool *is_hoisted;      // by id in the kernel: the branches that the prologue has, or NULL
    int run_count, staged_bytes; // the shared memory that a thread's runs need

    // For vector code.
    int lane_count;       // 1 for scalar code
    int mask;             // the number in the names of the current mask and its bits
    int mask_count;       // numbers given out
    name_map row_helpers; // the definitions that runs need
    text row_definitions;
    bool has_even_rows;
    const interior *interior; // NULL outside it
    bool is_full;             // mask0 has all lanes, as it does in the interior
    bool streams;             // a store may pass the caches by
    bool is_unshared;         // the memory at hand is known to be
    bool per_lane;            // operands are those of the one lane `lane`

    // For blocks on the CPU.
    int row_lane_count;
    const variation *row_variations; // by id
    bool *is_vector_row;             // by id
    lane_turns *turns;               // NULL unless a block has several lanes
};

void emit_line(emitter *e, const char *format, ...) PRINTF_LIKE(2);
// A line that ends in an opening brace, and the line that closes it.
void emit_open(emitter *e, const char *format, ...) PRINTF_LIKE(2);
void emit_close(emitter *e);
void emit_else(emitter *e);
// Makes it the function at hand.
void enter_function(emitter *e, const ir_function *function);

const char *type_name(weft_scalar type);
// A literal or a variable. In vector code, the value of lane 0, or with `per_lane` that of the lane.
const char *scalar_operand(const emitter *e, const ir_node *n);
// Fills in a template: %0 to %2 are the operands, %t is the result's type, %s the last operand's, %u the
// unsigned type that arithmetic on it is done in, %f "f" for float32, %m the largest shift, and %n the
// operation's name.
const char *expand(const emitter *e, const char *template, const ir_node *n,
                   const char *(*operand)(const emitter *, const ir_node *));
// The template of an operation that ops.def defines by others, from theirs. Its numbers must be whole.
const char *template_of_formula(const emitter *e, const formula *f, const char *(*template_of_op)(ir_op op));
// The element that an access touches, as a pointer.
const char *scalar_address(const emitter *e, const ir_node *n);
// Whether other threads leave the memory of an access alone, as an expression.
const char *unshared_flag(const emitter *e, const ir_node *n);
// The expression for a node that is not control flow or a local's declaration.
const char *scalar_expression(const emitter *e, const ir_node *n);
void emit_scalar_node(emitter *e, const ir_node *n);

// Leaves out what is invariant in the kernel, which the prologue has.
void emit_scalar_nodes(emitter *e, ir_node *const *nodes, int count);
static inline void emit_scalar_block(emitter *e, const ir_block *block) {
    emit_scalar_nodes(e, block->nodes.items, block->nodes.count);
}
// What a function gets beside its operands, each after a comma: the launch's arguments and the thread index,
// where it needs them. As parameters, or else as they are passed.
const char *context_of(const emitter *e, const ir_function *function, bool as_parameters);
// The same of the thread index alone.
const char *thread_indices(const emitter *e, bool as_parameters);
const char *failure_record(const emitter *e);
// Ends the thread if a function that it has called has failed.
void emit_failure_test(emitter *e);
// The variable in which a `sum` adds up.
const char *sum_variable(const emitter *e, const ir_node *n);
void emit_scalar_function(emitter *e, const ir_function *function);
// The functions of native snippets, which come first so that no macro of the preludes reaches them.
void emit_natives(emitter *e);
// The builtins that snippets call. It follows the kernel's functions.
void emit_exports(emitter *e);
// What comes before the loop over threads: invariant values and the partial sums.
void emit_prologue(emitter *e);
// Adds the partial sums to memory.
void emit_epilogue(emitter *e);

static inline bool in_prologue(const emitter *e, const ir_node *n) {
    return n->block == e->program->main->body && (n->invariant || (e->is_hoisted && e->is_hoisted[n->id]));
}

// ---- lanes.c

void emit_lanes_nodes(emitter *e, ir_node *const *nodes, int count);

// ---- runs.c

enum { LONGEST_RUN = 16 };

// Accesses of one kind to adjacent scalars, which can all be done in the place of the last.
typedef struct access_run {
    const ir_node *members[LONGEST_RUN]; // by address
    int count;
    int span; // the nodes from its first to its last
} access_run;

// The longest that starts with the access `nodes[0]`.
access_run find_run(const emitter *e, ir_node *const *nodes, int count, int most_bytes);
// The other nodes in its span.
ir_list nodes_beside(const emitter *e, const access_run *run, ir_node *const *nodes);

// ---- warps.c

// Emits the run that starts at `nodes[0]` if a GPU has a better way with it, and returns its span, or 0.
int emit_cuda_run(emitter *e, ir_node *const *nodes, int count);

// ---- blocks.c and products.c

const char *tile_pointer(const emitter *e, const ir_node *tile);
void emit_block_node(emitter *e, const ir_node *n);
void emit_product(emitter *e, const ir_node *n);
// Chooses the rows that get vector code, and returns its number of lanes.
int plan_rows(emitter *e);
void emit_row(emitter *e, const ir_node *each);

// ---- turns.c

// The kernel's own code, which comes before the entry; and in that, the calls which run a block.
void emit_turn_function(emitter *e);
void emit_turns(emitter *e);
void emit_turn_end(emitter *e, const ir_node *barrier);
// Declares stack memory or a local.
void emit_lane_memory(emitter *e, const ir_node *n);

// ---- textures.c

void emit_sample(emitter *e, const ir_node *n);

// ---- parts.c

// Whether a function is so large that its code is split into parts.
bool is_split(const ir_function *function);
// Enters a function, and emits its parts, which come before it.
void emit_parts(emitter *e, const ir_function *function);
// At the top of the function.
void emit_frame(emitter *e);
// Calls the part that starts with `first`, if there is one, and returns how many nodes it has.
int emit_part_call(emitter *e, const ir_node *first);
// Declares `n` if it is a local that lives in the frame.
bool emit_shared_local(emitter *e, const ir_node *n);

#endif
