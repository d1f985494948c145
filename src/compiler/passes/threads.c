// Decides where the order of a kernel's threads would show, and which of them can run side by side all the
// same.
//
// The order shows in a memory that has a *conflict*, a store and another access that may meet, unless the
// threads keep to elements of their own. That is either proven (separation.c), or left to the program where
// an index is read from memory. A launch in which the order shows behaves as if its threads ran one after
// another. It can still run *worlds* side by side: threads that are proven to have nothing to do with each
// other.
//
//     a[w, j] = a[w, j - 1] + x[j]    the order shows, and each `w` is a world
//
// The answers are launch values, one for each dimension of the launch. Most of them fold to constants.
#include "compiler/passes/threads.h"

struct thread_analysis {
    ir_builder *b;
    int tid_rank;
    bool is_ordered, waits;
    separation unordered, worlds;
    int world_list;                // as in kernel_facts, but UNKNOWN_MEMORY for none
    separation *apart;             // for each memory: proven, or left to the program
    ir_node **first_thread_access; // for each memory; see memory_facts
};

typedef struct analyzer {
    arena *arena;
    const ir_program *program;
    const access_summary *summary;
    const variation *variations;
    separator *separator;
    bool *runs_once, *runs_in_loop; // by function
    thread_analysis *found;
} analyzer;

static separation everywhere(ir_builder *b, bool holds) {
    separation all;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) all.along[d] = ir_bool(b, holds);
    return all;
}

static void intersect(ir_builder *b, separation *into, const separation *other) {
    for (int d = 0; d < WEFT_MAX_DIMS; d++)
        into->along[d] = ir_binary(b, IR_AND, into->along[d], other->along[d]);
}

// Whether each dimension is the constant `value`, or some dimension is.
static bool all_are(const separation *s, bool value) {
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        if (!ir_is_int(s->along[d], value)) return false;
    }
    return true;
}

static bool any_is(const separation *s, bool value) {
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        if (ir_is_int(s->along[d], value)) return true;
    }
    return false;
}

// ---- Conflicts

static bool store_one_value(const analyzer *an, const ir_node *x, const ir_node *y) {
    if (x->op != IR_STORE || y->op != IR_STORE || ir_written_value(x) != ir_written_value(y)) return false;
    const ir_node *value = ir_written_value(x);
    return value->invariant ||
           (!an->variations[ir_number(value)].differs && an->runs_once[value->block->function->id] &&
            ir_is_fixed_in(value, ir_outermost_loop(value)));
}

typedef struct conflicts {
    bool any;
    bool atomics_commute;
    ir_list involved; // the writes, and the loads that may meet one
} conflicts;

static bool may_meet(const analyzer *an, const ir_node *x, const ir_node *y, int *budget) {
    return --*budget < 0 || ir_depend_ever(an->program, x, y) != DEPENDENCE_APART;
}

static conflicts find_conflicts(const analyzer *an, const ir_list *accesses) {
    enum { COMPARISONS_PER_ACCESS = 256 };
    conflicts found = {.atomics_commute = true};
    int budget = (int)min_i64((int64_t)accesses->count * COMPARISONS_PER_ACCESS, INT32_MAX);
    const ir_node *first_atomic = NULL;
    ir_list writes = {0}, stores = {0};
    FOR_EACH(n, *accesses) {
        if (ir_is_write(*n)) PUSH(an->arena, writes, *n);
        if (ir_is_write(*n) && !ir_is_atomic(*n)) PUSH(an->arena, stores, *n);
        if (!ir_is_atomic(*n)) continue;
        first_atomic = first_atomic ? first_atomic : *n;
        found.atomics_commute &= (*n)->op == first_atomic->op && !an->summary->uses[ir_number(*n)] &&
                                 (*n)->op != IR_ATOMIC_EXCH && (*n)->op != IR_ATOMIC_CAS;
    }
    FOR_EACH(n, *accesses) {
        const ir_list *rivals = ir_is_write(*n) ? &stores : &writes;
        bool meets = false;
        for (int i = 0; i < rivals->count && !meets && !(found.any && ir_is_write(*n)); i++) {
            const ir_node *rival = rivals->items[i];
            meets = (budget < 0 || !store_one_value(an, *n, rival)) && may_meet(an, *n, rival, &budget);
        }
        found.any |= meets;
        if (meets || ir_is_write(*n)) PUSH(an->arena, found.involved, *n);
    }
    return found;
}

// ---- Indices that are read from memory

static int64_t smallest_scale(const index_form *form) {
    int64_t least = INT64_MAX;
    for (int i = 0; i < form->count; i++) least = min_i64(least, llabs(form->terms[i].scale));
    return least;
}

// A bit for each dimension of the array in which all accesses have one index, or `n * index` plus less than
// `n`.
static unsigned find_shared_axes(const analyzer *an, const ir_list *accesses) {
    if (!accesses->count) return 0;
    unsigned axes = 0;
    for (int axis = 0; axis < ir_locate(an->program, accesses->items[0])->ndim; axis++) {
        const index_form *first = ir_locate(an->program, accesses->items[0])->axes[axis].index;
        int64_t least = first->constant, most = least;
        bool is_shared = first->count;
        FOR_EACH(access, *accesses) {
            const ir_location *at = ir_locate(an->program, *access);
            is_shared = is_shared && at->ndim && an->runs_once[(*access)->block->function->id] &&
                        forms_differ_by_constant(first, at->axes[axis].index);
            if (!is_shared) break;
            least = min_i64(least, at->axes[axis].index->constant);
            most = max_i64(most, at->axes[axis].index->constant);
        }
        if (is_shared && most - least < smallest_scale(first)) axes |= 1u << axis;
    }
    return axes;
}

static bool load_one_element(const analyzer *an, const ir_node *x, const ir_node *y) {
    if (x->op != IR_LOAD || y->op != IR_LOAD || x->memory != y->memory || x->memory == UNKNOWN_MEMORY)
        return false;
    const ir_location *p = ir_locate(an->program, x), *q = ir_locate(an->program, y);
    return p->axis_count == 1 && q->axis_count == 1 && p->offset_bytes == q->offset_bytes &&
           forms_differ_by_constant(p->axes->index, q->axes->index) &&
           p->axes->index->constant == q->axes->index->constant;
}

// In an index of the shape `n * (starts[...] + count)`, with a count that a loop carries: the load. Else
// NULL.
static const ir_node *segment_start(const analyzer *an, const ir_node *store) {
    const ir_location *at = ir_locate(an->program, store);
    if (store->op != IR_STORE || at->ndim != 1 || store->block->function != an->program->main) return NULL;
    const index_form *form = at->axes->index;
    if (form->count != 2 || form->terms[0].scale != form->terms[1].scale || form->terms[0].count != 1 ||
        form->terms[1].count != 1 || form->constant < 0 || form->constant >= form->terms[0].scale)
        return NULL;
    int side = form->terms[1].factors[0]->op == IR_LOAD;
    const ir_node *start = form->terms[side].factors[0], *count = form->terms[!side].factors[0];
    return start->op == IR_LOAD && count->op == IR_PARAM && !an->variations[ir_number(start)].from_writes
               ? start
               : NULL;
}

// Where each thread only appends to a segment whose start it reads from memory: that start. Else NULL.
static const ir_node *common_segment_start(const analyzer *an, const ir_list *accesses) {
    const ir_node *first = accesses->count ? segment_start(an, accesses->items[0]) : NULL;
    for (int i = 1; first && i < accesses->count; i++) {
        const ir_node *start = segment_start(an, accesses->items[i]);
        if (!start || !load_one_element(an, first, start)) return NULL;
    }
    return first;
}

// Whether two threads get the same index from memory is up to the program.
static separation with_loaded_indices(const analyzer *an, const ir_list *accesses, separation proven) {
    unsigned axes = find_shared_axes(an, accesses), tid_parts = 0;
    bool is_loaded = false;
    for (int axis = 0; axis < WEFT_MAX_DIMS; axis++) {
        if (!(axes & 1u << axis)) continue;
        const index_form *form = ir_locate(an->program, accesses->items[0])->axes[axis].index;
        for (const index_term *term = form->terms; term < form->terms + form->count; term++) {
            for (int i = 0; i < term->count; i++) {
                variation v = an->variations[ir_number(term->factors[i])];
                is_loaded |= v.from_memory;
                if (v.from_memory || has_thread_digit(an->separator, term->factors[i]))
                    tid_parts |= v.tid_parts;
            }
        }
    }
    const ir_node *start = is_loaded ? NULL : common_segment_start(an, accesses);
    if (start) tid_parts = an->variations[ir_number(start)].tid_parts;
    if (is_loaded || start) {
        for (int d = 0; d < WEFT_MAX_DIMS; d++) {
            if ((tid_parts >> 2 * d & 3) == 3) proven.along[d] = ir_bool(an->found->b, true);
        }
    }
    return proven;
}

// ---- Memories

static void analyze_memory(analyzer *an, int memory) {
    thread_analysis *found = an->found;
    const ir_list *accesses = &an->summary->by_memory[memory];
    separation proven = separate_threads(an->separator, accesses, ALL_DIMENSIONS);
    an->summary->facts->memories[memory].exclusive = accesses->count && all_are(&proven, true);
    found->apart[memory] = everywhere(found->b, true);
    if (all_are(&proven, true)) return;

    conflicts c = find_conflicts(an, accesses);
    if (c.involved.count < accesses->count)
        proven = separate_threads(an->separator, &c.involved, ALL_DIMENSIONS);
    found->apart[memory] = with_loaded_indices(an, &c.involved, proven);
    if (c.any) intersect(found->b, &found->unordered, &found->apart[memory]);
    if (!c.any && c.atomics_commute) return;
    intersect(found->b, &found->worlds, &proven);
    if (!ir_is_int(proven.along[0], true) && !an->summary->facts->memories[memory].is_by_list)
        found->world_list = UNKNOWN_MEMORY;
}

static bool are_indexed_alike(const analyzer *an, const ir_list *x, const ir_list *y, unsigned axes) {
    for (int axis = 0; axis < WEFT_MAX_DIMS; axis++) {
        if (!(axes & 1u << axis)) continue;
        const index_form *p = ir_locate(an->program, x->items[0])->axes[axis].index,
                         *q = ir_locate(an->program, y->items[0])->axes[axis].index;
        if (!forms_differ_by_constant(p, q)) return false;
    }
    return true;
}

// Memories are in one partition if threads would keep apart even if they were one memory.
static void find_partitions(const analyzer *an) {
    enum { FIRST_PARTITION = 1 }; // 0 is for none
    kernel_facts *facts = an->summary->facts;
    const ir_slot *slots = an->program->signature->slots.items;
    ir_list *members = NEW_ARRAY(an->arena, ir_list, facts->memory_count);
    for (uint32_t m = 0; m < facts->memory_count; m++) {
        const ir_list *own = &an->summary->by_memory[m];
        for (uint32_t first = 0; own->count && first <= m && !facts->memories[m].partition; first++) {
            if (first < m && (!members[first].count ||
                              slots[slot_of_memory((int)first)].type != slots[slot_of_memory((int)m)].type))
                continue;
            unsigned axes = find_shared_axes(an, own);
            if (first < m) axes &= find_shared_axes(an, &members[first]);
            if (!axes || (first < m && !are_indexed_alike(an, own, &members[first], axes))) continue;
            ir_list joined = {0};
            FOR_EACH(access, members[first]) PUSH(an->arena, joined, *access);
            FOR_EACH(access, *own) PUSH(an->arena, joined, *access);
            separation apart =
                with_loaded_indices(an, &joined, separate_threads(an->separator, &joined, axes));
            if (!all_are(&apart, true)) continue;
            members[first] = joined;
            facts->memories[m].partition = FIRST_PARTITION + first;
        }
    }
}

// An array that is absent has no address. A launch can tell that it would be used if it can follow the first
// thread to an access.
static ir_node *find_first_thread_access(launch_values *values, const ir_list *accesses) {
    enum { MOST_TRIED = 8 };
    ir_node *number = ir_int(values->b, WEFT_INT32, 0);
    const ir_block *previous = NULL;
    for (int i = 0, tried = 0; i < accesses->count && tried < MOST_TRIED; i++) {
        const ir_node *n = accesses->items[i];
        if (n->memory == UNKNOWN_MEMORY || ir_is_exposure(n) || n->block == previous) continue;
        previous = n->block;
        ir_node *reaches = launch_reaches(values, n->block);
        tried += reaches != NULL;
        if (reaches)
            number = ir_select(values->b, reaches, ir_int(values->b, WEFT_INT32, ir_label(n)), number);
    }
    return number;
}

// ---- Other effects

static void find_repeated_functions(analyzer *an) {
    int *call_counts = NEW_ARRAY(an->arena, int, an->program->functions.count);
    an->runs_once[an->program->main->id] = true;
    FOR_EACH(item, an->summary->nodes) {
        const ir_node *n = *item;
        if (n->op != IR_CALL) continue;
        int caller = n->block->function->id, callee = n->callee->id;
        an->runs_once[callee] = an->runs_once[caller] && !call_counts[callee]++;
        an->runs_in_loop[callee] |= an->runs_in_loop[caller] || ir_outermost_loop(n);
    }
}

// Whether a loop around the node, which looks at memory atomically, may go on until another thread has
// written.
static bool may_wait(const analyzer *an, const ir_node *n) {
    for (const ir_node *loop = ir_enclosing_loop(n->block); loop; loop = ir_enclosing_loop(loop->block)) {
        if (an->variations[ir_number(loop)].from_writes && !ir_loop_counter(loop, &(ir_node *){NULL}))
            return true;
    }
    return false;
}

// Whether the kernel also loads what `write` may store into an object.
static bool is_read_back(const analyzer *an, const ir_node *write) {
    FOR_EACH(item, an->summary->accesses) {
        const ir_node *n = *item;
        bool is_elsewhere = n->block->function == write->block->function &&
                            ir_address_root(ir_address(n)) != ir_address_root(ir_address(write));
        if (n->op == IR_LOAD && n->type == write->type && ir_is_in_object(n) && !is_elsewhere) return true;
    }
    return false;
}

// What only running one thread at a time keeps in order: a failure ends the launch, and a loop around an
// exchange may be waiting for a lock.
static bool needs_one_thread(const analyzer *an, const ir_node *n) {
    if (n->op == IR_ATOMIC_CAS || n->op == IR_ATOMIC_EXCH)
        return ir_outermost_loop(n) || an->runs_in_loop[n->block->function->id];
    if (n->op == IR_EXPOSE_READ) return n->memory == UNKNOWN_MEMORY && !ir_is_internal(n);
    if (n->op == IR_EXPOSE_WRITE) return !ir_is_internal(n);
    return n->op == IR_FAIL || (n->op == IR_NATIVE && (n->flags & FLAG_STATEFUL)) ||
           (n->op == IR_STORE && ir_is_in_object(n) && is_read_back(an, n));
}

static void analyze_effects(const analyzer *an) {
    thread_analysis *found = an->found;
    const kernel_facts *facts = an->summary->facts;
    found->is_ordered = facts->prints;
    // An unknown address may be that of any array.
    bool writes = facts->writes_unknown || (facts->reads_unknown && an->program->main->summary.written_slots);
    if (writes) forget_worlds(found);
    FOR_EACH(item, an->summary->nodes) {
        const ir_node *n = *item;
        if (needs_one_thread(an, n)) {
            override_order(found, true);
            return;
        }
        bool looks = n->op == IR_CALL ? n->callee->summary.has_atomics
                                      : ir_is_atomic(n) && an->summary->uses[ir_number(n)];
        found->waits |= looks && may_wait(an, n);
    }
}

thread_analysis *analyze_threads(arena *a, arena *lasting, const access_summary *summary, bool may_overlap) {
    const ir_program *program = summary->program;
    int memory_count = ir_memory_count(program);
    ir_builder *b = ir_begin_function(ir_program_like(lasting, program));
    thread_analysis *found = NEW(lasting, thread_analysis);
    *found = (thread_analysis){.b = b,
                               .tid_rank = program->tid_rank,
                               .unordered = everywhere(b, true),
                               .worlds = everywhere(b, true),
                               .world_list = find_world_slices(a, summary),
                               .apart = NEW_ARRAY(lasting, separation, memory_count),
                               .first_thread_access = NEW_ARRAY(lasting, ir_node *, memory_count)};
    analyzer an = {.arena = a,
                   .program = program,
                   .summary = summary,
                   .variations = analyze_variation(a, program),
                   .separator = separator_new(a, program, b),
                   .runs_once = NEW_ARRAY(a, bool, program->functions.count),
                   .runs_in_loop = NEW_ARRAY(a, bool, program->functions.count),
                   .found = found};
    find_repeated_functions(&an);
    launch_values first_thread = launch_values_of(a, program, b, true);
    for (int m = 0; m < memory_count; m++) {
        analyze_memory(&an, m);
        if (!summary->facts->memories[m].always_accessed)
            found->first_thread_access[m] = find_first_thread_access(&first_thread, &summary->by_memory[m]);
    }
    if (may_overlap) find_partitions(&an);
    analyze_effects(&an);
    return found;
}

void override_order(thread_analysis *threads, bool ordered) {
    threads->is_ordered = ordered;
    threads->world_list = UNKNOWN_MEMORY;
    threads->unordered = threads->worlds = everywhere(threads->b, !ordered);
}

void order_within_worlds(thread_analysis *threads) { threads->unordered = threads->worlds; }

void order_within_slices(thread_analysis *threads, bool by_world, bool by_list) {
    thread_analysis before = *threads;
    override_order(threads, true);
    if (by_world) threads->worlds.along[0] = before.worlds.along[0];
    if (by_list) threads->world_list = before.world_list;
}

void order_only_in_memory(thread_analysis *threads) { threads->is_ordered = false; }

void order_unless_apart(thread_analysis *threads, int memory) {
    intersect(threads->b, &threads->unordered, &threads->apart[memory]);
}

bool threads_are_ordered(const thread_analysis *threads) { return threads->is_ordered; }

void forget_worlds(thread_analysis *threads) {
    threads->worlds = everywhere(threads->b, false);
    threads->world_list = UNKNOWN_MEMORY;
}

bool threads_may_keep_apart(const thread_analysis *threads, int memory) {
    return memory != UNKNOWN_MEMORY && !any_is(&threads->apart[memory], false);
}

// ---- Facts

static ir_node *as_bits(ir_builder *b, const separation *s) {
    ir_node *zero = ir_int(b, WEFT_INT32, 0), *bits = zero;
    for (int d = WEFT_MAX_DIMS - 1; d >= 0; d--)
        bits = ir_binary(b, IR_OR, ir_select(b, s->along[d], ir_int(b, WEFT_INT32, 1 << d), zero), bits);
    return bits;
}

typedef enum risk { NEVER_MIXES, MAY_MIX, ALWAYS_MIXES } risk;

static risk risk_of(const separation *apart) {
    if (any_is(apart, false)) return ALWAYS_MIXES;
    return all_are(apart, true) ? NEVER_MIXES : MAY_MIX;
}

// An error names the load that is likeliest to be at fault.
static separation find_unmixed(const thread_analysis *threads, const ir_list *shared_loads,
                               uint32_t *out_load) {
    separation unmixed = everywhere(threads->b, true), none = everywhere(threads->b, false);
    risk worst = NEVER_MIXES;
    FOR_EACH(load, *shared_loads) {
        const separation *apart =
            (*load)->memory == UNKNOWN_MEMORY ? &none : &threads->apart[(*load)->memory];
        intersect(threads->b, &unmixed, apart);
        if (risk_of(apart) < worst) continue;
        worst = risk_of(apart);
        *out_load = ir_label(*load);
    }
    return unmixed;
}

kernel_facts *add_thread_facts(thread_analysis *threads, const kernel_facts *facts,
                               const ir_list *shared_loads) {
    ir_builder *b = threads->b;
    uint32_t shared_load = 0;
    separation unmixed =
        shared_loads ? find_unmixed(threads, shared_loads, &shared_load) : everywhere(b, true);
    ir_node *sets[] = {as_bits(b, &threads->unordered), as_bits(b, &threads->worlds), as_bits(b, &unmixed)};
    step_list *steps = step_list_new(b);
    thread_facts answers = {.unordered = step_list_add(steps, sets[0])};
    answers.unmixed = step_list_add(steps, sets[2]);
    answers.worlds = step_list_add(steps, sets[1]);
    answers.step_count = (uint16_t)steps->count;
    uint16_t *accesses = NEW_ARRAY(b->arena, uint16_t, facts->memory_count);
    if (!shared_loads) {
        for (uint32_t m = 0; m < facts->memory_count; m++) {
            if (threads->first_thread_access[m])
                accesses[m] = step_list_add(steps, threads->first_thread_access[m]);
        }
    }

    kernel_facts *whole =
        arena_alloc(b->arena, kernel_facts_bytes(facts->memory_count, (uint32_t)steps->count));
    memcpy(whole, facts, kernel_facts_bytes(facts->memory_count, 0));
    memcpy(kernel_facts_steps(whole), steps->steps, (size_t)steps->count * sizeof(launch_step));
    for (uint32_t m = 0; m < facts->memory_count; m++) whole->memories[m].first_thread_access = accesses[m];
    if (shared_loads) {
        for (int i = 0; i < shared_loads->count; i++) {
            int m = shared_loads->items[i]->memory;
            if (m != UNKNOWN_MEMORY) whole->memories[m].may_mix = !all_are(&threads->apart[m], true);
            whole->mixes_unknown |= m == UNKNOWN_MEMORY;
        }
    }
    whole->step_count = (uint32_t)steps->count;
    whole->threads = answers;
    whole->shared_load = shared_load;
    whole->ordered = threads->is_ordered;
    whole->is_likely_ordered = threads->is_ordered || any_is(&threads->unordered, false);
    whole->forbids_lanes = threads->waits || (whole->is_likely_ordered &&
                                              ir_is_int(threads->worlds.along[threads->tid_rank - 1], 0));
    // A derivative or a kernel with a log has accesses that the analysis has not seen. Reading a list pays
    // only for long threads.
    bool has_list = threads->world_list != UNKNOWN_MEMORY && !shared_loads && !facts->log_rows &&
                    !facts->log_has_loops && !threads->waits && facts->has_loops;
    whole->world_list = has_list ? (uint32_t)threads->world_list + 1 : 0;
    // For a kernel without tiles, a list is likely to name each world many times.
    bool has_worlds = !ir_is_int(threads->worlds.along[0], 0) || (has_list && facts->block_dim);
    whole->forbids_world_lanes = threads->waits || (whole->is_likely_ordered && !has_worlds);
    whole->waits = threads->waits;
    return whole;
}
