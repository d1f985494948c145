// A block of several lanes on the CPU. Its lanes take turns on one thread, each up to the next barrier.
//
// One function runs a turn. At a barrier it saves the values that it still needs in its lane's frame, and
// returns; the next call jumps back there. So lanes need no stacks of their own.
#include "compiler/emit/cpu/cpu.h"

// The first word of a frame says where the lane goes on.
enum { NOT_STARTED, ENDED = -1, WORD_BYTES = 8 };

typedef struct lane_turns {
    int *start, *last_use; // by id: positions in the kernel
    int64_t *offsets;      // by id: in the frame, once it is there
    int64_t frame_bytes;
} lane_turns;

static int resume_point(const ir_node *barrier) { return NOT_STARTED + 1 + barrier->id; }

static void note_use(lane_turns *t, const ir_node *value, const ir_block *block, int position,
                     const int *ends) {
    for (; block != value->block; block = block->parent)
        position = block->is_loop ? ends[block->owner->id] : position;
    t->last_use[value->id] = (int)max_i64(t->last_use[value->id], position);
}

static int number_block(lane_turns *t, const ir_block *block, int position, int *ends) {
    FOR_EACH(n, block->nodes) {
        t->start[(*n)->id] = ++position;
        for (int i = 0; i < ir_block_count((*n)); i++)
            position = number_block(t, (*n)->blocks[i], position, ends);
        ends[(*n)->id] = ++position;
    }
    return position;
}

static lane_turns *plan_turns(const emitter *e, const ir_list *nodes) {
    int count = e->program->main->node_count, *ends = NEW_ARRAY(e->arena, int, count);
    lane_turns *t = NEW(e->arena, lane_turns);
    *t = (lane_turns){NEW_ARRAY(e->arena, int, count), NEW_ARRAY(e->arena, int, count),
                      NEW_ARRAY(e->arena, int64_t, count), WORD_BYTES};
    number_block(t, e->program->main->body, 0, ends);
    FOR_EACH(item, *nodes) {
        const ir_node *n = *item;
        for (int i = 0; i < n->arg_count; i++) note_use(t, n->args[i], n->block, t->start[n->id], ends);
        for (int i = 0; i < ir_block_count(n); i++) {
            FOR_EACH(yield, n->blocks[i]->yields) note_use(t, *yield, n->blocks[i], ends[n->id], ends);
        }
    }
    return t;
}

static const char *in_frame(const emitter *e, const ir_node *n, int64_t size_bytes) {
    lane_turns *t = cpu_of(e)->turns;
    if (!t->offsets[n->id]) {
        t->offsets[n->id] = t->frame_bytes;
        t->frame_bytes += (int64_t)round_up((size_t)size_bytes, WORD_BYTES);
    }
    return arena_format(e->arena, "(frame + %lld)", (long long)t->offsets[n->id]);
}

static const char *memory_in_frame(const emitter *e, const ir_node *n) {
    int64_t size_bytes = (int64_t)(n->op == IR_STACK ? n->size_bytes : n->length * scalar_bytes(n->type));
    return arena_format(e->arena, "(%s%s)%s", type_name(n->type), n->op == IR_STACK ? "" : " *",
                        in_frame(e, n, size_bytes));
}

void emit_lane_memory(emitter *e, const ir_node *n) {
    emit_line(e, "%s %sv%d = %s;", type_name(n->type), n->op == IR_STACK ? "" : "*", n->id,
              memory_in_frame(e, n));
}

static void add_if_needed(const emitter *e, ir_node *value, const ir_node *barrier, ir_list *out) {
    bool is_variable = !ir_is_const(value) && value->op != IR_TILE && !in_prologue(e, value);
    if (is_variable && cpu_of(e)->turns->last_use[value->id] > cpu_of(e)->turns->start[barrier->id])
        PUSH(e->arena, *out, value);
}

static ir_list needed_after(const emitter *e, const ir_node *barrier) {
    ir_list values = {0};
    for (const ir_node *around = barrier; around; around = around->block->owner) {
        FOR_EACH(param, around->block->params) add_if_needed(e, *param, barrier, &values);
        for (ir_node **n = around->block->nodes.items; *n != around; n++) {
            if (ir_has_value(*n)) add_if_needed(e, *n, barrier, &values);
            FOR_EACH(result, (*n)->results) add_if_needed(e, *result, barrier, &values);
        }
    }
    return values;
}

static bool is_memory(const ir_node *n) { return n->op == IR_STACK || n->op == IR_LOCAL; }

void emit_turn_end(emitter *e, const ir_node *barrier) {
    ir_list values = needed_after(e, barrier);
    FOR_EACH(n, values) {
        if (!is_memory(*n))
            emit_line(e, "*(%s *)%s = v%d;", type_name((*n)->type), in_frame(e, *n, WORD_BYTES), (*n)->id);
    }
    emit_line(e, "*(i32 *)frame = %d;", resume_point(barrier));
    emit_line(e, "return;");
    emit_line(e, "after%d:;", barrier->id);
    FOR_EACH(n, values) {
        if (is_memory(*n))
            emit_line(e, "v%d = %s;", (*n)->id, memory_in_frame(e, *n));
        else
            emit_line(e, "v%d = *(%s *)%s;", (*n)->id, type_name((*n)->type), in_frame(e, *n, WORD_BYTES));
    }
}

void emit_turn_function(emitter *e) {
    ir_list nodes = ir_flatten(e->arena, e->program->main);
    cpu_of(e)->turns = plan_turns(e, &nodes);
    emit_open(e, "FUNCTION void take_turn(ARGUMENTS, char *tiles, char *frame, i32 block_lane%s)",
              thread_indices(e, true));
    emit_prologue(e);
    emit_line(e, "i32 resumes = *(i32 *)frame;");
    emit_line(e, "*(i32 *)frame = %d;", ENDED);
    emit_open(e, "switch (resumes)");
    FOR_EACH(n, nodes) {
        if ((*n)->op == IR_BARRIER) emit_line(e, "case %d: goto after%d;", resume_point(*n), (*n)->id);
    }
    emit_close(e);
    emit_scalar_block(e, e->program->main->body);
    emit_close(e);
}

// All lanes pass the same barriers, so they end in the same round.
void emit_turns(emitter *e) {
    int lanes = e->program->block_dim;
    const char *frame = arena_format(e->arena, "(tiles + %u + lane * %lldll)", e->facts->tile_bytes,
                                     (long long)cpu_of(e)->turns->frame_bytes);
    emit_line(e, "for (i32 lane = 0; lane < %d; lane++) *(i32 *)%s = %d;", lanes, frame, NOT_STARTED);
    emit_open(e, "while (*(i32 *)(tiles + %u) != %d)", e->facts->tile_bytes, ENDED);
    emit_open(e, "for (i32 lane = 0; lane < %d; lane++)", lanes);
    emit_line(e, "take_turn(arguments, tiles, %s, lane%s);", frame, thread_indices(e, false));
    emit_failure_test(e);
    emit_close(e);
    emit_close(e);
    e->facts->tile_bytes += (uint32_t)round_up((size_t)(lanes * cpu_of(e)->turns->frame_bytes), 64);
}
