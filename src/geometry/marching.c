// Marching cubes. A routine finds the crossed edges and the triangles. A library kernel then puts a point on
// each edge, which gives the points their derivatives.
#include "base/pool.h"
#include "geometry/marching_device.h"
#include "primitives/primitives.h"
#include "runtime/kernels/kernel.h"

#include <math.h>

static const char NAME[] = "marching cubes";

// ---- Steps

static unsigned classify_dense(const char *nodes, float threshold) {
    typedef float floats __attribute__((vector_size(16)));
    typedef unsigned lanes __attribute__((vector_size(16)));
    lanes below = {0}, bits = {1, 2, 4, 8};
    for (size_t n = 0; n < WORD_NODES / 4; n++, bits <<= 4) {
        floats values;
        memcpy(&values, nodes + n * sizeof values, sizeof values);
        below |= (lanes)(values < threshold) & bits;
    }
    return ~(below[0] | below[1] | below[2] | below[3]);
}

static void classify_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const marching_arguments *a = context;
    const long long *strides = a->strides_bytes;
    for (int64_t word = begin; word < end;) {
        int64_t row = word / a->row_words, k = word % a->row_words * WORD_NODES;
        const char *first = a->field + row / a->shape[1] * strides[0] + row % a->shape[1] * strides[1];
        for (; word < end && k < a->shape[2]; word++, k += WORD_NODES) {
            int64_t count = min_i64(WORD_NODES, a->shape[2] - k);
            bool is_dense = count == WORD_NODES && strides[2] == sizeof(float);
            unsigned above = is_dense ? classify_dense(first + k * strides[2], a->threshold) : 0;
            for (int64_t n = 0; !is_dense && n < count; n++) {
                float value;
                memcpy(&value, first + (k + n) * strides[2], sizeof value);
                above |= (unsigned)!(value < a->threshold) << n;
            }
            a->above[word] = above;
        }
    }
}

static void count_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    for (int64_t word = begin; word < end; word++) marching_count(context, word);
}

static void write_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    for (int64_t word = begin; word < end; word++) marching_write(context, word);
}

typedef struct cpu_step {
    pool_task *task;
    marching_arguments *arguments; // no graph holds a step, so they can stay where they are
} cpu_step;

static weft_status run_on_pool(const void *arguments) {
    enum { GRAIN = 1024, WORDS_PER_THREAD = 4096 };
    const cpu_step *step = arguments;
    int64_t words = step->arguments->word_count;
    pool_run(step->task, step->arguments, words, GRAIN,
             (int)min_i64(pool_size(), words / WORDS_PER_THREAD + 1));
    return WEFT_OK;
}

static weft_status for_words(routine *r, marching_arguments *a, pool_task *task, const char *entry) {
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, run_on_pool, &(cpu_step){task, a}, sizeof(cpu_step));
    int64_t blocks = (a->word_count + MARCHING_BLOCK - 1) / MARCHING_BLOCK;
    return routine_on_gpu(
        r, &(program_launch){"marching.cu", entry, NULL, blocks, MARCHING_BLOCK, a, sizeof *a});
}

// ---- The whole

typedef struct extraction {
    const weft_marching_desc *desc;
    weft_device *device;
    weft_array *counts, *last_counts, *edges;
    weft_surface surface;
} extraction;

static weft_status make_array(const extraction *e, const char *type, int64_t count, weft_array **out) {
    weft_array_desc desc = {weft_type_named(type), e->device, .shape = {count}, .uninitialized = true};
    return weft_array_create(&desc, out);
}

static void pack_tables(marching_arguments *a) {
    const weft_marching_tables *tables = weft_marching_cubes_tables();
    for (size_t set = 0; set < COUNT_OF(a->cases); set++) {
        a->cases[set] = (unsigned long long)tables->triangle_counts[set] << 60;
        for (int n = 0; n < 3 * tables->triangle_counts[set]; n++)
            a->cases[set] |= (unsigned long long)tables->triangles[set][n / 3][n % 3] << 4 * n;
    }
    for (size_t edge = 0; edge < COUNT_OF(a->edge_places); edge++) {
        const uint8_t *from = tables->corners[tables->edges[edge][0]],
                      *to = tables->corners[tables->edges[edge][1]];
        for (int d = 0; d < 3; d++) a->edge_places[edge] |= from[d] << d | (from[d] != to[d]) * d << 3;
    }
}

static weft_status count_parts(routine *r, extraction *e, marching_arguments *a, marching_counts *out) {
    WEFT_TRY(routine_scratch(r, sizeof *a->above * (size_t)a->word_count, &a->above));
    WEFT_TRY(routine_scratch(r, sizeof *a->crossed * (size_t)a->word_count, &a->crossed));
    WEFT_TRY(make_array(e, "vec2l", a->word_count + 1, &e->counts));
    WEFT_TRY(routine_use(r, e->counts));
    a->counts = e->counts->info.data;
    WEFT_TRY(routine_zero(r, a->counts, sizeof *a->counts));
    WEFT_TRY(for_words(r, a, classify_range, "marching_classify_words"));
    WEFT_TRY(for_words(r, a, count_range, "marching_count_words"));
    char *counts = (char *)a->counts;
    WEFT_TRY(routine_scan(r, &(scan_step){WEFT_INT64, 2, counts, counts, a->word_count + 1, sizeof *a->counts,
                                          sizeof *a->counts, .inclusive = true}));
    WEFT_TRY(weft_array_slice(e->counts, &(weft_slice){a->word_count, 1, 1}, 1, &e->last_counts));
    return weft_array_read(e->last_counts, out, sizeof *out);
}

static weft_status connect_edges(extraction *e) {
    const weft_array_info *field = &e->desc->field->info;
    ROUTINE(r, .name = NAME, .device = e->device, .reads = {e->desc->field});
    marching_arguments a = {.field = field->data, .threshold = e->desc->threshold};
    bool has_cells = true;
    for (int d = 0; d < 3; d++) {
        a.shape[d] = (int)field->shape[d];
        a.strides_bytes[d] = field->strides_bytes[d];
        has_cells &= a.shape[d] > 1;
    }
    a.row_words = (field->shape[2] + WORD_NODES - 1) / WORD_NODES;
    a.word_count = field->shape[0] * field->shape[1] * a.row_words;
    pack_tables(&a);
    marching_counts total = {0, 0};
    if (has_cells) WEFT_TRY(count_parts(&r, e, &a, &total));
    if (total.points > INT32_MAX || 3 * total.triangles > INT32_MAX)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: %lld triangles on %lld points are too many for int32 indices",
                    NAME, total.triangles, total.points);
    WEFT_TRY(make_array(e, "vec4i", total.points, &e->edges));
    WEFT_TRY(make_array(e, "int32", 3 * total.triangles, &e->surface.indices));
    WEFT_TRY(routine_use(&r, e->edges));
    WEFT_TRY(routine_use(&r, e->surface.indices));
    a.edges = e->edges->info.data;
    a.indices = e->surface.indices->info.data;
    return total.points ? for_words(&r, &a, write_range, "marching_write_words") : WEFT_OK;
}

static weft_status place_points(extraction *e) {
    const weft_marching_desc *desc = e->desc;
    int64_t count = e->edges->info.size;
    WEFT_TRY(make_array(e, "vec3f", count, &e->surface.points));
    if (desc->field->grad) WEFT_TRY(weft_array_require_grad(e->surface.points));
    if (!count) return WEFT_OK;
    float lower[3], spacing[3];
    for (int d = 0; d < 3; d++) {
        double cells = (double)(desc->field->info.shape[d] - 1);
        lower[d] = desc->lower ? desc->lower[d] : 0;
        spacing[d] = (float)(((desc->upper ? desc->upper[d] : cells) - lower[d]) / cells);
    }
    const weft_type *vec3 = e->surface.points->info.type;
    weft_arg args[] = {weft_arg_array(desc->field), weft_arg_value(desc->field->info.type, &desc->threshold),
                       weft_arg_value(vec3, lower), weft_arg_value(vec3, spacing),
                       weft_arg_array(e->edges),    weft_arg_array(e->surface.points)};
    weft_launch_desc launch = {
        .device = e->device, .dim = {count}, .args = args, .arg_count = COUNT_OF(args)};
    WEFT_TRY(library_kernel(KERNEL_LEVEL_POINTS, &launch.kernel));
    return weft_launch(&launch);
}

static weft_status check_desc(const weft_marching_desc *desc) {
    const weft_array_info *field = &desc->field->info;
    if (field->type != weft_type_scalar(WEFT_FLOAT32))
        return FAIL(WEFT_MISMATCH, "%s: expected a field of float32, but found %s", NAME, field->type->name);
    if (field->ndim != 3 || !field->size ||
        max_i64(field->shape[0], max_i64(field->shape[1], field->shape[2])) > INT32_MAX)
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "%s: expected a field with three extents from 1 to 2^31 - 1, but its shape is %s", NAME,
                    describe_shape(field->ndim, field->shape).chars);
    if (isnan(desc->threshold)) return FAIL(WEFT_INVALID_ARGUMENT, "%s: the threshold is NaN", NAME);
    for (int d = 0; d < 3; d++) {
        if ((desc->lower && !isfinite(desc->lower[d])) || (desc->upper && !isfinite(desc->upper[d])))
            return FAIL(WEFT_INVALID_ARGUMENT, "%s: a corner of the domain is not finite", NAME);
    }
    if (is_captured(field->device))
        return FAIL(WEFT_MISMATCH,
                    "%s cannot be captured, since the sizes of its results depend on the field", NAME);
    return WEFT_OK;
}

weft_status weft_marching_cubes(const weft_marching_desc *desc, weft_surface *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = (weft_surface){0};
    REQUIRE(desc);
    REQUIRE(desc->field);
    WEFT_TRY(check_desc(desc));
    extraction e = {desc, desc->field->info.device};
    weft_status status = connect_edges(&e);
    if (status == WEFT_OK) status = place_points(&e);
    weft_array_release(e.counts);
    weft_array_release(e.last_counts);
    weft_array_release(e.edges);
    if (status != WEFT_OK) weft_surface_release(&e.surface);
    *out = e.surface;
    return status;
}
