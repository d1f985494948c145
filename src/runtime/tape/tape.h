// The tape.
//
// It remembers which arrays each launch has read. Before anything overwrites one of them that the launch's
// derivative needs, the old contents are saved in an entry of their own. Going backward copies each saved one
// into its array, and the final values go back afterwards.
#ifndef WEFT_RUNTIME_TAPE_TAPE_H
#define WEFT_RUNTIME_TAPE_TAPE_H

#include "base/hash.h"
#include "base/pointer_map.h"
#include "runtime/graphs/bodies.h"
#include "runtime/hook.h"
#include "runtime/launches/retain.h"
#include "runtime/routines/routine.h"

typedef struct checkpointed_loop checkpointed_loop;
typedef struct conditional_step conditional_step;

typedef enum entry_kind {
    ENTRY_LAUNCH,      // launch
    ENTRY_COPY,        // dest; and source, unless it is a fill or a constant
    ENTRY_SAVED,       // dest, saved
    ENTRY_CALLBACK,    // callback
    ENTRY_LOOP,        // callback, whose `user` is the loop
    ENTRY_ROUTINE,     // callback, whose `user` is the routine_desc
    ENTRY_GRAPH,       // callback, whose `user` lists what the graph reads and writes
    ENTRY_CONDITIONAL, // callback, whose `user` is the conditional_step
    ENTRY_SCOPE,       // name; NULL at the end of one
    ENTRY_HIDDEN,      // hidden, an entry that derivatives leave out
} entry_kind;

typedef struct entry {
    entry_kind kind;
    weft_command *launch;
    weft_array *dest, *source, *saved;
    bool follows_writer;          // it was saved for the launch in front of it, not for what comes next
    bool is_by_hand;              // a callback, or a launch that had run off the tape
    weft_callback_desc *callback; // it owns its list, and references to the arrays
    char *name;
    struct entry *hidden;
} entry;

// What the tape knows of some memory.
typedef struct buffer_notes {
    buffer *buffer;       // a reference
    uint32_t seen_writes; // how much of its write count is from the recording thread
    bool is_used;         // by an entry, so it has a past
    bool has_grad, has_been_saved;
    bool is_cut;        // it holds values that have a derivative, but no gradient to pass it on
    region_index reads; // of recorded steps, that nothing has overwritten yet
} buffer_notes;

// The entry of an outer tape that stands for a tape, while a derivative passes through both.
typedef struct graph_place {
    const struct graph_checks *checks; // the outer tape's, or NULL
    int index;
} graph_place;

struct weft_tape {
    const tape_hook *hook; // first, for hook_of
    arena arena;
    weft_tape_options options;
    LIST(entry) entries;
    pointer_map buffers;          // to their notes
    pointer_map loops;            // by their numbers, the `user` of the entry that has each
    pointer_map inner_arrays;     // references to what the structs of its launches have held
    pointer_map seeded;           // references to the outputs for the next backward pass, if it has graphs
    _Atomic(const void *) holder; // the thread that has claimed it
    int claim_depth;
    weft_tape *outer; // that the thread had begun before, and that a callback has interrupted
    weft_tape *next_suspended;
    refcount references; // the owner's, and one each while it records and while it is claimed
    atomic_bool is_recording;
    _Atomic uint64_t capture_number; // 0 unless a graph holds some of its steps
    pointer_map launched;            // the numbers of such graphs that have been launched while it recorded
    bool has_graphs;                 // one has been launched while it recorded
    bool is_busy;                    // it is being differentiated
    bool is_replay;                  // of part of a loop, so every array has a past
    bool has_gap;                    // a loop has failed or memory has run out, so some work is not recorded
    struct tape_factors *factors;    // NULL until a launch has stored a decomposition
    int scope_depth;
    checkpointed_loop *loop; // whose steps are running; they get no entries
    entry new_entry;         // on its way into `entries`
    bool is_body;            // of a captured conditional
    bool repeats;            // that is, or lies in, a `while`
    weft_tape *parent;       // while it records such a body
    pointer_map unzeroed;    // references to gradients that its bodies have adopted meanwhile
    graph_place place;
    digest *launch_digest; // that its launches go into, in a checkpointed loop or a replay of one
};

// ---- tape.c
//
// One thread at a time works on a tape, and *claims* it for the length of each call. Another one gets an
// error and does not wait, since the holder may be running a callback that waits for it in turn.

bool tape_try_claim(weft_tape *tape);
void tape_unclaim(weft_tape *tape);
// With `must_be_idle`, it also fails within a call of this thread: a step, a callback or a hook may call back
// into Weft, but not to change the tape that is running it.
weft_status tape_claim(weft_tape *tape, bool must_be_idle, weft_tape **out);

static inline void unclaim_at_end(weft_tape **claimed) {
    if (*claimed) tape_unclaim(*claimed);
}
// These claim the tape until the end of the block, or return the failure.
#define CLAIM_AS(tape, must_be_idle)                                                                         \
    __attribute__((cleanup(unclaim_at_end))) weft_tape *claimed = NULL;                                      \
    WEFT_TRY(tape_claim(tape, must_be_idle, &claimed))
#define CLAIM(tape) CLAIM_AS(tape, false)
#define CLAIM_IDLE(tape) CLAIM_AS(tape, true)

// The one that the thread has suspended last, which leads to the others.
weft_tape *suspended_tapes(void);

// ---- The hook, which runtime/hook.h describes

weft_status tape_launch(weft_tape *tape, const weft_command *command);
weft_status tape_copy(weft_tape *tape, weft_array *dest, weft_array *source);
weft_status tape_fill(weft_tape *tape, weft_array *dest, const void *value);
weft_status tape_capture_conditional(weft_tape *tape, const queue *q, const weft_condition_desc *desc,
                                     bool loops);
weft_status tape_run_body(weft_tape *tape, weft_body *body, void *user);
weft_status tape_routine(weft_tape *tape, const struct routine_desc *desc);
// Saves what the graph is about to overwrite, and notes where no gradient may pass.
weft_status tape_graph(weft_tape *tape, const struct footprint *f);
void tape_note_write(weft_tape *tape, const buffer *b);

// ---- record.c

void tape_clear(weft_tape *tape);
// Takes over the entry's references, also on failure.
weft_status tape_add(weft_tape *tape, entry e);
weft_status tape_add_callback(weft_tape *tape, entry_kind kind, const weft_callback_desc *desc);
// For the callback of an entry, which several tapes can share.
void callback_retain(weft_callback_desc *callback);
// Makes the notes on the array's memory if there are none.
weft_status tape_notes_for(weft_tape *tape, const weft_array *array, buffer_notes **out);
// NULL if no entry uses the array's memory.
buffer_notes *tape_find_used(const weft_tape *tape, const weft_array *array);
// Whether an array that is overwritten now is more than an input that is being set up.
bool tape_has_past(const weft_tape *tape, const weft_array *array);
// Has a map of the tape hold a reference to the array.
weft_status keep_array(pointer_map *map, weft_array *array);
void release_arrays(pointer_map *map);
// Records that the array has got the values of `source`, or without one, constants.
weft_status tape_record_overwrite(weft_tape *tape, weft_array *dest, weft_array *source);
// Visits the arrays of an entry, which may be NULL, and those that they hold.
weft_status entry_visit(const entry *e, weft_status (*visit)(void *, weft_array *), void *context);

// ---- reads.c

// `timing` is READS_EARLY or READS_LATE.
weft_status tape_note_read(weft_tape *tape, weft_array *array, const loaded_form *form, int slot,
                           unsigned timing);
// Has the tape save the array before anything overwrites it.
weft_status tape_need(void *tape, weft_array *array);
// Has the tape watch all that `other` has read and nothing has overwritten.
weft_status tape_take_reads(weft_tape *tape, const weft_tape *other);
// Saves the array if a derivative needs what it holds, also on the thread's suspended tapes.
weft_status tape_before_write(void *tape, weft_array *array);
// With `check`, warns of arrays that have been overwritten off the tape since the last call.
void tape_watch_writes(weft_tape *tape, bool check);
void forget_reads(buffer_notes *notes);

// ---- saved.c

// These two copy an array, with those that its structs hold. A copy may be packed, so only the second may
// read it.
weft_status array_snapshot(const weft_array *array, weft_array **out);
weft_status array_restore(const weft_array *dest, const weft_array *copy);
weft_status tape_save(weft_tape *tape, weft_array *array);

// A derivative's way through the saved entries. It starts after the last, with only `tape` and `keeps_all`
// set.
typedef struct history {
    const weft_tape *tape;
    bool keeps_all; // so that each entry can be redone; otherwise it keeps only the final values
    struct displaced **displaced; // by entry
    region_index regions;         // of those
} history;

weft_status history_undo(history *h, int index);
weft_status history_redo(const history *h, int index);
// Brings back the final values, if the entries from `first` on are undone. It keeps a `status` that is a
// failure.
weft_status history_end(history *h, int first, weft_status status);

// ---- log_choice.c and log.c

enum { MOST_LOG_COLUMNS = INT32_MAX - 64 };

// A copy of the launch to record, whose kernel keeps a log if it should.
weft_status log_choose(const weft_tape *tape, const weft_command *launch, weft_command **out);
// Gives such a launch its log, and runs it.
weft_status log_run(weft_tape *tape, weft_command *launch);
// Fails for a recorded launch whose log was too short.
weft_status log_check(const weft_command *launch);
int64_t log_thread_count(const weft_command *launch);

// ---- adopt.c: these do nothing unless the tape differentiates all. The caller releases `*out`, also on
// failure.

// The launch to record in its place, or NULL.
weft_status adopt_launch(const weft_tape *tape, const weft_command *launch, weft_command **out);
// A reference to the array to record in its place. `array` may be NULL.
weft_status adopt_array(const weft_tape *tape, weft_array *array, weft_array **out);
// For a write of values that come from `source`, which may be NULL.
void adopt_note_write(const weft_tape *tape, const weft_array *written, const weft_array *source);
// For a write that is not recorded, and may come from anywhere.
void adopt_note_unseen_write(const weft_tape *tape, const weft_array *written);
// Once a conditional is captured: zeroes the gradients that its bodies were the first to need.
weft_status adopt_after_bodies(weft_tape *tape);
// With a `loop_number`, only those of the arrays that this loop has made.
weft_status adopt_zero_gradients(const weft_tape *tape, uint32_t loop_number);

// ---- graphs.c

// The arrays that a derivative passes through, against which it checks each graph.
typedef struct graph_checks {
    const weft_tape *tape;
    region_index sites;
    bool has_outputs;
} graph_checks;

// End them also after a failure.
weft_status graph_checks_begin(graph_checks *checks, const weft_tape *tape);
// `array` may be NULL.
weft_status graph_checks_add_output(graph_checks *checks, weft_array *array);
void graph_checks_end(graph_checks *checks);
// After a review, these fail if the derivative would have to pass through the graph of that entry.
weft_status graph_check_backward(const graph_checks *checks, int index);
weft_status graph_check_forward(const graph_checks *checks, int index);
void graph_review(const weft_tape *tape, const entry *e);

// ---- backward.c

// Differentiating a claimed tape comes between these two. The first gives the warnings, and stops any
// recording meanwhile.
weft_status tape_enter(weft_tape *tape, weft_tape **out_paused);
weft_status tape_leave(weft_tape *tape, weft_tape *paused, weft_status status);
weft_status check_loss(const weft_array *loss);
weft_status fill_with_one(const weft_array *array);
// Whether `other` has the type and shape of `array`.
weft_status check_companion(const weft_array *array, const weft_array *other, const char *role);
bool launch_writes_gradient(const weft_command *launch);
// Whether a derivative passes through the launch.
bool launch_is_differentiated(const weft_command *launch);
// The adjoint of a copy, given the gradients of its two sides. Either may be NULL.
weft_status reverse_copy(weft_array *of_dest, weft_array *of_source);
// Goes backward, and leaves what is retained to the caller.
weft_status tape_reverse(weft_tape *tape, weft_array *loss, retention *r);

// ---- review.c

// A kernel gives each kind of warning once.
enum {
    WARNED_DISABLED = 1,
    WARNED_CUT = 2,
    WARNED_OVERWRITTEN = 4,
    WARNED_SKIPPED = 8,
    WARNED_OBJECT = 16,
    WARNED_REPEATS = 32,
};

static inline bool is_first_warning(weft_kernel *kernel, unsigned kind) {
    return !(atomic_fetch_or(&kernel->warned, kind) & kind);
}

// Warns where a gradient is cut, and fails where one would be lost.
weft_status tape_review(weft_tape *tape);
// After a review: whether the array was left with values that have a derivative, and has no gradient.
bool tape_is_cut(const weft_tape *tape, const weft_array *array);
// Fails if a step of a loop made the array.
weft_status tape_check_output(const weft_tape *tape, weft_array *array);
// Warns that an array has been overwritten off the tape. `kernel` may be NULL.
void tape_warn_of_write(weft_kernel *kernel, int slot);
// Warns if a launch with `skip_tape` overwrites an array that has a gradient and a past.
void tape_watch_skipped(const weft_tape *tape, const weft_command *launch);

// ---- factors.c

// Calls `record`, which records the launch and runs it, and adds what the derivative of stored factors needs.
weft_status factors_record_launch(weft_tape *tape, const weft_command *launch,
                                  weft_status (*record)(weft_tape *, const weft_command *));
// `source` is NULL for constants.
weft_status factors_note_copy(const weft_tape *tape, const weft_array *dest, const weft_array *source);
// For a write to the array or, with NULL, for a time in which the tape sees no writes.
void factors_before_write(const weft_tape *tape, const weft_array *array);
void factors_free(struct tape_factors *factors);

// ---- routines.c

// `gradient` may be NULL. One that is being captured counts as not zero.
weft_status gradient_is_zero(weft_array *gradient, bool *out);
weft_status routine_reverse(const entry *e, retention *r);
// `part` has the entry, and is the tape or the body of a conditional in it.
void routine_review(const weft_tape *tape, const weft_tape *part, const entry *e);

// ---- Steps that have tapes of their own

typedef weft_status tape_visitor(void *context, weft_tape *inner);
typedef enum trip_order { FIRST_TRIP_FIRST, LAST_TRIP_FIRST } trip_order;

// The number of the loop, checkpointed or captured, that was running when the array's memory was made.
static inline uint32_t maker_number(const weft_array *array) { return array->buffer->born_in.loop_number; }
// The `user` of the tape's entry in whose loop the array was made, or NULL.
static inline const void *loop_that_made(const weft_tape *tape, const weft_array *array) {
    return pointer_map_get(&tape->loops, maker_number(array));
}

// ---- checkpoint.c

uint32_t new_loop_number(void);
uint32_t loop_number(const checkpointed_loop *loop);
weft_status loop_note_read(void *loop, weft_array *array);
weft_status loop_note_write(checkpointed_loop *loop, weft_array *array);
void loop_note_launch(checkpointed_loop *loop, const weft_command *launch);
// For a launch that is not seen, and has this array among those that it reaches.
void loop_note_reached(checkpointed_loop *loop, const weft_array *array);
// Whether a step may have a launch for which launch_follows_addresses holds.
bool loop_follows_addresses(const checkpointed_loop *loop);
// Records each interval on a tape again, and visits that. Arrays then hold what they held before.
weft_status loop_replay(checkpointed_loop *loop, trip_order order, tape_visitor *visit, void *context);
weft_status loop_reverse(checkpointed_loop *loop, retention *r);

// ---- divergence.c

void digest_launch(digest *d, const weft_command *launch);

// The replay of the steps from `first` to before `end`, which has just run or been captured.
typedef struct replayed_steps {
    int64_t first, end;
    const digest *launches, *expected_launches;
    weft_array *const *state, *const *expected_state;
    int state_count;
    double tolerance;
    pointer_map *records; // arrays by device, which a capture adds; one map for all intervals
} replayed_steps;

// Fails if it has diverged. In a capture, the launch of the graph fails where the state has.
weft_status check_replay(const replayed_steps *steps);

// ---- conditionals.c

// NULL for a body that is missing.
const weft_tape *conditional_tape(const conditional_step *step, int index);
// 0 for an `if`.
uint32_t conditional_loop_number(const conditional_step *step);
// Whether a derivative of it would be captured now.
bool conditional_is_captured(const conditional_step *step);
// Visits the tape of the body that ran in the latest forward pass, once for each trip. In a capture it visits
// each body once, and the graph decides.
weft_status conditional_follow(const conditional_step *step, graph_place place, trip_order order,
                               tape_visitor *visit, void *context);
weft_status conditional_reverse(const entry *e, graph_place place, retention *r);

// ---- trips.c

typedef struct trip_loop trip_loop;
struct captured_body;

// Queues the loop in a capture. The body must outlive `*out`, which the caller frees also on failure.
weft_status trips_queue(weft_array *condition, const struct captured_body *body, trip_loop **out);
void trips_free(trip_loop *loop);
bool trips_write(const trip_loop *loop, const weft_array *array);
// Has each trip run again, and then `differentiate`. Arrays then hold what they held before.
weft_status trips_repeat(const trip_loop *loop, trip_order order, weft_body *differentiate, void *user);

// ---- shadows.c

typedef enum shadow_kind { TANGENT, ADJOINT, ADJOINT_TANGENT, SHADOW_COUNT } shadow_kind;

// The shadows of a sweep, or of the arrays that one trip or interval of a loop makes.
typedef struct shadow_set {
    struct shadow_set *outer;
    uint32_t loop_number;  // of that loop
    const weft_tape *tape; // the outermost
    bool borrows;          // the tangents are in the gradients' own memory
    bool is_closed;        // in a captured conditional: it takes no new shadows
    pointer_map by_buffer; // of the gradient
    struct shadow *newest;
} shadow_set;

// Whether the launch reaches arrays with gradients through addresses that struct arrays or objects hold.
bool launch_follows_addresses(const weft_command *launch);
// A new view with the layout of the array's gradient, or NULL without one. A shadow starts as zeros.
weft_status shadow_find(shadow_set *set, const weft_array *array, shadow_kind kind, weft_array **out);
// A new reference to the array or, if its memory is borrowed, to the place where its values wait meanwhile.
weft_status shadow_put_aside(const shadow_set *set, weft_array *array, weft_array **out);
// Gives back what was borrowed. It keeps a `status` that is a failure.
weft_status shadows_end(shadow_set *set, weft_status status);

#endif
