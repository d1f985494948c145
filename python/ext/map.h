// What array.c shares with map.c and optimizer.c.
#ifndef WEFT_PYTHON_MAP_H
#define WEFT_PYTHON_MAP_H

#include "ext.h"

// Takes over the reference to `array`. `dtype` may be NULL.
PyObject *new_array(weft_array *array, PyObject *dtype);

PyObject *make_mapper(PyObject *module, PyObject *callee);
PyObject *run_map(PyObject *module, PyObject *args);
PyObject *define_map(PyObject *module, PyObject *args);

#endif
