// Builds a function of plain floats for jets. The tangent pass differentiates it, once or twice, and the
// result is inlined with a copy of each node for each direction, or pair of directions, that it depends on.
//
//     function (x) {         function (x, dx) {           %1 = sin x.value
//       %1 = sin x     =>      %1 = sin x           =>    %2 = cos x.value
//       yield %1               %2 = cos x                 %3 = mul x.grad[0], %2
//     }                        %3 = mul dx, %2            %4 = mul x.grad[1], %2
//                              yield %1, %3
//                            }
//
// The tangent of a tangent takes x, u, v and w, and gives f(x), f'(x) u, f'(x) v and f''(x) u v + f'(x) w.
// With the derivatives of x in the directions i and j as u and v, and its second derivative as w, the last is
// that of f(x).
#include "compiler/passes/passes.h"

// What a node varies with: the direction i, the direction j, both or neither.
typedef uint8_t directions;
enum { BY_NONE, BY_I, BY_J, BY_BOTH };

typedef struct expansion {
    cloner c;
    arena *scratch;
    int width;
    directions *varies;      // by id
    ir_node *const **copies; // by id: one node, one for each direction, or a symmetric matrix of them
} expansion;

// ---- Which directions each node varies with

static bool add_directions(directions *varies, const ir_node *n, directions more) {
    bool changes = more & ~varies[n->id];
    varies[n->id] |= more;
    return changes;
}

// Branches and loops have none of their own; expand_node checks their conditions.
static bool spread_directions(directions *varies, const ir_node *n) {
    bool changed = false;
    if (!ir_block_count(n)) {
        for (int i = 0; i < n->arg_count; i++) changed |= add_directions(varies, n, varies[n->args[i]->id]);
    }
    FOR_EACH(item, n->results) {
        const ir_node *result = *item;
        changed |= add_directions(varies, result, varies[n->id]);
        for (int k = 0; k < ir_block_count(n); k++)
            changed |= add_directions(varies, result, varies[ir_yielded(n->blocks[k], result)->id]);
        if (n->op != IR_LOOP) continue;
        changed |= add_directions(varies, result, varies[ir_passed(n, result)->id]);
        changed |= add_directions(varies, n->body->params.items[result->position], varies[result->id]);
    }
    return changed;
}

// ---- Copies

// One copy of a node. Since second derivatives are symmetric, `j` is never below `i` where both count.
typedef struct direction_pair {
    int i, j;
} direction_pair;

#define FOR_EACH_COPY(at, e, n) for (direction_pair at = {0}; at.i < (e)->width; at = next_copy(e, n, at))

static direction_pair next_copy(const expansion *e, const ir_node *n, direction_pair at) {
    directions varies = e->varies[n->id];
    if (varies == BY_NONE) return (direction_pair){e->width, e->width};
    if (varies == BY_BOTH && at.j + 1 < e->width) return (direction_pair){at.i, at.j + 1};
    return (direction_pair){at.i + 1, at.i + 1};
}

static int position_of(const expansion *e, directions varies, direction_pair at) {
    if (varies == BY_BOTH) return at.i * e->width + at.j;
    if (varies == BY_NONE) return 0;
    return varies == BY_I ? at.i : at.j;
}

static ir_node *copy_of(const expansion *e, const ir_node *n, direction_pair at) {
    return e->copies[n->id][position_of(e, e->varies[n->id], at)];
}

static void set_copy(expansion *e, const ir_node *n, direction_pair at, ir_node *copy) {
    directions varies = e->varies[n->id];
    direction_pair last = {e->width - 1, e->width - 1};
    if (!e->copies[n->id])
        e->copies[n->id] = NEW_ARRAY(e->scratch, ir_node *, position_of(e, varies, last) + 1);
    ((ir_node **)e->copies[n->id])[position_of(e, varies, at)] = copy;
}

// ---- Expanding

static _Noreturn void refuse(const expansion *e, const char *message) {
    span_throw(e->c.b->arena, e->c.b->where, WEFT_GRADIENT_ERROR, "jets cannot pass through this: %s",
               message);
}

static void expand_operation(expansion *e, const ir_node *n) {
    bool varies = e->varies[n->id] != BY_NONE;
    if (n->op == IR_LOST) refuse(e, n->text);
    if (varies && (ir_has_effect(n) || n->op == IR_LOCAL_SET)) refuse(e, "it keeps derivatives in memory");
    ir_node model = *n;
    if (varies && ir_may_drop_zeros(n) && scalar_is_float(n->type)) model.drops_zeros = 1;
    FOR_EACH_COPY(at, e, n) {
        for (int i = 0; i < n->arg_count; i++) {
            if (e->c.live[n->args[i]->id]) e->c.map[n->args[i]->id] = copy_of(e, n->args[i], at);
        }
        clone_node(&e->c, &model);
        set_copy(e, n, at, clone_of(&e->c, n));
        FOR_EACH(result, n->results) set_copy(e, *result, at, clone_of(&e->c, *result));
    }
}

static void expand_block(expansion *e, const ir_block *block);

static ir_node *condition_of(const expansion *e, const ir_node *condition) {
    if (e->varies[condition->id]) refuse(e, "a hand-written rule branches on a derivative");
    return copy_of(e, condition, (direction_pair){0});
}

// Expands the block of a branch or loop into the one that is open, and closes that.
static void expand_and_close(expansion *e, const ir_block *old) {
    ir_builder *b = e->c.b;
    expand_block(e, old);
    FOR_EACH(result, old->owner->results) {
        if (!e->c.live[(*result)->id]) continue;
        FOR_EACH_COPY(at, e, *result) ir_yield(b, b->block, copy_of(e, ir_yielded(old, *result), at));
    }
    ir_close(b);
}

static void take_results(expansion *e, const ir_node *owner, ir_node *const *results) {
    FOR_EACH(result, owner->results) {
        if (!e->c.live[(*result)->id]) continue;
        FOR_EACH_COPY(at, e, *result) set_copy(e, *result, at, *results++);
    }
}

static void expand_if(expansion *e, const ir_node *n) {
    ir_block *arms[2];
    for (int i = 0; i < 2; i++) {
        arms[i] = ir_open(e->c.b, false);
        expand_and_close(e, n->blocks[i]);
    }
    take_results(e, n, ir_if(e->c.b, condition_of(e, ir_condition(n)), arms[0], arms[1]));
}

static void expand_loop(expansion *e, const ir_node *n) {
    ir_builder *b = e->c.b;
    ir_block *body = ir_open(b, true);
    FOR_EACH(param, n->body->params) {
        if (!e->c.live[(*param)->id]) continue;
        FOR_EACH_COPY(at, e, *param)
            set_copy(e, *param, at, ir_loop_param(b, body, copy_of(e, ir_passed(n, *param), at)));
    }
    expand_and_close(e, n->body);
    take_results(e, n, ir_loop(b, body, condition_of(e, ir_loop_condition(n->body))));
    body->owner->flags = n->flags;
}

static void expand_block(expansion *e, const ir_block *block) {
    FOR_EACH(item, block->nodes) {
        const ir_node *n = *item;
        if (!e->c.live[n->id]) continue;
        if (n->where.source) e->c.b->where = n->where;
        if (n->op == IR_IF)
            expand_if(e, n);
        else if (n->op == IR_LOOP)
            expand_loop(e, n);
        else
            expand_operation(e, n);
    }
}

// ---- The whole

// The hook that leaves one function, in which decompositions know that they are for jets.
static bool flatten_node(cloner *c, const ir_node *n) {
    if (n->op == IR_CALL && !n->callee->is_rare) {
        clone_inline(c, n);
    } else if (n->op == IR_IS_PERTURBED) {
        const int *added_order = c->pass->user;
        ir_node model = {.op = n->op, .type = n->type, .jet_order = n->jet_order + (uint64_t)*added_order};
        c->map[n->id] = ir_make(c->b, &model, clone_operands(c, n));
    } else {
        return false;
    }
    return true;
}

static const ir_program *flatten(arena *a, const ir_program *program, int added_order) {
    return pass_simplify(
        a, ir_pass_run(&(ir_pass){.rewrite = flatten_node, .user = &added_order}, a, program), NULL);
}

static void pass_argument(expansion *e, const ir_node *param, directions varies, ir_node *const *copies) {
    e->varies[param->id] = varies;
    e->copies[param->id] = copies;
    if (copies) return;
    FOR_EACH_COPY(at, e, param) set_copy(e, param, at, ir_real(e->c.b, param->type, 0));
}

// The parameters are those of `function`, and then u, v and w for its floats, as far as the order goes.
static void pass_arguments(expansion *e, const ir_list *params, const jet_leaf *arguments, int count) {
    ir_node **next = params->items, **end = next + params->count;
    for (int i = 0; i < count; i++) pass_argument(e, *next++, BY_NONE, &arguments[i].value);
    for (directions varies = BY_I; next < end; varies++) {
        for (int i = 0; i < count; i++) {
            if (scalar_is_float(arguments[i].value->type))
                pass_argument(e, *next++, varies, varies == BY_BOTH ? arguments[i].hess : arguments[i].grad);
        }
    }
}

// Gives the derivatives of a float, which `first` and `second` of the tangent function stand for.
static void take_derivatives(const expansion *e, const ir_node *first, const ir_node *second, jet_leaf *out) {
    int width = e->width;
    out->grad = NEW_ARRAY(e->scratch, ir_node *, width);
    out->hess = second ? NEW_ARRAY(e->scratch, ir_node *, width * width) : NULL;
    for (int i = 0; i < width; i++) {
        out->grad[i] = copy_of(e, first, (direction_pair){i, i});
        for (int j = i; second && j < width; j++)
            out->hess[i * width + j] = out->hess[j * width + i] = copy_of(e, second, (direction_pair){i, j});
    }
}

// The yields are laid out as the parameters are.
static jet_leaf *take_yields(const expansion *e, const ir_list *yields, int count, int order) {
    jet_leaf *results = NEW_ARRAY(e->scratch, jet_leaf, count);
    int float_count = (yields->count - count) / (order == 2 ? 3 : 1), next = count;
    for (int i = 0; i < count; i++) {
        results[i].value = copy_of(e, yields->items[i], (direction_pair){0});
        if (!scalar_is_float(results[i].value->type)) continue;
        take_derivatives(e, yields->items[next], order == 2 ? yields->items[next + 2 * float_count] : NULL,
                         &results[i]);
        next++;
    }
    return results;
}

jet_leaf *inline_for_jets(ir_builder *b, arena *scratch, ir_function *function, int width, int order,
                          const jet_leaf *arguments) {
    ir_program rooted = *b->program;
    rooted.main = function;
    const ir_program *derived = flatten(scratch, &rooted, order);
    if (derived->uses[IR_STACK])
        derived = pass_simplify(scratch, pass_promote(scratch, derived, PROMOTE_TO_VALUES), NULL);
    for (int i = 0; i < order; i++) derived = flatten(scratch, pass_function_tangent(scratch, derived), 0);

    const ir_function *tangent = derived->main;
    ir_pass pass = {.program = b->program};
    ir_pass_begin(&pass, scratch, derived);
    expansion e = {.c = ir_pass_cloner(&pass, b, tangent),
                   .scratch = scratch,
                   .width = width,
                   .varies = NEW_ARRAY(scratch, directions, tangent->node_count),
                   .copies = NEW_ARRAY(scratch, ir_node *const *, tangent->node_count)};
    pass_arguments(&e, &tangent->body->params, arguments, function->body->params.count);
    ir_list nodes = ir_flatten(scratch, tangent);
    for (bool changed = true; changed;) {
        changed = false;
        FOR_EACH(node, nodes) changed |= spread_directions(e.varies, *node);
    }
    span where = b->where;
    expand_block(&e, tangent->body);
    b->where = where;
    return take_yields(&e, &tangent->body->yields, function->body->yields.count, order);
}
