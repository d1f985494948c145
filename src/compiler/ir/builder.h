// Builds IR. Asking for a node may give back an existing or a simpler one: the builder folds constants,
// shares common subexpressions, lifts invariant work out of loops, and forwards stored values to loads.
#ifndef WEFT_COMPILER_IR_BUILDER_H
#define WEFT_COMPILER_IR_BUILDER_H

#include "compiler/ir/ir.h"

// What may be assumed about memory. Without it, every load is kept where it is.
typedef struct memory_model {
    bool distinct;        // different memories do not overlap
    const bool *constant; // for each memory: nothing in the launch changes it
} memory_model;

enum { REMEMBERED_ACCESSES = 128 };

typedef struct ir_builder {
    arena *arena;
    ir_program *program;
    ir_function *function;
    ir_block *block;
    span where; // given to new nodes
    const memory_model *memory;

    ir_node **table; // of pure nodes, by hash
    uint32_t table_count, table_capacity;
    ir_node *recent[REMEMBERED_ACCESSES]; // loads and stores whose value is still in memory
    int recent_count;
} ir_builder;

// An empty program in `a`, with the signature of `like`.
ir_program *ir_program_like(arena *a, const ir_program *like);
ir_builder *ir_begin_function(ir_program *program);
// Adds the function to the program. Its results are the yields of its body.
ir_function *ir_end_function(ir_builder *b);
ir_node *ir_function_param(ir_builder *b, weft_scalar type);

ir_node *ir_source(ir_builder *b, ir_op op, weft_scalar type, uint64_t imm);
ir_node *ir_int(ir_builder *b, weft_scalar type, int64_t value);
ir_node *ir_real(ir_builder *b, weft_scalar type, double value);
static inline ir_node *ir_bool(ir_builder *b, bool value) { return ir_int(b, WEFT_BOOL, value); }

// A pure operation whose type follows from its operands.
ir_node *ir_apply(ir_builder *b, ir_op op, ir_node *const *args);
static inline ir_node *ir_unary(ir_builder *b, ir_op op, ir_node *x) {
    return ir_apply(b, op, (ir_node *[4]){x});
}
static inline ir_node *ir_binary(ir_builder *b, ir_op op, ir_node *x, ir_node *y) {
    return ir_apply(b, op, (ir_node *[4]){x, y});
}
static inline ir_node *ir_select(ir_builder *b, ir_node *condition, ir_node *x, ir_node *y) {
    return ir_apply(b, IR_SELECT, (ir_node *[4]){condition, x, y});
}
ir_node *ir_cast(ir_builder *b, weft_scalar type, ir_node *x);
ir_node *ir_index(ir_builder *b, ir_node *address, ir_node *index, ir_node *extent, ir_node *stride,
                  bool wraps);
// `index`, or `index + extent` where it is negative.
ir_node *ir_wrap(ir_builder *b, ir_node *index, ir_node *extent);

// A node with the operation, type and immediates of `model`, and the operands `args`. Not for control flow.
ir_node *ir_make(ir_builder *b, const ir_node *model, ir_node *const *args);
// A load, store or atomic operation at `address + offset_bytes`. `x` and `y` are the values that it takes.
ir_node *ir_access(ir_builder *b, ir_op op, weft_scalar type, ir_node *address, ir_node *grad_delta,
                   uint64_t offset_bytes, ir_node *x, ir_node *y);

// `format` must outlive the program, and fit the operands.
void ir_printf(ir_builder *b, const char *format, ir_node *const *args, int count);

// Blocks nest: open one, build in it, close it, and hand it to ir_if or ir_loop. Yields may be added until
// then.
ir_block *ir_open(ir_builder *b, bool is_loop);
void ir_close(ir_builder *b);
static inline void ir_yield(ir_builder *b, ir_block *block, ir_node *value) {
    PUSH(b->arena, block->yields, value);
}
// Adds a parameter to a loop's block, at any time before ir_loop.
ir_node *ir_loop_param(ir_builder *b, ir_block *body, ir_node *init);

// These return the results.
ir_node **ir_if(ir_builder *b, ir_node *condition, ir_block *then_block, ir_block *else_block);
ir_node **ir_loop(ir_builder *b, ir_block *body, ir_node *condition);
ir_node **ir_call(ir_builder *b, ir_function *callee, ir_node *const *args);
// Closes the open block, and runs it if `condition` holds. Each result is its yield, or else zero.
ir_node **ir_close_when(ir_builder *b, ir_node *condition);

// fold.c: a simpler equivalent of a pure node that has not been added, or NULL. It may reorder the operands.
ir_node *ir_fold(ir_builder *b, ir_node *candidate);

#endif
