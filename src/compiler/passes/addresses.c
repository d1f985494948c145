// Turns chains of indices into a base and an offset.
//
// A narrow offset is an int32, since each array is under 2 GiB. In a dense array it is made from the extents
// alone, and counts elements where it can. Any other offset counts bytes.
//
//     %1 = index a, i, rows, stride 0        =>    %1 = mul i, columns
//     %2 = index %1, j, columns, stride 1          %2 = add %1, j
//     store %2, x                                  store a, %2, x [scale 4]
#include "compiler/passes/passes.h"

static const ir_slot *slot_of_stride(const cloner *c, const ir_node *stride) {
    return &c->pass->program->signature->slots.items[ir_stride_slot(stride)];
}

// Whether a stride is that of a dense argument, perhaps times the steps of slices.
static bool counts_elements(const cloner *c, const ir_node *stride) {
    const addressing *mode = c->pass->user;
    const ir_node *root = ir_stride_root(stride);
    return root && !(mode->slots && mode->slots[ir_stride_slot(root)].is_strided);
}

static ir_node *stride_in_elements(const cloner *c, const ir_node *stride) {
    ir_builder *b = c->b;
    if (stride->op == IR_MUL) {
        return ir_binary(b, IR_MUL, stride_in_elements(c, stride->args[0]),
                         ir_cast(b, WEFT_INT32, clone_of(c, stride->args[1])));
    }
    const ir_slot *slot = slot_of_stride(c, stride);
    ir_node *product = ir_int(b, WEFT_INT32, 1);
    for (int d = slot->type->ndim - 1; d > ir_stride_dimension(stride); d--) {
        ir_node *extent = ir_extent(b, slot, d);
        product = ir_binary(b, IR_MUL, product, ir_cast(b, WEFT_INT32, extent));
    }
    return product;
}

static ir_node *index_of(const cloner *c, const ir_node *step, weft_scalar type) {
    ir_node *index = ir_cast(c->b, type, clone_of(c, ir_step_index(step)));
    return step->wraps ? ir_wrap(c->b, index, clone_of(c, ir_step_extent(step))) : index;
}

// The offset of `address` from the start of its chain, in units of `unit_bytes`.
static ir_node *offset_of(const cloner *c, const ir_node *address, weft_scalar type, int64_t element_bytes,
                          int64_t unit_bytes) {
    ir_builder *b = c->b;
    if (address->op != IR_INDEX) return ir_int(b, type, 0);
    const ir_node *stride = ir_step_stride(address);
    ir_node *index = index_of(c, address, type), *term;
    if (type == WEFT_INT32 && counts_elements(c, stride)) {
        term = ir_binary(b, IR_MUL, ir_binary(b, IR_MUL, index, stride_in_elements(c, stride)),
                         ir_int(b, type, element_bytes / unit_bytes));
    } else {
        term = ir_binary(b, IR_MUL, index, ir_cast(b, type, clone_of(c, stride)));
    }
    return ir_binary(b, IR_ADD, offset_of(c, ir_step_base(address), type, element_bytes, unit_bytes), term);
}

// The arrays of an object are dense, and shorter than 2^31. A step that counts bytes may go further.
static bool is_object_element(const ir_node *access) {
    const ir_node *step = ir_address(access);
    return step->op == IR_INDEX && ir_step_base(step)->op == IR_FIELD && ir_is_const(ir_step_stride(step)) &&
           (ir_step_stride(step)->bits > 1 || ir_step_index(step)->type == WEFT_INT32);
}

static void rewrite_access(cloner *c, const ir_node *n) {
    enum { MOST_FOLDED_BYTES = 1 << 20 };
    const addressing *mode = c->pass->user;
    bool narrow = mode->is_narrow && n->memory != UNKNOWN_MEMORY, whole_elements = narrow;
    const ir_node *base = ir_address(n);
    for (; base->op == IR_INDEX; base = ir_step_base(base))
        whole_elements &= counts_elements(c, ir_step_stride(base));
    int64_t element_bytes =
        narrow ? (int64_t)ir_slot_of(c->pass->program, n->memory)->type->element->size_bytes : 1;

    ir_node model = *n, **args = clone_operands(c, n), *variable_part;
    model.scale = whole_elements ? (uint32_t)element_bytes : 1;
    args[0] = clone_of(c, base);
    args[1] = offset_of(c, ir_address(n), narrow ? WEFT_INT32 : WEFT_INT64, element_bytes, model.scale);
    if (is_object_element(n)) {
        model.scale = (uint32_t)ir_step_stride(ir_address(n))->bits;
        args[1] = index_of(c, ir_address(n), WEFT_INT32);
    }
    int64_t constant = ir_split_constant(args[1], &variable_part);
    if (variable_part && constant > -MOST_FOLDED_BYTES / (int64_t)model.scale &&
        constant < MOST_FOLDED_BYTES / (int64_t)model.scale) {
        model.offset_bytes += (uint64_t)constant * model.scale;
        args[1] = variable_part;
    }
    if (narrow && mode->defers_sums && n->op == IR_ATOMIC_ADD && args[1]->invariant &&
        n->block->function == c->pass->source->main && mode->facts->memories[n->memory].only_sums &&
        !mode->facts->memories[n->memory].is_binned)
        model.op = IR_SUM;
    c->map[n->id] = ir_make(c->b, &model, args);
}

static bool rewrite_address(cloner *c, const ir_node *n) {
    ir_builder *b = c->b;
    if (n->op == IR_STRIDE) {
        size_t slot_bytes = array_slot_bytes(ir_stride_dimension(n)) + sizeof(int64_t);
        c->map[n->id] = ir_arg(b, WEFT_INT64, slot_of_stride(c, n)->offset_bytes + slot_bytes);
    } else if (n->op == IR_INDEX) { // needed only where the address is used as a value
        ir_node *bytes = ir_binary(b, IR_MUL, index_of(c, n, WEFT_INT64), clone_of(c, ir_step_stride(n)));
        c->map[n->id] = ir_binary(b, IR_ADD, clone_of(c, ir_step_base(n)), ir_cast(b, WEFT_UINT64, bytes));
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
