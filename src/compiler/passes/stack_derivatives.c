// Derivatives of local arrays that stay in memory.
//
// A derivative does not repeat a thread's writes, so it has no use for the stack's values: a log has those
// that it needs. It keeps their adjoints or tangents in their place.
//
//     %1 = stack 1200    =>    %1 = stack 1200
//     store %1[k], x           loop (%j) { store %1[%j], 0 }
//     y = load %1[7]           store %1[7], (add (load %1[7]), the adjoint of y)
//                              the adjoint of x gets load %1[k]
//                              store %1[k], 0
#include "compiler/ir/tiles.h"
#include "compiler/passes/derivative.h"

// ---- Which addresses escape

static bool take_in(bool *is_address, const ir_node *n, const ir_node *from) {
    bool is_new = is_address[from->id] && !is_address[n->id];
    is_address[n->id] |= is_new;
    return is_new;
}

static bool passes_address_on(const ir_node *n) {
    return n->op == IR_INDEX || n->op == IR_SELECT || (n->op == IR_ADD && n->type == WEFT_UINT64);
}

static bool spread_addresses(bool *is_address, const ir_node *n) {
    bool has_changed = n->op == IR_STACK && !is_address[n->id];
    is_address[n->id] |= has_changed;
    if (passes_address_on(n)) {
        for (int i = 0; i < n->arg_count; i++) has_changed |= take_in(is_address, n, n->args[i]);
    }
    if (ir_block_count(n)) {
        for (int i = 0; i < n->results.count; i++) {
            const ir_node *result = n->results.items[i];
            for (int k = 0; k < ir_block_count(n); k++)
                has_changed |= take_in(is_address, result, n->blocks[k]->yields.items[i]);
            if (n->op != IR_LOOP) continue;
            has_changed |= take_in(is_address, result, n->args[i]);
            has_changed |= take_in(is_address, n->body->params.items[i], result);
        }
    }
    return has_changed;
}

static bool lets_an_address_escape(arena *a, const ir_function *function) {
    bool *is_address = NEW_ARRAY(a, bool, function->node_count);
    ir_list nodes = ir_flatten(a, function);
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        FOR_EACH(n, nodes) has_changed |= spread_addresses(is_address, *n);
    }
    FOR_EACH(yield, function->body->yields) {
        if (is_address[(*yield)->id]) return true;
    }
    FOR_EACH(item, nodes) {
        const ir_node *n = *item;
        if (passes_address_on(n) || n->op == IR_LOOP || ir_class_of(n) == CLASS_COMPARE) continue;
        for (int i = ir_is_access(n) && !ir_is_exposure(n); i < n->arg_count; i++) {
            if (is_address[n->args[i]->id]) return true;
        }
    }
    return false;
}

bool no_stack_escapes(arena *a, const ir_program *program) {
    FOR_EACH(function, program->functions) {
        if (program->uses[IR_STACK] && lets_an_address_escape(a, *function)) return false;
    }
    return true;
}

// ---- Using them

ir_node *zeroed_stack(ir_builder *b, const ir_node *stack) {
    ir_node *made = ir_make(b, stack, NULL);
    bool has_type[WEFT_SCALAR_COUNT] = {0};
    ir_list nodes = ir_flatten(b->arena, stack->block->function);
    FOR_EACH(item, nodes) {
        const ir_node *n = *item;
        if (!ir_is_access(n) || !scalar_is_float(n->type)) continue;
        has_type[n->type] |= ir_address_root(ir_address(n)) == stack || may_be_on_stack(n);
    }
    for (weft_scalar type = 0; type < WEFT_SCALAR_COUNT; type++) {
        int64_t size_bytes = (int64_t)scalar_bytes(type), count = (int64_t)stack->size_bytes / size_bytes;
        if (!has_type[type] || !count) continue;
        ir_node *counter = ir_open_count(b);
        ir_node *address = ir_index(b, made, counter, ir_int(b, WEFT_INT64, count),
                                    ir_int(b, WEFT_INT64, size_bytes), false);
        ir_access(b, IR_STORE, type, address, ir_no_gradient(b), 0, ir_real(b, type, 0), NULL);
        ir_close_count(b, (int32_t)count, 0);
    }
    return made;
}

bool may_be_on_stack(const ir_node *access) {
    return access->memory == UNKNOWN_MEMORY && !ir_is_internal(access) && !ir_is_in_object(access);
}

derivative_places places_of_derivative(const cloner *c, const ir_node *access, int shadow_distance) {
    ir_builder *b = c->b;
    ir_node *address = clone_of(c, ir_address(access)), *distance = clone_of(c, ir_gradient_distance(access));
    derivative_places places = {0};
    if (access->memory != UNKNOWN_MEMORY) {
        address = ir_rebase(b, address, access->memory + shadow_distance);
        PUSH(b->arena, places,
             ((derivative_place){address, ir_cast(b, WEFT_BOOL, ir_address_root(address))}));
    } else if (ir_is_on_stack(access)) {
        PUSH(b->arena, places, ((derivative_place){address, ir_bool(b, true)}));
    } else if (!ir_is_int(distance, 0)) {
        PUSH(b->arena, places,
             ((derivative_place){ir_binary(b, IR_ADD, address, distance), ir_cast(b, WEFT_BOOL, distance)}));
    }
    const recomputation *job = c->pass->user;
    if (!may_be_on_stack(access) || !job->follows_stacks || !c->pass->source->uses[IR_STACK]) return places;
    FOR_EACH(item, access->block->function->body->nodes) {
        ir_node *stack = (*item)->op == IR_STACK ? clone_of(c, *item) : NULL;
        if (!stack) continue;
        ir_node *offset = ir_binary(b, IR_SUB, address, stack),
                *size = ir_int(b, WEFT_UINT64, (int64_t)stack->size_bytes);
        ir_node *inside = ir_index(b, stack, ir_cast(b, WEFT_INT32, offset), ir_cast(b, WEFT_INT64, size),
                                   ir_int(b, WEFT_INT64, 1), false);
        PUSH(b->arena, places, ((derivative_place){inside, ir_binary(b, IR_LT, offset, size)}));
    }
    return places;
}
