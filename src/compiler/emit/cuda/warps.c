// Groups of nodes: divisions share a reciprocal, loads from an object take 16 bytes at once, and a warp makes
// its lanes' writes together.
#include "compiler/emit/cuda/cuda.h"
#include "compiler/emit/groups.h"

#include <inttypes.h>

static int emit_divisions(emitter *e, ir_node *const *nodes, int most) {
    const ir_node *divisor = nodes[0]->args[1];
    text list = {.arena = e->arena};
    int count = 0;
    for (; count < min_i64(most, LARGEST_GROUP); count++) {
        const ir_node *n = nodes[count];
        bool follows = false;
        if (n->op == IR_DIV) {
            for (int k = 0; k < count; k++) follows |= n->args[0] == nodes[k];
        }
        if (n->op != IR_DIV || n->args[1] != divisor || follows || in_prologue(e, n)) break;
        text_printf(&list, ", %s", scalar_operand(e, n->args[0]));
    }
    if (count < 2) return 0;
    emit_line(e, "f32 quotients%d[] = {%s};", nodes[0]->id, text_after_comma(&list));
    emit_line(e, "divide_all(quotients%d, %s);", nodes[0]->id, scalar_operand(e, divisor));
    for (int i = 0; i < count; i++) emit_line(e, "f32 v%d = quotients%d[%d];", nodes[i]->id, nodes[0]->id, i);
    cuda_of(e)->shares_divisors = true;
    return count;
}

static int emit_quad(emitter *e, ir_node *const *nodes, int most) {
    const ir_node *first = nodes[0];
    int count = 0;
    while (count < most && nodes[count]->op == IR_LOAD && ir_address(nodes[count]) == ir_address(first) &&
           ir_offset(nodes[count]) == ir_offset(first) && nodes[count]->scale == first->scale &&
           scalar_bytes(nodes[count]->type) == 4 &&
           nodes[count]->offset_bytes / 16 == first->offset_bytes / 16)
        count++;
    if (count < 2) return 0;
    emit_line(e, "quad quad%d = load_quad(AT(char, %s, %s, %u, %" PRId64 "));", first->id,
              scalar_operand(e, ir_address(first)), scalar_operand(e, ir_offset(first)), first->scale,
              (int64_t)(first->offset_bytes & ~(uint64_t)15));
    for (int i = 0; i < count; i++) {
        const char *type = type_name(nodes[i]->type);
        emit_line(e, "%s v%d = BITCAST(%s, u32, quad%d.words[%d]);", type, nodes[i]->id, type, first->id,
                  (int)(nodes[i]->offset_bytes % 16 / 4));
    }
    return count;
}

static int emit_writes(emitter *e, ir_node *const *nodes, int most) {
    enum { MOST_BYTES = 64, MOST_PLAIN_BYTES = 16 }; // the cache joins stores that are this close
    const ir_node *first = nodes[0];
    int size = (int)scalar_bytes(first->type);
    if (size < 4 || ir_offset(first)->type != WEFT_INT32) return 0;
    bool adds = first->op == IR_ATOMIC_ADD && !e->uses[first->id];
    bool exchanges = first->op == IR_ATOMIC_EXCH && scalar_is_float(first->type) &&
                     e->facts->memories[first->memory].exclusive;
    if (!adds && !exchanges && first->op != IR_STORE) return 0;
    access_group group = find_group(e, nodes, most, MOST_BYTES);
    bool merges = adds && !e->variations[ir_offset(first)->id].lane_step;
    int most_plain_bytes = exchanges ? size : MOST_PLAIN_BYTES;
    if (adds ? group.count == 1 && !merges : group.count * size <= most_plain_bytes) return 0;

    ir_list others = nodes_beside(e, &group, nodes);
    emit_scalar_nodes(e, others.items, others.count);
    const char *type = type_name(first->type);
    text list = {.arena = e->arena};
    for (int i = 0; i < group.count; i++) {
        const ir_node *n = group.members[i];
        if (exchanges) emit_line(e, "%s v%d = *%s;", type, n->id, scalar_address(e, n));
        text_printf(&list, ", BITCAST(%s, %s, %s)", type, type_name(n->type),
                    scalar_operand(e, ir_written_value(n)));
    }
    emit_line(e, "put_group<%d, %d, %u>(%s + %" PRId64 ", %s, group<%s, %d>{%s});", adds, merges,
              first->scale, scalar_operand(e, ir_address(first)), (int64_t)group.members[0]->offset_bytes,
              scalar_operand(e, ir_offset(first)), type, group.count, text_after_comma(&list));
    cuda_of(e)->staged_bytes = (int)max_i64(cuda_of(e)->staged_bytes, (int64_t)(group.count | 1) * size);
    cuda_of(e)->group_count++;
    return group.span;
}

int emit_cuda_group(emitter *e, ir_node *const *nodes, int count) {
    const ir_node *n = nodes[0];
    if (in_prologue(e, n)) return 0;
    if (n->op == IR_DIV && n->type == WEFT_FLOAT32 && !e->options.fast_math)
        return emit_divisions(e, nodes, count);
    if (n->op == IR_LOAD && e->loads_constant && ir_is_in_object(n) && n->scale % 16 == 0)
        return emit_quad(e, nodes, count);
    if (ir_is_write(n) && n->memory != UNKNOWN_MEMORY && !e->program->block_dim && !goes_to_cells(e, n))
        return emit_writes(e, nodes, count);
    return 0;
}
