// Drops copies of tiles. Lowering and reverse mode copy freely, and leave it to this pass to see which copies
// are needed.
//
//     each (%k) { store %1[%k], x }    =>    each (%k) { store %2[%k], x }
//     tile_copy %2, %1                       %3 = load %2[3]
//     %3 = load %2[3]
#include "compiler/passes/tiles/passes.h"

typedef struct sharing {
    arena *arena;
    tile_lives lives;
    ir_node **merged_into; // by id
    bool *is_dropped;      // by id
} sharing;

static ir_node *survivor(const sharing *s, ir_node *tile) {
    while (s->merged_into[tile->id]) tile = s->merged_into[tile->id];
    return tile;
}

static int position_of(const sharing *s, const ir_node *n) { return s->lives.start[n->id]; }

// Whether nothing can read what the copy writes.
static bool is_unread(const sharing *s, const tile_life *target, const ir_node *copy) {
    const ir_node *earliest = copy;
    for (const ir_block *block = copy->block; block != target->home; block = block->parent)
        earliest = block->is_loop ? block->owner : earliest;
    FOR_EACH(use, target->uses) {
        if (use->reads && position_of(s, use->node) > position_of(s, earliest)) return false;
    }
    return true;
}

static bool starts_in(const tile_life *life, const ir_block *block) {
    return life->home == block && life->first->op == IR_TILE_RESET;
}

// The source lives only to be copied, and the target is idle meanwhile.
static bool can_move(const sharing *s, const tile_life *target, const tile_life *source,
                     const ir_node *copy) {
    if (!starts_in(source, copy->block) || source->last != copy) return false;
    FOR_EACH(use, target->uses) {
        int position = position_of(s, use->node);
        bool is_meanwhile = position > position_of(s, source->first) && position < position_of(s, copy);
        if (is_meanwhile && use->node->op != IR_TILE_RESET) return false;
    }
    return true;
}

// Neither changes while the target lives.
static bool can_alias(const sharing *s, const tile_life *target, const tile_life *source,
                      const ir_node *copy) {
    if (!starts_in(target, copy->block) || target->uses.items[1].node != copy) return false;
    for (int i = 2; i < target->uses.count; i++) {
        if (target->uses.items[i].writes) return false;
    }
    FOR_EACH(use, source->uses) {
        int position = position_of(s, use->node);
        if (use->writes && position > position_of(s, copy) && position <= s->lives.end[target->last->id])
            return false;
    }
    return true;
}

// The resets of the target from position `from` up to the copy are dropped with it.
static void merge(sharing *s, ir_node *target, ir_node *source, const ir_node *copy, int from) {
    tile_life *kept = &s->lives.of[target->id], joined = {0};
    const tile_life *other = &s->lives.of[source->id];
    FOR_EACH(use, kept->uses) {
        int position = position_of(s, use->node);
        if (position >= from && position <= position_of(s, copy)) s->is_dropped[use->node->id] = true;
    }
    for (int i = 0, k = 0; i < kept->uses.count || k < other->uses.count;) {
        bool takes_kept =
            k == other->uses.count || (i < kept->uses.count && position_of(s, kept->uses.items[i].node) <
                                                                   position_of(s, other->uses.items[k].node));
        tile_use use = takes_kept ? kept->uses.items[i++] : other->uses.items[k++];
        if (!s->is_dropped[use.node->id]) PUSH(s->arena, joined.uses, use);
    }
    if (joined.uses.count) settle_life(&joined);
    *kept = joined;
    s->merged_into[source->id] = target;
}

static void try_to_drop(sharing *s, const ir_node *copy) {
    ir_node *to = survivor(s, copy->args[0]), *from = survivor(s, copy->args[1]);
    const tile_life *target = &s->lives.of[to->id], *source = &s->lives.of[from->id];
    if (to == from || is_unread(s, target, copy))
        s->is_dropped[copy->id] = true;
    else if (can_move(s, target, source, copy))
        merge(s, to, from, copy, position_of(s, source->first));
    else if (can_alias(s, target, source, copy))
        merge(s, to, from, copy, position_of(s, target->first));
}

// Tiles come first, so that each is there for those that have been merged into it.
static void map_tiles(cloner *c, const ir_function *function) {
    const sharing *s = c->pass->user;
    if (function != c->pass->source->main) return;
    FOR_EACH(tile, s->lives.tiles) {
        c->b->where = (*tile)->where;
        if (!s->merged_into[(*tile)->id]) clone_node(c, *tile);
    }
    FOR_EACH(tile, s->lives.tiles) c->map[(*tile)->id] = clone_of(c, survivor(s, *tile));
}

static bool skip_dropped(cloner *c, const ir_node *n) {
    const sharing *s = c->pass->user;
    if (n->op == IR_TILE) return clone_of(c, n);
    return ir_class_of(n) == CLASS_BLOCK && s->is_dropped[n->id];
}

ir_program *pass_share_tiles(arena *a, const ir_program *program) {
    const ir_function *kernel = program->main;
    sharing s = {a, find_tile_lives(a, kernel), NEW_ARRAY(a, ir_node *, kernel->node_count),
                 NEW_ARRAY(a, bool, kernel->node_count)};
    ir_list nodes = ir_flatten(a, kernel);
    FOR_EACH(n, nodes) {
        if ((*n)->op == IR_TILE_COPY) try_to_drop(&s, *n);
    }
    return ir_pass_run(&(ir_pass){.rewrite = skip_dropped, .prepare = map_tiles, .user = &s}, a, program);
}
