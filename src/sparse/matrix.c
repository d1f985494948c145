// The arrays of a BSR matrix: making, sharing and replacing them.
#include "sparse/parts.h"

_Static_assert((int)BSR_INT8 == WEFT_INT8 && (int)BSR_UINT32 == WEFT_UINT32 &&
                   (int)BSR_FLOAT16 == WEFT_FLOAT16 && (int)BSR_FLOAT64 == WEFT_FLOAT64,
               "device code numbers the scalars differently");

bsr_view bsr_view_of(const weft_bsr *matrix) {
    if (!matrix->offsets) return (bsr_view){0};
    bsr_view v = {.offsets = matrix->offsets->info.data,
                  .counts = data_or_null(matrix->row_counts),
                  .columns = matrix->columns->info.data,
                  .row_count = matrix->row_count,
                  .column_count = matrix->column_count,
                  .capacity = (int)min_i64(matrix->columns->info.size, INT32_MAX)};
    if (!matrix->values) return v;
    const weft_array_info *values = &matrix->values->info;
    v.values = values->data;
    v.capacity = (int)min_i64(v.capacity, values->size);
    v.block_rows = values->type->rows;
    v.block_columns = values->type->columns;
    v.scalar = (int)values->type->scalar;
    return v;
}

bsr_operand bsr_operand_of(const weft_bsr *matrix) { return (bsr_operand){*matrix, bsr_view_of(matrix)}; }

bsr_operand bsr_with_values(const bsr_operand *operand, weft_array *values) {
    bsr_operand other = *operand;
    other.matrix.values = values;
    other.view.values = data_or_null(values);
    return other;
}

bsr_operand bsr_gradient_of(const bsr_operand *operand) {
    return bsr_with_values(operand, weft_array_grad(operand->matrix.values));
}

// ---- Arrays

static void replace(weft_array **array, weft_array *by) {
    weft_array_release(*array);
    *array = by;
}

static weft_status new_array(const weft_type *type, weft_device *device, int64_t size, weft_array **out) {
    return weft_array_create(&(weft_array_desc){type, device, 1, {size}, .uninitialized = true}, out);
}

weft_status bsr_new_scratch(weft_scalar scalar, weft_device *device, int64_t size, bool is_zeroed,
                            weft_array **out) {
    return scratch_array(
        (weft_array_desc){weft_type_scalar(scalar), device, 1, {size}, .uninitialized = !is_zeroed}, out);
}

weft_status bsr_grow(weft_array **array, const weft_type *type, weft_device *device, int64_t size) {
    if (*array && (*array)->info.size >= size) return WEFT_OK;
    HELD_ARRAY(made);
    WEFT_TRY(new_array(type, device, size, &made));
    if (weft_array_grad(*array)) WEFT_TRY(weft_array_require_grad(made));
    replace(array, weft_array_retain(made));
    return WEFT_OK;
}

weft_status bsr_replace_by_copy(weft_array **array, bool keeps_values) {
    HELD_ARRAY(made);
    WEFT_TRY(scratch_like(*array, (*array)->info.device, &made));
    if (is_differentiated(*array)) WEFT_TRY(weft_array_require_grad(made));
    if (keeps_values) WEFT_TRY(weft_array_copy(made, *array, NULL));
    replace(array, weft_array_retain(made));
    return WEFT_OK;
}

static weft_array *share_array(weft_array *array) { return array ? weft_array_retain(array) : NULL; }

weft_status bsr_contiguous(weft_array *array, weft_array **out) {
    *out = share_array(array);
    return array && !array->info.is_contiguous ? bsr_replace_by_copy(out, true) : WEFT_OK;
}

weft_status bsr_keep_apart(weft_array **array, const weft_bsr *written) {
    const weft_array *arrays[] = {BSR_ARRAYS(written)};
    for (size_t i = 0; *array && i < COUNT_OF(arrays); i++) {
        if (arrays[i] && arrays_overlap(*array, arrays[i])) return bsr_replace_by_copy(array, true);
    }
    return WEFT_OK;
}

// ---- Matrices

weft_bsr bsr_share(const weft_bsr *matrix) {
    weft_array *arrays[] = {BSR_ARRAYS(matrix), matrix->overflow};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) share_array(arrays[i]);
    return *matrix;
}

void bsr_swap(weft_bsr *a, weft_bsr *b) {
    weft_bsr first = *a;
    *a = *b;
    *b = first;
}

void weft_bsr_release(weft_bsr *matrix) {
    if (!matrix) return;
    weft_array *arrays[] = {BSR_ARRAYS(matrix), matrix->overflow};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) weft_array_release(arrays[i]);
    *matrix = (weft_bsr){0};
}

weft_status weft_bsr_create(const weft_type *block, weft_device *device, int32_t row_count,
                            int32_t column_count, weft_bsr *out) {
    REQUIRE(out);
    *out = (weft_bsr){0};
    REQUIRE(block);
    WEFT_TRY(bsr_check_block("bsr_zeros", block));
    WEFT_TRY(bsr_check_size("bsr_zeros", row_count, column_count));
    const weft_type *index = weft_type_scalar(WEFT_INT32);
    HELD_MATRIX(made);
    made = (weft_bsr){row_count, column_count};
    WEFT_TRY(weft_array_create(&(weft_array_desc){index, device, 1, {row_count + 1}}, &made.offsets));
    WEFT_TRY(new_array(index, bsr_device(&made), 0, &made.columns));
    WEFT_TRY(new_array(block, bsr_device(&made), 0, &made.values));
    bsr_swap(out, &made);
    return WEFT_OK;
}

static weft_status extend(weft_array **array, int64_t size) {
    HELD_ARRAY(old);
    old = weft_array_retain(*array);
    WEFT_TRY(bsr_grow(array, old->info.type, old->info.device, size));
    if (*array == old || !old->info.size) return WEFT_OK;
    return weft_array_copy(*array, old, &(weft_copy_range){.count = old->info.size});
}

weft_status weft_bsr_reserve(weft_bsr *matrix, int32_t capacity) {
    WEFT_TRY(bsr_check("bsr_reserve", "matrix", matrix));
    if (capacity < 0) return REFUSE("a matrix cannot have room for %d blocks", capacity);
    WEFT_TRY(extend(&matrix->columns, capacity));
    return extend(&matrix->values, capacity);
}

static weft_status read_int(weft_array *array, int64_t index, int32_t *out) {
    HELD_ARRAY(element);
    WEFT_TRY(weft_array_slice(array, &(weft_slice){index, 1, 1}, 1, &element));
    return weft_array_read(element, out, sizeof *out);
}

weft_status bsr_read_nnz(const weft_bsr *matrix, int32_t *out) {
    return read_int(matrix->offsets, matrix->row_count, out);
}

weft_status weft_bsr_sync_nnz(weft_bsr *matrix) {
    REQUIRE(matrix);
    // The caller may have written offsets for blocks that have no storage yet.
    weft_bsr unfilled = *matrix;
    unfilled.nnz = 0;
    WEFT_TRY(bsr_check("nnz_sync", "matrix", &unfilled));
    int32_t count;
    weft_status status = bsr_read_nnz(matrix, &count);
    if (status != WEFT_OK) error_annotate("while reading the number of blocks in a matrix");
    WEFT_TRY(status);
    if (count < 0) return REFUSE("the last offset of the matrix is %d", count);
    matrix->nnz = count;
    if (!matrix->overflow || matrix->row_counts) return WEFT_OK;
    WEFT_TRY(read_int(matrix->overflow, 0, &count));
    if (count) warn("a sparse matrix has exceeded its room, such as `max_new_nnz`, and has lost blocks");
    return WEFT_OK;
}
