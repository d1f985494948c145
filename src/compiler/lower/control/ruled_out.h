// Code that never runs, and attempts to lower code that may have errors.
#ifndef WEFT_COMPILER_LOWER_CONTROL_RULED_OUT_H
#define WEFT_COMPILER_LOWER_CONTROL_RULED_OUT_H

#include "compiler/lower/lowering.h"

// Calls `lower`, and is false if that throws an error in the source. The blocks that it has left open are
// then dropped. Its changes to variables stay, for the caller to undo.
bool lower_attempt(lowering *l, void (*lower)(lowering *l, void *context), void *context);
// Fills in the `mentions` of the variables.
void count_mentions(lowering *l, const ast_list *body);
// Stands for statements that never run. A variable that they are the first to assign gets its type.
void rule_out_statements(lowering *l, const ast_list *statements);
// The type of an expression that is never evaluated; NULL if it has none, or has an error.
const weft_type *ruled_out_type(lowering *l, const ast *node);

#endif
