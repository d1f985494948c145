// Decides which values go into a log, and where.
//
//     %1 = load a[k]             a cell: `a` changes, and the derivative by %3 needs the value
//     %2 = load a[m]             no cell: only its derivative is wanted
//     %3 = load b[k]             no cell: nothing writes `b`
//     %4 = fma %1, %3, %2
//     store a[j], %4
#include "compiler/ir/dependence.h"
#include "compiler/ir/formula.h"
#include "compiler/ir/tiles.h"
#include "compiler/passes/derivative.h"
#include "compiler/passes/log.h"

// What a derivative wants of a value.
enum { WANTS_VALUE = 1, WANTS_DERIVATIVE = 2, WANTS_BOTH = 3 };

typedef struct planner {
    arena *arena;
    const access_summary *summary;
    const ir_program *program;
    bool may_overlap, writes_objects;
    const uint64_t *active;
    uint8_t *wants; // by id
    bool has_changed;
    log_plan plan;
} planner;

static log_notes *notes_of(const planner *p, const ir_node *n) { return &p->plan.notes[n->id]; }

// ---- What cannot be computed again

static bool slots_may_change(const planner *p, uint64_t slots, bool includes_unknown) {
    const ir_summary *kernel = &p->program->main->summary;
    bool writes_unknown = p->summary->facts->writes_unknown;
    if (slots & (kernel->written_slots | p->program->signature->logged_slots)) return true;
    if (writes_unknown) return slots || includes_unknown;
    return kernel->written_slots && (includes_unknown || (slots && p->may_overlap));
}

static bool reads_changing(const planner *p, const ir_node *access) {
    if (ir_is_in_tile(access)) return false;
    if (ir_is_on_stack(access) || ir_is_write(access)) return true;
    if (ir_is_in_object(access)) return p->writes_objects;
    if (access->memory != UNKNOWN_MEMORY) return slots_may_change(p, memory_bit(access->memory), false);
    return p->summary->stack_escapes || slots_may_change(p, 0, true);
}

static void find_changing(planner *p, const ir_node *n) {
    const ir_summary *callee = n->op == IR_CALL ? &n->callee->summary : NULL;
    if (callee && !n->callee->is_rare &&
        (callee->has_effects || slots_may_change(p, callee->read_slots, callee->reads_unknown))) {
        span_throw(p->arena, n->where, WEFT_GRADIENT_ERROR,
                   "the gradient needs this call inlined, which would make the kernel too large");
    }
    if (n->op == IR_LOAD || ir_is_atomic(n)) notes_of(p, n)->is_changing = reads_changing(p, n);
    if (n->op != IR_NATIVE) return;
    bool is_changing = n->flags & FLAG_STATEFUL;
    for (int i = 0; i < n->arg_count; i++)
        is_changing |= ir_is_exposure(n->args[i]) && reads_changing(p, n->args[i]);
    FOR_EACH(result, n->results) notes_of(p, *result)->is_changing = is_changing;
}

// ---- What a derivative wants, from the writes back

static void want(planner *p, const ir_node *n, unsigned wants) {
    if (!p->active[n->id]) wants &= ~(unsigned)WANTS_DERIVATIVE;
    p->has_changed |= (wants & ~p->wants[n->id]) != 0;
    p->wants[n->id] |= (uint8_t)wants;
}

static void want_operands(planner *p, const ir_node *n, int first, int end, unsigned wants) {
    for (int i = first; i < end; i++) want(p, n->args[i], wants);
}

static void visit_operation(planner *p, const ir_node *n) {
    if (p->wants[n->id] & WANTS_VALUE) want_operands(p, n, 0, n->arg_count, WANTS_VALUE);
    if (p->wants[n->id] & WANTS_DERIVATIVE) {
        for (int i = 0; i < n->arg_count; i++) {
            if (!p->active[n->args[i]->id] || !has_derivative(n, i)) continue;
            want(p, n->args[i], WANTS_DERIVATIVE);
            const formula *part = formula_of_derivative(n->op, i);
            if (formula_uses_result(part)) want(p, n, WANTS_VALUE);
            for (int k = 0; k < n->arg_count; k++) {
                if (formula_uses_operand(part, k)) want(p, n->args[k], WANTS_VALUE);
            }
        }
    }
}

// The adjoint of a minimum or maximum can find the thread that won only where nothing else happens to the
// element. Otherwise it follows each update, as it does where the old value is put to use.
static bool must_split(const planner *p, const ir_node *atomic) {
    if (!scalar_is_float(atomic->type)) return false;
    if (atomic->op == IR_ATOMIC_CAS || (p->wants[atomic->id] & WANTS_DERIVATIVE)) return true;
    if (atomic->op != IR_ATOMIC_MIN && atomic->op != IR_ATOMIC_MAX) return false;
    if (p->may_overlap || !is_only_access(p->summary, atomic)) return true;
    FOR_EACH(other, p->summary->by_memory[atomic->memory]) {
        if (ir_is_atomic(*other) && (p->wants[(*other)->id] & WANTS_DERIVATIVE)) return true;
    }
    return false;
}

static void visit_access(planner *p, const ir_node *n) {
    log_notes *notes = notes_of(p, n);
    bool is_float = scalar_is_float(n->type), is_in_tile = ir_is_in_tile(n);
    bool runs_again = is_in_tile || ((p->wants[n->id] & WANTS_VALUE) && !notes->is_changing);
    if (is_float || runs_again || ir_is_exposure(n)) want_operands(p, n, 0, 2, WANTS_VALUE);
    if (is_in_tile || is_float)
        want_operands(p, n, 2, n->arg_count, is_in_tile ? WANTS_BOTH : WANTS_DERIVATIVE);
    if (!ir_is_atomic(n) || !is_float || is_in_tile) return;
    notes->is_split = must_split(p, n);
    if (n->op == IR_ATOMIC_ADD || n->op == IR_ATOMIC_EXCH) return;
    want_operands(p, n, 2, n->arg_count, WANTS_VALUE);
    if (notes->is_split) want(p, n, WANTS_VALUE);
}

// A replay has to take the path of the forward kernel, so it wants every condition.
static void visit_control(planner *p, const ir_node *n) {
    if (n->op == IR_IF) want(p, ir_condition(n), WANTS_VALUE);
    if (n->op == IR_LOOP) want(p, ir_loop_condition(n->body), WANTS_VALUE);
    FOR_EACH(result, n->results) {
        uint64_t i = (*result)->position;
        unsigned wants = n->op == IR_EACH ? WANTS_BOTH : p->wants[(*result)->id];
        if (n->op == IR_LOOP) {
            wants |= p->wants[n->body->params.items[i]->id];
            want(p, n->args[i], wants);
        }
        for (int k = 0; k < ir_block_count(n); k++) want(p, n->blocks[k]->yields.items[i], wants);
    }
}

// What is not looked into needs all its operands for either.
static void visit_opaque(planner *p, const ir_node *n) {
    unsigned wants = n->op == IR_CALL || n->op == IR_SAMPLE || n->op == IR_NATIVE ? 0 : WANTS_BOTH;
    FOR_EACH(result, n->results) {
        if (!notes_of(p, *result)->is_changing) wants |= p->wants[(*result)->id];
    }
    if (wants) want_operands(p, n, 0, n->arg_count, wants | WANTS_VALUE);
}

static void find_wants(planner *p, const ir_list *nodes) {
    do {
        p->has_changed = false;
        for (int i = nodes->count - 1; i >= 0; i--) {
            const ir_node *n = nodes->items[i];
            if (ir_is_pure(n))
                visit_operation(p, n);
            else if (ir_is_access(n))
                visit_access(p, n);
            else if (ir_block_count(n))
                visit_control(p, n);
            else if (ir_class_of(n) != CLASS_OUTPUT)
                visit_opaque(p, n);
        }
    } while (p->has_changed);
}

// A reversed loop carries the adjoint of each active variable, also of one that is only printed or rounded to
// an integer. That adjoint is zero, but its trips are still computed.
static void want_idle_variables(planner *p, const ir_list *nodes) {
    FOR_EACH(n, *nodes) {
        if ((*n)->op != IR_LOOP) continue;
        FOR_EACH(param, (*n)->body->params) {
            if (p->active[(*param)->id] && !p->wants[(*param)->id]) want(p, *param, WANTS_VALUE);
        }
    }
    if (p->has_changed) find_wants(p, nodes);
}

// ---- Rows

static bool needs_cell(const planner *p, const ir_node *n) {
    return notes_of(p, n)->is_changing && (p->wants[n->id] & WANTS_VALUE);
}

typedef struct contents {
    bool has_cells, has_cells_in_loop;
} contents;

static contents contents_of(const planner *p, const ir_node *n) {
    contents found = {.has_cells = needs_cell(p, n)};
    FOR_EACH(result, n->results) found.has_cells |= needs_cell(p, *result);
    for (int k = 0; k < ir_block_count(n); k++) {
        FOR_EACH(inner, n->blocks[k]->nodes) {
            contents its = contents_of(p, *inner);
            found.has_cells |= its.has_cells;
            found.has_cells_in_loop |= its.has_cells_in_loop || (its.has_cells && n->op == IR_LOOP);
        }
    }
    return found;
}

static int32_t add_rows(const planner *p, const ir_node *n, int64_t rows) {
    if (rows < MOST_LOG_ROWS) return (int32_t)rows;
    span_throw(p->arena, n->where, WEFT_GRADIENT_ERROR,
               "the gradient needs too many of the values read here");
}

static int32_t place_value(const planner *p, const ir_node *n, log_stretch *stretch, int32_t row) {
    if (!needs_cell(p, n)) return row;
    notes_of(p, n)->stretch = stretch;
    notes_of(p, n)->row = row;
    return add_rows(p, n, row + 1);
}

// Places the cells of a node that has none in loops, and returns the next free row.
static int32_t place_node(const planner *p, const ir_node *n, log_stretch *stretch, int32_t row) {
    int32_t end = place_value(p, n, stretch, row);
    FOR_EACH(result, n->results) end = place_value(p, *result, stretch, end);
    for (int k = 0; k < ir_block_count(n); k++) {
        int32_t next = row;
        FOR_EACH(inner, n->blocks[k]->nodes) next = place_node(p, *inner, stretch, next);
        end = (int32_t)max_i64(end, next);
    }
    if (n->op != IR_EACH) return end;
    notes_of(p, n)->pitch = end - row;
    int64_t turns =
        (shape_size(&n->details->shape) + (int64_t)p->program->block_dim - 1) / p->program->block_dim;
    return add_rows(p, n, row + turns * (end - row));
}

static void place_block(planner *p, const ir_block *block) {
    log_stretch *stretch = NEW(p->arena, log_stretch);
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        contents found = contents_of(p, n);
        if (found.has_cells_in_loop && n->op == IR_EACH) {
            span_throw(p->arena, n->where, WEFT_GRADIENT_ERROR,
                       "the gradient needs values that a loop in this tile operation reads from an array "
                       "which the same launch may write; write to another array");
        }
        p->plan.has_loops |= found.has_cells_in_loop;
        if (found.has_cells_in_loop) {
            for (int k = 0; k < ir_block_count(n); k++) place_block(p, n->blocks[k]);
            continue;
        }
        if (!found.has_cells) continue;
        if (!stretch->length) notes_of(p, n)->opens = stretch;
        stretch->length = place_node(p, n, stretch, stretch->length);
    }
    p->plan.least_rows = (int32_t)max_i64(p->plan.least_rows, stretch->length);
}

// A derivative that computes with perturbed floats could take another path than the one that wrote the log.
static void check_paths(const planner *p, const ir_list *nodes) {
    bool *is_inexact = NEW_ARRAY(p->arena, bool, p->program->main->node_count);
    FOR_EACH(item, *nodes) {
        const ir_node *n = *item;
        is_inexact[n->id] = n->arg_count && ir_is_pure(n) && scalar_is_float(n->type);
        for (int i = 0; i < n->arg_count; i++) is_inexact[n->id] |= is_inexact[n->args[i]->id];
        FOR_EACH(result, n->results)
            is_inexact[(*result)->id] = is_inexact[n->id] || scalar_is_float((*result)->type);
    }
    FOR_EACH(item, *nodes) {
        const ir_node *n = *item;
        if (n->op != IR_IF && n->op != IR_LOOP) continue;
        const ir_node *condition = n->op == IR_IF ? ir_condition(n) : ir_loop_condition(n->body);
        if (!is_inexact[condition->id] || !contents_of(p, n).has_cells) continue;
        span_throw(
            p->arena, n->where, WEFT_GRADIENT_ERROR,
            "the gradient needs values that are read in place under this condition on floats, in a kernel "
            "that also decomposes a matrix; decompose it in another kernel");
    }
}

// ---- Order

// Threads that index by what an atomic addition has given them have slots of their own.
static bool is_in_own_slot(const planner *p, const ir_node *x, const ir_node *y) {
    const ir_location *first = ir_locate(p->program, x), *second = ir_locate(p->program, y);
    for (int d = 0; d < min_i64(first->ndim, second->ndim); d++) {
        const index_form *index = first->axes[d].index;
        for (const index_term *term = index->terms; term < index->terms + index->count; term++) {
            bool is_slot = term->count == 1 && term->factors[0]->op == IR_ATOMIC_ADD;
            if (is_slot && form_scale_of(second->axes[d].index, term) == term->scale) return true;
        }
    }
    return false;
}

static bool is_threads_own(const planner *p, const ir_node *access) {
    return ir_is_internal(access) || (access->memory != UNKNOWN_MEMORY && !p->may_overlap &&
                                      p->summary->facts->memories[access->memory].exclusive);
}

static bool may_read_others(const planner *p, const ir_node *load) {
    if (load->memory == UNKNOWN_MEMORY || p->may_overlap || p->summary->facts->writes_unknown) return true;
    FOR_EACH(write, p->summary->by_memory[load->memory]) {
        if (ir_is_write(*write) && ir_depend_ever(p->program, load, *write) != DEPENDENCE_APART &&
            !is_in_own_slot(p, load, *write))
            return true;
    }
    return false;
}

static bool may_synchronize(const ir_node *n) {
    static const char *const words[] = {"atomic", "volatile", "__sync", "WP_TILE_SYNC"};
    if (n->op != IR_NATIVE) return false;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strstr(n->text, words[i])) return true;
    }
    return false;
}

// Without a race, a thread can read another's floats only after a barrier, which a derivative keeps, or if
// the result of an atomic operation has told it to, as with a lock or a count of arrivals. Native code can
// hide either.
static bool needs_order(const planner *p, const ir_list *nodes) {
    bool signals = false, shares = false;
    FOR_EACH(n, *nodes) signals |= may_synchronize(*n);
    FOR_EACH(item, p->summary->accesses) {
        const ir_node *n = *item;
        if (is_threads_own(p, n)) continue;
        if (notes_of(p, n)->is_split) return true;
        signals |= ir_is_atomic(n) && p->summary->uses[ir_number(n)];
        shares = shares || (n->op == IR_LOAD && notes_of(p, n)->is_changing &&
                            (p->wants[n->id] & WANTS_DERIVATIVE) && may_read_others(p, n));
    }
    return signals && shares;
}

log_plan plan_log(arena *a, const access_summary *summary, bool may_overlap, bool may_perturb) {
    const ir_function *kernel = summary->program->main;
    planner p = {.arena = a,
                 .summary = summary,
                 .program = summary->program,
                 .may_overlap = may_overlap,
                 .active = find_active(a, kernel, 0),
                 .wants = NEW_ARRAY(a, uint8_t, kernel->node_count),
                 .plan.notes = NEW_ARRAY(a, log_notes, kernel->node_count)};
    ir_list nodes = ir_flatten(a, kernel);
    FOR_EACH(n, nodes) p.writes_objects |= ir_is_write(*n) && ir_is_in_object(*n);
    FOR_EACH(n, nodes) find_changing(&p, *n);
    find_wants(&p, &nodes);
    want_idle_variables(&p, &nodes);
    if (may_perturb) check_paths(&p, &nodes);
    place_block(&p, kernel->body);
    p.plan.needs_order = needs_order(&p, &nodes);
    return p.plan;
}
