// Numbers in the form that kernels keep them, for the types that C lacks: float16 and bfloat16.
#ifndef WEFT_SCALAR_H
#define WEFT_SCALAR_H

#include "weft/type.h"

// Converts as a cast in a kernel does. `out` has room for one `scalar`, and need not be aligned.
WEFT_CHECKED weft_status weft_scalar_store(weft_scalar scalar, double number, void *out);
// The number that the `scalar` at `data` stands for.
WEFT_CHECKED weft_status weft_scalar_load(weft_scalar scalar, const void *data, double *out);

#endif
