// Completes the argument block of a launch, and checks the launch against what the kernel is known to do.
#include "runtime/variants.h"

#include <inttypes.h>

// The fast variant counts items and bytes in 32 bits, with room to run past the end.
static const int64_t FAST_LIMIT = INT32_MAX - (1 << 24);
// Along one dimension, since wp.tid() is an int32.
static const int64_t MOST_INDICES = (int64_t)INT32_MAX + 1;

// Turns the numbers of threads along each dimension into numbers of blocks.
static weft_status count_blocks(weft_command *c, int tid_rank, int64_t *counts) {
    launch_grid *grid = (launch_grid *)c->job.arguments;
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

// Returns whether the fast variant can take it.
static bool write_grid(const weft_command *c, int tid_rank, const int64_t *counts) {
    launch_grid *grid = (launch_grid *)c->job.arguments;
    grid->total = grid->repeat = 1;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        grid->extent[d] = d < tid_rank ? (uint32_t)counts[d] : 1;
        grid->total *= counts[d];
        if (d >= tid_rank) grid->repeat *= counts[d];
    }
    bool is_capped = c->kernel->uses_block && c->device->info.is_cuda && c->job.max_blocks > 0;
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
    for (int m = 0; m < memory_count(c->kernel); m += 2) {
        const weft_array *array = c->arrays[m], *gradient = c->arrays[m + 1];
        const ir_slot *slot = slot_of(c, m);
        uint64_t *addresses = (uint64_t *)(c->job.arguments + slot->offset_bytes);
        c->memories[m] = memory_of(array, slot);
        c->memories[m + 1] = memory_of(gradient, slot);
        addresses[0] = (uintptr_t)c->memories[m].data;
        addresses[1] = (uintptr_t)c->memories[m + 1].data;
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

static bool is_written(const memory_facts *facts) { return facts->stored || facts->updated; }

// The numbers in the facts of a derivative are those of the forward pass.
static weft_status located(const weft_command *c, uint32_t access, weft_status status) {
    return c->job.adjoint || c->job.tangent ? status : form_locate_error(c->form, access, status);
}

static weft_status check_absent(const weft_command *c, int m, const memory_facts *facts) {
    uint64_t values[MOST_LAUNCH_STEPS];
    ir_run_steps(c->form->facts, facts->first_thread_access + 1u, c->job.arguments, values);
    if (!values[facts->first_thread_access]) return WEFT_OK;
    return located(c, (uint32_t)values[facts->first_thread_access],
                   fail_argument(c, WEFT_MISMATCH, slot_of(c, m)->name,
                                 "with these arguments the kernel uses this array, but it is %s",
                                 c->arrays[m] ? "empty" : "None"));
}

static weft_status check_memory(const weft_command *c, int m, const memory_facts *facts) {
    const weft_array *array = c->arrays[m];
    const launch_grid *grid = (const launch_grid *)c->job.arguments;
    if (array && array->info.read_only && is_written(facts)) {
        return fail_argument(c, WEFT_MISMATCH, slot_of(c, m)->name,
                             "the kernel writes %s, which is read-only",
                             m % 2 ? "its gradient" : "this array");
    }
    if (facts->first_thread_access && !c->memories[m].data) WEFT_TRY(check_absent(c, m, facts));
    if (!facts->always_accessed || facts->assumed) return WEFT_OK;
    if (!array || !array->info.size)
        return located(c, facts->always_accessed,
                       fail_argument(c, WEFT_MISMATCH, slot_of(c, m)->name,
                                     "every thread uses this array, but it is %s", array ? "empty" : "None"));
    for (int d = 0; d < array->info.ndim; d++) {
        if (facts->reach[d].tid < 0) continue;
        int64_t last =
            facts->reach[d].offset + facts->reach[d].scale * ((int64_t)grid->extent[facts->reach[d].tid] - 1);
        if (last < array->info.shape[d]) continue;
        return located(c, facts->reach[d].access,
                       fail_argument(c, WEFT_MISMATCH, slot_of(c, m)->name,
                                     "a launch of %s would reach index %" PRId64
                                     " in dimension %d of shape %s",
                                     describe_shape(c->ndim, c->dim).chars, last, d,
                                     describe_shape(array->info.ndim, array->info.shape).chars));
    }
    return WEFT_OK;
}

static weft_status check_overlaps(const weft_command *c, const overlaps *found) {
    if (found->into_object != NO_MEMORY && (c->job.adjoint || c->job.tangent)) {
        return fail_argument(c, WEFT_GRADIENT_ERROR, slot_of(c, found->into_object)->name,
                             "the kernel writes an array of an object that it also queries, so the gradient "
                             "cannot tell what it read; write to another array");
    }
    if (found->lost_read == NO_MEMORY) return WEFT_OK;
    return fail_argument(c, WEFT_GRADIENT_ERROR, slot_of(c, found->lost_read)->name,
                         "the gradient needs its values, but the kernel may overwrite them through '%s' "
                         "before it reads them; pass separate arrays",
                         slot_of(c, found->lost_to)->name);
}

// Threads that share an index meet wherever they both read and write.
static bool repeats_show(const weft_command *c) {
    for (int m = 0; ((const launch_grid *)c->job.arguments)->repeat > 1 && m < memory_count(c->kernel); m++) {
        const memory_facts *memory = &c->form->facts->memories[m];
        if (memory->stored || (memory->updated && memory->read)) return true;
    }
    return false;
}

static void log_order(const weft_command *c) {
    const launch_grid *grid = (const launch_grid *)c->job.arguments;
    int64_t worlds = 1;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) worlds *= c->job.worlds & 1u << d ? grid->extent[d] : 1;
    if (grid->total > worlds)
        log_message(WEFT_LOG_DEBUG,
                    "kernel '%s' keeps its %" PRId64 " threads in order, in %" PRId64 " world%s",
                    c->kernel->function.name, grid->total, worlds, worlds > 1 ? "s" : "");
}

// No two threads differ in these dimensions.
static unsigned single_dimensions(const launch_grid *grid) {
    unsigned single = 0;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) single |= (unsigned)(grid->extent[d] == 1) << d;
    return single;
}

weft_status command_find_meeting(const weft_command *c, thread_meeting *out) {
    const kernel_facts *facts = c->form->facts;
    const launch_grid *grid = (const launch_grid *)c->job.arguments;
    *out = facts->shared_load && grid->repeat > 1 ? THREADS_MAY_MEET : THREADS_KEEP_APART;
    if (!facts->shared_load || grid->repeat > 1) return WEFT_OK;
    uint64_t values[MOST_LAUNCH_STEPS];
    ir_run_steps(facts, facts->threads.step_count, c->job.arguments, values);
    bool is_proven = (values[facts->threads.unmixed] | single_dimensions(grid)) == ALL_DIMENSIONS;
    return is_proven ? WEFT_OK : command_inspect(c, out);
}

static weft_status order_threads(weft_command *c, const overlaps *found) {
    const kernel_facts *facts = c->form->facts;
    uint64_t values[MOST_LAUNCH_STEPS];
    ir_run_steps(facts, facts->threads.step_count, c->job.arguments, values);
    unsigned single = single_dimensions((const launch_grid *)c->job.arguments);
    thread_meeting meeting;
    WEFT_TRY(command_find_meeting(c, &meeting));
    if (meeting != THREADS_KEEP_APART) {
        weft_fail(WEFT_GRADIENT_ERROR,
                  "the gradient of kernel '%s' needs the value read here, which another thread of the same "
                  "launch may have written; write to another array",
                  c->kernel->function.name);
        return form_locate_error(c->form, facts->shared_load, WEFT_GRADIENT_ERROR);
    }
    bool may_order = c->kernel->options.cpu_order != WEFT_ORDER_NEVER;
    c->job.ordered = facts->ordered || (values[facts->threads.unordered] | single) != ALL_DIMENSIONS ||
                     (may_order && (found->show_order || repeats_show(c)));
    c->job.worlds = (found->any ? 0 : (unsigned)values[facts->threads.worlds]) | single;
    if (c->job.ordered && !c->device->info.is_cuda && is_logged(WEFT_LOG_DEBUG)) log_order(c);
    return WEFT_OK;
}

static weft_status resolve(weft_command *c) {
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
    bool fits = write_grid(c, tid_rank, counts);
    array_traits traits = write_slots(c);
    traits.are_narrow &= fits && (c->device->info.is_cuda || !c->kernel->options.disable_lanes);
    c->job.entry = NULL;
    if (!((const launch_grid *)c->job.arguments)->total) return WEFT_OK;

    for (int m = 0; c->checks_late && m < memory_count(c->kernel); m += 2)
        WEFT_TRY(check_reach(c, slot_of(c, m)->name, c->arrays[m]));

    overlaps found;
    WEFT_TRY(command_load_form(c, traits, &found));
    if (c->form->facts->waits_in_snippet && !c->device->info.is_cuda && c->job.block_dim > 1) {
        return FAIL(WEFT_UNIMPLEMENTED,
                    "kernel '%s': in a CPU block of several lanes, a snippet can wait only if it is nothing "
                    "but `WP_TILE_SYNC();`",
                    c->kernel->function.name);
    }
    if (traits.has_huge_extent) WEFT_TRY(check_extents(c));
    WEFT_TRY(order_threads(c, &found));
    WEFT_TRY(check_overlaps(c, &found));
    for (int m = 0; m < memory_count(c->kernel); m++) {
        if (m % 2 == 0 || c->arrays[m]) WEFT_TRY(check_memory(c, m, &c->form->facts->memories[m]));
    }
    c->job.entry = c->form->entry;
    c->job.facts = c->form->facts;
    c->job.general = c->form->form.variant.general;
    c->device->backend->prepare(&c->job);
    return WEFT_OK;
}

weft_status command_resolve(weft_command *c) {
    weft_status status = resolve(c);
    if (status == WEFT_GRADIENT_ERROR && c->log_obstacle)
        error_annotate("its launch could not keep it: %s", c->log_obstacle);
    return status;
}

// For a command that is kept.
weft_status resolve_kept(weft_command *c) {
    weft_status status = command_resolve(c);
    c->is_unfit = c->checks_late && status == WEFT_MISMATCH;
    return c->is_unfit ? WEFT_OK : status;
}
