// The arrays that the elements of a struct array describe, and that its memory keeps alive.
#ifndef WEFT_RUNTIME_ARRAYS_HELD_H
#define WEFT_RUNTIME_ARRAYS_HELD_H

#include "runtime/arrays/array.h"

// Before a copy: has `dest` hold what `source` does.
weft_status held_inherit(const weft_array *dest, const weft_array *source);
// After a copy, or without `source` a fill, that a caller has asked for: lets go of what was replaced.
weft_status held_after_write(const weft_array *dest, const weft_array *source, size_t written_bytes,
                             bool is_whole);
// For a kernel that may store elements in `dest`. Unless it runs now, any thread may launch it later.
weft_status held_note_store(const weft_array *dest, bool runs_now);
// For an array whose elements a kernel may move elsewhere: it never lets go of an array again.
weft_status held_pin(const weft_array *array);
void held_free(struct holdings *h);
// Visits the arrays that `array` holds, at any depth. `array` may be NULL.
weft_status held_visit(const weft_array *array, weft_status (*visit)(void *, weft_array *), void *context);

#endif
