// The functions of optimizer.c, which array.c lists.
#ifndef WEFT_PYTHON_OPTIMIZER_H
#define WEFT_PYTHON_OPTIMIZER_H

#include "ext.h"

PyObject *optimizer_state(PyObject *module, PyObject *args);
PyObject *adam_step(PyObject *module, PyObject *args);
PyObject *sgd_step(PyObject *module, PyObject *args);

#endif
