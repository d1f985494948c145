// Variables and arguments that need an address.
#ifndef WEFT_COMPILER_LOWER_PLACES_REFERENCES_H
#define WEFT_COMPILER_LOWER_PLACES_REFERENCES_H

#include "compiler/lower/places/places.h"

// Variables that are on the stack for the length of a call.
typedef struct spill {
    int variable;
    place memory;
} spill;
typedef LIST(spill) spill_list;

// Finds the variables whose address the function takes, and those that are given a literal.
void find_addressed_variables(lowering *l);
// Whether a variable that is first given `v` lives on the stack.
bool variable_belongs_on_stack(const lowering *l, int number, const value *v);
const value *reference_to_stack(lowering *l, const value *initial);
place place_of_reference(const value *reference);
const value *reference_to_place(const lowering *l, const place *p);
bool is_assignable(const argument *given);
// Fails unless the argument for a `wp.ref` parameter can be assigned to.
void expect_assignable(const lowering *l, const argument *given, const char *parameter);
// What a `wp.ref` parameter of `f` gets. Variables go onto `spills`.
const value *pass_by_reference(lowering *l, const weft_function *f, int position, const argument *given,
                               spill_list *spills);
void restore_spills(lowering *l, const spill_list *spills);
// These builtins give NULL if the arguments do not fit.
const value *lower_address_of(lowering *l, call *c);
const value *lower_cast(lowering *l, call *c);
ir_node *address_step(const lowering *l, ir_node *address, ir_node *index, int64_t extent,
                      size_t stride_bytes);

#endif
