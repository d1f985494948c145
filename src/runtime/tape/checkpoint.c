// Checkpointed loops.
//
// While the steps first run, the tape only tells the loop what they read and write. For a derivative, each
// interval starts from its checkpoint, is recorded on a tape of its own, and is compared with the next
// checkpoint. Other arrays that the steps both write and read are scratch, but a step may write only a part
// of one, so each interval also keeps what they held before it.
#include "runtime/tape/tape.h"

#include <inttypes.h>
#include <math.h>

// An array that the steps use and did not make.
typedef struct outer_array {
    region_node node;
    weft_array *array;
    bool is_read;
    bool is_input;        // some step has read what it held before that step
    int64_t last_written; // the step, or -1
    int last_kept;        // the interval, or -1
} outer_array;

typedef struct kept_scratch {
    int interval;
    weft_array *array, *before;
} kept_scratch;

typedef LIST(weft_array *) array_list;

struct checkpointed_loop {
    arena arena; // holds references to the arrays
    weft_loop_desc desc;
    weft_tape_options options;
    uint32_t number;
    weft_tape *tape; // while the steps first run
    bool has_warned, follows_addresses;
    int64_t step;              // the one that is running
    region_index outer, state; // of outer_array; the second has only `array` set
    array_list arrays, written;
    array_list checkpoints; // the state before each interval, and then the final one
    LIST(digest) launches;  // for each interval
    LIST(kept_scratch) scratch;
    weft_array *new_array;  // on its way into the lists
    outer_array *new_outer; // what has become of it
};

static loop_step current_step(const checkpointed_loop *loop) {
    return (loop_step){loop->number, (uint32_t)loop->step};
}

static bool is_made_by_this_step(const checkpointed_loop *loop, const weft_array *array) {
    return maker_number(array) == loop->number && array->buffer->born_in.step == (uint32_t)loop->step;
}

uint32_t new_loop_number(void) {
    static _Atomic uint32_t count;
    return ++count;
}

uint32_t loop_number(const checkpointed_loop *loop) { return loop->number; }

static outer_array *outer_at(region_node *node) { return OWNER_OF(node, outer_array, node); }

static void release_array(void *array) { weft_array_release(array); }

static void loop_free(void *context) {
    checkpointed_loop *loop = context;
    if (loop->desc.release) loop->desc.release(loop->desc.user);
    arena_free(&loop->arena);
    free(loop);
}

static weft_array *snapshot(arena *a, const weft_array *array) {
    weft_array *copy;
    arena_check(a, array_snapshot(array, &copy));
    arena_defer(a, release_array, copy);
    return copy;
}

// ---- What the steps do

static bool is_state(const checkpointed_loop *loop, const weft_array *array) {
    region r = region_of_array(array);
    for (region_node *n = NULL; (n = regions_next_meeting(&loop->state, r, n));) {
        if (array_covers(outer_at(n)->array, array)) return true;
    }
    return false;
}

static outer_array *add_to(checkpointed_loop *loop, region_index *index, weft_array *array) {
    outer_array *made = NEW(&loop->arena, outer_array);
    *made = (outer_array){.array = array, .last_written = -1, .last_kept = -1};
    arena_defer(&loop->arena, release_array, weft_array_retain(array));
    PUSH(&loop->arena, loop->arrays, array);
    regions_add(index, &made->node, region_of_array(array));
    return made;
}

static void add_array(void *context) {
    checkpointed_loop *loop = context;
    loop->new_outer = add_to(loop, &loop->outer, loop->new_array);
}

static void keep_scratch(void *context) {
    checkpointed_loop *loop = context;
    kept_scratch kept = {loop->launches.count - 1, loop->new_array, snapshot(&loop->arena, loop->new_array)};
    PUSH(&loop->arena, loop->scratch, kept);
}

static weft_status fail_as_state(const checkpointed_loop *loop, const weft_array *array, const char *verb,
                                 const char *past) {
    return FAIL(WEFT_GRADIENT_ERROR,
                "step %" PRId64 " of the loop %s an array of %s with shape %s, which %s; name it as state",
                loop->step, verb, array->info.type->name,
                describe_shape(array->info.ndim, array->info.shape).chars, past);
}

// An array that is only written, such as a history, may be large, so it is kept only once.
static weft_status note_use(checkpointed_loop *loop, weft_array *array, bool writes) {
    if (!array || !array->info.size || is_made_by_this_step(loop, array) || is_state(loop, array))
        return WEFT_OK;
    bool is_internal = array->buffer->is_internal;
    if (maker_number(array) == loop->number && !is_internal) {
        return FAIL(WEFT_GRADIENT_ERROR,
                    "step %" PRId64
                    " of the loop uses an array that an earlier step made; make it before the "
                    "loop instead, and name it as state",
                    loop->step);
    }
    int interval = loop->launches.count - 1;
    outer_array *same = NULL;
    bool is_fresh = false, is_read = is_internal;
    region r = region_of_array(array);
    for (region_node *n = NULL; (n = regions_next_meeting(&loop->outer, r, n));) {
        outer_array *known = outer_at(n);
        if (known->array->buffer != array->buffer || !arrays_overlap(known->array, array)) continue;
        // The state of code that was not written for a tape is not the user's to know.
        if (writes && known->is_input && !is_internal && !loop->options.differentiates_all)
            return fail_as_state(loop, array, "overwrites", "a step has read before writing it");
        if (!writes && known->last_written >= interval * loop->desc.interval && known->last_kept != interval)
            return fail_as_state(loop, array, "reads", "many steps have only written");
        is_read |= known->is_read;
        is_fresh |= known->last_written == loop->step;
        if (views_equal(&known->array->view, &array->view)) same = known;
    }
    loop->new_array = array;
    if (!same) WEFT_TRY(arena_catch(&loop->arena, add_array, loop));
    same = same ? same : loop->new_outer;
    same->is_read |= !writes;
    same->is_input |= !writes && !is_fresh;
    if (writes && same->last_kept != interval && (is_read || same->last_written < 0)) {
        loop->new_array = same->array;
        WEFT_TRY(arena_catch(&loop->arena, keep_scratch, loop));
        same->last_kept = interval;
    }
    if (writes) same->last_written = loop->step;
    return WEFT_OK;
}

weft_status loop_note_read(void *loop, weft_array *array) { return note_use(loop, array, false); }
weft_status loop_note_write(checkpointed_loop *loop, weft_array *array) {
    return note_use(loop, array, true);
}

void loop_note_launch(checkpointed_loop *loop, const weft_command *launch) {
    loop->follows_addresses |= launch_follows_addresses(launch);
}

void loop_note_reached(checkpointed_loop *loop, const weft_array *array) {
    loop->follows_addresses |= array->info.type->array_count || array->buffer->is_internal;
}

bool loop_follows_addresses(const checkpointed_loop *loop) { return loop->follows_addresses; }

// ---- Forward

static weft_status run_steps(const weft_loop_desc *desc, int64_t first, int64_t end) {
    for (int64_t step = first; step < end; step++) WEFT_TRY(desc->step(desc->user, step));
    return WEFT_OK;
}

static int64_t interval_end(const weft_loop_desc *desc, int64_t first) {
    return first + min_i64(desc->interval, desc->step_count - first);
}

static void run_forward(void *context) {
    checkpointed_loop *loop = context;
    arena *a = &loop->arena;
    weft_loop_desc *desc = &loop->desc;
    desc->state = arena_copy(a, desc->state, (size_t)desc->state_count * sizeof(weft_array *));
    for (int i = 0; i < desc->state_count; i++) {
        add_to(loop, &loop->state, desc->state[i]);
        PUSH(a, loop->written, desc->state[i]);
    }
    for (;;) {
        for (int i = 0; i < desc->state_count; i++) PUSH(a, loop->checkpoints, snapshot(a, desc->state[i]));
        if (loop->step == desc->step_count) break;
        PUSH(a, loop->launches, (digest){0});
        loop->tape->launch_digest = &loop->launches.items[loop->launches.count - 1];
        for (int64_t end = interval_end(desc, loop->step); loop->step < end; loop->step++) {
            running_step = current_step(loop);
            arena_check(a, desc->step(desc->user, loop->step));
        }
    }
    for (region_node *n = NULL; (n = regions_next(&loop->outer, n));) {
        if (outer_at(n)->last_written >= 0) PUSH(a, loop->written, outer_at(n)->array);
    }
}

// Takes over `desc->user`.
static weft_status record_loop(weft_tape *tape, const weft_loop_desc *desc) {
    checkpointed_loop *loop = calloc(1, sizeof *loop);
    if (!loop && desc->release) desc->release(desc->user);
    if (!loop) return OUT_OF_MEMORY();
    loop->desc = *desc;
    if (!desc->interval) loop->desc.interval = (int64_t)ceil(sqrt((double)desc->step_count));
    loop_step outer_step = running_step;
    loop->number = new_loop_number();
    loop->tape = tape;
    loop->options = tape->options;
    tape->loop = loop;
    weft_status status = arena_catch(&loop->arena, run_forward, loop);
    tape->loop = NULL;
    tape->launch_digest = NULL;
    running_step = outer_step;
    tape->has_gap |= status != WEFT_OK;
    if (status != WEFT_OK) loop_free(loop);
    WEFT_TRY(status);
    WEFT_TRY(tape_add_callback(
        tape, ENTRY_LOOP,
        &(weft_callback_desc){NULL, loop, loop_free, loop->arrays.items, loop->arrays.count}));
    status = pointer_map_set(&tape->loops, loop->number, loop);
    for (region_node *n = NULL; status == WEFT_OK && (n = regions_next(&loop->outer, n));) {
        if (outer_at(n)->is_read) status = tape_need(tape, outer_at(n)->array);
    }
    tape->has_gap |= status != WEFT_OK;
    return status;
}

static weft_status check_loop(const weft_loop_desc *desc) {
    REQUIRE(desc->step);
    REQUIRE(desc->state_count >= 0 && (desc->state || !desc->state_count));
    for (int i = 0; i < desc->state_count; i++) {
        if (!desc->state[i] || desc->state[i]->info.read_only)
            return FAIL(WEFT_INVALID_ARGUMENT, "state array %d of the loop is missing or read-only", i);
    }
    if (desc->step_count >= 0 && desc->interval >= 0 && desc->tolerance >= 0) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "the step count, interval and tolerance of a loop cannot be negative");
}

weft_status weft_checkpointed_loop(const weft_loop_desc *desc) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(desc);
    weft_status status = check_loop(desc);
    weft_tape *tape = recording_tape();
    __attribute__((cleanup(unclaim_at_end))) weft_tape *claimed = NULL;
    if (status == WEFT_OK && tape) status = tape_claim(tape, false, &claimed);
    if (claimed && !claimed->loop && !claimed->is_replay) return record_loop(claimed, desc);
    if (status == WEFT_OK) status = run_steps(desc, 0, desc->step_count);
    if (desc->release) desc->release(desc->user);
    return status;
}

// ---- Replays

typedef struct replay {
    arena arena;
    checkpointed_loop *loop;
    trip_order order;
    tape_visitor *visit;
    void *context;
    pointer_map records;
    array_list finals; // of the arrays that are written
    weft_tape *tape;
} replay;

// The position in `scratch`, which is in the order of the intervals, from which on they are this one or
// later.
static int find_scratch(const checkpointed_loop *loop, int interval) {
    int low = 0, high = loop->scratch.count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (loop->scratch.items[middle].interval < interval)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

// Undoes what the intervals from `first` to before `end` have done to scratch.
static weft_status restore_scratch(const checkpointed_loop *loop, int first, int end) {
    const kept_scratch *kept = loop->scratch.items;
    for (int i = find_scratch(loop, end), stop = find_scratch(loop, first); i-- > stop;)
        WEFT_TRY(array_restore(kept[i].array, kept[i].before));
    return WEFT_OK;
}

// A review sees one interval, and so misses what the next one, or the rest of the tape, does with the state.
static void warn_of_cut_state(const replay *r) {
    checkpointed_loop *loop = r->loop;
    for (int i = 0; i < loop->desc.state_count && !loop->has_warned; i++) {
        const weft_array *state = loop->desc.state[i];
        bool is_adopted = loop->options.differentiates_all && state->buffer->gradient;
        if (is_adopted || !tape_is_cut(r->tape, state)) continue;
        loop->has_warned = true;
        warn("state array %d of a checkpointed loop was computed from an array that has a gradient, but has "
             "none itself, so the gradient stops there; create it with requires_grad",
             i);
    }
}

static weft_status record_again(const replay *r, int64_t first, digest *launches) {
    loop_step outer_step = running_step;
    running_step = current_step(r->loop);
    r->tape->options = r->loop->options;
    r->tape->is_replay = true;
    r->tape->launch_digest = launches;
    tape_switch(r->tape);
    weft_status status = run_steps(&r->loop->desc, first, interval_end(&r->loop->desc, first));
    tape_switch(NULL);
    r->tape->launch_digest = NULL;
    running_step = outer_step;
    return status;
}

static weft_status replay_interval(replay *r, int interval) {
    const weft_loop_desc *desc = &r->loop->desc;
    weft_array *const *checkpoint = r->loop->checkpoints.items + (size_t)interval * (size_t)desc->state_count;
    for (int i = 0; i < desc->state_count; i++) WEFT_TRY(array_restore(desc->state[i], checkpoint[i]));
    WEFT_TRY(restore_scratch(r->loop, interval, interval + 1));
    int64_t first = interval * desc->interval;
    digest launches = {0};
    WEFT_TRY(record_again(r, first, &launches));
    WEFT_TRY(check_replay(&(replayed_steps){.first = first,
                                            .end = interval_end(desc, first),
                                            .launches = &launches,
                                            .expected_launches = &r->loop->launches.items[interval],
                                            .state = desc->state,
                                            .expected_state = checkpoint + desc->state_count,
                                            .state_count = desc->state_count,
                                            .tolerance = desc->tolerance > 0 ? desc->tolerance : 1e-4,
                                            .records = &r->records}));
    WEFT_TRY(tape_review(r->tape));
    warn_of_cut_state(r);
    WEFT_TRY(r->visit(r->context, r->tape));
    return r->order == LAST_TRIP_FIRST ? restore_scratch(r->loop, interval, interval + 1) : WEFT_OK;
}

static void replay_intervals(void *context) {
    replay *r = context;
    int count = r->loop->launches.count;
    FOR_EACH(array, r->loop->written) PUSH(&r->arena, r->finals, snapshot(&r->arena, *array));
    if (r->order == FIRST_TRIP_FIRST) arena_check(&r->arena, restore_scratch(r->loop, 0, count));
    for (int i = 0; i < count; i++) {
        arena_check(&r->arena, weft_tape_create(&r->tape));
        weft_status status = replay_interval(r, r->order == FIRST_TRIP_FIRST ? i : count - 1 - i);
        weft_tape_release(r->tape);
        arena_check(&r->arena, status);
    }
}

weft_status loop_replay(checkpointed_loop *loop, trip_order order, tape_visitor *visit, void *context) {
    replay r = {.loop = loop, .order = order, .visit = visit, .context = context};
    bool was_paused = footprints_pause(true);
    weft_status status = arena_catch(&r.arena, replay_intervals, &r);
    footprints_pause(was_paused);
    for (int i = 0; i < r.finals.count; i++) {
        weft_status restored = array_restore(loop->written.items[i], r.finals.items[i]);
        if (status == WEFT_OK) status = restored;
    }
    release_arrays(&r.records);
    arena_free(&r.arena);
    return status;
}

static weft_status reverse_interval(void *r, weft_tape *inner) { return tape_reverse(inner, NULL, r); }

weft_status loop_reverse(checkpointed_loop *loop, retention *r) {
    return loop_replay(loop, LAST_TRIP_FIRST, reverse_interval, r);
}
