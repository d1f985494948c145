// Runs: nodes that work on the components of one value, and are cheaper together.
#include "compiler/emit/emitter.h"

#include <inttypes.h>

// ---- Finding

static bool is_alike(const emitter *e, const ir_node *first, const ir_node *n) {
    return n->op == first->op && n->args[0] == first->args[0] && n->args[1] == first->args[1] &&
           n->scale == first->scale && n->type != WEFT_BOOL && !e->uses[n->id] == !e->uses[first->id] &&
           (ir_is_atomic(n) ? n->type == first->type : scalar_bytes(n->type) == scalar_bytes(first->type));
}

// Writes that nothing depends on can wait for what computes the later ones.
static bool may_pass(const emitter *e, const ir_node *first, const ir_node *n) {
    if (ir_is_const(n) || in_prologue(e, n)) return true;
    if (e->uses[first->id]) return false;
    return ir_is_pure(n) ||
           (n->op == IR_LOAD && n->memory != UNKNOWN_MEMORY && n->memory != first->memory && !e->general);
}

access_run find_run(const emitter *e, ir_node *const *nodes, int count, int most_bytes) {
    enum { FARTHEST = 256 };
    const ir_node *first = nodes[0], *found[LONGEST_RUN];
    int64_t size = (int64_t)scalar_bytes(first->type), least = (int64_t)first->imm, most = least;
    access_run run = {0};
    for (int i = 0, found_count = 0; i < min_i64(count, FARTHEST) && found_count < LONGEST_RUN; i++) {
        const ir_node *n = nodes[i];
        if (!is_alike(e, first, n)) {
            if (may_pass(e, first, n)) continue;
            break;
        }
        bool is_repeat = false;
        for (int k = 0; k < found_count; k++) is_repeat |= found[k]->imm == n->imm;
        least = min_i64(least, (int64_t)n->imm), most = max_i64(most, (int64_t)n->imm);
        if (is_repeat || (most - least) % size || most - least + size > most_bytes) break;
        found[found_count++] = n;
        if (most - least + size != found_count * size) continue;
        run.count = found_count, run.span = i + 1;
        for (int k = 0; k < found_count; k++) run.members[((int64_t)found[k]->imm - least) / size] = found[k];
    }
    return run;
}

ir_list nodes_beside(const emitter *e, const access_run *run, ir_node *const *nodes) {
    ir_list others = {0};
    for (int i = 0; i < run->span; i++) {
        if (!is_alike(e, nodes[0], nodes[i])) PUSH(e->arena, others, nodes[i]);
    }
    return others;
}

// ---- On a GPU

static int emit_divisions(emitter *e, ir_node *const *nodes, int most) {
    const ir_node *divisor = nodes[0]->args[1];
    text list = {.arena = e->arena};
    int count = 0;
    for (; count < min_i64(most, LONGEST_RUN); count++) {
        const ir_node *n = nodes[count];
        bool follows = false;
        for (int k = 0; n->op == IR_DIV && k < count; k++) follows |= n->args[0] == nodes[k];
        if (n->op != IR_DIV || n->args[1] != divisor || follows || in_prologue(e, n)) break;
        text_printf(&list, ", %s", scalar_operand(e, n->args[0]));
    }
    if (count < 2) return 0;
    emit_line(e, "f32 quotients%d[] = {%s};", nodes[0]->id, text_after_comma(&list));
    emit_line(e, "divide_all(quotients%d, %s);", nodes[0]->id, scalar_operand(e, divisor));
    for (int i = 0; i < count; i++) emit_line(e, "f32 v%d = quotients%d[%d];", nodes[i]->id, nodes[0]->id, i);
    e->shares_divisors = true;
    return count;
}

static int emit_writes(emitter *e, ir_node *const *nodes, int most) {
    enum { MOST_BYTES = 64, MOST_PLAIN_BYTES = 16 }; // the cache joins stores that are this close
    const ir_node *first = nodes[0];
    int size = (int)scalar_bytes(first->type);
    if (size < 4 || first->args[1]->type != WEFT_INT32) return 0;
    bool adds = first->op == IR_ATOMIC_ADD && !e->uses[first->id];
    bool exchanges = first->op == IR_ATOMIC_EXCH && scalar_is_float(first->type) &&
                     e->facts->memories[first->memory].exclusive;
    if (!adds && !exchanges && first->op != IR_STORE) return 0;
    access_run run = find_run(e, nodes, most, MOST_BYTES);
    bool merges = adds && !e->variations[first->args[1]->id].lane_step;
    if (adds ? run.count == 1 && !merges : run.count * size <= (exchanges ? size : MOST_PLAIN_BYTES))
        return 0;

    ir_list others = nodes_beside(e, &run, nodes);
    emit_scalar_nodes(e, others.items, others.count);
    const char *type = type_name(first->type);
    text list = {.arena = e->arena};
    for (int i = 0; i < run.count; i++) {
        const ir_node *n = run.members[i];
        if (exchanges) emit_line(e, "%s v%d = *%s;", type, n->id, scalar_address(e, n));
        text_printf(&list, ", BITCAST(%s, %s, %s)", type, type_name(n->type), scalar_operand(e, n->args[2]));
    }
    emit_line(e, "put_run<%d, %d, %u>(%s + %" PRId64 ", %s, run<%s, %d>{%s});", adds, merges, first->scale,
              scalar_operand(e, first->args[0]), (int64_t)run.members[0]->imm,
              scalar_operand(e, first->args[1]), type, run.count, text_after_comma(&list));
    e->staged_bytes = (int)max_i64(e->staged_bytes, (int64_t)(run.count | 1) * size);
    e->run_count++;
    return run.span;
}

int emit_cuda_run(emitter *e, ir_node *const *nodes, int count) {
    const ir_node *n = nodes[0];
    if (e->target || e->parts || in_prologue(e, n)) return 0;
    if (n->op == IR_DIV && n->type == WEFT_FLOAT32 && !e->fast_math) return emit_divisions(e, nodes, count);
    return ir_is_write(n) && n->memory != UNKNOWN_MEMORY ? emit_writes(e, nodes, count) : 0;
}
