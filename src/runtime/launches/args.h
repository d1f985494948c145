// Reading a weft_arg, which may hold its number itself.
#ifndef WEFT_RUNTIME_LAUNCHES_ARGS_H
#define WEFT_RUNTIME_LAUNCHES_ARGS_H

#include "base/base.h"
#include "weft/arg.h"

// The bytes of the value; NULL if it has none.
const void *arg_data(const weft_arg *arg);
// Fails if the C value behind it had another size than its type.
weft_status arg_check_size(const weft_arg *arg);

#endif
