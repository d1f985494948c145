// Turns stack memory into values: a variable for each scalar, and selections for an index that is not
// constant.
#include "compiler/passes/passes.h"

enum { LARGEST_BYTES = 1 << 16 };

typedef LIST(int64_t) offset_list;

typedef struct stack_notes {
    bool stays;           // in memory
    ir_variable **owners; // for each byte, the scalar that covers it
    ir_variable *scalars; // by first byte
} stack_notes;

typedef struct function_notes {
    stack_notes *stacks;  // by id
    offset_list *choices; // by id of an access
} function_notes;

// Lists the offsets within `size` that `address + offset` may have. False if they are unknown or too many.
static bool list_offsets(arena *a, const ir_node *address, int64_t offset, int64_t size, int *budget,
                         offset_list *out) {
    if (address->op != IR_INDEX) {
        if (offset >= 0 && offset < size) PUSH(a, *out, offset);
        return --*budget >= 0;
    }
    const ir_node *index = address->args[1], *extent = address->args[2];
    int64_t stride = (int64_t)address->args[3]->imm;
    if (!ir_is_const(address->args[3]) || !stride || llabs(stride) > size) return false;
    int64_t first = 0, end = ir_is_const(extent) ? (int64_t)extent->imm : size / llabs(stride);
    if (ir_is_const(index) && ir_is_const(extent) && (int64_t)index->imm >= -end &&
        (int64_t)index->imm < end) {
        first = (int64_t)index->imm + (address->imm && (int64_t)index->imm < 0 ? end : 0);
        end = first + 1;
    }
    for (int64_t i = first; i < end; i++) {
        if (!list_offsets(a, address->args[0], offset + i * stride, size, budget, out)) return false;
    }
    return true;
}

// False if the bytes are also used as something else.
static bool claim(stack_notes *stack, int64_t size, int64_t offset, weft_scalar type) {
    ir_variable *scalar = &stack->scalars[offset];
    if (stack->owners[offset] == scalar) return scalar->type == type;
    scalar->type = type;
    for (int64_t i = offset; i < offset + (int64_t)scalar_bytes(type); i++) {
        if (i >= size || stack->owners[i]) return false;
        stack->owners[i] = scalar;
    }
    return true;
}

static void find_scalars(cloner *c, const ir_function *function) {
    arena *a = c->b->arena;
    function_notes *notes = c->notes = NEW(a, function_notes);
    *notes = (function_notes){NEW_ARRAY(a, stack_notes, function->node_count),
                              NEW_ARRAY(a, offset_list, function->node_count)};
    ir_list nodes = ir_flatten(a, function);
    const int *escapes = count_escapes(a, function, &nodes);
    FOR_EACH(item, nodes) {
        const ir_node *n = *item, *root = ir_address_root(ir_is_access(n) ? n->args[0] : n);
        if (root->op != IR_STACK) continue;
        stack_notes *stack = &notes->stacks[root->id];
        int64_t size = (int64_t)root->imm;
        stack->stays |= size > LARGEST_BYTES || ir_is_exposure(n) || (!ir_is_access(n) && escapes[n->id]);
        if (n == root && !stack->stays)
            *stack = (stack_notes){false, NEW_ARRAY(a, ir_variable *, size), NEW_ARRAY(a, ir_variable, size)};
        if (!ir_is_access(n) || stack->stays) continue;
        int budget = *(const int *)c->pass->user;
        stack->stays = !list_offsets(a, n->args[0], (int64_t)n->imm, size, &budget, &notes->choices[n->id]);
        FOR_EACH(offset, notes->choices[n->id]) stack->stays |= !claim(stack, size, *offset, n->type);
    }
}

static ir_node *offset_of(const cloner *c, const ir_node *address) {
    ir_builder *b = c->b;
    if (address->op != IR_INDEX) return ir_int(b, WEFT_INT32, 0);
    ir_node *index = ir_cast(b, WEFT_INT32, clone_of(c, address->args[1]));
    if (address->imm) index = ir_wrap(b, index, clone_of(c, address->args[2]));
    return ir_binary(b, IR_ADD, offset_of(c, address->args[0]),
                     ir_binary(b, IR_MUL, index, ir_int(b, WEFT_INT32, (int64_t)address->args[3]->imm)));
}

// An index that is out of range reads zero and writes nothing.
static bool promote_access(cloner *c, const ir_node *n) {
    const function_notes *notes = c->notes;
    if (!ir_is_access(n) || !ir_is_on_stack(n)) return false;
    const stack_notes *stack = &notes->stacks[ir_address_root(n->args[0])->id];
    if (stack->stays) return false;
    ir_builder *b = c->b;
    ir_node *offset = offset_of(c, n->args[0]), *value = ir_int(b, n->type, 0);
    FOR_EACH(choice, notes->choices[n->id]) {
        ir_variable *scalar = &stack->scalars[*choice];
        ir_node *is_it = ir_binary(b, IR_EQ, offset, ir_int(b, WEFT_INT32, *choice - (int64_t)n->imm));
        if (n->op == IR_LOAD)
            value = ir_select(b, is_it, ir_get(b, scalar), value);
        else
            ir_set(b, scalar, ir_select(b, is_it, clone_of(c, n->args[2]), ir_get(b, scalar)));
    }
    c->map[n->id] = value;
    return true;
}

ir_program *pass_promote(arena *a, const ir_program *program, int most_choices) {
    return ir_pass_run(&(ir_pass){.rewrite = promote_access, .prepare = find_scalars, .user = &most_choices},
                       a, program);
}
