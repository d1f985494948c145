// What needs an address: `wp.ref` parameters, `wp.address_of`, and arrays that a kernel makes.
//
// All of them use the stack. A later pass turns it back into values wherever it can.
#include "compiler/lower/context.h"

static ir_node *no_grad(const lowering *l) { return ir_int(l->b, WEFT_UINT64, 0); }

static place place_on_stack(lowering *l, const value *initial) {
    place p = place_in_memory(initial->type, ir_stack(l->b, initial->type->size_bytes), no_grad(l));
    place_write(l, &p, initial);
    return p;
}

place place_of_reference(const value *reference) {
    return place_in_memory(reference->type, reference->parts[0], reference->parts[1]);
}

static ir_node *step(const lowering *l, ir_node *address, ir_node *index, int64_t extent,
                     size_t stride_bytes) {
    return ir_index(l->b, address, index, ir_int(l->b, WEFT_INT64, extent),
                    ir_int(l->b, WEFT_INT64, (int64_t)stride_bytes), false);
}

const value *reference_to_place(const lowering *l, const place *p) {
    const type_leaf *whole = type_leaves(p->root_type), *own = type_leaves(p->type);
    int count = type_leaf_count(p->type);
    uint32_t offset_bytes = count ? whole[place_leaf(p, 0)].offset_bytes - own[0].offset_bytes : 0;
    for (int i = 0; i < count; i++) {
        if (whole[place_leaf(p, i)].offset_bytes != offset_bytes + own[i].offset_bytes)
            lower_fail(l, WEFT_COMPILE_ERROR,
                       "expected components that lie side by side, to take the address of");
    }
    value *reference = NEW(l->arena, value);
    *reference = (value){
        .kind = VALUE_REFERENCE, .type = p->type, .count = 2, .parts = NEW_ARRAY(l->arena, ir_node *, 2)};
    reference->parts[0] =
        offset_bytes ? step(l, p->address, ir_int(l->b, WEFT_INT32, 1), 2, offset_bytes) : p->address;
    reference->parts[1] = p->grad_delta;
    return reference;
}

const value *reference_to_stack(lowering *l, const value *initial) {
    place p = place_on_stack(l, initial);
    return reference_to_place(l, &p);
}

// ---- wp.ref

static bool is_assignable(const argument *given) {
    return given->place && given->place->type &&
           (!given->place->root || given->place->variable != NO_VARIABLE);
}

void expect_assignable(const lowering *l, const argument *given, const char *parameter) {
    if (is_assignable(given)) return;
    lower_fail(l, WEFT_COMPILE_ERROR,
               "expected a variable, an array element or a part of one for the wp.ref parameter '%s'",
               parameter);
}

// Two arguments that are parts of one variable share its copy, so they alias as they should.
static const place *spilled(lowering *l, int variable, spill_list *spills) {
    FOR_EACH(known, *spills) {
        if (known->variable == variable) return &known->memory;
    }
    PUSH(l->arena, *spills, ((spill){variable, place_on_stack(l, l->variables[variable])}));
    return &spills->items[spills->count - 1].memory;
}

const value *pass_by_reference(lowering *l, const weft_function *f, int position, const argument *given,
                               spill_list *spills) {

    if (f->is_builtin && (!is_assignable(given) || given->written->kind != AST_NAME))
        return reference_to_stack(l, given->value);
    expect_assignable(l, given, f->parameters[position].name);
    place p = *given->place;
    if (!p.root) return reference_to_place(l, &p);

    const place *whole = spilled(l, p.variable, spills);
    p.address = whole->address;
    p.grad_delta = whole->grad_delta;
    ir_node *shift = ir_int(l->b, WEFT_INT32, 0);
    int64_t extent = 0;
    FOR_EACH(c, p.choices) {
        shift = ir_select(l->b, c->when, ir_int(l->b, WEFT_INT32, c->shift), shift);
        extent = max_i64(extent, c->shift + 1);
    }
    if (extent) p.address = step(l, p.address, shift, extent, scalar_bytes(p.type->scalar));
    return reference_to_place(l, &p);
}

void restore_spills(lowering *l, const spill_list *spills) {
    FOR_EACH(known, *spills) l->variables[known->variable] = place_read(l, &known->memory);
}

// ---- wp.address_of

static bool find_address_of(void *context, ast *node) {
    lowering *l = context;
    if (node->kind != AST_CALL || !node->items.count || !node->left->text ||
        !same_text(node->left->text, "address_of"))
        return true;
    const ast *root = node->items.items[0];
    while (root->kind == AST_ATTRIBUTE || root->kind == AST_SUBSCRIPT || root->kind == AST_KEYWORD)
        root = root->left;
    int number = root->kind == AST_NAME ? variable_number(l, root->text) : NO_VARIABLE;
    if (number != NO_VARIABLE) l->notes[number].needs_address = true;
    return true;
}

void find_addressed_variables(lowering *l) {
    if (!l->function->is_builtin) ast_walk_list(&l->function->def->body, find_address_of, l);
}

const value *lower_address_of(lowering *l, call *c) {
    const place *p = c->arguments.count == 1 ? c->arguments.items[0].place : NULL;
    return p && !p->root ? value_scalar(l, reference_to_place(l, p)->parts[0]) : NULL;
}

// ---- Arrays

// A dense array, or NULL if `shape` and `dtype` do not describe one.
static value *dense_array(const lowering *l, const value *shape, const value *dtype) {
    bool is_tuple = shape->kind == VALUE_TUPLE, is_vector = value_has_kind(shape, WEFT_TYPE_VECTOR);
    int ndim = is_tuple || is_vector ? shape->count : 1;
    if (!value_is(dtype, WEFT_VALUE_TYPE)) return NULL;
    value *array = value_new(l, weft_type_array(dtype->known.type, ndim));
    ir_node *stride = ir_int(l->b, WEFT_INT64, (int64_t)dtype->known.type->size_bytes);
    for (int d = ndim - 1; d >= 0; d--) {
        const value *extent = is_tuple    ? shape->items[d]
                              : is_vector ? value_scalar(l, shape->parts[d])
                                          : shape;
        if (!value_is_integer(extent)) return NULL;
        array->parts[array_extent_leaf(d)] = value_convert(l, extent, WEFT_INT64);
        array->parts[array_stride_leaf(d)] = stride;
        stride = ir_binary(l->b, IR_MUL, stride, array->parts[array_extent_leaf(d)]);
    }
    array->parts[ARRAY_GRAD_DELTA] = no_grad(l);
    return array;
}

const value *lower_array(lowering *l, call *c) {
    const value *args[3];
    if (!call_bind(c, "ptr,shape,dtype", args) || !args[0] || !args[1] || !args[2]) return NULL;
    value *array = dense_array(l, args[1], args[2]);
    if (array)
        array->parts[ARRAY_ADDRESS] =
            value_expect(l, args[0], weft_type_scalar(WEFT_UINT64), "ptr")->parts[0];
    return array;
}

static void zero_element(lowering *l, const weft_type *type, ir_node *start, ir_node *index, int64_t count) {
    place p = place_in_memory(type, step(l, start, index, count, type->size_bytes), no_grad(l));
    place_write(l, &p, value_zero(l, type));
}

const value *lower_zeros(lowering *l, call *c) {
    enum { MOST_UNROLLED_LEAVES = 256 };
    const value *args[2];
    if (!call_bind(c, "shape,dtype", args) || !args[0]) return NULL;
    value *array = dense_array(l, args[0], args[1] ? args[1] : value_type(l, weft_type_scalar(WEFT_FLOAT32)));
    if (!array) return NULL;
    const weft_type *type = array->type->element;
    int64_t count = 1;
    for (int d = 0; d < array->type->ndim; d++) {
        const ir_node *extent = array->parts[array_extent_leaf(d)];
        if (!ir_is_const(extent) || (int64_t)extent->imm < 0)
            lower_fail(l, WEFT_COMPILE_ERROR,
                       "expected constants that are not negative as the shape of a local array");
        count = min_i64(count * min_i64((int64_t)extent->imm, INT32_MAX), INT32_MAX);
    }
    ir_builder *b = l->b;
    ir_node *start = array->parts[ARRAY_ADDRESS] = ir_stack(b, (size_t)count * type->size_bytes);
    if (count * type_leaf_count(type) <= MOST_UNROLLED_LEAVES) {
        for (int64_t i = 0; type_leaf_count(type) && i < count; i++)
            zero_element(l, type, start, ir_int(b, WEFT_INT32, i), count);
        return array;
    }
    ir_block *body = ir_open(b, true);
    ir_node *index = ir_loop_param(b, body, ir_int(b, WEFT_INT32, 0));
    zero_element(l, type, start, index, count);
    ir_node *next = ir_binary(b, IR_ADD, index, ir_int(b, WEFT_INT32, 1)),
            *goes_on = ir_binary(b, IR_LT, next, ir_int(b, WEFT_INT32, count));
    ir_yield(b, body, next);
    ir_close(b);
    ir_loop(b, body, goes_on);
    return array;
}

// ---- wp.cast

const value *lower_cast(lowering *l, call *c) {
    const value *args[2];
    if (!call_bind(c, "a,dtype", args) || !args[0] || !args[1] || args[0]->kind != VALUE_DATA ||
        !value_is(args[1], WEFT_VALUE_TYPE))
        return NULL;
    const weft_type *from = args[0]->type, *to = args[1]->known.type;
    if (from->size_bytes != to->size_bytes || from->array_count || to->array_count) return NULL;
    value *result = value_new(l, to);
    if (!type_is_numeric(from) || !type_is_numeric(to) || result->count != args[0]->count ||
        to->scalar == WEFT_BOOL || from->scalar == WEFT_BOOL) {
        place p = place_in_memory(to, place_on_stack(l, args[0]).address, no_grad(l));
        return place_read(l, &p);
    }
    for (int i = 0; i < result->count; i++)
        result->parts[i] = ir_bitcast(l->b, to->scalar, args[0]->parts[i]);
    return result;
}
