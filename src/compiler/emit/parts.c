// Splits a very large function into smaller ones, since a compiler's time grows faster than the size of one.
//
// A part is a sequence of nodes of one block. What is too large to be in one stays in the function itself,
// with its blocks split in turn. A value that is used outside the place that defines it travels in one
// `frame` struct.
#include "compiler/emit/emitter.h"

#include <inttypes.h>

enum { LARGEST_WHOLE_NODES = 8000, PART_NODES = 600 };
// On a GPU a frame is in slow memory, and can make a kernel three times as slow. What costs its compiler time
// is a long block, so a function of short ones stays whole for longer.
enum { LARGEST_WHOLE_GPU_NODES = 32000, LONGEST_SHORT_BLOCK = 2000 };

typedef struct kernel_part {
    int number;
    ir_node *const *nodes;
    int count;
    ir_list inputs, outputs;
} kernel_part;

typedef struct kernel_parts {
    LIST(kernel_part *) all;
    kernel_part **home; // by id; NULL for the function itself
    kernel_part **last_user;
    bool *in_frame, *entry_uses;
    ir_list frame, sums;
} kernel_parts;

static int size_of(const ir_node *n) {
    int size = !ir_is_const(n) + n->results.count;
    for (int i = 0; i < ir_block_count(n); i++) {
        FOR_EACH(inner, n->blocks[i]->nodes) size += size_of(*inner);
    }
    return size;
}

static bool has_long_block(const ir_block *block) {
    bool has_long = block->nodes.count > LONGEST_SHORT_BLOCK;
    FOR_EACH(n, block->nodes) {
        for (int i = 0; i < ir_block_count(*n) && !has_long; i++) has_long = has_long_block((*n)->blocks[i]);
    }
    return has_long;
}

bool is_split(const emitter *e, const ir_function *function) {
    int size = 0;
    FOR_EACH(node, function->body->nodes) size += size_of(*node);
    if (size <= LARGEST_WHOLE_NODES || function->is_rare || function->summary.uses_block) return false;
    return !e->options.target->is_gpu || size > LARGEST_WHOLE_GPU_NODES || has_long_block(function->body);
}

// ---- Planning. Nodes are visited in order, so a value's home is known before its uses.

static void note_use(emitter *e, kernel_part *user, ir_node *value) {
    kernel_parts *parts = e->parts;
    kernel_part *home = parts->home[value->id];
    if (home == user || ir_is_const(value)) return;
    if (!parts->in_frame[value->id]) {
        PUSH(e->arena, parts->frame, value);
        if (home) PUSH(e->arena, home->outputs, value);
    }
    parts->in_frame[value->id] = true;
    parts->entry_uses[value->id] |= !user;
    if (user && parts->last_user[value->id] != user) PUSH(e->arena, user->inputs, value);
    if (user) parts->last_user[value->id] = user;
}

static void plan_block(emitter *e, const ir_block *block, kernel_part *within);

static void plan_node(emitter *e, const ir_node *n, kernel_part *part) {
    e->parts->home[n->id] = part;
    if (n->op == IR_SUM) PUSH(e->arena, e->parts->sums, (ir_node *)n);
    for (int i = 0; i < n->arg_count; i++) note_use(e, part, n->args[i]);
    for (int i = 0; i < ir_block_count(n); i++) plan_block(e, n->blocks[i], part);
    FOR_EACH(result, n->results) e->parts->home[(*result)->id] = part;
}

static void plan_block(emitter *e, const ir_block *block, kernel_part *within) {
    FOR_EACH(param, block->params) e->parts->home[(*param)->id] = within;
    kernel_part *open = NULL;
    for (int i = 0, room = 0; i < block->nodes.count; i++) {
        const ir_node *n = block->nodes.items[i];
        int size = within ? 0 : size_of(n);
        bool stays = n->op == IR_TID || n->op == IR_STACK || size > PART_NODES;
        if (!within && !in_prologue(e, n) && !stays && (!open || size > room)) {
            open = NEW(e->arena, kernel_part);
            *open = (kernel_part){.number = e->parts->all.count, .nodes = &block->nodes.items[i]};
            PUSH(e->arena, e->parts->all, open);
            room = PART_NODES;
        }
        if (stays) open = NULL;
        if (open) open->count++;
        room -= size;
        kernel_part *own = in_prologue(e, n) ? NULL : open;
        plan_node(e, n, within ? within : own);
    }
    FOR_EACH(yield, block->yields) note_use(e, within, *yield);
}

// ---- Code

static const char *part_context(const emitter *e, bool as_parameters) {
    return e->hooks->part_context ? e->hooks->part_context(e, as_parameters) : "";
}

static void emit_from_frame(emitter *e, const ir_node *n) {
    emit_line(e, "%s %sv%d = frame->v%d;", declared_type(e, n), n->op == IR_LOCAL ? "*" : "", n->id, n->id);
}

bool emit_shared_local(emitter *e, const ir_node *n) {
    if (n->op != IR_LOCAL || !e->parts || !e->parts->in_frame[n->id]) return false;
    emit_from_frame(e, n);
    return true;
}

static void emit_to_frame(emitter *e, const ir_node *n) {
    if (n->op != IR_LOCAL) emit_line(e, "frame->v%d = v%d;", n->id, n->id);
}

void emit_frame(emitter *e) {
    if (e->parts) emit_line(e, "frame%d frame[1];", e->function->id);
}

void emit_parts(emitter *e, const ir_function *function, emit_nodes_function *emit_nodes) {
    enter_function(e, function);
    if (!is_split(e, function)) return;
    int count = function->node_count;
    kernel_parts *parts = e->parts = NEW(e->arena, kernel_parts);
    *parts = (kernel_parts){.home = NEW_ARRAY(e->arena, kernel_part *, count),
                            .last_user = NEW_ARRAY(e->arena, kernel_part *, count),
                            .in_frame = NEW_ARRAY(e->arena, bool, count),
                            .entry_uses = NEW_ARRAY(e->arena, bool, count)};
    plan_block(e, function->body, NULL);

    emit_open(e, "typedef struct");
    emit_line(e, "char unused;");
    FOR_EACH(item, parts->frame) {
        const ir_node *n = *item;
        emit_line(e, n->op == IR_LOCAL ? "%s v%d[%" PRIu64 "];" : "%s v%d;", declared_type(e, n), n->id,
                  n->length);
    }
    FOR_EACH(sum, parts->sums) emit_line(e, "%s sum%d;", declared_type(e, *sum), (*sum)->id);
    e->indent--;
    emit_line(e, "} frame%d;", function->id);
    e->in_part = true;
    FOR_EACH(item, parts->all) {
        const kernel_part *part = *item;
        emit_open(e, "FUNCTION void function%d_part%d(frame%d *__restrict frame%s%s)", function->id,
                  part->number, function->id, context_of(e, function, true), part_context(e, true));
        FOR_EACH(input, part->inputs) emit_from_frame(e, *input);
        emit_nodes(e, part->nodes, part->count);
        FOR_EACH(output, part->outputs) emit_to_frame(e, *output);
        emit_close(e);
    }
    e->in_part = false;
}

int emit_part_call(emitter *e, const ir_node *first) {
    const kernel_part *part = e->parts && !e->in_part ? e->parts->home[first->id] : NULL;
    if (!part) return 0;
    FOR_EACH(input, part->inputs) {
        if (!e->parts->home[(*input)->id]) emit_to_frame(e, *input);
    }
    emit_line(e, "function%d_part%d(frame%s%s);", e->function->id, part->number,
              context_of(e, e->function, false), part_context(e, false));
    if (e->function->summary.has_effects) emit_failure_test(e);
    FOR_EACH(output, part->outputs) {
        if (e->parts->entry_uses[(*output)->id]) emit_from_frame(e, *output);
    }
    return part->count;
}
