// Linear operators: their checks, their products with a vector, and Jacobi's preconditioner.
#include "linear/operator.h"

#include "runtime/arrays/copy.h"
#include "sparse/sparse.h"

#include <inttypes.h>

// ---- Vectors

static weft_status check_floats(const char *name, const char *label, const weft_array *array,
                                const weft_array *like) {
    const weft_type *type = array->info.type;
    if (!type_is_numeric(type) || !scalar_is_float(type->scalar))
        return FAIL(WEFT_MISMATCH, "%s: expected `%s` to hold floats, but found %s", name, label, type->name);
    if (like && type->scalar != like->info.type->scalar)
        return FAIL(WEFT_MISMATCH, "%s: expected `%s` to hold %s, as `x` does, but found %s", name, label,
                    scalar_name(like->info.type->scalar), type->name);
    if (like && array->info.device != like->info.device)
        return FAIL(WEFT_MISMATCH, "%s: expected `%s` on %s, as `x` is, but it is on %s", name, label,
                    like->info.device->info.alias, array->info.device->info.alias);
    return floats_are_aligned(array)
               ? WEFT_OK
               : FAIL(WEFT_MISMATCH, "%s: the elements of `%s` are not aligned", name, label);
}

weft_status vector_check(const char *name, const char *label, const weft_array *vector,
                         const weft_array *like) {
    if (!vector) return FAIL(WEFT_INVALID_ARGUMENT, "%s: the vector `%s` is missing", name, label);
    return check_floats(name, label, vector, like);
}

weft_status vector_make_dense(weft_array *vector, bool must_copy, bool is_read, weft_array **out) {
    if (vector->info.is_contiguous && !must_copy) {
        *out = weft_array_retain(vector);
        return WEFT_OK;
    }
    WEFT_TRY(scratch_like(vector, vector->info.device, out));
    return is_read ? array_copy_values(*out, vector) : WEFT_OK;
}

// One of the `count` vectors in a contiguous one, with its share of the gradient.
static weft_status vector_part(weft_array *vector, int count, int index, weft_array **out) {
    const int64_t size = vector->info.size / count;
    HELD_ARRAY(flat);
    WEFT_TRY(weft_array_reshape(vector, 1, &vector->info.size, &flat));
    return weft_array_slice(flat, &(weft_slice){index * size, size, 1}, 1, out);
}

// ---- Describing and checking

static int64_t rows_of(const weft_type *block) { return block->kind == WEFT_TYPE_SCALAR ? 1 : block->rows; }
static int64_t columns_of(const weft_type *block) {
    return block->kind == WEFT_TYPE_MATRIX ? block->columns : 1;
}

// A diagonal of floats that has one for each of the elements of its vector scales whole elements. `x` holds
// `repeats` vectors, or is NULL.
static operator_arguments describe(const weft_array *array, const weft_array *x, int repeats) {
    const weft_array_info *info = &array->info;
    const int64_t bytes = float_bytes(float_type_of(array));
    operator_arguments a = {info->data,
                            float_type_of(array),
                            info->ndim == 1,
                            .blocks_across = info->ndim == 1 ? 1 : info->shape[1],
                            .block_rows = rows_of(info->type),
                            .block_columns = columns_of(info->type),
                            .row_stride = info->strides_bytes[0] / bytes,
                            .column_stride = info->ndim == 1 ? 0 : info->strides_bytes[1] / bytes,
                            .inner_stride = columns_of(info->type)};
    a.scales_components = a.is_diagonal && info->type->kind != WEFT_TYPE_MATRIX;
    if (a.is_diagonal && info->type->kind == WEFT_TYPE_SCALAR && x && x->info.size / repeats == info->size) {
        a.block_rows = (int64_t)x->info.type->size_bytes / bytes;
        a.inner_stride = 0;
    }
    a.row_count = info->shape[0] * a.block_rows;
    return a;
}

typedef struct extents {
    int64_t rows, columns; // of floats
} extents;

static weft_status check_factor(const char *name, const char *label, const weft_bsr *factor, int32_t size,
                                const weft_array *x) {
    WEFT_TRY(bsr_check(name, label, factor));
    const weft_type *type = factor->values->info.type;
    const weft_scalar scalar = x->info.type->scalar;
    if (factor->row_count != size || factor->column_count != size || type->kind != WEFT_TYPE_SCALAR ||
        (type->scalar != scalar && (type->scalar != WEFT_FLOAT32 || scalar != WEFT_FLOAT64)))
        return FAIL(WEFT_MISMATCH,
                    "%s: expected the factors of `%s` to be %d x %d of %s, but found %d x %d of %s", name,
                    label, size, size, scalar_name(scalar), factor->row_count, factor->column_count,
                    type->name);
    if (factor->values->grad)
        return FAIL(WEFT_MISMATCH, "%s: the factors of `%s` are constants, but one has a gradient", name,
                    label);
    return WEFT_OK;
}

static weft_status check_matrix(const char *name, const char *label, const weft_operator *a,
                                const weft_array *x, extents *out) {
    if (a->transpose) {
        const int32_t size = a->sparse->row_count;
        *out = (extents){size, size};
        WEFT_TRY(check_factor(name, label, a->sparse, size, x));
        return check_factor(name, label, a->transpose, size, x);
    }
    if (a->sparse) {
        WEFT_TRY(bsr_check(name, label, a->sparse));
        const weft_type *block = a->sparse->values->info.type;
        *out = (extents){a->sparse->row_count * rows_of(block), a->sparse->column_count * columns_of(block)};
        return check_floats(name, label, a->sparse->values, x);
    }
    const weft_array_info *info = &a->array->info;
    WEFT_TRY(check_floats(name, label, a->array, x));
    if (info->ndim > 2 ||
        (info->ndim == 2 && info->type->kind != WEFT_TYPE_SCALAR && info->type->kind != WEFT_TYPE_MATRIX))
        return FAIL(WEFT_MISMATCH,
                    "%s: expected `%s` to be a diagonal, or a matrix of floats or matrix blocks, but found "
                    "shape %s of %s",
                    name, label, describe_shape(info->ndim, info->shape).chars, info->type->name);
    operator_arguments d = describe(a->array, x, operator_repeats(a));
    *out = (extents){d.row_count,
                     d.scales_components ? d.row_count : info->shape[info->ndim - 1] * d.block_columns};
    return WEFT_OK;
}

static weft_status check_one_kind(const char *name, const char *label, const weft_operator *a) {
    if (!!a->sparse + !!a->array + !!a->matvec == 1 && (a->sparse || !a->transpose)) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT,
                "%s: expected `%s` to be one of a sparse matrix, an array and a function", name, label);
}

weft_status operator_check(const char *name, const char *label, const weft_operator *a, const weft_array *x,
                           const weft_array *z) {
    WEFT_TRY(check_one_kind(name, label, a));
    const int repeats = operator_repeats(a);
    if (a->repeats < 0 || x->info.size % repeats || z->info.size % repeats)
        return FAIL(WEFT_MISMATCH,
                    "%s: `%s` is for %d vectors, which %" PRId64 " and %" PRId64 " elements do not make",
                    name, label, a->repeats, x->info.size, z->info.size);
    if (a->matvec) return WEFT_OK;
    extents e, needed = {vector_length(z) / repeats, vector_length(x) / repeats};
    WEFT_TRY(check_matrix(name, label, a, x, &e));
    if (e.rows == needed.rows && e.columns == needed.columns) return WEFT_OK;
    return FAIL(WEFT_MISMATCH,
                "%s: the vectors need `%s` to have %" PRId64 " x %" PRId64 " floats, but it has %" PRId64
                " x %" PRId64,
                name, label, needed.rows, needed.columns, e.rows, e.columns);
}

bool operator_overlaps(const weft_operator *a, const weft_array *vector) {
    const weft_array *arrays[] = {OPERATOR_ARRAYS(a), TRANSPOSE_ARRAYS(a)};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) {
        if (arrays[i] && arrays_overlap(arrays[i], vector)) return true;
    }
    return false;
}

const void *operator_dense_diagonal(const weft_operator *a, const weft_array *x) {
    if (!a->array || a->repeats > 1) return NULL;
    operator_arguments d = describe(a->array, x, 1);
    return is_dense_diagonal(&d) ? d.values : NULL;
}

// ---- Products

enum { WARP = 32 };

static weft_status run_on_gpu(routine *r, const char *entry, const operator_arguments *a,
                              int threads_per_row) {
    int64_t blocks = divide_up(a->row_count * threads_per_row, OPERATOR_BLOCK);
    return routine_on_gpu(r, &(program_launch){"operator.cu", entry, float_defines(a->type), blocks,
                                               OPERATOR_BLOCK, a, sizeof *a});
}

// Each product has its own vector for G x, so that streams may share the factors.
static weft_status multiply_by_factors(routine *r, const weft_operator *a, weft_array *x, weft_array *y,
                                       weft_array *z, double alpha, double beta) {
    const weft_scalar scalar = x->info.type->scalar;
    HELD_ARRAY(between);
    WEFT_TRY(scratch_like(x, r->device, &between));
    WEFT_TRY(routine_use(r, between));
    WEFT_TRY(bsr_factor_step(r, a->sparse, scalar, x->info.data, NULL, between->info.data, alpha != 0, 0));
    return bsr_factor_step(r, a->transpose, scalar, between->info.data, y->info.data, z->info.data, alpha,
                           beta);
}

// For one vector, and any operator but a plain sparse matrix. A function needs no routine.
static weft_status multiply(routine *r, const weft_operator *a, weft_array *x, weft_array *y, weft_array *z,
                            double alpha, double beta) {
    if (a->matvec) return a->matvec(a->user, x, y, z, alpha, beta);
    if (a->transpose) return multiply_by_factors(r, a, x, y, z, alpha, beta);
    operator_arguments d = describe(a->array, x, 1);
    d.x = x->info.data;
    d.y = y->info.data;
    d.z = z->info.data;
    d.alpha = alpha;
    d.beta = beta;
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, operator_multiply_on_cpu, &d, sizeof d);
    if (d.blocks_across < WARP / 2) return run_on_gpu(r, "multiply_by_threads", &d, 1);
    return llabs(d.row_stride) < llabs(d.column_stride)
               ? run_on_gpu(r, "multiply_by_blocks", &d, OPERATOR_BLOCK / WARP)
               : run_on_gpu(r, "multiply_by_warps", &d, WARP);
}

static weft_status multiply_each(routine *r, const weft_operator *a, weft_array *x, weft_array *y,
                                 weft_array *z, double alpha, double beta) {
    if (a->repeats <= 1) return multiply(r, a, x, y, z, alpha, beta);
    for (int i = 0; i < a->repeats; i++) {
        HELD_ARRAY(of_x);
        HELD_ARRAY(of_y);
        HELD_ARRAY(of_z);
        WEFT_TRY(vector_part(x, a->repeats, i, &of_x));
        WEFT_TRY(vector_part(y, a->repeats, i, &of_y));
        WEFT_TRY(vector_part(z, a->repeats, i, &of_z));
        WEFT_TRY(multiply(r, a, of_x, y == z ? of_z : of_y, of_z, alpha, beta));
    }
    return WEFT_OK;
}

weft_status operator_step(routine *r, const weft_operator *a, weft_array *x, weft_array *y, weft_array *z,
                          double alpha, double beta) {
    if (!z->info.size) return WEFT_OK;
    if (a->sparse && !a->transpose)
        return bsr_mv_step(r, a->sparse, x->info.data, y->info.data, z->info.data, operator_repeats(a), alpha,
                           beta);
    return multiply_each(r, a, x, y, z, alpha, beta);
}

static weft_status add_outer(routine *r, const weft_operator *a, weft_array *u, weft_array *v, double alpha) {
    operator_arguments d = describe(a->array, v, 1);
    d.x = v->info.data;
    d.y = u->info.data;
    d.z = a->array->info.data;
    d.alpha = alpha;
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, operator_add_outer_on_cpu, &d, sizeof d);
    return d.blocks_across < WARP / 2 ? run_on_gpu(r, "add_outer_by_threads", &d, 1)
                                      : run_on_gpu(r, "add_outer_by_warps", &d, WARP);
}

weft_status operator_outer_step(routine *r, const weft_operator *a, weft_array *u, weft_array *v,
                                double alpha) {
    const int repeats = operator_repeats(a);
    if (!u->info.size || !v->info.size) return WEFT_OK;
    if (a->sparse) return bsr_outer_step(r, a->sparse, u->info.data, v->info.data, repeats, alpha);
    for (int i = 0; i < repeats; i++) {
        HELD_ARRAY(of_u);
        HELD_ARRAY(of_v);
        WEFT_TRY(vector_part(u, repeats, i, &of_u));
        WEFT_TRY(vector_part(v, repeats, i, &of_v));
        WEFT_TRY(add_outer(r, a, of_u, of_v, alpha));
    }
    return WEFT_OK;
}

// A function gets the parts of repeated vectors in turn, so a part of z may overlap only the same part of
// another.
static weft_status check_parts(const char *name, const weft_operator *a, const weft_array *vector,
                               const weft_array *z) {
    if (vector->info.size % a->repeats)
        return FAIL(WEFT_MISMATCH, "%s: %" PRId64 " elements do not make %d vectors", name, vector->info.size,
                    a->repeats);
    const bool is_same = vector->info.data == z->info.data && vector_length(vector) == vector_length(z);
    if (!a->matvec || (vector->info.is_contiguous && (is_same || !arrays_overlap(vector, z)))) return WEFT_OK;
    return FAIL(WEFT_MISMATCH, "%s: a repeated function needs contiguous vectors that are apart or the same",
                name);
}

weft_status weft_operator_apply(const weft_operator *a, weft_array *x, weft_array *y, weft_array *z,
                                double alpha, double beta) {
    IN_STANDARD_FLOAT_MODE;
    static const char name[] = "matvec";
    REQUIRE(a);
    if (beta == 0) y = z;
    WEFT_TRY(vector_check(name, "x", x, NULL));
    WEFT_TRY(vector_check(name, "z", z, x));
    WEFT_TRY(vector_check(name, "y", y, x));
    if (vector_length(y) != vector_length(z))
        return FAIL(WEFT_MISMATCH, "%s: `y` has %" PRId64 " floats, but `z` has %" PRId64, name,
                    vector_length(y), vector_length(z));
    WEFT_TRY(operator_check(name, "A", a, x, z));
    const weft_array *vectors[] = {x, y, z};
    for (size_t i = 0; a->repeats > 1 && i < COUNT_OF(vectors); i++)
        WEFT_TRY(check_parts(name, a, vectors[i], z));
    if (a->matvec) return multiply_each(NULL, a, x, y, z, alpha, beta);

    matvec_settings settings = {.a = operator_store(a), .alpha = alpha, .beta = beta};
    ROUTINE(r, name, z->info.device,
            .reads = {x, beta == 0 ? NULL : y, OPERATOR_ARRAYS(a), TRANSPOSE_ARRAYS(a)}, .writes = {z},
            .adjoint = matvec_adjoint, .tangent = matvec_tangent, .needed_reads = ~(1U << MATVEC_Y),
            .settings = &settings, .settings_bytes = sizeof settings);
    HELD_ARRAY(dense_x);
    HELD_ARRAY(dense_y);
    HELD_ARRAY(dense_z);
    bool overlaps = arrays_overlap(z, x) || operator_overlaps(a, z) ||
                    (arrays_overlap(z, y) && z->info.data != y->info.data);
    WEFT_TRY(vector_make_dense(x, false, true, &dense_x));
    WEFT_TRY(vector_make_dense(y, false, beta != 0, &dense_y));
    WEFT_TRY(vector_make_dense(z, overlaps, false, &dense_z));
    WEFT_TRY(operator_step(&r, a, dense_x, dense_y, dense_z, alpha, beta));
    return array_copy_values(z, dense_z);
}

// ---- Jacobi's preconditioner

static weft_status invert(const weft_operator *a, bool of_magnitudes, weft_array *inverse) {
    ROUTINE(r, "preconditioner", inverse->info.device, {OPERATOR_ARRAYS(a)}, {inverse});
    HELD_ARRAY(blocks);
    if (a->sparse) {
        WEFT_TRY(scratch_array(
            (weft_array_desc){
                a->sparse->values->info.type, r.device, 1, {inverse->info.size}, .uninitialized = true},
            &blocks));
        WEFT_TRY(weft_bsr_get_diagonal(a->sparse, 1, blocks));
    }
    operator_arguments d = describe(blocks ? blocks : a->array, NULL, 1);
    d.z = inverse->info.data;
    d.takes_magnitudes = of_magnitudes;
    return routine_is_on_gpu(&r) ? run_on_gpu(&r, "invert_diagonal", &d, 1)
                                 : routine_on_cpu(&r, operator_invert_on_cpu, &d, sizeof d);
}

weft_status weft_operator_inverse_diagonal(const weft_operator *a, bool of_magnitudes, weft_array **out) {
    IN_STANDARD_FLOAT_MODE;
    static const char name[] = "preconditioner";
    REQUIRE(out);
    *out = NULL;
    REQUIRE(a);
    WEFT_TRY(check_one_kind(name, "A", a));
    if (a->matvec || a->transpose || a->repeats > 1)
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "%s: an operator that is a function, a product or repeated has no diagonal to take",
                    name);
    extents e;
    WEFT_TRY(check_matrix(name, "A", a, NULL, &e));
    const weft_array_info *values = &(a->sparse ? a->sparse->values : a->array)->info;
    const weft_type *type = values->type;
    if (e.rows != e.columns || (type->kind == WEFT_TYPE_MATRIX && type->rows != type->columns))
        return FAIL(WEFT_MISMATCH,
                    "%s: expected a square matrix of square blocks, but found %" PRId64 " x %" PRId64
                    " floats in blocks of %s",
                    name, e.rows, e.columns, type->name);
    if (type->kind == WEFT_TYPE_MATRIX) type = weft_type_vector(type->scalar, type->rows);
    HELD_ARRAY(inverse);
    WEFT_TRY(weft_array_create(
        &(weft_array_desc){type, values->device, 1, {e.rows / rows_of(values->type)}, .uninitialized = true},
        &inverse));
    WEFT_TRY(invert(a, of_magnitudes, inverse));
    *out = weft_array_retain(inverse);
    return WEFT_OK;
}
