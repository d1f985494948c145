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

static memory_model model_of(arena *a, const access_summary *summary, bool fast) {
    const kernel_facts *facts = summary->facts;
    bool *constant = NEW_ARRAY(a, bool, facts->memory_count),
         distinct = fast && !facts->reads_unknown && !facts->writes_unknown;
    for (uint32_t m = 0; m < facts->memory_count; m++)
        constant[m] = distinct && !facts->memories[m].stored && !facts->memories[m].updated;
    return (memory_model){distinct, constant};
}

static optimized_kernel differentiate(arena *a, const ir_program *forward, const access_summary *summary,
                                      const kernel_form *form) {
    // On a GPU, a store right behind a load of the same address is several times slower than one exchange.
    bool fast = !form->general, avoids_exchange = fast && !form->target.cuda_arch;
    ir_program *program =
        cleaned(a, checked(pass_reverse(a, forward, summary, avoids_exchange), "reversing"), NULL);
    check_adjoint(program);
    access_summary backward = analyze_access(a, program);
    memory_model model = model_of(a, &backward, fast);
    program = cleaned(a, program, &model);

    // An adjoint needs an order where its forward pass does, and its loads must come before that pass's
    // writes.
    kernel_facts *facts = analyze_access(a, program).facts;
    facts->ordered = summary->facts->ordered;
    for (uint32_t m = 0; m < facts->memory_count; m += 2) {
        const memory_facts *original = &summary->facts->memories[m];
        facts->memories[m].first_write = original->first_write;
        facts->memories[m].partition = facts->memories[m + 1].partition = original->partition;
        facts->memories[m + 1].exclusive |= original->exclusive;
        facts->memories[m].always_accessed = original->always_accessed;
        memcpy(facts->memories[m].reach, original->reach, sizeof original->reach);
    }
    return (optimized_kernel){program, facts};
}

optimized_kernel pipeline_optimize(arena *a, const ir_program *lowered, const weft_kernel_options *options,
                                   const kernel_form *form) {
    bool fast = !form->general;
    ir_program *program = cleaned(a, checked(pass_inline(a, lowered), "inlining"), NULL);
    if (form->target.has_fma && !options->disable_fusion) program = checked(pass_fuse(a, program), "fusing");
    program = pass_drop_wraps(a, program);
    access_summary summary = analyze_access(a, program);
    memory_model model = model_of(a, &summary, fast);
    program = cleaned(a, program, &model);
    summary = analyze_access(a, program);

    optimized_kernel kernel = form->adjoint ? differentiate(a, program, &summary, form)
                                            : (optimized_kernel){program, summary.facts};
    if (options->cpu_order != WEFT_ORDER_AUTO)
        kernel.facts->ordered = options->cpu_order == WEFT_ORDER_ALWAYS;
    bool defer_sums = form->target.cuda_arch || !kernel.facts->ordered;
    kernel.program = cleaned(
        a, checked(pass_addresses(a, kernel.program, kernel.facts, fast, defer_sums), "addressing"), NULL);
    return kernel;
}

const char *pipeline_emit(arena *a, const optimized_kernel *kernel, const kernel_form *form) {
    text out = {.arena = a};
    if (form->target.cuda_arch)
        emit_cuda(&out, kernel->program, kernel->facts, form->general);
    else
        emit_cpu(&out, kernel->program, kernel->facts, &form->target, form->general);
    return out.chars;
}
