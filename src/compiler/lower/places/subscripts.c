// Indices and slices of arrays, vectors, matrices and tuples.
#include "compiler/jets.h"
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/expressions.h"
#include "compiler/lower/places/references.h"
#include "compiler/lower/tiles/tiles.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

const value *expect_index(const lowering *l, const value *v) {
    if (!value_is_integer(v))
        lower_fail(l, WEFT_TYPE_ERROR, "expected an integer as an index, but found %s", value_describe(l, v));
    return v;
}

subscript subscript_of(const lowering *l, const value *v) {
    if (v->kind != VALUE_SLICE) return (subscript){expect_index(l, v)};
    subscript s = {0};
    for (int i = 0; i < 3; i++) s.bounds[i] = value_is_integer(v->items[i]) ? v->items[i] : NULL;
    return s;
}

static subscript lower_subscript(lowering *l, const ast *node, bool is_of_tile) {
    subscript s = {0};
    span previous = lower_enter(l, node->where);
    const ast *bounds[3] = {node->left, node->right, node->extra};
    if (node->kind != AST_SLICE) s.index = lower_expression(l, node);
    if (s.index && !(s.index->tile && is_of_tile)) s = subscript_of(l, s.index);
    s.is_literal = (node->kind == AST_OPERATOR && !node->right ? node->left : node)->kind == AST_LITERAL;
    if (node->kind == AST_SLICE) {
        for (int i = 0; i < 3; i++)
            s.bounds[i] = bounds[i] ? expect_index(l, lower_expression(l, bounds[i])) : NULL;
    }
    lower_leave(l, previous);
    return s;
}

// Python's rules: bounds count from the end when negative, and are clamped.
slice_nodes resolve_slice(const lowering *l, const subscript *s, ir_node *extent) {
    ir_builder *b = l->b;
    ir_node *zero = ir_int(b, WEFT_INT64, 0), *one = ir_int(b, WEFT_INT64, 1);
    ir_node *step = s->bounds[2] ? value_convert(l, s->bounds[2], WEFT_INT64) : one;
    static const char zero_step[] = "the step of a slice cannot be zero";
    if (step == zero && !l->may_skip_trip) lower_fail(l, WEFT_VALUE_ERROR, zero_step);
    if (l->unit->debug)
        ir_fail_if(b, ir_binary(b, IR_EQ, step, zero), WEFT_INVALID_ARGUMENT, zero_step, NULL, 0);
    ir_node *backward = ir_binary(b, IR_LT, step, zero), *bias = ir_cast(b, WEFT_INT64, backward);
    ir_node *lowest = ir_unary(b, IR_NEG, bias), *highest = ir_binary(b, IR_SUB, extent, bias), *ends[2];
    for (int i = 0; i < 2; i++) {
        ends[i] = i ? ir_select(b, backward, lowest, highest) : ir_select(b, backward, highest, lowest);
        if (!s->bounds[i]) continue;
        ir_node *given = ir_wrap(b, value_convert(l, s->bounds[i], WEFT_INT64), extent);
        ends[i] = ir_binary(b, IR_MIN, ir_binary(b, IR_MAX, given, lowest), highest);
    }
    ir_node *rounding = ir_binary(b, IR_SUB, step, ir_select(b, backward, lowest, one));
    ir_node *count =
        ir_binary(b, IR_DIV, ir_binary(b, IR_ADD, ir_binary(b, IR_SUB, ends[1], ends[0]), rounding), step);
    return (slice_nodes){ends[0], ir_binary(b, IR_MAX, count, zero), step};
}

void check_index(const lowering *l, ir_node *index, ir_node *extent, const char *what, ir_node **numbers,
                 int count) {
    ir_builder *b = l->b;
    numbers[0] = ir_cast(b, WEFT_INT64, index);
    ir_node *position = scalar_is_signed(index->type) ? ir_wrap(b, numbers[0], extent) : numbers[0];
    ir_fail_if(b, ir_binary(b, IR_LE, ir_cast(b, WEFT_UINT64, extent), ir_cast(b, WEFT_UINT64, position)),
               WEFT_OUT_OF_RANGE, arena_format(l->arena, "index %%d is out of range for %s", what), numbers,
               count);
}

static void check_array_index(const lowering *l, const value *array, int dimension, ir_node *index) {
    static const char *const shapes[] = {"%d,", "%d, %d", "%d, %d, %d", "%d, %d, %d, %d"};
    int ndim = array->type->ndim;
    ir_node *numbers[1 + WEFT_MAX_DIMS];
    for (int d = 0; d < ndim; d++) numbers[1 + d] = array->parts[array_extent_leaf(d)];
    check_index(l, index, array->parts[array_extent_leaf(dimension)],
                arena_format(l->arena, "dimension %d of an array of shape (%s)", dimension, shapes[ndim - 1]),
                numbers, 1 + ndim);
}

place index_array(const lowering *l, const value *array, const subscript *subscripts, int count) {
    const weft_type *type = array->type;
    ir_node *parts[ARRAY_FIRST_DIM + 2 * WEFT_MAX_DIMS], *address = array->parts[ARRAY_ADDRESS];
    int kept = 0;
    for (int d = 0; d < type->ndim; d++) {
        ir_node *extent = array->parts[array_extent_leaf(d)], *stride = array->parts[array_stride_leaf(d)];
        if (d < count && subscripts[d].index) {
            ir_node *index = subscripts[d].index->parts[0];
            if (l->unit->debug) check_array_index(l, array, d, index);
            address = ir_index(l->b, address, index, extent, stride, scalar_is_signed(index->type));
            continue;
        }
        if (d < count) {
            slice_nodes slice = resolve_slice(l, &subscripts[d], extent);
            ir_node *is_whole = subscripts[d].is_whole;
            if (is_whole) {
                slice = (slice_nodes){ir_select(l->b, is_whole, ir_int(l->b, WEFT_INT64, 0), slice.start),
                                      ir_select(l->b, is_whole, extent, slice.count),
                                      ir_select(l->b, is_whole, ir_int(l->b, WEFT_INT64, 1), slice.step)};
            }
            address = ir_index(l->b, address, slice.start, extent, stride, false);
            extent = slice.count;
            stride = ir_binary(l->b, IR_MUL, stride, slice.step);
        }
        parts[array_extent_leaf(kept)] = extent;
        parts[array_stride_leaf(kept++)] = stride;
    }
    ir_node *grad_delta = array->parts[ARRAY_GRAD_DELTA];
    if (!kept) return place_in_memory(type->element, address, grad_delta);
    parts[ARRAY_ADDRESS] = address;
    parts[ARRAY_GRAD_DELTA] = grad_delta;
    value *view = value_new(l, weft_type_array(type->element, kept));
    memcpy(view->parts, parts, (size_t)view->count * sizeof(ir_node *));
    return place_of(view);
}

// An index may be constant only because a loop is unrolled, and a vector may be empty only for some sizes of
// a program. Where such code may never run, an index out of range is checked as one that is not constant.
int constant_position(const lowering *l, const subscript *s, int64_t index, int extent, const char *of) {
    if (index >= -extent && index < extent) return (int)(index < 0 ? index + extent : index);
    bool may_not_run =
        l->is_ruled_out || (extent ? l->may_skip_trip && !s->is_literal : l->b->block->depth > 0);
    if (!may_not_run && !extent)
        lower_fail(l, WEFT_INDEX_ERROR, "expected something to index, but found no components");
    if (!may_not_run) {
        lower_fail(l, WEFT_INDEX_ERROR, "expected an index from %d to %d for %s, but found %lld", -extent,
                   extent - 1, of, (long long)index);
    }
    if (l->unit->debug)
        check_index(l, s->index->parts[0], ir_int(l->b, WEFT_INT64, extent), of, (ir_node *[1]){0}, 1);
    return 0;
}

// Moves a place on by `index * leaf_stride` leaves, for an index that is known only at run time.
static void shift_place(const lowering *l, place *p, ir_node *index, int extent, int leaf_stride) {
    ir_node *extent_node = ir_int(l->b, WEFT_INT64, extent);
    if (!p->root) {
        ir_node *stride = ir_int(l->b, WEFT_INT64, leaf_stride * (int64_t)scalar_bytes(p->type->scalar));
        p->address = ir_index(l->b, p->address, index, extent_node, stride, scalar_is_signed(index->type));
        return;
    }
    index = ir_wrap(l->b, ir_cast(l->b, WEFT_INT32, index), extent_node);
    if (!p->choices.count) PUSH(l->arena, p->choices, ((choice){ir_bool(l->b, true), 0}));
    __typeof__(p->choices) product = {0};
    FOR_EACH(c, p->choices) {
        for (int k = 0; k < extent; k++) {
            ir_node *when =
                ir_binary(l->b, IR_AND, c->when, ir_binary(l->b, IR_EQ, index, ir_int(l->b, WEFT_INT32, k)));
            PUSH(l->arena, product, ((choice){when, c->shift + k * leaf_stride}));
        }
    }
    p->choices = product;
}

// The positions that a subscript picks along one axis of a vector or matrix.
typedef struct axis_pick {
    int first, count, step;
    bool is_kept;
} axis_pick;

static axis_pick pick_axis(const lowering *l, place *p, const subscript *s, int extent, int unit) {
    int64_t index;
    if (s->index && value_constant_int(s->index, &index))
        return (axis_pick){constant_position(l, s, index, extent, p->type->name), 1, 0, false};
    if (s->index) {
        if (l->unit->debug)
            check_index(l, s->index->parts[0], ir_int(l->b, WEFT_INT64, extent), p->type->name,
                        (ir_node *[1]){0}, 1);
        if (extent > 1) shift_place(l, p, s->index->parts[0], extent, place_leaf(p, unit) - place_leaf(p, 0));
        return (axis_pick){0, 1, 0, false};
    }
    slice_nodes slice = resolve_slice(l, s, ir_int(l->b, WEFT_INT64, extent));
    if (!ir_is_const(slice.start) || !ir_is_const(slice.count) || !ir_is_const(slice.step)) {
        lower_fail(l, WEFT_COMPILE_ERROR, "expected constant bounds in a slice of %s", p->type->name);
    }
    return (axis_pick){(int)slice.start->integer, (int)slice.count->integer, (int)slice.step->integer, true};
}

static const weft_type *picked_type(weft_scalar scalar, axis_pick rows, axis_pick columns) {
    int size = rows.count * columns.count;
    if (rows.is_kept && columns.is_kept)
        return size ? weft_type_matrix(scalar, rows.count, columns.count) : weft_type_matrix(scalar, 0, 0);
    return rows.is_kept || columns.is_kept ? weft_type_vector(scalar, size) : weft_type_scalar(scalar);
}

// The place has `group` leaves for each component of its type.
static void index_groups(lowering *l, place *p, const subscript *subscripts, int count, int group) {
    for (int i = 0; i < count; i++) {
        if (subscripts[i].index) expect_index(l, subscripts[i].index);
    }
    const weft_type *type = p->type;
    bool is_matrix = type->kind == WEFT_TYPE_MATRIX;
    if (count > 1 + is_matrix) {
        lower_fail(l, WEFT_INDEX_ERROR, "expected %s for %s, but found %d",
                   is_matrix ? "1 or 2 indices" : "1 index", type->name, count);
    }
    axis_pick rows = pick_axis(l, p, &subscripts[0], type->rows, type->columns * group),
              columns = {0, type->columns, 1, is_matrix};
    if (count == 2) columns = pick_axis(l, p, &subscripts[1], type->columns, group);

    int size = rows.count * columns.count, *leaves = NEW_ARRAY(l->arena, int, size *group + 1);
    for (int i = 0; i < size; i++) {
        int component = (rows.first + i / columns.count * rows.step) * type->columns + columns.first +
                        i % columns.count * columns.step;
        for (int k = 0; k < group; k++) leaves[i * group + k] = place_leaf(p, component * group + k);
    }
    p->leaves = leaves;
    p->is_slice = rows.is_kept || columns.is_kept;
    p->type = checked_type(l, picked_type(type->scalar, rows, columns));
    // No index is in range where there are no components, so a variable of its own stands in.
    if (size && !type_leaf_count(type))
        *p = place_of_reference(reference_to_stack(l, value_zero(l, p->type)));
}

void index_composite(lowering *l, place *p, const subscript *subscripts, int count) {
    index_groups(l, p, subscripts, count, 1);
}

// Each field is indexed as the value is.
static void index_jet(lowering *l, place *p, const subscript *subscripts, int count) {
    place *fields = NEW_ARRAY(l->arena, place, p->type->field_count);
    for (int i = 0; i < p->type->field_count; i++) {
        fields[i] = place_of_field(l, p, i);
        fields[i].type = p->type->jet_value;
        index_groups(l, &fields[i], subscripts, count, jet_leaves_per_component(p->type, i));
    }
    narrow_jet(l, p, fields, fields[JET_VALUE].type);
}

// A tuple is indexed while compiling, unless its items are scalars of one type, as those of a shape are.
static place index_tuple(lowering *l, const value *tuple, const subscript *subscripts, int count) {
    int64_t index;
    if (!tuple->count)
        lower_fail(l, WEFT_INDEX_ERROR, "expected something to index, but this tuple is empty");
    if (count == 1 && subscripts->index && value_constant_int(subscripts->index, &index)) {
        return place_of(tuple->items[constant_position(l, subscripts, index, tuple->count, "this tuple")]);
    }
    bool uniform = value_has_kind(tuple->items[0], WEFT_TYPE_SCALAR);
    for (int i = 0; i < tuple->count; i++) uniform &= tuple->items[i]->type == tuple->items[0]->type;
    if (!uniform)
        lower_fail(l, WEFT_TYPE_ERROR, "expected one constant index for %s", value_describe(l, tuple));
    value *vector = value_new(l, weft_type_vector(tuple->items[0]->type->scalar, tuple->count));
    for (int i = 0; i < tuple->count; i++) vector->parts[i] = tuple->items[i]->parts[0];
    place p = place_of(vector);
    index_composite(l, &p, subscripts, count);
    return p;
}

place place_subscript(lowering *l, place p, const ast_list *items) {
    subscript *subscripts = NEW_ARRAY(l->arena, subscript, items->count);
    bool is_of_tile = p.root && p.root->tile;
    for (int i = 0; i < items->count; i++) subscripts[i] = lower_subscript(l, items->items[i], is_of_tile);
    if (is_of_tile) return index_tile(l, p.root, subscripts, items->count);
    if (p.type && type_is_composite(p.type)) {
        index_composite(l, &p, subscripts, items->count);
        return p;
    }
    if (p.type && type_is_jet(p.type) && type_is_composite(p.type->jet_value)) {
        index_jet(l, &p, subscripts, items->count);
        return p;
    }
    const value *base = place_read(l, &p);
    if (value_is_array(base)) return index_any_array(l, base, subscripts, items->count);
    const value *tuple = value_is(base, WEFT_VALUE_OBJECT) ? lower_host_tuple(l, base) : base;
    if (tuple && tuple->kind == VALUE_TUPLE) return index_tuple(l, tuple, subscripts, items->count);
    lower_fail(l, WEFT_TYPE_ERROR,
               "expected an array, a vector, a matrix or a tuple in front of '[', but found %s",
               value_describe(l, base));
}

void spread_array_slice(lowering *l, const value *array, const ast *written, call *out) {
    subscript slice = lower_subscript(l, written, false);
    int64_t bounds[3] = {0, -1, 1};
    for (int i = 0; i < 3; i++) {
        if (slice.bounds[i] && !value_constant_int(slice.bounds[i], &bounds[i])) bounds[i] = -1;
    }
    enum { MOST_SPREAD = 4096 };
    if (bounds[0] < 0 || bounds[1] < 0 || bounds[2] < 1 || (bounds[1] - bounds[0]) / bounds[2] > MOST_SPREAD)
        lower_fail(l, WEFT_VALUE_ERROR,
                   "expected a slice with an end, constant bounds that are not negative, and at most %d "
                   "elements after *",
                   MOST_SPREAD);
    for (int64_t i = bounds[0]; i < bounds[1]; i += bounds[2]) {
        place element = index_any_array(l, array, &(subscript){.index = value_int(l, i)}, 1);
        PUSH(l->arena, out->arguments, ((argument){.value = place_read(l, &element)}));
    }
}
