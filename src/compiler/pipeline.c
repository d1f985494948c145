// The order of the passes.
//
// Everything that can change a rounding comes before anything that depends on the variant or the direction.
// So all forms of a kernel compute the same bits on a device.
#include "compiler/emit/emit.h"
#include "compiler/stages.h"

static bool has_calls(const pipeline *p) { return p->program->uses[IR_CALL]; }
static bool has_stack(const pipeline *p) { return p->program->uses[IR_STACK]; }
static bool has_tags(const pipeline *p) { return has_factor_tags(p->program); }
static bool has_slot_layouts(const pipeline *p) { return p->form->variant.slots; }
static bool has_watches(const pipeline *p) { return p->program->uses[IR_REFUSE]; }
static bool has_lost_values(const pipeline *p) { return p->program->uses[IR_LOST]; }
static bool has_blocks(const pipeline *p) { return p->program->block_dim; }
static bool has_lanes(const pipeline *p) { return p->program->block_dim > 1; }
static bool has_tile_copies(const pipeline *p) { return p->program->uses[IR_TILE_COPY]; }
static bool has_derived_tile_copies(const pipeline *p) { return is_derivative(p) && has_tile_copies(p); }
static bool has_rules_in_lanes(const pipeline *p) {
    return is_derivative(p) && has_lanes(p) && p->has_tiles_in_rules;
}
static bool inlines_impure(const pipeline *p) { return p->inlines_impure; }
static bool verifies_floats(const pipeline *p) { return p->options->verify_floats; }
static bool has_forward_rules(const pipeline *p) { return !is_derivative(p) && !has_log(p) && has_rules(p); }
static bool recomputes_loads(const pipeline *p) { return is_derivative(p) && !has_log(p); }
static bool has_stack_left(const pipeline *p) { return (is_derivative(p) || has_log(p)) && has_stack(p); }
static bool has_derived_calls(const pipeline *p) { return is_derivative(p) && has_calls(p); }
static bool has_twice_derived_calls(const pipeline *p) { return is_second_order(p) && has_calls(p); }

static const struct pass {
    const char *name;
    ir_program *(*run)(pipeline *p);
    bool (*when)(const pipeline *p); // optional
    bool needs_facts;                // of the forward kernel
} passes[] = {
    {"inline", stage_inline},
    {"bind", stage_bind, .when = has_calls},
    {"promote", stage_promote, .when = has_stack},
    {"resolve-tags", stage_resolve_tags, .when = has_tags},
    {SHARED_PASS, stage_round},

    {"inline-impure", stage_inline_impure, .when = inlines_impure},
    {"merge-slots", stage_merge_slots, .when = has_slot_layouts},
    {"drop-rules", stage_drop_rules, .when = has_forward_rules},
    {"share-tiles", stage_share_tiles, .when = has_tile_copies},
    {"number-lanes", stage_number_lanes, .when = has_blocks},
    {"converge", stage_converge, .when = has_lanes},
    {"promote-large", stage_promote_large, .when = has_stack},
    {"drop-wraps", stage_drop_wraps},
    {FORWARD_PASS, stage_forward_loads},

    {"log", stage_log, .when = has_log, .needs_facts = true},
    {"watch-wraps", stage_watch_wraps, .when = recomputes_loads},
    {"track-writes", stage_track_writes, .when = recomputes_loads},
    {"differentiate", stage_differentiate, .when = is_derivative, .needs_facts = true},
    {"inline-derived", stage_inline_small, .when = has_derived_calls},
    {"bind-derived", stage_bind, .when = has_derived_calls},
    {"drop-idle-watches", stage_drop_idle_watches, .when = has_watches},
    {"check-derivative", stage_check_derivative, .when = is_derivative, .needs_facts = true},

    {"differentiate-again", stage_differentiate_again, .when = is_second_order},
    {"inline-derived-again", stage_inline_small, .when = has_twice_derived_calls},
    {"bind-derived-again", stage_bind, .when = has_twice_derived_calls},
    {"check-second-derivative", stage_check_derivative, .when = is_second_order, .needs_facts = true},
    {"drop-derived-rules", stage_drop_rules, .when = has_rules},
    {"converge-rules", stage_converge, .when = has_rules_in_lanes},
    {"promote-rest", stage_promote_rest, .when = has_stack_left},
    {"forward-derived-loads", stage_forward_loads, .when = is_derivative},

    {"check-function-gradients", stage_check_function_gradients, .when = has_lost_values},
    {FACTS_PASS, stage_facts, .needs_facts = true},
    {"verify-floats", stage_verify_floats, .when = verifies_floats},
    {"share-derived-tiles", stage_share_tiles, .when = has_derived_tile_copies},
    {"unpack-tiles", stage_unpack_tiles, .when = has_blocks},
    {"place-tiles", stage_place_tiles, .when = has_blocks, .needs_facts = true},
    {"place-barriers", stage_place_barriers, .when = has_lanes, .needs_facts = true},
    {"hoist-bounds", stage_hoist_bounds, .when = has_blocks},
    {"expand-tiles", stage_expand_tiles, .when = has_blocks, .needs_facts = true},
    {"addresses", stage_addresses},
};

const char *pipeline_pass_name(int position) {
    return position >= 0 && position < (int)COUNT_OF(passes) ? passes[position].name : NULL;
}

static const struct pass *pass_named(arena *a, const char *name) {
    text names = {.arena = a};
    for (size_t i = 0; i < COUNT_OF(passes); i++) {
        if (same_text(passes[i].name, name)) return &passes[i];
        text_printf(&names, ", %s", passes[i].name);
    }
    arena_throw(a, FAIL(WEFT_INVALID_ARGUMENT, "there is no pass called '%.40s'; expected one of %s", name,
                        text_after_comma(&names)));
}

// ---- Running

// Two arenas take turns: one has the program, and the other gets the next.
typedef struct runner {
    pipeline state;
    const struct pass *first, *last;
    arena arenas[2];
    int turn;
} runner;

static void free_arenas(void *context) {
    runner *r = context;
    for (int i = 0; i < 2; i++) arena_free(&r->arenas[i]);
}

static bool verifies_programs(void) {
#ifdef NDEBUG
    return environment_number("WEFT_VERIFY_IR", 0);
#else
    return true;
#endif
}

// Returns whether there is a new program.
static bool advance(runner *r, ir_program *(*make)(pipeline *), const char *name) {
    pipeline *p = &r->state;
    p->arena = &r->arenas[r->turn];
    p->arena->catcher = p->lasting->catcher;
    ir_program *next = make(p);
    if (next) {
        if (verifies_programs()) ir_verify(next, name);
        p->program = next;
        r->turn = !r->turn;
    }
    arena_free(&r->arenas[r->turn]);
    return next;
}

static ir_program *simplify(pipeline *p) { return pass_simplify(p->arena, p->program, NULL); }

// A copy leaves behind what has died while it was made, so each pass is followed by copies that drop dead
// code.
static void run_passes(void *context) {
    enum { MOST_COPIES = 2 };
    runner *r = context;
    for (const struct pass *pass = r->first; pass <= r->last; pass++) {
        bool applies = r->first == r->last || !pass->when || pass->when(&r->state);
        if (!applies || !advance(r, pass->run, pass->name)) continue;
        for (int i = 0; i < MOST_COPIES; i++) advance(r, simplify, "simplifying");
    }
}

static runner *start_runner(arena *a, pipeline state, const struct pass *first, const struct pass *last) {
    runner *r = NEW(a, runner);
    *r = (runner){state, first, last};
    r->state.lasting = a;
    arena_defer(a, free_arenas, r);
    return r;
}

// ---- Derivatives of calls
//
// Across a call that stays, a derivative knows only which memories are written. Where that is too little, the
// calls are inlined after all. The answer is the same for each direction, since the tape saves one set of
// values for all.

typedef struct trial {
    arena arena;
    pipeline state;
    bool has_impure_calls, is_refused;
} trial;

static void try_with_calls(void *context) {
    trial *t = context;
    runner *r = start_runner(&t->arena, t->state, passes, pass_named(&t->arena, SHARED_PASS));
    run_passes(r);
    ir_list nodes = ir_flatten(&t->arena, r->state.program->main);
    FOR_EACH(node, nodes) t->has_impure_calls |= (*node)->op == IR_CALL && (*node)->callee->summary.is_impure;
    if (!t->has_impure_calls) return;
    r->first = r->last + 1;
    r->last = pass_named(&t->arena, FACTS_PASS);
    run_passes(r);
    t->is_refused = r->state.has_refusal;
}

static bool may_keep_calls(const ir_program *lowered) {
    FOR_EACH(function, lowered->functions) {
        if (*function != lowered->main && (*function)->summary.is_impure && !(*function)->must_inline &&
            ((*function)->call_count > 1 || (*function)->stays_call))
            return true;
    }
    return false;
}

static bool derivatives_need_inlining(arena *a, pipeline state) {
    if (!may_keep_calls(state.program)) return false;
    if (state.form->variant.may_overlap) return true; // the launch compares the places of single accesses
    for (int is_adjoint = 1; is_adjoint >= 0; is_adjoint--) {
        kernel_form form = {.target.has_fma = true, .adjoint = is_adjoint, .tangent = !is_adjoint};
        form.variant.lanes = state.form->variant.lanes;
        form.variant.slots = state.form->variant.slots;
        trial t = {.state = state};
        t.state.form = &form;
        weft_status status = arena_catch(&t.arena, try_with_calls, &t);
        arena_free(&t.arena);
        if (status == WEFT_OUT_OF_MEMORY) arena_throw(a, status);
        if (!t.has_impure_calls) return false;
        if (status == WEFT_GRADIENT_ERROR || t.is_refused) return true;
    }
    return false;
}

optimized_kernel pipeline_run(arena *a, const ir_program *lowered, const weft_kernel_options *options,
                              const kernel_form *form, const char *last_pass) {
    if ((form->adjoint || form->tangent) && lowered->tile_rule.source) {
        span_throw(
            a, lowered->tile_rule, WEFT_GRADIENT_ERROR,
            "Weft cannot use a hand-written gradient or replay of a function that takes or returns tiles");
    }
    pipeline state = {.options = options, .form = form, .program = lowered};
    state.inlines_impure = has_log(&state) || (is_derivative(&state) && derivatives_need_inlining(a, state));
    runner *r =
        start_runner(a, state, passes, last_pass ? pass_named(a, last_pass) : &passes[COUNT_OF(passes) - 1]);
    run_passes(r);
    return (optimized_kernel){(ir_program *)r->state.program, r->state.facts};
}

ir_program *pipeline_run_one(arena *a, const ir_program *program, const kernel_form *form, const char *name) {
    const struct pass *pass = pass_named(a, name);
    if (pass->needs_facts)
        arena_throw(a, FAIL(WEFT_INVALID_ARGUMENT, "the pass '%s' cannot run alone", name));
    runner *r = start_runner(
        a, (pipeline){.options = NEW(a, weft_kernel_options), .form = form, .program = program}, pass, pass);
    run_passes(r);
    return (ir_program *)r->state.program;
}

const char *pipeline_emit(arena *a, const optimized_kernel *kernel, const weft_kernel_options *options,
                          const kernel_form *form) {
    text out = {.arena = a};
    emit_kernel(&out, kernel->program, kernel->facts,
                &(emit_options){&form->target, form->variant.general, form->variant.has_many_worlds,
                                options->fast_math, options->max_registers, options->resident_threads});
    return out.chars;
}
