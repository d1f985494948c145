// Each derivative of ops.def against central differences of its operation.
#include "compiler/ir/formula.h"
#include "ir_text.h"

#include <math.h>

static double evaluate(ir_op op, const double *operands) {
    uint64_t bits[3];
    for (int i = 0; i < 3; i++) bits[i] = scalar_from_real(WEFT_FLOAT64, operands[i]);
    return scalar_to_real(WEFT_FLOAT64, ir_evaluate(op, WEFT_FLOAT64, WEFT_FLOAT64, bits));
}

static double central_difference(ir_op op, const double *operands, int position) {
    const double step = 1e-6;
    double above[3], below[3];
    for (int i = 0; i < 3; i++) {
        above[i] = operands[i] + (i == position ? step : 0);
        below[i] = operands[i] - (i == position ? step : 0);
    }
    return (evaluate(op, above) - evaluate(op, below)) / (2 * step);
}

// Builds the formula as a function of the operands, and runs that.
static double by_formula(arena *a, ir_op op, const double *operands, int position, double seed) {
    ir_builder *b = ir_begin_function(ir_program_like(a, &(ir_program){.signature = NEW(a, ir_signature)}));
    ir_node *params[4] = {0};
    uint64_t bits[3], result;
    for (int i = 0; i < 3; i++) {
        params[i] = ir_function_param(b, WEFT_FLOAT64);
        bits[i] = scalar_from_real(WEFT_FLOAT64, operands[i]);
    }
    formula_inputs inputs = {WEFT_FLOAT64, params, ir_real(b, WEFT_FLOAT64, seed), ir_apply(b, op, params)};
    ir_yield(b, b->function->body, formula_build(b, formula_of_derivative(op, position), &inputs));
    ir_interpret(a, ir_end_function(b), bits, &result);
    return scalar_to_real(WEFT_FLOAT64, result);
}

static void check(arena *a, ir_op op, const double *operands, int position) {
    const double seed = 3;
    double found = by_formula(a, op, operands, position, seed);
    double expected = seed * central_difference(op, operands, position);
    if (fabs(found - expected) <= 1e-6 * (1 + fabs(expected))) return;
    arena_throw(a, FAIL(WEFT_INTERNAL, "the derivative of %s by operand %d is %g, but differences give %g",
                        ir_ops[op].name, position, found, expected));
}

void test_formulas(void *context) {
    static const double points[][3] = {{0.7, 0.3, -1.5}, {0.2, -0.9, 0.4}};
    for (ir_op op = 0; op < IR_OP_COUNT; op++) {
        // The first kind takes other types, and the second has the derivative of another value by design.
        if (ir_ops[op].class == CLASS_MIXED || op == IR_DERIVED_AS || op == IR_RECALLED) continue;
        for (int position = 0; position < 3; position++) {
            if (!formula_of_derivative(op, position)) continue;
            for (size_t i = 0; i < COUNT_OF(points); i++) check(context, op, points[i], position);
        }
    }
}
