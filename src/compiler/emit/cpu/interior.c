// The interior of a row: a second copy of a short kernel, for the trips on which every lane is active, and no
// index is clamped, wrapped or found to be at an edge.
//
// An integer or bool that is made from the thread index and invariants alone may be uniform or affine in the
// interior; both count as *affine* here. Where such a value meets a bound, we guess which side the interior
// is on, and work out on entry for how many items that holds. A wrong guess only leaves the work to the
// masked copy.
#include "compiler/emit/cpu/cpu.h"

// What a rising index keeps to: at most the bound, at least the bound, or between two multiples of it.
typedef enum relation { STAYS_BELOW, STAYS_ABOVE, STAYS_IN_PERIOD } relation;

typedef struct assumption {
    const ir_node *index, *bound;
    relation relation;
    bool is_strict;
} assumption;

typedef struct interior {
    bool *is_affine;
    variation *variations;    // of the affine values
    const char **expressions; // of those that an assumption settles
    LIST(assumption) assumptions;
    ir_list nodes;
} interior;

// ---- Finding

static bool is_uniform_in(const interior *in, const ir_node *n) { return is_uniform(in->variations[n->id]); }

// 1 if a bound looks like the end of a row, -1 if like its start, and 0 if like neither.
static int side_of(const emitter *e, ir_node *bound) {
    enum { WIDEST_MARGIN = 8 };
    ir_node *base;
    int64_t offset = ir_split_constant(bound, &base);
    if (!base) return offset > WIDEST_MARGIN ? 1 : -1;
    return offset < 0 || (base->op == IR_CAST && ir_is_extent(e->program, base->args[0]));
}

// The value of an operation between a rising index and a bound, or NULL. `position` is that of the index.
static const char *settle(const emitter *e, interior *in, const ir_node *n, int position) {
    enum { SHORTEST_PERIOD = 32 };
    ir_node *index = n->args[position], *bound = n->args[!position];
    if (n->op == IR_MIN || n->op == IR_MAX) {
        PUSH(e->arena, in->assumptions,
             ((assumption){index, bound, n->op == IR_MIN ? STAYS_BELOW : STAYS_ABOVE}));
        return scalar_operand(e, index);
    }
    if (n->op == IR_DIV || n->op == IR_REM) {
        if (position || (ir_is_const(bound) && bound->integer < SHORTEST_PERIOD)) return NULL;
        PUSH(e->arena, in->assumptions, ((assumption){index, bound, STAYS_IN_PERIOD}));
        return scalar_expression(e, n);
    }
    int side = ir_class_of(n) == CLASS_COMPARE ? side_of(e, bound) : 0;
    if (!side) return NULL;
    bool is_less = (side > 0) == !position; // the first operand
    bool is_strict = n->op == IR_LT ? is_less : n->op != IR_LE || !is_less;
    PUSH(e->arena, in->assumptions,
         ((assumption){index, bound, side > 0 ? STAYS_BELOW : STAYS_ABOVE, is_strict}));
    return n->op == IR_NE || (n->op != IR_EQ && is_less) ? "1" : "0";
}

static void find_affine(const emitter *e, interior *in, const ir_node *n) {
    bool is_affine = ir_is_pure(n) && !scalar_is_float(n->type) && n->op != IR_OBJECT && n->op != IR_FIELD &&
                     n->op != IR_PREFETCH;
    for (int i = 0; i < n->arg_count; i++) is_affine &= in->is_affine[n->args[i]->id];
    if (!is_affine && !in_prologue(e, n)) return;
    variation *v = &in->variations[n->id];
    *v = variation_of_operation(e->program, in->variations, n);
    for (int i = 0; v->varying && n->arg_count == 2 && i < 2; i++) {
        if (in->variations[n->args[i]->id].lane_step != 1 || !is_uniform_in(in, n->args[!i])) continue;
        in->expressions[n->id] = settle(e, in, n, i);
        v->varying = !in->expressions[n->id];
        v->lane_step = !v->varying && n->type != WEFT_BOOL && n->op != IR_DIV;
    }
    in->is_affine[n->id] = !v->varying;
}

// Whether an offset is a rising index times a stride that only the launch knows, plus what is alike in all
// lanes.
static bool is_strided(const interior *in, const ir_node *offset) {
    if (offset->op != IR_ADD && offset->op != IR_MUL) return false;
    int side = in->is_affine[offset->args[0]->id] && is_uniform_in(in, offset->args[0]);
    const ir_node *moving = offset->args[side], *other = offset->args[!side];
    if (!in->is_affine[other->id] || !is_uniform_in(in, other)) return false;
    return offset->op == IR_ADD ? is_strided(in, moving)
                                : in->is_affine[moving->id] && !is_uniform_in(in, moving);
}

// In a long kernel, masks and tests are a small part of the work, and a copy a large part of the build.
static bool is_worth_a_copy(const emitter *e, const interior *in) {
    enum { MOST_COST = 80 };
    int cost = 0;
    bool has_even_access = false;
    FOR_EACH(item, in->nodes) {
        const ir_node *n = *item;
        cost += in->is_affine[n->id] || n->invariant || ir_is_seldom_run(n->block) ? 0 : ir_ops[n->op].cost;
        if (n->op == IR_PRINT || (n->op == IR_CALL && n->callee->summary.is_impure)) return false;
        has_even_access |=
            ir_is_access(n) && (in->variations[ir_offset(n)->id].lane_step || is_strided(in, ir_offset(n)));
    }
    return cost <= MOST_COST && has_even_access && !e->facts->has_loops && !e->parts;
}

// ---- Emitting

static bool is_hoisted(const emitter *e, const interior *in, const ir_node *n) {
    return in->is_affine[n->id] && !in_prologue(e, n) && !ir_is_const(n);
}

static bool has_affine_address(const interior *in, const ir_node *n) {
    return ir_is_access(n) && n->op != IR_SUM && in->is_affine[ir_address(n)->id] &&
           in->is_affine[ir_offset(n)->id];
}

const char *interior_address(const emitter *e, const ir_node *n) {
    if (!lanes_of(e)->interior || !has_affine_address(lanes_of(e)->interior, n)) return NULL;
    return arena_format(e->arena, "((%s *)(start%d + item * %lld))", type_name(n->type), n->id,
                        (long long)e->variations[ir_offset(n)->id].lane_step * n->scale);
}

static void emit_affine(emitter *e, const interior *in, const ir_node *n) {
    if (in->expressions[n->id])
        emit_line(e, "%s v%d = %s;", type_name(n->type), n->id, in->expressions[n->id]);
    else
        emit_scalar_node(e, n);
    if (e->variations[n->id].lane_step) emit_line(e, "i32 first%d = v%d;", n->id, n->id);
}

bool emit_affine_node(emitter *e, const ir_node *n) {
    if (!lanes_of(e)->interior || !is_hoisted(e, lanes_of(e)->interior, n)) return false;
    int32_t step = e->variations[n->id].lane_step;
    if (step) emit_line(e, "i32 v%d = first%d + (i32)item * %d;", n->id, n->id, step);
    return true;
}

// No index may overflow either.
static void emit_room(emitter *e, const assumption *a) {
    const char *index = scalar_operand(e, a->index), *bound = scalar_operand(e, a->bound);
    if (a->relation == STAYS_BELOW) {
        emit_line(e, "room = LESSER(room, (i64)%s - %s + %d);", bound, index, !a->is_strict);
        return;
    }
    if (a->relation == STAYS_ABOVE)
        emit_line(e, "if (%s %s %s) room = 0;", index, a->is_strict ? "<=" : "<", bound);
    else
        emit_line(e, "room = %s < 0 || %s <= 0 ? 0 : LESSER(room, %s - %s %% %s);", index, bound, bound,
                  index, bound);
    emit_line(e, "room = LESSER(room, 0x80000000ll - %s);", index);
}

// The estimate was made before addresses were lowered, so it may count less than this.
static uint32_t affine_cost(const emitter *e, const interior *in) {
    uint32_t cost = 0;
    FOR_EACH(n, in->nodes) cost += is_hoisted(e, in, *n) ? (uint32_t)ir_ops[(*n)->op].cost : 0;
    return (uint32_t)min_i64(cost, e->facts->cost / 2);
}

void emit_interior(emitter *e, const char *tid) {
    lane_state *lanes = lanes_of(e);
    const ir_function *main = e->program->main;
    interior in = {.is_affine = NEW_ARRAY(e->arena, bool, main->node_count),
                   .variations = NEW_ARRAY(e->arena, variation, main->node_count),
                   .expressions = NEW_ARRAY(e->arena, const char *, main->node_count),
                   .nodes = ir_flatten(e->arena, main)};
    FOR_EACH(n, in.nodes) find_affine(e, &in, *n);
    if (!is_worth_a_copy(e, &in)) return;

    e->facts->cost -= affine_cost(e, &in);
    const variation *masked = e->variations;
    e->variations = analyze_variation_given(e->arena, e->program, in.is_affine, in.variations);
    emit_open(e, "/* interior */");
    FOR_EACH(item, in.nodes) {
        const ir_node *n = *item;
        if (is_hoisted(e, &in, n)) emit_affine(e, &in, n);
        if (has_affine_address(&in, n))
            emit_line(e, "char *start%d = (char *)%s;", n->id, scalar_address(e, n));
    }
    size_t size_bytes = (size_t)(e->options.target->vector_bytes / lanes->count);
    if (!e->options.target->has_neon)
        emit_line(e, "u64 stream_bits = STREAM_BITS(%zu, ARG(i64, %zu));", size_bytes,
                  offsetof(launch_grid, total));
    emit_line(e, "i64 room = stop - %s;", tid);
    FOR_EACH(a, in.assumptions) emit_room(e, a);
    emit_line(e, "i64 item = 0;");
    emit_open(e, "for (; item <= room - LANES; item += LANES)");
    emit_line(e, "const vb8 mask0 = SPLAT(i32, -1);");
    emit_line(e, "enum { bits0 = (1 << LANES) - 1 };");
    lanes->interior = &in;
    lanes->is_full = true;
    emit_lanes_block(e, main->body);
    lanes->interior = NULL;
    lanes->is_full = false;
    emit_close(e);
    emit_line(e, "if ((%s += item) >= stop) break;", tid);
    emit_close(e);
    e->variations = masked;
}
