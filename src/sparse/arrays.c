// Between matrices and arrays: diagonals, and dense matrices.
#include "sparse/parts.h"

static bsr_operand as_diagonal(weft_array *blocks, const weft_bsr *like, int32_t row_count,
                               int32_t column_count) {
    bsr_view v = bsr_view_of(like);
    int count = (int)min_i64(blocks->info.shape[0], min_i64(row_count, column_count));
    return (bsr_operand){
        {count, count, count, .values = blocks},
        {.values = blocks->info.data, count, count, count, v.block_rows, v.block_columns, v.scalar, 1}};
}

// Each row is one block.
static bsr_operand as_dense(weft_array *dense) {
    int rows = dense->info.size ? (int)dense->info.shape[0] : 0,
        columns = (int)max_i64(1, dense->info.shape[1]);
    return (bsr_operand){
        {rows, 1, rows, .values = dense},
        {.values = dense->info.data, rows, 1, rows, 1, columns, (int)dense->info.type->scalar}};
}

static weft_status check_dense(const char *name, const char *label, const weft_array *dense,
                               const weft_bsr *matrix) {
    WEFT_TRY(bsr_check_scalars(name, label, dense, matrix));
    const weft_array_info *info = &dense->info;
    if (info->ndim == 2 && info->type->kind == WEFT_TYPE_SCALAR && info->shape[0] < INT32_MAX - 1 &&
        info->shape[1] <= INT32_MAX)
        return WEFT_OK;
    return REFUSE("%s: expected a two-dimensional array of scalars for `%s`, but found %s of shape %s", name,
                  label, info->type->name, describe_shape(info->ndim, info->shape).chars);
}

// The plan's `x` is the array.
static weft_status set_from_array(bsr_plan *plan, weft_bsr *dest, bsr_operand source) {
    plan->x = source.matrix;
    plan->x_view = source.view;
    weft_array_retain(plan->x.values);
    WEFT_TRY(bsr_build(plan, dest));
    return bsr_update(plan->name, (bsr_sum){bsr_operand_of(dest), 0, {plan->x, plan->x_view}, 1});
}

static weft_status get_into_array(const char *name, const weft_bsr *matrix, double scale, weft_array *out,
                                  bool is_diagonal) {
    if (out->info.read_only) return REFUSE("%s: `out` is read-only", name);
    HELD_ARRAY(written);
    written = weft_array_retain(out);
    if (!out->info.is_contiguous || arrays_overlap(out, matrix->values))
        WEFT_TRY(bsr_replace_by_copy(&written, false));
    bsr_operand to = is_diagonal ? as_diagonal(written, matrix, matrix->row_count, matrix->column_count)
                                 : as_dense(written);
    WEFT_TRY(bsr_update(name, (bsr_sum){to, 0, bsr_operand_of(matrix), scale}));
    return written == out ? WEFT_OK : weft_array_copy(out, written, NULL);
}

weft_status weft_bsr_set_diagonal(weft_bsr *dest, int32_t row_count, int32_t column_count,
                                  weft_array *blocks) {
    static const char name[] = "bsr_set_diag";
    WEFT_TRY(bsr_check_dest(name, "A", dest, WEFT_BSR_COMPACT));
    WEFT_TRY(bsr_check_size(name, row_count, column_count));
    WEFT_TRY(bsr_check_blocks(name, "diag", blocks, dest));
    HELD_ARRAY(given);
    WEFT_TRY(bsr_contiguous(blocks, &given));
    bsr_operand source = as_diagonal(given, dest, row_count, column_count);
    HELD_PLAN(plan) = {name,         WEFT_BSR_COMPACT, row_count,
                       column_count, BSR_FROM_UNION,   .most_blocks = source.matrix.nnz};
    return set_from_array(&plan, dest, source);
}

weft_status weft_bsr_get_diagonal(const weft_bsr *matrix, double scale, weft_array *out) {
    static const char name[] = "bsr_get_diag";
    WEFT_TRY(bsr_check(name, "A", matrix));
    WEFT_TRY(bsr_check_blocks(name, "out", out, matrix));
    long long count = min_i64(matrix->row_count, matrix->column_count);
    if (out->info.shape[0] < count)
        return REFUSE("%s: expected room for %lld blocks in `out`, but found %lld", name, count,
                      (long long)out->info.shape[0]);
    HELD_ARRAY(front);
    WEFT_TRY(weft_array_slice(out, &(weft_slice){0, count, 1}, 1, &front));
    return get_into_array(name, matrix, scale, front, true);
}

weft_status weft_bsr_set_dense(weft_bsr *dest, weft_array *dense) {
    static const char name[] = "bsr_from_dense";
    WEFT_TRY(bsr_check_dest(name, "dest", dest, WEFT_BSR_COMPACT));
    WEFT_TRY(check_dense(name, "dense", dense, dest));
    const weft_type *block = dest->values->info.type;
    const int64_t *shape = dense->info.shape;
    if (shape[0] % block->rows || shape[1] % block->columns)
        return REFUSE("%s: blocks of shape (%d, %d) do not evenly divide a matrix of shape %s", name,
                      block->rows, block->columns, describe_shape(2, shape).chars);
    HELD_ARRAY(given);
    WEFT_TRY(bsr_contiguous(dense, &given));
    HELD_PLAN(plan) = {
        name,
        WEFT_BSR_COMPACT,
        (int32_t)(shape[0] / block->rows),
        (int32_t)(shape[1] / block->columns),
        BSR_FROM_DENSE,
        .most_blocks = is_captured(bsr_device(dest)) ? dense->info.size / block->rows / block->columns : -1,
        .prunes_zeros = !is_differentiated(given)};
    return set_from_array(&plan, dest, as_dense(given));
}

weft_status weft_bsr_get_dense(const weft_bsr *matrix, double scale, weft_array *out) {
    static const char name[] = "bsr_to_dense";
    WEFT_TRY(bsr_check(name, "A", matrix));
    WEFT_TRY(check_dense(name, "out", out, matrix));
    const weft_type *block = matrix->values->info.type;
    int64_t shape[] = {(int64_t)matrix->row_count * block->rows,
                       (int64_t)matrix->column_count * block->columns};
    if (out->info.shape[0] != shape[0] || out->info.shape[1] != shape[1])
        return REFUSE("%s: expected the shape %s for `out`, but found %s", name,
                      describe_shape(2, shape).chars, describe_shape(2, out->info.shape).chars);
    return get_into_array(name, matrix, scale, out, false);
}
