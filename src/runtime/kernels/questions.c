// Questions about a kernel that need the passes, but no code.
#include "runtime/kernels/questions.h"
#include "compiler/passes/passes.h"

// The cache keeps the answer, as empty facts if there is no such derivative. Other errors give none either.
static weft_status obtain_facts(weft_kernel *kernel, kernel_form form, blob *out) {
    form.target = (code_target){.has_fma = true};
    form.variant.has_many_worlds = false; // only the emitter asks
    digest key = form_key(kernel, &form);
    if (cache_recall_facts(key, out)) return WEFT_OK;
    form_build b = {.kernel = kernel, .form = form, .listing = WEFT_LISTING_IR, .last_pass = FACTS_PASS};
    *out = (blob){0};
    weft_status status = form_source(&b, NULL, out);
    if (status == WEFT_OK || status == WEFT_GRADIENT_ERROR) cache_keep_facts(key, out);
    return status == WEFT_OUT_OF_MEMORY ? status : WEFT_OK;
}

weft_status kernel_analyze(weft_kernel *kernel, const kernel_form *form, const kernel_facts **out) {
    const loaded_form *known = kernel_find_form(kernel, NULL, form);
    *out = known ? known->facts : NULL;
    if (known) return WEFT_OK;
    WEFT_TRY(require_lowered(kernel));
    loaded_form *analyzed = form_new(kernel, NULL, form);
    if (!analyzed) return OUT_OF_MEMORY();
    blob facts;
    weft_status status = obtain_facts(kernel, *form, &facts);
    if (status != WEFT_OK) {
        form_free(analyzed);
        return status;
    }
    *out = analyzed->facts = (kernel_facts *)facts.data;
    kernel_keep_form(kernel, analyzed);
    return WEFT_OK;
}

static uint8_t reads_of(const kernel_facts *facts, int slot) {
    const memory_facts *memory = &facts->memories[values_memory(slot)];
    return (memory->last_read ? READS_EARLY : 0) | (memory->read_late ? READS_LATE : 0);
}

// A tangent that cannot be made reads nothing.
static weft_status find_reads(loaded_form *forward) {
    const kernel_variant *variant = &forward->form.variant;
    const kernel_facts *adjoint, *tangent = NULL;
    WEFT_TRY(kernel_analyze(forward->kernel, &(kernel_form){.adjoint = true, .variant = *variant}, &adjoint));
    if (adjoint)
        WEFT_TRY(
            kernel_analyze(forward->kernel, &(kernel_form){.tangent = true, .variant = *variant}, &tangent));
    int count = forward->kernel->signature->slots.count;
    uint8_t *reads = malloc((size_t)count), *none = NULL;
    if (!reads) return OUT_OF_MEMORY();
    for (int i = 0; i < count; i++) {
        int slot = variant->slots ? variant->slots[i].same_as : i;
        reads[i] = !adjoint ? READS_EARLY | READS_LATE
                            : reads_of(adjoint, slot) | (tangent ? reads_of(tangent, slot) : 0);
    }
    if (!atomic_compare_exchange_strong(&forward->derivative_reads, &none, reads)) free(reads);
    return WEFT_OK;
}

weft_status form_derivative_reads(const loaded_form *forward, int slot, unsigned *out) {
    *out = forward->kernel->options.disable_backward ? 0 : READS_EARLY | READS_LATE;
    if (!*out) return WEFT_OK;
    if (!forward->derivative_reads) WEFT_TRY(find_reads((loaded_form *)forward));
    *out = forward->derivative_reads[slot];
    return WEFT_OK;
}

weft_status kernel_allow_overlap(weft_kernel *kernel, kernel_form *general) {
    const kernel_facts *apart, *overlapping;
    kernel_form other = *general;
    other.variant.may_overlap = true;
    WEFT_TRY(kernel_analyze(kernel, general, &apart));
    WEFT_TRY(kernel_analyze(kernel, &other, &overlapping));
    bool are_alike = !apart || (overlapping && !overlapping->shared_load && !overlapping->can_refuse);
    for (int slot = 0; apart && are_alike && slot < kernel->signature->slots.count; slot++)
        are_alike = reads_of(apart, slot) == reads_of(overlapping, slot);
    if (are_alike) *general = other;
    return WEFT_OK;
}

typedef struct search {
    form_build build;
    int64_t number;
    const launch_failure *failure; // NULL to keep the error text
    weft_status status;
} search;

static void fail_at_node(void *context) {
    search *s = context;
    arena *a = &s->build.arena;
    const weft_kernel *kernel = s->build.kernel;
    const char *message = arena_format(a, "%s", weft_last_error());
    const ir_program *program = pipeline_run(a, kernel->lowered->program, &kernel->options, &s->build.form,
                                             s->failure ? NULL : FACTS_PASS)
                                    .program;
    ir_list nodes = ir_flatten_program(a, program);
    FOR_EACH(node, nodes) {
        if (ir_number(*node) != s->number || (s->failure && ir_class_of(*node) != CLASS_OUTPUT)) continue;
        arena_throw(a, s->failure ? ir_report_failure(*node, s->failure->numbers)
                                  : span_fail((*node)->where, s->status, message));
    }
    arena_throw(a, FAIL(s->status, "%s", s->failure ? "a check failed" : message));
}

static weft_status run_search(const loaded_form *form, search s) {
    WEFT_TRY(form_plan(form->kernel, &form->form, &s.build, &(digest){0}));
    weft_status status = arena_catch(&s.build.arena, fail_at_node, &s);
    arena_free(&s.build.arena);
    return status;
}

weft_status form_locate_error(const loaded_form *form, uint32_t number, weft_status status) {
    return run_search(form, (search){.number = (int64_t)number - 1, .status = status});
}

weft_status form_report_failure(const loaded_form *form, const launch_failure *failure) {
    return run_search(form,
                      (search){.number = failure->check - 1, .failure = failure, .status = WEFT_INTERNAL});
}
