// A matrix product of tiles, as the emitters see it.
#ifndef WEFT_COMPILER_EMIT_PRODUCTS_H
#define WEFT_COMPILER_EMIT_PRODUCTS_H

#include "compiler/emit/emitter.h"
#include "compiler/ir/tiles.h"

typedef struct factor {
    const char *address;
    weft_scalar type;
    int32_t row_stride, column_stride;
    bool is_aligned; // as prelude_product.cuh means it
} factor;

typedef struct product {
    factor matrices[PRODUCT_MATRICES];
    int32_t rows, columns, depth;
    weft_scalar sum_type;
} product;

product product_of(const emitter *e, const ir_node *n);
// What it is multiplied by.
const char *factor_literal(const emitter *e, const ir_node *n, weft_scalar type);

#endif
