// Maps of triplets: which of them each block sums, kept so that new values need no sort.
//
// Any call, kernel or graph may give the matrix other blocks in the same arrays, unseen by the host. So a map
// has a copy of its blocks, and writes them with the values.
#include "sparse/bsr_device.h"
#include "sparse/parts.h"

struct weft_triplet_map {
    weft_array *ends, *indices; // as in bsr_map_arguments; both have the length of the capacity
    weft_bsr blocks;            // the copy, without values
    weft_bsr matrix;            // the one that it was built for, without values; zeroed until then
    bool is_built_by_graph;     // whose replays may change the number of blocks
    int32_t triplet_count;
};

static const char set_name[] = "bsr_set_from_mapped_values";

// ---- Storage

static weft_status reserve(weft_triplet_map *map, weft_device *device, int32_t capacity) {
    if (map->ends && map->ends->info.size >= capacity) return WEFT_OK;
    const weft_array_desc desc = {weft_type_scalar(WEFT_INT32), device, 1, {capacity}};
    HELD_ARRAY(ends);
    HELD_ARRAY(indices);
    WEFT_TRY(bsr_grow(&map->blocks.columns, desc.type, device, capacity));
    WEFT_TRY(weft_array_create(&desc, &ends));
    WEFT_TRY(weft_array_create(&desc, &indices));
    weft_array_release(map->ends);
    weft_array_release(map->indices);
    map->ends = weft_array_retain(ends);
    map->indices = weft_array_retain(indices);
    return WEFT_OK;
}

weft_status weft_triplet_map_create(weft_device *device, int32_t capacity, weft_triplet_map **out) {
    REQUIRE(out);
    *out = NULL;
    if (capacity < 0) return REFUSE("a map cannot have room for %d triplets", capacity);
    weft_triplet_map *map = calloc(1, sizeof *map);
    weft_status status = map ? reserve(map, device, capacity) : OUT_OF_MEMORY();
    if (status == WEFT_OK)
        *out = map;
    else
        weft_triplet_map_release(map);
    return status;
}

void weft_triplet_map_release(weft_triplet_map *map) {
    if (!map) return;
    weft_array_release(map->ends);
    weft_array_release(map->indices);
    weft_bsr_release(&map->blocks);
    weft_bsr_release(&map->matrix);
    free(map);
}

weft_triplet_map_info weft_triplet_map_describe(const weft_triplet_map *map) {
    if (!map) return (weft_triplet_map_info){0};
    return (weft_triplet_map_info){map->ends->info.device, (int32_t)map->ends->info.size, map->triplet_count};
}

// ---- Building

static weft_status record_runs(const weft_triplet_map *map, const bsr_plan *plan, const weft_bsr *dest,
                               int size) {
    ROUTINE(r, plan->name, bsr_device(dest), .reads = {dest->offsets, plan->starts, plan->keys, plan->runs},
            .writes = {map->ends, map->indices});
    bsr_map_arguments a = {.grid = bsr_flat_grid(size),
                           .dest = bsr_view_of(dest),
                           .ends = map->ends->info.data,
                           .indices = map->indices->info.data,
                           .size = size,
                           .starts = plan->starts->info.data,
                           .keys = plan->keys->info.data,
                           .runs = plan->runs->info.data};
    return bsr_record_runs(&r, &a);
}

// It waits for the count, so that new values do not undo the `nnz_sync` of a matrix.
static weft_status record_blocks(weft_triplet_map *map, const char *name, const weft_bsr *dest) {
    weft_bsr *blocks = &map->blocks;
    WEFT_TRY(bsr_grow(&blocks->offsets, dest->offsets->info.type, bsr_device(dest), dest->row_count + 1));
    blocks->row_count = dest->row_count;
    blocks->column_count = dest->column_count;
    WEFT_TRY(bsr_copy_blocks(name, blocks, dest));
    map->is_built_by_graph |= is_captured(bsr_device(dest));
    if (!map->is_built_by_graph) return bsr_read_nnz(dest, &blocks->nnz);
    blocks->nnz = (int32_t)max_i64(blocks->nnz, dest->nnz);
    return WEFT_OK;
}

weft_status bsr_map_record(weft_triplet_map *map, const bsr_plan *plan, const weft_bsr *dest, int size) {
    weft_bsr_release(&map->matrix);
    WEFT_TRY(reserve(map, bsr_device(dest), size));
    WEFT_TRY(record_runs(map, plan, dest, size));
    WEFT_TRY(record_blocks(map, plan->name, dest));
    map->matrix = bsr_share(
        &(weft_bsr){dest->row_count, dest->column_count, .offsets = dest->offsets, .columns = dest->columns});
    map->triplet_count = size;
    return WEFT_OK;
}

weft_status weft_triplet_map_check(const weft_triplet_map *map, const weft_bsr *dest) {
    REQUIRE(map);
    WEFT_TRY(bsr_check(set_name, "dest", dest));
    const weft_bsr *built = &map->matrix;
    if (!built->offsets) return REFUSE("the map has not been built; pass it to bsr_set_from_triplets first");
    WEFT_TRY(bsr_require_size(set_name, "dest", dest, built->row_count, built->column_count));
    if (dest->row_counts || dest->offsets->info.data != built->offsets->info.data ||
        dest->columns->info.data != built->columns->info.data ||
        dest->columns->info.size < built->columns->info.size)
        return REFUSE(
            "the map was built for another matrix, or for other blocks of this one; build it again");
    return WEFT_OK;
}

// ---- New values

typedef struct mapped_sum {
    bsr_operand dest;
    weft_array *ends, *indices, *values;
    int size;
} mapped_sum;

// The place of the triplets' values among the reads. A derivative needs those before it.
enum { TRIPLET_VALUES = 4 };

static weft_status run_step(routine *r, bsr_step step, const mapped_sum *s) {
    bsr_map_arguments a = {
        .grid = {min_i64(s->size, s->dest.view.capacity), 1, bsr_block_size(&s->dest.view)},
        .dest = s->dest.view,
        .ends = s->ends->info.data,
        .indices = s->indices->info.data,
        .size = s->size,
        .values = s->values->info.data};
    return BSR_RUN(r, step, a, (int64_t)s->size * (2 + a.grid.scalar_lanes));
}

static const bsr_arithmetic *arithmetic_of(const mapped_sum *s) {
    return bsr_arithmetic_for(s->dest.view.scalar, s->dest.view.scalar);
}

static weft_status sum_adjoint(const routine_desc *desc) {
    mapped_sum s = *(const mapped_sum *)desc->settings;
    s.dest = bsr_gradient_of(&s.dest);
    s.values = s.values->grad;
    if (s.values) {
        ROUTINE(r, desc->name, desc->device, .reads = {BSR_ARRAYS(&s.dest.matrix), s.ends, s.indices},
                .writes = {s.values});
        WEFT_TRY(run_step(&r, BSR_VALUE_STEP(arithmetic_of(&s), spread_mapped), &s));
    }
    return bsr_update(desc->name, (bsr_sum){.dest = s.dest});
}

static weft_status sum_values(const mapped_sum *s);

static weft_status sum_tangent(const routine_desc *desc, weft_array *const *of_reads,
                               weft_array *const *of_writes) {
    mapped_sum s = *(const mapped_sum *)desc->settings;
    if (!of_writes[0]) return WEFT_OK;
    s.dest = bsr_with_values(&s.dest, of_writes[0]);
    s.values = of_reads[TRIPLET_VALUES];
    return s.values ? sum_values(&s) : bsr_update(desc->name, (bsr_sum){.dest = s.dest});
}

static weft_status sum_values(const mapped_sum *s) {
    const weft_bsr *d = &s->dest.matrix;
    ROUTINE(r, set_name, bsr_device(d), .reads = {d->offsets, d->columns, s->ends, s->indices, s->values},
            .writes = {d->values}, .adjoint = sum_adjoint, .tangent = sum_tangent,
            .needed_reads = (1U << TRIPLET_VALUES) - 1, .settings = s, .settings_bytes = sizeof *s);
    return run_step(&r, BSR_VALUE_STEP(arithmetic_of(s), sum_mapped), s);
}

static weft_status restore_blocks(const weft_triplet_map *map, weft_bsr *dest) {
    const int32_t nnz = (int32_t)min_i64(map->blocks.nnz, dest->columns->info.size);
    WEFT_TRY(bsr_grow(&dest->values, dest->values->info.type, bsr_device(dest), nnz));
    WEFT_TRY(bsr_copy_blocks(set_name, dest, &map->blocks));
    dest->nnz = (int32_t)max_i64(dest->nnz, nnz);
    return WEFT_OK;
}

weft_status weft_bsr_set_mapped_values(weft_bsr *dest, const weft_triplet_map *map, weft_array *values) {
    IN_STANDARD_FLOAT_MODE;
    WEFT_TRY(bsr_check_dest(set_name, "dest", dest, WEFT_BSR_COMPACT));
    WEFT_TRY(weft_triplet_map_check(map, dest));
    WEFT_TRY(bsr_check_blocks(set_name, "values", values, dest));
    if (values->info.shape[0] != map->triplet_count)
        return REFUSE("%s: expected a value for each of the map's %d triplets, but found %lld", set_name,
                      map->triplet_count, (long long)values->info.shape[0]);
    HELD_ARRAY(given);
    WEFT_TRY(bsr_contiguous(values, &given));
    WEFT_TRY(bsr_keep_apart(&given, dest));
    WEFT_TRY(restore_blocks(map, dest));
    if (values->grad && values->info.type->scalar >= WEFT_FLOAT16)
        WEFT_TRY(weft_array_require_grad(dest->values));
    return sum_values(
        &(mapped_sum){bsr_operand_of(dest), map->ends, map->indices, given, map->triplet_count});
}
