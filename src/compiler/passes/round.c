// Settles how floats are rounded: fuses multiply-adds, and keeps later passes from turning powers into
// products.
//
//     %1 = load a[i]     =>    %1 = load a[i]
//     %2 = mul %1, %1          %2 = fma %1, %1, 1
//     %3 = add %2, 1
#include "compiler/passes/passes.h"

static bool is_float_sum(const ir_node *n) {
    return (n->op == IR_ADD || n->op == IR_SUB) && scalar_is_float(n->type) && n->args[0] != n->args[1];
}

// A product that has any other use keeps its rounding, so that `p - floor(p)` stays exact. Of two products in
// one sum, the first is fused.
static void find_fusable(cloner *c, const ir_function *function) {
    int *other_uses = ir_count_uses(c->b->arena, function);
    ir_list nodes = ir_flatten(c->b->arena, function);
    FOR_EACH(node, nodes) {
        if (!is_float_sum(*node)) continue;
        for (int i = 0; i < 2; i++) other_uses[(*node)->args[i]->id]--;
    }
    c->notes = other_uses;
}

static bool fuse(cloner *c, const ir_node *n) {
    const int *other_uses = c->notes;
    if (!other_uses || !is_float_sum(n)) return false;
    for (int i = 0; i < 2; i++) {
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

// An operand that only a later pass finds to be constant must not turn a power into products, or drop a term.
static bool settle_rounding(cloner *c, const ir_node *n) {
    if (fuse(c, n)) return true;
    if (n->op == IR_POW) {
        c->map[n->id] = ir_make(c->b, &(ir_node){.op = IR_POW, .type = n->type, .keeps_rounding = 1},
                                clone_operands(c, n));
        return true;
    }
    if (!ir_may_drop_zeros(n) || !n->drops_zeros) return false;
    c->map[n->id] = ir_apply(c->b, n->op, clone_operands(c, n));
    return true;
}

ir_program *pass_round(arena *a, const ir_program *program, bool fuses) {
    return ir_pass_run(&(ir_pass){.rewrite = settle_rounding, .prepare = fuses ? find_fusable : NULL}, a,
                       program);
}
