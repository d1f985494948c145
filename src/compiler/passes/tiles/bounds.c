// Gives an `each` that checks the bounds of an array a second copy without the checks, for when all of them
// hold.
//
//     each (i) [64] { if x + i < n { ... } }    =>    if x < n and x + 63 < n { each (i) [64] { ... } }
//                                                     else { each (i) [64] { if x + i < n { ... } } }
//
// It runs once the barriers stand, so each lane may choose for itself.
#include "compiler/passes/tiles/passes.h"

// `offset + coordinate < limit`, compared as unsigned numbers.
typedef struct bounds_check {
    const ir_node *comparison, *coordinate;
    const ir_node *offset; // optional
} bounds_check;

static bool is_outside(const ir_node *n, const ir_node *each) {
    return !ir_block_contains(each->body, n->block);
}

static bool match_check(const ir_node *n, const ir_node *each, bounds_check *out) {
    if (n->op != IR_LT || (n->args[0]->type != WEFT_UINT32 && n->args[0]->type != WEFT_UINT64) ||
        !is_outside(n->args[1], each) || n->args[0]->op != IR_CAST)
        return false;
    const ir_node *index = n->args[0]->args[0];
    *out = (bounds_check){n, index};
    if (index->op == IR_ADD) {
        int side = is_outside(index->args[0], each);
        *out = (bounds_check){n, index->args[side], index->args[!side]};
    }
    return out->coordinate->op == IR_PARAM && out->coordinate->block == each->body &&
           (!out->offset || is_outside(out->offset, each));
}

// The indices between the two ends pass if those do, unless they wrap around.
static ir_node *always_holds(cloner *c, const bounds_check *check, const ir_shape *shape) {
    ir_builder *b = c->b;
    weft_scalar type = check->comparison->args[0]->type;
    ir_node *first = check->offset ? clone_of(c, check->offset) : ir_int(b, WEFT_INT32, 0);
    ir_node *last =
        ir_binary(b, IR_ADD, first, ir_int(b, WEFT_INT32, shape->extents[check->coordinate->position] - 1));
    first = ir_cast(b, type, first);
    last = ir_cast(b, type, last);
    return ir_binary(b, IR_AND, ir_binary(b, IR_LE, first, last),
                     ir_binary(b, IR_LT, last, clone_of(c, check->comparison->args[1])));
}

static ir_block *copy_in_arm(cloner *c, const ir_node *each) {
    ir_block *arm = ir_open(c->b, false);
    clone_node(c, each);
    FOR_EACH(result, each->results) {
        if (c->live[(*result)->id]) ir_yield(c->b, arm, clone_of(c, *result));
    }
    ir_close(c->b);
    return arm;
}

static bool is_listed(const ir_list *list, const ir_node *n) {
    FOR_EACH(item, *list) {
        if (*item == n) return true;
    }
    return false;
}

// What makes `n` true for all elements, if it is a check or joins those that are `passing`; else NULL. The
// check of an axis with one element stands outside already.
static ir_node *condition_for(cloner *c, const ir_node *n, const ir_node *each, const ir_list *passing) {
    bounds_check check;
    if (match_check(n, each, &check)) return always_holds(c, &check, &each->details->shape);
    if (n->op != IR_AND) return NULL;
    for (int side = 0; side < 2; side++) {
        const ir_node *other = n->args[!side];
        if (!is_listed(passing, n->args[side])) continue;
        if (is_outside(other, each)) return clone_of(c, other);
        if (is_listed(passing, other)) return ir_bool(c->b, true);
    }
    return NULL;
}

static bool split_each(cloner *c, const ir_node *n) {
    ir_list *passing = c->pass->user, checks = {0};
    if (is_listed(passing, n)) {
        c->map[n->id] = ir_bool(c->b, true);
        return true;
    }
    if (n->op != IR_EACH || shape_size(&n->details->shape) <= c->b->program->block_dim) return false;
    ir_node *all_hold = ir_bool(c->b, true);
    FOR_EACH(inner, n->body->nodes) {
        ir_node *condition = c->live[(*inner)->id] ? condition_for(c, *inner, n, &checks) : NULL;
        if (!condition) continue;
        PUSH(c->b->arena, checks, *inner);
        all_hold = ir_binary(c->b, IR_AND, all_hold, condition);
    }
    if (!checks.count) return false;
    *passing = checks;
    ir_block *unchecked = copy_in_arm(c, n);
    *passing = (ir_list){0};
    ir_node **results = ir_if(c->b, all_hold, unchecked, copy_in_arm(c, n));
    FOR_EACH(result, n->results) {
        if (c->live[(*result)->id]) c->map[(*result)->id] = *results++;
    }
    return true;
}

ir_program *pass_hoist_bounds(arena *a, const ir_program *program) {
    return ir_pass_run(&(ir_pass){.rewrite = split_each, .user = &(ir_list){0}}, a, program);
}
