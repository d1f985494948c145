// Algebraic simplification. No float sum is reordered, and every step keeps the exact result, except
// that third and fourth powers may be 3 ULP off, and where a node `drops_zeros`.
#include "compiler/ir/formula.h"

#include <math.h>

static bool is_real(const ir_node *n, double value) {
    return ir_is_const(n) && scalar_is_float(n->type) && n->bits == scalar_from_real(n->type, value);
}

static bool adds_constant(const ir_node *n) { return n->op == IR_ADD && ir_is_const(n->args[1]); }

// Constants move outward, so that indices that differ by a constant share their other part.
static ir_node *fold_integer(ir_builder *b, const ir_node *n) {
    ir_node *x = n->args[0], *y = n->args[n->arg_count - 1];
    switch (n->op) {
    case IR_ADD:
        if (ir_is_int(y, 0)) return x;
        if (adds_constant(x) && ir_is_const(y))
            return ir_binary(b, IR_ADD, x->args[0], ir_binary(b, IR_ADD, x->args[1], y));
        if (adds_constant(x)) return ir_binary(b, IR_ADD, ir_binary(b, IR_ADD, x->args[0], y), x->args[1]);
        if (adds_constant(y)) return ir_binary(b, IR_ADD, ir_binary(b, IR_ADD, x, y->args[0]), y->args[1]);
        return NULL;
    case IR_SUB:
        if (x == y) return ir_int(b, n->type, 0);
        return ir_is_const(y) ? ir_binary(b, IR_ADD, x, ir_unary(b, IR_NEG, y)) : NULL;
    case IR_MUL:
        if (ir_is_int(y, 0) || ir_is_int(y, 1)) return y->bits ? x : y;
        if (!adds_constant(x) || !ir_is_const(y)) return NULL;
        return ir_binary(b, IR_ADD, ir_binary(b, IR_MUL, x->args[0], y), ir_binary(b, IR_MUL, x->args[1], y));
    case IR_EQ: return x == y && !scalar_is_float(x->type) ? ir_bool(b, true) : NULL;
    case IR_NE: return x->type == WEFT_BOOL && ir_is_int(y, 0) ? x : NULL;
    case IR_DIV: return ir_is_int(y, 1) ? x : NULL;
    case IR_AND:
    case IR_OR:
        if (x == y) return x;
        if (!ir_is_const(y) || (y->bits && n->type != WEFT_BOOL)) return NULL;
        return (y->bits != 0) == (n->op == IR_AND) ? x : y;
    case IR_NOT:
    case IR_NEG: return x->op == n->op ? x->args[0] : NULL;
    default: return NULL;
    }
}

static ir_node *fold_real(ir_builder *b, const ir_node *n) {
    ir_node *x = n->args[0], *y = n->args[n->arg_count - 1];
    int exponent;
    switch (n->op) {
    case IR_ADD: return is_real(y, -0.0) ? x : NULL;
    case IR_SUB: return is_real(y, 0.0) ? x : NULL;
    case IR_MUL: return is_real(y, 1.0) ? x : NULL;
    case IR_NEG: return x->op == IR_NEG ? x->args[0] : NULL;
    case IR_POW: {
        if (n->keeps_rounding) return NULL; // its rounding is settled
        if (!is_real(y, 2.0) && !is_real(y, 3.0) && !is_real(y, 4.0)) return NULL;
        ir_node *square = ir_binary(b, IR_MUL, x, x);
        return is_real(y, 2.0) ? square : ir_binary(b, IR_MUL, square, is_real(y, 3.0) ? x : square);
    }
    case IR_DIV: // by a power of two
        if (!ir_is_const(y) || frexp(ir_real_value(y), &exponent) != 0.5 || abs(exponent) > 100) return NULL;
        return ir_binary(b, IR_MUL, x, ir_real(b, n->type, ldexp(1.0, 1 - exponent)));
    default: return NULL;
    }
}

// Most derivatives of a jet are zero, which may show only once calls are inlined. Their sign does not matter.
static ir_node *drop_zeros(ir_builder *b, const ir_node *n) {
    ir_node *x = n->args[0], *y = n->args[n->arg_count - 1];
    bool x_is_zero = is_real(x, 0.0) || is_real(x, -0.0), y_is_zero = is_real(y, 0.0) || is_real(y, -0.0);
    switch (n->op) {
    case IR_ADD:
    case IR_SUB:
        if (y_is_zero || !x_is_zero) return y_is_zero ? x : NULL;
        return n->op == IR_ADD ? y : ir_make(b, &(ir_node){IR_NEG, n->type, .drops_zeros = 1}, &y);
    case IR_MUL:
    case IR_GUARD: return x_is_zero || y_is_zero ? ir_real(b, n->type, 0) : NULL;
    case IR_DERIVED_AS: return x_is_zero || x == y ? x : NULL;
    default: return x_is_zero ? ir_real(b, n->type, 0) : NULL;
    }
}

static ir_node *fold_select(ir_builder *b, const ir_node *n) {
    ir_node *condition = n->args[0], *x = n->args[1], *y = n->args[2];
    if (ir_is_const(condition) || x == y) return ir_is_int(condition, 0) ? y : x;
    if (condition->op == IR_NOT) return ir_select(b, condition->args[0], y, x);
    if (n->type != WEFT_BOOL) return NULL;
    if (ir_is_const(x))
        return x->bits ? ir_binary(b, IR_OR, condition, y)
                       : ir_binary(b, IR_AND, ir_unary(b, IR_NOT, condition), y);
    if (ir_is_const(y))
        return y->bits ? ir_binary(b, IR_OR, ir_unary(b, IR_NOT, condition), x)
                       : ir_binary(b, IR_AND, condition, x);
    return NULL;
}

static ir_node *fold_cast(ir_builder *b, const ir_node *n) {
    ir_node *x = n->args[0];
    if (x->type == n->type) return x;
    if (n->type == WEFT_BOOL) return ir_binary(b, IR_NE, x, ir_int(b, x->type, 0));
    if (x->type == WEFT_BOOL) return ir_select(b, x, ir_int(b, n->type, 1), ir_int(b, n->type, 0));
    bool narrows =
        scalar_is_int(n->type) && scalar_is_int(x->type) && scalar_bytes(n->type) <= scalar_bytes(x->type);
    return narrows && x->op == IR_CAST && scalar_is_int(x->args[0]->type) ? ir_cast(b, n->type, x->args[0])
                                                                          : NULL;
}

// An operation that is defined as a choice between its operands is one of them, once constants decide which.
static ir_node *fold_definition(const ir_node *n, const uint64_t *operands) {
    const formula *value = formula_of_value(n->op);
    if (value->kind != FORMULA_OPERATION || value->op != IR_SELECT) return NULL;
    const formula *condition = value->terms[0];
    for (int i = 0; i < n->arg_count; i++) {
        if (formula_uses_operand(condition, i) && !ir_is_const(n->args[i])) return NULL;
    }
    const formula *chosen = value->terms[formula_evaluate(condition, n->type, operands) ? 1 : 2];
    return chosen->kind == FORMULA_OPERAND ? n->args[chosen->position] : NULL;
}

ir_node *ir_fold(ir_builder *b, ir_node *n) {
    if (n->op == IR_INDEX || n->op == IR_OBJECT || n->op == IR_FIELD || n->op == IR_PREFETCH) return NULL;
    if (n->op == IR_GRADIENT_OF) {
        int memory = ir_address_memory(n->args[0]);
        if (memory == UNKNOWN_MEMORY || is_gradient_memory(memory)) return NULL;
        return ir_rebase(b, n->args[0], gradient_memory(slot_of_memory(memory)));
    }
    if (ir_may_drop_zeros(n) && n->drops_zeros) {
        ir_node *simpler = drop_zeros(b, n);
        if (simpler) return simpler;
    }
    // A constant tag leaves passes/factors.c nothing to go by, though a jet of that matrix has derivatives.
    if (n->op == IR_IS_PERTURBED && n->jet_order && ir_is_const(n->args[0])) return ir_real(b, n->type, 1);
    uint64_t operands[3] = {0};
    bool all_constant = ir_class_of(n) != CLASS_MATH;
    for (int i = 0; i < n->arg_count; i++) {
        all_constant &= ir_is_const(n->args[i]);
        operands[i] = n->args[i]->bits;
    }
    if (all_constant) {
        return ir_const(b, n->type, ir_evaluate(n->op, n->type, n->args[n->arg_count - 1]->type, operands));
    }

    // A constant goes second. Two other operands stay as written: which product is fused depends on it.
    if (ir_ops[n->op].commutes && ir_is_const(n->args[0]) && !ir_is_const(n->args[1])) {
        ir_node *constant = n->args[0];
        n->args[0] = n->args[1];
        n->args[1] = constant;
    }
    if (ir_ops[n->op].value) return fold_definition(n, operands);
    if (n->op == IR_SELECT) return fold_select(b, n);
    if (n->op == IR_CAST) return fold_cast(b, n);
    if (n->op == IR_BITCAST) return n->type == n->args[0]->type ? n->args[0] : NULL;
    return scalar_is_float(n->type) ? fold_real(b, n) : fold_integer(b, n);
}
