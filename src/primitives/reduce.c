// Cuts a sum into units of work. The cuts depend on the layout and the device alone, and the units' results
// are added in a fixed order, so the same input always gives the same bits on a device.
#include "primitives/reduce.h"
#include "primitives/primitives.h"

#include "runtime/launches/retain.h"

enum { CPU_UNITS = 256, GPU_UNITS = 2048, DENSE_BLOCKS_PER_PROCESSOR = 4, SHORT_AXIS = 8 };

static int64_t step_of(const reduce_axis *axis) { return llabs(axis->strides_bytes[REDUCE_TERMS]); }

static bool runs_on(const reduce_axis *inner, const reduce_axis *outer) {
    for (int o = 0; o < REDUCE_OPERANDS; o++) {
        if (outer->strides_bytes[o] != inner->strides_bytes[o] * inner->extent) return false;
    }
    return true;
}

static void sort_axes(reduce_axis *axes, int count) {
    for (int i = 1; i < count; i++) {
        reduce_axis moved = axes[i];
        int j = i;
        for (; j && step_of(&axes[j - 1]) > step_of(&moved); j--) axes[j] = axes[j - 1];
        axes[j] = moved;
    }
}

static void simplify(reduce_axes *all) {
    sort_axes(all->axes, all->count);
    reduce_axes merged = {1, 0, {{1}}};
    for (const reduce_axis *axis = all->axes; axis < all->axes + all->count; axis++) {
        merged.size *= axis->extent;
        if (axis->extent == 1) continue;
        if (merged.count && runs_on(&merged.axes[merged.count - 1], axis))
            merged.axes[merged.count - 1].extent *= axis->extent;
        else
            axes_add(&merged, *axis);
    }
    merged.count += !merged.count;
    *all = merged;
}

static bool terms_collide(const reduce_arguments *a) {
    reduce_axis axes[2 * REDUCE_AXES];
    int count = a->kept.count + a->summed.count;
    memcpy(axes, a->kept.axes, sizeof a->kept.axes);
    memcpy(axes + a->kept.count, a->summed.axes, sizeof a->summed.axes);
    sort_axes(axes, count);
    int64_t reach = a->scalar_bytes;
    for (int i = 0; i < count; i++) {
        if (axes[i].extent > 1 && step_of(&axes[i]) < reach) return true;
        reach += step_of(&axes[i]) * (axes[i].extent - 1);
    }
    return false;
}

static int64_t parts(int64_t whole, int64_t part) { return (whole + part - 1) / part; }

static void slice(reduce_arguments *a, int64_t units, int64_t least_length) {
    int64_t wanted = parts(units, a->tile_count);
    a->slice_length = max_i64(1, parts(parts(a->summed.size, wanted), least_length)) * least_length;
    a->slice_count = max_i64(1, parts(a->summed.size, a->slice_length));
}

static void cut_for_cpu(reduce_arguments *a) {
    const reduce_axis *first = a->kept.axes;
    reduce_axis *summed = a->summed.axes;
    if (a->summed.count > 1 && summed[0].extent < SHORT_AXIS && summed[1].extent > summed[0].extent) {
        reduce_axis shorter = summed[0];
        summed[0] = summed[1];
        summed[1] = shorter;
    }
    a->width = a->goes_across ? (int)min_i64(first->extent, REDUCE_CPU_WIDTH) : 1;
    a->tile_count = parts(first->extent, a->width) * (a->kept.size / first->extent);
    slice(a, CPU_UNITS, max_i64(REDUCE_CPU_UNIT_TERMS / a->width, 256));
}

// Neighbouring threads read neighbouring terms, and each has a few batches of them if there are that many.
static void cut_for_gpu(reduce_arguments *a, int64_t units) {
    a->depth = 1;
    int64_t batches = a->kept.size > GPU_UNITS ? 8 : 1;
    while (a->depth < REDUCE_BLOCK &&
           (int64_t)a->depth * REDUCE_BATCH * (a->depth < 32 ? 1 : batches) < a->summed.size)
        a->depth *= 2;
    a->width = REDUCE_BLOCK / a->depth;
    if (a->goes_across) {
        int64_t row = a->kept.axes[0].extent;
        a->width = (int)min_i64(max_i64(a->width, row < 64 ? row : 64), a->kept.size);
        if (units == 1 && a->depth >= 32) a->width = (int)min_i64(a->width, 8);
        a->depth = REDUCE_BLOCK / a->width;
    }
    a->tile_count = parts(a->kept.size, a->width);
    slice(a, units, 4 * (int64_t)REDUCE_BATCH * a->depth);
}

// Few sums of many terms without gaps take wider loads, in as many blocks as the GPU runs at once.
static bool recut_if_dense(const routine *r, reduce_arguments *a) {
    int64_t width = a->kept.size;
    if (a->slice_count == 1 || a->kept.count > 1 || a->summed.count > 1 || width > REDUCE_BLOCK / 2)
        return false;
    for (int o = 0; o < REDUCE_SUMS && a->data[o]; o++) {
        if ((uintptr_t)a->data[o] % 16 || a->summed.axes[0].strides_bytes[o] != width * a->scalar_bytes ||
            (width > 1 && a->kept.axes[0].strides_bytes[o] != a->scalar_bytes))
            return false;
    }
    a->width = (int)width;
    a->depth = REDUCE_BLOCK / a->width;
    if (a->depth > 8) a->depth -= a->depth % 8; // so that rows start at lines of the cache
    a->tile_count = 1;
    a->slice_count =
        min_i64(a->slice_count, (int64_t)DENSE_BLOCKS_PER_PROCESSOR * r->device->info.processor_count);
    return true;
}

// False if there are no sums.
static bool cut(const routine *r, reduce_arguments *a, int64_t gpu_units) {
    simplify(&a->kept);
    simplify(&a->summed);
    if (!a->kept.size) return false;
    a->goes_across =
        a->kept.size > 1 && (a->summed.size <= 1 || step_of(a->kept.axes) < step_of(a->summed.axes));
    if (routine_is_on_gpu(r))
        cut_for_gpu(a, gpu_units);
    else
        cut_for_cpu(a);
    return true;
}

const char *reduce_defines(int scalar_bytes) {
    return scalar_bytes == 4 ? "#define NUMBER float" : "#define NUMBER double";
}

static weft_status launch(routine *r, const char *entry, const reduce_arguments *a) {
    const char *defines = reduce_defines(a->scalar_bytes);
    return routine_on_gpu(r, &(program_launch){"reduce.cu", entry, defines, a->tile_count * a->slice_count,
                                               REDUCE_BLOCK, a, sizeof *a});
}

weft_status routine_reduce(routine *r, reduce_arguments a) {
    static const char *const entries[2][2] = {{"add_terms", "add_products"},
                                              {"add_dense_terms", "add_dense_products"}};
    if (!cut(r, &a, GPU_UNITS)) return WEFT_OK;
    bool is_dense = routine_is_on_gpu(r) && recut_if_dense(r, &a);
    if (a.slice_count > 1)
        WEFT_TRY(routine_scratch(r, (size_t)(a.slice_count * a.kept.size) * sizeof(double), &a.partials));
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, reduce_on_cpu, &a, sizeof a);
    WEFT_TRY(launch(r, entries[is_dense][a.data[REDUCE_FACTORS] != NULL], &a));
    if (!a.partials) return WEFT_OK;

    reduce_arguments rest = {
        {(char *)a.partials, NULL, a.data[REDUCE_SUMS]}, a.kept, .scalar_bytes = a.scalar_bytes};
    int64_t stride = sizeof(double);
    for (reduce_axis *axis = rest.kept.axes; axis < rest.kept.axes + rest.kept.count; axis++) {
        axis->strides_bytes[REDUCE_TERMS] = stride;
        stride *= axis->extent;
    }
    axes_add(&rest.summed, (reduce_axis){a.slice_count, {stride}});
    cut(r, &rest, 1);
    return launch(r, "add_partials", &rest);
}

weft_status routine_spread(routine *r, reduce_arguments a) {
    if (!cut(r, &a, 4 * (int64_t)GPU_UNITS) || !a.summed.size) return WEFT_OK;
    a.terms_collide = terms_collide(&a);
    return routine_is_on_gpu(r) ? launch(r, "spread", &a) : routine_on_cpu(r, spread_on_cpu, &a, sizeof a);
}

weft_status routine_accumulate(routine *r, weft_array *total, weft_array *part) {
    const weft_array_info *info = &total->info;
    const int64_t bytes = (int64_t)scalar_bytes(info->type->scalar);
    if (!info->size) return WEFT_OK;
    reduce_arguments a = {.data = {[REDUCE_TERMS] = info->data, [REDUCE_SUMS] = part->info.data},
                          .scalar_bytes = (int)bytes};
    axes_add(&a.kept, (reduce_axis){type_leaf_count(info->type), {bytes, 0, bytes}});
    for (int d = 0; d < info->ndim; d++)
        axes_add(&a.kept,
                 (reduce_axis){info->shape[d], {info->strides_bytes[d], 0, part->info.strides_bytes[d]}});
    if (info->type->scalar >= WEFT_FLOAT32) return routine_spread(r, a);
    if (!terms_collide(&a)) return array_accumulate(total, part, NULL);
    return FAIL(WEFT_UNIMPLEMENTED, "%s: a broadcast array of %s cannot get a gradient here; copy it first",
                r->name, info->type->name);
}
