// Keeps the lanes of a block together, so that no barrier can hang and no share of a tile is left undone.
//
// A branch with collective work in it is taken by all lanes if any takes it. A mask says which of them really
// have: only those do their own work there, and the others borrow the scalars that collective work needs.
//
//     if c {                      if across(or, c) {
//       x = load ...                x = if c { load ... }
//       each { ... x ... }    =>    each { ... c ? x : the x of the first lane that has c ... }
//     }                           }
#include "compiler/passes/tiles/passes.h"

// ---- Which values are uniform: the same in all lanes

typedef enum uniformity {
    UNIFORM,
    UNIFORM_BUT_FOR_RACES, // it comes from memory that the kernel writes
    PER_LANE,
} uniformity;

typedef struct survey {
    const ir_summary *kernel;
    bool may_overlap, changed;
    uint8_t *of; // by id; for a branch or a loop, that of its condition
} survey;

static void raise_to(survey *s, const ir_node *n, int level) {
    s->changed |= level > s->of[n->id];
    s->of[n->id] = (uint8_t)max_i64(s->of[n->id], level);
}

static uniformity of_reading(const survey *s, uint64_t slots, bool is_unknown) {
    bool meets =
        is_unknown || s->may_overlap ? s->kernel->written_slots != 0 : slots & s->kernel->written_slots;
    return meets || s->kernel->writes_unknown ? UNIFORM_BUT_FOR_RACES : UNIFORM;
}

// The uniformity of a node if its operands are uniform.
static uniformity of_operation(const survey *s, const ir_node *n) {
    if (n->op == IR_LANE || n->op == IR_EACH || n->op == IR_NATIVE || ir_class_of(n) == CLASS_PRIVATE ||
        ir_is_atomic(n) || (n->callee && ir_has_effect(n)))
        return PER_LANE;
    if (n->callee) return of_reading(s, n->callee->summary.read_slots, n->callee->summary.reads_unknown);
    if (n->op != IR_LOAD || ir_is_in_tile(n)) return UNIFORM;
    if (n->memory == UNKNOWN_MEMORY) return of_reading(s, 0, true);
    return of_reading(s, memory_bit(n->memory), false);
}

static void survey_block(survey *s, const ir_block *block) {
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        raise_to(s, n, of_operation(s, n));
        if (n->op != IR_ACROSS) {
            for (int i = 0; i < n->arg_count; i++)
                raise_to(s, n->op == IR_LOOP ? n->body->params.items[i] : n, s->of[n->args[i]->id]);
        }
        if (n->op != IR_EACH) {
            for (int i = 0; i < ir_block_count(n); i++) survey_block(s, n->blocks[i]);
        }
        if (n->op == IR_LOOP) raise_to(s, n, s->of[ir_loop_condition(n->body)->id]);
        FOR_EACH(result, n->results) {
            raise_to(s, *result, s->of[n->id]);
            for (int i = 0; i < ir_block_count(n); i++) {
                int yielded = s->of[ir_yielded(n->blocks[i], *result)->id];
                raise_to(s, *result, yielded);
                if (n->op == IR_LOOP) raise_to(s, n->body->params.items[(*result)->position], yielded);
            }
        }
    }
}

static uniformity uniformity_of(const cloner *c, const ir_node *n) {
    return ((const survey *)c->pass->user)->of[n->id];
}

// ---- Borrowing

typedef struct borrowing {
    cloner *c;
    ir_node *mask, *lender;
    ir_list borrowed, own; // old values, and what they were mapped to
} borrowing;

static ir_node *value_in_lane(ir_builder *b, ir_node *x, ir_node *lane) {
    ir_node *is_there = ir_binary(b, IR_EQ, ir_lane(b), lane);
    weft_scalar wide = lane_word_type(x->type);
    ir_node *offered = ir_select(b, is_there, ir_cast(b, wide, x), ir_fold_identity(b, IR_ADD, wide));
    return ir_cast(b, x->type, ir_across(b, IR_ADD, offered));
}

// It is cheaper to compute a value again than to pass it between lanes, and an address must not escape.
static void borrow(borrowing *l, ir_node *old, int depth) {
    enum { MOST_DEPTH = 16 };
    cloner *c = l->c;
    if (uniformity_of(c, old) != PER_LANE || old->op == IR_STACK) return;
    FOR_EACH(known, l->borrowed) {
        if (*known == old) return;
    }
    ir_node *own = clone_of(c, old);
    if (old->op == IR_INDEX || (ir_is_pure(old) && old->arg_count && depth < MOST_DEPTH)) {
        for (int i = 0; i < old->arg_count; i++) borrow(l, old->args[i], depth + 1);
        c->map[old->id] = ir_make(c->b, old, clone_operands(c, old));
    } else {
        c->map[old->id] = ir_select(c->b, l->mask, own,
                                    old->op == IR_LANE ? l->lender : value_in_lane(c->b, own, l->lender));
    }
    PUSH(c->b->arena, l->borrowed, old);
    PUSH(c->b->arena, l->own, own);
}

static void borrow_for(borrowing *l, const ir_node *n, const ir_block *outside) {
    if (!l->c->live[n->id]) return;
    for (int i = 0; i < n->arg_count; i++) {
        if (ir_block_contains(n->args[i]->block, outside)) borrow(l, n->args[i], 0);
    }
    for (int i = 0; i < ir_block_count(n); i++) {
        FOR_EACH(inner, n->blocks[i]->nodes) borrow_for(l, *inner, outside);
        FOR_EACH(yield, n->blocks[i]->yields) {
            if (l->c->live[(*yield)->id] && ir_block_contains((*yield)->block, outside)) borrow(l, *yield, 0);
        }
    }
}

static void clone_with_borrowed_values(cloner *c, const ir_node *n, ir_node *mask) {
    ir_builder *b = c->b;
    ir_node *lane = ir_lane(b);
    borrowing l = {c, mask,
                   ir_across(b, IR_MIN, ir_select(b, mask, lane, ir_fold_identity(b, IR_MIN, WEFT_INT32)))};
    borrow_for(&l, n, n->block);
    clone_node(c, n);
    for (int i = 0; i < l.borrowed.count; i++) c->map[l.borrowed.items[i]->id] = l.own.items[i];
}

// ---- Control flow. A NULL mask has all lanes.

static void converge_block(cloner *c, const ir_block *block, ir_node *mask);

static ir_node *narrowed(ir_builder *b, ir_node *mask, ir_node *condition) {
    return mask ? ir_binary(b, IR_AND, mask, condition) : condition;
}

static void yield_live(cloner *c, const ir_node *owner, const ir_block *old) {
    FOR_EACH(result, owner->results) {
        if (c->live[(*result)->id]) ir_yield(c->b, c->b->block, clone_of(c, ir_yielded(old, *result)));
    }
}

static void take_live(cloner *c, const ir_node *owner, ir_node *const *results) {
    FOR_EACH(result, owner->results) {
        if (c->live[(*result)->id]) c->map[(*result)->id] = *results++;
    }
}

// A race must not make the lanes diverge either.
static ir_node *voted_on(cloner *c, const ir_node *owner, ir_node *condition) {
    bool needs_vote = uniformity_of(c, owner) == UNIFORM_BUT_FOR_RACES && ir_has_collective(owner);
    return needs_vote ? ir_across(c->b, IR_OR, condition) : condition;
}

static void converge_uniform_if(cloner *c, const ir_node *n, ir_node *mask) {
    ir_node *condition = voted_on(c, n, clone_of(c, ir_condition(n)));
    ir_block *arms[2];
    for (int i = 0; i < 2; i++) {
        arms[i] = ir_open(c->b, false);
        converge_block(c, n->blocks[i], mask);
        yield_live(c, n, n->blocks[i]);
        ir_close(c->b);
    }
    take_live(c, n, ir_if(c->b, condition, arms[0], arms[1]));
}

static bool is_collective_block(const ir_block *block) {
    FOR_EACH(n, block->nodes) {
        if (ir_has_collective(*n)) return true;
    }
    return false;
}

static void converge_divergent_if(cloner *c, const ir_node *n, ir_node *mask) {
    ir_builder *b = c->b;
    ir_node *condition = clone_of(c, ir_condition(n)), **results[2];
    for (int i = 0; i < 2; i++) {
        ir_node *takes = narrowed(b, mask, i ? ir_unary(b, IR_NOT, condition) : condition);
        bool is_collective = is_collective_block(n->blocks[i]);
        ir_node *enters = is_collective ? ir_across(b, IR_OR, takes) : takes;
        ir_open(b, false);
        converge_block(c, n->blocks[i], is_collective ? takes : NULL);
        yield_live(c, n, n->blocks[i]);
        results[i] = ir_close_when(b, enters);
    }
    FOR_EACH(result, n->results) {
        if (c->live[(*result)->id])
            c->map[(*result)->id] = ir_select(b, condition, *results[0]++, *results[1]++);
    }
}

// Where lanes leave at different times, the loop also carries its mask, and what each lane had when it left.
static void converge_loop(cloner *c, const ir_node *n, ir_node *mask) {
    ir_builder *b = c->b;
    const ir_block *old = n->body;
    bool diverges = uniformity_of(c, n) == PER_LANE;
    ir_block *body = ir_open(b, true);
    FOR_EACH(param, old->params) {
        if (c->live[(*param)->id])
            c->map[(*param)->id] = ir_loop_param(b, body, clone_of(c, ir_passed(n, *param)));
    }
    int count = body->params.count;
    if (diverges) {
        for (int i = 0; i < count; i++) ir_loop_param(b, body, ir_int(b, body->params.items[i]->type, 0));
        mask = ir_loop_param(b, body, mask ? mask : ir_bool(b, true));
    }
    converge_block(c, old, mask);
    yield_live(c, n, old);
    if (diverges) {
        for (int i = 0; i < count; i++)
            ir_yield(b, body, ir_select(b, mask, body->yields.items[i], body->params.items[count + i]));
    }
    ir_node *goes_on = clone_of(c, ir_loop_condition(old));
    if (diverges) {
        ir_node *stays = narrowed(b, mask, goes_on);
        ir_yield(b, body, stays);
        goes_on = ir_across(b, IR_OR, stays);
    } else {
        goes_on = voted_on(c, n, goes_on);
    }
    ir_close(b);
    take_live(c, n, ir_loop(b, body, goes_on) + (diverges ? count : 0));
}

static void mask_own_elements(cloner *c, const ir_node *each, ir_node *mask) {
    ir_builder *b = c->b;
    clone_open_each(c, each);
    ir_block *arms[2] = {ir_open(b, false)};
    clone_block(c, each->body);
    yield_live(c, each, each->body);
    ir_close(b);
    arms[1] = ir_open(b, false);
    FOR_EACH(yield, arms[0]->yields)
        ir_yield(b, arms[1], ir_fold_identity(b, (ir_op)each->fold, (*yield)->type));
    ir_close(b);
    int count = arms[0]->yields.count;
    ir_node **results = ir_if(b, mask, arms[0], arms[1]);
    for (int i = 0; i < count; i++) ir_yield(b, b->block, results[i]);
    take_live(c, each, ir_close_each(b, &each->details->shape, (ir_op)each->fold, each->flags));
}

// Whether only the lanes of the mask may run it. What is uniform is as safe in any lane as in those.
static bool needs_mask(const cloner *c, const ir_node *n) {
    if (ir_has_collective(n) || ir_is_exposure(n) || n->op == IR_STACK || n->op == IR_TILE) return false;
    if (ir_is_pure(n) && n->op != IR_OBJECT && n->op != IR_FIELD) return false;
    return uniformity_of(c, n) == PER_LANE || ir_has_effect(n);
}

// Returns how many nodes it has taken.
static int mask_nodes(cloner *c, ir_node *const *nodes, int most, ir_node *mask) {
    ir_block *guarded = ir_open(c->b, false);
    ir_list values = {0};
    int count = 0;
    for (; count < most && needs_mask(c, nodes[count]); count++) {
        ir_node *n = nodes[count];
        clone_if_live(c, n);
        if (ir_has_value(n) && c->live[n->id]) PUSH(c->b->arena, values, n);
        FOR_EACH(result, n->results) {
            if (c->live[(*result)->id]) PUSH(c->b->arena, values, *result);
        }
    }
    FOR_EACH(value, values) ir_yield(c->b, guarded, clone_of(c, *value));
    ir_node **results = ir_close_when(c->b, mask);
    FOR_EACH(value, values) c->map[(*value)->id] = *results++;
    return count;
}

static void converge_node(cloner *c, const ir_node *n, ir_node *mask) {
    bool is_plain = !mask && !ir_has_collective(n);
    if (!is_plain && n->op == IR_IF)
        (uniformity_of(c, n) == PER_LANE ? converge_divergent_if : converge_uniform_if)(c, n, mask);
    else if (!is_plain && n->op == IR_LOOP)
        converge_loop(c, n, mask);
    else if (mask && (n->flags & FLAG_OWN_LANES))
        mask_own_elements(c, n, mask);
    else if (mask && (n->op == IR_EACH || n->op == IR_PRODUCT))
        clone_with_borrowed_values(c, n, mask);
    else
        clone_node(c, n);
}

static void converge_block(cloner *c, const ir_block *block, ir_node *mask) {
    for (int i = 0; i < block->nodes.count; i++) {
        const ir_node *n = block->nodes.items[i];
        if (!c->live[n->id]) continue;
        if (n->where.source) c->b->where = n->where;
        if (mask && needs_mask(c, n))
            i += mask_nodes(c, block->nodes.items + i, block->nodes.count - i, mask) - 1;
        else
            converge_node(c, n, mask);
    }
}

ir_program *pass_converge(arena *a, const ir_program *program, bool may_overlap) {
    const ir_function *kernel = program->main;
    survey s = {&kernel->summary, may_overlap, .of = NEW_ARRAY(a, uint8_t, kernel->node_count)};
    do {
        s.changed = false;
        survey_block(&s, kernel->body);
    } while (s.changed);

    ir_pass pass = {.user = &s};
    ir_pass_begin(&pass, a, program);
    cloner c = ir_pass_cloner(&pass, ir_pass_builder(&pass, kernel), kernel);
    converge_block(&c, kernel->body, NULL);
    pass.program->main = ir_end_function(c.b);
    return pass.program;
}
