// Access analysis: how a kernel reads and writes each memory, and whether the order of its threads would
// show.
#include "compiler/passes/passes.h"

enum { ASSUMED_TRIPS = 16, MOST_WEIGHT = 1 << 16 };

// The indices of an access, one for each dimension of the argument that it reaches.
typedef struct index_chain {
    ir_node *steps[WEFT_MAX_DIMS]; // NULL where the dimension is reached through a slice
} index_chain;

static index_chain chain_of(const ir_node *access) {
    index_chain chain = {0};
    int step_counts[WEFT_MAX_DIMS] = {0};
    for (ir_node *step = access->args[0]; step->op == IR_INDEX; step = step->args[0]) {
        const ir_node *stride = step->args[3];
        if (ir_is_const(stride)) continue; // picks a component
        while (stride->op == IR_MUL) stride = stride->args[0];
        if (stride->op != IR_STRIDE) return (index_chain){0};
        uint64_t d = stride->imm % WEFT_MAX_DIMS;
        chain.steps[d] = step_counts[d]++ || stride != step->args[3] ? NULL : step;
    }
    return chain;
}

// An index of the form `scale * base + offset`.
typedef struct linear_index {
    ir_node *base;
    int64_t scale, offset;
} linear_index;

static linear_index linear_form(const ir_node *step) {
    linear_index form = {.scale = 1};
    form.offset = ir_split_constant(step->args[1], &form.base);
    if (form.base && form.base->op == IR_MUL && ir_is_const(form.base->args[1]) &&
        (int64_t)form.base->args[1]->imm > 0) {
        form.scale = (int64_t)form.base->args[1]->imm;
        form.base = form.base->args[0];
    }
    return form;
}

// What all accesses to a memory have in common along one dimension.
typedef struct shared_index {
    linear_index first;
    int64_t least, most;
    bool differs, wraps;
} shared_index;

typedef struct memory_notes {
    shared_index dims[WEFT_MAX_DIMS];
    int access_count;
    bool stores_differ; // threads may store different values
} memory_notes;

static void note_indices(memory_notes *notes, memory_facts *facts, const ir_node *access) {
    bool is_known = access->memory != UNKNOWN_MEMORY;
    is_known &= !ir_is_exposure(access);
    index_chain chain = is_known ? chain_of(access) : (index_chain){0};
    if (is_known && access->block->depth == 0 && !facts->always_accessed)
        facts->always_accessed = (uint32_t)access->id + 1;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        shared_index *dim = &notes->dims[d];
        linear_index form = chain.steps[d] ? linear_form(chain.steps[d]) : (linear_index){0};
        if (!notes->access_count)
            *dim = (shared_index){.first = form, .least = form.offset, .most = form.offset};
        dim->differs |= !form.base || form.base != dim->first.base || form.scale != dim->first.scale;
        dim->wraps |= chain.steps[d] && chain.steps[d]->imm;
        dim->least = min_i64(dim->least, form.offset);
        dim->most = max_i64(dim->most, form.offset);

        bool is_sure = access->block->depth == 0 && form.base && form.base->op == IR_TID;
        if (is_sure && (facts->reach[d].tid < 0 || form.scale > facts->reach[d].scale ||
                        form.offset > facts->reach[d].offset)) {
            facts->reach[d].tid = (int32_t)form.base->imm;
            facts->reach[d].access = (uint32_t)access->id + 1;
            facts->reach[d].scale = (int32_t)form.scale;
            facts->reach[d].offset = (int32_t)form.offset;
        }
    }
    notes->access_count++;
}

// Threads keep to their own elements if the indices that all accesses share tell every two threads apart.
static void find_partition(memory_facts *facts, const memory_notes *notes, const variation *variations,
                           int tid_rank) {
    unsigned everyone = (1u << 2 * tid_rank) - 1, seeming = 0, proven = 0;
    uint64_t hash = 0;
    for (int d = 0; d < WEFT_MAX_DIMS && notes->access_count; d++) {
        const shared_index *dim = &notes->dims[d];
        if (dim->differs || dim->most - dim->least >= dim->first.scale ||
            !variations[dim->first.base->id].tells)
            continue;
        seeming |= variations[dim->first.base->id].tells;
        if (dim->first.base->op == IR_TID && !dim->wraps) proven |= variations[dim->first.base->id].tells;
        hash = hash_mix(hash_mix(hash_mix(hash, (uint64_t)dim->first.base->id * WEFT_MAX_DIMS + (uint64_t)d),
                                 (uint64_t)dim->first.scale),
                        (uint64_t)dim->least);
    }
    facts->partition = (seeming & everyone) == everyone ? (uint32_t)hash | 1 : 0;
    facts->exclusive = proven == everyone;
}

static uint32_t weight_of(const ir_node *n) {
    uint32_t weight = 1;
    for (const ir_block *block = n->block; block && weight < MOST_WEIGHT; block = block->parent)
        weight *= block->is_loop ? ASSUMED_TRIPS : 1;
    return weight;
}

const ir_node *outermost_loop(const ir_node *n) {
    const ir_node *loop = NULL;
    for (const ir_block *block = n->block; block; block = block->parent)
        loop = block->is_loop ? block->owner : loop;
    return loop;
}

static void note_effect(memory_facts *facts, const ir_node *access, const uint32_t *order, bool result_used) {
    bool is_sum = (access->op == IR_ATOMIC_ADD && !result_used && !scalar_is_half(access->type)) ||
                  access->op == IR_SUM;
    bool is_first = !facts->read && !facts->stored && !facts->updated;
    facts->only_sums = is_sum && (is_first || (facts->only_sums && facts->sum_type == access->type));
    facts->sum_type = (uint8_t)access->type;
    facts->assumed |= access->memory % 2 == 1 && (access->flags & FLAG_IN_RULE);
    if (access->op == IR_LOAD || ir_is_exposure(access)) {
        facts->read = true;
        if (access->flags & (FLAG_LATE | FLAG_IN_RULE))
            facts->read_late = true;
        else
            facts->last_read =
                (uint32_t)max_i64(facts->last_read, access->order ? access->order : order[access->id]);
    }
    if (!ir_is_write(access)) return;
    bool is_plain = access->op == IR_STORE || access->op == IR_EXPOSE_WRITE;
    facts->stored |= is_plain;
    facts->updated |= !is_plain;
    bool is_put_off = is_sum && access->args[0]->invariant;
    if (!is_plain && !is_put_off) facts->update_count += weight_of(access);
    const ir_node *loop = outermost_loop(access);
    if (!facts->first_write) facts->first_write = order[(loop ? loop : access)->id];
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
static bool *find_escapes(arena *a, const ir_program *program, const ir_list *nodes, bool *out_stack) {
    bool *escapes = NEW_ARRAY(a, bool, ir_memory_count(program));
    const int *uses = count_escapes(a, program->main, nodes);
    FOR_EACH(node, *nodes) {
        const ir_node *root = ir_address_root(*node);
        if (uses[(*node)->id] && root->op == IR_MEMORY) escapes[root->imm] = true;
        *out_stack |= uses[(*node)->id] && root->op == IR_STACK;
    }
    return escapes;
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

// Follows each id back through choices, branches and loops.
static void find_object_uses(arena *a, const ir_function *function, const ir_list *nodes,
                             kernel_facts *facts) {
    const ir_node **seen_for = NEW_ARRAY(a, const ir_node *, function->node_count);
    ir_list work = {0};
    FOR_EACH(use, *nodes) {
        if ((*use)->op == IR_OBJECT) PUSH(a, work, (*use)->args[0]);
        while (work.count) {
            const ir_node *n = work.items[--work.count];
            const ir_node *owner = n->op == IR_PARAM ? n->block->owner : n->op == IR_RESULT ? n->owner : NULL;
            if (seen_for[n->id] == *use || ir_is_int(n, 0)) continue;
            seen_for[n->id] = *use;
            if (n->op == IR_SELECT) {
                PUSH(a, work, n->args[1]);
                PUSH(a, work, n->args[2]);
            } else if (owner && owner->blocks[0]) {
                PUSH(a, work, owner->blocks[0]->yields.items[n->imm]);
                PUSH(a, work,
                     owner->blocks[1] ? owner->blocks[1]->yields.items[n->imm] : owner->args[n->imm]);
            } else if (n->op != IR_FIELD) { // an object lists the arrays of those whose ids it has
                note_object_use(facts, (*use)->args[1]->imm, n->op == IR_ARG ? n->imm : 0);
            }
        }
    }
}

// Whether the kernel also loads what `write` may store into an object.
static bool is_read_back(const ir_list *nodes, const ir_node *write) {
    FOR_EACH(n, *nodes) {
        if ((*n)->op == IR_LOAD && (*n)->type == write->type &&
            ir_address_root((*n)->args[0]) == ir_address_root(write->args[0]))
            return true;
    }
    return false;
}

static uint64_t function_cost(arena *a, const ir_function *function, const uint64_t *costs,
                              kernel_facts *facts) {
    uint64_t cost = 0;
    ir_list nodes = ir_flatten(a, function);
    FOR_EACH(node, nodes) {
        const ir_node *n = *node;
        if (!n->invariant)
            cost += weight_of(n) * (n->op == IR_CALL ? costs[n->callee->id] : (uint64_t)ir_ops[n->op].cost);
        facts->prints |= n->op == IR_PRINT;
        facts->can_fail |= n->op == IR_FAIL;
        facts->can_refuse |= n->op == IR_REFUSE;
        facts->ordered |= n->op == IR_PRINT || n->op == IR_FAIL || n->op == IR_NATIVE;
        facts->has_loops |= n->op == IR_LOOP;
        // A loop around an exchange may be waiting for a lock that another lane holds.
        facts->ordered |= (n->op == IR_ATOMIC_CAS || n->op == IR_ATOMIC_EXCH) && outermost_loop(n);
    }
    return cost < INT32_MAX ? cost : INT32_MAX;
}

access_summary analyze_access(arena *a, const ir_program *program) {
    int memory_count = ir_memory_count(program);
    access_summary summary = {.facts = arena_alloc(a, kernel_facts_bytes((uint32_t)memory_count)),
                              .order = NEW_ARRAY(a, uint32_t, program->main->node_count)};
    kernel_facts *facts = summary.facts;
    facts->memory_count = (uint32_t)memory_count;
    uint64_t *costs = NEW_ARRAY(a, uint64_t, program->functions.count);
    FOR_EACH(function, program->functions) costs[(*function)->id] = function_cost(a, *function, costs, facts);
    facts->cost = (uint32_t)costs[program->main->id] + 1;
    for (int m = 0; m < memory_count; m++) {
        for (int d = 0; d < WEFT_MAX_DIMS; d++) facts->memories[m].reach[d].tid = -1;
    }

    ir_list nodes = ir_flatten(a, program->main);
    const variation *variations = analyze_variation(program, program->main);
    const int *uses = ir_count_uses(a, program->main);
    const bool *escapes = find_escapes(a, program, &nodes, &summary.stack_escapes);
    memory_notes *notes = NEW_ARRAY(a, memory_notes, memory_count);
    if (program->uses[IR_OBJECT]) find_object_uses(a, program->main, &nodes, facts);
    for (int i = 0; i < nodes.count; i++) {
        ir_node *n = nodes.items[i];
        summary.order[n->id] = (uint32_t)i + 1;
        if (!ir_is_access(n) || ir_is_on_stack(n)) continue;
        if (n->flags & FLAG_ALONE) facts->needs_one_thread = (uint32_t)n->id + 1;
        PUSH(a, summary.accesses, n);
        bool is_unknown = n->memory == UNKNOWN_MEMORY;
        if (n->op == IR_LOAD && ir_is_in_object(n)) continue;
        facts->ordered |= n->op == IR_STORE && ir_is_in_object(n) && is_read_back(&nodes, n);
        facts->reads_unknown |= is_unknown && (n->op == IR_LOAD || ir_is_exposure(n));
        facts->writes_unknown |= is_unknown && ir_is_write(n);
        for (int m = is_unknown ? 0 : n->memory; m < (is_unknown ? memory_count : n->memory + 1); m++) {
            if (is_unknown && !escapes[m]) continue;
            note_effect(&facts->memories[m], n, summary.order, is_unknown || uses[n->id]);
            note_indices(&notes[m], &facts->memories[m], n);
            notes[m].stores_differ |= n->op == IR_STORE && variations[n->args[2]->id].differs;
        }
    }
    for (int m = 0; m < memory_count; m++) {
        memory_facts *memory = &facts->memories[m];
        facts->assumes_gradients |= memory->assumed;
        find_partition(memory, &notes[m], variations, program->tid_rank);
        bool conflicts = memory->stored ? memory->read || memory->updated || notes[m].stores_differ
                                        : memory->read && memory->updated;
        facts->ordered |= conflicts && !memory->partition;
    }
    return summary;
}
