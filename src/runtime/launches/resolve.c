// The second step of a launch: completes the argument block, loads the form of the kernel that suits the
// arrays, and checks the launch against what that is known to do.
#include "runtime/kernels/gathering.h"
#include "runtime/launches/checks.h"
#include "runtime/launches/launch.h"
#include "runtime/launches/phases.h"

// The special variant counts items and bytes in 32 bits, with room to run past the end.
static const int64_t FAST_LIMIT = INT32_MAX - (1 << 24);
// Along one dimension, since wp.tid() is an int32.
static const int64_t MOST_INDICES = (int64_t)INT32_MAX + 1;

// Turns the numbers of threads along each dimension into numbers of blocks.
static weft_status count_blocks(weft_command *c, int tid_rank, int64_t *counts) {
    launch_grid *grid = grid_of(c);
    int block_dim = c->kernel->block_dim, last = c->ndim - 1;
    if (c->ndim >= tid_rank && counts[last] % block_dim == 0) {
        c->lanes = c->ndim == tid_rank ? WEFT_LANES_IN_LAST_INDEX : WEFT_LANES_UNSEEN;
        counts[last] /= block_dim;
        return WEFT_OK;
    }
    c->lanes = WEFT_LANES_ANYWHERE;
    grid->thread_counts[WEFT_MAX_DIMS] = 1;
    for (int d = WEFT_MAX_DIMS - 1; d >= 0; d--) {
        grid->thread_counts[d] = grid->thread_counts[d + 1] * counts[d];
        counts[d] = 1;
    }
    counts[0] = grid->thread_counts[0] / block_dim + (grid->thread_counts[0] % block_dim != 0);
    if (counts[0] <= MOST_INDICES) return WEFT_OK;
    return FAIL(
        WEFT_INVALID_ARGUMENT,
        "kernel '%s': expected at most 2^31 blocks, or a last dimension that block_dim divides, but found %s",
        c->kernel->function.name, describe_shape(c->ndim, c->dim).chars);
}

// Returns whether the special variant can take it.
static bool write_grid(const weft_command *c, int tid_rank, const int64_t *counts) {
    launch_grid *grid = grid_of(c);
    grid->total = grid->repeat = 1;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        grid->extent[d] = d < tid_rank ? (uint32_t)counts[d] : 1;
        grid->total *= counts[d];
        if (d >= tid_rank) grid->repeat *= counts[d];
    }
    bool is_capped = c->kernel->uses_block && device_is_gpu(c->device) && c->job.max_blocks > 0;
    return grid->repeat == 1 &&
           grid->total <= (is_capped ? min_i64(c->job.max_blocks, FAST_LIMIT) : FAST_LIMIT);
}

static launch_memory memory_of(const weft_array *array, const ir_slot *slot) {
    return array ? (launch_memory){array->view.data, array->extent_bytes, slot->offset_bytes,
                                   array->info.is_contiguous}
                 : (launch_memory){.slot_offset_bytes = slot->offset_bytes};
}

static array_traits write_slots(const weft_command *c) {
    array_traits traits = {.are_narrow = true};
    int64_t extent_bits = 0;
    for (int i = 0; i < slot_count(c); i++) {
        const weft_array *array = c->slots[i].values;
        const ir_slot *slot = slot_at(c, i);
        launch_memory values = memory_of(array, slot), gradient = memory_of(c->slots[i].gradient, slot);
        c->memories[values_memory(i)] = values;
        c->memories[gradient_memory(i)] = gradient;
        uint64_t *addresses = (uint64_t *)(c->job.arguments + slot->offset_bytes);
        addresses[VALUES_MEMORY] = (uintptr_t)values.data;
        addresses[GRADIENT_MEMORY] = (uintptr_t)gradient.data;
        int64_t *words = (int64_t *)((char *)addresses + array_slot_bytes(0));
        if (!array) {
            memset(words, 0, array_slot_bytes(slot->type->ndim) - array_slot_bytes(0));
            continue;
        }
        traits.are_narrow &= array->extent_bytes <= (size_t)FAST_LIMIT;
        traits.has_strides |= !array->info.is_contiguous;
        for (int d = 0, ndim = slot->type->ndim; d < ndim; d++) {
            extent_bits |= *words++ = array->view.shape[d];
            *words++ = array->view.strides_bytes[d];
        }
    }
    traits.has_huge_extent = extent_bits > INT32_MAX;
    traits.are_narrow &= !traits.has_huge_extent;
    return traits;
}

static weft_status lay_out_threads(weft_command *c, bool *out_is_small) {
    int tid_rank;
    bool uses_tid;
    WEFT_TRY(kernel_tid_rank(c->kernel, &tid_rank, &uses_tid));
    if (!uses_tid && c->dim[0] > MOST_INDICES && c->kernel->block_dim == 1) tid_rank = 0;
    for (int d = 0; d < min_i64(c->ndim, tid_rank); d++) {
        if (c->dim[d] <= MOST_INDICES) continue;
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "kernel '%s': expected launch dimensions of at most 2^31 where wp.tid() counts them, but "
                    "found %s",
                    c->kernel->function.name, describe_shape(c->ndim, c->dim).chars);
    }
    int64_t counts[WEFT_MAX_DIMS];
    for (int d = 0; d < WEFT_MAX_DIMS; d++) counts[d] = d < c->ndim ? c->dim[d] : 1;
    if (c->kernel->block_dim > 1) WEFT_TRY(count_blocks(c, tid_rank, counts));
    *out_is_small = write_grid(c, tid_rank, counts);
    return WEFT_OK;
}

static weft_status check_reach_late(const weft_command *c) {
    for (int slot = 0; slot < slot_count(c); slot++)
        WEFT_TRY(check_reach(c, slot_at(c, slot)->name, c->slots[slot].values));
    return WEFT_OK;
}

static weft_status check_snippets(const weft_command *c) {
    if (!c->form->facts->waits_in_snippet || device_is_gpu(c->device) || c->job.block_dim <= 1)
        return WEFT_OK;
    return FAIL(WEFT_UNIMPLEMENTED,
                "kernel '%s': in a CPU block of several lanes, a snippet can wait only if it is nothing "
                "but `WP_TILE_SYNC();`",
                c->kernel->function.name);
}

static bool has_many_worlds(const weft_command *c) {
    return kernel_may_have_worlds(c->kernel, c->device) &&
           grid_of(c)->extent[0] >= c->device->backend->kernels->many_worlds();
}

// Only the facts of a form show whether these arguments keep the worlds apart.
static weft_status choose_form(weft_command *c, array_traits traits, overlaps *out) {
    WEFT_TRY(launch_load_form(c, traits, out));
    WEFT_TRY(check_snippets(c));
    if (traits.has_huge_extent) WEFT_TRY(check_extents(c));
    WEFT_TRY(order_threads(c, out));
    bool wastes_lanes =
        c->form->facts->has_world_lanes && !job_has_worlds(&c->job) && !c->job.has_listed_worlds;
    if (!wastes_lanes || !traits.has_many_worlds) return WEFT_OK;
    traits.has_many_worlds = false;
    return choose_form(c, traits, out);
}

static weft_status find_rival(weft_command *c, array_traits traits) {
    const loaded_form *form = c->form;
    c->rival = NULL;
    memset(&c->job.rival, 0, sizeof c->job.rival);
    if (!form->facts->has_world_lanes || !form->facts->needs_lane_trial || form->is_bundled) return WEFT_OK;
    traits.has_many_worlds = false;
    weft_status status = launch_load_form(c, traits, &(overlaps){0});
    const loaded_form *rival = c->form;
    c->form = form;
    if (status != WEFT_OK || rival->form.variant.general) return status;
    c->rival = rival;
    c->job.rival.entry = &rival->entry;
    c->job.rival.facts = rival->facts;
    c->job.rival.trial = (lane_trial *)&form->trial;
    return WEFT_OK;
}

static weft_status resolve(weft_command *c) {
    // The argument block
    bool is_small;
    WEFT_TRY(lay_out_threads(c, &is_small));
    array_traits traits = write_slots(c);
    traits.are_narrow &= is_small && (device_is_gpu(c->device) || !c->kernel->options.disable_lanes);
    c->job.entry = NULL;
    if (!grid_of(c)->total) return WEFT_OK;
    if (c->checks_late) WEFT_TRY(check_reach_late(c));

    // The form, and what its facts say of these arguments
    overlaps found;
    traits.has_many_worlds = has_many_worlds(c);
    WEFT_TRY(choose_form(c, traits, &found));
    WEFT_TRY(check_overlaps(c, &found));
    WEFT_TRY(check_arrays(c));
    WEFT_TRY(find_rival(c, traits));

    // The job for the back end
    c->job.entry = &c->form->entry;
    c->job.facts = c->form->facts;
    c->job.general = c->form->form.variant.general;
    c->device->backend->kernels->prepare(&c->job);
    if (c->job.facts->has_phases) WEFT_TRY(plan_phases(c, &found));
    log_gpu_order(c);
    if (c->rival) WEFT_TRY(gathering_add(c->rival));
    return gathering_add(c->form);
}

weft_status launch_resolve(weft_command *c) {
    weft_status status = resolve(c);
    if (status == WEFT_GRADIENT_ERROR && c->log_obstacle)
        error_annotate("its launch could not keep it: %s", c->log_obstacle);
    return status;
}

weft_status launch_resolve_kept(weft_command *c) {
    weft_status status = launch_resolve(c);
    c->has_late_error = c->checks_late && status == WEFT_MISMATCH;
    return c->has_late_error ? WEFT_OK : status;
}
