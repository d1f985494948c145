// Makes the forward kernel that writes a log, and the replay that reads it.
//
// Where the length of a log depends on loops, its last column is no thread's. The first cell of that says how
// many rows the longest thread has needed. A forward kernel that runs out of rows uses the last ones again,
// and a replay of that log does nothing.
//
// The forward kernel, whose replay log.h shows:
//
//     %1 = load a[k]    =>    %1 = load a[k]
//     store a[j], %1          store log[row, thread], %1
//                             store a[j], %1
#include "compiler/passes/log.h"

#include "compiler/passes/tiles/passes.h"

typedef struct log_job {
    const log_plan *plan;
    bool is_replay;
    ir_variable next_row;
    bool *is_followed;     // by id: a load with another from the same address right behind it
    ir_list group;         // such loads, whose cells come after the last, so that they stay together
    ir_node *first_column; // of the thread, or of its block
} log_job;

static ir_node *int32(ir_builder *b, int64_t value) { return ir_int(b, WEFT_INT32, value); }
static ir_node *plus(ir_builder *b, ir_node *x, int64_t value) {
    return ir_binary(b, IR_ADD, x, int32(b, value));
}

// ---- Cells

static ir_node *log_extent(ir_builder *b, int dimension) {
    return ir_extent(b, ir_slot_of(b->program, b->program->signature->log_memory), dimension);
}

static ir_node *row_count(ir_builder *b) { return ir_cast(b, WEFT_INT32, log_extent(b, 0)); }

static ir_node *cell_address(ir_builder *b, ir_node *row, ir_node *column) {
    int memory = b->program->signature->log_memory;
    ir_node *address = ir_memory(b, memory), *indices[] = {row, column};
    for (int d = 0; d < 2; d++)
        address = ir_index(b, address, indices[d], log_extent(b, d), ir_stride(b, slot_of_memory(memory), d),
                           false);
    return address;
}

static ir_node *access_cell(ir_builder *b, ir_op op, weft_scalar type, ir_node *address, ir_node *value) {
    return ir_access(b, op, type, address, ir_no_gradient(b), 0, value, NULL);
}

static ir_node *access_count(ir_builder *b, ir_op op, ir_node *value) {
    ir_node *last_column = plus(b, ir_cast(b, WEFT_INT32, log_extent(b, 1)), -1);
    return access_cell(b, op, WEFT_INT32, cell_address(b, int32(b, 0), last_column), value);
}

static ir_node *find_first_column(ir_builder *b) {
    ir_node *item = ir_tid(b, 0);
    for (int d = 1; d < b->program->tid_rank; d++) {
        ir_node *extent = ir_arg(b, WEFT_INT32, GRID_FIELD(extent, d));
        item = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, item, extent), ir_tid(b, d));
    }
    return ir_binary(b, IR_MUL, item, int32(b, max_i64(b->program->block_dim, 1)));
}

static ir_node *element_number(const cloner *c, const ir_node *each) {
    ir_node *number = int32(c->b, 0);
    FOR_EACH(param, each->body->params) {
        number =
            ir_binary(c->b, IR_MUL, number, int32(c->b, each->details->shape.extents[(*param)->position]));
        number = ir_binary(c->b, IR_ADD, number, clone_of(c, *param));
    }
    return number;
}

static ir_node *cell_of(const cloner *c, const ir_node *n) {
    const log_job *job = c->pass->user;
    const log_notes *notes = &job->plan->notes[n->id];
    ir_builder *b = c->b;
    ir_node *row = plus(b, notes->stretch->first_row, notes->row), *lane = int32(b, 0);
    const ir_node *each = enclosing_each(n);
    if (each) {
        ir_node *element = element_number(c, each), *lane_count = int32(b, b->program->block_dim);
        ir_node *turn = ir_binary(b, IR_DIV, element, lane_count);
        row =
            ir_binary(b, IR_ADD, row, ir_binary(b, IR_MUL, turn, int32(b, job->plan->notes[each->id].pitch)));
        if (b->program->block_dim > 1) lane = ir_binary(b, IR_REM, element, lane_count);
    } else if (b->program->block_dim > 1) {
        lane = ir_lane(b);
    }
    return cell_address(b, row, ir_binary(b, IR_ADD, job->first_column, lane));
}

static void take_rows(ir_builder *b, log_job *job, log_stretch *stretch) {
    ir_node *first = ir_get(b, &job->next_row), *next = plus(b, first, stretch->length);
    if (!job->is_replay && job->plan->has_loops) {
        first = ir_binary(b, IR_MIN, first, plus(b, row_count(b), -stretch->length));
        next = ir_binary(b, IR_MIN, next, int32(b, MOST_LOG_ROWS));
    }
    stretch->first_row = first;
    ir_set(b, &job->next_row, next);
}

// ---- Values

// `n` has been copied. A half is kept as the float32 that it is computed in.
static void pass_through_log(cloner *c, const ir_node *n) {
    const log_job *job = c->pass->user;
    ir_builder *b = c->b;
    if (!job->plan->notes[n->id].stretch) return;
    weft_scalar type = scalar_is_half(n->type) ? WEFT_FLOAT32 : n->type;
    ir_node *value = ir_cast(b, type, clone_of(c, n));
    if (!job->is_replay) {
        access_cell(b, IR_STORE, type, cell_of(c, n), value);
        return;
    }
    ir_node *kept = access_cell(b, IR_LOAD, type, cell_of(c, n), NULL);
    bool has_derivative = scalar_is_float(type) && (!ir_is_atomic(n) || job->plan->notes[n->id].is_split);
    c->map[n->id] = ir_cast(b, n->type, has_derivative ? ir_binary(b, IR_RECALLED, kept, value) : kept);
}

static void replay_load(cloner *c, const ir_node *n) {
    ir_node model = {.op = IR_LOAD, .type = n->type, .offset_bytes = n->offset_bytes, .flags = FLAG_CHANGING};
    c->map[n->id] = ir_make(c->b, &model, clone_operands(c, n));
}

static void replay_atomic(cloner *c, const ir_node *n) {
    replay_load(c, n);
    pass_through_log(c, n);
    ir_node **args = clone_operands(c, n);
    ir_node model = {.op = IR_STORE, .type = n->type, .offset_bytes = n->offset_bytes, .flags = n->flags};
    ir_make(c->b, &model, (ir_node *[]){args[0], args[1], ir_atomic_result(c->b, n, clone_of(c, n), args)});
}

// A hand-written replay could lead a derivative off the path that the log was written on, and is not needed.
static bool log_node(cloner *c, const ir_node *n) {
    log_job *job = c->pass->user;
    if (n->block->function != c->pass->source->main) return false;
    const log_notes *notes = &job->plan->notes[n->id];
    if (notes->opens) take_rows(c->b, job, notes->opens);
    if (n->op == IR_WITH_REPLAY) {
        clone_results(c, n, clone_operands(c, n));
    } else if (job->is_replay && notes->is_split) {
        replay_atomic(c, n);
    } else if (notes->is_changing && n->op == IR_LOAD) {
        (job->is_replay ? replay_load : clone_node)(c, n);
        PUSH(c->b->arena, job->group, (ir_node *)n);
        if (job->is_followed[n->id]) return true;
        FOR_EACH(load, job->group) pass_through_log(c, *load);
        job->group.count = 0;
    } else {
        clone_node(c, n);
        pass_through_log(c, n);
        FOR_EACH(result, n->results) pass_through_log(c, *result);
    }
    return true;
}

static void find_groups(const ir_block *block, bool *is_followed) {
    for (int i = 0; i < block->nodes.count; i++) {
        const ir_node *n = block->nodes.items[i],
                      *next = i + 1 < block->nodes.count ? block->nodes.items[i + 1] : NULL;
        is_followed[n->id] =
            n->op == IR_LOAD && next && next->op == IR_LOAD && ir_address(next) == ir_address(n);
        for (int k = 0; k < ir_block_count(n); k++) find_groups(n->blocks[k], is_followed);
    }
}

static ir_program *rewrite_with_log(arena *a, const ir_program *program, const log_plan *plan,
                                    bool is_replay) {
    log_job job = {.plan = plan, .is_replay = is_replay, .next_row = {WEFT_INT32}};
    job.is_followed = NEW_ARRAY(a, bool, program->main->node_count);
    find_groups(program->main->body, job.is_followed);
    ir_pass pass = {.rewrite = log_node, .user = &job};
    ir_pass_begin(&pass, a, program);
    // The plan has not left out what is dead.
    bool *all = NEW_ARRAY(a, bool, program->main->node_count);
    pass.liveness[program->main->id] = memset(all, true, (size_t)program->main->node_count);
    ir_builder *b = ir_pass_builder(&pass, program->main);
    cloner c = ir_pass_cloner(&pass, b, program->main);
    job.first_column = find_first_column(b);
    ir_node *is_whole = is_replay && plan->has_loops
                            ? ir_binary(b, IR_LE, access_count(b, IR_LOAD, NULL), row_count(b))
                            : NULL;
    if (is_whole) ir_open(b, false);
    clone_block(&c, program->main->body);
    if (is_whole) ir_close_when(b, is_whole);
    if (!is_replay && plan->has_loops) access_count(b, IR_ATOMIC_MAX, ir_get(b, &job.next_row));
    pass.program->main = ir_end_function(b);
    return pass.program;
}

ir_program *pass_write_log(arena *a, const ir_program *program, const log_plan *plan) {
    return rewrite_with_log(a, program, plan, false);
}

ir_program *pass_replay_log(arena *a, const ir_program *program, const log_plan *plan) {
    return rewrite_with_log(a, program, plan, true);
}
