// The one hook through which a tape watches the runtime's work.
//
// The rooms of the runtime lie below the tape and know nothing of it but this table. While a thread has a
// recording tape, each launch, copy, fill, routine, graph and conditional is handed to the tape, which saves
// what the work is about to overwrite, has it done, and records it.
#ifndef WEFT_RUNTIME_HOOK_H
#define WEFT_RUNTIME_HOOK_H

#include "base/base.h"
#include "weft/weft.h"

struct buffer;
struct footprint;
struct queue;
struct routine_desc;

typedef struct tape_hook {
    // These do the work themselves.
    weft_status (*launch)(weft_tape *tape, const weft_command *command);
    weft_status (*copy)(weft_tape *tape, weft_array *dest, weft_array *source);
    weft_status (*fill)(weft_tape *tape, weft_array *dest, const void *value);
    weft_status (*capture_conditional)(weft_tape *tape, const struct queue *q,
                                       const weft_condition_desc *desc, bool loops);
    // For the body of a conditional that the host has tested.
    weft_status (*run_body)(weft_tape *tape, weft_body *body, void *user);

    // These come just before the work.
    weft_status (*before_routine)(weft_tape *tape, const struct routine_desc *desc);
    weft_status (*before_graph)(weft_tape *tape, const struct footprint *f);

    // These go to the tape that the thread has begun, also while work is kept off it.
    void (*note_write)(weft_tape *tape, const struct buffer *b);
    // Says that work is being captured. It gives a number, never 0, for what the tape holds until it is
    // reset.
    uint64_t (*note_capture)(weft_tape *tape);
} tape_hook;

// A tape starts with the address of its hook.
static inline const tape_hook *hook_of(const weft_tape *tape) { return *(const tape_hook *const *)tape; }

typedef struct thread_tapes {
    weft_tape *recording; // NULL while a derivative or a routine runs
    weft_tape *begun;     // and not ended, also while that is paused
} thread_tapes;

extern _Thread_local thread_tapes tapes_of_thread;

static inline weft_tape *recording_tape(void) { return tapes_of_thread.recording; }
static inline weft_tape *begun_tape(void) { return tapes_of_thread.begun; }

// Makes `tape`, which may be NULL, the thread's recording one, and returns the one before.
static inline weft_tape *tape_switch(weft_tape *tape) {
    weft_tape *before = tapes_of_thread.recording;
    tapes_of_thread.recording = tape;
    return before;
}

#endif
