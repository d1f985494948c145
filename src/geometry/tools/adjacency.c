// Which triangles share an edge.
#include "geometry/tools/adjacency.h"

#include "base/pool.h"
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

// ---- Steps

static void enter_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const pairing p = *(const pairing *)context;
    for (int64_t triangle = begin; triangle < end; triangle++) enter_triangle(&p, (int)triangle);
}

static void find_range(void *context, int worker, int64_t begin, int64_t end) {
    (void)worker;
    const pairing p = *(const pairing *)context;
    for (int64_t half_edge = 3 * begin; half_edge < 3 * end; half_edge++) find_twin(&p, (int)half_edge);
}

static weft_status pair_on_cpu(const void *job) {
    enum { GRAIN = 2048 };
    int count = ((const pairing *)job)->triangles.count;
    pool_run_apart(enter_range, (void *)job, count, GRAIN, pool_size());
    pool_run_apart(find_range, (void *)job, count, GRAIN, pool_size());
    return WEFT_OK;
}

static weft_status queue_pairing(routine *r, pairing *p) {
    int64_t count = p->triangles.count;
    p->bucket_count = (unsigned)(count / 2 + count / 16 + 1); // a mesh has about half as many vertices
    size_t slot_count = (size_t)p->bucket_count * BUCKET_SLOTS;
    size_t size_bytes = (slot_count + 3 * (size_t)count) * sizeof(int);
    WEFT_TRY(routine_scratch(r, size_bytes, &p->slots));
    WEFT_TRY(routine_zero(r, p->slots, size_bytes));
    p->mates = p->slots + slot_count;
    if (!routine_is_on_gpu(r)) return routine_on_cpu(r, pair_on_cpu, p, sizeof *p);
    program_launch call = {"adjacency.cu", "adjacency_enter", NULL, edge_blocks(count), EDGE_BLOCK, p,
                           sizeof *p};
    WEFT_TRY(routine_on_gpu(r, &call));
    call.entry = "adjacency_find_twins";
    call.blocks = edge_blocks(3 * count);
    return routine_on_gpu(r, &call);
}

static weft_status refuse_strays(const routine *r, const triangle_list *triangles, weft_array *stray) {
    int32_t past_last = 0;
    if (!is_captured(r->device)) WEFT_TRY(weft_array_read(stray, &past_last, sizeof past_last));
    if (!past_last) return WEFT_OK;
    return FAIL(WEFT_INVALID_ARGUMENT, "%s: triangle %d has an index that is not from 0 to %lld", r->name,
                past_last - 1, triangles->vertex_limit - 1LL);
}

weft_status pair_edges(routine *r, pairing wanted) {
    if (!wanted.triangles.count) return WEFT_OK;
    weft_array *stray;
    WEFT_TRY(
        weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_INT32), r->device, .shape = {1}}, &stray));
    wanted.stray = stray->info.data;
    weft_status status = routine_use(r, stray);
    if (status == WEFT_OK) status = queue_pairing(r, &wanted);
    if (status == WEFT_OK) status = refuse_strays(r, &wanted.triangles, stray);
    weft_array_release(stray);
    return status;
}

// ---- The public call

static weft_status find_neighbors(const weft_adjacency_desc *desc, weft_array **neighbors,
                                  weft_array **edges) {
    static const char NAME[] = "tri_tri_adjacency";
    if (desc->vertex_count < 0) return FAIL(WEFT_INVALID_ARGUMENT, "%s: `vertex_count` is negative", NAME);
    pairing wanted = {0};
    WEFT_TRY(triangles_of(NAME, desc->indices, desc->vertex_count ? desc->vertex_count : INT64_MAX,
                          &wanted.triangles));
    weft_device *device = desc->indices->info.device;
    WEFT_TRY(array_create_like(desc->indices, device, neighbors));
    if (edges) WEFT_TRY(array_create_like(desc->indices, device, edges));
    ROUTINE(r, NAME, device, {desc->indices}, {*neighbors, edges ? *edges : NULL});
    wanted.neighbors = (*neighbors)->info.data;
    wanted.neighbor_edges = edges ? (*edges)->info.data : NULL;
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
