#include "compiler/files/arithmetic.h"

#include "base/base.h"

#include <math.h>

typedef __int128 wide;

static const weft_value NO_RESULT = {WEFT_VALUE_UNDEFINED};

static bool is_real(const weft_value *v) { return v->kind == WEFT_VALUE_FLOAT; }

static wide integer_of(const weft_value *v) {
    return v->real >= 0x1p63 ? (wide)(uint64_t)v->integer : v->integer;
}

double python_float(const weft_value *v) { return is_real(v) ? v->real : (double)integer_of(v); }

static weft_value wide_value(wide x) {
    if (x < INT64_MIN || x > UINT64_MAX) return NO_RESULT;
    return (weft_value){.kind = WEFT_VALUE_INT, .integer = (int64_t)x, .real = (double)x};
}

// An integer stays as it is.
static weft_value rounded(const weft_value *x, double (*rounding)(double)) {
    if (!is_real(x)) return wide_value(integer_of(x));
    return fabs(x->real) <= 0x1p64 ? wide_value((wide)rounding(x->real)) : NO_RESULT;
}

weft_value python_int(const weft_value *x) { return rounded(x, trunc); }

// ---- Operators

// False if the product is far past 64 bits.
static bool multiply(wide x, wide y, wide *out) {
    if (fabs((double)x * (double)y) > 0x1p100) return false;
    *out = x * y;
    return true;
}

static bool raise_to(wide x, wide y, wide *out) {
    if (x >= -1 && x <= 1 && y > 2) y = 2 - y % 2;
    for (*out = 1; y > 0; y--) {
        if (!multiply(*out, x, out)) return false;
    }
    return true;
}

// Applies an operator that cannot fail.
static wide apply_total(const char *name, wide x, wide y) {
    if (same_text(name, "add")) return x + y;
    if (same_text(name, "sub")) return x - y;
    if (same_text(name, "neg")) return -x;
    if (same_text(name, "bit_and")) return x & y;
    if (same_text(name, "bit_or")) return x | y;
    if (same_text(name, "bit_xor")) return x ^ y;
    if (same_text(name, "invert")) return ~x;
    if (same_text(name, "rshift")) return x >> (y < 65 ? y : 65);
    return x;
}

static bool integer_operator(const char *name, wide x, wide y, wide *out) {
    if (same_text(name, "mul")) return multiply(x, y, out);
    if (same_text(name, "pow")) return raise_to(x, y, out);
    if (same_text(name, "lshift")) return y >= 0 && multiply(x, (wide)1 << (y < 65 ? y : 65), out);
    if (same_text(name, "rshift") && y < 0) return false;
    if (same_text(name, "floordiv") || same_text(name, "mod")) {
        wide quotient = x / y - (x % y && (x < 0) != (y < 0));
        *out = *name == 'f' ? quotient : x - quotient * y;
        return true;
    }
    *out = apply_total(name, x, y);
    return true;
}

static weft_value real_operator(const char *name, double a, double b) {
    if (same_text(name, "add") || same_text(name, "sub")) return real_value(*name == 'a' ? a + b : a - b);
    if (same_text(name, "neg") || same_text(name, "pos")) return real_value(*name == 'n' ? -a : a);
    if (same_text(name, "mul") || same_text(name, "div")) return real_value(*name == 'm' ? a * b : a / b);
    if (same_text(name, "pow")) {
        double power = pow(a, b);
        return isfinite(power) || !isfinite(a) || !isfinite(b) ? real_value(power) : NO_RESULT;
    }
    if (!same_text(name, "mod") && !same_text(name, "floordiv")) return NO_RESULT;
    double rest = fmod(a, b);
    if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
    return real_value(*name == 'm' ? rest : round((a - rest) / b));
}

weft_value python_operator(const char *name, const weft_value *x, const weft_value *y) {
    double a = python_float(x), b = python_float(y);
    if (same_text(name, "unot")) return bool_value(a == 0);
    if (is_real(x) || is_real(y) || same_text(name, "div") || (same_text(name, "pow") && b < 0))
        return real_operator(name, a, b);
    wide result;
    return integer_operator(name, integer_of(x), integer_of(y), &result) ? wide_value(result) : NO_RESULT;
}

// A long double holds both kinds of number exactly.
static long double exactly(const weft_value *v) { return is_real(v) ? v->real : (long double)integer_of(v); }

bool python_compares(const char *symbol, const weft_value *x, const weft_value *y) {
    long double a = exactly(x), b = exactly(y);
    if (*symbol == '!') return a != b;
    return (symbol[1] && a == b) || (*symbol == '<' && a < b) || (*symbol == '>' && a > b);
}

// ---- Functions

static weft_value extreme(const char *symbol, const weft_binding *arguments, int count) {
    const weft_value *best = &arguments[0].value;
    for (int i = 1; i < count; i++) {
        if (python_compares(symbol, &arguments[i].value, best)) best = &arguments[i].value;
    }
    return *best;
}

bool python_function(function_origin origin, const char *name, const weft_binding *arguments, int count,
                     weft_value *out) {
    for (int i = 0; i < count; i++) {
        if (arguments[i].name || !is_number(&arguments[i].value)) return false;
    }
    if (!count) return false;
    const weft_value *x = &arguments[0].value;
    bool is_bare = origin == OF_PYTHON, is_unary_math = origin == OF_MATH && count == 1;
    if (is_bare && count > 1 && (same_text(name, "min") || same_text(name, "max")))
        *out = extreme(same_text(name, "min") ? "<" : ">", arguments, count);
    else if (is_bare && count == 2 && same_text(name, "pow"))
        *out = python_operator(name, x, &arguments[1].value);
    else if (is_bare && count == 1 && same_text(name, "abs"))
        *out = python_operator(signbit(python_float(x)) ? "neg" : "pos", x, x);
    else if (is_bare && count == 1 && same_text(name, "round"))
        *out = rounded(x, rint);
    else if (origin == OF_NUMPY && count == 1 && same_text(name, "round"))
        *out = is_real(x) ? real_value(rint(x->real)) : *x;
    else if (is_unary_math && same_text(name, "floor"))
        *out = rounded(x, floor);
    else if (is_unary_math && same_text(name, "ceil"))
        *out = rounded(x, ceil);
    else if (is_unary_math && same_text(name, "trunc"))
        *out = rounded(x, trunc);
    else
        return false;
    return true;
}
