// Calls, and the instances of functions that they make.
#ifndef WEFT_COMPILER_LOWER_CALLS_CALLS_H
#define WEFT_COMPILER_LOWER_CALLS_CALLS_H

#include "compiler/lower/lowering.h"

struct argument {
    const char *keyword; // NULL for a positional one
    const value *value;
    const ast *written; // optional
    const place *place; // what `written` names
};

struct call {
    const char *name;
    LIST(argument) arguments;
};

// A function, lowered for the forms of its arguments.
struct instance {
    instance *next;
    const weft_function *function;
    const weft_function *within; // the innermost function whose rule it was lowered for
    const value **arguments;     // their forms
    ir_function *code;           // NULL while it is being lowered
    const value *result;         // its form
    bool has_block_work, is_collective;
    ir_function *rules[WEFT_RULE_COUNT];
};

// Starts on the IR function for `f`, or for generated code if that is NULL.
lowering lowering_inside(const lowering *l, const weft_function *f);
const value *lower_call(lowering *l, const value *callee, call *c);
const value *call_builtin(lowering *l, call *c);
// A function of the library, for one argument. NULL if no overload takes it.
const value *call_library(lowering *l, const char *name, const value *x);
// An operator: the user's overload of that name if one fits, else the builtin. `y` is NULL for a
// unary one, which cannot be overloaded for numbers.
const value *call_operator(lowering *l, const char *name, const value *x, const value *y);
// The same with the user's overloads alone. NULL if none fits.
const value *call_own_operator(lowering *l, const char *name, const value *x, const value *y);
// Takes the argument of that keyword out of the call. NULL if there is none, or it is None.
const value *call_take(call *c, const char *keyword);
// Orders the arguments as the comma-separated `names`; a missing one is NULL. False if they do not fit.
bool call_bind(const call *c, const char *names, const value **out);

// "(float32, axis=vec3f)"
const char *call_describe(const lowering *l, const call *c);

#endif
