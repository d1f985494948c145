// What reverse and forward mode share.
//
// A derivative computes the kernel's values again, with its writes left out. So it reads what the arrays held
// before the launch (an early load), or else what the launch left in them (a late one); the tape sees to
// that.
#ifndef WEFT_COMPILER_PASSES_DERIVATIVE_H
#define WEFT_COMPILER_PASSES_DERIVATIVE_H

#include "compiler/passes/passes.h"

// Ends the text of an error that a log would have avoided.
#define ONLY_ON_TAPE "; only a launch that a tape records as it runs keeps that"

// ---- derivative.c

// The part of the chain rule that goes through operand `position`, or NULL if it is zero. `operands` and
// `result` are the operation's values in the function being built.
ir_node *derivative(ir_builder *b, const ir_node *n, int position, ir_node *seed, ir_node *const *operands,
                    ir_node *result);
static inline bool has_derivative(const ir_node *n, int position) {
    return position < 3 && ir_ops[n->op].derivatives[position];
}

// `amount`, which comes from `seed` through `n`, made zero where the seed is.
ir_node *guard_amount(ir_builder *b, const ir_node *n, ir_node *seed, ir_node *amount);
// What that makes has a tangent that the chain rule does not give.
bool is_guard(const ir_node *n);
ir_node *guard_tangent(ir_builder *b, ir_node *seed, ir_node *seed_tangent, ir_node *amount_tangent);
// By id: the slots whose floats it may depend on, as bits; all of them for a parameter from `first_active`
// on.
const uint64_t *find_active(arena *a, const ir_function *function, int first_active);

// Whether a derivative should pass through native code. `gives` says that one is wanted for a result.
bool native_needs_adjoint(const ir_node *native, const uint64_t *active, bool gives);

// ---- overwrites.c

typedef struct load_timing {
    unsigned flags; // FLAG_LATE and FLAG_SHARED
    bool is_lost;
} load_timing;

// How a derivative can get the value that a load or an exposure read.
load_timing time_load(const access_summary *summary, const ir_node *load);
// Whether every access that may meet `atomic` is the same operation.
bool is_only_access(const access_summary *summary, const ir_node *atomic);

// ---- recompute.c

// The `user` of a pass that differentiates starts with this.
typedef struct recomputation {
    const access_summary *summary; // NULL where arrays are constants
    ir_pass rules;                 // copies hand-written code as it is
    load_timing **timings;         // by number, once asked for
    bool follows_stacks;           // it keeps derivatives in them
    struct tile_versions *tiles;   // in reverse mode, if the kernel has tiles
} recomputation;

void recompute_begin(ir_pass *pass, arena *a, const ir_program *source, const access_summary *summary);
// The hook that computes values again.
bool recompute_node(cloner *c, const ir_node *n);
// A value whose use is the error `message`.
ir_node *lost_value(ir_builder *b, weft_scalar type, const char *message);
// Whether the value of a float atomic_min or atomic_max is the one that the launch left.
ir_node *atomic_has_won(cloner *c, const ir_node *atomic);
// Throws if a derivative should pass through the access, and cannot.
void check_differentiable(const cloner *c, const ir_node *access, bool writes_active);

// ---- stack_derivatives.c

// Whether the address of each stack stays in its function, and out of memory and native code.
bool no_stack_escapes(arena *a, const ir_program *program);
// A copy of the stack whose floats are all zero.
ir_node *zeroed_stack(ir_builder *b, const ir_node *stack);
// Whether the address of the access is chosen at run time, perhaps among local arrays.
bool may_be_on_stack(const ir_node *access);

// Where the adjoint or tangent of what an access touches is, if `is_there`. That holds of at most one place.
typedef struct derivative_place {
    ir_node *address, *is_there;
} derivative_place;
typedef LIST(derivative_place) derivative_places;

enum { TO_GRADIENT = GRADIENT_MEMORY - VALUES_MEMORY };
// The places of an access. `shadow_distance` leads from the number of a memory to that of its derivative.
derivative_places places_of_derivative(const cloner *c, const ir_node *access, int shadow_distance);

// ---- tiles/reverse.c

// The part of recompute_node for what uses a tile, if there are `tiles`.
bool recompute_tile_node(cloner *c, const ir_node *n);

// ---- reverse.c

// Adds to `target` the adjoint of a pure function of `source`, by its parameters from `first_active` on.
ir_function *transpose_function(ir_program *target, const ir_program *source, const ir_function *function,
                                int first_active);

#endif
