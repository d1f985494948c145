// Arrays that a kernel makes.
#ifndef WEFT_COMPILER_LOWER_PLACES_LOCAL_ARRAYS_H
#define WEFT_COMPILER_LOWER_PLACES_LOCAL_ARRAYS_H

#include "compiler/lower/lowering.h"

// These builtins give NULL if the arguments do not fit.
const value *lower_zeros(lowering *l, call *c);
const value *lower_empty(lowering *l, call *c);
const value *lower_array(lowering *l, call *c);
// Copies a local array into `to`, which has its form, or into a new one if that is NULL.
const value *local_array_copy(lowering *l, const value *to, const value *from);
// A local array as a plain one that shares its elements; any other value as it is.
const value *local_array_view(const lowering *l, const value *v);
// A new one with the components of a vector.
const value *local_array_of(lowering *l, const value *vector);

#endif
