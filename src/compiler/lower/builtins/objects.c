// What the library's queries are made of: the descriptors of objects, values without a derivative, and the
// stack of a search. runtime/objects/object.h says how they are used.
#include "compiler/lower/builtins/intrinsics.h"
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/values.h"

static ir_node *word(const lowering *l, uint64_t bits) { return ir_const(l->b, WEFT_UINT64, bits); }

// The address of the descriptor, or 0. NULL if the arguments do not fit.
static ir_node *descriptor_of(const lowering *l, const value *id, const value *kind, const value *variant) {
    if (!id || id->type != weft_type_scalar(WEFT_UINT64) || !kind || !value_is(kind, WEFT_VALUE_STRING))
        return NULL;
    const char *detail = NULL;
    if (variant)
        detail = value_is(variant, WEFT_VALUE_TYPE) ? variant->known.type->name : variant->known.text;
    ir_object_name name = {
        object_tag(kind->known.text, detail),
        arena_format(l->arena, "%s%s%s", kind->known.text, detail ? " of " : "", detail ? detail : "")};
    PUSH(l->arena, l->unit->program->object_names, name);
    l->b->function->must_inline = true;
    return ir_binary(l->b, IR_OBJECT, id->parts[0], word(l, name.tag));
}

static ir_node *read_field(const lowering *l, ir_node *descriptor, weft_scalar type, size_t offset_bytes) {
    return ir_make(l->b, &(ir_node){.op = IR_FIELD, .type = type},
                   (ir_node *[]){descriptor, word(l, offset_bytes)});
}

static void read_fields(const lowering *l, ir_node *descriptor, const weft_type *type, size_t offset_bytes,
                        ir_list *out) {
    ir_builder *b = l->b;
    if (type->kind == WEFT_TYPE_ARRAY) {
        ir_node *data =
                    read_field(l, descriptor, WEFT_UINT64, offset_bytes + offsetof(weft_array_field, data)),
                *grad =
                    read_field(l, descriptor, WEFT_UINT64, offset_bytes + offsetof(weft_array_field, grad)),
                *length =
                    read_field(l, descriptor, WEFT_INT32, offset_bytes + offsetof(weft_array_field, shape));
        PUSH(l->arena, *out, data);
        PUSH(l->arena, *out,
             ir_select(b, ir_cast(b, WEFT_BOOL, grad), ir_binary(b, IR_SUB, grad, data), grad));
        PUSH(l->arena, *out, ir_cast(b, WEFT_INT64, length));
        PUSH(l->arena, *out, ir_int(b, WEFT_INT64, (int64_t)type->element->size_bytes));
    }
    for (int i = 0; i < type->field_count; i++)
        read_fields(l, descriptor, type->fields[i].type, offset_bytes + type->fields[i].offset_bytes, out);
    if (!type_is_numeric(type)) return;
    for (int i = 0; i < type_leaf_count(type); i++)
        PUSH(l->arena, *out,
             read_field(l, descriptor, type->scalar, offset_bytes + type_leaves(type)[i].offset_bytes));
}

const value *lower_object(lowering *l, call *c) {
    const value *args[4];
    if (!call_bind(c, "id,layout,kind,variant", args) || !args[1] || !value_is(args[1], WEFT_VALUE_TYPE))
        return NULL;
    ir_node *descriptor = descriptor_of(l, args[0], args[2], args[3]);
    if (!descriptor) return NULL;
    ir_list nodes = {0};
    read_fields(l, descriptor, args[1]->known.type, sizeof(uint64_t), &nodes);
    return value_rebuild(l, value_new(l, args[1]->known.type), &nodes.items);
}

const value *lower_descriptor(lowering *l, call *c) {
    const value *args[3];
    ir_node *descriptor =
        call_bind(c, "id,kind,variant", args) ? descriptor_of(l, args[0], args[1], args[2]) : NULL;
    return descriptor ? value_scalar(l, descriptor) : NULL;
}

const value *lower_at_byte(lowering *l, call *c) {
    const value *args[3];
    if (!call_bind(c, "array,offset,dtype", args) || c->arguments.count != 3 || !value_is_array(args[0]) ||
        args[1]->type != weft_type_scalar(WEFT_INT64) || !value_is(args[2], WEFT_VALUE_TYPE))
        return NULL;
    value *array = value_new(l, weft_type_array(args[2]->known.type, 1));
    ir_node *unknown = ir_int(l->b, WEFT_INT64, INT32_MAX);
    array->parts[ARRAY_ADDRESS] = ir_index(l->b, args[0]->parts[ARRAY_ADDRESS], args[1]->parts[0], unknown,
                                           ir_int(l->b, WEFT_INT64, 1), false);
    array->parts[ARRAY_GRAD_DELTA] = word(l, 0);
    array->parts[array_extent_leaf(0)] = unknown;
    array->parts[array_stride_leaf(0)] = ir_int(l->b, WEFT_INT64, (int64_t)args[2]->known.type->size_bytes);
    return array;
}

const value *lower_detach(lowering *l, call *c) {
    const value *x;
    if (!call_bind(c, "x", &x) || !x || x->kind != VALUE_DATA) return NULL;
    value *detached = value_new(l, x->type);
    for (int i = 0; i < x->count; i++) {
        ir_node *part = x->parts[i];
        if (type_leaves(x->type)[i].is_grad_delta)
            part = ir_no_gradient(l->b);
        else if (scalar_is_float(part->type))
            part = ir_unary(l->b, IR_DETACH, part);
        detached->parts[i] = part;
    }
    return detached;
}

const value *lower_has_gradient(lowering *l, call *c) {
    const value *array;
    if (!call_bind(c, "array", &array) || !array || !value_has_kind(array, WEFT_TYPE_ARRAY)) return NULL;
    return value_scalar(l, ir_cast(l->b, WEFT_BOOL, array->parts[ARRAY_GRAD_DELTA]));
}

// ---- Stacks

const value *lower_stack(lowering *l, call *c) {
    const value *size;
    int64_t count;
    if (!call_bind(c, "size", &size) || !size || !value_constant_int(size, &count) || count < 1) return NULL;
    return value_scalar(
        l, ir_make(l->b, &(ir_node){.op = IR_LOCAL, .type = WEFT_INT32, .length = (uint64_t)count}, NULL));
}

static const value *access_stack(lowering *l, const call *c, ir_op op) {
    ir_node *operands[3] = {0};
    if (c->arguments.count != ir_ops[op].operand_count) return NULL;
    for (int i = 0; i < c->arguments.count; i++) {
        const value *v = c->arguments.items[i].value;
        if (v->type != weft_type_scalar(WEFT_INT32) || (!i && v->parts[0]->op != IR_LOCAL)) return NULL;
        operands[i] = v->parts[0];
    }
    ir_node *made = ir_make(l->b, &(ir_node){.op = op, .type = WEFT_INT32}, operands);
    return op == IR_LOCAL_GET ? value_scalar(l, made) : value_none(l);
}

const value *lower_stack_get(lowering *l, call *c) { return access_stack(l, c, IR_LOCAL_GET); }
const value *lower_stack_set(lowering *l, call *c) { return access_stack(l, c, IR_LOCAL_SET); }
