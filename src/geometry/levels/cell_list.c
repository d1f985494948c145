// Marching cubes on a list of cells, which the caller gives or an octree finds.
#include "geometry/levels/cell_list_device.h"
#include "geometry/levels/levels.h"

#include <inttypes.h>

static const char NAME[] = "sparse marching cubes";

// What lasts from the numbering of the nodes until their values are there.
typedef struct cell_list {
    cell_list_arguments arguments;
    weft_array *given, *keys, *order, *states, *nodes;
    weft_array *sources, *positions; // one of them, for each node
    int node_count;
} cell_list;

static void release_cell_list(cell_list *list) {
    weft_array *arrays[] = {list->given, list->keys,    list->order,    list->states,
                            list->nodes, list->sources, list->positions};
    for (size_t i = 0; i < COUNT_OF(arrays); i++) weft_array_release(arrays[i]);
}
#define CELL_LIST(name) __attribute__((cleanup(release_cell_list))) cell_list name = {0}

// ---- Nodes

static cell_contact contact_with(const cube_shape *cube, const int shift[3]) {
    cell_contact contact = {0};
    for (int c = 0; c < CORNERS; c++) {
        for (int there = 0; there < CORNERS; there++) {
            bool is_same = true;
            for (int d = 0; d < 3; d++)
                is_same &= cube->corner_offsets[c][d] == cube->corner_offsets[there][d] + shift[d];
            if (!is_same) continue;
            contact.corners |= 1 << c;
            contact.corners_there[c] = (unsigned char)there;
        }
    }
    for (int e = 0; e < EDGES; e++) {
        const unsigned char *ends = cube->edge_corners[e];
        contact.edges |= (contact.corners >> ends[0] & contact.corners >> ends[1] & 1) << e;
    }
    return contact;
}

static void set_tables(cell_list_arguments *a) {
    a->cube = tables_of_cube()->shape;
    a->triangles = tables_of_cube()->triangles;
    for (int row = 0; row < EARLIER_ROWS; row++) {
        for (int n = 0; n < 3; n++)
            a->contacts[row][n] = contact_with(&a->cube, (int[]){row / 3 - 1, row % 3 - 1, n - 1});
    }
}

static weft_status lay_out_keys(cell_list *list, long long *out_key_count) {
    cell_list_arguments *a = &list->arguments;
    level_box box = {{0}, {0}};
    if (a->cell_count) WEFT_TRY(bound_vectors(NAME, list->given, &box));
    *out_key_count = 1;
    for (int d = 2; d >= 0; d--) {
        a->grid_start[d] = (long long)box.lower[d] - 1;
        a->key_strides[d] = *out_key_count;
        if (__builtin_mul_overflow(*out_key_count, (long long)(box.upper[d] - box.lower[d]) + 3,
                                   out_key_count))
            return FAIL(WEFT_INVALID_ARGUMENT,
                        "%s: the cells span %.0f by %.0f by %.0f, but their box must have under 2^63", NAME,
                        box.upper[0] - box.lower[0] + 1, box.upper[1] - box.lower[1] + 1,
                        box.upper[2] - box.lower[2] + 1);
    }
    return WEFT_OK;
}

// `out_data` is the address of a pointer.
static weft_status make_column(routine *r, const char *type, int64_t count, weft_array **out,
                               void *out_data) {
    WEFT_TRY(make_list(r, weft_type_named(type), count, out));
    memcpy(out_data, &(*out)->info.data, sizeof(void *));
    return WEFT_OK;
}

static weft_status sort_cells(cell_list *list) {
    cell_list_arguments *a = &list->arguments;
    long long key_count;
    WEFT_TRY(lay_out_keys(list, &key_count));
    ROUTINE(r, .name = NAME, .device = list->given->info.device, .reads = {list->given});
    WEFT_TRY(make_column(&r, "int64", a->cell_count, &list->keys, &a->keys));
    WEFT_TRY(make_column(&r, "int32", a->cell_count, &list->order, &a->order));
    WEFT_TRY(RUN_STEP(&r, cell_list_make_key, a, a->cell_count));
    return routine_sort(&r, &(sort_step){WEFT_UINT64, a->keys, a->order, a->cell_count,
                                         bits_to_hold((uint64_t)key_count), .numbers_values = true});
}

// Gives each node its position, or else the index of its value among those of the cells' corners.
static weft_status number_nodes(cell_list *list, bool wants_positions) {
    enum { CPU_RUN_LENGTH = 256 };
    cell_list_arguments *a = &list->arguments;
    a->given = list->given->info.data;
    a->cell_count = (int)list->given->info.size;
    set_tables(a);
    WEFT_TRY(sort_cells(list));

    ROUTINE(r, .name = NAME, .device = list->given->info.device,
            .reads = {list->given, list->keys, list->order});
    int64_t count = a->cell_count;
    a->run_length = routine_is_on_gpu(&r) ? 1 : CPU_RUN_LENGTH;
    WEFT_TRY(make_column(&r, "uint32", count, &list->states, &a->states));
    WEFT_TRY(make_column(&r, "int32", CORNERS * count, &list->nodes, &a->nodes));
    WEFT_TRY(routine_scratch(&r, sizeof(int) * (size_t)(count + 1), &a->first_nodes));
    WEFT_TRY(routine_zero(&r, a->first_nodes, sizeof(int)));
    WEFT_TRY(RUN_STEP_ON_RUNS(&r, cell_list_find_owners, a, count, a->run_length));
    WEFT_TRY(routine_scan_int32(&r, a->first_nodes, a->first_nodes, count + 1, true));
    WEFT_TRY(read_bytes(r.device, a->first_nodes + count, sizeof(int), &list->node_count));
    if (wants_positions)
        WEFT_TRY(make_column(&r, "vec3f", list->node_count, &list->positions, &a->positions));
    else
        WEFT_TRY(make_column(&r, "int32", list->node_count, &list->sources, &a->sources));
    return RUN_STEP(&r, cell_list_number_nodes, a, count);
}

// ---- Triangles

static weft_status connect_edges(extraction *e, cell_list *list, weft_array *values) {
    cell_list_arguments *a = &list->arguments;
    ROUTINE(r, .name = NAME, .device = e->device, .reads = {values, list->given});
    weft_array *used[] = {list->keys, list->order, list->states, list->nodes, list->sources};
    for (size_t i = 0; i < COUNT_OF(used); i++) WEFT_TRY(routine_use(&r, used[i]));
    a->values = values->info.data;
    WEFT_TRY(make_counts(&r, a->cell_count, &a->counts));
    WEFT_TRY(RUN_STEP(&r, cell_list_count, a, a->cell_count));
    surface_counts total;
    WEFT_TRY(sum_counts(&r, a->counts, a->cell_count, &total));
    WEFT_TRY(make_topology(&r, e, total, sizeof *a->points / sizeof(int), 3));
    if (!total.points) return WEFT_OK;
    a->points = e->places->info.data;
    a->indices = e->surface.indices->info.data;
    WEFT_TRY(routine_scratch(&r, 3 * sizeof(int) * (size_t)list->node_count, &a->edge_points));
    WEFT_TRY(RUN_STEP(&r, cell_list_write_points, a, a->cell_count));
    return RUN_STEP(&r, cell_list_write_triangles, a, a->cell_count);
}

static weft_status extract(cell_list *list, weft_array *values, weft_surface *out) {
    const cell_list_arguments *a = &list->arguments;
    const weft_type *vec3d = weft_type_vector(WEFT_FLOAT64, 3);
    EXTRACTION(e, NAME, values->info.device);
    WEFT_TRY(connect_edges(&e, list, values));
    return place_points(&e, KERNEL_CELL_POINTS, values, a->threshold, weft_arg_value(vec3d, a->origin),
                        weft_arg_value(vec3d, a->spacing), out);
}

// ---- From given cells

static weft_status check_cells(const weft_cells_desc *desc) {
    const weft_array_info *cells = &desc->cells->info, *values = &desc->corner_values->info;
    bool has_rows = cells->type == weft_type_scalar(WEFT_INT32) && cells->ndim == 2 && cells->shape[1] == 3;
    if (!has_rows && (cells->type != weft_type_vector(WEFT_INT32, 3) || cells->ndim != 1))
        return FAIL(WEFT_MISMATCH,
                    "%s: expected cells of vec3i with shape (n) or int32 with shape (n, 3), but found %s "
                    "with shape %s",
                    NAME, cells->type->name, describe_shape(cells->ndim, cells->shape).chars);
    int64_t count = cells->shape[0];
    WEFT_TRY(check_cell_count(NAME, count));
    bool has_shape = values->size == CORNERS * count && (values->ndim == 1 || values->shape[0] == count);
    if (values->type != weft_type_scalar(WEFT_FLOAT32) || !has_shape)
        return FAIL(WEFT_MISMATCH,
                    "%s: expected corner values of float32 with shape (%" PRId64 ", 8) or (%" PRId64
                    "), but found %s with shape %s",
                    NAME, count, CORNERS * count, values->type->name,
                    describe_shape(values->ndim, values->shape).chars);
    if (values->device != cells->device)
        return FAIL(WEFT_MISMATCH, "%s: the cells are on %s, but their corner values are on %s", NAME,
                    cells->device->info.alias, values->device->info.alias);
    WEFT_TRY(check_lattice(NAME, desc->origin, desc->cell_width));
    return check_extraction(NAME, cells->device, desc->threshold);
}

static weft_status view_as_cells(weft_array *given, weft_array **out) {
    HELD_ARRAY(indices);
    HELD_ARRAY(rows);
    WEFT_TRY(flatten_scalars(given, &indices));
    WEFT_TRY(weft_array_reshape(indices, 2, (int64_t[]){given->info.shape[0], 3}, &rows));
    return weft_array_view(rows, weft_type_vector(WEFT_INT32, 3), out);
}

weft_status weft_marching_cubes_from_cells(const weft_cells_desc *desc, weft_surface *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = (weft_surface){0};
    REQUIRE(desc);
    REQUIRE(desc->cells);
    REQUIRE(desc->corner_values);
    WEFT_TRY(check_cells(desc));
    CELL_LIST(list);
    HELD_ARRAY(values);
    list.arguments.threshold = desc->threshold;
    for (int d = 0; d < 3; d++) {
        list.arguments.origin[d] = desc->origin[d];
        list.arguments.spacing[d] = desc->cell_width;
    }
    WEFT_TRY(view_as_cells(desc->cells, &list.given));
    WEFT_TRY(flatten_scalars(desc->corner_values, &values));
    WEFT_TRY(number_nodes(&list, false));
    return extract(&list, values, out);
}

// ---- From a function

static weft_status lay_out_search(const weft_sparse_marching_desc *desc, octree_search *s) {
    WEFT_TRY(begin_search(NAME, &desc->field, s));
    WEFT_TRY(check_node_counts(NAME, desc->shape));
    WEFT_TRY(check_corners(NAME, desc->lower, desc->upper));
    for (int d = 0; d < 3; d++) {
        if (desc->shape[d] - 1 > 1 << WEFT_OCTREE_MAX_DEPTH)
            return FAIL(WEFT_INVALID_ARGUMENT,
                        "%s: expected at most 2^%d + 1 nodes on each axis, but found %s", NAME,
                        WEFT_OCTREE_MAX_DEPTH, describe_shape(3, desc->shape).chars);
        s->cell_counts[d] = (int)(desc->shape[d] - 1);
    }
    lay_out_grid(desc->shape, desc->lower, desc->upper, s->origin, s->spacing);
    return WEFT_OK;
}

weft_status weft_sparse_marching_cubes(const weft_sparse_marching_desc *desc, weft_surface *out,
                                       weft_sparse_stats *out_stats) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = (weft_surface){0};
    REQUIRE(desc);
    octree_search s;
    WEFT_TRY(lay_out_search(desc, &s));
    CELL_LIST(list);
    HELD_ARRAY(values);
    list.arguments.threshold = desc->field.threshold;
    memcpy(list.arguments.origin, s.origin, sizeof s.origin);
    memcpy(list.arguments.spacing, s.spacing, sizeof s.spacing);
    WEFT_TRY(search_octree(&s, &list.given));
    WEFT_TRY(number_nodes(&list, true));
    if (list.node_count)
        WEFT_TRY(evaluate_field(&s, list.positions, &values));
    else
        WEFT_TRY(weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_FLOAT32), s.device}, &values));
    s.stats.unique_corners = list.node_count;
    if (out_stats) *out_stats = s.stats;
    return extract(&list, values, out);
}
