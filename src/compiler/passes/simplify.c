// Passes that keep a program's meaning and make it smaller or faster.
#include "compiler/passes/passes.h"

ir_program *pass_simplify(arena *a, const ir_program *program, const memory_model *memory) {
    return ir_pass_run(&(ir_pass){.memory = memory}, a, program);
}

// ---- Inlining

enum { SMALL_NODES = 100, MOST_COPIED_NODES = 2000 };

static bool inline_call(cloner *c, const ir_node *n) {
    const bool *inlined = c->pass->user;
    if (n->op != IR_CALL || !inlined[n->callee->id]) return false;
    clone_inline(c, n);
    return true;
}

ir_program *pass_inline(arena *a, const ir_program *program) {
    bool *inlined = NEW_ARRAY(a, bool, program->functions.count);
    int64_t *sizes = NEW_ARRAY(a, int64_t, program->functions.count);
    bool *decomposes =
        NEW_ARRAY(a, bool, program->functions.count); // factors.c follows tags within a function
    FOR_EACH(item, program->functions) {
        const ir_function *f = *item;
        ir_list nodes = ir_flatten(a, f);
        int64_t size = 0;
        FOR_EACH(node, nodes) {
            const ir_function *callee = (*node)->callee;
            size += (*node)->op == IR_CALL && inlined[callee->id] ? sizes[callee->id] : !ir_is_const(*node);
            decomposes[f->id] |= (*node)->op == IR_TAG || ((*node)->op == IR_CALL && decomposes[callee->id]);
        }
        sizes[f->id] = min_i64(size, INT32_MAX);
        inlined[f->id] = f->must_inline || decomposes[f->id] || size <= SMALL_NODES ||
                         sizes[f->id] * (f->call_count - 1) <= MOST_COPIED_NODES;
    }
    return ir_pass_run(&(ir_pass){.rewrite = inline_call, .user = inlined}, a, program);
}

static bool drop_rule(cloner *c, const ir_node *n) {
    if (ir_is_rule(n)) clone_results(c, n, clone_operands(c, n));
    return ir_is_rule(n);
}

ir_program *pass_drop_rules(arena *a, const ir_program *program) {
    return ir_pass_run(&(ir_pass){.rewrite = drop_rule}, a, program);
}

// ---- Fusing multiply-adds

static bool is_float_sum(const ir_node *n) {
    return (n->op == IR_ADD || n->op == IR_SUB) && scalar_is_float(n->type) && n->args[0] != n->args[1];
}

// A product that has any other use keeps its rounding, so that `p - floor(p)` stays exact. Of two products in
// one sum, the first is fused.
static void find_fusable(cloner *c, const ir_function *function) {
    int *other_uses = ir_count_uses(c->b->arena, function);
    ir_list nodes = ir_flatten(c->b->arena, function);
    FOR_EACH(node, nodes) {
        for (int i = 0; i < 2 && is_float_sum(*node); i++) other_uses[(*node)->args[i]->id]--;
    }
    c->notes = other_uses;
}

static bool fuse_sum(cloner *c, const ir_node *n) {
    const int *other_uses = c->notes;
    for (int i = 0; i < 2 && is_float_sum(n); i++) {
        const ir_node *product = n->args[i];
        if (product->op != IR_MUL || other_uses[product->id]) continue;
        ir_node *args[3] = {clone_of(c, product->args[0]), clone_of(c, product->args[1]),
                            clone_of(c, n->args[!i])};
        if (n->op == IR_SUB) args[i ? 1 : 2] = ir_unary(c->b, IR_NEG, args[i ? 1 : 2]);
        c->map[n->id] = ir_apply(c->b, IR_FMA, args);
        return true;
    }
    return false;
}

ir_program *pass_fuse(arena *a, const ir_program *program) {
    return ir_pass_run(&(ir_pass){.rewrite = fuse_sum, .prepare = find_fusable}, a, program);
}
