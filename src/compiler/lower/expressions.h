// Expressions, other than those that name a place.
#ifndef WEFT_COMPILER_LOWER_EXPRESSIONS_H
#define WEFT_COMPILER_LOWER_EXPRESSIONS_H

#include "compiler/lower/lowering.h"

const value *lower_expression(lowering *l, const ast *node);
// Whether a condition is decided by the source, so that the other branch need not compile.
bool condition_is_static(const lowering *l, const value *condition, bool *out);
// Lowers the expressions of a list, with `*x` spread.
void lower_arguments(lowering *l, const ast_list *items, call *out);

#endif
