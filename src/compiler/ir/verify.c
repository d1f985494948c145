// Checks the invariants of the IR: scopes, operand counts and types.
#include "compiler/ir/ir.h"

typedef struct verifier {
    const ir_program *program;
    const char *stage;
    bool *visible;
} verifier;

static void expect(const verifier *v, bool holds, const ir_node *n, const char *invariant) {
    if (holds) return;
    span_throw(v->program->arena, n->where, WEFT_INTERNAL,
               "internal error: after %s, %%%d (%s) breaks the rule that %s", v->stage, n->id,
               ir_ops[n->op].name, invariant);
}

static bool all_of_type(const ir_node *n, int first, weft_scalar type) {
    for (int i = first; i < n->arg_count; i++) {
        if (n->args[i]->type != type) return false;
    }
    return true;
}

static bool same_types(const ir_list *list, ir_node *const *others, int other_count) {
    for (int i = 0; i < list->count && i < other_count; i++) {
        if (list->items[i]->type != others[i]->type) return false;
    }
    return list->count == other_count;
}

static bool control_is_typed(const ir_node *n) {
    if (n->op == IR_NATIVE) return true;
    if (n->op == IR_EACH)
        return same_types(&n->results, n->blocks[0]->yields.items, n->blocks[0]->yields.count);
    if (n->op == IR_SAMPLE) return n->args[0]->type == WEFT_UINT64 && all_of_type(n, 1, WEFT_FLOAT32);
    const ir_block *first = n->callee ? n->callee->body : n->blocks[0];
    if (n->op == IR_IF) {
        return n->args[0]->type == WEFT_BOOL &&
               same_types(&n->results, first->yields.items, first->yields.count) &&
               same_types(&n->results, n->blocks[1]->yields.items, n->blocks[1]->yields.count);
    }
    bool is_loop = n->op == IR_LOOP;
    return same_types(&first->params, n->args, n->arg_count) &&
           same_types(&n->results, first->yields.items, first->yields.count - is_loop) &&
           (!is_loop ||
            (same_types(&n->results, n->args, n->arg_count) && ir_loop_condition(first)->type == WEFT_BOOL));
}

static bool is_typed(const ir_node *n) {
    switch (ir_class_of(n)) {
    case CLASS_SOURCE:
    case CLASS_OUTPUT: return true;
    case CLASS_NUMBER: return n->type != WEFT_BOOL && all_of_type(n, 0, n->type);
    case CLASS_BITS: return !scalar_is_float(n->type) && all_of_type(n, 0, n->type);
    case CLASS_COMPARE: return n->type == WEFT_BOOL && all_of_type(n, 1, n->args[0]->type);
    case CLASS_FLOAT:
    case CLASS_MATH: return scalar_is_float(n->type) && all_of_type(n, 0, n->type);
    case CLASS_MIXED:
        if (n->op == IR_SELECT) return n->args[0]->type == WEFT_BOOL && all_of_type(n, 1, n->type);
        if (n->op == IR_PREFETCH) return n->args[0]->type == n->type && all_of_type(n, 1, WEFT_UINT64);
        if (n->op == IR_BITCAST) return scalar_bytes(n->type) == scalar_bytes(n->args[0]->type);
        if (n->op == IR_GRADIENT_OF || n->op == IR_OBJECT || n->op == IR_FIELD)
            return all_of_type(n, 0, WEFT_UINT64);
        return n->op == IR_CAST || (n->args[0]->type == WEFT_UINT64 && scalar_is_int(n->args[1]->type) &&
                                    all_of_type(n, 2, WEFT_INT64));
    case CLASS_ACCESS:
    case CLASS_ATOMIC:
        return n->args[0]->type == WEFT_UINT64 && scalar_is_int(n->args[1]->type) &&
               all_of_type(n, 2, n->type);
    case CLASS_PRIVATE:
        return !n->arg_count || (n->args[0]->op == IR_LOCAL && n->args[0]->type == n->type &&
                                 n->args[1]->type == WEFT_INT32 && all_of_type(n, 2, n->type));
    case CLASS_BLOCK:
        return n->op == IR_PRODUCT || all_of_type(n, 0, n->op == IR_ACROSS ? n->type : WEFT_UINT64);
    case CLASS_CONTROL: return control_is_typed(n);
    case CLASS_RULE:
        return n->arg_count >= n->results.count && same_types(&n->results, n->args, n->results.count);
    default: return false;
    }
}

static void show(const verifier *v, const ir_list *nodes, bool visible) {
    FOR_EACH(node, *nodes) v->visible[(*node)->id] = visible;
}

static void verify_block(const verifier *v, const ir_block *block) {
    show(v, &block->params, true);
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        int wanted = ir_ops[n->op].operand_count;
        expect(v, n->block == block, n, "a node knows its block");
        expect(v, wanted < 0 || wanted == n->arg_count, n, "an operation has its number of operands");
        for (int i = 0; i < n->arg_count; i++)
            expect(v, v->visible[n->args[i]->id], n, "operands are in scope");
        expect(v, is_typed(n), n, "operands have the right types");
        for (int i = 0; i < ir_block_count(n); i++) verify_block(v, n->blocks[i]);
        v->visible[n->id] = ir_has_value(n);
        show(v, &n->results, true);
    }
    FOR_EACH(yield, block->yields) expect(v, v->visible[(*yield)->id], *yield, "yielded values are in scope");
    show(v, &block->params, false);
    show(v, &block->nodes, false);
    FOR_EACH(node, block->nodes) show(v, &(*node)->results, false);
}

void ir_verify(const ir_program *program, const char *stage) {
    FOR_EACH(function, program->functions) {
        verifier v = {program, stage, NEW_ARRAY(program->arena, bool, (*function)->node_count)};
        verify_block(&v, (*function)->body);
    }
}
