// Places: what names, attributes and subscripts stand for, for reading, assigning and atomic updates.
#include "compiler/lower/builtins/intrinsics.h"
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/control/statements.h"
#include "compiler/lower/expressions.h"
#include "compiler/lower/jets/jets.h"
#include "compiler/lower/places/local_arrays.h"
#include "compiler/lower/places/references.h"
#include "compiler/lower/tiles/tiles.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

place place_of(const value *v) {
    return (place){.root = v, .variable = NO_VARIABLE, .root_type = v->type, .type = v->type};
}

place place_in_memory(const weft_type *type, ir_node *address, ir_node *grad_delta) {
    return (place){.variable = NO_VARIABLE,
                   .address = address,
                   .grad_delta = grad_delta,
                   .root_type = type,
                   .type = type};
}

// Narrows a place to the leaves `first`, `first + step`, ... of what it is now.
static void narrow(const lowering *l, place *p, const weft_type *type, int first, int step) {
    int *leaves = NEW_ARRAY(l->arena, int, type_leaf_count(checked_type(l, type)));
    for (int i = 0; i < type_leaf_count(type); i++) leaves[i] = place_leaf(p, first + i * step);
    p->leaves = leaves;
    p->type = type;
    p->is_slice = false;
}

place place_of_field(const lowering *l, const place *p, int field) {
    if (p->fields) return p->fields[field];
    int first = 0;
    for (int i = 0; i < field; i++) first += type_leaf_count(p->type->fields[i].type);
    place part = *p;
    narrow(l, &part, p->type->fields[field].type, first, 1);
    return part;
}

void narrow_jet(const lowering *l, place *p, place *fields, const weft_type *plain) {
    p->type = checked_type(l, jet_like(p->type, plain));
    p->fields = fields;
    for (int i = 0; i < p->type->field_count; i++) fields[i].type = p->type->fields[i].type;
}

// ---- Reading and writing

ir_node *access_leaf(const lowering *l, const place *p, int i, ir_op op, ir_node *x, ir_node *y) {
    if (p->fields) {
        for (p = p->fields; i >= type_leaf_count(p->type); p++) i -= type_leaf_count(p->type);
    }
    type_leaf leaf = type_leaves(p->root_type)[place_leaf(p, i)];
    ir_node *stored = x ? ir_cast(l->b, leaf.stored, x) : NULL;
    return ir_access(l->b, op, leaf.stored, p->address, p->grad_delta, leaf.offset_bytes, stored, y);
}

// Converts between a gradient's address and its distance from the array, keeping 0 for none.
static ir_node *shift_unless_zero(const lowering *l, ir_op op, ir_node *x, ir_node *address) {
    return ir_select(l->b, ir_cast(l->b, WEFT_BOOL, x), ir_binary(l->b, op, x, address), x);
}

const value *place_read(const lowering *l, const place *p) {
    if (p->fields) {
        ir_list nodes = {0};
        for (int i = 0; i < p->type->field_count; i++) value_flatten(l, place_read(l, &p->fields[i]), &nodes);
        return value_rebuild(l, value_new(l, p->type), &nodes.items);
    }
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

void place_write(lowering *l, const place *p, const value *v) {
    if (p->fields) {
        ir_node **next = value_expect(l, v, p->type, "this assignment")->parts;
        for (int i = 0; i < p->type->field_count; i++)
            place_write(l, &p->fields[i], value_rebuild(l, value_new(l, p->fields[i].type), &next));
        return;
    }
    if (p->root && p->root->tile && p->variable == NO_VARIABLE) {
        assign_to_view(l, p->root, v);
        return;
    }
    if (p->root && p->variable == NO_VARIABLE)
        lower_fail(l, WEFT_COMPILE_ERROR, "expected a variable or an array element to assign to");
    if (p->root && !p->leaves) {
        variable_assign(l, p->variable, v);
        return;
    }
    v = value_expect(l, v, p->type, "this assignment");
    if (!p->root) {
        bool is_lane_write = begin_lane_write(l, p);
        for (int i = 0; i < v->count; i++) {
            bool is_delta = type_leaves(p->type)[i].is_grad_delta;
            access_leaf(l, p, i, IR_STORE,
                        is_delta ? shift_unless_zero(l, IR_ADD, v->parts[i], v->parts[i - 1]) : v->parts[i],
                        NULL);
        }
        if (is_lane_write) end_lane_write(l);
        return;
    }
    value *updated = value_new(l, p->root_type);
    memcpy(updated->parts, l->variables[p->variable]->parts, (size_t)updated->count * sizeof(ir_node *));
    for (int i = 0; i < v->count; i++) {
        ir_node **part = &updated->parts[p->leaves[i]];
        if (!p->choices.count) *part = v->parts[i];
        FOR_EACH(c, p->choices) part[c->shift] = ir_select(l->b, c->when, v->parts[i], part[c->shift]);
    }
    variable_set(l, p->variable, updated);
}

static const value *place_update(const lowering *l, const place *p, ir_op op, const value *x,
                                 const value *y) {
    value *old = value_new(l, p->type);
    for (int i = 0; i < old->count; i++)
        old->parts[i] = access_leaf(l, p, i, op, x->parts[i], y ? y->parts[i] : NULL);
    return old;
}

// ---- Attributes

static const value *array_attribute(const lowering *l, const value *array, const char *name) {
    if (same_text(name, "ndim")) return value_int(l, array->type->ndim);
    if (same_text(name, "ptr") && !array->type->layout) {
        PUSH(l->unit->arena, l->unit->array_addresses, array->parts[ARRAY_ADDRESS]);
        return value_scalar(l, array->parts[ARRAY_ADDRESS]);
    }
    if (!same_text(name, "shape")) return NULL;
    value *shape = value_new(l, weft_type_vector(WEFT_INT32, WEFT_MAX_DIMS));
    for (int d = 0; d < WEFT_MAX_DIMS; d++) {
        shape->parts[d] = d < array->type->ndim ? ir_cast(l->b, WEFT_INT32, array_extent(l, array, d))
                                                : ir_int(l->b, WEFT_INT32, 0);
    }
    return shape;
}

static bool narrow_to_component(const lowering *l, place *p, const char *name) {
    static const char components[] = "xyzw";
    const weft_type *type = p->type;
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

static bool narrow_to_component_of_jet(const lowering *l, place *p, const char *name) {
    place component = {.type = p->type->jet_value};
    if (!narrow_to_component(l, &component, name)) return false;
    const weft_type *part = checked_type(l, jet_like(p->type, component.type));
    place *fields = NEW_ARRAY(l->arena, place, part->field_count);
    for (int i = 0; i < part->field_count; i++) {
        fields[i] = place_of_field(l, p, i);
        narrow(l, &fields[i], part->fields[i].type, component.leaves[0] * jet_leaves_per_component(part, i),
               1);
    }
    narrow_jet(l, p, fields, component.type);
    return true;
}

static bool narrow_to_member(const lowering *l, place *p, const char *name) {
    for (int i = 0; i < p->type->field_count; i++) {
        if (!same_text(p->type->fields[i].name, name)) continue;
        *p = place_of_field(l, p, i);
        return true;
    }
    return type_is_jet(p->type) ? narrow_to_component_of_jet(l, p, name) : narrow_to_component(l, p, name);
}

place place_attribute(lowering *l, place p, const char *name) {
    if (!p.type) {
        if (p.root->kind != VALUE_META)
            lower_fail(l, WEFT_ATTRIBUTE_ERROR, "%s has no attribute '%s'", value_describe(l, p.root), name);
        return place_of(lower_meta_attribute(l, p.root, name));
    }
    if (p.type->tile_element && same_text(name, "shape"))
        return place_of(lower_meta_attribute(l, value_type(l, p.type), name));
    if (narrow_to_member(l, &p, name)) return p;
    const value *found = p.type->element ? array_attribute(l, place_read(l, &p), name) : NULL;
    if (found) return place_of(found);
    if (p.root && !p.leaves && p.root->known.object) { // as in `Colour.RED.value`
        return place_of(lower_meta_attribute(l, &(value){.kind = VALUE_META, .known = p.root->known}, name));
    }
    if ((p.type->kind != WEFT_TYPE_STRUCT || p.type->layout) && !same_text(name, "dtype") &&
        !same_text(name, "length")) {
        lower_fail(l, WEFT_ATTRIBUTE_ERROR, "%s has no attribute '%s'", p.type->name, name);
    }
    return place_of(lower_meta_attribute(l, value_type(l, p.type), name));
}

static place place_of_name(lowering *l, const ast *node, bool of_adjoint) {
    int number = node->kind != AST_NAME
                     ? NO_VARIABLE
                     : variable_number(l, of_adjoint ? adjoint_name(l, node->text) : node->text);
    if (of_adjoint && number == NO_VARIABLE) {
        lower_fail(l, WEFT_COMPILE_ERROR,
                   l->adjoint_count ? "expected an argument of the differentiated function in wp.adjoint[...]"
                                    : "expected wp.adjoint in a function that is marked with @wp.func_grad");
    }
    if (number != NO_VARIABLE && l->notes[number].reference)
        return place_of_reference(l->notes[number].reference);
    if (number == NO_VARIABLE || !l->variables[number] || l->variables[number] == &mixed_types)
        return place_of(lower_expression(l, node));
    place p = place_of(l->variables[number]);
    p.variable = number;
    return p;
}

// `wp.adjoint[x.a[i]]` is the same part of the adjoint of `x`.
static place find_place(lowering *l, const ast *node, bool of_adjoint) {
    if (node->kind != AST_ATTRIBUTE && node->kind != AST_SUBSCRIPT) return place_of_name(l, node, of_adjoint);
    span previous = lower_enter(l, node->where);
    place p = find_place(l, node->left, of_adjoint);
    if (node->kind == AST_ATTRIBUTE)
        p = place_attribute(l, p, node->text);
    else if (p.root && value_is_builtin(p.root, "adjoint") && node->items.count == 1)
        p = find_place(l, node->items.items[0], true);
    else
        p = place_subscript(l, p, &node->items);
    lower_leave(l, previous);
    return p;
}

place lower_place(lowering *l, const ast *node) { return find_place(l, node, false); }

// ---- Statements

const value *lower_read(lowering *l, const ast *node) {
    place p = lower_place(l, node);
    return place_read(l, &p);
}

static void expect_fit_for_slice(const lowering *l, const place *p, const value *v) {
    if (!p->is_slice || v->type == p->type) return;
    lower_fail(l, WEFT_VALUE_ERROR, "expected %s for this slice, but found %s", p->type->name,
               value_describe(l, v));
}

void lower_assign(lowering *l, const ast *target, const value *v) {
    if (target->kind == AST_NAME) {
        variable_assign(l, variable_number(l, target->text), v);
    } else if (target->kind == AST_TUPLE) {
        if (v->kind != VALUE_TUPLE || v->count != target->items.count) {
            lower_fail(l, WEFT_COMPILE_ERROR, "expected %d values to unpack, but found %s",
                       target->items.count, value_describe(l, v));
        }
        // In `a, b = b, a`, the first assignment must not change what the second is given.
        value *held = value_tuple(l, v->count);
        for (int i = 0; i < v->count; i++)
            held->items[i] = v->items[i]->local_shape ? local_array_copy(l, NULL, v->items[i]) : v->items[i];
        for (int i = 0; i < v->count; i++) lower_assign(l, target->items.items[i], held->items[i]);
    } else {
        place p = lower_place(l, target);
        expect_fit_for_slice(l, &p, v);
        place_write(l, &p, v);
    }
}

static bool has_atomic(const weft_type *type, ir_op op) {
    if (type_is_jet(type)) return op == IR_ATOMIC_ADD; // the sum of jets is that of each leaf
    bool is_bitwise = op == IR_ATOMIC_AND || op == IR_ATOMIC_OR || op == IR_ATOMIC_XOR;
    bool has_width = scalar_bytes(type->scalar) >= 4 || (scalar_is_half(type->scalar) && op != IR_ATOMIC_CAS);
    return type_is_numeric(type) && has_width && !(is_bitwise && scalar_is_float(type->scalar)) &&
           (type->kind == WEFT_TYPE_SCALAR || (op != IR_ATOMIC_CAS && op != IR_ATOMIC_EXCH));
}

// Finds the atomic operation that does `x op= y` to a `type`, if there is one.
static bool find_atomic(const char *name, const weft_type *type, ir_op *out) {
    static const struct {
        const char *name;
        ir_op op;
    } atomics[] = {{"add", IR_ATOMIC_ADD},
                   {"sub", IR_ATOMIC_ADD},
                   {"bit_and", IR_ATOMIC_AND},
                   {"bit_or", IR_ATOMIC_OR},
                   {"bit_xor", IR_ATOMIC_XOR}};
    for (size_t i = 0; i < COUNT_OF(atomics); i++) {
        if (!same_text(atomics[i].name, name)) continue;
        *out = atomics[i].op;
        return has_atomic(type, *out);
    }
    return false;
}

// Updates an array's element, or a part of one. False if that takes a plain read and write.
static bool update_element(lowering *l, const place *p, const char *name, const value *operand) {
    // A part of an element is updated by the user's overload, if one fits, and so not atomically.
    if (p->leaves && lower_find_function(l, name)) {
        const value *result = call_own_operator(l, name, place_read(l, p), operand);
        if (result) {
            place_write(l, p, result);
            return true;
        }
    }
    ir_op atomic;
    if (!find_atomic(name, p->type, &atomic)) return false;
    operand = value_expect(l, operand, p->type, "this update");
    if (same_text(name, "sub")) operand = value_map(l, IR_NEG, operand, NULL);
    bool is_lane_write = begin_lane_write(l, p);
    place_update(l, p, atomic, operand, NULL);
    if (is_lane_write) end_lane_write(l);
    return true;
}

void lower_augmented(lowering *l, const ast *statement) {
    place p = lower_place(l, statement->left);
    const value *operand = lower_expression(l, statement->right);
    if (same_text(statement->text, "add") || same_text(statement->text, "sub"))
        expect_fit_for_slice(l, &p, operand);
    if (p.root && p.root->tile && statement->left->kind != AST_NAME)
        lower_fail(
            l, WEFT_COMPILE_ERROR,
            "expected a variable to update; name the view first, as in `v = t[a:b]` and then `v += u`");
    if (p.root && p.root->tile && update_tile(l, statement->text, p.root, operand)) return;
    bool is_variable =
        p.root || statement->left->kind == AST_NAME || (ir_address_root(p.address)->flags & FLAG_VARIABLE);
    if (!is_variable && update_element(l, &p, statement->text, operand)) return;
    // The user's overloads of an operator do not reach into a variable's vector or matrix.
    argument operands[2] = {{.value = place_read(l, &p)}, {.value = operand}};
    const value *result = statement->left->kind == AST_SUBSCRIPT && p.leaves && operand->type == p.type
                              ? call_builtin(l, &(call){statement->text, {operands, 2, 2}})
                              : call_operator(l, statement->text, operands[0].value, operand);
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
        !value_is_array(args[0]) || args[0]->type->ndim != index_count) {
        lower_fail(l, WEFT_TYPE_ERROR,
                   "expected an array, an index for each of its dimensions and %s for wp.%s, but found %s",
                   operand_count == 2 ? "two values" : "a value", c->name, call_describe(l, c));
    }
    subscript subscripts[WEFT_MAX_DIMS];
    for (int d = 0; d < index_count; d++) subscripts[d] = (subscript){.index = expect_index(l, args[1 + d])};
    place p = index_any_array(l, args[0], subscripts, index_count);
    if (!has_atomic(p.type, op))
        lower_fail(l, WEFT_TYPE_ERROR, "wp.%s cannot update an array of %s", c->name, p.type->name);

    const char *purpose = arena_format(l->arena, "the value of wp.%s", c->name);
    const value *x = value_expect(l, args[1 + index_count], p.type, purpose);
    const value *y = operand_count == 2 ? value_expect(l, args[2 + index_count], p.type, purpose) : NULL;
    return place_update(l, &p, op, negate ? value_map(l, IR_NEG, x, NULL) : x, y);
}
