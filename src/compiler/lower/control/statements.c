// Lowers statements and branches to SSA.
//
// The IR has no jumps, so leaving early is a matter of flags. `continue` sets FLOW_SKIP, `break` also
// FLOW_STOP, and `return` also FLOW_RETURNED. What follows a statement that may set FLOW_SKIP runs under a
// guard.
#include "compiler/lower/builtins/intrinsics.h"
#include "compiler/lower/calls/calls.h"
#include "compiler/lower/calls/rules.h"
#include "compiler/lower/control/loops.h"
#include "compiler/lower/control/ruled_out.h"
#include "compiler/lower/expressions.h"
#include "compiler/lower/jets/jets.h"
#include "compiler/lower/places/local_arrays.h"
#include "compiler/lower/places/references.h"
#include "compiler/lower/tiles/tiles.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

ir_node *flow_get(const lowering *l, int variable) { return l->variables[variable]->parts[0]; }
void flow_set(lowering *l, int variable, ir_node *flag) { variable_set(l, variable, value_scalar(l, flag)); }

static _Noreturn void fail_retyped(const lowering *l, int number, const value *first, const value *second) {
    const char *what = number == FLOW_RESULT ? "the result, as at the other `return`"
                                             : arena_format(l->arena, "'%s', as it was first assigned",
                                                            l->variable_names.items[number]);
    lower_fail(l, WEFT_TYPE_ERROR, "expected %s for %s, but found %s", value_describe(l, first), what,
               value_describe(l, second));
}

void variable_assign(lowering *l, int number, const value *v) {
    const value *old = l->variables[number] == &mixed_types ? NULL : l->variables[number];
    if (number != FLOW_RESULT && (value_is(v, WEFT_VALUE_NONE) || value_is(v, WEFT_VALUE_OBJECT))) {
        lower_fail(l, WEFT_TYPE_ERROR, "expected a value for '%s', but found %s",
                   l->variable_names.items[number], value_describe(l, v));
    }
    variable_notes *notes = &l->notes[number];
    if (notes->reference) {
        place p = place_of_reference(notes->reference);
        place_write(l, &p, v);
        return;
    }
    if (holds_tiles(v) && (!old || holds_tiles(old))) {
        variable_set(l, number,
                     number == FLOW_RESULT ? v : tiles_for_variable(l, v)); // merges check the types
        return;
    }
    if (notes->local_array || (v->local_shape && !old && number != FLOW_RESULT)) {
        if (notes->local_array && !value_same_form(notes->local_array, v))
            fail_retyped(l, number, notes->local_array, v);
        notes->local_array = local_array_copy(l, notes->local_array, v);
        return;
    }
    if (old && !old->local_shape) v = local_array_view(l, v);
    if (!old && variable_belongs_on_stack(l, number, v)) {
        notes->reference = reference_to_stack(l, v);
        return;
    }
    if (old && value_has_kind(old, WEFT_TYPE_SCALAR)) v = value_adopt(l, v, old->type->scalar);
    if (old && value_is_jet(old)) v = value_as_jet(l, v, old->type);
    bool keeps_function = old && value_is_callable(old) && !old->known.gradient_order;
    bool is_free = !old || (old->kind == VALUE_META && v->kind == VALUE_META && number != FLOW_RESULT &&
                            !keeps_function);
    // Outside branches and loops nothing has to be merged, so a view may have another rank.
    is_free |= old && number != FLOW_RESULT && !l->b->block->depth && value_is_array(old) &&
               value_is_array(v) && old->type->element == v->type->element && !old->local_shape;
    if (!is_free && !value_same_form(old, v)) fail_retyped(l, number, old, v);
    variable_set(l, number, v);
}

// ---- Branches

branch branch_begin(lowering *l, ir_node *condition) {
    branch br = {.condition = condition,
                 .mark = l->journal.count,
                 .then_block = ir_open(l->b, false),
                 .may_skip_trip = l->may_skip_trip,
                 .collective_count = l->collective_count};
    l->may_skip_trip |= l->unrolled_depth && !ir_is_const(condition);
    return br;
}

void branch_else(lowering *l, branch *br) {
    ir_close(l->b);
    br->in_then = changes_since(l, br->mark);
    undo_changes(l, br->mark);
    ir_open(l->b, false);
}

ir_node **branch_end(lowering *l, branch *br) {
    ir_block *else_block = l->b->block;
    int own_count = else_block->yields.count, seen = 0;
    bool is_collective = l->collective_count > br->collective_count;
    ir_close(l->b);
    l->may_skip_trip = br->may_skip_trip;
    FOR_EACH(c, br->in_then) variable_set(l, c->variable, l->variables[c->variable]);
    change_list in_either = changes_since(l, br->mark), merged = {0};
    undo_changes(l, br->mark);
    FOR_EACH(c, in_either) {
        int i = c->variable;
        bool in_then = seen < br->in_then.count && br->in_then.items[seen].variable == i;
        const value *x = in_then ? br->in_then.items[seen++].after : c->before, *y = c->after;
        if (x == y) {
            variable_set(l, i, x);
            continue;
        }
        if (!x) x = unassigned_value(l, i, y);
        if (!y) y = unassigned_value(l, i, x);
        if (value_has_kind(x, WEFT_TYPE_SCALAR)) y = value_adopt(l, y, x->type->scalar);
        if (value_has_kind(y, WEFT_TYPE_SCALAR)) x = value_adopt(l, x, y->type->scalar);
        if (holds_tiles(x)) {
            const value *values[2] = {x, y};
            merge_tiles(l, (ir_block *[]){br->then_block, else_block}, values);
            x = values[0], y = values[1];
        }
        if (!value_same_form(x, y)) {
            if (!l->notes[i].is_loop_variable) fail_retyped(l, i, x, y);
            x = y = &mixed_types;
        }
        value_flatten(l, x, &br->then_block->yields);
        value_flatten(l, y, &else_block->yields);
        PUSH(l->arena, merged, ((change){.variable = i, .after = x}));
    }
    ir_node **own = ir_if(l->b, br->condition, br->then_block, else_block), **results = own + own_count;
    FOR_EACH(c, merged) variable_set(l, c->variable, value_rebuild(l, c->after, &results));
    if (is_collective) check_lanes_agree(l, br->condition);
    return own;
}

ir_node *branch_end_when(lowering *l, branch *br, ir_node *holds) {
    ir_yield(l->b, br->then_block, holds);
    branch_else(l, br);
    ir_yield(l->b, l->b->block, ir_bool(l->b, false));
    return branch_end(l, br)[0];
}

bool guard_begin(lowering *l, branch *out) {
    ir_node *skip = flow_get(l, FLOW_SKIP);
    *out = (branch){0};
    if (ir_is_const(skip)) return !skip->bits;
    *out = branch_begin(l, ir_unary(l->b, IR_NOT, skip));
    for (int i = FLOW_SKIP; i <= FLOW_RETURNED; i++) flow_set(l, i, ir_bool(l->b, false));
    return true;
}

void guard_end(lowering *l, branch *guard) {
    if (!guard->condition) return;
    branch_else(l, guard);
    // A flag that is the very reason for being in this arm is known to be set.
    ir_node *skip = flow_get(l, FLOW_SKIP);
    for (int i = FLOW_SKIP; i <= FLOW_RETURNED; i++) {
        if (flow_get(l, i) == skip) flow_set(l, i, ir_bool(l->b, true));
    }
    // The rest of the block is skipped too, so a constant that only it reads stays a constant.
    FOR_EACH(c, guard->in_then) {
        if (c->after && c->after->known.kind != WEFT_VALUE_UNDEFINED &&
            variable_is_local_to_blocks(l, c->variable))
            variable_set(l, c->variable, c->after);
    }
    branch_end(l, guard);
}

// ---- Statements

static void lower_arm(lowering *l, const ast_list *statements, bool is_ruled_out) {
    if (is_ruled_out)
        rule_out_statements(l, statements);
    else
        lower_statements(l, statements);
}

// A literal condition may choose between arms that give a variable different types. One that only folds to a
// constant may not, so its arms are merged as any others are.
static void lower_if(lowering *l, const ast *node) {
    const value *condition = lower_expression(l, node->left);
    bool known;
    if (condition_is_static(l, condition, &known)) {
        lower_statements(l, known ? &node->body : &node->otherwise);
        return;
    }
    branch br = branch_begin(l, value_truth(l, condition));
    lower_arm(l, &node->body, ir_is_int(br.condition, 0));
    branch_else(l, &br);
    lower_arm(l, &node->otherwise, ir_is_int(br.condition, 1));
    branch_end(l, &br);
}

static void leave(lowering *l, int last_flag) {
    for (int i = FLOW_SKIP; i <= last_flag; i++) flow_set(l, i, ir_bool(l->b, true));
}

static void lower_return(lowering *l, const ast *node) {
    const value *result = node->left ? lower_expression(l, node->left) : value_none(l);
    if (l->is_kernel && node->left) {
        lower_fail(l, WEFT_TYPE_ERROR,
                   "expected nothing after `return` in a kernel; write results to an array");
    }
    const weft_type *declared = l->function->result;
    if (declared && declared->kind != WEFT_TYPE_ANY)
        result = value_expect(l, result, declared, "the result, as it is annotated");
    if (declared && declared->kind == WEFT_TYPE_ARRAY && result->local_shape &&
        !l->function->result_is_local) {
        lower_fail(l, WEFT_TYPE_ERROR, "expected wp.fixedarray as the annotation of the result, which is %s",
                   value_describe(l, result));
    }
    weft_tuple tuple = l->function->result_tuple;
    const value *fitted = tuple.items ? value_as_tuple(l, result, tuple, true) : result;
    if (!fitted) {
        lower_fail(l, WEFT_TYPE_ERROR, "expected %s for the result, as it is annotated, but found %s",
                   tuple_name(l->arena, tuple), value_describe(l, result));
    }
    variable_assign(l, FLOW_RESULT, fitted);
    leave(l, FLOW_RETURNED);
}

static void lower_assignment(lowering *l, const ast *node) {
    // `i, j = wp.tid()` asks for as many indices as it unpacks.
    const ast *source = node->right;
    if (node->left->kind == AST_TUPLE && source->kind == AST_CALL && !source->items.count) {
        const value *callee = lower_expression(l, source->left);
        if (value_is_builtin(callee, "tid")) {
            lower_assign(l, node->left, lower_tid(l, node->left->items.count));
            return;
        }
    }
    lower_assign(l, node->left, lower_expression(l, source));
}

static void lower_assert(lowering *l, const ast *node) {
    const value *condition = lower_expression(l, node->left); // its effects are the same in every mode
    if (!l->unit->debug) return;
    ir_node *holds = value_truth(l, condition);
    text message = {.arena = l->arena};
    text_put(&message, "assertion failed");
    const char *reason =
        node->right && ast_is_literal(node->right, WEFT_VALUE_STRING) ? node->right->literal->text : NULL;
    if (reason) text_put(&message, ": ");
    for (; reason && *reason; reason++) text_printf(&message, *reason == '%' ? "%%%c" : "%c", *reason);
    ir_fail_if(l->b, ir_unary(l->b, IR_NOT, holds), WEFT_ASSERTION_FAILED, message.chars, NULL, 0);
}

static void lower_statement(lowering *l, const ast *node) {
    switch (node->kind) {
    case AST_ASSIGN: lower_assignment(l, node); break;
    case AST_AUGMENTED: lower_augmented(l, node); break;
    case AST_IF: lower_if(l, node); break;
    case AST_WHILE: lower_while(l, node); break;
    case AST_FOR: lower_for(l, node); break;
    case AST_RETURN: lower_return(l, node); break;
    case AST_BREAK:
    case AST_CONTINUE:
        if (!l->loop_depth) lower_fail(l, WEFT_SYNTAX_ERROR, "expected a loop around this statement");
        leave(l, node->kind == AST_BREAK ? FLOW_STOP : FLOW_SKIP);
        break;
    case AST_PASS: break;
    case AST_ASSERT: lower_assert(l, node); break;
    case AST_ANNOTATED:
        lower_fail(l, WEFT_COMPILE_ERROR,
                   "expected an assignment without an annotation, such as `x = float(0)`");
    case AST_DEF:
    case AST_CLASS:
    case AST_IMPORT:
        lower_fail(l, WEFT_COMPILE_ERROR, "expected definitions and imports outside kernel code");
    default:
        if (node->kind != AST_UNSUPPORTED || !same_text(ast_source_text(l->arena, node), "..."))
            lower_expression(l, node);
    }
}

// Guards follow one another instead of nesting, so that many early exits do not make a deep tree.
void lower_statements(lowering *l, const ast_list *statements) {
    branch guard;
    int mark = l->journal.count;
    for (int i = 0; i < statements->count && guard_begin(l, &guard); guard_end(l, &guard)) {
        do {
            span previous = lower_enter(l, statements->items[i]->where);
            lower_statement(l, statements->items[i++]);
            lower_leave(l, previous);
        } while (i < statements->count && ir_is_int(flow_get(l, FLOW_SKIP), 0));
    }
    change_list changes = l->b->function->summary.uses_block ? changes_since(l, mark) : (change_list){0};
    FOR_EACH(c, changes) {
        if (is_block_tile(l, c->variable, c->after)) variable_set(l, c->variable, c->before);
    }
}

const value *lower_body(lowering *l, const value *const *arguments) {
    static const char *const flow_names[FLOW_VARIABLE_COUNT] = {"<skip>", "<stop>", "<returned>", "<result>"};
    const weft_function *f = l->function;
    for (int i = 0; i < FLOW_VARIABLE_COUNT; i++) variable_declare(l, flow_names[i]);
    for (int i = 0; i < f->parameter_count; i++) variable_declare(l, f->parameters[i].name);
    for (int i = 0; i < l->adjoint_count; i++) variable_declare(l, adjoint_name(l, f->parameters[i].name));
    const ast_list *body = function_body(l->arena, f);
    ast_list assigned = ast_assigned_names(l->arena, body);
    FOR_EACH(name, assigned) variable_declare(l, (*name)->text);
    l->variables = NEW_ARRAY(l->arena, const value *, l->variable_names.count);
    for (int i = FLOW_SKIP; i <= FLOW_RETURNED; i++) flow_set(l, i, ir_bool(l->b, false));
    l->notes = NEW_ARRAY(l->arena, variable_notes, l->variable_names.count);
    FOR_EACH(name, assigned) l->notes[variable_number(l, (*name)->text)].assignments++;
    find_addressed_variables(l);
    if (!f->is_builtin) count_mentions(l, body);
    for (int i = 0; i < f->parameter_count; i++) {
        int number = FLOW_VARIABLE_COUNT + i;
        l->notes[number].assignments++;
        if (arguments[i]->kind == VALUE_REFERENCE)
            l->notes[number].reference = arguments[i];
        else if (variable_belongs_on_stack(l, number, arguments[i]))
            variable_assign(l, number, arguments[i]);
        else
            l->variables[number] = arguments[i];
        if (i < l->adjoint_count)
            l->variables[number + f->parameter_count] = initial_adjoint(l, arguments[i]);
    }

    lower_statements(l, body);
    if (l->variables[FLOW_RESULT]) return l->variables[FLOW_RESULT];
    l->where = f->def->where;
    if (f->result_tuple.items || (f->result && !f->result->is_generic))
        lower_fail(l, WEFT_TYPE_ERROR, "expected '%s' to return %s, but it returns nothing", f->name,
                   f->result_tuple.items ? tuple_name(l->arena, f->result_tuple) : f->result->name);
    return value_none(l);
}
