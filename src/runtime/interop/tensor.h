// How an element type lies in a tensor of scalars.
#ifndef WEFT_RUNTIME_INTEROP_TENSOR_H
#define WEFT_RUNTIME_INTEROP_TENSOR_H

#include "runtime/arrays/array.h"

enum { MAX_ELEMENT_AXES = 2, MAX_TENSOR_AXES = WEFT_MAX_DIMS + MAX_ELEMENT_AXES };

typedef struct element_axes {
    const weft_type *scalar;
    int ndim;
    int64_t shape[MAX_ELEMENT_AXES];
} element_axes;

element_axes axes_of_element(const weft_type *type);

#endif
