#include "compiler/emit/groups.h"

static bool is_alike(const emitter *e, const ir_node *first, const ir_node *n) {
    return n->op == first->op && ir_address(n) == ir_address(first) && ir_offset(n) == ir_offset(first) &&
           n->scale == first->scale && n->type != WEFT_BOOL && !e->uses[n->id] == !e->uses[first->id] &&
           (ir_is_atomic(n) ? n->type == first->type : scalar_bytes(n->type) == scalar_bytes(first->type));
}

// Writes that nothing depends on can wait for what computes the later ones. Only in the general variant can
// two memories overlap.
static bool may_pass(const emitter *e, const ir_node *first, const ir_node *n) {
    if (ir_is_const(n) || in_prologue(e, n)) return true;
    if (e->uses[first->id]) return false;
    return ir_is_pure(n) || (n->op == IR_LOAD && n->memory != UNKNOWN_MEMORY && n->memory != first->memory &&
                             !e->options.general);
}

access_group find_group(const emitter *e, ir_node *const *nodes, int count, int most_bytes) {
    enum { FARTHEST = 256 };
    const ir_node *first = nodes[0], *found[LARGEST_GROUP];
    int64_t size = (int64_t)scalar_bytes(first->type), least = (int64_t)first->offset_bytes, most = least;
    access_group group = {0};
    for (int i = 0, found_count = 0; i < min_i64(count, FARTHEST) && found_count < LARGEST_GROUP; i++) {
        const ir_node *n = nodes[i];
        if (!is_alike(e, first, n)) {
            if (may_pass(e, first, n)) continue;
            break;
        }
        bool is_repeat = false;
        for (int k = 0; k < found_count; k++) is_repeat |= found[k]->offset_bytes == n->offset_bytes;
        least = min_i64(least, (int64_t)n->offset_bytes), most = max_i64(most, (int64_t)n->offset_bytes);
        if (is_repeat || (most - least) % size || most - least + size > most_bytes) break;
        found[found_count++] = n;
        if (most - least + size != found_count * size) continue;
        group.count = found_count, group.span = i + 1;
        for (int k = 0; k < found_count; k++)
            group.members[((int64_t)found[k]->offset_bytes - least) / size] = found[k];
    }
    return group;
}

ir_list nodes_beside(const emitter *e, const access_group *group, ir_node *const *nodes) {
    ir_list others = {0};
    for (int i = 0; i < group->span; i++) {
        if (!is_alike(e, nodes[0], nodes[i])) PUSH(e->arena, others, nodes[i]);
    }
    return others;
}
