// Arrays with an extent of 2^31 or more. A kernel can index them, but `shape` and `len` are int32.
//
// Such launches are rare, so they run the passes again and follow those extents through the IR. No other
// launch pays for that, and built code checks nothing.
#include "compiler/pipeline.h"
#include "runtime/launches/command.h"

#include <inttypes.h>

// The huge extent that an int64 may be as large as.
typedef struct origin {
    bool is_huge;
    int slot, dimension;
} origin;

typedef struct trace {
    arena arena;
    const weft_command *command;
    origin *origins; // by the number of a node
    bool has_spread;
} trace;

static bool is_huge(const weft_array *array, int dimension) {
    return array && array->info.shape[dimension] > INT32_MAX;
}

static origin origin_of_argument(const weft_command *c, uint64_t offset_bytes) {
    for (int slot = 0; slot < slot_count(c); slot++) {
        for (int d = 0; d < WEFT_MAX_DIMS; d++) {
            if (is_huge(c->slots[slot].values, d) &&
                offset_bytes == slot_at(c, slot)->offset_bytes + array_slot_bytes(d))
                return (origin){true, slot, d};
        }
    }
    return (origin){0};
}

static void mark(trace *t, const ir_node *n, origin from) {
    if (!from.is_huge || n->type != WEFT_INT64 || t->origins[ir_number(n)].is_huge) return;
    t->origins[ir_number(n)] = from;
    t->has_spread = true;
}

static void mark_each(trace *t, const ir_list *nodes, ir_node *const *sources) {
    for (int i = 0; i < nodes->count; i++) mark(t, nodes->items[i], t->origins[ir_number(sources[i])]);
}

static void spread(trace *t, const ir_node *n) {
    if (n->op == IR_ARG) mark(t, n, origin_of_argument(t->command, n->offset_bytes));
    for (int i = 0; ir_is_pure(n) && i < n->arg_count; i++) mark(t, n, t->origins[ir_number(n->args[i])]);
    for (int i = 0; i < 2 && n->blocks[i]; i++) mark_each(t, &n->results, n->blocks[i]->yields.items);
    if (n->op == IR_CALL) {
        mark_each(t, &n->callee->body->params, n->args);
        mark_each(t, &n->results, n->callee->body->yields.items);
    }
    if (n->op != IR_LOOP) return;
    mark_each(t, &n->blocks[0]->params, n->args);
    mark_each(t, &n->blocks[0]->params, n->blocks[0]->yields.items);
}

static bool narrows(const ir_node *n) {
    return (n->op == IR_CAST && n->type == WEFT_INT32) || (n->op == IR_NATIVE && strstr(n->text, ".shape"));
}

static _Noreturn void refuse(trace *t, const ir_node *n, origin from) {
    const weft_command *c = t->command;
    fail_argument(c, WEFT_MISMATCH, slot_at(c, from.slot)->name,
                  "the extent %" PRId64 " of dimension %d does not fit the int32 of `shape` and `len`; give "
                  "the array more dimensions, or pass the extent as an int64",
                  c->slots[from.slot].values->info.shape[from.dimension], from.dimension);
    span_throw(&t->arena, n->where, WEFT_MISMATCH, "%s", weft_last_error());
}

static void trace_extents(void *context) {
    trace *t = context;
    const weft_command *c = t->command;
    form_build planned;
    arena_check(&t->arena, form_plan(c->kernel, &c->form->form, &planned, &(digest){0}));
    const ir_program *code =
        pipeline_run(&t->arena, c->kernel->lowered->program, &c->kernel->options, &planned.form, FACTS_PASS)
            .program;
    ir_list nodes = ir_flatten_program(&t->arena, code);
    t->origins = NEW_ARRAY(&t->arena, origin, code->node_count);
    do {
        t->has_spread = false;
        FOR_EACH(n, nodes) spread(t, *n);
    } while (t->has_spread);
    FOR_EACH(n, nodes) {
        for (int i = 0; narrows(*n) && i < (*n)->arg_count; i++) {
            origin from = t->origins[ir_number((*n)->args[i])];
            if (from.is_huge) refuse(t, *n, from);
        }
    }
}

weft_status check_extents(const weft_command *c) {
    enum { REMEMBERED_SLOTS = 64 / WEFT_MAX_DIMS };
    _Atomic uint64_t *harmless = &((loaded_form *)c->form)->harmless_extents;
    uint64_t huge = 0;
    bool has_others = false;
    for (int slot = 0; slot < slot_count(c); slot++) {
        for (int d = 0; d < WEFT_MAX_DIMS; d++) {
            if (!is_huge(c->slots[slot].values, d)) continue;
            if (slot < REMEMBERED_SLOTS) huge |= (uint64_t)1 << (WEFT_MAX_DIMS * slot + d);
            has_others |= slot >= REMEMBERED_SLOTS;
        }
    }
    if (!has_others && !(huge & ~*harmless)) return WEFT_OK;
    trace t = {.command = c};
    weft_status status = arena_catch(&t.arena, trace_extents, &t);
    arena_free(&t.arena);
    if (status == WEFT_OK) *harmless |= huge;
    return status;
}
