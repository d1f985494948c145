// Turns assignments to variables into SSA as the blocks are built.
//
// A variable has a stack of bindings, at most one for each open block. A loop gets its binding, which starts
// as a parameter, when the variable is first used inside it.
#include "compiler/ir/builder.h"

typedef struct ir_binding {
    ir_variable *variable;
    struct ir_binding *outer;
    const ir_block *block;
    ir_node *value;
} ir_binding;

static ir_binding *bind_variable(ir_builder *b, ir_variable *variable, ir_block *block, ir_node *value) {
    ir_binding *made = NEW(b->arena, ir_binding);
    *made = (ir_binding){variable, variable->innermost, block, value};
    PUSH(b->arena, block->bindings, made);
    variable->innermost = made;
    return made;
}

static ir_node *value_in(ir_builder *b, ir_variable *variable, ir_block *block) {
    if (!block) return ir_int(b, variable->type, 0);
    if (variable->innermost && variable->innermost->block == block) return variable->innermost->value;
    ir_node *outer = value_in(b, variable, block->parent);
    if (!block->is_loop || block->is_each) return outer; // what an element assigns stays with it
    return bind_variable(b, variable, block, ir_loop_param(b, block, outer))->value;
}

ir_node *ir_get(ir_builder *b, ir_variable *variable) { return value_in(b, variable, b->block); }

void ir_set(ir_builder *b, ir_variable *variable, ir_node *value) {
    ir_get(b, variable);
    if (variable->innermost && variable->innermost->block == b->block)
        variable->innermost->value = value;
    else
        bind_variable(b, variable, b->block, value);
}

void variables_close(const ir_block *block) {
    FOR_EACH(item, block->bindings) (*item)->variable->innermost = (*item)->outer;
}

// Leaves `block` with a binding for each variable that is yielded.
void variables_yield(ir_builder *b, ir_block *block, ir_block *other_arm) {
    if (other_arm) {
        FOR_EACH(item, block->bindings) (*item)->variable->innermost = *item;
        FOR_EACH(item, other_arm->bindings) {
            ir_variable *variable = (*item)->variable;
            if (!variable->innermost || variable->innermost->block != block)
                bind_variable(b, variable, block, ir_get(b, variable));
        }
        variables_close(block);
        FOR_EACH(item, other_arm->bindings) (*item)->variable->innermost = *item;
    }
    FOR_EACH(item, block->bindings) {
        ir_variable *variable = (*item)->variable;
        ir_yield(b, block, (*item)->value);
        if (!other_arm) continue;
        bool is_bound = variable->innermost && variable->innermost->block == other_arm;
        ir_yield(b, other_arm, is_bound ? variable->innermost->value : ir_get(b, variable));
    }
    if (other_arm) variables_close(other_arm);
}

void variables_merge(ir_builder *b, const ir_block *block, ir_node *const *results, int result_count) {
    for (int i = 0; i < block->bindings.count; i++)
        ir_set(b, block->bindings.items[i]->variable, results[result_count - block->bindings.count + i]);
}
