// Reverses loops.
//
// The trips are reversed from last to first, and each needs the values that it began with. A counter is
// computed from the trip's number, and a running sum is not needed at all. Any other carried value is state,
// which is restored from checkpoints: Griewank and Walther, "Algorithm 799: Revolve", ACM TOMS 26(1), 2000.
// With s slots and r repeats of each trip, that reverses C(s + r, s) trips, and allocates nothing.
//
// A loop without state, whose sum has the adjoint `seed`:
//
//     %1, %2 = loop 0, 0 (%k, %sum) {    =>    %1 = loop 0 (%k) { ... counts the trips }
//       %3 = load a[%k]                        loop %1 (%left) {
//       %4 = add %sum, (sin %3)                  %2 = add %left, -1
//       %5 = add %k, 1                           %3 = load a[%2]
//       yield %5, %4, (lt %5, n)                 %4 = guard seed, (mul seed, (cos %3))
//     }                                          if a' { atomic_add a'[%2], %4 }
//                                                yield %2, (lt 0, %2)
//                                              }
#include "compiler/passes/reverse.h"

enum { MOST_SLOTS = 32 };

typedef struct loop_reversal {
    reverser *r;
    ir_builder *b;
    const ir_node *loop;
    const ir_block *body;
    ir_list state;       // parameters of the body
    ir_list slots;       // a local for each of them
    ir_node *slot_trips; // a local: the trip that each slot is the start of
    tile_checkpoints tiles;
} loop_reversal;

static ir_node *int32(const loop_reversal *lr, int value) { return ir_int(lr->b, WEFT_INT32, value); }
static ir_node *plus(const loop_reversal *lr, ir_node *x, int value) {
    return ir_binary(lr->b, IR_ADD, x, int32(lr, value));
}

// ---- Which carried values are state

static bool is_tainted(const reverser *r, const ir_node *n) { return r->taints[n->id] == r->taint; }

// Spreads the taint along the uses that only add to a value or pass it on. False if there is any other use.
static bool only_adds(reverser *r, const ir_block *block) {
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        for (int i = 0; i < n->arg_count; i++) {
            if (!is_tainted(r, n->args[i])) continue;
            bool passes = n->op == IR_ADD || n->op == IR_SUB || (n->op == IR_FMA && i == 2) ||
                          (n->op == IR_SELECT && i);
            if (!passes && n->op != IR_LOOP) return false;
            r->taints[(passes ? n : n->body->params.items[i])->id] = r->taint;
        }
        for (int k = 0; k < ir_block_count(n); k++) {
            const ir_block *inner = n->blocks[k];
            if (!only_adds(r, inner)) return false;
            for (int i = 0; i < inner->yields.count; i++) {
                if (!is_tainted(r, inner->yields.items[i])) continue;
                if (inner->is_each) return false;
                if (inner->is_loop && (i == inner->params.count || !is_tainted(r, inner->params.items[i])))
                    return false;
                r->taints[n->results.items[i]->id] = r->taint;
            }
        }
    }
    return true;
}

static bool is_state(const loop_reversal *lr, const ir_node *param) {
    reverser *r = lr->r;
    if (!r->c.live[param->id] || ir_induction_step(param)) return false;
    r->taints[param->id] = ++r->taint;
    if (!only_adds(r, lr->body)) return true;
    for (int i = 0; i < lr->body->yields.count; i++) {
        if (i != (int)param->position && is_tainted(r, lr->body->yields.items[i])) return true;
    }
    return false;
}

// Maps the body's parameters to their values at the start of `trip`.
static void enter_trip(const loop_reversal *lr, ir_node *trip, ir_node *const *state) {
    cloner *c = &lr->r->c;
    FOR_EACH(item, lr->body->params) {
        const ir_node *param = *item, *step = ir_induction_step(param);
        if (!c->live[param->id]) continue;
        ir_node *value = clone_of(c, ir_passed(lr->loop, param));
        if (step)
            value = ir_binary(lr->b, IR_ADD, value,
                              ir_binary(lr->b, IR_MUL, ir_cast(lr->b, param->type, trip), clone_of(c, step)));
        c->map[param->id] = value;
    }
    for (int i = 0; i < lr->state.count; i++) c->map[lr->state.items[i]->id] = state[i];
}

// Runs trips from `*trip`, with the state `state`, until `stop` if there is one, else until the loop ends.
// Returns the number of the next trip, then the state.
static ir_node **advance(const loop_reversal *lr, ir_node *trip, ir_node *const *state, ir_node *stop) {
    ir_builder *b = lr->b;
    cloner *c = &lr->r->c;
    ir_block *body = ir_open(b, true);
    trip = ir_loop_param(b, body, trip);
    for (int i = 0; i < lr->state.count; i++) ir_loop_param(b, body, state[i]);
    enter_trip(lr, trip, body->params.items + 1);
    clone_block(c, lr->body);
    ir_node *next = plus(lr, trip, 1);
    ir_yield(b, body, next);
    FOR_EACH(param, lr->state) ir_yield(b, body, clone_of(c, ir_yielded(lr->body, *param)));
    ir_node *goes_on = stop ? ir_binary(b, IR_LT, next, stop) : clone_of(c, ir_loop_condition(lr->body));
    ir_close(b);
    return ir_loop(b, body, goes_on);
}

// ---- Checkpoints

static void save(const loop_reversal *lr, ir_node *slot, ir_node *trip, ir_node *const *state) {
    ir_local_access(lr->b, lr->slot_trips, slot, trip);
    for (int i = 0; i < lr->state.count; i++) ir_local_access(lr->b, lr->slots.items[i], slot, state[i]);
    save_tiles(lr->r, &lr->tiles, slot);
}

static ir_node **restore(const loop_reversal *lr, ir_node *slot) {
    ir_node **state = NEW_ARRAY(lr->b->arena, ir_node *, lr->state.count);
    for (int i = 0; i < lr->state.count; i++)
        state[i] = ir_local_access(lr->b, lr->slots.items[i], slot, NULL);
    restore_tiles(lr->r, &lr->tiles, slot);
    return state;
}

// How far to go before the next checkpoint, with `length` trips left to reverse and `free_slots` > 0 slots.
// With B(s, r) = C(s + r, s), and the least r for which B(s, r) >= length, the best distance lies between
// B(s, r - 2) and B(s, r - 1), and leaves at most B(s - 1, r) = B(s, r) - B(s, r - 1) trips. Rounding can
// only cost time.
static ir_node *checkpoint_distance(const loop_reversal *lr, ir_node *length, ir_node *free_slots) {
    ir_builder *b = lr->b;
    ir_node *wanted = ir_cast(b, WEFT_FLOAT32, length), *slots = ir_cast(b, WEFT_FLOAT32, free_slots);
    ir_node *zero = ir_real(b, WEFT_FLOAT32, 0), *one = ir_real(b, WEFT_FLOAT32, 1);
    ir_block *body = ir_open(b, true);
    ir_node *repeats = ir_binary(b, IR_ADD, ir_loop_param(b, body, zero), one);
    ir_node *reach = ir_loop_param(b, body, one), *previous = ir_loop_param(b, body, zero);
    ir_loop_param(b, body, zero);
    ir_node *next =
        ir_binary(b, IR_DIV, ir_binary(b, IR_MUL, reach, ir_binary(b, IR_ADD, slots, repeats)), repeats);
    ir_node *yields[] = {repeats, next, reach, previous};
    for (size_t i = 0; i < COUNT_OF(yields); i++) ir_yield(b, body, yields[i]);
    ir_node *too_short = ir_binary(b, IR_LT, next, wanted);
    ir_close(b);
    ir_node **found = ir_loop(b, body, too_short);
    ir_node *least = ir_binary(b, IR_MAX, found[3],
                               ir_binary(b, IR_SUB, wanted, ir_binary(b, IR_SUB, found[1], found[2])));
    return ir_binary(b, IR_MIN, ir_binary(b, IR_MAX, ir_cast(b, WEFT_INT32, least), int32(lr, 1)),
                     plus(lr, length, -1));
}

// Adds checkpoints above slot `top` until one is the start of `trip`, and returns that slot.
static ir_node *checkpoint_trip(const loop_reversal *lr, ir_node *top, ir_node *trip) {
    ir_builder *b = lr->b;
    ir_node *missing = ir_binary(b, IR_LT, ir_local_access(lr->b, lr->slot_trips, top, NULL), trip);
    ir_block *arms[2] = {ir_open(b, false)}, *body = ir_open(b, true);
    ir_node *slot = ir_loop_param(b, body, top), *from = ir_local_access(lr->b, lr->slot_trips, slot, NULL);
    ir_node *length = plus(lr, ir_binary(b, IR_SUB, trip, from), 1);
    ir_node *to = ir_binary(
        b, IR_ADD, from,
        checkpoint_distance(lr, length, ir_binary(b, IR_SUB, int32(lr, lr->tiles.slot_count - 1), slot)));
    // The last slot has to reach the trip itself.
    to = ir_select(b, ir_binary(b, IR_EQ, slot, int32(lr, lr->tiles.slot_count - 2)), trip, to);
    ir_node *next_slot = plus(lr, slot, 1);
    save(lr, next_slot, to, advance(lr, from, restore(lr, slot), to) + 1);
    ir_yield(b, body, next_slot);
    ir_node *goes_on = ir_binary(b, IR_LT, to, trip);
    ir_close(b);
    ir_yield(b, arms[0], ir_loop(b, body, goes_on)[0]);
    ir_close(b);
    arms[1] = ir_open(b, false);
    ir_yield(b, arms[1], top);
    ir_close(b);
    return ir_if(b, missing, arms[0], arms[1])[0];
}

// ---- The reversed loop

void reverse_loop(reverser *r, const ir_node *loop) {
    ir_builder *b = r->c.b;
    const ir_block *old_body = loop->body;
    loop_reversal lr = {.r = r, .b = b, .loop = loop, .body = old_body};
    lr.tiles = begin_tile_checkpoints(r, loop, MOST_SLOTS);
    ir_list first_state = {0};
    FOR_EACH(param, old_body->params) {
        if (!is_state(&lr, *param)) continue;
        PUSH(b->arena, lr.state, *param);
        PUSH(b->arena, first_state, clone_of(&r->c, ir_passed(loop, *param)));
        PUSH(b->arena, lr.slots,
             ir_make(b, &(ir_node){.op = IR_LOCAL, .type = (*param)->type, .length = MOST_SLOTS}, NULL));
    }
    ir_node *zero = int32(&lr, 0);
    bool has_state = lr.state.count || lr.tiles.tiles.count;
    if (has_state) {
        lr.slot_trips =
            ir_make(b, &(ir_node){.op = IR_LOCAL, .type = WEFT_INT32, .length = MOST_SLOTS}, NULL);
        save(&lr, zero, zero, first_state.items);
    }
    ir_node *trip_count = advance(&lr, zero, first_state.items, NULL)[0];

    // It carries the trips that are left, the top slot, the adjoints of the carried values, and then what the
    // trips add to outer values.
    ir_block *body = ir_open(b, true);
    ir_node *trip = plus(&lr, ir_loop_param(b, body, trip_count), -1), *top = ir_loop_param(b, body, zero);
    int count = old_body->params.count;
    adjoint *seeds = NEW_ARRAY(b->arena, adjoint, count);
    ir_list targets = {0};
    for (int i = 0; i < count; i++) {
        const ir_node *param = old_body->params.items[i];
        if (!r->active[param->id] || !r->c.live[param->id]) continue;
        adjoint last = adjoint_take(r, loop->results.items[i]);
        seeds[i] = (adjoint){ir_loop_param(b, body, adjoint_or_zero(r, last, param->type)), true};
        PUSH(b->arena, targets, loop->args[i]);
    }
    if (has_state) top = checkpoint_trip(&lr, top, trip);
    enter_trip(&lr, trip, restore(&lr, top));
    contribution_list outer = reverse_block(r, old_body, seeds, count);

    ir_yield(b, body, trip);
    ir_yield(b, body, plus(&lr, top, -1));
    for (int i = 0; i < count; i++) {
        const ir_node *param = old_body->params.items[i];
        if (seeds[i].value) ir_yield(b, body, adjoint_or_zero(r, adjoint_take(r, param), param->type));
    }
    FOR_EACH(item, outer) {
        ir_yield(b, body,
                 ir_binary(b, IR_ADD, ir_loop_param(b, body, ir_real(b, item->of->type, 0)), item->amount));
        PUSH(b->arena, targets, (ir_node *)item->of);
    }
    ir_node *goes_on = ir_binary(b, IR_LT, zero, trip);
    ir_close(b);
    ir_node **results = ir_loop(b, body, goes_on);
    end_tile_checkpoints(r, &lr.tiles);
    for (int i = 0; i < targets.count; i++) adjoint_add(r, targets.items[i], results[2 + i], true);
}
