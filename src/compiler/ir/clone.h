// Copies IR through the builder, leaving out what is dead. Every pass is a copy with a hook.
#ifndef WEFT_COMPILER_IR_CLONE_H
#define WEFT_COMPILER_IR_CLONE_H

#include "compiler/ir/builder.h"

typedef struct cloner cloner;

// A rewrite of a whole program.
typedef struct ir_pass {
    // Returns true if it has dealt with the node, and mapped its value or results. Optional.
    bool (*rewrite)(cloner *c, const ir_node *node);
    // Runs before a function is copied or inlined, to set `c->notes`. Optional.
    void (*prepare)(cloner *c, const ir_function *function);
    void *user;
    const memory_model *memory;

    const ir_program *source;
    ir_program *program; // the one being built
    ir_function **copies;
    const bool **liveness;
} ir_pass;

struct cloner {
    ir_pass *pass;
    ir_builder *b;
    ir_node **map;    // from the id of an old value to the new one
    const bool *live; // by old id
    void *notes;
};

// For each id, whether an effect or a result of the function depends on the node.
const bool *ir_liveness(ir_pass *pass, const ir_function *function);

static inline ir_node *clone_of(const cloner *c, const ir_node *old) { return c->map[old->id]; }
// The copies of a node's operands. Those that a call does not use are zeros.
ir_node **clone_operands(const cloner *c, const ir_node *old);
// Maps the results of `old`.
void clone_results(cloner *c, const ir_node *old, ir_node *const *results);
// Copies a node as if the pass had no hook for it.
void clone_node(cloner *c, const ir_node *n);
// Opens the block of an `each` like `old`, and maps its coordinates.
void clone_open_each(cloner *c, const ir_node *old);
// Copies a node through the hook.
void clone_if_live(cloner *c, const ir_node *n);
void clone_block(cloner *c, const ir_block *block);
// Copies a call's callee in its place.
void clone_inline(cloner *c, const ir_node *call);

// Starts the program that the pass builds, unless it has been given one to add to.
void ir_pass_begin(ir_pass *pass, arena *a, const ir_program *source);
// A cloner of `function` into `b`.
cloner ir_pass_cloner(ir_pass *pass, ir_builder *b, const ir_function *function);
// Starts a function that is made from `source`.
ir_builder *ir_pass_builder(ir_pass *pass, const ir_function *source);
// The function as the pass rewrites it; made once.
ir_function *ir_pass_function(ir_pass *pass, const ir_function *function);
ir_program *ir_pass_run(ir_pass *pass, arena *a, const ir_program *source);

#endif
