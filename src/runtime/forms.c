// The forms of a kernel: building them and loading them.
#include "backend/cache.h"
#include "base/pool.h"
#include "runtime/kernel.h"

// ---- Building

static void run_pipeline(void *context) {
    form_build *b = context;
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

weft_status form_source(void *context, blob *source, blob *facts) {
    form_build *b = context;
    weft_status status = arena_catch(&b->arena, run_pipeline, b);
    if (status == WEFT_GRADIENT_ERROR)
        error_annotate("in the derivative of kernel '%s'", b->kernel->function.name);
    if (status == WEFT_OK && source) status = copy_out(b->text, strlen(b->text), source);
    if (status == WEFT_OK && facts)
        status = copy_out(b->facts, kernel_facts_bytes(b->facts->memory_count), facts);
    arena_free(&b->arena);
    return status;
}

weft_status form_plan(weft_kernel *kernel, const weft_build_desc *desc, form_build *out, digest *out_key) {
    REQUIRE(kernel);
    REQUIRE(desc);
    if ((desc->adjoint || desc->tangent) && kernel->options.disable_backward) {
        return FAIL(WEFT_MISMATCH, "kernel '%s' has no adjoint, because its backward pass is disabled",
                    kernel->function.name);
    }
    WEFT_TRY(require_lowered(kernel));
    if (desc->adjoint && desc->tangent && !kernel->has_shadows)
        WEFT_TRY(kernel_with_shadows(kernel, &kernel));
    *out =
        (form_build){.kernel = kernel,
                     .form = {.adjoint = desc->adjoint, .tangent = desc->tangent, .general = desc->general},
                     .listing = WEFT_LISTING_SOURCE};
    *out_key = kernel->lowered->key;
    out->form.target = backend_for(desc->cuda_arch)->describe(desc->cuda_arch);
    digest_word(out_key, (uint64_t)out->form.target.vector_bytes << 4 | desc->tangent << 3 |
                             out->form.target.has_fma << 2 | desc->adjoint << 1 | desc->general);
    return WEFT_OK;
}

weft_status kernel_obtain(weft_kernel *kernel, const weft_build_desc *desc, cache_entry *out) {
    form_build b;
    digest key;
    WEFT_TRY(form_plan(kernel, desc, &b, &key));
    return cache_obtain(desc->cuda_arch, key, form_source, &b, out);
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
    form_build b;
    blob listed = {0};
    WEFT_TRY(form_plan(kernel, desc, &b, &(digest){0}));
    b.listing = listing;
    WEFT_TRY(form_source(&b, &listed, NULL));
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
    form_build b;
    digest key;
    if (recording_tape() && !desc.adjoint && !desc.tangent && !kernel->options.disable_backward &&
        pool_size() > 1 && form_plan(kernel, &desc, &b, &key) == WEFT_OK &&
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
