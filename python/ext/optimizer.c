// The optimizers. weft.optim keeps their settings and state.
#include "ext.h"

// (param, old): `old`, which may be None, if it fits, else a new state array.
static PyObject *optimizer_state(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *given, *kept;
    if (!PyArg_ParseTuple(args, "OO", &given, &kept)) return NULL;
    weft_array *param = array_from(given), *old = param && kept != Py_None ? array_from(kept) : NULL, *state;
    if (PyErr_Occurred() || !succeeded(weft_optimizer_state(param, old, &state))) return NULL;
    if (state != old) return new_array(state, NULL);
    weft_array_release(state);
    return Py_NewRef(kept);
}

// `rows` is a tuple of (param, grad, state...) tuples, which keep the arrays alive. The caller frees the
// result.
static weft_trainable *parse_items(PyObject *rows, int *out_count) {
    *out_count = (int)PyTuple_GET_SIZE(rows);
    weft_trainable *items = PyMem_Calloc((size_t)*out_count + 1, sizeof *items);
    if (!items) PyErr_NoMemory();
    for (int i = 0; items && i < *out_count; i++) {
        weft_trainable *item = &items[i];
        if (PyArg_ParseTuple(PyTuple_GET_ITEM(rows, i), "O&O&O&|O&", parse_array, &item->param, parse_array,
                             &item->grad, parse_array, &item->state[0], parse_array, &item->state[1]))
            continue;
        PyMem_Free(items);
        return NULL;
    }
    return items;
}

// (rows, lr, beta1, beta2, eps, t): returns the new t.
static PyObject *adam_step(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *rows;
    weft_adam adam;
    long long t;
    int count;
    if (!PyArg_ParseTuple(args, "O!ddddL", &PyTuple_Type, &rows, &adam.lr, &adam.beta1, &adam.beta2,
                          &adam.eps, &t))
        return NULL;
    adam.step_count = t;
    weft_trainable *items = parse_items(rows, &count);
    bool ok = items && SUCCEEDED_UNLOCKED(weft_adam_step(&adam, items, count));
    PyMem_Free(items);
    return ok ? PyLong_FromLongLong(adam.step_count) : NULL;
}

// (rows, lr, momentum, dampening, weight_decay, nesterov, t): returns the new t.
static PyObject *sgd_step(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *rows;
    weft_sgd sgd;
    long long t;
    int nesterov, count;
    if (!PyArg_ParseTuple(args, "O!ddddpL", &PyTuple_Type, &rows, &sgd.lr, &sgd.momentum, &sgd.dampening,
                          &sgd.weight_decay, &nesterov, &t))
        return NULL;
    sgd.nesterov = nesterov;
    sgd.step_count = t;
    weft_trainable *items = parse_items(rows, &count);
    bool ok = items && SUCCEEDED_UNLOCKED(weft_sgd_step(&sgd, items, count));
    PyMem_Free(items);
    return ok ? PyLong_FromLongLong(sgd.step_count) : NULL;
}

PyMethodDef optimizer_functions[] = {
    {"optimizer_state", optimizer_state, METH_VARARGS, NULL},
    {"adam_step", adam_step, METH_VARARGS, NULL},
    {"sgd_step", sgd_step, METH_VARARGS, NULL},
    {0},
};
