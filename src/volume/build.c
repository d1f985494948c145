// Volumes from points and boxes. stages_device.h has the work itself.
#include "primitives/primitives.h"
#include "volume/volume.h"

#include <inttypes.h>
#include <math.h>

// More than these would take 70 GB, and ranking them would take long.
enum { MOST_UPPER_NODES = 1 << 18 };

_Static_assert((int)BUILD_INVALID_POINT == WEFT_VOLUME_INVALID_POINT, "the status bit");

// ---- From a description to a plan

static weft_status plan_transform(const weft_volume_desc *desc, vdb_header *h) {
    bool has_size = false, has_matrix = false;
    for (int i = 0; i < 9; i++) {
        has_size |= desc->voxel_size[i % 3] != 0;
        has_matrix |= desc->transform[i] != 0;
    }
    if (has_size && has_matrix)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected a voxel size or a transform, but found both");
    double *m = memcpy(h->matrix, desc->transform, sizeof h->matrix);
    for (ptrdiff_t axis = 0; axis < 3 && !has_matrix; axis++) {
        if (!((m[4 * axis] = desc->voxel_size[axis]) > 0 && isfinite(m[4 * axis])))
            return FAIL(WEFT_INVALID_ARGUMENT, "expected a positive, finite voxel size, but found %g",
                        m[4 * axis]);
    }
    for (int row = 0; row < 3; row++) {
        for (int column = 0; column < 3; column++) {
            int r1 = (row + 1) % 3 * 3, r2 = (row + 2) % 3 * 3, c1 = (column + 1) % 3, c2 = (column + 2) % 3;
            h->inverse[3 * column + row] = m[r1 + c1] * m[r2 + c2] - m[r1 + c2] * m[r2 + c1];
        }
    }
    double determinant = m[0] * h->inverse[0] + m[1] * h->inverse[3] + m[2] * h->inverse[6];
    for (int i = 0; i < 9; i++) {
        h->inverse[i] = has_matrix ? h->inverse[i] / determinant : i % 4 ? 0 : 1 / m[i];
        h->matrix32[i] = (float)m[i];
        h->inverse32[i] = (float)h->inverse[i];
        h->voxel_size[i / 3] += m[i]; // the format defines it as the image of (1, 1, 1)
        if (!isfinite(h->matrix32[i]) || !isfinite(h->inverse32[i]))
            return FAIL(WEFT_INVALID_ARGUMENT,
                        "expected a transform that is finite in float32, with an inverse that is");
    }
    for (int axis = 0; axis < 3; axis++) {
        h->translation32[axis] = (float)(h->translation[axis] = desc->translation[axis]);
        if (!isfinite(h->translation32[axis]))
            return FAIL(WEFT_INVALID_ARGUMENT, "expected a finite translation, but found %g",
                        h->translation[axis]);
    }
    h->taper = h->taper32 = 1;
    return WEFT_OK;
}

static weft_status plan_grid(const weft_volume_desc *desc, stage_arguments *plan) {
    enum { HAS_BOUNDS = 2, IS_BREADTH_FIRST = 32, INDEX_CLASS = 8 };
    if (desc->type && desc->by_voxels)
        return FAIL(WEFT_INVALID_ARGUMENT, "only an index grid can be built by voxels, not one of %s",
                    desc->type->name);
    unsigned code = desc->by_voxels ? VDB_TYPE_ON_INDEX : VDB_TYPE_INDEX;
    if (desc->type) code = vdb_type_code(desc->type);
    if (!code)
        return FAIL(
            WEFT_TYPE_ERROR,
            "a volume cannot hold %s; its types include float32, float64, int32, int64, uint32, vec3f, "
            "vec3d, vec4f and vec4d",
            desc->type->name);
    *plan = (stage_arguments){.header = {{'N', 'a', 'n', 'o', 'V', 'D', 'B', '1'},
                                         VDB_NO_CHECKSUM,
                                         VDB_VERSION(8),
                                         HAS_BOUNDS | IS_BREADTH_FIRST,
                                         .grid_count = 1,
                                         .grid_class = desc->type ? 0 : INDEX_CLASS,
                                         .type = code}};
    for (size_t i = 0; desc->type && desc->background && i < sizeof plan->background; i++)
        plan->background.bytes[i] = ((const unsigned char *)desc->background)[i % desc->type->size_bytes];
    WEFT_TRY(vdb_layout_of(code, &plan->layout));
    return plan_transform(desc, &plan->header);
}

static weft_status plan_capacity(const weft_volume_desc *desc, stage_arguments *plan, int64_t point_count) {
    const weft_volume_counts *c = &desc->capacity;
    const int64_t asked[] = {desc->by_voxels ? c->voxels : 0, c->tiles, c->lower_nodes, c->upper_nodes};
    int64_t count = max_i64(point_count, 1);
    for (int level = 0; level <= VDB_ROOT; level++) {
        if (asked[level] < 0 || asked[level] > INT32_MAX || (asked[level] && !desc->rebuildable))
            return FAIL(WEFT_INVALID_ARGUMENT, "expected a capacity %s, but found %" PRId64,
                        desc->rebuildable ? "from 1 to 2^31 - 1" : "only for a rebuildable volume",
                        asked[level]);
        count = asked[level] ? asked[level] : count;
        plan->capacity[level] = (int)(level == VDB_ROOT ? min_i64(count, MOST_UPPER_NODES) : count);
    }
    return WEFT_OK;
}

// Lays the levels out for the capacities, and makes room for them.
static weft_status allocate_grid(routine *r, stage_arguments *plan, weft_array **out) {
    vdb_header *h = &plan->header;
    if (plan->layout.numbering == VDB_BY_TILES && plan->capacity[VDB_LOWER] > INT32_MAX / 512)
        return FAIL(WEFT_INVALID_ARGUMENT, "%d tiles have more voxels than an int32 can number",
                    plan->capacity[VDB_LOWER]);
    h->size_bytes = sizeof *h;
    for (int level = VDB_ROOT; level >= 0; level--) {
        h->level_offsets[level] = h->size_bytes - VDB_TREE;
        h->size_bytes +=
            (vdb_word)(level == VDB_ROOT
                           ? plan->layout.node[level] + (int64_t)plan->capacity[level] * plan->layout.entry
                           : (int64_t)plan->capacity[level + 1] * plan->layout.node[level]);
    }
    h->features_offset = (long long)h->size_bytes;
    WEFT_TRY(volume_bytes_create(r->device, h->size_bytes, true, out));
    plan->grid = (*out)->info.data;
    return routine_use(r, *out);
}

// ---- Building

static weft_status check_points(const weft_volume_points *p, int64_t *out_count) {
    if (!p->points) return FAIL(WEFT_INVALID_ARGUMENT, "the points of a volume are NULL");
    bool is_float = p->points->info.type->scalar == WEFT_FLOAT32;
    WEFT_TRY(volume_check_triples(p->points, is_float ? WEFT_FLOAT32 : WEFT_INT32,
                                  "the points as vec3i or vec3, or n by 3 of int32 or float32"));
    *out_count = p->points->info.shape[0];
    if (*out_count > INT32_MAX) return FAIL(WEFT_INVALID_ARGUMENT, "a volume takes at most 2^31 - 1 points");
    const weft_array_info *mask = p->mask ? &p->mask->info : NULL,
                          *status = p->status ? &p->status->info : NULL;
    if (mask &&
        (mask->type != weft_type_scalar(WEFT_INT32) || !mask->is_contiguous || mask->size < *out_count))
        return FAIL(WEFT_MISMATCH,
                    "expected a contiguous mask of %" PRId64 " int32, but found %s with shape %s", *out_count,
                    mask->type->name, describe_shape(mask->ndim, mask->shape).chars);
    if (status && (status->type != weft_type_scalar(WEFT_UINT32) || !status->size))
        return FAIL(WEFT_MISMATCH, "expected one uint32 for the status, but found %s with shape %s",
                    status->type->name, describe_shape(status->ndim, status->shape).chars);
    return WEFT_OK;
}

static weft_status take_zeros(routine *r, size_t size_bytes, void *out) {
    void *data;
    WEFT_TRY(routine_scratch(r, size_bytes, &data));
    memcpy(out, &data, sizeof data);
    return routine_zero(r, data, size_bytes);
}

// For a volume of just the size that it needs: waits for the count of a level's children.
static weft_status fit_capacity(routine *r, stage_arguments *a, int level) {
    int count;
    WEFT_TRY(volume_peek(r->device, &a->tally->children[level], sizeof count, &count));
    if (count > a->capacity[level])
        return FAIL(WEFT_OUT_OF_MEMORY,
                    "the points lie in more than %d regions of 4096^3 voxels; check their units",
                    a->capacity[level]);
    a->capacity[level] = count;
    return WEFT_OK;
}

static weft_status find_nodes(routine *r, stage_arguments *a, bool fits_exactly) {
    size_t uppers = (size_t)a->capacity[VDB_ROOT];
    a->set_bits = bits_to_hold(uppers) + 1;
    size_t slots = (size_t)1 << a->set_bits;
    WEFT_TRY(take_zeros(r, slots * (sizeof *a->set + sizeof *a->set_ranks) + sizeof *a->tally, &a->set));
    a->set_ranks = (int *)(a->set + slots);
    a->tally = (build_tally *)(a->set_ranks + slots);
    WEFT_TRY(
        routine_scratch(r, (size_t)a->point_count * sizeof *a->located + uppers * sizeof(int), &a->located));
    a->set_places = (int *)(a->located + a->point_count);
    if (routine_is_on_gpu(r) && a->point_count > 64 * VOLUME_STAGE_BLOCK) {
        // One block goes first, or every thread would try to add the same few keys at once.
        stage_arguments few = *a;
        few.point_count = VOLUME_STAGE_BLOCK;
        WEFT_TRY(stage_run(r, STAGE_collect, &few));
    }
    WEFT_TRY(stage_run(r, STAGE_collect, a));

    // Each round numbers the children of a level, and then finds theirs.
    for (int level = VDB_ROOT;; level--) {
        if (fits_exactly) WEFT_TRY(fit_capacity(r, a, level));
        size_t count = (size_t)a->capacity[level];
        if (level)
            WEFT_TRY(routine_scratch(r, (count + 1) * sizeof(build_node), &a->levels[level - 1].nodes));
        WEFT_TRY(stage_run(r, level == VDB_ROOT ? STAGE_rank : STAGE_settle, a));
        if (level == (a->layout.numbering == VDB_BY_VOXELS ? VDB_LEAF : VDB_LOWER)) return WEFT_OK;

        build_level *below = &a->levels[a->level = level - 1];
        size_t words = count * (size_t)vdb_mask_words(a->level);
        WEFT_TRY(
            take_zeros(r, words * sizeof *below->masks + (words + 1) * sizeof *below->firsts, &below->masks));
        below->firsts = (int *)(below->masks + words);
        WEFT_TRY(stage_run(r, STAGE_mark, a));
        WEFT_TRY(stage_run(r, STAGE_count, a));
        WEFT_TRY(routine_scan_int32(r, below->firsts, below->firsts, (int64_t)words + 1, false));
        WEFT_TRY(routine_copy(r, &a->tally->children[a->level], below->firsts + words, sizeof(int)));
    }
}

static weft_status write_grid(routine *r, stage_arguments *a) {
    WEFT_TRY(stage_run(r, STAGE_start, a));
    for (a->level = VDB_UPPER; a->level > VDB_LEAF; a->level--) WEFT_TRY(stage_run(r, STAGE_link, a));
    WEFT_TRY(stage_run(r, STAGE_leaves, a));
    if (a->layout.numbering == VDB_BY_PLACE) WEFT_TRY(stage_run(r, STAGE_fill, a));
    for (a->level = VDB_LOWER; a->level <= VDB_UPPER; a->level++) WEFT_TRY(stage_run(r, STAGE_widen, a));
    return stage_run(r, STAGE_finish, a);
}

// Makes `*bytes` if it is NULL, and then completes the plan.
static weft_status build(const char *name, stage_arguments *plan, const weft_volume_points *p,
                         bool fits_exactly, weft_array **bytes) {
    weft_device *device = (*bytes ? *bytes : p->points)->info.device;
    if (fits_exactly && is_captured(device))
        return FAIL(WEFT_MISMATCH,
                    "a volume that is built during a capture must be rebuildable, because its size "
                    "cannot be read from the device");
    ROUTINE(r, .name = name, .device = device, .reads = {p->points, p->mask}, .writes = {*bytes, p->status});
    stage_arguments a = *plan;
    a.points = p->points->info.data;
    a.point_count = (int)p->points->info.shape[0];
    a.in_world_space = p->points->info.type->scalar == WEFT_FLOAT32;
    a.point_mask = p->mask ? p->mask->info.data : NULL;
    a.status = p->status ? p->status->info.data : NULL;
    if (!fits_exactly && !*bytes) WEFT_TRY(allocate_grid(&r, &a, bytes));
    WEFT_TRY(find_nodes(&r, &a, fits_exactly));
    if (!*bytes) WEFT_TRY(allocate_grid(&r, &a, bytes));
    plan->grid = a.grid;
    plan->header = a.header;
    memcpy(plan->capacity, a.capacity, sizeof a.capacity);
    return write_grid(&r, &a);
}

weft_status weft_volume_create(const weft_volume_desc *desc, const weft_volume_points *points,
                               weft_volume **out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    REQUIRE(points);
    stage_arguments plan;
    int64_t count;
    WEFT_TRY(plan_grid(desc, &plan));
    WEFT_TRY(check_points(points, &count));
    WEFT_TRY(plan_capacity(desc, &plan, count));
    weft_array *bytes = NULL;
    weft_status status = build("volume_create", &plan, points, !desc->rebuildable, &bytes);
    if (status == WEFT_OK) status = volume_from_plan(bytes, &plan, desc->rebuildable, out);
    weft_array_release(bytes);
    return status;
}

weft_status weft_volume_rebuild(weft_volume *volume, const weft_volume_points *points) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(volume);
    REQUIRE(points);
    if (!volume->info.is_rebuildable)
        return FAIL(WEFT_MISMATCH, "only a volume that was created as rebuildable can be rebuilt");
    int64_t count;
    WEFT_TRY(check_points(points, &count));
    stage_arguments plan = volume->plan;
    return build("volume_rebuild", &plan, points, false, &volume->info.bytes);
}

// ---- Boxes

// The tiles that the box touches, as the lowest and how many on each axis.
static weft_status box_tiles(const vdb_header *h, const weft_volume_box *box, int64_t first[3],
                             int64_t counts[3]) {
    for (ptrdiff_t axis = 0; axis < 3; axis++) {
        if (!(box->min[axis] <= box->max[axis]))
            return FAIL(WEFT_INVALID_ARGUMENT, "expected a box with min <= max, but found %g and %g",
                        box->min[axis], box->max[axis]);
        double low = box->in_world_space ? 0.5 : box->min[axis],
               high = box->in_world_space ? 0.5 : box->max[axis];
        for (int k = 0; k < 3 && box->in_world_space; k++) {
            double from = h->inverse[3 * axis + k] * (box->min[k] - h->translation[k]),
                   to = h->inverse[3 * axis + k] * (box->max[k] - h->translation[k]);
            low += from < to ? from : to;
            high += from < to ? to : from;
        }
        if (!(low >= INT32_MIN && high < INT32_MAX + 1.0))
            return FAIL(WEFT_INVALID_ARGUMENT,
                        "the box reaches from voxel %g to %g, outside the range of int32", low, high);
        first[axis] = (int64_t)floor(low / 8);
        counts[axis] = (int64_t)floor(high / 8) - first[axis] + 1;
    }
    if ((double)counts[0] * (double)counts[1] * (double)counts[2] <= INT32_MAX / 8) return WEFT_OK;
    return FAIL(WEFT_OUT_OF_MEMORY, "the box has %s tiles, which is too many",
                describe_shape(3, counts).chars);
}

weft_status weft_volume_create_box(const weft_volume_desc *desc, const weft_volume_box *box,
                                   weft_device *device, weft_volume **out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    REQUIRE(box);
    if (desc->by_voxels) return FAIL(WEFT_INVALID_ARGUMENT, "a box is built by tiles, not by voxels");
    stage_arguments plan;
    int64_t first[3], counts[3];
    WEFT_TRY(plan_grid(desc, &plan));
    WEFT_TRY(box_tiles(&plan.header, box, first, counts));
    int64_t count = counts[0] * counts[1] * counts[2];
    int32_t(*corners)[3] = malloc((size_t)count * sizeof *corners);
    if (!corners) return OUT_OF_MEMORY();
    for (int64_t i = 0; i < count; i++) {
        for (int64_t axis = 0, rest = i; axis < 3; rest /= counts[axis++])
            corners[i][axis] = (int32_t)(8 * (first[axis] + rest % counts[axis]));
    }
    weft_volume_points p = {0};
    weft_status status = weft_array_create(
        &(weft_array_desc){weft_type_vector(WEFT_INT32, 3), device, .shape = {count}, .uninitialized = true},
        &p.points);
    if (status == WEFT_OK) status = weft_array_write(p.points, corners, (size_t)count * sizeof *corners);
    free(corners);
    if (status == WEFT_OK) status = weft_volume_create(desc, &p, out);
    weft_array_release(p.points);
    return status;
}
