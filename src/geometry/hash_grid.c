// The HashGrid that kernels reach by id. compiler/library/hash_grid.weft has its queries.
#include "geometry/cells.h"
#include "runtime/objects/object.h"

// The object goes on naming the arrays of the last build when a reserve replaces those of the cells.
struct weft_hash_grid {
    object object;
    cells cells;
};

static void destroy(object *o) {
    cells_dispose(&((weft_hash_grid *)o)->cells);
    free(o);
}

static const object_kind kind = {"HashGrid", destroy};

static weft_status publish(weft_hash_grid *grid) {
    cells *c = &grid->cells;
    return object_update(
        &grid->object,
        &(object_contents){{c->header, c->starts, c->ids, c->groups}, 4, c->dims, sizeof c->dims});
}

weft_status weft_hash_grid_create(const weft_hash_grid_desc *desc, weft_hash_grid **out) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(out);
    *out = NULL;
    REQUIRE(desc);
    weft_device *device = desc->device;
    if (!device) WEFT_TRY(weft_device_get(NULL, &device));
    const weft_type *type = desc->type ? desc->type : weft_type_scalar(WEFT_FLOAT32);
    weft_hash_grid *grid = calloc(1, sizeof *grid);
    if (!grid) return OUT_OF_MEMORY();
    weft_status status = object_init(&grid->object, &kind, type->name, device);
    if (status == WEFT_OK)
        status = cells_init(&grid->cells, device, desc->dims,
                            type->kind == WEFT_TYPE_SCALAR ? type->scalar : WEFT_BOOL);
    if (status == WEFT_OK) status = publish(grid);
    if (status != WEFT_OK) weft_hash_grid_release(grid);
    *out = status == WEFT_OK ? grid : NULL;
    return status;
}

void weft_hash_grid_release(weft_hash_grid *grid) { object_release((object *)grid); }

uint64_t weft_hash_grid_id(const weft_hash_grid *grid) { return grid ? grid->object.id : 0; }

weft_status weft_hash_grid_build(weft_hash_grid *grid, weft_array *points, double cell_size,
                                 weft_array *groups) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(grid);
    REQUIRE(points);
    WEFT_TRY(cells_build(&grid->cells, points, cell_size, groups));
    return publish(grid);
}

weft_status weft_hash_grid_reserve(weft_hash_grid *grid, int64_t point_count, bool with_groups) {
    IN_STANDARD_FLOAT_MODE;
    REQUIRE(grid);
    return cells_reserve(&grid->cells, point_count, with_groups);
}
