// Surface nets (Gibson, 1998), with a point for each sheet of a cell as in Nielson's "Dual Marching Cubes"
// (2004).
#include "geometry/levels/levels.h"
#include "geometry/levels/nets_device.h"

static weft_status connect_cells(extraction *e, const weft_marching_desc *desc, weft_topology topology) {
    ROUTINE(r, .name = e->name, .device = e->device, .reads = {desc->field});
    nets_arguments a = {.indices_per_quad = topology == WEFT_TOPOLOGY_QUADS ? 4 : 6,
                        .cube = tables_of_cube()->shape,
                        .sheets = tables_of_cube()->sheets};
    WEFT_TRY(classify_nodes(&r, desc, &a.grid));
    int64_t words = a.grid.word_count;
    WEFT_TRY(routine_scratch(&r, sizeof *a.occupied * (size_t)words, &a.occupied));
    WEFT_TRY(make_counts(&r, words, &a.counts));
    WEFT_TRY(RUN_STEP(&r, nets_count, &a, words));
    surface_counts total;
    WEFT_TRY(sum_counts(&r, a.counts, words, &total));
    WEFT_TRY(make_topology(&r, e, total, sizeof *a.points / sizeof(int), a.indices_per_quad));
    a.points = e->places->info.data;
    a.indices = e->surface.indices->info.data;
    WEFT_TRY(RUN_STEP(&r, nets_write_points, &a, words));
    return RUN_STEP(&r, nets_write_quads, &a, words);
}

weft_status weft_surface_nets(const weft_marching_desc *desc, weft_topology topology, weft_surface *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = (weft_surface){0};
    REQUIRE(desc);
    REQUIRE(desc->field);
    const weft_array_info *field = &desc->field->info;
    EXTRACTION(e, "surface nets", field->device);
    if (topology != WEFT_TOPOLOGY_TRIANGLES && topology != WEFT_TOPOLOGY_QUADS)
        return FAIL(WEFT_INVALID_ARGUMENT, "%s: there is no topology %u", e.name, topology);
    if (field->ndim == 3) WEFT_TRY(check_node_counts(e.name, field->shape));
    WEFT_TRY(check_dense(e.name, desc));
    WEFT_TRY(connect_cells(&e, desc, topology));
    return place_dense_points(&e, KERNEL_NET_POINTS, desc, out);
}
