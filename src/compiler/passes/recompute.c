// Computes a kernel's values again for a derivative, and says what cannot be.
//
//     %1 = load a[i]             =>    %1 = load a[i]
//     store a[i], x                    %2 = lost
//     %2 = atomic_add n[0], 1
//     print %1
#include "compiler/passes/derivative.h"

#define OVERWRITTEN "the gradient needs the value read here, which the same launch may have written"
#define HIDDEN_STACK "a local array or variable whose address is stored, or goes to native code or a rule"

static bool mark_in_rule(cloner *c, const ir_node *n) {
    if (!ir_is_access(n)) return false;
    ir_node model = *n;
    model.flags |= FLAG_IN_RULE;
    c->map[n->id] = ir_make(c->b, &model, clone_operands(c, n));
    return true;
}

void recompute_begin(ir_pass *pass, arena *a, const ir_program *source, const access_summary *summary) {
    recomputation *job = pass->user;
    ir_pass_begin(pass, a, source);
    *job = (recomputation){summary,
                           {.rewrite = mark_in_rule, .program = pass->program},
                           summary ? NEW_ARRAY(a, load_timing *, source->node_count) : NULL,
                           no_stack_escapes(a, source)};
    ir_pass_begin(&job->rules, a, source);
}

ir_node *lost_value(ir_builder *b, weft_scalar type, const char *message) {
    return ir_make(b, &(ir_node){.op = IR_LOST, .type = type, .text = message}, NULL);
}

static ir_node *recompute_access(cloner *c, const ir_node *n) {
    const recomputation *job = c->pass->user;
    ir_builder *b = c->b;
    if (ir_is_on_stack(n))
        return lost_value(b, n->type, "the gradient needs this value of a local array" ONLY_ON_TAPE);
    if (n->flags & FLAG_CHANGING) return lost_value(b, n->type, OVERWRITTEN);
    if (!job->summary && ir_is_write(n))
        span_throw(b->arena, b->where, WEFT_GRADIENT_ERROR,
                   "wp.grad cannot take a function that writes an array");
    if (ir_is_atomic(n)) {
        return lost_value(b, n->type, "the gradient needs the result of this atomic operation" ONLY_ON_TAPE);
    }
    if (n->op == IR_STORE) return NULL;
    ir_node model = {
        .op = n->op == IR_LOAD ? IR_LOAD : IR_EXPOSE_READ, .type = n->type, .offset_bytes = n->offset_bytes};
    if (job->summary) {
        load_timing **timing = &job->timings[ir_number(n)];
        if (!*timing) {
            *timing = NEW(b->arena, load_timing);
            **timing = time_load(job->summary, n);
        }
        if ((*timing)->is_lost) return lost_value(b, n->type, OVERWRITTEN ONLY_ON_TAPE);
        model.flags = (*timing)->flags;
        model.order = job->summary->times[ir_number(n)].place;
    }
    return ir_make(b, &model, clone_operands(c, n));
}

static void recompute_native(cloner *c, const ir_node *n) {
    bool writes = false;
    for (int i = 0; i < n->arg_count; i++) writes |= n->args[i]->op == IR_EXPOSE_WRITE;
    ir_node model = *n;
    model.flags |= FLAG_OPTIONAL;
    if (!writes) clone_results(c, n, ir_make_variadic(c->b, &model, clone_operands(c, n)));
    if (!writes) return;
    for (int i = 0; i < n->results.count; i++) {
        c->map[n->results.items[i]->id] =
            lost_value(c->b, n->results.items[i]->type,
                       "the gradient needs the result of this native function, which writes memory and has "
                       "no replay_snippet" ONLY_ON_TAPE);
    }
}

// Rules for derivatives stay, for the sake of the next order.
static void recompute_rule(cloner *c, const ir_node *n) {
    recomputation *job = c->pass->user;
    ir_node model = *n, **args = clone_operands(c, n);
    model.callee = ir_pass_function(&job->rules, n->callee);
    if (n->op == IR_WITH_REPLAY)
        clone_results(c, n, ir_call(c->b, model.callee, args + n->results.count));
    else
        clone_results(c, n,
                      n->op == IR_WITH_ADJOINT && model.callee->summary.is_impure
                          ? args
                          : ir_make_variadic(c->b, &model, args));
}

bool recompute_node(cloner *c, const ir_node *n) {
    if (n->op == IR_EXPOSE_WRITE && ir_is_in_tile(n))
        span_throw(c->b->arena, n->where, WEFT_GRADIENT_ERROR,
                   "a gradient cannot follow a native function that writes a tile");
    if (ir_is_in_tile(n) || ir_class_of(n) == CLASS_BLOCK)
        return ((const recomputation *)c->pass->user)->tiles && recompute_tile_node(c, n);
    if (n->op == IR_RECALLED)
        c->map[n->id] = clone_of(c, n->args[0]);
    else if (n->op == IR_STACK && ((const recomputation *)c->pass->user)->follows_stacks)
        c->map[n->id] = zeroed_stack(c->b, n);
    else if (ir_is_access(n))
        c->map[n->id] = recompute_access(c, n);
    else if (n->op == IR_NATIVE)
        recompute_native(c, n);
    else if (ir_is_rule(n))
        recompute_rule(c, n);
    else
        return n->op == IR_PRINT || n->op == IR_FAIL;
    return true;
}

ir_node *atomic_has_won(cloner *c, const ir_node *atomic) {
    ir_node model = {
        .op = IR_LOAD, .type = atomic->type, .offset_bytes = atomic->offset_bytes, .flags = FLAG_LATE};
    return ir_binary(c->b, IR_EQ, ir_make(c->b, &model, clone_operands(c, atomic)),
                     clone_of(c, ir_written_value(atomic)));
}

// ---- Checks

static bool comes_from_array(const ir_node *address) {
    address = ir_address_root(address);
    if (address->op != IR_ADD && address->op != IR_SUB) return address->op == IR_MEMORY;
    return comes_from_array(address->args[0]) || comes_from_array(address->args[1]);
}

void check_differentiable(const cloner *c, const ir_node *n, bool writes_active) {
    const recomputation *job = c->pass->user;
    const access_summary *summary = job->summary;
    bool is_extreme = n->op == IR_ATOMIC_MIN || n->op == IR_ATOMIC_MAX;
    const char *obstacle = NULL;
    if (!job->follows_stacks && (ir_is_on_stack(n) || may_be_on_stack(n)))
        obstacle = writes_active ? HIDDEN_STACK : NULL;
    else if (ir_is_on_stack(n) || !summary)
        return;
    else if (n->memory == UNKNOWN_MEMORY && ir_is_int(ir_gradient_distance(n), 0) &&
             comes_from_array(ir_address(n)))
        obstacle = "an address that is computed from an array's `ptr`; slice the array instead";
    else if (n->op == IR_ATOMIC_CAS || (is_extreme && !is_only_access(summary, n)))
        obstacle = "this atomic operation, as it depends on the order of the threads" ONLY_ON_TAPE;
    if (obstacle)
        span_throw(c->b->arena, n->where, WEFT_GRADIENT_ERROR, "a gradient cannot pass through %s", obstacle);
}

static const char *problem_with(const ir_node *n, const kernel_facts *facts, const kernel_facts *forward) {
    if (n->op == IR_LOST) return n->text;
    if (n->op == IR_GRADIENT_OF)
        return "a hand-written gradient can use only the adjoints of arrays that are arguments of the kernel";
    bool reads = n->op == IR_LOAD || ir_is_exposure(n);
    if (!reads || !(n->flags & (FLAG_LATE | FLAG_IN_RULE)) || ir_is_internal(n)) return NULL;
    if (n->memory == UNKNOWN_MEMORY) return forward->writes_unknown ? OVERWRITTEN : NULL;
    if (!forward->memories[n->memory].first_write) return NULL;
    return facts->memories[n->memory].last_read ? OVERWRITTEN
               ", and also what the array held before; write to another array"
                                                : NULL;
}

void check_derivative(arena *a, const ir_program *derivative, const kernel_facts *forward) {
    access_summary summary = analyze_access(a, derivative);
    FOR_EACH(node, summary.nodes) {
        const char *problem = problem_with(*node, summary.facts, forward);
        if (problem) span_throw(a, (*node)->where, WEFT_GRADIENT_ERROR, "%s", problem);
    }
}
