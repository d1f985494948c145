// Arrays that a kernel makes: views of an address, and local arrays, which are on the stack.
//
// A variable owns the local array that it is first given, and assignment copies the elements. So an array
// that one trip of a loop has made keeps its contents when the next trip makes another in the same place.
#include "compiler/lower/places/local_arrays.h"

#include "compiler/lower/calls/calls.h"
#include "compiler/lower/places/references.h"
#include "compiler/lower/values.h"

// A dense array, or NULL if `shape` and `dtype` do not describe one.
static value *dense_array(const lowering *l, const value *shape, const value *dtype) {
    bool is_tuple = shape->kind == VALUE_TUPLE, is_vector = value_has_kind(shape, WEFT_TYPE_VECTOR);
    int ndim = is_tuple || is_vector ? shape->count : 1;
    if (!value_is(dtype, WEFT_VALUE_TYPE)) return NULL;
    value *array = value_new(l, weft_type_array(dtype->known.type, ndim));
    ir_node *stride = ir_int(l->b, WEFT_INT64, (int64_t)dtype->known.type->size_bytes);
    for (int d = ndim - 1; d >= 0; d--) {
        const value *extent = shape;
        if (is_tuple) extent = shape->items[d];
        if (is_vector) extent = value_scalar(l, shape->parts[d]);
        if (!value_is_integer(extent)) return NULL;
        array->parts[array_extent_leaf(d)] = value_convert(l, extent, WEFT_INT64);
        array->parts[array_stride_leaf(d)] = stride;
        stride = ir_binary(l->b, IR_MUL, stride, array->parts[array_extent_leaf(d)]);
    }
    array->parts[ARRAY_GRAD_DELTA] = ir_no_gradient(l->b);
    return array;
}

enum { MOST_TRACED_SUMS = 6 };

// Whether the address is the `ptr` of an array, with at most `depth` offsets added or subtracted.
static bool follows_array(const lowering *l, const ir_node *address, int depth) {
    FOR_EACH(known, l->unit->array_addresses) {
        if (*known == address) return true;
    }
    if (!depth || (address->op != IR_ADD && address->op != IR_SUB)) return false;
    return follows_array(l, address->args[0], depth - 1) ||
           (address->op == IR_ADD && follows_array(l, address->args[1], depth - 1));
}

const value *lower_array(lowering *l, call *c) {
    const value *args[3];
    if (!call_bind(c, "ptr,shape,dtype", args) || !args[0] || !args[1] || !args[2]) return NULL;
    value *array = dense_array(l, args[1], args[2]);
    if (!array) return NULL;
    ir_node *address = value_expect(l, args[0], weft_type_scalar(WEFT_UINT64), "ptr")->parts[0];
    bool is_librarys = l->function && l->function->is_builtin;
    l->unit->program->has_raw_addresses |= !is_librarys && !follows_array(l, address, MOST_TRACED_SUMS);
    array->parts[ARRAY_ADDRESS] = address;
    return array;
}

static int64_t element_count(const value *local) {
    int64_t count = 1;
    for (int d = 0; d < local->type->ndim; d++) count = min_i64(count * local->local_shape[d], INT32_MAX);
    return count;
}

static place element_at(const lowering *l, const value *local, ir_node *index) {
    const weft_type *type = local->type->element;
    return place_in_memory(
        type, address_step(l, local->parts[ARRAY_ADDRESS], index, element_count(local), type->size_bytes),
        ir_no_gradient(l->b));
}

static void fill_element(lowering *l, const value *to, const value *from, ir_node *index) {
    place target = element_at(l, to, index),
          source = from ? element_at(l, from, index) : place_of(value_zero(l, target.type));
    place_write(l, &target, place_read(l, &source));
}

// Copies the elements of `from`, or zeros if that is NULL.
static void fill(lowering *l, const value *to, const value *from) {
    enum { MOST_UNROLLED_LEAVES = 256 };
    ir_builder *b = l->b;
    int64_t count = element_count(to), leaves = type_leaf_count(to->type->element);
    if (count * leaves <= MOST_UNROLLED_LEAVES) {
        if (leaves) {
            for (int64_t i = 0; i < count; i++) fill_element(l, to, from, ir_int(b, WEFT_INT32, i));
        }
        return;
    }
    ir_block *body = ir_open(b, true);
    ir_node *index = ir_loop_param(b, body, ir_int(b, WEFT_INT32, 0));
    fill_element(l, to, from, index);
    ir_node *next = ir_binary(b, IR_ADD, index, ir_int(b, WEFT_INT32, 1)),
            *goes_on = ir_binary(b, IR_LT, next, ir_int(b, WEFT_INT32, count));
    ir_yield(b, body, next);
    ir_close(b);
    ir_loop(b, body, goes_on);
}

// Gives a dense array of a constant shape its memory.
static const value *allocate(const lowering *l, value *array) {
    int64_t *shape = NEW_ARRAY(l->arena, int64_t, array->type->ndim);
    for (int d = 0; d < array->type->ndim; d++) {
        const ir_node *extent = array->parts[array_extent_leaf(d)];
        if (!ir_is_const(extent) || extent->integer < 0)
            lower_fail(l, WEFT_COMPILE_ERROR,
                       "expected constants that are not negative as the shape of a local array");
        shape[d] = min_i64(extent->integer, INT32_MAX);
    }
    array->local_shape = shape;
    array->parts[ARRAY_ADDRESS] =
        ir_stack(l->b, (size_t)element_count(array) * array->type->element->size_bytes);
    return array;
}

const value *lower_zeros(lowering *l, call *c) {
    const value *args[2];
    if (!call_bind(c, "shape,dtype", args) || !args[0]) return NULL;
    value *array = dense_array(l, args[0], args[1] ? args[1] : value_type(l, weft_type_scalar(WEFT_FLOAT32)));
    if (array) fill(l, allocate(l, array), NULL);
    l->fresh_array = array;
    return array;
}

// Zeros cost little where all elements are then written, and keep all forms of a kernel alike.
const value *lower_empty(lowering *l, call *c) { return lower_zeros(l, c); }

const value *local_array_of(lowering *l, const value *vector) {
    const value *array = allocate(l, dense_array(l, value_int(l, vector->count),
                                                 value_type(l, weft_type_scalar(vector->type->scalar))));
    for (int i = 0; i < vector->count; i++) {
        place target = element_at(l, array, ir_int(l->b, WEFT_INT32, i));
        place_write(l, &target, value_scalar(l, vector->parts[i]));
    }
    return l->fresh_array = array;
}

const value *local_array_copy(lowering *l, const value *to, const value *from) {
    if (!to && from == l->fresh_array) {
        l->fresh_array = NULL;
        return from;
    }
    if (!to) {
        value *shape = value_tuple(l, from->type->ndim);
        for (int d = 0; d < shape->count; d++) shape->items[d] = value_int(l, from->local_shape[d]);
        to = allocate(l, dense_array(l, shape, value_type(l, from->type->element)));
    }
    fill(l, to, from);
    return to;
}

const value *local_array_view(const lowering *l, const value *v) {
    return v->local_shape ? value_rebuild(l, value_new(l, v->type), &(ir_node **){v->parts}) : v;
}
