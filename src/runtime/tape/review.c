// Looks over a tape for gradients that would not be what the user expects.
#include "runtime/launches/objects.h"
#include "runtime/objects/object.h"
#include "runtime/tape/tape.h"

static const char *argument_name(const weft_kernel *kernel, int slot) {
    return kernel->signature->slots.items[slot].name;
}

// ---- Writes that the tape did not see

void tape_warn_of_write(weft_kernel *kernel, int slot) {
    if (!kernel)
        warn("an array that the tape needs has been written since recording ended, so the gradient may be "
             "wrong");
    else if (is_first_warning(kernel, WARNED_OVERWRITTEN))
        warn("kernel '%s', argument '%s': the array has been written since the tape stopped recording, "
             "and the gradient uses its new values",
             kernel->function.name, argument_name(kernel, slot));
}

void tape_watch_skipped(const weft_tape *tape, const weft_command *launch) {
    for (int slot = 0; slot < slot_count(launch); slot++) {
        const weft_array *array = launch->slots[slot].values;
        if (!weft_array_grad(array) || !slot_facts(launch, slot)->stored || !tape_find_used(tape, array) ||
            !is_first_warning(launch->kernel, WARNED_SKIPPED))
            continue;
        warn("kernel '%s', argument '%s': a launch that is kept off the tape overwrites an array on it, so "
             "the gradient goes on to the old values",
             launch->kernel->function.name, argument_name(launch->kernel, slot));
    }
}

// ---- Arrays without a gradient in the middle of a computation

bool tape_is_cut(const weft_tape *tape, const weft_array *array) {
    const buffer_notes *used = array && array->info.size && !array->grad ? tape_find_used(tape, array) : NULL;
    return used && used->is_cut;
}

typedef struct object_review {
    const weft_tape *tape;
    bool stores_varying, is_cut;
} object_review;

static weft_status review_object_array(void *context, weft_array *array) {
    object_review *review = context;
    buffer_notes *used = tape_find_used(review->tape, array);
    if (used && review->stores_varying) used->is_cut = true;
    review->is_cut |= tape_is_cut(review->tape, array);
    return WEFT_OK;
}

static void review_objects(const weft_tape *tape, const weft_command *launch, uint64_t varying) {
    object_review review = {tape, (launch->job.facts->object_sources & varying) != 0};
    object_list_visit(launch->objects, false, review_object_array, &review);
    if (review.is_cut && launch_writes_gradient(launch) && is_first_warning(launch->kernel, WARNED_OBJECT))
        warn("kernel '%s': a texture, volume or mesh that it reads was computed from an array that has a "
             "gradient, but has none itself, so the gradient stops there; keep the values in an array with "
             "requires_grad",
             launch->kernel->function.name);
}

static void review_launch(const weft_tape *tape, const weft_command *launch) {
    weft_kernel *kernel = launch->kernel;
    if (kernel->options.disable_backward && launch_writes_gradient(launch) &&
        is_first_warning(kernel, WARNED_DISABLED)) {
        warn("kernel '%s' writes an array that has a gradient, but its backward pass is disabled, so no "
             "gradient passes through it",
             kernel->function.name);
    }
    if (kernel->options.disable_backward || launch->skip_tape) return;
    int count = kernel->signature->slots.count;
    uint64_t varying = 0, wanted = 0;
    for (int slot = 0; slot < count; slot++) {
        const weft_array *array = launch->slots[slot].values;
        if (weft_array_grad(array) || tape_is_cut(tape, array)) varying |= slot_bit(slot);
        if (weft_array_grad(array)) wanted |= slot_facts(launch, slot)->sources;
    }
    review_objects(tape, launch, varying);
    for (int slot = 0; slot < count; slot++) {
        const weft_array *array = launch->slots[slot].values;
        if (!(wanted & slot_bit(slot)) || !slot_facts(launch, slot)->read || !tape_is_cut(tape, array) ||
            !is_first_warning(kernel, WARNED_CUT))
            continue;
        warn("kernel '%s', argument '%s': the array was computed from one that has a gradient, but has none "
             "itself, so the gradient stops there; create it with requires_grad",
             kernel->function.name, argument_name(kernel, slot));
    }
    for (int slot = 0; slot < count; slot++) {
        const weft_array *array = launch->slots[slot].values;
        if (array && (slot_facts(launch, slot)->sources & varying))
            tape_find_used(tape, array)->is_cut = true;
    }
}

static void review_copy(const weft_tape *tape, const entry *e) {
    static atomic_bool warned;
    bool from_cut = tape_is_cut(tape, e->source);
    if (from_cut && e->dest->grad && !atomic_exchange(&warned, true))
        warn("the source of a copy was computed from an array that has a gradient, but has none itself, so "
             "the gradient stops there; create it with requires_grad");
    buffer_notes *used = tape_find_used(tape, e->dest);
    used->is_cut = from_cut || weft_array_grad(e->source) || (used->is_cut && !array_is_whole(e->dest));
}

// ---- Arrays that outlive a step of a loop

typedef struct origin_check {
    const weft_tape *tape;
    const void *user; // of the entry that uses the array
} origin_check;

// A replay makes its own, which would not get the gradient of the original.
static weft_status check_origin(void *context, weft_array *array) {
    const origin_check *check = context;
    const void *maker = weft_array_grad(array) ? loop_that_made(check->tape, array) : NULL;
    if (!maker || maker == check->user) return WEFT_OK;
    return FAIL(WEFT_GRADIENT_ERROR,
                "an array that a step of a checkpointed or captured loop made is used after the "
                "loop; make it before the loop instead");
}

weft_status tape_check_output(const weft_tape *tape, weft_array *array) {
    return check_origin(&(origin_check){tape}, array);
}

// ---- Captures

// Work on a device that is not being captured would run now, before the graph has given it its input.
static weft_status check_capture(const weft_tape *tape) {
    weft_device *last = NULL, *by_state[2] = {0};
    const buffer_notes *used;
    for (size_t i = 0; (used = pointer_map_next(&tape->buffers, &i));) {
        if (used->buffer->device == last || !used->has_grad) continue;
        last = used->buffer->device;
        by_state[is_captured(last)] = last;
    }
    if (!by_state[0] || !by_state[1]) return WEFT_OK;
    return FAIL(WEFT_GRADIENT_ERROR,
                "a capture of %s cannot take a derivative that also passes through arrays on %s",
                by_state[1]->info.alias, by_state[0]->info.alias);
}

// `part` is the tape, or the body of a conditional in it.
static weft_status review_entries(const weft_tape *tape, const weft_tape *part) {
    FOR_EACH(e, part->entries) {
        if (e->kind == ENTRY_LAUNCH) WEFT_TRY(log_check(e->launch));
        if (e->kind == ENTRY_LAUNCH) review_launch(tape, e->launch);
        if (e->kind == ENTRY_COPY) review_copy(tape, e);
        if (e->kind == ENTRY_ROUTINE) routine_review(tape, part, e);
        if (e->kind == ENTRY_GRAPH) graph_review(tape, e);
        for (int i = 0; e->kind == ENTRY_CONDITIONAL && i < 2; i++) {
            const weft_tape *body = conditional_tape(e->callback->user, i);
            if (body) WEFT_TRY(review_entries(tape, body));
        }
        origin_check check = {part, e->callback ? e->callback->user : NULL};
        if (part->loops.count) WEFT_TRY(entry_visit(e, check_origin, &check));
    }
    return WEFT_OK;
}

weft_status tape_review(weft_tape *tape) {
    WEFT_TRY(check_capture(tape));
    if (tape->has_gap)
        return FAIL(WEFT_GRADIENT_ERROR,
                    "a checkpointed loop or another step on this tape did not finish; reset the tape");
    buffer_notes *used;
    for (size_t i = 0; (used = pointer_map_next(&tape->buffers, &i));) used->is_cut = false;
    return review_entries(tape, tape);
}
