// The forms that a kernel has loaded on its devices: finding one, and loading another.
#include "backend/graphs.h"
#include "base/pool.h"
#include "runtime/hook.h"
#include "runtime/kernels/forms.h"
#include "runtime/kernels/gathering.h"
#include "runtime/kernels/waiting.h"

loaded_form *form_new(weft_kernel *kernel, weft_device *device, const kernel_form *form) {
    loaded_form *made = calloc(1, sizeof *made + layout_bytes(kernel, form));
    if (!made) return NULL;
    *made = (loaded_form){.kernel = kernel, .device = device, .form = *form};
    made->form.target.arch = device ? form_settle_arch(kernel, device, form) : 0;
    if (form->variant.slots)
        made->form.variant.slots = memcpy(made->slots, form->variant.slots, layout_bytes(kernel, form));
    return made;
}

void form_free(loaded_form *form) {
    if (form->module) form->device->backend->kernels->unload(form->device, form->module);
    if (form->inspector) form->inspector->release(form->inspector);
    waiting_build_release(form->waiting);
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

// For most kernels the number of worlds makes no difference to the code.
static bool suits_worlds(const loaded_form *known, const kernel_variant *wanted) {
    if (known->form.variant.has_many_worlds == wanted->has_many_worlds || !known->device) return true;
    return !known->facts->gains_from_world_lanes || known->serves_any_worlds;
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

static bool is_built(weft_kernel *kernel, const weft_device *device, kernel_form form) {
    form_build b;
    digest key;
    form.target.arch = form_choose_arch(kernel, device, &form);
    return form_plan(kernel, &form, &b, &key) == WEFT_OK && cache_has(b.form.target.arch, key);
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
                  : form_bundled_arch(kernel, device, general) && !form_bundled_arch(kernel, device, special);
}

weft_status form_load_code(loaded_form *form, cache_entry *entry) {
    void *module = NULL;
    weft_status status =
        form->device->backend->kernels->load(form->device, &entry->code, &module, &form->entry);
    cache_entry_free(entry);
    if (status == WEFT_OK) form->module = module;
    return status;
}

static weft_status load_now(loaded_form *form) {
    cache_entry entry;
    WEFT_TRY(kernel_obtain(form->kernel, &form->form, &entry));
    form->facts = malloc(entry.facts_bytes);
    if (!form->facts) {
        cache_entry_free(&entry);
        return OUT_OF_MEMORY();
    }
    memcpy(form->facts, entry.facts, entry.facts_bytes);
    return form_load_code(form, &entry);
}

// An error comes up again when that form is loaded.
static void build_directions(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const loaded_form *forward = context;
    for (kernel_form form = forward->form; begin < end; begin++) {
        form.adjoint = begin;
        if (form_build_only(forward->kernel, form) != WEFT_OK) return;
    }
}

// A kernel that is first launched under a tape has its adjoint built at the same time, on another core.
static void build_with_adjoint(loaded_form *loading) {
    const kernel_form *form = &loading->form;
    form_build b;
    digest key;
    if (recording_tape() && !form->adjoint && !form->tangent && !loading->kernel->options.disable_backward &&
        pool_size() > 1 && form_plan(loading->kernel, form, &b, &key) == WEFT_OK &&
        cache_would_store(b.form.target.arch, key))
        pool_run(build_directions, loading, 2, 1, 2);
}

static bool can_wait(const loaded_form *form) {
    weft_device *device = form->device;
    bool has_later_turn = device->backend->graphs->is_capturing(device) || is_gathering_builds();
    return has_later_turn && pool_size() > 1 && !is_built(form->kernel, device, form->form);
}

static weft_status load_form(loaded_form *form) {
    if (can_wait(form)) {
        WEFT_TRY(form_put_off_build(form));
    } else {
        build_with_adjoint(form);
        WEFT_TRY(load_now(form));
    }
    kernel_form sibling = form->form;
    sibling.variant.has_many_worlds = !sibling.variant.has_many_worlds;
    form->is_bundled = form_bundled_arch(form->kernel, form->device, &form->form);
    form->serves_any_worlds = form->is_bundled && !form_bundled_arch(form->kernel, form->device, &sibling);

    // Lets a machine without a GPU check that what it runs would build for one.
    kernel_form for_gpu = form->form;
    for_gpu.variant.has_many_worlds = false;
    for_gpu.target.arch = device_is_gpu(form->device) ? 0 : (int)environment_number("WEFT_ALSO_BUILD_FOR", 0);
    return for_gpu.target.arch ? form_build_only(form->kernel, for_gpu) : WEFT_OK;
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
    IN_STANDARD_FLOAT_MODE;
    double started = clock_milliseconds();
    weft_status status = load_form(loading);
    if (status != WEFT_OK) {
        form_free(loading);
        return status;
    }
    kernel_keep_form(kernel, loading);
    log_message(WEFT_LOG_DEBUG, "loaded kernel '%s' (%s%s%s%s%s%s%s) on %s in %.1f ms", kernel->function.name,
                form->variant.general ? "general" : "fast", form->variant.slots ? ", for views" : "",
                form->adjoint ? ", adjoint" : "", form->tangent ? ", tangent" : "",
                loading->facts->has_world_lanes ? ", a world in each lane" : "",
                loading->is_bundled ? ", from a bundle's " : ", for ",
                target_for(loading->form.target.arch).name, device->info.alias,
                clock_milliseconds() - started);
    *out = loading;
    return WEFT_OK;
}

static weft_status load_plain_form(weft_kernel *kernel, weft_device *device, int block_dim,
                                   const loaded_form **out) {
    weft_build_desc desc = {.cuda_arch = device->info.arch, .block_dim = block_dim};
    WEFT_TRY(kernel_described(kernel, &desc, &kernel));
    WEFT_TRY(kernel_load(kernel, device, &(kernel_form){0}, out));
    return form_require_code(*out);
}

weft_status weft_kernel_measure(weft_kernel *kernel, weft_device *device, int block_dim,
                                weft_kernel_resources *out) {
    REQUIRE(kernel);
    REQUIRE(device);
    REQUIRE(out);
    if (block_dim < 0 || block_dim > LARGEST_BLOCK_DIM)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected a block_dim from 1 to %d, but found %d",
                    LARGEST_BLOCK_DIM, block_dim);
    if (!device_is_gpu(device))
        return FAIL(WEFT_MISMATCH, "expected a CUDA device for the registers of a kernel, but found the CPU");
    const loaded_form *form;
    WEFT_TRY(load_plain_form(kernel, device, block_dim, &form));
    return device->backend->kernels->measure(device, form->entry, out);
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
    WEFT_TRY(load_plain_form(kernel, device, largest > LARGEST_BLOCK_DIM ? 0 : largest, &form));
    return device->backend->kernels->suggest_block(device, form->entry, largest, out_block_dim,
                                                   out_block_count);
}
