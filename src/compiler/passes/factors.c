// Decides when a decomposition parts its repeated values; library/decomposition.weft says why it would.
//
// Its vectors carry a tag, and its values the negation of that tag. A derivative parts the values if the
// kernel computes with both. If the kernel stores both, then the launch decides, because only the tape knows
// what becomes of them.
#include "compiler/passes/passes.h"

// What a float depends on. No function of the matrix is linear in the vectors, so a float that is shows which
// of them were picked.
enum { ON_VALUES = 1, ON_VECTORS = 2, ON_PRODUCTS_OF_VECTORS = 4 };

typedef struct resolution {
    bool is_derivative;
    stored_factors *stored;
} resolution;

static uint8_t depends_on(const uint8_t *kinds, const ir_node *n) {
    if (n->op == IR_TAG) return n->args[1]->op == IR_NEG ? ON_VALUES : ON_VECTORS;
    int factor_count = n->op == IR_MUL || n->op == IR_FMA || n->op == IR_DIV ? 2
                       : n->callee                                           ? n->arg_count
                                                                             : 0;
    int vector_factors = 0;
    uint8_t product = 0, rest = 0;
    for (int i = 0; i < n->arg_count; i++) {
        uint8_t kind = kinds[ir_number(n->args[i])];
        vector_factors += i < factor_count && (kind & ~ON_VALUES);
        *(i < factor_count ? &product : &rest) |= kind;
    }
    return rest | (vector_factors > 1 ? (product & ON_VALUES) | ON_PRODUCTS_OF_VECTORS : product);
}

static bool spread(uint8_t *kinds, const ir_node *n, uint8_t kind) {
    bool changes = (scalar_is_float(n->type) || n->op == IR_TILE) && (kind & ~kinds[ir_number(n)]);
    if (changes) kinds[ir_number(n)] |= kind;
    return changes;
}

static bool spread_node(uint8_t *kinds, const ir_node *n) {
    if (n->op == IR_LOCAL_SET) return spread(kinds, n->args[0], kinds[ir_number(n->args[2])]);
    if (n->op == IR_LOCAL_GET) return spread(kinds, n, kinds[ir_number(n->args[0])]);
    if (ir_is_in_tile(n) && n->op == IR_LOAD)
        return spread(kinds, n, kinds[ir_number(ir_address_root(n->args[0]))]);
    if (ir_written_tile(n)) return spread(kinds, ir_written_tile(n), depends_on(kinds, n));
    if (n->op == IR_ACROSS) return spread(kinds, n, depends_on(kinds, n));
    if (ir_has_value(n)) return ir_is_pure(n) && spread(kinds, n, depends_on(kinds, n));
    bool changed = false, is_followed = n->op == IR_CALL && n->callee->summary.is_impure;
    for (int i = 0; is_followed && i < n->arg_count; i++)
        changed |= spread(kinds, n->callee->body->params.items[i], kinds[ir_number(n->args[i])]);
    FOR_EACH(item, n->results) {
        const ir_node *result = *item;
        uint8_t kind = is_followed        ? kinds[ir_number(ir_yielded(n->callee->body, result))]
                       : n->op == IR_CALL ? depends_on(kinds, n)
                       : n->op == IR_LOOP || ir_is_rule(n) ? kinds[ir_number(ir_passed(n, result))]
                                                           : 0;
        for (int k = 0; k < ir_block_count(n); k++)
            kind |= kinds[ir_number(ir_yielded(n->blocks[k], result))];
        changed |= spread(kinds, result, kind);
        if (n->op == IR_LOOP) changed |= spread(kinds, n->body->params.items[result->position], kind);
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
        const ir_node *tag = used[i]->args[1];
        uses[(tag->op == IR_NEG ? tag->args[0] : tag)->id] |= tag->op == IR_NEG ? USES_VALUES : USES_VECTORS;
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

static bool resolve_tag(cloner *c, const ir_node *n) {
    const resolution *job = c->pass->user;
    if (n->op == IR_TAG) c->map[n->id] = clone_of(c, n->args[0]);
    if (n->op != IR_IS_PARTED) return n->op == IR_TAG;
    bool parts =
        job->is_derivative && ((const uint8_t *)c->notes)[n->args[0]->id] == (USES_VECTORS | USES_VALUES);
    ir_node *answer = !parts && job->stored && job->stored->values && job->stored->vectors
                          ? ir_arg(c->b, WEFT_INT32, offsetof(launch_grid, parts_repeats))
                          : ir_int(c->b, WEFT_INT32, parts);
    c->map[n->id] = ir_cast(c->b, n->type, answer);
    return true;
}

ir_program *pass_resolve_tags(arena *a, const ir_program *program, bool is_derivative, stored_factors *out) {
    if (out) *out = find_stored_factors(a, program, (stored_factors){0});
    return ir_pass_run(
        &(ir_pass){.rewrite = resolve_tag, .prepare = find_uses, .user = &(resolution){is_derivative, out}},
        a, program);
}
