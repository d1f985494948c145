// Decides when a decomposition perturbs its repeated values; library/decomposition.weft says why it would.
//
// Its vectors carry a tag, and its values the negation of that tag. A derivative perturbs the values if the
// kernel computes with both. If the kernel stores both, then the launch decides, because only the tape knows
// what becomes of them.
//
//     %1 = is_perturbed t                                 =>    %1 = cast arg perturbs_repeats
//     ... the decomposition: q, and d, perturbed if %1          ...
//     %2 = tag q, t                                             store Q[0], q
//     %3 = tag d, -t                                            store D[0], d
//     store Q[0], %2
//     store D[0], %3
#include "compiler/passes/passes.h"

// What a float depends on. No function of the matrix is linear in the vectors, so a float that is shows which
// of them were picked.
enum { ON_VALUES = 1, ON_VECTORS = 2, ON_PRODUCTS_OF_VECTORS = 4 };

typedef struct resolution {
    bool is_derivative;
    stored_factors *stored;
} resolution;

bool has_factor_tags(const ir_program *program) {
    return program->uses[IR_TAG] || program->uses[IR_IS_PERTURBED];
}

static bool tags_values(const ir_node *tagged) { return tagged->args[1]->op == IR_NEG; }
static const ir_node *tag_of(const ir_node *tagged) {
    return tags_values(tagged) ? tagged->args[1]->args[0] : tagged->args[1];
}

// ---- Factors that are stored

// How many of the first operands are multiplied together. A call may multiply any.
static int multiplied_count(const ir_node *n) {
    if (n->op == IR_MUL || n->op == IR_FMA || n->op == IR_DIV) return 2;
    return n->callee ? n->arg_count : 0;
}

static uint8_t depends_on(const uint8_t *kinds, const ir_node *n) {
    if (n->op == IR_TAG) return tags_values(n) ? ON_VALUES : ON_VECTORS;
    int multiplied = multiplied_count(n), vector_count = 0;
    uint8_t product = 0, rest = 0;
    for (int i = 0; i < multiplied; i++) {
        uint8_t kind = kinds[ir_number(n->args[i])];
        vector_count += (kind & ~ON_VALUES) != 0;
        product |= kind;
    }
    for (int i = multiplied; i < n->arg_count; i++) rest |= kinds[ir_number(n->args[i])];
    if (vector_count > 1) product = (product & ON_VALUES) | ON_PRODUCTS_OF_VECTORS;
    return product | rest;
}

static bool spread(uint8_t *kinds, const ir_node *n, uint8_t kind) {
    bool changes = (scalar_is_float(n->type) || n->op == IR_TILE) && (kind & ~kinds[ir_number(n)]);
    if (changes) kinds[ir_number(n)] |= kind;
    return changes;
}

static bool is_followed(const ir_node *n) { return n->op == IR_CALL && n->callee->summary.is_impure; }

static uint8_t kind_of_result(const uint8_t *kinds, const ir_node *result) {
    const ir_node *n = result->owner;
    if (is_followed(n)) return kinds[ir_number(ir_yielded(n->callee->body, result))];
    if (n->op == IR_CALL) return depends_on(kinds, n);
    uint8_t kind = n->op == IR_LOOP || ir_is_rule(n) ? kinds[ir_number(ir_passed(n, result))] : 0;
    for (int k = 0; k < ir_block_count(n); k++) kind |= kinds[ir_number(ir_yielded(n->blocks[k], result))];
    return kind;
}

static bool spread_node(uint8_t *kinds, const ir_node *n) {
    if (n->op == IR_LOCAL_SET) return spread(kinds, n->args[0], kinds[ir_number(n->args[2])]);
    if (n->op == IR_LOCAL_GET) return spread(kinds, n, kinds[ir_number(n->args[0])]);
    if (ir_is_in_tile(n) && n->op == IR_LOAD)
        return spread(kinds, n, kinds[ir_number(ir_address_root(n->args[0]))]);
    if (ir_written_tile(n)) return spread(kinds, ir_written_tile(n), depends_on(kinds, n));
    if (n->op == IR_ACROSS) return spread(kinds, n, depends_on(kinds, n));
    if (ir_has_value(n)) return ir_is_pure(n) && spread(kinds, n, depends_on(kinds, n));
    bool changed = false;
    if (is_followed(n)) {
        FOR_EACH(param, n->callee->body->params)
            changed |= spread(kinds, *param, kinds[ir_number(ir_passed(n, *param))]);
    }
    FOR_EACH(result, n->results) {
        uint8_t kind = kind_of_result(kinds, *result);
        changed |= spread(kinds, *result, kind);
        if (n->op == IR_LOOP) changed |= spread(kinds, n->body->params.items[(*result)->position], kind);
    }
    return changed;
}

stored_factors find_stored_factors(arena *a, const ir_program *program, stored_factors loaded) {
    uint8_t *kinds = NEW_ARRAY(a, uint8_t, program->node_count);
    ir_list nodes = ir_flatten_program(a, program);
    FOR_EACH(load, nodes) {
        uint64_t bit =
            (*load)->op == IR_LOAD && (*load)->memory != UNKNOWN_MEMORY ? memory_bit((*load)->memory) : 0;
        spread(kinds, *load, (loaded.values & bit ? ON_VALUES : 0) | (loaded.vectors & bit ? ON_VECTORS : 0));
    }
    for (bool changed = true; changed;) {
        changed = false;
        FOR_EACH(node, nodes) changed |= spread_node(kinds, *node);
    }
    stored_factors stored = {0};
    FOR_EACH(item, nodes) {
        const ir_node *n = *item;
        stored.are_chained |= n->op == IR_TAG && kinds[ir_number(n->args[0])] > ON_VALUES &&
                              (kinds[ir_number(n->args[0])] & ON_VALUES);
        if (!ir_is_write(n) || n->memory == UNKNOWN_MEMORY) continue;
        uint8_t kind = kinds[ir_number(ir_written_value(n))];
        bool is_whole = (kind & ON_PRODUCTS_OF_VECTORS) && !(kind & ON_VECTORS);
        if ((kind & ON_VALUES) && !is_whole) stored.values |= memory_bit(n->memory);
        if (kind & ON_VECTORS) stored.vectors |= memory_bit(n->memory);
    }
    return stored;
}

// ---- Uses within the kernel

enum { USES_VECTORS = 1, USES_VALUES = 2 };

static void note_uses(cloner *c, ir_node *const *used, int count) {
    uint8_t *uses = c->notes;
    for (int i = 0; i < count; i++) {
        if (used[i]->op != IR_TAG || !c->live[used[i]->id]) continue;
        uses[tag_of(used[i])->id] |= tags_values(used[i]) ? USES_VALUES : USES_VECTORS;
    }
}

static void find_uses(cloner *c, const ir_function *function) {
    c->notes = NEW_ARRAY(c->b->arena, uint8_t, function->node_count);
    ir_list nodes = ir_flatten(c->b->arena, function);
    note_uses(c, function->body->yields.items, function->body->yields.count);
    FOR_EACH(node, nodes) {
        const ir_node *n = *node;
        if (c->live[n->id] && n->op != IR_STORE) note_uses(c, n->args, n->arg_count);
        for (int k = 0; k < ir_block_count(n); k++)
            note_uses(c, n->blocks[k]->yields.items, n->blocks[k]->yields.count);
    }
}

// The first derivatives of the values depend on the vectors, so a jet's second derivatives always use both.
static ir_node *is_perturbed(const cloner *c, const ir_node *question) {
    const resolution *job = c->pass->user;
    const uint8_t *uses = c->notes;
    uint64_t order = job->is_derivative + question->jet_order;
    if (order > 1 || (order && uses[question->args[0]->id] == (USES_VECTORS | USES_VALUES)))
        return ir_int(c->b, WEFT_INT32, 1);
    bool stores_both = job->stored && job->stored->values && job->stored->vectors;
    if (stores_both) return ir_arg(c->b, WEFT_INT32, offsetof(launch_grid, perturbs_repeats));
    return ir_int(c->b, WEFT_INT32, 0);
}

static bool resolve_tag(cloner *c, const ir_node *n) {
    if (n->op == IR_TAG)
        c->map[n->id] = clone_of(c, n->args[0]);
    else if (n->op == IR_IS_PERTURBED)
        c->map[n->id] = ir_cast(c->b, n->type, is_perturbed(c, n));
    else
        return false;
    return true;
}

ir_program *pass_resolve_tags(arena *a, const ir_program *program, bool is_derivative, stored_factors *out) {
    if (out) *out = find_stored_factors(a, program, (stored_factors){0});
    return ir_pass_run(
        &(ir_pass){.rewrite = resolve_tag, .prepare = find_uses, .user = &(resolution){is_derivative, out}},
        a, program);
}
