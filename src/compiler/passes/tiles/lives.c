// Finds the stretch of code in which each tile holds something that is needed.
//
//     tile_reset %1                   the life of %1 starts
//     each { store %1[%k], x }
//     %2 = load %1[3]                 it ends
//     store b[0], %2
#include "compiler/passes/tiles/passes.h"

ir_node *tile_in_operand(const ir_node *n, int position, tile_use *out) {
    const ir_node *operand = n->args[position];
    bool is_exposed = n->op == IR_NATIVE && ir_is_exposure(operand);
    if (!is_exposed && ir_class_of(n) != CLASS_BLOCK && !(ir_is_access(n) && !position)) return NULL;
    ir_node *root = ir_address_root(is_exposed ? ir_address(operand) : operand);
    if (root->op != IR_TILE) return NULL;
    bool writes = is_exposed ? ir_is_write(operand) : !position && ir_writes_operand(n);
    bool reads_too = is_exposed || ir_is_atomic(n) || ir_is_exposure(n) || (n->flags & FLAG_ADDS);
    *out = (tile_use){n, .reads = !writes || reads_too, .writes = writes};
    return root;
}

static const ir_node *statement_in(const ir_block *block, const ir_node *n) {
    while (n->block != block) n = n->block->owner;
    return n;
}

// Unless it starts with a reset, a tile may keep its elements from one trip of a loop to the next.
void settle_life(tile_life *life) {
    const ir_node *first = life->uses.items[0].node, *last = life->uses.items[life->uses.count - 1].node;
    life->home = first->block;
    while (!ir_block_contains(life->home, last->block)) life->home = life->home->parent;
    const ir_node *loop = ir_outermost_loop(statement_in(life->home, first));
    if (loop && (first->op != IR_TILE_RESET || first->block != life->home)) life->home = loop->block;
    life->first = statement_in(life->home, first);
    life->last = statement_in(life->home, last);
}

static int visit_block(arena *a, tile_lives *lives, const ir_block *block, int position) {
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        lives->start[n->id] = ++position;
        for (int i = 0; i < n->arg_count; i++) {
            tile_use use;
            ir_node *tile = tile_in_operand(n, i, &use);
            if (tile && !lives->of[tile->id].uses.count) PUSH(a, lives->tiles, tile);
            if (tile) PUSH(a, lives->of[tile->id].uses, use);
        }
        for (int i = 0; i < ir_block_count(n); i++) position = visit_block(a, lives, n->blocks[i], position);
        lives->end[n->id] = position;
    }
    return position;
}

tile_lives find_tile_lives(arena *a, const ir_function *kernel) {
    tile_lives lives = {.of = NEW_ARRAY(a, tile_life, kernel->node_count),
                        .start = NEW_ARRAY(a, int, kernel->node_count),
                        .end = NEW_ARRAY(a, int, kernel->node_count)};
    visit_block(a, &lives, kernel->body, 0);
    FOR_EACH(tile, lives.tiles) settle_life(&lives.of[(*tile)->id]);
    return lives;
}
