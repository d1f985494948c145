// Decides whether a kernel gets vector code, along which dimension its lanes lie, and how many there are.
#include "compiler/emit/cpu/cpu.h"
#include "compiler/emit/products.h"

// Of one world, where each lane has one. Beyond the first, those of all lanes are far from the core.
enum { CACHED_TILE_BYTES = 8 << 10, MOST_TILE_BYTES = 32 << 10 };
enum { MOST_LOCAL_SCALARS = 1 << 13 }; // each takes a vector of 32 bytes on the stack

// Lanes can walk an object together only if it is the same for all, and each reads no more than words from
// it.
static bool suits_lanes(const emitter *e, const ir_node *n) {
    if (n->op == IR_OBJECT) return is_uniform(variation_of(e, n));
    if (!ir_is_access(n)) return true;
    if (ir_offset(n)->type != WEFT_INT32) return ir_is_in_object(n) && is_uniform(variation_of(e, n));
    return !ir_is_in_object(n) || is_uniform(variation_of(e, n)) ||
           (n->op == IR_LOAD && n->scale == 4 && scalar_bytes(n->type) == 4);
}

// A number is widened to be printed, which needs no register.
static bool *find_printed(const emitter *e, const ir_list *nodes) {
    int *prints = NEW_ARRAY(e->arena, int, e->function->node_count);
    bool *is_only_printed = NEW_ARRAY(e->arena, bool, e->function->node_count);
    FOR_EACH(n, *nodes) {
        if ((*n)->op == IR_PRINT) {
            for (int i = 0; i < (*n)->arg_count; i++) {
                const ir_node *x = (*n)->args[i];
                is_only_printed[x->id] = ++prints[x->id] == e->uses[x->id] && x->op == IR_CAST;
            }
        }
    }
    return is_only_printed;
}

static bool is_wide_vector(const emitter *e, const ir_node *n) {
    return is_varying(e, n) && scalar_bytes(n->type) == 8;
}

// Where lanes have tiles of their own, the elements of those are interleaved.
static bool suits_world_lanes(const emitter *e, const ir_node *n) {
    if (n->op != IR_PRODUCT) return n->op != IR_OBJECT;
    for (int m = 0; m < PRODUCT_MATRICES; m++) {
        weft_scalar type = tile_element(n->args[tile_operand(m)])->scalar;
        if (type != tile_element(n->args[0])->scalar || scalar_is_half(type) ||
            !is_uniform(variation_of(e, n->args[start_operand(m)])))
            return false;
    }
    return true;
}

// What vector code would be like with the variations at hand.
typedef struct lane_survey {
    bool is_possible, is_wide;
    int64_t gain;
    uint64_t local_scalars;
    int scattered_count; // of accesses; those to one element count once
} lane_survey;

static lane_survey survey_lanes(emitter *e) {
    lane_survey s = {0};
    bool shares_counter = false, takes_object_order = false, searches = false;
    const ir_node *last_offset = NULL;
    FOR_EACH(function, e->program->functions) {
        if ((*function)->is_rare) continue;
        enter_function(e, *function);
        ir_list nodes = ir_flatten(e->arena, *function);
        const bool *is_only_printed = find_printed(e, &nodes);
        FOR_EACH(param, (*function)->body->params) s.is_wide |= is_wide_vector(e, *param);
        FOR_EACH(item, nodes) {
            const ir_node *n = *item;
            if (!suits_lanes(e, n) || (cpu_of(e)->across_worlds && !suits_world_lanes(e, n))) return s;
            searches |= n->op == IR_OBJECT && n->args[1]->bits != object_tag("Texture", NULL);
            shares_counter |= shared_counter(n) != NULL;
            takes_object_order |= n->op == IR_LOAD && ir_is_in_object(n) && follows_lanes(e, n->args[1]);
            s.local_scalars += n->op == IR_LOCAL ? n->length : 0;
            if (n->invariant || n->op == IR_PRINT || is_only_printed[n->id]) continue;
            lane_form form = form_of(e, n);
            weft_scalar type = n->op == IR_PRODUCT ? tile_element(n->args[0])->scalar : n->type;
            s.is_wide |= form != FORM_SCALAR && scalar_bytes(type) == 8;
            FOR_EACH(result, n->results) s.is_wide |= is_wide_vector(e, *result);
            s.gain += lane_gain(n, form);
            if (form != FORM_SCATTERED) continue;
            s.scattered_count += ir_offset(n) != last_offset;
            last_offset = ir_offset(n);
        }
    }
    // Lanes share runs if threads take their points in the order of the grid, and else only get in each
    // other's way.
    bool searches_together = shares_counter && takes_object_order && !e->program->uses[IR_LOCAL];
    s.is_possible = s.local_scalars <= MOST_LOCAL_SCALARS && (!searches || searches_together);
    return s;
}

typedef struct lane_plan {
    const variation *variations;
    bool across_worlds, widens, inlines_helpers;
    int count;
    double cycles; // for an item
} lane_plan;

static void adopt(emitter *e, const lane_plan *plan) {
    cpu_emitter *cpu = cpu_of(e);
    e->all_variations = plan->variations;
    cpu->across_worlds = plan->across_worlds;
    cpu->widens = plan->widens;
    cpu->inlines_helpers = plan->inlines_helpers;
    cpu->lanes.count = plan->count;
}

// It has one lane where vectors are impossible, or would gain nothing.
static lane_plan plan_lanes(emitter *e, const variation *variations, bool across_worlds) {
    enum { MOST_INLINED_HELPERS = 16 };
    static const double LEAST_GAIN_FROM_WIDTH = 1.12;
    lane_plan plan = {variations, across_worlds, .count = 1};
    adopt(e, &plan);
    lane_survey s = survey_lanes(e);
    if (!s.is_possible || s.gain <= 0) return plan;
    plan.count = lanes_in_register(e, s.is_wide);
    plan.inlines_helpers = s.scattered_count <= MOST_INLINED_HELPERS;
    plan.cycles = estimate_cycles(e, plan.count, across_worlds);
    plan.widens = !e->options.target->has_neon && s.local_scalars <= MOST_LOCAL_SCALARS / 2 &&
                  estimate_cycles(e, 2 * plan.count, across_worlds) * LEAST_GAIN_FROM_WIDTH < plan.cycles;
    return plan;
}

static bool allows_lanes(const emitter *e) {
    const bool *uses = e->program->uses;
    return e->options.target->vector_bytes && !e->options.general && !e->facts->can_fail && !uses[IR_STACK] &&
           !uses[IR_NATIVE] && (!e->facts->records_sums || records_allow_lanes(e));
}

// A function with tiles is never split, so it has to be of a size that a compiler takes in its stride. The
// tiles of all lanes have to stay in the caches.
static bool allows_world_lanes(const emitter *e) {
    enum { MOST_NODES_WITH_TILES = 8000 };
    const ir_program *program = e->program;
    if (!allows_lanes(e) || e->facts->forbids_world_lanes || e->facts->records_sums) return false;
    if (!program->block_dim) return program->tid_rank > 1;
    return program->block_dim == 1 && program->main->node_count <= MOST_NODES_WITH_TILES &&
           e->facts->tile_bytes <= MOST_TILE_BYTES;
}

// Whether atomic updates come out alike with either plan. Scalar code takes each world in the order that its
// lane would.
static bool are_interchangeable(const kernel_facts *facts, const lane_plan *plain) {
    for (const memory_facts *memory = facts->memories; memory < facts->memories + facts->memory_count;
         memory++) {
        bool commutes = only_sums_integers(memory);
        bool has_one_order =
            memory->exclusive || (plain->count == 1 && (memory->is_by_world || memory->is_by_list));
        if (memory->updated && !commutes && !has_one_order) return false;
    }
    return true;
}

// Worlds are often alike, and then their lanes gain much. Where worlds that differ would make them lose, only
// a trial can tell.
static void weigh_world_lanes(emitter *e, const lane_plan *plain, const lane_plan *across) {
    static const double LEAST_GAIN = 1.3, SURE_GAIN = 2;
    kernel_facts *facts = e->facts;
    if (across->count == 1) return;
    double distance =
        facts->tile_bytes > CACHED_TILE_BYTES ? (double)facts->tile_bytes / CACHED_TILE_BYTES : 1;
    double best_gain = plain->cycles / (distance * across->cycles),
           worst_gain = plain->cycles / (distance * estimate_cycles(e, across->count, false));
    bool can_try = are_interchangeable(facts, plain), is_forced = e->options.target->forces_world_lanes;
    facts->gains_from_world_lanes = is_forced || (best_gain > LEAST_GAIN && (can_try || worst_gain > 1));
    facts->needs_lane_trial = !is_forced && can_try && worst_gain < SURE_GAIN && worst_gain < best_gain;
}

void choose_lanes(emitter *e) {
    plan_tile_rows(e);
    lane_plan plain = {analyze_variation(e->arena, e->program), .widens = cpu_of(e)->widens,
                       .inlines_helpers = true, .count = 1};
    if (allows_lanes(e) && !e->program->block_dim && !e->facts->forbids_lanes)
        plain = plan_lanes(e, plain.variations, false);
    adopt(e, &plain);
    if (!allows_world_lanes(e)) return;

    if (plain.count == 1) plain.cycles = estimate_cycles(e, 1, false);
    lane_plan across = plan_lanes(e, analyze_variation_across_worlds(e->arena, e->program), true);
    weigh_world_lanes(e, &plain, &across);
    e->facts->has_world_lanes = e->facts->gains_from_world_lanes && e->options.has_many_worlds;
    adopt(e, e->facts->has_world_lanes ? &across : &plain);
}
