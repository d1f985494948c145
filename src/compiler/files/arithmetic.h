// Python's arithmetic on the numbers of a kernel file. Integers reach from -2^63 to 2^64 - 1.
//
// A result is WEFT_VALUE_UNDEFINED where Python would raise an error, or give a number that does not fit.
#ifndef WEFT_COMPILER_FILES_ARITHMETIC_H
#define WEFT_COMPILER_FILES_ARITHMETIC_H

#include "weft/host.h"

static inline bool is_number(const weft_value *v) {
    return v->kind >= WEFT_VALUE_BOOL && v->kind <= WEFT_VALUE_FLOAT;
}
static inline weft_value real_value(double real) {
    return (weft_value){.kind = WEFT_VALUE_FLOAT, .real = real};
}
static inline weft_value int_value(int64_t integer) {
    return (weft_value){.kind = WEFT_VALUE_INT, .integer = integer};
}
static inline weft_value bool_value(bool truth) {
    return (weft_value){.kind = WEFT_VALUE_BOOL, .integer = truth};
}

// These take numbers.
double python_float(const weft_value *v);
weft_value python_int(const weft_value *x);
// `name` is the builtin that the operator stands for. A unary one ignores `y`, and a divisor is not zero.
weft_value python_operator(const char *name, const weft_value *x, const weft_value *y);
bool python_compares(const char *symbol, const weft_value *x, const weft_value *y);

// Whose function the name of a builtin stands for at a file's top level. Its value has this as `integer`.
typedef enum function_origin { OF_WEFT, OF_PYTHON, OF_MATH, OF_NUMPY } function_origin;

// False unless the arguments are numbers, and the function does not compute what Weft's of that name does.
bool python_function(function_origin origin, const char *name, const weft_binding *arguments, int count,
                     weft_value *out);

#endif
