// Vector code in which each lane has a world: lanes are neighbours along the first dimension of the launch.
//
// What a simulator reads from its model is then uniform, and so are most branches and loops. The other
// dimensions become loops, in their order, and so do the rows of tiles. Each lane has tiles of its own.
#include "compiler/emit/cpu/cpu.h"
#include "compiler/ir/tiles.h"

void emit_world_loops(emitter *e) {
    int rank = e->program->tid_rank;
    emit_line(e, "i64 world_items = 1;");
    for (int d = 1; d < rank; d++) {
        emit_line(e, "i32 extent%d = ARG(i32, %zu);", d, GRID_FIELD(extent, d));
        emit_line(e, "world_items *= extent%d;", d);
    }
    emit_open(e,
              "for (i32 tid0 = begin / world_items, stop = end / world_items; tid0 < stop; tid0 += LANES)");
    emit_line(e, "vb8 mask0 = LANE_NUMBERS < SPLAT(i32, stop - tid0);");
    emit_line(e, "u32 bits0 = BITS(mask0);");
    emit_slice_copies(e);
    for (int d = 1; d < rank; d++) {
        if (e->facts->descends)
            emit_open(e, "for (i32 tid%d = extent%d - 1; tid%d >= 0; tid%d--)", d, d, d, d);
        else
            emit_open(e, "for (i32 tid%d = 0; tid%d < extent%d; tid%d++)", d, d, d, d);
    }
    emit_lanes_block(e, e->program->main->body);
    for (int d = 0; d < rank; d++) emit_close(e);
}

const char *tile_offset(const emitter *e, const ir_node *n, const char *index) {
    int64_t first = (int64_t)ir_address(n)->details->place.offset_bytes + (int64_t)n->offset_bytes;
    return arena_format(e->arena, "(%s * %u + %d)", index, n->scale, (int)first);
}

// ---- Rows
//
// The elements of a row of an array are adjacent in each world. So a row is *staged*: it is read whole at its
// first element, or written whole at its last. Elements run in any order, so only the element's own accesses
// stand in the way.

static int length_of(const ir_node *each) { return each->details->shape.extents[0]; }

static bool has_rival(const ir_block *block, const ir_node *access) {
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        if (n->op == IR_CALL && n->callee->summary.is_impure) return true;
        bool may_meet = n != access && ir_is_access(n) && !ir_is_in_tile(n) &&
                        (n->memory == access->memory || n->memory == UNKNOWN_MEMORY);
        if (may_meet && (ir_is_write(n) || ir_is_write(access))) return true;
        for (int i = 0; i < ir_block_count(n); i++) {
            if (has_rival(n->blocks[i], access)) return true;
        }
    }
    return false;
}

bool is_staged(const emitter *e, const ir_node *n) {
    enum { SHORTEST_ROW = 4, LONGEST_ROW = 256 };
    if (!cpu_of(e)->across_worlds || !n->block->is_each || (n->op != IR_LOAD && n->op != IR_STORE) ||
        ir_is_in_tile(n))
        return false;
    variation along_row = cpu_of(e)->tile_rows.variations[ir_offset(n)->id];
    int length = length_of(n->block->owner);
    return scalar_bytes(n->type) == 4 && !along_row.varying && along_row.lane_step * (int64_t)n->scale == 4 &&
           length >= SHORTEST_ROW && length <= LONGEST_ROW && !is_uniform(variation_of(e, ir_offset(n))) &&
           !has_rival(n->block, n);
}

bool emit_staged_access(emitter *e, const ir_node *n) {
    if (!is_staged(e, n)) return false;
    int position = n->block->params.items[0]->id, length = length_of(n->block->owner),
        mask = lanes_of(e)->mask;
    lane_places at = places_of(e, n);
    if (n->op == IR_LOAD) {
        need_row_helper(e, "DEFINE_READ_ROWS(4)");
        need_row_helper(e, "DEFINE_READ_LONG_ROWS");
        emit_line(e, "if (v%d == 0) read_long_rows(%s, %s, mask%d, staged%d, %d);", position, at.base,
                  at.bytes, mask, n->id, length);
        emit_line(e, "v%s v%d = (v%s)staged%d[v%d];", type_name(n->type), n->id, type_name(n->type), n->id,
                  position);
        return true;
    }
    need_row_helper(e, "DEFINE_STORE_ROWS(4)");
    need_row_helper(e, "DEFINE_STORE_LONG_ROWS");
    emit_line(e, "staged%d[v%d] = (vf32)%s;", n->id, position, vector_operand(e, ir_written_value(n)));
    emit_line(e, "if (v%d == %d) store_long_rows(%s - %d, %s, bits%d, staged%d, %d);", position, length - 1,
              at.base, 4 * (length - 1), at.bytes, mask, n->id, length);
    return true;
}

void emit_world_row(emitter *e, const ir_node *each) {
    int position = each->body->params.items[0]->id;
    emit_open(e, "/* row */");
    FOR_EACH(n, each->body->nodes) {
        if (is_staged(e, *n)) emit_line(e, "vf32 staged%d[%d];", (*n)->id, length_of(each));
    }
    emit_open(e, "for (i32 v%d = 0; v%d < %d; v%d++)", position, position, length_of(each), position);
    emit_lanes_block(e, each->body);
    emit_close(e);
    emit_close(e);
}
