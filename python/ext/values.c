// The components of scalars, vectors and matrices: from Python's numbers to bytes and back.
#include "ext.h"

#include "weft/scalar.h"

typedef struct components {
    const weft_type *type, *scalar;
    Py_ssize_t count;
    char *data;
} components;

static bool components_of(PyObject *value, components *out) {
    const weft_type *type = type_from(value);
    if (!type || type->kind > WEFT_TYPE_TRANSFORM || type->scalar >= WEFT_SCALAR_COUNT) {
        PyErr_Format(PyExc_TypeError, "expected a numeric Weft value, but found a %s",
                     Py_TYPE(value)->tp_name);
        return false;
    }
    const weft_type *scalar = type->kind == WEFT_TYPE_SCALAR ? type : weft_type_scalar(type->scalar);
    *out =
        (components){type, scalar, (Py_ssize_t)type->rows * type->columns, data_of(value, type->size_bytes)};
    return out->data;
}

static char *component_at(const components *c, Py_ssize_t index) {
    return c->data + (size_t)index * c->scalar->size_bytes;
}

// Integers do not go through a double, which has too few digits. Their low bytes come first.
static bool is_integer(const weft_type *scalar) {
    return scalar->scalar >= WEFT_INT8 && scalar->scalar <= WEFT_UINT64;
}

static PyObject *load(const weft_type *scalar, const char *data) {
    double real;
    if (!succeeded(weft_scalar_load(scalar->scalar, data, &real))) return NULL;
    if (scalar->scalar == WEFT_BOOL) return PyBool_FromLong(real != 0);
    if (!is_integer(scalar)) return PyFloat_FromDouble(real);
    uint64_t bits = real < 0 ? UINT64_MAX : 0;
    memcpy(&bits, data, scalar->size_bytes);
    return real < 0 ? PyLong_FromLongLong((int64_t)bits) : PyLong_FromUnsignedLongLong(bits);
}

static bool store(const weft_type *scalar, PyObject *number, char *out) {
    if (is_integer(scalar)) {
        uint64_t bits = PyLong_AsUnsignedLongLongMask(number);
        if (!PyErr_Occurred()) memcpy(out, &bits, scalar->size_bytes);
    } else {
        double real = PyFloat_AsDouble(number);
        if (!PyErr_Occurred()) succeeded(weft_scalar_store(scalar->scalar, real, out));
    }
    if (!PyErr_Occurred()) return true;
    if (PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        PyErr_Format(PyExc_TypeError, "expected %s for %s, but found the %s %.80R",
                     is_integer(scalar) ? "an integer" : "a number", scalar->name, Py_TYPE(number)->tp_name,
                     number);
    }
    return false;
}

static bool has_arguments(Py_ssize_t count, Py_ssize_t expected) {
    if (count != expected)
        PyErr_Format(PyExc_TypeError, "expected %zd arguments, but found %zd", expected, count);
    return count == expected;
}

static char *find_component(PyObject *value, PyObject *key, components *out) {
    Py_ssize_t index = PyNumber_AsSsize_t(key, PyExc_IndexError);
    if ((index == -1 && PyErr_Occurred()) || !components_of(value, out)) return NULL;
    if (index >= -out->count && index < out->count)
        return component_at(out, index + (index < 0) * out->count);
    PyErr_Format(PyExc_IndexError, "index %zd is outside %s", index, out->type->name);
    return NULL;
}

// (value, index): one component as a Python number. A matrix counts row by row.
static PyObject *value_load(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    components c;
    const char *data = has_arguments(count, 2) ? find_component(args[0], args[1], &c) : NULL;
    return data ? load(c.scalar, data) : NULL;
}

// (value, index, number)
static PyObject *value_store(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    components c;
    char *data = has_arguments(count, 3) ? find_component(args[0], args[1], &c) : NULL;
    return none_if(data && store(c.scalar, args[2], data));
}

// (value): a list of all components.
static PyObject *value_load_all(PyObject *Py_UNUSED(module), PyObject *value) {
    components c;
    PyObject *list = components_of(value, &c) ? PyList_New(c.count) : NULL;
    for (Py_ssize_t i = 0; list && i < c.count; i++) {
        PyObject *number = load(c.scalar, component_at(&c, i));
        if (number)
            PyList_SET_ITEM(list, i, number);
        else
            Py_CLEAR(list);
    }
    return list;
}

static bool is_nested(PyObject *item) {
    if (PyFloat_Check(item) || PyUnicode_Check(item) || PyBytes_Check(item)) return false;
    // To Python, a tensor of PyTorch is only a mapping.
    if (!PySequence_Check(item) && !(PyMapping_Check(item) && PyObject_HasAttrString(item, "ndim")))
        return false;
    if (PyObject_Size(item) >= 0) return true;
    PyErr_Clear(); // arrays of no dimensions
    return false;
}

// Counts all numbers, and stores those for which there is room.
static bool gather(const components *c, PyObject *item, int depth, Py_ssize_t *found) {
    enum { DEEPEST = 64 };
    if (!is_nested(item)) {
        char spare[sizeof(uint64_t)];
        Py_ssize_t index = (*found)++;
        return store(c->scalar, item, index < c->count ? component_at(c, index) : spare);
    }
    if (depth == DEEPEST) {
        PyErr_Format(PyExc_RecursionError,
                     "the components of %s nest more than %d deep, as a list does that contains itself",
                     c->type->name, DEEPEST);
        return false;
    }
    PyObject *items = PySequence_Tuple(item);
    bool ok = items;
    for (Py_ssize_t i = 0; ok && i < PyTuple_GET_SIZE(items); i++)
        ok = gather(c, PyTuple_GET_ITEM(items, i), depth + 1, found);
    Py_XDECREF(items);
    return ok;
}

// (value, numbers): takes all components, flat or nested, or one for all. A failure changes nothing.
static PyObject *value_store_all(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count) {
    components target;
    if (!has_arguments(count, 2) || !components_of(args[0], &target)) return NULL;
    components given = target;
    given.data = PyMem_Malloc(target.type->size_bytes);
    if (!given.data) return PyErr_NoMemory();
    Py_ssize_t found = 0;
    bool ok = gather(&given, args[1], 0, &found);
    if (ok && found != 1 && found != target.count) {
        ok = PyErr_Format(PyExc_ValueError, "expected %zd components for %s, or one for all, but found %zd",
                          target.count, target.type->name, found);
    }
    if (ok && found == target.count) memcpy(target.data, given.data, target.type->size_bytes);
    for (Py_ssize_t i = 0; ok && found != target.count && i < target.count; i++)
        memcpy(component_at(&target, i), given.data, target.scalar->size_bytes);
    PyMem_Free(given.data);
    return none_if(ok);
}

// (type, numbers, out): converts a buffer of doubles into one of that scalar type.
static PyObject *value_store_numbers(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *dtype;
    Py_buffer numbers, out;
    if (!PyArg_ParseTuple(args, "Oy*w*", &dtype, &numbers, &out)) return NULL;
    const weft_type *type = require_type(dtype);
    size_t count = (size_t)numbers.len / sizeof(double);
    bool ok = type && ((size_t)out.len == count * type->size_bytes ||
                       PyErr_Format(PyExc_ValueError, "expected room for %zu of %s", count, type->name));
    for (size_t i = 0; ok && i < count; i++) {
        ok = succeeded(weft_scalar_store(type->scalar, ((const double *)numbers.buf)[i],
                                         (char *)out.buf + i * type->size_bytes));
    }
    PyBuffer_Release(&numbers);
    PyBuffer_Release(&out);
    return none_if(ok);
}

// ---- The base of scalar classes. It adds nothing to the layout that ctypes gives their instances.

static PyObject *given_name; // the attribute in which a float keeps its number before rounding
static PyObject *whole_name; // and the one in which it keeps the last int that it was given

static int number_set(PyObject *self, PyObject *given, void *Py_UNUSED(closure)) {
    components c;
    if (!components_of(self, &c)) return -1;
    // Python's conversions would read text, and any buffer as text.
    PyNumberMethods *methods = given ? Py_TYPE(given)->tp_as_number : NULL;
    if (!methods || (!methods->nb_float && !methods->nb_index)) {
        PyErr_Format(PyExc_TypeError, "expected a number for %s, but found %.80R", c.type->name, given);
        return -1;
    }
    bool is_real = !is_integer(c.scalar);
    PyObject *number = is_real ? PyNumber_Float(given) : PyNumber_Long(given);
    bool ok = number && store(c.scalar, number, c.data);
    if (ok && is_real && c.type->scalar != WEFT_BOOL && c.type->scalar != WEFT_FLOAT64)
        ok = PyObject_SetAttr(self, given_name, number) == 0;
    if (ok && is_real && c.type->scalar != WEFT_BOOL && PyLong_CheckExact(given))
        ok = PyObject_SetAttr(self, whole_name, given) == 0;
    Py_XDECREF(number);
    return ok ? 0 : -1;
}

// The number that was given, unless it overflowed or ctypes has changed the bytes since.
static PyObject *number_get(PyObject *self, void *Py_UNUSED(closure)) {
    components c;
    PyObject *given = components_of(self, &c) ? PyObject_GetAttr(self, given_name) : NULL;
    if (!given) return NULL;
    PyObject *stored = load(c.scalar, c.data);
    char rounded[sizeof(double)];
    bool stands = stored && PyFloat_Check(given) && isfinite(PyFloat_AsDouble(stored)) &&
                  store(c.scalar, given, rounded) && memcmp(rounded, c.data, c.scalar->size_bytes) == 0;
    Py_DECREF(stands ? stored : given);
    return stands ? given : stored;
}

static int number_init(PyObject *self, PyObject *args, PyObject *keywords) {
    PyObject *given = NULL;
    if (!keywords && PyTuple_GET_SIZE(args) == 1)
        given = PyTuple_GET_ITEM(args, 0);
    else if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O", (char *[]){"x", NULL}, &given))
        return -1;
    return given ? number_set(self, given, NULL) : 0;
}

// The buffer of ctypes, which would describe the floats of 16 bits as integers.
static int number_get_buffer(PyObject *self, Py_buffer *view, int flags) {
    PyTypeObject *root = Py_TYPE(self);
    while (root->tp_base != &PyBaseObject_Type) root = root->tp_base;
    getbufferproc get = root->tp_as_buffer ? root->tp_as_buffer->bf_getbuffer : NULL;
    const weft_type *described = flags & PyBUF_FORMAT ? type_from(self) : NULL;
    if (!get || get == number_get_buffer || (described && described->scalar == WEFT_BFLOAT16)) {
        view->obj = NULL;
        PyErr_Format(PyExc_BufferError, "buffers have no format for %s; use bytes()", Py_TYPE(self)->tp_name);
        return -1;
    }
    if (get(self, view, flags) < 0) return -1;
    if (described && described->scalar == WEFT_FLOAT16) view->format = "e";
    return 0;
}

// (): the class that gives scalars their constructor, their `value` and their buffer.
static PyObject *value_number_base(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    static PyBufferProcs buffer = {.bf_getbuffer = number_get_buffer};
    static PyGetSetDef attributes[] = {{"value", number_get, number_set}, {0}};
    static PyTypeObject type = {
        .ob_base = TYPE_HEAD,
        .tp_name = "weft._core.Number",
        .tp_flags = Py_TPFLAGS_BASETYPE,
        .tp_init = number_init,
        .tp_getset = attributes,
        .tp_as_buffer = &buffer,
    };
    if (!given_name) given_name = PyUnicode_InternFromString("_given");
    if (!whole_name) whole_name = PyUnicode_InternFromString("_whole");
    return !given_name || !whole_name || PyType_Ready(&type) < 0 ? NULL : Py_NewRef(&type);
}

PyMethodDef value_functions[] = {
    {"load", (PyCFunction)value_load, METH_FASTCALL, NULL},
    {"store", (PyCFunction)value_store, METH_FASTCALL, NULL},
    {"load_all", value_load_all, METH_O, NULL},
    {"store_all", (PyCFunction)value_store_all, METH_FASTCALL, NULL},
    {"number_base", value_number_base, METH_NOARGS, NULL},
    {"store_numbers", value_store_numbers, METH_VARARGS, NULL},
    {0},
};
