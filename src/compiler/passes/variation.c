// Finds which values are uniform, affine in the thread index, or varying.
//
// Every value starts out uniform and can only become less so, and the function is walked until nothing
// changes.
#include "compiler/passes/passes.h"

enum { LOW_PARTS = 0x55, HIGH_PARTS = 0xAA };

static const variation ANYTHING = {.tells = LOW_PARTS | HIGH_PARTS, .differs = true, .varying = true};

typedef struct analysis {
    variation *of;
    bool *seen;
    const bool *is_given; // optional
    int last_dimension;
    bool changed;
} analysis;

// The variation of something computed from both.
static variation combine(variation a, variation b) {
    return (variation){a.tells | b.tells, a.differs || b.differs, !is_uniform(a) || !is_uniform(b), 0};
}

// The variation of something that is one or the other, alike in all lanes.
static variation either(variation a, variation b) {
    variation v = combine(a, b);
    v.varying = a.varying || b.varying || a.lane_step != b.lane_step;
    v.lane_step = v.varying ? 0 : a.lane_step;
    return v;
}

static variation chosen_by(variation condition, variation v) {
    if (!is_uniform(condition)) return combine(condition, v);
    v.tells |= condition.tells;
    v.differs |= condition.differs;
    return v;
}

static void update(analysis *an, const ir_node *n, variation v) {
    if (an->is_given && an->is_given[n->id]) return;
    variation old = an->of[n->id];
    if (an->seen[n->id]) v = either(old, v);
    an->changed |=
        !an->seen[n->id] || v.tells != old.tells || v.differs != old.differs || v.varying != old.varying;
    an->seen[n->id] = true;
    an->of[n->id] = v;
}

static variation of_operation(const analysis *an, const ir_node *n) {
    if (n->op == IR_TID)
        return (variation){(uint8_t)(3u << 2 * n->imm), true, false, (int)n->imm == an->last_dimension};
    if (ir_is_atomic(n) || n->op == IR_STACK) return ANYTHING;
    if (n->op == IR_SELECT)
        return chosen_by(an->of[n->args[0]->id], either(an->of[n->args[1]->id], an->of[n->args[2]->id]));
    variation v = {0};
    for (int i = 0; i < n->arg_count; i++) v = combine(v, an->of[n->args[i]->id]);
    if (!scalar_is_int(n->type) || ir_class_of(n) > CLASS_BITS || !n->arg_count) return v;

    if (n->op == IR_DIV || n->op == IR_SHR) v.tells &= HIGH_PARTS;
    if (n->op == IR_REM || n->op == IR_AND) v.tells &= LOW_PARTS;
    const ir_node *second = n->args[n->arg_count - 1];
    variation x = an->of[n->args[0]->id], y = an->of[second->id];
    bool scales = n->op == IR_MUL && ir_is_const(second);
    if (n->type != WEFT_INT32 || x.varying || y.varying ||
        !(scales || n->op == IR_ADD || n->op == IR_SUB || n->op == IR_NEG))
        return v;
    uint32_t p = (uint32_t)x.lane_step, q = (uint32_t)y.lane_step;
    v.varying = false;
    v.lane_step = (int32_t)(scales            ? p * (uint32_t)second->imm
                            : n->op == IR_ADD ? p + q
                            : n->op == IR_SUB ? p - q
                                              : 0 - p);
    return v;
}

// A local is uniform if all the lanes that declare it also write it alike.
static void visit_local_set(analysis *an, const ir_node *n) {
    variation v = of_operation(an, n);
    for (const ir_block *block = n->block; block != n->args[0]->block; block = block->parent)
        v = combine(v, an->of[block->owner->id]);
    update(an, n->args[0], v);
}

static void visit_block(analysis *an, const ir_block *block);

// Lanes share the counter of a paced loop, and each joins when that reaches its own first value.
static void visit_paced_loop(analysis *an, const ir_node *loop, const ir_node *pace) {
    const ir_block *body = loop->blocks[0];
    variation shared = {.tells = ANYTHING.tells, .differs = true};
    update(an, loop, ANYTHING);
    FOR_EACH(param, body->params) update(an, *param, *param == pace ? shared : ANYTHING);
    visit_block(an, body);
    FOR_EACH(result, loop->results) update(an, *result, ANYTHING);
}

// Lanes that are still in a loop have made the same number of trips, but they may leave at different times.
static void visit_loop(analysis *an, const ir_node *loop) {
    const ir_block *body = loop->blocks[0];
    FOR_EACH(param, body->params) update(an, *param, an->of[loop->args[(*param)->imm]->id]);
    visit_block(an, body);
    update(an, loop, combine(an->of[ir_loop_condition(body)->id], (variation){0}));
    FOR_EACH(param, body->params) {
        variation next = an->of[body->yields.items[(*param)->imm]->id];
        update(an, *param, next);
        update(an, loop->results.items[(*param)->imm], chosen_by(an->of[loop->id], next));
    }
}

static void visit_block(analysis *an, const ir_block *block) {
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        const ir_node *pace = n->op == IR_LOOP ? ir_loop_pace(n) : NULL;
        if (pace)
            visit_paced_loop(an, n, pace);
        else if (n->op == IR_LOOP)
            visit_loop(an, n);
        else if (n->op == IR_LOCAL_SET)
            visit_local_set(an, n);
        else
            update(an, n, of_operation(an, n));
        for (int i = 0; i < 2 && n->op == IR_IF; i++) visit_block(an, n->blocks[i]);
        for (int i = 0; i < n->results.count && n->op != IR_LOOP; i++) {
            if (ir_is_rule(n)) {
                update(an, n->results.items[i], an->of[n->args[i]->id]);
                continue;
            }
            variation v = n->op != IR_IF ? ANYTHING
                                         : either(an->of[n->blocks[0]->yields.items[i]->id],
                                                  an->of[n->blocks[1]->yields.items[i]->id]);
            update(an, n->results.items[i], chosen_by(an->of[n->id], v));
        }
    }
}

static const variation *analyze(const ir_program *program, const ir_function *function, const bool *is_given,
                                variation *of) {
    analysis an = {of, NEW_ARRAY(program->arena, bool, function->node_count), is_given, program->tid_rank - 1,
                   true};
    FOR_EACH(param, function->body->params) update(&an, *param, ANYTHING);
    while (an.changed) {
        an.changed = false;
        visit_block(&an, function->body);
    }
    return an.of;
}

const variation *analyze_variation(const ir_program *program, const ir_function *function) {
    return analyze(program, function, NULL, NEW_ARRAY(program->arena, variation, function->node_count));
}

const variation *analyze_variation_given(const ir_program *program, const bool *is_given,
                                         const variation *given) {
    size_t size_bytes = (size_t)program->main->node_count * sizeof *given;
    return analyze(program, program->main, is_given, arena_copy(program->arena, given, size_bytes));
}

variation variation_of_operation(const ir_program *program, const variation *variations, const ir_node *n) {
    return of_operation(&(analysis){.of = (variation *)variations, .last_dimension = program->tid_rank - 1},
                        n);
}
