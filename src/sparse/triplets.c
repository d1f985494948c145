// Matrices from triplets, and from their own blocks in disorder.
#include "sparse/parts.h"

typedef struct sum_settings {
    bsr_operand dest;
    weft_triplets triplets;
    int size;
    weft_array *keys, *runs; // those of the plan
} sum_settings;

static weft_status sum_adjoint(const routine_desc *desc) {
    const sum_settings *s = desc->settings;
    const weft_triplets *t = &s->triplets;
    bsr_operand seed = bsr_gradient_of(&s->dest);
    if (t->values->grad) {
        ROUTINE(r, desc->name, desc->device, {BSR_ARRAYS(&seed.matrix), t->rows, t->columns, t->count},
                {t->values->grad});
        bsr_triplet_arguments a = {{s->size, 1, bsr_row_grid(&seed, 1, 3).scalar_lanes},
                                   seed.view,
                                   t->rows->info.data,
                                   t->columns->info.data,
                                   data_or_null(t->count),
                                   t->values->grad->info.data};
        WEFT_TRY(BSR_RUN(&r, BSR_VALUE_STEP(bsr_arithmetic_for(a.dest.scalar, a.dest.scalar), pick_blocks), a,
                         16 * (int64_t)s->size));
    }
    return bsr_update(desc->name, (bsr_sum){seed});
}

static weft_status sum_values(const char *name, const sum_settings *s);

// The place of the triplets' values among the reads.
enum { TRIPLET_VALUES = 6 };

static weft_status sum_tangent(const routine_desc *desc, weft_array *const *of_reads,
                               weft_array *const *of_writes) {
    sum_settings s = *(const sum_settings *)desc->settings;
    if (!of_writes[0]) return WEFT_OK;
    s.dest = bsr_with_values(&s.dest, of_writes[0]);
    s.triplets.values = of_reads[TRIPLET_VALUES];
    return s.triplets.values ? sum_values(desc->name, &s) : bsr_update(desc->name, (bsr_sum){.dest = s.dest});
}

static weft_status sum_values(const char *name, const sum_settings *s) {
    const weft_bsr *d = &s->dest.matrix;
    const weft_triplets *t = &s->triplets;
    // The adjoint needs the first six reads, which say where each triplet went. Nothing overwrites the last
    // two, which determine the tangent.
    ROUTINE(
        r, name, bsr_device(d),
        {d->offsets, d->row_counts, d->columns, t->rows, t->columns, t->count, t->values, s->keys, s->runs},
        {d->values}, sum_adjoint, 0x3f, s, sizeof *s, .tangent = sum_tangent);
    bsr_triplet_arguments a = {bsr_flat_grid(s->runs->info.size), s->dest.view,
                               .values = t->values->info.data, .keys = s->keys->info.data,
                               .runs = s->runs->info.data};
    return BSR_RUN(&r, BSR_VALUE_STEP(bsr_arithmetic_for(a.dest.scalar, a.dest.scalar), sum_runs), a,
                   bsr_work(&s->dest) + s->size);
}

// The plan's `others` are the arrays of the triplets.
static weft_triplets triplets_of(const bsr_plan *plan) {
    return (weft_triplets){plan->others[0], plan->others[1], plan->others[2], plan->others[3],
                           plan->prunes_zeros};
}

static weft_status find_blocks(bsr_plan *plan, weft_bsr *dest, int size) {
    weft_triplets triplets = triplets_of(plan);
    WEFT_TRY(bsr_sort_triplets(plan, dest, &triplets, size));
    return bsr_build(plan, dest);
}

// `map` may be NULL.
static weft_status assemble(bsr_plan *plan, weft_bsr *dest, int size, weft_triplet_map *map) {
    plan->needs_runs = triplets_of(plan).values || map;
    WEFT_TRY(find_blocks(plan, dest, size));
    if (map) WEFT_TRY(bsr_map_record(map, plan, dest, size));
    sum_settings s = {bsr_operand_of(dest), triplets_of(plan), size, plan->keys, plan->runs};
    return s.triplets.values ? sum_values(plan->name, &s) : bsr_update(plan->name, (bsr_sum){s.dest});
}

static weft_status check_triplets(const char *name, const weft_bsr *dest, const weft_triplets *t) {
    WEFT_TRY(bsr_check_indices(name, "rows", t->rows, 0, dest));
    WEFT_TRY(bsr_check_indices(name, "columns", t->columns, 0, dest));
    if (t->count) WEFT_TRY(bsr_check_indices(name, "count", t->count, 1, dest));
    if (t->values) WEFT_TRY(bsr_check_blocks(name, "values", t->values, dest));
    long long rows = t->rows->info.size, columns = t->columns->info.size;
    long long values = t->values ? t->values->info.shape[0] : rows;
    if (rows != columns || rows != values)
        return REFUSE("%s: expected as many rows, columns and values, but found %lld, %lld and %lld", name,
                      rows, columns, values);
    return rows > INT32_MAX ? REFUSE("%s: expected fewer than 2^31 triplets, but found %lld", name, rows)
                            : WEFT_OK;
}

static weft_status check_map(const char *name, const weft_bsr *dest, const weft_triplets *t,
                             weft_bsr_topology topology) {
    const weft_device *device = weft_triplet_map_describe(t->map).device;
    if (topology != WEFT_BSR_COMPACT) return REFUSE("%s: a map requires topology='compact'", name);
    if (t->prunes_zeros)
        return REFUSE("%s: a map requires prune_numerical_zeros=False, since later values need those blocks",
                      name);
    if (device != bsr_device(dest))
        return REFUSE("%s: expected the map on the same device as `dest`, %s, but it is on %s", name,
                      bsr_device(dest)->info.alias, device->info.alias);
    return WEFT_OK;
}

weft_status weft_bsr_set_triplets(weft_bsr *dest, const weft_triplets *triplets, weft_bsr_topology topology) {
    static const char name[] = "bsr_set_from_triplets";
    REQUIRE(triplets);
    WEFT_TRY(bsr_check_dest(name, "dest", dest, topology));
    WEFT_TRY(check_triplets(name, dest, triplets));
    if (triplets->map) WEFT_TRY(check_map(name, dest, triplets, topology));
    // A block that is not there could not pass on its gradient.
    bool prunes_zeros = triplets->prunes_zeros && !is_differentiated(triplets->values);
    HELD_PLAN(plan) = {name, topology, dest->row_count, dest->column_count, .prunes_zeros = prunes_zeros};
    weft_array *arrays[] = {triplets->rows, triplets->columns, triplets->values, triplets->count};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) WEFT_TRY(bsr_contiguous(arrays[i], &plan.others[i]));
    return assemble(&plan, dest, (int)triplets->rows->info.size, triplets->map);
}

static weft_status check_rows_on_cpu(const void *arguments) {
    const bsr_view *m = arguments;
    for (int row = 0; row < m->row_count; row++) {
        const int64_t begin = m->offsets[row], end = m->offsets[row + 1],
                      count = m->counts ? m->counts[row] : 0;
        if (begin < 0 || begin > end || end > m->capacity)
            return REFUSE("bsr_compress: expected offsets that ascend from 0 to at most `nnz`, which is %d, "
                          "but row %d is from %lld to %lld",
                          m->capacity, row, (long long)begin, (long long)end);
        if (count < 0 || count > end - begin)
            return REFUSE("bsr_compress: row %d has room for %lld blocks, but its count is %lld", row,
                          (long long)(end - begin), (long long)count);
    }
    return WEFT_OK;
}

const cpu_step_kind bsr_compress_steps[] = {
    {"bsr_check_rows 1", check_rows_on_cpu, STEP_ARGUMENTS(sizeof(bsr_view), BSR_VIEW_ADDRESSES(0))},
    {0},
};

// A kernel has filled the rows, and may have run out of room. A GPU has no way to fail in mid-stream.
static weft_status check_rows(const char *name, const weft_bsr *matrix) {
    if (device_is_gpu(bsr_device(matrix))) return WEFT_OK;
    ROUTINE(r, name, bsr_device(matrix), .reads = {matrix->offsets, matrix->row_counts});
    const bsr_view rows = {.offsets = matrix->offsets->info.data,
                           .counts = data_or_null(matrix->row_counts),
                           .row_count = matrix->row_count,
                           .capacity = matrix->nnz};
    return routine_on_cpu(&r, check_rows_on_cpu, &rows, sizeof rows);
}

static weft_status compress(weft_bsr *matrix, bool prunes_zeros, bool moves_values,
                            weft_bsr_topology topology) {
    static const char name[] = "bsr_compress";
    WEFT_TRY(bsr_check_dest(name, "src", matrix, topology));
    if (topology == WEFT_BSR_MASKED) return REFUSE("%s: the topology must be compact or padded", name);
    WEFT_TRY(check_rows(name, matrix));
    if (prunes_zeros && is_differentiated(matrix->values))
        warn("%s drops the blocks that are zero, so they get no gradient; on a tape, tell it not to prune",
             name);
    HELD_PLAN(plan) = {name, topology, matrix->row_count, matrix->column_count, .prunes_zeros = prunes_zeros};
    const weft_type *block = matrix->values->info.type;
    WEFT_TRY(bsr_list_blocks(name, matrix, block->rows, block->columns, &plan.others[0], &plan.others[1]));
    if (!moves_values) return find_blocks(&plan, matrix, matrix->nnz);
    plan.others[2] = weft_array_retain(matrix->values);
    return assemble(&plan, matrix, matrix->nnz, NULL);
}

weft_status weft_bsr_compress(weft_bsr *matrix, bool prunes_zeros, weft_bsr_topology topology) {
    return compress(matrix, prunes_zeros, true, topology);
}

weft_status weft_bsr_compress_structure(weft_bsr *matrix, weft_bsr_topology topology) {
    return compress(matrix, false, false, topology);
}
