// Loops.
#ifndef WEFT_COMPILER_LOWER_CONTROL_LOOPS_H
#define WEFT_COMPILER_LOWER_CONTROL_LOOPS_H

#include "compiler/lower/control/statements.h"

void lower_while(lowering *l, const ast *node);
void lower_for(lowering *l, const ast *node);
// What a variable holds on a path that has not assigned it: its value from an earlier trip, else zero.
const value *unassigned_value(lowering *l, int number, const value *model);

// A runtime loop under construction.
struct loop_scope {
    loop_scope *outer;
    const ast *node;
    ir_block *body;
    name_map on_entry; // for each variable that the loop carries, its value when a trip starts
    LIST(int) carried; // those variables, in the order of the block's parameters
    branch entry_test;
    const value *cursor; // as it is before the loop, and once that has ended, after it
};

// Opens a loop that is entered if `condition` holds. It carries `*cursor`, if there is one, as its first
// parameters.
void loop_begin(lowering *l, loop_scope *loop, const ast *node, ir_node *condition, const value **cursor);
// The body of the loop `node`, once.
void lower_trip(lowering *l, const ast *node);
ir_node *unless_stopped(const lowering *l, ir_node *goes_on, ir_node *stops);
// Closes the loop. False if it must be lowered again.
bool loop_end(lowering *l, loop_scope *loop, ir_node *goes_on, const value *next_cursor);

// ---- query_loops.c

void lower_query_loop(lowering *l, const ast *node, const value *query);
// Lowers a `while` that only steps through a query with runs. False, with nothing lowered, for any other.
bool lower_while_as_runs(lowering *l, const ast *node);

#endif
