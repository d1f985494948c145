// The tape.
#include "ext.h"

typedef struct tape_object {
    PyObject_HEAD
    weft_tape *tape;
} tape_object;

static weft_tape *tape_of(PyObject *self) { return ((tape_object *)self)->tape; }

static PyObject *tape_new(PyTypeObject *type, PyObject *Py_UNUSED(args), PyObject *Py_UNUSED(keywords)) {
    tape_object *self = (tape_object *)type->tp_alloc(type, 0);
    if (self && !succeeded(weft_tape_create(&self->tape))) Py_CLEAR(self);
    return (PyObject *)self;
}

static void tape_dealloc(PyObject *self) {
    weft_tape_release(tape_of(self));
    Py_TYPE(self)->tp_free(self);
}

static PyObject *tape_enter(PyObject *self, PyObject *Py_UNUSED(none)) {
    return succeeded(weft_tape_begin(tape_of(self))) ? Py_NewRef(self) : NULL;
}
static PyObject *tape_exit(PyObject *self, PyObject *Py_UNUSED(args)) {
    return none_if(succeeded(weft_tape_end(tape_of(self))));
}
static PyObject *tape_zero(PyObject *self, PyObject *Py_UNUSED(none)) {
    return none_if(succeeded(weft_tape_zero(tape_of(self))));
}
static PyObject *tape_reset(PyObject *self, PyObject *Py_UNUSED(none)) {
    return none_if(succeeded(weft_tape_reset(tape_of(self))));
}

static bool seed(PyObject *self, PyObject *grads) {
    if (!PyDict_Check(grads))
        return PyErr_Format(PyExc_TypeError, "expected a dict from arrays to their gradients, but found %s",
                            Py_TYPE(grads)->tp_name);
    PyObject *key, *value;
    for (Py_ssize_t position = 0; PyDict_Next(grads, &position, &key, &value);) {
        weft_array *array = array_from(key), *grad = array ? array_from(value) : NULL;
        if (!grad || !succeeded(weft_tape_seed(tape_of(self), array, grad))) return false;
    }
    return true;
}

static PyObject *tape_backward(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *given[2];
    if (!parse_arguments("backward", (const char *[]){"loss", "grads", NULL}, 0, args, count, keywords,
                         given))
        return NULL;
    weft_array *loss = given[0] ? array_from(given[0]) : NULL;
    return none_if((loss || !given[0]) && (!given[1] || seed(self, given[1])) &&
                   SUCCEEDED_UNLOCKED(weft_tape_backward(tape_of(self), loss)));
}

static PyMethodDef tape_methods[] = {
    {"__enter__", tape_enter, METH_NOARGS, NULL},
    {"__exit__", tape_exit, METH_VARARGS, NULL},
    FAST_METHOD("backward", tape_backward,
                "backward($self, loss=None, grads=None)\n--\n\nAdds to the gradients of the inputs, starting "
                "from a scalar `loss` or from "
                "`grads`, a dict of outputs and their gradients."),
    {"zero", tape_zero, METH_NOARGS, "Zeroes the gradients of all arrays on the tape."},
    {"reset", tape_reset, METH_NOARGS, "Zeroes the gradients, and forgets what was recorded."},
    {0},
};

PyTypeObject tape_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Tape",
    .tp_basicsize = sizeof(tape_object),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = tape_new,
    .tp_dealloc = tape_dealloc,
    .tp_methods = tape_methods,
};
