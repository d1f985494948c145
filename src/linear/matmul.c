// The public dense products: their checks and their derivatives.
#include "linear/gemm.h"
#include "runtime/arrays/copy.h"

static shape_text shape_of(const weft_array *array) {
    return describe_shape(array->info.ndim, array->info.shape);
}

// `array` may be NULL.
static weft_status check_operand(const char *name, const weft_array *array, const weft_array *a, int64_t rows,
                                 int64_t columns) {
    if (!array) return WEFT_OK;
    const weft_array_info *info = &array->info;
    if (info->type != a->info.type)
        return FAIL(WEFT_MISMATCH, "matmul: expected `%s` to have the type of `a`, %s, but found %s", name,
                    a->info.type->name, info->type->name);
    int ndim = a->info.ndim;
    const int64_t batched[] = {a->info.shape[0], rows, columns}, *shape = batched + 3 - ndim;
    if (info->ndim != ndim || memcmp(info->shape, shape, (size_t)ndim * sizeof *shape) != 0)
        return FAIL(WEFT_MISMATCH, "matmul: expected `%s` to have shape %s, but found %s; `a` has %s", name,
                    describe_shape(ndim, shape).chars, shape_of(array).chars, shape_of(a).chars);
    if (max_i64(a->info.shape[0], max_i64(rows, columns)) > INT32_MAX)
        return FAIL(WEFT_INVALID_ARGUMENT, "matmul: `%s` has an extent of 2^31 or more", name);
    return floats_are_aligned(array)
               ? WEFT_OK
               : FAIL(WEFT_MISMATCH, "matmul: the elements of `%s` are not aligned", name);
}

typedef struct extents {
    int64_t m, n, k;
} extents;

static weft_status check_factors(const weft_matmul_desc *desc, extents *out) {
    REQUIRE(desc);
    REQUIRE(desc->a);
    REQUIRE(desc->b);
    const weft_array_info *a = &desc->a->info, *b = &desc->b->info;
    if (a->type->kind != WEFT_TYPE_SCALAR || !scalar_is_float(a->type->scalar))
        return FAIL(WEFT_MISMATCH, "matmul: expected arrays of floats, but found %s", a->type->name);
    if (a->ndim != 2 && a->ndim != 3)
        return FAIL(WEFT_MISMATCH, "matmul: expected two dimensions, or three for a batch, but `a` has %d",
                    a->ndim);
    *out = (extents){a->shape[a->ndim - 2], b->shape[b->ndim - 1], a->shape[a->ndim - 1]};
    WEFT_TRY(check_operand("a", desc->a, desc->a, out->m, out->k));
    return check_operand("b", desc->b, desc->a, out->k, out->n);
}

static bool overlap(const weft_array *a, const weft_array *b) { return a && b && arrays_overlap(a, b); }

// ---- The adjoint

static matrices slice(matrices m, int axis, int64_t i) {
    m.data = matrix_at(&m, axis == 0 ? i : 0, axis == 1 ? i : 0, axis == 2 ? i : 0);
    long long *lengths[] = {&m.count, &m.rows, &m.columns};
    *lengths[axis] = 1;
    return m;
}

// d += alpha a b, or without `b`, d += alpha a. Elements of `d` that share an address, as those of a
// broadcast operand do, take turns.
static weft_status accumulate(routine *r, product p) {
    const int64_t sizes[] = {p.d.count, p.d.rows, p.d.columns},
                  strides[] = {llabs(p.d.batch_stride), llabs(p.d.row_stride), llabs(p.d.column_stride)};
    bool has_b = p.b.count;
    p.c = p.d;
    p.beta = 1;
    if (!sizes[0] || !sizes[1] || !sizes[2]) return WEFT_OK;
    if (!matrices_may_repeat(&p.d))
        return has_b ? gemm_multiply(r, p) : gemm_scale(r, (scale_arguments){p.d, p.a, p.alpha, true});
    int axis = 0;
    for (int i = 1; i < 3; i++)
        axis = sizes[axis] == 1 || (sizes[i] > 1 && strides[i] < strides[axis]) ? i : axis;
    for (int64_t i = 0; i < sizes[axis]; i++) {
        product part = p;
        part.d = slice(p.d, axis, i);
        if (axis != 2 || !has_b) part.a = slice(p.a, axis, i);
        if (axis != 1 && has_b) part.b = slice(p.b, axis, i);
        WEFT_TRY(accumulate(r, part));
    }
    return WEFT_OK;
}

// With `consumes`, the adjoint of `d` is zeroed, though not what it receives as that of an operand.
static weft_status add_adjoints(const weft_matmul_desc *desc, const weft_matmul_adjoints *adjoints,
                                bool consumes) {
    weft_array *totals[] = {adjoints->a, adjoints->b, adjoints->c};
    ROUTINE(r, "adj_matmul", desc->a->info.device,
            {desc->a, desc->b, adjoints->d, totals[0], totals[1], totals[2]},
            {totals[0], totals[1], totals[2], consumes ? adjoints->d : NULL});
    HELD_ARRAY(copy);
    if (overlap(totals[0], adjoints->d) || overlap(totals[1], adjoints->d) ||
        overlap(totals[2], adjoints->d)) {
        WEFT_TRY(scratch_like(adjoints->d, r.device, &copy));
        WEFT_TRY(array_copy_values(copy, adjoints->d));
        if (consumes) WEFT_TRY(array_fill_values(adjoints->d, NULL));
    }
    matrices seed = matrices_of(copy ? copy : adjoints->d);
    product parts[] = {
        {seed, transposed(matrices_of(desc->b)), .alpha = desc->alpha, .allows_tf32x3 = desc->allow_tf32x3},
        {transposed(matrices_of(desc->a)), seed, .alpha = desc->alpha, .allows_tf32x3 = desc->allow_tf32x3},
        {seed, .alpha = desc->beta},
    };
    for (int i = 0; i < 3; i++) {
        if (!totals[i] || parts[i].alpha == 0) continue;
        parts[i].d = matrices_of(totals[i]);
        WEFT_TRY(accumulate(&r, parts[i]));
    }
    return consumes && !copy ? array_fill_values(adjoints->d, NULL) : WEFT_OK;
}

weft_status weft_matmul_adjoint(const weft_matmul_desc *desc, const weft_matmul_adjoints *adjoints) {
    IN_STANDARD_FLOAT_MODE;
    extents e;
    WEFT_TRY(check_factors(desc, &e));
    REQUIRE(adjoints);
    REQUIRE(adjoints->d);
    WEFT_TRY(check_operand("adj_a", adjoints->a, desc->a, e.m, e.k));
    WEFT_TRY(check_operand("adj_b", adjoints->b, desc->a, e.k, e.n));
    WEFT_TRY(check_operand("adj_c", adjoints->c, desc->a, e.m, e.n));
    WEFT_TRY(check_operand("adj_d", adjoints->d, desc->a, e.m, e.n));
    const weft_array *totals[] = {adjoints->a, adjoints->b, adjoints->c};
    for (int i = 0; i < 3; i++) {
        if (overlap(totals[i], desc->a) || overlap(totals[i], desc->b))
            return FAIL(WEFT_MISMATCH, "matmul: `adj_%c` shares memory with `a` or `b`", 'a' + i);
    }
    return add_adjoints(desc, adjoints, false);
}

static weft_status reverse(const routine_desc *recorded) {
    const weft_matmul_desc *desc = recorded->settings;
    return add_adjoints(desc,
                        &(weft_matmul_adjoints){desc->a->grad, desc->b->grad,
                                                weft_array_grad(recorded->reads[2]), desc->d->grad},
                        true);
}

// ---- The tangent

// It is summed in scratch if its place is also that of an operand's.
static weft_status push_forward(const routine_desc *recorded, weft_array *const *of_reads,
                                weft_array *const *of_writes) {
    const weft_matmul_desc *desc = recorded->settings;
    weft_array *of_a = of_reads[0], *of_b = of_reads[1], *of_c = of_reads[2], *of_d = of_writes[0];
    if (!of_d) return WEFT_OK;
    ROUTINE(r, recorded->name, recorded->device, .reads = {desc->a, desc->b, of_a, of_b, of_c},
            .writes = {of_d});
    HELD_ARRAY(aside);
    if (overlap(of_d, of_a) || overlap(of_d, of_b) || overlap(of_d, of_c))
        WEFT_TRY(scratch_like(of_d, r.device, &aside));
    weft_array *sum = aside ? aside : of_d;
    weft_matmul_desc terms[] = {{.a = of_a, .b = desc->b}, {.a = desc->a, .b = of_b}};
    if (!sum->info.size) return WEFT_OK;
    WEFT_TRY(gemm_scale(&r, (scale_arguments){.dest = matrices_of(sum),
                                              .source = matrices_of(of_c ? of_c : sum),
                                              .factor = of_c ? desc->beta : 0}));
    for (size_t i = 0; i < COUNT_OF(terms); i++) {
        if (!terms[i].a || !terms[i].b) continue;
        WEFT_TRY(accumulate(&r, (product){.a = matrices_of(terms[i].a),
                                          .b = matrices_of(terms[i].b),
                                          .d = matrices_of(sum),
                                          .alpha = desc->alpha,
                                          .allows_tf32x3 = desc->allow_tf32x3}));
    }
    return array_copy_values(of_d, sum);
}

// ---- The product

weft_status weft_matmul(const weft_matmul_desc *desc) {
    IN_STANDARD_FLOAT_MODE;
    extents e;
    WEFT_TRY(check_factors(desc, &e));
    REQUIRE(desc->d);
    WEFT_TRY(check_operand("c", desc->c, desc->a, e.m, e.n));
    WEFT_TRY(check_operand("d", desc->d, desc->a, e.m, e.n));
    weft_array *c = desc->beta != 0 ? desc->c : NULL, *d = desc->d;
    if (desc->beta != 0 && !c) return FAIL(WEFT_INVALID_ARGUMENT, "matmul: `c` is needed unless `beta` is 0");
    product p = {matrices_of(desc->a),
                 matrices_of(desc->b),
                 matrices_of(c ? c : d),
                 matrices_of(d),
                 desc->alpha,
                 desc->beta,
                 desc->allow_tf32x3,
                 overlap(d, desc->a) || overlap(d, desc->b) ||
                     (overlap(d, c) && !views_equal(&d->view, &c->view))};
    ROUTINE(r, "matmul", d->info.device, {desc->a, desc->b, c}, {d}, reverse, 1 | 2 /* a and b */, desc,
            sizeof *desc, .tangent = push_forward);
    return gemm_multiply(&r, p);
}

const char *weft_matmul_library(bool on_gpu) {
    return (on_gpu ? gpu_backend() : host_device()->backend)->blas->path();
}
