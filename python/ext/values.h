// The functions of values.c, which types.c lists.
#ifndef WEFT_PYTHON_VALUES_H
#define WEFT_PYTHON_VALUES_H

#include "ext.h"

// (value, index): one component as a Python number. A matrix counts row by row.
PyObject *value_load(PyObject *module, PyObject *const *args, Py_ssize_t count);
// (value, index, number)
PyObject *value_store(PyObject *module, PyObject *const *args, Py_ssize_t count);
// (value): a list of all components.
PyObject *value_load_all(PyObject *module, PyObject *value);
// (value, numbers): takes all components, flat or nested, or one for all. A failure changes nothing.
PyObject *value_store_all(PyObject *module, PyObject *const *args, Py_ssize_t count);
// (): the class that gives scalars their constructor, their `value` and their buffer.
PyObject *value_number_base(PyObject *module, PyObject *none);

#endif
