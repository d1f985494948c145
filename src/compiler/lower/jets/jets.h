// What the rest of lowering needs of jets. They are structs, but for what is here.
#ifndef WEFT_COMPILER_LOWER_JETS_JETS_H
#define WEFT_COMPILER_LOWER_JETS_JETS_H

#include "compiler/jets.h"
#include "compiler/lower/values.h"

static inline bool value_is_jet(const value *v) { return v->kind == VALUE_DATA && type_is_jet(v->type); }

// ---- parts.c

// Where a field of a jet has the leaves for one component of its value.
ir_node **jet_leaves(const value *jet, int field, int component);
// The value of a jet, and anything else as it is.
const value *without_derivatives(const lowering *l, const value *v);
// A jet of `type` with the value `v`, whose derivatives are zero.
value *constant_jet(const lowering *l, const weft_type *type, const value *v);
// The same if `v` fits as the value; anything else as it is.
const value *value_as_jet(const lowering *l, const value *v, const weft_type *type);

// ---- calls.c

bool takes_jets(const call *c);
// Calls what takes plain values with the values of jets, and gives jets for the floats that it returns.
const value *call_on_jets(lowering *l, const value *callee, const call *c);
// The same for the builtin `c->name`. NULL if there are no jets, or it takes them as the structs that they
// are.
const value *call_builtin_on_jets(lowering *l, const call *c);

// ---- spaces.c

// A call of a function that is a member of a space.
const value *call_jet_function(lowering *l, const weft_value *callee, call *c);
// A call of the type of a jet, with arguments for the type of its value. NULL if they are its fields instead.
const value *construct_jet(lowering *l, const weft_type *type, call *c);

#endif
