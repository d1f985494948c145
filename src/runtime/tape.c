// Records on the tape, and saves what is about to be overwritten.
#include "runtime/tape.h"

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
        for (used_buffer *used; (used = tape->used[i]); free(used)) tape->used[i] = used->next;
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

static size_t bucket_of(const weft_array *array) {
    return hash_mix(0, (uintptr_t)array->buffer) % BUCKET_COUNT;
}

static bool is_used(const weft_tape *tape, const weft_array *array) {
    const used_buffer *used = tape->used[bucket_of(array)];
    while (used && used->buffer != array->buffer) used = used->next;
    return used;
}

static weft_status mark_used(void *context, weft_array *array) {
    weft_tape *tape = context;
    if (!array || is_used(tape, array)) return WEFT_OK;
    used_buffer *used = malloc(sizeof *used), **bucket = &tape->used[bucket_of(array)];
    if (!used) return OUT_OF_MEMORY();
    *used = (used_buffer){*bucket, array->buffer};
    *bucket = used;
    return WEFT_OK;
}

// Visits the arrays of an entry, which may be NULL, and those that they hold.
static weft_status visit_arrays(const entry *e, weft_status (*visit)(void *, weft_array *), void *context) {
    WEFT_TRY(visit(context, e->dest));
    WEFT_TRY(visit(context, e->source));
    for (uint32_t m = 0; e->launch && m < e->launch->job.facts->memory_count; m += 2) {
        WEFT_TRY(visit(context, e->launch->arrays[m]));
        WEFT_TRY(held_visit(e->launch->arrays[m], visit, context));
    }
    return WEFT_OK;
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
    return status == WEFT_OK ? visit_arrays(&e, mark_used, tape) : status;
}

static weft_status note_read(weft_tape *tape, const weft_array *array, weft_kernel *kernel, int slot,
                             unsigned timing) {
    pending_read *read = malloc(sizeof *read), **bucket = &tape->reads[bucket_of(array)];
    if (!read) return OUT_OF_MEMORY();
    *read = (pending_read){*bucket, array, kernel, slot, timing};
    *bucket = read;
    return WEFT_OK;
}

static weft_status note_held_read(void *tape, weft_array *array) {
    return note_read(tape, array, NULL, 0, 0);
}

static bool covers(const weft_array *outer, const weft_array *inner) {
    bool is_inside =
        outer->low <= inner->low && inner->low + inner->extent_bytes <= outer->low + outer->extent_bytes;
    return (outer->info.is_contiguous && is_inside) || views_equal(&outer->view, &inner->view);
}

static weft_status before_write(void *context, weft_array *array) {
    weft_tape *tape = context;
    bool is_needed = false;
    for (pending_read **link = &tape->reads[bucket_of(array)], *read; (read = *link);) {
        bool overlaps = arrays_overlap(array, read->array);
        bool matters =
            overlaps && (!read->kernel || (kernel_derivative_reads(read->kernel, read->slot) & read->timing));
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

// What a derivative may read: before the launch has run, or after.
static weft_status note_reads(weft_tape *tape, const weft_command *launch, unsigned timing) {
    const kernel_facts *facts = launch->job.facts;
    for (uint32_t m = 0; m < facts->memory_count; m += 2) {
        const memory_facts *memory = &facts->memories[m];
        bool may_read = timing == READS_LATE ? memory->first_write : memory->read || facts->has_rules;
        if (launch->arrays[m] && may_read)
            WEFT_TRY(note_read(tape, launch->arrays[m], launch->kernel, (int)m / 2, timing));
        if (facts->reads_unknown && timing == READS_EARLY)
            WEFT_TRY(held_visit(launch->arrays[m], note_held_read, tape));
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
    weft_status status = note_reads(tape, recorded, READS_EARLY);
    if (status == WEFT_OK) status = save_and_run(tape, command);
    if (status == WEFT_OK) status = note_reads(tape, recorded, READS_LATE);
    recorded->skip_tape = status != WEFT_OK;
    return status;
}

// New contents cut an array's gradient off from its past. One that has no past on the tape is an input that
// is being set up, and keeps its gradient.
static weft_status record_overwrite(weft_tape *tape, weft_array *dest) {
    return dest->grad && is_used(tape, dest) ? add(tape, (entry){.dest = weft_array_retain(dest)}) : WEFT_OK;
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
    if (!source->grad) return record_overwrite(tape, dest);
    return add(tape, (entry){.dest = weft_array_retain(dest), .source = weft_array_retain(source)});
}

weft_status tape_fill(weft_tape *tape, weft_array *dest, const void *value) {
    WEFT_TRY(before_write(tape, dest));
    WEFT_TRY(array_fill_values(dest, value));
    return record_overwrite(tape, dest);
}

// ---- Zeroing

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
    FOR_EACH(e, tape->entries) WEFT_TRY(visit_arrays(e, zero_gradient, zeroed));
    return WEFT_OK;
}

weft_status weft_tape_reset(weft_tape *tape) {
    WEFT_TRY(weft_tape_zero(tape));
    clear(tape);
    return WEFT_OK;
}
