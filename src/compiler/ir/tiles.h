// Tiles in the IR: memory that the lanes of a block share, and loops that they run together.
//
// A `tile` is an array of a constant size, which loads, stores and atomic operations reach as they reach any
// other. An `each` runs its block once for each element of a shape. Its parameters are the coordinates, and
// element k in row-major order belongs to lane k % block_dim, which computes it from its own scalars. Its
// results are what the lane's elements have yielded, folded by the operation `fold`.
//
//     %2 = tile                              wp.tile_load(a, 64, offset=n)
//     tile_reset %2
//     each (%3) [64] { store index(%2, %3), load index(memory 0, n + %3) }
//
// Tiles are written only inside an `each`, by `tile_copy` and `product`, and by native code. Within one
// `each`, no element reads what another writes, and each reads before it writes. There are no barriers, but
// for the program's own, until passes/tiles/barriers.c places them.
#ifndef WEFT_COMPILER_IR_TILES_H
#define WEFT_COMPILER_IR_TILES_H

#include "compiler/ir/builder.h"

typedef struct ir_shape {
    int ndim;
    int32_t extents[WEFT_MAX_DIMS];
} ir_shape;

static inline int32_t shape_size(const ir_shape *shape) {
    int64_t size = 1;
    for (int d = 0; d < shape->ndim; d++) size = min_i64(size * shape->extents[d], INT32_MAX);
    return (int32_t)size;
}

// The matrices of a product. Each is two operands: a tile, and the number of the element where it starts.
enum { PRODUCT_RESULT, PRODUCT_LEFT, PRODUCT_RIGHT, PRODUCT_MATRICES };
static inline int tile_operand(int matrix) { return 2 * matrix; }
static inline int start_operand(int matrix) { return 2 * matrix + 1; }

// Where a tile is kept, once passes/tiles/place.c has decided.
typedef struct tile_place {
    bool is_private; // each lane has its own elements in variables
    uint32_t offset_bytes;
    int32_t row_length, padding; // in elements: after each row there is a gap
} tile_place;

typedef struct tile_details {
    ir_shape shape; // of a product: its rows, its columns and the length of its sums

    // Of a tile. It has `page_count` times the elements of its shape.
    const weft_type *element;
    int32_t page_count;
    tile_place place;

    // Of a product.
    int32_t strides[PRODUCT_MATRICES][2];
    double factor;
    bool allows_tf32;
} tile_details;

static inline const weft_type *tile_element(const ir_node *tile) { return tile->details->element; }
static inline int32_t tile_page_size(const ir_node *tile) { return shape_size(&tile->details->shape); }
// An element has the same lane in every page.
static inline int32_t tile_page_stride(const ir_program *program, const ir_node *tile) {
    return (int32_t)round_up((size_t)tile_page_size(tile), (size_t)program->block_dim);
}

// Whether all lanes of the block have to reach the node together.
static inline bool ir_is_collective(const ir_node *n) {
    return n->op == IR_EACH || (ir_class_of(n) == CLASS_BLOCK && n->op != IR_TILE);
}
// Whether the node, or anything in its blocks, is collective.
bool ir_has_collective(const ir_node *n);

// A new tile, which is reset here.
ir_node *ir_tile(ir_builder *b, const tile_details *details);
void ir_tile_reset(ir_builder *b, ir_node *tile);
void ir_tile_copy(ir_builder *b, ir_node *to, ir_node *from);
// The address of an element. `tile` may be a parameter.
ir_node *ir_tile_address(ir_builder *b, ir_node *tile, const weft_type *element, ir_node *number);
// The same place as `address`, in another tile.
ir_node *ir_tile_rebase(ir_builder *b, ir_node *address, ir_node *tile);
// Copies or, if `from` is NULL, zeroes a page by an `each`. The numbers of the pages may be NULL for the
// first.
void ir_copy_elements(ir_builder *b, ir_node *to, ir_node *to_page, ir_node *from, ir_node *from_page);

// Zeroes a matrix of scalars that starts at the element `first`.
void ir_zero_matrix(ir_builder *b, ir_node *tile, ir_node *first, const int32_t *extents,
                    const int32_t *strides);

// Opens the block of an `each`, whose parameters are the coordinates.
ir_block *ir_open_each(ir_builder *b, const ir_shape *shape);
// Closes it, and returns the results.
ir_node **ir_close_each(ir_builder *b, const ir_shape *shape, ir_op fold, unsigned flags);
// The value that `fold` leaves any other unchanged with.
ir_node *ir_fold_identity(ir_builder *b, ir_op fold, weft_scalar type);

// The type in which a scalar passes between lanes, which is at least a word.
static inline weft_scalar lane_word_type(weft_scalar type) {
    if (scalar_bytes(type) >= 4) return type;
    return scalar_is_half(type) ? WEFT_FLOAT32 : WEFT_INT32;
}
// These two fold away where a block has one lane.
ir_node *ir_across(ir_builder *b, ir_op fold, ir_node *x);
void ir_barrier(ir_builder *b);
void ir_product(ir_builder *b, const tile_details *details, ir_node *const *operands, bool adds);

// A loop from 0 up to `count`, which is at least 1. ir_open_count gives the counter.
ir_node *ir_open_count(ir_builder *b);
void ir_close_count(ir_builder *b, int32_t count, unsigned flags);

#endif
