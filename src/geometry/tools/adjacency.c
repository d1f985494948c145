// Which triangles share an edge.
#include "geometry/tools/adjacency.h"

#include "primitives/operands.h"
#include "weft/mesh_tools.h"

weft_status triangles_of(const char *call, const weft_array *indices, int64_t vertex_count,
                         triangle_list *out) {
    const weft_array_info *info = &indices->info;
    if (info->type != weft_type_scalar(WEFT_INT32) || info->ndim != 2 || info->shape[1] != 3)
        return FAIL(WEFT_INVALID_ARGUMENT,
                    "%s: expected `indices` of int32 with shape (n, 3), but found %s with shape %s", call,
                    info->type->name, describe_shape(info->ndim, info->shape).chars);
    if (info->size > INT32_MAX)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: expected at most %d triangles, but found %" PRId64, call,
                    INT32_MAX / 3, info->shape[0]);
    *out = (triangle_list){info->data, info->strides_bytes[0], info->strides_bytes[1], (int)info->shape[0],
                           (unsigned)min_i64(vertex_count, INT32_MAX + 1LL)};
    return WEFT_OK;
}

// ---- Pairing

static weft_status pair_edges_on_gpu(routine *r, const pairing *p) {
    int64_t half_edges = 3LL * p->triangles.count;
    sorted_pairing s = {*p, bits_to_hold(p->triangles.vertex_limit - 1)};
    WEFT_TRY(routine_scratch(r, (size_t)half_edges * sizeof *s.keys, &s.keys));
    WEFT_TRY(routine_scratch(r, (size_t)half_edges * sizeof *s.order, &s.order));
    program_launch call = {
        "adjacency.cu", "adjacency_make_keys", NULL, edge_blocks(p->triangles.count), EDGE_BLOCK, &s,
        sizeof s};
    WEFT_TRY(routine_on_gpu(r, &call));
    WEFT_TRY(routine_sort(r, &(sort_step){WEFT_UINT64, s.keys, s.order, half_edges, 2 * s.vertex_bits,
                                          .numbers_values = true}));
    call.entry = "adjacency_match";
    call.blocks = edge_blocks(half_edges);
    return routine_on_gpu(r, &call);
}

static weft_status refuse_strays(const routine *r, const triangle_list *triangles, weft_array *stray) {
    int32_t past_last = 0;
    if (!is_captured(r->device)) WEFT_TRY(weft_array_read(stray, &past_last, sizeof past_last));
    if (!past_last) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "%s: triangle %d has an index that is negative or not below %u",
                r->name, past_last - 1, triangles->vertex_limit);
}

weft_status pair_edges(routine *r, pairing wanted) {
    if (!wanted.triangles.count) return WEFT_OK;
    weft_array *stray;
    WEFT_TRY(
        weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_INT32), r->device, .shape = {1}}, &stray));
    wanted.stray = stray->info.data;
    weft_status status = routine_use(r, stray);
    if (status == WEFT_OK)
        status = routine_is_on_gpu(r) ? pair_edges_on_gpu(r, &wanted) : pair_edges_on_cpu(r, &wanted);
    if (status == WEFT_OK) status = refuse_strays(r, &wanted.triangles, stray);
    weft_array_release(stray);
    return status;
}

// ---- The public call

static weft_status find_neighbors(const weft_adjacency_desc *desc, weft_array **neighbors,
                                  weft_array **edges) {
    static const char NAME[] = "tri_tri_adjacency";
    if (desc->vertex_count < 0) return FAIL(WEFT_INVALID_ARGUMENT, "%s: `vertex_count` is negative", NAME);
    pairing wanted = {.names_triangles = true};
    WEFT_TRY(triangles_of(NAME, desc->indices, desc->vertex_count ? desc->vertex_count : INT64_MAX,
                          &wanted.triangles));
    weft_device *device = desc->indices->info.device;
    WEFT_TRY(array_create_like(desc->indices, device, neighbors));
    if (edges) WEFT_TRY(array_create_like(desc->indices, device, edges));
    ROUTINE(r, NAME, device, {desc->indices}, {*neighbors, edges ? *edges : NULL});
    wanted.twins = (*neighbors)->info.data;
    wanted.edge_numbers = edges ? (*edges)->info.data : NULL;
    return pair_edges(&r, wanted);
}

weft_status weft_triangle_adjacency(const weft_adjacency_desc *desc, weft_array **out_neighbors,
                                    weft_array **out_edges) {
    if (out_edges) *out_edges = NULL;
    REQUIRE(out_neighbors);
    *out_neighbors = NULL;
    REQUIRE(desc);
    REQUIRE(desc->indices);
    weft_array *neighbors = NULL, *edges = NULL;
    weft_status status = find_neighbors(desc, &neighbors, out_edges ? &edges : NULL);
    if (status != WEFT_OK) {
        weft_array_release(neighbors);
        weft_array_release(edges);
        return status;
    }
    *out_neighbors = neighbors;
    if (out_edges) *out_edges = edges;
    return WEFT_OK;
}
