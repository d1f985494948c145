// Builds the operations of tiles.h.
#include "compiler/ir/tiles.h"

#include <math.h>

bool ir_has_collective(const ir_node *n) {
    if (ir_is_collective(n)) return true;
    for (int i = 0; i < ir_block_count(n); i++) {
        FOR_EACH(inner, n->blocks[i]->nodes) {
            if (ir_has_collective(*inner)) return true;
        }
    }
    return false;
}

// ---- Tiles

ir_node *ir_tile(ir_builder *b, const tile_details *details) {
    ir_node *tile = ir_make(b, &(ir_node){.op = IR_TILE, .type = WEFT_UINT64, .details = details}, NULL);
    ir_tile_reset(b, tile);
    return tile;
}

void ir_tile_reset(ir_builder *b, ir_node *tile) { ir_make(b, &(ir_node){.op = IR_TILE_RESET}, &tile); }

void ir_tile_copy(ir_builder *b, ir_node *to, ir_node *from) {
    ir_make(b, &(ir_node){.op = IR_TILE_COPY}, (ir_node *[]){to, from});
}

ir_node *ir_tile_address(ir_builder *b, ir_node *tile, const weft_type *element, ir_node *number) {
    return ir_index(b, tile, number, ir_int(b, WEFT_INT64, INT32_MAX),
                    ir_int(b, WEFT_INT64, (int64_t)element->size_bytes), false);
}

ir_node *ir_tile_rebase(ir_builder *b, ir_node *address, ir_node *tile) {
    if (address->op != IR_INDEX) return tile;
    return ir_index(b, ir_tile_rebase(b, ir_step_base(address), tile), ir_step_index(address),
                    ir_step_extent(address), ir_step_stride(address), address->wraps);
}

static ir_node *address_in_page(ir_builder *b, ir_node *tile, ir_node *page, ir_node *number) {
    if (page) {
        ir_node *first =
            ir_binary(b, IR_MUL, page, ir_int(b, WEFT_INT32, tile_page_stride(b->program, tile)));
        number = ir_binary(b, IR_ADD, first, number);
    }
    return ir_tile_address(b, tile, tile_element(tile), number);
}

void ir_copy_elements(ir_builder *b, ir_node *to, ir_node *to_page, ir_node *from, ir_node *from_page) {
    const type_leaf *leaves = type_leaves(tile_element(to));
    int count = type_leaf_count(tile_element(to));
    ir_shape flat = {1, {tile_page_size(to)}};
    ir_node *number = ir_open_each(b, &flat)->params.items[0], *no_grad = ir_no_gradient(b);
    ir_node *source = from ? address_in_page(b, from, from_page, number) : NULL;
    ir_node *target = address_in_page(b, to, to_page, number),
            **values = NEW_ARRAY(b->arena, ir_node *, count);
    for (int i = 0; i < count; i++) {
        values[i] = from ? ir_access(b, IR_LOAD, leaves[i].stored, source, no_grad, leaves[i].offset_bytes,
                                     NULL, NULL)
                         : ir_int(b, leaves[i].stored, 0);
    }
    for (int i = 0; i < count; i++)
        ir_access(b, IR_STORE, leaves[i].stored, target, no_grad, leaves[i].offset_bytes, values[i], NULL);
    ir_close_each(b, &flat, IR_ADD, 0);
}

void ir_zero_matrix(ir_builder *b, ir_node *tile, ir_node *first, const int32_t *extents,
                    const int32_t *strides) {
    ir_shape shape = {2, {extents[0], extents[1]}};
    ir_node *number = first, *const *coordinates = ir_open_each(b, &shape)->params.items;
    for (int d = 0; d < 2; d++)
        number = ir_binary(b, IR_ADD, number,
                           ir_binary(b, IR_MUL, coordinates[d], ir_int(b, WEFT_INT32, strides[d])));
    const weft_type *element = tile_element(tile);
    ir_access(b, IR_STORE, element->scalar, ir_tile_address(b, tile, element, number), ir_no_gradient(b), 0,
              ir_real(b, element->scalar, 0), NULL);
    ir_close_each(b, &shape, IR_ADD, 0);
}

void ir_product(ir_builder *b, const tile_details *details, ir_node *const *operands, bool adds) {
    ir_node model = {.op = IR_PRODUCT,
                     .arg_count = 2 * PRODUCT_MATRICES,
                     .flags = adds ? FLAG_ADDS : 0,
                     .details = details};
    ir_make_variadic(b, &model, operands);
}

// ---- Lanes

ir_node *ir_fold_identity(ir_builder *b, ir_op fold, weft_scalar type) {
    if (scalar_is_float(type)) return ir_real(b, type, fold == IR_ADD ? -0.0 : NAN);
    if (fold == IR_ADD || fold == IR_OR) return ir_int(b, type, 0);
    uint64_t top_bit = (uint64_t)1 << (8 * scalar_bytes(type) - 1),
             least = scalar_is_signed(type) ? top_bit : 0;
    return ir_int(b, type, (int64_t)(fold == IR_MAX ? least : ~least));
}

ir_node *ir_across(ir_builder *b, ir_op fold, ir_node *x) {
    if (b->program->block_dim == 1) return x;
    return ir_make(b, &(ir_node){.op = IR_ACROSS, .type = x->type, .fold = fold}, &x);
}

void ir_barrier(ir_builder *b) {
    if (b->program->block_dim > 1) ir_make(b, &(ir_node){.op = IR_BARRIER}, NULL);
}

// ---- Plain loops

ir_node *ir_open_count(ir_builder *b) {
    ir_node *zero = ir_int(b, WEFT_INT32, 0);
    return ir_loop_param(b, ir_open(b, true), zero);
}

void ir_close_count(ir_builder *b, int32_t count, unsigned flags) {
    ir_block *body = b->block;
    ir_node *next = ir_binary(b, IR_ADD, body->params.items[0], ir_int(b, WEFT_INT32, 1));
    ir_node *goes_on = ir_binary(b, IR_LT, next, ir_int(b, WEFT_INT32, count));
    ir_yield(b, body, next);
    ir_close(b);
    ir_loop(b, body, goes_on);
    body->owner->flags = flags;
}
