// Marching cubes on a dense field.
#include "geometry/levels/levels.h"
#include "geometry/levels/marching_device.h"

static weft_status connect_edges(extraction *e, const weft_marching_desc *desc) {
    ROUTINE(r, .name = e->name, .device = e->device, .reads = {desc->field});
    marching_arguments a = {.cube = tables_of_cube()->shape, .triangles = tables_of_cube()->triangles};
    WEFT_TRY(classify_nodes(&r, desc, &a.grid));
    int64_t words = a.grid.word_count;
    WEFT_TRY(routine_scratch(&r, sizeof *a.crossed * (size_t)words, &a.crossed));
    WEFT_TRY(make_counts(&r, words, &a.counts));
    WEFT_TRY(RUN_STEP(&r, marching_count, &a, words));
    surface_counts total;
    WEFT_TRY(sum_counts(&r, a.counts, words, &total));
    WEFT_TRY(make_topology(&r, e, total, 4, 3));
    a.edges = e->places->info.data;
    a.indices = e->surface.indices->info.data;
    return total.points ? RUN_STEP(&r, marching_write, &a, words) : WEFT_OK;
}

weft_status weft_marching_cubes(const weft_marching_desc *desc, weft_surface *out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = (weft_surface){0};
    REQUIRE(desc);
    REQUIRE(desc->field);
    EXTRACTION(e, "marching cubes", desc->field->info.device);
    WEFT_TRY(check_dense(e.name, desc));
    WEFT_TRY(connect_edges(&e, desc));
    return place_dense_points(&e, KERNEL_LEVEL_POINTS, desc, out);
}
