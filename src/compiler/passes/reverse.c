// Reverses straight code, branches, calls and hand-written rules.
//
//     %1 = load a[i]    =>    %1 = load a[i]
//     %2 = sin %1             %2 = if b' { yield atomic_exch b'[i], 0 } else { yield 0 }
//     store b[i], %2          %3 = cos %1
//                             %4 = mul %2, %3
//                             if a' { atomic_add a'[i], %4 }
#include "compiler/passes/reverse.h"

#include "compiler/ir/tiles.h"

// ---- Adjoints

void adjoint_add(reverser *r, const ir_node *of, ir_node *amount, bool conditional) {
    if (!amount || !r->active[of->id]) return;
    adjoint *sum = &r->adjoints[of->id];
    if (of->block != r->outflow->block && r->changed_in[of->id] != r->outflow) {
        PUSH(r->c.b->arena, r->outflow->changed, ((saved_adjoint){of, *sum, r->changed_in[of->id]}));
        r->changed_in[of->id] = r->outflow;
        *sum = (adjoint){0};
    }
    *sum = sum->value
               ? (adjoint){ir_binary(r->c.b, IR_ADD, sum->value, amount), sum->conditional && conditional}
               : (adjoint){amount, conditional};
}

adjoint adjoint_take(reverser *r, const ir_node *of) {
    adjoint taken = r->adjoints[of->id];
    r->adjoints[of->id] = (adjoint){0};
    return taken;
}

ir_node *adjoint_or_zero(const reverser *r, adjoint a, weft_scalar type) {
    return a.value ? a.value : ir_real(r->c.b, type, 0);
}

static void reverse_operation(reverser *r, const ir_node *n) {
    ir_builder *b = r->c.b;
    adjoint seed = adjoint_take(r, n);
    if (!seed.value) return;
    if (n->op == IR_LOCAL_GET) {
        span_throw(b->arena, n->where, WEFT_GRADIENT_ERROR,
                   "Weft cannot differentiate wp.grad of a function with this loop; use Tape.hvp instead");
    }
    ir_node **operands = clone_operands(&r->c, n);
    for (int i = 0; i < n->arg_count; i++) {
        if (!r->active[n->args[i]->id]) continue;
        ir_node *amount = derivative(b, n, i, seed.value, operands, clone_of(&r->c, n));
        if (!amount) continue;
        if (seed.conditional) amount = guard_amount(b, n, seed.value, amount);
        adjoint_add(r, n->args[i], ir_cast(b, n->args[i]->type, amount),
                    seed.conditional || ir_ops[n->op].chooses);
    }
}

// ---- Branches and calls

static adjoint *take_results(reverser *r, const ir_node *n) {
    adjoint *seeds = NEW_ARRAY(r->c.b->arena, adjoint, n->results.count);
    for (int i = 0; i < n->results.count; i++) seeds[i] = adjoint_take(r, n->results.items[i]);
    return seeds;
}

// Each arm yields what it adds to each outer value that either does, or else zero.
static void reverse_if(reverser *r, const ir_node *n) {
    ir_builder *b = r->c.b;
    const adjoint *seeds = take_results(r, n);
    ir_block *arms[2];
    contribution_list lists[2];
    for (int i = 0; i < 2; i++) {
        arms[i] = ir_open(b, false);
        lists[i] = reverse_block(r, n->blocks[i], seeds, n->results.count);
        ir_close(b);
    }
    ir_list targets = {0};
    for (int i = 0; i < 2; i++) {
        FOR_EACH(item, lists[i]) {
            int *position = &r->positions[item->of->id];
            if (*position >= targets.count || targets.items[*position] != item->of) {
                *position = targets.count;
                PUSH(b->arena, targets, (ir_node *)item->of);
                for (int k = 0; k < 2; k++) ir_yield(b, arms[k], ir_real(b, item->of->type, 0));
            }
            arms[i]->yields.items[*position] = item->amount;
        }
    }
    ir_node **amounts = ir_if(b, clone_of(&r->c, ir_condition(n)), arms[0], arms[1]);
    for (int i = 0; i < targets.count; i++) adjoint_add(r, targets.items[i], amounts[i], true);
}

reverser reverser_begin(ir_pass *pass, const ir_function *function, const uint64_t *active) {
    ir_builder *b = ir_pass_builder(pass, function);
    return (reverser){
        .c = ir_pass_cloner(pass, b, function),
        .active = active,
        .taints = NEW_ARRAY(b->arena, int, function->node_count),
        .adjoints = NEW_ARRAY(b->arena, adjoint, function->node_count),
        .positions = NEW_ARRAY(b->arena, int, function->node_count),
        .changed_in = NEW_ARRAY(b->arena, const outflow *, function->node_count),
    };
}

// Takes the function's parameters and the adjoints of its float results, and gives the adjoints of its float
// parameters from `first_active` on.
static ir_function *reverse_function(ir_pass *pass, const ir_function *function, int first_active) {
    reversal *job = pass->user;
    if (job->adjoint_functions[function->id]) return job->adjoint_functions[function->id];
    reverser r = reverser_begin(pass, function, find_active(pass->program->arena, function, first_active));
    ir_builder *b = r.c.b;
    const ir_block *body = function->body;
    FOR_EACH(param, body->params) r.c.map[(*param)->id] = ir_function_param(b, (*param)->type);
    adjoint *seeds = NEW_ARRAY(b->arena, adjoint, body->yields.count);
    for (int i = 0; i < body->yields.count; i++) {
        if (scalar_is_float(body->yields.items[i]->type))
            seeds[i] = (adjoint){ir_function_param(b, body->yields.items[i]->type), true};
    }
    reverse_block(&r, body, seeds, body->yields.count);
    FOR_EACH(param, body->params) {
        if (scalar_is_float((*param)->type) && (int)(*param)->position >= first_active)
            ir_yield(b, b->function->body, adjoint_or_zero(&r, adjoint_take(&r, *param), (*param)->type));
    }
    job->adjoint_functions[function->id] = ir_end_function(b);
    return b->function;
}

// A call, or a function whose adjoint or tangent is hand-written.
static void reverse_call(reverser *r, const ir_node *n) {
    ir_builder *b = r->c.b;
    reversal *job = r->c.pass->user;
    const adjoint *seeds = take_results(r, n);
    int first = ir_is_rule(n) ? n->results.count : 0;
    ir_list args = {0};
    ir_node **operands = clone_operands(&r->c, n);
    for (int i = first; i < n->arg_count; i++) PUSH(b->arena, args, operands[i]);

    // A tangent rule is linear in the tangents, so its adjoint is the same wherever it is taken.
    if (n->op == IR_WITH_TANGENT) {
        for (int i = 0; i < n->arg_count; i++) {
            if (scalar_is_float(n->args[i]->type))
                PUSH(b->arena, args,
                     i < first ? clone_of(&r->c, n->results.items[i]) : ir_real(b, n->args[i]->type, 0));
        }
    }
    bool any = n->op != IR_WITH_TANGENT && ir_has_effect(n);
    for (int i = 0; i < n->results.count; i++) {
        any |= seeds[i].value != NULL;
        if (scalar_is_float(n->results.items[i]->type))
            PUSH(b->arena, args, adjoint_or_zero(r, seeds[i], n->results.items[i]->type));
    }
    if (!any) return;
    ir_function *callee = n->op == IR_WITH_ADJOINT
                              ? ir_pass_function(&job->recomputation.rules, n->callee)
                              : reverse_function(r->c.pass, n->callee, n->op == IR_CALL ? 0 : n->arg_count);
    ir_node **amounts = ir_call(b, callee, args.items);
    for (int i = first; i < n->arg_count; i++) {
        ir_node *amount = scalar_is_float(n->args[i]->type) ? *amounts++ : NULL;
        if (r->c.live[n->args[i]->id]) adjoint_add(r, n->args[i], amount, true);
    }
}

static void reverse_replay(reverser *r, const ir_node *n) {
    const adjoint *seeds = take_results(r, n);
    for (int i = 0; i < n->results.count; i++)
        adjoint_add(r, n->args[i], seeds[i].value, seeds[i].conditional);
}

static void reverse_native(reverser *r, const ir_node *n) {
    const adjoint *seeds = take_results(r, n);
    bool gives = false;
    for (int i = 0; i < n->results.count; i++) gives |= seeds[i].value != NULL;
    if (native_needs_adjoint(n, r->active, gives))
        span_throw(r->c.b->arena, n->where, WEFT_GRADIENT_ERROR,
                   "a gradient passes through this native function, which has no adj_snippet");
}

// Whether reversing the node would do nothing, as for a search that only compares floats.
static bool is_inert(const reverser *r, const ir_node *n) {
    if (ir_written_tile(n)) return !r->active[ir_written_tile(n)->id];
    if (r->active[n->id] || ir_is_write(n) || ir_is_rule(n) || n->op == IR_NATIVE || n->op == IR_BARRIER)
        return false;
    if (n->op == IR_CALL && ir_has_effect(n)) return false;
    FOR_EACH(result, n->results) {
        if (r->active[(*result)->id]) return false;
    }
    for (int k = 0; k < ir_block_count(n); k++) {
        FOR_EACH(inner, n->blocks[k]->nodes) {
            if (!is_inert(r, *inner)) return false;
        }
    }
    return true;
}

// Whether a derivative can enter the node only through its results.
static bool is_sealed(const ir_node *n) {
    if (ir_has_effect(n) || ir_writes_operand(n) || ir_is_collective(n) || n->op == IR_NATIVE ||
        n->op == IR_LOCAL_SET)
        return false;
    for (int k = 0; k < ir_block_count(n); k++) {
        FOR_EACH(inner, n->blocks[k]->nodes) {
            if (!is_sealed(*inner)) return false;
        }
    }
    return true;
}

// Whether reversing it would only add zeros, as for an iteration whose function has a hand-written rule.
static bool is_unseeded(const reverser *r, const ir_node *n) {
    FOR_EACH(result, n->results) {
        if (r->adjoints[(*result)->id].value) return false;
    }
    return is_sealed(n);
}

contribution_list reverse_block(reverser *r, const ir_block *block, const adjoint *seeds, int seed_count) {
    outflow *flow = NEW(r->c.b->arena, outflow);
    *flow = (outflow){.outer = r->outflow, .block = block};
    r->outflow = flow;
    bool has_tiles = block->function->summary.uses_block;
    if (has_tiles)
        recompute_with_versions(r, block);
    else
        clone_block(&r->c, block);
    for (int i = 0; i < seed_count; i++)
        adjoint_add(r, block->yields.items[i], seeds[i].value, seeds[i].conditional);

    for (int i = block->nodes.count - 1; i >= 0; i--) {
        const ir_node *n = block->nodes.items[i];
        r->c.b->where = n->where;
        if (has_tiles) step_back_in_tiles(r, n);
        if (!r->c.live[n->id] || (ir_block_count(n) && (is_inert(r, n) || is_unseeded(r, n))) ||
            (has_tiles && reverse_tile_node(r, n)))
            continue;
        if (ir_is_access(n))
            i -= reverse_accesses(r, block, i) - 1;
        else if (n->op == IR_IF)
            reverse_if(r, n);
        else if (n->op == IR_LOOP)
            reverse_loop(r, n);
        else if (n->op == IR_WITH_REPLAY)
            reverse_replay(r, n);
        else if (n->callee)
            reverse_call(r, n);
        else if (n->op == IR_NATIVE)
            reverse_native(r, n);
        else
            reverse_operation(r, n);
    }

    contribution_list list = {0};
    FOR_EACH(saved, flow->changed) {
        PUSH(r->c.b->arena, list, ((contribution){saved->of, r->adjoints[saved->of->id].value}));
        r->adjoints[saved->of->id] = saved->before;
        r->changed_in[saved->of->id] = saved->listed_before;
    }
    r->outflow = flow->outer;
    return list;
}

static ir_function *reverse_into(ir_program *target, const ir_program *source, const ir_function *function,
                                 int first_active, const access_summary *summary, bool avoids_exchange) {
    reversal job = {.avoids_exchange = avoids_exchange,
                    .adjoint_functions = NEW_ARRAY(target->arena, ir_function *, source->functions.count)};
    ir_pass pass = {.rewrite = recompute_node, .user = &job, .program = target};
    recompute_begin(&pass, target->arena, source, summary);
    if (function->summary.uses_block) job.recomputation.tiles = tile_versions_new(target->arena, function);
    return reverse_function(&pass, function, first_active);
}

ir_program *pass_reverse(arena *a, const access_summary *summary, bool avoids_exchange) {
    const ir_program *program = summary->program;
    ir_program *reversed = ir_program_like(a, program);
    reversed->main = reverse_into(reversed, program, program->main, 0, summary, avoids_exchange);
    return reversed;
}

ir_function *transpose_function(ir_program *target, const ir_program *source, const ir_function *function,
                                int first_active) {
    return reverse_into(target, source, function, first_active, NULL, false);
}

const ir_program *isolate_function(const ir_program *program, ir_function *function) {
    arena *a = program->arena;
    ir_program rooted = *program;
    rooted.main = function;
    const ir_program *inlined =
        pass_simplify(a, pass_bind(a, pass_simplify(a, pass_inline(a, &rooted), NULL)), NULL);
    return pass_simplify(a, pass_promote(a, inlined, PROMOTE_TO_VALUES), NULL);
}

ir_function *differentiate_function(ir_program *program, ir_function *function) {
    arena *a = program->arena;
    const ir_program *plain = isolate_function(program, function);
    if (has_factor_tags(plain)) plain = pass_simplify(a, pass_resolve_tags(a, plain, true, NULL), NULL);
    return transpose_function(program, plain, plain->main, 0);
}
