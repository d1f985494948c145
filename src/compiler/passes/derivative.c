// Builds the derivatives that ops.def spells out, and finds the values that have one.
//
//     %1 = load a[i]        active: it depends on the slot of `a`
//     %2 = mul %1, x        active likewise; by %1, the seed s gives mul s, x
//     %3 = floor %2         not active, since `floor` has no derivative
#include "compiler/passes/derivative.h"

#include "compiler/ir/formula.h"
#include "compiler/ir/tiles.h"

ir_node *derivative(ir_builder *b, const ir_node *n, int position, ir_node *seed, ir_node *const *operands,
                    ir_node *result) {
    const formula *f = formula_of_derivative(n->op, position);
    return f ? formula_build(b, f, &(formula_inputs){n->type, operands, seed, result}) : NULL;
}

// ---- Guards: a seed of zero gives zero, even where the derivative is infinite or NaN

ir_node *guard_amount(ir_builder *b, const ir_node *n, ir_node *seed, ir_node *amount) {
    bool scales = ir_class_of(n) >= CLASS_FLOAT || n->op == IR_MUL || n->op == IR_DIV || n->op == IR_REM;
    bool is_safe =
        amount == seed || (amount->op == IR_MUL && amount->args[0] == seed && ir_is_const(amount->args[1]));
    return scales && !is_safe ? ir_binary(b, IR_GUARD, seed, amount) : amount;
}

bool is_guard(const ir_node *n) { return n->op == IR_GUARD; }

// Where the seed is zero but changing, the amount is changing too.
ir_node *guard_tangent(ir_builder *b, ir_node *seed, ir_node *seed_tangent, ir_node *amount_tangent) {
    ir_node *moves = ir_cast(b, WEFT_BOOL, seed_tangent);
    ir_node *counts = ir_binary(b, IR_OR, ir_cast(b, WEFT_BOOL, seed), moves);
    return ir_select(b, counts, amount_tangent, ir_real(b, seed->type, 0));
}

// ---- Activity

static bool activate(uint64_t *active, const ir_node *n, uint64_t sources) {
    bool changes = (scalar_is_float(n->type) || n->op == IR_TILE) && (sources & ~active[n->id]);
    if (changes) active[n->id] |= sources;
    return changes;
}

// A tile is active as a whole.
static bool activate_through_tile(uint64_t *active, const ir_node *n) {
    const ir_node *written = ir_written_tile(n);
    uint64_t sources = 0;
    for (int i = 0; i < n->arg_count; i++) sources |= active[ir_address_root(n->args[i])->id];
    bool changed = written && type_has_floats(tile_element(written)) && activate(active, written, sources);
    return (ir_has_value(n) && activate(active, n, sources)) || changed;
}

// What a node's floats may depend on, other than through the derivatives by its operands.
static uint64_t own_sources(const uint64_t *active, const ir_node *n) {
    if (ir_is_access(n)) return n->memory == UNKNOWN_MEMORY ? UINT64_MAX : memory_bit(n->memory);
    switch (n->op) {
    case IR_NATIVE: return UINT64_MAX;
    case IR_LOCAL_GET: return active[n->args[0]->id];
    case IR_CALL: return n->callee->summary.has_hidden_sources ? UINT64_MAX : n->callee->summary.read_slots;
    case IR_WITH_ADJOINT: return n->callee->summary.is_impure ? UINT64_MAX : 0;
    default: return 0;
    }
}

static bool activate_node(uint64_t *active, const ir_node *n) {
    if (ir_is_in_tile(n) || ir_class_of(n) == CLASS_BLOCK) return activate_through_tile(active, n);
    if (n->op == IR_LOAD && ir_is_in_object(n) && ir_is_int(ir_gradient_distance(n), 0)) return false;
    if (n->op == IR_LOCAL_SET) return activate(active, n->args[0], active[n->args[2]->id]);
    uint64_t sources = own_sources(active, n);
    for (int i = 0; i < n->arg_count; i++) {
        if (n->callee || has_derivative(n, i)) sources |= active[n->args[i]->id];
    }
    if (ir_has_value(n)) return activate(active, n, sources);
    bool changed = false;
    for (int i = 0; i < n->results.count; i++) {
        for (int k = 0; k < ir_block_count(n); k++)
            changed |= activate(active, n->results.items[i], active[n->blocks[k]->yields.items[i]->id]);
        changed |= activate(active, n->results.items[i], sources);
        if (n->op != IR_LOOP) continue;
        changed |= activate(active, n->results.items[i], active[n->args[i]->id]);
        changed |= activate(active, n->body->params.items[i], active[n->results.items[i]->id]);
    }
    return changed;
}

static void spread_activity(arena *a, const ir_function *function, uint64_t *active) {
    ir_list nodes = ir_flatten(a, function);
    for (bool changed = true; changed;) {
        changed = false;
        FOR_EACH(node, nodes) changed |= activate_node(active, *node);
    }
}

const uint64_t *find_active(arena *a, const ir_function *function, int first_active) {
    uint64_t *active = NEW_ARRAY(a, uint64_t, function->node_count);
    FOR_EACH(param, function->body->params)
        activate(active, *param, (int)(*param)->position >= first_active ? UINT64_MAX : 0);
    spread_activity(a, function, active);
    return active;
}

void find_sources(arena *a, const access_summary *summary) {
    const ir_program *program = summary->program;
    const ir_list *calls = ir_find_calls(a, program);
    uint64_t *active = NEW_ARRAY(a, uint64_t, program->node_count);
    for (int id = program->functions.count - 1; id >= 0; id--) {
        const ir_function *function = program->functions.items[id];
        FOR_EACH(call, calls[id]) {
            FOR_EACH(param, function->body->params)
                active[ir_number(*param)] |= active[ir_number(ir_passed(*call, *param))];
        }
        spread_activity(a, function, active + function->first_number);
    }
    FOR_EACH(item, summary->accesses) {
        const ir_node *n = *item;
        uint64_t sources = active[ir_number(ir_written_value(n))];
        if (ir_is_write(n) && n->memory != UNKNOWN_MEMORY)
            summary->facts->memories[n->memory].sources |= sources;
        else if (ir_is_write(n) && ir_is_in_object(n))
            summary->facts->object_sources |= sources;
    }
}

bool native_needs_adjoint(const ir_node *native, const uint64_t *active, bool gives) {
    bool takes = false;
    for (int i = 0; i < native->arg_count; i++) {
        const ir_node *operand = native->args[i];
        bool exposes_floats = ir_is_exposure(operand) && operand->exposes_floats;
        takes |= active[operand->id] || exposes_floats;
        gives |= exposes_floats && ir_is_write(operand) && !(operand->flags & FLAG_DETACHED);
    }
    return takes && gives;
}
