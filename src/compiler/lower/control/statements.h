// Statements and branches.
#ifndef WEFT_COMPILER_LOWER_CONTROL_STATEMENTS_H
#define WEFT_COMPILER_LOWER_CONTROL_STATEMENTS_H

#include "compiler/lower/lowering.h"

// Lowers the function's body with its parameters bound to `arguments`, and gives what it returns.
const value *lower_body(lowering *l, const value *const *arguments);
void lower_statements(lowering *l, const ast_list *statements);
void variable_assign(lowering *l, int number, const value *v);

// A two-way branch under construction. Variables that differ between the arms are merged at its end.
typedef struct branch {
    ir_node *condition;
    ir_block *then_block;
    int mark; // the length of the journal at its start
    change_list in_then;
    bool may_skip_trip;   // as it is around the branch
    int collective_count; // at its start
} branch;

branch branch_begin(lowering *l, ir_node *condition);
void branch_else(lowering *l, branch *br);
// Returns the results for what the caller itself has yielded in both arms.
ir_node **branch_end(lowering *l, branch *br);
// Ends a branch that has only its first arm, and gives `holds` from there, or else false.
ir_node *branch_end_when(lowering *l, branch *br, ir_node *holds);
// Code between these runs only if no `break`, `continue` or `return` has. False if it never can run.
bool guard_begin(lowering *l, branch *out);
void guard_end(lowering *l, branch *guard);
ir_node *flow_get(const lowering *l, int variable);
void flow_set(lowering *l, int variable, ir_node *flag);

#endif
