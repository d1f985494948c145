// The operation table, and questions about the structure of a program.
#include "compiler/ir/ir.h"

#include <stdio.h>

const ir_op_info ir_ops[IR_OP_COUNT] = {
#define OP(name, text, operands, class, cost, ...) {text, operands, CLASS_##class, cost, __VA_ARGS__},
#include "compiler/ir/ops.def"
#undef OP
};

ir_op ir_op_named(const char *name, size_t length) {
    ir_op op = 0;
    while (op < IR_OP_COUNT && (strncmp(ir_ops[op].name, name, length) != 0 || ir_ops[op].name[length])) op++;
    return op;
}

ir_op ir_atomic_operation(ir_op atomic) {
    const char *name = ir_ops[atomic].name + strlen("atomic_");
    return ir_op_named(name, strlen(name));
}

static void flatten_block(arena *a, const ir_block *block, ir_list *out) {
    FOR_EACH(node, block->nodes) {
        PUSH(a, *out, *node);
        for (int i = 0; i < ir_block_count((*node)); i++) flatten_block(a, (*node)->blocks[i], out);
    }
}

ir_list ir_flatten(arena *a, const ir_function *function) {
    ir_list nodes = {0};
    flatten_block(a, function->body, &nodes);
    return nodes;
}

ir_list ir_flatten_program(arena *a, const ir_program *program) {
    ir_list nodes = {0};
    bool *is_called = NEW_ARRAY(a, bool, program->functions.count);
    is_called[program->main->id] = true;
    for (int id = program->main->id; id >= 0; id--) {
        int first = nodes.count;
        if (is_called[id]) flatten_block(a, program->functions.items[id]->body, &nodes);
        for (int i = first; i < nodes.count; i++) {
            if (nodes.items[i]->op == IR_CALL) is_called[nodes.items[i]->callee->id] = true;
        }
    }
    return nodes;
}

const ir_list *ir_find_calls(arena *a, const ir_program *program) {
    ir_list *calls = NEW_ARRAY(a, ir_list, program->functions.count), nodes = ir_flatten_program(a, program);
    FOR_EACH(node, nodes) {
        if ((*node)->op == IR_CALL) PUSH(a, calls[(*node)->callee->id], *node);
    }
    return calls;
}

static void count_block_uses(const ir_block *block, int *uses) {
    FOR_EACH(node, block->nodes) {
        for (int i = 0; i < (*node)->arg_count; i++) uses[(*node)->args[i]->id]++;
        for (int i = 0; i < ir_block_count((*node)); i++) count_block_uses((*node)->blocks[i], uses);
    }
    FOR_EACH(yield, block->yields) uses[(*yield)->id]++;
}

int *ir_count_uses(arena *a, const ir_function *function) {
    int *uses = NEW_ARRAY(a, int, function->node_count);
    count_block_uses(function->body, uses);
    return uses;
}

bool ir_block_contains(const ir_block *outer, const ir_block *inner) {
    while (inner->depth > outer->depth) inner = inner->parent;
    return inner == outer;
}

ir_node *ir_enclosing_loop(const ir_block *block) {
    while (block && !block->is_loop) block = block->parent;
    return block ? block->owner : NULL;
}

ir_node *ir_outermost_loop(const ir_node *n) {
    ir_node *loop = NULL;
    for (const ir_block *block = n->block; block; block = block->parent)
        loop = block->is_loop ? block->owner : loop;
    return loop;
}

ir_node *ir_induction_step(const ir_node *param) {
    if (param->op != IR_PARAM || !param->block->is_loop || param->block->is_each ||
        !scalar_is_int(param->type))
        return NULL;
    const ir_node *next = ir_yielded(param->block, param);
    if (next->op != IR_ADD || (next->args[0] != param && next->args[1] != param)) return NULL;
    ir_node *step = next->args[next->args[0] == param];
    return ir_block_contains(param->block, step->block) ? NULL : step;
}

bool ir_split_conjunction(const ir_node *condition, const ir_node *out[2]) {
    if (condition->op == IR_AND) {
        out[0] = condition->args[0];
        out[1] = condition->args[1];
        return true;
    }
    const ir_node *branch = ir_branch_of(condition);
    if (!branch || !ir_is_int(ir_yielded(branch->else_block, condition), 0)) return false;
    out[0] = ir_condition(branch);
    out[1] = ir_yielded(branch->then_block, condition);
    return true;
}

static ir_node *counter_in(const ir_node *condition, const ir_block *body, ir_node **out_bound, int depth) {
    enum { MOST_DEPTH = 4 };
    const ir_node *both[2];
    if (depth < MOST_DEPTH && ir_split_conjunction(condition, both)) {
        ir_node *counter = counter_in(both[0], body, out_bound, depth + 1);
        return counter ? counter : counter_in(both[1], body, out_bound, depth + 1);
    }
    if (condition->op != IR_LT) return NULL;
    FOR_EACH(param, body->params) {
        const ir_node *step = ir_induction_step(*param);
        bool falls = step && ir_is_const(step) && step->integer < 0;
        *out_bound = condition->args[!falls];
        if (step && condition->args[falls] == ir_yielded(body, *param) &&
            !ir_block_contains(body, (*out_bound)->block))
            return *param;
    }
    return NULL;
}

ir_node *ir_loop_counter(const ir_node *loop, ir_node **out_bound) {
    if (loop->op == IR_EACH) return NULL;
    return counter_in(ir_loop_condition(loop->body), loop->body, out_bound, 0);
}

int64_t ir_split_constant(ir_node *value, ir_node **base) {
    if (ir_is_const(value)) {
        *base = NULL;
        return value->integer;
    }
    if (value->op == IR_ADD && ir_is_const(value->args[1])) {
        *base = value->args[0];
        return value->args[1]->integer;
    }
    *base = value;
    return 0;
}

ir_node *ir_address_root(const ir_node *address) {
    while (address->op == IR_INDEX) address = ir_step_base(address);
    return (ir_node *)address;
}

int ir_address_memory(const ir_node *address) {
    address = ir_address_root(address);
    return address->op == IR_MEMORY ? (int)address->memory_number : UNKNOWN_MEMORY;
}

ir_node *ir_stride_root(const ir_node *stride) {
    while (stride->op == IR_MUL) stride = stride->args[0];
    return stride->op == IR_STRIDE ? (ir_node *)stride : NULL;
}

weft_status ir_report_failure(const ir_node *fail, const int64_t *operands) {
    char message[ERROR_TEXT_BYTES / 2];
    size_t used = 0;
    for (const char *c = fail->text; *c && used < sizeof message - 32; c++) {
        bool is_escape = *c == '%';
        c += is_escape;
        if (is_escape && *c == 'd')
            used += (size_t)snprintf(message + used, 32, "%lld", (long long)*operands++);
        else
            message[used++] = *c;
    }
    message[used] = 0;
    return span_fail(fail->where, (weft_status)fail->status, message);
}
