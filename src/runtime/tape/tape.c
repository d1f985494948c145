// A tape's life, and the threads that use it.
#include "runtime/tape/tape.h"

#include "runtime/arrays/copy.h"

static _Thread_local weft_tape *last_suspended;

weft_tape *suspended_tapes(void) { return last_suspended; }

static uint64_t note_capture(weft_tape *tape) {
    static _Atomic uint64_t count;
    if (!tape->capture_number) tape->capture_number = ++count;
    return tape->capture_number;
}

static const tape_hook hook = {
    .launch = tape_launch,
    .copy = tape_copy,
    .fill = tape_fill,
    .capture_conditional = tape_capture_conditional,
    .run_body = tape_run_body,
    .before_routine = tape_routine,
    .before_graph = tape_graph,
    .note_write = tape_note_write,
    .note_capture = note_capture,
};

// ---- Making and releasing

weft_status weft_tape_create(weft_tape **out) {
    REQUIRE(out);
    *out = calloc(1, sizeof **out);
    if (!*out) return OUT_OF_MEMORY();
    (*out)->hook = &hook;
    (*out)->references = 1;
    return WEFT_OK;
}

weft_status weft_tape_configure(weft_tape *tape, const weft_tape_options *options) {
    CLAIM_IDLE(tape);
    REQUIRE(options);
    if (options->log_length < 0)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected a log_length of 0 or more, but found %d",
                    options->log_length);
    tape->options = *options;
    return WEFT_OK;
}

static void drop(weft_tape *tape) {
    if (!refcount_release(&tape->references)) return;
    tape_clear(tape);
    free(tape);
}

static void stop_recording(weft_tape *tape) {
    tapes_of_thread.recording = NULL;
    if (tapes_of_thread.begun == tape) tapes_of_thread.begun = tape->outer;
    tape->is_recording = false;
}

// False if this thread has not suspended it.
static bool end_suspension(weft_tape *tape) {
    weft_tape **link = &last_suspended;
    while (*link && *link != tape) link = &(*link)->next_suspended;
    if (!*link) return false;
    *link = tape->next_suspended;
    return true;
}

void weft_tape_release(weft_tape *tape) {
    if (!tape) return;
    if (tapes_of_thread.recording == tape) {
        stop_recording(tape);
        tape->references--;
    } else if (end_suspension(tape)) {
        tape->references--;
    }
    drop(tape);
}

// ---- Claims

bool tape_try_claim(weft_tape *tape) {
    const void *self = &tapes_of_thread, *holder = NULL;
    if (tape->holder != self) {
        if (!atomic_compare_exchange_strong(&tape->holder, &holder, self)) return false;
        refcount_retain(&tape->references);
    }
    tape->claim_depth++;
    return true;
}

void tape_unclaim(weft_tape *tape) {
    if (--tape->claim_depth) return;
    atomic_store_explicit(&tape->holder, NULL, memory_order_release);
    drop(tape);
}

static weft_status fail_as_busy(void) {
    return FAIL(WEFT_MISMATCH,
                "the tape is in the middle of a derivative, of a checkpointed loop or of another call");
}

weft_status tape_claim(weft_tape *tape, bool must_be_idle, weft_tape **out) {
    REQUIRE(tape);
    if (must_be_idle && tape->holder == &tapes_of_thread) return fail_as_busy();
    if (!tape_try_claim(tape))
        return FAIL(WEFT_MISMATCH, "another thread is using the tape; it takes one call at a time");
    *out = tape;
    return WEFT_OK;
}

// ---- Recording

weft_status weft_tape_begin(weft_tape *tape) {
    CLAIM_IDLE(tape);
    if (tapes_of_thread.recording)
        return FAIL(WEFT_MISMATCH, "this thread is already recording on a tape; tapes do not nest");
    if (atomic_exchange(&tape->is_recording, true))
        return FAIL(WEFT_MISMATCH, "another thread is recording on this tape");
    factors_before_write(tape, NULL);
    refcount_retain(&tape->references);
    tape->outer = tapes_of_thread.begun;
    tapes_of_thread.recording = tapes_of_thread.begun = tape;
    return WEFT_OK;
}

// Another thread's call does not keep this one from ending its recording.
weft_status weft_tape_end(weft_tape *tape) {
    REQUIRE(tape);
    if (tape->holder == &tapes_of_thread) return fail_as_busy();
    if (tapes_of_thread.recording != tape)
        return FAIL(WEFT_MISMATCH, "this thread is not recording on this tape");
    stop_recording(tape);
    if (tape_try_claim(tape)) {
        factors_before_write(tape, NULL);
        tape->references--; // the claim has another
        tape_unclaim(tape);
    } else {
        drop(tape);
    }
    return WEFT_OK;
}

weft_status weft_tape_suspend(weft_tape *tape) {
    CLAIM_IDLE(tape);
    if (tapes_of_thread.recording != tape)
        return FAIL(WEFT_MISMATCH, "this thread is not recording on this tape");
    factors_before_write(tape, NULL);
    tapes_of_thread.recording = NULL;
    tapes_of_thread.begun = tape->outer;
    tape->next_suspended = last_suspended;
    last_suspended = tape;
    return WEFT_OK;
}

weft_status weft_tape_resume(weft_tape *tape) {
    CLAIM_IDLE(tape);
    if (tapes_of_thread.recording) return FAIL(WEFT_MISMATCH, "this thread is already recording on a tape");
    if (!end_suspension(tape)) return FAIL(WEFT_MISMATCH, "this thread has not suspended this tape");
    tape->outer = tapes_of_thread.begun;
    tapes_of_thread.recording = tapes_of_thread.begun = tape;
    return WEFT_OK;
}

// ---- Zeroing

enum { RECENT_COUNT = 256 };

typedef struct zeroing {
    const weft_array *recent[RECENT_COUNT]; // an array usually comes up many times
    weft_array *waiting[MOST_ZEROED];
    int waiting_count;
} zeroing;

static weft_status zero_waiting(zeroing *z) {
    weft_status status = arrays_zero_values((const weft_array **)z->waiting, z->waiting_count);
    while (z->waiting_count) weft_array_release(z->waiting[--z->waiting_count]);
    return status;
}

static weft_status zero_gradient(void *context, weft_array *array) {
    zeroing *z = context;
    weft_array *grad = weft_array_grad(array);
    const weft_array **recent = &z->recent[hash_mix(0, (uintptr_t)grad) % RECENT_COUNT];
    if (!grad || *recent == grad || grad->info.read_only || !grad->info.size) return WEFT_OK;
    *recent = grad;
    if (z->waiting_count == MOST_ZEROED ||
        (z->waiting_count && z->waiting[0]->info.device != grad->info.device))
        WEFT_TRY(zero_waiting(z));
    z->waiting[z->waiting_count++] = weft_array_retain(grad);
    return WEFT_OK;
}

static weft_status zero_gradients(weft_tape *tape, zeroing *z) {
    FOR_EACH(e, tape->entries) WEFT_TRY(entry_visit(e, zero_gradient, z));
    weft_array *array;
    for (size_t i = 0; (array = pointer_map_next(&tape->inner_arrays, &i));)
        WEFT_TRY(zero_gradient(z, array));
    return WEFT_OK;
}

weft_status weft_tape_zero(weft_tape *tape) {
    CLAIM(tape);
    zeroing z = {0};
    weft_status status = zero_gradients(tape, &z), of_rest = zero_waiting(&z);
    return status == WEFT_OK ? of_rest : status;
}

static weft_status forget(weft_tape *tape, bool zeroes) {
    CLAIM_IDLE(tape);
    if (zeroes) WEFT_TRY(weft_tape_zero(tape));
    weft_tape *paused = tape_switch(NULL); // whatever the owners of its arrays do when they are released
    tape_clear(tape);
    tape_switch(paused);
    return WEFT_OK;
}

weft_status weft_tape_forget(weft_tape *tape) { return forget(tape, false); }
weft_status weft_tape_reset(weft_tape *tape) { return forget(tape, true); }
