// Lowers expressions, other than those that name a place.
#include "compiler/lower/expressions.h"

#include "compiler/lower/calls/calls.h"
#include "compiler/lower/calls/methods.h"
#include "compiler/lower/control/ruled_out.h"
#include "compiler/lower/control/statements.h"
#include "compiler/lower/tiles/tiles.h"
#include "compiler/lower/values.h"
#include "compiler/lower/variables/variables.h"

bool condition_is_static(const lowering *l, const value *condition, bool *out) {
    ir_node *truth = value_truth(l, condition);
    *out = ir_is_int(truth, 1);
    // Builtins and methods are generic code, whose arms may differ in their types.
    bool takes_any_constant = l->function->is_builtin || l->function->is_method;
    return ir_is_const(truth) && (condition->known.kind != WEFT_VALUE_UNDEFINED || takes_any_constant);
}

static void spread(lowering *l, const value *v, call *out) {
    if (v->kind != VALUE_TUPLE && !(value_is_numeric(v) && type_is_composite(v->type))) {
        lower_fail(l, WEFT_TYPE_ERROR, "expected a tuple or a vector after *, but found %s",
                   value_describe(l, v));
    }
    bool has_rows = value_has_kind(v, WEFT_TYPE_MATRIX);
    const value *row = has_rows ? value_new(l, weft_type_vector(v->type->scalar, v->type->columns)) : NULL;
    ir_node **next = v->parts;
    for (int i = 0; i < (row ? v->type->rows : v->count); i++) {
        const value *item;
        if (v->items)
            item = v->items[i];
        else
            item = row ? value_rebuild(l, row, &next) : value_scalar(l, v->parts[i]);
        PUSH(l->arena, out->arguments, ((argument){.value = item}));
    }
}

// A slice of an array has no constant length, so only its bounds say how many elements there are.
static void lower_starred(lowering *l, const ast *node, call *out) {
    if (node->kind != AST_SUBSCRIPT || node->items.count != 1 || node->items.items[0]->kind != AST_SLICE) {
        spread(l, lower_expression(l, node), out);
        return;
    }
    const value *whole = lower_expression(l, node->left);
    if (value_is_array(whole) && whole->type->ndim == 1) {
        spread_array_slice(l, whole, node->items.items[0], out);
    } else {
        span previous = lower_enter(l, node->where);
        place part = place_subscript(l, place_of(whole), &node->items);
        lower_leave(l, previous);
        spread(l, place_read(l, &part), out);
    }
}

static void spread_fields(lowering *l, const value *v, call *out) {
    if (!value_has_kind(v, WEFT_TYPE_STRUCT) || value_is_array(v))
        lower_fail(l, WEFT_TYPE_ERROR, "expected a struct after **, but found %s", value_describe(l, v));
    ir_node **next = v->parts;
    for (int i = 0; i < v->type->field_count; i++) {
        const weft_field *field = &v->type->fields[i];
        PUSH(l->arena, out->arguments,
             ((argument){field->name, value_rebuild(l, value_new(l, field->type), &next)}));
    }
}

void lower_arguments(lowering *l, const ast_list *items, call *out) {
    FOR_EACH(item, *items) {
        if ((*item)->kind == AST_STARRED) {
            if ((*item)->text)
                spread_fields(l, lower_expression(l, (*item)->left), out);
            else
                lower_starred(l, (*item)->left, out);
            continue;
        }
        bool has_keyword = (*item)->kind == AST_KEYWORD;
        const ast *written = has_keyword ? (*item)->left : *item;
        place *p = NEW(l->arena, place);
        *p = lower_place(l, written);
        span previous = lower_enter(l, written->where);
        const value *v = place_read(l, p);
        lower_leave(l, previous);
        PUSH(l->arena, out->arguments, ((argument){has_keyword ? (*item)->text : NULL, v, written, p}));
    }
}

static const value *lower_call_expression(lowering *l, const ast *node) {
    call c = {0};
    const value *callee = lower_callee(l, node->left, &c);
    if (value_is_builtin(callee, "static") && node->items.count == 1) {
        return lower_static(l, node);
    }
    lower_arguments(l, &node->items, &c);
    return lower_call(l, callee, &c);
}

static const value *lower_tuple(lowering *l, const ast *node) {
    call items = {0};
    lower_arguments(l, &node->items, &items);
    value *tuple = value_tuple(l, items.arguments.count);
    for (int i = 0; i < tuple->count; i++) tuple->items[i] = items.arguments.items[i].value;
    return tuple;
}

static const value *lower_operator(lowering *l, const ast *node) {
    const value *x = lower_expression(l, node->left);
    if (!node->right && value_is_literal(x) && same_text(node->text, "neg")) {
        weft_value negated = {.kind = x->known.kind,
                              .integer = (int64_t)(0 - (uint64_t)x->known.integer),
                              .real = -x->known.real};
        return value_from_host(l, negated);
    }
    return call_operator(l, node->text, x, node->right ? lower_expression(l, node->right) : NULL);
}

// The type in which C would compare two scalars.
static weft_scalar common_scalar(weft_scalar a, weft_scalar b) {
    if (a != b && scalar_is_half(a) && scalar_is_half(b)) return WEFT_FLOAT32;
    return a == b ? a : (weft_scalar)max_i64(WEFT_INT32, max_i64(a, b));
}

// The operation that a symbol stands for. For `>` and `>=`, the operands must be swapped.
static ir_op comparison_of(const char *symbol) {
    if (same_text(symbol, "==")) return IR_EQ;
    if (same_text(symbol, "!=")) return IR_NE;
    return symbol[1] == '=' ? IR_LE : IR_LT;
}

static ir_node *compare(lowering *l, const char *symbol, const value *x, const value *y) {
    bool is_equality = *symbol == '=' || *symbol == '!';
    if (is_equality && value_is(x, WEFT_VALUE_TYPE) && value_is(y, WEFT_VALUE_TYPE)) {
        return ir_bool(l->b, (x->known.type == y->known.type) == (*symbol == '='));
    }
    if (is_equality && value_is(x, WEFT_VALUE_STRING) && value_is(y, WEFT_VALUE_STRING))
        return ir_bool(l->b, same_text(x->known.text, y->known.text) == (*symbol == '='));
    bool scalars = value_has_kind(x, WEFT_TYPE_SCALAR) && value_has_kind(y, WEFT_TYPE_SCALAR);
    if (!scalars && !(is_equality && value_is_numeric(x) && x->type == y->type)) {
        lower_fail(l, WEFT_TYPE_ERROR, "expected %s on both sides of '%s', but found %s and %s",
                   is_equality ? "numbers, or values of one type," : "numbers", symbol, value_describe(l, x),
                   value_describe(l, y));
    }
    weft_scalar type = common_scalar(x->type->scalar, y->type->scalar);
    if (type == WEFT_BOOL && !is_equality) type = WEFT_INT32;
    ir_op op = comparison_of(symbol);
    ir_node *result = ir_bool(l->b, op != IR_NE);
    for (int i = 0; i < x->count; i++) {
        ir_node *left = ir_cast(l->b, type, x->parts[i]), *right = ir_cast(l->b, type, y->parts[i]);
        ir_node *holds = *symbol == '>' ? ir_binary(l->b, op, right, left) : ir_binary(l->b, op, left, right);
        result = ir_binary(l->b, op == IR_NE ? IR_OR : IR_AND, result, holds);
    }
    return result;
}

// A link is evaluated only if those before it hold.
static ir_node *lower_links(lowering *l, const ast *node, int link, const value *left) {
    const ast *comparison = node->items.items[link];
    const value *right = lower_expression(l, comparison->right);
    ir_node *holds = compare(l, comparison->text, left, right);
    if (link + 1 == node->items.count || ir_is_int(holds, 0)) return holds;
    branch rest = branch_begin(l, holds);
    return branch_end_when(l, &rest, lower_links(l, node, link + 1, right));
}

static const value *lower_logic(lowering *l, const ast *node) {
    const value *left = lower_expression(l, node->left);
    bool is_or = node->kind == AST_OR, known;
    if (condition_is_static(l, left, &known)) {
        const value *decider = known == is_or ? left : lower_expression(l, node->right);
        if (!condition_is_static(l, decider, &known)) return value_scalar(l, value_truth(l, decider));
        return value_from_host(l, (weft_value){.kind = WEFT_VALUE_BOOL, .integer = known});
    }
    ir_node *first = value_truth(l, left);
    ir_node *undecided = is_or ? ir_unary(l->b, IR_NOT, first) : first;
    if (ir_is_int(undecided, 0)) return value_scalar(l, first);
    branch rest = branch_begin(l, undecided);
    ir_node *second = branch_end_when(l, &rest, value_truth(l, lower_expression(l, node->right)));
    return value_scalar(l, is_or ? ir_binary(l->b, IR_OR, first, second) : second);
}

// The side of a conditional expression that a constant picks. A literal still takes the other side's type.
static const value *lower_picked(lowering *l, const ast *picked, const ast *other) {
    const value *v = lower_expression(l, picked);
    const weft_type *type = value_is_literal(v) ? ruled_out_type(l, other) : NULL;
    if (type && type->kind == WEFT_TYPE_SCALAR) v = value_adopt(l, v, type->scalar);
    return value_as_variable(l, v);
}

static const value *lower_conditional(lowering *l, const ast *node) {
    const value *condition = lower_expression(l, node->extra), *arms[2];
    bool known;
    if (condition_is_static(l, condition, &known))
        return lower_expression(l, known ? node->left : node->right);
    ir_node *truth = value_truth(l, condition);
    if (ir_is_int(truth, 1)) return lower_picked(l, node->left, node->right);
    if (ir_is_int(truth, 0)) return lower_picked(l, node->right, node->left);
    branch br = branch_begin(l, truth);
    arms[0] = lower_expression(l, node->left);
    branch_else(l, &br);
    arms[1] = lower_expression(l, node->right);
    for (int i = 0; i < 2; i++) {
        if (value_has_kind(arms[!i], WEFT_TYPE_SCALAR))
            arms[i] = value_adopt(l, arms[i], arms[!i]->type->scalar);
    }
    if (holds_tiles(arms[0])) merge_tiles(l, (ir_block *[]){br.then_block, l->b->block}, arms);
    if (!value_same_form(arms[0], arms[1])) {
        lower_fail(l, WEFT_TYPE_ERROR, "expected one type on both sides of `else`, but found %s and %s",
                   value_describe(l, arms[0]), value_describe(l, arms[1]));
    }
    value_flatten(l, arms[0], &br.then_block->yields);
    value_flatten(l, arms[1], &l->b->block->yields);
    ir_node **results = branch_end(l, &br);
    return value_rebuild(l, arms[0], &results);
}

static const value *lower_node(lowering *l, const ast *node) {
    switch (node->kind) {
    case AST_NAME: return lower_name(l, node->text);
    case AST_LITERAL: return value_from_host(l, *node->literal);
    case AST_ATTRIBUTE:
    case AST_SUBSCRIPT: return lower_read(l, node);
    case AST_CALL: return lower_call_expression(l, node);
    case AST_TUPLE: return lower_tuple(l, node);
    case AST_OPERATOR: return lower_operator(l, node);
    case AST_COMPARISON: return value_scalar(l, lower_links(l, node, 0, lower_expression(l, node->left)));
    case AST_AND:
    case AST_OR: return lower_logic(l, node);
    case AST_CONDITIONAL: return lower_conditional(l, node);
    case AST_UNSUPPORTED: lower_fail(l, WEFT_COMPILE_ERROR, "kernel code cannot have %s", node->text);
    default: lower_fail(l, WEFT_SYNTAX_ERROR, "expected an expression");
    }
}

const value *lower_expression(lowering *l, const ast *node) {
    span previous = lower_enter(l, node->where);
    const value *v = lower_node(l, node);
    lower_leave(l, previous);
    return v;
}
