// What the parts of the CPU's vector code share. lanes.c describes that code.
#ifndef WEFT_COMPILER_EMIT_LANES_H
#define WEFT_COMPILER_EMIT_LANES_H

#include "compiler/emit/emitter.h"

static inline variation variation_of(const emitter *e, const ir_node *n) { return e->variations[n->id]; }
static inline bool is_varying(const emitter *e, const ir_node *n) { return variation_of(e, n).varying; }

// ---- lane_forms.c

typedef enum lane_form {
    FORM_SCALAR,
    FORM_VECTOR,      // for an access: the lanes' elements lie side by side
    FORM_GATHER,      // a load from anywhere
    FORM_LIKELY_NEAR, // side by side most of the time, which is tested at run time
    FORM_PER_LANE,
} lane_form;

lane_form form_of(const emitter *e, const ir_node *n);
// For `expand`; NULL if the pure operation has no vector form.
const char *vector_template(const emitter *e, const ir_node *n);
// What a node saves by its vector form.
static inline int lane_gain(const ir_node *n, lane_form form) {
    return form == FORM_PER_LANE ? -n->arg_count : form == FORM_GATHER ? 0 : ir_ops[n->op].cost;
}
// 1 where vector code is impossible or would not pay.
int choose_lane_count(emitter *e);

// ---- lanes.c

const char *vector_operand(const emitter *e, const ir_node *n);
// One loop over the active lanes. Only the last node may have a value.
void emit_per_lane(emitter *e, ir_node *const *nodes, int count);
void emit_lanes_function(emitter *e, const ir_function *function);
static inline void emit_lanes_block(emitter *e, const ir_block *block) {
    emit_lanes_nodes(e, block->nodes.items, block->nodes.count);
}

// ---- lane_memory.c

void emit_vector_access(emitter *e, ir_node *const *item, lane_form form);
void emit_vector_local(emitter *e, const ir_node *n);

// ---- rows.c

// Emits the run of 32-bit accesses that starts at `nodes[0]`, and returns its span; or 0 if there is none.
int emit_rows(emitter *e, ir_node *const *nodes, int most);

// ---- interior.c

// At the top of the loop along a row, whose counter is `tid`: runs on through the interior, if it starts
// here.
void emit_interior(emitter *e, const char *tid);
// Whether the interior has dealt with the node.
bool emit_steady_node(emitter *e, const ir_node *n);
// What stands for scalar_address in the interior, or NULL.
const char *interior_address(const emitter *e, const ir_node *n);

// The element that lane 0 touches.
static inline const char *lane_address(const emitter *e, const ir_node *n) {
    const char *address = interior_address(e, n);
    return address ? address : scalar_address(e, n);
}

#endif
