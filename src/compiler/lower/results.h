// The types that a call gives.
#ifndef WEFT_COMPILER_LOWER_RESULTS_H
#define WEFT_COMPILER_LOWER_RESULTS_H

#include "base/arena.h"
#include "weft/host.h"

typedef struct result_types {
    LIST(const weft_type *) types; // empty if the call gives None
    bool is_tuple;
} result_types;

// Lowers a call of `callee` with values of the given types, and drops the code. Throws.
result_types lower_result_types(arena *a, const weft_value *callee, const weft_type *const *types, int count);

#endif
