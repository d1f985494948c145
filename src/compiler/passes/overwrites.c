// Loads of what the same launch may have written: where a derivative can get their values from.
//
// Indices that meet only by wrapping count as apart here. wraps.c has the derivative check that they do not.
#include "compiler/ir/dependence.h"
#include "compiler/passes/derivative.h"

static bool may_meet(ir_dependence dependence) { return dependence >= DEPENDENCE_MAY_MEET; }

// A thread watches only its own indices, within one function, and the lanes of a block watch none.
static bool may_meet_unwatched(const ir_program *program, const ir_node *x, ir_dependence dependence) {
    bool is_watched = x->block->function == program->main && !program->block_dim;
    return is_watched ? may_meet(dependence) : dependence != DEPENDENCE_APART;
}

// ---- Timing

// Whether the same thread's `later` may run after `earlier` and touch the same scalar.
static bool may_follow(const access_summary *summary, const ir_node *earlier, const ir_node *later) {
    const ir_program *program = summary->program;
    access_time first = summary->times[ir_number(earlier)], second = summary->times[ir_number(later)];
    if (second.latest < first.earliest) return false;
    bool is_in_kernel = earlier->block->function == program->main && later->block->function == program->main;
    if (!is_in_kernel || program->block_dim > 1) // where it may be another lane that runs `later`
        return ir_depend_ever(program, earlier, later) != DEPENDENCE_APART;
    if (first.place < second.place &&
        may_meet_unwatched(program, later, ir_depend_now(program, earlier, later)))
        return true;
    for (const ir_node *loop = ir_enclosing_loop(earlier->block); loop;
         loop = ir_enclosing_loop(loop->block)) {
        if (ir_block_contains(loop->body, later->block) &&
            may_meet_unwatched(program, later, ir_depend_across(program, earlier, later, loop)))
            return true;
    }
    return false;
}

// An unknown address may be that of any array that the kernel writes, but for a load from an object.
static bool share_memory(const access_summary *summary, const ir_node *load, const ir_node *write) {
    if (!ir_is_write(write) || write == load) return false;
    if (write->memory == UNKNOWN_MEMORY) return true;
    if (load->memory != UNKNOWN_MEMORY) return write->memory == load->memory;
    return !ir_is_in_object(load) && summary->facts->memories[write->memory].read;
}

load_timing time_load(const access_summary *summary, const ir_node *load) {
    const ir_program *program = summary->program;
    bool is_known = load->memory != UNKNOWN_MEMORY;
    if (is_known && !summary->facts->memories[load->memory].first_write) return (load_timing){0};
    const ir_list *others =
        is_known && !summary->facts->writes_unknown ? &summary->by_memory[load->memory] : &summary->accesses;
    bool before = false, after = false, is_shared = false;
    FOR_EACH(item, *others) {
        const ir_node *write = *item;
        if (!share_memory(summary, load, write)) continue;
        before = before || (!(load->flags & FLAG_EARLY) && may_follow(summary, write, load));
        after = after || may_follow(summary, load, write);
        is_shared = is_shared || (!(write->flags & FLAG_VOUCHED) &&
                                  may_meet_unwatched(program, load, ir_depend_ever(program, load, write)));
        if (before && after) break;
    }
    return (load_timing){(before ? FLAG_LATE : 0) | (is_shared ? FLAG_SHARED : 0),
                         before && (after || !is_known)};
}

bool is_only_access(const access_summary *summary, const ir_node *atomic) {
    FOR_EACH(other, summary->accesses) {
        bool shares = (*other)->memory == UNKNOWN_MEMORY
                          ? ir_is_write(*other)
                          : (*other)->memory == atomic->memory &&
                                ir_depend_ever(summary->program, atomic, *other) != DEPENDENCE_APART;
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
    return ir_address(a) == ir_address(b) && a->offset_bytes == b->offset_bytes && a->type == b->type;
}

// Whether an access leaves each element for good. In the innermost loop it may also stay where it is.
static bool moves_on(const ir_program *program, const ir_node *access) {
    const ir_node *innermost = ir_enclosing_loop(access->block);
    for (const ir_node *loop = innermost; loop; loop = ir_enclosing_loop(loop->block)) {
        if (may_meet(ir_depend_across(program, access, access, loop)) &&
            !(loop == innermost && ir_moves_evenly(program, access, loop)))
            return false;
    }
    return true;
}

// A cell holds one scalar, so its address must not change, or else the old one must never come up again.
static cell_list find_cells(arena *a, const access_summary *summary, int memory) {
    const ir_program *program = summary->program;
    const memory_facts *facts = &summary->facts->memories[memory];
    const ir_list *accesses = &summary->by_memory[memory];
    cell_list cells = {0}, none = {0};
    if (!facts->read || !facts->first_write || summary->facts->writes_unknown || program->block_dim)
        return none;
    bool all_fixed = true, all_move_together = true, is_needed = false;
    FOR_EACH(item, *accesses) {
        const ir_node *n = *item;
        if (n->memory == UNKNOWN_MEMORY) continue;
        if (ir_is_exposure(n) || (n->flags & FLAG_VOUCHED) || n->block->function != program->main)
            return none;
        all_move_together =
            all_move_together && ir_address(n) == ir_address(accesses->items[0]) && moves_on(program, n);
        if (!ir_is_write(n)) continue;
        all_fixed &= ir_is_fixed_in(ir_address(n), ir_outermost_loop(n));
        bool is_new = true;
        FOR_EACH(known, cells) is_new &= !is_same_place(known->write, n);
        if (is_new) PUSH(a, cells, ((cell){n, {WEFT_UINT64}, {n->type}}));
        if (cells.count > MOST_CELLS) return none;
    }
    FOR_EACH(item, *accesses) {
        const ir_node *n = *item;
        if (n->memory == UNKNOWN_MEMORY) continue;
        is_needed = is_needed || (n->op == IR_LOAD && (time_load(summary, n).flags & FLAG_LATE));
        FOR_EACH(known, cells) {
            if (known->write->type != n->type && ir_depend_ever(program, known->write, n) != DEPENDENCE_APART)
                return none;
        }
    }
    return is_needed && (all_fixed || all_move_together) ? cells : none;
}

typedef struct tracking {
    const ir_program *program;
    cell_list *cells; // for each memory
} tracking;

static bool track_access(cloner *c, const ir_node *n) {
    if (!ir_is_access(n) || n->memory == UNKNOWN_MEMORY) return false;
    const tracking *job = c->pass->user;
    const cell_list *cells = &job->cells[n->memory];
    if (!cells->count) return false;
    ir_builder *b = c->b;
    ir_node **args = clone_operands(c, n),
            *address = ir_binary(b, IR_ADD, args[0], ir_int(b, WEFT_UINT64, (int64_t)n->offset_bytes));
    ir_node *value = ir_make(
        b, &(ir_node){.op = IR_LOAD, .type = n->type, .offset_bytes = n->offset_bytes, .flags = FLAG_EARLY},
        args);
    ir_node **matches = NEW_ARRAY(b->arena, ir_node *, cells->count);
    for (int i = 0; i < cells->count; i++) {
        cell *other = &cells->items[i];
        if (ir_depend_ever(job->program, other->write, n) == DEPENDENCE_APART) continue;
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

ir_program *pass_track_writes(arena *a, const access_summary *summary) {
    const ir_program *program = summary->program;
    cell_list *cells = NEW_ARRAY(a, cell_list, ir_memory_count(program));
    bool any = false;
    for (int m = 0; m < ir_memory_count(program); m++) {
        cells[m] = find_cells(a, summary, m);
        summary->facts->memories[m].is_tracked = cells[m].count > 0;
        any |= cells[m].count > 0;
    }
    return any ? ir_pass_run(&(ir_pass){.rewrite = track_access, .user = &(tracking){program, cells}}, a,
                             program)
               : NULL;
}
