#ifndef WEFT_PYTHON_INDIRECT_H
#define WEFT_PYTHON_INDIRECT_H

#include "ext.h"

extern PyTypeObject indirect_type;

// Either side may be a strided array.
bool indirect_copy(PyObject *dest, PyObject *source, weft_stream *stream);

#endif
