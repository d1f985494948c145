// Reverses loads, stores and atomic operations.
//
//     %1 = load a[i]         =>    if a' { atomic_add a'[i], the adjoint of %1 }
//     store b[i], %2               if b' { the adjoint of %2 gets atomic_exch b'[i], 0 }
//     atomic_add c[i], %3          if c' { the adjoint of %3 gets load c'[i] }
#include "compiler/passes/reverse.h"

static bool has_adjoint_effect(const reverser *r, const ir_node *n) {
    const reversal *job = r->c.pass->user;
    if (!scalar_is_float(n->type) ||
        (!job->recomputation.summary && !ir_is_on_stack(n) && !may_be_on_stack(n)))
        return false;
    if (r->adjoints[n->id].value && n->op != IR_LOAD) {
        span_throw(
            r->c.b->arena, n->where, WEFT_GRADIENT_ERROR,
            "the gradient through the result of wp.%s depends on the order of the threads" ONLY_ON_TAPE,
            ir_ops[n->op].name);
    }
    bool writes_active = n->op != IR_LOAD && r->active[ir_written_value(n)->id];
    bool has_effect = n->op == IR_LOAD
                          ? r->adjoints[n->id].value != NULL
                          : !(n->flags & FLAG_DETACHED) && (n->op != IR_ATOMIC_ADD || writes_active);
    if (has_effect) check_differentiable(&r->c, n, writes_active);
    return has_effect && (job->recomputation.follows_stacks || !ir_is_on_stack(n));
}

// The adjoint of a write's value. A store also ends the influence of what was there before; where threads may
// store to one element, only one of them must get its gradient.
static ir_node *reverse_write(reverser *r, const ir_node *n, ir_node *address) {
    ir_builder *b = r->c.b;
    ir_node *no_grad = ir_no_gradient(b), *zero = ir_real(b, n->type, 0);
    if (n->op == IR_ATOMIC_ADD)
        return ir_access(b, IR_LOAD, n->type, address, no_grad, n->offset_bytes, NULL, NULL);
    if (n->op == IR_ATOMIC_MIN || n->op == IR_ATOMIC_MAX) {
        ir_node *has_won = atomic_has_won(&r->c, n);
        ir_block *winner = ir_open(b, false);
        ir_yield(b, winner,
                 ir_access(b, IR_ATOMIC_EXCH, n->type, address, no_grad, n->offset_bytes, zero, NULL));
        return ir_close_when(b, has_won)[0];
    }
    return ir_access(b, IR_ATOMIC_EXCH, n->type, address, no_grad, n->offset_bytes, zero, NULL);
}

// Whether the gradients of a group of stores can all be loaded, and then all be zeroed.
static bool needs_no_exchange(const reverser *r, const ir_list *group) {
    const reversal *job = r->c.pass->user;
    const ir_node *first = group->items[0];
    bool is_plain = job->avoids_exchange && first->op == IR_STORE && first->memory != UNKNOWN_MEMORY &&
                    job->recomputation.summary->facts->memories[first->memory].exclusive;
    for (int i = 1; is_plain && i < group->count; i++)
        is_plain = group->items[i]->offset_bytes + scalar_bytes(group->items[i]->type) <=
                   group->items[i - 1]->offset_bytes;
    return is_plain;
}

static void reverse_group(reverser *r, const ir_list *group, derivative_place place) {
    ir_builder *b = r->c.b;
    ir_op op = group->items[0]->op;
    ir_node *no_grad = ir_no_gradient(b);
    bool is_plain = needs_no_exchange(r, group);
    ir_block *guarded = ir_open(b, false);
    FOR_EACH(access, *group) {
        const ir_node *n = *access;
        if (op == IR_LOAD)
            ir_access(b, IR_ATOMIC_ADD, n->type, place.address, no_grad, n->offset_bytes,
                      r->adjoints[n->id].value, NULL);
        else if (is_plain)
            ir_yield(b, guarded,
                     ir_access(b, IR_LOAD, n->type, place.address, no_grad, n->offset_bytes, NULL, NULL));
        else
            ir_yield(b, guarded, reverse_write(r, n, place.address));
    }
    for (int i = 0; is_plain && i < group->count; i++) {
        const ir_node *n = group->items[i];
        ir_access(b, IR_STORE, n->type, place.address, no_grad, n->offset_bytes, ir_real(b, n->type, 0),
                  NULL);
    }
    ir_node **gradients = ir_close_when(b, place.is_there);
    bool chooses = op == IR_ATOMIC_MIN || op == IR_ATOMIC_MAX;
    if (op == IR_LOAD) return;
    for (int i = 0; i < group->count; i++)
        adjoint_add(r, ir_written_value(group->items[i]), gradients[i], chooses);
}

// Accesses to one element go under one test for the gradient. They are of one kind, so none needs another's
// adjoint.
int reverse_accesses(reverser *r, const ir_block *block, int last) {
    ir_builder *b = r->c.b;
    const ir_node *first = block->nodes.items[last];
    ir_list group = {0};
    int count = 0;
    for (; count <= last; count++) {
        ir_node *n = block->nodes.items[last - count];
        if (n->op != first->op || ir_address(n) != ir_address(first)) break;
        if (r->c.live[n->id] && has_adjoint_effect(r, n)) PUSH(b->arena, group, n);
    }
    if (!group.count) return count;

    derivative_places places = places_of_derivative(&r->c, first, TO_GRADIENT);
    const reversal *job = r->c.pass->user;
    FOR_EACH(place, places) {
        if (job->recomputation.summary || ir_address_root(place->address)->op == IR_STACK)
            reverse_group(r, &group, *place);
    }
    FOR_EACH(access, group) adjoint_take(r, *access);
    return count;
}
