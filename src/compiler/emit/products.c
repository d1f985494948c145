#include "compiler/emit/products.h"

product product_of(const emitter *e, const ir_node *n) {
    const int32_t *extents = n->details->shape.extents;
    product p = {.rows = extents[0], .columns = extents[1], .depth = extents[2], .sum_type = WEFT_FLOAT32};
    for (int m = 0; m < PRODUCT_MATRICES; m++) {
        const ir_node *tile = n->args[tile_operand(m)];
        const weft_type *element = tile_element(tile);
        const char *address = arena_format(e->arena, "AT(char, %s, %s, %zu, 0)", tile_pointer(e, tile),
                                           scalar_operand(e, n->args[start_operand(m)]), element->size_bytes);
        const int32_t *strides = n->details->strides[m];
        const ir_node *first = n->args[start_operand(m)];
        int per_packet = 16 / (int)element->size_bytes, along = strides[1] == 1;
        bool is_aligned = strides[along] == 1 && strides[!along] % per_packet == 0 && ir_is_const(first) &&
                          first->bits % (uint64_t)per_packet == 0;
        p.matrices[m] = (factor){address, element->scalar, strides[0], strides[1], is_aligned};
        if (element->scalar == WEFT_FLOAT64) p.sum_type = WEFT_FLOAT64;
    }
    return p;
}

const char *factor_literal(const emitter *e, const ir_node *n, weft_scalar type) {
    return scalar_operand(
        e, &(ir_node){.op = IR_CONST, .type = type, .bits = scalar_from_real(type, n->details->factor)});
}
