// Factorized sparse approximate inverses: their checks, their memory and the order of their steps.
//
// All rows are fitted in scratch, and go into the factor only if the device finds nothing wrong. So an update
// needs no decision of the host, and can be captured.
#include "sparse/preconditioners/preconditioners.h"

#define FSAI_ROOM WEFT_FSAI_MAX_ROW_SIZE
#include "sparse/preconditioners/fsai_device.h"

struct weft_fsai {
    weft_fsai_info info;
    weft_fsai_desc desc; // with its defaults filled in
    const weft_type *block;
    int32_t width; // the longest support
    weft_array *lengths, *supports;
    weft_array *first_offsets, *first_columns; // copies, if updates compare them
    bool has_pattern;                          // for all that the host knows
};

static const char name[] = "FSAI";

// ---- Steps

// A GPU reserves the room for every thread that it can run, so it gets no more than twice what is needed.
const char *fsai_defines(int width) {
    if (width <= 16) return width <= 8 ? "#define FSAI_ROOM 8" : "#define FSAI_ROOM 16";
    return width <= 32 ? "#define FSAI_ROOM 32" : "#define FSAI_ROOM 64";
}

#define FOR_USUAL_BLOCKS(view, work) FOR_BLOCK_SIZE(view, 1, work) FOR_BLOCK_SIZE(view, 3, work)
#define STEP(step, shapes)                                                                                   \
    static void step##_task(void *context, int worker, int64_t begin, int64_t end) {                         \
        (void)worker;                                                                                        \
        fsai_arguments a = *(const fsai_arguments *)context;                                                 \
        shapes(a.a, EACH_ITEM(step)) EACH_ITEM(step);                                                        \
    }                                                                                                        \
    static weft_status run_##step(routine *r, fsai_arguments a, int64_t items, int64_t work_per_item) {      \
        a.grid = bsr_flat_grid(items);                                                                       \
        return BSR_RUN(r, ((bsr_step){"fsai.cu", "bsr_" #step, fsai_defines(a.width), step##_task}), a,      \
                       work_per_item * items);                                                               \
    }

STEP(compare_row, FOR_NO_SHAPES)
STEP(find_scale, FOR_USUAL_BLOCKS)
STEP(fit_factor_row, FOR_USUAL_BLOCKS)
STEP(publish_row, FOR_NO_SHAPES)
STEP(publish_status, FOR_NO_SHAPES)
STEP(write_identity_row, FOR_NO_SHAPES)

const cpu_step_kind fsai_steps[] = {
    BSR_TASK_STEP("bsr_compare_row 1", compare_row_task, FSAI_ADDRESSES),
    BSR_TASK_STEP("bsr_find_scale 1", find_scale_task, FSAI_ADDRESSES),
    BSR_TASK_STEP("bsr_fit_factor_row 1", fit_factor_row_task, FSAI_ADDRESSES),
    BSR_TASK_STEP("bsr_publish_row 1", publish_row_task, FSAI_ADDRESSES),
    BSR_TASK_STEP("bsr_publish_status 1", publish_status_task, FSAI_ADDRESSES),
    {0},
};

// Rows that have been fitted and not yet published.
typedef struct staged_rows {
    weft_array *values, *counts;
    bool regularizes;
} staged_rows;

static void release_staged(staged_rows *staged) {
    weft_array_release(staged->values);
    weft_array_release(staged->counts);
}
#define HELD_ROWS(name) __attribute__((cleanup(release_staged))) staged_rows name

static fsai_arguments arguments_of(const weft_fsai *f, const staged_rows *staged) {
    return (fsai_arguments){.factor = bsr_view_of(&f->info.factor),
                            .first_offsets = data_or_null(f->first_offsets),
                            .first_columns = data_or_null(f->first_columns),
                            .first_capacity = f->first_columns ? (int)f->first_columns->info.size : 0,
                            .lengths = f->lengths->info.data,
                            .supports = f->supports->info.data,
                            .values = data_or_null(staged->values),
                            .counts = data_or_null(staged->counts),
                            .update_status = f->info.update_status->info.data,
                            .pattern_ready = f->info.pattern_ready->info.data,
                            .pattern_status = f->info.pattern_status->info.data,
                            .kap_tolerance = f->desc.kap_tolerance,
                            .pivot_floor = f->desc.pivot_floor,
                            .width = f->width,
                            .step_size = f->desc.max_step_size,
                            .regularizes = staged->regularizes};
}

static weft_status fit_rows(const weft_fsai *f, const weft_bsr *matrix, staged_rows *staged) {
    weft_device *device = bsr_device(matrix);
    const int64_t rows = f->info.factor.row_count;
    WEFT_TRY(bsr_new_scratch(f->desc.factor_type->scalar, device, rows * f->width, false, &staged->values));
    WEFT_TRY(bsr_new_scratch(WEFT_INT32, device, sizeof(fsai_counts) / sizeof(int), true, &staged->counts));
    ROUTINE(r, name, device,
            .reads = {BSR_ARRAYS(matrix), f->first_offsets, f->first_columns, f->info.pattern_ready,
                      f->lengths, f->supports, staged->counts},
            .writes = {staged->values, staged->counts, f->lengths, f->supports});
    fsai_arguments a = arguments_of(f, staged);
    a.a = bsr_view_of(matrix);
    WEFT_TRY(routine_scratch(&r, (size_t)rows * sizeof(double), &a.scales));
    if (f->first_offsets) WEFT_TRY(run_compare_row(&r, a, matrix->row_count, 8));
    WEFT_TRY(run_find_scale(&r, a, rows, 8));
    return run_fit_factor_row(&r, a, rows, 8 * (int64_t)f->width * f->width);
}

static weft_status publish_rows(const weft_fsai *f, const staged_rows *staged) {
    const weft_fsai_info *info = &f->info;
    const weft_bsr *g = &info->factor;
    ROUTINE(r, name, bsr_device(g),
            .reads = {staged->values, staged->counts, f->lengths, f->supports, BSR_ARRAYS(g),
                      info->pattern_ready, info->pattern_status},
            .writes = {g->row_counts, g->columns, g->values, info->update_status, info->pattern_ready,
                       info->pattern_status});
    WEFT_TRY(run_publish_row(&r, arguments_of(f, staged), g->row_count, 4 * (int64_t)f->width));
    return run_publish_status(&r, arguments_of(f, staged), 1, 1);
}

static weft_status write_identity(const weft_fsai *f) {
    const weft_bsr *g = &f->info.factor;
    ROUTINE(r, name, bsr_device(g), .writes = {g->row_counts, g->columns, g->values});
    return run_write_identity_row(&r, arguments_of(f, &(staged_rows){0}), g->row_count, 4);
}

// After the first time, the transpose has room for any pattern, and so keeps its arrays.
static weft_status transpose_factor(weft_fsai *f) {
    weft_bsr_topology topology = f->has_pattern ? WEFT_BSR_MASKED : WEFT_BSR_COMPACT;
    return weft_bsr_assign(&f->info.transpose, &f->info.factor,
                           &(weft_bsr_assignment){.scale = 1, .transposes = true, .topology = topology});
}

// Waits for the rows, and says what is wrong with them.
static weft_status judge_rows(const weft_fsai *f, const staged_rows *staged, fsai_counts *out) {
    WEFT_TRY(weft_array_read(staged->counts, out, sizeof *out));
    if (is_accepted(out, staged->regularizes)) return WEFT_OK;
    if (out->mismatched)
        return REFUSE("%s: the sparsity of %d rows is not what it was; make a new FSAI", name,
                      out->mismatched);
    if (out->bad_diagonals)
        return REFUSE("%s: expected finite, positive diagonals in `A`, but %d rows have none", name,
                      out->bad_diagonals);
    return REFUSE("%s: %d rows have no finite factor with a positive diagonal in %s; `A` is not SPD, or its "
                  "scale is beyond that type",
                  name, out->failed, f->desc.factor_type->name);
}

// ---- Making one

static weft_status check_desc(const weft_fsai_desc *d, const weft_bsr *a) {
    const weft_type *scalar = weft_type_scalar(a->values->info.type->scalar);
    if (scalar->scalar == WEFT_BFLOAT16)
        return REFUSE("%s: expected float16, float32 or float64 in `A`, but found bfloat16", name);
    if (d->max_row_size < 0 || d->max_row_size > FSAI_ROOM || d->max_step_size < 0 ||
        d->max_step_size > FSAI_ROOM)
        return REFUSE("%s: expected a max_row_size and a max_step_size from 1 to %d, but found %d and %d",
                      name, FSAI_ROOM, d->max_row_size, d->max_step_size);
    if (!(d->kap_tolerance >= 0 && d->kap_tolerance < 1))
        return REFUSE("%s: expected a kap_tolerance from 0 to below 1, but found %g", name, d->kap_tolerance);
    if (!(d->pivot_floor >= 0 && d->pivot_floor < 1))
        return REFUSE("%s: expected a pivot_floor between 0 and 1, but found %g", name, d->pivot_floor);
    if (d->factor_type && d->factor_type != scalar &&
        (scalar->scalar != WEFT_FLOAT64 || d->factor_type != weft_type_scalar(WEFT_FLOAT32)))
        return REFUSE(
            "%s: expected the matrix's scalar as factor_dtype, or float32 for float64, but found %s "
            "for %s",
            name, d->factor_type->name, scalar->name);
    if (d->defers_pattern && !d->allows_updates) return REFUSE("%s: defer_pattern needs reuse_pattern", name);
    if (d->allows_updates && a->row_counts)
        return REFUSE("%s: reuse_pattern needs a compact matrix, which bsr_compress makes of a padded one",
                      name);
    return WEFT_OK;
}

static weft_fsai_desc with_defaults(weft_fsai_desc d, weft_scalar scalar) {
    if (!d.max_row_size) d.max_row_size = 8;
    if (!d.max_step_size) d.max_step_size = 1;
    if (d.pivot_floor == 0) d.pivot_floor = default_pivot_floor(scalar);
    if (!d.factor_type) d.factor_type = weft_type_scalar(scalar);
    return d;
}

static weft_status create_ints(weft_device *device, int64_t size, weft_array **out) {
    return weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_INT32), device, 1, {size}}, out);
}

static weft_status copy_ints(weft_array *source, int64_t size, weft_array **out) {
    WEFT_TRY(create_ints(source->info.device, size, out));
    return size ? weft_array_copy(*out, source, &(weft_copy_range){.count = size}) : WEFT_OK;
}

static weft_status create_arrays(weft_fsai *f, const weft_bsr *a) {
    weft_device *device = bsr_device(a);
    const int64_t rows = (int64_t)a->row_count * f->block->rows;
    f->width = (int32_t)min_i64(f->desc.max_row_size, max_i64(1, rows));
    if (rows * f->width >= INT32_MAX - 1)
        return REFUSE("%s: %lld rows of %d entries are 2^31 or more", name, (long long)rows, f->width);
    WEFT_TRY(weft_bsr_create(f->desc.factor_type, device, (int32_t)rows, (int32_t)rows, &f->info.factor));
    WEFT_TRY(weft_bsr_create(f->desc.factor_type, device, (int32_t)rows, (int32_t)rows, &f->info.transpose));
    WEFT_TRY(create_ints(device, rows, &f->lengths));
    WEFT_TRY(create_ints(device, rows * f->width, &f->supports));
    WEFT_TRY(create_ints(device, 4, &f->info.update_status));
    WEFT_TRY(create_ints(device, 1, &f->info.pattern_ready));
    return create_ints(device, 3, &f->info.pattern_status);
}

// Rows that fill their room are compact.
static weft_status choose_factor(weft_fsai *f, const weft_bsr *a) {
    weft_bsr *g = &f->info.factor;
    HELD_ROWS(staged) = {0};
    fsai_counts counts;
    WEFT_TRY(fit_rows(f, a, &staged));
    WEFT_TRY(judge_rows(f, &staged, &counts));
    f->info.truncated_rows = counts.truncated;
    WEFT_TRY(weft_bsr_set_padding(g, g->row_count, g->row_count, &(weft_bsr_padding){.of_rows = f->lengths}));
    weft_array_release(g->row_counts);
    g->row_counts = NULL;
    return publish_rows(f, &staged);
}

static weft_status defer_factor(weft_fsai *f) {
    weft_bsr *g = &f->info.factor;
    WEFT_TRY(weft_bsr_set_padding(g, g->row_count, g->row_count, &(weft_bsr_padding){.per_row = f->width}));
    return write_identity(f);
}

static weft_status keep_topology(weft_fsai *f, const weft_bsr *a) {
    WEFT_TRY(copy_ints(a->offsets, a->row_count + 1, &f->first_offsets));
    return copy_ints(a->columns, bsr_view_of(a).capacity, &f->first_columns);
}

static void release_supports(weft_fsai *f) {
    weft_array_release(f->lengths);
    weft_array_release(f->supports);
    f->lengths = f->supports = NULL;
}

static weft_status build(weft_fsai *f, const weft_bsr *a) {
    WEFT_TRY(create_arrays(f, a));
    WEFT_TRY(f->desc.defers_pattern ? defer_factor(f) : choose_factor(f, a));
    if (!f->desc.allows_updates) release_supports(f);
    WEFT_TRY(transpose_factor(f));
    f->has_pattern = !f->desc.defers_pattern;
    return f->desc.allows_updates && !f->desc.trusts_topology ? keep_topology(f, a) : WEFT_OK;
}

weft_status weft_fsai_create(const weft_bsr *a, const weft_fsai_desc *desc, weft_fsai **out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = NULL;
    const weft_fsai_desc given = desc ? *desc : (weft_fsai_desc){0};
    WEFT_TRY(require_square_floats(name, a));
    WEFT_TRY(check_desc(&given, a));
    if (is_captured(bsr_device(a)))
        return FAIL(WEFT_MISMATCH, "%s: make it outside the capture, and update it inside", name);
    weft_fsai *f = calloc(1, sizeof *f);
    if (!f) return OUT_OF_MEMORY();
    f->block = a->values->info.type;
    f->desc = with_defaults(given, f->block->scalar);
    weft_status status = build(f, a);
    if (status == WEFT_OK)
        *out = f;
    else
        weft_fsai_release(f);
    return status;
}

void weft_fsai_release(weft_fsai *fsai) {
    if (!fsai) return;
    weft_bsr_release(&fsai->info.factor);
    weft_bsr_release(&fsai->info.transpose);
    release_supports(fsai);
    weft_array *arrays[] = {fsai->info.update_status, fsai->info.pattern_ready, fsai->info.pattern_status,
                            fsai->first_offsets, fsai->first_columns};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) weft_array_release(arrays[i]);
    free(fsai);
}

const weft_fsai_info *weft_fsai_describe(const weft_fsai *fsai) { return fsai ? &fsai->info : NULL; }

// ---- Updates

static weft_status check_update(const weft_fsai *f, const weft_bsr *a) {
    const weft_bsr *g = &f->info.factor;
    const int32_t row_count = g->row_count / f->block->rows;
    if (!f->desc.allows_updates) return REFUSE("%s: an update needs reuse_pattern", name);
    WEFT_TRY(bsr_check(name, "A", a));
    if (a->row_count == row_count && a->column_count == row_count && a->values->info.type == f->block &&
        bsr_device(a) == bsr_device(g) && !a->row_counts)
        return WEFT_OK;
    return REFUSE("%s: expected the shape, dtype, device and storage of the first matrix: %d by %d compact "
                  "blocks of %s on %s",
                  name, row_count, row_count, f->block->name, bsr_device(g)->info.alias);
}

weft_status weft_fsai_update(weft_fsai *fsai, const weft_bsr *a) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(fsai);
    WEFT_TRY(check_update(fsai, a));
    HELD_ROWS(staged) = {.regularizes = fsai->desc.regularizes};
    WEFT_TRY(fit_rows(fsai, a, &staged));
    WEFT_TRY(publish_rows(fsai, &staged));
    WEFT_TRY(transpose_factor(fsai));
    if (is_captured(bsr_device(a))) return WEFT_OK;
    fsai_counts counts;
    if (!fsai->desc.regularizes || !fsai->desc.trusts_topology) WEFT_TRY(judge_rows(fsai, &staged, &counts));
    fsai->has_pattern = true;
    return WEFT_OK;
}
