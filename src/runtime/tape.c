// The tape.
//
// It remembers which arrays each launch has read. Before anything overwrites one of them that the launch's
// adjoint needs, the old contents are saved in an entry of their own. Going backward swaps each saved copy
// with its array, and going forward again afterwards swaps them back.
#include "runtime/runtime.h"

typedef struct entry {
    weft_command *launch;
    weft_array *dest;   // of a copy or a fill; or the array that was saved
    weft_array *source; // of a copy, if it has a gradient
    weft_array *saved;
} entry;

// An array that a recorded launch has read, and that nothing has overwritten since.
typedef struct pending_read {
    struct pending_read *next;
    const weft_array *array;
    weft_kernel *kernel; // NULL for an array inside a struct array, which is taken to be needed
    int slot;
} pending_read;

enum { BUCKET_COUNT = 256 };

struct weft_tape {
    arena arena;
    LIST(entry) entries;
    pending_read *reads[BUCKET_COUNT]; // by buffer
    refcount references;               // the owner's, and one while it records
    atomic_bool is_recording;
    entry new_entry; // on its way into `entries`
};

static _Thread_local weft_tape *active_tape;

weft_tape *recording_tape(void) { return active_tape; }

static void entry_release(const entry *e) {
    weft_command_release(e->launch);
    weft_array_release(e->dest);
    weft_array_release(e->source);
    weft_array_release(e->saved);
}

static void forget(pending_read **link) {
    pending_read *read = *link;
    *link = read->next;
    free(read);
}

static void clear(weft_tape *tape) {
    FOR_EACH(e, tape->entries) entry_release(e);
    arena_free(&tape->arena);
    memset(&tape->entries, 0, sizeof tape->entries);
    for (int i = 0; i < BUCKET_COUNT; i++) {
        while (tape->reads[i]) forget(&tape->reads[i]);
    }
}

weft_status weft_tape_create(weft_tape **out) {
    REQUIRE(out);
    *out = calloc(1, sizeof **out);
    if (!*out) return OUT_OF_MEMORY();
    (*out)->references = 1;
    return WEFT_OK;
}

static void drop(weft_tape *tape) {
    if (!refcount_release(&tape->references)) return;
    clear(tape);
    free(tape);
}

weft_status weft_tape_begin(weft_tape *tape) {
    REQUIRE(tape);
    if (active_tape)
        return FAIL(WEFT_MISMATCH, "this thread is already recording on a tape; tapes do not nest");
    if (atomic_exchange(&tape->is_recording, true))
        return FAIL(WEFT_MISMATCH, "another thread is recording on this tape");
    refcount_retain(&tape->references);
    active_tape = tape;
    return WEFT_OK;
}

weft_status weft_tape_end(weft_tape *tape) {
    REQUIRE(tape);
    if (active_tape != tape) return FAIL(WEFT_MISMATCH, "this thread is not recording on this tape");
    active_tape = NULL;
    tape->is_recording = false;
    drop(tape);
    return WEFT_OK;
}

void weft_tape_release(weft_tape *tape) {
    if (!tape) return;
    if (active_tape == tape) {
        active_tape = NULL;
        tape->references--;
    }
    drop(tape);
}

// ---- Recording

static pending_read **bucket_of(weft_tape *tape, const weft_array *array) {
    return &tape->reads[hash_mix(0, (uintptr_t)array->buffer) % BUCKET_COUNT];
}

static void push_entry(void *context) {
    weft_tape *tape = context;
    PUSH(&tape->arena, tape->entries, tape->new_entry);
}

// Takes over the entry's references, also on failure.
static weft_status add(weft_tape *tape, entry e) {
    tape->new_entry = e;
    weft_status status = arena_catch(&tape->arena, push_entry, tape);
    if (status != WEFT_OK) entry_release(&e);
    return status;
}

static weft_status note_read(weft_tape *tape, const weft_array *array, weft_kernel *kernel, int slot) {
    pending_read *read = malloc(sizeof *read), **bucket = bucket_of(tape, array);
    if (!read) return OUT_OF_MEMORY();
    *read = (pending_read){*bucket, array, kernel, slot};
    *bucket = read;
    return WEFT_OK;
}

static weft_status note_held_read(void *tape, weft_array *array) { return note_read(tape, array, NULL, 0); }

static bool covers(const weft_array *outer, const weft_array *inner) {
    bool is_inside =
        outer->low <= inner->low && inner->low + inner->extent_bytes <= outer->low + outer->extent_bytes;
    return (outer->info.is_contiguous && is_inside) || views_equal(&outer->view, &inner->view);
}

static weft_status before_write(void *context, weft_array *array) {
    weft_tape *tape = context;
    bool is_needed = false;
    for (pending_read **link = bucket_of(tape, array), *read; (read = *link);) {
        bool overlaps = arrays_overlap(array, read->array);
        bool matters = overlaps && (!read->kernel || kernel_adjoint_reads(read->kernel, read->slot));
        if (matters && !is_needed) {
            weft_array *saved;
            WEFT_TRY(array_create_like(array, array->info.device, &saved));
            weft_status status = array_copy_values(saved, array);
            if (status != WEFT_OK) weft_array_release(saved);
            WEFT_TRY(status == WEFT_OK ? add(tape, (entry){.dest = weft_array_retain(array), .saved = saved})
                                       : status);
            is_needed = true;
        }
        if (overlaps && (!matters || covers(array, read->array)))
            forget(link);
        else
            link = &read->next;
    }
    return WEFT_OK;
}

static weft_status note_reads(weft_tape *tape, const weft_command *launch) {
    const kernel_facts *facts = launch->job.facts;
    for (uint32_t m = 0; m < facts->memory_count; m += 2) {
        if (launch->arrays[m] && facts->memories[m].read)
            WEFT_TRY(note_read(tape, launch->arrays[m], launch->kernel, (int)m / 2));
        if (facts->reads_unknown) WEFT_TRY(held_visit(launch->arrays[m], note_held_read, tape));
    }
    return WEFT_OK;
}

static weft_status save_and_run(weft_tape *tape, const weft_command *launch) {
    const kernel_facts *facts = launch->job.facts;
    for (uint32_t m = 0; m < facts->memory_count; m += 2) {
        if (launch->arrays[m] && facts->memories[m].first_write)
            WEFT_TRY(before_write(tape, launch->arrays[m]));
        if (facts->writes_unknown) WEFT_TRY(held_visit(launch->arrays[m], before_write, tape));
    }
    return command_run(launch);
}

// The launch goes first, so that what it overwrites of its own input is back before its adjoint runs.
weft_status tape_launch(weft_tape *tape, const weft_command *command) {
    if (command->skip_tape) return save_and_run(tape, command);
    weft_command *recorded;
    WEFT_TRY(command_clone(command, false, &recorded));
    WEFT_TRY(add(tape, (entry){.launch = recorded}));
    weft_status status = note_reads(tape, recorded);
    if (status == WEFT_OK) status = save_and_run(tape, command);
    recorded->skip_tape = status != WEFT_OK;
    return status;
}

weft_status tape_copy(weft_tape *tape, weft_array *dest, weft_array *source) {
    bool passes_gradient = dest->grad && source->grad;
    if (passes_gradient &&
        (dest->info.type != source->info.type ||
         (size_t)source->info.size * source->info.type->size_bytes > source->extent_bytes)) {
        return FAIL(WEFT_GRADIENT_ERROR,
                    "a copy on a tape needs arrays of one type, and a source whose elements do not overlap");
    }
    WEFT_TRY(before_write(tape, dest));
    WEFT_TRY(array_copy_values(dest, source));
    return add(tape, (entry){.dest = weft_array_retain(dest),
                             .source = source->grad ? weft_array_retain(source) : NULL});
}

weft_status tape_fill(weft_tape *tape, weft_array *dest, const void *value) {
    WEFT_TRY(before_write(tape, dest));
    WEFT_TRY(array_fill_values(dest, value));
    return dest->grad ? add(tape, (entry){.dest = weft_array_retain(dest)}) : WEFT_OK;
}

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

// An array usually comes up many times, so `context` remembers those that were zeroed last.
static weft_status zero_gradient(void *context, weft_array *array) {
    const weft_array *grad = weft_array_grad(array), **zeroed = context;
    const weft_array **memo = &zeroed[hash_mix(0, (uintptr_t)grad) % BUCKET_COUNT];
    if (!grad || *memo == grad || grad->info.read_only) return WEFT_OK;
    *memo = grad;
    return array_fill_values(grad, NULL);
}

weft_status weft_tape_zero(weft_tape *tape) {
    REQUIRE(tape);
    const weft_array *zeroed[BUCKET_COUNT] = {0};
    FOR_EACH(e, tape->entries) {
        WEFT_TRY(zero_gradient(zeroed, e->dest));
        WEFT_TRY(zero_gradient(zeroed, e->source));
        for (uint32_t m = 0; e->launch && m < e->launch->job.facts->memory_count; m += 2) {
            WEFT_TRY(zero_gradient(zeroed, e->launch->arrays[m]));
            WEFT_TRY(held_visit(e->launch->arrays[m], zero_gradient, zeroed));
        }
    }
    return WEFT_OK;
}

weft_status weft_tape_reset(weft_tape *tape) {
    WEFT_TRY(weft_tape_zero(tape));
    clear(tape);
    return WEFT_OK;
}
