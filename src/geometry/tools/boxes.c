// Oriented boxes: the rounds of the search, whose kernels are in oriented_boxes.weft.
//
// Sets are searched in groups, and long ones are cut into pieces, so that a round has about as many threads
// whatever the input. Bounds are exact, so neither changes a result.
#include "base/interrupt.h"
#include "runtime/kernels/kernel.h"
#include "runtime/routines/routine.h"
#include "weft/mesh_tools.h"

#include <inttypes.h>
#include <math.h>

static const char NAME[] = "oriented boxes";
enum { MOST_CANDIDATES = 1 << 24, MOST_STARTS = 1024, MOST_ITERATIONS = 1024 };
enum { CPU_THREADS = 1 << 17, GPU_THREADS = 1 << 22, LEAST_PIECE = 512, MOMENT_PIECES = 64, SPIN_ROUNDS = 3 };

// The kernels have the same numbers.
typedef enum round_kind { SPIRAL_ROUND, NEARBY_ROUND, SPIN_ROUND, LAST_ROUND } round_kind;

typedef struct search_round {
    round_kind kind;
    int number;
    int share;    // of the candidates, for each start
    double reach; // twice the tangent of half the largest turn, and so about its angle
} search_round;

// The kernels' arrays, which have a row for each set of a group.
enum { MOMENTS, AXES, SPREADS, CANDIDATES, LOWERS, UPPERS, SCORES, STARTS, START_SCORES, SCRATCH_COUNT };

typedef struct fitting {
    const weft_boxes_desc *desc;
    weft_box_search search;
    weft_device *device;
    int64_t set_count, group_size, pieces;
    int first_set, rows; // of the present group
    weft_array *scratch[SCRATCH_COUNT];
    weft_boxes boxes;
} fitting;

static int64_t candidate_count(const weft_box_search *s, round_kind kind) {
    switch (kind) {
    case SPIRAL_ROUND: return (int64_t)s->num_samples + s->include_axis_aligned + s->include_pca;
    case NEARBY_ROUND: return (int64_t)s->num_refine_starts * s->num_refine_samples;
    case SPIN_ROUND: return (int64_t)s->num_refine_starts * 3 * s->num_spin_samples;
    default: return 1;
    }
}

static int64_t widest_round(const weft_box_search *s) {
    return max_i64(candidate_count(s, SPIRAL_ROUND),
                   max_i64(candidate_count(s, NEARBY_ROUND), candidate_count(s, SPIN_ROUND)));
}

// ---- Launches

// Over the rows of the group, and then `middle` and `last`, unless they are 0.
static weft_status launch_rows(const fitting *f, library_kernel_id id, int64_t middle, int64_t last,
                               const weft_arg *args) {
    weft_launch_desc launch = {
        .device = f->device, .ndim = 1 + !!middle + !!last, .dim = {f->rows, middle, last}, .args = args};
    WEFT_TRY(library_kernel(id, &launch.kernel));
    launch.arg_count = weft_kernel_parameter_count(launch.kernel);
    return weft_launch(&launch);
}

#define LAUNCH(f, id, middle, last, ...) launch_rows(f, id, middle, last, (weft_arg[]){__VA_ARGS__})
#define SCRATCH(f, which) weft_arg_array((f)->scratch[which])
#define SETS(f)                                                                                              \
    weft_arg_array((f)->desc->points), weft_arg_array((f)->desc->offsets), weft_arg_i32((f)->first_set)

static weft_status bound_candidates(const fitting *f, const search_round *round) {
    int64_t count = candidate_count(&f->search, round->kind);
    bool takes_all = round->kind == LAST_ROUND || !f->search.max_search_points;
    WEFT_TRY(poll_interrupt());
    WEFT_TRY(LAUNCH(f, KERNEL_BOX_PROPOSE, count, 0, weft_arg_i32((int)round->kind),
                    weft_arg_i32(round->number), weft_arg_i32(round->share),
                    weft_arg_f32((float)round->reach), weft_arg_bool(f->search.include_axis_aligned),
                    SCRATCH(f, AXES), SCRATCH(f, STARTS), SCRATCH(f, START_SCORES), SCRATCH(f, CANDIDATES)));
    return LAUNCH(f, KERNEL_BOX_BOUND, f->pieces, count, SETS(f),
                  weft_arg_i32(takes_all ? INT32_MAX : f->search.max_search_points), SCRATCH(f, CANDIDATES),
                  SCRATCH(f, LOWERS), SCRATCH(f, UPPERS));
}

static weft_status run_round(const fitting *f, search_round round) {
    int64_t count = candidate_count(&f->search, round.kind);
    WEFT_TRY(bound_candidates(f, &round));
    WEFT_TRY(LAUNCH(f, KERNEL_BOX_SCORE, count, 0, weft_arg_i32((int)f->desc->measure), SCRATCH(f, SPREADS),
                    SCRATCH(f, LOWERS), SCRATCH(f, UPPERS), SCRATCH(f, SCORES)));
    if (round.kind == SPIRAL_ROUND)
        return LAUNCH(f, KERNEL_BOX_START, 0, 0, weft_arg_i32((int)count), SCRATCH(f, CANDIDATES),
                      SCRATCH(f, SCORES), SCRATCH(f, STARTS), SCRATCH(f, START_SCORES));
    return LAUNCH(f, KERNEL_BOX_IMPROVE, f->search.num_refine_starts, 0, weft_arg_i32(round.share),
                  SCRATCH(f, CANDIDATES), SCRATCH(f, SCORES), SCRATCH(f, STARTS), SCRATCH(f, START_SCORES));
}

static weft_status fit_group(const fitting *f) {
    const weft_box_search *s = &f->search;
    WEFT_TRY(LAUNCH(f, KERNEL_BOX_MOMENTS, MOMENT_PIECES, 0, SETS(f), SCRATCH(f, MOMENTS)));
    WEFT_TRY(LAUNCH(f, KERNEL_BOX_AXES, 0, 0, SCRATCH(f, MOMENTS), SCRATCH(f, AXES), SCRATCH(f, SPREADS)));

    WEFT_TRY(run_round(f, (search_round){SPIRAL_ROUND, .share = s->num_samples}));
    // Of all rotations, a fraction of about angle^3 / (6 pi) lies within an angle of any one.
    double spacing = cbrt(6 * M_PI / s->num_samples);
    for (int i = 0; i < s->num_refine_iterations; i++)
        WEFT_TRY(
            run_round(f, (search_round){NEARBY_ROUND, i, s->num_refine_samples, ldexp(1.5 * spacing, -i)}));
    // A box repeats after a quarter turn. Each later round spans two steps of the one before.
    for (int i = 0; s->num_spin_samples && i < SPIN_ROUNDS; i++) {
        double reach = 2 * tan(M_PI / 8) * pow(fmin(2.0 / s->num_spin_samples, 0.5), i);
        WEFT_TRY(run_round(f, (search_round){SPIN_ROUND, i, 3 * s->num_spin_samples, reach}));
    }

    WEFT_TRY(bound_candidates(f, &(search_round){LAST_ROUND}));
    return LAUNCH(f, KERNEL_BOX_FINISH, 0, 0, SETS(f), weft_arg_i32((int)f->desc->measure),
                  SCRATCH(f, SPREADS), SCRATCH(f, CANDIDATES), SCRATCH(f, LOWERS), SCRATCH(f, UPPERS),
                  weft_arg_array(f->boxes.transforms), weft_arg_array(f->boxes.extents),
                  weft_arg_array(f->boxes.measures));
}

// ---- The routine

// `middle` and `last` are further extents, unless they are 0.
static weft_status make_array(const fitting *f, const char *type, int64_t rows, int64_t middle, int64_t last,
                              weft_array **out) {
    weft_array_desc desc = {weft_type_named(type), f->device, .ndim = 1 + !!middle + !!last,
                            .shape = {rows, middle, last}, .uninitialized = true};
    return weft_array_create(&desc, out);
}

static weft_status make_scratch(fitting *f) {
    int64_t width = widest_round(&f->search), starts = f->search.num_refine_starts;
    int64_t threads = device_is_gpu(f->device) ? GPU_THREADS : CPU_THREADS;
    int64_t most_rows = max_i64(threads / max_i64(width, 4LL * MOMENT_PIECES), 1);
    int64_t largest = f->desc->points->info.size;
    if (f->desc->max_points_per_shape) largest = min_i64(largest, f->desc->max_points_per_shape);
    f->group_size = min_i64(f->set_count, most_rows);
    f->pieces = max_i64(min_i64(most_rows / f->group_size, largest / LEAST_PIECE), 1);
    const struct {
        const char *type;
        int64_t middle, last;
    } arrays[SCRATCH_COUNT] = {[MOMENTS] = {"mat44d", MOMENT_PIECES},
                               [AXES] = {"quatf"},
                               [SPREADS] = {"float64"},
                               [CANDIDATES] = {"quatf", width},
                               [LOWERS] = {"vec3f", f->pieces, width},
                               [UPPERS] = {"vec3f", f->pieces, width},
                               [SCORES] = {"float64", width},
                               [STARTS] = {"quatf", starts},
                               [START_SCORES] = {"float64", starts}};
    for (int i = 0; i < SCRATCH_COUNT; i++)
        WEFT_TRY(
            make_array(f, arrays[i].type, f->group_size, arrays[i].middle, arrays[i].last, &f->scratch[i]));
    return WEFT_OK;
}

static weft_status fit_all(fitting *f) {
    weft_boxes *boxes = &f->boxes;
    WEFT_TRY(make_array(f, "transformf", f->set_count, 0, 0, &boxes->transforms));
    WEFT_TRY(make_array(f, "vec3f", f->set_count, 0, 0, &boxes->extents));
    WEFT_TRY(make_array(f, "float32", f->set_count, 0, 0, &boxes->measures));
    ROUTINE(r, NAME, f->device, {f->desc->points, f->desc->offsets},
            {boxes->transforms, boxes->extents, boxes->measures});
    if (!f->set_count) return WEFT_OK;
    WEFT_TRY(make_scratch(f));
    for (int64_t first = 0; first < f->set_count; first += f->group_size) {
        f->first_set = (int)first;
        f->rows = (int)min_i64(f->group_size, f->set_count - first);
        WEFT_TRY(fit_group(f));
    }
    return WEFT_OK;
}

// ---- Checks

static weft_status check_count(const char *role, int64_t count, int least, int most) {
    if (count >= least && count <= most) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected %s from %d to %d, but found %" PRId64, NAME, role, least,
                most, count);
}

static weft_status check_search(const weft_box_search *s) {
    WEFT_TRY(check_count("`num_samples`", s->num_samples, 1, MOST_CANDIDATES));
    WEFT_TRY(check_count("`num_refine_starts`", s->num_refine_starts, 1, MOST_STARTS));
    WEFT_TRY(check_count("`num_refine_iterations`", s->num_refine_iterations, 0, MOST_ITERATIONS));
    int most_share = MOST_CANDIDATES / s->num_refine_starts;
    WEFT_TRY(check_count("`num_refine_samples`", s->num_refine_samples, 1, most_share));
    WEFT_TRY(check_count("`num_spin_samples`", s->num_spin_samples, 0, most_share / 3));
    return check_count("`max_search_points`", s->max_search_points, 0, INT32_MAX);
}

static weft_status check_list(const char *role, const weft_array *array, const char *type) {
    const weft_array_info *info = &array->info;
    if (info->type != weft_type_named(type) || info->ndim != 1)
        return FAIL(WEFT_TYPE_ERROR, "%s: expected `%s` of %s in one dimension, but found %s with shape %s",
                    NAME, role, type, info->type->name, describe_shape(info->ndim, info->shape).chars);
    if (info->size <= INT32_MAX) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected at most %d `%s`, but found %" PRId64, NAME, INT32_MAX,
                role, info->size);
}

static weft_status check_set(int64_t set, int32_t begin, int32_t end, int64_t point_count) {
    if (begin == end) return FAIL(WEFT_INVALID_ARGUMENT, "%s: point set %" PRId64 " is empty", NAME, set);
    if (begin >= 0 && begin < end && end <= point_count) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT,
                "%s: expected non-decreasing offsets within `points`, which has %" PRId64 ", but set %" PRId64
                " goes from %d to %d",
                NAME, point_count, set, begin, end);
}

static weft_status check_sets(const weft_boxes_desc *desc) {
    size_t size_bytes = (size_t)desc->offsets->info.size * sizeof(int32_t);
    int32_t *offsets = malloc(size_bytes);
    weft_status status = offsets ? weft_array_read(desc->offsets, offsets, size_bytes) : OUT_OF_MEMORY();
    for (int64_t set = 0; status == WEFT_OK && set + 1 < desc->offsets->info.size; set++)
        status = check_set(set, offsets[set], offsets[set + 1], desc->points->info.size);
    free(offsets);
    return status;
}

static weft_status check_desc(const weft_boxes_desc *desc) {
    WEFT_TRY(check_list("points", desc->points, "vec3f"));
    WEFT_TRY(check_count("a measure", desc->measure, WEFT_BOX_VOLUME, WEFT_BOX_MEAN_WIDTH));
    WEFT_TRY(check_count("`max_points_per_shape`", desc->max_points_per_shape, 0, INT32_MAX));
    if (desc->search) WEFT_TRY(check_search(desc->search));
    if (!desc->offsets)
        return desc->points->info.size
                   ? WEFT_OK
                   : FAIL(WEFT_INVALID_ARGUMENT, "%s: a box needs at least one point", NAME);
    WEFT_TRY(check_list("offsets", desc->offsets, "int32"));
    weft_device *device = desc->points->info.device;
    if (desc->offsets->info.device != device)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: `offsets` is on device %s, but `points` on %s", NAME,
                    desc->offsets->info.device->info.alias, device->info.alias);
    if (!desc->offsets->info.size)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected one more offset than sets, but found none", NAME);
    return desc->trusts_offsets || is_captured(device) ? WEFT_OK : check_sets(desc);
}

void weft_boxes_release(weft_boxes *boxes) {
    if (!boxes) return;
    weft_array_release(boxes->transforms);
    weft_array_release(boxes->extents);
    weft_array_release(boxes->measures);
    *boxes = (weft_boxes){0};
}

weft_status weft_oriented_boxes(const weft_boxes_desc *desc, weft_boxes *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = (weft_boxes){0};
    REQUIRE(desc);
    REQUIRE(desc->points);
    WEFT_TRY(check_desc(desc));
    fitting f = {desc, desc->search ? *desc->search : weft_box_search_defaults(), desc->points->info.device,
                 .set_count = desc->offsets ? desc->offsets->info.size - 1 : 1};
    weft_status status = fit_all(&f);
    for (int i = 0; i < SCRATCH_COUNT; i++) weft_array_release(f.scratch[i]);
    if (status != WEFT_OK) weft_boxes_release(&f.boxes);
    *out = f.boxes;
    return status;
}
