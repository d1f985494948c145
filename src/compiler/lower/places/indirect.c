// Indexed and fabric arrays. Each is a struct of plain arrays, so nothing after lowering knows of them.
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/places/subscripts.h"
#include "compiler/lower/values.h"

static const value *member(const lowering *l, const value *v, int number) {
    ir_node **parts = v->parts;
    for (int i = 0; i < number; i++) parts += type_leaf_count(v->type->fields[i].type);
    return value_rebuild(l, value_new(l, v->type->fields[number].type), &parts);
}

// An empty array has no address, but only a missing one has no stride.
static ir_node *is_present(const lowering *l, const value *indices) {
    return ir_cast(l->b, WEFT_BOOL, indices->parts[array_stride_leaf(0)]);
}

static ir_node *read_element(const lowering *l, const value *array, const value *row, const value *column) {
    place p = index_array(l, array, (subscript[]){{.index = row}, {.index = column}}, array->type->ndim);
    return place_read(l, &p)->parts[0];
}

// Where `index` leads in one dimension of the data.
static const value *look_up(const lowering *l, const value *v, int dimension, const value *index) {
    if (v->type->layout == WEFT_LAYOUT_FABRIC) return index;
    ir_builder *b = l->b;
    const value *indices = member(l, v, 1 + dimension);
    weft_scalar type = index->type->scalar <= WEFT_INT32 ? WEFT_INT32 : WEFT_INT64;
    ir_node *condition = is_present(l, indices);
    ir_block *arms[2];
    for (int arm = 0; arm < 2; arm++) {
        arms[arm] = ir_open(b, false);
        ir_yield(b, arms[arm],
                 ir_cast(b, type, arm ? index->parts[0] : read_element(l, indices, index, NULL)));
        ir_close(b);
    }
    return value_scalar(l, ir_if(b, condition, arms[0], arms[1])[0]);
}

// An extent without the indices. A jagged array has none in its second dimension.
static ir_node *whole_extent(const lowering *l, const value *v, int dimension) {
    const value *data = member(l, v, 0);
    if (v->type->layout == WEFT_LAYOUT_INDEXED) return data->parts[array_extent_leaf(dimension)];
    if (dimension) return ir_int(l->b, WEFT_INT64, 0);
    return ir_cast(l->b, WEFT_INT64, read_element(l, data, value_int(l, -1), value_int(l, BUCKET_FIRST)));
}

ir_node *array_extent(const lowering *l, const value *array, int dimension) {
    if (array->type->kind == WEFT_TYPE_ARRAY) return array->parts[array_extent_leaf(dimension)];
    ir_node *whole = whole_extent(l, array, dimension);
    if (1 + dimension >= array->type->field_count) return whole;
    const value *indices = member(l, array, 1 + dimension);
    return ir_select(l->b, is_present(l, indices), indices->parts[array_extent_leaf(0)], whole);
}

// A slice applies to the indices of its dimension, or to the data if there are none.
static place index_indexed(const lowering *l, const value *v, const subscript *subscripts, int count) {
    subscript inner[WEFT_MAX_DIMS];
    ir_list kept = {0}, parts = {0};
    for (int d = 0; d < v->type->ndim; d++) {
        const value *indices = member(l, v, 1 + d);
        if (d < count && subscripts[d].index) {
            inner[d] = (subscript){.index = look_up(l, v, d, subscripts[d].index)};
            continue;
        }
        if (d < count) {
            inner[d] = subscripts[d];
            inner[d].is_whole = is_present(l, indices);
            indices = index_array(l, indices, &subscripts[d], 1).root;
        }
        value_flatten(l, indices, &kept);
    }
    place p = index_array(l, member(l, v, 0), inner, count);
    if (!p.root) return p;
    value_flatten(l, p.root, &parts);
    FOR_EACH(node, kept) PUSH(l->arena, parts, *node);
    const weft_type *type = weft_type_array_in(WEFT_LAYOUT_INDEXED, p.type->element, p.type->ndim);
    return place_of(value_rebuild(l, value_new(l, checked_type(l, type)), &parts.items));
}

static place index_fabric(lowering *l, const value *v, const subscript *subscripts, int count) {
    if (!subscripts->index)
        lower_fail(l, WEFT_TYPE_ERROR, "expected an index, but Weft does not have slices of %s",
                   v->type->name);
    ir_builder *b = l->b;
    const weft_type *element = v->type->element;
    const value *table = member(l, v, 0);
    ir_node *length = whole_extent(l, v, 0), *index = look_up(l, v, 0, subscripts->index)->parts[0];
    if (l->unit->debug) check_index(l, index, length, v->type->name, (ir_node *[1]){0}, 1);
    index = ir_cast(b, WEFT_UINT64, ir_wrap(b, ir_cast(b, WEFT_INT64, index), length));
    argument arguments[] = {{.value = table}, {.value = value_scalar(l, index)}};
    const value *row = call_builtin(l, &(call){"_find_bucket", {arguments, 2, 2}});
    index = ir_binary(b, IR_SUB, index, read_element(l, table, row, value_int(l, BUCKET_FIRST)));

    bool is_jagged = v->type->ndim == 2;
    ir_node *none = ir_int(b, WEFT_UINT64, 0), *items[2];
    ir_node *item_bytes =
        ir_int(b, WEFT_INT64, (int64_t)(is_jagged ? sizeof(uint64_t) : element->size_bytes));
    for (int i = 0; i <= is_jagged; i++) {
        ir_node *start = read_element(l, table, row, value_int(l, i ? BUCKET_LENGTHS : BUCKET_DATA));
        items[i] = ir_index(b, start, index, length, item_bytes, false);
    }
    if (!is_jagged) return place_in_memory(element, items[0], none);
    for (int i = 0; i < 2; i++) items[i] = ir_access(b, IR_LOAD, WEFT_UINT64, items[i], none, 0, NULL, NULL);
    value *line = value_new(l, checked_type(l, weft_type_array(element, 1)));
    line->parts[ARRAY_ADDRESS] = items[0];
    line->parts[ARRAY_GRAD_DELTA] = none;
    line->parts[array_extent_leaf(0)] = ir_cast(b, WEFT_INT64, items[1]);
    line->parts[array_stride_leaf(0)] = ir_int(b, WEFT_INT64, (int64_t)element->size_bytes);
    return count == 1 ? place_of(line) : index_array(l, line, subscripts + 1, 1);
}

place index_any_array(lowering *l, const value *array, const subscript *subscripts, int count) {
    const weft_type *type = array->type;
    if (count > type->ndim) {
        lower_fail(l, WEFT_INDEX_ERROR, "expected at most %d %s for %s, but found %d", type->ndim,
                   type->ndim == 1 ? "index" : "indices", type->name, count);
    }
    switch (type->layout) {
    case WEFT_LAYOUT_STRIDED: return index_array(l, array, subscripts, count);
    case WEFT_LAYOUT_INDEXED: return index_indexed(l, array, subscripts, count);
    default: return index_fabric(l, array, subscripts, count);
    }
}

const value *lower_reaches(lowering *l, call *c) {
    const argument *args = c->arguments.items;
    const value *array = c->arguments.count ? args[0].value : NULL;
    if (!array || !value_is_array(array) || c->arguments.count != 1 + array->type->ndim) return NULL;
    ir_builder *b = l->b;
    ir_node *all = ir_bool(b, true);
    for (int d = 0; d + 1 < array->type->field_count; d++) {
        ir_node *index =
            ir_cast(b, WEFT_INT32, look_up(l, array, d, expect_index(l, args[1 + d].value))->parts[0]);
        ir_node *extent = ir_binary(b, IR_MIN, whole_extent(l, array, d), ir_int(b, WEFT_INT64, 1ll << 31));
        all = ir_binary(b, IR_AND, all,
                        ir_binary(b, IR_LT, ir_cast(b, WEFT_UINT32, index), ir_cast(b, WEFT_UINT32, extent)));
    }
    return value_scalar(l, all);
}
