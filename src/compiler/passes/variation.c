// Finds which values are uniform, affine in the thread index, or varying.
//
// Every value starts out uniform and can only become less so, and the function is walked until nothing
// changes.
//
//     %1 = tid 0             affine, with the lane step 1
//     %2 = mul %1, 3         affine, with the lane step 3
//     %3 = load a[0]         uniform, and from memory
//     %4 = load a[%2]        varying, and from memory
#include "compiler/passes/passes.h"

enum { LOW_PARTS = 0x55, HIGH_PARTS = 0xAA };

static const variation ANYTHING = {.tid_parts = LOW_PARTS | HIGH_PARTS,
                                   .differs = true,
                                   .from_memory = true,
                                   .from_writes = true,
                                   .varying = true};

typedef struct analysis {
    const ir_program *program;
    variation *of; // by id
    bool *seen;
    const bool *is_given; // optional
    bool across_worlds;
    bool changed;
} analysis;

// The variation of something computed from both.
static variation combine(variation a, variation b) {
    return (variation){.tid_parts = a.tid_parts | b.tid_parts,
                       .differs = a.differs || b.differs,
                       .from_memory = a.from_memory || b.from_memory,
                       .from_writes = a.from_writes || b.from_writes,
                       .varying = !is_uniform(a) || !is_uniform(b)};
}

// The variation of something that is one or the other, alike in all lanes.
static variation either(variation a, variation b) {
    variation v = combine(a, b);
    v.varying = a.varying || b.varying || a.lane_step != b.lane_step;
    v.lane_step = v.varying ? 0 : a.lane_step;
    return v;
}

static variation chosen_by(variation condition, variation v) {
    variation chosen = combine(condition, v);
    if (is_uniform(condition)) chosen.varying = v.varying, chosen.lane_step = v.lane_step;
    return chosen;
}

static void update(analysis *an, const ir_node *n, variation v) {
    if (an->is_given && an->is_given[n->id]) return;
    variation old = an->of[n->id];
    if (an->seen[n->id]) v = either(old, v);
    an->changed |= !an->seen[n->id] || v.tid_parts != old.tid_parts || v.differs != old.differs ||
                   v.from_memory != old.from_memory || v.from_writes != old.from_writes ||
                   v.varying != old.varying;
    an->seen[n->id] = true;
    an->of[n->id] = v;
}

static bool may_be_written(const analysis *an, const ir_node *load) {
    if (load->memory == UNKNOWN_MEMORY) return !ir_is_in_object(load);
    return an->program->main->summary.written_slots & memory_bit(load->memory);
}

// What a function does with its arguments is not followed.
static variation of_call(const analysis *an, const ir_node *call) {
    const ir_summary *callee = &call->callee->summary;
    if (callee->has_atomics || callee->asks_thread || callee->reads_unknown || callee->writes_unknown)
        return ANYTHING;
    variation v = an->of[call->id];
    v.from_memory |= callee->read_slots != 0;
    v.from_writes |= (callee->read_slots & an->program->main->summary.written_slots) != 0;
    v.varying |= !call->callee->is_rare; // the results of any other are vectors
    return v;
}

// The lane step of an operation that keeps values affine. Steps wrap as the values do.
static int32_t lane_step_of(const ir_node *n, uint32_t first_step, uint32_t second_step) {
    switch (n->op) {
    case IR_MUL: return (int32_t)(first_step * (uint32_t)n->args[1]->bits);
    case IR_ADD: return (int32_t)(first_step + second_step);
    case IR_SUB: return (int32_t)(first_step - second_step);
    default: return (int32_t)(0 - first_step);
    }
}

static variation of_operation(const analysis *an, const ir_node *n) {
    if (n->op == IR_TID) {
        bool is_last = !an->program->block_dim && (int)n->dimension == an->program->tid_rank - 1;
        return (variation){.tid_parts = (uint8_t)(3u << 2 * n->dimension),
                           .differs = true,
                           .lane_step = an->across_worlds ? n->dimension == 0 : is_last};
    }
    if (n->op == IR_LANE) return (variation){.differs = true};
    if (ir_is_atomic(n) || n->op == IR_STACK) return ANYTHING;
    if (n->op == IR_SELECT)
        return chosen_by(an->of[n->args[0]->id], either(an->of[n->args[1]->id], an->of[n->args[2]->id]));
    variation v = {.from_memory = n->op == IR_LOAD || n->op == IR_FIELD,
                   .from_writes = n->op == IR_LOAD && may_be_written(an, n)};
    if (ir_is_in_tile(n)) v.differs = true, v.tid_parts = LOW_PARTS | HIGH_PARTS;
    for (int i = 0; i < n->arg_count; i++) v = combine(v, an->of[n->args[i]->id]);
    v.varying |= an->across_worlds && ir_is_in_tile(n); // each lane has tiles of its own
    if (!scalar_is_int(n->type) || ir_class_of(n) > CLASS_BITS || !n->arg_count) return v;

    if (n->op == IR_DIV || n->op == IR_SHR) v.tid_parts &= HIGH_PARTS;
    if (n->op == IR_REM || n->op == IR_AND) v.tid_parts &= LOW_PARTS;
    const ir_node *second = n->args[n->arg_count - 1];
    variation x = an->of[n->args[0]->id], y = an->of[second->id];
    bool scales = n->op == IR_MUL && ir_is_const(second);
    if (n->type != WEFT_INT32 || x.varying || y.varying ||
        !(scales || n->op == IR_ADD || n->op == IR_SUB || n->op == IR_NEG))
        return v;

    v.varying = false;
    v.lane_step = lane_step_of(n, (uint32_t)x.lane_step, (uint32_t)y.lane_step);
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

// Sharing a counter pays only through the loads at it, so it takes lowered addresses.
static bool is_loaded_at(const ir_block *body, const ir_node *counter) {
    FOR_EACH(n, body->nodes) {
        if ((*n)->op == IR_LOAD && (*n)->scale && ir_offset(*n) == counter) return true;
    }
    return false;
}

// The query's state comes first among the parameters, and only its position changes within a run.
const ir_node *shared_counter(const ir_node *n) {
    if (!(n->flags & FLAG_WALKS_RUN)) return NULL;
    FOR_EACH(param, n->body->params) {
        const ir_node *step = ir_induction_step(*param);
        if (step && step->type == WEFT_INT32 && ir_is_int(step, 1))
            return is_loaded_at(n->body, *param) ? *param : NULL;
    }
    return NULL;
}

// Each lane joins the loop when the counter reaches its own first value.
static void visit_shared_loop(analysis *an, const ir_node *loop, const ir_node *counter) {
    const ir_block *body = loop->body;
    variation shared = ANYTHING;
    shared.varying = false;
    update(an, loop, ANYTHING);
    FOR_EACH(param, body->params) update(an, *param, *param == counter ? shared : ANYTHING);
    visit_block(an, body);
    FOR_EACH(result, loop->results) update(an, *result, ANYTHING);
}

// Lanes that are still in a loop have made the same number of trips, but they may leave at different times.
static void visit_loop(analysis *an, const ir_node *loop) {
    const ir_block *body = loop->body;
    FOR_EACH(param, body->params) update(an, *param, an->of[ir_passed(loop, *param)->id]);
    visit_block(an, body);
    update(an, loop, combine(an->of[ir_loop_condition(body)->id], (variation){0}));
    FOR_EACH(param, body->params) {
        variation next = an->of[ir_yielded(body, *param)->id];
        update(an, *param, next);
        update(an, loop->results.items[(*param)->position], chosen_by(an->of[loop->id], next));
    }
}

// The lanes of a vector lie along its last dimension, unless each has a world.
static void visit_each(analysis *an, const ir_node *each) {
    const ir_block *body = each->body;
    FOR_EACH(param, body->params)
        update(an, *param,
               (variation){.differs = true,
                           .lane_step =
                               !an->across_worlds && (int)(*param)->position == body->params.count - 1});
    visit_block(an, body);
}

static variation of_result(const analysis *an, const ir_node *result) {
    const ir_node *n = result->owner;
    if (ir_is_rule(n)) return an->of[ir_passed(n, result)->id];
    variation v = ANYTHING;
    if (n->op == IR_CALL) v = of_call(an, n);
    if (n->op == IR_IF)
        v = either(an->of[ir_yielded(n->then_block, result)->id],
                   an->of[ir_yielded(n->else_block, result)->id]);
    return chosen_by(an->of[n->id], v);
}

static void visit_node(analysis *an, const ir_node *n) {
    if (n->op == IR_LOOP) {
        const ir_node *counter = shared_counter(n);
        if (counter)
            visit_shared_loop(an, n, counter);
        else
            visit_loop(an, n);
        return;
    }
    if (n->op == IR_EACH)
        visit_each(an, n);
    else if (n->op == IR_LOCAL_SET)
        visit_local_set(an, n);
    else
        update(an, n, of_operation(an, n));
    if (n->op == IR_IF) {
        visit_block(an, n->then_block);
        visit_block(an, n->else_block);
    }
    FOR_EACH(result, n->results) update(an, *result, of_result(an, *result));
}

static void visit_block(analysis *an, const ir_block *block) {
    FOR_EACH(n, block->nodes) visit_node(an, *n);
}

static void analyze(arena *a, analysis *an, const ir_function *function) {
    an->seen = NEW_ARRAY(a, bool, function->node_count);
    do {
        an->changed = false;
        visit_block(an, function->body);
    } while (an->changed);
}

// Which of several calls a thread is in may depend on the thread. But the lanes of a vector are in the same
// one.
static variation of_parameter(const variation *of, const ir_list *calls, const ir_node *param) {
    if (!calls->count) return ANYTHING;
    variation v = of[ir_number(ir_passed(calls->items[0], param))];
    FOR_EACH(call, *calls) v = either(v, of[ir_number(ir_passed(*call, param))]);
    v.differs |= calls->count > 1;
    return v;
}

static const variation *analyze_program(arena *a, const ir_program *program, bool across_worlds) {
    variation *of = NEW_ARRAY(a, variation, program->node_count);
    const ir_list *calls = ir_find_calls(a, program);
    for (int id = program->functions.count - 1; id >= 0; id--) {
        const ir_function *function = program->functions.items[id];
        FOR_EACH(param, function->body->params) of[ir_number(*param)] = of_parameter(of, &calls[id], *param);
        analyze(a,
                &(analysis){
                    .program = program, .of = of + function->first_number, .across_worlds = across_worlds},
                function);
    }
    return of;
}

const variation *analyze_variation(arena *a, const ir_program *program) {
    return analyze_program(a, program, false);
}

const variation *analyze_variation_across_worlds(arena *a, const ir_program *program) {
    return analyze_program(a, program, true);
}

const variation *analyze_variation_given(arena *a, const ir_program *program, const bool *is_given,
                                         const variation *given) {
    size_t size_bytes = (size_t)program->main->node_count * sizeof *given;
    analysis an = {.program = program, .of = arena_copy(a, given, size_bytes), .is_given = is_given};
    analyze(a, &an, program->main);
    return an.of;
}

variation variation_of_operation(const ir_program *program, const variation *variations, const ir_node *n) {
    return of_operation(&(analysis){.program = program, .of = (variation *)variations}, n);
}
