// The arguments of tile builtins that have to be known while compiling.
#include "compiler/lower/tiles/operations.h"
#include "compiler/lower/variables/variables.h"

const value *as_tuple(lowering *l, const value *v) {
    if (v->kind == VALUE_TUPLE) return v;
    const value *items = value_is(v, WEFT_VALUE_OBJECT) ? lower_host_tuple(l, v) : NULL;
    if (items) return items;
    bool is_vector = value_has_kind(v, WEFT_TYPE_VECTOR);
    value *tuple = value_tuple(l, is_vector ? v->count : 1);
    for (int i = 0; i < tuple->count; i++) tuple->items[i] = is_vector ? value_scalar(l, v->parts[i]) : v;
    return tuple;
}

int32_t constant_argument(const lowering *l, const value *v, const char *name) {
    int64_t integer;
    if (!value_constant_int(v, &integer) || integer != (int32_t)integer) {
        lower_fail(l, WEFT_VALUE_ERROR, "expected a constant integer for %s, but found %s%s", name,
                   value_describe(l, v), value_is_integer(v) ? " that is known only at run time" : "");
    }
    return (int32_t)integer;
}

const char *word_argument(const value *v, const char *otherwise) {
    if (!v) return otherwise;
    return value_is(v, WEFT_VALUE_STRING) ? v->known.text : "";
}

bool flag_argument(const lowering *l, const value *v, const char *name, bool otherwise) {
    if (v && (!value_has_kind(v, WEFT_TYPE_SCALAR) || !ir_is_const(v->parts[0])))
        lower_fail(l, WEFT_VALUE_ERROR, "expected True or False for %s, but found %s", name,
                   value_describe(l, v));
    return v ? v->parts[0]->bits != 0 : otherwise;
}

ir_shape shape_argument(lowering *l, const value *v) {
    const value *extents = as_tuple(l, v);
    if (extents->count < 1 || extents->count > WEFT_MAX_DIMS)
        lower_fail(l, WEFT_VALUE_ERROR, "expected a shape of 1 to %d extents, but found %d", WEFT_MAX_DIMS,
                   extents->count);
    ir_shape shape = {extents->count};
    for (int d = 0; d < shape.ndim; d++) {
        shape.extents[d] = constant_argument(l, extents->items[d], "an extent of a tile");
        if (shape.extents[d] < 1)
            lower_fail(l, WEFT_VALUE_ERROR, "expected positive extents for a tile, but found %d",
                       shape.extents[d]);
    }
    return shape;
}

int axis_argument(const lowering *l, const value *v, int ndim) {
    int axis = v ? constant_argument(l, v, "axis") : 0;
    if (axis < -ndim || axis >= ndim)
        lower_fail(l, WEFT_VALUE_ERROR, "expected an axis from %d to %d, but found %d", -ndim, ndim - 1,
                   axis);
    return axis < 0 ? axis + ndim : axis;
}

const weft_type *dtype_argument(const lowering *l, const value *v, const weft_type *otherwise) {
    if (v && !value_is(v, WEFT_VALUE_TYPE))
        lower_fail(l, WEFT_TYPE_ERROR, "expected a type for dtype, but found %s", value_describe(l, v));
    return v ? v->known.type : otherwise;
}

void offset_argument(lowering *l, const value *v, int ndim, bool may_be_short, ir_node **out) {
    const value *given = v ? as_tuple(l, v) : value_tuple(l, 0);
    if (given->count > ndim || (v && given->count < ndim && !may_be_short))
        lower_fail(l, WEFT_VALUE_ERROR, "expected an offset of %d integers, but found %d", ndim,
                   given->count);
    for (int d = 0; d < ndim; d++)
        out[d] = d < given->count ? expect_index(l, given->items[d])->parts[0] : ir_int(l->b, WEFT_INT32, 0);
}

// The compiler sees for itself which tiles can stay in registers.
const value *with_storage(const lowering *l, const value *tile, const value *storage) {
    const char *name = word_argument(storage, "register");
    if (!same_text(name, "register") && !same_text(name, "shared"))
        lower_fail(l, WEFT_VALUE_ERROR, "expected \"register\" or \"shared\" for storage");
    tile_window window = *tile->tile;
    window.is_shared = *name == 's';
    ir_shape shape = shape_of(tile);
    if (window.is_shared)
        l->unit->shared_tile_bytes += shape_size(&shape) * (int64_t)element_of(tile)->size_bytes;
    return tile_with(l, tile->type, tile->parts[0], window);
}
