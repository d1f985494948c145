// Access analysis: how a kernel and the functions that it calls read and write each memory.
//
//     %1 = load a[tid + 1]        a: read, by every thread, as far as the last thread index plus 1
//     atomic_add b[0], %1         b: updated, and only by sums
#include "compiler/ir/dependence.h"
#include "compiler/ir/tiles.h"
#include "compiler/passes/passes.h"

enum { ASSUMED_TRIPS = 16, MOST_WEIGHT = 1 << 16, MOST_CHOICES = 64 };

// What every thread is sure to reach.
static void note_reach(const ir_program *program, memory_facts *facts, const ir_node *access) {
    if (access->memory == UNKNOWN_MEMORY || ir_is_exposure(access) || access->block != program->main->body)
        return;
    uint32_t number = ir_label(access);
    if (!facts->always_accessed) facts->always_accessed = number;
    const ir_location *at = ir_locate(program, access);
    for (int d = 0; d < at->ndim; d++) {
        const index_form *index = at->axes[d].index;
        const index_term *term = index->terms;
        if (index->count != 1 || term->count != 1 || term->factors[0]->op != IR_TID || term->scale < 0 ||
            term->scale > INT32_MAX || llabs(index->constant) > INT32_MAX)
            continue;
        if (facts->reach[d].tid >= 0 && term->scale <= facts->reach[d].scale &&
            index->constant <= facts->reach[d].offset)
            continue;
        facts->reach[d].tid = (int32_t)term->factors[0]->dimension;
        facts->reach[d].access = number;
        facts->reach[d].scale = (int32_t)term->scale;
        facts->reach[d].offset = (int32_t)index->constant;
    }
}

static uint32_t trips_of(const ir_block *block) {
    if (block->is_each) return (uint32_t)shape_size(&block->owner->details->shape);
    return block->is_loop ? ASSUMED_TRIPS : 1;
}

// An estimate of how often the node runs in one call of its function.
static uint32_t weight_of(const ir_node *n) {
    uint64_t weight = 1;
    for (const ir_block *block = n->block; block; block = block->parent) {
        weight *= trips_of(block);
        if (weight >= MOST_WEIGHT) return MOST_WEIGHT;
    }
    return (uint32_t)weight;
}

static void note_effect(memory_facts *facts, const ir_node *access, access_time time, bool result_used) {
    bool is_sum = (access->op == IR_ATOMIC_ADD && !result_used && !scalar_is_half(access->type)) ||
                  access->op == IR_SUM;
    bool is_first = !facts->read && !facts->stored && !facts->updated;
    facts->only_sums = is_sum && (is_first || (facts->only_sums && facts->sum_type == access->type));
    facts->sum_type = (uint8_t)access->type;
    facts->assumed |= access->memory != UNKNOWN_MEMORY && is_gradient_memory(access->memory) &&
                      (access->flags & FLAG_IN_RULE);
    if (access->op == IR_LOAD || ir_is_exposure(access)) {
        facts->read = true;
        facts->load_count = (uint32_t)min_i64((int64_t)facts->load_count + weight_of(access), INT32_MAX);
        if (access->flags & (FLAG_LATE | FLAG_IN_RULE))
            facts->read_late = true;
        else
            facts->last_read =
                (uint32_t)max_i64(facts->last_read, access->order ? access->order : time.place);
    }
    if (!ir_is_write(access)) return;
    bool is_plain = access->op == IR_STORE || access->op == IR_EXPOSE_WRITE;
    facts->stored |= is_plain;
    facts->updated |= !is_plain;
    bool is_put_off = is_sum && ir_address(access)->invariant;
    if (!is_plain && !is_put_off) facts->update_count += weight_of(access);
    if (!facts->first_write || time.earliest < facts->first_write) facts->first_write = time.earliest;
}

int *count_escapes(arena *a, const ir_function *function, const ir_list *nodes) {
    int *uses = ir_count_uses(a, function);
    FOR_EACH(node, *nodes) {
        const ir_node *n = *node;
        if (ir_is_access(n) || n->op == IR_INDEX || ir_class_of(n) == CLASS_COMPARE) uses[n->args[0]->id]--;
        if (ir_class_of(n) == CLASS_COMPARE) uses[n->args[1]->id]--;
    }
    return uses;
}

// An array whose address goes anywhere but into an access may be what an unknown address points to.
static void find_escapes(arena *a, const ir_function *function, bool *escapes, bool *out_stack) {
    ir_list nodes = ir_flatten(a, function);
    const int *uses = count_escapes(a, function, &nodes);
    FOR_EACH(node, nodes) {
        const ir_node *root = ir_address_root(*node);
        if (uses[(*node)->id] && root->op == IR_MEMORY) escapes[root->memory_number] = true;
        *out_stack |= uses[(*node)->id] && root->op == IR_STACK;
    }
}

// The last places are kept for ids that a launch cannot see, which an argument that finds no room counts as.
static void note_object_use(kernel_facts *facts, uint64_t tag, uint64_t offset_bytes) {
    enum { KEPT = 16 };
    for (uint32_t i = 0; i < facts->object_use_count; i++) {
        if (facts->object_uses[i].tag == tag && facts->object_uses[i].offset_bytes == offset_bytes) return;
    }
    if (offset_bytes && facts->object_use_count >= MOST_OBJECT_USES - KEPT)
        note_object_use(facts, tag, 0);
    else if (facts->object_use_count < MOST_OBJECT_USES)
        facts->object_uses[facts->object_use_count++] = (object_use){tag, (uint32_t)offset_bytes};
}

// Adds the values that a choice, a branch, a loop or a call passes on as `n`. False if it is made otherwise.
static bool add_origins(arena *a, const ir_list *calls, const ir_node *n, ir_list *out) {
    if (n->op == IR_SELECT) {
        PUSH(a, *out, n->args[1]);
        PUSH(a, *out, n->args[2]);
        return true;
    }
    if (n->op != IR_PARAM && n->op != IR_RESULT) return false;
    const ir_node *owner = n->op == IR_PARAM ? n->block->owner : n->owner;
    if (!owner) {
        FOR_EACH(call, calls[n->block->function->id]) PUSH(a, *out, ir_passed(*call, n));
    } else if (owner->op == IR_CALL) {
        PUSH(a, *out, ir_yielded(owner->callee->body, n));
    } else if (owner->op == IR_IF) {
        PUSH(a, *out, ir_yielded(owner->then_block, n));
        PUSH(a, *out, ir_yielded(owner->else_block, n));
    } else if (owner->op == IR_LOOP) {
        PUSH(a, *out, ir_yielded(owner->body, n));
        PUSH(a, *out, ir_passed(owner, n));
    } else {
        return false;
    }
    return true;
}

// Follows each id back to where it comes from.
static void find_object_uses(arena *a, const access_summary *summary) {
    const ir_node **seen_for = NEW_ARRAY(a, const ir_node *, summary->program->node_count);
    const ir_list *calls = ir_find_calls(a, summary->program);
    ir_list work = {0};
    FOR_EACH(use, summary->nodes) {
        if ((*use)->op == IR_OBJECT) PUSH(a, work, (*use)->args[0]);
        while (work.count) {
            const ir_node *n = work.items[--work.count];
            if (seen_for[ir_number(n)] == *use || ir_is_int(n, 0)) continue;
            seen_for[ir_number(n)] = *use;
            // An object lists the arrays of those whose ids it has in its fields.
            if (add_origins(a, calls, n, &work) || n->op == IR_FIELD) continue;
            note_object_use(summary->facts, (*use)->args[1]->bits, n->op == IR_ARG ? n->offset_bytes : 0);
        }
    }
}

// ---- The whole kernel

// `costs` are those of the functions.
static int64_t cost_of(const ir_node *n, const int64_t *costs) {
    if (n->op == IR_PRODUCT) return shape_size(&n->details->shape) / 8;
    if (n->invariant || n->block->function->is_rare || ir_is_seldom_run(n->block)) return 0;
    return n->op == IR_CALL ? costs[n->callee->id] : ir_ops[n->op].cost;
}

static void note_operations(arena *a, const access_summary *summary) {
    kernel_facts *facts = summary->facts;
    int64_t *costs = NEW_ARRAY(a, int64_t, summary->program->functions.count);
    facts->has_only_plain_snippets = true;
    for (int i = summary->nodes.count - 1; i >= 0; i--) {
        const ir_node *n = summary->nodes.items[i];
        int64_t *cost = &costs[n->block->function->id];
        *cost = min_i64(*cost + weight_of(n) * cost_of(n, costs), INT32_MAX);
        facts->prints |= n->op == IR_PRINT;
        facts->can_fail |= n->op == IR_FAIL;
        facts->waits_in_snippet |= n->op == IR_NATIVE && strstr(n->text, "WP_TILE_SYNC");
        facts->can_refuse |= n->op == IR_REFUSE;
        facts->has_loops |= n->op == IR_LOOP;
        facts->has_snippets |= n->op == IR_NATIVE;
        facts->has_only_plain_snippets &= n->op != IR_NATIVE || !(n->flags & FLAG_STATEFUL);
        facts->has_local_arrays |= n->op == IR_STACK || n->op == IR_LOCAL;
    }
    facts->cost = (uint32_t)costs[summary->program->main->id] + 1;
}

static uint32_t find_block_times(const ir_block *block, access_time *times, uint32_t place) {
    FOR_EACH(item, block->nodes) {
        access_time *time = &times[ir_number(*item)];
        time->place = time->earliest = ++place;
        for (int i = 0; i < ir_block_count((*item)); i++)
            place = find_block_times((*item)->blocks[i], times, place);
        time->latest = place;
    }
    return place;
}

static access_time *find_times(arena *a, const access_summary *summary) {
    const ir_program *program = summary->program;
    access_time *times = NEW_ARRAY(a, access_time, program->node_count),
                *of_functions = NEW_ARRAY(a, access_time, program->functions.count);
    find_block_times(program->main->body, times, 0);
    FOR_EACH(item, summary->nodes) {
        const ir_node *n = *item;
        if (n->op != IR_CALL && !ir_is_access(n)) continue;
        access_time *time = &times[ir_number(n)];
        const ir_node *loop = ir_outermost_loop(n);
        if (n->block->function != program->main)
            *time = of_functions[n->block->function->id];
        else if (loop)
            *time =
                (access_time){time->place, times[ir_number(loop)].earliest, times[ir_number(loop)].latest};
        if (n->op != IR_CALL) continue;
        access_time *inner = &of_functions[n->callee->id];
        *inner = (access_time){(uint32_t)max_i64(inner->place, time->place),
                               (uint32_t)min_i64(inner->place ? inner->earliest : UINT32_MAX, time->earliest),
                               (uint32_t)max_i64(inner->latest, time->latest)};
    }
    return times;
}

// Whether an address is chosen among arguments or local arrays. The search gives up after so many `choices`,
// as it does round a loop that slices an array.
static bool is_chosen_among_arguments(const ir_node *address, int *choices) {
    const ir_node *n = ir_address_root(address);
    if (n->op == IR_MEMORY || n->op == IR_STACK) return true;
    if (--*choices < 0) return false;
    if (n->op == IR_SELECT)
        return is_chosen_among_arguments(n->args[1], choices) &&
               is_chosen_among_arguments(n->args[2], choices);
    const ir_node *branch = ir_branch_of(n);
    return branch && is_chosen_among_arguments(ir_yielded(branch->then_block, n), choices) &&
           is_chosen_among_arguments(ir_yielded(branch->else_block, n), choices);
}

static void note_access(arena *a, access_summary *summary, ir_node *n, const bool *escapes, bool is_used) {
    kernel_facts *facts = summary->facts;
    PUSH(a, summary->accesses, n);
    if (n->op == IR_LOAD && ir_is_in_object(n)) return;
    bool is_unknown = n->memory == UNKNOWN_MEMORY;
    facts->reads_unknown |= is_unknown && (n->op == IR_LOAD || ir_is_exposure(n));
    facts->writes_unknown |= is_unknown && ir_is_write(n);
    facts->adds_unknown |= is_unknown && (n->op == IR_ATOMIC_ADD || n->op == IR_EXPOSE_WRITE);
    facts->replaces_unknown |= is_unknown && ir_is_write(n) && n->op != IR_ATOMIC_ADD;
    if (is_unknown && ir_is_write(n) && !facts->writes_elsewhere)
        facts->writes_elsewhere = !is_chosen_among_arguments(ir_address(n), &(int){MOST_CHOICES});
    for (int m = is_unknown ? 0 : n->memory; m < (is_unknown ? (int)facts->memory_count : n->memory + 1);
         m++) {
        if (is_unknown && !escapes[m]) continue;
        PUSH(a, summary->by_memory[m], n);
        note_effect(&facts->memories[m], n, summary->times[ir_number(n)], is_unknown || is_used);
        note_reach(summary->program, &facts->memories[m], n);
        facts->assumes_gradients |= facts->memories[m].assumed;
    }
}

access_summary analyze_access(arena *a, const ir_program *program) {
    uint32_t memory_count = (uint32_t)ir_memory_count(program);
    access_summary summary = {.program = program,
                              .facts = arena_alloc(a, kernel_facts_bytes(memory_count, 0)),
                              .nodes = ir_flatten_program(a, program),
                              .by_memory = NEW_ARRAY(a, ir_list, memory_count)};
    summary.times = find_times(a, &summary);
    summary.facts->memory_count = memory_count;
    summary.facts->block_dim = (uint32_t)program->block_dim;
    for (uint32_t m = 0; m < memory_count; m++) {
        for (int d = 0; d < WEFT_MAX_DIMS; d++) summary.facts->memories[m].reach[d].tid = -1;
    }
    note_operations(a, &summary);
    if (program->uses[IR_OBJECT]) find_object_uses(a, &summary);

    bool *escapes = NEW_ARRAY(a, bool, memory_count);
    summary.uses = NEW_ARRAY(a, int, program->node_count);
    FOR_EACH(function, program->functions) {
        find_escapes(a, *function, escapes, &summary.stack_escapes);
        memcpy(summary.uses + (*function)->first_number, ir_count_uses(a, *function),
               (size_t)(*function)->node_count * sizeof(int));
    }
    FOR_EACH(n, summary.nodes) {
        if (ir_is_access(*n) && !ir_is_internal(*n))
            note_access(a, &summary, *n, escapes, summary.uses[ir_number(*n)]);
    }
    return summary;
}
