// Spells out copies, and makes an atomic operation on a tile plain where no other element can interfere.
//
//     each (%k) {                     =>    each (%k) {
//       %2 = atomic_exch %1[%k], 0            %2 = load %1[%k]
//     }                                       store %1[%k], 0
//                                           }
#include "compiler/passes/tiles/passes.h"

// The uses of one tile in one `each`.
static bool keep_apart(const ir_program *program, const tile_use *uses, int count) {
    tile_index first = tile_index_of(uses->node);
    bool are_own = program->block_dim > 1, are_alike = touches_each_once(program, uses->node);
    for (const tile_use *use = uses; use < uses + count; use++) {
        if (!ir_is_access(use->node)) return false;
        tile_index at = tile_index_of(use->node);
        are_own = are_own && is_own_element(program, use->node, &(const struct index_form *){NULL});
        are_alike &= at.number == first.number && at.constant == first.constant;
    }
    return are_own || are_alike;
}

static bool *find_plain(arena *a, const ir_program *program) {
    tile_lives lives = find_tile_lives(a, program->main);
    bool *is_plain = NEW_ARRAY(a, bool, program->main->node_count);
    FOR_EACH(tile, lives.tiles) {
        const tile_life *life = &lives.of[(*tile)->id];
        for (int first = 0, end; first < life->uses.count; first = end) {
            const ir_node *each = enclosing_each(life->uses.items[first].node);
            for (end = first; end < life->uses.count && enclosing_each(life->uses.items[end].node) == each;)
                end++;
            if (!each || !keep_apart(program, life->uses.items + first, end - first)) continue;
            for (int i = first; i < end; i++) is_plain[life->uses.items[i].node->id] = true;
        }
    }
    return is_plain;
}

static bool unpack_node(cloner *c, const ir_node *n) {
    const bool *is_plain = c->pass->user;
    ir_builder *b = c->b;
    if (n->op == IR_DERIVED_AS) {
        c->map[n->id] = clone_of(c, n->args[0]);
    } else if (n->op == IR_TILE_COPY) {
        ir_copy_elements(b, clone_of(c, n->args[0]), NULL, clone_of(c, n->args[1]), NULL);
    } else if (ir_is_atomic(n) && ir_is_in_tile(n) && is_plain[n->id]) {
        ir_node **args = clone_operands(c, n);
        ir_node *old = c->map[n->id] =
            ir_access(b, IR_LOAD, n->type, args[0], args[1], n->offset_bytes, NULL, NULL);
        ir_access(b, IR_STORE, n->type, args[0], args[1], n->offset_bytes, ir_atomic_result(b, n, old, args),
                  NULL);
    } else {
        return false;
    }
    return true;
}

ir_program *pass_unpack_tiles(arena *a, const ir_program *program) {
    return ir_pass_run(&(ir_pass){.rewrite = unpack_node, .user = find_plain(a, program)}, a, program);
}
