// Compares the element that an access to a tile touches with that of the `each` around it.
//
//     each [64] (%k) {
//       load %1[%k]            the lane's own element, and touched once
//       load %1[%k + 1]        another lane's, and touched once
//       load %1[0]             touched by all
//     }
#include "compiler/ir/dependence.h"
#include "compiler/passes/tiles/passes.h"

// The first step from a tile picks the element. The builder folds it into the offset if it is constant.
tile_index tile_index_of(const ir_node *access) {
    tile_index at = {.tile = ir_address_root(ir_address(access))};
    for (const ir_node *step = ir_address(access); step != at.tile; step = ir_step_base(step))
        at.number = ir_step_index(step);
    size_t element_bytes = tile_element(at.tile)->size_bytes;
    uint64_t offset_bytes = ir_is_exposure(access) ? 0 : access->offset_bytes;
    at.constant = (int32_t)(offset_bytes / element_bytes);
    at.offset_bytes = offset_bytes % element_bytes;
    return at;
}

const ir_node *enclosing_each(const ir_node *n) {
    const ir_block *block = n->block;
    while (block && !block->is_each) block = block->parent;
    return block ? block->owner : NULL;
}

// The number of an element as a multiple of each coordinate, and the rest.
typedef struct split_index {
    int64_t scales[WEFT_MAX_DIMS];
    index_form *rest;
} split_index;

static split_index split(const ir_program *program, const ir_node *access, const ir_node *each) {
    tile_index at = tile_index_of(access);
    const index_form *form = at.number ? form_of_value(program->arena, at.number) : &(index_form){0};
    split_index parts = {
        .rest = arena_alloc(program->arena, sizeof *form + (size_t)form->count * sizeof(index_term))};
    parts.rest->constant = form->constant + at.constant;
    for (const index_term *term = form->terms; term < form->terms + form->count; term++) {
        const ir_node *factor = term->factors[0];
        if (term->count == 1 && factor->op == IR_PARAM && factor->block == each->body)
            parts.scales[factor->position] = term->scale;
        else
            parts.rest->terms[parts.rest->count++] = *term;
    }
    return parts;
}

bool is_own_element(const ir_program *program, const ir_node *access, const index_form **out_rest) {
    const ir_node *each = ir_is_access(access) && !ir_is_exposure(access) ? enclosing_each(access) : NULL;
    if (!each) return false;
    const ir_shape *shape = &each->details->shape;
    split_index parts = split(program, access, each);
    bool is_own = parts.rest->constant % program->block_dim == 0;
    for (int i = 0; i < parts.rest->count; i++)
        is_own &= parts.rest->terms[i].scale % program->block_dim == 0;
    for (int64_t d = shape->ndim - 1, stride = 1; d >= 0; stride *= shape->extents[d--])
        is_own &= shape->extents[d] == 1 || parts.scales[d] == stride;
    *out_rest = parts.rest;
    return is_own;
}

// Each coordinate has to outweigh all lighter ones together.
bool touches_each_once(const ir_program *program, const ir_node *access) {
    const ir_node *each = enclosing_each(access);
    const ir_shape *shape = &each->details->shape;
    split_index parts = split(program, access, each);
    for (const index_term *term = parts.rest->terms; term < parts.rest->terms + parts.rest->count; term++) {
        // With several lanes, each might have another value.
        for (int i = 0; i < term->count; i++) {
            const ir_node *factor = term->factors[i];
            if (program->block_dim > 1 ? !factor->invariant : !ir_is_fixed_in(factor, each)) return false;
        }
    }
    for (int d = 0; d < shape->ndim; d++) {
        int64_t lighter = 0;
        for (int other = 0; other < shape->ndim; other++) {
            if (other != d && llabs(parts.scales[other]) <= llabs(parts.scales[d]))
                lighter += llabs(parts.scales[other]) * (shape->extents[other] - 1);
        }
        if (shape->extents[d] > 1 && llabs(parts.scales[d]) <= lighter) return false;
    }
    return true;
}
