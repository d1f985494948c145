// The optimizers. weft.optim keeps their settings and state.
#include "optimizer.h"

#include "map.h"

// (param, old): `old`, which may be None, if it fits, else a new state array.
PyObject *optimizer_state(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *given, *kept;
    if (!PyArg_ParseTuple(args, "OO", &given, &kept)) return NULL;
    weft_array *param = array_from(given), *old = param && kept != Py_None ? array_from(kept) : NULL, *state;
    if (PyErr_Occurred() || !succeeded(weft_optimizer_state(param, old, &state))) return NULL;
    if (state != old) return new_array(state, NULL);
    weft_array_release(state);
    return Py_NewRef(kept);
}

static int convert_array(PyObject *object, void *out) {
    return (*(weft_array **)out = array_from(object)) != NULL;
}

// `rows` is a tuple of (param, grad, state...) tuples, which keep the arrays alive. The caller frees the
// result.
static weft_trainable *parse_items(PyObject *rows, int *out_count) {
    *out_count = (int)PyTuple_GET_SIZE(rows);
    weft_trainable *items = PyMem_Calloc((size_t)*out_count + 1, sizeof *items);
    if (!items) PyErr_NoMemory();
    for (int i = 0; items && i < *out_count; i++) {
        weft_trainable *item = &items[i];
        if (PyArg_ParseTuple(PyTuple_GET_ITEM(rows, i), "O&O&O&|O&", convert_array, &item->param,
                             convert_array, &item->grad, convert_array, &item->state[0], convert_array,
                             &item->state[1]))
            continue;
        PyMem_Free(items);
        return NULL;
    }
    return items;
}

// (rows, lr, beta1, beta2, eps, t): returns the new t.
PyObject *adam_step(PyObject *Py_UNUSED(module), PyObject *args) {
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
PyObject *sgd_step(PyObject *Py_UNUSED(module), PyObject *args) {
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
