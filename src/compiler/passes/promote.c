// Takes variables and local arrays off the stack, unless their addresses escape.
//
// Each scalar becomes a value, and an access with a run-time index selects among the scalars that it may
// mean. If those are many, all scalars of that type become a local array instead, which lanes can index too.
//
//     %1 = stack 8       =>    %1 = mul k, 4
//     store %1[0], 0           %2 = eq %1, 4
//     store %1[1], x           %3 = select %2, x, 0
//     %2 = load %1[k]          store a[0], %3
//     store a[0], %2
//
// An index that is out of range leaves all else alone.
#include "compiler/passes/passes.h"

// A derivative takes the selections of a variable whatever their number, and of an array of up to 64 vec4.
enum { MOST_DIFFERENTIATED_CHOICES = 256 };

typedef LIST(int64_t) offset_list;

typedef struct stack_notes {
    bool stays;                  // in memory
    ir_variable **owners;        // for each byte, the scalar that covers it
    ir_variable *scalars;        // by first byte
    const ir_block *first_block; // of its first access
    bool may_be_unset;           // when it is read
    bool needs_local[WEFT_SCALAR_COUNT];
    ir_node *locals[WEFT_SCALAR_COUNT];
} stack_notes;

// Lists the offsets within `size` that `address + offset` may have. False if they are unknown.
static bool list_offsets(arena *a, const ir_node *address, int64_t offset, int64_t size, int64_t *budget,
                         offset_list *out) {
    if (address->op != IR_INDEX) {
        if (offset >= 0 && offset < size) PUSH(a, *out, offset);
        return --*budget >= 0;
    }
    const ir_node *index = ir_step_index(address), *extent = ir_step_extent(address);
    int64_t stride = ir_step_stride(address)->integer;
    if (!ir_is_const(ir_step_stride(address)) || !stride || llabs(stride) > size) return false;
    int64_t first = 0, end = ir_is_const(extent) ? extent->integer : size / llabs(stride);
    if (ir_is_const(index) && ir_is_const(extent) && index->integer >= -end && index->integer < end) {
        first = index->integer + (address->wraps && index->integer < 0 ? end : 0);
        end = first + 1;
    }
    for (int64_t i = first; i < end; i++) {
        if (!list_offsets(a, ir_step_base(address), offset + i * stride, size, budget, out)) return false;
    }
    return true;
}

// Lists the offsets that an access may have. The memory of `out` is used again.
static bool list_choices(arena *a, const ir_node *access, offset_list *out) {
    int64_t size = (int64_t)ir_address_root(ir_address(access))->size_bytes,
            budget = size + MOST_DIFFERENTIATED_CHOICES;
    out->count = 0;
    return list_offsets(a, ir_address(access), (int64_t)access->offset_bytes, size, &budget, out);
}

// Makes the bytes at `offset` one scalar. False if they are also used as something else.
static bool claim(stack_notes *stack, int64_t size, int64_t offset, weft_scalar type) {
    ir_variable *scalar = &stack->scalars[offset];
    if (stack->owners[offset] == scalar) return scalar->type == type;
    scalar->type = type;
    for (int64_t i = offset; i < offset + (int64_t)scalar_bytes(type); i++) {
        if (i >= size || stack->owners[i]) return false;
        stack->owners[i] = scalar;
    }
    return offset % (int64_t)scalar_bytes(type) == 0;
}

typedef struct function_notes {
    stack_notes **stacks; // by id
    offset_list choices;  // of the access at hand
} function_notes;

static void note_access(cloner *c, stack_notes *stack, const ir_node *root, const ir_node *access) {
    function_notes *notes = c->notes;
    promotion goal = *(const promotion *)c->pass->user;
    if (!stack->first_block) stack->first_block = access->block;
    stack->may_be_unset |= !ir_block_contains(stack->first_block, access->block);
    stack->stays = !list_choices(c->b->arena, access, &notes->choices);
    FOR_EACH(offset, notes->choices)
        stack->stays |= !claim(stack, (int64_t)root->size_bytes, *offset, access->type);
    if (notes->choices.count <= MOST_SELECTED_SCALARS) return;
    stack->needs_local[access->type] = goal == PROMOTE_TO_LOCALS;
    stack->stays |= goal == PROMOTE_SMALL || (goal == PROMOTE_TO_VALUES && !(root->flags & FLAG_VARIABLE) &&
                                              notes->choices.count > MOST_DIFFERENTIATED_CHOICES);
}

static void find_scalars(cloner *c, const ir_function *function) {
    arena *a = c->b->arena;
    function_notes *notes = c->notes = NEW(a, function_notes);
    notes->stacks = NEW_ARRAY(a, stack_notes *, function->node_count);
    ir_list nodes = ir_flatten(a, function);
    const int *escapes = count_escapes(a, function, &nodes);
    FOR_EACH(item, nodes) {
        const ir_node *n = *item, *root = ir_address_root(ir_is_access(n) ? ir_address(n) : n);
        if (root->op != IR_STACK) continue;
        if (n == root) notes->stacks[root->id] = NEW(a, stack_notes);
        stack_notes *stack = notes->stacks[root->id];
        stack->stays |= root->size_bytes > LARGEST_PROMOTED_BYTES || ir_is_exposure(n) ||
                        (!ir_is_access(n) && escapes[n->id]);
        if (stack->stays) continue;
        if (n == root) {
            stack->owners = NEW_ARRAY(a, ir_variable *, root->size_bytes);
            stack->scalars = NEW_ARRAY(a, ir_variable, root->size_bytes);
        }
        if (ir_is_access(n)) note_access(c, stack, root, n);
    }
}

// The offset of `address` in its stack, in units of `unit_bytes`, which divides every stride.
static ir_node *offset_of(const cloner *c, const ir_node *access, const ir_node *address,
                          int64_t unit_bytes) {
    ir_builder *b = c->b;
    if (address->op != IR_INDEX) return ir_int(b, WEFT_INT32, 0);
    ir_node *index = ir_cast(b, WEFT_INT32, clone_of(c, ir_step_index(address)));
    if (address->wraps && ir_bounds_at(ir_step_index(address), access->block).least < 0)
        index = ir_wrap(b, index, clone_of(c, ir_step_extent(address)));
    return ir_binary(
        b, IR_ADD, offset_of(c, access, ir_step_base(address), unit_bytes),
        ir_binary(b, IR_MUL, index, ir_int(b, WEFT_INT32, ir_step_stride(address)->integer / unit_bytes)));
}

// ---- Values

static ir_node *access_values(cloner *c, const stack_notes *stack, const ir_node *n) {
    function_notes *notes = c->notes;
    ir_builder *b = c->b;
    ir_node *offset = offset_of(c, n, ir_address(n), 1), *value = ir_int(b, n->type, 0);
    list_choices(b->arena, n, &notes->choices);
    FOR_EACH(choice, notes->choices) {
        ir_variable *scalar = &stack->scalars[*choice];
        ir_node *is_it =
            ir_binary(b, IR_EQ, offset, ir_int(b, WEFT_INT32, *choice - (int64_t)n->offset_bytes));
        if (n->op == IR_LOAD)
            value = ir_select(b, is_it, ir_get(b, scalar), value);
        else
            ir_set(b, scalar, ir_select(b, is_it, clone_of(c, ir_written_value(n)), ir_get(b, scalar)));
    }
    return value;
}

// ---- Local arrays. Each has one more scalar, which every index that is out of range means.

static void declare_locals(cloner *c, stack_notes *stack, const ir_node *root) {
    ir_builder *b = c->b;
    for (weft_scalar type = 0; type < WEFT_SCALAR_COUNT; type++) {
        if (!stack->needs_local[type]) continue;
        int64_t count = (int64_t)(root->size_bytes / scalar_bytes(type));
        stack->locals[type] =
            ir_make(b, &(ir_node){.op = IR_LOCAL, .type = type, .length = (uint64_t)count + 1}, NULL);
        bool starts_as_zeros =
            stack->may_be_unset && ((root->flags & FLAG_VARIABLE) || count <= MOST_DIFFERENTIATED_CHOICES);
        for (int64_t i = starts_as_zeros ? 0 : count; i <= count; i++)
            ir_local_access(b, stack->locals[type], ir_int(b, WEFT_INT32, i), ir_int(b, type, 0));
    }
}

static bool is_surely_inside(const ir_node *access) {
    int64_t least = (int64_t)access->offset_bytes, end = least + (int64_t)scalar_bytes(access->type);
    const ir_node *step = ir_address(access);
    for (; step->op == IR_INDEX; step = ir_step_base(step)) {
        ir_bounds index = ir_bounds_at(ir_step_index(step), access->block);
        int64_t stride = ir_step_stride(step)->integer;
        if (index.least < 0) return false;
        least += min_i64(index.least * stride, index.most * stride);
        end += max_i64(index.least * stride, index.most * stride);
    }
    return least >= 0 && end <= (int64_t)step->size_bytes;
}

static ir_node *access_local(cloner *c, ir_node *local, const ir_node *n) {
    ir_builder *b = c->b;
    int64_t size = (int64_t)scalar_bytes(n->type), count = (int64_t)local->length - 1;
    ir_node *index = ir_binary(b, IR_ADD, offset_of(c, n, ir_address(n), size),
                               ir_int(b, WEFT_INT32, (int64_t)n->offset_bytes / size));
    if (!is_surely_inside(n))
        index = ir_cast(b, WEFT_INT32,
                        ir_binary(b, IR_MIN, ir_cast(b, WEFT_UINT32, index), ir_int(b, WEFT_UINT32, count)));
    return ir_local_access(b, local, index, n->op == IR_LOAD ? NULL : clone_of(c, ir_written_value(n)));
}

static bool promote_node(cloner *c, const ir_node *n) {
    const function_notes *notes = c->notes;
    if (n->op == IR_STACK && !notes->stacks[n->id]->stays) declare_locals(c, notes->stacks[n->id], n);
    if (!ir_is_access(n) || !ir_is_on_stack(n)) return false;
    const stack_notes *stack = notes->stacks[ir_address_root(ir_address(n))->id];
    if (stack->stays) return false;
    ir_node *local = stack->locals[n->type];
    c->map[n->id] = local ? access_local(c, local, n) : access_values(c, stack, n);
    return true;
}

ir_program *pass_promote(arena *a, const ir_program *program, promotion goal) {
    return ir_pass_run(&(ir_pass){.rewrite = promote_node, .prepare = find_scalars, .user = &goal}, a,
                       program);
}
