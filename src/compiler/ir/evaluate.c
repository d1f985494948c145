// The meaning of the pure operations, for constant folding and for calls outside kernels.
#include "compiler/ir/formula.h"

#include <math.h>

#define INLINE static inline
#include "compiler/emit/prelude_half.h"

typedef union pun {
    uint64_t bits;
    double f64;
    uint32_t low;
    float f32;
} pun;

uint64_t scalar_from_int(weft_scalar type, int64_t integer) {
    if (scalar_is_half(type)) return scalar_from_real(type, (float)integer);
    if (type == WEFT_FLOAT32) return (pun){.f32 = (float)integer}.low;
    if (type == WEFT_FLOAT64) return (pun){.f64 = (double)integer}.bits;
    if (type == WEFT_BOOL) return integer != 0;
    int unused_bits = 64 - 8 * (int)scalar_bytes(type);
    uint64_t high = (uint64_t)integer << unused_bits;
    return scalar_is_signed(type) ? (uint64_t)((int64_t)high >> unused_bits) : high >> unused_bits;
}

uint64_t scalar_from_real(weft_scalar type, double real) {
    if (type == WEFT_FLOAT16) return to_f16((float)real);
    if (type == WEFT_BFLOAT16) return to_bf16((float)real);
    if (type == WEFT_FLOAT32) return (pun){.f32 = (float)real}.low;
    if (type == WEFT_FLOAT64) return (pun){.f64 = real}.bits;
    if (type == WEFT_BOOL) return real != 0;
    if (type == WEFT_UINT64 && real >= 0x1p63 && real < 0x1p64) return (uint64_t)real;
    return scalar_from_int(type, real >= -0x1p63 && real < 0x1p63 ? (int64_t)real : 0);
}

double scalar_to_real(weft_scalar type, uint64_t bits) {
    if (type == WEFT_FLOAT16) return from_f16((f16)bits);
    if (type == WEFT_BFLOAT16) return from_bf16((bf16)bits);
    if (type == WEFT_FLOAT32) return (pun){.low = (uint32_t)bits}.f32;
    if (type == WEFT_FLOAT64) return (pun){.bits = bits}.f64;
    return type == WEFT_UINT64 ? (double)bits : (double)(int64_t)bits;
}

// Both rely on little-endian order, as CUDA does.
uint64_t scalar_read(weft_scalar type, const void *memory) {
    uint64_t bits = 0;
    memcpy(&bits, memory, scalar_bytes(type));
    return scalar_is_float(type) ? bits : scalar_from_int(type, (int64_t)bits);
}

void scalar_write(weft_scalar type, uint64_t bits, void *memory) {
    memcpy(memory, &bits, scalar_bytes(type));
}

// A double has over twice the digits of a float, so rounding twice gives the correctly rounded float.
static double evaluate_real(ir_op op, double a, double b) {
    switch (op) {
    case IR_ADD: return a + b;
    case IR_SUB: return a - b;
    case IR_MUL: return a * b;
    case IR_DIV: return a / b;
    case IR_REM: return fmod(a, b);
    case IR_NEG: return -a;
    case IR_LESSER:
    case IR_MIN: return a < b || isnan(b) ? a : b;
    case IR_GREATER:
    case IR_MAX: return a > b || isnan(b) ? a : b;
    case IR_EQ: return a == b;
    case IR_NE: return a != b;
    case IR_LT: return a < b;
    case IR_LE: return a <= b;
    case IR_ABS: return fabs(a);
    case IR_SQRT:
    case IR_ROOT: return sqrt(a);
    case IR_FLOOR: return floor(a);
    case IR_CEIL: return ceil(a);
    case IR_TRUNC: return trunc(a);
    case IR_RINT: return rint(a);
    case IR_COPYSIGN: return copysign(a, b);
    case IR_SIN: return sin(a);
    case IR_COS: return cos(a);
    case IR_TAN: return tan(a);
    case IR_ASIN: return asin(a);
    case IR_ACOS: return acos(a);
    case IR_ATAN: return atan(a);
    case IR_ATAN2: return atan2(a, b);
    case IR_SINH: return sinh(a);
    case IR_COSH: return cosh(a);
    case IR_TANH: return tanh(a);
    case IR_EXP: return exp(a);
    case IR_LOG: return log(a);
    case IR_LOG2: return log2(a);
    case IR_LOG10: return log10(a);
    case IR_POW: return pow(a, b);
    case IR_CBRT: return cbrt(a);
    case IR_ERF: return erf(a);
    case IR_ERFC: return erfc(a);
    default: return a; // a cast
    }
}

// The most negative integer over -1 would trap.
static uint64_t quotient(uint64_t a, uint64_t b, bool is_signed) {
    if (!b) return 0;
    if (!is_signed) return a / b;
    return (int64_t)b == -1 ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t remainder_of(uint64_t a, uint64_t b, bool is_signed) {
    return b ? a - quotient(a, b, is_signed) * b : 0;
}

static uint64_t evaluate_integer(ir_op op, weft_scalar type, uint64_t a, uint64_t b) {
    bool is_signed = scalar_is_signed(type);
    bool less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    uint64_t count = b & (scalar_bytes(type) == 8 ? 63 : 31);
    switch (op) {
    case IR_ADD: return a + b;
    case IR_SUB: return a - b;
    case IR_MUL: return a * b;
    case IR_DIV: return quotient(a, b, is_signed);
    case IR_REM: return remainder_of(a, b, is_signed);
    case IR_NEG: return -a;
    case IR_MIN: return less ? a : b;
    case IR_MAX: return less ? b : a;
    case IR_AND: return a & b;
    case IR_OR: return a | b;
    case IR_XOR: return a ^ b;

    case IR_NOT: return type == WEFT_BOOL ? !a : ~a;
    case IR_SHL: return a << count;
    case IR_SHR: return is_signed ? (uint64_t)((int64_t)a >> count) : a >> count;
    case IR_EQ: return a == b;
    case IR_NE: return a != b;
    case IR_LT: return less;
    case IR_LE: return less || a == b;
    default: return a; // a cast
    }
}

uint64_t ir_evaluate(ir_op op, weft_scalar type, weft_scalar operand_type, const uint64_t *operands) {
    if (ir_ops[op].value) return formula_evaluate(formula_of_value(op), type, operands);
    if (op == IR_SELECT) return operands[operands[0] ? 1 : 2];
    if (op == IR_BITCAST) return scalar_read(type, operands);
    uint64_t first = operands[0], second = ir_ops[op].operand_count > 1 ? operands[1] : 0;
    if (!scalar_is_float(operand_type)) {
        if (operand_type == WEFT_UINT64 && scalar_is_float(type)) {
            return scalar_from_real(type, type == WEFT_FLOAT32 ? (double)(float)first : (double)first);
        }
        return scalar_from_int(type, (int64_t)evaluate_integer(op, operand_type, first, second));
    }
    double a = scalar_to_real(operand_type, first), b = scalar_to_real(operand_type, second);
    if (op != IR_FMA) return scalar_from_real(type, evaluate_real(op, a, b));
    double c = scalar_to_real(type, operands[2]);
    return scalar_from_real(type, type == WEFT_FLOAT32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c));
}

void ir_run_steps(const kernel_facts *facts, uint32_t count, const char *arguments, uint64_t *values) {
    const launch_step *steps = kernel_facts_steps(facts);
    for (uint32_t i = 0; i < count; i++) {
        const launch_step *step = &steps[i];
        uint64_t operands[3] = {0};
        for (int k = 0; k < step->operand_count; k++) operands[k] = values[step->operands[k]];
        if (step->operand_count)
            values[i] = ir_evaluate(step->op, step->type, steps[step->operands[step->operand_count - 1]].type,
                                    operands);
        else
            values[i] =
                step->op == IR_ARG ? scalar_read(step->type, arguments + step->immediate) : step->immediate;
    }
}
