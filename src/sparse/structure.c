// Which blocks a matrix has. New ones come in three steps: the length of each row, the offsets, and the
// columns.
#include "primitives/primitives.h"
#include "runtime/arrays/copy.h"
#include "sparse/bsr_structure_device.h"
#include "sparse/parts.h"

#define STEP(step, arguments)                                                                                \
    static void step##_task(void *context, int worker, int64_t begin, int64_t end) {                         \
        (void)worker;                                                                                        \
        const arguments a = *(const arguments *)context;                                                     \
        for (int64_t i = begin; i < end; i++) step(&a, i, (bsr_lane){0, 1, 0, 1});                           \
    }                                                                                                        \
    static weft_status run_##step(routine *r, const arguments *a, int64_t work) {                            \
        return BSR_RUN(r, ((bsr_step){"bsr_structure.cu", "bsr_" #step, NULL, step##_task}), *a, work);      \
    }

STEP(walk_row, bsr_row_arguments)
STEP(find_runs, bsr_row_arguments)
STEP(pack_row, bsr_layout_arguments)
STEP(fit_row, bsr_layout_arguments)
STEP(pad_row, bsr_layout_arguments)
STEP(list_row, bsr_list_arguments)
STEP(copy_row, bsr_row_arguments)
STEP(record_run, bsr_map_arguments)

weft_status bsr_record_runs(routine *r, const bsr_map_arguments *a) { return run_record_run(r, a, a->size); }

const cpu_step_kind bsr_structure_steps[] = {
    BSR_TASK_STEP("bsr_walk_row 1", walk_row_task, BSR_ROW_ADDRESSES),
    BSR_TASK_STEP("bsr_find_runs 1", find_runs_task, BSR_ROW_ADDRESSES),
    BSR_TASK_STEP("bsr_pack_row 1", pack_row_task, BSR_LAYOUT_ADDRESSES),
    BSR_TASK_STEP("bsr_fit_row 1", fit_row_task, BSR_LAYOUT_ADDRESSES),
    BSR_TASK_STEP("bsr_pad_row 1", pad_row_task, BSR_LAYOUT_ADDRESSES),
    BSR_TASK_STEP("bsr_list_row 1", list_row_task, BSR_LIST_ADDRESSES),
    BSR_TASK_STEP("bsr_copy_row 1", copy_row_task, BSR_ROW_ADDRESSES),
    BSR_TASK_STEP("bsr_record_run 1", record_run_task, BSR_MAP_ADDRESSES),
    {0},
};

// ---- Storage

// For the length of each row, then their total, and then a flag that says that it is wrong.
static weft_status create_lengths(const weft_bsr *dest, int32_t row_count, weft_array **out) {
    return bsr_new_scratch(WEFT_INT32, bsr_device(dest), row_count + 2, true, out);
}

// Waits for the total of lengths that have been summed. It is negative if that is wrong.
static weft_status read_total(const char *name, weft_array *sums, int64_t *out) {
    int64_t count = sums->info.size - 1;
    HELD_ARRAY(last);
    WEFT_TRY(weft_array_slice(sums, &(weft_slice){count - 1, 2, 1}, 1, &last));
    {
        ROUTINE(r, name, sums->info.device, {sums}, {sums});
        int *data = sums->info.data;
        bsr_layout_arguments a = {
            bsr_flat_grid(count), {data, .capacity = INT32_MAX}, NULL, data, data + count};
        WEFT_TRY(run_pack_row(&r, &a, count));
    }
    int32_t total[2];
    WEFT_TRY(weft_array_read(last, total, sizeof total));
    *out = total[1] ? -1 : total[0];
    return WEFT_OK;
}

static weft_status require_overflow(weft_bsr *m) {
    if (m->overflow) return WEFT_OK;
    return weft_array_create(&(weft_array_desc){m->offsets->info.type, bsr_device(m), 1, {1}}, &m->overflow);
}

// Gives `m` arrays that are long enough, with no regard for their contents.
static weft_status resize(weft_bsr *m, int32_t row_count, int32_t column_count, int64_t nnz, bool is_padded) {
    const weft_type *index = weft_type_scalar(WEFT_INT32);
    weft_device *device = m->values->info.device;
    WEFT_TRY(bsr_grow(&m->offsets, index, device, row_count + 1));
    WEFT_TRY(bsr_grow(&m->columns, index, device, nnz));
    WEFT_TRY(bsr_grow(&m->values, m->values->info.type, device, nnz));
    if (is_padded) {
        WEFT_TRY(bsr_grow(&m->row_counts, index, device, row_count));
        WEFT_TRY(require_overflow(m));
    } else {
        weft_array_release(m->row_counts);
        m->row_counts = NULL;
    }
    m->row_count = row_count;
    m->column_count = column_count;
    m->nnz = (int32_t)nnz;
    return WEFT_OK;
}

// ---- Plans

enum { PLAN_INPUTS = 20 };

static void list_inputs(bsr_plan *plan, weft_array **out[PLAN_INPUTS]) {
    weft_bsr *matrices[] = {&plan->x, &plan->y, &plan->z, &plan->pattern};
    for (size_t i = 0; i < COUNT_OF(matrices); i++) {
        *out++ = &matrices[i]->offsets;
        *out++ = &matrices[i]->row_counts;
        *out++ = &matrices[i]->columns;
        *out++ = &matrices[i]->values;
    }
    for (size_t i = 0; i < COUNT_OF(plan->others); i++) *out++ = &plan->others[i];
}

void bsr_plan_release(bsr_plan *plan) {
    weft_bsr_release(&plan->x);
    weft_bsr_release(&plan->y);
    weft_bsr_release(&plan->z);
    weft_bsr_release(&plan->pattern);
    weft_array_release(plan->starts);
    weft_array_release(plan->keys);
    weft_array_release(plan->runs);
    for (size_t i = 0; i < COUNT_OF(plan->others); i++) weft_array_release(plan->others[i]);
}

// Copies the inputs that `written` would overwrite, and gives it a gradient if they have one.
static weft_status protect_inputs(bsr_plan *plan, const weft_bsr *written) {
    weft_array **inputs[PLAN_INPUTS];
    list_inputs(plan, inputs);
    for (int i = 0; i < PLAN_INPUTS; i++) {
        if (weft_array_grad(*inputs[i]) && written->values->info.type->scalar >= WEFT_FLOAT16)
            WEFT_TRY(weft_array_require_grad(written->values));
        WEFT_TRY(bsr_keep_apart(inputs[i], written));
    }
    if (!plan->x.offsets) plan->x_view.values = data_or_null(plan->x.values);
    return WEFT_OK;
}

static int64_t plan_work(const bsr_plan *plan) {
    int64_t work = plan->row_count + 2 * ((int64_t)plan->x.nnz + plan->z.nnz);
    if (plan->from == BSR_FROM_DENSE) return work + plan->x.values->info.size;
    return work * (1 + plan->y.nnz / max_i64(1, plan->y.row_count));
}

// Counts into `lengths`, or else writes the columns.
static weft_status walk_rows(routine *r, const bsr_plan *plan, const weft_bsr *dest, int *lengths) {
    const weft_array *used[] = {BSR_ARRAYS(&plan->x),       BSR_ARRAYS(&plan->y), BSR_ARRAYS(&plan->z),
                                BSR_ARRAYS(&plan->pattern), plan->starts,         plan->keys};
    for (size_t i = 0; i < COUNT_OF(used); i++) WEFT_TRY(routine_use(r, used[i]));
    bsr_row_arguments a = {bsr_flat_grid(plan->row_count),
                           bsr_view_of(dest),
                           plan->x.offsets ? bsr_view_of(&plan->x) : plan->x_view,
                           bsr_view_of(&plan->y),
                           bsr_view_of(&plan->z),
                           data_or_null(plan->starts),
                           data_or_null(plan->keys),
                           data_or_null(plan->runs),
                           lengths,
                           plan->from,
                           plan->prunes_zeros};
    a.dest.column_count = plan->column_count;
    if (plan->pattern.offsets) {
        a.x = bsr_view_of(&plan->pattern);
        a.z = (bsr_view){0};
    }
    if (plan->from == BSR_FROM_PRODUCT) return bsr_product_rows(r, &a, plan_work(plan));
    if (plan->from == BSR_FROM_TRANSPOSE) return bsr_transposed_rows(r, &a, plan);
    if (plan->from != BSR_FROM_KEYS) return run_walk_row(r, &a, plan_work(plan));
    if (a.runs && plan->topology != WEFT_BSR_COMPACT)
        WEFT_TRY(routine_zero(r, a.runs, plan->runs->extent_bytes));
    if (plan->topology != WEFT_BSR_MASKED) return bsr_key_rows(r, &a, plan->keys->info.size);
    bsr_operand m = bsr_operand_of(dest);
    a.grid = bsr_row_grid(&m, 1, INT32_MAX);
    return run_find_runs(r, &a, plan_work(plan) + 8 * (int64_t)dest->nnz);
}

// Only triplets with values or a map need them, and transposes.
static weft_status create_runs(bsr_plan *plan, const weft_bsr *dest) {
    if (!plan->needs_runs && plan->from != BSR_FROM_TRANSPOSE) return WEFT_OK;
    int64_t count = plan->topology == WEFT_BSR_COMPACT ? dest->nnz : bsr_view_of(dest).capacity;
    return bsr_new_scratch(plan->needs_runs ? WEFT_UINT64 : WEFT_INT32, bsr_device(dest), count, false,
                           &plan->runs);
}

static weft_status keep_blocks(bsr_plan *plan, const weft_bsr *dest) {
    WEFT_TRY(protect_inputs(plan, &(weft_bsr){.values = dest->values}));
    WEFT_TRY(create_runs(plan, dest));
    if (!plan->runs) return WEFT_OK;
    ROUTINE(r, plan->name, bsr_device(dest), {dest->offsets, dest->row_counts, dest->columns}, {plan->runs});
    return walk_rows(&r, plan, dest, NULL);
}

static weft_status measure_rows(const bsr_plan *plan, const weft_bsr *dest, weft_array *lengths) {
    ROUTINE(r, plan->name, bsr_device(dest), .writes = {lengths});
    int *data = lengths->info.data;
    WEFT_TRY(walk_rows(&r, plan, dest, data));
    return plan->topology == WEFT_BSR_COMPACT ? routine_scan_int32(&r, data, data, plan->row_count + 1, false)
                                              : WEFT_OK;
}

static weft_status fill_rows(const bsr_plan *plan, const weft_bsr *m, weft_array *lengths) {
    bool is_compact = plan->topology == WEFT_BSR_COMPACT;
    ROUTINE(r, plan->name, bsr_device(m), {lengths, m->offsets},
            {is_compact ? m->offsets : m->row_counts, m->columns, m->overflow, plan->runs});
    bsr_layout_arguments a = {bsr_flat_grid(m->row_count + is_compact), bsr_view_of(m), lengths->info.data,
                              lengths->info.data, data_or_null(m->overflow)};
    if (is_compact) a.dest.capacity = m->nnz;
    WEFT_TRY((is_compact ? run_pack_row : run_fit_row)(&r, &a, m->row_count));
    return walk_rows(&r, plan, m, NULL);
}

static weft_status count_blocks(const bsr_plan *plan, weft_array *sums, int64_t *out) {
    *out = min_i64(plan->most_blocks, min_i64((int64_t)plan->row_count * plan->column_count, INT32_MAX));
    // A bound that is a sum of bounds grows with each call, so it gives way to the count where that is free.
    bool is_free = !device_has_streams(sums->info.device) && !is_captured(sums->info.device);
    if (*out >= 0 && !(is_free && plan->x.offsets && plan->z.offsets && !plan->y.offsets)) return WEFT_OK;
    WEFT_TRY(read_total(plan->name, sums, out));
    return *out < 0 ? REFUSE("%s: the result would have 2^31 blocks or more", plan->name) : WEFT_OK;
}

weft_status bsr_build(bsr_plan *plan, weft_bsr *dest) {
    if (plan->topology == WEFT_BSR_MASKED) return keep_blocks(plan, dest);
    bool is_padded = plan->topology == WEFT_BSR_PADDED;
    HELD_ARRAY(lengths);
    WEFT_TRY(create_lengths(dest, plan->row_count, &lengths));
    WEFT_TRY(measure_rows(plan, dest, lengths));
    int64_t nnz = dest->nnz;
    if (!is_padded) WEFT_TRY(count_blocks(plan, lengths, &nnz));

    // An operand that has to grow keeps none of its arrays, or a graph would replay on half of the old
    // matrix.
    HELD_MATRIX(next);
    next = bsr_share(dest);
    if (nnz > bsr_view_of(dest).capacity &&
        (plan->x.offsets == dest->offsets || plan->y.offsets == dest->offsets ||
         plan->z.offsets == dest->offsets)) {
        weft_array_release(next.offsets);
        next.offsets = NULL;
    }
    WEFT_TRY(resize(&next, plan->row_count, plan->column_count, nnz, is_padded));
    // A graph that adds to its own result can outgrow any bound.
    bool accumulates = plan->z.offsets == next.offsets && is_captured(bsr_device(dest));
    if (plan->may_overflow || accumulates || plan->most_blocks > INT32_MAX) WEFT_TRY(require_overflow(&next));
    weft_bsr written = next;
    if (is_padded) written.offsets = NULL;
    WEFT_TRY(protect_inputs(plan, &written));
    WEFT_TRY(create_runs(plan, &next));
    WEFT_TRY(fill_rows(plan, &next, lengths));
    bsr_swap(dest, &next);
    return WEFT_OK;
}

weft_status bsr_copy_blocks(const char *name, const weft_bsr *dest, const weft_bsr *source) {
    ROUTINE(r, name, bsr_device(dest), {source->offsets, source->columns}, {dest->offsets, dest->columns});
    const bsr_operand x = bsr_operand_of(source);
    const bsr_row_arguments a = {bsr_row_grid(&x, 2, INT32_MAX), bsr_view_of(dest), x.view};
    return run_copy_row(&r, &a, source->row_count + (int64_t)source->nnz);
}

// ---- Empty matrices

// `offsets` says how to write them, unless they are to be zeros. It may read `source`.
static weft_status clear_rows(const weft_bsr *m, weft_array *source, bsr_layout_arguments offsets) {
    ROUTINE(r, "bsr_set_zero", bsr_device(m), {source}, {m->offsets, m->row_counts, m->overflow});
    size_t bytes = (size_t)m->row_count * sizeof(int);
    if (!m->row_counts) return routine_zero(&r, m->offsets->info.data, bytes + sizeof(int));
    offsets.grid = bsr_flat_grid(m->row_count + 1);
    offsets.dest = bsr_view_of(m);
    offsets.dest.capacity = m->nnz;
    WEFT_TRY((offsets.overflow ? run_pack_row : run_pad_row)(&r, &offsets, m->row_count));
    return routine_zero(&r, m->row_counts->info.data, bytes);
}

weft_status weft_bsr_set_zero(weft_bsr *matrix, int32_t row_count, int32_t column_count,
                              weft_bsr_topology topology) {
    static const char name[] = "bsr_set_zero";
    WEFT_TRY(bsr_check_dest(name, "matrix", matrix, topology));
    WEFT_TRY(bsr_check_size(name, row_count, column_count));
    if (topology == WEFT_BSR_MASKED) {
        WEFT_TRY(bsr_require_size(name, "matrix", matrix, row_count, column_count));
        return weft_bsr_scale(matrix, 0);
    }
    bool is_padded = topology == WEFT_BSR_PADDED;
    HELD_MATRIX(next);
    next = bsr_share(matrix);
    WEFT_TRY(resize(&next, row_count, column_count, is_padded ? matrix->nnz : 0, is_padded));
    WEFT_TRY(clear_rows(
        &next, matrix->offsets,
        (bsr_layout_arguments){.sums = matrix->offsets->info.data, .old_row_count = matrix->row_count}));
    bsr_swap(matrix, &next);
    return WEFT_OK;
}

static weft_status sum_room(weft_array *of_rows, int32_t row_count, weft_array *sums) {
    HELD_ARRAY(room);
    WEFT_TRY(bsr_contiguous(of_rows, &room));
    ROUTINE(r, "bsr_set_zero", sums->info.device, {room}, {sums});
    int *data = sums->info.data;
    bsr_layout_arguments a = {bsr_flat_grid(row_count), {data}, room->info.data, NULL, data + row_count + 1};
    WEFT_TRY(run_pad_row(&r, &a, row_count));
    return routine_scan_int32(&r, data, data, row_count + 1, false);
}

weft_status weft_bsr_count_blocks(const weft_bsr *matrix, int32_t *out) {
    static const char name[] = "mean_row_count_sync";
    REQUIRE(out);
    *out = 0;
    WEFT_TRY(bsr_check(name, "matrix", matrix));
    weft_bsr synced = *matrix;
    WEFT_TRY(weft_bsr_sync_nnz(&synced));
    int64_t count = synced.nnz;
    if (matrix->row_counts) {
        if (is_captured(bsr_device(matrix)))
            return FAIL(WEFT_MISMATCH, "%s: a capture cannot wait for the sum of `row_counts`", name);
        HELD_ARRAY(sums);
        WEFT_TRY(create_lengths(matrix, matrix->row_count, &sums));
        WEFT_TRY(sum_room(matrix->row_counts, matrix->row_count, sums));
        WEFT_TRY(read_total(name, sums, &count));
    }
    if (count < 0) return REFUSE("%s: `row_counts` has a negative entry, or sums to 2^31 or more", name);
    *out = (int32_t)count;
    return WEFT_OK;
}

static weft_status check_padding(const char *name, const weft_bsr *matrix, int32_t row_count,
                                 const weft_bsr_padding *padding) {
    int64_t total = padding->of_rows ? 0 : (int64_t)row_count * padding->per_row;
    if (padding->per_row < 0 || total > INT32_MAX)
        return REFUSE("%s: %d rows cannot each have room for %d blocks", name, row_count, padding->per_row);
    if (padding->capacity && *padding->capacity < total)
        return REFUSE("%s: expected a capacity of at least %lld blocks, but found %d", name, (long long)total,
                      *padding->capacity);
    if (!padding->of_rows) return WEFT_OK;
    WEFT_TRY(bsr_check_indices(name, "row_capacity", padding->of_rows, row_count, matrix));
    if (padding->capacity || !is_captured(bsr_device(matrix))) return WEFT_OK;
    return FAIL(WEFT_MISMATCH,
                "%s: a capture cannot wait for the sum of `row_capacity`; give `nnz_capacity` too", name);
}

weft_status weft_bsr_set_padding(weft_bsr *matrix, int32_t row_count, int32_t column_count,
                                 const weft_bsr_padding *padding) {
    static const char name[] = "bsr_set_zero";
    REQUIRE(padding);
    WEFT_TRY(bsr_check_dest(name, "matrix", matrix, WEFT_BSR_PADDED));
    WEFT_TRY(bsr_check_size(name, row_count, column_count));
    WEFT_TRY(check_padding(name, matrix, row_count, padding));
    int64_t nnz = (int64_t)row_count * padding->per_row;
    HELD_ARRAY(sums);
    if (padding->of_rows) {
        WEFT_TRY(create_lengths(matrix, row_count, &sums));
        WEFT_TRY(sum_room(padding->of_rows, row_count, sums));
        nnz = padding->capacity ? *padding->capacity : 0;
        if (!padding->capacity) WEFT_TRY(read_total(name, sums, &nnz));
        if (nnz < 0) return REFUSE("%s: `row_capacity` has a negative entry, or sums to 2^31 or more", name);
    }
    HELD_MATRIX(next);
    next = bsr_share(matrix);
    WEFT_TRY(resize(&next, row_count, column_count, padding->capacity ? *padding->capacity : nnz, true));
    next.nnz = (int32_t)nnz;
    WEFT_TRY(clear_rows(&next, sums,
                        (bsr_layout_arguments){.sums = data_or_null(sums),
                                               .overflow = sums ? next.overflow->info.data : NULL,
                                               .per_row = padding->per_row}));
    bsr_swap(matrix, &next);
    return WEFT_OK;
}

// ---- Blocks as triplets

// The most blocks of one size that a block of another can touch, along one side.
static int blocks_touched(int size, int other_size) {
    if (size % other_size == 0) return size / other_size;
    return other_size % size == 0 ? 1 : size / other_size + 2;
}

static weft_status list_into(const char *name, const weft_bsr *source, bsr_list_arguments a, weft_array *rows,
                             weft_array *columns) {
    ROUTINE(r, name, bsr_device(source), {source->offsets, source->row_counts, source->columns},
            {rows, columns});
    WEFT_TRY(array_fill_values(rows, &(int32_t){-1}));
    bsr_operand m = bsr_operand_of(source);
    a.grid = bsr_row_grid(&m, 2, INT32_MAX);
    a.x = m.view;
    a.rows = rows->info.data;
    a.columns = data_or_null(columns);
    return run_list_row(&r, &a, source->row_count + 2 * (int64_t)a.size);
}

weft_status bsr_list_blocks(const char *name, const weft_bsr *source, int block_rows, int block_columns,
                            weft_array **out_rows, weft_array **out_columns) {
    const weft_type *block = source->values->info.type;
    bsr_list_arguments a = {.block_rows = block_rows,
                            .block_columns = block_columns,
                            .down = blocks_touched(block->rows, block_rows),
                            .across = blocks_touched(block->columns, block_columns)};
    int64_t size = (int64_t)source->nnz * a.down * a.across;
    if (size > INT32_MAX) return REFUSE("%s: the result could have 2^31 blocks or more", name);
    a.size = (int)size;
    WEFT_TRY(bsr_new_scratch(WEFT_INT32, bsr_device(source), size, false, out_rows));
    if (out_columns) WEFT_TRY(bsr_new_scratch(WEFT_INT32, bsr_device(source), size, false, out_columns));
    return list_into(name, source, a, *out_rows, out_columns ? *out_columns : NULL);
}

weft_status weft_bsr_block_rows(const weft_bsr *matrix, weft_array *out) {
    static const char name[] = "uncompress_rows";
    WEFT_TRY(bsr_check(name, "matrix", matrix));
    WEFT_TRY(bsr_check_indices(name, "out", out, matrix->nnz, matrix));
    const weft_type *block = matrix->values->info.type;
    HELD_ARRAY(rows);
    WEFT_TRY(bsr_list_blocks(name, matrix, block->rows, block->columns, &rows, NULL));
    return matrix->nnz ? weft_array_copy(out, rows, &(weft_copy_range){.count = matrix->nnz}) : WEFT_OK;
}
