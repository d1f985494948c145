// Negative indices, which count from the end: where there can be none, and where they could mislead a
// derivative.
#include "compiler/ir/dependence.h"
#include "compiler/passes/derivative.h"

// ---- Indices that cannot be negative

typedef struct sign_search {
    const ir_program *program;
    const ir_list *calls;
    bool *is_parameter_nonnegative[2]; // by number, for each value of `may_overflow`
    int steps_left;
} sign_search;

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
    ir_node *step = ir_induction_step(n),
            *induction[2] = {step ? n->block->owner->args[n->bits] : NULL, step};
    ir_node *const *args = step ? induction : n->args;
    switch (step ? IR_ADD : n->op) {
    case IR_CONST: return (int64_t)n->position >= 0;
    case IR_TID: return true;
    case IR_ARG: return ir_is_extent(s->program, n);
    case IR_PARAM: return s->is_parameter_nonnegative[may_overflow][ir_number(n)];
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

// ---- Watches
//
// overwrites.c takes two different indices for two different elements, which is wrong if they are an extent
// apart. Only a run can show that, so a derivative watches how far such indices spread.

// The indices along one dimension of a memory that differ only by constants.
typedef struct watch {
    const ir_node *access; // the first of them
    int dimension;
    const index_form *index;
    bool wraps, spreads, reads, writes;
    ir_variable least, end; // the range so far, which always takes in zero
} watch;

typedef struct watch_list {
    const ir_program *program;
    LIST(watch) all;
} watch_list;

// NULL unless a watch could be about it.
static const ir_axis *watched_axis(const ir_program *program, const ir_node *access, int dimension) {
    if (!ir_is_access(access) || access->block->function != program->main) return NULL;
    const ir_location *at = ir_locate(program, access);
    const ir_axis *axis = dimension < at->ndim ? &at->axes[dimension] : NULL;
    return axis && axis->step && axis->index->count ? axis : NULL;
}

static watch *find_watch(const watch_list *watches, const ir_node *access, int dimension) {
    const ir_axis *axis = watched_axis(watches->program, access, dimension);
    FOR_EACH(w, watches->all) {
        if (axis && w->access->memory == access->memory && w->dimension == dimension &&
            forms_differ_by_constant(w->index, axis->index))
            return w;
    }
    return NULL;
}

static void note_index(arena *a, watch_list *watches, const ir_node *access, int dimension) {
    const ir_axis *axis = watched_axis(watches->program, access, dimension);
    if (!axis) return;
    if (!find_watch(watches, access, dimension))
        PUSH(a, watches->all,
             ((watch){access, dimension, axis->index, .least = {WEFT_INT64}, .end = {WEFT_INT64}}));
    watch *w = find_watch(watches, access, dimension);
    w->wraps |= axis->wraps;
    w->reads |= access->op == IR_LOAD;
    w->writes |= ir_is_write(access);
    w->spreads |= axis->index->constant != w->index->constant;
    for (int i = 0; i < axis->index->count; i++) {
        const index_term *term = &axis->index->terms[i];
        for (int k = 0; k < term->count; k++) w->spreads |= ir_induction_step(term->factors[k]) != NULL;
    }
}

static bool watch_access(cloner *c, const ir_node *n) {
    const watch_list *watches = c->pass->user;
    ir_builder *b = c->b;
    for (int d = 0; ir_is_access(n) && d < WEFT_MAX_DIMS; d++) {
        watch *w = find_watch(watches, n, d);
        if (!w) continue;
        ir_node *index =
            ir_cast(b, WEFT_INT64, clone_of(c, ir_step_index(watched_axis(watches->program, n, d)->step)));
        ir_node *next = ir_binary(b, IR_ADD, index, ir_int(b, WEFT_INT64, 1));
        ir_set(b, &w->least, ir_binary(b, IR_MIN, ir_get(b, &w->least), index));
        ir_set(b, &w->end, ir_binary(b, IR_MAX, ir_get(b, &w->end), next));
    }
    return false;
}

static void refuse_meeting(ir_builder *b, watch *w) {
    const ir_slot *slot = ir_slot_of(b->program, w->access->memory);
    ir_node *extent = ir_extent(b, slot, w->dimension);
    ir_node *meet =
        ir_binary(b, IR_LT, ir_binary(b, IR_ADD, ir_get(b, &w->least), extent), ir_get(b, &w->end));
    b->where = w->access->where;
    ir_make(b,
            &(ir_node){.op = IR_REFUSE,
                       .status = WEFT_GRADIENT_ERROR,
                       .memory = w->access->memory,
                       .text =
                           "the gradient needs values of this array, but a thread that writes it may have "
                           "reached one element by both a negative and a positive index; use only one kind"},
            &meet);
}

ir_program *pass_watch_wraps(arena *a, const access_summary *summary) {
    const ir_program *program = summary->program;
    watch_list watches = {program};
    for (int m = 0; m < ir_memory_count(program); m++) {
        const memory_facts *facts = &summary->facts->memories[m];
        watch_list found = {program};
        for (int d = 0; facts->read && facts->first_write && d < WEFT_MAX_DIMS; d++) {
            FOR_EACH(access, summary->by_memory[m]) note_index(a, &found, *access, d);
        }
        FOR_EACH(w, found.all) {
            if (w->wraps && w->spreads && w->reads && w->writes) PUSH(a, watches.all, *w);
        }
    }
    if (!watches.all.count) return NULL;

    ir_pass pass = {.rewrite = watch_access, .user = &watches};
    ir_pass_begin(&pass, a, program);
    ir_builder *b = ir_begin_function(pass.program);
    cloner c = ir_pass_cloner(&pass, b, program->main);
    clone_block(&c, program->main->body);
    FOR_EACH(w, watches.all) refuse_meeting(b, w);
    pass.program->main = ir_end_function(b);
    return pass.program;
}

static bool drop_idle_watch(cloner *c, const ir_node *n) {
    const kernel_facts *facts = c->pass->user;
    return n->op == IR_REFUSE && !facts->memories[n->memory].read;
}

ir_program *pass_drop_idle_watches(arena *a, const ir_program *derivative) {
    return ir_pass_run(&(ir_pass){.rewrite = drop_idle_watch, .user = analyze_access(a, derivative).facts}, a,
                       derivative);
}
