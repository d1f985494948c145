// Turns chains of indices into a base and an offset.
//
// A narrow offset is an int32, since each array is under 2 GiB. In a dense array it is made from the extents
// alone, and counts elements where it can. Any other offset counts bytes.
//
//     load index(index(memory 0, i), j)    =>    load memory 0, i * extent + j  [scale 4]
#include "compiler/passes/passes.h"

static const ir_slot *slot_of_stride(const cloner *c, uint64_t stride) {
    return &c->pass->program->signature->slots.items[stride / WEFT_MAX_DIMS];
}

// Whether a stride is that of a dense argument, perhaps times the steps of slices.
static bool counts_elements(const cloner *c, const ir_node *stride) {
    const addressing *mode = c->pass->user;
    const ir_node *root = ir_stride_root(stride);
    return root && !(mode->slots && mode->slots[root->imm / WEFT_MAX_DIMS].is_strided);
}

static ir_node *stride_in_elements(const cloner *c, const ir_node *stride) {
    ir_builder *b = c->b;
    if (stride->op == IR_MUL) {
        return ir_binary(b, IR_MUL, stride_in_elements(c, stride->args[0]),
                         ir_cast(b, WEFT_INT32, clone_of(c, stride->args[1])));
    }
    const ir_slot *slot = slot_of_stride(c, stride->imm);
    ir_node *product = ir_int(b, WEFT_INT32, 1);
    for (int d = slot->type->ndim - 1; d > (int)(stride->imm % WEFT_MAX_DIMS); d--) {
        ir_node *extent = ir_source(b, IR_ARG, WEFT_INT64, slot->offset_bytes + array_slot_bytes(d));
        product = ir_binary(b, IR_MUL, product, ir_cast(b, WEFT_INT32, extent));
    }
    return product;
}

static ir_node *index_of(const cloner *c, const ir_node *step, weft_scalar type) {
    ir_node *index = ir_cast(c->b, type, clone_of(c, step->args[1]));
    return step->imm ? ir_wrap(c->b, index, clone_of(c, step->args[2])) : index;
}

// The offset of `address` from the start of its chain, in units of `unit_bytes`.
static ir_node *offset_of(const cloner *c, const ir_node *address, weft_scalar type, int64_t element_bytes,
                          int64_t unit_bytes) {
    ir_builder *b = c->b;
    if (address->op != IR_INDEX) return ir_int(b, type, 0);
    const ir_node *stride = address->args[3];
    ir_node *index = index_of(c, address, type), *term;
    if (type == WEFT_INT32 && counts_elements(c, stride)) {
        term = ir_binary(b, IR_MUL, ir_binary(b, IR_MUL, index, stride_in_elements(c, stride)),
                         ir_int(b, type, element_bytes / unit_bytes));
    } else {
        term = ir_binary(b, IR_MUL, index, ir_cast(b, type, clone_of(c, stride)));
    }
    return ir_binary(b, IR_ADD, offset_of(c, address->args[0], type, element_bytes, unit_bytes), term);
}

// The arrays of an object are dense, and shorter than 2^31. A step that counts bytes may go further.
static bool is_object_element(const ir_node *access) {
    const ir_node *step = access->args[0];
    return step->op == IR_INDEX && step->args[0]->op == IR_FIELD && ir_is_const(step->args[3]) &&
           (step->args[3]->imm > 1 || step->args[1]->type == WEFT_INT32);
}

static void rewrite_access(cloner *c, const ir_node *n) {
    enum { MOST_FOLDED_BYTES = 1 << 20 };
    const addressing *mode = c->pass->user;
    bool narrow = mode->is_narrow && n->memory != UNKNOWN_MEMORY, whole_elements = narrow;
    const ir_node *base = n->args[0];
    for (; base->op == IR_INDEX; base = base->args[0]) whole_elements &= counts_elements(c, base->args[3]);
    int64_t element_bytes =
        narrow ? (int64_t)c->pass->program->signature->slots.items[n->memory / 2].type->element->size_bytes
               : 1;

    ir_node model = *n, **args = clone_operands(c, n), *variable_part;
    model.scale = whole_elements ? (uint32_t)element_bytes : 1;
    args[0] = clone_of(c, base);
    args[1] = offset_of(c, n->args[0], narrow ? WEFT_INT32 : WEFT_INT64, element_bytes, model.scale);
    if (is_object_element(n)) {
        model.scale = (uint32_t)n->args[0]->args[3]->imm;
        args[1] = index_of(c, n->args[0], WEFT_INT32);
    }
    int64_t constant = ir_split_constant(args[1], &variable_part);
    if (variable_part && constant > -MOST_FOLDED_BYTES / (int64_t)model.scale &&
        constant < MOST_FOLDED_BYTES / (int64_t)model.scale) {
        model.imm += (uint64_t)constant * model.scale;
        args[1] = variable_part;
    }
    if (narrow && mode->defers_sums && n->op == IR_ATOMIC_ADD && args[1]->invariant &&
        n->block->function == c->pass->source->main && mode->facts->memories[n->memory].only_sums)
        model.op = IR_SUM;
    c->map[n->id] = ir_make(c->b, &model, args);
}

static bool rewrite_address(cloner *c, const ir_node *n) {
    ir_builder *b = c->b;
    if (n->op == IR_STRIDE) {
        size_t slot_bytes = array_slot_bytes((int)(n->imm % WEFT_MAX_DIMS)) + sizeof(int64_t);
        c->map[n->id] =
            ir_source(b, IR_ARG, WEFT_INT64, slot_of_stride(c, n->imm)->offset_bytes + slot_bytes);
    } else if (n->op == IR_INDEX) { // needed only where the address is used as a value
        ir_node *bytes = ir_binary(b, IR_MUL, index_of(c, n, WEFT_INT64), clone_of(c, n->args[3]));
        c->map[n->id] = ir_binary(b, IR_ADD, clone_of(c, n->args[0]), ir_cast(b, WEFT_UINT64, bytes));
    } else if (ir_is_exposure(n) || n->op == IR_DETACH) {
        c->map[n->id] = clone_of(c, n->args[0]);
    } else if (ir_is_access(n) && !ir_is_in_tile(n)) {
        rewrite_access(c, n);
    } else {
        return false;
    }
    return true;
}

ir_program *pass_addresses(arena *a, const ir_program *program, const addressing *mode) {
    return ir_pass_run(&(ir_pass){.rewrite = rewrite_address, .user = (void *)mode}, a, program);
}
