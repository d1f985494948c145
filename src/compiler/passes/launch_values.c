// Copies what a kernel computes from its arguments alone into a function that a launch can run, and lists
// that function's steps.
//
//     %1 = add n, 1               the steps `arg n`, `const 1` and `add`
//     %2 = mul (tid 0), %1        none for all threads, and 0 for the first
//     %3 = load a[%2]             none
#include "compiler/passes/threads.h"

enum { MOST_DEPTH = 48 };

launch_values launch_values_of(arena *a, const ir_program *program, ir_builder *b, bool of_first_thread) {
    return (launch_values){b, ir_find_calls(a, program), of_first_thread,
                           NEW_ARRAY(a, ir_node *, program->node_count),
                           NEW_ARRAY(a, bool, program->node_count)};
}

static ir_node *copy_value(launch_values *values, const ir_node *n, int depth);

// Arithmetic on floats is left out, since a device may round it in its own way.
static bool is_exact_everywhere(const ir_node *n) {
    if (n->op == IR_SELECT || n->op == IR_CAST || ir_class_of(n) == CLASS_COMPARE) return true;
    return (ir_class_of(n) == CLASS_NUMBER || ir_class_of(n) == CLASS_BITS) && !scalar_is_float(n->type);
}

static ir_node *copy_parameter(launch_values *values, const ir_node *param, int depth) {
    const ir_node *loop = param->block->owner;
    if (param->block->is_each) return values->of_first_thread ? ir_int(values->b, WEFT_INT32, 0) : NULL;
    if (loop) return values->of_first_thread ? copy_value(values, ir_passed(loop, param), depth) : NULL;
    const ir_list *calls = &values->calls[param->block->function->id];
    ir_node *first = calls->count ? copy_value(values, ir_passed(calls->items[0], param), depth) : NULL;
    for (int i = 1; first && !values->of_first_thread && i < calls->count; i++) {
        if (copy_value(values, ir_passed(calls->items[i], param), depth) != first) return NULL;
    }
    return first;
}

static ir_node *copy_branch_result(launch_values *values, const ir_node *result, int depth) {
    const ir_node *branch = result->owner;
    ir_node *condition = copy_value(values, ir_condition(branch), depth), *arms[2];
    if (!condition) return NULL;
    for (int i = 0; i < 2; i++) {
        arms[i] = copy_value(values, ir_yielded(branch->blocks[i], result), depth);
        if (!arms[i]) return NULL;
    }
    return ir_select(values->b, condition, arms[0], arms[1]);
}

static ir_node *copy_new_value(launch_values *values, const ir_node *n, int depth) {
    ir_builder *b = values->b;
    switch (n->op) {
    case IR_CONST: return ir_const(b, n->type, n->bits);
    case IR_ARG: return n->offset_bytes < sizeof(launch_grid) ? NULL : ir_arg(b, n->type, n->offset_bytes);
    case IR_MEMORY: return ir_arg(b, n->type, ir_address_offset(b->program, (int)n->memory_number));
    case IR_LANE:
    case IR_TID: return values->of_first_thread ? ir_int(b, n->type, 0) : NULL;
    case IR_PARAM: return copy_parameter(values, n, depth);
    case IR_RESULT: return n->owner->op == IR_IF ? copy_branch_result(values, n, depth) : NULL;
    default: break;
    }
    if (!is_exact_everywhere(n)) return NULL;
    ir_node *args[4] = {0};
    for (int i = 0; i < n->arg_count; i++) {
        args[i] = copy_value(values, n->args[i], depth);
        if (!args[i]) return NULL;
    }
    return ir_make(b, n, args);
}

static ir_node *copy_value(launch_values *values, const ir_node *n, int depth) {
    int number = ir_number(n);
    if (!values->is_tried[number] && depth < MOST_DEPTH) {
        values->is_tried[number] = true;
        values->known[number] = copy_new_value(values, n, depth + 1);
    }
    return values->known[number];
}

ir_node *launch_value(launch_values *values, const ir_node *n) { return copy_value(values, n, 0); }

ir_node *launch_reaches(launch_values *values, const ir_block *block) {
    ir_builder *b = values->b;
    ir_node *reaches = ir_bool(b, true);
    for (int depth = 0; depth < MOST_DEPTH; depth++) {
        const ir_node *owner = block->owner;
        const ir_list *calls = &values->calls[block->function->id];
        if (!owner && !calls->count) return reaches;
        if (owner && owner->op == IR_IF) {
            ir_node *condition = launch_value(values, ir_condition(owner));
            if (!condition) return NULL;
            if (block == owner->else_block) condition = ir_unary(b, IR_NOT, condition);
            reaches = ir_binary(b, IR_AND, reaches, condition);
        }
        block = owner ? block->parent : calls->items[0]->block;
    }
    return NULL;
}

// ---- Steps

step_list *step_list_new(const ir_builder *b) {
    step_list *list = NEW(b->arena, step_list);
    list->of_node = NEW_ARRAY(b->arena, uint16_t, b->function->node_count);
    list->steps[list->count++] = (launch_step){.op = IR_CONST, .type = WEFT_INT32};
    return list;
}

// Each step in the making has room reserved, which also bounds the depth.
static uint16_t add_step(step_list *list, const ir_node *n, int reserved) {
    if (list->of_node[n->id] || list->count + reserved >= MOST_LAUNCH_STEPS) return list->of_node[n->id];
    launch_step step = {(uint8_t)n->op, (uint8_t)n->type, (uint8_t)n->arg_count, .immediate = n->immediate};
    for (int i = 0; i < n->arg_count; i++) {
        step.operands[i] = add_step(list, n->args[i], reserved + 1);
        if (!step.operands[i]) return 0;
    }
    list->steps[list->count] = step;
    list->of_node[n->id] = (uint16_t)list->count++;
    return list->of_node[n->id];
}

uint16_t step_list_add(step_list *list, const ir_node *value) {
    return ir_is_int(value, 0) ? 0 : add_step(list, value, 0);
}
