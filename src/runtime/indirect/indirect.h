// Indexed and fabric arrays, as the runtime sees them.
#ifndef WEFT_RUNTIME_INDIRECT_INDIRECT_H
#define WEFT_RUNTIME_INDIRECT_INDIRECT_H

#include "runtime/arrays/array.h"

struct weft_indirect {
    weft_indirect_info info;
    bool read_only;
    // Of a fabric array: its length without indices, and the addresses that its buckets lie between.
    int64_t length;
    uintptr_t low, high;
};

static inline bool indirect_is_fabric(const weft_indirect *x) {
    return x->info.type->layout >= WEFT_LAYOUT_FABRIC;
}

// `array` with no indices. It holds no reference.
weft_indirect indirect_of(weft_array *array);
// Whether all indices are in range, as far as that can be known now.
weft_status indirect_check(const weft_indirect *x);

#endif
