// Calls of the preludes' matrix products, with the sizes of their parts chosen for the shape.
#include "compiler/emit/emitter.h"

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

static product describe(const emitter *e, const ir_node *n) {
    const int32_t *extents = n->details->shape.extents;
    product p = {.rows = extents[0], .columns = extents[1], .depth = extents[2], .sum_type = WEFT_FLOAT32};
    for (int m = 0; m < PRODUCT_MATRICES; m++) {
        const ir_node *tile = n->args[tile_operand(m)];
        const weft_type *element = tile_element(tile);
        const char *address = arena_format(e->arena, "AT(char, %s, %s, %zu, 0)", tile_pointer(e, tile),
                                           scalar_operand(e, n->args[start_operand(m)]), element->size_bytes);
        const int32_t *strides = n->details->strides[m];
        const ir_node *first = n->args[start_operand(m)];
        int per_run = 16 / (int)element->size_bytes, along = strides[1] == 1;
        bool is_aligned = strides[along] == 1 && strides[!along] % per_run == 0 && ir_is_const(first) &&
                          first->bits % (uint64_t)per_run == 0;
        p.matrices[m] = (factor){address, element->scalar, strides[0], strides[1], is_aligned};
        if (element->scalar == WEFT_FLOAT64) p.sum_type = WEFT_FLOAT64;
    }
    return p;
}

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

static const char *factor_literal(const emitter *e, const ir_node *n, weft_scalar type) {
    return scalar_operand(
        e, &(ir_node){.op = IR_CONST, .type = type, .bits = scalar_from_real(type, n->details->factor)});
}

// Vectors lie along the rows of the result, which should be long and dense.
static void emit_for_cpu(emitter *e, const ir_node *n, product p) {
    enum { FEWEST_COLUMNS = 8 };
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

typedef struct part_size {
    int tall, wide;
} part_size;

static int64_t parts_of(int64_t count, int64_t size) { return (count + size - 1) / size; }

// The part that takes the workers the fewest multiplications and loads for one step of the sums.
static part_size choose_part(int32_t rows, int32_t columns, int workers, part_size largest,
                             bool must_divide) {
    part_size best = {1, 1};
    int64_t least = INT64_MAX;
    for (int tall = 1; tall <= largest.tall; tall *= 2) {
        for (int wide = 1; wide <= largest.wide; wide *= 2) {
            int64_t rounds = parts_of(parts_of(rows, tall) * parts_of(columns, wide), workers);
            int64_t cost = rounds * (tall * wide + 2 * (tall + wide));
            if (cost > least || (must_divide && (rows % tall || columns % wide))) continue;
            least = cost;
            best = (part_size){tall, wide};
        }
    }
    return best;
}

static bool suits_tensor_cores(const emitter *e, const ir_node *n, const product *p) {
    weft_scalar type = p->matrices[PRODUCT_LEFT].type;
    bool has_type = scalar_is_half(type) || (type == WEFT_FLOAT32 && n->details->allows_tf32);
    return has_type && p->matrices[PRODUCT_RIGHT].type == type && p->sum_type == WEFT_FLOAT32 &&
           e->program->block_dim % 32 == 0 && p->rows % 16 == 0 && p->columns % 8 == 0 &&
           p->depth * (int64_t)scalar_bytes(type) % 32 == 0;
}

static void emit_gpu_call(emitter *e, const ir_node *n, const product *p, const char *name, part_size part) {
    text list = {.arena = e->arena};
    for (const factor *m = p->matrices; m < p->matrices + PRODUCT_MATRICES; m++) {
        const char *type = type_name(m->type);
        text_printf(&list, "matrix<of_%s, %d, %d, %d>{(of_%s *)%s}, ", type, m->row_stride, m->column_stride,
                    m->is_aligned, type, m->address);
    }
    emit_line(e, "%s<%d, %d, %d, %d, %d, %d>(%s%s);", name, p->rows, p->columns, p->depth,
              (n->flags & FLAG_ADDS) != 0, part.tall, part.wide, list.chars,
              factor_literal(e, n, p->sum_type));
}

static void emit_for_gpu(emitter *e, const ir_node *n, const product *p) {
    int lanes = e->program->block_dim;
    bool uses_tensor_cores = suits_tensor_cores(e, n, p);
    if (uses_tensor_cores) {
        emit_line(e, "#if __CUDA_ARCH__ >= 800");
        emit_gpu_call(e, n, p, "multiply_in_warps",
                      choose_part(p->rows / 16, p->columns / 8, lanes / 32, (part_size){2, 8}, true));
        emit_line(e, "#else");
    }
    // A large block leaves each lane few registers.
    part_size largest = {lanes > 512 || p->sum_type == WEFT_FLOAT64 ? 4 : 8, 4};
    emit_gpu_call(e, n, p, "multiply_in_lanes", choose_part(p->rows, p->columns, lanes, largest, false));
    if (uses_tensor_cores) emit_line(e, "#endif");
}

void emit_product(emitter *e, const ir_node *n) {
    product p = describe(e, n);
    if (e->target)
        emit_for_cpu(e, n, p);
    else
        emit_for_gpu(e, n, &p);
}
