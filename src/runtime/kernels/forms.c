// The forms of a kernel: building them and loading them.
#include "runtime/kernels/forms.h"
#include "base/pool.h"
#include "runtime/hook.h"
#include "runtime/kernels/progress.h"

// ---- Building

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

static size_t layout_bytes(const weft_kernel *kernel, const kernel_form *form) {
    return form->variant.slots ? (size_t)kernel->signature->slots.count * sizeof(slot_layout) : 0;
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
    *out_key = kernel->lowered->key;
    code_target target = out->form.target = target_for(form->target.arch);
    uint64_t choices[] = {(uint64_t)target.vector_bytes,
                          target.has_fma,
                          target.forces_world_lanes,
                          form->adjoint,
                          form->tangent,
                          form->variant.general,
                          form->variant.may_overlap,
                          form->variant.has_many_worlds,
                          form->variant.lanes};
    digest_bytes(out_key, choices, sizeof choices);
    if (form->variant.slots) digest_bytes(out_key, form->variant.slots, layout_bytes(kernel, form));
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
    double started = clock_milliseconds();
    weft_status status = cache_obtain(form->target.arch, key, watched_source, &w, out);
    if (w.has_begun) progress_end(w.is_shown, clock_milliseconds() - started);
    return status;
}

static weft_status build_form(weft_kernel *kernel, kernel_form form) {
    cache_entry entry;
    WEFT_TRY(kernel_obtain(kernel, &form, &entry));
    cache_entry_free(&entry);
    return WEFT_OK;
}

weft_status weft_kernel_build(weft_kernel *kernel, const weft_build_desc *desc) {
    REQUIRE(kernel);
    REQUIRE(desc);
    WEFT_TRY(kernel_described(kernel, desc, &kernel));
    return build_form(kernel, form_described(kernel, desc));
}

typedef struct build_list {
    weft_kernel **kernels; // NULL where one could not be lowered
    const weft_build_desc *descs;
    atomic_int first_failed;
} build_list;

static void build_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    build_list *list = context;
    for (int i = (int)begin; i < end; i++) {
        weft_kernel *kernel = list->kernels[i];
        if (kernel && build_form(kernel, form_described(kernel, &list->descs[i])) == WEFT_OK) continue;
        for (int seen = list->first_failed;
             i < seen && !atomic_compare_exchange_weak(&list->first_failed, &seen, i);) {
        }
    }
}

// Lowering calls the host, so it stays on the caller's thread, as does the error text.
weft_status weft_kernels_build(weft_kernel *const *kernels, const weft_build_desc *descs, int count) {
    REQUIRE((kernels && descs && count > 0) || !count);
    build_list list = {calloc((size_t)count + 1, sizeof(weft_kernel *)), descs, count};
    if (!list.kernels) return OUT_OF_MEMORY();
    for (int i = 0; i < count; i++) {
        if (kernels[i] && kernel_described(kernels[i], &descs[i], &list.kernels[i]) != WEFT_OK)
            list.kernels[i] = NULL;
    }
    if (count) pool_run(build_range, &list, count, 1, pool_size());
    free(list.kernels);
    return list.first_failed < count
               ? weft_kernel_build(kernels[list.first_failed], &descs[list.first_failed])
               : WEFT_OK;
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

// ---- Loading

loaded_form *form_new(weft_kernel *kernel, weft_device *device, const kernel_form *form) {
    loaded_form *made = calloc(1, sizeof *made + layout_bytes(kernel, form));
    if (!made) return NULL;
    *made = (loaded_form){.kernel = kernel, .device = device, .form = *form};
    made->form.target.arch = device ? device->info.arch : 0;
    if (form->variant.slots)
        made->form.variant.slots = memcpy(made->slots, form->variant.slots, layout_bytes(kernel, form));
    return made;
}

void form_free(loaded_form *form) {
    if (form->module) form->device->backend->kernels->unload(form->device, form->module);
    if (form->inspector) form->inspector->release(form->inspector);
    free(form->derivative_reads);
    free(form->facts);
    free(form);
}

void kernel_keep_form(weft_kernel *kernel, loaded_form *form) {
    while (!atomic_compare_exchange_weak(&kernel->forms, &form->next, form)) {
    }
}

bool kernel_may_have_worlds(const weft_kernel *kernel, const weft_device *device) {
    const ir_program *program = kernel->lowered->program;
    return !device_is_gpu(device) && (program->tid_rank > 1 || program->block_dim);
}

// For most kernels the number of worlds makes no difference to the code. A bundle's code serves any number.
static bool suits_worlds(const loaded_form *known, const kernel_variant *wanted) {
    if (known->form.variant.has_many_worlds == wanted->has_many_worlds || !known->entry) return true;
    return !known->facts->gains_from_world_lanes || (wanted->has_many_worlds && known->is_bundled);
}

const loaded_form *kernel_find_form(const weft_kernel *kernel, const weft_device *device,
                                    const kernel_form *form) {
    const kernel_variant *wanted = &form->variant;
    for (const loaded_form *known = kernel->forms; known; known = known->next) {
        const kernel_variant *its = &known->form.variant;
        if (known->device == device && known->form.adjoint == form->adjoint &&
            known->form.tangent == form->tangent && its->general == wanted->general &&
            its->may_overlap == wanted->may_overlap && its->lanes == wanted->lanes &&
            suits_worlds(known, wanted) && !its->slots == !wanted->slots &&
            (!its->slots || memcmp(its->slots, wanted->slots, layout_bytes(kernel, form)) == 0))
            return known;
    }
    return NULL;
}

static bool is_bundled(weft_kernel *kernel, const weft_device *device, kernel_form form) {
    form_build b;
    digest key;
    form.target.arch = device->info.arch;
    return form_plan(kernel, &form, &b, &key) == WEFT_OK && cache_is_offered(device->info.arch, key);
}

static bool is_built(weft_kernel *kernel, const weft_device *device, kernel_form form) {
    form_build b;
    digest key;
    form.target.arch = device->info.arch;
    return form_plan(kernel, &form, &b, &key) == WEFT_OK && cache_has(device->info.arch, key);
}

bool kernel_prefers_general(weft_kernel *kernel, weft_device *device, const kernel_form *special,
                            const kernel_form *general) {
    enum { MOST_SPECIAL_FORMS = 24 };
    int count = 0;
    for (const loaded_form *known = kernel->forms; known; known = known->next)
        count += known->device == device && known->form.variant.slots;
    if (count >= MOST_SPECIAL_FORMS) return true;
    const loaded_form *loaded = kernel_find_form(kernel, device, general);
    return loaded ? loaded->is_bundled
                  : is_bundled(kernel, device, *general) && !is_bundled(kernel, device, *special);
}

static weft_status load_form(weft_kernel *kernel, loaded_form *form) {
    cache_entry entry;
    blob facts = {0};
    void *module = NULL;
    WEFT_TRY(kernel_obtain(kernel, &form->form, &entry));
    weft_status status = copy_out(entry.facts, entry.facts_bytes, &facts);
    if (status == WEFT_OK)
        status = form->device->backend->kernels->load(form->device, &entry.code, &module, &form->entry);
    form->facts = (kernel_facts *)facts.data;
    cache_entry_free(&entry);
    WEFT_TRY(status);
    form->module = module;
    form->is_bundled = is_bundled(kernel, form->device, form->form);

    // Lets a machine without a GPU check that what it runs would build for one.
    kernel_form for_gpu = form->form;
    for_gpu.target.arch = device_is_gpu(form->device) ? 0 : (int)environment_number("WEFT_ALSO_BUILD_FOR", 0);
    return for_gpu.target.arch ? build_form(kernel, for_gpu) : WEFT_OK;
}

// An error comes up again when that form is loaded.
static void build_directions(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const loaded_form *forward = context;
    for (kernel_form form = forward->form; begin < end; begin++) {
        form.adjoint = begin;
        if (build_form(forward->kernel, form) != WEFT_OK) return;
    }
}

// A kernel that is first launched under a tape has its adjoint built at the same time, on another core.
static void build_with_adjoint(loaded_form *loading) {
    const kernel_form *form = &loading->form;
    form_build b;
    digest key;
    if (recording_tape() && !form->adjoint && !form->tangent && !loading->kernel->options.disable_backward &&
        pool_size() > 1 && form_plan(loading->kernel, form, &b, &key) == WEFT_OK &&
        cache_would_store(form->target.arch, key))
        pool_run(build_directions, loading, 2, 1, 2);
}

// Saves a build if the form for the other number of worlds is built, and serves too. Else it gives NULL.
static weft_status load_sibling(weft_kernel *kernel, weft_device *device, const kernel_form *form,
                                const loaded_form **out) {
    kernel_form sibling = *form;
    sibling.variant.has_many_worlds = !form->variant.has_many_worlds;
    if (form->variant.general || !kernel_may_have_worlds(kernel, device) || is_built(kernel, device, *form) ||
        !is_built(kernel, device, sibling))
        return WEFT_OK;
    WEFT_TRY(kernel_load(kernel, device, &sibling, out));
    *out = kernel_find_form(kernel, device, form);
    return WEFT_OK;
}

weft_status kernel_load(weft_kernel *kernel, weft_device *device, const kernel_form *form,
                        const loaded_form **out) {
    *out = kernel_find_form(kernel, device, form);
    if (*out) return WEFT_OK;
    WEFT_TRY(require_lowered(kernel));
    WEFT_TRY(load_sibling(kernel, device, form, out));
    if (*out) return WEFT_OK;
    loaded_form *loading = form_new(kernel, device, form);
    if (!loading) return OUT_OF_MEMORY();
    double started = clock_milliseconds();
    build_with_adjoint(loading);
    weft_status status = load_form(kernel, loading);
    if (status != WEFT_OK) {
        form_free(loading);
        return status;
    }
    kernel_keep_form(kernel, loading);
    log_message(WEFT_LOG_DEBUG, "loaded kernel '%s' (%s%s%s%s) on %s in %.1f ms", kernel->function.name,
                form->variant.general ? "general" : "fast", form->variant.slots ? ", for views" : "",
                form->adjoint ? ", adjoint" : "", form->tangent ? ", tangent" : "", device->info.alias,
                clock_milliseconds() - started);
    *out = loading;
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
    if (!device_is_gpu(device)) return WEFT_OK;
    const loaded_form *form;
    WEFT_TRY(kernel_described(kernel,
                              &(weft_build_desc){.cuda_arch = device->info.arch,
                                                 .block_dim = largest > LARGEST_BLOCK_DIM ? 0 : largest},
                              &kernel));
    WEFT_TRY(kernel_load(kernel, device, &(kernel_form){0}, &form));
    return device->backend->kernels->suggest_block(device, form->entry, largest, out_block_dim,
                                                   out_block_count);
}
