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
    FOR_EACH(item, program->functions) {
        const ir_function *f = *item;
        ir_list nodes = ir_flatten(a, f);
        int64_t size = 0;
        FOR_EACH(node, nodes) {
            const ir_function *callee = (*node)->callee;
            size += (*node)->op == IR_CALL && inlined[callee->id] ? sizes[callee->id] : !ir_is_const(*node);
        }
        sizes[f->id] = min_i64(size, INT32_MAX);
        inlined[f->id] =
            f->must_inline || size <= SMALL_NODES || sizes[f->id] * (f->call_count - 1) <= MOST_COPIED_NODES;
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

// ---- Tags

static void note_tags(cloner *c, ir_node *const *used, int count) {
    for (int i = 0; i < count; i++) {
        if (used[i]->op == IR_TAG && c->live[used[i]->id]) ((bool *)c->notes)[used[i]->args[1]->id] = true;
    }
}

static void find_used_tags(cloner *c, const ir_function *function) {
    c->notes = NEW_ARRAY(c->b->arena, bool, function->node_count);
    ir_list nodes = ir_flatten(c->b->arena, function);
    note_tags(c, function->body->yields.items, function->body->yields.count);
    FOR_EACH(node, nodes) {
        const ir_node *n = *node;
        if (c->live[n->id] && n->op != IR_STORE) note_tags(c, n->args, n->arg_count);
        for (int k = 0; k < 2 && n->blocks[k]; k++)
            note_tags(c, n->blocks[k]->yields.items, n->blocks[k]->yields.count);
    }
}

static bool resolve_tag(cloner *c, const ir_node *n) {
    if (n->op == IR_TAG) c->map[n->id] = clone_of(c, n->args[0]);
    if (n->op == IR_IS_TAG_USED)
        c->map[n->id] =
            ir_real(c->b, n->type, *(const bool *)c->pass->user && ((const bool *)c->notes)[n->args[0]->id]);
    return n->op == IR_TAG || n->op == IR_IS_TAG_USED;
}

ir_program *pass_resolve_tags(arena *a, const ir_program *program, bool is_derivative) {
    return ir_pass_run(&(ir_pass){.rewrite = resolve_tag, .prepare = find_used_tags, .user = &is_derivative},
                       a, program);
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

// ---- Indices that cannot be negative

enum { MOST_STEPS = 64 };

// An index that overflows is out of range whatever is done with it, so an index itself may be assumed not to.
// The operand of a remainder may well overflow, as a hash does, so there `may_overflow` is set.
static bool is_nonnegative(const ir_program *program, const ir_node *n, bool may_overflow, int *steps) {
    if (!scalar_is_signed(n->type)) return true;
    if (++*steps > MOST_STEPS) return false;
    ir_node *step = ir_induction_step(n), *induction[2] = {step ? n->block->owner->args[n->imm] : NULL, step};
    ir_node *const *args = step ? induction : n->args;
    switch (step ? IR_ADD : n->op) {
    case IR_CONST: return (int64_t)n->imm >= 0;
    case IR_TID: return true;
    case IR_ARG: return n->imm < program->signature->values_offset_bytes; // an extent
    case IR_CAST:
        return scalar_is_signed(args[0]->type) && scalar_bytes(n->type) >= 4 &&
               is_nonnegative(program, args[0], may_overflow, steps);
    case IR_ADD:
    case IR_MUL:
        return !may_overflow && is_nonnegative(program, args[0], false, steps) &&
               is_nonnegative(program, args[1], false, steps);
    case IR_MIN:
        return is_nonnegative(program, args[0], true, steps) && is_nonnegative(program, args[1], true, steps);
    case IR_MAX:
    case IR_AND:
        return is_nonnegative(program, args[0], true, steps) || is_nonnegative(program, args[1], true, steps);
    case IR_DIV:
        return is_nonnegative(program, args[0], true, steps) && is_nonnegative(program, args[1], true, steps);
    case IR_REM:
    case IR_SHR: return is_nonnegative(program, args[0], true, steps);
    case IR_SELECT:
        return is_nonnegative(program, args[1], may_overflow, steps) &&
               is_nonnegative(program, args[2], may_overflow, steps);
    default: return false;
    }
}

static bool drop_wrap(cloner *c, const ir_node *n) {
    if (n->op != IR_INDEX || !n->imm || !is_nonnegative(c->pass->program, n->args[1], false, &(int){0}))
        return false;
    ir_node **args = clone_operands(c, n);
    c->map[n->id] = ir_index(c->b, args[0], args[1], args[2], args[3], false);
    return true;
}

ir_program *pass_drop_wraps(arena *a, const ir_program *program) {
    return ir_pass_run(&(ir_pass){.rewrite = drop_wrap}, a, program);
}
