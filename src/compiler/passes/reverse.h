// Reverse-mode differentiation.
//
// To reverse a block, its values are computed again with its writes left out, and then its nodes are visited
// from last to first. An inner block is recomputed when its turn comes, and dead code is dropped afterwards.
#ifndef WEFT_COMPILER_PASSES_REVERSE_H
#define WEFT_COMPILER_PASSES_REVERSE_H

#include "compiler/passes/derivative.h"

// The `user` of the pass.
typedef struct reversal {
    recomputation recomputation;
    bool avoids_exchange;
    ir_function **adjoint_functions;
} reversal;

typedef struct adjoint {
    ir_node *value; // NULL for zero
    // Every use so far may have been dropped by a choice. A zero must then stay zero, even where the
    // derivative is infinite or NaN.
    bool conditional;
} adjoint;

typedef struct saved_adjoint {
    const ir_node *of;
    adjoint before;
    const struct outflow *listed_before;
} saved_adjoint;

// The values from outside a block whose adjoints it changes.
typedef struct outflow {
    struct outflow *outer;
    const ir_block *block;
    LIST(saved_adjoint) changed;
} outflow;

// One function that is being reversed.
typedef struct reverser {
    cloner c;               // recomputes the forward values
    const uint64_t *active; // by id: a float that may depend on something with a gradient
    adjoint *adjoints;
    outflow *outflow;
    const outflow **changed_in; // by id, the innermost outflow that lists the value
    int *positions;             // by id, for reverse_if
    int *taints, taint;         // by id, for reverse_loop.c: the latest search that has reached the value
} reverser;

// A program of one function and what it calls, with its stack memory turned into values.
const ir_program *isolate_function(const ir_program *program, ir_function *function);
// Starts the function that reverses `function`.
reverser reverser_begin(ir_pass *pass, const ir_function *function, const uint64_t *active);

void adjoint_add(reverser *r, const ir_node *of, ir_node *amount, bool conditional);
// Returns the adjoint, and sets it to zero.
adjoint adjoint_take(reverser *r, const ir_node *of);
ir_node *adjoint_or_zero(const reverser *r, adjoint a, weft_scalar type);

typedef struct contribution {
    const ir_node *of;
    ir_node *amount;
} contribution;
typedef LIST(contribution) contribution_list;

// Recomputes `block` and reverses it, in the block being built. `seeds` are the adjoints of what it yields.
// What it adds to outer values is returned instead of added.
contribution_list reverse_block(reverser *r, const ir_block *block, const adjoint *seeds, int seed_count);

// reverse_memory.c: reverses the group of accesses that ends at node `last`, and returns how many that was.
int reverse_accesses(reverser *r, const ir_block *block, int last);

// reverse_loop.c
void reverse_loop(reverser *r, const ir_node *loop);

// ---- tiles/reverse.c

struct tile_versions *tile_versions_new(arena *a, const ir_function *kernel);
// Recomputes a block so that each of its statements can later see the tiles as they were before it.
void recompute_with_versions(reverser *r, const ir_block *block);
// Goes back to those, and zeroes the adjoints of the tiles that this statement is the last to use.
void step_back_in_tiles(reverser *r, const ir_node *statement);
// Reverses a collective node or an access to a tile. False for any other.
bool reverse_tile_node(reverser *r, const ir_node *n);

// The tiles that one trip of a loop leaves to the next, with a page for each checkpoint.
typedef struct tile_checkpoints {
    ir_list tiles, pages;
    ir_list before_loop; // their versions
    int slot_count;
} tile_checkpoints;

// The loop can then be run again, on copies of its tiles.
tile_checkpoints begin_tile_checkpoints(reverser *r, const ir_node *loop, int most_slots);
void save_tiles(reverser *r, const tile_checkpoints *saved, ir_node *slot);
void restore_tiles(reverser *r, const tile_checkpoints *saved, ir_node *slot);
void end_tile_checkpoints(reverser *r, const tile_checkpoints *saved);

#endif
