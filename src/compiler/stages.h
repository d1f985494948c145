// What the list of passes in pipeline.c shares with stages.c, which fits each pass to a form of a kernel.
#ifndef WEFT_COMPILER_STAGES_H
#define WEFT_COMPILER_STAGES_H

#include "compiler/passes/passes.h"
#include "compiler/pipeline.h"

typedef struct pipeline {
    arena *lasting; // for the facts
    arena *arena;   // for the pass at hand; it is freed with the program that the pass makes
    const weft_kernel_options *options;
    const kernel_form *form;
    bool inlines_impure;
    const ir_program *program;

    // What passes leave for later ones.
    stored_factors factors;
    bool has_own_code, has_tiles_in_rules;
    kernel_facts *forward, *facts;
    thread_analysis *threads; // of the forward kernel
    bool may_perturb;         // a derivative may compute slightly other floats than the forward kernel
    struct {
        int32_t least_rows;
        bool has_loops, needs_order;
    } log;            // as in log_plan
    bool has_refusal; // no launch of several threads could run this derivative
} pipeline;

// Each returns the next program, or NULL if it has made none.
ir_program *stage_inline(pipeline *p);
ir_program *stage_inline_small(pipeline *p);
ir_program *stage_bind(pipeline *p);
ir_program *stage_promote(pipeline *p);
ir_program *stage_resolve_tags(pipeline *p);
ir_program *stage_round(pipeline *p);
ir_program *stage_inline_impure(pipeline *p);
ir_program *stage_merge_slots(pipeline *p);
ir_program *stage_drop_rules(pipeline *p);
ir_program *stage_promote_large(pipeline *p);
ir_program *stage_drop_wraps(pipeline *p);
ir_program *stage_forward_loads(pipeline *p);
ir_program *stage_log(pipeline *p);
ir_program *stage_promote_rest(pipeline *p);
ir_program *stage_watch_wraps(pipeline *p);
ir_program *stage_track_writes(pipeline *p);
ir_program *stage_differentiate(pipeline *p);
ir_program *stage_drop_idle_watches(pipeline *p);
ir_program *stage_check_derivative(pipeline *p);
ir_program *stage_check_function_gradients(pipeline *p);
ir_program *stage_differentiate_again(pipeline *p);
ir_program *stage_facts(pipeline *p);
ir_program *stage_verify_floats(pipeline *p);
ir_program *stage_addresses(pipeline *p);
ir_program *stage_number_lanes(pipeline *p);
ir_program *stage_converge(pipeline *p);
ir_program *stage_share_tiles(pipeline *p);
ir_program *stage_unpack_tiles(pipeline *p);
ir_program *stage_place_tiles(pipeline *p);
ir_program *stage_place_barriers(pipeline *p);
ir_program *stage_hoist_bounds(pipeline *p);
ir_program *stage_expand_tiles(pipeline *p);

static inline bool is_derivative(const pipeline *p) { return p->form->adjoint || p->form->tangent; }
static inline bool has_log(const pipeline *p) { return p->program->signature->log_memory; }
static inline bool is_second_order(const pipeline *p) { return p->form->adjoint && p->form->tangent; }

static inline bool has_rules(const pipeline *p) {
    const bool *uses = p->program->uses;
    return uses[IR_WITH_REPLAY] || uses[IR_WITH_ADJOINT] || uses[IR_WITH_TANGENT];
}

// ---- determinism.c

// Sets the order of the threads, and the facts, for a kernel with that option.
void make_deterministic(pipeline *p, const access_summary *summary);
// False for sums of integers, and for updates of elements that one thread has to itself.
bool updates_show_order(const pipeline *p, const kernel_facts *facts, uint32_t m);

// ---- gpu_determinism.c

void make_deterministic_on_gpu(pipeline *p, const access_summary *summary);
// Throws if the order of the lanes shows in a tile. Tiles have been unpacked.
void check_tile_updates(const pipeline *p);

#endif
