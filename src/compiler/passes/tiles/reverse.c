// Reverse mode through tiles.
//
// A tile's adjoint is another tile, its shadow, which is used as an array's gradient is. The values are
// harder, since the way back needs each tile as it was before each statement. So when a block is recomputed,
// a statement that writes a tile gets a new version of it, as a copy of the old one. What no adjoint needs of
// those is dead, and share.c drops the copies of versions that are.
//
// On the right, %1 is the shadow, and no version is needed:
//
//     %1 = tile [64 of float32]                   =>    %1 = tile [64 of float32]
//     each (%k) { store %1[%k], (load a[%k]) }          each (%k) { store %1[%k], 0 }
//     y = load %1[3]                                    atomic_add %1[3], the adjoint of y
//                                                       each (%k) {
//                                                         %2 = atomic_exch %1[%k], 0
//                                                         if a' { atomic_add a'[%k], %2 }
//                                                       }
#include "compiler/passes/reverse.h"
#include "compiler/passes/tiles/passes.h"

typedef struct replaced_version {
    const ir_node *statement, *tile;
    ir_node *before;
} replaced_version;

typedef struct tile_versions {
    tile_lives lives;
    ir_list *ending;   // by the id of a statement: the tiles whose lives end there
    ir_node **current; // by the id of a tile, as are the next two
    ir_node **blank;   // a version that nothing has written yet
    ir_node **shadows;
    LIST(replaced_version) replaced;
    bool is_in_each; // that is being reversed, and so writes nothing again
} tile_versions;

tile_versions *tile_versions_new(arena *a, const ir_function *kernel) {
    tile_versions *v = NEW(a, tile_versions);
    *v = (tile_versions){find_tile_lives(a, kernel), NEW_ARRAY(a, ir_list, kernel->node_count),
                         NEW_ARRAY(a, ir_node *, kernel->node_count),
                         NEW_ARRAY(a, ir_node *, kernel->node_count),
                         NEW_ARRAY(a, ir_node *, kernel->node_count)};
    FOR_EACH(tile, v->lives.tiles) PUSH(a, v->ending[v->lives.of[(*tile)->id].last->id], *tile);
    return v;
}

static tile_versions *versions_of(const cloner *c) { return ((const recomputation *)c->pass->user)->tiles; }

static ir_node *version_of(const cloner *c, const ir_node *tile) {
    ir_node *current = versions_of(c)->current[tile->id];
    return current ? current : clone_of(c, tile);
}

static ir_node *tile_like(ir_builder *b, const ir_node *tile, int page_count) {
    tile_details details = *tile->details;
    details.page_count = page_count;
    ir_node *made = ir_tile(b, &details);
    made->where = tile->where;
    return made;
}

static ir_node *new_version(const cloner *c, const ir_node *tile) {
    return versions_of(c)->current[tile->id] = tile_like(c->b, tile, 1);
}

// ---- Values

bool recompute_tile_node(cloner *c, const ir_node *n) {
    const tile_versions *v = versions_of(c);
    if (n->op == IR_TILE || n->op == IR_ACROSS) return false;
    if (n->op == IR_BARRIER || (v->is_in_each && ir_is_write(n))) return true;
    if (n->op == IR_TILE_RESET && v->lives.of[n->args[0]->id].first == n) {
        new_version(c, n->args[0]);
        return true;
    }
    ir_node **args = clone_operands(c, n);
    for (int i = 0; i < n->arg_count; i++) {
        const ir_node *root = ir_address_root(n->args[i]);
        if (root->op == IR_TILE) args[i] = ir_tile_rebase(c->b, args[i], version_of(c, root));
    }
    if (n->op == IR_PRODUCT)
        ir_make_variadic(c->b, n, args);
    else
        c->map[n->id] = ir_make(c->b, n, args);
    return true;
}

// Finds the tiles that `n` writes and that live on outside `statement`, each once.
static void find_written(const reverser *r, const ir_node *n, const ir_node *statement, ir_list *out) {
    ir_node *tile = r->c.live[n->id] ? ir_written_tile(n) : NULL;
    bool is_new = tile && ir_block_contains(versions_of(&r->c)->lives.of[tile->id].home, statement->block);
    for (int i = 0; is_new && i < out->count; i++) is_new = out->items[i] != tile;
    if (is_new) PUSH(r->c.b->arena, *out, tile);
    for (int i = 0; i < ir_block_count(n); i++) {
        FOR_EACH(inner, n->blocks[i]->nodes) find_written(r, *inner, statement, out);
    }
}

void recompute_with_versions(reverser *r, const ir_block *block) {
    cloner *c = &r->c;
    tile_versions *v = versions_of(c);
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        ir_list written = {0};
        if (!v->is_in_each) find_written(r, n, n, &written);
        FOR_EACH(tile, written) {
            ir_node *before = version_of(c, *tile), **blank = &v->blank[(*tile)->id];
            if (*blank != before) {
                PUSH(c->b->arena, v->replaced, ((replaced_version){n, *tile, before}));
                ir_node *after = new_version(c, *tile);
                if (n->op != IR_TILE_RESET && n->op != IR_TILE_COPY) ir_tile_copy(c->b, after, before);
            }
            *blank = n->op == IR_TILE_RESET ? version_of(c, *tile) : NULL;
        }
        if (n->op != IR_TILE_RESET) clone_if_live(c, n);
    }
}

void step_back_in_tiles(reverser *r, const ir_node *statement) {
    tile_versions *v = versions_of(&r->c);
    while (v->replaced.count && v->replaced.items[v->replaced.count - 1].statement == statement) {
        replaced_version last = v->replaced.items[--v->replaced.count];
        v->current[last.tile->id] = last.before;
    }
    FOR_EACH(tile, v->ending[statement->id]) {
        if (!r->active[(*tile)->id] || !r->c.live[(*tile)->id]) continue;
        v->shadows[(*tile)->id] = tile_like(r->c.b, *tile, 1);
        ir_copy_elements(r->c.b, v->shadows[(*tile)->id], NULL, NULL, NULL);
    }
}

// ---- Adjoints

// The tile's shadow, or NULL if it is not active.
static ir_node *shadow_of(const reverser *r, const ir_node *tile) {
    return versions_of(&r->c)->shadows[tile->id];
}

static ir_node *access_shadow(ir_builder *b, ir_op op, weft_scalar type, ir_node *address,
                              uint64_t offset_bytes, ir_node *x) {
    return ir_access(b, op, type, address, ir_no_gradient(b), offset_bytes, x, NULL);
}

static void reverse_access(reverser *r, const ir_node *n) {
    ir_builder *b = r->c.b;
    ir_node *shadow = shadow_of(r, ir_address_root(ir_address(n))), *seed = adjoint_take(r, n).value;
    if (!shadow || !scalar_is_float(n->type)) return;
    ir_node *address = ir_tile_rebase(b, clone_of(&r->c, ir_address(n)), shadow);
    if (n->op == IR_LOAD) {
        if (seed) access_shadow(b, IR_ATOMIC_ADD, n->type, address, n->offset_bytes, seed);
        return;
    }
    ir_node *amount = access_shadow(b, n->op == IR_STORE ? IR_ATOMIC_EXCH : IR_LOAD, n->type, address,
                                    n->offset_bytes, ir_real(b, n->type, 0));
    adjoint_add(r, ir_written_value(n), amount, true);
}

static void reverse_copy(reverser *r, const ir_node *n) {
    ir_builder *b = r->c.b;
    ir_node *to = shadow_of(r, n->args[0]), *from = shadow_of(r, n->args[1]);
    if (!to) return;
    const weft_type *element = tile_element(to);
    ir_shape flat = {1, {tile_page_size(to)}};
    ir_node *number = ir_open_each(b, &flat)->params.items[0];
    for (int i = 0; i < type_leaf_count(element); i++) {
        type_leaf leaf = type_leaves(element)[i];
        if (!scalar_is_float(leaf.stored)) continue;
        ir_node *amount =
            access_shadow(b, IR_ATOMIC_EXCH, leaf.stored, ir_tile_address(b, to, element, number),
                          leaf.offset_bytes, ir_real(b, leaf.stored, 0));
        if (from)
            access_shadow(b, IR_ATOMIC_ADD, leaf.stored, ir_tile_address(b, from, element, number),
                          leaf.offset_bytes, amount);
    }
    ir_close_each(b, &flat, IR_ADD, 0);
}

// One matrix of a product, in the function being built.
typedef struct matrix {
    ir_node *tile, *first;
    int32_t extents[2], strides[2];
} matrix;

static matrix matrix_in(const reverser *r, const ir_node *product, int which, bool is_shadow) {
    const int32_t *extents = product->details->shape.extents, *strides = product->details->strides[which];
    const ir_node *tile = product->args[tile_operand(which)];
    return (matrix){is_shadow ? shadow_of(r, tile) : version_of(&r->c, tile),
                    clone_of(&r->c, product->args[start_operand(which)]),
                    {extents[which == PRODUCT_RIGHT ? 2 : 0], extents[which == PRODUCT_LEFT ? 2 : 1]},
                    {strides[0], strides[1]}};
}

static matrix transposed(matrix m) {
    return (matrix){m.tile, m.first, {m.extents[1], m.extents[0]}, {m.strides[1], m.strides[0]}};
}

static void add_product(ir_builder *b, const ir_node *like, matrix result, matrix left, matrix right) {
    if (!result.tile) return;
    tile_details details = *like->details;
    details.shape = (ir_shape){3, {result.extents[0], result.extents[1], left.extents[1]}};
    const matrix *all[] = {&result, &left, &right};
    for (int m = 0; m < PRODUCT_MATRICES; m++)
        memcpy(details.strides[m], all[m]->strides, sizeof all[m]->strides);
    ir_product(b, &details,
               (ir_node *[]){result.tile, result.first, left.tile, left.first, right.tile, right.first},
               true);
}

static void reverse_product(reverser *r, const ir_node *n) {
    ir_builder *b = r->c.b;
    matrix seed = matrix_in(r, n, PRODUCT_RESULT, true);
    if (!seed.tile) return;
    add_product(b, n, matrix_in(r, n, PRODUCT_LEFT, true), seed,
                transposed(matrix_in(r, n, PRODUCT_RIGHT, false)));
    add_product(b, n, matrix_in(r, n, PRODUCT_RIGHT, true), transposed(matrix_in(r, n, PRODUCT_LEFT, false)),
                seed);
    if (!(n->flags & FLAG_ADDS)) ir_zero_matrix(b, seed.tile, seed.first, seed.extents, seed.strides);
}

// Only a sum has active results. What the elements add to a lane's scalars is such a sum too.
static void reverse_each(reverser *r, const ir_node *n) {
    ir_builder *b = r->c.b;
    adjoint *seeds = NEW_ARRAY(b->arena, adjoint, n->results.count);
    for (int i = 0; i < n->results.count; i++) seeds[i] = adjoint_take(r, n->results.items[i]);
    clone_open_each(&r->c, n);
    versions_of(&r->c)->is_in_each = true;
    contribution_list outer = reverse_block(r, n->body, seeds, n->results.count);
    versions_of(&r->c)->is_in_each = false;
    FOR_EACH(item, outer) ir_yield(b, b->block, item->amount);
    ir_node **sums = ir_close_each(b, &n->details->shape, IR_ADD, n->flags);
    FOR_EACH(item, outer) adjoint_add(r, item->of, *sums++, true);
}

static void reverse_reset(reverser *r, const ir_node *n) {
    ir_node *shadow = shadow_of(r, n->args[0]);
    if (shadow && versions_of(&r->c)->lives.of[n->args[0]->id].first != n)
        ir_copy_elements(r->c.b, shadow, NULL, NULL, NULL);
}

bool reverse_tile_node(reverser *r, const ir_node *n) {
    ir_node *seed;
    switch (n->op) {
    case IR_EACH: reverse_each(r, n); return true;
    case IR_TILE_RESET: reverse_reset(r, n); return true;
    case IR_TILE_COPY: reverse_copy(r, n); return true;
    case IR_PRODUCT: reverse_product(r, n); return true;
    case IR_BARRIER: ir_barrier(r->c.b); return true;
    case IR_ACROSS:
        seed = adjoint_take(r, n).value;
        if (seed) adjoint_add(r, n->args[0], ir_across(r->c.b, IR_ADD, seed), true);
        return true;
    default:
        if (ir_is_in_tile(n)) reverse_access(r, n);
        return ir_is_in_tile(n);
    }
}

// ---- Checkpoints. On a GPU their pages are in each lane's local memory, so large tiles get fewer.

tile_checkpoints begin_tile_checkpoints(reverser *r, const ir_node *loop, int most_slots) {
    enum { FEWEST_SLOTS = 4, LANE_BYTES = 4 << 10, LEAST_BYTES = 128 << 10 };
    cloner *c = &r->c;
    tile_checkpoints saved = {.slot_count = most_slots};
    if (!loop->block->function->summary.uses_block || versions_of(c)->is_in_each) return saved;
    find_written(r, loop, loop, &saved.tiles);
    int64_t size_bytes = 1, budget = max_i64(LEAST_BYTES, (int64_t)LANE_BYTES * c->b->program->block_dim);
    FOR_EACH(tile, saved.tiles)
        size_bytes += tile_page_size(*tile) * (int64_t)tile_element(*tile)->size_bytes;
    saved.slot_count = (int)max_i64(FEWEST_SLOTS, min_i64(most_slots, budget / size_bytes));
    FOR_EACH(tile, saved.tiles) {
        ir_node *before = version_of(c, *tile);
        PUSH(c->b->arena, saved.before_loop, before);
        PUSH(c->b->arena, saved.pages, tile_like(c->b, *tile, saved.slot_count));
        ir_tile_copy(c->b, new_version(c, *tile), before);
    }
    return saved;
}

void save_tiles(reverser *r, const tile_checkpoints *saved, ir_node *slot) {
    for (int i = 0; i < saved->tiles.count; i++)
        ir_copy_elements(r->c.b, saved->pages.items[i], slot, version_of(&r->c, saved->tiles.items[i]), NULL);
}

void restore_tiles(reverser *r, const tile_checkpoints *saved, ir_node *slot) {
    for (int i = 0; i < saved->tiles.count; i++)
        ir_copy_elements(r->c.b, new_version(&r->c, saved->tiles.items[i]), NULL, saved->pages.items[i],
                         slot);
}

void end_tile_checkpoints(reverser *r, const tile_checkpoints *saved) {
    for (int i = 0; i < saved->tiles.count; i++)
        versions_of(&r->c)->current[saved->tiles.items[i]->id] = saved->before_loop.items[i];
}
