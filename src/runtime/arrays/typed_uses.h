// The arrays of a graph whose elements may hold addresses or ids. Its commands know only bytes, and saving it
// takes the types.
#ifndef WEFT_RUNTIME_ARRAYS_TYPED_USES_H
#define WEFT_RUNTIME_ARRAYS_TYPED_USES_H

#include "runtime/arrays/array.h"

// It holds no reference, since a temporary has to come free for reuse; the keeper has the buffer too.
typedef struct typed_use {
    refcount references;
    buffer *buffer;
    const weft_type *type;
    view view;
} typed_use;

extern const kept_kind kept_typed_use;

// Whether a value of the type has an array or an integer of 64 bits.
bool type_may_hold_addresses(const weft_type *type);
// Adds the array to the keeper of a capture, if it is of such a type.
weft_status typed_use_note(keeper *k, const weft_array *array);

#endif
