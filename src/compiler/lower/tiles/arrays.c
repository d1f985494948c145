// Loads, stores and atomic additions between tiles and arrays. What lies outside the array reads as zero, and
// is not written.
#include "compiler/lower/tiles/operations.h"

typedef enum transfer_kind { TRANSFER_LOAD, TRANSFER_STORE, TRANSFER_ADD } transfer_kind;

typedef struct transfer {
    transfer_kind kind;
    const value *array, *tile, *offset;
    const value *indices, *axis; // optional: the positions along one axis
    bool is_unchecked;           // the caller has promised that it lies inside
} transfer;

static int check_indices(const lowering *l, const transfer *t) {
    int axis = axis_argument(l, t->axis, t->tile->type->ndim);
    const weft_type *given = t->indices->type;
    if (given->ndim != 1 || given->tile_shape[0] != t->tile->type->tile_shape[axis] ||
        given->tile_element->kind != WEFT_TYPE_SCALAR || !scalar_is_int(given->tile_element->scalar)) {
        lower_fail(l, WEFT_VALUE_ERROR,
                   "expected a tile of %d integers as the indices along axis %d, but found %s",
                   t->tile->type->tile_shape[axis], axis, given->name);
    }
    return axis;
}

// Whether `index`, as it has wrapped around, is from 0 up to the extent.
static ir_node *is_within(ir_builder *b, ir_node *index, ir_node *extent) {
    bool is_wide = index->type == WEFT_INT64;
    weft_scalar word = is_wide ? WEFT_UINT64 : WEFT_UINT32;
    if (!is_wide) extent = ir_binary(b, IR_MIN, extent, ir_int(b, WEFT_INT64, (int64_t)INT32_MAX + 1));
    return ir_binary(b, IR_LT, ir_cast(b, word, index), ir_cast(b, word, extent));
}

static place find_in_array(lowering *l, const transfer *t, ir_node *const *offsets, ir_node *const *at,
                           ir_node **out_is_inside) {
    ir_builder *b = l->b;
    int indexed_axis = t->indices ? check_indices(l, t) : -1;
    ir_node *address = t->array->parts[ARRAY_ADDRESS], *is_inside = ir_bool(b, true);
    for (int d = 0; d < t->array->type->ndim; d++) {
        ir_node *position = d == indexed_axis ? tile_get(l, t->indices, &at[d])->parts[0] : at[d];
        weft_scalar type = scalar_bytes(offsets[d]->type) == 8 || scalar_bytes(position->type) == 8
                               ? WEFT_INT64
                               : WEFT_INT32;
        ir_node *index = ir_binary(b, IR_ADD, ir_cast(b, type, offsets[d]), ir_cast(b, type, position));
        ir_node *extent = t->array->parts[array_extent_leaf(d)], *fits = is_within(b, index, extent);
        if (t->is_unchecked && l->unit->debug) {
            ir_fail_if(
                b, ir_unary(b, IR_NOT, fits), WEFT_OUT_OF_RANGE,
                arena_format(
                    l->arena,
                    "with bounds_check=False, index %%d is out of range for dimension %d of extent %%d", d),
                (ir_node *[]){index, extent}, 2);
        }
        if (!t->is_unchecked) is_inside = ir_binary(b, IR_AND, is_inside, fits);
        address = ir_index(b, address, index, extent, t->array->parts[array_stride_leaf(d)], false);
    }
    *out_is_inside = is_inside;
    return place_in_memory(t->array->type->element, address, t->array->parts[ARRAY_GRAD_DELTA]);
}

// Returns the tile that it has read, if any.
static const value *run_transfer(lowering *l, transfer t) {
    const weft_type *array = t.array->type, *element = array->element;
    if (array->ndim != t.tile->type->ndim || element != element_of(t.tile)) {
        lower_fail(
            l, array->ndim == t.tile->type->ndim ? WEFT_TYPE_ERROR : WEFT_VALUE_ERROR,
            "expected a tile with the dtype and the number of dimensions of the array, but found %s and %s",
            t.tile->type->name, array->name);
    }
    ir_node *offsets[WEFT_MAX_DIMS], *is_inside;
    offset_argument(l, t.offset, array->ndim, false, offsets);
    ir_shape shape = shape_of(t.tile);
    bool is_of_lanes = t.tile->tile->is_of_lanes;
    const value *result = NULL;
    if (t.kind == TRANSFER_LOAD)
        result = t.tile;
    else if (t.kind != TRANSFER_STORE)
        result = is_of_lanes ? tile_filled(l, &shape, value_zero(l, element)) : tile_new(l, element, &shape);
    each e = each_begin(l, &shape, is_of_lanes ? FLAG_OWN_LANES : 0);
    const value *given = t.kind == TRANSFER_LOAD ? NULL : tile_get(l, t.tile, e.at);
    place p = find_in_array(l, &t, offsets, e.at, &is_inside);
    ir_block *inside = ir_open(l->b, false);
    if (t.kind == TRANSFER_STORE)
        place_write(l, &p, given);
    else
        value_flatten(l, given ? add_atomically(l, &p, given) : place_read(l, &p), &inside->yields);
    ir_node **found = ir_close_when(l->b, is_inside);
    if (result) tile_set(l, result, e.at, value_rebuild(l, value_new(l, element), &found));
    each_end(l, &e, IR_ADD);
    return result ? result : value_none(l);
}

static const value *tile_to_load(lowering *l, const value *array, const value *shape, const value *storage) {
    ir_shape extents = shape_argument(l, shape);
    return with_storage(l, tile_new(l, array->type->element, &extents), storage);
}

static bool is_unchecked(const lowering *l, const value *bounds_check, const value *aligned) {
    flag_argument(l, aligned, "aligned", false);
    return !flag_argument(l, bounds_check, "bounds_check", true);
}

const value *lower_tile_load(lowering *l, const value *const *args) {
    const value *tile = tile_to_load(l, args[0], args[1], args[3]);
    return run_transfer(l, (transfer){TRANSFER_LOAD, args[0], tile, args[2],
                                      .is_unchecked = is_unchecked(l, args[4], args[5])});
}

const value *lower_tile_store(lowering *l, const value *const *args) {
    return run_transfer(l, (transfer){TRANSFER_STORE, args[0], args[1], args[2],
                                      .is_unchecked = is_unchecked(l, args[3], args[4])});
}

const value *lower_tile_atomic_add(lowering *l, const value *const *args) {
    return run_transfer(l, (transfer){TRANSFER_ADD, args[0], args[1], args[2],
                                      .is_unchecked = is_unchecked(l, args[3], NULL)});
}

const value *lower_tile_load_indexed(lowering *l, const value *const *args) {
    return run_transfer(l, (transfer){TRANSFER_LOAD, args[0], tile_to_load(l, args[0], args[2], args[5]),
                                      args[3], args[1], args[4]});
}

const value *lower_tile_store_indexed(lowering *l, const value *const *args) {
    return run_transfer(l, (transfer){TRANSFER_STORE, args[0], args[2], args[3], args[1], args[4]});
}

const value *lower_tile_atomic_add_indexed(lowering *l, const value *const *args) {
    return run_transfer(l, (transfer){TRANSFER_ADD, args[0], args[2], args[3], args[1], args[4]});
}
