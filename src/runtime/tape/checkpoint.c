// Checkpointed loops.
//
// While the steps first run, the tape only tells the loop what they read and write. Going backward, each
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
    uint32_t number;
    bool has_warned;
    int64_t step;              // the one that is running
    region_index outer, state; // of outer_array; the second has only `array` set
    array_list arrays, written;
    array_list checkpoints; // the state before each interval, and then the final one
    LIST(digest) launches;  // for each interval
    LIST(kept_scratch) scratch;
    weft_array *new_array;  // on its way into the lists
    outer_array *new_outer; // what has become of it
};

// For `born_in`.
static uint64_t step_mark(const checkpointed_loop *loop) {
    return (uint64_t)loop->number << 32 | (uint32_t)loop->step;
}

static uint32_t maker_number(const weft_array *array) { return (uint32_t)(array->buffer->born_in >> 32); }

checkpointed_loop *loop_that_made(const weft_tape *tape, const weft_array *array) {
    return pointer_map_get(&tape->loops, maker_number(array));
}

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
    if (!array || !array->info.size || array->buffer->born_in == step_mark(loop) || is_state(loop, array))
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
        if (writes && known->is_input && !is_internal)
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

// Addresses are left out, since a replay makes its temporaries anew.
static void digest_launch(digest *d, const weft_command *launch) {
    const weft_function *f = &launch->kernel->function;
    if (launch->skip_tape) return;
    digest_text(d, f->name);
    digest_bytes(d, launch->dim, (size_t)launch->ndim * sizeof *launch->dim);
    for (int i = 0; i < f->parameter_count; i++) {
        const weft_type *type = f->parameters[i].type;
        if (type_is_numeric(type))
            digest_bytes(d, launch->job.arguments + launch->kernel->signature->value_offsets[i],
                         type->size_bytes);
    }
}

void loop_note_launch(checkpointed_loop *loop, const weft_command *launch) {
    digest_launch(&loop->launches.items[loop->launches.count - 1], launch);
}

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
        for (int64_t end = interval_end(desc, loop->step); loop->step < end; loop->step++) {
            running_step = step_mark(loop);
            arena_check(a, desc->step(desc->user, loop->step));
        }
    }
    for (region_node *n = NULL; (n = regions_next(&loop->outer, n));) {
        if (outer_at(n)->last_written >= 0) PUSH(a, loop->written, outer_at(n)->array);
    }
}

// Takes over `desc->user`.
static weft_status record_loop(weft_tape *tape, const weft_loop_desc *desc) {
    static _Atomic uint32_t loop_count;
    checkpointed_loop *loop = calloc(1, sizeof *loop);
    if (!loop && desc->release) desc->release(desc->user);
    if (!loop) return OUT_OF_MEMORY();
    loop->desc = *desc;
    if (!desc->interval) loop->desc.interval = (int64_t)ceil(sqrt((double)desc->step_count));
    uint64_t outer_step = running_step;
    loop->number = ++loop_count;
    tape->loop = loop;
    weft_status status = arena_catch(&loop->arena, run_forward, loop);
    tape->loop = NULL;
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

// ---- Backward

typedef struct replay {
    arena arena;
    checkpointed_loop *loop;
    retention *retention;
    array_list finals; // of the arrays that are written
    int scratch_end;   // of what the loop has kept for this interval and earlier ones
    weft_tape *tape;
} replay;

// Sums of floats follow no fixed order, so a replay may be a little off. Anything else must be the same.
static bool is_close(const weft_type *type, const char *ours, const char *theirs, int64_t count,
                     double tolerance) {
    const type_leaf *leaves = type_leaves(type);
    double largest = 0, worst = 0;
    for (int64_t i = 0; i < count; i++, ours += type->size_bytes, theirs += type->size_bytes) {
        for (int k = 0; k < type_leaf_count(type); k++) {
            weft_scalar scalar = leaves[k].stored;
            uint64_t x = scalar_read(scalar, ours + leaves[k].offset_bytes),
                     y = scalar_read(scalar, theirs + leaves[k].offset_bytes);
            if (!scalar_is_float(scalar) && x != y) return false;
            if (!scalar_is_float(scalar)) continue;
            double expected = scalar_to_real(scalar, y),
                   gap = x == y ? 0 : fabs(scalar_to_real(scalar, x) - expected);
            if (isnan(gap)) return false;
            if (isfinite(expected)) largest = fmax(largest, fabs(expected));
            worst = fmax(worst, gap);
        }
    }
    return worst <= tolerance * largest;
}

static weft_status compare_state(weft_array *state, weft_array *checkpoint, double tolerance, bool *out) {
    size_t size_bytes = (size_t)state->info.size * state->info.type->size_bytes;
    char *both = malloc(2 * size_bytes + 1);
    if (!both) return OUT_OF_MEMORY();
    weft_status status = weft_array_read(state, both, size_bytes);
    if (status == WEFT_OK) status = weft_array_read(checkpoint, both + size_bytes, size_bytes);
    *out = status == WEFT_OK &&
           (memcmp(both, both + size_bytes, size_bytes) == 0 ||
            is_close(state->info.type, both, both + size_bytes, state->info.size, tolerance));
    free(both);
    return status;
}

static weft_status check_replay(const replay *r, int interval) {
    const weft_loop_desc *desc = &r->loop->desc;
    int64_t first = interval * desc->interval, last = interval_end(desc, first) - 1;
    digest launches = {0};
    FOR_EACH(e, r->tape->entries) {
        if (e->launch) digest_launch(&launches, e->launch);
    }
    bool is_same = memcmp(&launches, &r->loop->launches.items[interval], sizeof launches) == 0;
    weft_array *const *next = r->loop->checkpoints.items + (size_t)(interval + 1) * (size_t)desc->state_count;
    int index = -1;
    while (is_same && ++index < desc->state_count)
        WEFT_TRY(compare_state(desc->state[index], next[index], desc->tolerance > 0 ? desc->tolerance : 1e-4,
                               &is_same));
    if (is_same) return WEFT_OK;
    weft_fail(WEFT_GRADIENT_ERROR,
              "the replay of steps %" PRId64 " to %" PRId64
              " of a checkpointed loop diverges; a step must depend only on its index and on arrays",
              first, last);
    if (index < 0)
        error_annotate("it launched other kernels, or with other values");
    else
        error_annotate("it left other values in state array %d", index);
    return WEFT_GRADIENT_ERROR;
}

// The loop has kept these in the order of the intervals.
static weft_status restore_scratch(const replay *r, int interval) {
    const kept_scratch *kept = r->loop->scratch.items;
    for (int i = r->scratch_end - 1; i >= 0 && kept[i].interval == interval; i--)
        WEFT_TRY(array_restore(kept[i].array, kept[i].before));
    return WEFT_OK;
}

// A review sees one interval, and so misses what the next one, or the rest of the tape, does with the state.
static void warn_of_cut_state(const replay *r) {
    checkpointed_loop *loop = r->loop;
    for (int i = 0; i < loop->desc.state_count && !loop->has_warned; i++) {
        if (!tape_is_cut(r->tape, loop->desc.state[i])) continue;
        loop->has_warned = true;
        warn("state array %d of a checkpointed loop was computed from an array that has a gradient, but has "
             "none itself, so the gradient stops there; create it with requires_grad",
             i);
    }
}

static weft_status reverse_interval(replay *r, int interval) {
    const weft_loop_desc *desc = &r->loop->desc;
    weft_array *const *checkpoint = r->loop->checkpoints.items + (size_t)interval * (size_t)desc->state_count;
    for (int i = 0; i < desc->state_count; i++) WEFT_TRY(array_restore(desc->state[i], checkpoint[i]));
    WEFT_TRY(restore_scratch(r, interval));
    r->tape->is_replay = true;
    int64_t step = interval * desc->interval;
    tape_switch(r->tape);
    weft_status status = run_steps(desc, step, interval_end(desc, step));
    tape_switch(NULL);
    WEFT_TRY(status);
    WEFT_TRY(check_replay(r, interval));
    WEFT_TRY(tape_review(r->tape));
    warn_of_cut_state(r);
    WEFT_TRY(tape_reverse(r->tape, NULL, r->retention));
    return restore_scratch(r, interval);
}

static void run_backward(void *context) {
    replay *r = context;
    FOR_EACH(array, r->loop->written) PUSH(&r->arena, r->finals, snapshot(&r->arena, *array));
    for (int interval = r->loop->launches.count - 1; interval >= 0; interval--) {
        while (r->scratch_end && r->loop->scratch.items[r->scratch_end - 1].interval > interval)
            r->scratch_end--;
        arena_check(&r->arena, weft_tape_create(&r->tape));
        weft_status status = reverse_interval(r, interval);
        weft_tape_release(r->tape);
        arena_check(&r->arena, status);
    }
}

weft_status loop_reverse(checkpointed_loop *loop, retention *kept) {
    replay r = {.loop = loop, .retention = kept, .scratch_end = loop->scratch.count};
    weft_status status = arena_catch(&r.arena, run_backward, &r);
    for (int i = 0; i < r.finals.count; i++) {
        weft_status restored = array_restore(loop->written.items[i], r.finals.items[i]);
        if (status == WEFT_OK) status = restored;
    }
    arena_free(&r.arena);
    return status;
}
