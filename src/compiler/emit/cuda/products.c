// Calls of the matrix products in prelude_product.cuh, with the sizes of their parts chosen for the shape.
#include "compiler/emit/products.h"
#include "compiler/emit/cuda/cuda.h"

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

void emit_cuda_product(emitter *e, const ir_node *n) {
    product p = product_of(e, n);
    int lanes = e->program->block_dim;
    bool uses_tensor_cores = suits_tensor_cores(e, n, &p);
    if (uses_tensor_cores) {
        emit_line(e, "#if __CUDA_ARCH__ >= 800");
        emit_gpu_call(e, n, &p, "multiply_in_warps",
                      choose_part(p.rows / 16, p.columns / 8, lanes / 32, (part_size){2, 8}, true));
        emit_line(e, "#else");
    }
    // A large block leaves each lane few registers.
    part_size largest = {lanes > 512 || p.sum_type == WEFT_FLOAT64 ? 4 : 8, 4};
    emit_gpu_call(e, n, &p, "multiply_in_lanes", choose_part(p.rows, p.columns, lanes, largest, false));
    if (uses_tensor_cores) emit_line(e, "#endif");
}
