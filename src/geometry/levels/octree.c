// Finds the cells near a level set of a function whose slope is bounded. From the root down, a cell is
// dropped if the value at its center is too far from the threshold for the function to reach that within the
// cell.
#include "geometry/levels/levels.h"
#include "geometry/levels/octree_device.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

// ---- The field

weft_status begin_search(const char *name, const weft_implicit_field *field, octree_search *out) {
    REQUIRE(field->evaluate);
    *out = (octree_search){name, field, field->device};
    if (!out->device) WEFT_TRY(weft_device_get(NULL, &out->device));
    if (!(field->lipschitz_bound >= 0))
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected a Lipschitz bound of 0 or more, but found %g", name,
                    field->lipschitz_bound);
    return check_extraction(name, out->device, field->threshold);
}

weft_status evaluate_field(octree_search *s, weft_array *points, weft_array **out_values) {
    HELD_ARRAY(values);
    WEFT_TRY(s->field->evaluate(s->field->user, points, &values));
    s->stats.field_evaluations += points->info.size;
    if (!values) return FAIL(WEFT_INVALID_ARGUMENT, "%s: the field gave no array", s->name);
    const weft_array_info *info = &values->info;
    if (info->type != weft_type_scalar(WEFT_FLOAT32) || info->size != points->info.size ||
        info->device != s->device)
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "%s: expected the field to give %" PRId64 " float32 on %s, but it gave %" PRId64
                    " %s on %s",
                    s->name, points->info.size, s->device->info.alias, info->size, info->type->name,
                    info->device->info.alias);
    return flatten_scalars(values, out_values);
}

// ---- Levels

typedef struct octree_level {
    int height;          // above the leaves, of the cells that are tried next
    weft_array *parents; // of those cells
    weft_array *centers; // of those cells
} octree_level;

static void release_level(octree_level *level) {
    weft_array_release(level->parents);
    weft_array_release(level->centers);
}

// The margin is for rounding: of the center and the nodes to float32, and of the function's value. Without
// it, a surface through a corner could lose cells.
static float reach_of_cell(const octree_search *s, const double widths[3]) {
    double half_diagonal = hypot(hypot(widths[0], widths[1]), widths[2]) / 2, furthest = half_diagonal;
    for (int d = 0; d < 3; d++)
        furthest =
            fmax(furthest, fmax(fabs(s->origin[d]), fabs(s->origin[d] + s->cell_counts[d] * s->spacing[d])));
    double slope = s->field->lipschitz_bound ? s->field->lipschitz_bound : 1, rounding = 4 * FLT_EPSILON;
    return (float)(slope * (half_diagonal + rounding * furthest) + rounding * fabsf(s->field->threshold));
}

static weft_status start_at_root(const octree_search *s, octree_level *level) {
    float center[3];
    for (int d = 0; d < 3; d++) center[d] = (float)(s->origin[d] + ldexp(s->spacing[d], level->height - 1));
    WEFT_TRY(weft_array_create(&(weft_array_desc){weft_type_vector(WEFT_INT32, 3), s->device, .shape = {1}},
                               &level->parents));
    WEFT_TRY(weft_array_create(&(weft_array_desc){weft_type_vector(WEFT_FLOAT32, 3), s->device, .shape = {1}},
                               &level->centers));
    return weft_array_fill(level->centers, center);
}

// Keeps the cells that may meet the surface, as the parents of the next level.
static weft_status descend(octree_search *s, octree_level *level) {
    HELD_ARRAY(values);
    WEFT_TRY(evaluate_field(s, level->centers, &values));
    HELD_ARRAY(parents);
    parents = weft_array_retain(level->parents);
    release_level(level);
    level->parents = level->centers = NULL;

    ROUTINE(r, .name = s->name, .device = s->device, .reads = {parents, values});
    int64_t count = parents->info.size;
    octree_arguments a = {.parents = parents->info.data,
                          .child_count = (int)(values->info.size / count),
                          .values = values->info.data,
                          .threshold = s->field->threshold};
    for (int d = 0; d < 3; d++) {
        a.origin[d] = s->origin[d];
        a.widths[d] = ldexp(s->spacing[d], level->height);
        a.last[d] = (s->cell_counts[d] - 1) >> level->height;
    }
    a.reach = reach_of_cell(s, a.widths);
    WEFT_TRY(routine_scratch(&r, (size_t)count, &a.kept_children));
    WEFT_TRY(make_counts(&r, count, &a.counts));
    WEFT_TRY(RUN_STEP(&r, octree_count, &a, count));
    octree_counts total;
    WEFT_TRY(sum_counts(&r, a.counts, count, &total));
    s->stats.culled_cells += total.culled;
    WEFT_TRY(check_cell_count(s->name, total.kept));

    WEFT_TRY(make_list(&r, parents->info.type, total.kept, &level->parents));
    if (level->height)
        WEFT_TRY(make_list(&r, weft_type_vector(WEFT_FLOAT32, 3), OCTANTS * total.kept, &level->centers));
    a.kept = level->parents->info.data;
    a.centers = data_or_null(level->centers);
    return RUN_STEP(&r, octree_write, &a, count);
}

// The choice of cells has no derivative. The function's launches go on a tape all the same, since they may
// overwrite what the tape needs, or compute what a later evaluation uses.
weft_status search_octree(octree_search *s, weft_array **out_cells) {
    __attribute__((cleanup(release_level))) octree_level level = {0};
    for (int d = 0; d < 3; d++) {
        while (1 << level.height < s->cell_counts[d]) level.height++;
    }
    s->stats.resolution = 1 << level.height;
    WEFT_TRY(start_at_root(s, &level));
    for (; level.height >= 0 && level.parents->info.size; level.height--) WEFT_TRY(descend(s, &level));
    s->stats.leaf_cells = level.parents->info.size;
    *out_cells = weft_array_retain(level.parents);
    return WEFT_OK;
}

weft_status weft_lipschitz_octree(const weft_octree_desc *desc, weft_array **out_cells) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out_cells);
    *out_cells = NULL;
    REQUIRE(desc);
    octree_search s;
    WEFT_TRY(begin_search("Lipschitz octree", &desc->field, &s));
    if (desc->depth < 0 || desc->depth > WEFT_OCTREE_MAX_DEPTH)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected a depth from 0 to %d, but found %d", s.name,
                    WEFT_OCTREE_MAX_DEPTH, desc->depth);
    WEFT_TRY(check_lattice(s.name, desc->origin, desc->root_width));
    for (int d = 0; d < 3; d++) {
        s.origin[d] = desc->origin[d];
        s.spacing[d] = ldexp(desc->root_width, -desc->depth);
        s.cell_counts[d] = 1 << desc->depth;
    }
    return search_octree(&s, out_cells);
}
