// What recorded steps have read, and the writes that come after: those that the tape sees, for which it saves
// the array, and those that it does not see, of which it warns.
#include "runtime/kernels/questions.h"
#include "runtime/tape/tape.h"

// An array that a recorded step has read, and that nothing has overwritten since.
typedef struct pending_read {
    region_node node;
    struct pending_read *next_ended;
    weft_array *array;
    const loaded_form *form; // NULL if it is not an argument of a launch, and is taken to be needed
    int slot;
    unsigned timing;        // READS_EARLY or READS_LATE
    uint32_t unseen_writes; // to its buffer, when the tape last looked
} pending_read;

enum { MARKED_SLOT = -1 };

static pending_read *read_at(region_node *node) { return OWNER_OF(node, pending_read, node); }

static buffer_notes *notes_on(const weft_tape *tape, const buffer *b) {
    return pointer_map_get(&tape->buffers, (uintptr_t)b);
}

static bool is_needed(const pending_read *read) {
    unsigned timings;
    return !read->form || form_derivative_reads(read->form, read->slot, &timings) != WEFT_OK ||
           (timings & read->timing);
}

static void release_read(region_node *node) {
    weft_array_release(read_at(node)->array);
    free(read_at(node));
}

void forget_reads(buffer_notes *notes) { regions_clear(&notes->reads, release_read); }

// ---- Writes that the tape does not see

static void see_write(weft_tape *tape, const buffer *b) {
    if (!tape_try_claim(tape)) return;
    buffer_notes *notes = notes_on(tape, b);
    if (notes) notes->seen_writes++;
    tape_unclaim(tape);
}

void tape_note_write(weft_tape *tape, const buffer *b) {
    see_write(tape, b);
    for (weft_tape *other = suspended_tapes(); other; other = other->next_suspended) see_write(other, b);
}

static uint32_t unseen_writes(const buffer_notes *notes) {
    return notes->buffer->write_count - notes->seen_writes;
}

// A graph that holds the tape's steps reads the array anew at each launch.
static void watch(const weft_tape *tape, const buffer_notes *notes, pending_read *read, bool check) {
    const buffer *b = notes->buffer;
    bool is_written = unseen_writes(notes) != read->unseen_writes;
    bool is_read_anew = tape->capture_number && b->write_count == b->count_at_replay;
    read->unseen_writes = unseen_writes(notes);
    if (check && is_written && !is_read_anew && !tape->is_replay && !tape->is_body && is_needed(read))
        tape_warn_of_write(read->form ? read->form->kernel : NULL, read->slot);
}

void tape_watch_writes(weft_tape *tape, bool check) {
    const buffer_notes *notes;
    for (size_t i = 0; (notes = pointer_map_next(&tape->buffers, &i));) {
        for (region_node *n = NULL; (n = regions_next(&notes->reads, n));)
            watch(tape, notes, read_at(n), check);
    }
}

// ---- Reads

// A read that repeats another adds nothing, so a loop over the same arrays does not lengthen any search.
weft_status tape_note_read(weft_tape *tape, weft_array *array, const loaded_form *form, int slot,
                           unsigned timing) {
    const uint8_t *needed = form ? form->derivative_reads : NULL; // known once an overwrite has asked
    if (!array->info.size || (needed && !(needed[slot] & timing))) return WEFT_OK;
    buffer_notes *notes;
    WEFT_TRY(tape_notes_for(tape, array, &notes));
    region r = region_of_array(array);
    for (region_node *n = NULL; (n = regions_next_alike(&notes->reads, &r, n));) {
        const pending_read *known = read_at(n);
        if (known->form == form && known->slot == slot && known->timing == timing &&
            views_equal(&known->array->view, &array->view))
            return WEFT_OK;
    }
    pending_read *read = malloc(sizeof *read);
    if (!read) return OUT_OF_MEMORY();
    *read = (pending_read){.array = weft_array_retain(array),
                           .form = form,
                           .slot = slot,
                           .timing = timing,
                           .unseen_writes = unseen_writes(notes)};
    regions_add(&notes->reads, &read->node, r);
    return WEFT_OK;
}

weft_status tape_need(void *tape, weft_array *array) { return tape_note_read(tape, array, NULL, 0, 0); }

weft_status tape_take_reads(weft_tape *tape, const weft_tape *other) {
    const buffer_notes *notes;
    for (size_t i = 0; (notes = pointer_map_next(&other->buffers, &i));) {
        for (region_node *n = NULL; (n = regions_next(&notes->reads, n));) {
            const pending_read *read = read_at(n);
            WEFT_TRY(tape_note_read(tape, read->array, read->form, read->slot, read->timing));
        }
    }
    return WEFT_OK;
}

// Warnings and releases may run the caller's code, so they wait until the search is over.
static void end_reads(weft_tape *tape, const weft_array *array,
                      bool (*ends)(const pending_read *, const weft_array *)) {
    buffer_notes *notes = notes_on(tape, array->buffer);
    if (!notes) return;
    region r = region_of_array(array);
    pending_read *ended = NULL;
    for (region_node *n = NULL; (n = regions_next_meeting(&notes->reads, r, n));) {
        if (!ends(read_at(n), array)) continue;
        regions_remove(&notes->reads, n);
        read_at(n)->next_ended = ended;
        ended = read_at(n);
    }
    for (pending_read *next; ended; ended = next) {
        next = ended->next_ended;
        watch(tape, notes, ended, true);
        release_read(&ended->node);
    }
}

// ---- Writes that it sees

static bool ends_with_write(const pending_read *read, const weft_array *written) {
    return arrays_overlap(written, read->array) && (!is_needed(read) || array_covers(written, read->array));
}

static weft_status save_if_needed(weft_tape *tape, weft_array *array) {
    if (tape->loop) WEFT_TRY(loop_note_write(tape->loop, array));
    factors_before_write(tape, array);
    buffer_notes *notes = notes_on(tape, array->buffer);
    if (!notes) return WEFT_OK;
    region r = region_of_array(array);
    region_node *first = regions_next_meeting(&notes->reads, r, NULL), *n = first;
    if (!first) return WEFT_OK;
    while (n && !(arrays_overlap(array, read_at(n)->array) && is_needed(read_at(n))))
        n = regions_next_meeting(&notes->reads, r, n);
    notes->has_been_saved |= n != NULL;
    if (n) WEFT_TRY(tape_save(tape, array));
    end_reads(tape, array, ends_with_write);
    return WEFT_OK;
}

// Suspended tapes have no part in a replay, and save for a body before its conditional.
weft_status tape_before_write(void *context, weft_array *array) {
    weft_tape *tape = context;
    if (tape->is_body || tape->is_replay) return save_if_needed(tape, array);
    for (weft_tape *other = suspended_tapes(); other; other = other->next_suspended) {
        CLAIM(other);
        if (other != tape && !other->is_busy) WEFT_TRY(save_if_needed(other, array));
    }
    return save_if_needed(tape, array);
}

// ---- Marks

static bool ends_with_init(const pending_read *read, const weft_array *array) {
    return read->slot == MARKED_SLOT && array_covers(array, read->array);
}

weft_status weft_array_mark(weft_array *array, weft_mark mark) {
    REQUIRE(array);
    REQUIRE((unsigned)mark <= WEFT_MARK_WRITE);
    if (mark == WEFT_MARK_WRITE) array_count_write(array);
    weft_tape *tape = recording_tape();
    if (!tape) return WEFT_OK;
    CLAIM(tape);
    if (mark == WEFT_MARK_WRITE) return tape_before_write(tape, array);
    if (mark == WEFT_MARK_READ)
        return tape->loop ? loop_note_read(tape->loop, array)
                          : tape_note_read(tape, array, NULL, MARKED_SLOT, 0);
    end_reads(tape, array, ends_with_init);
    return WEFT_OK;
}
