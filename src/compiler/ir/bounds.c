// Constant bounds of an int32, from how it is made and from the branches around a place that uses it.
#include "compiler/ir/tiles.h"

static const ir_bounds ANY = {INT32_MIN, INT32_MAX};

// Each question looks at a limited number of nodes.
typedef struct search {
    int steps_left;
} search;

static ir_bounds either(ir_bounds x, ir_bounds y) {
    return (ir_bounds){min_i64(x.least, y.least), max_i64(x.most, y.most)};
}

static ir_bounds unless_overflowed(int64_t x, int64_t y) {
    ir_bounds bounds = {min_i64(x, y), max_i64(x, y)};
    return bounds.least < ANY.least || bounds.most > ANY.most ? ANY : bounds;
}

static ir_bounds find(search *s, const ir_node *n);

static ir_bounds of_counter(search *s, const ir_node *param) {
    const ir_node *loop = param->block->owner, *step = ir_induction_step(param);
    if (param->block->is_each) return (ir_bounds){0, loop->details->shape.extents[param->position] - 1};
    ir_node *end;
    if (!step || !ir_is_const(step) || ir_loop_counter(loop, &end) != param) return ANY;
    ir_bounds first = find(s, ir_passed(loop, param)), last = find(s, end);
    int64_t amount = step->integer;
    ir_bounds all = amount > 0 ? (ir_bounds){first.least, max_i64(first.most, last.most - 1)}
                               : (ir_bounds){min_i64(first.least, last.least + 1), first.most};
    return all.least + amount < ANY.least || all.most + amount > ANY.most ? ANY : all;
}

static ir_bounds of_result(search *s, const ir_node *result) {
    ir_block *const *blocks = result->owner->blocks;
    if (!blocks[0] || blocks[0]->is_each) return ANY;
    ir_bounds first = find(s, ir_yielded(blocks[0], result));
    return blocks[1] ? either(first, find(s, ir_yielded(blocks[1], result))) : first;
}

static ir_bounds of_operation(search *s, const ir_node *n) {
    ir_bounds x = find(s, n->args[0]), y = find(s, n->args[1]);
    bool by_constant = y.least == y.most;
    switch (n->op) {
    case IR_ADD: return unless_overflowed(x.least + y.least, x.most + y.most);
    case IR_SUB: return unless_overflowed(x.least - y.most, x.most - y.least);
    case IR_MUL: return by_constant ? unless_overflowed(x.least * y.most, x.most * y.most) : ANY;
    case IR_MIN: return (ir_bounds){min_i64(x.least, y.least), min_i64(x.most, y.most)};
    case IR_MAX: return (ir_bounds){max_i64(x.least, y.least), max_i64(x.most, y.most)};
    case IR_AND: return y.least >= 0 ? (ir_bounds){0, y.most} : ANY;
    case IR_REM: return y.least > 0 ? (ir_bounds){x.least >= 0 ? 0 : 1 - y.most, y.most - 1} : ANY;
    default: return ANY;
    }
}

static ir_bounds find(search *s, const ir_node *n) {
    if (n->type != WEFT_INT32 || --s->steps_left < 0) return ANY;
    switch (n->op) {
    case IR_CONST: return (ir_bounds){n->integer, n->integer};
    case IR_LANE:
    case IR_TID: return (ir_bounds){0, INT32_MAX};
    case IR_PARAM: return of_counter(s, n);
    case IR_RESULT: return of_result(s, n);
    case IR_SELECT: return either(find(s, n->args[1]), find(s, n->args[2]));
    default:
        return ir_is_pure(n) && n->arg_count == 2 && ir_class_of(n) <= CLASS_BITS ? of_operation(s, n) : ANY;
    }
}

// Narrows the bounds of `base` by a condition that holds.
static void narrow(search *s, const ir_node *condition, const ir_node *base, ir_bounds *bounds) {
    const ir_node *both[2];
    if (--s->steps_left < 0) return;
    if (ir_split_conjunction(condition, both)) {
        narrow(s, both[0], base, bounds);
        narrow(s, both[1], base, bounds);
    }
    if (condition->op != IR_LT && condition->op != IR_LE) return;
    for (int side = 0; side < 2; side++) {
        ir_node *compared;
        int64_t offset = ir_split_constant(condition->args[side], &compared), gap = condition->op == IR_LT;
        if (compared != base || bounds->least + offset < ANY.least || bounds->most + offset > ANY.most)
            continue;
        ir_bounds other = find(s, condition->args[!side]);
        if (side)
            bounds->least = max_i64(bounds->least, other.least + gap - offset);
        else
            bounds->most = min_i64(bounds->most, other.most - gap - offset);
    }
}

ir_bounds ir_bounds_at(const ir_node *value, const ir_block *block) {
    enum { MOST_STEPS = 128 };
    search s = {MOST_STEPS};
    ir_node *base;
    int64_t offset = ir_split_constant((ir_node *)value, &base);
    if (!base || value->type != WEFT_INT32) return find(&s, value);
    ir_bounds bounds = find(&s, base);
    for (; block->owner && s.steps_left > 0; block = block->parent) {
        if (block->owner->op == IR_IF && block == block->owner->then_block)
            narrow(&s, ir_condition(block->owner), base, &bounds);
    }
    // Bounds that have crossed are those of a block that never runs.
    return unless_overflowed(bounds.least + offset, bounds.most + offset);
}
