// Passes that keep a program's meaning and make it smaller or faster.
#include "compiler/passes/passes.h"

ir_program *pass_simplify(arena *a, const ir_program *program, const memory_model *memory) {
    return ir_pass_run(&(ir_pass){.memory = memory}, a, program);
}

static bool drop_rule(cloner *c, const ir_node *n) {
    if (ir_is_rule(n)) clone_results(c, n, clone_operands(c, n));
    return ir_is_rule(n);
}

ir_program *pass_drop_rules(arena *a, const ir_program *program) {
    return ir_pass_run(&(ir_pass){.rewrite = drop_rule}, a, program);
}

// ---- Slots that hold the same array

static bool merge_slot(cloner *c, const ir_node *n) {
    const slot_layout *slots = c->pass->user;
    const ir_signature *signature = c->pass->program->signature;
    uint64_t imm = n->imm;
    if (n->op == IR_MEMORY) imm = 2 * (uint64_t)slots[imm / 2].same_as + imm % 2;
    if (n->op == IR_STRIDE)
        imm = WEFT_MAX_DIMS * (uint64_t)slots[imm / WEFT_MAX_DIMS].same_as + imm % WEFT_MAX_DIMS;
    for (int i = 0; ir_is_extent(c->pass->program, n) && i < signature->slots.count; i++) {
        const ir_slot *slot = &signature->slots.items[i];
        if (n->imm >= slot->offset_bytes && n->imm < slot->offset_bytes + array_slot_bytes(slot->type->ndim))
            imm = n->imm - slot->offset_bytes + signature->slots.items[slots[i].same_as].offset_bytes;
    }
    if (imm != n->imm) c->map[n->id] = ir_source(c->b, n->op, n->type, imm);
    return imm != n->imm;
}

ir_program *pass_merge_slots(arena *a, const ir_program *program, const slot_layout *slots) {
    return ir_pass_run(&(ir_pass){.rewrite = merge_slot, .user = (void *)slots}, a, program);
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

// An exponent that only a later pass finds to be constant must not turn a power into products.
static bool settle_rounding(cloner *c, const ir_node *n) {
    if (n->op == IR_POW) {
        c->map[n->id] =
            ir_make(c->b, &(ir_node){.op = IR_POW, .type = n->type, .imm = 1}, clone_operands(c, n));
        return true;
    }
    const int *other_uses = c->notes;
    for (int i = 0; other_uses && i < 2 && is_float_sum(n); i++) {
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

ir_program *pass_round(arena *a, const ir_program *program, bool fuses) {
    return ir_pass_run(&(ir_pass){.rewrite = settle_rounding, .prepare = fuses ? find_fusable : NULL}, a,
                       program);
}
