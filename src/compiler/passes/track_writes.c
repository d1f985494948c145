// Lets a load get the thread's own write from variables, where a derivative would lose it.
//
// A cell is what the thread last wrote through one address. A load picks the cell that has its own address,
// if there is one, and otherwise reads what was there before the launch.
//
//     if c {             =>    %1, %2 = if c {
//       store a[i], x            store a[i], x
//     }                          yield a[i], x
//     %1 = load a[i]           } else { yield 0, 0 }
//                              %3 = load a[i] [early]
//                              %4 = eq %1, a[i]
//                              %5 = select %4, %2, %3
#include "compiler/ir/dependence.h"
#include "compiler/passes/derivative.h"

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
        if (ir_depend_across(program, access, access, loop) >= DEPENDENCE_MAY_MEET &&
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
        if (ir_is_exposure(n) || (n->flags & FLAG_TRUSTED) || n->block->function != program->main)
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
