// Runs a tape backward.
#include "runtime/tape/tape.h"

weft_status tape_enter(weft_tape *tape, weft_tape **out_paused) {
    if (tape->is_busy || tape->loop)
        return FAIL(WEFT_MISMATCH, "the tape is in the middle of a derivative or of a checkpointed loop");
    tape_watch_writes(tape, recording_tape() != tape);
    WEFT_TRY(tape_review(tape));
    tape->is_busy = true;
    refcount_retain(&tape->references);
    *out_paused = tape_switch(NULL);
    return WEFT_OK;
}

weft_status tape_leave(weft_tape *tape, weft_tape *paused, weft_status status) {
    tape_switch(paused);
    tape->is_busy = false;
    tape_watch_writes(tape, false);
    tape_drop(tape);
    return status;
}

weft_status check_loss(const weft_array *loss) {
    if (loss->info.size != 1 || loss->info.type->kind != WEFT_TYPE_SCALAR ||
        !scalar_is_float(loss->info.type->scalar)) {
        return FAIL(WEFT_MISMATCH, "expected one float as the loss, but found shape %s of %s",
                    describe_shape(loss->info.ndim, loss->info.shape).chars, loss->info.type->name);
    }
    return loss->grad ? WEFT_OK
                      : FAIL(WEFT_MISMATCH, "the loss has no gradient; create it with requires_grad");
}

weft_status fill_with_one(const weft_array *array) {
    uint64_t one;
    scalar_write(array->info.type->scalar, scalar_from_int(array->info.type->scalar, 1), &one);
    return array_fill_values(array, &one);
}

bool launch_writes_gradient(const weft_command *launch) {
    bool writes = false;
    for (uint32_t m = 0; !launch->skip_tape && m < launch->job.facts->memory_count; m += 2)
        writes |= weft_array_grad(launch->arrays[m]) && launch->job.facts->memories[m].first_write;
    return writes;
}

bool launch_is_differentiated(const weft_command *launch) {
    const kernel_facts *facts = launch->job.facts;
    return !launch->skip_tape && !launch->kernel->options.disable_backward &&
           (facts->writes_unknown || facts->has_rules || launch_writes_gradient(launch));
}

weft_status swap_saved(entry *e) {
    weft_array *current;
    WEFT_TRY(array_create_like(e->dest, e->dest->info.device, &current));
    weft_status status = array_copy_values(current, e->dest);
    if (status == WEFT_OK) status = array_copy_values(e->dest, e->saved);
    weft_array_release(status == WEFT_OK ? e->saved : current);
    if (status == WEFT_OK) e->saved = current;
    return status;
}

// What was overwritten has no more influence, so the destination's gradient moves to the source, or is
// dropped.
weft_status reverse_copy(weft_array *of_dest, weft_array *of_source) {
    if (!of_dest || !of_dest->info.size) return WEFT_OK;
    if (!of_source) return array_fill_values(of_dest, NULL);
    weft_array *moved = NULL;
    WEFT_TRY(array_create_like(of_dest, of_source->info.device, &moved));
    weft_status status = array_copy_values(moved, of_dest);
    if (status == WEFT_OK) status = array_fill_values(of_dest, NULL);
    if (status == WEFT_OK) status = array_accumulate(of_source, moved, NULL);
    weft_array_release(moved);
    return status;
}

static weft_status reverse_entry(entry *e, const weft_command *adjoint, retention *r) {
    switch (e->kind) {
    case ENTRY_SAVED: return swap_saved(e);
    case ENTRY_CALLBACK: return e->callback->backward(e->callback->user);
    case ENTRY_LOOP: return loop_reverse(e->callback->user, r);
    case ENTRY_ROUTINE: return routine_reverse(e, r);
    case ENTRY_COPY:
        WEFT_TRY(retention_before(r, e->dest->grad));
        WEFT_TRY(reverse_copy(e->dest->grad, weft_array_grad(e->source)));
        return retention_after(r);
    default:
        if (!adjoint) return WEFT_OK;
        WEFT_TRY(retention_before_launch(r, adjoint));
        WEFT_TRY(command_run(adjoint));
        return retention_after(r);
    }
}

weft_status restore_from(weft_tape *tape, int first, weft_status status) {
    for (entry *e = tape->entries.items + first; first < tape->entries.count; first++, e++) {
        weft_status restored = e->kind == ENTRY_SAVED ? swap_saved(e) : WEFT_OK;
        if (status == WEFT_OK) status = restored;
    }
    return status;
}

weft_status tape_reverse(weft_tape *tape, const weft_array *loss, retention *r) {
    int count = tape->entries.count, next = count;
    if (!count) return loss ? fill_with_one(loss->grad) : WEFT_OK;
    weft_command **adjoints = calloc((size_t)count, sizeof(weft_command *));
    if (!adjoints) return OUT_OF_MEMORY();
    weft_status status = WEFT_OK;
    for (int i = 0; i < count && status == WEFT_OK; i++) {
        const weft_command *launch = tape->entries.items[i].launch;
        if (!launch || !launch_is_differentiated(launch)) continue;
        status = command_clone(launch, true, &adjoints[i]);
        if (status == WEFT_OK) status = command_resolve(adjoints[i]);
    }
    if (status == WEFT_OK && loss) status = fill_with_one(loss->grad);
    while (next > 0 && status == WEFT_OK) {
        status = reverse_entry(&tape->entries.items[next - 1], adjoints[next - 1], r);
        next -= status == WEFT_OK;
    }
    for (int i = 0; i < count; i++) weft_command_release(adjoints[i]);
    free(adjoints);
    return tape->is_replay ? status : restore_from(tape, next, status);
}

weft_status weft_tape_backward(weft_tape *tape, weft_array *loss) {
    REQUIRE(tape);
    if (loss) WEFT_TRY(check_loss(loss));
    WEFT_TRY(tape_check_output(tape, loss));
    weft_tape *paused;
    WEFT_TRY(tape_enter(tape, &paused));
    retention r = {0};
    return tape_leave(tape, paused, retention_end(&r, tape_reverse(tape, loss, &r)));
}

weft_status check_companion(const weft_array *array, const weft_array *other, const char *role) {
    const weft_array_info *a = &array->info, *b = &other->info;
    if (a->type == b->type && a->ndim == b->ndim && memcmp(a->shape, b->shape, sizeof a->shape) == 0)
        return WEFT_OK;
    return FAIL(WEFT_MISMATCH, "expected a %s of %s with shape %s, but found one of %s with shape %s", role,
                a->type->name, describe_shape(a->ndim, a->shape).chars, b->type->name,
                describe_shape(b->ndim, b->shape).chars);
}

weft_status weft_tape_seed(weft_tape *tape, weft_array *array, weft_array *grad) {
    REQUIRE(tape);
    REQUIRE(array);
    REQUIRE(grad);
    WEFT_TRY(tape_check_output(tape, array));
    if (!array->grad) return weft_array_set_grad(array, grad);
    WEFT_TRY(check_companion(array, grad, "gradient"));
    return array_copy_values(array->grad, grad);
}
