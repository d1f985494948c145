// Changes what a tape has recorded: leaves entries out, and adds those of another tape.
#include "runtime/tape/tape.h"

int weft_tape_length(const weft_tape *tape) { return tape ? tape->entries.count : 0; }

// ---- Leaving out

// Saved values are needed whether or not the write that made them necessary is differentiated.
static weft_status hide(entry *e) {
    if (e->kind == ENTRY_HIDDEN || e->kind == ENTRY_SAVED || e->kind == ENTRY_SCOPE) return WEFT_OK;
    entry *hidden = malloc(sizeof *hidden);
    if (!hidden) return OUT_OF_MEMORY();
    *hidden = *e;
    *e = (entry){ENTRY_HIDDEN, .hidden = hidden};
    return WEFT_OK;
}

static void show(entry *e) {
    entry *hidden = e->hidden;
    if (hidden) *e = *hidden;
    free(hidden);
}

weft_status weft_tape_leave_out(weft_tape *tape, int first, int end, bool is_left_out) {
    CLAIM_IDLE(tape);
    if (first < 0 || first > end || end > tape->entries.count)
        return FAIL(WEFT_OUT_OF_RANGE, "the tape has %d entries, and so none from %d up to %d",
                    tape->entries.count, first, end);
    for (entry *e = tape->entries.items + first; first < end; first++, e++) {
        if (is_left_out)
            WEFT_TRY(hide(e));
        else
            show(e);
    }
    return WEFT_OK;
}

// ---- Appending

static weft_status append_entry(weft_tape *tape, const entry *given) {
    entry e = given->hidden ? *given->hidden : *given;
    if (e.launch) WEFT_TRY(command_clone(e.launch, false, &e.launch));
    if (e.name && !(e.name = strdup(e.name))) return OUT_OF_MEMORY();
    weft_array_retain(e.dest);
    weft_array_retain(e.source);
    weft_array_retain(e.saved);
    if (e.callback) callback_retain(e.callback);
    WEFT_TRY(tape_add(tape, e));
    return given->hidden ? hide(&tape->entries.items[tape->entries.count - 1]) : WEFT_OK;
}

static weft_status append_all(weft_tape *tape, weft_tape *other) {
    FOR_EACH(e, other->entries) WEFT_TRY(append_entry(tape, e));
    weft_array *array;
    for (size_t i = 0; (array = pointer_map_next(&other->inner_arrays, &i));)
        WEFT_TRY(keep_array(&tape->inner_arrays, array));
    tape->scope_depth += other->scope_depth;
    if (!tape->capture_number) tape->capture_number = other->capture_number;
    tape_watch_writes(other, true);
    return tape_take_reads(tape, other);
}

weft_status weft_tape_append(weft_tape *tape, weft_tape *other) {
    CLAIM_IDLE(tape);
    __attribute__((cleanup(unclaim_at_end))) weft_tape *source = NULL;
    WEFT_TRY(tape_claim(other, true, &source));
    if (other->loops.count || other->has_graphs || other->factors || other->has_gap)
        return FAIL(WEFT_UNIMPLEMENTED,
                    "a tape that has checkpointed loops, captured loops, launches of graphs, stored "
                    "decompositions or an "
                    "unfinished step cannot be added to another; record that work on one tape");
    weft_status status = append_all(tape, other);
    tape->has_gap |= status != WEFT_OK;
    return status;
}
