// Variables, the other things that a name can mean, and the journal of assignments.
#ifndef WEFT_COMPILER_LOWER_VARIABLES_VARIABLES_H
#define WEFT_COMPILER_LOWER_VARIABLES_VARIABLES_H

#include "compiler/lower/lowering.h"

typedef struct variable_notes {
    bool needs_address;                  // it lives on the stack
    bool is_indexed;                     // by something other than a literal
    int assignments;                     // statements and parameters that give it a value
    bool is_given_literal;               // by one of those, as in `x = 0`
    int mentions;                        // of its name in the body
    bool is_loop_variable;               // of a `for` so far, so its type may have changed
    bool knows_life, is_local_to_blocks; // see variable_is_local_to_blocks
    const value *reference;              // where it lives, if that is in memory
    const value *local_array;            // the one that it owns
} variable_notes;

// Variables that say how control is leaving; they come before the user's.
enum { FLOW_SKIP, FLOW_STOP, FLOW_RETURNED, FLOW_RESULT, FLOW_VARIABLE_COUNT };

// ---- names.c

enum { NO_VARIABLE = -1 };
// What a loop's variable holds where paths meet that give it different types. It can be assigned, but not
// read.
extern const value mixed_types;
int variable_number(const lowering *l, const char *name);
int variable_declare(lowering *l, const char *name);
// The variable that holds the adjoint of a parameter.
const char *adjoint_name(const lowering *l, const char *parameter);
// The variable's value, or NULL if it has none yet.
const value *variable_read(const lowering *l, int number);
// What ast_is_local_to_blocks says of the variable. A parameter never is.
bool variable_is_local_to_blocks(lowering *l, int number);
const value *lower_name(lowering *l, const char *name);
// The user's own function called `name`, or NULL.
const value *lower_find_function(lowering *l, const char *name);
// The items of a tuple of the host's; NULL if it is something else.
const value *lower_host_tuple(lowering *l, const value *object);
// What the host alone says of an attribute; NULL if there is none.
const value *lower_host_attribute(lowering *l, const value *base, const char *name);
// An attribute of a type or of something of the host's.
const value *lower_meta_attribute(lowering *l, const value *base, const char *name);
const value *lower_static(lowering *l, const ast *node);

// ---- journal.c

// Rebinds a variable, with no check.
void variable_set(lowering *l, int number, const value *v);
// One change for each variable that has been set since the journal had the length `mark`, in their order.
change_list changes_since(const lowering *l, int mark);
void undo_changes(lowering *l, int mark);

#endif
