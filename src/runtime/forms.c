// The forms of a kernel: building them, loading them, and asking the passes about them.
#include "backend/cache.h"
#include "base/pool.h"
#include "compiler/passes/passes.h"
#include "compiler/pipeline.h"
#include "runtime/kernel.h"

// ---- Building

// One run of the pipeline, which stops at `listing`.
typedef struct build {
    arena arena;
    weft_kernel *kernel;
    kernel_form form;
    weft_listing listing;
    const char *text;
    const kernel_facts *facts;
} build;

static void run_pipeline(void *context) {
    build *b = context;
    optimized_kernel result = {b->kernel->lowered->program, NULL};
    if (b->listing != WEFT_LISTING_LOWERED)
        result = pipeline_optimize(&b->arena, result.program, &b->kernel->options, &b->form);
    b->facts = result.facts;
    text listing = {.arena = &b->arena};
    if (b->listing != WEFT_LISTING_SOURCE) ir_print(&listing, result.program);
    b->text = b->listing == WEFT_LISTING_SOURCE
                  ? pipeline_emit(&b->arena, &result, &b->kernel->options, &b->form)
                  : listing.chars;
}

static weft_status copy_out(const void *data, size_t size_bytes, blob *out) {
    *out = (blob){calloc(1, size_bytes + 1), size_bytes};
    if (!out->data) return OUT_OF_MEMORY();
    memcpy(out->data, data, size_bytes);
    return WEFT_OK;
}

static weft_status make_source(void *context, blob *source, blob *facts) {
    build *b = context;
    weft_status status = arena_catch(&b->arena, run_pipeline, b);
    if (status == WEFT_GRADIENT_ERROR)
        error_annotate("in the derivative of kernel '%s'", b->kernel->function.name);
    if (status == WEFT_OK && source) status = copy_out(b->text, strlen(b->text), source);
    if (status == WEFT_OK && facts)
        status = copy_out(b->facts, kernel_facts_bytes(b->facts->memory_count), facts);
    arena_free(&b->arena);
    return status;
}

static weft_status plan_build(weft_kernel *kernel, const weft_build_desc *desc, build *out, digest *out_key) {
    REQUIRE(kernel);
    REQUIRE(desc);
    if ((desc->adjoint || desc->tangent) && kernel->options.disable_backward) {
        return FAIL(WEFT_MISMATCH, "kernel '%s' has no adjoint, because its backward pass is disabled",
                    kernel->function.name);
    }
    WEFT_TRY(require_lowered(kernel));
    if (desc->adjoint && desc->tangent && !kernel->has_shadows)
        WEFT_TRY(kernel_with_shadows(kernel, &kernel));
    *out = (build){.kernel = kernel,
                   .form = {.adjoint = desc->adjoint, .tangent = desc->tangent, .general = desc->general},
                   .listing = WEFT_LISTING_SOURCE};
    *out_key = kernel->lowered->key;
    out->form.target = backend_for(desc->cuda_arch)->describe(desc->cuda_arch);
    digest_word(out_key, (uint64_t)out->form.target.vector_bytes << 4 | desc->tangent << 3 |
                             out->form.target.has_fma << 2 | desc->adjoint << 1 | desc->general);
    return WEFT_OK;
}

weft_status kernel_obtain(weft_kernel *kernel, const weft_build_desc *desc, cache_entry *out) {
    build b;
    digest key;
    WEFT_TRY(plan_build(kernel, desc, &b, &key));
    return cache_obtain(desc->cuda_arch, key, make_source, &b, out);
}

weft_status weft_kernel_build(weft_kernel *kernel, const weft_build_desc *desc) {
    cache_entry entry;
    WEFT_TRY(kernel_obtain(kernel, desc, &entry));
    cache_entry_free(&entry);
    return WEFT_OK;
}

typedef struct build_list {
    weft_kernel *const *kernels;
    const weft_build_desc *descs;
    atomic_int first_failed;
} build_list;

static void build_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    build_list *list = context;
    for (int i = (int)begin; i < end; i++) {
        if (list->kernels[i] && list->kernels[i]->lowered &&
            weft_kernel_build(list->kernels[i], &list->descs[i]) == WEFT_OK)
            continue;
        for (int seen = list->first_failed;
             i < seen && !atomic_compare_exchange_weak(&list->first_failed, &seen, i);) {
        }
    }
}

// Lowering calls the host, so it stays on the caller's thread, as does the error text.
weft_status weft_kernels_build(weft_kernel *const *kernels, const weft_build_desc *descs, int count) {
    REQUIRE((kernels && descs && count > 0) || !count);
    for (int i = 0; i < count; i++) {
        if (kernels[i]) require_lowered(kernels[i]);
    }
    build_list list = {kernels, descs, count};
    if (count) pool_run(build_range, &list, count, 1, pool_size());
    return list.first_failed < count
               ? weft_kernel_build(kernels[list.first_failed], &descs[list.first_failed])
               : WEFT_OK;
}

weft_status weft_kernel_listing(weft_kernel *kernel, const weft_build_desc *desc, weft_listing listing,
                                char **out) {
    REQUIRE(out);
    *out = NULL;
    build b;
    blob listed = {0};
    WEFT_TRY(plan_build(kernel, desc, &b, &(digest){0}));
    b.listing = listing;
    WEFT_TRY(make_source(&b, &listed, NULL));
    *out = listed.data;
    return WEFT_OK;
}

void form_free(loaded_form *form) {
    if (form->module) form->device->backend->unload(form->device, form->module);
    free(form->facts);
    free(form);
}

static weft_status load_form(weft_kernel *kernel, loaded_form *form) {
    weft_build_desc desc = form->desc;
    cache_entry entry;
    blob facts = {0};
    void *module = NULL;
    WEFT_TRY(kernel_obtain(kernel, &desc, &entry));
    weft_status status = copy_out(entry.facts, entry.facts_bytes, &facts);
    if (status == WEFT_OK)
        status = form->device->backend->load(form->device, &entry.code, &module, &form->entry);
    form->facts = (kernel_facts *)facts.data;
    cache_entry_free(&entry);
    WEFT_TRY(status);
    form->module = module;

    // Lets a machine without a GPU check that what it runs would build for one.
    desc.cuda_arch = form->device->info.is_cuda ? 0 : (int)environment_number("WEFT_ALSO_BUILD_FOR", 0);
    return desc.cuda_arch ? weft_kernel_build(kernel, &desc) : WEFT_OK;
}

typedef struct both_directions {
    weft_kernel *kernel;
    weft_build_desc desc;
} both_directions;

// An error comes up again when that form is loaded.
static void build_directions(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    both_directions both = *(both_directions *)context;
    for (; begin < end; begin++) {
        both.desc.adjoint = begin;
        if (weft_kernel_build(both.kernel, &both.desc) != WEFT_OK) return;
    }
}

// A kernel that is first launched under a tape has its adjoint built at the same time, on another core.
static void build_with_adjoint(weft_kernel *kernel, weft_build_desc desc) {
    build b;
    digest key;
    if (recording_tape() && !desc.adjoint && !desc.tangent && !kernel->options.disable_backward &&
        pool_size() > 1 && plan_build(kernel, &desc, &b, &key) == WEFT_OK &&
        cache_would_store(desc.cuda_arch, key))
        pool_run(build_directions, &(both_directions){kernel, desc}, 2, 1, 2);
}

weft_status kernel_load(weft_kernel *kernel, weft_device *device, weft_build_desc desc,
                        const loaded_form **out) {
    desc.cuda_arch = device->info.arch;
    for (*out = kernel->forms; *out; *out = (*out)->next) {
        if ((*out)->device == device && (*out)->desc.adjoint == desc.adjoint &&
            (*out)->desc.tangent == desc.tangent && (*out)->desc.general == desc.general)
            return WEFT_OK;
    }
    loaded_form *form = calloc(1, sizeof *form);
    if (!form) return OUT_OF_MEMORY();
    *form = (loaded_form){.device = device, .desc = desc};
    double started = clock_milliseconds();
    build_with_adjoint(kernel, desc);
    weft_status status = load_form(kernel, form);
    if (status != WEFT_OK) {
        form_free(form);
        return status;
    }
    while (!atomic_compare_exchange_weak(&kernel->forms, &form->next, form)) {
    }
    log_message(WEFT_LOG_DEBUG, "loaded kernel '%s' (%s%s%s) on %s in %.1f ms", kernel->function.name,
                desc.general ? "general" : "fast", desc.adjoint ? ", adjoint" : "",
                desc.tangent ? ", tangent" : "", device->info.alias, clock_milliseconds() - started);
    *out = form;
    return WEFT_OK;
}

weft_status weft_kernel_suggest_block(weft_kernel *kernel, weft_device *device, int largest,
                                      int *out_block_dim, int *out_block_count) {
    REQUIRE(kernel);
    REQUIRE(device);
    REQUIRE(out_block_dim);
    REQUIRE(out_block_count);
    *out_block_dim = *out_block_count = 1;
    if (largest < 0) return FAIL(WEFT_INVALID_ARGUMENT, "a block cannot be limited to %d threads", largest);
    if (!device->info.is_cuda) return WEFT_OK;
    const loaded_form *form;
    WEFT_TRY(kernel_load(kernel, device, (weft_build_desc){0}, &form));
    return cuda_suggest_block(device, form->entry, largest, out_block_dim, out_block_count);
}

// ---- Questions that need the passes, but no code

// The general variant assumes the least, so it reads all that the fast one does. A derivative that cannot be
// made reads nothing.
static weft_status add_reads(weft_kernel *kernel, bool adjoint, uint8_t *reads) {
    blob listed = {0};
    build b = {.kernel = kernel,
               .form = {.target.has_fma = true, .adjoint = adjoint, .tangent = !adjoint, .general = true},
               .listing = WEFT_LISTING_IR};
    weft_status status = make_source(&b, NULL, &listed);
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
    build build;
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
    WEFT_TRY(plan_build(kernel, &form->desc, &s.build, &(digest){0}));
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
