// Conditionals that are captured while a tape records.
//
// Each body is recorded on a tape of its own, and the conditional is one entry, before which the outer tape
// saves all that a body may overwrite. An `if` keeps its flag, and its derivative is an `if` on that flag. A
// body's tape holds only the latest trip of a `while`, so trips.c runs each trip again.
#include "runtime/graphs/conditionals.h"
#include "runtime/tape/tape.h"

struct conditional_step {
    weft_tape *tapes[2]; // NULL for a body that is missing
    captured_body *bodies[2];
    weft_device *device;
    weft_array *flag;     // of an `if`, as it was tested
    trip_loop *trips;     // of a `while`
    uint32_t loop_number; // likewise
};

static void release_step(void *user) {
    conditional_step *step = user;
    for (int i = 0; i < 2; i++) {
        weft_tape_release(step->tapes[i]);
        body_free(step->bodies[i]);
    }
    weft_array_release(step->flag);
    trips_free(step->trips);
    free(step);
}

const weft_tape *conditional_tape(const conditional_step *step, int index) { return step->tapes[index]; }
uint32_t conditional_loop_number(const conditional_step *step) { return step->loop_number; }
bool conditional_is_captured(const conditional_step *step) { return is_captured(step->device); }

// ---- Recording the bodies

// In a checkpointed loop nothing is recorded before its replay.
static weft_status record_body(weft_tape *tape, const queue *q, conditional_step *step, int index,
                               const weft_condition_desc *desc) {
    weft_body *work = index ? desc->otherwise : desc->body;
    if (work && !tape->loop) WEFT_TRY(weft_tape_create(&step->tapes[index]));
    weft_tape *inner = step->tapes[index];
    if (inner) {
        inner->options = tape->options;
        inner->parent = tape;
        inner->is_body = true;
        inner->repeats = tape->repeats || step->loop_number;
        inner->is_replay = tape->is_replay || step->loop_number;
    }
    loop_step outer_step = running_step;
    if (step->loop_number) running_step = (loop_step){step->loop_number};
    ON_STREAM(NULL);
    tape_switch(inner);
    weft_status status = body_capture(q, work, desc->user, &step->bodies[index]);
    tape_switch(tape);
    running_step = outer_step;
    if (inner) inner->parent = NULL;
    return status;
}

// What a body has computed has a past, even where only a graph in it has, and so no entry lists the array.
static weft_status prepare_write(void *context, weft_array *array, unsigned kinds) {
    weft_tape *tape = context;
    if (!(kinds & ACCESS_WRITES)) return WEFT_OK;
    WEFT_TRY(tape_before_write(tape, array));
    if (tape->loop) adopt_note_unseen_write(tape, array);
    if (tape->loop || !array->grad || !(kinds & ACCESS_DERIVES)) return WEFT_OK;
    buffer_notes *notes;
    WEFT_TRY(tape_notes_for(tape, array, &notes));
    notes->is_used = true;
    return WEFT_OK;
}

// The order of a body's accesses is not known. With its reads after its writes, a checkpointed loop keeps
// what it both reads and writes before each interval.
static weft_status note_read_in_loop(void *loop, weft_array *array, unsigned kinds) {
    loop_note_reached(loop, array);
    return kinds & ACCESS_READS ? loop_note_read(loop, array) : WEFT_OK;
}

// A `while` has its own copy of what it writes.
static weft_status need_for_trips(void *tape, weft_array *array, unsigned kinds) {
    return kinds & ACCESS_WRITES ? WEFT_OK : tape_need(tape, array);
}

// ---- The entry

typedef struct array_search {
    const conditional_step *step;
    pointer_map found;
} array_search;

static weft_status add_array(void *context, weft_array *array) {
    array_search *search = context;
    if (!array) return WEFT_OK;
    if (array->grad && array->info.device != search->step->device)
        return FAIL(WEFT_GRADIENT_ERROR,
                    "a conditional that is captured on %s cannot use an array with a gradient on %s",
                    search->step->device->info.alias, array->info.device->info.alias);
    uint32_t loop = search->step->loop_number;
    if (loop && array->grad && maker_number(array->grad) == loop && maker_number(array) != loop)
        return FAIL(WEFT_GRADIENT_ERROR,
                    "the body of a captured loop gives an array its gradient, which each "
                    "trip would zero; set requires_grad before the loop");
    if (loop && array->grad && trips_write(search->step->trips, array->grad))
        return FAIL(WEFT_GRADIENT_ERROR,
                    "under a tape, the body of a captured loop cannot write the gradient of "
                    "an array that it uses, since a derivative runs it again");
    return pointer_map_set(&search->found, (uintptr_t)array, array);
}

// Takes over `step`. The entry lists the arrays of all entries of the bodies.
static weft_status add_entry(weft_tape *tape, conditional_step *step) {
    array_search search = {.step = step};
    weft_status status = WEFT_OK;
    for (int i = 0; i < 2; i++) {
        const weft_tape *inner = step->tapes[i];
        for (int k = 0; inner && k < inner->entries.count && status == WEFT_OK; k++)
            status = entry_visit(&inner->entries.items[k], add_array, &search);
    }
    weft_array **arrays = malloc((search.found.count + 1) * sizeof(weft_array *));
    weft_callback_desc callback = {.user = step, .release = release_step, .arrays = arrays};
    if (status == WEFT_OK && !arrays) status = OUT_OF_MEMORY();
    weft_array *array;
    for (size_t i = 0; status == WEFT_OK && (array = pointer_map_next(&search.found, &i));)
        arrays[callback.array_count++] = array;
    if (status == WEFT_OK)
        status = tape_add_callback(tape, ENTRY_CONDITIONAL, &callback);
    else
        release_step(step);
    free(arrays);
    pointer_map_clear(&search.found, NULL);
    return status;
}

// Has the tape stand for a body's tape towards all that comes later.
static weft_status adopt_body(weft_tape *tape, conditional_step *step, int index) {
    const weft_tape *inner = step->tapes[index];
    if (!inner) return WEFT_OK;
    tape->has_graphs |= inner->has_graphs;
    tape->has_gap |= inner->has_gap;
    weft_array *array;
    for (size_t i = 0; (array = pointer_map_next(&inner->inner_arrays, &i));)
        WEFT_TRY(keep_array(&tape->inner_arrays, array));
    for (size_t i = 0; i < inner->loops.capacity; i++) {
        if (inner->loops.slots[i].value)
            WEFT_TRY(pointer_map_set(&tape->loops, inner->loops.slots[i].key, step));
    }
    if (!step->trips) return tape_take_reads(tape, inner);
    WEFT_TRY(pointer_map_set(&tape->loops, step->loop_number, step));
    return body_visit(step->bodies[0], need_for_trips, tape);
}

// ---- Recording

static weft_status keep_flag(weft_array *condition, weft_array **out) {
    weft_array *first;
    WEFT_TRY(condition_flag(condition, &first));
    weft_status status = array_snapshot(first, out);
    weft_array_release(first);
    return status;
}

static weft_status capture_step(weft_tape *tape, const queue *q, conditional_step *step,
                                const weft_condition_desc *desc, bool loops) {
    if (loops && !tape->loop) step->loop_number = new_loop_number();
    for (int i = 0; i < 2; i++) WEFT_TRY(record_body(tape, q, step, i, desc));
    if (tape->loop) WEFT_TRY(loop_note_read(tape->loop, desc->condition));
    for (int i = 0; i < 2; i++) WEFT_TRY(body_visit(step->bodies[i], prepare_write, tape));
    for (int i = 0; tape->loop && i < 2; i++)
        WEFT_TRY(body_visit(step->bodies[i], note_read_in_loop, tape->loop));
    if (step->loop_number) return trips_queue(desc->condition, step->bodies[0], &step->trips);
    if (!tape->loop) WEFT_TRY(keep_flag(desc->condition, &step->flag));
    return bodies_queue_conditional(desc->condition, loops, step->bodies);
}

static weft_status record_step(weft_tape *tape, const queue *q, const weft_condition_desc *desc, bool loops) {
    conditional_step *step = calloc(1, sizeof *step);
    if (!step) return OUT_OF_MEMORY();
    step->device = q->device;
    weft_status status = capture_step(tape, q, step, desc, loops);
    if (status != WEFT_OK || tape->loop) {
        release_step(step);
        return status;
    }
    WEFT_TRY(add_entry(tape, step));
    WEFT_TRY(adopt_body(tape, step, 0));
    return adopt_body(tape, step, 1);
}

weft_status tape_capture_conditional(weft_tape *tape, const queue *q, const weft_condition_desc *desc,
                                     bool loops) {
    CLAIM(tape);
    weft_status status = record_step(tape, q, desc, loops);
    weft_status zeroed = adopt_after_bodies(tape);
    if (status == WEFT_OK) status = zeroed;
    tape->has_gap |= status != WEFT_OK;
    return status;
}

// The replay of a checkpointed loop is not held to the launches of bodies: a solver that adds with atomics
// may take one more iteration to reach the same state. Any other tape may be ended or released by the body.
weft_status tape_run_body(weft_tape *tape, weft_body *body, void *user) {
    digest *launches = tape->launch_digest;
    if (!launches) return body(user);
    tape->launch_digest = NULL;
    weft_status status = body(user);
    tape->launch_digest = launches;
    return status;
}

// ---- Derivatives

typedef struct body_pass {
    const conditional_step *step;
    graph_place place;
    tape_visitor *visit;
    void *context;
} body_pass;

// Another tape may have appended the conditional, and share its bodies.
static weft_status visit_body(const body_pass *pass, int index) {
    weft_tape *inner = pass->step->tapes[index];
    CLAIM(inner);
    inner->place = pass->place;
    return pass->visit(pass->context, inner);
}

static weft_status visit_first(void *pass) { return visit_body(pass, 0); }
static weft_status visit_second(void *pass) { return visit_body(pass, 1); }

weft_status conditional_follow(const conditional_step *step, graph_place place, trip_order order,
                               tape_visitor *visit, void *context) {
    body_pass pass = {.step = step, .place = place, .visit = visit, .context = context};
    weft_condition_desc branch = {.condition = step->flag,
                                  .body = step->tapes[0] ? visit_first : NULL,
                                  .otherwise = step->tapes[1] ? visit_second : NULL,
                                  .user = &pass};
    bool was_paused = footprints_pause(true);
    weft_status status = step->trips ? trips_repeat(step->trips, order, visit_first, &pass)
                                     : queue_conditional(&branch, false);
    footprints_pause(was_paused);
    return status;
}

typedef struct reversal {
    retention *retention;
    uint32_t loop_number;
} reversal;

static weft_status reverse_body(void *context, weft_tape *inner) {
    const reversal *r = context;
    if (r->loop_number) WEFT_TRY(adopt_zero_gradients(inner, r->loop_number));
    return tape_reverse(inner, NULL, r->retention);
}

// A captured body must not make the sums for retained gradients, since it may run any number of times.
weft_status conditional_reverse(const entry *e, graph_place place, retention *r) {
    const conditional_step *step = e->callback->user;
    for (int i = 0; i < e->callback->array_count; i++)
        WEFT_TRY(retention_expect(r, e->callback->arrays[i]->grad));
    bool was_closed = r->is_closed;
    r->is_closed |= conditional_is_captured(step);
    weft_status status = conditional_follow(step, place, LAST_TRIP_FIRST, reverse_body,
                                            &(reversal){.retention = r, .loop_number = step->loop_number});
    r->is_closed = was_closed;
    return status;
}
