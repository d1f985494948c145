// Runs a tape backward.
#include "runtime/arrays/copy.h"
#include "runtime/kernels/gathering.h"
#include "runtime/launches/launch.h"
#include "runtime/tape/tape.h"

weft_status tape_enter(weft_tape *tape, weft_tape **out_paused) {
    tape->is_busy = true;
    *out_paused = tape_switch(NULL);
    tape_watch_writes(tape, true);
    weft_status status = tape_review(tape);
    return status == WEFT_OK ? status : tape_leave(tape, *out_paused, status);
}

weft_status tape_leave(weft_tape *tape, weft_tape *paused, weft_status status) {
    tape_switch(paused);
    tape->is_busy = false;
    tape_watch_writes(tape, false);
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
    for (int slot = 0; !launch->skip_tape && slot < slot_count(launch); slot++)
        writes |= weft_array_grad(launch->slots[slot].values) && slot_facts(launch, slot)->first_write;
    return writes;
}

bool launch_is_differentiated(const weft_command *launch) {
    const kernel_facts *facts = launch->job.facts;
    return !launch->skip_tape && !launch->kernel->options.disable_backward &&
           (facts->writes_unknown || facts->has_rules || launch_writes_gradient(launch));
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

typedef struct backward_pass {
    const weft_tape *tape;
    weft_array *loss;
    history history;
    graph_checks graphs;
    weft_command **adjoints; // by entry
    retention *retention;
} backward_pass;

static weft_status reverse_entry(const weft_tape *tape, backward_pass *pass, int index) {
    const entry *e = &tape->entries.items[index];
    const weft_command *adjoint = pass->adjoints[index];
    retention *r = pass->retention;
    switch (e->kind) {
    case ENTRY_SAVED: return history_undo(&pass->history, index);
    case ENTRY_GRAPH: return graph_check_backward(&pass->graphs, index);
    case ENTRY_CALLBACK: return e->callback->backward(e->callback->user);
    case ENTRY_LOOP: return loop_reverse(e->callback->user, r);
    case ENTRY_CONDITIONAL: return conditional_reverse(e, (graph_place){&pass->graphs, index}, r);
    case ENTRY_ROUTINE: return routine_reverse(e, r);
    case ENTRY_COPY:
        WEFT_TRY(retention_before(r, e->dest->grad));
        WEFT_TRY(reverse_copy(e->dest->grad, weft_array_grad(e->source)));
        return retention_after(r);
    default:
        if (!adjoint) return WEFT_OK;
        WEFT_TRY(retention_before_launch(r, adjoint));
        WEFT_TRY(launch_submit(adjoint));
        return retention_after(r);
    }
}

// It changes nothing.
static weft_status prepare(void *context) {
    backward_pass *pass = context;
    const weft_tape *tape = pass->tape;
    WEFT_TRY(graph_checks_begin(&pass->graphs, tape));
    WEFT_TRY(graph_checks_add_output(&pass->graphs, pass->loss));
    weft_array *output;
    for (size_t i = 0; (output = pointer_map_next(&tape->seeded, &i));)
        WEFT_TRY(graph_checks_add_output(&pass->graphs, output));
    for (int i = 0; i < tape->entries.count; i++) {
        const weft_command *launch = tape->entries.items[i].launch;
        if (!launch || !launch_is_differentiated(launch)) continue;
        WEFT_TRY(command_clone(launch, true, &pass->adjoints[i]));
        WEFT_TRY(launch_resolve(pass->adjoints[i]));
    }
    return WEFT_OK;
}

weft_status tape_reverse(weft_tape *tape, weft_array *loss, retention *r) {
    int count = tape->entries.count, next = count;
    if (!count) return loss ? fill_with_one(loss->grad) : WEFT_OK;
    backward_pass pass = {tape, loss, .history = {tape}, .retention = r};
    pass.adjoints = calloc((size_t)count, sizeof(weft_command *));
    if (!pass.adjoints) return OUT_OF_MEMORY();
    weft_status status = gather_builds(prepare, &pass);
    if (status == WEFT_OK && !tape->is_replay && !tape->is_body) status = adopt_zero_gradients(tape, 0);
    if (status == WEFT_OK && loss) status = fill_with_one(loss->grad);
    while (next > 0 && status == WEFT_OK) status = reverse_entry(tape, &pass, --next);
    for (int i = 0; i < count; i++) weft_command_release(pass.adjoints[i]);
    free(pass.adjoints);
    graph_checks_end(&pass.graphs);
    release_arrays(&tape->seeded);
    return history_end(&pass.history, next, status);
}

weft_status weft_tape_backward(weft_tape *tape, weft_array *loss) {
    IN_STANDARD_FLOAT_MODE;
    CLAIM_IDLE(tape);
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

// Whether `other` has the shape of `array`, and then more extents of 1.
static bool has_spare_dimensions(const weft_array *array, const weft_array *other) {
    const weft_array_info *a = &array->info, *b = &other->info;
    return b->ndim > a->ndim && a->size == b->size && b->is_contiguous &&
           memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape) == 0;
}

weft_status weft_tape_seed(weft_tape *tape, weft_array *array, weft_array *grad) {
    CLAIM(tape);
    REQUIRE(array);
    REQUIRE(grad);
    if (has_spare_dimensions(array, grad)) {
        weft_array *reshaped;
        WEFT_TRY(weft_array_reshape(grad, array->info.ndim, array->info.shape, &reshaped));
        weft_status status = weft_tape_seed(tape, array, reshaped);
        weft_array_release(reshaped);
        return status;
    }
    WEFT_TRY(tape_check_output(tape, array));
    if (tape->has_graphs) WEFT_TRY(keep_array(&tape->seeded, array));
    if (!array->grad) return weft_array_set_grad(array, grad);
    WEFT_TRY(check_companion(array, grad, "gradient"));
    return array_copy_values(array->grad, grad);
}
