// Forward-mode differentiation: each active float gets a tangent, which is computed beside it.
//
//     %1 = load a[i]    =>    %1 = load a[i]
//     %2 = sin %1             %2 = if a' { yield load a'[i] } else { yield 0 }
//     store b[i], %2          %3 = cos %1
//                             %4 = mul %2, %3
//                             %5 = guard %2, %4
//                             if b' { store b'[i], %5 }
#include "compiler/ir/tiles.h"
#include "compiler/passes/derivative.h"

typedef struct tangent_job {
    recomputation recomputation; // without a summary for an adjoint kernel, which keeps its effects
    const ir_program *source;
    int shadow_distance; // from the number of a memory to that of its tangent
    bool is_of_function; // see pass_function_tangent
    ir_function **functions;
} tangent_job;

// The `notes` of the cloner.
typedef struct tangent_notes {
    const uint64_t *active;
    ir_node **of; // by id; NULL for zero
} tangent_notes;

static bool is_active(const cloner *c, const ir_node *n) {
    return c->live[n->id] && ((const tangent_notes *)c->notes)->active[n->id];
}
static ir_node **tangent_of(const cloner *c, const ir_node *n) {
    return &((const tangent_notes *)c->notes)->of[n->id];
}
static ir_node *tangent_or_zero(const cloner *c, const ir_node *n) {
    return *tangent_of(c, n) ? *tangent_of(c, n) : ir_real(c->b, n->type, 0);
}

static void copy_value(cloner *c, const ir_node *n) {
    tangent_job *job = c->pass->user;
    if (job->recomputation.summary && recompute_node(c, n)) return;
    if (ir_is_rule(n) && job->is_of_function) {
        ir_node model = *n;
        model.callee = ir_pass_function(&job->recomputation.rules, n->callee);
        clone_results(c, n, ir_make_variadic(c->b, &model, clone_operands(c, n)));
    } else if (ir_is_rule(n)) {
        clone_results(c, n, clone_operands(c, n));
    } else {
        clone_node(c, n);
    }
}

// ---- Operations

// Along a radius, the two parts of atan2's cancel. They do so before the division, after which either may
// overflow.
static ir_node *tangent_atan2(cloner *c, const ir_node *n) {
    ir_builder *b = c->b;
    ir_node *y = clone_of(c, n->args[0]), *x = clone_of(c, n->args[1]), *zero = ir_real(b, n->type, 0);
    ir_node *dy = *tangent_of(c, n->args[0]), *dx = *tangent_of(c, n->args[1]);
    ir_node *cross = ir_binary(b, IR_SUB, guard_amount(b, n, dy, ir_binary(b, IR_MUL, dy, x)),
                               guard_amount(b, n, dx, ir_binary(b, IR_MUL, dx, y)));
    ir_node *square = ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, y, y), ir_binary(b, IR_MUL, x, x));
    ir_node *is_origin = ir_binary(b, IR_AND, ir_binary(b, IR_EQ, y, zero), ir_binary(b, IR_EQ, x, zero));
    return ir_select(b, is_origin, zero, guard_amount(b, n, cross, ir_binary(b, IR_DIV, cross, square)));
}

// The tangent of a function may be differentiated further, so the zeros that it picks keep their derivatives.
static ir_node *chain_rule(cloner *c, const ir_node *n) {
    ir_builder *b = c->b;
    bool is_of_function = ((const tangent_job *)c->pass->user)->is_of_function;
    ir_node **operands = clone_operands(c, n), *sum = NULL;
    if (is_guard(n)) {
        ir_node *amount = tangent_or_zero(c, n->args[1]);
        ir_node *guarded = guard_tangent(b, operands[0], tangent_or_zero(c, n->args[0]), amount);
        return is_of_function ? ir_binary(b, IR_DERIVED_AS, guarded, amount) : guarded;
    }
    if (n->op == IR_ATAN2 && *tangent_of(c, n->args[0]) && *tangent_of(c, n->args[1]))
        return tangent_atan2(c, n);
    for (int i = 0; i < n->arg_count; i++) {
        ir_node *seed = *tangent_of(c, n->args[i]);
        ir_node *amount = seed ? derivative(b, n, i, seed, operands, clone_of(c, n)) : NULL;
        if (!amount) continue;
        if (n->op != IR_MUL && n->op != IR_FMA) amount = guard_amount(b, n, seed, amount);
        amount = ir_cast(b, n->type, amount);
        sum = sum ? ir_binary(b, IR_ADD, sum, amount) : amount;
    }
    return sum;
}

static ir_node *tangent_local(cloner *c, const ir_node *n) {
    ir_node *args[3] = {0};
    for (int i = 0; i < n->arg_count; i++)
        args[i] = i == 1 ? clone_of(c, n->args[i]) : tangent_or_zero(c, n->args[i]);
    return ir_make(c->b, n, args);
}

// An adjoint has its own use for its stacks, so their tangents are in others.
static derivative_places places_in_adjoint(const cloner *c, const ir_node *n) {
    const tangent_job *job = c->pass->user;
    derivative_places places = {0};
    if (n->memory != UNKNOWN_MEMORY) return places_of_derivative(c, n, job->shadow_distance);
    if (ir_is_on_stack(n) && job->recomputation.follows_stacks) {
        ir_node *address =
            ir_tile_rebase(c->b, clone_of(c, ir_address(n)), *tangent_of(c, ir_address_root(ir_address(n))));
        PUSH(c->b->arena, places, ((derivative_place){address, ir_bool(c->b, true)}));
    } else if (n->op != IR_LOAD || !(ir_is_in_object(n) || ir_is_int(ir_gradient_distance(n), 0))) {
        span_throw(c->b->arena, n->where, WEFT_GRADIENT_ERROR,
                   "a second derivative cannot follow an array that is stored in a struct array or chosen at "
                   "run time");
    }
    return places;
}

static ir_node *access_tangent_at(cloner *c, const ir_node *n, derivative_place place) {
    ir_builder *b = c->b;
    ir_op op = n->op;
    if (op == IR_ATOMIC_MIN || op == IR_ATOMIC_MAX) {
        place.is_there = ir_binary(b, IR_AND, place.is_there, atomic_has_won(c, n));
        op = IR_STORE;
    }
    ir_node *written = op == IR_LOAD ? NULL : tangent_or_zero(c, ir_written_value(n));
    ir_block *guarded = ir_open(b, false);
    ir_node *made =
        ir_access(b, op, n->type, place.address, ir_no_gradient(b), n->offset_bytes, written, NULL);
    if (ir_has_value(made)) ir_yield(b, guarded, made);
    ir_node **results = ir_close_when(b, place.is_there);
    return ir_has_value(made) ? results[0] : NULL;
}

static ir_node *tangent_access(cloner *c, const ir_node *n) {
    const tangent_job *job = c->pass->user;
    if (job->is_of_function) {
        if (!ir_is_write(n) || !*tangent_of(c, ir_written_value(n))) return NULL;
        span_throw(c->b->arena, n->where, WEFT_GRADIENT_ERROR,
                   "jets cannot pass through a function of plain floats that writes them to an array");
    }
    bool is_first_order = job->recomputation.summary;
    if (is_first_order) check_differentiable(c, n, n->op != IR_LOAD && *tangent_of(c, ir_written_value(n)));
    if (is_first_order && ir_is_on_stack(n) && !job->recomputation.follows_stacks) return NULL;
    derivative_places places =
        is_first_order ? places_of_derivative(c, n, TO_GRADIENT) : places_in_adjoint(c, n);
    ir_node *sum = NULL;
    FOR_EACH(place, places) {
        ir_node *found = access_tangent_at(c, n, *place);
        sum = sum && found ? ir_binary(c->b, IR_ADD, sum, found) : found;
    }
    if (!ir_is_atomic(n) || !is_first_order) return sum;
    return lost_value(
        c->b, n->type,
        "the tangent of this atomic operation's result depends on the order of the threads" ONLY_ON_TAPE);
}

// The tangent of an adjoint finds it in the same cell of a second log, if the launch is given one.
static ir_node *tangent_recalled(cloner *c, const ir_node *n) {
    ir_node *tangent = tangent_or_zero(c, n->args[1]);
    derivative_place cell = places_of_derivative(c, n->args[0], TO_GRADIENT).items[0];
    ir_open(c->b, false);
    ir_access(c->b, IR_STORE, n->type, cell.address, ir_no_gradient(c->b), 0, tangent, NULL);
    ir_close_when(c->b, cell.is_there);
    return tangent;
}

// ---- Control flow. Each live value goes with its tangent, if it is active.

static void yield_all(cloner *c, ir_block *block, const ir_node *owner, const ir_block *old) {
    FOR_EACH(result, owner->results) {
        const ir_node *yielded = ir_yielded(old, *result);
        if (c->live[(*result)->id]) ir_yield(c->b, block, clone_of(c, yielded));
        if (is_active(c, *result)) ir_yield(c->b, block, tangent_or_zero(c, yielded));
    }
}

static void take_all(cloner *c, const ir_node *owner, ir_node *const *results) {
    FOR_EACH(result, owner->results) {
        if (c->live[(*result)->id]) c->map[(*result)->id] = *results++;
        if (is_active(c, *result)) *tangent_of(c, *result) = *results++;
    }
}

static void tangent_if(cloner *c, const ir_node *n) {
    ir_block *arms[2];
    for (int i = 0; i < 2; i++) {
        arms[i] = ir_open(c->b, false);
        clone_block(c, n->blocks[i]);
        yield_all(c, arms[i], n, n->blocks[i]);
        ir_close(c->b);
    }
    take_all(c, n, ir_if(c->b, clone_of(c, ir_condition(n)), arms[0], arms[1]));
}

static void tangent_loop(cloner *c, const ir_node *n) {
    const ir_block *old = n->body;
    ir_block *body = ir_open(c->b, true);
    for (int i = 0; i < n->arg_count; i++) {
        const ir_node *param = old->params.items[i];
        if (c->live[param->id]) c->map[param->id] = ir_loop_param(c->b, body, clone_of(c, n->args[i]));
        if (is_active(c, param))
            *tangent_of(c, param) = ir_loop_param(c->b, body, tangent_or_zero(c, n->args[i]));
    }
    clone_block(c, old);
    yield_all(c, body, n, old);
    ir_close(c->b);
    take_all(c, n, ir_loop(c->b, body, clone_of(c, ir_loop_condition(old))));
    body->owner->flags = n->flags & FLAG_WALKS_RUN;
}

// ---- Tiles. The tangent of one is another, to which all the same happens.

static void tangent_each(cloner *c, const ir_node *n) {
    clone_open_each(c, n);
    clone_block(c, n->body);
    yield_all(c, c->b->block, n, n->body);
    take_all(c, n, ir_close_each(c->b, &n->details->shape, (ir_op)n->fold, n->flags));
}

static ir_node *tangent_in_tile(cloner *c, const ir_node *n) {
    ir_node *tile = *tangent_of(c, ir_address_root(ir_address(n))), **args = clone_operands(c, n);
    if (!tile || !scalar_is_float(n->type)) return NULL;
    args[0] = ir_tile_rebase(c->b, args[0], tile);
    if (n->op != IR_LOAD) args[2] = tangent_or_zero(c, ir_written_value(n));
    return ir_make(c->b, n, args);
}

static void tangent_product(cloner *c, const ir_node *n, ir_node *result) {
    bool adds = n->flags & FLAG_ADDS;
    for (int m = PRODUCT_LEFT; m <= PRODUCT_RIGHT; m++) {
        ir_node **operands = clone_operands(c, n);
        operands[tile_operand(PRODUCT_RESULT)] = result;
        operands[tile_operand(m)] = *tangent_of(c, n->args[tile_operand(m)]);
        if (!operands[tile_operand(m)]) continue;
        ir_product(c->b, n->details, operands, adds);
        adds = true;
    }
    if (!adds)
        ir_zero_matrix(c->b, result, clone_of(c, n->args[1]), n->details->shape.extents,
                       n->details->strides[PRODUCT_RESULT]);
}

static ir_node *tangent_collective(cloner *c, const ir_node *n) {
    if (n->op == IR_TILE) return is_active(c, n) ? ir_make(c->b, n, NULL) : NULL;
    ir_node *first = n->arg_count ? *tangent_of(c, n->args[0]) : NULL;
    if (!first) return NULL;
    if (n->op == IR_PRODUCT)
        tangent_product(c, n, first);
    else if (n->op != IR_TILE_COPY)
        return ir_make(c->b, n, &first);
    else if (*tangent_of(c, n->args[1]))
        ir_tile_copy(c->b, first, *tangent_of(c, n->args[1]));
    else
        ir_copy_elements(c->b, first, NULL, NULL, NULL);
    return NULL;
}

// ---- Functions

static void begin_notes(cloner *c, const ir_function *function) {
    arena *a = c->b->arena;
    tangent_notes *notes = c->notes = NEW(a, tangent_notes);
    *notes = (tangent_notes){find_active(a, function, 0), NEW_ARRAY(a, ir_node *, function->node_count)};
}

// Takes the function's parameters and then the tangents of the floats, and gives its results likewise.
static ir_function *tangent_function(ir_pass *pass, const ir_function *function) {
    const tangent_job *job = pass->user;
    if (job->functions[function->id]) return job->functions[function->id];
    ir_builder *b = ir_pass_builder(pass, function);
    cloner c = ir_pass_cloner(pass, b, function);
    const ir_block *body = function->body;
    FOR_EACH(param, body->params) c.map[(*param)->id] = ir_function_param(b, (*param)->type);
    FOR_EACH(param, body->params) {
        if (scalar_is_float((*param)->type)) *tangent_of(&c, *param) = ir_function_param(b, (*param)->type);
    }
    clone_block(&c, body);
    FOR_EACH(yield, body->yields) ir_yield(b, b->function->body, clone_of(&c, *yield));
    FOR_EACH(yield, body->yields) {
        if (scalar_is_float((*yield)->type)) ir_yield(b, b->function->body, tangent_or_zero(&c, *yield));
    }
    job->functions[function->id] = ir_end_function(b);
    return b->function;
}

// A hand-written adjoint is linear in its seeds, so the tangent is its own adjoint by those.
static ir_function *tangent_callee(cloner *c, const ir_node *n) {
    tangent_job *job = c->pass->user;
    if (n->op == IR_CALL) return tangent_function(c->pass, n->callee);
    if (n->op == IR_WITH_TANGENT) return ir_pass_function(&job->recomputation.rules, n->callee);
    if (n->callee->summary.is_impure) {
        span_throw(c->b->arena, n->where, WEFT_GRADIENT_ERROR,
                   "forward mode cannot use a hand-written gradient that is native, or that uses arrays");
    }
    return transpose_function(c->pass->program, job->source, n->callee, n->arg_count - n->results.count);
}

static void tangent_call(cloner *c, const ir_node *n) {
    ir_builder *b = c->b;
    int first = ir_is_rule(n) ? n->results.count : 0;
    ir_list args = {0};
    // A builtin that snippets call has to keep its parameters. No other rare function is impure.
    bool is_rare = n->op == IR_CALL && n->callee->is_rare, varies = false;
    FOR_EACH(result, n->results) varies |= is_active(c, *result);
    if (is_rare && (!varies || n->callee->summary.is_impure)) {
        ir_function *plain =
            ir_pass_function(&((tangent_job *)c->pass->user)->recomputation.rules, n->callee);
        clone_results(c, n, ir_call(b, plain, clone_operands(c, n)));
        return;
    }
    if (ir_is_rule(n)) copy_value(c, n);
    ir_node **operands = clone_operands(c, n);
    for (int i = first; i < n->arg_count; i++) PUSH(b->arena, args, operands[i]);
    for (int i = 0; i < first; i++)
        PUSH(b->arena, args,
             n->op == IR_WITH_TANGENT ? clone_of(c, n->results.items[i]) : ir_real(b, n->args[i]->type, 0));
    for (int i = first; i < n->arg_count; i++) {
        if (scalar_is_float(n->args[i]->type)) PUSH(b->arena, args, tangent_or_zero(c, n->args[i]));
    }
    ir_node **results = ir_call(b, tangent_callee(c, n), args.items);
    if (n->op == IR_CALL) {
        clone_results(c, n, results);
        results += n->results.count;
    }
    FOR_EACH(result, n->results) {
        if (scalar_is_float((*result)->type)) *tangent_of(c, *result) = *results++;
    }
}

static void tangent_native(cloner *c, const ir_node *n) {
    static const char *const message = "forward mode cannot pass through a native function";
    const uint64_t *active = ((const tangent_notes *)c->notes)->active;
    if (native_needs_adjoint(n, active, false))
        span_throw(c->b->arena, n->where, WEFT_GRADIENT_ERROR, "%s", message);
    FOR_EACH(result, n->results) {
        if (is_active(c, *result) && native_needs_adjoint(n, active, true))
            *tangent_of(c, *result) = lost_value(c->b, (*result)->type, message);
    }
}

static bool tangent_node(cloner *c, const ir_node *n) {
    if (n->op == IR_IF) {
        tangent_if(c, n);
    } else if (n->op == IR_LOOP) {
        tangent_loop(c, n);
    } else if (n->op == IR_EACH) {
        tangent_each(c, n);
    } else if (ir_is_in_tile(n) || ir_class_of(n) == CLASS_BLOCK) {
        copy_value(c, n);
        *tangent_of(c, n) = ir_is_access(n) ? tangent_in_tile(c, n) : tangent_collective(c, n);
    } else if (n->callee && n->op != IR_WITH_REPLAY) {
        tangent_call(c, n);
    } else {
        copy_value(c, n);
        if (n->op == IR_NATIVE) tangent_native(c, n);
        if (n->callee) {
            for (int i = 0; i < n->results.count; i++)
                *tangent_of(c, n->results.items[i]) = *tangent_of(c, n->args[i]);
        }
        if (n->op == IR_STACK) *tangent_of(c, n) = ir_make(c->b, n, NULL);
        if (!scalar_is_float(n->type)) return true;
        if (n->op == IR_RECALLED)
            *tangent_of(c, n) = tangent_recalled(c, n);
        else if (ir_is_access(n))
            *tangent_of(c, n) = tangent_access(c, n);
        else if (ir_class_of(n) == CLASS_PRIVATE && n->op != IR_LOST)
            *tangent_of(c, n) = tangent_local(c, n);
        else if (is_active(c, n))
            *tangent_of(c, n) = chain_rule(c, n);
    }
    return true;
}

static ir_program *add_tangents(arena *a, const access_summary *summary, tangent_job job) {
    const ir_program *program = job.source;
    job.functions = NEW_ARRAY(a, ir_function *, program->functions.count);
    ir_pass pass = {.rewrite = tangent_node, .prepare = begin_notes, .user = &job};
    recompute_begin(&pass, a, program, summary);
    if (job.is_of_function) job.recomputation.rules.rewrite = NULL; // they become part of a forward kernel
    ir_function *main = tangent_function(&pass, program->main);
    pass.program->main = main;
    return pass.program;
}

ir_program *pass_tangent(arena *a, const access_summary *summary) {
    return add_tangents(a, summary,
                        (tangent_job){.source = summary->program, .shadow_distance = TO_GRADIENT});
}

ir_program *pass_function_tangent(arena *a, const ir_program *program) {
    return add_tangents(a, NULL, (tangent_job){.source = program, .is_of_function = true});
}

ir_program *pass_adjoint_tangent(arena *a, const ir_program *adjoint) {
    return add_tangents(a, NULL,
                        (tangent_job){.source = adjoint, .shadow_distance = ir_memory_count(adjoint) / 2});
}
