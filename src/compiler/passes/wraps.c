// Negative indices, which count from the end: where there can be none, and where they could mislead a
// derivative.
#include "compiler/passes/derivative.h"

// ---- Indices that cannot be negative

enum { MOST_STEPS = 64 };

// Whether it is a rising counter less a constant, as `n - 1` in a loop from 1.
static bool starts_nonnegative(const ir_node *n) {
    ir_node *counter;
    int64_t offset = ir_split_constant((ir_node *)n, &counter);
    const ir_node *step = counter ? ir_induction_step(counter) : NULL;
    const ir_node *first = step ? counter->block->owner->args[counter->imm] : NULL;
    return step && ir_is_const(step) && (int64_t)step->imm > 0 && ir_is_const(first) && offset < 0 &&
           (int64_t)first->imm >= 0 && (int64_t)first->imm + offset >= 0;
}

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
    case IR_ARG: return ir_is_extent(program, n);
    case IR_CAST:
        return scalar_is_signed(args[0]->type) && scalar_bytes(n->type) >= 4 &&
               is_nonnegative(program, args[0], may_overflow, steps);
    case IR_ADD:
    case IR_MUL:
        return !may_overflow && (starts_nonnegative(n) || (is_nonnegative(program, args[0], false, steps) &&
                                                           is_nonnegative(program, args[1], false, steps)));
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

// ---- Watches
//
// overwrites.c takes two different indices for two different elements, which is wrong if they are an extent
// apart. Only a run can show that, so a derivative watches how far such indices spread.

// The indices along one dimension of a memory that differ only by constants.
typedef struct watch {
    const ir_node *access, *step, *base; // the first of them
    bool wraps, spreads, reads, writes;
    ir_variable least, end; // the range so far, which always takes in zero
} watch;

typedef LIST(watch) watch_list;

static watch *find_watch(const watch_list *watches, const ir_node *access, const ir_node *step) {
    ir_node *base;
    ir_split_constant(step->args[1], &base);
    FOR_EACH(w, *watches) {
        if (w->base == base && w->access->memory == access->memory && w->step->args[3] == step->args[3])
            return w;
    }
    return NULL;
}

static void note_index(arena *a, watch_list *watches, const ir_node *access, const ir_node *step) {
    ir_node *base;
    ir_split_constant(step->args[1], &base);
    if (!base) return;
    if (!find_watch(watches, access, step))
        PUSH(a, *watches, ((watch){access, step, base, .least = {WEFT_INT64}, .end = {WEFT_INT64}}));
    watch *w = find_watch(watches, access, step);
    w->wraps |= step->imm != 0;
    w->reads |= access->op == IR_LOAD;
    w->writes |= ir_is_write(access);
    w->spreads |= step->args[1] != w->step->args[1];
    for (const ir_node *loop = ir_enclosing_loop(access->block); loop; loop = ir_enclosing_loop(loop->block))
        w->spreads |= counts_trips(step->args[1], loop, true);
}

static bool watch_access(cloner *c, const ir_node *n) {
    ir_builder *b = c->b;
    for (const ir_node *step = ir_is_access(n) ? n->args[0] : NULL; step && step->op == IR_INDEX;
         step = step->args[0]) {
        watch *w = find_watch(c->pass->user, n, step);
        if (!w) continue;
        ir_node *index = ir_cast(b, WEFT_INT64, clone_of(c, step->args[1]));
        ir_set(b, &w->least, ir_binary(b, IR_MIN, ir_get(b, &w->least), index));
        ir_set(
            b, &w->end,
            ir_binary(b, IR_MAX, ir_get(b, &w->end), ir_binary(b, IR_ADD, index, ir_int(b, WEFT_INT64, 1))));
    }
    return false;
}

static void refuse_meeting(ir_builder *b, watch *w) {
    const ir_slot *slot = &b->program->signature->slots.items[w->access->memory / 2];
    uint64_t dimension = w->step->args[3]->imm % WEFT_MAX_DIMS;
    ir_node *extent = ir_source(b, IR_ARG, WEFT_INT64, slot->offset_bytes + array_slot_bytes((int)dimension));
    ir_node *meet =
        ir_binary(b, IR_LT, ir_binary(b, IR_ADD, ir_get(b, &w->least), extent), ir_get(b, &w->end));
    b->where = w->access->where;
    ir_make(b,
            &(ir_node){.op = IR_REFUSE,
                       .imm = WEFT_GRADIENT_ERROR,
                       .memory = w->access->memory,
                       .text =
                           "the gradient needs values of this array, but a thread that writes it may have "
                           "reached one element by both a negative and a positive index; use only one kind"},
            &meet);
}

ir_program *pass_watch_wraps(arena *a, const ir_program *program, const access_summary *summary) {
    watch_list found = {0}, watches = {0};
    FOR_EACH(item, summary->accesses) {
        const ir_node *n = *item;
        const memory_facts *facts = n->memory == UNKNOWN_MEMORY ? NULL : &summary->facts->memories[n->memory];
        if (!facts || !facts->read || !facts->first_write) continue;
        for (const ir_node *step = n->args[0]; step->op == IR_INDEX; step = step->args[0]) {
            if (step->args[3]->op == IR_STRIDE) note_index(a, &found, n, step);
        }
    }
    FOR_EACH(w, found) {
        if (w->wraps && w->spreads && w->reads && w->writes) PUSH(a, watches, *w);
    }
    if (!watches.count) return (ir_program *)program;

    ir_pass pass = {.rewrite = watch_access, .user = &watches};
    ir_pass_begin(&pass, a, program);
    ir_builder *b = ir_begin_function(pass.program);
    cloner c = ir_pass_cloner(&pass, b, program->main);
    clone_block(&c, program->main->body);
    FOR_EACH(w, watches) refuse_meeting(b, w);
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
