// Places: what attributes and subscripts name, for reading, assigning and atomic updates.
//
// A place is some leaves of a root, which is a value or an element in memory. A runtime index into memory
// moves the address. One into a value makes a list of choices, of which exactly one holds, so values need no
// memory.
#include "compiler/lower/context.h"

typedef struct choice {
    ir_node *when;
    int shift; // added to each leaf number
} choice;

typedef struct place {
    const value *root; // NULL in memory
    int variable;      // that holds the root, or NO_VARIABLE
    ir_node *address, *grad_delta;
    const weft_type *root_type;
    const weft_type *type; // NULL if the root is not data
    int *leaves;           // of the root, for each leaf of `type`; NULL for all of them
    LIST(choice) choices;
} place;

static place place_of(const value *v) {
    return (place){.root = v, .variable = NO_VARIABLE, .root_type = v->type, .type = v->type};
}

static int leaf_number(const place *p, int i) { return p->leaves ? p->leaves[i] : i; }

// Narrows a place to the leaves `first`, `first + step`, ... of what it is now.
static void narrow(const lowering *l, place *p, const weft_type *type, int first, int step) {
    int *leaves = NEW_ARRAY(l->arena, int, type_leaf_count(checked_type(l, type)));
    for (int i = 0; i < type_leaf_count(type); i++) leaves[i] = leaf_number(p, first + i * step);
    p->leaves = leaves;
    p->type = type;
}

// ---- Reading and writing

static ir_node *access_leaf(const lowering *l, const place *p, int i, ir_op op, ir_node *x, ir_node *y) {
    type_leaf leaf = type_leaves(p->root_type)[leaf_number(p, i)];
    ir_node *stored = x ? ir_cast(l->b, leaf.stored, x) : NULL;
    return ir_access(l->b, op, leaf.stored, p->address, p->grad_delta, leaf.offset_bytes, stored, y);
}

// Between a gradient's address and its distance from the array, keeping 0 for none.
static ir_node *shift_unless_zero(const lowering *l, ir_op op, ir_node *x, ir_node *address) {
    return ir_select(l->b, ir_cast(l->b, WEFT_BOOL, x), ir_binary(l->b, op, x, address), x);
}

static const value *place_read(const lowering *l, const place *p) {
    if (p->root && !p->leaves) return p->root;
    value *v = value_new(l, p->type);
    for (int i = 0; i < v->count; i++) {
        type_leaf leaf = type_leaves(p->type)[i];
        if (!p->root) {
            v->parts[i] = ir_cast(l->b, leaf.scalar, access_leaf(l, p, i, IR_LOAD, NULL, NULL));
            if (leaf.is_grad_delta) v->parts[i] = shift_unless_zero(l, IR_SUB, v->parts[i], v->parts[i - 1]);
            continue;
        }
        v->parts[i] = p->root->parts[p->leaves[i]];
        FOR_EACH(c, p->choices)
            v->parts[i] = ir_select(l->b, c->when, p->root->parts[p->leaves[i] + c->shift], v->parts[i]);
    }
    return v;
}

static void place_write(lowering *l, const place *p, const value *v) {
    if (p->root && (p->variable == NO_VARIABLE || !p->leaves)) {
        lower_fail(l, WEFT_COMPILE_ERROR, "expected a variable or an array element to assign to");
    }
    v = value_expect(l, v, p->type, "this assignment");
    if (!p->root) {
        for (int i = 0; i < v->count; i++) {
            bool is_delta = type_leaves(p->type)[i].is_grad_delta;
            access_leaf(l, p, i, IR_STORE,
                        is_delta ? shift_unless_zero(l, IR_ADD, v->parts[i], v->parts[i - 1]) : v->parts[i],
                        NULL);
        }
        return;
    }
    value *updated = value_new(l, p->root_type);
    memcpy(updated->parts, p->root->parts, (size_t)updated->count * sizeof(ir_node *));
    for (int i = 0; i < v->count; i++) {
        ir_node **part = &updated->parts[p->leaves[i]];
        if (!p->choices.count) *part = v->parts[i];
        FOR_EACH(c, p->choices) part[c->shift] = ir_select(l->b, c->when, v->parts[i], part[c->shift]);
    }
    l->variables[p->variable] = updated;
}

static const value *place_update(const lowering *l, const place *p, ir_op op, const value *x,
                                 const value *y) {
    value *old = value_new(l, p->type);
    for (int i = 0; i < old->count; i++)
        old->parts[i] = access_leaf(l, p, i, op, x->parts[i], y ? y->parts[i] : NULL);
    return old;
}

// ---- Subscripts

// An index, or a slice with optional start, stop and step.
typedef struct subscript {
    const value *index;
    const value *bounds[3];
} subscript;

static const value *expect_index(const lowering *l, const value *v) {
    if (!value_is_integer(v))
        lower_fail(l, WEFT_TYPE_ERROR, "expected an integer as an index, but found %s", value_describe(l, v));
    return v;
}

static subscript lower_subscript(lowering *l, const ast *node) {
    subscript s = {0};
    span previous = lower_enter(l, node->where);
    const ast *bounds[3] = {node->left, node->right, node->extra};
    if (node->kind != AST_SLICE) s.index = expect_index(l, lower_expression(l, node));
    for (int i = 0; i < 3 && !s.index; i++)
        s.bounds[i] = bounds[i] ? expect_index(l, lower_expression(l, bounds[i])) : NULL;
    lower_leave(l, previous);
    return s;
}

typedef struct slice_nodes {
    ir_node *start, *count, *step;
} slice_nodes;

// Python's rules: bounds count from the end when negative, and are clamped.
static slice_nodes resolve_slice(const lowering *l, const subscript *s, ir_node *extent) {
    ir_builder *b = l->b;
    ir_node *zero = ir_int(b, WEFT_INT64, 0), *one = ir_int(b, WEFT_INT64, 1);
    ir_node *step = s->bounds[2] ? value_convert(l, s->bounds[2], WEFT_INT64) : one;
    if (step == zero) lower_fail(l, WEFT_COMPILE_ERROR, "the step of a slice cannot be zero");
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

// Gives an element, or a view if dimensions are left.
static place index_array(const lowering *l, const value *array, const subscript *subscripts, int count) {
    const weft_type *type = array->type;
    if (count > type->ndim) {
        lower_fail(l, WEFT_INDEX_ERROR, "expected at most %d %s for %s, but found %d", type->ndim,
                   type->ndim == 1 ? "index" : "indices", type->name, count);
    }
    ir_node *parts[ARRAY_FIRST_DIM + 2 * WEFT_MAX_DIMS], *address = array->parts[ARRAY_ADDRESS];
    int kept = 0;
    for (int d = 0; d < type->ndim; d++) {
        ir_node *extent = array->parts[array_extent_leaf(d)], *stride = array->parts[array_stride_leaf(d)];
        if (d < count && subscripts[d].index) {
            ir_node *index = subscripts[d].index->parts[0];
            address = ir_index(l->b, address, index, extent, stride, scalar_is_signed(index->type));
            continue;
        }
        if (d < count) {
            slice_nodes slice = resolve_slice(l, &subscripts[d], extent);
            address = ir_index(l->b, address, slice.start, extent, stride, false);
            extent = slice.count;
            stride = ir_binary(l->b, IR_MUL, stride, slice.step);
        }
        parts[array_extent_leaf(kept)] = extent;
        parts[array_stride_leaf(kept++)] = stride;
    }
    ir_node *grad_delta = array->parts[ARRAY_GRAD_DELTA];
    if (!kept) {
        return (place){.variable = NO_VARIABLE,
                       .address = address,
                       .grad_delta = grad_delta,
                       .root_type = type->element,
                       .type = type->element};
    }
    parts[ARRAY_ADDRESS] = address;
    parts[ARRAY_GRAD_DELTA] = grad_delta;
    value *view = value_new(l, weft_type_array(type->element, kept));
    memcpy(view->parts, parts, (size_t)view->count * sizeof(ir_node *));
    return place_of(view);
}

static int constant_position(const lowering *l, int64_t index, int extent, const char *of) {
    if (index < -extent || index >= extent) {
        lower_fail(l, WEFT_INDEX_ERROR, "expected an index from %d to %d for %s, but found %lld", -extent,
                   extent - 1, of, (long long)index);
    }
    return (int)(index < 0 ? index + extent : index);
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

// The positions that a subscript picks along one axis of a vector or matrix. A count of 0 drops the axis.
typedef struct axis_pick {
    int first, count, step;
} axis_pick;

static axis_pick pick_axis(const lowering *l, place *p, const subscript *s, int extent, int unit) {
    int64_t index;
    if (s->index && value_constant_int(s->index, &index))
        return (axis_pick){constant_position(l, index, extent, p->type->name), 0, 0};
    if (s->index) {
        if (extent > 1)
            shift_place(l, p, s->index->parts[0], extent, leaf_number(p, unit) - leaf_number(p, 0));
        return (axis_pick){0, 0, 0};
    }
    slice_nodes slice = resolve_slice(l, s, ir_int(l->b, WEFT_INT64, extent));
    if (!ir_is_const(slice.start) || !ir_is_const(slice.count) || !ir_is_const(slice.step) ||
        !slice.count->imm) {
        lower_fail(l, WEFT_COMPILE_ERROR,
                   "expected constant bounds that leave at least one component in a slice of %s",
                   p->type->name);
    }
    return (axis_pick){(int)slice.start->imm, (int)slice.count->imm, (int)slice.step->imm};
}

static void index_composite(const lowering *l, place *p, const subscript *subscripts, int count) {
    const weft_type *type = p->type;
    bool is_matrix = type->kind == WEFT_TYPE_MATRIX;
    if (count > 1 + is_matrix) {
        lower_fail(l, WEFT_INDEX_ERROR, "expected %s for %s, but found %d",
                   is_matrix ? "1 or 2 indices" : "1 index", type->name, count);
    }
    axis_pick rows = pick_axis(l, p, &subscripts[0], type->rows, type->columns),
              columns = {0, is_matrix ? type->columns : 0, 1};
    if (count == 2) columns = pick_axis(l, p, &subscripts[1], type->columns, 1);

    int row_count = rows.count ? rows.count : 1, column_count = columns.count ? columns.count : 1;
    int *leaves = NEW_ARRAY(l->arena, int, row_count *column_count);
    for (int i = 0; i < row_count * column_count; i++) {
        leaves[i] = leaf_number(p, (rows.first + i / column_count * rows.step) * type->columns +
                                       columns.first + i % column_count * columns.step);
    }
    p->leaves = leaves;
    p->type = checked_type(
        l, rows.count && columns.count   ? weft_type_matrix(type->scalar, rows.count, columns.count)
           : rows.count || columns.count ? weft_type_vector(type->scalar, rows.count + columns.count)
                                         : weft_type_scalar(type->scalar));
}

// A tuple is indexed while compiling, unless its items are scalars of one type, as those of a shape are.
static place index_tuple(const lowering *l, const value *tuple, const subscript *subscripts, int count) {
    int64_t index;
    if (count == 1 && subscripts->index && value_constant_int(subscripts->index, &index)) {
        return place_of(tuple->items[constant_position(l, index, tuple->count, "this tuple")]);
    }
    bool uniform = tuple->count && value_has_kind(tuple->items[0], WEFT_TYPE_SCALAR);
    for (int i = 0; i < tuple->count; i++) uniform &= tuple->items[i]->type == tuple->items[0]->type;
    if (!uniform)
        lower_fail(l, WEFT_TYPE_ERROR, "expected one constant index for %s", value_describe(l, tuple));
    value *vector = value_new(l, weft_type_vector(tuple->items[0]->type->scalar, tuple->count));
    for (int i = 0; i < tuple->count; i++) vector->parts[i] = tuple->items[i]->parts[0];
    place p = place_of(vector);
    index_composite(l, &p, subscripts, count);
    return p;
}

static place place_subscript(lowering *l, place p, const ast_list *items) {
    subscript *subscripts = NEW_ARRAY(l->arena, subscript, items->count);
    for (int i = 0; i < items->count; i++) subscripts[i] = lower_subscript(l, items->items[i]);
    if (p.type && type_is_composite(p.type)) {
        index_composite(l, &p, subscripts, items->count);
        return p;
    }
    const value *base = place_read(l, &p);
    if (value_has_kind(base, WEFT_TYPE_ARRAY)) return index_array(l, base, subscripts, items->count);
    if (base->kind == VALUE_TUPLE) return index_tuple(l, base, subscripts, items->count);
    lower_fail(l, WEFT_TYPE_ERROR,
               "expected an array, a vector, a matrix or a tuple in front of '[', but found %s",
               value_describe(l, base));
}

// ---- Attributes

static const value *array_attribute(const lowering *l, const value *array, const char *name) {
    if (same_text(name, "ndim")) return value_int(l, array->type->ndim);
    if (same_text(name, "ptr")) return value_scalar(l, array->parts[ARRAY_ADDRESS]);
    if (!same_text(name, "shape")) return NULL;
    value *shape = value_new(l, weft_type_vector(WEFT_INT32, WEFT_MAX_DIMS));
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        shape->parts[d] = d < array->type->ndim
                              ? ir_cast(l->b, WEFT_INT32, array->parts[array_extent_leaf(d)])
                              : ir_int(l->b, WEFT_INT32, 0);
    }
    return shape;
}

static bool narrow_to_member(const lowering *l, place *p, const char *name) {
    static const char components[] = "xyzw";
    const weft_type *type = p->type;
    for (int i = 0, first = 0; i < type->field_count; first += type_leaf_count(type->fields[i++].type)) {
        if (!same_text(type->fields[i].name, name)) continue;
        narrow(l, p, type->fields[i].type, first, 1);
        return true;
    }
    if (name[1]) return false;
    if (type->kind == WEFT_TYPE_TRANSFORM && (*name == 'p' || *name == 'q')) {
        narrow(l, p, *name == 'p' ? weft_type_vector(type->scalar, 3) : weft_type_quaternion(type->scalar),
               *name == 'p' ? 0 : 3, 1);
        return true;
    }
    int position = (int)strcspn(components, name);
    if ((type->kind != WEFT_TYPE_VECTOR && type->kind != WEFT_TYPE_QUATERNION) ||
        position >= min_i64(type->rows, 4))
        return false;
    narrow(l, p, weft_type_scalar(type->scalar), position, 1);
    return true;
}

static place place_attribute(lowering *l, place p, const char *name) {
    if (!p.type) {
        if (p.root->kind != VALUE_META)
            lower_fail(l, WEFT_ATTRIBUTE_ERROR, "%s has no attribute '%s'", value_describe(l, p.root), name);
        return place_of(lower_meta_attribute(l, p.root, name));
    }
    if (narrow_to_member(l, &p, name)) return p;
    const value *found = p.type->kind == WEFT_TYPE_ARRAY ? array_attribute(l, place_read(l, &p), name) : NULL;
    if (found) return place_of(found);
    if (p.root && !p.leaves && p.root->known.object) { // as in `Colour.RED.value`
        return place_of(lower_meta_attribute(l, &(value){.kind = VALUE_META, .known = p.root->known}, name));
    }
    if (p.type->kind != WEFT_TYPE_STRUCT && !same_text(name, "dtype")) {
        lower_fail(l, WEFT_ATTRIBUTE_ERROR, "%s has no attribute '%s'", p.type->name, name);
    }
    return place_of(lower_meta_attribute(l, value_type(l, p.type), name));
}

static place lower_place(lowering *l, const ast *node) {
    if (node->kind != AST_ATTRIBUTE && node->kind != AST_SUBSCRIPT) {
        place p = place_of(lower_expression(l, node));
        int number = node->kind == AST_NAME ? variable_number(l, node->text) : NO_VARIABLE;
        if (number != NO_VARIABLE && l->variables[number]) p.variable = number;
        return p;
    }
    span previous = lower_enter(l, node->where);
    place base = lower_place(l, node->left);
    place p = node->kind == AST_ATTRIBUTE ? place_attribute(l, base, node->text)
                                          : place_subscript(l, base, &node->items);
    lower_leave(l, previous);
    return p;
}

// ---- Statements

const value *lower_read(lowering *l, const ast *node) {
    place p = lower_place(l, node);
    return place_read(l, &p);
}

void lower_assign(lowering *l, const ast *target, const value *v) {
    if (target->kind == AST_NAME) {
        variable_assign(l, variable_number(l, target->text), v);
    } else if (target->kind == AST_TUPLE) {
        if (v->kind != VALUE_TUPLE || v->count != target->items.count) {
            lower_fail(l, WEFT_COMPILE_ERROR, "expected %d values to unpack, but found %s",
                       target->items.count, value_describe(l, v));
        }
        for (int i = 0; i < v->count; i++) lower_assign(l, target->items.items[i], v->items[i]);
    } else {
        place p = lower_place(l, target);
        place_write(l, &p, v);
    }
}

static bool has_atomic(const weft_type *type, ir_op op) {
    bool is_bitwise = op == IR_ATOMIC_AND || op == IR_ATOMIC_OR || op == IR_ATOMIC_XOR;
    bool has_width = scalar_bytes(type->scalar) >= 4 || (scalar_is_half(type->scalar) && op != IR_ATOMIC_CAS);
    return type_is_numeric(type) && has_width && !(is_bitwise && scalar_is_float(type->scalar)) &&
           (type->kind == WEFT_TYPE_SCALAR || (op != IR_ATOMIC_CAS && op != IR_ATOMIC_EXCH));
}

void lower_augmented(lowering *l, const ast *statement) {
    static const struct {
        const char *name;
        ir_op op;
    } atomics[] = {{"add", IR_ATOMIC_ADD},
                   {"sub", IR_ATOMIC_ADD},
                   {"bit_and", IR_ATOMIC_AND},
                   {"bit_or", IR_ATOMIC_OR},
                   {"bit_xor", IR_ATOMIC_XOR}};
    place p = lower_place(l, statement->left);
    const value *operand = lower_expression(l, statement->right);
    for (size_t i = 0; !p.root && i < COUNT_OF(atomics); i++) {
        if (!same_text(atomics[i].name, statement->text) || !has_atomic(p.type, atomics[i].op)) continue;
        operand = value_expect(l, operand, p.type, "this update");
        place_update(l, &p, atomics[i].op,
                     same_text(statement->text, "sub") ? value_map(l, IR_NEG, operand, NULL) : operand, NULL);
        return;
    }
    const value *result = call_operator(l, statement->text, place_read(l, &p), operand);
    if (statement->left->kind == AST_NAME)
        lower_assign(l, statement->left, result);
    else
        place_write(l, &p, result);
}

const value *lower_atomic(lowering *l, const call *c, ir_op op, bool negate) {
    static const char *const indices[] = {"i", "i,j", "i,j,k", "i,j,k,l"};
    int operand_count = op == IR_ATOMIC_CAS ? 2 : 1, index_count = c->arguments.count - 1 - operand_count;
    const value *args[WEFT_MAX_DIMS + 3];
    if (index_count < 1 || index_count > WEFT_MAX_DIMS ||
        !call_bind(c,
                   arena_format(l->arena, "arr,%s,%svalue", indices[index_count - 1],
                                operand_count == 2 ? "compare," : ""),
                   args) ||
        !value_has_kind(args[0], WEFT_TYPE_ARRAY) || args[0]->type->ndim != index_count) {
        lower_fail(l, WEFT_TYPE_ERROR,
                   "expected an array, an index for each of its dimensions and %s for wp.%s, but found %s",
                   operand_count == 2 ? "two values" : "a value", c->name, call_describe(l, c));
    }
    subscript subscripts[WEFT_MAX_DIMS];
    for (int d = 0; d < index_count; d++) subscripts[d] = (subscript){.index = expect_index(l, args[1 + d])};
    place p = index_array(l, args[0], subscripts, index_count);
    if (!has_atomic(p.type, op))
        lower_fail(l, WEFT_TYPE_ERROR, "wp.%s cannot update an array of %s", c->name, p.type->name);

    const char *purpose = arena_format(l->arena, "the value of wp.%s", c->name);
    const value *x = value_expect(l, args[1 + index_count], p.type, purpose);
    const value *y = operand_count == 2 ? value_expect(l, args[2 + index_count], p.type, purpose) : NULL;
    return place_update(l, &p, op, negate ? value_map(l, IR_NEG, x, NULL) : x, y);
}
