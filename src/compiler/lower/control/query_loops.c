// Loops over queries, by the functions that the library defines for each kind.
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/control/loops.h"
#include "compiler/lower/expressions.h"
#include "compiler/lower/places/places.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

// `_advance` gives the query's next state, an item, and whether there was one.
static void lower_item_loop(lowering *l, const ast *node, const value *first) {
    const value *next;
    ir_node *goes_on;
    loop_scope loop;
    do {
        const value *cursor = first;
        loop_begin(l, &loop, node, first->items[2]->parts[0], &cursor);
        lower_assign(l, node->left, cursor->items[1]);
        lower_trip(l, node);
        next = call_library(l, "_advance", cursor->items[0]);
        goes_on = unless_stopped(l, next->items[2]->parts[0], flow_get(l, FLOW_STOP));
    } while (!loop_end(l, &loop, goes_on, next));
}

static const value *pair_of(const lowering *l, const value *state, ir_node *flag) {
    value *pair = value_tuple(l, 2);
    pair->items[0] = state;
    pair->items[1] = value_scalar(l, flag);
    return pair;
}

// The loop over what is left of one run. Returns the state after it, and whether the body has left the loop.
static const value *lower_run(lowering *l, const ast *node, const value *state) {
    ir_node *enters = call_library(l, "_in_run", state)->parts[0], *stops, *goes_on;
    const value *next;
    loop_scope loop;
    do {
        const value *cursor = pair_of(l, state, ir_bool(l->b, false));
        loop_begin(l, &loop, node, enters, &cursor);
        const value *taken = call_library(l, "_take", cursor->items[0]);
        lower_assign(l, node->left, taken->items[1]);
        lower_trip(l, node);
        stops = flow_get(l, FLOW_STOP);
        next = pair_of(l, taken->items[0], stops);
        goes_on = unless_stopped(l, call_library(l, "_in_run", next->items[0])->parts[0], stops);
    } while (!loop_end(l, &loop, goes_on, next));
    loop.body->owner->flags |= FLAG_WALKS_RUN;
    return ir_is_const(stops) && !stops->bits ? pair_of(l, loop.cursor->items[0], stops) : loop.cursor;
}

// A query whose items lie in runs gets a counted loop inside a loop over the runs. A derivative then has few
// trips to checkpoint, and lanes can share a run. With `keeps_place`, returns the state that it ends in.
static const value *lower_runs(lowering *l, const ast *node, const value *query, bool keeps_place) {
    const value *first = call_library(l, "_current_run", query), *state;
    ir_node *goes_on;
    loop_scope loop;
    do {
        state = first->items[0];
        loop_begin(l, &loop, node, first->items[1]->parts[0], &state);
        const value *after = lower_run(l, node, state), *next = call_library(l, "_next_run", after->items[0]);
        ir_node *stops = after->items[1]->parts[0];
        goes_on = unless_stopped(l, next->items[1]->parts[0], stops);
        value *chosen = value_new(l, query->type);
        for (int i = 0; i < chosen->count; i++) {
            ir_node *moved_on = next->items[0]->parts[i];
            chosen->parts[i] =
                keeps_place ? ir_select(l->b, stops, after->items[0]->parts[i], moved_on) : moved_on;
        }
        state = chosen;
    } while (!loop_end(l, &loop, goes_on, state));
    return loop.cursor;
}

static bool has_runs(lowering *l, const value *query) {
    return query && value_has_kind(query, WEFT_TYPE_STRUCT) && call_library(l, "_in_run", query);
}

static const value *variable_named_by(const lowering *l, const ast *node) {
    int number = node->kind == AST_NAME ? variable_number(l, node->text) : NO_VARIABLE;
    return number == NO_VARIABLE ? NULL : l->variables[number];
}

// Whether the library has declared that `callee(query, index)` takes the next item of such a query.
static bool advances_query(const lowering *l, const value *callee, const value *query) {
    if (!value_is(callee, WEFT_VALUE_BUILTIN)) return false;
    weft_function *overloads;
    arena_check(l->arena, library_find(callee->known.text, &overloads));
    for (const weft_function *f = overloads; f; f = f->overloads) {
        if (f->advances_query && f->parameters[0].type == query->type) return true;
    }
    return false;
}

// `while next(query, index)` is `for index in query` if the body leaves the query alone.
bool lower_while_as_runs(lowering *l, const ast *node) {
    const ast *test = node->left;
    if (test->kind != AST_CALL || test->items.count != 2) return false;
    ast *query_name = test->items.items[0], *index_name = test->items.items[1];
    const value *query = variable_named_by(l, query_name), *index = variable_named_by(l, index_name);
    if (!index || index->kind != VALUE_DATA || index->type != weft_type_scalar(WEFT_INT32) ||
        !has_runs(l, query))
        return false;
    FOR_EACH(statement, node->body) {
        if (ast_mentions(*statement, query_name->text)) return false;
    }
    if (!advances_query(l, lower_expression(l, test->left), query)) return false;
    ast as_for = {AST_FOR, node->where, .left = index_name, .right = query_name, .body = node->body};
    lower_assign(l, query_name, lower_runs(l, &as_for, query, true));
    return true;
}

void lower_query_loop(lowering *l, const ast *node, const value *query) {
    if (has_runs(l, query)) {
        lower_runs(l, node, query, false);
        return;
    }
    const value *started =
        value_has_kind(query, WEFT_TYPE_STRUCT) ? call_library(l, "_advance", query) : NULL;
    if (!started) {
        l->where = node->right->where;
        lower_fail(l, WEFT_TYPE_ERROR, "expected a range or a query to loop over, but found %s",
                   value_describe(l, query));
    }
    lower_item_loop(l, node, started);
}
