// Lowering of tiles. A tile's value is a window on a `tile` of the IR, its root. Its one part is the number
// of its first element there. The builtins for any rank are here, and the others in library/tile_*.weft.
#ifndef WEFT_COMPILER_LOWER_TILES_OPERATIONS_H
#define WEFT_COMPILER_LOWER_TILES_OPERATIONS_H

#include "compiler/ir/tiles.h"
#include "compiler/lower/tiles/tiles.h"
#include "compiler/lower/values.h"

struct tile_window {
    ir_node *root; // in the function that is being lowered: a `tile`, a parameter, or briefly a result
    int32_t strides[WEFT_MAX_DIMS]; // in elements
    bool is_whole;                  // it has all elements of its root, in their order
    bool is_view;                   // of memory that it does not own, as a parameter is
    bool is_named;                  // a variable holds it, so assignment copies it
    bool is_of_lanes; // it comes from `wp.tile`: the elements of lanes that have returned do not count
    bool is_shared;   // as the program has asked; only `print` looks at this
};

static inline const weft_type *element_of(const value *tile) { return tile->type->tile_element; }
ir_shape shape_of(const value *tile);

// ---- values.c

// Notes that the kernel's lanes work together, and returns their number.
int use_block(lowering *l);
const weft_type *tile_type(const lowering *l, const weft_type *element, const ir_shape *shape);
// A tile whose elements are undefined. One that is made inside an `each` comes before that.
const value *tile_new(lowering *l, const weft_type *element, const ir_shape *shape);
const value *tile_with(const lowering *l, const weft_type *type, ir_node *first, tile_window window);
ir_node *tile_first(const lowering *l, const value *tile);
place tile_element_at(const lowering *l, const value *tile, ir_node *const *coordinates);
const value *tile_get(const lowering *l, const value *tile, ir_node *const *coordinates);
void tile_set(lowering *l, const value *tile, ir_node *const *coordinates, const value *element);
// Copies between two tiles of one shape that are apart, and converts the scalars.
void tile_copy_into(lowering *l, const value *to, const value *from);
// The same by an `each` with these flags.
void tile_copy_elements(lowering *l, const value *to, const value *from, unsigned flags);
const value *tile_copy(lowering *l, const value *tile);
bool may_share_root(const value *x, const value *y);
// `source`, or a copy of it if writing `target` element by element could change what is still to be read.
const value *tile_apart_from(lowering *l, const value *source, const value *target);
// Fails unless the tiles have one shape.
void expect_same_shape(const lowering *l, const value *x, const value *y);
// Fails if several of its elements are one, as in a broadcast.
void expect_writable(const lowering *l, const value *tile);

// An `each` under construction.
typedef struct each {
    ir_shape shape;
    unsigned flags;
    ir_node *at[WEFT_MAX_DIMS];
    bool is_collective;
} each;

each each_begin(lowering *l, const ir_shape *shape, unsigned flags);
// One element for each lane that reaches it.
each each_lane_begin(lowering *l);
ir_node **each_end(lowering *l, const each *e, ir_op fold);

// ---- arguments.c. A missing or None argument is NULL.

// A tuple, or anything else as a tuple of one item.
const value *as_tuple(lowering *l, const value *v);
int32_t constant_argument(const lowering *l, const value *v, const char *name);
bool flag_argument(const lowering *l, const value *v, const char *name, bool otherwise);
// Empty for what is no string.
const char *word_argument(const value *v, const char *otherwise);
ir_shape shape_argument(lowering *l, const value *v);
// An axis, counted from 0 up.
int axis_argument(const lowering *l, const value *v, int ndim);
const weft_type *dtype_argument(const lowering *l, const value *v, const weft_type *otherwise);
// An integer for each of `ndim` dimensions. With `may_be_short`, the last ones default to zero.
void offset_argument(lowering *l, const value *v, int ndim, bool may_be_short, ir_node **out);
// The new tile, as kept where `storage` says.
const value *with_storage(const lowering *l, const value *tile, const value *storage);

// ---- The builtins. `args` are in the order of the parameters that intrinsics.c lists, and have the kinds
// that it says.

typedef const value *tile_builtin(lowering *l, const value *const *args);

// makers.c
tile_builtin lower_tile_zeros, lower_tile_ones, lower_tile_empty, lower_tile_full, lower_tile_from_thread,
    lower_tile, lower_untile, lower_tile_stack;
const value *lower_random_tile(lowering *l, call *c);
const value *lower_tile_arange(lowering *l, call *c);
const value *tile_filled(lowering *l, const ir_shape *shape, const value *element);

// arrays.c
tile_builtin lower_tile_load, lower_tile_load_indexed, lower_tile_store, lower_tile_store_indexed,
    lower_tile_atomic_add, lower_tile_atomic_add_indexed;

// views.c
tile_builtin lower_tile_view, lower_tile_transpose, lower_tile_reshape, lower_tile_squeeze,
    lower_tile_broadcast, lower_tile_slice_indexed, lower_flat_tile;
// The view of `shape` elements from `offset` on, which may be NULL.
const value *tile_window_at(lowering *l, const value *tile, const value *offset, const ir_shape *shape);
const value *lower_tile_extract(lowering *l, call *c);
const value *lower_tile_scatter(lowering *l, call *c);

// elements.c
tile_builtin lower_tile_astype, lower_tile_assign, lower_tile_axpy;
const value *lower_tile_map(lowering *l, call *c);
// As lower_call, but `add` and `sub` also take structs.
const value *apply_to_elements(lowering *l, const value *function, call *c);
// For each leaf, whether sums take it in: it is a number, and no part of an array.
const bool *summed_leaves(const lowering *l, const weft_type *type);
// Adds `amount` atomically to those that can be. Returns their old values, and zeros for the others.
const value *add_atomically(lowering *l, const place *p, const value *amount);

// reductions.c
tile_builtin lower_tile_sum, lower_tile_min, lower_tile_max, lower_tile_argmin, lower_tile_argmax,
    lower_tile_reduce, lower_tile_dot;

// printing.c
const value *print_tile(lowering *l, const value *tile);

// products.c
const value *lower_tile_matmul(lowering *l, call *c);

#endif
