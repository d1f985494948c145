// Delaunay edge flips: passes that each flip edges of which no two share a triangle.
#include "base/pool.h"
#include "geometry/tools/adjacency.h"
#include "geometry/tools/flips_device.h"
#include "primitives/operands.h"
#include "runtime/graphs/conditionals.h"
#include "weft/mesh_tools.h"

static const char NAME[] = "delaunay_edge_flip";
enum { DEFAULT_PASSES = 1000 };

// ---- On the CPU

// Flags are read a word at a time, since few are set after the first passes.
enum { WORD_FLAGS = sizeof(uint64_t), GRAIN = 1024 * WORD_FLAGS };

// Returns the number of visits.
EDGE_FUNCTION int visit_flagged(const flip_job *j, const unsigned char *flags, int64_t begin, int64_t end,
                                void (*visit)(const flip_job *, int)) {
    int visits = 0;
    for (int64_t first = begin; first < end; first += WORD_FLAGS) {
        uint64_t word;
        memcpy(&word, flags + first, sizeof word);
        for (; word; word &= word - 1, visits++) visit(j, (int)first + __builtin_ctzll(word) / 8);
    }
    return visits;
}

static void name_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const flip_job j = *(const flip_job *)context;
    for (int64_t place = begin; place < end; place++) name_half_edge(&j, (int)place);
}

static void test_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const flip_job j = *(const flip_job *)context;
    visit_flagged(&j, j.stale, begin, end, test_edge);
}

static void choose_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const flip_job j = *(const flip_job *)context;
    visit_flagged(&j, j.illegal, begin, end, choose_edge);
}

static void flip_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const flip_job j = *(const flip_job *)context;
    shared_add(j.flip_count, visit_flagged(&j, j.chosen, begin, end, flip_edge));
}

static void for_half_edges(const flip_job *j, pool_task *task) {
    pool_run_apart(task, (void *)j, 3LL * j->triangles.count, GRAIN, pool_size());
}

static weft_status name_on_cpu(const void *job) {
    ((const flip_job *)job)->progress->goes_on = 1;
    for_half_edges(job, name_range);
    return WEFT_OK;
}

static weft_status pass_on_cpu(const void *job) {
    for_half_edges(job, test_range);
    for_half_edges(job, choose_range);
    for_half_edges(job, flip_range);
    end_pass(job);
    return WEFT_OK;
}

// ---- The routine

typedef struct flipping {
    const weft_flip_desc *desc;
    flip_job job;
    weft_array *count, *progress;
} flipping;

static weft_status run_on_gpu(routine *r, const flip_job *j, const char *entry) {
    int64_t blocks = edge_blocks(3LL * j->triangles.count);
    return routine_on_gpu(r, &(program_launch){"flips.cu", entry, NULL, blocks, EDGE_BLOCK, j, sizeof *j});
}

static weft_status queue_pass(void *user) {
    const flipping *f = user;
    const flip_job *j = &f->job;
    ROUTINE(r, NAME, f->count->info.device);
    if (!routine_is_on_gpu(&r)) return routine_on_cpu(&r, pass_on_cpu, j, sizeof *j);
    WEFT_TRY(run_on_gpu(&r, j, "flips_test"));
    WEFT_TRY(run_on_gpu(&r, j, "flips_choose"));
    WEFT_TRY(run_on_gpu(&r, j, "flips_flip"));
    return routine_on_gpu(&r, &(program_launch){"flips.cu", "flips_end_pass", NULL, 1, 1, j, sizeof *j});
}

static weft_status make_scratch(routine *r, flip_job *j) {
    size_t count = round_up(3 * (size_t)j->triangles.count, WORD_FLAGS);
    WEFT_TRY(routine_scratch(r, 3 * count * sizeof(int), &j->twins));
    j->places = j->twins + count;
    j->names = j->places + count;
    WEFT_TRY(routine_scratch(r, 3 * count, &j->stale));
    j->illegal = j->stale + count;
    j->chosen = j->illegal + count;
    return routine_zero(r, j->stale, 3 * count);
}

static weft_status flip_all(flipping *f) {
    const weft_flip_desc *desc = f->desc;
    flip_job *j = &f->job;
    weft_array_desc zeros = {weft_type_scalar(WEFT_INT32), desc->indices->info.device, .shape = {1}};
    WEFT_TRY(weft_array_create(&zeros, &f->count));
    zeros.shape[0] = sizeof(flip_progress) / sizeof(int);
    WEFT_TRY(weft_array_create(&zeros, &f->progress));
    j->flip_count = f->count->info.data;
    j->progress = f->progress->info.data;

    ROUTINE(r, NAME, zeros.device, {desc->indices, desc->positions, desc->ref_positions},
            {desc->indices, f->count});
    if (!j->triangles.count) return WEFT_OK;
    WEFT_TRY(routine_use(&r, f->progress));
    WEFT_TRY(make_scratch(&r, j));
    WEFT_TRY(pair_edges(&r, (pairing){j->triangles, .twins = j->twins}));
    WEFT_TRY(routine_is_on_gpu(&r) ? run_on_gpu(&r, j, "flips_name")
                                   : routine_on_cpu(&r, name_on_cpu, j, sizeof *j));
    return queue_conditional(&(weft_condition_desc){f->progress, .body = queue_pass, .user = f}, true);
}

// ---- Checks

static weft_status points_of(const weft_flip_desc *desc, const char *role, const weft_array *array,
                             plane_points *out) {
    const weft_array_info *info = &array->info;
    if (info->type != weft_type_vector(WEFT_FLOAT32, 2) || info->ndim != 1)
        return FAIL(WEFT_TYPE_ERROR,
                    "%s: expected `%s` of vec2f in one dimension, but found %s with shape %s", NAME, role,
                    info->type->name, describe_shape(info->ndim, info->shape).chars);
    if (info->size != desc->positions->info.size)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: there are %" PRId64 " `positions`, but %" PRId64 " `%s`",
                    NAME, desc->positions->info.size, info->size, role);
    if (arrays_overlap(array, desc->indices))
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: `%s` shares memory with `indices`", NAME, role);
    *out = (plane_points){info->data, info->strides_bytes[0]};
    return WEFT_OK;
}

static weft_status doubled_area(const char *role, double area, double *out) {
    *out = 2 * area;
    if (isfinite(area) && area >= 0) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected a finite `%s` of at least 0, but found %g", NAME, role,
                area);
}

static weft_status describe_job(const weft_flip_desc *desc, flip_job *j) {
    WEFT_TRY(triangles_of(NAME, desc->indices, desc->positions->info.size, &j->triangles));
    WEFT_TRY(points_of(desc, "positions", desc->positions, &j->positions));
    if (desc->ref_positions)
        WEFT_TRY(points_of(desc, "ref_positions", desc->ref_positions, &j->ref_positions));
    WEFT_TRY(doubled_area("area_epsilon", desc->area_epsilon, &j->least_area));
    WEFT_TRY(doubled_area("ref_area_epsilon", desc->ref_area_epsilon, &j->least_ref_area));
    if (desc->max_passes < 0) return FAIL(WEFT_INVALID_ARGUMENT, "%s: `max_passes` is negative", NAME);
    j->max_passes = desc->max_passes ? desc->max_passes : DEFAULT_PASSES;
    return WEFT_OK;
}

weft_status weft_delaunay_flip(const weft_flip_desc *desc, weft_array **out_count) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out_count);
    *out_count = NULL;
    REQUIRE(desc);
    REQUIRE(desc->positions);
    REQUIRE(desc->indices);
    flipping f = {desc};
    WEFT_TRY(describe_job(desc, &f.job));
    weft_status status = flip_all(&f);
    if (status == WEFT_OK) *out_count = weft_array_retain(f.count);
    weft_array_release(f.count);
    weft_array_release(f.progress);
    return status;
}
