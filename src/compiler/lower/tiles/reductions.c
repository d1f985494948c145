// Reductions. Sums and extremes of a whole tile are folded in each lane and then across the lanes. Any other
// halves a copy of the tile until one element is left.
#include "compiler/lower/builtins/intrinsics.h"
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/tiles/operations.h"

static const value *tile_of_one(lowering *l, const value *element) {
    return tile_filled(l, &(ir_shape){1, {1}}, element);
}

// ---- Folds

typedef struct fold {
    const value *tile;
    each e;
    ir_op op;
} fold;

static fold fold_begin(lowering *l, const value *tile, ir_op op) {
    ir_shape shape = shape_of(tile);
    return (fold){tile, each_begin(l, &shape, tile->tile->is_of_lanes ? FLAG_OWN_LANES : 0), op};
}

// Lanes pass each other whole words.
static void fold_in(const lowering *l, ir_node *x) {
    weft_scalar word = lane_word_type(x->type);
    ir_yield(l->b, l->b->block, ir_cast(l->b, word, x));
}

static ir_node **fold_end(lowering *l, const fold *f) {
    int count = l->b->block->yields.count;
    ir_node **partial = each_end(l, &f->e, f->op), **totals = NEW_ARRAY(l->arena, ir_node *, count + 1);
    for (int i = 0; i < count; i++) totals[i] = ir_across(l->b, f->op, partial[i]);
    return totals;
}

static const value *folded_value(lowering *l, const fold *f, const weft_type *type) {
    ir_node **totals = fold_end(l, f);
    value *result = value_new(l, type);
    for (int i = 0; i < result->count; i++)
        result->parts[i] = ir_cast(l->b, type_leaves(type)[i].scalar, totals[i]);
    return result;
}

// Fields that cannot be added are zero.
static const value *sum_of(lowering *l, const value *tile) {
    const bool *is_summed = summed_leaves(l, element_of(tile));
    fold f = fold_begin(l, tile, IR_ADD);
    const value *element = tile_get(l, tile, f.e.at);
    for (int i = 0; i < element->count; i++)
        fold_in(l,
                is_summed[i] || value_is_numeric(element) ? element->parts[i] : ir_int(l->b, WEFT_INT32, 0));
    return folded_value(l, &f, element->type);
}

static ir_node *flat_number(const lowering *l, const each *e) {
    ir_node *number = ir_int(l->b, WEFT_INT32, 0);
    for (int d = 0; d < e->shape.ndim; d++)
        number = ir_binary(l->b, IR_ADD,
                           ir_binary(l->b, IR_MUL, number, ir_int(l->b, WEFT_INT32, e->shape.extents[d])),
                           e->at[d]);
    return number;
}

static const value *plain_extreme(lowering *l, const value *tile, ir_op op) {
    fold f = fold_begin(l, tile, op);
    const value *element = tile_get(l, tile, f.e.at);
    for (int i = 0; i < element->count; i++)
        fold_in(l, scalar_is_float(element->type->scalar) ? ir_unary(l->b, IR_DETACH, element->parts[i])
                                                          : element->parts[i]);
    return folded_value(l, &f, element->type);
}

// For each component, the first element that has it as `extreme` does, even if that is NaN.
static ir_node **find_extreme(lowering *l, const value *tile, const value *extreme) {
    ir_builder *b = l->b;
    fold f = fold_begin(l, tile, IR_MIN);
    const value *element = tile_get(l, tile, f.e.at);
    for (int i = 0; i < element->count; i++) {
        ir_node *wanted = extreme->parts[i];
        ir_node *is_found = ir_binary(b, IR_OR, ir_binary(b, IR_EQ, element->parts[i], wanted),
                                      ir_binary(b, IR_NE, wanted, wanted));
        fold_in(l, ir_select(b, is_found, flat_number(l, &f.e), ir_fold_identity(b, IR_MIN, WEFT_INT32)));
    }
    return fold_end(l, &f);
}

// The derivative of an extreme is that of the element which has won.
static const value *extreme_of(lowering *l, const value *tile, ir_op op) {
    const value *extreme = plain_extreme(l, tile, op);
    if (!scalar_is_float(extreme->type->scalar)) return extreme;
    ir_node **winners = find_extreme(l, tile, extreme);
    fold f = fold_begin(l, tile, IR_ADD);
    const value *element = tile_get(l, tile, f.e.at);
    for (int i = 0; i < element->count; i++) {
        ir_node *has_won = ir_binary(l->b, IR_EQ, flat_number(l, &f.e), winners[i]);
        fold_in(l, ir_select(l->b, has_won, element->parts[i], ir_real(l->b, element->type->scalar, 0)));
    }
    return value_map(l, IR_DERIVED_AS, extreme, folded_value(l, &f, element->type));
}

static const value *expect_numbers(const lowering *l, const value *tile) {
    if (element_of(tile)->kind != WEFT_TYPE_SCALAR || element_of(tile)->scalar == WEFT_BOOL)
        lower_fail(l, WEFT_TYPE_ERROR, "expected a tile of numbers, but found %s", tile->type->name);
    return tile;
}

static const value *position_of_extreme(lowering *l, const value *tile, ir_op op) {
    return tile_of_one(
        l, value_scalar(l, find_extreme(l, tile, plain_extreme(l, expect_numbers(l, tile), op))[0]));
}

const value *lower_tile_min(lowering *l, const value *const *args) {
    return tile_of_one(l, extreme_of(l, expect_numbers(l, args[0]), IR_MIN));
}
const value *lower_tile_max(lowering *l, const value *const *args) {
    return tile_of_one(l, extreme_of(l, expect_numbers(l, args[0]), IR_MAX));
}
const value *lower_tile_argmin(lowering *l, const value *const *args) {
    return position_of_extreme(l, args[0], IR_MIN);
}
const value *lower_tile_argmax(lowering *l, const value *const *args) {
    return position_of_extreme(l, args[0], IR_MAX);
}

const value *lower_tile_dot(lowering *l, const value *const *args) {
    expect_same_shape(l, args[0], args[1]);
    const weft_type *type = element_of(args[0]);
    if (type != element_of(args[1]) || !type_is_numeric(type) || type->scalar == WEFT_BOOL) return NULL;
    fold f = fold_begin(l, args[args[1]->tile->is_of_lanes], IR_ADD);
    const value *products = value_map(l, IR_MUL, tile_get(l, args[0], f.e.at), tile_get(l, args[1], f.e.at));
    ir_node *sum = products->parts[0];
    for (int i = 1; i < products->count; i++) sum = ir_binary(l->b, IR_ADD, sum, products->parts[i]);
    fold_in(l, sum);
    return tile_of_one(l, folded_value(l, &f, weft_type_scalar(type->scalar)));
}

// ---- Halving

static const value *chosen(const lowering *l, ir_node *condition, const value *x, const value *y) {
    value *result = value_new(l, x->type);
    for (int i = 0; i < result->count; i++)
        result->parts[i] = ir_select(l->b, condition, x->parts[i], y->parts[i]);
    return result;
}

// For a tile from `wp.tile`: which elements have lanes that are still there.
static const value *find_present(lowering *l, const ir_shape *shape) {
    const value *present = tile_filled(l, shape, value_scalar(l, ir_bool(l->b, false)));
    each e = each_begin(l, shape, FLAG_OWN_LANES);
    tile_set(l, present, e.at, value_scalar(l, ir_bool(l->b, true)));
    each_end(l, &e, IR_ADD);
    return present;
}

// Folds the elements from `kept` up to `length` along the axis onto the first ones. `present` is optional.
static void halve(lowering *l, const value *function, const value *work, const value *present, int axis,
                  int32_t length, int32_t kept) {
    ir_shape shape = shape_of(work);
    shape.extents[axis] = length - kept;
    each e = each_begin(l, &shape, 0);
    ir_node *other[WEFT_MAX_DIMS];
    memcpy(other, e.at, sizeof other);
    other[axis] = ir_binary(l->b, IR_ADD, e.at[axis], ir_int(l->b, WEFT_INT32, kept));
    const value *x = tile_get(l, work, e.at), *y = tile_get(l, work, other);
    argument pair[2] = {{.value = x}, {.value = y}};
    const value *both = apply_to_elements(l, function, &(call){.arguments = {pair, 2, 2}});
    both = value_expect(l, both, x->type, "the result of the function of a reduction");
    if (present) {
        ir_node *has_x = tile_get(l, present, e.at)->parts[0], *has_y = tile_get(l, present, other)->parts[0];
        both = chosen(l, has_y, chosen(l, has_x, both, y), x);
        tile_set(l, present, e.at, value_scalar(l, ir_binary(l->b, IR_OR, has_x, has_y)));
    }
    tile_set(l, work, e.at, both);
    each_end(l, &e, IR_ADD);
}

static const value *reduce_along(lowering *l, const value *function, const value *tile, int axis) {
    ir_shape shape = shape_of(tile), rest = {0};
    const value *work = tile_copy(l, tile),
                *present = tile->tile->is_of_lanes ? find_present(l, &shape) : NULL;
    for (int32_t length = shape.extents[axis]; length > 1; length = (length + 1) / 2)
        halve(l, function, work, present, axis, length, (length + 1) / 2);
    for (int d = 0; d < shape.ndim; d++) {
        if (d != axis || shape.ndim == 1) rest.extents[rest.ndim++] = d == axis ? 1 : shape.extents[d];
    }
    const value *result = tile_new(l, element_of(tile), &rest);
    each e = each_begin(l, &rest, 0);
    ir_node *at[WEFT_MAX_DIMS];
    for (int d = 0; d < shape.ndim; d++)
        at[d] = d == axis ? ir_int(l->b, WEFT_INT32, 0) : e.at[d - (d > axis)];
    tile_set(l, result, e.at, tile_get(l, work, at));
    each_end(l, &e, IR_ADD);
    return result;
}

const value *lower_tile_reduce(lowering *l, const value *const *args) {
    const value *function = args[0], *tile = args[1];
    const weft_type *element = element_of(tile);
    int axis = axis_argument(l, args[2], tile->type->ndim);
    if (!value_is_callable(function)) return NULL;
    if (args[2] && tile->type->ndim > 1) return reduce_along(l, function, tile, axis);
    if (value_is_builtin(function, "add")) return tile_of_one(l, sum_of(l, tile));
    bool is_least = value_is_builtin(function, "min");
    if ((is_least || value_is_builtin(function, "max")) && type_is_numeric(element) &&
        element->scalar != WEFT_BOOL)
        return tile_of_one(l, extreme_of(l, tile, is_least ? IR_MIN : IR_MAX));
    return reduce_along(l, function, lower_flat_tile(l, &tile), 0);
}

const value *lower_tile_sum(lowering *l, const value *const *args) {
    const value *add = value_from_host(l, (weft_value){.kind = WEFT_VALUE_BUILTIN, .text = "add"});
    return lower_tile_reduce(l, (const value *[]){add, args[0], args[1]});
}
