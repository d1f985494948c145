// Lowers loops: short constant ranges are unrolled, and the rest become a test and an IR loop.
#include "compiler/lower/control/loops.h"

#include "compiler/lower/control/ruled_out.h"
#include "compiler/lower/expressions.h"
#include "compiler/lower/tiles/tiles.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

static const value *on_entry(const lowering *l, const loop_scope *loop, int number) {
    return name_map_get(&loop->on_entry, l->variable_names.items[number]);
}

static const value *as_parameters(const lowering *l, const loop_scope *loop, const value *init) {
    ir_list nodes = {0};
    value_flatten(l, init, &nodes);
    FOR_EACH(node, nodes) *node = ir_loop_param(l->b, loop->body, *node);
    return value_rebuild(l, init, &nodes.items);
}

static const value *carry(lowering *l, loop_scope *loop, int number, const value *init) {
    PUSH(l->arena, loop->carried, number);
    const value *carried = as_parameters(l, loop, init);
    name_map_set(l->arena, &loop->on_entry, l->variable_names.items[number], (void *)carried);
    return carried;
}

// A variable that is first assigned inside loops gets its type only then, so it is carried from then on.
static const value *value_on_entry(lowering *l, loop_scope *loop, int number, const value *model) {
    if (!loop) return value_zero_like(l, model);
    if (on_entry(l, loop, number)) return on_entry(l, loop, number);
    return carry(l, loop, number, value_on_entry(l, loop->outer, number, model));
}

const value *unassigned_value(lowering *l, int number, const value *model) {
    // A result is never needed on a later trip.
    bool is_carried = number != FLOW_RESULT && !is_block_tile(l, number, model);
    return value_on_entry(l, is_carried ? l->loop : NULL, number, model);
}

static void carry_variable(lowering *l, int number) {
    if (l->variables[number] && !on_entry(l, l->loop, number))
        variable_set(l, number, carry(l, l->loop, number, l->variables[number]));
}

static void own_tiles_of(lowering *l, const ast *target) {
    int number = target->kind == AST_NAME ? variable_number(l, target->text) : NO_VARIABLE;
    if (number != NO_VARIABLE && l->variables[number] && holds_tiles(l->variables[number]))
        variable_set(l, number, tiles_for_loop(l, l->variables[number]));
    if (target->kind != AST_TUPLE) return;
    for (int i = 0; i < target->items.count; i++) own_tiles_of(l, target->items.items[i]);
}

// A loop overwrites the tile of a variable that it gives new ones, so that must not be another's.
static bool own_assigned_tiles(void *context, ast *node) {
    bool scales =
        node->kind == AST_AUGMENTED && (same_text(node->text, "mul") || same_text(node->text, "div"));
    if (node->kind == AST_ASSIGN || scales) own_tiles_of(context, node->left);
    return node->kind == AST_IF || node->kind == AST_WHILE || node->kind == AST_FOR;
}

void loop_begin(lowering *l, loop_scope *loop, const ast *node, ir_node *condition, const value **cursor) {
    *loop = (loop_scope){.outer = l->loop, .node = node, .entry_test = branch_begin(l, condition)};
    if (l->unit->program->block_dim) ast_walk((ast *)node, own_assigned_tiles, l);
    loop->body = ir_open(l->b, true);
    loop->cursor = cursor ? *cursor : NULL;
    if (cursor) *cursor = as_parameters(l, loop, *cursor);
    ast_list assigned = ast_assigned_names(l->arena, &(ast_list){(ast **)&node, 1, 1});
    l->loop = loop;
    FOR_EACH(name, assigned) carry_variable(l, variable_number(l, (*name)->text));
    FOR_EACH(number, l->changed_by_calls) carry_variable(l, *number);
}

// `break` and `continue` end here; a `return` goes on outward.
static void after_loop(lowering *l) {
    for (int i = FLOW_SKIP; i < FLOW_RETURNED; i++) variable_set(l, i, l->variables[FLOW_RETURNED]);
}

// Only lowering a call shows that it changes a variable. The loop is then dropped, to be lowered again.
static bool has_missed_changes(lowering *l, const loop_scope *loop, const change_list *changes) {
    int known = l->changed_by_calls.count;
    FOR_EACH(c, *changes) {
        if (c->variable >= FLOW_VARIABLE_COUNT && c->before && c->after != c->before &&
            !on_entry(l, loop, c->variable))
            PUSH(l->arena, l->changed_by_calls, c->variable);
    }
    if (l->changed_by_calls.count == known) return false;
    ir_close(l->b);
    ir_close(l->b);
    undo_changes(l, loop->entry_test.mark);
    l->loop = loop->outer;
    l->may_skip_trip = loop->entry_test.may_skip_trip;
    return true;
}

typedef struct name_search {
    const char *name;
    bool is_found;
} name_search;

static bool find_name_outside_its_loops(void *context, ast *node) {
    name_search *search = context;
    bool is_own_loop =
        node->kind == AST_FOR && node->left->kind == AST_NAME && same_text(node->left->text, search->name);
    if (is_own_loop || node->kind == AST_NAME)
        search->is_found |= ast_mentions(is_own_loop ? node->right : node, search->name);
    return !is_own_loop && !search->is_found;
}

// Whether a trip may leave the variable with another type than it found. That takes a loop's variable whose
// value from before this loop, if it has one, no trip can see.
static bool may_change_type(const lowering *l, const loop_scope *loop, const change *c) {
    if (!l->notes[c->variable].is_loop_variable) return false;
    if (!c->before || c->before == &mixed_types) return true;
    name_search search = {l->variable_names.items[c->variable]};
    ast_walk((ast *)loop->node, find_name_outside_its_loops, &search);
    return !search.is_found;
}

// Yields what the next trip starts with.
static void yield_variable(lowering *l, loop_scope *loop, int number) {
    const value *first = on_entry(l, loop, number), *next = l->variables[number];
    variable_set(l, number, first);
    if (next && holds_tiles(first))
        variable_set(l, number, tiles_for_next_trip(l, first, next));
    else if (next) // there is none if only a failed attempt assigned it
        variable_assign(l, number, next);
    if (!value_same_form(first, l->variables[number])) {
        lower_fail(l, WEFT_COMPILE_ERROR, "expected '%s' to stay %s throughout this runtime loop",
                   l->variable_names.items[number], value_describe(l, first));
    }
    value_flatten(l, l->variables[number], &loop->body->yields);
}

bool loop_end(lowering *l, loop_scope *loop, ir_node *goes_on, const value *next_cursor) {
    change_list changes = changes_since(l, loop->entry_test.mark);
    if (has_missed_changes(l, loop, &changes)) return false;
    FOR_EACH(c, changes) {
        int i = c->variable;
        bool is_unchanged = c->after == c->before || (i == FLOW_RETURNED && ir_is_int(flow_get(l, i), 0));
        if (i < FLOW_RETURNED || is_unchanged || on_entry(l, loop, i)) continue;
        if (i < FLOW_VARIABLE_COUNT)
            carry(l, loop, i, value_zero_like(l, l->variables[i]));
        else
            value_on_entry(l, loop, i, l->variables[i]);
    }
    if (next_cursor) value_flatten(l, next_cursor, &loop->body->yields);
    int cursor_count = loop->body->yields.count;
    LIST(int) retyped = {0};
    FOR_EACH(c, changes) {
        const value *first = on_entry(l, loop, c->variable);
        if (!first || !c->after || value_same_form(first, c->after) || !may_change_type(l, loop, c)) continue;
        PUSH(l->arena, retyped, c->variable);
        variable_set(l, c->variable, first);
    }
    if (l->collective_count > loop->entry_test.collective_count) check_lanes_agree(l, goes_on);
    FOR_EACH(number, loop->carried) yield_variable(l, loop, *number);
    ir_close(l->b);
    ir_node **results = ir_loop(l->b, loop->body, goes_on);
    for (int i = 0; i < cursor_count; i++) ir_yield(l->b, l->b->block, *results++);
    FOR_EACH(number, loop->carried)
        variable_set(l, *number, value_rebuild(l, l->variables[*number], &results));
    FOR_EACH(number, retyped) variable_set(l, *number, &mixed_types);
    l->loop = loop->outer;
    after_loop(l);
    branch_else(l, &loop->entry_test);
    if (next_cursor) value_flatten(l, loop->cursor, &l->b->block->yields);
    results = branch_end(l, &loop->entry_test);
    if (next_cursor) loop->cursor = value_rebuild(l, loop->cursor, &results);
    after_loop(l);
    return true;
}

static void refuse_else(const lowering *l, const ast *node) {
    if (node->otherwise.count)
        lower_fail(l, WEFT_COMPILE_ERROR, "kernel code cannot have `else` after a loop");
}

static void rule_out_trips(lowering *l, const ast *node) {
    l->loop_depth++;
    rule_out_statements(l, &node->body);
    l->loop_depth--;
}

void lower_trip(lowering *l, const ast *node) {
    l->loop_depth++;
    lower_statements(l, &node->body);
    l->loop_depth--;
}

ir_node *unless_stopped(const lowering *l, ir_node *goes_on, ir_node *stops) {
    return ir_binary(l->b, IR_AND, goes_on, ir_unary(l->b, IR_NOT, stops));
}

// ---- while

void lower_while(lowering *l, const ast *node) {
    refuse_else(l, node);
    if (lower_while_as_runs(l, node)) return;
    ir_node *enters = value_truth(l, lower_expression(l, node->left)), *goes_on;
    if (ir_is_int(enters, 0)) {
        rule_out_trips(l, node);
        return;
    }
    loop_scope loop;
    do {
        loop_begin(l, &loop, node, enters, NULL);
        lower_trip(l, node);
        branch test = branch_begin(l, ir_unary(l->b, IR_NOT, flow_get(l, FLOW_STOP)));
        goes_on = branch_end_when(l, &test, value_truth(l, lower_expression(l, node->left)));
    } while (!loop_end(l, &loop, goes_on, NULL));
}

// ---- for

typedef struct body_traits {
    bool has_settled_static; // a `wp.static` that was evaluated when the function was defined
    bool has_open_static;    // one that was not, and so may need the counter
    bool has_jump;
} body_traits;

static bool find_static(void *context, ast *node) {
    body_traits *traits = context;
    if (!ast_looks_static(node)) return true;
    if (!node->literal)
        traits->has_open_static = true;
    else
        traits->has_settled_static = true;
    return false;
}

static bool find_jump(void *context, ast *node) {
    ((body_traits *)context)->has_jump |= node->kind == AST_BREAK || node->kind == AST_CONTINUE;
    return node->kind == AST_IF;
}

static void unroll(lowering *l, const ast *node, int64_t start, int64_t trips, int64_t step) {
    branch guard;
    l->unrolled_depth++;
    for (int64_t trip = 0; trip < trips && guard_begin(l, &guard); trip++) {
        lower_assign(l, node->left, value_int(l, start + trip * step));
        lower_trip(l, node);
        variable_set(l, FLOW_SKIP, l->variables[FLOW_STOP]);
        guard_end(l, &guard);
    }
    l->unrolled_depth--;
    after_loop(l);
}

static ir_node *is_before(const lowering *l, ir_node *index, ir_node *stop, ir_node *step) {
    ir_builder *b = l->b;
    ir_node *zero = ir_int(b, WEFT_INT32, 0);
    ir_node *rising = ir_binary(b, IR_AND, ir_binary(b, IR_LT, zero, step), ir_binary(b, IR_LT, index, stop));
    return ir_binary(b, IR_OR, rising,
                     ir_binary(b, IR_AND, ir_binary(b, IR_LT, step, zero), ir_binary(b, IR_LT, stop, index)));
}

typedef struct range_loop {
    const ast *node;
    const value *range;
} range_loop;

static void lower_counted_loop(lowering *l, void *context) {
    const range_loop *of = context;
    ir_node *stop = of->range->items[1]->parts[0], *step = of->range->items[2]->parts[0], *next, *goes_on;
    loop_scope loop;
    do {
        const value *index = of->range->items[0];
        loop_begin(l, &loop, of->node, is_before(l, index->parts[0], stop, step), &index);
        lower_assign(l, of->node->left, index);
        lower_trip(l, of->node);
        next = ir_binary(l->b, IR_ADD, index->parts[0], step);
        goes_on = unless_stopped(l, is_before(l, next, stop, step), flow_get(l, FLOW_STOP));
    } while (!loop_end(l, &loop, goes_on, value_scalar(l, next)));
}

// Every loop's variable is an int32, whatever the name has held before.
static void take_over_name(lowering *l, const ast *target) {
    if (target->kind != AST_NAME) return;
    int number = variable_number(l, target->text);
    const value *old = l->variables[number], *zero = value_zero(l, weft_type_scalar(WEFT_INT32));
    l->notes[number].is_loop_variable = true;
    if (old && !value_same_form(old, zero)) variable_set(l, number, zero);
}

// The variable keeps what it holds. If that is nothing, it is an int32 from here on.
static void lower_empty_loop(lowering *l, const ast *node) {
    if (l->function->is_builtin) return;
    int number = node->left->kind == AST_NAME ? variable_number(l, node->left->text) : NO_VARIABLE;
    if (number != NO_VARIABLE && !variable_read(l, number)) {
        l->notes[number].is_loop_variable = true;
        variable_assign(l, number, unassigned_value(l, number, value_zero(l, weft_type_scalar(WEFT_INT32))));
    }
    rule_out_trips(l, node);
}

static void lower_range_loop(lowering *l, const ast *node, const value *range) {
    int64_t first, last, stride;
    if (!value_constant_int(range->items[0], &first) || !value_constant_int(range->items[1], &last) ||
        !value_constant_int(range->items[2], &stride) || !stride) {
        take_over_name(l, node->left);
        lower_counted_loop(l, &(range_loop){node, range});
        return;
    }
    int64_t trips = (last - first + stride - (stride > 0 ? 1 : -1)) / stride;
    if (trips <= 0) {
        lower_empty_loop(l, node);
        return;
    }
    take_over_name(l, node->left);
    body_traits traits = {0};
    ast_walk_list(&node->body, find_static, &traits);
    ast_walk_list(&node->body, find_jump, &traits);
    if (l->function->is_builtin || traits.has_open_static ||
        (trips <= l->unit->max_unroll && !traits.has_jump) ||
        (traits.has_settled_static && l->unit->unrolls_for_any_static)) {
        unroll(l, node, first, trips, stride);
        return;
    }
    if (!traits.has_settled_static) {
        lower_counted_loop(l, &(range_loop){node, range});
        return;
    }
    // A settled `wp.static` unrolls a body that compiles in no other way, such as one that slices a vector by
    // the counter. The loops inside it make no attempts of their own, whose cost would double with each
    // level.
    int mark = l->journal.count;
    if (lower_attempt(l, lower_counted_loop, &(range_loop){node, range})) return;
    undo_changes(l, mark);
    l->unit->unrolls_for_any_static = true;
    unroll(l, node, first, trips, stride);
    l->unit->unrolls_for_any_static = false;
}

void lower_for(lowering *l, const ast *node) {
    refuse_else(l, node);
    const value *range = lower_expression(l, node->right);
    if (range->kind == VALUE_RANGE) {
        lower_range_loop(l, node, range);
        return;
    }
    if (range->kind == VALUE_ELEMENTS) {
        lower_each_loop(l, node, range);
        return;
    }
    take_over_name(l, node->left);
    lower_query_loop(l, node, range);
}
