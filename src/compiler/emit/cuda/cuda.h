// What the parts of the CUDA emitter share.
#ifndef WEFT_COMPILER_EMIT_CUDA_CUDA_H
#define WEFT_COMPILER_EMIT_CUDA_CUDA_H

#include "compiler/emit/emitter.h"

// What the code so far needs of the preludes.
typedef struct cuda_emitter {
    emitter common;
    bool shares_divisors;
    int group_count;  // of the writes that a warp makes together
    int staged_bytes; // the shared memory that a thread needs for those
    int draw_count;   // of the places where threads draw together
} cuda_emitter;

static inline cuda_emitter *cuda_of(const emitter *e) { return (cuda_emitter *)e; }

// The hooks of those names.
bool emit_cuda_node(emitter *e, const ir_node *n);
int emit_cuda_group(emitter *e, ir_node *const *nodes, int count);

// For an atomic addition. False if it is not such a draw.
bool emit_draw(emitter *e, const ir_node *n);
void emit_cuda_product(emitter *e, const ir_node *n);
// Declares the thread's indices, for the item that an expression gives.
void emit_thread_index(emitter *e, const char *item);

// ---- phases.c

// The test for a phase, as an expression.
const char *is_phase(const emitter *e, launch_phase phase);
// Whether the node is an update that emit_update_of_cells is for.
bool goes_to_cells(const emitter *e, const ir_node *n);
void emit_update_of_cells(emitter *e, const ir_node *n);
// Defines `bool runs_other_phase(ARGUMENTS)`, which does any phase but the kernel's own work.
void emit_other_phases(emitter *e);
void emit_cell_preludes(emitter *e);

#endif
