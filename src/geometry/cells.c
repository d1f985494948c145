// Builds a hash grid: a key for each point, a stable sort, and the start of each cell.
#include "geometry/cells.h"

#include "base/pool.h"
#include "primitives/primitives.h"
#include "runtime/routines/offsets.h"
#include "runtime/routines/offsets_arguments.h"

#include <math.h>

enum { POINT_GRAIN = 4096, CELL_GRAIN = 1 << 15, FEW_POINTS_RATIO = 512 };

static int64_t cell_count(const int32_t dims[3]) { return (int64_t)dims[0] * dims[1] * dims[2]; }

static weft_status create_words(const cells *c, weft_scalar scalar, int64_t count, bool zeroed,
                                weft_array **out) {
    return weft_array_create(
        &(weft_array_desc){weft_type_scalar(scalar), c->device, .shape = {count}, .uninitialized = !zeroed},
        out);
}

weft_status cells_init(cells *c, weft_device *device, const int64_t dims[3], weft_scalar scalar) {
    *c = (cells){device, .scalar = scalar};
    if (scalar != WEFT_FLOAT16 && scalar != WEFT_FLOAT32 && scalar != WEFT_FLOAT64)
        return FAIL(WEFT_TYPE_ERROR,
                    "HashGrid: expected float16, float32 or float64 for the type of its points");
    if (dims[0] < 1 || dims[1] < 1 || dims[2] < 1 ||
        (double)dims[0] * (double)dims[1] * (double)dims[2] >= INT32_MAX)
        return FAIL(WEFT_MISMATCH,
                    "HashGrid: expected positive dimensions and under %d cells in all, but found %s",
                    INT32_MAX, describe_shape(3, dims).chars);
    for (int a = 0; a < 3; a++) c->dims[a] = (int32_t)dims[a];
    WEFT_TRY(create_words(c, WEFT_UINT32, sizeof(cells_header) / sizeof(uint32_t), true, &c->header));
    WEFT_TRY(create_words(c, WEFT_INT32, cell_count(c->dims) + 1, true, &c->starts));
    offsets_note_new(c->starts);
    return WEFT_OK;
}

void cells_dispose(cells *c) {
    weft_array *arrays[] = {c->header, c->starts, c->ids, c->groups};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) weft_array_release(arrays[i]);
    *c = (cells){0};
}

// It grows by half at least, so a slowly rising count allocates seldom.
static weft_status grow(const cells *c, weft_array **array, int64_t count) {
    int64_t capacity = *array ? (*array)->info.size : 0;
    if (count <= capacity) return WEFT_OK;
    weft_array *grown;
    WEFT_TRY(create_words(c, WEFT_INT32, max_i64(count, min_i64(capacity + capacity / 2, INT32_MAX)), false,
                          &grown));
    weft_array_release(*array);
    *array = grown;
    return WEFT_OK;
}

weft_status cells_reserve(cells *c, int64_t point_count, bool with_groups) {
    if (point_count < 0 || point_count > INT32_MAX)
        return FAIL(WEFT_INVALID_ARGUMENT, "HashGrid: expected 0 to %d points, but found %lld", INT32_MAX,
                    (long long)point_count);
    WEFT_TRY(grow(c, &c->ids, point_count));
    return grow(c, &c->groups, with_groups ? point_count : 0);
}

// ---- On the CPU

static void key_points(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const cells_job j = *(const cells_job *)context;
    for (int64_t i = begin; i < end; i++) set_cell_key(&j, i);
}

static weft_status make_keys(const void *job) {
    pool_run(key_points, (void *)job, ((const cells_job *)job)->made.point_count, POINT_GRAIN, pool_size());
    return WEFT_OK;
}

static void start_cells(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const cells_job j = *(const cells_job *)context;
    int32_t i = 0;
    for (int32_t past = j.made.point_count; i < past;) {
        int32_t middle = i + (past - i) / 2;
        if (cell_at(&j, middle) < begin)
            i = middle + 1;
        else
            past = middle;
    }
    for (int64_t cell = begin;; i++) {
        int64_t own = i < j.made.point_count ? cell_at(&j, i) : end, last = min_i64(own, end - 1);
        offsets_fill(j.starts, cell, last + 1, i, j.starts_ascend);
        cell = last + 1;
        if (own >= end) return;
        if (j.made.has_groups) j.groups[i] = group_at(&j, i);
    }
}

static weft_status find_starts(const void *job) {
    const cells_job *j = job;
    *j->header = j->made;
    int64_t count = cell_count(j->dims) + 1;
    bool is_dense = j->made.point_count > count / 4;
    pool_run(start_cells, (void *)j, count, is_dense ? CELL_GRAIN / 16 : CELL_GRAIN, pool_size());
    return WEFT_OK;
}

// ---- The routine

// Its elements are one stride apart.
static weft_status find_stride(const char *name, const weft_array *array, long long *out) {
    const weft_array_info *info = &array->info;
    *out = info->ndim == 1 ? info->strides_bytes[0] : (long long)info->type->size_bytes;
    if (info->ndim == 1 || info->is_contiguous) return WEFT_OK;
    return FAIL(WEFT_MISMATCH, "HashGrid.build: expected `%s` to be contiguous or to have one dimension",
                name);
}

static weft_status check_build(const cells *c, const weft_array *points, double width,
                               const weft_array *groups) {
    const weft_type *type = weft_type_vector(c->scalar, 3);
    if (points->info.type != type)
        return FAIL(WEFT_TYPE_ERROR,
                    "HashGrid.build: expected points of %s, as the grid is of %s, but found %s", type->name,
                    weft_type_scalar(c->scalar)->name, points->info.type->name);
    if (!(width > 0 && isfinite(width) && isfinite(1 / width)))
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "HashGrid.build: expected a positive, finite cell size, but found %g", width);
    if (groups &&
        (groups->info.type != weft_type_scalar(WEFT_INT32) || groups->info.size != points->info.size))
        return FAIL(WEFT_MISMATCH,
                    "HashGrid.build: expected %lld groups of int32, one for each point, but found %lld of %s",
                    (long long)points->info.size, (long long)groups->info.size, groups->info.type->name);
    return WEFT_OK;
}

weft_status cells_build(cells *c, weft_array *points, double width, weft_array *groups) {
    WEFT_TRY(check_build(c, points, width, groups));
    int64_t count = points->info.size, start_count = cell_count(c->dims) + 1;
    cells_job j = {{1 / width, (int)count, groups != NULL},
                   points->info.data,
                   groups ? groups->info.data : NULL,
                   .scalar_bytes = (int)weft_type_scalar(c->scalar)->size_bytes,
                   .dims = {c->dims[0], c->dims[1], c->dims[2]},
                   .header = c->header->info.data,
                   .starts = c->starts->info.data,
                   .starts_ascend = c->starts->buffer->offsets.ascend_now};
    WEFT_TRY(find_stride("points", points, &j.point_stride));
    if (groups) WEFT_TRY(find_stride("groups", groups, &j.group_stride));
    WEFT_TRY(cells_reserve(c, count, groups));
    j.groups = c->groups ? c->groups->info.data : NULL;

    ROUTINE(r, "HashGrid.build", c->device, {points, groups},
            {c->header, c->starts, c->ids, groups ? c->groups : NULL});
    WEFT_TRY(offsets_note_write(c->starts, (int32_t)count));
    WEFT_TRY(routine_scratch(&r, (size_t)count * (groups ? sizeof(uint64_t) : sizeof(uint32_t)), &j.keys));
    bool is_gpu = routine_is_on_gpu(&r);
    program_launch call = {"cells.cu", "cells_make_keys", NULL, count / CELLS_BLOCK + 1, CELLS_BLOCK,
                           &j,         sizeof j};
    WEFT_TRY(is_gpu ? routine_on_gpu(&r, &call) : routine_on_cpu(&r, make_keys, &j, sizeof j));
    WEFT_TRY(routine_sort(&r, &(sort_step){groups ? WEFT_UINT64 : WEFT_UINT32, j.keys,
                                           count ? c->ids->info.data : NULL, count,
                                           bits_to_hold((uint64_t)start_count - 2) + (groups ? 32 : 0),
                                           .numbers_values = true}));
    if (!is_gpu) return routine_on_cpu(&r, find_starts, &j, sizeof j);
    if (!groups && count < start_count / FEW_POINTS_RATIO)
        return offsets_count_on_gpu(&r, &(offsets_arguments){j.keys, j.starts, (int)count, (int)start_count});
    call.entry = "cells_count";
    WEFT_TRY(routine_zero(&r, j.starts, (size_t)start_count * sizeof(int32_t)));
    WEFT_TRY(routine_on_gpu(&r, &call));
    return routine_scan_int32(&r, j.starts, j.starts, start_count, false);
}

// ---- For saved graphs

SAVED_AS_BYTES(cells_job, 104);
#define AT(member) offsetof(cells_job, member)
#define JOB                                                                                                  \
    STEP_ARGUMENTS(sizeof(cells_job), AT(points), AT(source_groups), AT(keys), AT(header), AT(starts),       \
                   AT(groups))

const cpu_step_kind cells_cpu_steps[] = {
    {"cells_keys 1", make_keys, JOB}, {"cells_starts 1", find_starts, JOB}, {0}};
const gpu_step_kind cells_gpu_steps[] = {{"cells.cu", NULL, JOB}, {0}};
