// Statements and functions of scalar code, for all targets.
#include "compiler/emit/emitter.h"

#include <inttypes.h>

void assign_results(emitter *e, const ir_node *n, ir_node *const *values) {
    FOR_EACH(result, n->results)
        emit_line(e, "v%d = %s;", (*result)->id, scalar_operand(e, values[(*result)->position]));
}

const char *thread_indices(const emitter *e, bool as_parameters) {
    text list = {.arena = e->arena};
    for (int d = 0; d < e->program->tid_rank; d++)
        text_printf(&list, as_parameters ? ", i32 tid%d" : ", tid%d", d);
    return text_chars(&list);
}

const char *context_of(const emitter *e, const ir_function *function, bool as_parameters) {
    text list = {.arena = e->arena};
    if (function->summary.is_impure) text_put(&list, as_parameters ? ", ARGUMENTS" : ", arguments");
    if (function->summary.asks_thread) text_put(&list, thread_indices(e, as_parameters));
    return text_chars(&list);
}

void emit_failure_test(emitter *e) {
    if (e->facts->can_fail) emit_line(e, "if (*(volatile i64 *)%s) return;", failure_record(e));
}

static void declare_results(emitter *e, const ir_node *n) {
    FOR_EACH(result, n->results) emit_line(e, "%s v%d;", type_name((*result)->type), (*result)->id);
}

// Emits a call of a function, or of native code.
static void emit_call(emitter *e, const ir_node *n) {
    declare_results(e, n);
    text list = {.arena = e->arena};
    if (n->callee) text_put(&list, context_of(e, n->callee, false));
    if (n->flags & FLAG_CALLS_BACK) {
        bool has_arguments = e->function == e->program->main || e->function->summary.is_impure;
        text_put(&list, has_arguments ? ", ARGUMENTS_ADDRESS" : ", 0");
    }
    for (int i = 0; i < n->arg_count; i++) text_printf(&list, ", %s", scalar_operand(e, n->args[i]));
    FOR_EACH(result, n->results) text_printf(&list, ", &v%d", (*result)->id);
    if (!n->callee) {
        emit_line(e, "weft_native_%" PRIx64 "(%s);", n->text_hash, text_after_comma(&list));
        return;
    }
    emit_line(e, "function%d(%s);", n->callee->id, text_after_comma(&list));
    if (n->callee->summary.has_effects) emit_failure_test(e);
}

static void emit_if(emitter *e, const ir_node *n) {
    declare_results(e, n);
    emit_open(e, ir_is_seldom_run(n->then_block) ? "if (__builtin_expect(%s, 0))" : "if (%s)",
              scalar_operand(e, ir_condition(n)));
    emit_scalar_block(e, n->then_block);
    assign_results(e, n, n->then_block->yields.items);
    if (n->else_block->nodes.count || n->results.count) {
        emit_else(e);
        emit_scalar_block(e, n->else_block);
        assign_results(e, n, n->else_block->yields.items);
    }
    emit_close(e);
}

// The variables of the results also carry the values from trip to trip.
void emit_loop_variables(emitter *e, const ir_node *loop) {
    declare_results(e, loop);
    assign_results(e, loop, loop->args);
}

void emit_loop_open(emitter *e, const ir_node *loop) {
    emit_open(e, "for (;;)");
    FOR_EACH(param, loop->body->params)
        emit_line(e, "%s v%d = v%d;", type_name((*param)->type), (*param)->id,
                  loop->results.items[(*param)->position]->id);
}

void emit_loop_close(emitter *e, const ir_node *loop) {
    assign_results(e, loop, loop->body->yields.items);
    emit_line(e, "if (!%s) break;", scalar_operand(e, ir_loop_condition(loop->body)));
    emit_close(e);
}

static void emit_loop(emitter *e, const ir_node *loop) {
    emit_loop_variables(e, loop);
    emit_loop_open(e, loop);
    emit_scalar_block(e, loop->body);
    emit_loop_close(e, loop);
}

static void emit_failure(emitter *e, const ir_node *n) {
    const char *record = failure_record(e);
    emit_open(e, "if (CLAIM(%s, %u))", record, ir_label(n));
    for (int i = 0; i < n->arg_count; i++)
        emit_line(e, "%s[%d] = %s;", record, i + 1, scalar_operand(e, n->args[i]));
    emit_close(e);
    emit_line(e, "return;");
}

void emit_scalar_node(emitter *e, const ir_node *n) {
    if (ir_is_const(n) || e->hooks->emit_node(e, n) || ir_class_of(n) == CLASS_BLOCK) return;
    switch (n->op) {
    case IR_IF: emit_if(e, n); break;
    case IR_LOOP: emit_loop(e, n); break;
    case IR_CALL:
    case IR_NATIVE: emit_call(e, n); break;
    case IR_FAIL: emit_failure(e, n); break;
    case IR_STACK:
        emit_line(e, "u64 stack%d[%" PRIu64 "], v%d = (u64)stack%d;", n->id, n->size_bytes / 8 + 1, n->id,
                  n->id);
        break;
    case IR_LOCAL: emit_line(e, "%s v%d[%" PRIu64 "];", type_name(n->type), n->id, n->length); break;
    default:
        if (ir_has_value(n))
            emit_line(e, "%s v%d = %s;", type_name(n->type), n->id, scalar_expression(e, n));
        else
            emit_line(e, "%s;", scalar_expression(e, n));
    }
}

void emit_scalar_nodes(emitter *e, ir_node *const *nodes, int count) {
    for (int i = 0; i < count; i++) {
        int taken = emit_part_call(e, nodes[i]);
        if (!taken && e->hooks->emit_group) taken = e->hooks->emit_group(e, nodes + i, count - i);
        if (taken)
            i += taken - 1;
        else if (!in_prologue(e, nodes[i]) && !emit_shared_local(e, nodes[i]))
            emit_scalar_node(e, nodes[i]);
    }
}

void emit_scalar_function(emitter *e, const ir_function *function) {
    const ir_block *body = function->body;
    emit_parts(e, function, emit_scalar_nodes);
    text list = {.arena = e->arena};
    text_put(&list, context_of(e, function, true));
    FOR_EACH(param, body->params) text_printf(&list, ", %s v%d", type_name((*param)->type), (*param)->id);
    for (int i = 0; i < body->yields.count; i++)
        text_printf(&list, ", %s *out%d", type_name(body->yields.items[i]->type), i);
    emit_open(e, "FUNCTION void function%d(%s)", function->id, text_after_comma(&list));
    emit_frame(e);
    emit_scalar_block(e, body);
    for (int i = 0; i < body->yields.count; i++)
        emit_line(e, "*out%d = %s;", i, scalar_operand(e, body->yields.items[i]));
    emit_close(e);
}

void emit_prologue(emitter *e) {
    emit_frame(e);
    ir_list nodes = ir_flatten(e->arena, e->program->main);
    FOR_EACH(node, nodes) {
        if (in_prologue(e, *node)) emit_scalar_node(e, *node);
        if ((*node)->op != IR_SUM) continue;
        emit_line(e, "%s sum%d = {0};", declared_type(e, *node), (*node)->id);
        if (e->parts) emit_line(e, "%s = sum%d;", sum_variable(e, *node), (*node)->id);
        e->facts->has_sums = true;
    }
}

// A sum of zero is not added, because its statement may never have run, and then its address need not be
// valid.
void emit_epilogue(emitter *e) {
    ir_list nodes = ir_flatten(e->arena, e->program->main);
    FOR_EACH(node, nodes) {
        const ir_node *n = *node;
        if (n->op != IR_SUM) continue;
        emit_line(e, "%s total%d = TOTAL(%s, %s);", type_name(n->type), n->id, type_name(n->type),
                  sum_variable(e, n));
        emit_line(e, "if (total%d != 0) %s;", n->id,
                  atomic_call(e, n, arena_format(e->arena, "total%d", n->id)));
    }
}
