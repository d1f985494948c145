// The trips of a captured `while`, which a derivative runs again.
//
// The forward pass keeps the *state*, which is all that the body writes, as it was before the first trip, and
// counts the trips on the device. A derivative is a loop too. On each of its rounds, a kernel plans on the
// device whether to load the state from a slot, and, once the body has run, whether to store it in one or to
// differentiate that trip. So the host needs no count, and a fixed number of slots serves any number of
// trips.
#include "runtime/arrays/copy.h"
#include "runtime/graphs/conditionals.h"
#include "runtime/launches/launch.h"
#include "runtime/tape/tape.h"

// These are as in `_plan_round`, in library/runtime.weft.
enum { SLOT_COUNT = 8, PROGRESS_COUNT = 3 + SLOT_COUNT };
enum {
    GOES_ON,
    LOADS,
    STORES,
    DIFFERENTIATES,
    LOADS_SLOT,
    STORES_SLOT = LOADS_SLOT + SLOT_COUNT,
    FLAG_COUNT = STORES_SLOT + SLOT_COUNT
};

typedef struct state_array {
    region_node node;
    weft_array *array;
} state_array;

struct trip_loop {
    arena arena; // holds references to the arrays
    weft_device *device;
    const captured_body *body;
    LIST(weft_array *) state;
    weft_array **first_state;
    // It starts from `origin`, so that memory which no launch of the graph has written shows no trips.
    weft_array *counter;
    int64_t origin;

    region_index known;    // of state_array
    weft_array *new_array; // on its way into the lists
};

static void release_array(void *array) { weft_array_release(array); }

static weft_array *keep(arena *a, weft_status status, weft_array *const *made) {
    arena_check(a, status);
    arena_defer(a, release_array, *made);
    return *made;
}

static weft_array *new_zeros(arena *a, weft_device *device, weft_scalar scalar, int64_t count) {
    weft_array *made;
    weft_array_desc desc = {.type = weft_type_scalar(scalar), .device = device, .shape = {count}};
    return keep(a, weft_array_create(&desc, &made), &made);
}

// Uninitialized.
static weft_array **new_slot(arena *a, const trip_loop *loop) {
    weft_array **slot = NEW_ARRAY(a, weft_array *, loop->state.count + 1);
    for (int i = 0; i < loop->state.count; i++)
        keep(a, array_create_like(loop->state.items[i], loop->device, &slot[i]), &slot[i]);
    return slot;
}

static weft_status copy_state(const trip_loop *loop, weft_array *const *dest, weft_array *const *source) {
    for (int i = 0; i < loop->state.count; i++) WEFT_TRY(array_restore(dest[i], source[i]));
    return WEFT_OK;
}

void trips_free(trip_loop *loop) {
    if (loop) arena_free(&loop->arena);
    free(loop);
}

// ---- Forward

static void add_state(void *context) {
    trip_loop *loop = context;
    state_array *made = NEW(&loop->arena, state_array);
    made->array = weft_array_retain(loop->new_array);
    arena_defer(&loop->arena, release_array, made->array);
    PUSH(&loop->arena, loop->state, made->array);
    regions_add(&loop->known, &made->node, region_of_array(made->array));
}

static weft_status find_state(void *context, weft_array *array, unsigned kinds) {
    trip_loop *loop = context;
    if (!(kinds & ACCESS_WRITES) || !array->info.size) return WEFT_OK;
    if (array->info.device != loop->device)
        return FAIL(WEFT_GRADIENT_ERROR,
                    "under a tape, a loop that is captured on %s cannot write an array on %s",
                    loop->device->info.alias, array->info.device->info.alias);
    region r = region_of_array(array);
    for (region_node *n = NULL; (n = regions_next_meeting(&loop->known, r, n));) {
        if (array_covers(OWNER_OF(n, state_array, node)->array, array)) return WEFT_OK;
    }
    loop->new_array = array;
    return arena_catch(&loop->arena, add_state, loop);
}

bool trips_write(const trip_loop *loop, const weft_array *array) {
    region r = region_of_array(array);
    for (region_node *n = NULL; (n = regions_next_meeting(&loop->known, r, n));) {
        if (arrays_overlap(OWNER_OF(n, state_array, node)->array, array)) return true;
    }
    return false;
}

static void keep_first_state(void *context) {
    trip_loop *loop = context;
    loop->first_state = new_slot(&loop->arena, loop);
    arena_check(&loop->arena, copy_state(loop, loop->first_state, loop->state.items));
    loop->counter = new_zeros(&loop->arena, loop->device, WEFT_INT64, 1);
    loop->origin = (int64_t)(hash_mix(0, new_loop_number()) >> 3 | (uint64_t)1 << 61);
    arena_check(&loop->arena, array_fill_values(loop->counter, &loop->origin));
}

static weft_status queue_counted_trip(void *context) {
    const trip_loop *loop = context;
    WEFT_TRY(body_queue(loop->body));
    weft_arg counter = weft_arg_array(loop->counter);
    return library_run(
        KERNEL_COUNT_TRIP,
        (weft_launch_desc){.device = loop->device, .dim = {1}, .args = &counter, .arg_count = 1});
}

weft_status trips_queue(weft_array *condition, const captured_body *body, trip_loop **out) {
    trip_loop *loop = *out = calloc(1, sizeof *loop);
    if (!loop) return OUT_OF_MEMORY();
    loop->device = condition->info.device;
    loop->body = body;
    WEFT_TRY(body_visit(body, find_state, loop));
    WEFT_TRY(arena_catch(&loop->arena, keep_first_state, loop));
    return queue_conditional(
        &(weft_condition_desc){.condition = condition, .body = queue_counted_trip, .user = loop}, true);
}

// ---- Again

typedef struct repetition {
    arena arena; // holds references to the arrays
    const trip_loop *loop;
    bool is_backward;
    weft_body *differentiate;
    void *user;
    weft_array *progress, *all_flags, *flags[FLAG_COUNT];
    weft_array **slots[SLOT_COUNT], **finals;
    int slot; // that is being loaded or stored
} repetition;

static weft_status plan_round(const repetition *r) {
    weft_arg args[] = {weft_arg_array(r->loop->counter),
                       weft_arg_value(weft_type_scalar(WEFT_INT64), &r->loop->origin),
                       weft_arg_value(weft_type_scalar(WEFT_BOOL), &r->is_backward),
                       weft_arg_array(r->progress), weft_arg_array(r->all_flags)};
    return library_run(
        KERNEL_PLAN_ROUND,
        (weft_launch_desc){.device = r->loop->device, .dim = {1}, .args = args, .arg_count = COUNT_OF(args)});
}

static weft_status when(const repetition *r, int flag, weft_body *body, void *user) {
    return queue_conditional(&(weft_condition_desc){.condition = r->flags[flag], .body = body, .user = user},
                             false);
}

// Outside a capture, a short loop so takes only the slots that it uses.
static void make_slot(void *context) {
    repetition *r = context;
    if (!r->slots[r->slot]) r->slots[r->slot] = new_slot(&r->arena, r->loop);
}

static weft_status load_slot(void *context) {
    repetition *r = context;
    WEFT_TRY(arena_catch(&r->arena, make_slot, r));
    return copy_state(r->loop, r->loop->state.items, r->slots[r->slot]);
}

static weft_status store_slot(void *context) {
    repetition *r = context;
    WEFT_TRY(arena_catch(&r->arena, make_slot, r));
    return copy_state(r->loop, r->slots[r->slot], r->loop->state.items);
}

static weft_status load(void *context) {
    repetition *r = context;
    for (r->slot = 0; r->slot < SLOT_COUNT; r->slot++) WEFT_TRY(when(r, LOADS_SLOT + r->slot, load_slot, r));
    return WEFT_OK;
}

// The first slot is the forward pass's, which no derivative writes.
static weft_status store(void *context) {
    repetition *r = context;
    for (r->slot = 1; r->slot < SLOT_COUNT; r->slot++)
        WEFT_TRY(when(r, STORES_SLOT + r->slot, store_slot, r));
    return WEFT_OK;
}

static weft_status queue_backward_round(void *context) {
    repetition *r = context;
    WEFT_TRY(when(r, LOADS, load, r));
    WEFT_TRY(body_queue(r->loop->body));
    WEFT_TRY(when(r, STORES, store, r));
    WEFT_TRY(when(r, DIFFERENTIATES, r->differentiate, r->user));
    return plan_round(r);
}

static weft_status queue_forward_round(void *context) {
    const repetition *r = context;
    WEFT_TRY(body_queue(r->loop->body));
    WEFT_TRY(r->differentiate(r->user));
    return plan_round(r);
}

static void prepare_repetition(void *context) {
    repetition *r = context;
    arena *a = &r->arena;
    r->progress = new_zeros(a, r->loop->device, WEFT_INT64, PROGRESS_COUNT);
    r->all_flags = new_zeros(a, r->loop->device, WEFT_INT32, FLAG_COUNT);
    view one = r->all_flags->view;
    one.shape[0] = 1;
    for (int i = 0; i < FLAG_COUNT; i++, one.data += sizeof(int32_t))
        keep(a, array_view(r->all_flags, &one, &r->flags[i]), &r->flags[i]);
    r->slots[0] = r->loop->first_state;
    weft_array **finals = new_slot(a, r->loop);
    arena_check(a, copy_state(r->loop, finals, r->loop->state.items));
    r->finals = finals;
}

static weft_status queue_rounds(repetition *r) {
    WEFT_TRY(arena_catch(&r->arena, prepare_repetition, r));
    if (!r->is_backward) WEFT_TRY(load_slot(r));
    WEFT_TRY(plan_round(r));
    weft_condition_desc rounds = {.condition = r->flags[GOES_ON],
                                  .body = r->is_backward ? queue_backward_round : queue_forward_round,
                                  .user = r};
    return queue_conditional(&rounds, true);
}

weft_status trips_repeat(const trip_loop *loop, trip_order order, weft_body *differentiate, void *user) {
    repetition r = {
        .loop = loop, .is_backward = order == LAST_TRIP_FIRST, .differentiate = differentiate, .user = user};
    weft_status status = queue_rounds(&r);
    weft_status restored = r.finals ? copy_state(loop, loop->state.items, r.finals) : WEFT_OK;
    arena_free(&r.arena);
    return status == WEFT_OK ? restored : status;
}
