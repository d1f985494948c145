// Rules: the adjoints, tangents and replays that are written by hand for a function. Also `wp.grad`.
#ifndef WEFT_COMPILER_LOWER_CALLS_RULES_H
#define WEFT_COMPILER_LOWER_CALLS_RULES_H

#include "compiler/lower/lowering.h"

// Lowers the hand-written rules of a new instance.
void lower_rules(lowering *l, instance *made);
// The flags for the writes of a function that has these rules.
unsigned write_flags_for(ir_function *const *rules);
// Puts a function's result under its rules. `arguments` are the operands of the call.
const value *attach_rules(const lowering *l, ir_function *const *rules, const ir_list *arguments,
                          const value *result);
// What `wp.adjoint[x]` starts as: zeros, and the gradients of arrays.
const value *initial_adjoint(const lowering *l, const value *x);
// A call of `wp.grad(f)`.
const value *call_gradient(lowering *l, const value *callee, const call *c);
// `_affine_coefficients(f, x, ...)`: a vector with the slopes of `f` by the vector `x`, and then its value at
// zero. Only the type of `x` counts. NULL if the arguments do not fit.
const value *lower_affine_coefficients(lowering *l, call *c);

#endif
