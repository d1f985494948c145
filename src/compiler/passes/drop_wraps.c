// Finds the indices that cannot be negative, and so need not count from the end.
//
//     %1 = tid 0                                  =>    %1 = tid 0
//     %2 = index a, %1, extent, stride [wraps]          %2 = index a, %1, extent, stride
#include "compiler/ir/dependence.h"
#include "compiler/passes/derivative.h"

typedef struct sign_search {
    const ir_program *program;
    const ir_list *calls;
    bool *is_parameter_nonnegative[2]; // by number, for each value of `may_overflow`
    int steps_left;
    const struct assumption *assumptions;
} sign_search;

// A loop's parameter that is taken to be nonnegative, while the search shows that each trip keeps it so.
typedef struct assumption {
    const ir_node *param;
    bool may_overflow;
    const struct assumption *outer;
} assumption;

static bool is_nonnegative(sign_search *s, const ir_node *n, bool may_overflow);

// Whether the parameter counts up by one to a bound, and so cannot overflow.
static bool counts_safely(const ir_node *param) {
    const ir_node *loop = param->block->owner;
    return ir_loop_counter(loop, &(ir_node *){NULL}) == param && ir_is_int(ir_induction_step(param), 1) &&
           ir_bounds_at(ir_passed(loop, param), loop->block).most < INT32_MAX;
}

static bool stays_nonnegative(sign_search *s, const ir_node *param, bool may_overflow) {
    for (const assumption *a = s->assumptions; a; a = a->outer) {
        if (a->param == param && a->may_overflow >= may_overflow) return true;
    }
    if (!is_nonnegative(s, ir_passed(param->block->owner, param), may_overflow)) return false;
    if (counts_safely(param)) return true;
    assumption own = {param, may_overflow, s->assumptions};
    s->assumptions = &own;
    bool holds = is_nonnegative(s, ir_yielded(param->block, param), may_overflow);
    s->assumptions = own.outer;
    return holds;
}

static bool yields_nonnegative(sign_search *s, const ir_node *result, bool may_overflow) {
    const ir_node *owner = result->owner;
    if (owner->op != IR_IF && owner->op != IR_LOOP) return false;
    for (int i = 0; i < ir_block_count(owner); i++) {
        if (!is_nonnegative(s, ir_yielded(owner->blocks[i], result), may_overflow)) return false;
    }
    return true;
}

// Whether it is a rising counter less a constant, as `n - 1` in a loop from 1.
static bool starts_nonnegative(const ir_node *n) {
    ir_node *counter;
    int64_t offset = ir_split_constant((ir_node *)n, &counter);
    const ir_node *step = counter ? ir_induction_step(counter) : NULL;
    const ir_node *first = step ? ir_passed(counter->block->owner, counter) : NULL;
    return step && ir_is_const(step) && step->integer > 0 && ir_is_const(first) && offset < 0 &&
           first->integer >= 0 && first->integer + offset >= 0;
}

// The sums and products that make an index do not overflow, unless they have less than 32 bits. The operand
// of a remainder may well overflow, as a hash does, so there `may_overflow` is set.
static bool is_nonnegative(sign_search *s, const ir_node *n, bool may_overflow) {
    if (!scalar_is_signed(n->type)) return true;
    if (--s->steps_left < 0) return false;
    ir_node *const *args = n->args;
    switch (n->op) {
    case IR_CONST: return n->integer >= 0;
    case IR_LANE:
    case IR_TID: return true;
    case IR_ARG: return ir_is_extent(s->program, n);
    case IR_PARAM:
        if (!n->block->owner) return s->is_parameter_nonnegative[may_overflow][ir_number(n)];
        return n->block->is_each || stays_nonnegative(s, n, may_overflow);
    case IR_RESULT: return yields_nonnegative(s, n, may_overflow);
    case IR_CAST: // a launch checks that an extent which is narrowed fits
        if (ir_is_extent(s->program, args[0])) return scalar_bytes(n->type) >= 4;
        return scalar_is_int(args[0]->type) && scalar_bytes(n->type) > scalar_bytes(args[0]->type) &&
               is_nonnegative(s, args[0], may_overflow);
    case IR_ADD:
    case IR_MUL:
        return !may_overflow && scalar_bytes(n->type) >= 4 &&
               (starts_nonnegative(n) ||
                (is_nonnegative(s, args[0], false) && is_nonnegative(s, args[1], false)));
    case IR_MIN:
    case IR_DIV: return is_nonnegative(s, args[0], true) && is_nonnegative(s, args[1], true);
    case IR_MAX:
    case IR_AND: return is_nonnegative(s, args[0], true) || is_nonnegative(s, args[1], true);
    case IR_REM:
    case IR_SHR: return is_nonnegative(s, args[0], true);
    case IR_SELECT:
        return is_nonnegative(s, args[1], may_overflow) && is_nonnegative(s, args[2], may_overflow);
    default: return false;
    }
}

static bool search_sign(sign_search *s, const ir_node *n, bool may_overflow) {
    enum { MOST_STEPS = 64 };
    s->steps_left = MOST_STEPS;
    return is_nonnegative(s, n, may_overflow);
}

static void find_parameter_signs(sign_search *s, const ir_function *function, bool may_overflow) {
    const ir_list *calls = &s->calls[function->id];
    if (calls->count != function->call_count) return; // a hand-written rule calls it too
    FOR_EACH(param, function->body->params) {
        bool holds = calls->count && scalar_is_int((*param)->type);
        FOR_EACH(call, *calls) holds = holds && search_sign(s, ir_passed(*call, *param), may_overflow);
        s->is_parameter_nonnegative[may_overflow][ir_number(*param)] = holds;
    }
}

// A division that rounds down tests a sign too.
static bool drop_wrap(cloner *c, const ir_node *n) {
    if (n->op == IR_LT && ir_is_int(n->args[1], 0) && search_sign(c->pass->user, n->args[0], true)) {
        c->map[n->id] = ir_bool(c->b, false);
        return true;
    }
    if (n->op == IR_WRAP) {
        ir_node *index = clone_of(c, n->args[0]);
        c->map[n->id] = search_sign(c->pass->user, n->args[0], false)
                            ? index
                            : ir_wrap(c->b, index, clone_of(c, n->args[1]));
        return true;
    }
    if (n->op != IR_INDEX || !n->wraps || !search_sign(c->pass->user, ir_step_index(n), false)) return false;
    ir_node **args = clone_operands(c, n);
    c->map[n->id] = ir_index(c->b, args[0], args[1], args[2], args[3], false);
    return true;
}

ir_program *pass_drop_wraps(arena *a, const ir_program *program) {
    sign_search s = {program,
                     ir_find_calls(a, program),
                     {NEW_ARRAY(a, bool, program->node_count), NEW_ARRAY(a, bool, program->node_count)}};
    for (int id = program->functions.count - 1; id >= 0; id--) {
        find_parameter_signs(&s, program->functions.items[id], true);
        find_parameter_signs(&s, program->functions.items[id], false);
    }
    return ir_pass_run(&(ir_pass){.rewrite = drop_wrap, .user = &s}, a, program);
}
