// Runs a tape backward.
#include "runtime/tape.h"

// ---- The adjoint of a copy

// It is generic, and kept for the life of the process.
static weft_status accumulator(weft_kernel **out) {
    static _Atomic(weft_kernel *) kept;
    if (!kept) {
        weft_function *function;
        weft_kernel *made, *none = NULL;
        WEFT_TRY(library_find("_accumulate", &function));
        WEFT_TRY(weft_kernel_create(function, NULL, &made));
        if (!atomic_compare_exchange_strong(&kept, &none, made)) weft_kernel_release(made);
    }
    *out = kept;
    return WEFT_OK;
}

static weft_status accumulate(weft_array *total, weft_array *part) {
    weft_launch_desc desc = {.device = total->info.device, .ndim = WEFT_MAX_DIMS, .arg_count = 2};
    WEFT_TRY(accumulator(&desc.kernel));
    view views[2] = {total->view, part->view};
    views_simplify(&views[0], &views[1]);
    memcpy(desc.dim, views[0].shape, sizeof desc.dim);
    weft_arg args[2] = {{0}, {0}};
    desc.args = args;
    weft_command *command = NULL;
    weft_status status = array_view(total, &views[0], &args[0].array);
    if (status == WEFT_OK) status = array_view(part, &views[1], &args[1].array);
    if (status == WEFT_OK) status = weft_command_create(&desc, &command);
    if (status == WEFT_OK) status = command_run(command);
    weft_command_release(command);
    weft_array_release(args[0].array);
    weft_array_release(args[1].array);
    return status;
}

// What was overwritten has no more influence, so the destination's gradient moves to the source, or is
// dropped.
static weft_status reverse_copy(const entry *e) {
    weft_array *gradient = e->dest->grad, *total = weft_array_grad(e->source), *moved = NULL;
    if (!gradient || !gradient->info.size) return WEFT_OK;
    if (!total) return array_fill_values(gradient, NULL);
    WEFT_TRY(array_create_like(gradient, total->info.device, &moved));
    weft_status status = array_copy_values(moved, gradient);
    if (status == WEFT_OK) status = array_fill_values(gradient, NULL);
    if (status == WEFT_OK) status = accumulate(total, moved);
    weft_array_release(moved);
    return status;
}

// ---- Going backward

static weft_status swap_saved(entry *e) {
    weft_array *current;
    WEFT_TRY(array_create_like(e->dest, e->dest->info.device, &current));
    weft_status status = array_copy_values(current, e->dest);
    if (status == WEFT_OK) status = array_copy_values(e->dest, e->saved);
    weft_array_release(status == WEFT_OK ? e->saved : current);
    if (status == WEFT_OK) e->saved = current;
    return status;
}

// `*out` stays NULL if the launch passes no gradient.
static weft_status prepare_adjoint(const weft_command *launch, weft_command **out) {
    if (launch->skip_tape) return WEFT_OK;
    bool writes_gradient = false;
    for (uint32_t m = 0; m < launch->job.facts->memory_count; m += 2) {
        const weft_array *array = launch->arrays[m];
        writes_gradient |= array && array->grad && launch->job.facts->memories[m].first_write;
    }
    if (writes_gradient && launch->kernel->options.disable_backward &&
        !atomic_exchange(&launch->kernel->warned, true)) {
        warn("kernel '%s' writes an array that has a gradient, but its backward pass is disabled, so no "
             "gradient passes through it",
             launch->kernel->function.name);
    }
    if ((!writes_gradient && !launch->job.facts->writes_unknown) || launch->kernel->options.disable_backward)
        return WEFT_OK;
    WEFT_TRY(command_clone(launch, true, out));
    return command_resolve(*out);
}

static weft_status seed_loss(const weft_array *loss) {
    uint64_t one;
    scalar_write(loss->info.type->scalar, scalar_from_int(loss->info.type->scalar, 1), &one);
    return array_fill_values(loss->grad, &one);
}

static weft_status run_backward(weft_tape *tape, weft_command *const *adjoints) {
    weft_status status = WEFT_OK;
    int next = tape->entries.count;
    while (next > 0 && status == WEFT_OK) {
        entry *e = &tape->entries.items[next - 1];
        status = e->saved             ? swap_saved(e)
                 : e->dest            ? reverse_copy(e)
                 : adjoints[next - 1] ? command_run(adjoints[next - 1])
                                      : WEFT_OK;
        next -= status == WEFT_OK;
    }
    for (; next < tape->entries.count; next++) {
        weft_status restored =
            tape->entries.items[next].saved ? swap_saved(&tape->entries.items[next]) : WEFT_OK;
        if (status == WEFT_OK) status = restored;
    }
    return status;
}

weft_status weft_tape_backward(weft_tape *tape, weft_array *loss) {
    REQUIRE(tape);
    if (loss && (loss->info.size != 1 || loss->info.type->kind != WEFT_TYPE_SCALAR ||
                 !scalar_is_float(loss->info.type->scalar))) {
        return FAIL(WEFT_MISMATCH, "expected one float as the loss, but found shape %s of %s",
                    describe_shape(loss->info.ndim, loss->info.shape).chars, loss->info.type->name);
    }
    if (loss && !loss->grad)
        return FAIL(WEFT_MISMATCH, "the loss has no gradient; create it with requires_grad");
    weft_command **adjoints = calloc((size_t)tape->entries.count + 1, sizeof(weft_command *));
    if (!adjoints) return OUT_OF_MEMORY();
    weft_status status = WEFT_OK;
    for (int i = 0; i < tape->entries.count && status == WEFT_OK; i++) {
        if (tape->entries.items[i].launch)
            status = prepare_adjoint(tape->entries.items[i].launch, &adjoints[i]);
    }
    if (status == WEFT_OK && loss) status = seed_loss(loss);
    if (status == WEFT_OK) status = run_backward(tape, adjoints);
    for (int i = 0; i < tape->entries.count; i++) weft_command_release(adjoints[i]);
    free(adjoints);
    return status;
}

weft_status weft_tape_seed(weft_tape *tape, weft_array *array, weft_array *grad) {
    REQUIRE(tape);
    REQUIRE(array);
    REQUIRE(grad);
    if (!array->grad) return weft_array_set_grad(array, grad);
    if (grad->info.type != array->info.type ||
        memcmp(grad->info.shape, array->info.shape, sizeof grad->info.shape) != 0 ||
        grad->info.ndim != array->info.ndim) {
        return FAIL(WEFT_MISMATCH,
                    "expected a gradient of %s with shape %s, but found one of %s with shape %s",
                    array->info.type->name, describe_shape(array->info.ndim, array->info.shape).chars,
                    grad->info.type->name, describe_shape(grad->info.ndim, grad->info.shape).chars);
    }
    return array_copy_values(array->grad, grad);
}
