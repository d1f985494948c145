#include "compiler/ir/clone.h"

#include "compiler/ir/tiles.h"

// ---- Liveness

typedef struct marker {
    ir_pass *pass;
    arena *arena;
    bool *live;
    ir_list work;
    ir_list *writers; // by id: those of a local or a tile, which live if it does
} marker;

static void mark(marker *m, ir_node *n) {
    if (!n || m->live[n->id]) return;
    m->live[n->id] = true;
    PUSH(m->arena, m->work, n);
}

// A loop's parameter and its result live and die together.
static void mark_carried(marker *m, const ir_node *loop, uint64_t position) {
    mark(m, loop->args[position]);
    mark(m, loop->results.items[position]);
    mark(m, loop->body->params.items[position]);
    mark(m, loop->body->yields.items[position]);
}

static void mark_inputs(marker *m, const ir_node *n) {
    mark(m, n->block->owner);
    if (n->op == IR_PARAM) {
        if (n->block->owner && !n->block->is_each) mark_carried(m, n->block->owner, n->position);
    } else if (n->op == IR_RESULT) {
        mark(m, n->owner);
        if (n->owner->op == IR_LOOP) {
            mark_carried(m, n->owner, n->position);
            return;
        }
        for (int i = 0; i < ir_block_count(n->owner); i++) mark(m, ir_yielded(n->owner->blocks[i], n));
    } else if (n->op == IR_LOOP) {
        mark(m, ir_loop_condition(n->body));
    } else if (m->writers && (n->op == IR_LOCAL || n->op == IR_TILE)) {
        FOR_EACH(writer, m->writers[n->id]) mark(m, *writer);
    } else if (n->op == IR_CALL) {
        const bool *live_inside = ir_liveness(m->pass, n->callee);
        FOR_EACH(param, n->callee->body->params) {
            if (live_inside[(*param)->id]) mark(m, ir_passed(n, *param));
        }
    } else {
        for (int i = 0; i < n->arg_count; i++) mark(m, n->args[i]);
    }
}

const bool *ir_liveness(ir_pass *pass, const ir_function *function) {
    if (pass->liveness[function->id]) return pass->liveness[function->id];
    arena *a = pass->program->arena;
    marker m = {.pass = pass, .arena = a, .live = NEW_ARRAY(a, bool, function->node_count)};
    ir_list nodes = ir_flatten(a, function);
    FOR_EACH(node, nodes) {
        const ir_node *written = (*node)->op == IR_LOCAL_SET ? (*node)->args[0] : ir_written_tile(*node);
        if (written && !m.writers) m.writers = NEW_ARRAY(a, ir_list, function->node_count);
        if (written) PUSH(a, m.writers[written->id], *node);
        if (ir_has_effect(*node)) mark(&m, *node);
    }
    FOR_EACH(yield, function->body->yields) mark(&m, *yield);
    while (m.work.count) mark_inputs(&m, m.work.items[--m.work.count]);
    pass->liveness[function->id] = m.live;
    return m.live;
}

// ---- Copying

ir_node **clone_operands(const cloner *c, const ir_node *old) {
    ir_node **args = NEW_ARRAY(c->b->arena, ir_node *, old->arg_count);
    const bool *live_inside = old->op == IR_CALL ? ir_liveness(c->pass, old->callee) : NULL;
    for (int i = 0; i < old->arg_count; i++) {
        bool is_unused = live_inside && !live_inside[old->callee->body->params.items[i]->id];
        args[i] = is_unused ? ir_int(c->b, old->args[i]->type, 0) : clone_of(c, old->args[i]);
    }
    return args;
}

// Whether running the block for nothing is safe, and cheaper than a branch around it.
static bool is_trivial(const cloner *c, const ir_block *block) {
    enum { MOST_COST = 8 };
    int cost = 0;
    FOR_EACH(node, block->nodes) {
        if (c->live[(*node)->id]) cost += ir_is_pure(*node) ? ir_ops[(*node)->op].cost : MOST_COST + 1;
        if (cost > MOST_COST) return false;
    }
    return true;
}

static void clone_if(cloner *c, const ir_node *old) {
    ir_node *condition = clone_of(c, ir_condition(old));
    bool flat = ir_is_const(condition) || (is_trivial(c, old->then_block) && is_trivial(c, old->else_block));
    ir_block unplaced[2] = {{0}, {0}}, *arms[2];
    for (int i = 0; i < 2; i++) {
        const ir_block *arm = old->blocks[ir_is_const(condition) ? !condition->bits : i];
        arms[i] = flat ? &unplaced[i] : ir_open(c->b, false);
        if (!ir_is_const(condition) || i == 0) clone_block(c, arm);
        FOR_EACH(result, old->results) {
            if (c->live[(*result)->id]) ir_yield(c->b, arms[i], clone_of(c, ir_yielded(arm, *result)));
        }
        if (!flat) ir_close(c->b);
    }
    ir_node **results = ir_if(c->b, condition, arms[0], arms[1]);
    FOR_EACH(result, old->results) {
        if (c->live[(*result)->id]) c->map[(*result)->id] = *results++;
    }
}

static bool is_carried(const cloner *c, const ir_node *param) {
    const ir_node *next = ir_yielded(param->block, param);
    return c->live[param->id] && next != param && next != ir_passed(param->block->owner, param);
}

static void clone_loop(cloner *c, const ir_node *old) {
    const ir_block *old_body = old->body;
    ir_block *body = ir_open(c->b, true);
    FOR_EACH(param, old_body->params) {
        ir_node *init = clone_of(c, ir_passed(old, *param));
        c->map[(*param)->id] = is_carried(c, *param) ? ir_loop_param(c->b, body, init) : init;
    }
    clone_block(c, old_body);
    FOR_EACH(param, old_body->params) {
        if (is_carried(c, *param)) ir_yield(c->b, body, clone_of(c, ir_yielded(old_body, *param)));
    }
    ir_close(c->b);
    ir_node **results = ir_loop(c->b, body, clone_of(c, ir_loop_condition(old_body)));
    body->owner->flags = old->flags;
    FOR_EACH(param, old_body->params) {
        c->map[old->results.items[(*param)->position]->id] =
            is_carried(c, *param) ? *results++ : clone_of(c, *param);
    }
}

void clone_open_each(cloner *c, const ir_node *old) {
    const ir_block *body = ir_open_each(c->b, &old->details->shape);
    FOR_EACH(param, old->body->params) c->map[(*param)->id] = body->params.items[(*param)->position];
}

static void clone_each(cloner *c, const ir_node *old) {
    clone_open_each(c, old);
    clone_block(c, old->body);
    FOR_EACH(result, old->results) {
        if (c->live[(*result)->id]) ir_yield(c->b, c->b->block, clone_of(c, ir_yielded(old->body, *result)));
    }
    c->b->where = old->where;
    ir_node **results = ir_close_each(c->b, &old->details->shape, (ir_op)old->fold, old->flags);
    FOR_EACH(result, old->results) {
        if (c->live[(*result)->id]) c->map[(*result)->id] = *results++;
    }
}

void clone_results(cloner *c, const ir_node *old, ir_node *const *results) {
    FOR_EACH(result, old->results) c->map[(*result)->id] = *results++;
}

void clone_node(cloner *c, const ir_node *n) {
    if (n->op == IR_IF) {
        clone_if(c, n);
    } else if (n->op == IR_LOOP) {
        clone_loop(c, n);
    } else if (n->op == IR_EACH) {
        clone_each(c, n);
    } else if (ir_ops[n->op].operand_count < 0) {
        ir_node model = *n;
        if (n->callee) model.callee = ir_pass_function(c->pass, n->callee);
        clone_results(c, n, ir_make_variadic(c->b, &model, clone_operands(c, n)));
    } else {
        ir_node *args[4] = {0};
        for (int i = 0; i < n->arg_count; i++) args[i] = clone_of(c, n->args[i]);
        c->map[n->id] = ir_make(c->b, n, args);
    }
}

inline void clone_if_live(cloner *c, const ir_node *n) {
    if (!c->live[n->id]) return;
    if (n->where.source) c->b->where = n->where;
    if (!c->pass->rewrite || !c->pass->rewrite(c, n)) clone_node(c, n);
}

void clone_block(cloner *c, const ir_block *block) {
    FOR_EACH(n, block->nodes) clone_if_live(c, *n);
}

void clone_inline(cloner *c, const ir_node *call) {
    const ir_block *body = call->callee->body;
    cloner inner = ir_pass_cloner(c->pass, c->b, call->callee);
    for (int i = 0; i < call->arg_count; i++)
        inner.map[body->params.items[i]->id] = clone_of(c, call->args[i]);
    unsigned outer_flags = c->b->write_flags;
    c->b->write_flags |= call->flags;
    clone_block(&inner, body);
    c->b->write_flags = outer_flags;
    FOR_EACH(result, call->results) c->map[(*result)->id] = clone_of(&inner, ir_yielded(body, *result));
}

// ---- Passes

void ir_pass_begin(ir_pass *pass, arena *a, const ir_program *source) {
    if (!pass->program) pass->program = ir_program_like(a, source);
    pass->source = source;
    pass->copies = NEW_ARRAY(a, ir_function *, source->functions.count);
    pass->liveness = NEW_ARRAY(a, const bool *, source->functions.count);
}

cloner ir_pass_cloner(ir_pass *pass, ir_builder *b, const ir_function *function) {
    b->memory = pass->memory;
    cloner c = {.pass = pass,
                .b = b,
                .map = NEW_ARRAY(b->arena, ir_node *, function->node_count),
                .live = ir_liveness(pass, function)};
    if (pass->prepare) pass->prepare(&c, function);
    return c;
}

ir_builder *ir_pass_builder(ir_pass *pass, const ir_function *source) {
    ir_builder *b = ir_begin_function(pass->program);
    b->function->stays_call = source->stays_call;
    return b;
}

ir_function *ir_pass_function(ir_pass *pass, const ir_function *function) {
    if (pass->copies[function->id]) return pass->copies[function->id];
    ir_builder *b = ir_pass_builder(pass, function);
    b->function->is_rare = function->is_rare;
    cloner c = ir_pass_cloner(pass, b, function);
    FOR_EACH(param, function->body->params) c.map[(*param)->id] = ir_function_param(b, (*param)->type);
    clone_block(&c, function->body);
    FOR_EACH(yield, function->body->yields) ir_yield(b, b->function->body, clone_of(&c, *yield));
    pass->copies[function->id] = ir_end_function(b);
    return b->function;
}

ir_program *ir_pass_run(ir_pass *pass, arena *a, const ir_program *source) {
    ir_pass_begin(pass, a, source);
    ir_function *main = ir_pass_function(pass, source->main);
    pass->program->main = main;
    return pass->program;
}
