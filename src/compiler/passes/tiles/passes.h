// The passes for kernels whose lanes work together, in their order. All of that work is in the kernel's own
// function, since whatever uses a block is inlined.
#ifndef WEFT_COMPILER_PASSES_TILES_PASSES_H
#define WEFT_COMPILER_PASSES_TILES_PASSES_H

#include "compiler/ir/tiles.h"
#include "compiler/passes/passes.h"
#include "weft/kernel.h"

// Makes `tid` the index of a block, and works out that of a thread from it and the lane.
ir_program *pass_number_lanes(arena *a, const ir_program *program, weft_lane_layout layout);
// Has all lanes of a block take any branch with collective work in it that one of them takes.
ir_program *pass_converge(arena *a, const ir_program *program, bool may_overlap);
// Gives the two tiles of a copy the same memory where that changes no value.
ir_program *pass_share_tiles(arena *a, const ir_program *program);
// Leaves only `each` and `product` to write tiles, and only the atomic operations on them that are needed.
ir_program *pass_unpack_tiles(arena *a, const ir_program *program);
// Puts each tile into variables or shared memory, and notes the size of that in the facts.
ir_program *pass_place_tiles(arena *a, const ir_program *program, const code_target *target,
                             kernel_facts *facts);
ir_program *pass_place_barriers(arena *a, const ir_program *program, const kernel_facts *facts,
                                bool may_overlap);
// Checks the bounds of a load or a store once, where it can.
ir_program *pass_hoist_bounds(arena *a, const ir_program *program);
// Turns each `each` into loops, and the addresses in tiles into offsets. What is left of an `each` on the CPU
// is one row, with no results.
ir_program *pass_expand_tiles(arena *a, const ir_program *program, const code_target *target,
                              kernel_facts *facts);

// Copies an `each` as plain loops over all of its elements.
void clone_each_as_loops(cloner *c, const ir_node *each);
// The shared memory that a tile takes.
int64_t tile_bytes(const ir_program *program, const ir_node *tile, tile_place place);

// ---- lives.c: where each tile is in use

typedef struct tile_use {
    const ir_node *node;
    bool reads, writes;
} tile_use;

// A stretch of one block, outside which nothing needs what the tile holds.
typedef struct tile_life {
    LIST(tile_use) uses; // in order
    const ir_block *home;
    const ir_node *first, *last; // nodes of `home`
} tile_life;

typedef struct tile_lives {
    ir_list tiles;    // those that are used
    tile_life *of;    // by id
    int *start, *end; // by id: the position of a node, and that of the last one in its blocks
} tile_lives;

tile_lives find_tile_lives(arena *a, const ir_function *kernel);
// Works out the rest of a life from its uses.
void settle_life(tile_life *life);
// The tile that an operand of the node points into, or NULL; and what the node does with it.
ir_node *tile_in_operand(const ir_node *n, int position, tile_use *out);

// ---- indices.c: which element an access to a tile touches

typedef struct tile_index {
    ir_node *tile;
    ir_node *number;       // of the element; NULL if `constant` is
    int32_t constant;      // added to that
    uint64_t offset_bytes; // within the element, apart from run-time indices of components
} tile_index;

tile_index tile_index_of(const ir_node *access);
// The `each` around a node, or NULL.
const ir_node *enclosing_each(const ir_node *n);
// Whether the element belongs to the lane that touches it. If so, `out_rest` gets its number less that of the
// element of the `each`, which is a multiple of `block_dim`.
bool is_own_element(const ir_program *program, const ir_node *access, const struct index_form **out_rest);
// Whether no two elements of its `each` touch one element through this access.
bool touches_each_once(const ir_program *program, const ir_node *access);

#endif
