// What derivatives need of operators that are matrices, and the derivatives of their product with a vector.
#include "linear/gemm.h"
#include "linear/operator.h"
#include "primitives/reduce.h"
#include "runtime/arrays/copy.h"
#include "sparse/sparse.h"

// ---- Stored operators

stored_operator operator_store(const weft_operator *a) {
    stored_operator stored = {.sparse = a->sparse ? *a->sparse : (weft_bsr){0},
                              .transpose = a->transpose ? *a->transpose : (weft_bsr){0},
                              .array = a->array,
                              .repeats = a->repeats};
    stored.sparse.overflow = stored.transpose.overflow = NULL; // which no routine of an operator keeps alive
    return stored;
}

stored_operator operator_with_values(const stored_operator *a, weft_array *values) {
    stored_operator other = *a;
    if (a->array)
        other.array = values;
    else
        other.sparse.values = values;
    return other;
}

void operator_release(stored_operator *a) {
    weft_bsr_release(&a->sparse);
    weft_bsr_release(&a->transpose);
    weft_array_release(a->array);
}

// ---- Transposes

static void swap_axes(view *v, int first) {
    view old = *v;
    for (int i = 0; i < 2; i++) {
        v->shape[first + i] = old.shape[first + !i];
        v->strides_bytes[first + i] = old.strides_bytes[first + !i];
    }
}

// The floats of an array of blocks, with two more dimensions.
static view floats_of(const weft_array *blocks) {
    const weft_type *block = blocks->info.type;
    view v = blocks->view;
    v.element_bytes = (int64_t)scalar_bytes(block->scalar);
    v.shape[v.ndim] = block->rows;
    v.strides_bytes[v.ndim++] = v.element_bytes * block->columns;
    v.shape[v.ndim] = block->columns;
    v.strides_bytes[v.ndim++] = v.element_bytes;
    return v;
}

// A copy with each block transposed in its place.
static weft_status transpose_blocks(const weft_array *blocks, weft_array **out) {
    const weft_array_info *info = &blocks->info;
    const weft_type *scalar = weft_type_scalar(info->type->scalar);
    weft_array_desc desc = {.type = weft_type_matrix(scalar->scalar, info->type->columns, info->type->rows),
                            .device = info->device,
                            .ndim = info->ndim,
                            .uninitialized = true};
    memcpy(desc.shape, info->shape, sizeof desc.shape);
    WEFT_TRY(scratch_array(desc, out));
    view from = floats_of(blocks), to = floats_of(*out);
    swap_axes(&from, info->ndim);
    HELD_ARRAY(source);
    HELD_ARRAY(dest);
    WEFT_TRY(array_in_buffer(blocks->buffer, scalar, &from, &source));
    WEFT_TRY(array_in_buffer((*out)->buffer, scalar, &to, &dest));
    return array_copy_values(dest, source);
}

weft_status operator_transpose(const stored_operator *a, stored_operator *out) {
    out->repeats = a->repeats;
    if (a->transpose.offsets) { // G^T G is symmetric
        out->sparse = bsr_share(&a->sparse);
        out->transpose = bsr_share(&a->transpose);
        return WEFT_OK;
    }
    if (a->sparse.offsets) return bsr_transpose_aside(&a->sparse, &out->sparse);
    if (!a->array) return WEFT_OK;
    view v = a->array->view;
    if (v.ndim == 2) swap_axes(&v, 0);
    HELD_ARRAY(turned);
    WEFT_TRY(array_in_buffer(a->array->buffer, a->array->info.type, &v, &turned));
    if (turned->info.type->kind == WEFT_TYPE_MATRIX) return transpose_blocks(turned, &out->array);
    out->array = weft_array_retain(turned);
    return WEFT_OK;
}

// ---- Adding to gradients

// The floats of a dense vector, with the type and shape of `like`.
static weft_status regroup(const weft_array *vector, const weft_array *like, weft_array **out) {
    view v = like->view;
    view_make_dense(&v);
    v.data = vector->info.data;
    return array_in_buffer(vector->buffer, like->info.type, &v, out);
}

weft_status vector_add_gradient(routine *r, const weft_array *vector, const weft_array *change) {
    if (!weft_array_grad(vector)) return WEFT_OK;
    HELD_ARRAY(regrouped);
    WEFT_TRY(regroup(change, vector, &regrouped));
    return routine_accumulate(r, vector->grad, regrouped);
}

// The elements of a strided gradient may share addresses, so it gets its part by way of a dense array.
weft_status operator_add_gradient(routine *r, const stored_operator *a, weft_array *u, weft_array *v,
                                  double alpha) {
    weft_array *gradient = weft_array_grad(operator_values(a));
    if (!gradient) return WEFT_OK;
    HELD_ARRAY(part);
    if (!gradient->info.is_contiguous) {
        WEFT_TRY(scratch_like(gradient, r->device, &part));
        WEFT_TRY(array_fill_values(part, NULL));
    }
    stored_operator stored = operator_with_values(a, part ? part : gradient);
    weft_operator total = operator_of(&stored);
    WEFT_TRY(operator_outer_step(r, &total, u, v, alpha));
    return part ? routine_accumulate(r, gradient, part) : WEFT_OK;
}

// ---- z = alpha A x + beta y

// For a dense vector.
static weft_status scale_vector(routine *r, const weft_array *vector, double factor) {
    const int64_t length = vector_length(vector);
    matrices row = {.data = vector->info.data,
                    .type = float_type_of(vector),
                    .count = 1,
                    .rows = 1,
                    .columns = length,
                    .row_stride = length,
                    .column_stride = 1};
    if (!length || factor == 1) return WEFT_OK;
    return gemm_scale(r, (scale_arguments){.dest = row, .source = row, .factor = factor});
}

// The gradient of x gains alpha A^T seed. What a diagonal of floats scales depends on how its vector is
// grouped, so where A is square, the seed is grouped as x is.
static weft_status pull_back_to_x(routine *r, const matvec_settings *s, weft_array *x, weft_array *seed) {
    HELD_OPERATOR(turned);
    HELD_ARRAY(regrouped);
    HELD_ARRAY(change);
    WEFT_TRY(operator_transpose(&s->a, &turned));
    WEFT_TRY(regroup(seed, vector_length(x) == vector_length(seed) ? x : seed, &regrouped));
    WEFT_TRY(scratch_like(x, r->device, &change));
    weft_operator transpose = operator_of(&turned);
    WEFT_TRY(operator_step(r, &transpose, regrouped, change, change, s->alpha, 0));
    return vector_add_gradient(r, x, change);
}

weft_status matvec_adjoint(const routine_desc *desc) {
    const matvec_settings *s = desc->settings;
    const weft_operator a = operator_of(&s->a);
    weft_array *x = desc->reads[MATVEC_X], *y = desc->reads[MATVEC_Y], *of_z = desc->writes[0]->grad;
    ROUTINE(r, desc->name, desc->device, .reads = {x, of_z, OPERATOR_ARRAYS(&a), TRANSPOSE_ARRAYS(&a)},
            .writes = {of_z, x->grad, weft_array_grad(y), weft_array_grad(operator_values(&s->a))});
    HELD_ARRAY(seed);
    HELD_ARRAY(dense_x);
    WEFT_TRY(vector_make_dense(of_z, true, true, &seed));
    WEFT_TRY(vector_make_dense(x, false, true, &dense_x));
    WEFT_TRY(array_fill_values(of_z, NULL));
    WEFT_TRY(operator_add_gradient(&r, &s->a, seed, dense_x, s->alpha));
    if (x->grad) WEFT_TRY(pull_back_to_x(&r, s, x, seed));
    if (!weft_array_grad(y)) return WEFT_OK;
    WEFT_TRY(scale_vector(&r, seed, s->beta));
    return vector_add_gradient(&r, y, seed);
}

weft_status matvec_tangent(const routine_desc *desc, weft_array *const *of_reads,
                           weft_array *const *of_writes) {
    const matvec_settings *s = desc->settings;
    weft_array *x = desc->reads[MATVEC_X], *of_x = of_reads[MATVEC_X], *of_y = of_reads[MATVEC_Y],
               *of_values = of_reads[MATVEC_VALUES], *of_z = of_writes[0];
    if (!of_z) return WEFT_OK;
    const stored_operator change = operator_with_values(&s->a, of_values);
    const weft_operator a = operator_of(&s->a), of_a = operator_of(&change);
    ROUTINE(r, desc->name, desc->device, .reads = {of_y}, .writes = {of_z});
    HELD_ARRAY(sum);
    HELD_ARRAY(regrouped);
    WEFT_TRY(vector_make_dense(of_y ? of_y : of_z, true, of_y, &sum));
    WEFT_TRY(scale_vector(&r, sum, of_y ? s->beta : 0));
    if (of_x) WEFT_TRY(weft_operator_apply(&a, of_x, sum, sum, s->alpha, 1));
    if (of_values) WEFT_TRY(weft_operator_apply(&of_a, x, sum, sum, s->alpha, 1));
    WEFT_TRY(regroup(sum, of_z, &regrouped));
    return array_copy_values(of_z, regrouped);
}
