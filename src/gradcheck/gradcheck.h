// What the steps of a gradient check share.
#ifndef WEFT_GRADCHECK_GRADCHECK_H
#define WEFT_GRADCHECK_GRADCHECK_H

#include "base/arena.h"
#include "weft/gradcheck.h"

// The options, or the defaults for NULL.
static inline weft_check_options options_or_defaults(const weft_check_options *options) {
    return options ? *options : weft_check_defaults();
}
static inline int64_t limited(int64_t count, int64_t limit) {
    return limit > 0 ? min_i64(count, limit) : count;
}

weft_status check_mapping(const weft_mapping *mapping);
// Does the work once, and leaves its outputs in `room`.
weft_status run_mapping(const weft_mapping *mapping, weft_array **room);
// The arena keeps it. Throws.
const weft_snapshot *take_snapshot(arena *a, weft_array *const *arrays, int count);
// Puts the arrays back after work that ended with `status`, whose error it keeps.
weft_status restore_after(weft_status status, const weft_snapshot *snapshot);

#endif
