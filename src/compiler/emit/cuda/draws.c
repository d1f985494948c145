// Counters that all threads draw from, such as the length of a list of contacts. See prelude_draws.cuh.
#include "compiler/emit/cuda/cuda.h"

static bool is_same_for_launch(const ir_node *value) { return ir_is_const(value) || value->invariant; }

// Threads wait for each other while they draw, so none may be waiting for anything else.
static bool may_draw_together(const emitter *e) {
    const kernel_facts *facts = e->facts;
    return !e->program->block_dim && !e->parts && e->function == e->program->main && !facts->serial &&
           !facts->has_phases && !facts->has_snippets && !facts->waits;
}

bool emit_draw(emitter *e, const ir_node *n) {
    if (!may_draw_together(e) || !e->uses[n->id] || n->memory == UNKNOWN_MEMORY ||
        (n->type != WEFT_INT32 && n->type != WEFT_UINT32))
        return false;
    for (int i = 0; i < n->arg_count; i++) {
        if (!is_same_for_launch(n->args[i])) return false;
    }
    e->facts->draws_together = true;
    emit_line(e, "%s v%d = draw(has_batches, %d, (u32 *)%s, %s);", type_name(n->type), n->id,
              cuda_of(e)->draw_count++, scalar_address(e, n), scalar_operand(e, ir_written_value(n)));
    return true;
}
