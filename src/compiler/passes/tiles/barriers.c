// Puts a barrier before each statement that could otherwise meet what another lane did since the last one.
//
//     each [64] (%k) { store %1[%k], x }    =>    each [64] (%k) { store %1[%k], x }
//     %2 = load %1[3]                             barrier
//                                                 %2 = load %1[3]
//
// A statement is a node that all lanes reach together, with all that is in it. Collective work also orders
// the accesses to arrays around it, as programs that are written for a barrier after each tile operation
// expect.
#include "compiler/passes/tiles/passes.h"

// How a tile is touched.
enum { OWN_READ = 1, OWN_WRITE = 2, READ = 4, WRITE = 8, ATOMIC_SUM = 16 };

typedef struct touch {
    const ir_node *tile;
    unsigned ways;
} touch;

typedef struct touches {
    LIST(touch) tiles;
    bool arrays; // those in which lanes could meet
    bool arrays_in_each;
} touches;

typedef struct planner {
    arena *arena;
    const ir_program *program;
    bool *is_contested; // for each memory
    bool any_is_written;
    int *uses;
    bool *has_barrier; // by id, in front of the node
} planner;

static void add_touch(const planner *p, touches *set, const ir_node *tile, unsigned ways) {
    FOR_EACH(known, set->tiles) {
        if (known->tile != tile) continue;
        known->ways |= ways;
        return;
    }
    PUSH(p->arena, set->tiles, ((touch){tile, ways}));
}

static void add_all(const planner *p, touches *set, const touches *more) {
    FOR_EACH(t, more->tiles) add_touch(p, set, t->tile, t->ways);
    set->arrays |= more->arrays;
    set->arrays_in_each |= more->arrays_in_each;
}

static unsigned way_of(const planner *p, tile_use use) {
    const ir_node *n = use.node;
    if (is_own_element(p->program, n, &(const struct index_form *){NULL}))
        return use.writes ? OWN_WRITE : OWN_READ;
    if (n->op == IR_ATOMIC_ADD && !p->uses[n->id]) return ATOMIC_SUM;
    return use.writes ? WRITE : READ;
}

static bool touches_contested(const planner *p, const ir_node *n) {
    if (n->op == IR_CALL) return n->callee->summary.is_impure && p->any_is_written;
    if (!ir_is_access(n) || ir_is_internal(n)) return false;
    return n->memory == UNKNOWN_MEMORY ? p->any_is_written : p->is_contested[n->memory];
}

static void gather(const planner *p, const ir_node *n, touches *out) {
    bool touches_operands = n->op != IR_TILE_RESET && !ir_is_exposure(n);
    if (touches_operands) {
        for (int i = 0; i < n->arg_count; i++) {
            tile_use use;
            const ir_node *tile = tile_in_operand(n, i, &use);
            if (tile && !tile->details->place.is_private) add_touch(p, out, tile, way_of(p, use));
        }
    }
    if (touches_contested(p, n)) {
        out->arrays = true;
        out->arrays_in_each |= enclosing_each(n) != NULL;
    }
    for (int i = 0; i < ir_block_count(n); i++) {
        FOR_EACH(inner, n->blocks[i]->nodes) gather(p, *inner, out);
    }
}

static bool overlap(const planner *p, const ir_node *x, const ir_node *y) {
    int64_t start = x->details->place.offset_bytes, other = y->details->place.offset_bytes;
    return start < other + tile_bytes(p->program, y, y->details->place) &&
           other < start + tile_bytes(p->program, x, x->details->place);
}

static bool ways_conflict(unsigned x, unsigned y, bool is_same_tile) {
    unsigned all = x | y;
    if (!(all & (OWN_WRITE | WRITE | ATOMIC_SUM))) return false;
    return !is_same_tile || (all != ATOMIC_SUM && (all & (READ | WRITE | ATOMIC_SUM)));
}

static bool conflicts(const planner *p, const touches *earlier, const touches *now,
                      const ir_node *statement) {
    bool is_tile_operation = statement->op == IR_EACH || statement->op == IR_PRODUCT;
    if ((earlier->arrays && is_tile_operation) || (earlier->arrays_in_each && now->arrays)) return true;
    FOR_EACH(x, earlier->tiles) {
        FOR_EACH(y, now->tiles) {
            if (overlap(p, x->tile, y->tile) && ways_conflict(x->ways, y->ways, x->tile == y->tile))
                return true;
        }
    }
    return false;
}

// `pending` is what lanes may have done since the last barrier.
static void plan_block(const planner *p, const ir_block *block, touches *pending) {
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        bool has_statements = n->op != IR_EACH && ir_block_count(n) && ir_has_collective(n);
        touches now = {0};
        if (has_statements) add_all(p, &now, pending);
        if (has_statements && n->op == IR_LOOP) {
            plan_block(p, n->body, pending);
            add_all(p, pending, &now);
            plan_block(p, n->body, pending);
            continue;
        }
        if (has_statements) {
            plan_block(p, n->then_block, pending);
            plan_block(p, n->else_block, &now);
        } else {
            gather(p, n, &now);
            p->has_barrier[n->id] |= conflicts(p, pending, &now, n);
            if (p->has_barrier[n->id] || n->op == IR_BARRIER || n->op == IR_ACROSS) *pending = (touches){0};
        }
        add_all(p, pending, &now);
    }
}

// Lanes can meet in a memory that is read and written, or is stored by several statements.
static void find_contested(planner *p, const kernel_facts *facts, bool may_overlap) {
    const ir_node **first_writers = NEW_ARRAY(p->arena, const ir_node *, facts->memory_count);
    ir_list nodes = ir_flatten_program(p->arena, p->program);
    p->any_is_written = facts->writes_unknown || p->program->main->summary.written_slots;
    FOR_EACH(item, nodes) {
        const ir_node *n = *item;
        if (!ir_is_access(n) || n->memory == UNKNOWN_MEMORY) continue;
        const memory_facts *memory = &facts->memories[n->memory];
        const ir_node *statement = enclosing_each(n) ? enclosing_each(n) : n;
        if (ir_is_write(n) && !first_writers[n->memory]) first_writers[n->memory] = statement;
        bool is_written_again = ir_is_write(n) && !memory->only_sums &&
                                (first_writers[n->memory] != statement || ir_outermost_loop(statement));
        p->is_contested[n->memory] |= is_written_again || (ir_is_write(n) && memory->read) ||
                                      ((may_overlap || facts->writes_unknown) && p->any_is_written);
    }
}

static bool add_barrier(cloner *c, const ir_node *n) {
    const planner *p = c->pass->user;
    if (n->block->function == p->program->main && p->has_barrier[n->id]) ir_barrier(c->b);
    return false;
}

ir_program *pass_place_barriers(arena *a, const ir_program *program, const kernel_facts *facts,
                                bool may_overlap) {
    planner p = {.arena = a,
                 .program = program,
                 .is_contested = NEW_ARRAY(a, bool, facts->memory_count),
                 .uses = ir_count_uses(a, program->main),
                 .has_barrier = NEW_ARRAY(a, bool, program->main->node_count)};
    find_contested(&p, facts, may_overlap);
    plan_block(&p, program->main->body, &(touches){0});
    ir_pass pass = {.rewrite = add_barrier, .user = &p};
    // A barrier in front of a dead node is still needed.
    ir_pass_begin(&pass, a, program);
    bool *all = NEW_ARRAY(a, bool, program->main->node_count);
    pass.liveness[program->main->id] = memset(all, true, (size_t)program->main->node_count);
    ir_function *kernel = ir_pass_function(&pass, program->main);
    pass.program->main = kernel;
    return pass.program;
}
