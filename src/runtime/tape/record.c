// Records on the tape, and saves what is about to be overwritten.
#include "runtime/object.h"
#include "runtime/tape/tape.h"

static _Thread_local weft_tape *active_tape;

weft_tape *recording_tape(void) { return active_tape; }

weft_tape *tape_switch(weft_tape *tape) {
    weft_tape *before = active_tape;
    active_tape = tape;
    return before;
}

static void entry_release(const entry *e) {
    weft_command_release(e->launch);
    weft_array_release(e->dest);
    weft_array_release(e->source);
    weft_array_release(e->saved);
    free(e->name);
    if (!e->callback) return;
    for (int i = 0; i < e->callback->array_count; i++) weft_array_release(e->callback->arrays[i]);
    if (e->callback->release) e->callback->release(e->callback->user);
    free(e->callback);
}

static void forget(pending_read **link) {
    pending_read *read = *link;
    *link = read->next;
    free(read);
}

static void clear(weft_tape *tape) {
    factors_forget_twins(tape);
    FOR_EACH(e, tape->entries) entry_release(e);
    arena_free(&tape->arena);
    memset(&tape->entries, 0, sizeof tape->entries);
    tape->scope_depth = tape->parted_count = 0;
    tape->has_gap = tape->has_factors = false;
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

void tape_drop(weft_tape *tape) {
    if (!refcount_release(&tape->references)) return;
    clear(tape);
    free(tape);
}

// A step or a callback may call back into Weft, but not to change the tape that is running it.
static weft_status require_idle(const weft_tape *tape) {
    REQUIRE(tape);
    return tape->is_busy || tape->loop
               ? FAIL(WEFT_MISMATCH, "the tape is in the middle of a derivative or of a checkpointed loop")
               : WEFT_OK;
}

weft_status weft_tape_begin(weft_tape *tape) {
    WEFT_TRY(require_idle(tape));
    if (active_tape)
        return FAIL(WEFT_MISMATCH, "this thread is already recording on a tape; tapes do not nest");
    if (atomic_exchange(&tape->is_recording, true))
        return FAIL(WEFT_MISMATCH, "another thread is recording on this tape");
    refcount_retain(&tape->references);
    active_tape = tape;
    tape_watch_writes(tape, true);
    return WEFT_OK;
}

weft_status weft_tape_end(weft_tape *tape) {
    WEFT_TRY(require_idle(tape));
    if (active_tape != tape) return FAIL(WEFT_MISMATCH, "this thread is not recording on this tape");
    tape_watch_writes(tape, false);
    factors_forget_twins(tape);
    active_tape = NULL;
    tape->is_recording = false;
    tape_drop(tape);
    return WEFT_OK;
}

void weft_tape_release(weft_tape *tape) {
    if (!tape) return;
    if (active_tape == tape) {
        active_tape = NULL;
        tape->references--;
    }
    tape_drop(tape);
}

// ---- Entries

used_buffer *tape_find_used(const weft_tape *tape, const weft_array *array) {
    used_buffer *used = tape->used[buffer_bucket(array->buffer)];
    while (used && used->buffer != array->buffer) used = used->next;
    return used;
}

static weft_status mark_used(void *context, weft_array *array) {
    weft_tape *tape = context;
    if (!array || tape_find_used(tape, array)) return WEFT_OK;
    used_buffer *used = malloc(sizeof *used), **bucket = &tape->used[buffer_bucket(array->buffer)];
    if (!used) return OUT_OF_MEMORY();
    *used = (used_buffer){*bucket, array->buffer, array->grad};
    *bucket = used;
    return WEFT_OK;
}

weft_status entry_visit(const entry *e, weft_status (*visit)(void *, weft_array *), void *context) {
    WEFT_TRY(visit(context, e->dest));
    WEFT_TRY(visit(context, e->source));
    for (uint32_t m = 0; e->launch && m < e->launch->job.facts->memory_count; m += 2) {
        WEFT_TRY(visit(context, e->launch->arrays[m]));
        WEFT_TRY(held_visit(e->launch->arrays[m], visit, context));
    }
    if (e->launch) WEFT_TRY(object_list_visit(e->launch->objects, false, visit, context));
    for (int i = 0; e->callback && i < e->callback->array_count; i++)
        WEFT_TRY(visit(context, e->callback->arrays[i]));
    return WEFT_OK;
}

static void push_entry(void *context) {
    weft_tape *tape = context;
    PUSH(&tape->arena, tape->entries, tape->new_entry);
}

weft_status tape_add(weft_tape *tape, entry e) {
    tape->new_entry = e;
    weft_status status = arena_catch(&tape->arena, push_entry, tape);
    if (status != WEFT_OK) entry_release(&e);
    if (status == WEFT_OK) status = entry_visit(&e, mark_used, tape);
    tape->has_gap |= status != WEFT_OK;
    return status;
}

// ---- Overwrites

static weft_status note_read(weft_tape *tape, const weft_array *array, const loaded_form *form, int slot,
                             unsigned timing) {
    pending_read *read = malloc(sizeof *read), **bucket = &tape->reads[buffer_bucket(array->buffer)];
    if (!read) return OUT_OF_MEMORY();
    *read = (pending_read){*bucket, array, form, slot, timing, array->buffer->write_count};
    *bucket = read;
    return WEFT_OK;
}

weft_status tape_need(void *tape, weft_array *array) { return note_read(tape, array, NULL, 0, 0); }

weft_status tape_save(weft_tape *tape, weft_array *array) {
    weft_array *saved;
    WEFT_TRY(array_create_like(array, array->info.device, &saved));
    weft_status status = array_copy_values(saved, array);
    if (status != WEFT_OK) weft_array_release(saved);
    return status == WEFT_OK
               ? tape_add(tape, (entry){ENTRY_SAVED, .dest = weft_array_retain(array), .saved = saved})
               : status;
}

weft_status tape_before_write(void *context, weft_array *array) {
    weft_tape *tape = context;
    if (tape->loop) WEFT_TRY(loop_note_write(tape->loop, array));
    factors_before_write(tape, array);
    bool is_saved = false;
    for (pending_read **link = &tape->reads[buffer_bucket(array->buffer)], *read; (read = *link);) {
        bool overlaps = arrays_overlap(array, read->array);
        bool matters =
            overlaps && (!read->form || (form_derivative_reads(read->form, read->slot) & read->timing));
        if (matters && !is_saved) WEFT_TRY(tape_save(tape, array));
        is_saved |= matters;
        if (overlaps && (!matters || array_covers(array, read->array)))
            forget(link);
        else
            link = &read->next;
    }
    return WEFT_OK;
}

// ---- Marks

enum { MARKED_SLOT = -1 };

static void release_array(void *array) { weft_array_release(array); }

static void keep_marked(void *array) {
    arena_defer(&active_tape->arena, release_array, weft_array_retain(array));
}

weft_status weft_array_mark(weft_array *array, weft_mark mark) {
    REQUIRE(array);
    REQUIRE((unsigned)mark <= WEFT_MARK_WRITE);
    weft_tape *tape = active_tape;
    if (mark == WEFT_MARK_WRITE) array_count_write(array);
    if (!tape) return WEFT_OK;
    if (mark == WEFT_MARK_WRITE) return tape_before_write(tape, array);
    if (mark == WEFT_MARK_READ) {
        if (tape->loop) return loop_note_read(tape->loop, array);
        WEFT_TRY(arena_catch(&tape->arena, keep_marked, array));
        return note_read(tape, array, NULL, MARKED_SLOT, 0);
    }
    for (pending_read **link = &tape->reads[buffer_bucket(array->buffer)]; *link;) {
        if ((*link)->slot == MARKED_SLOT && array_covers(array, (*link)->array))
            forget(link);
        else
            link = &(*link)->next;
    }
    return WEFT_OK;
}

// ---- Launches

// What a derivative may read: before the launch has run, or after.
static weft_status note_reads(weft_tape *tape, const weft_command *launch, unsigned timing) {
    const kernel_facts *facts = launch->job.facts;
    for (uint32_t m = 0; m < facts->memory_count; m += 2) {
        const memory_facts *memory = &facts->memories[m];
        bool may_read = timing == READS_LATE ? memory->first_write : memory->read || facts->has_rules;
        if (launch->arrays[m] && may_read)
            WEFT_TRY(note_read(tape, launch->arrays[m], launch->form, (int)m / 2, timing));
        if (facts->reads_unknown && timing == READS_EARLY)
            WEFT_TRY(held_visit(launch->arrays[m], tape_need, tape));
    }
    if (timing == READS_LATE || launch->kernel->options.disable_backward) return WEFT_OK;
    return object_list_visit(launch->objects, true, tape_need, tape);
}

// `position` is that of the launch's own entry, or negative. What is saved goes behind it, to be back before
// its derivative runs; but in front, if that wants what the launch has left.
static weft_status save_and_run(weft_tape *tape, const weft_command *launch, int position) {
    const kernel_facts *facts = launch->job.facts;
    for (uint32_t m = 0; m < facts->memory_count; m += 2) {
        int count = tape->entries.count;
        if (launch->arrays[m] && facts->memories[m].first_write)
            WEFT_TRY(tape_before_write(tape, launch->arrays[m]));
        if (position >= 0 && tape->entries.count > count &&
            (form_derivative_reads(launch->form, (int)m / 2) & READS_LATE)) {
            entry *entries = tape->entries.items, saved = entries[count];
            memmove(&entries[position + 1], &entries[position], (size_t)(count - position) * sizeof saved);
            entries[position++] = saved;
        }
        if (facts->writes_unknown) WEFT_TRY(held_visit(launch->arrays[m], tape_before_write, tape));
    }
    if (facts->writes_unknown) WEFT_TRY(object_list_visit(launch->objects, false, tape_before_write, tape));
    for (int i = position + 1; position >= 0 && i < tape->entries.count; i++)
        tape->entries.items[i].follows_writer = true;
    return command_run(launch);
}

// A copy that has the arrays which its objects have now.
static weft_status clone_for_tape(const weft_command *command, weft_command **out) {
    WEFT_TRY(command_clone(command, false, out));
    weft_status status = command_find_objects(*out, command->job.facts, true);
    if (status != WEFT_OK) weft_command_release(*out);
    return status;
}

static weft_status record_and_run(weft_tape *tape, const weft_command *command) {
    weft_command *recorded;
    WEFT_TRY(command_clone(command, false, &recorded));
    WEFT_TRY(tape_add(tape, (entry){ENTRY_LAUNCH, .launch = recorded}));
    weft_status status = note_reads(tape, recorded, READS_EARLY);
    if (status == WEFT_OK) status = save_and_run(tape, command, tape->entries.count - 1);
    if (status == WEFT_OK) status = note_reads(tape, recorded, READS_LATE);
    recorded->skip_tape = status != WEFT_OK;
    return status;
}

static weft_status launch_on_tape(weft_tape *tape, const weft_command *command) {
    if (tape->loop) {
        loop_note_launch(tape->loop, command);
        WEFT_TRY(object_list_visit(command->objects, true, loop_note_read, tape->loop));
        for (uint32_t m = 0; m < command->job.facts->memory_count; m += 2) {
            if (command->job.facts->memories[m].read)
                WEFT_TRY(loop_note_read(tape->loop, command->arrays[m]));
            if (command->job.facts->reads_unknown)
                WEFT_TRY(held_visit(command->arrays[m], loop_note_read, tape->loop));
        }
    }
    if (command->skip_tape) tape_watch_skipped(tape, command);
    if (command->skip_tape || tape->loop) return save_and_run(tape, command, -1);
    weft_command *parted;
    weft_status status = factors_before_launch(tape, command, &parted);
    if (status == WEFT_OK) status = record_and_run(tape, command);
    if (status == WEFT_OK) status = factors_after_launch(tape, command, parted);
    weft_command_release(parted);
    return status;
}

weft_status tape_launch(weft_tape *tape, const weft_command *command) {
    if (!command->job.facts->object_use_count) return launch_on_tape(tape, command);
    weft_command *current;
    WEFT_TRY(clone_for_tape(command, &current));
    weft_status status = launch_on_tape(tape, current);
    weft_command_release(current);
    return status;
}

weft_status weft_tape_record_command(weft_tape *tape, const weft_command *command) {
    WEFT_TRY(require_idle(tape));
    REQUIRE(command);
    if (!command->job.entry) return command_run(command); // it is empty, or says why it is unfit
    const kernel_facts *facts = command->job.facts;
    for (uint32_t m = 0; m < facts->memory_count; m += 2) {
        for (uint32_t other = 0;
             command->arrays[m] && facts->memories[m].first_write && other < facts->memory_count;
             other += 2) {
            if (!command->arrays[other] || !arrays_overlap(command->arrays[m], command->arrays[other]) ||
                !(form_derivative_reads(command->form, (int)other / 2) & READS_EARLY))
                continue;
            return FAIL(
                WEFT_GRADIENT_ERROR,
                "kernel '%s' has overwritten values that its adjoint needs; launch it on the tape instead",
                command->kernel->function.name);
        }
    }
    weft_command *recorded;
    WEFT_TRY(clone_for_tape(command, &recorded));
    recorded->skip_tape = false;
    WEFT_TRY(tape_add(tape, (entry){ENTRY_LAUNCH, .launch = recorded}));
    WEFT_TRY(note_reads(tape, recorded, READS_EARLY));
    return note_reads(tape, recorded, READS_LATE);
}

// ---- Other steps

// New contents cut an array's gradient off from its past. One that has no past on the tape is an input that
// is being set up, and keeps its gradient.
weft_status tape_record_overwrite(weft_tape *tape, weft_array *dest, weft_array *source) {
    bool has_source = source && (source->grad || tape_find_used(tape, source));
    bool has_past = tape->is_replay || tape_find_used(tape, dest);
    if (tape->loop || !(has_source || has_past)) return WEFT_OK;
    WEFT_TRY(tape_add(tape, (entry){ENTRY_COPY, .dest = weft_array_retain(dest),
                                    .source = has_source ? weft_array_retain(source) : NULL}));
    factors_note_copy(tape, dest, source);
    return WEFT_OK;
}

weft_status tape_copy(weft_tape *tape, weft_array *dest, weft_array *source) {
    bool passes_gradient = dest->grad && source->grad;
    if (passes_gradient &&
        (dest->info.type != source->info.type ||
         (size_t)source->info.size * source->info.type->size_bytes > source->extent_bytes)) {
        return FAIL(WEFT_GRADIENT_ERROR,
                    "a copy on a tape needs arrays of one type, and a source whose elements do not overlap");
    }
    if (tape->loop) WEFT_TRY(loop_note_read(tape->loop, source));
    WEFT_TRY(tape_before_write(tape, dest));
    WEFT_TRY(array_copy_values(dest, source));
    return tape_record_overwrite(tape, dest, source);
}

weft_status tape_fill(weft_tape *tape, weft_array *dest, const void *value) {
    WEFT_TRY(tape_before_write(tape, dest));
    WEFT_TRY(array_fill_values(dest, value));
    return tape_record_overwrite(tape, dest, NULL);
}

static weft_status check_callback(const weft_tape *tape, const weft_callback_desc *desc) {
    WEFT_TRY(require_idle(tape));
    REQUIRE(desc->backward);
    REQUIRE(desc->array_count >= 0 && (desc->arrays || !desc->array_count));
    for (int i = 0; i < desc->array_count; i++) {
        if (!weft_array_grad(desc->arrays[i]))
            return FAIL(WEFT_MISMATCH, "array %d of the callback has no gradient", i);
    }
    return WEFT_OK;
}

weft_status tape_add_callback(weft_tape *tape, entry_kind kind, const weft_callback_desc *desc) {
    weft_callback_desc *copy = malloc(sizeof *copy + (size_t)desc->array_count * sizeof(weft_array *));
    if (!copy && desc->release) desc->release(desc->user);
    if (!copy) return OUT_OF_MEMORY();
    weft_array **arrays = (weft_array **)(copy + 1);
    for (int i = 0; i < desc->array_count; i++) arrays[i] = weft_array_retain(desc->arrays[i]);
    *copy = *desc;
    copy->arrays = arrays;
    return tape_add(tape, (entry){kind, .callback = copy});
}

weft_status weft_tape_record_callback(weft_tape *tape, const weft_callback_desc *desc) {
    REQUIRE(desc);
    weft_status status = check_callback(tape, desc);
    if (status != WEFT_OK && desc->release) desc->release(desc->user);
    WEFT_TRY(status);
    WEFT_TRY(tape_add_callback(tape, ENTRY_CALLBACK, desc));
    for (int i = 0; i < desc->array_count; i++) WEFT_TRY(tape_need(tape, desc->arrays[i]));
    return WEFT_OK;
}

weft_status weft_tape_begin_scope(weft_tape *tape, const char *name) {
    REQUIRE(tape);
    REQUIRE(name);
    if (tape->loop || tape->is_busy) return WEFT_OK; // a loop is drawn as one step
    char *copy = strdup(name);
    WEFT_TRY(copy ? tape_add(tape, (entry){ENTRY_SCOPE, .name = copy}) : OUT_OF_MEMORY());
    tape->scope_depth++;
    return WEFT_OK;
}

weft_status weft_tape_end_scope(weft_tape *tape) {
    REQUIRE(tape);
    if (tape->loop || tape->is_busy) return WEFT_OK;
    if (!tape->scope_depth) return FAIL(WEFT_MISMATCH, "the tape has no open scope to end");
    WEFT_TRY(tape_add(tape, (entry){ENTRY_SCOPE}));
    tape->scope_depth--;
    return WEFT_OK;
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
    FOR_EACH(e, tape->entries) WEFT_TRY(entry_visit(e, zero_gradient, zeroed));
    return WEFT_OK;
}

weft_status weft_tape_reset(weft_tape *tape) {
    WEFT_TRY(require_idle(tape));
    WEFT_TRY(weft_tape_zero(tape));
    clear(tape);
    return WEFT_OK;
}
