// Binds the functions that stay calls to the arrays that they are given.
//
// A parameter says nothing of which array it is, so a function gets a copy for each choice of arrays. The
// copy takes the address, extents and strides from the launch itself, and keeps as parameters only the other
// values, such as the index of a row. From then on its accesses and its summary name their memories, as the
// kernel's do.
//
//     function @0 (address, extent, stride, i) {         function @0 (i) {
//       load index(address, i, extent, stride)     =>      load index(memory 2, i, arg 104, stride 4)
//     }                                                  }
//     call @0 (memory 2, arg 104, stride 4, tid)         call @0 (tid)
//
// Parameters that the function does not use are dropped on the way.
#include "compiler/passes/passes.h"

// What a call is known to pass: for each node of each argument, its operation, type and immediate, or else
// HOLE and its type.
typedef LIST(uint64_t) pattern;
enum { HOLE = IR_OP_COUNT };

typedef struct bound_copy {
    struct bound_copy *next;
    pattern pattern;
    ir_function *function;
} bound_copy;

// A view of a view of a view ends somewhere, so that the copies of a function are bounded.
enum { MOST_DEPTH = 10 };

// Whether it is made from the addresses of arguments alone, as the distance to a gradient is.
static bool is_of_memories(const ir_node *n, int depth) {
    if (n->op == IR_MEMORY || (depth && ir_is_const(n))) return true;
    bool is = (n->op == IR_SELECT || n->op == IR_SUB || n->op == IR_NE) && depth < 2;
    for (int i = 0; is && i < n->arg_count; i++) is = is_of_memories(n->args[i], depth + 1);
    return is;
}

// Whether the copy makes the value itself, from its operands. An argument of 64 bits may be the id of an
// object.
static bool is_bound(const ir_program *program, const ir_node *n, const ir_node *user, int depth) {
    if (user && user->op != IR_INDEX && user->op != IR_MUL) return true;
    switch (n->op) {
    case IR_ARG: return n->type == WEFT_UINT64 || (n->type == WEFT_INT64 && ir_is_extent(program, n));
    case IR_STRIDE: return true;
    case IR_CONST:
        return user ? user->op == IR_INDEX && n != ir_step_index(user) : n->type == WEFT_UINT64 && !n->bits;
    case IR_MUL: return ir_stride_root(n) && depth < MOST_DEPTH;
    case IR_INDEX: return ir_address_memory(n) != UNKNOWN_MEMORY && depth < MOST_DEPTH;
    default: return is_of_memories(n, 0);
    }
}

static void describe(ir_builder *b, ir_node *n, const ir_node *user, int depth, pattern *out,
                     ir_list *holes) {
    if (!is_bound(b->program, n, user, depth)) {
        PUSH(b->arena, *out, HOLE);
        PUSH(b->arena, *out, n->type);
        PUSH(b->arena, *holes, n);
        return;
    }
    PUSH(b->arena, *out, n->op);
    PUSH(b->arena, *out, n->type);
    PUSH(b->arena, *out, n->immediate);
    for (int i = 0; i < n->arg_count; i++) describe(b, n->args[i], n, depth + 1, out, holes);
}

static ir_node *rebuild(ir_builder *b, const uint64_t **at) {
    ir_op op = (ir_op) * (*at)++;
    weft_scalar type = (weft_scalar) * (*at)++;
    if ((int)op == HOLE) return ir_function_param(b, type);
    ir_node model = {.op = op, .type = type, .immediate = *(*at)++}, *args[4] = {0};
    for (int i = 0; i < ir_ops[op].operand_count; i++) args[i] = rebuild(b, at);
    return ir_make(b, &model, args);
}

// The first word of the pattern has the flags of the function's writes.
static ir_function *bound_function(ir_pass *pass, const ir_function *function, const pattern *wanted) {
    bound_copy **copies = (bound_copy **)pass->user + function->id;
    for (const bound_copy *known = *copies; known; known = known->next) {
        if (known->pattern.count == wanted->count &&
            memcmp(known->pattern.items, wanted->items, (size_t)wanted->count * sizeof(uint64_t)) == 0)
            return known->function;
    }
    ir_builder *b = ir_pass_builder(pass, function);
    b->function->is_rare = function->is_rare;
    cloner c = ir_pass_cloner(pass, b, function);
    const uint64_t *at = wanted->items;
    b->write_flags = (unsigned)*at++;
    FOR_EACH(param, function->body->params) {
        if (c.live[(*param)->id]) c.map[(*param)->id] = rebuild(b, &at);
    }
    clone_block(&c, function->body);
    FOR_EACH(yield, function->body->yields) ir_yield(b, b->function->body, clone_of(&c, *yield));
    bound_copy *made = NEW(b->arena, bound_copy);
    *made = (bound_copy){*copies, *wanted, ir_end_function(b)};
    *copies = made;
    return made->function;
}

// The stack of the caller and the arrays of an object cannot be named from another function.
static bool is_private_address(const ir_node *n) {
    const ir_node *root = ir_address_root(n);
    return root->op == IR_STACK || root->op == IR_OBJECT ||
           (root->op == IR_FIELD && root->type == WEFT_UINT64);
}

static bool bind_call(cloner *c, const ir_node *n) {
    if (n->op != IR_CALL || !n->callee->summary.is_impure) return false;
    ir_builder *b = c->b;
    const bool *is_used = ir_liveness(c->pass, n->callee);
    pattern wanted = {0};
    ir_list holes = {0};
    PUSH(b->arena, wanted, n->callee->summary.has_effects ? n->flags | b->write_flags : 0);
    FOR_EACH(param, n->callee->body->params) {
        if (!is_used[(*param)->id]) continue;
        ir_node *argument = clone_of(c, ir_passed(n, *param));
        if (is_private_address(argument)) {
            clone_inline(c, n);
            return true;
        }
        describe(b, argument, NULL, 0, &wanted, &holes);
    }
    clone_results(c, n, ir_call(b, bound_function(c->pass, n->callee, &wanted), holes.items));
    return true;
}

ir_program *pass_bind(arena *a, const ir_program *program) {
    return ir_pass_run(
        &(ir_pass){.rewrite = bind_call, .user = NEW_ARRAY(a, bound_copy *, program->functions.count)}, a,
        program);
}
