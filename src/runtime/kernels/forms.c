// The forms of a kernel: building them, and listing them.
#include "runtime/kernels/forms.h"
#include "base/pool.h"
#include "runtime/kernels/progress.h"

static void run_pipeline(void *context) {
    form_build *b = context;
    optimized_kernel result = {b->kernel->lowered->program, NULL};
    if (b->listing != WEFT_LISTING_LOWERED)
        result = pipeline_run(&b->arena, result.program, &b->kernel->options, &b->form, b->last_pass);
    b->facts = result.facts;
    text listing = {.arena = &b->arena};
    if (b->listing != WEFT_LISTING_SOURCE && b->wants_text) ir_print(&listing, result.program);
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

weft_status form_source(void *context, blob *source, blob *facts) {
    form_build *b = context;
    b->wants_text = source;
    weft_status status = arena_catch(&b->arena, run_pipeline, b);
    if (status == WEFT_GRADIENT_ERROR)
        error_annotate("in the derivative of kernel '%s'", b->kernel->function.name);
    if (status == WEFT_OK && source) status = copy_out(b->text, strlen(b->text), source);
    if (status == WEFT_OK && facts)
        status = copy_out(b->facts, kernel_facts_bytes(b->facts->memory_count, b->facts->step_count), facts);
    arena_free(&b->arena);
    return status;
}

kernel_form form_described(const weft_kernel *kernel, const weft_build_desc *desc) {
    return (kernel_form){.target.arch = desc->cuda_arch,
                         .adjoint = desc->adjoint,
                         .tangent = desc->tangent,
                         .variant = {.general = desc->general,
                                     .may_overlap = desc->general,
                                     .lanes = kernel->block_dim > 1 ? desc->lanes : WEFT_LANES_UNSEEN}};
}

digest form_key(const weft_kernel *kernel, const kernel_form *form) {
    digest key = kernel->lowered->key;
    uint64_t choices[] = {(uint64_t)form->target.vector_bytes,
                          form->target.has_fma,
                          form->target.forces_world_lanes,
                          form->adjoint,
                          form->tangent,
                          form->variant.general,
                          form->variant.may_overlap,
                          form->variant.has_many_worlds,
                          form->variant.lanes};
    digest_bytes(&key, choices, sizeof choices);
    if (form->variant.slots) digest_bytes(&key, form->variant.slots, layout_bytes(kernel, form));
    return key;
}

weft_status form_plan(weft_kernel *kernel, const kernel_form *form, form_build *out, digest *out_key) {
    REQUIRE(kernel);
    if ((form->adjoint || form->tangent) && kernel->options.disable_backward) {
        return FAIL(WEFT_MISMATCH, "kernel '%s' has no adjoint, because its backward pass is disabled",
                    kernel->function.name);
    }
    WEFT_TRY(require_lowered(kernel));
    if (form->adjoint && form->tangent && !kernel->changes.adds_shadows)
        WEFT_TRY(kernel_with_shadows(kernel, &kernel));
    *out = (form_build){.kernel = kernel, .form = *form, .listing = WEFT_LISTING_SOURCE};
    out->form.target = target_for(form->target.arch);
    *out_key = form_key(kernel, &out->form);
    return WEFT_OK;
}

typedef struct watched_build {
    form_build build;
    bool has_begun, is_shown;
} watched_build;

// The cache asks for the source only when it has to build.
static weft_status watched_source(void *context, blob *source, blob *facts) {
    watched_build *w = context;
    WEFT_TRY(form_source(&w->build, source, facts));
    w->has_begun = true;
    w->is_shown = progress_begin(w->build.kernel->function.name, source->size_bytes);
    return WEFT_OK;
}

weft_status kernel_obtain(weft_kernel *kernel, const kernel_form *form, cache_entry *out) {
    watched_build w = {0};
    digest key;
    WEFT_TRY(form_plan(kernel, form, &w.build, &key));
    IN_STANDARD_FLOAT_MODE;
    double started = clock_milliseconds();
    weft_status status = cache_obtain(w.build.form.target.arch, key, watched_source, &w, out);
    if (w.has_begun) progress_end(w.is_shown, clock_milliseconds() - started);
    return status;
}

weft_status form_build_only(weft_kernel *kernel, kernel_form form) {
    cache_entry entry;
    WEFT_TRY(kernel_obtain(kernel, &form, &entry));
    cache_entry_free(&entry);
    return WEFT_OK;
}

weft_status weft_kernel_build(weft_kernel *kernel, const weft_build_desc *desc) {
    REQUIRE(kernel);
    REQUIRE(desc);
    WEFT_TRY(kernel_described(kernel, desc, &kernel));
    return form_build_only(kernel, form_described(kernel, desc));
}

typedef struct listed_build {
    int position;        // in the caller's list
    weft_kernel *kernel; // NULL if it could not be lowered
    kernel_form form;
    int node_count;
    bool is_built;
} listed_build;

static int largest_first(const void *x, const void *y) {
    return ((const listed_build *)y)->node_count - ((const listed_build *)x)->node_count;
}

static void build_listed(void *builds, int item) {
    listed_build *b = (listed_build *)builds + item;
    b->is_built = b->kernel && form_build_only(b->kernel, b->form) == WEFT_OK;
}

// Lowering calls the host, so it stays on the caller's thread, as does the error text.
weft_status weft_kernels_build(weft_kernel *const *kernels, const weft_build_desc *descs, int count) {
    REQUIRE((kernels && descs && count > 0) || !count);
    listed_build *builds = calloc((size_t)count + 1, sizeof *builds);
    if (!builds) return OUT_OF_MEMORY();
    for (int i = 0; i < count; i++) {
        weft_kernel *kernel;
        builds[i].position = i;
        if (!kernels[i] || kernel_described(kernels[i], &descs[i], &kernel) != WEFT_OK) continue;
        builds[i].kernel = kernel;
        builds[i].form = form_described(kernel, &descs[i]);
        builds[i].node_count = kernel->lowered->program->node_count;
    }
    qsort(builds, (size_t)count, sizeof *builds, largest_first);
    pool_run_each(build_listed, builds, count);
    int first_failed = count;
    for (int i = 0; i < count; i++) {
        if (!builds[i].is_built && builds[i].position < first_failed) first_failed = builds[i].position;
    }
    free(builds);
    return first_failed < count ? weft_kernel_build(kernels[first_failed], &descs[first_failed]) : WEFT_OK;
}

static weft_status list_form(weft_kernel *kernel, const weft_build_desc *desc, weft_listing listing,
                             const char *last_pass, char **out) {
    REQUIRE(out);
    *out = NULL;
    REQUIRE(kernel);
    REQUIRE(desc);
    form_build b;
    blob listed = {0};
    WEFT_TRY(kernel_described(kernel, desc, &kernel));
    kernel_form form = form_described(kernel, desc);
    WEFT_TRY(form_plan(kernel, &form, &b, &(digest){0}));
    b.listing = listing;
    b.last_pass = last_pass;
    WEFT_TRY(form_source(&b, &listed, NULL));
    *out = listed.data;
    return WEFT_OK;
}

weft_status weft_kernel_listing(weft_kernel *kernel, const weft_build_desc *desc, weft_listing listing,
                                char **out) {
    return list_form(kernel, desc, listing, NULL, out);
}

const char *weft_pass_name(int index) { return pipeline_pass_name(index); }

weft_status weft_kernel_listing_after(weft_kernel *kernel, const weft_build_desc *desc, const char *pass,
                                      char **out) {
    if (out) *out = NULL;
    REQUIRE(pass);
    return list_form(kernel, desc, WEFT_LISTING_IR, pass, out);
}
