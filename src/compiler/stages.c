// Gives each pass what it needs to know of the form, and works out the facts.
#include "compiler/stages.h"

#include "compiler/passes/log.h"
#include "compiler/passes/tiles/passes.h"

// The other device's code goes first, so that it does not count toward the size of a function.
ir_program *stage_inline(pipeline *p) {
    const ir_program *program = p->program;
    if (program->uses[IR_ON_GPU]) program = pass_choose_device(p->arena, program, p->form->target.is_gpu);
    return pass_inline(p->arena, program);
}

ir_program *stage_inline_small(pipeline *p) { return pass_inline_small(p->arena, p->program); }
ir_program *stage_bind(pipeline *p) { return pass_bind(p->arena, p->program); }
ir_program *stage_promote(pipeline *p) { return pass_promote(p->arena, p->program, PROMOTE_SMALL); }
ir_program *stage_inline_impure(pipeline *p) { return pass_inline_impure(p->arena, p->program); }
ir_program *stage_drop_wraps(pipeline *p) { return pass_drop_wraps(p->arena, p->program); }
ir_program *stage_drop_idle_watches(pipeline *p) { return pass_drop_idle_watches(p->arena, p->program); }
ir_program *stage_verify_floats(pipeline *p) { return pass_verify_floats(p->arena, p->program); }

ir_program *stage_resolve_tags(pipeline *p) {
    p->may_perturb = true;
    return pass_resolve_tags(p->arena, p->program, is_derivative(p), &p->factors);
}

ir_program *stage_round(pipeline *p) {
    return pass_round(p->arena, p->program, p->form->target.has_fma && !p->options->disable_fusion);
}

ir_program *stage_merge_slots(pipeline *p) {
    return pass_merge_slots(p->arena, p->program, p->form->variant.slots);
}

ir_program *stage_drop_rules(pipeline *p) {
    p->has_own_code = p->program->uses[IR_WITH_REPLAY] || p->program->uses[IR_WITH_ADJOINT];
    return pass_drop_rules(p->arena, p->program);
}

ir_program *stage_promote_large(pipeline *p) {
    enum { MOST_BYTES = 500 << 10 }; // a GPU thread has 512 KiB
    uint64_t total = 0;
    ir_list nodes = ir_flatten_program(p->arena, p->program);
    FOR_EACH(node, nodes) {
        total += (*node)->op == IR_STACK ? (*node)->size_bytes : 0;
        if (total > MOST_BYTES)
            span_throw(p->arena, (*node)->where, WEFT_COMPILE_ERROR,
                       "the kernel's local arrays take more than %d KiB", MOST_BYTES >> 10);
    }
    if (has_log(p)) return pass_promote(p->arena, p->program, PROMOTE_SMALL);
    return pass_promote(p->arena, p->program, is_derivative(p) ? PROMOTE_TO_VALUES : PROMOTE_TO_LOCALS);
}

ir_program *stage_promote_rest(pipeline *p) { return pass_promote(p->arena, p->program, PROMOTE_TO_LOCALS); }

// A check must come before the load that it guards, so no load moves in a kernel that can fail.
ir_program *stage_forward_loads(pipeline *p) {
    const kernel_facts *facts = analyze_access(p->arena, p->program).facts;
    bool distinct = p->forward ? !p->form->variant.general : !p->form->variant.may_overlap;
    bool *constant = NEW_ARRAY(p->arena, bool, facts->memory_count);
    for (uint32_t m = 0; m < facts->memory_count; m++)
        constant[m] =
            distinct && !facts->writes_unknown && !facts->can_fail && !facts->memories[m].first_write;
    return pass_simplify(p->arena, p->program, &(memory_model){distinct, constant});
}

// ---- Derivatives

static void keep_forward_facts(pipeline *p, const access_summary *summary) {
    p->forward = arena_copy(p->lasting, summary->facts, kernel_facts_bytes(summary->facts->memory_count, 0));
}

// The log would hide from the analysis of threads where indices come from.
ir_program *stage_log(pipeline *p) {
    access_summary summary = analyze_access(p->arena, p->program);
    p->threads = analyze_threads(p->arena, p->lasting, &summary, p->form->variant.may_overlap);
    keep_forward_facts(p, &summary);
    log_plan plan = plan_log(p->arena, &summary, p->form->variant.may_overlap, p->may_perturb);
    p->log.least_rows = plan.least_rows;
    p->log.has_loops = plan.has_loops;
    p->log.needs_order = plan.needs_order;
    p->has_own_code = p->program->uses[IR_WITH_ADJOINT];
    if (plan.needs_order) order_within_worlds(p->threads);
    return (is_derivative(p) ? pass_replay_log : pass_write_log)(p->arena, p->program, &plan);
}

ir_program *stage_watch_wraps(pipeline *p) {
    if (p->program->block_dim) return NULL;
    access_summary summary = analyze_access(p->arena, p->program);
    return pass_watch_wraps(p->arena, &summary);
}

ir_program *stage_track_writes(pipeline *p) {
    access_summary summary = analyze_access(p->arena, p->program);
    // Tracking turns loads into selections, which would hide from the analysis of threads where indices come
    // from.
    p->threads = analyze_threads(p->arena, p->lasting, &summary, p->form->variant.may_overlap);
    ir_program *tracked = pass_track_writes(p->arena, &summary);
    keep_forward_facts(p, &summary);
    return tracked;
}

ir_program *stage_differentiate(pipeline *p) {
    access_summary summary = analyze_access(p->arena, p->program);
    for (uint32_t m = 0; m < summary.facts->memory_count; m++) {
        summary.facts->memories[m].exclusive = p->forward->memories[m].exclusive;
        p->forward->memories[m].first_write = summary.facts->memories[m].first_write;
    }
    p->has_own_code = has_rules(p);
    FOR_EACH(function, p->program->functions)
        p->has_tiles_in_rules |= *function != p->program->main && (*function)->summary.uses_block;
    // On a GPU, a store right behind a load of the same address is several times slower than one exchange.
    bool avoids_exchange = !p->form->variant.general && !p->form->target.is_gpu;
    return p->form->adjoint ? pass_reverse(p->arena, &summary, avoids_exchange)
                            : pass_tangent(p->arena, &summary);
}

// What only the rules for the next order need does not count.
ir_program *stage_check_derivative(pipeline *p) {
    const ir_program *program = p->program;
    if (has_rules(p))
        program =
            pass_simplify(p->arena, pass_simplify(p->arena, pass_drop_rules(p->arena, program), NULL), NULL);
    check_derivative(p->arena, program, p->forward);
    return NULL;
}

// Only `wp.grad` leaves a lost value in a program that has come this far.
ir_program *stage_check_function_gradients(pipeline *p) {
    FOR_EACH(function, p->program->functions) {
        ir_list nodes = ir_flatten(p->arena, *function);
        FOR_EACH(n, nodes) {
            if ((*n)->op != IR_LOST) continue;
            span_throw(p->arena, (*n)->where, WEFT_GRADIENT_ERROR, "wp.grad cannot pass through this: %s",
                       (*n)->text);
        }
    }
    return NULL;
}

ir_program *stage_differentiate_again(pipeline *p) { return pass_adjoint_tangent(p->arena, p->program); }

// ---- Facts

// The loads of a derivative must come before the writes of its forward pass, and its threads keep apart in a
// gradient where those of that pass do in the array.
static void inherit_facts(kernel_facts *facts, const kernel_facts *forward, bool has_shadows) {
    uint32_t own_count = has_shadows ? facts->memory_count / 2 : facts->memory_count;
    for (uint32_t m = 0; m < facts->memory_count; m++) {
        int slot = slot_of_memory((int)(m % own_count));
        const memory_facts *original = &forward->memories[values_memory(slot)];
        memory_facts *memory = &facts->memories[m];
        if (memory->assumed) continue; // it is used as its author pleases
        memory->partition = original->partition;
        memory->exclusive = original->exclusive;
        if (is_gradient_memory((int)m) || m >= own_count) continue;
        memory->is_tracked = original->is_tracked;
        memory->first_write = original->first_write;
        memory->always_accessed = original->always_accessed;
        memcpy(memory->reach, original->reach, sizeof original->reach);
        if (memory->read_late && !original->first_write) {
            memory->read_late = false;
            memory->last_read = UINT32_MAX;
        }
    }
}

static bool has_only_unknown_loads(const ir_list *accesses) {
    FOR_EACH(access, *accesses) {
        if (ir_is_exposure(*access) || ((*access)->op == IR_LOAD && (*access)->memory != UNKNOWN_MEMORY))
            return false;
    }
    return true;
}

// A load through an address that is chosen at run time counts for every memory whose address escapes. But if
// a kernel writes anything, its log has the values of all such loads, so those that its derivative has left
// read gradients or tangents.
static void forget_logged_reads(const pipeline *p, const access_summary *summary) {
    const kernel_facts *forward = p->forward;
    bool writes = forward->writes_unknown;
    for (uint32_t m = 0; m < forward->memory_count; m++)
        writes |= forward->memories[m].stored || forward->memories[m].updated;
    if (!writes || p->has_own_code) return;
    for (int slot = 0; slot < slot_of_memory(p->program->signature->log_memory); slot++) {
        if (!has_only_unknown_loads(&summary->by_memory[values_memory(slot)])) continue;
        memory_facts *values = &summary->facts->memories[values_memory(slot)];
        values->read = values->read_late = false;
        values->last_read = values->load_count = 0;
    }
}

static ir_list complete_derivative(pipeline *p, const access_summary *summary) {
    if (has_log(p)) forget_logged_reads(p, summary);
    find_world_slices(p->arena, summary);
    inherit_facts(summary->facts, p->forward, is_second_order(p));
    ir_list shared_loads = {0};
    FOR_EACH(access, summary->accesses) {
        if (!((*access)->flags & FLAG_SHARED)) continue;
        PUSH(p->arena, shared_loads, *access);
        p->has_refusal |= !threads_may_keep_apart(p->threads, (*access)->memory);
    }
    const kernel_facts *facts = summary->facts;
    if (facts->prints || facts->can_fail || p->program->uses[IR_NATIVE]) override_order(p->threads, true);
    if (facts->assumes_gradients) forget_worlds(p->threads);
    return shared_loads;
}

// The GPU has no atomic operations on a thread's own memory.
static void check_atomics(arena *a, const access_summary *summary) {
    FOR_EACH(access, summary->accesses) {
        if (!summary->stack_escapes || !ir_is_atomic(*access) || (*access)->memory != UNKNOWN_MEMORY)
            continue;
        span_throw(a, (*access)->where, WEFT_UNIMPLEMENTED,
                   "on a GPU, Weft cannot update atomically what may be a local array that is chosen at run "
                   "time; write `a[i] = a[i] + x`");
    }
}

static void complete_forward(pipeline *p, const access_summary *summary) {
    if (p->form->target.lacks_local_atomics) check_atomics(p->arena, summary);
    if (!has_log(p))
        p->threads = analyze_threads(p->arena, p->lasting, summary, p->form->variant.may_overlap);
    if (has_log(p)) {
        for (uint32_t m = 0; m < summary->facts->memory_count; m++) {
            summary->facts->memories[m].exclusive = p->forward->memories[m].exclusive;
            summary->facts->memories[m].partition = p->forward->memories[m].partition;
        }
    }
    find_sources(p->arena, summary);
    summary->facts->has_rules = p->has_own_code;
    summary->facts->factors = p->factors;
}

static void apply_options(pipeline *p, const access_summary *summary) {
    const weft_kernel_options *options = p->options;
    kernel_facts *facts = summary->facts;
    facts->prints |= options->verify_floats;
    if (options->verify_floats) override_order(p->threads, true);
    if (options->cpu_order != WEFT_ORDER_AUTO)
        override_order(p->threads, options->cpu_order == WEFT_ORDER_ALWAYS);
    facts->descends = p->form->adjoint;
    if (options->deterministic) make_deterministic(p, summary);
}

// The tape looks after the log itself, so to all else it is an array that the launch does not use.
static void complete_log(const pipeline *p, kernel_facts *facts) {
    memory_facts *log = &facts->memories[p->program->signature->log_memory];
    *log = (memory_facts){.stored = log->stored, .updated = log->updated, .update_count = log->update_count};
    facts->log_rows = (uint32_t)p->log.least_rows;
    facts->log_has_loops = p->log.has_loops;
    if (!p->log.needs_order || !p->form->target.is_gpu) return;
    if (facts->has_phases)
        override_order(p->threads, true);
    else
        facts->serial = true;
    if (p->program->block_dim > 1 || p->program->uses[IR_NATIVE]) {
        arena_throw(
            p->arena,
            FAIL(
                WEFT_GRADIENT_ERROR,
                "its threads may pass floats to each other in an order that atomic operations or native code "
                "decide, which a GPU cannot follow in a kernel with tiles or native functions"));
    }
}

ir_program *stage_facts(pipeline *p) {
    access_summary summary = analyze_access(p->arena, p->program);
    ir_list shared_loads = {0};
    if (is_derivative(p))
        shared_loads = complete_derivative(p, &summary);
    else
        complete_forward(p, &summary);
    apply_options(p, &summary);
    if (has_log(p)) complete_log(p, summary.facts);
    p->facts = add_thread_facts(p->threads, summary.facts, is_derivative(p) ? &shared_loads : NULL);
    return NULL;
}

// ---- Tiles

ir_program *stage_share_tiles(pipeline *p) { return pass_share_tiles(p->arena, p->program); }
ir_program *stage_hoist_bounds(pipeline *p) { return pass_hoist_bounds(p->arena, p->program); }
ir_program *stage_unpack_tiles(pipeline *p) { return pass_unpack_tiles(p->arena, p->program); }

ir_program *stage_number_lanes(pipeline *p) {
    return pass_number_lanes(p->arena, p->program, p->form->variant.lanes);
}

ir_program *stage_converge(pipeline *p) {
    return pass_converge(p->arena, p->program, p->form->variant.may_overlap);
}

ir_program *stage_place_tiles(pipeline *p) {
    if (p->facts->has_phases) check_tile_updates(p);
    return pass_place_tiles(p->arena, p->program, &p->form->target, p->facts);
}

ir_program *stage_place_barriers(pipeline *p) {
    return pass_place_barriers(p->arena, p->program, p->facts, p->form->variant.general);
}

ir_program *stage_expand_tiles(pipeline *p) {
    return pass_expand_tiles(p->arena, p->program, &p->form->target, p->facts);
}

// ---- Addresses

// A block is rounded up to whole warps for the sake of partial sums, which such a kernel would see.
static bool asks_block_dim(const ir_program *program) {
    FOR_EACH(function, program->functions) {
        FOR_EACH(node, (*function)->body->nodes) {
            if ((*node)->op == IR_ARG && (*node)->offset_bytes == offsetof(launch_grid, block_dim))
                return true;
        }
    }
    return false;
}

ir_program *stage_addresses(pipeline *p) {
    const kernel_facts *facts = p->facts ? p->facts : analyze_access(p->arena, p->program).facts;
    addressing mode = {.facts = facts,
                       .is_narrow = !p->form->variant.general,
                       .slots = p->form->variant.slots,
                       .defers_sums =
                           !facts->can_fail && !p->program->uses[IR_NATIVE] && !p->program->block_dim &&
                           !asks_block_dim(p->program) &&

                           (p->form->target.is_gpu ? !has_counters(facts)
                                                   : !facts->records_sums && !facts->is_likely_ordered)};
    return pass_addresses(p->arena, p->program, &mode);
}
