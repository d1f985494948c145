// Forward mode over a tape, and forward mode over its backward pass.
//
// A checkpointed loop or a conditional has tapes of its own, each of which gets an inner sweep.
#include "runtime/arrays/copy.h"
#include "runtime/kernels/gathering.h"
#include "runtime/launches/launch.h"
#include "runtime/launches/objects.h"
#include "runtime/objects/object.h"
#include "runtime/tape/tape.h"

// The arena holds a reference to all that a sweep makes.
typedef struct sweep {
    arena arena;
    weft_tape *tape;
    weft_array *loss;              // NULL for a Jacobian-vector product
    const weft_tangent_desc *desc; // empty in an inner sweep
    shadow_set *shadows;
    history history;
    graph_checks graphs;
    weft_command **tangents, **adjoints; // by entry
    weft_array **saved_tangents;
    int position; // the saved entries from here on are undone
} sweep;

static void release_array(void *array) { weft_array_release(array); }
static void release_command(void *command) { weft_command_release(command); }

static weft_array *keep(sweep *s, weft_status status, weft_array *const *made) {
    arena_check(&s->arena, status);
    arena_defer(&s->arena, release_array, *made);
    return *made;
}

// NULL for an array without a gradient.
static weft_array *shadow_of(sweep *s, const weft_array *array, shadow_kind kind) {
    weft_array *made = NULL;
    return keep(s, shadow_find(s->shadows, array, kind, &made), &made);
}

static weft_array *put_aside(sweep *s, weft_array *array) {
    weft_array *made = NULL;
    return keep(s, shadow_put_aside(s->shadows, array, &made), &made);
}

// ---- Preparing

static void check_pairs(sweep *s, const weft_tangent *pairs, int count) {
    arena *a = &s->arena;
    if (count < 0 || (count && !pairs))
        arena_throw(a, FAIL(WEFT_INVALID_ARGUMENT, "the list of tangents is NULL"));
    for (int i = 0; i < count; i++) {
        if (!pairs[i].tangent || !weft_array_grad(pairs[i].array))
            arena_throw(
                a,
                FAIL(WEFT_MISMATCH,
                     "expected a tangent, and an array that has a gradient; create it with requires_grad"));
        arena_check(a, tape_check_output(s->tape, pairs[i].array));
        arena_check(a, check_companion(pairs[i].array, pairs[i].tangent, "tangent"));
        if (pairs == s->desc->outputs && pairs[i].tangent->info.read_only)
            arena_throw(a, FAIL(WEFT_MISMATCH, "an output's tangent is read-only"));
    }
}

static weft_status require_constant(void *kernel, weft_array *array) {
    if (!array->grad) return WEFT_OK;
    return FAIL(WEFT_UNIMPLEMENTED,
                "kernel '%s': a Hessian-vector product cannot pass through a mesh or volume whose own arrays "
                "have gradients",
                weft_kernel_name(kernel));
}

// For a Hessian-vector product, the tangent of a launch leaves in a second log what that of its adjoint
// reads.
static weft_array *tangent_log(sweep *s, const weft_command *launch) {
    const weft_array *log = launch->kernel->has_log ? launch->slots[launch->kernel->log_slot].values : NULL;
    weft_array *made = NULL;
    return log && s->loss ? keep(s, array_create_shadow(log, &made), &made) : NULL;
}

static weft_command *derive(sweep *s, const weft_command *launch, bool adjoint, weft_array *second_log) {
    arena *a = &s->arena;
    if (s->loss) arena_check(a, object_list_visit(launch->objects, false, require_constant, launch->kernel));
    if (!s->loss && !s->shadows->borrows && launch_follows_addresses(launch))
        arena_throw(a, FAIL(WEFT_UNIMPLEMENTED,
                            "kernel '%s': forward mode cannot pass through a mesh or volume that has got its "
                            "gradients since a checkpointed loop used it",
                            weft_kernel_name(launch->kernel)));
    weft_kernel *kernel = launch->kernel;
    weft_command *c;
    if (adjoint) arena_check(a, kernel_with_shadows(launch->kernel, &kernel));
    arena_check(a, command_derive(launch, kernel, adjoint, &c));
    arena_defer(a, release_command, c);
    bound_array *shadows = c->slots + slot_count(launch); // of a kernel with shadows
    for (int slot = 0; slot < slot_count(launch); slot++) {
        weft_array *array = c->slots[slot].values = weft_array_retain(launch->slots[slot].values);
        c->slots[slot].gradient = weft_array_retain(shadow_of(s, array, adjoint ? ADJOINT : TANGENT));
        if (!adjoint) continue;
        shadows[slot].values = weft_array_retain(shadow_of(s, array, TANGENT));
        shadows[slot].gradient = weft_array_retain(shadow_of(s, array, ADJOINT_TANGENT));
    }
    int log_slot = launch->kernel->log_slot;
    if (second_log && adjoint) shadows[log_slot].values = weft_array_retain(second_log);
    if (second_log && !adjoint) c->slots[log_slot].gradient = weft_array_retain(second_log);
    arena_check(a, launch_resolve(c));
    return c;
}

static void find_sites(sweep *s) {
    arena_check(&s->arena, graph_checks_begin(&s->graphs, s->tape));
    arena_check(&s->arena, graph_checks_add_output(&s->graphs, s->loss));
    for (int i = 0; i < s->desc->output_count; i++)
        arena_check(&s->arena, graph_checks_add_output(&s->graphs, s->desc->outputs[i].array));
}

static bool has_inner_tapes(const entry *e) { return e->kind == ENTRY_LOOP || e->kind == ENTRY_CONDITIONAL; }

static weft_status check_callback(const sweep *s, const entry *e) {
    if (has_inner_tapes(e))
        return s->loss ? FAIL(WEFT_UNIMPLEMENTED, "a Hessian-vector product cannot pass through a %s",
                              e->kind == ENTRY_LOOP ? "checkpointed loop" : "captured conditional")
                       : WEFT_OK;
    const routine_desc *desc = e->kind == ENTRY_ROUTINE ? e->callback->user : NULL;
    if (desc && desc->tangent && !s->loss) return WEFT_OK;
    return FAIL(WEFT_UNIMPLEMENTED, "forward mode cannot pass through %s", desc ? desc->name : "a callback");
}

// What a loop makes gets its shadows in the loop.
static weft_status make_shadow(void *context, weft_array *array) {
    const sweep *s = context;
    weft_array *made = NULL;
    if (weft_array_grad(array) && !loop_that_made(s->tape, array->grad))
        WEFT_TRY(shadow_find(s->shadows, array, TANGENT, &made));
    weft_array_release(made);
    return WEFT_OK;
}

// A body may run any number of times, so it cannot zero the shadows that it shares. And a kernel may follow
// an address to any gradient that is borrowed.
static void make_shadows(sweep *s) {
    FOR_EACH(e, s->tape->entries) {
        if (has_inner_tapes(e) || s->shadows->borrows) arena_check(&s->arena, entry_visit(e, make_shadow, s));
    }
    weft_array *held;
    for (size_t i = 0; s->shadows->borrows && (held = pointer_map_next(&s->tape->inner_arrays, &i));)
        arena_check(&s->arena, make_shadow(s, held));
    for (int i = 0; i < s->desc->input_count; i++) shadow_of(s, s->desc->inputs[i].array, TANGENT);
    for (int i = 0; s->shadows->borrows && i < s->desc->output_count; i++)
        shadow_of(s, s->desc->outputs[i].array, TANGENT);
}

static void prepare(void *context) {
    sweep *s = context;
    int count = s->tape->entries.count;
    check_pairs(s, s->desc->inputs, s->desc->input_count);
    check_pairs(s, s->desc->outputs, s->desc->output_count);
    find_sites(s);
    make_shadows(s);
    s->tangents = NEW_ARRAY(&s->arena, weft_command *, count);
    s->adjoints = NEW_ARRAY(&s->arena, weft_command *, count);
    s->saved_tangents = NEW_ARRAY(&s->arena, weft_array *, count);
    for (int i = 0; i < count; i++) {
        const entry *e = &s->tape->entries.items[i];
        if (e->kind == ENTRY_GRAPH)
            arena_check(&s->arena, graph_check_forward(&s->graphs, i));
        else if (e->callback)
            arena_check(&s->arena, check_callback(s, e));
        if (!e->launch || !launch_is_differentiated(e->launch)) continue;
        weft_array *second_log = tangent_log(s, e->launch);
        s->tangents[i] = derive(s, e->launch, false, second_log);
        if (s->loss) s->adjoints[i] = derive(s, e->launch, true, second_log);
    }
}

static weft_status try_to_prepare(void *s) { return arena_catch(&((sweep *)s)->arena, prepare, s); }

// ---- Sweeps

// The backward pass reads the tangent of each value that it reads, so the two are saved together.
static void save_tangent(sweep *s, int index) {
    const weft_array *tangent = s->loss ? shadow_of(s, s->tape->entries.items[index].dest, TANGENT) : NULL;
    weft_array *copy = NULL;
    if (!tangent) return;
    s->saved_tangents[index] = keep(s, array_create_like(tangent, tangent->info.device, &copy), &copy);
    arena_check(&s->arena, array_copy_values(copy, tangent));
}

static weft_status step_routine(sweep *s, const routine_desc *desc) {
    weft_array *of_reads[ROUTINE_ARRAYS], *of_writes[ROUTINE_ARRAYS];
    for (int i = 0; i < ROUTINE_ARRAYS; i++) {
        of_reads[i] = shadow_of(s, desc->reads[i], TANGENT);
        of_writes[i] = shadow_of(s, desc->writes[i], TANGENT);
    }
    return desc->tangent(desc, of_reads, of_writes);
}

static weft_status sweep_tape(weft_tape *tape, weft_array *loss, const weft_tangent_desc *desc,
                              shadow_set *shadows);

typedef struct inner_step {
    shadow_set *shadows;
    graph_place place;
    uint32_t loop_number; // 0 for an `if`
} inner_step;

static weft_status sweep_inner(void *context, weft_tape *inner) {
    const inner_step *step = context;
    const weft_tangent_desc none = {0};
    inner->place = step->place;
    if (!step->loop_number) return sweep_tape(inner, NULL, &none, step->shadows);
    shadow_set own = {.outer = step->shadows,
                      .loop_number = step->loop_number,
                      .tape = step->shadows->tape,
                      .borrows = step->shadows->borrows};
    return shadows_end(&own, sweep_tape(inner, NULL, &none, &own));
}

static weft_status step_inside(sweep *s, int index) {
    const entry *e = &s->tape->entries.items[index];
    void *user = e->callback->user;
    inner_step step = {.shadows = s->shadows, .place = {&s->graphs, index}};
    step.loop_number = e->kind == ENTRY_LOOP ? loop_number(user) : conditional_loop_number(user);
    if (e->kind == ENTRY_LOOP) return loop_replay(user, FIRST_TRIP_FIRST, sweep_inner, &step);
    bool was_closed = s->shadows->is_closed;
    s->shadows->is_closed |= conditional_is_captured(user);
    weft_status status = conditional_follow(user, step.place, FIRST_TRIP_FIRST, sweep_inner, &step);
    s->shadows->is_closed = was_closed;
    return status;
}

static weft_status step_forward(sweep *s, int index) {
    entry *entries = s->tape->entries.items, *e = &entries[index];
    if (e->kind == ENTRY_SAVED) {
        if (!e->follows_writer) save_tangent(s, index);
        return history_redo(&s->history, index);
    }
    if (e->kind == ENTRY_COPY) {
        const weft_array *dest = shadow_of(s, e->dest, TANGENT), *source = shadow_of(s, e->source, TANGENT);
        if (!dest) return WEFT_OK;
        return source ? array_copy_values(dest, source) : array_fill_values(dest, NULL);
    }
    if (has_inner_tapes(e)) return step_inside(s, index);
    if (e->kind == ENTRY_ROUTINE) return step_routine(s, e->callback->user);
    for (int i = index + 1; i < s->tape->entries.count && entries[i].follows_writer; i++) save_tangent(s, i);
    return s->tangents[index] ? launch_submit(s->tangents[index]) : WEFT_OK;
}

static weft_status step_backward(sweep *s, int index) {
    entry *e = &s->tape->entries.items[index];
    if (s->saved_tangents[index])
        WEFT_TRY(array_copy_values(shadow_of(s, e->dest, TANGENT), s->saved_tangents[index]));
    if (e->kind == ENTRY_SAVED) return history_undo(&s->history, index);
    for (shadow_kind kind = ADJOINT; e->kind == ENTRY_COPY && kind <= ADJOINT_TANGENT; kind++)
        WEFT_TRY(reverse_copy(shadow_of(s, e->dest, kind), shadow_of(s, e->source, kind)));
    return s->adjoints[index] ? launch_submit(s->adjoints[index]) : WEFT_OK;
}

static void run(void *context) {
    sweep *s = context;
    arena *a = &s->arena;
    const weft_tangent_desc *desc = s->desc;
    arena_check(a, gather_builds(try_to_prepare, s));
    for (int i = 0; i < desc->input_count; i++)
        arena_check(a, array_copy_values(shadow_of(s, desc->inputs[i].array, TANGENT),
                                         put_aside(s, desc->inputs[i].tangent)));
    for (; s->position > 0; s->position--) {
        entry *e = &s->tape->entries.items[s->position - 1];
        if (e->kind == ENTRY_SAVED) arena_check(a, history_undo(&s->history, s->position - 1));
    }
    for (; s->position < s->tape->entries.count; s->position++) arena_check(a, step_forward(s, s->position));
    if (s->loss) arena_check(a, fill_with_one(shadow_of(s, s->loss, ADJOINT)));
    for (; s->loss && s->position > 0; s->position--) arena_check(a, step_backward(s, s->position - 1));
    for (int i = 0; i < desc->output_count; i++) {
        const weft_tangent *output = &desc->outputs[i];
        array_count_write(output->tangent);
        arena_check(a, array_copy_values(put_aside(s, output->tangent),
                                         shadow_of(s, output->array, s->loss ? ADJOINT_TANGENT : TANGENT)));
    }
}

static weft_status sweep_tape(weft_tape *tape, weft_array *loss, const weft_tangent_desc *desc,
                              shadow_set *shadows) {
    sweep s = {.tape = tape,
               .loss = loss,
               .desc = desc,
               .shadows = shadows,
               .history = {tape, .keeps_all = true},
               .position = tape->entries.count};
    weft_status status = arena_catch(&s.arena, run, &s);
    arena_free(&s.arena);
    graph_checks_end(&s.graphs);
    return history_end(&s.history, s.position, status);
}

// `tape` may be NULL.
static bool follows_addresses(const weft_tape *tape) {
    for (int i = 0; tape && i < tape->entries.count; i++) {
        const entry *e = &tape->entries.items[i];
        if (e->launch && launch_is_differentiated(e->launch) && launch_follows_addresses(e->launch))
            return true;
        if (e->kind == ENTRY_LOOP && loop_follows_addresses(e->callback->user)) return true;
        for (int k = 0; e->kind == ENTRY_CONDITIONAL && k < 2; k++) {
            if (follows_addresses(conditional_tape(e->callback->user, k))) return true;
        }
    }
    return false;
}

static weft_status differentiate(weft_tape *tape, weft_array *loss, const weft_tangent_desc *desc) {
    CLAIM_IDLE(tape);
    REQUIRE(desc);
    weft_tape *paused;
    WEFT_TRY(tape_enter(tape, &paused));
    shadow_set shadows = {.tape = tape, .borrows = !loss && follows_addresses(tape)};
    return tape_leave(tape, paused, shadows_end(&shadows, sweep_tape(tape, loss, desc, &shadows)));
}

weft_status weft_tape_jvp(weft_tape *tape, const weft_tangent_desc *desc) {
    IN_STANDARD_FLOAT_MODE;
    return differentiate(tape, NULL, desc);
}

weft_status weft_tape_hvp(weft_tape *tape, weft_array *loss, const weft_tangent_desc *desc) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(loss);
    WEFT_TRY(check_loss(loss));
    return differentiate(tape, loss, desc);
}
