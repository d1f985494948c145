// Numbers threads by block and lane. From here on an item of the launch is a block, and `tid` is its index.
//
//     tid 0, tid 1    =>    tid 0, tid 1 * block_dim + lane        with WEFT_LANES_IN_LAST_INDEX
#include "compiler/passes/tiles/passes.h"

static ir_node *lane_of(ir_builder *b) {
    return b->program->block_dim > 1 ? ir_lane(b) : ir_int(b, WEFT_INT32, 0);
}

// The number of a thread along the dimension in which blocks are counted.
static ir_node *thread_along(ir_builder *b, int dimension, weft_scalar type) {
    ir_node *block = ir_cast(b, type, ir_tid(b, dimension));
    return ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, block, ir_int(b, type, b->program->block_dim)),
                     ir_cast(b, type, lane_of(b)));
}

static ir_node *thread_count(ir_builder *b, int shared_indices) {
    return ir_arg(b, WEFT_INT64, GRID_FIELD(thread_counts, shared_indices));
}

static ir_node *index_anywhere(ir_builder *b, int dimension) {
    ir_node *number = thread_along(b, 0, WEFT_INT64);
    if (dimension) number = ir_binary(b, IR_REM, number, thread_count(b, dimension));
    return ir_cast(b, WEFT_INT32, ir_binary(b, IR_DIV, number, thread_count(b, dimension + 1)));
}

static bool number_node(cloner *c, const ir_node *n) {
    weft_lane_layout layout = *(const weft_lane_layout *)c->pass->user;
    ir_builder *b = c->b;
    if (n->op == IR_ARG && n->offset_bytes == offsetof(launch_grid, block_dim))
        c->map[n->id] = ir_int(b, WEFT_INT32, b->program->block_dim);
    else if (n->op == IR_LANE)
        c->map[n->id] = lane_of(b);
    else if (n->op == IR_TID && layout == WEFT_LANES_ANYWHERE)
        c->map[n->id] = index_anywhere(b, (int)n->dimension);
    else if (n->op == IR_TID && layout == WEFT_LANES_IN_LAST_INDEX &&
             (int)n->dimension == b->program->tid_rank - 1)
        c->map[n->id] = thread_along(b, (int)n->dimension, WEFT_INT32);
    else
        return false;
    return true;
}

ir_program *pass_number_lanes(arena *a, const ir_program *program, weft_lane_layout layout) {
    ir_pass pass = {.rewrite = number_node, .user = &layout};
    ir_pass_begin(&pass, a, program);
    ir_builder *b = ir_pass_builder(&pass, program->main);
    cloner c = ir_pass_cloner(&pass, b, program->main);
    if (layout == WEFT_LANES_ANYWHERE) {
        ir_node *exists = ir_binary(b, IR_LT, thread_along(b, 0, WEFT_INT64), thread_count(b, 0));
        ir_open(b, false);
        clone_block(&c, program->main->body);
        ir_close_when(b, exists);
    } else {
        clone_block(&c, program->main->body);
    }
    pass.program->main = ir_end_function(b);
    return pass.program;
}
