// Has the first slot that holds an array stand for the others that do, so that the analyses see one memory.
//
// Where `a` and `b` are one array:
//
//     %1 = load a[i]    =>    %1 = load a[i]
//     store b[i], %1          store a[i], %1
#include "compiler/passes/passes.h"

// The slot whose part of the argument block has this offset, or -1.
static int slot_at(const ir_signature *signature, uint64_t offset_bytes) {
    for (int i = 0; i < signature->slots.count; i++) {
        const ir_slot *slot = &signature->slots.items[i];
        uint64_t end = slot->offset_bytes + array_slot_bytes(slot->type->ndim);
        if (offset_bytes >= slot->offset_bytes && offset_bytes < end) return i;
    }
    return -1;
}

// The same source of the slot that stands for this one's, or NULL if the node is about no slot.
static ir_node *merged_source(ir_builder *b, const slot_layout *slots, const ir_node *n) {
    if (n->op == IR_MEMORY) {
        int memory = (int)n->memory_number, first = slots[slot_of_memory(memory)].same_as;
        return ir_memory(b, is_gradient_memory(memory) ? gradient_memory(first) : values_memory(first));
    }
    if (n->op == IR_STRIDE) return ir_stride(b, slots[ir_stride_slot(n)].same_as, ir_stride_dimension(n));
    const ir_signature *signature = b->program->signature;
    int slot = n->op == IR_ARG ? slot_at(signature, n->offset_bytes) : -1;
    if (slot < 0) return NULL;
    uint64_t within = n->offset_bytes - signature->slots.items[slot].offset_bytes;
    return ir_arg(b, n->type, signature->slots.items[slots[slot].same_as].offset_bytes + within);
}

static bool merge_slot(cloner *c, const ir_node *n) {
    c->map[n->id] = merged_source(c->b, c->pass->user, n);
    return c->map[n->id];
}

ir_program *pass_merge_slots(arena *a, const ir_program *program, const slot_layout *slots) {
    return ir_pass_run(&(ir_pass){.rewrite = merge_slot, .user = (void *)slots}, a, program);
}
