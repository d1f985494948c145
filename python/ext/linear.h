// The functions of matmul.c and solvers.c.
#ifndef WEFT_PYTHON_LINEAR_H
#define WEFT_PYTHON_LINEAR_H

#include "ext.h"

extern PyMethodDef matmul_functions[], solver_functions[];

// For PyArg_ParseTuple: an array, or NULL for None.
int parse_optional_array(PyObject *object, void *out);

#endif
