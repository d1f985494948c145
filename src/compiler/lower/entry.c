// Starts lowering a kernel, whose parameters come from the argument block.
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/control/statements.h"
#include "compiler/lower/values.h"

enum { DEFAULT_MAX_UNROLL = 16 };

static void add_slots(arena *a, ir_signature *signature, const weft_type *type, const char *name) {
    if (type->kind == WEFT_TYPE_ARRAY) {
        PUSH(a, signature->slots, ((ir_slot){type, name, signature->size_bytes}));
        signature->has_nested_arrays |= type->element->array_count > 0;
        signature->size_bytes += (uint32_t)array_slot_bytes(type->ndim);
    }
    if (!type->array_count) return;
    for (int i = 0; i < type->field_count; i++) {
        add_slots(a, signature, type->fields[i].type, arena_format(a, "%s.%s", name, type->fields[i].name));
    }
}

const ir_signature *lower_signature(arena *a, const weft_function *kernel) {
    ir_signature *signature = NEW(a, ir_signature);
    signature->size_bytes = sizeof(launch_grid);
    signature->value_offsets = NEW_ARRAY(a, uint32_t, kernel->parameter_count);
    for (int i = 0; i < kernel->parameter_count; i++) {
        const weft_parameter *parameter = &kernel->parameters[i];
        if (parameter->passing != WEFT_BY_VALUE) {
            span_throw(a, kernel->def->items.items[i]->where, WEFT_COMPILE_ERROR,
                       "expected a value or an array as a kernel's parameter, not a reference");
        }
        if (parameter->type->tile_element)
            span_throw(a, kernel->def->items.items[i]->where, WEFT_TYPE_ERROR,
                       "a kernel cannot take a tile; pass an array, and load from it");
        add_slots(a, signature, parameter->type, parameter->name);
    }
    signature->values_offset_bytes = signature->size_bytes;
    for (int i = 0; i < kernel->parameter_count; i++) {
        const weft_type *type = kernel->parameters[i].type;
        if (type->kind == WEFT_TYPE_ARRAY) continue;
        signature->value_offsets[i] = (uint32_t)round_up(signature->size_bytes, type->alignment_bytes);
        signature->size_bytes = signature->value_offsets[i] + (uint32_t)type->size_bytes;
    }
    signature->size_bytes = (uint32_t)round_up(signature->size_bytes, 8);
    return signature;
}

static void read_slot(const lowering *l, int slot_number, ir_list *out) {
    ir_builder *b = l->b;
    const ir_slot *slot = &l->unit->program->signature->slots.items[slot_number];
    ir_node *data = ir_memory(b, values_memory(slot_number));
    ir_node *grad = ir_memory(b, gradient_memory(slot_number));
    PUSH(l->arena, *out, data);
    PUSH(l->arena, *out, ir_select(b, ir_cast(b, WEFT_BOOL, grad), ir_binary(b, IR_SUB, grad, data), grad));
    for (int d = 0; d < slot->type->ndim; d++) {
        PUSH(l->arena, *out, ir_extent(b, slot, d));
        PUSH(l->arena, *out, ir_stride(b, slot_number, d));
    }
}

static void read_argument(const lowering *l, const weft_type *type, size_t offset_bytes, int *next_slot,
                          ir_list *out) {
    if (type->kind == WEFT_TYPE_ARRAY) read_slot(l, (*next_slot)++, out);
    for (int i = 0; i < type->field_count; i++) {
        read_argument(l, type->fields[i].type, offset_bytes + type->fields[i].offset_bytes, next_slot, out);
    }
    if (!type_is_numeric(type)) return;
    for (int i = 0; i < type_leaf_count(type); i++) {
        PUSH(l->arena, *out, ir_arg(l->b, type->scalar, offset_bytes + type_leaves(type)[i].offset_bytes));
    }
}

static lowering begin(compilation *unit, arena *a, const ir_signature *signature,
                      const weft_kernel_options *options) {
    *unit = (compilation){.arena = a,
                          .max_unroll = options->max_unroll ? options->max_unroll : DEFAULT_MAX_UNROLL,
                          .debug = options->debug};
    unit->program = ir_program_like(a, &(ir_program){.signature = signature, .tid_rank = 1});
    return (lowering){.unit = unit, .arena = a, .b = ir_begin_function(unit->program)};
}

ir_program *lower_kernel(arena *a, weft_function *kernel, const ir_signature *signature,
                         const weft_kernel_options *options, kernel_block *block) {
    compilation unit;
    lowering l = begin(&unit, a, signature, options);
    unit.block = block;
    l.function = kernel;
    l.is_kernel = true;
    const value **arguments = NEW_ARRAY(a, const value *, kernel->parameter_count);
    for (int i = 0, next_slot = 0; i < kernel->parameter_count; i++) {
        ir_list nodes = {0};
        read_argument(&l, kernel->parameters[i].type, signature->value_offsets[i], &next_slot, &nodes);
        arguments[i] = value_rebuild(&l, value_new(&l, kernel->parameters[i].type), &nodes.items);
    }
    lower_body(&l, arguments);
    unit.program->main = ir_end_function(l.b);
    if (unit.has_extern_shared)
        unit.program->snippet_bytes =
            (uint32_t)round_up((size_t)min_i64(unit.shared_tile_bytes, INT32_MAX), 32);
    return unit.program;
}

lowering lowering_outside(compilation *unit, arena *a) {
    return begin(unit, a, NEW(a, ir_signature), &(weft_kernel_options){0});
}
