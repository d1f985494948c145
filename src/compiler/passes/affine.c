// Proves that a function is affine in its first parameters, and gives its coefficients in one reverse pass.
//
//     function (x0, x1, a) {    =>    function (a) {
//       %1 = sin a                      %1 = sin a
//       %2 = mul x0, %1                 yield %1, -1, 0      by x0, by x1, and the value at zero
//       %3 = sub %2, x1               }
//       yield %3
//     }
//
// Those stand in for calls of the function, so it may have no effect, and no rule may replace a part of it.
#include "compiler/passes/reverse.h"

// ---- The values that vary with those parameters, through any operation

static bool inherit(uint64_t *varies, const ir_node *n, const ir_node *source) {
    bool changes = varies[source->id] && !varies[n->id];
    varies[n->id] |= varies[source->id];
    return changes;
}

// Conditions are left out, since one that varies is refused.
static bool spread(uint64_t *varies, const ir_node *n) {
    bool changed = false;
    for (int i = 0; i < n->arg_count && !ir_block_count(n); i++) changed |= inherit(varies, n, n->args[i]);
    FOR_EACH(item, n->results) {
        const ir_node *result = *item;
        changed |= inherit(varies, result, n);
        for (int k = 0; k < ir_block_count(n); k++)
            changed |= inherit(varies, result, ir_yielded(n->blocks[k], result));
        if (n->op != IR_LOOP) continue;
        changed |= inherit(varies, result, ir_passed(n, result));
        changed |= inherit(varies, n->body->params.items[result->position], result);
    }
    return changed;
}

// By id.
static uint64_t *find_varying(arena *a, const ir_function *function, int count) {
    uint64_t *varies = NEW_ARRAY(a, uint64_t, function->node_count);
    for (int i = 0; i < count; i++) varies[function->body->params.items[i]->id] = 1;
    ir_list nodes = ir_flatten(a, function);
    for (bool changed = true; changed;) {
        changed = false;
        FOR_EACH(node, nodes) changed |= spread(varies, *node);
    }
    return varies;
}

// ---- Calls that take such a value are inlined

typedef struct inlining {
    const uint64_t *varies;
    bool has_inlined;
} inlining;

static bool inline_varying_call(cloner *c, const ir_node *n) {
    inlining *job = c->pass->user;
    if (n->op != IR_CALL || n->block->function != c->pass->source->main || !job->varies[n->id]) return false;
    clone_inline(c, n);
    job->has_inlined = true;
    return true;
}

static const ir_program *inline_varying_calls(arena *a, const ir_program *program, int count) {
    for (inlining job = {.has_inlined = true}; job.has_inlined;) {
        job = (inlining){.varies = find_varying(a, program->main, count)};
        program = ir_pass_run(&(ir_pass){.rewrite = inline_varying_call, .user = &job}, a, program);
    }
    return program;
}

// ---- The proof

static bool keeps_affine(const uint64_t *varies, const ir_node *n) {
    if (ir_has_effect(n) || ir_class_of(n) == CLASS_BLOCK) return false;
    if (n->op == IR_IF) return !varies[ir_condition(n)->id];
    if (n->op == IR_LOOP) return !varies[ir_loop_condition(n->body)->id];
    if (!varies[n->id]) return true;
    switch (n->op) {
    case IR_ADD:
    case IR_SUB:
    case IR_NEG: return true;
    case IR_CAST: return scalar_is_float(n->type);
    case IR_MUL:
    case IR_FMA: return !varies[n->args[0]->id] || !varies[n->args[1]->id];
    case IR_DIV: return !varies[n->args[1]->id];
    case IR_SELECT: return !varies[ir_condition(n)->id];
    default: return false;
    }
}

static bool is_variable(const ir_node *n, int count) {
    return n->op == IR_PARAM && !n->block->owner && (int)n->position < count;
}

// It also lets the products with those parameters fold away in the value at zero. A factor that is not finite
// shows in the coefficients.
static void check_affine(const reverser *r, const ir_function *function, int count) {
    arena *a = r->c.b->arena;
    ir_list nodes = ir_flatten(a, function);
    FOR_EACH(item, nodes) {
        ir_node *n = *item;
        if (!r->c.live[n->id]) continue;
        if (!keeps_affine(r->active, n) || r->c.pass->source->uses[IR_WITH_REPLAY])
            span_throw(a, n->where, WEFT_GRADIENT_ERROR, "expected an affine function with no effects");
        if (n->op == IR_MUL && (is_variable(n->args[0], count) || is_variable(n->args[1], count)))
            n->drops_zeros = 1;
    }
}

ir_function *affine_coefficients(ir_program *program, ir_function *function, int count) {
    arena *a = program->arena;
    const ir_program *plain = inline_varying_calls(a, isolate_function(program, function), count);
    const ir_block *body = plain->main->body;

    reversal job = {.adjoint_functions = NEW_ARRAY(a, ir_function *, plain->functions.count)};
    ir_pass pass = {.rewrite = recompute_node, .user = &job, .program = program};
    recompute_begin(&pass, a, plain, NULL);
    reverser r = reverser_begin(&pass, plain->main, find_varying(a, plain->main, count));
    check_affine(&r, plain->main, count);

    ir_builder *b = r.c.b;
    const ir_node *result = body->yields.items[0];
    FOR_EACH(item, body->params) {
        const ir_node *param = *item;
        r.c.map[param->id] =
            (int)param->position < count ? ir_real(b, param->type, 0) : ir_function_param(b, param->type);
    }
    reverse_block(&r, body, &(adjoint){ir_real(b, result->type, 1)}, 1);
    for (int i = 0; i < count; i++) {
        const ir_node *param = body->params.items[i];
        ir_yield(b, b->function->body, adjoint_or_zero(&r, adjoint_take(&r, param), param->type));
    }
    ir_yield(b, b->function->body, clone_of(&r.c, result));
    return ir_end_function(b);
}
