// Checks of the arguments of sparse calls.
#include "sparse/parts.h"

weft_status bsr_check_block(const char *name, const weft_type *block) {
    bool has_shape = block->kind == WEFT_TYPE_SCALAR || block->kind == WEFT_TYPE_MATRIX;
    bool has_scalar =
        block->scalar != WEFT_BOOL && block->scalar != WEFT_INT64 && block->scalar != WEFT_UINT64;
    if (has_shape && has_scalar && !block->is_generic) return WEFT_OK;
    return REFUSE("%s: expected blocks that are scalars or matrices, of floats or of integers up to 32 bits, "
                  "but found %s",
                  name, block->name);
}

weft_status bsr_check_size(const char *name, int32_t row_count, int32_t column_count) {
    if (row_count >= 0 && column_count >= 0 && row_count < INT32_MAX - 1) return WEFT_OK;
    return REFUSE("%s: a matrix cannot have %d by %d blocks", name, row_count, column_count);
}

weft_status bsr_check_device(const char *name, const char *label, const weft_array *array,
                             const weft_bsr *matrix) {
    if (!array) return REFUSE("%s: `%s` is missing", name, label);
    if (array->info.device == bsr_device(matrix)) return WEFT_OK;
    return REFUSE("%s: expected all arguments on %s, but `%s` is on %s", name, bsr_device(matrix)->info.alias,
                  label, array->info.device->info.alias);
}

weft_status bsr_check_indices(const char *name, const char *label, const weft_array *array,
                              int64_t least_size, const weft_bsr *matrix) {
    WEFT_TRY(bsr_check_device(name, label, array, matrix));
    const weft_array_info *info = &array->info;
    if (info->type->kind != WEFT_TYPE_SCALAR || info->type->scalar != WEFT_INT32 || info->ndim != 1)
        return REFUSE("%s: expected a one-dimensional array of int32 for `%s`, but found %s of shape %s",
                      name, label, info->type->name, describe_shape(info->ndim, info->shape).chars);
    if (info->size >= least_size) return WEFT_OK;
    return REFUSE("%s: expected at least %lld elements in `%s`, but found %lld", name, (long long)least_size,
                  label, (long long)info->size);
}

weft_status bsr_check_scalars(const char *name, const char *label, const weft_array *array,
                              const weft_bsr *matrix) {
    WEFT_TRY(bsr_check_device(name, label, array, matrix));
    const weft_type *type = array->info.type;
    weft_scalar scalar = matrix->values->info.type->scalar;
    if (type->kind <= WEFT_TYPE_TRANSFORM && type->scalar == scalar) return WEFT_OK;
    return REFUSE("%s: expected the scalar type %s in `%s`, but found %s", name,
                  weft_type_scalar(scalar)->name, label, type->name);
}

weft_status bsr_check_blocks(const char *name, const char *label, const weft_array *array,
                             const weft_bsr *matrix) {
    WEFT_TRY(bsr_check_scalars(name, label, array, matrix));
    const weft_array_info *info = &array->info;
    const weft_type *block = matrix->values->info.type;
    bool is_split = info->ndim == 3 && info->type->kind == WEFT_TYPE_SCALAR;
    if (is_split
            ? info->shape[1] == block->rows && info->shape[2] == block->columns
            : info->ndim == 1 && info->type->rows == block->rows && info->type->columns == block->columns)
        return WEFT_OK;
    return REFUSE(
        "%s: expected `%s` to be a one-dimensional array of %s, or scalars of shape (n, %d, %d), but "
        "found %s of shape %s",
        name, label, block->name, block->rows, block->columns, info->type->name,
        describe_shape(info->ndim, info->shape).chars);
}

static weft_status check_part(const char *name, const char *label, const weft_array *array,
                              int64_t least_size, const weft_bsr *on) {
    WEFT_TRY(bsr_check_indices(name, label, array, least_size, on));
    return array->info.is_contiguous ? WEFT_OK : REFUSE("%s: `%s` must be contiguous", name, label);
}

weft_status bsr_check_structure(const char *name, const weft_bsr *m, const weft_bsr *on) {
    WEFT_TRY(bsr_check_size(name, m->row_count, m->column_count));
    if (m->nnz < 0) return REFUSE("%s: `nnz` is %d", name, m->nnz);
    WEFT_TRY(check_part(name, "offsets", m->offsets, m->row_count + 1, on));
    WEFT_TRY(check_part(name, "columns", m->columns, m->nnz, on));
    if (m->row_counts) WEFT_TRY(check_part(name, "row_counts", m->row_counts, m->row_count, on));
    return m->overflow ? check_part(name, "overflow", m->overflow, 1, on) : WEFT_OK;
}

static weft_status check_parts(const char *name, const weft_bsr *m) {
    WEFT_TRY(bsr_check_structure(name, m, m));
    WEFT_TRY(bsr_check_device(name, "values", m->values, m));
    const weft_array_info *values = &m->values->info;
    WEFT_TRY(bsr_check_block(name, values->type));
    if (values->ndim == 1 && values->is_contiguous && values->size >= m->nnz) return WEFT_OK;
    return REFUSE(
        "%s: expected `values` to be a contiguous row of at least %d blocks, but found the shape %s", name,
        m->nnz, describe_shape(values->ndim, values->shape).chars);
}

weft_status bsr_check(const char *name, const char *label, const weft_bsr *matrix) {
    if (!matrix) return REFUSE("%s: `%s` is missing", name, label);
    weft_status status = check_parts(name, matrix);
    if (status != WEFT_OK) error_annotate("in the matrix `%s`", label);
    return status;
}

weft_status bsr_check_dest(const char *name, const char *label, const weft_bsr *matrix,
                           weft_bsr_topology topology) {
    WEFT_TRY(bsr_check(name, label, matrix));
    if ((unsigned)topology > WEFT_BSR_PADDED) return REFUSE("%s: there is no topology %d", name, topology);
    const weft_array *arrays[] = {matrix->values, matrix->offsets, matrix->row_counts, matrix->columns,
                                  matrix->overflow};
    for (size_t i = 0; i < (topology == WEFT_BSR_MASKED ? 1 : COUNT_OF(arrays)); i++) {
        if (arrays[i] && arrays[i]->info.read_only)
            return REFUSE("%s: an array of the matrix `%s` is read-only", name, label);
    }
    return WEFT_OK;
}

weft_status bsr_require_size(const char *name, const char *label, const weft_bsr *matrix, int64_t row_count,
                             int64_t column_count) {
    if (matrix->row_count == row_count && matrix->column_count == column_count) return WEFT_OK;
    return REFUSE("%s: expected %lld by %lld blocks in `%s`, but found %d by %d", name, (long long)row_count,
                  (long long)column_count, label, matrix->row_count, matrix->column_count);
}

weft_status bsr_check_pair(const char *name, const char *label, const weft_bsr *operand,
                           const weft_bsr *dest) {
    WEFT_TRY(bsr_check(name, label, operand));
    return bsr_check_scalars(name, label, operand->values, dest);
}
