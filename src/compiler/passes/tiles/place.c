// Decides where each tile is kept. On a GPU, one whose elements are touched only by their own lanes stays in
// those lanes' variables. Any other gets the first gap in shared memory that is free for all of its life.
//
//     %1 = tile [64 of float32]                             private to the lanes
//     each [64] (%k) { store %1[%k], x }
//     %2 = tile [64 of float32]                             in shared memory, at offset 0
//     each [64] (%k) { store %2[%k], (load %1[%k]) }
//     %3 = load %2[3]
#include "compiler/ir/dependence.h"
#include "compiler/passes/tiles/passes.h"

#include <inttypes.h>

enum { ALIGNMENT = 32 };

typedef struct placed_tile {
    const ir_node *tile;
    int start, end;
    int64_t offset_bytes, size_bytes;
} placed_tile;
typedef LIST(placed_tile) placed_list;

// What a block may have, less what `across` needs.
static int64_t most_bytes(const code_target *target) {
    enum { RESERVED_BYTES = 256, CPU_BYTES = 64 << 20 };
    return target->block_memory_bytes ? target->block_memory_bytes - RESERVED_BYTES : CPU_BYTES;
}

// A run-time index into variables would make them slower than shared memory. Pages are too large for that.
// A GPU has no atomic operations on a lane's own memory.
static bool can_be_private(const ir_program *program, const ir_node *tile, const tile_life *life) {
    enum { MOST_LANE_BYTES = 64 << 10 };
    FOR_EACH(use, life->uses) {
        const index_form *rest;
        if (use->node->op == IR_TILE_RESET) continue;
        if (ir_is_atomic(use->node) || !is_own_element(program, use->node, &rest) ||
            (rest->count && tile->details->page_count == 1))
            return false;
    }
    int64_t count = (int64_t)tile_page_stride(program, tile) / program->block_dim * tile->details->page_count;
    return count * (int64_t)tile_element(tile)->size_bytes <= MOST_LANE_BYTES;
}

// The length of the rows in which a product finds the matrix, if none of its own runs on into the next; or 0.
static int32_t row_length_in(const ir_node *product, int matrix) {
    const int32_t *extents = product->details->shape.extents, *strides = product->details->strides[matrix];
    int32_t sizes[2] = {extents[matrix == PRODUCT_RIGHT ? 2 : 0], extents[matrix == PRODUCT_LEFT ? 2 : 1]};
    const ir_node *first = product->args[start_operand(matrix)];
    int along = strides[1] == 1;
    int32_t length = strides[!along];
    bool fits = strides[along] == 1 && length > 1 && ir_is_const(first) &&
                first->integer % length + sizes[along] <= length;
    return fits ? length : 0;
}

// A product reads down columns, which would all lie in a few banks of shared memory.
static tile_place padded_place(const ir_node *tile, const tile_life *life) {
    enum { PADDING_BYTES = 16 };
    int32_t length = 0, element_bytes = (int32_t)tile_element(tile)->size_bytes;
    FOR_EACH(use, life->uses) {
        if (use->node->op == IR_NATIVE) return (tile_place){0};
        if (use->node->op == IR_PRODUCT) {
            for (int m = 0; m < PRODUCT_MATRICES; m++) {
                if (use->node->args[tile_operand(m)] != tile) continue;
                int32_t found = row_length_in(use->node, m);
                if (!found || (length && found != length)) return (tile_place){0};
                length = found;
            }
        }
    }
    if (!length || length * element_bytes % (2 * PADDING_BYTES)) return (tile_place){0};
    return (tile_place){.row_length = length, .padding = PADDING_BYTES / element_bytes};
}

int64_t tile_bytes(const ir_program *program, const ir_node *tile, tile_place place) {
    int64_t count =
        (int64_t)(tile->details->page_count - 1) * tile_page_stride(program, tile) + tile_page_size(tile);
    if (place.padding) count += count / place.row_length * place.padding;
    return (int64_t)round_up((size_t)count * tile_element(tile)->size_bytes, ALIGNMENT);
}

// `live` is in the order of the offsets. Returns the end of the new tile.
static int64_t fit(arena *a, placed_list *live, placed_tile *added) {
    int kept = 0, at = 0;
    FOR_EACH(other, *live) {
        if (other->end >= added->start) live->items[kept++] = *other;
    }
    live->count = kept;
    for (; at < live->count && live->items[at].offset_bytes < added->offset_bytes + added->size_bytes; at++)
        added->offset_bytes = live->items[at].offset_bytes + live->items[at].size_bytes;
    PUSH(a, *live, *added);
    memmove(live->items + at + 1, live->items + at, (size_t)(live->count - 1 - at) * sizeof *added);
    live->items[at] = *added;
    return added->offset_bytes + added->size_bytes;
}

static int by_start(const void *x, const void *y) {
    const placed_tile *p = x, *q = y;
    return p->start != q->start ? p->start - q->start : p->tile->id - q->tile->id;
}

static int by_size(const void *x, const void *y) {
    const placed_tile *p = x, *q = y;
    if (p->size_bytes == q->size_bytes) return by_start(x, y);
    return p->size_bytes < q->size_bytes ? 1 : -1;
}

static _Noreturn void fail_too_large(arena *a, placed_list *live, int64_t needed, const code_target *target) {
    enum { MOST_NAMED = 5 };
    qsort(live->items, (size_t)live->count, sizeof *live->items, by_size);
    text list = {.arena = a};
    for (const placed_tile *p = live->items; p < live->items + min_i64(live->count, MOST_NAMED); p++) {
        const ir_shape *shape = &p->tile->details->shape;
        text_printf(&list, "\n  %" PRId64 " bytes for ", p->size_bytes);
        for (int d = 0; d < shape->ndim; d++) text_printf(&list, d ? " x %d" : "%d", shape->extents[d]);
        text_printf(&list, " of %s", tile_element(p->tile)->name);
        if (p->tile->where.source)
            text_printf(&list, " at %s:%d", p->tile->where.source->name, span_line(p->tile->where));
    }
    span_throw(a, live->items->tile->where, WEFT_COMPILE_ERROR,
               "the tiles need at least %" PRId64
               " bytes of shared memory at once, but a block on %s has %" PRId64 "; the largest are:%s",
               needed, target->is_gpu ? target->name : "the CPU", most_bytes(target), list.chars);
}

// Returns the bytes that they need, or 0 if that is too much and they are padded.
static int64_t arrange(arena *a, const ir_program *program, const tile_lives *lives,
                       const code_target *target, bool pads, tile_place *places) {
    placed_list shared = {0}, live = {0};
    int64_t first_bytes = target->is_gpu ? program->snippet_bytes : 0;
    if (first_bytes > most_bytes(target)) {
        arena_throw(a, FAIL(WEFT_COMPILE_ERROR,
                            "the tiles with shared storage give snippets %" PRId64
                            " bytes of shared memory, but a block on %s has %" PRId64,
                            first_bytes, target->name, most_bytes(target)));
    }
    FOR_EACH(item, lives->tiles) {
        const ir_node *tile = *item;
        const tile_life *life = &lives->of[tile->id];
        tile_place *place = &places[tile->id];
        *place = pads ? padded_place(tile, life) : (tile_place){0};
        place->is_private = target->is_gpu && can_be_private(program, tile, life);
        placed_tile entry = {tile, lives->start[life->first->id], lives->end[life->last->id],
                             .offset_bytes = first_bytes, .size_bytes = tile_bytes(program, tile, *place)};
        if (!place->is_private) PUSH(a, shared, entry);
    }
    if (shared.count) qsort(shared.items, (size_t)shared.count, sizeof *shared.items, by_start);
    int64_t total = max_i64(first_bytes, ALIGNMENT);
    FOR_EACH(entry, shared) {
        total = max_i64(total, fit(a, &live, entry));
        if (total > most_bytes(target) && pads) return 0;
        if (total > most_bytes(target)) fail_too_large(a, &live, total, target);
        places[entry->tile->id].offset_bytes = (uint32_t)entry->offset_bytes;
    }
    return total;
}

static bool place_tile(cloner *c, const ir_node *n) {
    if (n->op != IR_TILE) return false;
    tile_details details = *n->details;
    details.place = ((const tile_place *)c->pass->user)[n->id];
    c->map[n->id] = ir_make(c->b, &(ir_node){.op = IR_TILE, .type = n->type, .details = &details}, NULL);
    return true;
}

ir_program *pass_place_tiles(arena *a, const ir_program *program, const code_target *target,
                             kernel_facts *facts) {
    tile_lives lives = find_tile_lives(a, program->main);
    tile_place *places = NEW_ARRAY(a, tile_place, program->main->node_count);
    int64_t total = target->is_gpu ? arrange(a, program, &lives, target, true, places) : 0;
    facts->tile_bytes = (uint32_t)(total ? total : arrange(a, program, &lives, target, false, places));
    return ir_pass_run(&(ir_pass){.rewrite = place_tile, .user = places}, a, program);
}
