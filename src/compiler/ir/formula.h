// The formulas of ops.def, as trees.
//
// They are written as in C, with `+ - * /`, comparisons, `&&` and `||`. Any other operation is a call of its
// name.
#ifndef WEFT_COMPILER_IR_FORMULA_H
#define WEFT_COMPILER_IR_FORMULA_H

#include "compiler/ir/builder.h"

typedef enum formula_kind {
    FORMULA_NUMBER,
    FORMULA_OPERAND,
    FORMULA_SEED,
    FORMULA_RESULT,
    FORMULA_OPERATION
} formula_kind;

typedef struct formula {
    formula_kind kind;
    double number;
    int position; // of an operand
    ir_op op;
    const struct formula *terms[3];
} formula;

// These give NULL where the table has none. A formula lives as long as the process.
const formula *formula_of_value(ir_op op);
const formula *formula_of_derivative(ir_op op, int position);

bool formula_uses_operand(const formula *f, int position);
bool formula_uses_result(const formula *f);

// What the letters stand for.
typedef struct formula_inputs {
    weft_scalar type; // of the numbers
    ir_node *const *operands;
    ir_node *seed, *result;
} formula_inputs;

ir_node *formula_build(ir_builder *b, const formula *f, const formula_inputs *inputs);
// Evaluates the formula of a value, all of whose operands and numbers have the `type`.
uint64_t formula_evaluate(const formula *f, weft_scalar type, const uint64_t *operands);

#endif
