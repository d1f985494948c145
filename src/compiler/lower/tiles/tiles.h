// What the rest of lowering needs of tiles. A function that takes any value passes on one without tiles.
#ifndef WEFT_COMPILER_LOWER_TILES_TILES_H
#define WEFT_COMPILER_LOWER_TILES_TILES_H

#include "compiler/lower/places/subscripts.h"

bool holds_tiles(const value *v);
bool same_tile_form(const value *x, const value *y);
// What a variable holds once it is assigned `v`.
const value *tiles_for_variable(lowering *l, const value *v);
// Whether `v` has tiles, which the variable holds only until the end of the block. It then needs no common
// tile where paths meet.
bool is_block_tile(lowering *l, int variable, const value *v);
// What a variable that a loop assigns starts it with, and what it starts the next trip with.
const value *tiles_for_loop(lowering *l, const value *v);
const value *tiles_for_next_trip(lowering *l, const value *first, const value *next);
// Gives the values of the two arms of a branch the same tiles.
void merge_tiles(lowering *l, ir_block *const arms[2], const value *values[2]);
// A call passes and returns the roots of a value's tiles after its parts. A returned tile is copied.
void flatten_roots(lowering *l, const value *v, ir_list *out);
const value *tiles_as_parameters(lowering *l, const value *v);
const value *tiles_from_results(lowering *l, const value *v, ir_node **roots);

place index_tile(lowering *l, const value *tile, const subscript *subscripts, int count);
// A lane's own write to a place goes between these two, if the first returns true.
bool begin_lane_write(lowering *l, const place *p);
void end_lane_write(lowering *l);
void assign_to_view(lowering *l, const value *view, const value *source);
// `tile += operand` and its kin. False for an operator that makes a new tile.
bool update_tile(lowering *l, const char *operation, const value *tile, const value *operand);
// Lowers an operator on tiles, or the like. NULL for any other call.
const value *lower_tile_operator(lowering *l, call *c);

bool is_in_each(const lowering *l);
void lower_each_loop(lowering *l, const ast *node, const value *elements);
void lower_barrier(lowering *l);
// In debug mode, fails unless the lanes that have not returned agree on it.
void check_lanes_agree(lowering *l, ir_node *condition);

// The intrinsics for tiles, in the manner of builtins/intrinsics.h.
const char *tile_intrinsic_expects(const char *name);
void list_tile_intrinsics(text *t);
const value *lower_tile_intrinsic(lowering *l, call *c);

#endif
