// Deterministic mode on a GPU, for a kernel in which the order of atomic updates would show.
//
// Each memory gets the treatment that its accesses allow. If one needs the threads in order, and not only
// within each world, the kernel is `serial`. Any other has phases, and its launch decides how many threads
// its arguments allow (runtime/launches/phases.c).
#include "compiler/ir/dependence.h"
#include "compiler/passes/tiles/passes.h"
#include "compiler/stages.h"

typedef enum treatment {
    NEEDS_NOTHING,
    NEEDS_BINS,         // it is only added to, in floats
    NEEDS_SCAN,         // it is one counter
    NEEDS_STORES_APART, // it is the gradient of an array that is only stored
    NEEDS_ORDER,
} treatment;

// Whether all accesses are one atomic operation on one type.
static bool are_one_atomic(const ir_list *accesses) {
    const ir_node *first = accesses->items[0];
    FOR_EACH(n, *accesses) {
        if ((*n)->op != first->op || (*n)->type != first->type) return false;
    }
    return ir_is_atomic(first);
}

static bool has_used_result(const access_summary *summary, const ir_list *accesses) {
    FOR_EACH(n, *accesses) {
        if (summary->uses[ir_number(*n)]) return true;
    }
    return false;
}

// Whether all threads reach one and the same scalar by `x` and by `y`.
static bool share_one_address(const ir_program *program, const ir_node *x, const ir_node *y) {
    if (x->offset_bytes != y->offset_bytes) return false;
    if (ir_address(x) == ir_address(y) && ir_address(x)->invariant) return true;
    const ir_location *p = ir_locate(program, x), *q = ir_locate(program, y);
    bool is_same = p->ndim && p->axis_count == q->axis_count && p->offset_bytes == q->offset_bytes;
    for (int i = 0; is_same && i < p->axis_count; i++) {
        const index_form *own = p->axes[i].index, *other = q->axes[i].index;
        is_same = !own->count && !other->count && own->constant == other->constant;
    }
    return is_same;
}

static bool is_one_counter(const ir_program *program, const ir_list *additions) {
    FOR_EACH(n, *additions) {
        if (!share_one_address(program, additions->items[0], *n)) return false;
    }
    return !program->block_dim;
}

// Each exchange takes the gradient of one store, so they meet only where the stores have.
static bool reverses_only_stores(const pipeline *p, const ir_list *exchanges, uint32_t m) {
    if (!p->form->adjoint || p->form->tangent || !is_gradient_memory((int)m)) return false;
    const memory_facts *forward = &p->forward->memories[values_memory(slot_of_memory((int)m))];
    FOR_EACH(n, *exchanges) {
        bool is_by_all_lanes = p->program->block_dim && !enclosing_each(*n);
        if (is_by_all_lanes || ((*n)->flags & FLAG_IN_RULE)) return false;
    }
    return !forward->read && !forward->updated;
}

// The analysis of threads has not seen what a hand-written rule does.
static bool is_stored_by_rule(const ir_list *accesses) {
    FOR_EACH(n, *accesses) {
        if ((*n)->op == IR_STORE && ((*n)->flags & FLAG_IN_RULE)) return true;
    }
    return false;
}

static treatment treatment_of(const pipeline *p, const access_summary *summary, uint32_t m) {
    const ir_list *accesses = &summary->by_memory[m];
    if (is_stored_by_rule(accesses)) return NEEDS_ORDER;
    bool keep_apart = summary->facts->memories[m].exclusive && !p->program->block_dim;
    if (keep_apart || !updates_show_order(p, summary->facts, m)) return NEEDS_NOTHING;
    if (!are_one_atomic(accesses)) return NEEDS_ORDER;
    const ir_node *first = accesses->items[0];
    bool is_used = has_used_result(summary, accesses);
    switch (first->op) {
    case IR_ATOMIC_ADD:
        if (scalar_is_float(first->type)) return is_used ? NEEDS_ORDER : NEEDS_BINS;
        return is_one_counter(p->program, accesses) ? NEEDS_SCAN : NEEDS_ORDER;
    case IR_ATOMIC_EXCH: return reverses_only_stores(p, accesses, m) ? NEEDS_STORES_APART : NEEDS_ORDER;
    case IR_ATOMIC_CAS: return NEEDS_ORDER;
    default: return is_used ? NEEDS_ORDER : NEEDS_NOTHING; // the others commute
    }
}

// Whether a snippet may count on the other threads of its block, or on its own place among them.
static bool has_cooperating_snippet(const access_summary *summary) {
    static const char *const signs[] = {"sync", "SYNC", "__shared__", "activemask", "asm", "Idx", "Dim"};
    FOR_EACH(n, summary->nodes) {
        for (size_t i = 0; (*n)->op == IR_NATIVE && i < COUNT_OF(signs); i++) {
            if (strstr((*n)->text, signs[i])) return true;
        }
    }
    return false;
}

static _Noreturn void refuse_order(const pipeline *p, const treatment *treatments, uint32_t count) {
    const char *name = "an array that is chosen at run time";
    for (uint32_t m = 0; m < count; m++) {
        if (treatments[m] != NEEDS_ORDER) continue;
        name = arena_format(p->arena, is_gradient_memory((int)m) ? "the gradient of '%s'" : "'%s'",
                            ir_slot_of(p->program, (int)m)->name);
    }
    arena_throw(
        p->arena,
        FAIL(WEFT_UNIMPLEMENTED,
             "deterministic mode has to run the threads one by one for %s, which a GPU cannot do in a "
             "kernel with tiles, or with a native function that counts on the rest of its block",
             name));
}

static bool any_needs(treatment wanted, const treatment *treatments, uint32_t count) {
    for (uint32_t m = 0; m < count; m++) {
        if (treatments[m] == wanted) return true;
    }
    return false;
}

// Marks the counters in the facts if scans can serve them all. Otherwise they need order too.
static void settle_counters(const pipeline *p, const access_summary *summary, treatment *treatments) {
    kernel_facts *facts = summary->facts;
    uint32_t count = facts->memory_count;
    if (!any_needs(NEEDS_SCAN, treatments, count)) return;
    for (uint32_t m = 0; m < count; m++) facts->memories[m].is_counter = treatments[m] == NEEDS_SCAN;
    if (!facts->needs_whole_blocks && !facts->reads_unknown && !facts->writes_unknown &&
        !any_needs(NEEDS_ORDER, treatments, count) && can_count_ahead(p->arena, summary))
        return;
    for (uint32_t m = 0; m < count; m++) {
        if (facts->memories[m].is_counter) treatments[m] = NEEDS_ORDER;
        facts->memories[m].is_counter = false;
    }
}

// The CPU also keeps threads in order for what they print and for what snippets do, which this mode does not
// promise. Whole blocks cannot be kept in order at all.
static void drop_other_reasons_for_order(const pipeline *p, const kernel_facts *facts) {
    bool may_drop = threads_are_ordered(p->threads) && p->options->cpu_order != WEFT_ORDER_ALWAYS;
    if (facts->needs_whole_blocks || (may_drop && p->program->uses[IR_NATIVE] && !facts->can_fail))
        override_order(p->threads, false);
    else if (may_drop)
        order_only_in_memory(p->threads);
}

static void add_phases(const pipeline *p, kernel_facts *facts, const treatment *treatments) {
    bool needs_order = any_needs(NEEDS_ORDER, treatments, facts->memory_count), by_world = !has_log(p);
    drop_other_reasons_for_order(p, facts);
    for (uint32_t m = 0; m < facts->memory_count; m++) {
        memory_facts *memory = &facts->memories[m];
        // A thread that has a world to itself adds faster without bins.
        memory->is_binned = treatments[m] == NEEDS_BINS && !(needs_order && memory->is_by_world);
        facts->records_sums |= memory->is_binned || memory->is_counter;
        if (treatments[m] != NEEDS_NOTHING && !memory->is_binned) by_world &= memory->is_by_world;
        if (treatments[m] == NEEDS_STORES_APART)
            order_unless_apart(p->threads, values_memory(slot_of_memory((int)m)));
    }
    if (!by_world) forget_worlds(p->threads);
    if (needs_order) order_within_slices(p->threads, by_world, false);
    facts->has_phases = true;
}

void make_deterministic_on_gpu(pipeline *p, const access_summary *summary) {
    kernel_facts *facts = summary->facts;
    uint32_t count = facts->memory_count;
    treatment *treatments = NEW_ARRAY(p->arena, treatment, count);
    facts->needs_whole_blocks = p->program->block_dim > 1 || has_cooperating_snippet(summary);
    for (uint32_t m = 0; m < count; m++) treatments[m] = treatment_of(p, summary, m);
    settle_counters(p, summary, treatments);

    facts->serial = facts->reads_unknown || facts->writes_unknown || p->program->block_dim == 1;
    for (uint32_t m = 0; m < count; m++)
        facts->serial |= treatments[m] == NEEDS_ORDER && !facts->memories[m].is_by_world;
    if (facts->needs_whole_blocks && (facts->serial || any_needs(NEEDS_ORDER, treatments, count)))
        refuse_order(p, treatments, count);
    if (facts->serial)
        override_order(p->threads, true);
    else
        add_phases(p, facts, treatments);
}

void check_tile_updates(const pipeline *p) {
    ir_list nodes = ir_flatten(p->arena, p->program->main);
    const int *uses = ir_count_uses(p->arena, p->program->main);
    FOR_EACH(item, nodes) {
        const ir_node *n = *item;
        if (!ir_is_atomic(n) || !ir_is_in_tile(n)) continue;
        if (!uses[n->id] && !(n->op == IR_ATOMIC_ADD && scalar_is_float(n->type))) continue;
        span_throw(p->arena, n->where, WEFT_UNIMPLEMENTED,
                   "on a GPU, deterministic mode cannot fix the order in which lanes update one element of a "
                   "tile, as they may here%s",
                   p->form->adjoint ? " for the gradient" : "");
    }
}
