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

// The slot whose part of the argument block has this offset, or -1.
static int slot_at(const ir_signature *signature, uint64_t offset_bytes) {
    for (int i = 0; i < signature->slots.count; i++) {
        const ir_slot *slot = &signature->slots.items[i];
        uint64_t end = slot->offset_bytes + array_slot_bytes(slot->type->ndim);
        if (offset_bytes >= slot->offset_bytes && offset_bytes < end) return i;
    }
    return -1;
}

// The same source of the slot that stands for this one's, or NULL if the node is about no slot.
static ir_node *merged_source(ir_builder *b, const slot_layout *slots, const ir_node *n) {
    if (n->op == IR_MEMORY) {
        int memory = (int)n->memory_number, first = slots[slot_of_memory(memory)].same_as;
        return ir_memory(b, is_gradient_memory(memory) ? gradient_memory(first) : values_memory(first));
    }
    if (n->op == IR_STRIDE) return ir_stride(b, slots[ir_stride_slot(n)].same_as, ir_stride_dimension(n));
    const ir_signature *signature = b->program->signature;
    int slot = n->op == IR_ARG ? slot_at(signature, n->offset_bytes) : -1;
    if (slot < 0) return NULL;
    uint64_t within = n->offset_bytes - signature->slots.items[slot].offset_bytes;
    return ir_arg(b, n->type, signature->slots.items[slots[slot].same_as].offset_bytes + within);
}

static bool merge_slot(cloner *c, const ir_node *n) {
    c->map[n->id] = merged_source(c->b, c->pass->user, n);
    return c->map[n->id];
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
        c->map[n->id] = ir_make(c->b, &(ir_node){.op = IR_POW, .type = n->type, .keeps_rounding = 1},
                                clone_operands(c, n));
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
