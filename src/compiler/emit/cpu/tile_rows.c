// The rows of elements that are left of each `each`. The code around them is scalar, so all that comes from
// there is uniform.
#include "compiler/emit/cpu/cpu.h"
#include "compiler/passes/tiles/passes.h"

static const variation *find_row_variations(emitter *e, const ir_list *nodes) {
    const ir_function *kernel = e->program->main;
    bool *is_outside = NEW_ARRAY(e->arena, bool, kernel->node_count);
    FOR_EACH(item, *nodes) {
        const ir_node *n = *item;
        if (enclosing_each(n)) continue;
        is_outside[n->id] = true;
        FOR_EACH(result, n->results) is_outside[(*result)->id] = true;
        if (n->op == IR_LOOP) {
            for (int i = 0; i < n->arg_count; i++) is_outside[n->body->params.items[i]->id] = true;
        }
    }
    return analyze_variation_given(e->arena, e->program, is_outside,
                                   NEW_ARRAY(e->arena, variation, kernel->node_count));
}

typedef struct row_survey {
    bool must_be_scalar, is_wide;
    int64_t gain;
} row_survey;

static bool needs_scalar_code(const ir_node *n) {
    if (ir_is_access(n))
        return ir_offset(n)->type != WEFT_INT32 || (n->memory == UNKNOWN_MEMORY && !ir_is_in_tile(n));
    return ir_class_of(n) == CLASS_PRIVATE || ir_class_of(n) == CLASS_OUTPUT || n->op == IR_CALL ||
           n->op == IR_NATIVE || n->op == IR_OBJECT;
}

static void survey_row(const emitter *e, const ir_block *block, row_survey *s) {
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        s->must_be_scalar |= needs_scalar_code(n);
        if (s->must_be_scalar) return;
        lane_form form = form_of(e, n);
        s->is_wide |= form != FORM_SCALAR && scalar_bytes(n->type) == 8;
        FOR_EACH(result, n->results)
            s->is_wide |= is_varying(e, *result) && scalar_bytes((*result)->type) == 8;
        s->gain += lane_gain(n, form);
        for (int i = 0; i < ir_block_count(n); i++) survey_row(e, n->blocks[i], s);
    }
}

void plan_tile_rows(emitter *e) {
    tile_rows *rows = &cpu_of(e)->tile_rows;
    rows->lane_count = 1;
    if (!e->options.target->vector_bytes || !e->program->uses[IR_EACH]) return;
    enter_function(e, e->program->main);
    ir_list nodes = ir_flatten(e->arena, e->program->main);
    e->variations = rows->variations = find_row_variations(e, &nodes);
    rows->is_vector = NEW_ARRAY(e->arena, bool, e->program->main->node_count);
    bool any = false, is_wide = false;
    FOR_EACH(n, nodes) {
        row_survey s = {0};
        if ((*n)->op == IR_EACH) survey_row(e, (*n)->body, &s);
        if (s.must_be_scalar || s.gain <= 0) continue;
        any = rows->is_vector[(*n)->id] = true;
        is_wide |= s.is_wide;
    }
    if (!any) return;
    rows->lane_count = 2 * lanes_in_register(e, is_wide);
    double wide_cycles = estimate_cycles(e, 1, false);
    rows->lane_count /= 2;
    cpu_of(e)->widens = !e->options.target->has_neon && wide_cycles < estimate_cycles(e, 1, false);
}

void emit_tile_row(emitter *e, const ir_node *each) {
    tile_rows *rows = &cpu_of(e)->tile_rows;
    lane_state *lanes = lanes_of(e);
    int id = each->body->params.items[0]->id, length = each->details->shape.extents[0];
    bool is_vector = rows->is_vector && rows->is_vector[each->id];
    emit_open(e, "for (i32 v%d = 0; v%d < %d; v%d += %s)", id, id, length, id, is_vector ? "LANES" : "1");
    if (is_vector) {
        const variation *outer = e->variations;
        e->variations = rows->variations;
        lanes->count = rows->lane_count;
        lanes->is_full = length % (lanes->count << cpu_of(e)->widens) == 0;
        if (lanes->is_full)
            emit_line(e, "vb8 mask0 = SPLAT(i32, -1);");
        else
            emit_line(e, "vb8 mask0 = LANE_NUMBERS < SPLAT(i32, %d - v%d);", length, id);
        emit_line(e, "u32 bits0 = %s;", lanes->is_full ? "(1 << LANES) - 1" : "BITS(mask0)");
        emit_lanes_block(e, each->body);
        e->variations = outer;
        lanes->count = 1;
        lanes->is_full = false;
    } else {
        emit_scalar_block(e, each->body);
    }
    emit_close(e);
}
