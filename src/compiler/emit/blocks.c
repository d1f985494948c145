// Tiles, barriers and rows of elements, on both targets.
#include "compiler/emit/lanes.h"

const char *tile_pointer(const emitter *e, const ir_node *tile) {
    const tile_place *place = &tile->details->place;
    return place->is_private ? arena_format(e->arena, "tile%d", tile->id)
                             : arena_format(e->arena, "(tiles + %u)", place->offset_bytes);
}

// In the type of its scalars, so that a compiler can keep those in registers.
static void declare_private(emitter *e, const ir_node *tile) {
    const weft_type *element = tile_element(tile);
    int64_t count =
        (int64_t)tile_page_stride(e->program, tile) / e->program->block_dim * tile->details->page_count;
    emit_line(e, "alignas(%zu) %s tile%d[%lld];", element->alignment_bytes,
              type_is_numeric(element) ? type_name(element->scalar) : "u8", tile->id,
              (long long)count *
                  (type_is_numeric(element) ? type_leaf_count(element) : (long long)element->size_bytes));
}

// When a lane has failed, the others end at the next barrier.
static void emit_gpu_barrier(emitter *e) {
    if (e->facts->can_fail)
        emit_line(e, "if (__syncthreads_or(*(volatile i64 *)%s != 0)) return;", failure_record(e));
    else
        emit_line(e, "__syncthreads();");
}

void emit_block_node(emitter *e, const ir_node *n) {
    if (n->op == IR_TILE && n->details->place.is_private) declare_private(e, n);
    if (n->op == IR_PRODUCT) emit_product(e, n);
    if (n->op == IR_BARRIER && e->target) emit_turn_end(e, n);
    if (e->target) return;
    if (n->op == IR_BARRIER || (n->op == IR_ACROSS && e->facts->can_fail)) emit_gpu_barrier(e);
    if (n->op == IR_ACROSS)
        emit_line(e, "%s v%d = across(%s, fold_%s());", type_name(n->type), n->id,
                  scalar_operand(e, n->args[0]), ir_ops[n->fold].name);
}

// ---- Rows on the CPU. The code around them is scalar, so all that comes from there is uniform.

static const variation *find_row_variations(emitter *e, const ir_list *nodes) {
    const ir_function *kernel = e->program->main;
    bool *is_outside = NEW_ARRAY(e->arena, bool, kernel->node_count);
    FOR_EACH(item, *nodes) {
        const ir_node *n = *item;
        if (enclosing_each(n)) continue;
        is_outside[n->id] = true;
        FOR_EACH(result, n->results) is_outside[(*result)->id] = true;
        for (int i = 0; n->op == IR_LOOP && i < n->arg_count; i++)
            is_outside[n->body->params.items[i]->id] = true;
    }
    return analyze_variation_given(e->arena, e->program, is_outside,
                                   NEW_ARRAY(e->arena, variation, kernel->node_count));
}

typedef struct row_survey {
    bool is_unfit, is_wide;
    int64_t gain;
} row_survey;

static void survey_row(const emitter *e, const ir_block *block, row_survey *s) {
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        s->is_unfit |= ir_class_of(n) == CLASS_PRIVATE || ir_class_of(n) == CLASS_OUTPUT ||
                       n->op == IR_CALL || n->op == IR_NATIVE || n->op == IR_OBJECT ||
                       (ir_is_access(n) && (ir_offset(n)->type != WEFT_INT32 ||
                                            (n->memory == UNKNOWN_MEMORY && !ir_is_in_tile(n))));
        if (s->is_unfit) return;
        lane_form form = form_of(e, n);
        s->is_wide |= form != FORM_SCALAR && scalar_bytes(n->type) == 8;
        FOR_EACH(result, n->results)
            s->is_wide |= is_varying(e, *result) && scalar_bytes((*result)->type) == 8;
        s->gain += lane_gain(n, form);
        for (int i = 0; i < ir_block_count(n); i++) survey_row(e, n->blocks[i], s);
    }
}

int plan_rows(emitter *e) {
    if (!e->target->vector_bytes || !e->program->uses[IR_EACH]) return 1;
    enter_function(e, e->program->main);
    ir_list nodes = ir_flatten(e->arena, e->program->main);
    e->variations = e->row_variations = find_row_variations(e, &nodes);
    e->is_vector_row = NEW_ARRAY(e->arena, bool, e->program->main->node_count);
    bool any = false, is_wide = false;
    FOR_EACH(n, nodes) {
        row_survey s = {0};
        if ((*n)->op == IR_EACH) survey_row(e, (*n)->body, &s);
        if (s.is_unfit || s.gain <= 0) continue;
        any = e->is_vector_row[(*n)->id] = true;
        is_wide |= s.is_wide;
    }
    return any ? e->target->vector_bytes / (is_wide ? 8 : 4) : 1;
}

void emit_row(emitter *e, const ir_node *each) {
    int id = each->body->params.items[0]->id, length = each->details->shape.extents[0];
    bool is_vector = e->is_vector_row && e->is_vector_row[each->id];
    emit_open(e, "for (i32 v%d = 0; v%d < %d; v%d += %s)", id, id, length, id, is_vector ? "LANES" : "1");
    if (is_vector) {
        const variation *outer = e->variations;
        e->variations = e->row_variations;
        e->lane_count = e->row_lane_count;
        e->is_full = length % e->lane_count == 0;
        if (e->is_full)
            emit_line(e, "vb8 mask0 = SPLAT(i32, -1);");
        else
            emit_line(e, "vb8 mask0 = LANE_NUMBERS < SPLAT(i32, %d - v%d);", length, id);
        emit_line(e, "u32 bits0 = %s;", e->is_full ? "(1 << LANES) - 1" : "BITS(mask0)");
        emit_lanes_block(e, each->body);
        e->variations = outer;
        e->lane_count = 1;
        e->is_full = false;
    } else {
        emit_scalar_block(e, each->body);
    }
    emit_close(e);
}
