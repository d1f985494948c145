// Records on the tape.
#include "runtime/arrays/copy.h"
#include "runtime/arrays/held.h"
#include "runtime/kernels/questions.h"
#include "runtime/launches/launch.h"
#include "runtime/launches/objects.h"
#include "runtime/objects/object.h"
#include "runtime/tape/tape.h"

// ---- Entries

typedef struct shared_callback {
    weft_callback_desc desc;
    refcount references;
    weft_array *arrays[];
} shared_callback;

void callback_retain(weft_callback_desc *callback) {
    refcount_retain(&OWNER_OF(callback, shared_callback, desc)->references);
}

static void entry_release(const entry *e) {
    if (e->hidden) entry_release(e->hidden);
    free(e->hidden);
    weft_command_release(e->launch);
    weft_array_release(e->dest);
    weft_array_release(e->source);
    weft_array_release(e->saved);
    free(e->name);
    if (!e->callback || !refcount_release(&OWNER_OF(e->callback, shared_callback, desc)->references)) return;
    for (int i = 0; i < e->callback->array_count; i++) weft_array_release(e->callback->arrays[i]);
    if (e->callback->release) e->callback->release(e->callback->user);
    free(e->callback);
}

static void release_array(void *array) { weft_array_release(array); }
void release_arrays(pointer_map *map) { pointer_map_clear(map, release_array); }

weft_status keep_array(pointer_map *map, weft_array *array) {
    if (pointer_map_get(map, (uintptr_t)array)) return WEFT_OK;
    WEFT_TRY(pointer_map_set(map, (uintptr_t)array, array));
    weft_array_retain(array);
    return WEFT_OK;
}

static void release_notes(void *notes) {
    forget_reads(notes);
    buffer_release(((buffer_notes *)notes)->buffer);
    free(notes);
}

// The owners of what it releases may call Weft, and find the tape busy and without entries.
void tape_clear(weft_tape *tape) {
    __auto_type entries = tape->entries;
    memset(&tape->entries, 0, sizeof tape->entries);
    tape->is_busy = true;
    struct tape_factors *factors = tape->factors;
    tape->factors = NULL;
    factors_free(factors);
    pointer_map_clear(&tape->loops, NULL);
    pointer_map_clear(&tape->launched, NULL);
    release_arrays(&tape->inner_arrays);
    release_arrays(&tape->seeded);
    pointer_map_clear(&tape->buffers, release_notes);
    FOR_EACH(e, entries) entry_release(e);
    arena_free(&tape->arena);
    tape->scope_depth = 0;
    tape->has_gap = tape->has_graphs = tape->is_busy = false;
    tape->capture_number = 0;
}

weft_status tape_notes_for(weft_tape *tape, const weft_array *array, buffer_notes **out) {
    *out = pointer_map_get(&tape->buffers, (uintptr_t)array->buffer);
    if (*out) return WEFT_OK;
    buffer_notes *notes = calloc(1, sizeof *notes);
    if (!notes) return OUT_OF_MEMORY();
    weft_status status = pointer_map_set(&tape->buffers, (uintptr_t)array->buffer, notes);
    if (status != WEFT_OK) free(notes);
    WEFT_TRY(status);
    notes->buffer = array->buffer;
    refcount_retain(&notes->buffer->references);
    *out = notes;
    return WEFT_OK;
}

buffer_notes *tape_find_used(const weft_tape *tape, const weft_array *array) {
    buffer_notes *notes = pointer_map_get(&tape->buffers, (uintptr_t)array->buffer);
    return notes && notes->is_used ? notes : NULL;
}

bool tape_has_past(const weft_tape *tape, const weft_array *array) {
    return tape->is_replay || tape_find_used(tape, array) ||
           (tape->parent && tape_has_past(tape->parent, array));
}

static weft_status mark_used(void *tape, weft_array *array) {
    buffer_notes *notes;
    if (!array) return WEFT_OK;
    WEFT_TRY(tape_notes_for(tape, array, &notes));
    if (!notes->is_used) notes->has_grad = array->grad;
    notes->is_used = true;
    return WEFT_OK;
}

static weft_status keep_inner(void *tape, weft_array *array) {
    return keep_array(&((weft_tape *)tape)->inner_arrays, array);
}

// A struct array may let go of an array whose gradient the launch's derivative adds to.
static weft_status keep_inner_arrays(weft_tape *tape, const weft_command *launch) {
    for (int slot = 0; slot < launch->kernel->signature->slots.count; slot++)
        WEFT_TRY(held_visit(launch->slots[slot].values, keep_inner, tape));
    return WEFT_OK;
}

weft_status entry_visit(const entry *e, weft_status (*visit)(void *, weft_array *), void *context) {
    WEFT_TRY(visit(context, e->dest));
    WEFT_TRY(visit(context, e->source));
    for (int slot = 0; e->launch && slot < slot_count(e->launch); slot++) {
        WEFT_TRY(visit(context, e->launch->slots[slot].values));
        WEFT_TRY(held_visit(e->launch->slots[slot].values, visit, context));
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
    if (status == WEFT_OK && e.launch) status = keep_inner_arrays(tape, e.launch);
    tape->has_gap |= status != WEFT_OK;
    return status;
}

// ---- Launches

// What a derivative may read: before the launch has run, or after.
static weft_status note_reads(weft_tape *tape, const weft_command *launch, unsigned timing) {
    const kernel_facts *facts = launch->job.facts;
    for (int slot = 0; slot < slot_count(launch); slot++) {
        const memory_facts *memory = slot_facts(launch, slot);
        bool may_read = timing == READS_LATE ? memory->first_write : memory->read || facts->has_rules;
        if (launch->slots[slot].values && may_read)
            WEFT_TRY(tape_note_read(tape, launch->slots[slot].values, launch->form, slot, timing));
        if (facts->reads_unknown && timing == READS_EARLY)
            WEFT_TRY(held_visit(launch->slots[slot].values, tape_need, tape));
    }
    if (timing == READS_LATE || launch->kernel->options.disable_backward) return WEFT_OK;
    return object_list_visit(launch->objects, true, tape_need, tape);
}

// `position` is that of the launch's own entry, or negative. What is saved goes behind it, to be back before
// its derivative runs; but in front, if that wants what the launch has left.
static weft_status save_outputs(weft_tape *tape, const weft_command *launch, int position) {
    const kernel_facts *facts = launch->job.facts;
    for (int slot = 0; slot < slot_count(launch); slot++) {
        int count = tape->entries.count;
        if (launch->slots[slot].values && slot_facts(launch, slot)->first_write)
            WEFT_TRY(tape_before_write(tape, launch->slots[slot].values));
        unsigned timings = 0;
        if (position >= 0 && tape->entries.count > count)
            WEFT_TRY(form_derivative_reads(launch->form, slot, &timings));
        if (timings & READS_LATE) {
            entry *entries = tape->entries.items, saved = entries[count];
            memmove(&entries[position + 1], &entries[position], (size_t)(count - position) * sizeof saved);
            entries[position++] = saved;
        }
        if (facts->writes_unknown) WEFT_TRY(held_visit(launch->slots[slot].values, tape_before_write, tape));
    }
    if (facts->writes_unknown) WEFT_TRY(object_list_visit(launch->objects, false, tape_before_write, tape));
    for (int i = position + 1; position >= 0 && i < tape->entries.count; i++)
        tape->entries.items[i].follows_writer = true;
    return WEFT_OK;
}

// A copy that has the arrays which its objects have now.
static weft_status clone_for_tape(const weft_command *command, weft_command **out) {
    WEFT_TRY(command_clone(command, false, out));
    weft_status status = launch_find_objects(*out, command->job.facts, true);
    if (status != WEFT_OK) weft_command_release(*out);
    return status;
}

static weft_status record_and_run(weft_tape *tape, const weft_command *command) {
    weft_command *recorded;
    WEFT_TRY(log_choose(tape, command, &recorded));
    WEFT_TRY(tape_add(tape, (entry){ENTRY_LAUNCH, .launch = recorded}));
    weft_status status = note_reads(tape, recorded, READS_EARLY);
    if (status == WEFT_OK) status = save_outputs(tape, recorded, tape->entries.count - 1);
    if (status == WEFT_OK)
        status = recorded->kernel->has_log ? log_run(tape, recorded) : launch_submit(command);
    if (status == WEFT_OK) status = note_reads(tape, recorded, READS_LATE);
    recorded->skip_tape = status != WEFT_OK;
    return status;
}

static weft_status launch_on_tape(weft_tape *tape, const weft_command *command) {
    if (tape->launch_digest) digest_launch(tape->launch_digest, command);
    if (tape->loop) {
        loop_note_launch(tape->loop, command);
        WEFT_TRY(object_list_visit(command->objects, true, loop_note_read, tape->loop));
        for (int slot = 0; slot < slot_count(command); slot++) {
            if (slot_facts(command, slot)->read)
                WEFT_TRY(loop_note_read(tape->loop, command->slots[slot].values));
            if (command->job.facts->reads_unknown)
                WEFT_TRY(held_visit(command->slots[slot].values, loop_note_read, tape->loop));
        }
    }
    if (command->skip_tape) tape_watch_skipped(tape, command);
    if (command->skip_tape || tape->loop) {
        WEFT_TRY(save_outputs(tape, command, -1));
        return launch_submit(command);
    }
    return factors_record_launch(tape, command, record_and_run);
}

weft_status tape_launch(weft_tape *tape, const weft_command *command) {
    CLAIM(tape);
    weft_command *current = NULL, *adopted;
    if (command->job.facts->object_use_count) WEFT_TRY(clone_for_tape(command, &current));
    if (current) command = current;
    weft_status status = adopt_launch(tape, command, &adopted);
    if (status == WEFT_OK) status = launch_on_tape(tape, adopted ? adopted : command);
    weft_command_release(adopted);
    weft_command_release(current);
    return status;
}

// For a launch that has run off the tape, and has written the array.
static weft_status check_not_needed(const weft_command *launch, const weft_array *written) {
    for (int slot = 0; slot < slot_count(launch); slot++) {
        const weft_array *array = launch->slots[slot].values;
        if (!array || !arrays_overlap(written, array)) continue;
        unsigned timings;
        WEFT_TRY(form_derivative_reads(launch->form, slot, &timings));
        if (timings & READS_EARLY)
            return FAIL(
                WEFT_GRADIENT_ERROR,
                "kernel '%s' has overwritten values that its adjoint needs; launch it on the tape instead",
                launch->kernel->function.name);
    }
    return WEFT_OK;
}

weft_status weft_tape_record_command(weft_tape *tape, const weft_command *command) {
    CLAIM_IDLE(tape);
    REQUIRE(command);
    if (!command->job.entry) return launch_submit(command); // it is empty, or reports its late error
    for (int slot = 0; slot < slot_count(command); slot++) {
        const weft_array *array = command->slots[slot].values;
        if (array && slot_facts(command, slot)->first_write) WEFT_TRY(check_not_needed(command, array));
    }
    weft_command *recorded;
    WEFT_TRY(clone_for_tape(command, &recorded));
    recorded->skip_tape = false;
    WEFT_TRY(tape_add(tape, (entry){ENTRY_LAUNCH, .launch = recorded, .is_by_hand = true}));
    WEFT_TRY(note_reads(tape, recorded, READS_EARLY));
    return note_reads(tape, recorded, READS_LATE);
}

// ---- Other steps

static weft_status check_copy(const weft_array *dest, const weft_array *source) {
    bool passes_gradient = dest->grad && source->grad;
    if (passes_gradient &&
        (dest->info.type != source->info.type ||
         (size_t)source->info.size * source->info.type->size_bytes > source->extent_bytes)) {
        return FAIL(WEFT_GRADIENT_ERROR,
                    "a copy on a tape needs arrays of one type, and a source whose elements do not overlap");
    }
    return WEFT_OK;
}

// New contents cut an array's gradient off from its past. One that has no past on the tape is an input that
// is being set up, and keeps its gradient.
weft_status tape_record_overwrite(weft_tape *tape, weft_array *dest, weft_array *source) {
    adopt_note_write(tape, dest, source);
    bool has_source = source && (source->grad || source->buffer->varies || tape_find_used(tape, source) ||
                                 (tape->parent && source->info.device == dest->info.device));
    if (tape->loop || !(has_source || tape_has_past(tape, dest))) return WEFT_OK;
    entry copy = {ENTRY_COPY};
    weft_status status = adopt_array(tape, dest, &copy.dest);
    if (status == WEFT_OK && has_source) status = adopt_array(tape, source, &copy.source);
    if (status == WEFT_OK && has_source) status = check_copy(copy.dest, copy.source);
    if (status != WEFT_OK) entry_release(&copy);
    tape->has_gap |= status != WEFT_OK;
    WEFT_TRY(status);
    WEFT_TRY(tape_add(tape, copy));
    return factors_note_copy(tape, copy.dest, copy.source);
}

weft_status tape_copy(weft_tape *tape, weft_array *dest, weft_array *source) {
    CLAIM(tape);
    WEFT_TRY(check_copy(dest, source));
    if (tape->loop) WEFT_TRY(loop_note_read(tape->loop, source));
    WEFT_TRY(tape_before_write(tape, dest));
    WEFT_TRY(array_copy_values(dest, source));
    return tape_record_overwrite(tape, dest, source);
}

weft_status tape_fill(weft_tape *tape, weft_array *dest, const void *value) {
    CLAIM(tape);
    WEFT_TRY(tape_before_write(tape, dest));
    WEFT_TRY(array_fill_values(dest, value));
    return tape_record_overwrite(tape, dest, NULL);
}

static weft_status check_callback(const weft_callback_desc *desc) {
    REQUIRE(desc->backward);
    REQUIRE(desc->array_count >= 0 && (desc->arrays || !desc->array_count));
    for (int i = 0; i < desc->array_count; i++) {
        if (!weft_array_grad(desc->arrays[i]))
            return FAIL(WEFT_MISMATCH, "array %d of the callback has no gradient", i);
    }
    return WEFT_OK;
}

weft_status tape_add_callback(weft_tape *tape, entry_kind kind, const weft_callback_desc *desc) {
    shared_callback *copy = malloc(sizeof *copy + (size_t)desc->array_count * sizeof(weft_array *));
    if (!copy && desc->release) desc->release(desc->user);
    if (!copy) return OUT_OF_MEMORY();
    *copy = (shared_callback){*desc, 1};
    for (int i = 0; i < desc->array_count; i++) copy->arrays[i] = weft_array_retain(desc->arrays[i]);
    copy->desc.arrays = copy->arrays;
    return tape_add(tape, (entry){kind, .callback = &copy->desc, .is_by_hand = kind == ENTRY_CALLBACK});
}

weft_status weft_tape_record_callback(weft_tape *tape, const weft_callback_desc *desc) {
    REQUIRE(desc);
    __attribute__((cleanup(unclaim_at_end))) weft_tape *claimed = NULL;
    weft_status status = tape_claim(tape, true, &claimed);
    if (status == WEFT_OK) status = check_callback(desc);
    if (status != WEFT_OK && desc->release) desc->release(desc->user);
    WEFT_TRY(status);
    WEFT_TRY(tape_add_callback(tape, ENTRY_CALLBACK, desc));
    for (int i = 0; i < desc->array_count; i++) WEFT_TRY(tape_need(tape, desc->arrays[i]));
    return WEFT_OK;
}

weft_status weft_tape_begin_scope(weft_tape *tape, const char *name) {
    CLAIM(tape);
    REQUIRE(name);
    if (tape->loop || tape->is_busy) return WEFT_OK; // a loop is drawn as one step
    char *copy = strdup(name);
    WEFT_TRY(copy ? tape_add(tape, (entry){ENTRY_SCOPE, .name = copy}) : OUT_OF_MEMORY());
    tape->scope_depth++;
    return WEFT_OK;
}

weft_status weft_tape_end_scope(weft_tape *tape) {
    CLAIM(tape);
    if (tape->loop || tape->is_busy) return WEFT_OK;
    if (!tape->scope_depth) return FAIL(WEFT_MISMATCH, "the tape has no open scope to end");
    WEFT_TRY(tape_add(tape, (entry){ENTRY_SCOPE}));
    tape->scope_depth--;
    return WEFT_OK;
}
