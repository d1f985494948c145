// Questions about a kernel that need the passes, but no code.
#include "compiler/passes/passes.h"
#include "runtime/kernel.h"

// The general variant assumes the least, so it reads all that the fast one does. A derivative that cannot be
// made reads nothing.
static weft_status add_reads(weft_kernel *kernel, bool adjoint, uint8_t *reads) {
    blob listed = {0};
    form_build b = {
        .kernel = kernel,
        .form = {.target.has_fma = true, .adjoint = adjoint, .tangent = !adjoint, .general = true},
        .listing = WEFT_LISTING_IR};
    weft_status status = form_source(&b, NULL, &listed);
    const kernel_facts *facts = (const kernel_facts *)listed.data;
    for (int i = 0; status == WEFT_OK && i < kernel->signature->slots.count; i++) {
        const memory_facts *memory = &facts->memories[2 * (size_t)i];
        reads[i] |= (memory->last_read ? READS_EARLY : 0) | (memory->read_late ? READS_LATE : 0);
    }
    free(listed.data);
    return status;
}

// If in doubt, the answer is both.
unsigned kernel_derivative_reads(weft_kernel *kernel, int slot) {
    if (kernel->options.disable_backward) return 0;
    if (kernel->derivative_reads) return kernel->derivative_reads[slot];
    size_t count = (size_t)kernel->signature->slots.count;
    uint8_t *reads = calloc(count, 1), *none = NULL;
    if (!reads) return READS_EARLY | READS_LATE;
    weft_status status = add_reads(kernel, true, reads);
    if (status != WEFT_OK)
        memset(reads, READS_EARLY | READS_LATE, count);
    else
        add_reads(kernel, false, reads);
    if (!atomic_compare_exchange_strong(&kernel->derivative_reads, &none, reads)) free(reads);
    return kernel->derivative_reads[slot];
}

typedef struct routing {
    arena arena;
    const weft_kernel *kernel;
    factor_route route;
} routing;

static void find_route(void *context) {
    routing *r = context;
    optimized_kernel analyzed = pipeline_analyze(&r->arena, r->kernel->lowered->program, &r->kernel->options,
                                                 &(kernel_form){.general = true});
    r->route.stored = find_stored_factors(&r->arena, analyzed.program->main, r->route.loaded);
}

weft_status kernel_route_factors(weft_kernel *kernel, stored_factors loaded, stored_factors *out) {
    for (const factor_route *known = kernel->factor_routes; known; known = known->next) {
        *out = known->stored;
        if (known->loaded.values == loaded.values && known->loaded.vectors == loaded.vectors) return WEFT_OK;
    }
    routing r = {.kernel = kernel, .route.loaded = loaded};
    weft_status status = arena_catch(&r.arena, find_route, &r);
    arena_free(&r.arena);
    WEFT_TRY(status);
    factor_route *kept = malloc(sizeof *kept);
    if (!kept) return OUT_OF_MEMORY();
    *kept = r.route;
    while (!atomic_compare_exchange_weak(&kernel->factor_routes, &kept->next, kept)) {
    }
    *out = r.route.stored;
    return WEFT_OK;
}

typedef struct search {
    form_build build;
    int64_t id;
    const launch_failure *failure; // NULL to keep the error text
    weft_status status;
} search;

static void fail_at_node(void *context) {
    search *s = context;
    arena *a = &s->build.arena;
    const weft_kernel *kernel = s->build.kernel;
    const char *message = arena_format(a, "%s", weft_last_error());
    const ir_program *program = (s->failure ? pipeline_optimize : pipeline_analyze)(
                                    a, kernel->lowered->program, &kernel->options, &s->build.form)
                                    .program;
    ir_list nodes = ir_flatten(a, program->main);
    FOR_EACH(node, nodes) {
        if ((*node)->id != s->id || (s->failure && ir_class_of(*node) != CLASS_OUTPUT)) continue;
        arena_throw(a, s->failure ? ir_report_failure(*node, s->failure->numbers)
                                  : span_fail((*node)->where, s->status, message));
    }
    arena_throw(a, FAIL(s->status, "%s", s->failure ? "a check failed" : message));
}

static weft_status run_search(weft_kernel *kernel, const loaded_form *form, search s) {
    WEFT_TRY(form_plan(kernel, &form->desc, &s.build, &(digest){0}));
    weft_status status = arena_catch(&s.build.arena, fail_at_node, &s);
    arena_free(&s.build.arena);
    return status;
}

weft_status kernel_locate_error(weft_kernel *kernel, const loaded_form *form, uint32_t number,
                                weft_status status) {
    return run_search(kernel, form, (search){.id = (int64_t)number - 1, .status = status});
}

weft_status kernel_report_failure(weft_kernel *kernel, const loaded_form *form,
                                  const launch_failure *failure) {
    return run_search(kernel, form,
                      (search){.id = failure->check - 1, .failure = failure, .status = WEFT_INTERNAL});
}
