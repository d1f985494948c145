// Code that constants rule out, and attempts to lower code that may fail.
//
// Ruled-out code never reaches the IR, and has no errors. But variables have function scope, so it may be
// what gives a type to a variable that other code uses, or to the function's result. Only then is it lowered,
// into a block that is dropped.
#include "compiler/lower/control/ruled_out.h"

#include "compiler/lower/calls/calls.h"
#include "compiler/lower/control/loops.h"
#include "compiler/lower/expressions.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

// ---- Attempts

typedef struct attempt {
    lowering *l;
    void (*lower)(lowering *l, void *context);
    void *context;
} attempt;

static void run_attempt(void *context) {
    const attempt *job = context;
    job->lower(job->l, job->context);
}

static bool blames_source(weft_status status) {
    return status >= WEFT_SYNTAX_ERROR || status == WEFT_HOST_ERROR || status == WEFT_UNIMPLEMENTED ||
           status == WEFT_INVALID_ARGUMENT;
}

bool lower_attempt(lowering *l, void (*lower)(lowering *l, void *context), void *context) {
    const lowering before = *l;
    const compilation unit_before = *l->unit;
    const ir_block *block = l->b->block;
    span node_place = l->b->where;
    weft_status status = arena_catch(l->arena, run_attempt, &(attempt){l, lower, context});
    if (status == WEFT_OK) return true;
    if (!blames_source(status)) arena_throw(l->arena, status);

    while (l->b->block != block) ir_close(l->b);
    l->b->where = node_place;
    l->b->write_flags = 0;
    l->where = before.where;
    l->loop = before.loop;
    l->loop_depth = before.loop_depth;
    l->unrolled_depth = before.unrolled_depth;
    l->may_skip_trip = before.may_skip_trip;
    l->unit->depth = unit_before.depth;
    l->unit->unrolls_for_any_static = unit_before.unrolls_for_any_static;
    // An instance without a function matches no call.
    while (l->unit->unfinished.count > unit_before.unfinished.count)
        l->unit->unfinished.items[--l->unit->unfinished.count]->function = NULL;
    return false;
}

static void lower_and_drop(lowering *l, void (*lower)(lowering *l, void *context), void *context) {
    loop_scope *loop = l->loop;
    bool was_ruled_out = l->is_ruled_out;
    l->loop = NULL; // the loops around it carry nothing for its sake
    l->is_ruled_out = true;
    ir_open(l->b, false);
    lower_attempt(l, lower, context);
    ir_close(l->b);
    l->loop = loop;
    l->is_ruled_out = was_ruled_out;
}

// ---- Statements

typedef struct mention_counter {
    lowering *l;
    int weight;
    bool has_return;
} mention_counter;

static bool count_mention(void *context, ast *node) {
    mention_counter *counter = context;
    int number = node->kind == AST_NAME ? variable_number(counter->l, node->text) : NO_VARIABLE;
    if (number != NO_VARIABLE) counter->l->notes[number].mentions += counter->weight;
    counter->has_return |= node->kind == AST_RETURN;
    return true;
}

void count_mentions(lowering *l, const ast_list *body) {
    ast_walk_list(body, count_mention, &(mention_counter){.l = l, .weight = 1});
}

// Whether the statements are the first to assign the result, or a variable that other code mentions.
static bool gives_types(lowering *l, const ast_list *statements, const ast_list *assigned) {
    mention_counter own = {.l = l, .weight = -1};
    ast_walk_list(statements, count_mention, &own);
    bool gives = own.has_return && !l->variables[FLOW_RESULT];
    FOR_EACH(name, *assigned) {
        int number = variable_number(l, (*name)->text);
        const variable_notes *notes = &l->notes[number];
        gives |= notes->mentions && !l->variables[number] && !notes->reference && !notes->local_array;
    }
    count_mentions(l, statements);
    return gives;
}

static void lower_list(lowering *l, void *statements) { lower_statements(l, statements); }

void rule_out_statements(lowering *l, const ast_list *statements) {
    ast_list assigned = ast_assigned_names(l->arena, statements);
    if (gives_types(l, statements, &assigned)) {
        int mark = l->journal.count;
        lower_and_drop(l, lower_list, (void *)statements);
        change_list changes = changes_since(l, mark);
        undo_changes(l, mark);
        FOR_EACH(c, changes) {
            if (!c->before && c->after)
                variable_set(l, c->variable, unassigned_value(l, c->variable, c->after));
        }
    }
    // Whether a variable is a literal must not depend on what folds.
    FOR_EACH(name, assigned) {
        int number = variable_number(l, (*name)->text);
        if (l->variables[number]) variable_set(l, number, value_as_variable(l, l->variables[number]));
    }
}

// ---- Expressions

typedef struct typed_expression {
    const ast *node;
    const weft_type *type;
} typed_expression;

static void find_type(lowering *l, void *context) {
    typed_expression *e = context;
    e->type = lower_expression(l, e->node)->type;
}

const weft_type *ruled_out_type(lowering *l, const ast *node) {
    typed_expression e = {.node = node};
    int mark = l->journal.count;
    lower_and_drop(l, find_type, &e);
    undo_changes(l, mark);
    return e.type;
}
