// The order of the passes.
//
// Everything that can change a rounding, which is inlining and fusing, comes before anything that depends on
// the variant or the direction. So all forms of a kernel compute the same bits on a device.
#include "compiler/pipeline.h"

#include "compiler/emit/emit.h"
#include "compiler/passes/passes.h"

static ir_program *checked(ir_program *program, const char *stage) {
#ifdef NDEBUG
    if (!environment_number("WEFT_VERIFY_IR", 0)) return program;
#endif
    ir_verify(program, stage);
    return program;
}

// A copy leaves behind what has died while it was made, so it takes two to be rid of dead code.
static ir_program *cleaned(arena *a, const ir_program *program, const memory_model *memory) {
    return checked(pass_simplify(a, pass_simplify(a, program, memory), NULL), "simplifying");
}

// A check must come before the load that it guards, so no load moves in a kernel that can fail.
static ir_program *cleaned_with_memory(arena *a, const ir_program *program, bool fast) {
    const kernel_facts *facts = analyze_access(a, program).facts;
    bool *constant = NEW_ARRAY(a, bool, facts->memory_count),
         distinct = fast && !facts->reads_unknown && !facts->writes_unknown;
    for (uint32_t m = 0; m < facts->memory_count; m++)
        constant[m] =
            distinct && !facts->can_fail && !facts->memories[m].stored && !facts->memories[m].updated;
    return cleaned(a, program, &(memory_model){distinct, constant});
}

static bool has_rules(const ir_program *program) {
    return program->uses[IR_WITH_REPLAY] || program->uses[IR_WITH_ADJOINT] || program->uses[IR_WITH_TANGENT];
}

static ir_program *promoted(arena *a, ir_program *program, int most_choices) {
    return program->uses[IR_STACK]
               ? cleaned(a, checked(pass_promote(a, program, most_choices), "promoting"), NULL)
               : program;
}

static ir_program *without_rules(arena *a, ir_program *program) {
    return has_rules(program) ? cleaned(a, pass_drop_rules(a, program), NULL) : program;
}

// A derivative needs an order where its forward pass does, and its loads must come before that pass's writes.
static void inherit_facts(kernel_facts *facts, const kernel_facts *forward, bool has_shadows) {
    uint32_t own_count = has_shadows ? facts->memory_count / 2 : facts->memory_count;
    facts->ordered = forward->ordered || facts->prints || facts->can_fail;
    for (uint32_t m = 0; m < facts->memory_count; m++) {
        const memory_facts *original = &forward->memories[(m % own_count) & ~1u];
        memory_facts *memory = &facts->memories[m];
        if (memory->assumed) continue; // it is used as its author pleases
        memory->partition = original->partition;
        memory->exclusive |= original->exclusive;
        if (m % 2 || m >= own_count) continue;
        memory->first_write = original->first_write;
        memory->always_accessed = original->always_accessed;
        memcpy(memory->reach, original->reach, sizeof original->reach);
        if (memory->read_late && !original->first_write) {
            memory->read_late = false;
            memory->last_read = UINT32_MAX;
        }
    }
}

static optimized_kernel differentiate(arena *a, ir_program *forward, const kernel_form *form) {
    forward = promoted(a, forward, MOST_DIFFERENTIATED_CHOICES);
    access_summary summary = analyze_access(a, forward);
    ir_program *(*const preparations[])(arena *, const ir_program *,
                                        const access_summary *) = {pass_watch_wraps, pass_track_writes};
    ir_program *program;
    for (size_t i = 0; i < COUNT_OF(preparations); i++) {
        program = preparations[i](a, forward, &summary);
        if (program == forward) continue;
        forward = cleaned(a, checked(program, "preparing to differentiate"), NULL);
        summary = analyze_access(a, forward);
    }
    // On a GPU, a store right behind a load of the same address is several times slower than one exchange.
    bool fast = !form->general, avoids_exchange = fast && !form->target.cuda_arch;
    program = form->adjoint ? pass_reverse(a, forward, &summary, avoids_exchange)
                            : pass_tangent(a, forward, &summary);
    if (has_rules(forward)) program = pass_inline(a, checked(program, "differentiating"));
    program = cleaned(a, checked(program, "differentiating"), NULL);
    if (program->uses[IR_REFUSE]) program = cleaned(a, pass_drop_idle_watches(a, program), NULL);
    ir_program *first_order = without_rules(a, program);
    check_derivative(first_order, analyze_access(a, first_order).facts, summary.facts);
    if (form->adjoint && form->tangent) {
        program = checked(pass_adjoint_tangent(a, program), "differentiating twice");
        program = without_rules(a, cleaned(a, has_rules(forward) ? pass_inline(a, program) : program, NULL));
        check_derivative(program, analyze_access(a, program).facts, summary.facts);
    } else {
        program = first_order;
    }
    program = cleaned_with_memory(a, program, fast);
    kernel_facts *facts = analyze_access(a, program).facts;
    inherit_facts(facts, summary.facts, form->adjoint && form->tangent);
    facts->ordered |= program->uses[IR_NATIVE];
    return (optimized_kernel){program, facts};
}

static void check_stack(arena *a, const ir_program *program) {
    enum { MOST_BYTES = 500 << 10 }; // a GPU thread has 512 KiB
    uint64_t total = 0;
    FOR_EACH(node, program->main->body->nodes) {
        total += (*node)->op == IR_STACK ? (*node)->imm : 0;
        if (total > MOST_BYTES)
            span_throw(a, (*node)->where, WEFT_COMPILE_ERROR,
                       "the kernel's local arrays take more than %d KiB", MOST_BYTES >> 10);
    }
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

optimized_kernel pipeline_analyze(arena *a, const ir_program *lowered, const weft_kernel_options *options,
                                  const kernel_form *form) {
    enum { MOST_CHOICES = 16 }; // past this, memory is faster than selections
    if (form->adjoint && lowered->reference_call.source) {
        span_throw(a, lowered->reference_call, WEFT_GRADIENT_ERROR,
                   "a kernel that calls a function with a wp.ref parameter has no adjoint; have the function "
                   "return the new value");
    }
    ir_program *program =
        promoted(a, cleaned(a, checked(pass_inline(a, lowered), "inlining"), NULL), MOST_CHOICES);
    stored_factors factors = {0};
    if (program->uses[IR_TAG] || program->uses[IR_IS_PARTED])
        program = cleaned(a, pass_resolve_tags(a, program, form->adjoint || form->tangent, &factors), NULL);
    check_stack(a, program);
    if (form->target.has_fma && !options->disable_fusion) program = checked(pass_fuse(a, program), "fusing");
    program = pass_drop_wraps(a, program);
    if (form->adjoint || form->tangent)
        return differentiate(a, cleaned_with_memory(a, program, !form->general), form);

    bool has_own_code = program->uses[IR_WITH_REPLAY] || program->uses[IR_WITH_ADJOINT];
    program = cleaned_with_memory(a, without_rules(a, program), !form->general);
    access_summary summary = analyze_access(a, program);
    if (form->target.cuda_arch) check_atomics(a, &summary);
    find_sources(a, program, &summary);
    summary.facts->has_rules = has_own_code;
    summary.facts->factors = factors;
    return (optimized_kernel){program, summary.facts};
}

// A block is rounded up to whole warps for the sake of partial sums, which such a kernel would see.
static bool asks_block_dim(const ir_program *program) {
    FOR_EACH(node, program->main->body->nodes) {
        if ((*node)->op == IR_ARG && (*node)->imm == offsetof(launch_grid, block_dim)) return true;
    }
    return false;
}

// Sums of integers, and updates of elements that one thread has to itself, come out the same in any order.
static bool atomics_show_order(const optimized_kernel *kernel, bool general) {
    for (uint32_t m = 0; m < kernel->facts->memory_count; m++) {
        const memory_facts *memory = &kernel->facts->memories[m];
        bool commutes = memory->only_sums && !scalar_is_float(memory->sum_type);
        if (memory->updated && !commutes && (general || !memory->exclusive)) return true;
    }
    for (ir_op op = 0; kernel->facts->writes_unknown && op < IR_OP_COUNT; op++) {
        if (ir_ops[op].class == CLASS_ATOMIC && kernel->program->uses[op]) return true;
    }
    return false;
}

optimized_kernel pipeline_optimize(arena *a, const ir_program *lowered, const weft_kernel_options *options,
                                   const kernel_form *form) {
    optimized_kernel kernel = pipeline_analyze(a, lowered, options, form);
    kernel_facts *facts = kernel.facts;
    if (options->verify_floats) {
        kernel.program = checked(pass_verify_floats(a, kernel.program), "verifying floats");
        facts->prints = facts->ordered = true;
    }
    if (options->cpu_order != WEFT_ORDER_AUTO) facts->ordered = options->cpu_order == WEFT_ORDER_ALWAYS;
    facts->serial = options->deterministic && atomics_show_order(&kernel, form->general);
    facts->ordered |= facts->serial;
    if (facts->serial && form->target.cuda_arch && kernel.program->uses[IR_NATIVE]) {
        arena_throw(
            a, FAIL(WEFT_UNIMPLEMENTED,
                    "a deterministic kernel with atomic updates runs on one GPU thread, so it cannot call a "
                    "native function, which may count on the rest of its block"));
    }
    bool defer_sums = !is_split(kernel.program) && !facts->can_fail && !kernel.program->uses[IR_NATIVE] &&
                      !asks_block_dim(kernel.program) && (form->target.cuda_arch || !facts->ordered);
    kernel.program = cleaned(
        a, checked(pass_addresses(a, kernel.program, facts, !form->general, defer_sums), "addressing"), NULL);
    return kernel;
}

const char *pipeline_emit(arena *a, const optimized_kernel *kernel, const weft_kernel_options *options,
                          const kernel_form *form) {
    text out = {.arena = a};
    if (form->target.cuda_arch)
        emit_cuda(&out, kernel->program, kernel->facts, form->general, options->fast_math);
    else
        emit_cpu(&out, kernel->program, kernel->facts, &form->target, form->general);
    return out.chars;
}
