// Calls of the matrix product in prelude_product.h.
#include "compiler/emit/products.h"
#include "compiler/emit/cpu/cpu.h"

static product transposed(product p) {
    product t = {{p.matrices[PRODUCT_RESULT], p.matrices[PRODUCT_RIGHT], p.matrices[PRODUCT_LEFT]},
                 p.columns,
                 p.rows,
                 p.depth,
                 p.sum_type};
    for (factor *m = t.matrices; m < t.matrices + PRODUCT_MATRICES; m++)
        *m = (factor){m->address, m->type, m->column_stride, m->row_stride, m->is_aligned};
    return t;
}

// Vectors lie along the rows of the result, which should be long and dense.
void emit_cpu_product(emitter *e, const ir_node *n) {
    enum { FEWEST_COLUMNS = 8 };
    product p = product_of(e, n);
    bool is_narrow = min_i64(p.rows, p.columns) < FEWEST_COLUMNS;
    if (is_narrow ? p.columns < p.rows : p.matrices[PRODUCT_RESULT].row_stride == 1) p = transposed(p);
    text list = {.arena = e->arena};
    for (const factor *m = p.matrices; m < p.matrices + PRODUCT_MATRICES; m++)
        text_printf(&list, "(matrix){%s, OF_%s, %d, %d}, ", m->address, type_name(m->type), m->row_stride,
                    m->column_stride);
    emit_line(e, "%smultiply_%s(%s%d, %d, %d, %s, %d);", e->program->block_dim > 1 ? "if (!block_lane) " : "",
              type_name(p.sum_type), list.chars, p.rows, p.columns, p.depth, factor_literal(e, n, p.sum_type),
              (n->flags & FLAG_ADDS) != 0);
}

void emit_world_product(emitter *e, const ir_node *n) {
    product p = product_of(e, n);
    const char *type = type_name(p.sum_type);
    text list = {.arena = e->arena};
    for (int m = 0; m < PRODUCT_MATRICES; m++)
        text_printf(&list, "&IN_TILE(%s, %u) + %s, %d, %d, ", type,
                    n->args[tile_operand(m)]->details->place.offset_bytes,
                    scalar_operand(e, n->args[start_operand(m)]), p.matrices[m].row_stride,
                    p.matrices[m].column_stride);
    need_helper(e, arena_format(e->arena, "DEFINE_WORLD_PRODUCT(%s)", type));
    emit_line(e, "multiply_worlds_%s(%s%d, %d, %d, %s, %d, mask%d);", type, list.chars, p.rows, p.columns,
              p.depth, factor_literal(e, n, p.sum_type), (n->flags & FLAG_ADDS) != 0, lanes_of(e)->mask);
}
