// Conditionals: `if` and `while` on a flag in a device's memory.
#ifndef WEFT_RUNTIME_GRAPHS_CONDITIONALS_H
#define WEFT_RUNTIME_GRAPHS_CONDITIONALS_H

#include "runtime/arrays/array.h"

// A conditional of the library's own. No tape sees it, and a named stream stays so in its bodies.
weft_status queue_conditional(const weft_condition_desc *desc, bool loops);
// A view of the one element of a condition that is tested.
weft_status condition_flag(weft_array *condition, weft_array **out);

#endif
