// Methods: functions that the type of a struct chooses.
#ifndef WEFT_COMPILER_LOWER_CALLS_METHODS_H
#define WEFT_COMPILER_LOWER_CALLS_METHODS_H

#include "compiler/lower/lowering.h"

// What stands before the brackets of a call. For a method, or a struct that has `__call__`, the struct
// becomes the first argument of `c`.
const value *lower_callee(lowering *l, const ast *node, call *c);
// Calls the method `name` of the first argument. If its type has a constant or a type by that name, that is
// the result.
const value *call_method(lowering *l, const char *name, call *c);

#endif
