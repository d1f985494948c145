// Views of tiles, subscripts, and the builtins that reach single elements.
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/tiles/operations.h"

// A view under construction.
typedef struct view {
    const value *of;
    ir_node *first;
    ir_shape shape;
    int32_t strides[WEFT_MAX_DIMS];
} view;

static view view_of(const lowering *l, const value *tile) { return (view){tile, tile_first(l, tile)}; }

static void add_axis(view *v, int32_t extent, int32_t stride) {
    v->strides[v->shape.ndim] = stride;
    v->shape.extents[v->shape.ndim++] = extent;
}

static void move_along(const lowering *l, view *v, int axis, ir_node *distance) {
    ir_node *stride = ir_int(l->b, WEFT_INT32, v->of->tile->strides[axis]);
    v->first = ir_binary(l->b, IR_ADD, v->first,
                         ir_binary(l->b, IR_MUL, ir_cast(l->b, WEFT_INT32, distance), stride));
}

static bool is_dense(const ir_shape *shape, const int32_t *strides) {
    for (int d = shape->ndim - 1, stride = 1; d >= 0; stride *= shape->extents[d--]) {
        if (shape->extents[d] > 1 && strides[d] != stride) return false;
    }
    return true;
}

static const value *finish(const lowering *l, const view *v) {
    ir_shape whole = shape_of(v->of);
    tile_window window = {v->of->tile->root, .is_view = true, .is_shared = true};
    memcpy(window.strides, v->strides, sizeof v->strides);
    bool keeps_order = shape_size(&v->shape) == shape_size(&whole) && is_dense(&v->shape, v->strides);
    window.is_whole = v->of->tile->is_whole && keeps_order && ir_is_int(v->first, 0);
    window.is_of_lanes = v->of->tile->is_of_lanes && window.is_whole;
    return tile_with(l, tile_type(l, element_of(v->of), &v->shape), v->first, window);
}

static const char *describe_axis(const lowering *l, const value *tile, int axis) {
    return arena_format(l->arena, "axis %d of %s", axis, tile->type->name);
}

// An index that counts from the start. The library's own always do.
static ir_node *position_along(const lowering *l, const value *tile, int axis, const subscript *s) {
    int extent = tile->type->tile_shape[axis];
    int64_t constant;
    if (value_constant_int(s->index, &constant))
        return ir_int(l->b, WEFT_INT32,
                      constant_position(l, s, constant, extent, describe_axis(l, tile, axis)));
    ir_node *index = s->index->parts[0], *end = ir_int(l->b, WEFT_INT64, extent);
    if (l->function->is_builtin) return ir_cast(l->b, WEFT_INT32, index);
    if (l->unit->debug) check_index(l, index, end, describe_axis(l, tile, axis), (ir_node *[1]){0}, 1);
    return ir_binary(l->b, IR_WRAP, ir_cast(l->b, WEFT_INT32, index), ir_int(l->b, WEFT_INT32, extent));
}

// ---- Subscripts

// A copy of the rows, or the like along `axis`, that a tile of indices picks.
static const value *gather(lowering *l, const value *tile, int axis, const value *indices) {
    if (indices->type->ndim != 1 || element_of(indices)->kind != WEFT_TYPE_SCALAR ||
        !scalar_is_int(element_of(indices)->scalar))
        lower_fail(l, WEFT_TYPE_ERROR,
                   "expected a tile of integers with one dimension as an index, but found %s",
                   indices->type->name);
    ir_shape shape = shape_of(tile);
    shape.extents[axis] = indices->type->tile_shape[0];
    const value *picked = tile_new(l, element_of(tile), &shape);
    each e = each_begin(l, &shape, 0);
    ir_node *at[WEFT_MAX_DIMS];
    memcpy(at, e.at, sizeof at);
    at[axis] = position_along(l, tile, axis, &(subscript){tile_get(l, indices, &e.at[axis])});
    tile_set(l, picked, e.at, tile_get(l, tile, at));
    each_end(l, &e, IR_ADD);
    return picked;
}

static void add_slice(const lowering *l, view *v, int axis, const subscript *s) {
    slice_nodes slice = resolve_slice(l, s, ir_int(l->b, WEFT_INT64, v->of->type->tile_shape[axis]));
    if (!ir_is_const(slice.start) || !ir_is_const(slice.count) || !ir_is_const(slice.step))
        lower_fail(l, WEFT_VALUE_ERROR,
                   "expected constant bounds in a slice of a tile; wp.tile_view takes offsets that vary");
    if (!slice.count->bits)
        lower_fail(l, WEFT_VALUE_ERROR, "expected a slice with elements along %s",
                   describe_axis(l, v->of, axis));
    move_along(l, v, axis, slice.start);
    add_axis(v, (int32_t)slice.count->bits,
             (slice.count->bits > 1 ? (int32_t)slice.step->bits : 1) * v->of->tile->strides[axis]);
}

place index_tile(lowering *l, const value *tile, const subscript *subscripts, int count) {
    view v = view_of(l, tile);
    const value *indices = NULL;
    int ndim = tile->type->ndim, gathered_axis = 0;
    for (int d = 0; d < ndim; d++) {
        const subscript *s = d < count ? &subscripts[d] : &(subscript){0};
        if (s->index && s->index->tile) {
            if (indices)
                lower_fail(l, WEFT_VALUE_ERROR, "expected at most one tile among the indices of a tile");
            indices = s->index;
            gathered_axis = v.shape.ndim;
        }
        if (s->index && !s->index->tile)
            move_along(l, &v, d, position_along(l, tile, d, s));
        else
            add_slice(l, &v, d, s);
    }
    if (count > ndim && (v.shape.ndim || !type_is_composite(element_of(tile))))
        lower_fail(l, WEFT_INDEX_ERROR, "expected at most %d indices for %s, but found %d", ndim,
                   tile->type->name, count);
    if (v.shape.ndim)
        return place_of(indices ? gather(l, finish(l, &v), gathered_axis, indices) : finish(l, &v));
    add_axis(&v, 1, 1);
    place p = tile_element_at(l, finish(l, &v), (ir_node *[]){ir_int(l->b, WEFT_INT32, 0)});
    if (count > ndim) index_composite(l, &p, subscripts + ndim, count - ndim);
    return p;
}

const value *lower_tile_slice_indexed(lowering *l, const value *const *args) {
    const value *indices = as_tuple(l, args[1]);
    return indices->count == 1 && indices->items[0]->tile ? gather(l, args[0], 0, indices->items[0]) : NULL;
}

// Binds (a, i, j, ..., `others`), and returns how many indices there are; or 0.
static int bind_indices(const lowering *l, const call *c, const char *others, int other_count,
                        const value **out) {
    static const char names[] = ",i,j,k,l,m,n";
    int count = c->arguments.count - 1 - other_count;
    if (count < 1 || count > WEFT_MAX_DIMS + 2 ||
        !call_bind(c, arena_format(l->arena, "a%.*s%s", 2 * count, names, others), out))
        return 0;
    return out[0]->tile && count >= out[0]->type->ndim ? count : 0;
}

static place element_named_by(lowering *l, const value *const *args, int count) {
    subscript subscripts[WEFT_MAX_DIMS + 2];
    for (int i = 0; i < count; i++) subscripts[i] = (subscript){expect_index(l, args[1 + i])};
    return index_tile(l, args[0], subscripts, count);
}

const value *lower_tile_extract(lowering *l, call *c) {
    const value *args[WEFT_MAX_DIMS + 3];
    int count = bind_indices(l, c, "", 0, args);
    if (!count) return NULL;
    place p = element_named_by(l, args, count);
    return place_read(l, &p);
}

const value *lower_tile_scatter(lowering *l, call *c) {
    const value *args[WEFT_MAX_DIMS + 5];
    bool adds = same_text(c->name, "tile_scatter_add");
    const value *first = c->arguments.count ? c->arguments.items[0].value : NULL;
    if (adds && !call_take(c, "atomic") && first && first->tile &&
        c->arguments.count == first->type->ndim + 4)
        c->arguments.count--;
    int count = bind_indices(l, c, ",value,has_value", 2, args);
    if (!count || count != args[0]->type->ndim) return NULL;
    const value *given = value_expect(l, args[1 + count], element_of(args[0]), "the value of a scatter");
    ir_node *has_value = value_truth(l, args[2 + count]);
    bool may_skip_trip = l->may_skip_trip;
    each e = each_lane_begin(l);
    ir_open(l->b, false);
    l->may_skip_trip = true; // so a constant index may be out of range
    place p = element_named_by(l, args, count);
    l->may_skip_trip = may_skip_trip;
    if (adds)
        add_atomically(l, &p, given);
    else
        place_write(l, &p, given);
    ir_close_when(l->b, has_value);
    each_end(l, &e, IR_ADD);
    return value_none(l);
}

// ---- Builtins that make views

static void check_window(const lowering *l, const value *tile, int axis, ir_node *offset, int32_t length) {
    ir_builder *b = l->b;
    int64_t last = tile->type->tile_shape[axis] - length;
    ir_node *is_outside = ir_binary(b, IR_LT, ir_int(b, WEFT_UINT64, last), ir_cast(b, WEFT_UINT64, offset));
    const char *message =
        arena_format(l->arena, "%d elements from %%d on do not fit %s", length, describe_axis(l, tile, axis));
    if (last < 0 || (ir_is_int(is_outside, 1) && !l->may_skip_trip && !l->is_ruled_out)) {
        lower_fail(l, WEFT_VALUE_ERROR, "expected a part of %s, but found %d elements%s",
                   describe_axis(l, tile, axis), length,
                   ir_is_const(offset) ? arena_format(l->arena, " from %lld on", (long long)offset->integer)
                                       : "");
    }
    if (l->unit->debug && !l->function->is_builtin)
        ir_fail_if(b, is_outside, WEFT_OUT_OF_RANGE, message, &offset, 1);
}

const value *tile_window_at(lowering *l, const value *tile, const value *offset, const ir_shape *shape) {
    if (shape->ndim != tile->type->ndim)
        lower_fail(l, WEFT_VALUE_ERROR, "expected a shape of %d extents for a part of %s, but found %d",
                   tile->type->ndim, tile->type->name, shape->ndim);
    ir_node *offsets[WEFT_MAX_DIMS];
    offset_argument(l, offset, shape->ndim, true, offsets);
    view v = view_of(l, tile);
    for (int d = 0; d < shape->ndim; d++) {
        check_window(l, tile, d, offsets[d], shape->extents[d]);
        move_along(l, &v, d, offsets[d]);
        add_axis(&v, shape->extents[d], tile->tile->strides[d]);
    }
    return finish(l, &v);
}

const value *lower_tile_view(lowering *l, const value *const *args) {
    if (args[2]) {
        ir_shape shape = shape_argument(l, args[2]);
        return tile_window_at(l, args[0], args[1], &shape);
    }
    const value *offset = as_tuple(l, args[1]);
    int ndim = args[0]->type->ndim, dropped = 0;
    for (int i = 0; i < offset->count; i++) dropped += offset->items[i]->kind != VALUE_SLICE;
    if (offset->count > ndim || dropped == ndim)
        lower_fail(l, WEFT_VALUE_ERROR,
                   "expected a shape, or offsets that leave one of the %d axes of the tile", ndim);
    subscript subscripts[WEFT_MAX_DIMS];
    for (int i = 0; i < offset->count; i++) subscripts[i] = subscript_of(l, offset->items[i]);
    return index_tile(l, args[0], subscripts, offset->count).root;
}

const value *lower_tile_transpose(lowering *l, const value *const *args) {
    const value *tile = args[0];
    if (tile->type->ndim != 2)
        lower_fail(l, WEFT_VALUE_ERROR, "expected a tile of two dimensions to transpose, but found %s",
                   tile->type->name);
    view v = view_of(l, tile);
    for (int d = 1; d >= 0; d--) add_axis(&v, tile->type->tile_shape[d], tile->tile->strides[d]);
    return finish(l, &v);
}

static const value *reshaped(const lowering *l, const value *tile, const ir_shape *shape) {
    view v = view_of(l, tile);
    v.shape = *shape;
    for (int d = shape->ndim - 1, stride = 1; d >= 0; stride *= shape->extents[d--]) v.strides[d] = stride;
    return finish(l, &v);
}

const value *lower_tile_reshape(lowering *l, const value *const *args) {
    const value *tile = args[0], *given = as_tuple(l, args[1]);
    ir_shape old = shape_of(tile);
    value *extents = value_tuple(l, given->count);
    int open = -1;
    for (int d = 0; d < given->count; d++) {
        bool is_open = open < 0 && constant_argument(l, given->items[d], "an extent of a tile") == -1;
        extents->items[d] = is_open ? value_int(l, 1) : given->items[d];
        open = is_open ? d : open;
    }
    ir_shape shape = shape_argument(l, extents);
    if (open >= 0) shape.extents[open] = shape_size(&old) / shape_size(&shape);
    if (shape_size(&shape) != shape_size(&old))
        lower_fail(l, WEFT_VALUE_ERROR, "expected a shape with the %d elements of %s", shape_size(&old),
                   tile->type->name);
    if (!is_dense(&old, tile->tile->strides))
        lower_fail(
            l, WEFT_VALUE_ERROR,
            "expected a dense tile to reshape, but found a strided view; copy it first, as `b = a` does");
    return reshaped(l, tile, &shape);
}

const value *lower_flat_tile(lowering *l, const value *const *args) {
    ir_shape shape = shape_of(args[0]);
    const value *dense = is_dense(&shape, args[0]->tile->strides) ? args[0] : tile_copy(l, args[0]);
    return reshaped(l, dense, &(ir_shape){1, {shape_size(&shape)}});
}

const value *lower_tile_squeeze(lowering *l, const value *const *args) {
    const value *tile = args[0], *axes = args[1] ? as_tuple(l, args[1]) : NULL;
    ir_shape shape = shape_of(tile);
    bool is_dropped[WEFT_MAX_DIMS] = {0};
    if (axes) {
        for (int i = 0; i < axes->count; i++) {
            int axis = axis_argument(l, axes->items[i], shape.ndim);
            if (shape.extents[axis] != 1)
                lower_fail(l, WEFT_VALUE_ERROR, "expected the extent 1 along %s",
                           describe_axis(l, tile, axis));
            is_dropped[axis] = true;
        }
    }
    view v = view_of(l, tile);
    for (int d = 0; d < shape.ndim; d++) {
        if (axes ? !is_dropped[d] : shape.extents[d] > 1)
            add_axis(&v, shape.extents[d], tile->tile->strides[d]);
    }
    if (!v.shape.ndim) add_axis(&v, 1, 1);
    return finish(l, &v);
}

const value *lower_tile_broadcast(lowering *l, const value *const *args) {
    const value *tile = args[0];
    ir_shape shape = shape_argument(l, args[1]), old = shape_of(tile);
    view v = view_of(l, tile);
    for (int d = 0; d < shape.ndim; d++) {
        int from = d - (shape.ndim - old.ndim);
        bool is_repeated = from < 0 || old.extents[from] == 1;
        if (shape.ndim < old.ndim || (!is_repeated && old.extents[from] != shape.extents[d]))
            lower_fail(l, WEFT_VALUE_ERROR, "%s cannot be broadcast to %s", tile->type->name,
                       tile_type(l, element_of(tile), &shape)->name);
        add_axis(&v, shape.extents[d], is_repeated ? 0 : tile->tile->strides[from]);
    }
    return finish(l, &v);
}
