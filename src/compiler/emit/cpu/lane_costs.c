// Estimates the time of a kernel's code, to choose among the ways to use lanes.
//
// The unit is about a cycle. Nothing is known of the data, so branches and loops get fixed weights.
#include "compiler/emit/cpu/cpu.h"
#include "compiler/ir/tiles.h"

enum { NARROW_LANES = 8, UNKNOWN_TRIPS = 8, DIVERGENCE_COST = 3 };

typedef struct estimate {
    emitter *e;
    int lane_count;
    bool lanes_are_alike; // they mostly take the same branches, and make as many trips
    double *of_functions; // by id
    const ir_node *last_access;
} estimate;

static double block_cycles(estimate *s, const ir_block *block);

// Most processors have fewer units for the widest registers.
static double vector_factor(const estimate *s) { return s->lane_count > NARROW_LANES ? 1.6 : 1.2; }

// The widest accesses mostly straddle two cache lines, and wait for memory as long as two narrow ones.
static double memory_factor(const estimate *s) { return s->lane_count > NARROW_LANES ? 4 : 1.5; }

// The first access to an element pays for finding it in each lane.
static double scattered_cycles(estimate *s, const ir_node *n) {
    const ir_node *last = s->last_access;
    bool is_in_row = last && last->op == n->op && ir_offset(last) == ir_offset(n) &&
                     ir_address(last) == ir_address(n) && !is_in_world_tile(s->e, n);
    s->last_access = n;
    double lanes =
        s->lane_count > NARROW_LANES ? 1.15 * s->lane_count : s->lane_count;    // more levels of joins
    if (may_read_copied_slice(s->e, n)) return is_in_row ? 2 : 2 + 0.5 * lanes; // unless it is too long
    if (is_in_row || is_staged(s->e, n)) return 0.6 * lanes;
    return 2 + (n->op == IR_LOAD ? 1.5 : 2.5) * lanes;
}

static double operation_cycles(estimate *s, const ir_node *n) {
    double cost = ir_is_access(n) && !ir_is_atomic(n) ? 1 : ir_ops[n->op].cost;
    if (s->lane_count == 1) return cost;
    switch (form_of(s->e, n)) {
    case FORM_SCALAR: return cost;
    case FORM_SCATTERED: return scattered_cycles(s, n);
    case FORM_PER_LANE: return 4 + (cost + 2) * s->lane_count;
    case FORM_LIKELY_NEAR: return 6 * memory_factor(s);
    case FORM_VECTOR: break;
    }
    if (ir_is_access(n) && !ir_is_in_tile(n)) return cost * memory_factor(s);
    bool is_slow = cost > 2 && s->lane_count > NARROW_LANES; // dividers and math functions are no wider
    return cost * (is_slow ? 2 * 1.2 : vector_factor(s));
}

// How often an arm runs for each time that its `if` does.
static double arm_weight(const estimate *s, const ir_block *arm, bool diverges) {
    if (ir_is_seldom_run(arm)) return 0;
    if (!diverges) return 0.7;
    return (s->lanes_are_alike ? 0.76 : 0.88) + (s->lane_count > NARROW_LANES ? 0.02 : 0);
}

static double trips_of(const ir_node *loop) {
    ir_node *bound;
    const ir_node *counter = ir_loop_counter(loop, &bound),
                  *first = counter ? ir_passed(loop, counter) : NULL;
    if (!counter || !ir_is_const(bound) || !ir_is_const(ir_induction_step(counter))) return UNKNOWN_TRIPS;
    int64_t step = ir_induction_step(counter)->integer;
    double trips =
        step ? ((double)bound->integer - (ir_is_const(first) ? (double)first->integer : 0)) / (double)step
             : 1;
    return trips > 1 ? trips : 1;
}

static double row_cycles(estimate *s, const ir_node *each) {
    const tile_rows *rows = &cpu_of(s->e)->tile_rows;
    int length = each->details->shape.extents[0];
    if (s->lane_count > 1 || !rows->is_vector || !rows->is_vector[each->id])
        return length * block_cycles(s, each->body);
    const variation *outer = s->e->variations;
    s->e->variations = rows->variations;
    double cycles = block_cycles(&(estimate){s->e, rows->lane_count, false, s->of_functions}, each->body) +
                    DIVERGENCE_COST;
    s->e->variations = outer;
    int vector_count = (length - 1) / rows->lane_count + 1;
    return vector_count * cycles;
}

static double node_cycles(estimate *s, const ir_node *n) {
    if (n->invariant || n->op == IR_PRINT) return 0;
    if (n->op == IR_EACH) return row_cycles(s, n);
    if (n->op == IR_PRODUCT)
        return shape_size(&n->details->shape) * (s->lane_count > 1 ? 2.0 : 1.0 / NARROW_LANES);
    if (n->op == IR_CALL) return n->callee->is_rare ? 0 : s->of_functions[n->callee->id];
    if (n->op != IR_IF && n->op != IR_LOOP) return operation_cycles(s, n);

    const ir_node *condition = n->op == IR_IF ? ir_condition(n) : ir_loop_condition(n->body);
    bool diverges = s->lane_count > 1 && is_varying(s->e, condition);
    double control = diverges ? (DIVERGENCE_COST + n->results.count) * vector_factor(s) : 1;
    if (n->op == IR_IF)
        return control + arm_weight(s, n->then_block, diverges) * block_cycles(s, n->then_block) +
               arm_weight(s, n->else_block, diverges) * block_cycles(s, n->else_block);
    double longest = !diverges                     ? 1
                     : s->lanes_are_alike          ? 1.2
                     : cpu_of(s->e)->across_worlds ? 3
                                                   : 1.5; // of the lanes' loops
    return trips_of(n) * longest * (control + block_cycles(s, n->body));
}

static double block_cycles(estimate *s, const ir_block *block) {
    double cycles = 0;
    FOR_EACH(n, block->nodes) cycles += node_cycles(s, *n);
    return cycles;
}

double estimate_cycles(emitter *e, int lane_count, bool lanes_are_alike) {
    estimate s = {e, lane_count, lanes_are_alike, NEW_ARRAY(e->arena, double, e->program->functions.count)};
    FOR_EACH(function, e->program->functions) {
        if ((*function)->is_rare) continue;
        enter_function(e, *function);
        s.of_functions[(*function)->id] = block_cycles(&s, (*function)->body);
    }
    return s.of_functions[e->program->main->id] / lane_count;
}
