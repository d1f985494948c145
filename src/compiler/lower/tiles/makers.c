// Tiles that are made from constants, or from the values of lanes.
#include "compiler/lower/builtins/intrinsics.h"
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/tiles/operations.h"

#include <math.h>

const value *tile_filled(lowering *l, const ir_shape *shape, const value *element) {
    if (element->kind != VALUE_DATA)
        lower_fail(l, WEFT_TYPE_ERROR, "expected a value for the elements of a tile, but found %s",
                   value_describe(l, element));
    const value *tile = tile_new(l, element->type, shape);
    each e = each_begin(l, shape, 0);
    tile_set(l, tile, e.at, element);
    each_end(l, &e, IR_ADD);
    return tile;
}

static const weft_type *dtype_or_float(const lowering *l, const value *dtype) {
    return dtype_argument(l, dtype, weft_type_scalar(WEFT_FLOAT32));
}

static const value *constructed(lowering *l, const weft_type *type, const value *from) {
    return from->type == type
               ? from
               : lower_construct(l, type, &(call){type->name, {&(argument){NULL, from}, 1, 1}});
}

const value *lower_tile_empty(lowering *l, const value *const *args) {
    ir_shape shape = shape_argument(l, args[0]);
    return with_storage(l, tile_new(l, dtype_or_float(l, args[1]), &shape), args[2]);
}

const value *lower_tile_zeros(lowering *l, const value *const *args) {
    ir_shape shape = shape_argument(l, args[0]);
    return with_storage(l, tile_filled(l, &shape, value_zero(l, dtype_or_float(l, args[1]))), args[2]);
}

// A quaternion that is made from one number has it only as its first component.
const value *lower_tile_ones(lowering *l, const value *const *args) {
    ir_shape shape = shape_argument(l, args[0]);
    value *one = value_new(l, dtype_or_float(l, args[1]));
    if (!type_is_numeric(one->type))
        lower_fail(l, WEFT_TYPE_ERROR, "expected a numeric dtype for wp.tile_ones, but found %s",
                   one->type->name);
    for (int i = 0; i < one->count; i++)
        one->parts[i] = ir_int(l->b, one->type->scalar, !i || one->type->kind != WEFT_TYPE_QUATERNION);
    return with_storage(l, tile_filled(l, &shape, one), args[2]);
}

const value *lower_tile_full(lowering *l, const value *const *args) {
    ir_shape shape = shape_argument(l, args[0]);
    const value *element = args[2] ? constructed(l, dtype_argument(l, args[2], NULL), args[1]) : args[1];
    return with_storage(l, tile_filled(l, &shape, element), args[3]);
}

static double constant_number(const lowering *l, const value *v) {
    if (!value_has_kind(v, WEFT_TYPE_SCALAR) || !ir_is_const(v->parts[0]))
        lower_fail(l, WEFT_TYPE_ERROR,
                   "expected constant numbers as the bounds of wp.tile_arange, but found %s",
                   value_describe(l, v));
    const ir_node *number = value_convert(l, v, WEFT_FLOAT64);
    return ir_real_value(number);
}

// In a float32 range, an end that only rounding has put past the last step is left out.
const value *lower_tile_arange(lowering *l, call *c) {
    const weft_type *type = dtype_or_float(l, call_take(c, "dtype"));
    const value *storage = call_take(c, "storage"), *bounds[3] = {value_int(l, 0), NULL, value_int(l, 1)};
    int count = c->arguments.count;
    if (count < 1 || count > 3 || c->arguments.items[count - 1].keyword || type->kind != WEFT_TYPE_SCALAR ||
        type->scalar == WEFT_BOOL)
        return NULL;
    for (int i = 0; i < count; i++) bounds[count > 1 ? i : 1] = c->arguments.items[i].value;
    double start = constant_number(l, bounds[0]), stop = constant_number(l, bounds[1]),
           step = constant_number(l, bounds[2]);
    bool is_int = scalar_is_int(type->scalar);
    if (is_int && (start != trunc(start) || step != trunc(step)))
        lower_fail(l, WEFT_TYPE_ERROR, "expected whole numbers for a range of %s", type->name);
    double length = ceil((stop - start) / step * (is_int ? 1 : 1 - 0x1p-22));
    if (!(length >= 1 && length <= INT32_MAX))
        lower_fail(l, WEFT_VALUE_ERROR,
                   "expected a range with elements, but found one from %g to %g in steps of %g", start, stop,
                   step);

    ir_builder *b = l->b;
    ir_shape shape = {1, {(int32_t)length}};
    const value *tile = tile_new(l, type, &shape);
    weft_scalar scalar = scalar_is_half(type->scalar) ? WEFT_FLOAT32 : type->scalar;
    each e = each_begin(l, &shape, 0);
    ir_node *distance =
        ir_binary(b, IR_MUL, ir_cast(b, scalar, e.at[0]), value_convert(l, bounds[2], scalar));
    ir_node *number = ir_binary(b, IR_ADD, value_convert(l, bounds[0], scalar), distance);
    tile_set(l, tile, e.at, value_scalar(l, ir_cast(b, type->scalar, number)));
    each_end(l, &e, IR_ADD);
    return with_storage(l, tile, storage);
}

const value *lower_random_tile(lowering *l, call *c) {
    enum { SHAPE, RNG, LEAST, END, STORAGE, COUNT };
    const value *args[COUNT] = {0};
    bool has_bounds = call_bind(c, "shape,rng,min,max,storage", args) && args[LEAST] && args[END];
    if ((!has_bounds && !call_bind(c, "shape,rng,storage", args)) || !args[SHAPE] || !args[RNG]) return NULL;
    const weft_type *type = weft_type_scalar(same_text(c->name, "tile_randf") ? WEFT_FLOAT32 : WEFT_INT32);
    value *bounds = value_tuple(l, has_bounds ? 2 : 0);
    for (int i = 0; i < bounds->count; i++)
        bounds->items[i] = value_expect(l, args[LEAST + i], type, "a bound");
    ir_shape shape = shape_argument(l, args[SHAPE]);
    const value *tile = tile_new(l, type, &shape);
    argument given[] = {{.value = tile},
                        {.value = value_expect(l, args[RNG], weft_type_scalar(WEFT_UINT32), "rng")},
                        {.value = bounds}};
    call_builtin(l, &(call){"_draw_elements", {given, 3, 3}});
    return with_storage(l, tile, args[has_bounds ? STORAGE : LEAST]);
}

// See library/tile_scans.weft.
const value *lower_tile_stack(lowering *l, const value *const *args) {
    ir_shape shape = {1, {constant_argument(l, args[0], "capacity")}};
    if (shape.extents[0] < 1)
        lower_fail(l, WEFT_VALUE_ERROR, "expected a positive capacity, but found %d", shape.extents[0]);
    value *stack = value_tuple(l, 2);
    stack->items[0] = tile_new(l, dtype_argument(l, args[1], NULL), &shape);
    stack->items[1] = tile_filled(l, &(ir_shape){1, {1}}, value_int(l, 0));
    return stack;
}

// ---- Lanes

const value *lower_tile_from_thread(lowering *l, const value *const *args) {
    ir_shape shape = shape_argument(l, args[0]);
    ir_node *chosen = ir_cast(l->b, WEFT_INT32, expect_index(l, args[2])->parts[0]),
            *zero = ir_int(l->b, WEFT_INT32, 0);
    if (l->unit->debug) {
        ir_node *lane_count = ir_int(l->b, WEFT_UINT32, use_block(l));
        ir_fail_if(l->b, ir_binary(l->b, IR_LE, lane_count, ir_cast(l->b, WEFT_UINT32, chosen)),
                   WEFT_OUT_OF_RANGE, "there is no lane %d in a block of %d",
                   (ir_node *[]){chosen, lane_count}, 2);
    }
    const value *passed = tile_filled(l, &(ir_shape){1, {1}}, value_zero_like(l, args[1]));
    each e = each_lane_begin(l);
    ir_node *is_chosen = use_block(l) > 1 ? ir_binary(l->b, IR_EQ, e.at[0], chosen) : ir_bool(l->b, true);
    ir_open(l->b, false);
    tile_set(l, passed, &zero, args[1]);
    ir_close_when(l->b, is_chosen);
    each_end(l, &e, IR_ADD);

    const value *tile = tile_new(l, args[1]->type, &shape);
    e = each_begin(l, &shape, 0);
    tile_set(l, tile, e.at, tile_get(l, passed, &zero));
    each_end(l, &e, IR_ADD);
    return with_storage(l, tile, args[3]);
}

// The coordinates of a lane's component in a tile whose last axis is the lanes.
static void find_component(const lowering *l, const ir_shape *shape, int component, ir_node *lane,
                           ir_node **out) {
    out[shape->ndim - 1] = lane;
    for (int d = shape->ndim - 2; d >= 0; component /= shape->extents[d--])
        out[d] = ir_int(l->b, WEFT_INT32, component % shape->extents[d]);
}

const value *lower_tile(lowering *l, const value *const *args) {
    const value *x = args[0];
    bool is_spread = !flag_argument(l, args[1], "preserve_type", false) && value_is_numeric(x) &&
                     type_is_composite(x->type);
    ir_shape shape = {0};
    if (is_spread) shape.extents[shape.ndim++] = x->type->rows;
    if (is_spread && x->type->kind == WEFT_TYPE_MATRIX) shape.extents[shape.ndim++] = x->type->columns;
    shape.extents[shape.ndim++] = use_block(l);
    const value *tile = tile_filled(
        l, &shape, is_spread ? value_zero(l, weft_type_scalar(x->type->scalar)) : value_zero_like(l, x));
    each e = each_lane_begin(l);
    for (int i = 0; i < (is_spread ? x->count : 1); i++) {
        ir_node *at[WEFT_MAX_DIMS];
        find_component(l, &shape, i, e.at[0], at);
        tile_set(l, tile, at, is_spread ? value_scalar(l, x->parts[i]) : x);
    }
    each_end(l, &e, IR_ADD);
    tile_window window = *tile->tile;
    window.is_of_lanes = use_block(l) > 1;
    return tile_with(l, tile->type, tile->parts[0], window);
}

// What one lane has of a tile whose last axis runs over the lanes.
static const weft_type *type_in_lane(const weft_type *element, const ir_shape *shape) {
    if (shape->ndim == 1) return element;
    if (shape->ndim == 2) return weft_type_vector(element->scalar, shape->extents[0]);
    return weft_type_matrix(element->scalar, shape->extents[0], shape->extents[1]);
}

// A lane has one element, which is also their sum.
const value *lower_untile(lowering *l, const value *const *args) {
    const value *tile = args[0];
    ir_shape shape = shape_of(tile);
    const weft_type *element = element_of(tile);
    if (shape.extents[shape.ndim - 1] != use_block(l) ||
        shape.ndim > (element->kind == WEFT_TYPE_SCALAR ? 3 : 1)) {
        lower_fail(
            l, WEFT_VALUE_ERROR,
            "expected a tile with one value for each of the %d lanes along its last axis, but found %s",
            use_block(l), tile->type->name);
    }
    value *own = value_new(l, type_in_lane(element, &shape));
    each e = each_lane_begin(l);
    ir_list *yields = &l->b->block->yields;
    for (int i = 0; i < (shape.ndim > 1 ? own->count : 1); i++) {
        ir_node *at[WEFT_MAX_DIMS];
        find_component(l, &shape, i, e.at[0], at);
        value_flatten(l, tile_get(l, tile, at), yields);
    }
    FOR_EACH(yield, *yields)
        *yield = (*yield)->type == WEFT_BOOL ? ir_cast(l->b, WEFT_INT32, *yield) : *yield;
    ir_node **results = each_end(l, &e, IR_ADD);
    for (int i = 0; i < own->count; i++)
        own->parts[i] = ir_cast(l->b, type_leaves(own->type)[i].scalar, results[i]);
    return own;
}
