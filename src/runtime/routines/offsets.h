// Arrays of ascending offsets, such as the starts of a grid's cells, which a tape can keep in little memory.
#ifndef WEFT_RUNTIME_ROUTINES_OFFSETS_H
#define WEFT_RUNTIME_ROUTINES_OFFSETS_H

#include "runtime/arrays/array.h"

// Call this in a routine that writes offsets that are at most `limit`, to all of an array that has its memory
// to itself. Nothing else may write there.
weft_status offsets_note_write(const weft_array *array, int32_t limit);
// A copy whose size follows the limit. It is NULL for other arrays, and where that would not be smaller.
weft_status offsets_pack(const weft_array *array, weft_array **out);
// For an array of offsets, and a plain or packed copy of it.
weft_status offsets_restore(const weft_array *dest, const weft_array *copy);

#endif
