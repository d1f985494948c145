// What the parts of the CPU's emitter share. lanes.c describes its vector code.
#ifndef WEFT_COMPILER_EMIT_CPU_CPU_H
#define WEFT_COMPILER_EMIT_CPU_CPU_H

#include "compiler/emit/emitter.h"

// The vector code at hand.
typedef struct lane_state {
    int count;                       // with AVX2; 1 in scalar code
    int mask;                        // the number in the names of the current mask and its bits
    int mask_count;                  // numbers given out
    bool is_full;                    // mask0 has all lanes
    bool per_lane;                   // operands are those of the one lane `lane`
    const struct interior *interior; // NULL outside it
} lane_state;

// The definitions that the code so far needs; see rows.c.
typedef struct row_helpers {
    name_map known;
    text definitions;
    bool has_rows, has_even_rows;
} row_helpers;

// How the rows of a kernel's tiles are computed.
typedef struct tile_rows {
    int lane_count;
    const variation *variations; // by id, along a row
    bool *is_vector;             // by id
} tile_rows;

typedef struct cpu_emitter {
    emitter common;
    lane_state lanes;
    bool widens;          // with AVX-512 there are twice as many lanes
    bool across_worlds;   // lanes are neighbours along the first dimension
    bool inlines_helpers; // those for gathers and rows, of which a large kernel has too many
    bool streams;         // a store may pass the caches by
    row_helpers helpers;
    tile_rows tile_rows;
    ir_list recorded_sums;
    LIST(int) copied_memories; // see slices.c
    struct lane_turns *turns;  // NULL unless a block has several lanes
} cpu_emitter;

static inline cpu_emitter *cpu_of(const emitter *e) { return (cpu_emitter *)e; }
static inline lane_state *lanes_of(const emitter *e) { return &cpu_of(e)->lanes; }
static inline bool has_all_lanes(const emitter *e) { return lanes_of(e)->is_full && !lanes_of(e)->mask; }
static inline variation variation_of(const emitter *e, const ir_node *n) { return e->variations[n->id]; }
static inline bool is_varying(const emitter *e, const ir_node *n) { return variation_of(e, n).varying; }

// ---- lane_forms.c

typedef enum lane_form {
    FORM_SCALAR,
    FORM_VECTOR,      // for an access: the lanes' elements lie side by side
    FORM_SCATTERED,   // a load from anywhere, or a store of words
    FORM_LIKELY_NEAR, // side by side most of the time, which is tested at run time
    FORM_PER_LANE,
} lane_form;

lane_form form_of(const emitter *e, const ir_node *n);
// The template, for `expand`, of a pure operation on vectors; NULL if it has none.
const char *vector_template(const emitter *e, const ir_node *n);
// What a node saves by its vector form.
static inline int lane_gain(const ir_node *n, lane_form form) {
    if (form == FORM_PER_LANE) return -n->arg_count;
    return form == FORM_SCATTERED ? 0 : ir_ops[n->op].cost;
}
// A vector is one register, so a varying value of 64 bits halves the number of lanes, but not below four.
static inline int lanes_in_register(const emitter *e, bool is_wide) {
    return (int)max_i64(4, e->options.target->vector_bytes / (is_wide ? 8 : 4));
}
// Whether an index is the thread's own but for wrapping or clamping.
bool follows_lanes(const emitter *e, const ir_node *index);
// Whether each lane has its own copy of what the access touches.
static inline bool is_in_world_tile(const emitter *e, const ir_node *n) {
    return cpu_of(e)->across_worlds && ir_is_in_tile(n);
}

// ---- lane_choice.c

// Decides along which dimension lanes lie, and how many there are: 1 where vector code is impossible or would
// not pay.
void choose_lanes(emitter *e);

// ---- lane_costs.c

// An estimate of the cycles that one item takes with the variations at hand, in vectors of `lane_count`.
double estimate_cycles(emitter *e, int lane_count, bool lanes_are_alike);

// ---- worlds.c

// The loops of the entry point, where each lane has a world.
void emit_world_loops(emitter *e);
void emit_world_row(emitter *e, const ir_node *each);
// Whether the access is one of a row's that move all their elements at once, and which this emits.
bool emit_staged_access(emitter *e, const ir_node *n);
bool is_staged(const emitter *e, const ir_node *n);
// The bytes from the start of all tiles to the element, if there were one lane.
const char *tile_offset(const emitter *e, const ir_node *n, const char *index);

// ---- slices.c

bool may_read_copied_slice(const emitter *e, const ir_node *n);
// At the top of the code for a vector of worlds.
void emit_slice_copies(emitter *e);
// The `type` that starts at the word which `n` loads, from the copy if there is one, and else `otherwise`.
const char *prefer_copied_slice(const emitter *e, const ir_node *n, const char *type, const char *otherwise);

// ---- lanes.c

const char *vector_operand(const emitter *e, const ir_node *n);
// One loop over the active lanes. Only the last node may have a value.
void emit_per_lane(emitter *e, ir_node *const *nodes, int count);
void emit_lanes_nodes(emitter *e, ir_node *const *nodes, int count);
void emit_lanes_function(emitter *e, const ir_function *function);
static inline void emit_lanes_block(emitter *e, const ir_block *block) {
    emit_lanes_nodes(e, block->nodes.items, block->nodes.count);
}

// ---- lane_memory.c

// A base, and each lane's distance from it in bytes.
typedef struct lane_places {
    const char *base, *bytes;
} lane_places;

// Where the lanes' elements lie if they are neighbours.
typedef struct near_place {
    const char *first; // the element of lane 0
    const char *test;  // whether they are
} near_place;

lane_places places_of(const emitter *e, const ir_node *n);
near_place find_near_place(const emitter *e, const ir_node *n);
void emit_vector_access(emitter *e, ir_node *const *item, lane_form form);
void emit_vector_local(emitter *e, const ir_node *n);

// ---- rows.c

// Lane 0 of an offset that is a thread's own index times a stride, plus uniform values, and the stride; or
// NULL.
const char *first_offset(const emitter *e, const ir_node *offset, const char **out_step);
// Adds a line to the definitions, unless it is there.
void need_helper(emitter *e, const char *definition);
// The same for one that needs prelude_rows.h.
void need_row_helper(emitter *e, const char *definition);
// Emits the group of accesses that starts at `nodes[0]`, and returns its span; or 0 if there is none.
int emit_rows(emitter *e, ir_node *const *nodes, int most);

// ---- interior.c

// At the top of the loop along a row, whose counter is `tid`: runs on through the interior, if it starts
// here.
void emit_interior(emitter *e, const char *tid);
// Whether the interior has dealt with the node.
bool emit_affine_node(emitter *e, const ir_node *n);
// What stands for scalar_address in the interior, or NULL.
const char *interior_address(const emitter *e, const ir_node *n);

// The element that lane 0 touches.
static inline const char *lane_address(const emitter *e, const ir_node *n) {
    const char *address = interior_address(e, n);
    return address ? address : scalar_address(e, n);
}

// ---- tile_rows.c and products.c

// Chooses the rows of tiles that get vector code.
void plan_tile_rows(emitter *e);
void emit_tile_row(emitter *e, const ir_node *each);
void emit_cpu_product(emitter *e, const ir_node *n);
void emit_world_product(emitter *e, const ir_node *n);

// ---- records.c, for a kernel that records its sums

bool records_allow_lanes(const emitter *e);
// These come before all functions, at the top of the entry, and at the top of the code for one vector.
void emit_apply_function(emitter *e);
void emit_records_opening(emitter *e);
void emit_vector_record(emitter *e);
// Whether the node is such a sum, which this emits. It takes any kernel.
bool emit_recorded_sum(emitter *e, const ir_node *n);

// ---- turns.c

// The kernel's own code, which comes before the entry; and in that, the calls which run a block.
void emit_turn_function(emitter *e);
void emit_turns(emitter *e);
void emit_turn_end(emitter *e, const ir_node *barrier);
// Declares stack memory or a local.
void emit_lane_memory(emitter *e, const ir_node *n);

#endif
