// Quadrature rules, as bytes that hold doubles.
#include "ext.h"

// The points, and then the weights.
static PyObject *quadrature_interval(PyObject *Py_UNUSED(module), PyObject *args) {
    int family, count;
    if (!PyArg_ParseTuple(args, "ii", &family, &count)) return NULL;
    double points[WEFT_QUADRATURE_MAX_POINTS], weights[WEFT_QUADRATURE_MAX_POINTS];
    if (!SUCCEEDED_UNLOCKED(
            weft_quadrature_interval((weft_quadrature_family)family, count, points, weights))) {
        return NULL;
    }
    Py_ssize_t size_bytes = count * (Py_ssize_t)sizeof(double);
    return Py_BuildValue("y#y#", (const char *)points, size_bytes, (const char *)weights, size_bytes);
}

// Three coordinates and a weight for each point.
static PyObject *quadrature_points(PyObject *Py_UNUSED(module), PyObject *args) {
    int cell, order, family, count;
    if (!PyArg_ParseTuple(args, "iii", &cell, &order, &family)) return NULL;
    weft_quadrature_desc desc = {(weft_quadrature_cell)cell, order, (weft_quadrature_family)family};
    if (!SUCCEEDED_UNLOCKED(weft_quadrature_count(&desc, &count))) return NULL;
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(weft_quadrature_point));
    if (!bytes) return NULL;
    void *points = PyByteArray_AsString(bytes);
    if (!SUCCEEDED_UNLOCKED(weft_quadrature_points(&desc, count, points))) Py_CLEAR(bytes);
    return bytes;
}

PyMethodDef quadrature_functions[] = {
    {"quadrature_interval", quadrature_interval, METH_VARARGS, NULL},
    {"quadrature_points", quadrature_points, METH_VARARGS, NULL},
    {0},
};
