// Brings a product into the form that BLAS takes, with copies only of what does not have it.
#include "linear/gemm.h"

#include "base/pool.h"

// Below these, splitting costs more than tensor cores save.
enum { TF32_SIDE = 2048, TF32_DEPTH = 256 };

// The stride of a dimension of one element is free, and is chosen so that BLAS accepts it.
matrices matrices_of(const weft_array *array) {
    const weft_array_info *info = &array->info;
    const int64_t *shape = info->shape + info->ndim - 2, *strides = info->strides_bytes + info->ndim - 2;
    int64_t bytes = (int64_t)info->type->size_bytes, count = info->ndim == 3 ? info->shape[0] : 1;
    matrices m = {info->data,
                  float_type_of(array),
                  count,
                  shape[0],
                  shape[1],
                  count > 1 ? info->strides_bytes[0] / bytes : 0,
                  strides[0] / bytes,
                  strides[1] / bytes};
    if (m.columns == 1) m.column_stride = 1;
    if (m.rows == 1) m.row_stride = m.column_stride == 1 ? m.columns : 1;
    return m;
}

bool matrices_may_repeat(const matrices *m) {
    const int64_t extents[] = {m->count, m->rows, m->columns},
                  strides[] = {llabs(m->batch_stride), llabs(m->row_stride), llabs(m->column_stride)};
    for (int i = 0; i < 3; i++) {
        int64_t reach = 0; // of the dimensions inside this one
        for (int j = 0; j < 3; j++)
            reach += j != i && strides[j] <= strides[i] ? (extents[j] - 1) * strides[j] : 0;
        if (extents[i] > 1 && strides[i] <= reach) return true;
    }
    return false;
}

static bool prefers_columns(const matrices *m) { return llabs(m->row_stride) < llabs(m->column_stride); }

static bool suits_blas(const matrices *m, int type) {
    matrices turned = transposed(*m);
    return m->type == type && (has_dense_rows(m) || has_dense_rows(&turned)) &&
           leading_stride(m) <= INT32_MAX && m->batch_stride >= 0;
}

// Gives `m`, whose type and extents are set, memory with dense rows or dense columns.
static weft_status allocate(routine *r, matrices *m, bool by_columns) {
    size_t size_bytes;
    m->row_stride = by_columns ? 1 : m->columns;
    m->column_stride = by_columns ? m->rows : 1;
    m->batch_stride = m->rows * m->columns;
    if (__builtin_mul_overflow(m->batch_stride, m->count * float_bytes(m->type), &size_bytes))
        return FAIL(WEFT_OUT_OF_MEMORY, "%s: a copy of an operand would not fit in memory", r->name);
    return routine_scratch(r, size_bytes, &m->data);
}

static weft_status over_elements(routine *r, const char *entry, const matrices *m, const void *arguments,
                                 size_t argument_bytes) {
    int64_t blocks = min_i64(divide_up(m->count * m->rows * m->columns, GEMM_BLOCK),
                             (int64_t)r->device->info.processor_count * 32);
    return routine_on_gpu(r, &(program_launch){"gemm.cu", entry, float_defines(m->type), blocks, GEMM_BLOCK,
                                               arguments, argument_bytes});
}

weft_status gemm_scale(routine *r, scale_arguments s) {
    if (s.factor == 0) s.source = s.dest;
    if (prefers_columns(&s.dest))
        s = (scale_arguments){transposed(s.dest), transposed(s.source), s.factor, s.adds};
    return routine_is_on_gpu(r) ? over_elements(r, "scale", &s.dest, &s, sizeof s)
                                : routine_on_cpu(r, scale_on_cpu, &s, sizeof s);
}

static weft_status make_suitable(routine *r, matrices *m, int type) {
    if (suits_blas(m, type)) return WEFT_OK;
    matrices given = *m;
    m->type = type;
    WEFT_TRY(allocate(r, m, prefers_columns(&given)));
    return gemm_scale(r, (scale_arguments){*m, given, 1});
}

// ---- 3xTF32: Ootomo and Yokota, "Recovering single precision accuracy from Tensor Cores", 2022

static bool splitting_pays(const weft_device *device, const gemm_arguments *g) {
    const blas_ops *blas = device->backend->blas;
    return g->a.type == FLOAT_32 && blas->has_fast_tf32 && blas->has_fast_tf32(device) &&
           g->a.columns < INT32_MAX / 3 && min_i64(g->d.rows, g->d.columns) >= TF32_SIDE &&
           g->a.columns >= TF32_DEPTH;
}

// Triples the columns of `m`. The small terms come first, so that they are added to a small sum.
static weft_status split(routine *r, matrices *m, bool low_is_first) {
    split_arguments s = {.source = *m};
    m->columns *= 3;
    WEFT_TRY(allocate(r, m, prefers_columns(&s.source)));
    int64_t third = s.source.columns * m->column_stride;
    s = (split_arguments){*m, s.source, low_is_first ? 0 : third, low_is_first ? third : 0, 2 * third};
    if (prefers_columns(&s.source)) {
        s.source = transposed(s.source);
        s.dest = transposed(s.dest);
    }
    return over_elements(r, "split", &s.source, &s, sizeof s);
}

// ---- Products

static blas_matrices for_blas(const matrices *m) {
    return (blas_matrices){.data = m->data,
                           .is_transposed = !has_dense_rows(m),
                           .leading_stride = leading_stride(m),
                           .batch_stride = m->batch_stride};
}

static bool blas_is_ready(const routine *r) { return r->device->backend->blas->is_ready(r->device); }

static weft_status multiply_by_blas(routine *r, const gemm_arguments *g) {
    blas_matrices d = {
        .data = g->d.data, .leading_stride = g->d.row_stride, .batch_stride = g->d.batch_stride};
    return routine_multiply(r, (blas_product){.scalar = (weft_scalar)(WEFT_FLOAT16 + g->d.type),
                                              .count = g->d.count,
                                              .rows = g->d.rows,
                                              .columns = g->d.columns,
                                              .depth = g->a.columns,
                                              .a = for_blas(&g->a),
                                              .b = for_blas(&g->b),
                                              .d = d,
                                              .alpha = g->alpha,
                                              .beta = g->beta,
                                              .uses_tf32 = g->uses_tf32});
}

static weft_status multiply_on_gpu(routine *r, gemm_arguments g, bool allows_tf32x3) {
    if (!blas_is_ready(r)) {
        int64_t tiles = g.d.count * divide_up(g.d.rows, GEMM_TILE) * divide_up(g.d.columns, GEMM_TILE);
        return routine_on_gpu(r, &(program_launch){"gemm.cu", "multiply", float_defines(g.d.type), tiles,
                                                   GEMM_BLOCK, &g, sizeof g});
    }
    if (allows_tf32x3 && splitting_pays(r->device, &g)) {
        matrices turned = transposed(g.b);
        WEFT_TRY(split(r, &g.a, true));
        WEFT_TRY(split(r, &turned, false));
        g.b = transposed(turned);
        g.uses_tf32 = true;
    }
    return multiply_by_blas(r, &g);
}

// OpenBLAS takes the products of a batch in turn, and spreads a small one badly over threads.
static bool is_batch_of_small(const gemm_arguments *g) {
    int64_t side = pool_size() >= 4 && g->d.count >= pool_size() ? 128 : 32;
    return g->d.count > 1 && g->d.rows * g->d.columns <= side * side * side / g->a.columns;
}

bool gemm_is_sound(const gemm_arguments *g) {
    const matrices *a = &g->a, *b = &g->b, *d = &g->d;
    return a->count == d->count && b->count == d->count && a->rows == d->rows && a->columns == b->rows &&
           b->columns == d->columns && suits_blas(a, d->type) && suits_blas(b, d->type) &&
           suits_blas(d, d->type) && has_dense_rows(d);
}

weft_status gemm_run(routine *r, const gemm_arguments *g, bool allows_tf32x3) {
    if (routine_is_on_gpu(r)) return multiply_on_gpu(r, *g, allows_tf32x3);
    if (is_batch_of_small(g) || !blas_is_ready(r)) return multiply_on_cpu(r, g);
    return multiply_by_blas(r, g);
}

static matrices from_blas(const blas_product *p, const blas_matrices *m, int64_t rows, int64_t columns) {
    return (matrices){.data = m->data,
                      .type = (int)p->scalar - WEFT_FLOAT16,
                      .count = p->count,
                      .rows = rows,
                      .columns = columns,
                      .batch_stride = m->batch_stride,
                      .row_stride = m->is_transposed ? 1 : m->leading_stride,
                      .column_stride = m->is_transposed ? m->leading_stride : 1};
}

bool gemm_of_command(const device_command *c, gemm_arguments *out) {
    if (c->kind == COMMAND_CALL && c->call.function == run_tiles) {
        memcpy(out, c->call.arguments, sizeof *out);
        return true;
    }
    if (c->kind != COMMAND_PRODUCT) return false;
    const blas_product *p = c->product;
    *out = (gemm_arguments){from_blas(p, &p->a, p->rows, p->depth),
                            from_blas(p, &p->b, p->depth, p->columns),
                            from_blas(p, &p->d, p->rows, p->columns),
                            p->alpha,
                            p->beta,
                            p->uses_tf32};
    return true;
}

static bool are_same(const matrices *a, const matrices *b) {
    return a->data == b->data && a->batch_stride == b->batch_stride && a->row_stride == b->row_stride &&
           a->column_stride == b->column_stride;
}

weft_status gemm_multiply(routine *r, product p) {
    if (!p.d.count || !p.d.rows || !p.d.columns) return WEFT_OK;
    if (prefers_columns(&p.d))
        p = (product){transposed(p.b), transposed(p.a), transposed(p.c), transposed(p.d),
                      p.alpha,         p.beta,          p.allows_tf32x3, p.overlaps};
    int type = r->device->backend->blas->has_half_floats || p.d.type == FLOAT_64 ? p.d.type : FLOAT_32;
    bool has_terms = p.alpha != 0 && p.a.columns;
    bool is_direct = !p.overlaps && !matrices_may_repeat(&p.d) &&
                     (!has_terms || (suits_blas(&p.d, type) && has_dense_rows(&p.d)));
    gemm_arguments g = {p.a, p.b, p.d, p.alpha, p.beta};
    if (!is_direct) {
        g.d.type = type;
        WEFT_TRY(allocate(r, &g.d, false));
    }
    if (has_terms) {
        WEFT_TRY(make_suitable(r, &g.a, type));
        WEFT_TRY(make_suitable(r, &g.b, type));
        if (p.beta != 0 && !are_same(&p.c, &g.d)) WEFT_TRY(gemm_scale(r, (scale_arguments){g.d, p.c, 1}));
        WEFT_TRY(gemm_run(r, &g, p.allows_tf32x3));
    } else {
        WEFT_TRY(gemm_scale(r, (scale_arguments){g.d, p.c, p.beta}));
    }
    return is_direct ? WEFT_OK : gemm_scale(r, (scale_arguments){p.d, g.d, 1});
}
