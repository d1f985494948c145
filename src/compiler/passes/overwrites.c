// Loads of what the same launch may have written: where a derivative can get their values from.
#include "compiler/passes/derivative.h"

// ---- Addresses in loops
//
// Different indices count as different elements. wraps.c checks that at run time where some may be negative.

static bool is_same_on_every_trip(const ir_node *n, const ir_node *loop, int depth) {
    enum { MOST_DEPTH = 12 };
    if (!loop || !ir_block_contains(loop->blocks[0], n->block)) return true;
    bool same = ir_is_pure(n) && depth < MOST_DEPTH;
    for (int i = 0; same && i < n->arg_count; i++) same = is_same_on_every_trip(n->args[i], loop, depth + 1);
    return same;
}

static bool is_nonzero(const ir_node *n) { return ir_is_const(n) && n->imm; }

bool counts_trips(const ir_node *index, const ir_node *loop, bool may_rest) {
    const ir_node *step = index->block == loop->blocks[0] ? ir_induction_step(index) : NULL;
    if (step) return may_rest || is_nonzero(step);
    bool is_linear = index->op == IR_ADD || index->op == IR_SUB || index->op == IR_MUL;
    for (int i = 0; is_linear && i < 2; i++) {
        const ir_node *other = index->args[!i];
        if (is_same_on_every_trip(other, loop, 0) && (index->op != IR_MUL || may_rest || is_nonzero(other)) &&
            counts_trips(index->args[i], loop, may_rest))
            return true;
    }
    return false;
}

// Whether an access reaches another element on each trip of the loops around it. With `may_rest`, it may
// also stay where it is throughout the innermost loop.
static bool moves_on(const ir_node *access, bool may_rest) {
    for (const ir_node *loop = ir_enclosing_loop(access->block); loop;
         loop = ir_enclosing_loop(loop->block), may_rest = false) {
        const ir_node *step = access->args[0];
        while (step->op == IR_INDEX && !counts_trips(step->args[1], loop, may_rest)) step = step->args[0];
        if (step->op != IR_INDEX) return false;
    }
    return true;
}

// Whether, along one dimension, `ahead` starts past `behind` and both move at one pace. Then `ahead` never
// comes to where `behind` has been.
static bool keeps_ahead(const ir_node *ahead, const ir_node *behind, const ir_node *loop) {
    const ir_node *p = ahead->args[0], *q = behind->args[0];
    bool leads = false;
    if (ir_is_exposure(ahead) || ir_is_exposure(behind) || ahead->scale || behind->scale) return false;
    for (; p->op == IR_INDEX && q->op == IR_INDEX; p = p->args[0], q = q->args[0]) {
        if (p->args[3] != q->args[3] || p->args[3]->op != IR_STRIDE) return false;
        ir_node *p_counter, *q_counter;
        int64_t p_offset = ir_split_constant(p->args[1], &p_counter),
                q_offset = ir_split_constant(q->args[1], &q_counter);
        bool is_shared = p_counter && p_counter == q_counter && p_counter->block == loop->blocks[0];
        const ir_node *step = is_shared ? ir_induction_step(p_counter) : NULL;
        if (step && ir_is_const(step))
            leads |= (int64_t)step->imm > 0 ? p_offset > q_offset : p_offset < q_offset;
    }
    return leads && p == q && p->op == IR_MEMORY;
}

// ---- Timing

static bool share_memory(const access_summary *summary, const ir_node *load, const ir_node *write) {
    if (!ir_is_write(write) || write == load) return false;
    if (load->memory != UNKNOWN_MEMORY)
        return write->memory == load->memory || write->memory == UNKNOWN_MEMORY;
    return write->memory == UNKNOWN_MEMORY ||
           (!ir_is_in_object(load) && summary->facts->memories[write->memory].read);
}

// Whether the same thread's `later` may run after `earlier` and touch the same scalar.
static bool may_follow(const access_summary *summary, const ir_node *earlier, const ir_node *later) {
    const ir_node *loop = outermost_loop(earlier);
    bool share_loop = loop && loop == outermost_loop(later);
    if (share_loop && keeps_ahead(later, earlier, loop)) return false;
    if (share_loop && earlier->args[0] == later->args[0] && moves_on(earlier, false) &&
        moves_on(later, false))
        share_loop = false;
    if (!share_loop && summary->order[later->id] < summary->order[earlier->id]) return false;
    return !ir_accesses_disjoint(earlier, later, loop || outermost_loop(later));
}

load_timing time_load(const access_summary *summary, const ir_node *load) {
    const memory_facts *facts =
        load->memory == UNKNOWN_MEMORY ? NULL : &summary->facts->memories[load->memory];
    if (facts && !facts->stored && !facts->updated) return (load_timing){0};
    bool before = false, after = false, from_others = false;
    FOR_EACH(write, summary->accesses) {
        if (!share_memory(summary, load, *write)) continue;
        before |= !(load->flags & FLAG_EARLY) && may_follow(summary, *write, load);
        after |= may_follow(summary, load, *write);
        from_others |= !(facts && facts->partition) && !((*write)->flags & FLAG_VOUCHED) &&
                       !ir_accesses_disjoint(load, *write, true);
    }
    return (load_timing){(before ? FLAG_LATE : 0) | (from_others ? FLAG_ALONE : 0),
                         before && (after || !facts)};
}

bool is_only_access(const access_summary *summary, const ir_node *atomic) {
    FOR_EACH(other, summary->accesses) {
        bool shares =
            (*other)->memory == atomic->memory || ((*other)->memory == UNKNOWN_MEMORY && ir_is_write(*other));
        if (shares && (*other)->op != atomic->op) return false;
    }
    return atomic->memory != UNKNOWN_MEMORY;
}

// ---- Tracking
//
// A cell is what the thread last wrote through one address. A load picks the cell that has its own address,
// if there is one, and otherwise reads what was there before the launch.

enum { MOST_CELLS = 64 };

typedef struct cell {
    const ir_node *write;
    ir_variable address, value; // the address is zero until it is written
} cell;

typedef LIST(cell) cell_list;

static bool is_same_place(const ir_node *a, const ir_node *b) {
    return a->args[0] == b->args[0] && a->imm == b->imm && a->type == b->type;
}

// A cell holds one scalar, so its address must not change, or else the old one must never come up again.
static cell_list find_cells(arena *a, const access_summary *summary, int memory) {
    const memory_facts *facts = &summary->facts->memories[memory];
    cell_list cells = {0}, none = {0};
    if (!facts->read || !facts->first_write) return none;
    const ir_node *first = NULL;
    bool all_fixed = true, all_move_together = true, is_needed = false;
    FOR_EACH(item, summary->accesses) {
        const ir_node *n = *item;
        if (n->memory == UNKNOWN_MEMORY && ir_is_write(n)) return none;
        if (n->memory != memory) continue;
        first = first ? first : n;
        all_move_together &= n->args[0] == first->args[0] && moves_on(n, true);
        if (ir_is_exposure(n) || (n->flags & FLAG_VOUCHED)) return none;
        if (!ir_is_write(n)) continue;
        all_fixed &= is_same_on_every_trip(n->args[0], outermost_loop(n), 0);
        bool is_new = true;
        FOR_EACH(known, cells) is_new &= !is_same_place(known->write, n);
        if (is_new) PUSH(a, cells, ((cell){n, {WEFT_UINT64}, {n->type}}));
        if (cells.count > MOST_CELLS) return none;
    }
    FOR_EACH(item, summary->accesses) {
        const ir_node *n = *item;
        if (n->memory != memory) continue;
        is_needed = is_needed || (n->op == IR_LOAD && (time_load(summary, n).flags & FLAG_LATE));
        FOR_EACH(known, cells) {
            if (known->write->type != n->type && !ir_accesses_disjoint(known->write, n, true)) return none;
        }
    }
    return is_needed && (all_fixed || all_move_together) ? cells : none;
}

static bool track_access(cloner *c, const ir_node *n) {
    if (!ir_is_access(n) || n->memory == UNKNOWN_MEMORY) return false;
    const cell_list *cells = (const cell_list *)c->pass->user + n->memory;
    if (!cells->count) return false;
    ir_builder *b = c->b;
    ir_node **args = clone_operands(c, n),
            *address = ir_binary(b, IR_ADD, args[0], ir_int(b, WEFT_UINT64, (int64_t)n->imm));
    ir_node *value =
        ir_make(b, &(ir_node){.op = IR_LOAD, .type = n->type, .imm = n->imm, .flags = FLAG_EARLY}, args);
    ir_node **matches = NEW_ARRAY(b->arena, ir_node *, cells->count);
    for (int i = 0; i < cells->count; i++) {
        cell *other = &cells->items[i];
        if (ir_accesses_disjoint(other->write, n, true)) continue;
        matches[i] = ir_binary(b, IR_EQ, ir_get(b, &other->address), address);
        value = ir_select(b, matches[i], ir_get(b, &other->value), value);
    }
    c->map[n->id] = n->op == IR_LOAD ? value : ir_make(b, n, args);
    if (n->op == IR_LOAD) return true;

    value = n->op == IR_STORE ? args[2] : ir_atomic_result(b, n, value, args);
    for (int i = 0; i < cells->count; i++) {
        cell *other = &cells->items[i];
        if (is_same_place(other->write, n)) {
            ir_set(b, &other->address, address);
            ir_set(b, &other->value, value);
        } else if (matches[i]) {
            ir_set(b, &other->value, ir_select(b, matches[i], value, ir_get(b, &other->value)));
        }
    }
    return true;
}

ir_program *pass_track_writes(arena *a, const ir_program *program, const access_summary *summary) {
    cell_list *cells = NEW_ARRAY(a, cell_list, ir_memory_count(program));
    bool any = false;
    for (int m = 0; m < ir_memory_count(program); m++) {
        cells[m] = find_cells(a, summary, m);
        any |= cells[m].count > 0;
    }
    return any ? ir_pass_run(&(ir_pass){.rewrite = track_access, .user = cells}, a, program)
               : (ir_program *)program;
}
