// The optimizers. weft.optim keeps their settings and state.
#include "keywords.h"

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

// Tuples of arrays, each with an item for every parameter. SGD has only the first state.
typedef struct trained_arrays {
    PyObject *params, *grads, *states[2];
} trained_arrays;

static bool parse_item(PyObject *tuple, int index, weft_array **out) {
    PyObject *item = PyTuple_GetItem(tuple, index);
    return item && parse_array(item, out);
}

// The tuples keep the arrays alive. The caller frees the result.
static weft_trainable *gather_trainables(const trained_arrays *given, int *out_count) {
    *out_count = (int)PyTuple_GET_SIZE(given->params);
    weft_trainable *items = PyMem_Calloc((size_t)*out_count + 1, sizeof *items);
    if (!items) PyErr_NoMemory();
    for (int i = 0; items && i < *out_count; i++) {
        bool ok = parse_item(given->params, i, &items[i].param) &&
                  parse_item(given->grads, i, &items[i].grad) &&
                  parse_item(given->states[0], i, &items[i].state[0]) &&
                  (!given->states[1] || parse_item(given->states[1], i, &items[i].state[1]));
        if (!ok) {
            PyMem_Free(items);
            return NULL;
        }
    }
    return items;
}

// Returns the new step count.
static PyObject *adam_step(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    trained_arrays given = {0};
    weft_adam adam = {0};
    const keyword table[] = {
        KEYWORD_AS("params", given.params, parse_tuple),
        KEYWORD_AS("grads", given.grads, parse_tuple),
        KEYWORD_AS("first_moments", given.states[0], parse_tuple),
        KEYWORD_AS("second_moments", given.states[1], parse_tuple),
        KEYWORD("lr", adam.lr),
        KEYWORD("beta1", adam.beta1),
        KEYWORD("beta2", adam.beta2),
        KEYWORD("eps", adam.eps),
        KEYWORD("step_count", adam.step_count),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    int count;
    weft_trainable *items = gather_trainables(&given, &count);
    bool ok = items && SUCCEEDED_UNLOCKED(weft_adam_step(&adam, items, count));
    PyMem_Free(items);
    return ok ? PyLong_FromLongLong(adam.step_count) : NULL;
}

// Returns the new step count.
static PyObject *sgd_step(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    trained_arrays given = {0};
    weft_sgd sgd = {0};
    const keyword table[] = {
        KEYWORD_AS("params", given.params, parse_tuple),
        KEYWORD_AS("grads", given.grads, parse_tuple),
        KEYWORD_AS("velocities", given.states[0], parse_tuple),
        KEYWORD("lr", sgd.lr),
        KEYWORD("momentum", sgd.momentum),
        KEYWORD("dampening", sgd.dampening),
        KEYWORD("weight_decay", sgd.weight_decay),
        KEYWORD("nesterov", sgd.nesterov),
        KEYWORD("step_count", sgd.step_count),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    int count;
    weft_trainable *items = gather_trainables(&given, &count);
    bool ok = items && SUCCEEDED_UNLOCKED(weft_sgd_step(&sgd, items, count));
    PyMem_Free(items);
    return ok ? PyLong_FromLongLong(sgd.step_count) : NULL;
}

PyMethodDef optimizer_functions[] = {
    {"optimizer_state", optimizer_state, METH_VARARGS, NULL},
    FAST_METHOD("adam_step", adam_step, NULL),
    FAST_METHOD("sgd_step", sgd_step, NULL),
    {0},
};
