// Reverses straight code, branches, calls and memory accesses.
#include "compiler/passes/reverse.h"

// The `order` of a load whose value the adjoint cannot get back.
static const uint32_t LOST_LOAD = UINT32_MAX, LOST_ATOMIC = UINT32_MAX - 1;

typedef struct reversal {
    const access_summary *summary;
    bool avoids_exchange;
    ir_function **adjoint_functions;
    int8_t *sees_writes; // by id of a load: 0 until asked, then 1 or -1
} reversal;

// ---- Activity

static bool activate(bool *active, const ir_node *n, bool when) {
    bool changes = when && scalar_is_float(n->type) && !active[n->id];
    active[n->id] |= changes;
    return changes;
}

static bool activate_node(bool *active, const ir_node *n) {
    bool changed = false, any = false;
    for (int i = 0; i < n->arg_count; i++)
        any |= active[n->args[i]->id] && (n->callee || (i < 3 && ir_ops[n->op].derivatives[i]));
    if (ir_has_value(n)) return activate(active, n, any || ir_is_access(n));
    for (int i = 0; i < n->results.count; i++) {
        for (int k = 0; k < 2 && n->blocks[k]; k++)
            changed |= activate(active, n->results.items[i], active[n->blocks[k]->yields.items[i]->id]);
        if (n->callee) changed |= activate(active, n->results.items[i], any);
        if (n->op != IR_LOOP) continue;
        changed |= activate(active, n->results.items[i], active[n->args[i]->id]);
        changed |= activate(active, n->blocks[0]->params.items[i], active[n->results.items[i]->id]);
    }
    return changed;
}

static const bool *find_active(arena *a, const ir_function *function) {
    bool *active = NEW_ARRAY(a, bool, function->node_count);
    FOR_EACH(param, function->body->params) activate(active, *param, true);
    ir_list nodes = ir_flatten(a, function);
    for (bool changed = true; changed;) {
        changed = false;
        FOR_EACH(node, nodes) changed |= activate_node(active, *node);
    }
    return active;
}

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
    bool chooses = n->op == IR_SELECT || n->op == IR_MIN || n->op == IR_MAX || n->op == IR_ROOT;
    bool scales = ir_class_of(n) >= CLASS_FLOAT || n->op == IR_MUL || n->op == IR_DIV || n->op == IR_REM;
    ir_node **operands = clone_operands(&r->c, n);
    for (int i = 0; i < n->arg_count; i++) {
        if (!r->active[n->args[i]->id]) continue;
        ir_node *amount = derivative(b, n, i, seed.value, operands, clone_of(&r->c, n));
        if (!amount) continue;
        bool is_safe = amount == seed.value || (amount->op == IR_MUL && amount->args[0] == seed.value &&
                                                ir_is_const(amount->args[1]));
        if (seed.conditional && scales && !is_safe)
            amount = ir_select(b, ir_cast(b, WEFT_BOOL, seed.value), amount, seed.value);
        adjoint_add(r, n->args[i], ir_cast(b, n->args[i]->type, amount), seed.conditional || chooses);
    }
}

// ---- Memory

static ir_node *rebased(ir_builder *b, ir_node *address, ir_node *base) {
    if (address->op != IR_INDEX) return base;
    return ir_index(b, rebased(b, address->args[0], base), address->args[1], address->args[2],
                    address->args[3], address->imm);
}

static bool has_adjoint_effect(const reverser *r, const ir_node *n) {
    if (!scalar_is_float(n->type)) return false;
    if (n->op == IR_LOAD) return r->adjoints[n->id].value;
    return n->op == IR_STORE || n->op == IR_ATOMIC_EXCH || r->active[n->args[n->arg_count - 1]->id] ||
           r->adjoints[n->id].value;
}

// The adjoint of a write's value. A store also ends the influence of what was there before; where threads may
// store to one element, only one of them must get its gradient.
static ir_node *reverse_write(reverser *r, const ir_node *n, ir_node *address) {
    ir_builder *b = r->c.b;
    const reversal *job = r->c.pass->user;
    ir_node *no_grad = ir_int(b, WEFT_UINT64, 0), *zero = ir_real(b, n->type, 0);
    if (n->op == IR_ATOMIC_ADD) return ir_access(b, IR_LOAD, n->type, address, no_grad, n->imm, NULL, NULL);
    if (!job->avoids_exchange || n->memory == UNKNOWN_MEMORY ||
        !job->summary->facts->memories[n->memory].exclusive) {
        return ir_access(b, IR_ATOMIC_EXCH, n->type, address, no_grad, n->imm, zero, NULL);
    }
    ir_node *gradient = ir_access(b, IR_LOAD, n->type, address, no_grad, n->imm, NULL, NULL);
    ir_access(b, IR_STORE, n->type, address, no_grad, n->imm, zero, NULL);
    return gradient;
}

// Reverses the run of accesses to one element that ends at `last`, under one test for the gradient, and
// returns how many nodes that was. Only accesses of one kind go together, so none needs another's adjoint.
static int reverse_accesses(reverser *r, const ir_block *block, int last) {
    ir_builder *b = r->c.b;
    const ir_node *first = block->nodes.items[last];
    ir_list run = {0};
    int count = 0;
    for (; count <= last; count++) {
        ir_node *n = block->nodes.items[last - count];
        if (n->op != first->op || n->args[0] != first->args[0]) break;
        if (!r->c.live[n->id] || !has_adjoint_effect(r, n)) continue;
        if (n->op != IR_LOAD && (r->adjoints[n->id].value ||
                                 (n->op != IR_STORE && n->op != IR_ATOMIC_ADD && n->op != IR_ATOMIC_EXCH))) {
            span_throw(
                b->arena, n->where, WEFT_GRADIENT_ERROR,
                "the gradient through %s wp.%s depends on the order of the threads, which is not recorded",
                r->adjoints[n->id].value ? "the result of" : "the value of", ir_ops[n->op].name);
        }
        PUSH(b->arena, run, n);
    }
    if (!run.count) return count;

    ir_node *address = clone_of(&r->c, first->args[0]), *present = clone_of(&r->c, first->args[1]);
    if (first->memory == UNKNOWN_MEMORY) {
        address = ir_binary(b, IR_ADD, address, present);
    } else {
        present = ir_source(b, IR_MEMORY, WEFT_UINT64, (uint64_t)first->memory + 1);
        address = rebased(b, address, present);
    }
    present = ir_cast(b, WEFT_BOOL, present);
    ir_block *guarded = ir_open(b, false);
    FOR_EACH(access, run) {
        const ir_node *n = *access;
        if (n->op != IR_LOAD)
            ir_yield(b, guarded, reverse_write(r, n, address));
        else
            ir_access(b, IR_ATOMIC_ADD, n->type, address, ir_int(b, WEFT_UINT64, 0), n->imm,
                      adjoint_take(r, n).value, NULL);
    }
    ir_node **gradients = ir_close_when(b, present);
    for (int i = 0; i < run.count && first->op != IR_LOAD; i++)
        adjoint_add(r, run.items[i]->args[2], gradients[i], false);
    return count;
}

// Leaves out writes, and marks what was read, so that check_adjoint can tell whether it is still there.
static bool recompute_access(cloner *c, const ir_node *n) {
    reversal *job = c->pass->user;
    if (!ir_is_access(n)) return n->op == IR_PRINT;
    if (!ir_has_value(n)) return true;
    if (n->op == IR_LOAD && !job->sees_writes[n->id])
        job->sees_writes[n->id] = load_sees_writes(job->summary, n) ? 1 : -1;
    ir_node model = {.op = IR_LOAD, .type = n->type, .imm = n->imm};
    model.order = n->op != IR_LOAD              ? LOST_ATOMIC
                  : job->sees_writes[n->id] > 0 ? LOST_LOAD
                                                : job->summary->order[n->id];
    c->map[n->id] = ir_make(c->b, &model, clone_operands(c, n));
    return true;
}

void check_adjoint(const ir_program *program) {
    ir_list nodes = ir_flatten(program->arena, program->main);
    FOR_EACH(node, nodes) {
        if ((*node)->order < LOST_ATOMIC) continue;
        span_throw(program->arena, (*node)->where, WEFT_GRADIENT_ERROR,
                   (*node)->order == LOST_LOAD
                       ? "the gradient needs the value read here, which the same launch may have written; "
                         "keep it in a variable, or write to another array"
                       : "the gradient needs the result of this atomic operation, which cannot be computed "
                         "again; store it in an array in an earlier launch");
    }
}

// ---- Branches and calls

static adjoint *take_results(reverser *r, const ir_node *n) {
    adjoint *seeds = NEW_ARRAY(r->c.b->arena, adjoint, n->results.count);
    for (int i = 0; i < n->results.count; i++) seeds[i] = adjoint_take(r, n->results.items[i]);
    return seeds;
}

static ir_node *amount_for(const reverser *r, const contribution_list *list, const ir_node *of, bool *found) {
    FOR_EACH(item, *list) {
        if (item->of != of) continue;
        *found = true;
        return item->amount;
    }
    return ir_real(r->c.b, of->type, 0);
}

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
            bool in_both = false;
            ir_node *other = amount_for(r, &lists[!i], item->of, &in_both);
            if (i && in_both) continue;
            PUSH(b->arena, targets, (ir_node *)item->of);
            ir_yield(b, arms[i], item->amount);
            ir_yield(b, arms[!i], other);
        }
    }
    ir_node **amounts = ir_if(b, clone_of(&r->c, n->args[0]), arms[0], arms[1]);
    for (int i = 0; i < targets.count; i++) adjoint_add(r, targets.items[i], amounts[i], true);
}

// Takes the function's parameters and the adjoints of its results, and gives the adjoints of its parameters.
static ir_function *reverse_function(ir_pass *pass, const ir_function *function) {
    reversal *job = pass->user;
    if (job->adjoint_functions[function->id]) return job->adjoint_functions[function->id];
    ir_builder *b = ir_begin_function(pass->program);
    reverser r = {
        .c = ir_pass_cloner(pass, b, function),
        .active = find_active(b->arena, function),
        .node_count = function->node_count,
        .adjoints = NEW_ARRAY(b->arena, adjoint, function->node_count),
        .changed_in = NEW_ARRAY(b->arena, const outflow *, function->node_count),
    };
    const ir_block *body = function->body;
    FOR_EACH(param, body->params) r.c.map[(*param)->id] = ir_function_param(b, (*param)->type);
    adjoint *seeds = NEW_ARRAY(b->arena, adjoint, body->yields.count);
    for (int i = 0; i < body->yields.count; i++) {
        if (scalar_is_float(body->yields.items[i]->type))
            seeds[i] = (adjoint){ir_function_param(b, body->yields.items[i]->type), true};
    }
    reverse_block(&r, body, seeds, body->yields.count);
    FOR_EACH(param, body->params) {
        if (scalar_is_float((*param)->type))
            ir_yield(b, b->function->body, adjoint_or_zero(&r, adjoint_take(&r, *param), (*param)->type));
    }
    job->adjoint_functions[function->id] = ir_end_function(b);
    return b->function;
}

static void reverse_call(reverser *r, const ir_node *n) {
    ir_builder *b = r->c.b;
    const adjoint *seeds = take_results(r, n);
    ir_list args = {0};
    bool any = false;
    for (int i = 0; i < n->arg_count; i++) PUSH(b->arena, args, clone_of(&r->c, n->args[i]));
    for (int i = 0; i < n->results.count; i++) {
        any |= seeds[i].value != NULL;
        if (scalar_is_float(n->results.items[i]->type))
            PUSH(b->arena, args, adjoint_or_zero(r, seeds[i], n->results.items[i]->type));
    }
    if (!any) return;
    ir_node **amounts = ir_call(b, reverse_function(r->c.pass, n->callee), args.items);
    for (int i = 0; i < n->arg_count; i++) {
        if (scalar_is_float(n->args[i]->type)) adjoint_add(r, n->args[i], *amounts++, true);
    }
}

contribution_list reverse_block(reverser *r, const ir_block *block, const adjoint *seeds, int seed_count) {
    outflow *flow = NEW(r->c.b->arena, outflow);
    *flow = (outflow){.outer = r->outflow, .block = block};
    r->outflow = flow;
    clone_block(&r->c, block);
    for (int i = 0; i < seed_count; i++)
        adjoint_add(r, block->yields.items[i], seeds[i].value, seeds[i].conditional);

    for (int i = block->nodes.count - 1; i >= 0; i--) {
        const ir_node *n = block->nodes.items[i];
        if (!r->c.live[n->id]) continue;
        r->c.b->where = n->where;
        if (ir_is_access(n))
            i -= reverse_accesses(r, block, i) - 1;
        else if (n->op == IR_IF)
            reverse_if(r, n);
        else if (n->op == IR_LOOP)
            reverse_loop(r, n);
        else if (n->op == IR_CALL)
            reverse_call(r, n);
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

ir_program *pass_reverse(arena *a, const ir_program *program, const access_summary *summary,
                         bool avoids_exchange) {
    reversal job = {summary, avoids_exchange, NEW_ARRAY(a, ir_function *, program->functions.count),
                    NEW_ARRAY(a, int8_t, program->main->node_count)};
    ir_pass pass = {.rewrite = recompute_access, .user = &job};
    ir_pass_begin(&pass, a, program);
    ir_function *main = reverse_function(&pass, program->main);
    pass.program->main = main;
    return pass.program;
}
