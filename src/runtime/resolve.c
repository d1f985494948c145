// Picks the variant of a launch, and checks the launch against what the kernel is known to do.
#include "runtime/command.h"
#include "runtime/object.h"

#include <inttypes.h>

// The fast variant counts items and bytes in 32 bits, with room to run past the end.
static const int64_t FAST_LIMIT = INT32_MAX - (1 << 24);
// Along one dimension, since wp.tid() is an int32.
static const int64_t MOST_INDICES = (int64_t)INT32_MAX + 1;

// These two return whether the fast variant can take what they wrote.
static bool write_grid(const weft_command *c, int tid_rank) {
    launch_grid *grid = (launch_grid *)c->job.arguments;
    grid->total = grid->repeat = 1;
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        int64_t extent = d < c->ndim ? c->dim[d] : 1;
        grid->extent[d] = d < tid_rank ? (uint32_t)extent : 1;
        grid->total *= extent;
        if (d >= tid_rank) grid->repeat *= extent;
    }
    return grid->repeat == 1 && grid->total <= FAST_LIMIT;
}

static bool write_slots(const weft_command *c) {
    bool fits = true;
    for (int m = 0; m < memory_count(c->kernel); m++) {
        const weft_array *array = c->arrays[m];
        const ir_slot *slot = slot_of(c, m);
        uint64_t *words = (uint64_t *)(c->job.arguments + slot->offset_bytes);
        c->memories[m] = (launch_memory){array ? array->view.data : NULL, array ? array->extent_bytes : 0,
                                         slot->offset_bytes};
        words[m % 2] = (uintptr_t)c->memories[m].data;
        if (m % 2) continue;
        fits &= !array || (array->info.is_contiguous && array->extent_bytes <= (size_t)FAST_LIMIT);
        words += array_slot_bytes(0) / sizeof *words;
        for (int d = 0; d < slot->type->ndim; d++) {
            *words++ = array ? (uint64_t)array->view.shape[d] : 0;
            *words++ = array ? (uint64_t)array->view.strides_bytes[d] : 0;
        }
    }
    return fits;
}

static bool is_written(const memory_facts *facts) { return facts->stored || facts->updated; }

// The numbers in the facts of a derivative are those of the forward pass.
static weft_status located(const weft_command *c, uint32_t access, weft_status status) {
    return c->job.adjoint || c->job.tangent ? status
                                            : kernel_locate_error(c->kernel, c->form, access, status);
}

static weft_status check_memory(const weft_command *c, int m, const memory_facts *facts) {
    const weft_array *array = c->arrays[m];
    const launch_grid *grid = (const launch_grid *)c->job.arguments;
    const char *name = slot_of(c, m)->name;
    if (array && array->info.read_only && is_written(facts)) {
        return fail_argument(c, WEFT_MISMATCH, name, "the kernel writes %s, which is read-only",
                             m % 2 ? "its gradient" : "this array");
    }
    if (!facts->always_accessed || facts->assumed) return WEFT_OK;
    if (!array || !array->info.size)
        return located(c, facts->always_accessed,
                       fail_argument(c, WEFT_MISMATCH, name, "every thread uses this array, but it is %s",
                                     array ? "empty" : "None"));
    for (int d = 0; d < array->info.ndim; d++) {
        if (facts->reach[d].tid < 0) continue;
        int64_t last =
            facts->reach[d].offset + facts->reach[d].scale * ((int64_t)grid->extent[facts->reach[d].tid] - 1);
        if (last < array->info.shape[d]) continue;
        return located(c, facts->reach[d].access,
                       fail_argument(c, WEFT_MISMATCH, name,
                                     "a launch of %s would reach index %" PRId64
                                     " in dimension %d of shape %s",
                                     describe_shape(c->ndim, c->dim).chars, last, d,
                                     describe_shape(array->info.ndim, array->info.shape).chars));
    }
    return WEFT_OK;
}

typedef struct overlaps {
    bool any;
    bool show_order; // threads meet in them
    int lost_read,
        lost_to; // an adjoint reads the first, and the forward pass may have written it through the second
    int into_object; // it is written, and is also an array of an object that the kernel uses
} overlaps;

typedef struct object_overlap {
    const weft_array *written;
    bool found;
} object_overlap;

static weft_status note_overlap(void *context, weft_array *array) {
    object_overlap *search = context;
    search->found |= arrays_overlap(search->written, array);
    return WEFT_OK;
}

static bool overlaps_object(const weft_command *c, const weft_array *written) {
    object_overlap search = {written};
    object_list_visit(c->objects, false, note_overlap, &search);
    return search.found;
}

static overlaps find_overlaps(const weft_command *c, const kernel_facts *facts) {
    overlaps found = {.lost_read = -1, .into_object = -1};
    for (int w = 0; w < (int)facts->memory_count; w++) {
        const memory_facts *writer = &facts->memories[w];
        if (c->objects && writer->first_write && c->arrays[w] && overlaps_object(c, c->arrays[w])) {
            found.any = found.show_order = true;
            found.into_object = w;
        }
        for (int r = 0; writer->first_write && c->arrays[w] && r < (int)facts->memory_count; r++) {
            const memory_facts *other = &facts->memories[r];
            if (r == w || !c->arrays[r] || !(other->read || is_written(other)) ||
                !arrays_overlap(c->arrays[w], c->arrays[r]))
                continue;
            bool in_step = writer->partition && writer->partition == other->partition &&
                           views_equal(&c->arrays[w]->view, &c->arrays[r]->view);
            found.any = true;
            found.show_order |= !in_step && !(writer->only_sums && other->only_sums);
            bool is_safe = in_step && other->last_read < writer->first_write && !other->read_late &&
                           !(other->last_read && writer->read_late);
            if ((c->job.adjoint || c->job.tangent) && w % 2 == 0 && other->read && !is_safe) {
                found.lost_read = r;
                found.lost_to = w;
            }
        }
    }
    return found;
}

weft_status command_resolve(weft_command *c) {
    int tid_rank;
    bool uses_tid;
    WEFT_TRY(kernel_tid_rank(c->kernel, &tid_rank, &uses_tid));
    if (!uses_tid && c->dim[0] > MOST_INDICES) tid_rank = 0;
    for (int d = 0; d < min_i64(c->ndim, tid_rank); d++) {
        if (c->dim[d] <= MOST_INDICES) continue;
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "kernel '%s': expected launch dimensions of at most 2^31 where wp.tid() counts them, but "
                    "found %s",
                    c->kernel->function.name, describe_shape(c->ndim, c->dim).chars);
    }
    bool fits = write_grid(c, tid_rank);
    fits &= write_slots(c);
    fits &= c->device->info.is_cuda || !c->kernel->options.disable_lanes;
    c->job.entry = NULL;
    if (!((const launch_grid *)c->job.arguments)->total) return WEFT_OK;

    for (int m = 0; c->checks_late && m < memory_count(c->kernel); m += 2)
        WEFT_TRY(check_reach(c, slot_of(c, m)->name, c->arrays[m]));

    const loaded_form *form;
    weft_build_desc desc = {.adjoint = c->job.adjoint, .tangent = c->job.tangent, .general = !fits};
    WEFT_TRY(kernel_load(c->kernel, c->device, desc, &form));
    if (form->facts->object_use_count)
        WEFT_TRY(c->objects ? object_list_refresh(c->objects) : command_find_objects(c, form->facts, false));
    overlaps found = find_overlaps(c, form->facts);
    if (found.any && fits) {
        desc.general = true;
        WEFT_TRY(kernel_load(c->kernel, c->device, desc, &form));
        found = find_overlaps(c, form->facts);
    }
    c->form = form;
    WEFT_TRY(check_extents(c));
    if (form->facts->needs_one_thread && ((const launch_grid *)c->job.arguments)->total > 1) {
        weft_fail(WEFT_GRADIENT_ERROR,
                  "the gradient of kernel '%s' needs the value read here, which another thread of the same "
                  "launch may have written; write to another array",
                  c->kernel->function.name);
        return kernel_locate_error(c->kernel, form, form->facts->needs_one_thread, WEFT_GRADIENT_ERROR);
    }
    if (found.into_object >= 0 && (c->job.adjoint || c->job.tangent)) {
        return fail_argument(c, WEFT_GRADIENT_ERROR, slot_of(c, found.into_object)->name,
                             "the kernel writes an array of an object that it also queries, so the gradient "
                             "cannot tell what it read; write to another array");
    }
    if (found.lost_read >= 0) {
        return fail_argument(c, WEFT_GRADIENT_ERROR, slot_of(c, found.lost_read)->name,
                             "the gradient needs its values, but the kernel may overwrite them through '%s' "
                             "before it reads them; pass separate arrays",
                             slot_of(c, found.lost_to)->name);
    }
    for (int m = 0; m < memory_count(c->kernel); m++) WEFT_TRY(check_memory(c, m, &form->facts->memories[m]));

    // Threads that share an index meet wherever they both read and write.
    bool repeats = ((const launch_grid *)c->job.arguments)->repeat > 1;
    for (int m = 0; repeats && m < memory_count(c->kernel); m++)
        found.show_order |= form->facts->memories[m].stored;
    c->job.entry = form->entry;
    c->job.facts = form->facts;
    c->job.general = form->desc.general;
    c->job.ordered =
        form->facts->ordered || (found.show_order && c->kernel->options.cpu_order != WEFT_ORDER_NEVER);
    c->device->backend->prepare(&c->job);
    return WEFT_OK;
}

// For a command that is kept.
weft_status resolve_kept(weft_command *c) {
    weft_status status = command_resolve(c);
    c->is_unfit = c->checks_late && status == WEFT_MISMATCH;
    return c->is_unfit ? WEFT_OK : status;
}
