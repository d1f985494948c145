// What the public primitives ask of their arrays. `call` and `role` are for messages.
#ifndef WEFT_PRIMITIVES_OPERANDS_H
#define WEFT_PRIMITIVES_OPERANDS_H

#include "primitives/primitives.h"

#include <inttypes.h>

// Replaces WEFT_ALL by `available`.
weft_status resolve_count(const char *call, int64_t available, int64_t *count);
// The first `count` elements, as a view of one dimension.
weft_status line_of(const char *call, const char *role, const weft_array *array, int64_t count, view *out);
// The same for an array that must be contiguous.
weft_status dense_line(const char *call, const char *role, const weft_array *array, int64_t count, view *out);
weft_status require_elements(const char *call, const char *role, const weft_array *array,
                             const weft_type *type);
weft_status require_apart(const char *call, const char *roles, const view *a, const view *b);

static inline bool have_one_shape(const view *a, const view *b) {
    return a->ndim == b->ndim && memcmp(a->shape, b->shape, (size_t)a->ndim * sizeof *a->shape) == 0;
}

#endif
