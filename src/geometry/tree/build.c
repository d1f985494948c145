// Makes trees, and queues the steps of their builds and refits.
#include "geometry/tree.h"

#include "backend/programs.h"
#include "geometry/tree/cpu.h"
#include "primitives/primitives.h"

enum { SLOT_WORDS = sizeof(tree_slot) / sizeof(uint32_t), LOOPING_BLOCKS = 1024 };

static weft_status create_words(const tree *t, weft_scalar scalar, int64_t count, weft_array **out) {
    return weft_array_create(
        &(weft_array_desc){weft_type_scalar(scalar), t->device, .shape = {count}, .uninitialized = true},
        out);
}

weft_status tree_init(tree *t, const char *name, const tree_source *source, int leaf_size) {
    const weft_array *items = source->points ? source->indices : source->lowers;
    int64_t count = items->info.size / (source->points ? 3 : 1), grouped = source->groups ? count : 0;
    *t = (tree){items->info.device, (int)count, (int)min_i64(leaf_size, TREE_MAX_LEAF),
                source->points ? 3 : 2};
    if (count > TREE_MAX_ITEMS)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected at most %d items, but found %lld", name,
                    TREE_MAX_ITEMS, (long long)count);
    if (leaf_size < 1)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected a leaf size of 1 or more, but found %d", name,
                    leaf_size);
    WEFT_TRY(create_words(t, WEFT_UINT32, 2 * max_i64(count, 1) * SLOT_WORDS, &t->slots));
    WEFT_TRY(create_words(t, WEFT_INT32, count, &t->order));
    WEFT_TRY(create_words(t, WEFT_UINT32, 3 * count * t->corner_count, &t->corners));
    WEFT_TRY(create_words(t, WEFT_INT32, count, &t->parents));
    WEFT_TRY(create_words(t, WEFT_INT32, grouped, &t->groups));
    WEFT_TRY(create_words(t, WEFT_INT32, grouped, &t->group_roots));
    t->parents->buffer->is_internal = true; // no descriptor lists it
    ROUTINE(r, name, t->device, .writes = {t->slots});
    return routine_zero(&r, t->slots->info.data, 2 * sizeof(tree_slot));
}

void tree_dispose(tree *t) {
    weft_array *arrays[] = {t->slots, t->order, t->corners, t->parents, t->groups, t->group_roots};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) weft_array_release(arrays[i]);
    *t = (tree){0};
}

weft_status tree_read_summary(const tree *t, tree_summary *out) {
    weft_array *part;
    WEFT_TRY(weft_array_slice(t->slots, &(weft_slice){SLOT_WORDS, SLOT_WORDS, 1}, 1, &part));
    weft_status status = weft_array_read(part, out, sizeof *out);
    weft_array_release(part);
    return status;
}

static tree_job job_for(const tree *t, const tree_source *source) {
    const weft_array_info *first = &(source->points ? source->points : source->lowers)->info;
    const weft_array_info *second = &(source->points ? source->indices : source->uppers)->info;
    return (tree_job){
        .source = {first->data, second->data},
        .source_groups = source->groups ? source->groups->info.data : NULL,
        .strides = {first->strides_bytes[0], second->strides_bytes[0]},
        .group_stride = source->groups ? source->groups->info.strides_bytes[0] : 0,
        .item_count = t->item_count,
        .point_count = (int)min_i64(first->size, INT32_MAX),
        .corner_count = t->corner_count,
        .leaf_size = t->leaf_size,
        .slots = t->slots->info.data,
        .order = t->order->info.data,
        .parents = t->parents->info.data,
        .groups = t->groups->info.data,
        .group_roots = t->group_roots->info.data,
        .corners = t->corners->info.data,
    };
}

// ---- Steps

static int64_t blocks_for(int64_t threads) { return (threads + TREE_BLOCK - 1) / TREE_BLOCK; }

static weft_status on_gpu(routine *r, const tree_job *j, const char *file, const char *entry,
                          int64_t blocks) {
    return routine_on_gpu(r, &(program_launch){file, entry, NULL, blocks, TREE_BLOCK, j, sizeof *j});
}

static weft_status make_keys(routine *r, const tree_job *j) {
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, tree_make_keys, j, sizeof *j);
    int64_t blocks = min_i64(blocks_for(j->item_count), LOOPING_BLOCKS);
    if (!j->splits_groups) WEFT_TRY(on_gpu(r, j, "tree_curve.cu", "tree_find_bounds", blocks));
    return on_gpu(r, j, "tree_curve.cu", "tree_make_keys", blocks);
}

static weft_status make_levels(routine *r, tree_job *j) {
    if (!routine_is_on_gpu(r)) {
        WEFT_TRY(routine_on_cpu(r, tree_make_levels, j, sizeof *j));
        return routine_on_cpu(r, tree_split_ranges, j, sizeof *j);
    }
    WEFT_TRY(on_gpu(r, j, "tree_curve.cu", "tree_make_levels", blocks_for(j->item_count)));
    int64_t long_count = (j->item_count - 1) / WARP_RANGE;
    j->round_count = long_count > 0;
    if (long_count && j->splits_groups) j->round_count += bits_to_hold((uint64_t)long_count);
    for (j->round = 0; j->round < j->round_count; j->round++) {
        WEFT_TRY(routine_on_gpu(r, &(program_launch){"tree_split.cu", "tree_split_long", NULL,
                                                     min_i64(long_count, LOOPING_BLOCKS / 4), SPLIT_BLOCK, j,
                                                     sizeof *j}));
    }
    int64_t warps = j->groups ? j->item_count / 32 + 1 : 4 * long_count + 1;
    return on_gpu(r, j, "tree_split.cu", "tree_split_short", min_i64(blocks_for(32 * warps), LOOPING_BLOCKS));
}

static weft_status link_nodes(routine *r, const tree_job *j) {
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, tree_link, j, sizeof *j);
    int64_t blocks = blocks_for(j->item_count);
    WEFT_TRY(on_gpu(r, j, "tree_link.cu", "tree_count_nodes", blocks));
    WEFT_TRY(routine_scan_int32(r, j->spare, j->spare, blocks, false));
    WEFT_TRY(on_gpu(r, j, "tree_link.cu", "tree_write_nodes", blocks));
    return on_gpu(r, j, "tree_link.cu", "tree_link", blocks);
}

static weft_status fit_boxes(routine *r, const tree_job *j) {
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, tree_fit, j, sizeof *j);
    WEFT_TRY(routine_zero(r, &summary_of(j)->has_bad_index, sizeof(int)));
    WEFT_TRY(on_gpu(r, j, "tree_fit.cu", "tree_copy_items", blocks_for(j->item_count)));
    return on_gpu(r, j, "tree_fit.cu", "tree_fit", blocks_for(j->item_count));
}

// One allocation is cut into all the parts.
static weft_status provide_scratch(routine *r, tree_job *j) {
    size_t count = (size_t)j->item_count, long_bytes = (count / WARP_RANGE + 1) * sizeof(tree_range);
    bool is_gpu = routine_is_on_gpu(r), sorts = j->groups || !j->splits_groups;
    const struct {
        void *pointer;
        size_t bytes;
    } parts[] = {
        {&j->counters, COUNTER_COUNT * sizeof(int)},
        {&j->keys, sorts ? count * (j->groups ? sizeof(uint64_t) : sizeof(uint32_t)) : 0},
        {&j->levels, count + 2 * (size_t)LEVEL_MARGIN},
        {&j->node_firsts, (count + 1) * sizeof(int)},
        {&j->node_levels, count + 1},
        {&j->arrivals, (count + 1) * sizeof(int)},
        {&j->long_ranges[0], is_gpu ? long_bytes : 0},
        {&j->long_ranges[1], is_gpu ? long_bytes : 0},
    };
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++) total += round_up(parts[i].bytes, 256);
    char *memory;
    WEFT_TRY(routine_scratch(r, total, &memory));
    for (size_t i = 0; i < COUNT_OF(parts); memory += round_up(parts[i++].bytes, 256)) {
        if (parts[i].bytes) memcpy(parts[i].pointer, &memory, sizeof memory);
    }
    j->levels += LEVEL_MARGIN;
    // The slots are free until linking, and the corners until fitting. Pages of the corners will be touched
    // in any case, so they are the spare memory unless they lack the 32 bytes an item that the CPU's splits
    // need.
    bool are_corners_enough = is_gpu || j->corner_count == 3 || count == 1;
    j->spare = are_corners_enough ? (void *)j->corners : j->slots + 2;
    j->ranges = are_corners_enough ? (void *)(j->slots + 2) : j->corners;
    return routine_zero(r, j->counters, COUNTER_COUNT * sizeof(int));
}

// For the first tree of the process. Those that take longest come first.
static void build_programs(const routine *r, const tree_job *j) {
    static atomic_bool is_done;
    if (!routine_is_on_gpu(r) || atomic_exchange(&is_done, true)) return;
    program_defines of_sort = sort_defines(j->groups ? 8 : 4, sizeof(int), false);
    const program_launch programs[] = {{"sort.cu", .defines = of_sort.chars},
                                       {"tree_split.cu"},
                                       {"tree_curve.cu"},
                                       {"scan.cu", .defines = scan_defines(WEFT_INT32)},
                                       {"tree_fit.cu"},
                                       {"tree_link.cu"}};
    int first = j->keys ? 0 : 1;
    programs_build_ahead(r->device->info.arch, programs + first, (int)COUNT_OF(programs) - first);
}

#define SOURCE_ARRAYS(source)                                                                                \
    (source)->lowers, (source)->uppers, (source)->points, (source)->indices, (source)->groups

weft_status tree_build(tree *t, const char *name, const tree_source *source, weft_bvh_builder builder) {
    if ((unsigned)builder > WEFT_BVH_MEDIAN)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: there is no builder %d", name, builder);
    if (!builder) builder = device_is_gpu(t->device) ? WEFT_BVH_LBVH : WEFT_BVH_SAH;
    ROUTINE(r, name, t->device, {SOURCE_ARRAYS(source)},
            {t->slots, t->order, t->corners, t->parents, t->groups, t->group_roots});
    if (!t->item_count) return WEFT_OK;
    tree_job j = job_for(t, source);
    j.splits_groups = builder != WEFT_BVH_LBVH;
    j.halves = builder == WEFT_BVH_MEDIAN;
    WEFT_TRY(provide_scratch(&r, &j));
    build_programs(&r, &j);
    WEFT_TRY(routine_zero(&r, j.slots, 2 * sizeof(tree_slot))); // so that a failure leaves a tree of nothing
    WEFT_TRY(make_keys(&r, &j));
    if (j.keys) {
        WEFT_TRY(routine_sort(
            &r, &(sort_step){j.groups ? WEFT_UINT64 : WEFT_UINT32, j.keys, j.order, j.item_count,
                             .numbers_values = true, .spare_keys = j.spare,
                             .spare_values =
                                 (char *)j.spare + round_up((size_t)j.item_count * sizeof(uint64_t), 16)}));
    }
    WEFT_TRY(make_levels(&r, &j));
    WEFT_TRY(link_nodes(&r, &j));
    return fit_boxes(&r, &j);
}

weft_status tree_refit(tree *t, const char *name, const tree_source *source) {
    ROUTINE(r, name, t->device, {SOURCE_ARRAYS(source), t->order, t->parents}, {t->slots, t->corners});
    if (!t->item_count) return WEFT_OK;
    tree_job j = job_for(t, source);
    j.is_built = t->is_built;
    if (device_is_gpu(t->device))
        WEFT_TRY(routine_scratch(&r, (size_t)j.item_count * sizeof(int), &j.arrivals));
    return fit_boxes(&r, &j);
}

// ---- For saved graphs

SAVED_AS_BYTES(tree_job, 216);
#define AT(member) offsetof(tree_job, member)
#define JOB                                                                                                  \
    STEP_ARGUMENTS(sizeof(tree_job), AT(source[0]), AT(source[1]), AT(source_groups), AT(slots), AT(order),  \
                   AT(parents), AT(groups), AT(group_roots), AT(corners), AT(is_built), AT(keys),            \
                   AT(levels), AT(counters), AT(spare), AT(ranges), AT(long_ranges[0]), AT(long_ranges[1]),  \
                   AT(node_firsts), AT(node_levels), AT(arrivals))

const cpu_step_kind tree_cpu_steps[] = {
    {"tree_keys 1", tree_make_keys, JOB},
    {"tree_levels 1", tree_make_levels, JOB},
    {"tree_split 1", tree_split_ranges, JOB},
    {"tree_link 1", tree_link, JOB},
    {"tree_fit 1", tree_fit, JOB},
    {0},
};

const gpu_step_kind tree_gpu_steps[] = {
    {"tree_curve.cu", NULL, JOB},
    {"tree_split.cu", NULL, JOB},
    {"tree_link.cu", NULL, JOB},
    {"tree_fit.cu", NULL, JOB},
    {0},
};
