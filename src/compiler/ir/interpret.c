// Runs IR directly, for calls from outside kernels.
#include "compiler/ir/ir.h"

#include <stdio.h>

typedef struct stack_block {
    const char *start;
    size_t size_bytes;
} stack_block;

// One frame for each function serves every call, since there is no recursion.
typedef struct interpreter {
    arena *arena;
    uint64_t **frames;
    LIST(stack_block) stack;
    span where; // of the latest node that has a place, which those of builtins do not
} interpreter;

static uint64_t *frame_of(interpreter *in, const ir_function *function) {
    uint64_t **frame = &in->frames[function->id];
    if (!*frame) *frame = NEW_ARRAY(in->arena, uint64_t, function->node_count);
    return *frame;
}

static void assign(const ir_list *targets, uint64_t *to, ir_node *const *sources, const uint64_t *from) {
    for (int i = 0; i < targets->count; i++) to[targets->items[i]->id] = from[sources[i]->id];
}

// The format has been checked, and each number in it has 64 bits but for those of %c.
static void print(interpreter *in, const ir_node *n, const uint64_t *values) {
    ir_node *const *next = n->args;
    for (const char *at = n->text; *at; at++) {
        if (*at != '%' || at[1] == '%') {
            at += *at == '%';
            putchar(*at);
            continue;
        }
        size_t length = strcspn(at, "diouxXcaAeEfFgG");
        const char *conversion = arena_text(in->arena, at, length + 1);
        const ir_node *number = *next++;
        if (number->type == WEFT_FLOAT64)
            printf(conversion, scalar_to_real(WEFT_FLOAT64, values[number->id]));
        else if (number->type == WEFT_INT32)
            printf(conversion, (int)values[number->id]);
        else
            printf(conversion, (long long)values[number->id]);
        at += length;
    }
    fflush(stdout);
}

static char *checked_address(const interpreter *in, const ir_node *access, uint64_t address) {
    FOR_EACH(block, in->stack) {
        uint64_t offset = address - (uintptr_t)block->start;
        if (offset < block->size_bytes && offset + scalar_bytes(access->type) <= block->size_bytes)
            return (char *)block->start + offset;
    }
    span_throw(in->arena, in->where, WEFT_OUT_OF_RANGE,
               "outside a kernel, a function can use only the arrays that it makes with wp.zeros");
}

static uint64_t run_access(const interpreter *in, const ir_node *n, const uint64_t *operands) {
    char *address = checked_address(in, n, operands[0] + n->offset_bytes);
    uint64_t old = scalar_read(n->type, address), left = operands[2];
    if (n->op == IR_ATOMIC_CAS)
        left = old == operands[2] ? operands[3] : old;
    else if (ir_is_atomic(n) && n->op != IR_ATOMIC_EXCH)
        left = ir_evaluate(ir_atomic_operation(n->op), n->type, n->type, (uint64_t[]){old, operands[2]});
    if (n->op != IR_LOAD) scalar_write(n->type, left, address);
    return old;
}

static uint64_t run_operation(interpreter *in, const ir_node *n, const uint64_t *values) {
    uint64_t operands[4] = {0};
    for (int i = 0; i < n->arg_count; i++) operands[i] = values[n->args[i]->id];
    switch (n->op) {
    case IR_CONST: return n->bits;
    case IR_PREFETCH: return operands[0];
    case IR_STACK:
    case IR_LOCAL: {
        size_t size_bytes = n->op == IR_LOCAL ? n->length * sizeof(uint64_t) : n->size_bytes;
        PUSH(in->arena, in->stack, ((stack_block){arena_alloc(in->arena, size_bytes), size_bytes}));
        return (uintptr_t)in->stack.items[in->stack.count - 1].start;
    }
    case IR_LOCAL_SET: ((uint64_t *)(uintptr_t)operands[0])[operands[1]] = operands[2]; return 0;
    case IR_LOCAL_GET: return ((uint64_t *)(uintptr_t)operands[0])[operands[1]];
    case IR_INDEX:
        return operands[0] +
               (operands[1] + (n->wraps && (int64_t)operands[1] < 0 ? operands[2] : 0)) * operands[3];
    default: break;
    }
    if (ir_is_access(n) && !ir_is_exposure(n)) return run_access(in, n, operands);
    if (!n->arg_count || !ir_is_pure(n) || n->op == IR_GRADIENT_OF || n->op == IR_OBJECT)
        span_throw(in->arena, in->where, WEFT_TYPE_ERROR, "this can run only in a kernel");
    return ir_evaluate(n->op, n->type, n->args[n->arg_count - 1]->type, operands);
}

static void run_block(interpreter *in, const ir_block *block, uint64_t *values) {
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        if (n->where.source) in->where = n->where;
        if (n->op == IR_IF) {
            const ir_block *arm = n->blocks[!values[ir_condition(n)->id]];
            run_block(in, arm, values);
            assign(&n->results, values, arm->yields.items, values);
        } else if (n->op == IR_LOOP) {
            const ir_block *body = n->body;
            assign(&n->results, values, n->args, values);
            do {
                assign(&body->params, values, n->results.items, values);
                run_block(in, body, values);
                assign(&n->results, values, body->yields.items, values);
            } while (values[ir_loop_condition(body)->id]);
        } else if (n->op == IR_CALL) {
            uint64_t *inner = frame_of(in, n->callee);
            assign(&n->callee->body->params, inner, n->args, values);
            run_block(in, n->callee->body, inner);
            assign(&n->results, values, n->callee->body->yields.items, inner);
        } else if (ir_is_rule(n)) {
            assign(&n->results, values, n->args, values);
        } else if (n->op == IR_PRINT) {
            print(in, n, values);
        } else if (n->op == IR_FAIL) {
            int64_t numbers[FAILURE_NUMBERS] = {0};
            for (int i = 0; i < n->arg_count; i++) numbers[i] = (int64_t)values[n->args[i]->id];
            ir_node located = *n;
            located.where = in->where;
            arena_throw(in->arena, ir_report_failure(&located, numbers));
        } else if (n->op == IR_NATIVE) {
            span_throw(in->arena, in->where, WEFT_TYPE_ERROR, "a native function can run only in a kernel");
        } else {
            values[n->id] = run_operation(in, n, values);
        }
    }
}

void ir_interpret(arena *a, const ir_function *function, const uint64_t *arguments, uint64_t *results) {
    interpreter in = {a, NEW_ARRAY(a, uint64_t *, function->id + 1)};
    uint64_t *values = frame_of(&in, function);
    FOR_EACH(param, function->body->params) values[(*param)->id] = *arguments++;
    run_block(&in, function->body, values);
    for (int i = 0; i < function->body->yields.count; i++)
        results[i] = values[function->body->yields.items[i]->id];
}
