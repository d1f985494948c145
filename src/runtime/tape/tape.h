// The tape.
//
// It remembers which arrays each launch has read. Before anything overwrites one of them that the launch's
// derivative needs, the old contents are saved in an entry of their own. Going backward swaps each saved copy
// with its array, and going forward again afterwards swaps them back.
#ifndef WEFT_RUNTIME_TAPE_TAPE_H
#define WEFT_RUNTIME_TAPE_TAPE_H

#include "runtime/runtime.h"

typedef struct checkpointed_loop checkpointed_loop;

typedef enum entry_kind {
    ENTRY_LAUNCH,   // launch
    ENTRY_COPY,     // dest; and source, unless it is a fill or a constant
    ENTRY_SAVED,    // dest, saved
    ENTRY_CALLBACK, // callback
    ENTRY_LOOP,     // callback, whose `user` is the loop
    ENTRY_ROUTINE,  // callback, whose `user` is the routine_desc
    ENTRY_SCOPE,    // name; NULL at the end of one
} entry_kind;

typedef struct entry {
    entry_kind kind;
    weft_command *launch;
    weft_array *dest, *source, *saved;
    bool follows_writer;          // it was saved for the launch in front of it, not for what comes next
    weft_callback_desc *callback; // it owns its list, and references to the arrays
    char *name;
} entry;

// An array that a recorded step has read, and that nothing has overwritten since.
typedef struct pending_read {
    struct pending_read *next;
    const weft_array *array;
    const loaded_form *form; // NULL if it is not an argument of a launch, and is taken to be needed
    int slot;
    unsigned timing;      // READS_EARLY or READS_LATE
    uint32_t write_count; // of its buffer, when the tape last looked
} pending_read;

// What a buffer holds of a decomposition.
typedef struct factor_notes {
    uint8_t holds;
    weft_array *original, *twin;
} factor_notes;

// Memory that some entry uses.
typedef struct used_buffer {
    struct used_buffer *next;
    const buffer *buffer;
    bool has_grad;
    bool is_cut; // it holds values that have a derivative, but no gradient to pass it on
    factor_notes factors;
} used_buffer;

enum { BUCKET_COUNT = 256 };

struct weft_tape {
    arena arena;
    LIST(entry) entries;
    pending_read *reads[BUCKET_COUNT]; // by buffer
    used_buffer *used[BUCKET_COUNT];
    refcount references; // the owner's, and one each while it records, runs a loop or is differentiated
    atomic_bool is_recording;
    bool is_busy;     // it is being differentiated
    bool is_replay;   // of part of a loop, so every array has a past
    bool has_gap;     // a loop has failed or memory has run out, so some work is not recorded
    bool has_factors; // a launch has stored a decomposition
    int parted_count; // the derivatives of the first so many entries part repeated values
    int scope_depth;
    checkpointed_loop *loop; // whose steps are running; they get no entries
    entry new_entry;         // on its way into `entries`
};

static inline bool array_is_whole(const weft_array *array) {
    return array->extent_bytes == array->buffer->size_bytes && array->info.is_contiguous;
}

static inline size_t buffer_bucket(const buffer *b) { return hash_mix(0, (uintptr_t)b) % BUCKET_COUNT; }

// ---- record.c

// Gives up a reference.
void tape_drop(weft_tape *tape);
// Takes over the entry's references, also on failure.
weft_status tape_add(weft_tape *tape, entry e);
weft_status tape_add_callback(weft_tape *tape, entry_kind kind, const weft_callback_desc *desc);
// Has the tape save the array before anything overwrites it.
weft_status tape_need(void *tape, weft_array *array);
used_buffer *tape_find_used(const weft_tape *tape, const weft_array *array);
weft_status tape_save(weft_tape *tape, weft_array *array);
// Saves the array if a derivative needs what it holds.
weft_status tape_before_write(void *tape, weft_array *array);
// Records that the array has got the values of `source`, or without one, constants.
weft_status tape_record_overwrite(weft_tape *tape, weft_array *dest, weft_array *source);
// Visits the arrays of an entry, which may be NULL, and those that they hold.
weft_status entry_visit(const entry *e, weft_status (*visit)(void *, weft_array *), void *context);

// ---- backward.c

// Differentiating comes between these two. The first gives the warnings, and stops any recording meanwhile.
weft_status tape_enter(weft_tape *tape, weft_tape **out_paused);
weft_status tape_leave(weft_tape *tape, weft_tape *paused, weft_status status);
weft_status check_loss(const weft_array *loss);
weft_status fill_with_one(const weft_array *array);
// Whether `other` has the type and shape of `array`.
weft_status check_companion(const weft_array *array, const weft_array *other, const char *role);
bool launch_writes_gradient(const weft_command *launch);
// Whether a derivative passes through the launch.
bool launch_is_differentiated(const weft_command *launch);
weft_status swap_saved(entry *e);
// Swaps back the entries from `first` on. It keeps a `status` that is a failure.
weft_status restore_from(weft_tape *tape, int first, weft_status status);
// The adjoint of a copy, given the gradients of its two sides. Either may be NULL.
weft_status reverse_copy(weft_array *of_dest, weft_array *of_source);
// Goes backward, and leaves what is retained to the caller.
weft_status tape_reverse(weft_tape *tape, const weft_array *loss, retention *r);

// ---- review.c

// Warns where a gradient is cut, and fails where one would be lost.
weft_status tape_review(weft_tape *tape);
// After a review: whether the array was left with values that have a derivative, and has no gradient.
bool tape_is_cut(const weft_tape *tape, const weft_array *array);
// Fails if a step of a loop made the array.
weft_status tape_check_output(const weft_tape *tape, weft_array *array);
// With `check`, warns of arrays that have been overwritten since the last call.
void tape_watch_writes(weft_tape *tape, bool check);
// Warns if a launch with `skip_tape` overwrites an array that has a gradient and a past.
void tape_watch_skipped(const weft_tape *tape, const weft_command *launch);
// Warns that an argument is made of singular values or eigenvalues that have no twin.
void tape_warn_of_repeats(const weft_command *launch, int slot);
// Warns that a launch stores factors of a matrix that it has made from other factors.
void tape_warn_of_chain(const weft_command *launch);

// ---- factors.c

// These go around a launch that is recorded. The caller releases `*out_parted`, also on failure.
weft_status factors_before_launch(weft_tape *tape, const weft_command *launch, weft_command **out_parted);
weft_status factors_after_launch(weft_tape *tape, const weft_command *launch, const weft_command *parted);
// `source` is NULL for constants.
void factors_note_copy(const weft_tape *tape, const weft_array *dest, const weft_array *source);
void factors_before_write(const weft_tape *tape, const weft_array *array);
void factors_forget_twins(const weft_tape *tape);

// ---- routines.c

weft_status routine_reverse(const entry *e, retention *r);
void routine_review(const weft_tape *tape, const entry *e);

// ---- checkpoint.c

weft_status loop_note_read(void *loop, weft_array *array);
weft_status loop_note_write(checkpointed_loop *loop, weft_array *array);
void loop_note_launch(checkpointed_loop *loop, const weft_command *launch);
bool loop_has_made(const checkpointed_loop *loop, const weft_array *array);
weft_status loop_reverse(checkpointed_loop *loop, retention *r);

#endif
