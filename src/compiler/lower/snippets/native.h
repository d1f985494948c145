// Calls of native functions.
#ifndef WEFT_COMPILER_LOWER_SNIPPETS_NATIVE_H
#define WEFT_COMPILER_LOWER_SNIPPETS_NATIVE_H

#include "compiler/lower/lowering.h"

// `given` has the argument for each parameter.
const value *call_native(lowering *l, const weft_function *f, const argument *given);

#endif
