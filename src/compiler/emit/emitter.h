// What the emitters share. Scalar code is the same text for all targets; a prelude gives its macros their
// meaning.
//
// A kind of target has a folder, with its preludes, its entry point and its hooks. Its own state is a struct
// that starts with an `emitter`.
#ifndef WEFT_COMPILER_EMIT_EMITTER_H
#define WEFT_COMPILER_EMIT_EMITTER_H

#include "compiler/emit/emit.h"
#include "compiler/ir/formula.h"
#include "compiler/passes/passes.h"

typedef struct emitter emitter;
typedef void emit_nodes_function(emitter *e, ir_node *const *nodes, int count);

// Where a target differs within scalar code.
typedef struct emitter_hooks {
    // Returns false to leave the node to the shared code, which has no form for barriers, products and the
    // like.
    bool (*emit_node)(emitter *e, const ir_node *n);
    // A call that prints, up to its format.
    const char *(*print_opening)(const emitter *e);

    // The rest are optional.

    // Emits several nodes together, from `nodes[0]` on. Returns how many, which may be 0.
    int (*emit_group)(emitter *e, ir_node *const *nodes, int count);
    // What stands for a value's variable, or NULL for that itself.
    const char *(*variable)(const emitter *e, const ir_node *n);
    // What stands for scalar_address, or NULL for that itself.
    const char *(*address)(const emitter *e, const ir_node *n);
    // Whether the variable of a value or of a `sum` is a vector.
    bool (*is_vector)(const emitter *e, const ir_node *n);
    // What a part of a function gets beside that function's context, in the manner of context_of.
    const char *(*part_context)(const emitter *e, bool as_parameters);
} emitter_hooks;

struct emitter {
    arena *arena;
    text *out;
    int indent;
    const ir_program *program;
    kernel_facts *facts;
    emit_options options;
    const emitter_hooks *hooks;

    bool loads_constant;    // memory that the kernel does not write is constant throughout the launch
    bool is_unshared;       // other threads are known to leave the memory at hand alone
    const bool *is_hoisted; // by id in the kernel: the branches that the prologue has, or NULL
    const variation *all_variations; // by number

    // Of the function at hand.
    const ir_function *function;
    struct kernel_parts *parts; // NULL unless it is split
    bool in_part;
    const variation *variations; // by id
    const int *uses;
};

// The emitters, each of which adds its hooks and its own state.
void emit_cpu(emitter common);
void emit_cuda(emitter common);

// ---- emitter.c

void emit_line(emitter *e, const char *format, ...) PRINTF_LIKE(2);
// A line that ends in an opening brace, and the line that closes it.
void emit_open(emitter *e, const char *format, ...) PRINTF_LIKE(2);
void emit_close(emitter *e);
void emit_else(emitter *e);
// Makes `function` the one at hand.
void enter_function(emitter *e, const ir_function *function);

// ---- expressions.c

const char *type_name(weft_scalar type);
// The type of the variable for a value or a `sum`.
const char *declared_type(const emitter *e, const ir_node *n);
const char *tile_pointer(const emitter *e, const ir_node *tile);
// A literal or a variable. In vector code, the value of lane 0, or in a loop over lanes that of the lane.
const char *scalar_operand(const emitter *e, const ir_node *n);
// Fills in a template: %0 to %2 are the operands, %t is the result's type, %s the last operand's, %u the
// unsigned type that arithmetic on it is done in, %f "f" for float32, %m the largest shift, %w a cast that
// wraps, and %n the operation's name.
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
// The call that applies an atomic operation or a `sum` to the value `x`.
const char *atomic_call(const emitter *e, const ir_node *n, const char *x);
// The variable in which a `sum` adds up.
const char *sum_variable(const emitter *e, const ir_node *n);
const char *failure_record(const emitter *e);

// ---- statements.c

void emit_scalar_node(emitter *e, const ir_node *n);

// Leaves out what is invariant in the kernel, which the prologue has.
void emit_scalar_nodes(emitter *e, ir_node *const *nodes, int count);
static inline void emit_scalar_block(emitter *e, const ir_block *block) {
    emit_scalar_nodes(e, block->nodes.items, block->nodes.count);
}
// A loop is these three, with its block before the last.
void emit_loop_variables(emitter *e, const ir_node *loop);
void emit_loop_open(emitter *e, const ir_node *loop);
void emit_loop_close(emitter *e, const ir_node *loop);
void assign_results(emitter *e, const ir_node *n, ir_node *const *values);
// What a function gets beside its operands, each after a comma: the launch's arguments and the thread index,
// where it needs them. As parameters, or else as they are passed.
const char *context_of(const emitter *e, const ir_function *function, bool as_parameters);
// The part of that context which is the thread index.
const char *thread_indices(const emitter *e, bool as_parameters);
// Ends the thread if a function that it has called has failed.
void emit_failure_test(emitter *e);
void emit_scalar_function(emitter *e, const ir_function *function);
// What comes before the loop over threads: invariant values and the partial sums.
void emit_prologue(emitter *e);
// Adds the partial sums to memory.
void emit_epilogue(emitter *e);

static inline bool in_prologue(const emitter *e, const ir_node *n) {
    return n->block == e->program->main->body && (n->invariant || (e->is_hoisted && e->is_hoisted[n->id]));
}

// ---- natives.c

// The functions of native snippets, which come first so that no macro of the preludes reaches them.
void emit_natives(emitter *e);
// The builtins that snippets call. It follows the kernel's functions.
void emit_exports(emitter *e);

// ---- parts.c

// Whether a function is so large that its code is split into parts.
bool is_split(const emitter *e, const ir_function *function);
// Enters a function, and emits its parts, which come before it.
void emit_parts(emitter *e, const ir_function *function, emit_nodes_function *emit_nodes);
// Declares the frame, at the top of a function that is split.
void emit_frame(emitter *e);
// Calls the part that starts with `first`, if there is one, and returns how many nodes it has.
int emit_part_call(emitter *e, const ir_node *first);
// Declares `n` if it is a local that lives in the frame.
bool emit_shared_local(emitter *e, const ir_node *n);

#endif
