// The topology of a mesh of any kind of cell, and the numbers of its nodes.
//
// Each cell has a *slot* for each of its entities of one dimension. Sorted by their vertices, the slots of
// one entity are neighbours, which gives the entities their numbers and the sides their cells.
#include "fem/basis.h"
#include "fem/indices.h"
#include "weft/primitives.h"

#include <inttypes.h>

// The kernels have the same numbers.
enum { ENTITY_CORNERS = 4, MOST_ENTITIES = 12 };

typedef struct sorted_slots {
    weft_array *corners; // of each entity of the reference cell, and then -1
    weft_array *order;   // the slots, in its first half
    weft_array *ranks;   // for each of those, 1 more than the number of its entity
    int64_t count;
    int32_t per_cell, entity_count;
} sorted_slots;

static void release_slots(sorted_slots *slots) {
    weft_array_release(slots->corners);
    weft_array_release(slots->order);
    weft_array_release(slots->ranks);
}
#define LOCAL_SLOTS(name) __attribute__((cleanup(release_slots))) sorted_slots name = {0}

static weft_device *device_of(const weft_fem_mesh *mesh) { return mesh->cell_vertices->info.device; }

static weft_status upload_table(weft_device *device, const int32_t *data, int rows, int columns,
                                weft_array **out) {
    WEFT_TRY(new_table(device, rows, columns, out));
    return weft_array_write(*out, data, (size_t)rows * (size_t)columns * sizeof *data);
}

// A list of one index, which kernels lower with atomic_min.
static weft_status new_minimum(weft_device *device, weft_array **out) {
    WEFT_TRY(new_indices(device, 1, out));
    return weft_array_fill(*out, &(int32_t){INT32_MAX});
}

// ---- Checks

static weft_status check_mesh(const weft_fem_mesh *mesh) {
    REQUIRE(mesh);
    const weft_fem_cell *cell = weft_fem_cell_describe(mesh->cell);
    if (!cell) return WEFT_INVALID_ARGUMENT;
    if (cell->dimension < 2) return FAIL(WEFT_INVALID_ARGUMENT, "expected cells of two or three dimensions");
    WEFT_TRY(check_indices(mesh->cell_vertices, 2, "cell_vertices"));
    if (mesh->cell_vertices->info.shape[1] != cell->corner_count) {
        return FAIL(WEFT_INVALID_ARGUMENT, "expected %d vertices for each cell, but found %" PRId64,
                    cell->corner_count, mesh->cell_vertices->info.shape[1]);
    }
    if (mesh->vertex_count < 0)
        return FAIL(WEFT_INVALID_ARGUMENT, "a mesh cannot have %d vertices", mesh->vertex_count);
    return WEFT_OK;
}

static weft_status check_vertices(const weft_fem_mesh *mesh) {
    LOCAL_ARRAY(indices);
    LOCAL_ARRAY(first);
    int32_t position, vertex;
    WEFT_TRY(flatten(mesh->cell_vertices, &indices));
    WEFT_TRY(new_minimum(device_of(mesh), &first));
    WEFT_TRY(LAUNCH(KERNEL_FIND_STRAY, device_of(mesh), indices->info.size, ARRAY(indices),
                    weft_arg_i64(mesh->vertex_count), ARRAY(first)));
    WEFT_TRY(read_index(first, 0, &position));
    if (position == INT32_MAX) return WEFT_OK;
    WEFT_TRY(read_index(indices, position, &vertex));
    return FAIL(WEFT_INVALID_ARGUMENT, "cell %" PRId64 " has the vertex %d, but the mesh has %d vertices",
                position / mesh->cell_vertices->info.shape[1], vertex, mesh->vertex_count);
}

// ---- Entities

static weft_status upload_corners(const weft_fem_mesh *mesh, int dimension, sorted_slots *out) {
    const weft_fem_cell *cell = weft_fem_cell_describe(mesh->cell);
    int32_t corners[MOST_ENTITIES][ENTITY_CORNERS];
    for (int i = 0; i < cell->entity_count; i++) {
        const weft_fem_entity *entity = &cell->entities[i];
        if (entity->dimension != dimension) continue;
        for (int k = 0; k < ENTITY_CORNERS; k++)
            corners[out->per_cell][k] = k < entity->corner_count ? entity->corners[k] : -1;
        out->per_cell++;
    }
    return upload_table(device_of(mesh), &corners[0][0], out->per_cell, ENTITY_CORNERS, &out->corners);
}

// A key holds two vertices, so faces are sorted twice: by their last two, and then by their first two.
static weft_status sort_slots(const weft_fem_mesh *mesh, int dimension, sorted_slots *out) {
    weft_device *device = device_of(mesh);
    WEFT_TRY(upload_corners(mesh, dimension, out));
    int64_t count = out->count = mesh->cell_vertices->info.shape[0] * out->per_cell,
            base = mesh->vertex_count + 1LL;
    if (count > INT32_MAX / 2)
        return FAIL(WEFT_INVALID_ARGUMENT, "the cells have more than 2^30 edges or faces");
    LOCAL_ARRAY(keys);
    WEFT_TRY(new_list(weft_type_scalar(WEFT_INT64), device, 2 * count, &keys));
    WEFT_TRY(new_indices(device, 2 * count, &out->order));
    WEFT_TRY(new_indices(device, count, &out->ranks));
    if (!count) return WEFT_OK;
    for (int pair = dimension - 1; pair >= 0; pair--) {
        WEFT_TRY(LAUNCH(KERNEL_FEM_ENTITY_KEYS, device, count, ARRAY(mesh->cell_vertices),
                        ARRAY(out->corners), weft_arg_i32(mesh->vertex_count), weft_arg_i32(pair),
                        weft_arg_bool(pair == dimension - 1), ARRAY(keys), ARRAY(out->order)));
        WEFT_TRY(sort_by_keys(keys, out->order, count, base * base));
    }
    WEFT_TRY(LAUNCH(KERNEL_FEM_MARK_FIRSTS, device, count, ARRAY(mesh->cell_vertices), ARRAY(out->corners),
                    ARRAY(out->order), ARRAY(out->ranks)));
    WEFT_TRY(weft_array_scan(out->ranks, out->ranks, true));
    return read_index(out->ranks, count - 1, &out->entity_count);
}

static weft_status number_entities(const weft_fem_mesh *mesh, int dimension, weft_array **out,
                                   int32_t *out_count) {
    LOCAL_SLOTS(slots);
    LOCAL_ARRAY(table);
    WEFT_TRY(sort_slots(mesh, dimension, &slots));
    WEFT_TRY(new_table(device_of(mesh), mesh->cell_vertices->info.shape[0], slots.per_cell, &table));
    WEFT_TRY(LAUNCH(KERNEL_FEM_NAME_ENTITIES, device_of(mesh), slots.count, ARRAY(slots.order),
                    ARRAY(slots.ranks), ARRAY(table)));
    *out = take_array(&table);
    *out_count = slots.entity_count;
    return WEFT_OK;
}

weft_status weft_fem_number_entities(const weft_fem_mesh *mesh, int dimension, weft_array **out_cell_entities,
                                     int32_t *out_count) {
    REQUIRE(out_cell_entities);
    *out_cell_entities = NULL;
    REQUIRE(out_count);
    WEFT_TRY(check_mesh(mesh));
    if (dimension < 1 || dimension >= weft_fem_cell_describe(mesh->cell)->dimension)
        return FAIL(WEFT_INVALID_ARGUMENT, "these cells share no entities of dimension %d", dimension);
    ROUTINE(r, .name = "the entities of a mesh", .device = device_of(mesh), .reads = {mesh->cell_vertices});
    WEFT_TRY(check_vertices(mesh));
    return number_entities(mesh, dimension, out_cell_entities, out_count);
}

// ---- Sides

static weft_status list_boundary(weft_array *keys, weft_array **out) {
    LOCAL_ARRAY(offsets);
    LOCAL_ARRAY(items);
    int32_t count;
    WEFT_TRY(new_indices(keys->info.device, 2, &offsets));
    WEFT_TRY(new_indices(keys->info.device, keys->info.size, &items));
    WEFT_TRY(weft_fem_group(&(weft_fem_groups){offsets, items}, keys, NULL));
    WEFT_TRY(read_index(offsets, 1, &count));
    return weft_array_slice(items, &(weft_slice){0, count, 1}, 1, out);
}

weft_status weft_fem_find_sides(const weft_fem_mesh *mesh, weft_fem_sides *out) {
    REQUIRE(out);
    *out = (weft_fem_sides){.crowded_side = -1};
    WEFT_TRY(check_mesh(mesh));
    weft_device *device = device_of(mesh);
    ROUTINE(r, .name = "the sides of a mesh", .device = device, .reads = {mesh->cell_vertices});
    WEFT_TRY(check_vertices(mesh));
    const weft_fem_cell *cell = weft_fem_cell_describe(mesh->cell);
    LOCAL_SLOTS(slots);
    WEFT_TRY(sort_slots(mesh, cell->dimension - 1, &slots));

    int32_t corner_bits = 0, crowded_side;
    for (int corner = 0; corner < cell->corner_count; corner++)
        corner_bits |= cell->corner_bits[corner] << 3 * corner;
    LOCAL_ARRAY(sides);
    LOCAL_ARRAY(is_inside);
    LOCAL_ARRAY(crowded);
    WEFT_TRY(new_list(weft_type_vector(WEFT_INT32, 4), device, slots.entity_count, &sides));
    WEFT_TRY(new_indices(device, slots.entity_count, &is_inside));
    WEFT_TRY(new_minimum(device, &crowded));
    WEFT_TRY(LAUNCH(KERNEL_FEM_LINK_SIDES, device, slots.count, ARRAY(mesh->cell_vertices),
                    ARRAY(slots.corners), weft_arg_i32(corner_bits), ARRAY(slots.order), ARRAY(slots.ranks),
                    ARRAY(sides), ARRAY(is_inside), ARRAY(crowded)));
    WEFT_TRY(read_index(crowded, 0, &crowded_side));
    WEFT_TRY(list_boundary(is_inside, &out->boundary));
    out->sides = take_array(&sides);
    out->crowded_side = crowded_side == INT32_MAX ? -1 : crowded_side;
    return WEFT_OK;
}

// ---- Nodes

// For each node: its ties, and then its entity among those of `dimension`, or -1 if it is on another.
// `*out_per_entity` is the number of nodes that each such entity has.
static weft_status upload_ties(const weft_fem_mesh *mesh, const weft_fem_basis *basis, int dimension,
                               weft_array **out, int32_t *out_per_entity) {
    const weft_fem_cell *cell = weft_fem_cell_describe(mesh->cell);
    int first = 0;
    while (cell->entities[first].dimension < dimension) first++;
    int32_t(*rows)[WEFT_FEM_MAX_CORNERS + 1] = calloc((size_t)basis->node_count, sizeof *rows);
    if (!rows) return OUT_OF_MEMORY();
    *out_per_entity = 0;
    for (int k = 0; k < basis->node_count; k++) {
        int entity = node_entity(cell, &basis->nodes[k]);
        memcpy(rows[k], basis->nodes[k].ties, sizeof basis->nodes[k].ties);
        rows[k][WEFT_FEM_MAX_CORNERS] = cell->entities[entity].dimension == dimension ? entity - first : -1;
        *out_per_entity += entity == first;
    }
    weft_status status =
        upload_table(device_of(mesh), rows[0], basis->node_count, WEFT_FEM_MAX_CORNERS + 1, out);
    free(rows);
    return status;
}

// Numbers the nodes on the entities of one dimension from `*count` on, and advances that.
static weft_status place_nodes(const weft_fem_mesh *mesh, const weft_fem_basis *basis, int dimension,
                               weft_array *cell_nodes, int32_t *count) {
    LOCAL_ARRAY(ties);
    LOCAL_ARRAY(entities); // none for the cells themselves
    int32_t per_entity, entity_count = (int32_t)cell_nodes->info.shape[0];
    WEFT_TRY(upload_ties(mesh, basis, dimension, &ties, &per_entity));
    if (!per_entity) return WEFT_OK;
    if (dimension == 0) {
        entities = weft_array_retain(mesh->cell_vertices);
        entity_count = mesh->vertex_count;
    } else if (dimension < weft_fem_cell_describe(mesh->cell)->dimension) {
        WEFT_TRY(number_entities(mesh, dimension, &entities, &entity_count));
    }
    int64_t total = *count + (int64_t)entity_count * per_entity;
    if (total >= INT32_MAX) return FAIL(WEFT_INVALID_ARGUMENT, "the space has 2^31 nodes or more");
    WEFT_TRY(LAUNCH(KERNEL_FEM_PLACE_NODES, device_of(mesh), cell_nodes->info.shape[0],
                    ARRAY(mesh->cell_vertices), ARRAY(entities), ARRAY(ties), weft_arg_i32(*count),
                    weft_arg_i32(per_entity), ARRAY(cell_nodes)));
    *count = (int32_t)total;
    return WEFT_OK;
}

static weft_status check_basis(const weft_fem_mesh *mesh, const weft_fem_basis *basis) {
    REQUIRE(basis);
    WEFT_TRY(check_mesh(mesh));
    if (basis->desc.cell != mesh->cell)
        return FAIL(WEFT_MISMATCH, "the basis is for another kind of cell than the mesh");
    if (!basis->can_share_nodes)
        return FAIL(WEFT_INVALID_ARGUMENT, "this basis has no nodes that cells could share");
    if (basis->desc.family == WEFT_FEM_BSPLINE)
        return FAIL(WEFT_UNIMPLEMENTED, "continuous B-splines need a grid or a volume, but found a mesh");
    return WEFT_OK;
}

weft_status weft_fem_number_nodes(const weft_fem_mesh *mesh, const weft_fem_basis *basis,
                                  weft_array **out_cell_nodes, int32_t *out_count) {
    REQUIRE(out_cell_nodes);
    *out_cell_nodes = NULL;
    REQUIRE(out_count);
    WEFT_TRY(check_basis(mesh, basis));
    ROUTINE(r, .name = "the nodes of a mesh", .device = device_of(mesh), .reads = {mesh->cell_vertices});
    WEFT_TRY(check_vertices(mesh));
    LOCAL_ARRAY(cell_nodes);
    WEFT_TRY(new_table(device_of(mesh), mesh->cell_vertices->info.shape[0], basis->node_count, &cell_nodes));
    *out_count = 0;
    for (int dimension = 0; dimension <= weft_fem_cell_describe(mesh->cell)->dimension; dimension++)
        WEFT_TRY(place_nodes(mesh, basis, dimension, cell_nodes, out_count));
    *out_cell_nodes = take_array(&cell_nodes);
    return WEFT_OK;
}

// ---- Signs. The nodes of a basis of vectors are the cell's edges or sides, in their order.

// For each node, 1 if its direction is that of its edge, or out of the cell; and else -1.
static weft_status upload_senses(const weft_fem_mesh *mesh, const weft_fem_basis *basis, weft_array **out) {
    const weft_fem_cell *cell = weft_fem_cell_describe(mesh->cell);
    int32_t senses[MOST_ENTITIES];
    for (int k = 0; k < basis->node_count; k++) {
        const weft_fem_node *node = &basis->nodes[k];
        int start = cell->corner_bits[cell->entities[node_entity(cell, node)].corners[0]];
        double along = 0, centre = cell->is_simplex ? 1.0 / cell->corner_count : 0.5;
        for (int axis = 0; axis < cell->dimension; axis++) {
            double from = basis->desc.family == WEFT_FEM_NEDELEC ? start >> axis & 1 : centre;
            along += node->direction[axis] * (node->coordinates[axis] - from);
        }
        senses[k] = along > 0 ? 1 : -1;
    }
    return upload_table(device_of(mesh), senses, basis->node_count, 1, out);
}

weft_status weft_fem_orient_nodes(const weft_fem_mesh *mesh, const weft_fem_basis *basis,
                                  weft_array **out_cell_signs) {
    REQUIRE(out_cell_signs);
    *out_cell_signs = NULL;
    WEFT_TRY(check_basis(mesh, basis));
    if (basis->component_count == 1) return FAIL(WEFT_INVALID_ARGUMENT, "expected a basis of vectors");
    weft_device *device = device_of(mesh);
    ROUTINE(r, .name = "the signs of nodes", .device = device, .reads = {mesh->cell_vertices});
    WEFT_TRY(check_vertices(mesh));
    bool is_flux = basis->desc.family == WEFT_FEM_RAVIART_THOMAS;
    LOCAL_SLOTS(slots);
    LOCAL_ARRAY(senses);
    LOCAL_ARRAY(signs);
    WEFT_TRY(sort_slots(mesh, is_flux ? basis->component_count - 1 : 1, &slots));
    WEFT_TRY(upload_senses(mesh, basis, &senses));
    WEFT_TRY(new_table(device, mesh->cell_vertices->info.shape[0], basis->node_count, &signs));
    WEFT_TRY(LAUNCH(KERNEL_FEM_ORIENT_NODES, device, slots.count, ARRAY(mesh->cell_vertices),
                    ARRAY(slots.corners), ARRAY(slots.order), ARRAY(slots.ranks), ARRAY(senses),
                    weft_arg_bool(is_flux), ARRAY(signs)));
    *out_cell_signs = take_array(&signs);
    return WEFT_OK;
}
