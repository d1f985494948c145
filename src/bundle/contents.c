// Lists the forms that launches may need, and builds them.
#include "bundle/contents.h"

#include "backend/programs.h"
#include "base/pool.h"
#include "compiler/files/files.h"
#include "runtime/kernels/questions.h"

// ---- Listing

// Libraries share kernels and programs.
static bool is_new(bundle_contents *c, const char *key) {
    if (name_map_get(&c->listed, key)) return false;
    name_map_set(c->arena, &c->listed, key, c);
    return true;
}

static void want_form(bundle_contents *c, weft_kernel *kernel, kernel_form form, bool has_substitute) {
    PUSH(c->arena, c->wanted, ((wanted_code){kernel, form, .has_substitute = has_substitute}));
}

// The fast variant and the general one.
static void want_direction(bundle_contents *c, weft_kernel *kernel, kernel_form form, bool has_substitute) {
    want_form(c, kernel, form, has_substitute);
    form.variant.general = form.variant.may_overlap = true;
    want_form(c, kernel, form, true);
    if (!form.adjoint && !form.tangent) return;
    // For a launch that was fast, and whose gradients overlap.
    form.variant.may_overlap = false;
    if (!kernel->has_log) arena_check(c->arena, kernel_allow_overlap(kernel, &form));
    if (!form.variant.may_overlap) want_form(c, kernel, form, true);
}

// Whether a tape may choose a log for it, whatever the sizes of its arrays: see runtime/tape/log_choice.c.
static bool may_need_log(bundle_contents *c, weft_kernel *kernel, kernel_form form) {
    for (int direction = 0; direction < 2; direction++) {
        const kernel_facts *facts;
        form.adjoint = !direction;
        form.tangent = direction;
        arena_check(c->arena, kernel_analyze(kernel, &form, &facts));
        if (!facts || facts->can_refuse || facts->shared_load) return true;
    }
    return false;
}

static void want_derivatives(bundle_contents *c, weft_kernel *kernel, kernel_form form, bool has_substitute) {
    want_direction(c, kernel, (kernel_form){.target = form.target, .variant = form.variant, .adjoint = true},
                   has_substitute);
    if (c->has_tangents)
        want_direction(c, kernel,
                       (kernel_form){.target = form.target, .variant = form.variant, .tangent = true},
                       has_substitute);
}

static void want_directions(bundle_contents *c, weft_kernel *kernel, kernel_form form) {
    want_direction(c, kernel, form, false);
    if (!weft_kernel_has_backward(kernel)) return;
    bool may_log = may_need_log(c, kernel, form);
    want_derivatives(c, kernel, form, may_log);
    if (!may_log) return;
    weft_kernel *logging;
    arena_check(c->arena, kernel_derive(kernel, (kernel_changes){.adds_log = true}, &logging));
    want_direction(c, logging, form, true);
    want_derivatives(c, logging, form, false);
}

void want_kernel(bundle_contents *c, weft_kernel *kernel) {
    if (!is_new(c, arena_format(c->arena, "%p", (void *)kernel))) return;
    FOR_EACH(arch, c->archs) {
        weft_kernel *for_block;
        arena_check(c->arena, kernel_described(kernel, &(weft_build_desc){.cuda_arch = *arch}, &for_block));
        arena_check(c->arena, require_lowered(for_block));
        weft_lane_layout last = for_block->block_dim > 1 ? WEFT_LANES_ANYWHERE : WEFT_LANES_UNSEEN;
        for (weft_lane_layout lanes = 0; lanes <= last; lanes++)
            want_directions(c, for_block, (kernel_form){.target.arch = *arch, .variant.lanes = lanes});
    }
}

void want_program(bundle_contents *c, const char *file, const char *defines) {
    if (!is_new(c, arena_format(c->arena, "%s %s", file, defines ? defines : ""))) return;
    if (defines) defines = arena_format(c->arena, "%s", defines);
    FOR_EACH(arch, c->archs) {
        if (backend_for(*arch)->is_gpu)
            PUSH(c->arena, c->wanted,
                 ((wanted_code){.form.target.arch = *arch, .file = file, .defines = defines}));
    }
}

void want_basic_programs(bundle_contents *c) {
    FOR_EACH(arch, c->archs) {
        const toolchain_ops *toolchain = backend_for(*arch)->toolchain;
        if (!toolchain->basic_programs) continue;
        for (const char *const *file = toolchain->basic_programs(*arch); *file; file++)
            PUSH(c->arena, c->wanted, ((wanted_code){.form.target.arch = *arch, .file = *file}));
    }
}

static void note_element_type(bundle_contents *c, const weft_type *type) {
    FOR_EACH(known, c->element_types) {
        if (*known == type) return;
    }
    PUSH(c->arena, c->element_types, type);
}

static void want_own_kernel(bundle_contents *c, weft_kernel *kernel) {
    FOR_EACH(slot, kernel->signature->slots) note_element_type(c, slot->type->element);
    want_kernel(c, kernel);
}

static void release_kernel(void *kernel) { weft_kernel_release(kernel); }

static bool has_named_overload(const weft_module *module, const binding *generic) {
    FOR_EACH(name, module->kernel_names) {
        const binding *other = name_map_get(&module->top->bindings, *name);
        if (other->types && other->value.function == generic->value.function) return true;
    }
    return false;
}

void want_module(bundle_contents *c, weft_module *module, bool warns_of_generic) {
    note_element_type(c, weft_type_scalar(WEFT_FLOAT32));
    FOR_EACH(name, module->kernel_names) {
        weft_kernel *kernel, *overload;
        const binding *found = name_map_get(&module->top->bindings, *name);
        arena_check(c->arena, weft_module_kernel(module, *name, &kernel));
        arena_defer(c->arena, release_kernel, kernel);
        if (!weft_kernel_is_generic(kernel)) {
            want_own_kernel(c, kernel);
            continue;
        }
        FOR_EACH(types, found->overloads) {
            arena_check(c->arena, weft_kernel_specialize(kernel, *types, weft_kernel_parameter_count(kernel),
                                                         &overload));
            want_own_kernel(c, overload);
        }
        if (found->overload_error)
            warn("an overload of kernel '%s' is left out: %s", *name, found->overload_error);
        else if (warns_of_generic && !found->overloads.count && !has_named_overload(module, found))
            warn("kernel '%s' is generic, so it is not built; give it types with wp.overload", *name);
    }
}

// ---- Building

static weft_status build(wanted_code *w) {
    cache_entry entry;
    int arch = w->form.target.arch;
    WEFT_TRY(w->kernel ? kernel_obtain(w->kernel, &w->form, &entry)
                       : program_obtain(arch, &(program_launch){w->file, .defines = w->defines}, &entry));
    w->entry = entry.file;
    return WEFT_OK;
}

static void build_item(void *wanted, int item) {
    wanted_code *w = (wanted_code *)wanted + item;
    w->status = build(w);
}

static void free_entries(void *contents) {
    FOR_EACH(w, ((bundle_contents *)contents)->wanted) free(w->entry.data);
}

// An error's text belongs to a thread, so what has failed is repeated.
static void build_from(bundle_contents *c, int first) {
    pool_run_each(build_item, c->wanted.items + first, c->wanted.count - first);
    const weft_kernel *warned = NULL;
    for (wanted_code *w = c->wanted.items + first; w < c->wanted.items + c->wanted.count; w++) {
        bool is_optional = w->kernel && (w->kernel->has_log || w->status == WEFT_GRADIENT_ERROR);
        if (w->status == WEFT_OK || (is_optional && (w->has_substitute || w->kernel == warned)) ||
            build(w) == WEFT_OK)
            continue;
        if (!is_optional) arena_throw(c->arena, w->status);
        warn("%s is left out: %s", w->form.tangent ? "a tangent" : "an adjoint", weft_last_error());
        warned = w->kernel;
    }
}

// Only its code says whether a form would be another for many worlds.
static bool gains_from_many_worlds(const wanted_code *w) {
    cache_entry entry = {w->entry};
    return w->kernel && !w->form.variant.general && cache_open_entry(&entry) &&
           ((const kernel_facts *)entry.facts)->gains_from_world_lanes;
}

void build_contents(bundle_contents *c) {
    arena_defer(c->arena, free_entries, c);
    build_from(c, 0);
    int count = c->wanted.count;
    for (int i = 0; i < count; i++) {
        wanted_code w = c->wanted.items[i];
        w.form.variant.has_many_worlds = true;
        if (gains_from_many_worlds(&w)) want_form(c, w.kernel, w.form, true);
    }
    build_from(c, count);
}
