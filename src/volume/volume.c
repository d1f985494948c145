// The volume object: what it tells the host, and the descriptor that kernels read.
#include "volume/volume.h"

#include <inttypes.h>

// `_Volume` of volume.weft, after its array. Offsets count from the start of the grid.
typedef struct volume_values {
    int64_t root, entries, background, leaves;
    int32_t entry_bytes, entry_value, longest_scan, slot_bytes, value_bytes, leaf_bytes;
    int32_t tables[VDB_ROOT], numbering, index_count;
    float matrix32[9], inverse32[9], translation32[3];
    double matrix[9], inverse[9], translation[3];
} volume_values;

// ---- Helpers

weft_status volume_bytes_create(weft_device *device, size_t size_bytes, bool zeroed, weft_array **out) {
    return weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_UINT8), device,
                                                .shape = {(int64_t)size_bytes}, .uninitialized = !zeroed},
                             out);
}

weft_status volume_bytes_view(const weft_array *bytes, size_t offset_bytes, const weft_type *type,
                              int64_t count, weft_array **out) {
    int64_t each = (int64_t)type->size_bytes;
    weft_array retyped = {.info = {.type = type, .read_only = bytes->info.read_only},
                          .buffer = bytes->buffer};
    return array_view(&retyped, &(view){bytes->view.data + offset_bytes, each, 1, {count}, {each}}, out);
}

weft_status volume_peek(weft_device *device, const void *address, size_t size_bytes, void *out) {
    if (is_captured(device))
        return FAIL(WEFT_MISMATCH, "a volume cannot be read from %s during a capture", device->info.alias);
    return read_bytes(device, address, size_bytes, out);
}

weft_status volume_check_triples(const weft_array *array, weft_scalar scalar, const char *expected) {
    const weft_array_info *a = &array->info;
    bool fits = a->ndim == 1 ? a->type == weft_type_vector(scalar, 3)
                             : a->ndim == 2 && a->shape[1] == 3 && a->type == weft_type_scalar(scalar);
    if (fits && a->is_contiguous) return WEFT_OK;
    return FAIL(WEFT_MISMATCH, "expected a contiguous array with %s, but found %s%s with shape %s", expected,
                a->is_contiguous ? "" : "strided ", a->type->name, describe_shape(a->ndim, a->shape).chars);
}

// ---- Making

static void destroy(object *o) {
    weft_volume *v = (weft_volume *)o;
    weft_array_release(v->info.bytes);
    for (int i = 0; v->features && i < v->info.feature_count; i++) free((char *)v->features[i].name);
    free(v->features);
    free((char *)v->info.name);
    free(v);
}

static const object_kind VOLUME = {"Volume", destroy};

weft_volume *weft_volume_retain(weft_volume *volume) {
    return (weft_volume *)object_retain((object *)volume);
}
void weft_volume_release(weft_volume *volume) { object_release((object *)volume); }

// An `index_count` of -1 has kernels read it from the grid.
static weft_status publish(weft_volume *v, int64_t index_count, bool has_sorted_root) {
    const vdb_header *h = &v->plan.header;
    const vdb_layout *l = &v->plan.layout;
    int64_t root = (int64_t)(VDB_TREE + h->level_offsets[VDB_ROOT]);
    volume_values values = {root,
                            root + l->node[VDB_ROOT],
                            root + l->background,
                            (int64_t)(VDB_TREE + h->level_offsets[VDB_LEAF]),
                            l->entry,
                            l->entry_value,
                            has_sorted_root ? 1 : INT32_MAX,
                            l->slot,
                            l->value,
                            l->node[VDB_LEAF],
                            {l->table[0], l->table[1], l->table[2]},
                            (int32_t)l->numbering,
                            (int32_t)min_i64(index_count, INT32_MAX)};
    memcpy((char *)&values + offsetof(volume_values, matrix32),
           (const char *)h + offsetof(vdb_header, matrix32), 21 * sizeof(float));
    memcpy((char *)&values + offsetof(volume_values, matrix), (const char *)h + offsetof(vdb_header, matrix),
           21 * sizeof(double));

    // Kernels index it by bytes. The large elements keep its length within an int32.
    object_contents contents = {.array_count = 1, .values = &values, .values_bytes = sizeof values};
    int words = h->size_bytes % 32 ? 1 : 4;
    WEFT_TRY(volume_bytes_view(v->info.bytes, 0, weft_type_vector(WEFT_UINT64, words),
                               (int64_t)h->size_bytes / 8 / words, contents.arrays));
    weft_status status = object_update(&v->object, &contents);
    weft_array_release(contents.arrays[0]);
    return status;
}

// The caller releases `*out`, also after a failure.
static weft_status start_volume(weft_array *bytes, const stage_arguments *plan, int64_t voxels,
                                weft_volume **out) {
    weft_volume *v = *out = calloc(1, sizeof *v);
    if (!v) return OUT_OF_MEMORY();
    const vdb_header *h = &plan->header;
    const int *room = plan->capacity;
    v->plan = *plan;
    v->info = (weft_volume_info){0,
                                 bytes->info.device,
                                 weft_array_retain(bytes),
                                 h->size_bytes,
                                 vdb_value_type(h->type),
                                 .type_name = vdb_type_name(h->type),
                                 .is_index = plan->layout.numbering != VDB_BY_PLACE,
                                 .by_voxels = plan->layout.numbering == VDB_BY_VOXELS,
                                 .counts = {voxels, room[VDB_LOWER], room[VDB_UPPER], room[VDB_ROOT]},
                                 (int)h->grid_index,
                                 (int)h->grid_count,
                                 (int)h->feature_count};
    memcpy(v->info.transform, h->matrix, sizeof h->matrix);
    memcpy(v->info.translation, h->translation, sizeof h->translation);
    memcpy(v->info.voxel_size, h->voxel_size, sizeof h->voxel_size);
    const char *variant = v->info.is_index ? "indices" : "packed values";
    if (v->info.type) variant = v->info.type->name;
    WEFT_TRY(object_init(&v->object, &VOLUME, variant, v->info.device));
    v->info.id = v->object.id;
    return WEFT_OK;
}

static weft_status finish_volume(weft_status status, weft_volume **volume) {
    if (status == WEFT_OK) return WEFT_OK;
    weft_volume_release(*volume);
    *volume = NULL;
    return status;
}

weft_status volume_from_plan(weft_array *bytes, const stage_arguments *plan, bool is_rebuildable,
                             weft_volume **out) {
    bool by_voxels = plan->layout.numbering == VDB_BY_VOXELS;
    int64_t voxels = by_voxels ? plan->capacity[VDB_LEAF] : 512 * (int64_t)plan->capacity[VDB_LOWER];
    weft_status status = start_volume(bytes, plan, voxels, out);
    if (status == WEFT_OK) {
        (*out)->info.is_rebuildable = is_rebuildable;
        status = ((*out)->info.name = strdup("")) ? publish(*out, is_rebuildable ? -1 : voxels, true)
                                                  : OUT_OF_MEMORY();
    }
    return finish_volume(status, out);
}

static weft_status copy_names(weft_volume *v, const char *grid) {
    size_t length;
    const char *name = vdb_name(grid, &length);
    v->info.name = strndup(name, length);
    v->features = calloc((size_t)v->info.feature_count + 1, sizeof *v->features);
    if (!v->info.name || !v->features) return OUT_OF_MEMORY();
    for (int i = 0; i < v->info.feature_count; i++) {
        v->features[i] = vdb_describe_feature(grid, i);
        if (!(v->features[i].name = strdup(v->features[i].name))) return OUT_OF_MEMORY();
    }
    return WEFT_OK;
}

weft_status volume_from_grid(weft_array *bytes, const char *grid, size_t size_bytes, weft_volume **out) {
    vdb_summary summary;
    WEFT_TRY(vdb_check(grid, size_bytes, &summary));
    stage_arguments plan = {bytes->info.data, summary.layout, .header = *(const vdb_header *)grid};
    for (int level = 0; level < VDB_ROOT; level++)
        plan.capacity[level + 1] = (int)plan.header.node_counts[level];
    weft_status status = start_volume(bytes, &plan, summary.index_count, out);
    if (status == WEFT_OK) status = copy_names(*out, grid);
    if (status == WEFT_OK) status = publish(*out, summary.index_count, summary.has_sorted_root);
    return finish_volume(status, out);
}

// ---- Describing

const weft_volume_info *weft_volume_describe(const weft_volume *volume) {
    return volume ? &volume->info : NULL;
}

weft_status weft_volume_count(weft_volume *volume, weft_volume_counts *out) {
    REQUIRE(volume);
    REQUIRE(out);
    *out = volume->info.counts;
    if (!volume->info.is_rebuildable) return WEFT_OK;
    vdb_header h;
    WEFT_TRY(volume_peek(volume->info.device, volume->plan.grid, sizeof h, &h));
    *out = (weft_volume_counts){(int64_t)h.voxel_count, h.node_counts[0], h.node_counts[1], h.node_counts[2]};
    return WEFT_OK;
}

weft_status weft_volume_bounds(weft_volume *volume, int32_t out_min[3], int32_t out_max[3]) {
    REQUIRE(volume);
    REQUIRE(out_min && out_max);
    vdb_bounds b;
    WEFT_TRY(volume_peek(volume->info.device, node_at(&volume->plan, VDB_ROOT, 0), sizeof b, &b));
    memcpy(out_min, b.min, sizeof b.min);
    memcpy(out_max, b.max, sizeof b.max);
    return WEFT_OK;
}

weft_status weft_volume_describe_feature(const weft_volume *volume, int index, weft_volume_feature *out) {
    REQUIRE(volume);
    REQUIRE(out);
    if (index < 0 || index >= volume->info.feature_count)
        return FAIL(WEFT_MISMATCH, "there is no feature array %d; the volume has %d", index,
                    volume->info.feature_count);
    *out = volume->features[index];
    return WEFT_OK;
}

weft_status weft_volume_feature_array(weft_volume *volume, int index, const weft_type *type,
                                      weft_array **out) {
    REQUIRE(out);
    *out = NULL;
    weft_volume_feature f;
    WEFT_TRY(weft_volume_describe_feature(volume, index, &f));
    type = type ? type : f.type;
    if (!type) return FAIL(WEFT_MISMATCH, "feature array %d has no known type; name one", index);
    size_t size_bytes = (size_t)f.value_count * f.value_bytes;
    if (type->is_generic || type->array_count || !type->size_bytes || size_bytes % type->size_bytes ||
        f.offset_bytes % type->alignment_bytes)
        return FAIL(WEFT_MISMATCH, "the %zu bytes of feature array %d are not an array of %s", size_bytes,
                    index, type->name);
    return volume_bytes_view(volume->info.bytes, f.offset_bytes, type,
                             (int64_t)(size_bytes / type->size_bytes), out);
}
