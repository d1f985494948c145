// Products of two matrices, and their derivatives.
#include "sparse/parts.h"

static const char name[] = "bsr_mm";

typedef struct product_settings {
    bsr_operand dest, x, y;
    double alpha;
    bool overwrites;
} product_settings;

static weft_status product_adjoint(const routine_desc *desc);
static weft_status product_tangent(const routine_desc *desc, weft_array *const *of_reads,
                                   weft_array *const *of_writes);

// Adds alpha x y to the blocks that `dest` has, or sets them to it.
static weft_status add_product(const product_settings *s) {
    const weft_bsr *d = &s->dest.matrix;
    // A derivative needs all reads but the last.
    ROUTINE(r, name, bsr_device(d),
            {BSR_ARRAYS(&s->x.matrix), BSR_ARRAYS(&s->y.matrix), d->offsets, d->row_counts, d->columns,
             s->overwrites ? NULL : d->values},
            {d->values}, product_adjoint, 0x7ff, s, sizeof *s, .tangent = product_tangent);
    bsr_update_arguments a = {
        bsr_row_grid(&s->dest, 4, 1), s->dest.view, s->x.view, s->y.view, s->alpha, !s->overwrites};
    const bsr_arithmetic *arithmetic = bsr_arithmetic_for(a.dest.scalar, a.dest.scalar);
    if (!routine_is_on_gpu(&r)) return routine_on_cpu(&r, arithmetic->add_product, &a, sizeof a);
    return BSR_RUN(&r, ((bsr_step){"bsr_values.cu", "bsr_add_product", arithmetic->defines}), a, 0);
}

weft_status bsr_transpose_aside(const weft_bsr *m, weft_bsr *out) {
    const weft_type *block = m->values->info.type;
    weft_device *device = bsr_device(m);
    WEFT_TRY(bsr_new_scratch(WEFT_INT32, device, (int64_t)m->column_count + 1, true, &out->offsets));
    WEFT_TRY(bsr_new_scratch(WEFT_INT32, device, m->nnz, false, &out->columns));
    WEFT_TRY(scratch_array((weft_array_desc){weft_type_matrix(block->scalar, block->columns, block->rows),
                                             device,
                                             1,
                                             {m->nnz},
                                             .uninitialized = true},
                           &out->values));
    HELD_ARRAY(values);
    WEFT_TRY(array_view(&(weft_array){.info = {.type = block}, .buffer = m->values->buffer}, &m->values->view,
                        &values));
    weft_bsr source = *m;
    source.values = values;
    return weft_bsr_assign(out, &source, &(weft_bsr_assignment){1, true});
}

// The gradient of x gains seed y^T, and that of y gains x^T seed.
static weft_status add_gradient(const product_settings *s, bool is_of_x) {
    bsr_operand gradient = bsr_gradient_of(is_of_x ? &s->x : &s->y), seed = bsr_gradient_of(&s->dest);
    if (!gradient.matrix.values) return WEFT_OK;
    HELD_MATRIX(turned);
    WEFT_TRY(bsr_transpose_aside(is_of_x ? &s->y.matrix : &s->x.matrix, &turned));
    bsr_operand factor = bsr_operand_of(&turned);
    return add_product(
        &(product_settings){gradient, is_of_x ? seed : factor, is_of_x ? factor : seed, s->alpha});
}

static weft_status product_adjoint(const routine_desc *desc) {
    const product_settings *s = desc->settings;
    WEFT_TRY(add_gradient(s, true));
    WEFT_TRY(add_gradient(s, false));
    return bsr_update(name, (bsr_sum){bsr_gradient_of(&s->dest), !s->overwrites});
}

// The places of the factors' values among the reads.
enum { X_VALUES = 3, Y_VALUES = 7 };

static weft_status product_tangent(const routine_desc *desc, weft_array *const *of_reads,
                                   weft_array *const *of_writes) {
    const product_settings *s = desc->settings;
    if (!of_writes[0]) return WEFT_OK;
    bsr_operand sum = bsr_with_values(&s->dest, of_writes[0]),
                dx = bsr_with_values(&s->x, of_reads[X_VALUES]),
                dy = bsr_with_values(&s->y, of_reads[Y_VALUES]);
    WEFT_TRY(bsr_update(name, (bsr_sum){.dest = sum, .beta = !s->overwrites}));
    if (dx.matrix.values)
        WEFT_TRY(add_product(&(product_settings){.dest = sum, .x = dx, .y = s->y, .alpha = s->alpha}));
    if (!dy.matrix.values) return WEFT_OK;
    return add_product(&(product_settings){.dest = sum, .x = s->x, .y = dy, .alpha = s->alpha});
}

static weft_status check_factors(const weft_bsr *x, const weft_bsr *y, const weft_bsr *z) {
    WEFT_TRY(bsr_check_pair(name, "x", x, z));
    WEFT_TRY(bsr_check_pair(name, "y", y, z));
    const weft_type *left = x->values->info.type, *right = y->values->info.type,
                    *block = z->values->info.type;
    if (left->columns != right->rows || block->rows != left->rows || block->columns != right->columns)
        return REFUSE("%s: blocks of shapes (%d, %d) and (%d, %d) have no product of shape (%d, %d)", name,
                      left->rows, left->columns, right->rows, right->columns, block->rows, block->columns);
    if (x->column_count == y->row_count) return WEFT_OK;
    return REFUSE("%s: `x` has %d columns of blocks, but `y` has %d rows", name, x->column_count,
                  y->row_count);
}

static weft_status check_pattern(const weft_bsr *pattern, const bsr_plan *plan, const weft_bsr *z) {
    WEFT_TRY(bsr_require_size(name, "pattern", pattern, plan->row_count, plan->column_count));
    return bsr_check_structure(name, pattern, z);
}

weft_status weft_bsr_mm(const weft_bsr *x, const weft_bsr *y, weft_bsr *z, double alpha, double beta,
                        const weft_bsr_product_desc *desc) {
    IN_STANDARD_FLOAT_MODE;
    weft_bsr_product_desc how = desc ? *desc : (weft_bsr_product_desc){0};
    WEFT_TRY(bsr_check_dest(name, "z", z, how.topology));
    WEFT_TRY(check_factors(x, y, z));
    if (how.topology != WEFT_BSR_COMPACT || (beta != 0 && z->nnz))
        WEFT_TRY(bsr_require_size(name, "z", z, x->row_count, y->column_count));
    if (how.max_new_nnz && *how.max_new_nnz < 0)
        return REFUSE("%s: `max_new_nnz` is %d", name, *how.max_new_nnz);
    HELD_PLAN(plan) = {name, how.topology, x->row_count, y->column_count, BSR_FROM_UNION};
    if (how.pattern) WEFT_TRY(check_pattern(how.pattern, &plan, z));

    bool is_masked = how.topology == WEFT_BSR_MASKED, multiplies = alpha != 0 && x->nnz && y->nnz;
    if (multiplies) {
        plan.x = bsr_share(x);
        plan.y = bsr_share(y);
    }
    if (beta != 0 && z->nnz && !is_masked) plan.z = bsr_share(z);
    plan.most_blocks = plan.z.nnz;
    if (how.pattern) {
        plan.pattern =
            bsr_share(&(weft_bsr){how.pattern->row_count, how.pattern->column_count, how.pattern->nnz,
                                  how.pattern->offsets, how.pattern->row_counts, how.pattern->columns});
        plan.most_blocks = how.pattern->nnz;
    } else if (multiplies) {
        plan.from = BSR_FROM_PRODUCT;
        plan.may_overflow = how.max_new_nnz != NULL;
        plan.most_blocks = how.max_new_nnz ? plan.most_blocks + *how.max_new_nnz : -1;
    }
    if (plan.most_blocks < 0 && how.topology == WEFT_BSR_COMPACT && is_captured(bsr_device(z)))
        return FAIL(WEFT_MISMATCH,
                    "%s: a capture cannot wait for the number of blocks in the product; give `max_new_nnz`, "
                    "reuse a topology, or use a masked or padded one",
                    name);
    WEFT_TRY(bsr_build(&plan, z));
    product_settings s = {bsr_operand_of(z), bsr_operand_of(&plan.x), bsr_operand_of(&plan.y), alpha,
                          multiplies && (is_masked ? beta == 0 : !plan.z.values)};
    if (!s.overwrites)
        WEFT_TRY(bsr_update(name, (bsr_sum){s.dest, is_masked ? beta : 0, bsr_operand_of(&plan.z), beta}));
    return multiplies ? add_product(&s) : WEFT_OK;
}
