// Builds IR. Asking for a node may give back an existing or a simpler one: the builder folds constants,
// shares common subexpressions, lifts invariant work out of loops, and forwards stored values to loads.
#ifndef WEFT_COMPILER_IR_BUILDER_H
#define WEFT_COMPILER_IR_BUILDER_H

#include "compiler/ir/ir.h"

// What may be assumed about memory. Without it, every load is kept where it is.
typedef struct memory_model {
    bool distinct;        // no two memories overlap, nor do two elements of one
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
    unsigned write_flags; // given to new writes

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

// A node without operands.
ir_node *ir_source(ir_builder *b, ir_op op, weft_scalar type, uint64_t immediate);
static inline ir_node *ir_const(ir_builder *b, weft_scalar type, uint64_t bits) {
    return ir_source(b, IR_CONST, type, bits);
}
static inline ir_node *ir_arg(ir_builder *b, weft_scalar type, uint64_t offset_bytes) {
    return ir_source(b, IR_ARG, type, offset_bytes);
}
static inline ir_node *ir_tid(ir_builder *b, int dimension) {
    return ir_source(b, IR_TID, WEFT_INT32, (uint64_t)dimension);
}
static inline ir_node *ir_lane(ir_builder *b) { return ir_source(b, IR_LANE, WEFT_INT32, 0); }
static inline ir_node *ir_memory(ir_builder *b, int memory) {
    return ir_source(b, IR_MEMORY, WEFT_UINT64, (uint64_t)memory);
}
static inline ir_node *ir_extent(ir_builder *b, const ir_slot *slot, int dimension) {
    return ir_arg(b, WEFT_INT64, slot->offset_bytes + array_slot_bytes(dimension));
}
static inline ir_node *ir_stride(ir_builder *b, int slot, int dimension) {
    return ir_source(b, IR_STRIDE, WEFT_INT64, (uint64_t)slot * WEFT_MAX_DIMS + (uint64_t)dimension);
}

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
ir_node *ir_bitcast(ir_builder *b, weft_scalar type, ir_node *x);
ir_node *ir_index(ir_builder *b, ir_node *address, ir_node *index, ir_node *extent, ir_node *stride,
                  bool wraps);
// The same place as `address`, in another memory of the same layout.
ir_node *ir_rebase(ir_builder *b, ir_node *address, int memory);
// `index`, or `index + extent` where it is negative.
ir_node *ir_wrap(ir_builder *b, ir_node *index, ir_node *extent);

// A node with the operation, type and immediates of `model`, and the operands `args`. Not for control flow.
ir_node *ir_make(ir_builder *b, const ir_node *model, ir_node *const *args);
// The distance to the gradient, for memory that has none, or whose number says where that is.
static inline ir_node *ir_no_gradient(ir_builder *b) { return ir_int(b, WEFT_UINT64, 0); }
// A load, store or atomic operation at `address + offset_bytes`. `x` and `y` are the values that it takes.
ir_node *ir_access(ir_builder *b, ir_op op, weft_scalar type, ir_node *address, ir_node *grad_delta,
                   uint64_t offset_bytes, ir_node *x, ir_node *y);

// What an atomic operation leaves in memory that held `old`.
ir_node *ir_atomic_result(ir_builder *b, const ir_node *atomic, ir_node *old, ir_node *const *args);
// The address of new memory that is the thread's own until its function returns.
ir_node *ir_stack(ir_builder *b, size_t size_bytes);
// Sets an element of a local array, or gets it if `value` is NULL.
ir_node *ir_local_access(ir_builder *b, ir_node *local, ir_node *index, ir_node *value);

// A print, a failure, native code, a call or a rule: like `model`, with the operands `args`, and results of
// the types of `model->results`, which are returned. Its text must outlive the program, unless it is a print.
ir_node **ir_make_variadic(ir_builder *b, const ir_node *model, ir_node *const *args);
// `format` must fit the operands.
void ir_printf(ir_builder *b, const char *format, ir_node *const *args, int count);
// Fails the launch if `condition` holds.
void ir_fail_if(ir_builder *b, ir_node *condition, weft_status status, const char *message,
                ir_node *const *args, int count);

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

// ---- variables.c: scalars that a pass can assign to. Branches and loops get the results and parameters that
// this takes, after the caller's own, so a loop's own parameters must all be added first.

// A variable starts as zero.
typedef struct ir_variable {
    weft_scalar type;
    struct ir_binding *innermost;
} ir_variable;

ir_node *ir_get(ir_builder *b, ir_variable *variable);
void ir_set(ir_builder *b, ir_variable *variable, ir_node *value);

// For the builder: as a block closes; before a branch or loop is added; and after that, with its last
// results.
void variables_close(const ir_block *block);
void variables_yield(ir_builder *b, ir_block *block, ir_block *other_arm);
void variables_merge(ir_builder *b, const ir_block *block, ir_node *const *results, int result_count);

// fold.c: a simpler equivalent of a pure node that has not been added, or NULL. It may reorder the operands.
ir_node *ir_fold(ir_builder *b, ir_node *candidate);

#endif
