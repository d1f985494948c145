// Reading the arguments of calls from Python.
#include "ext.h"

bool parse_arguments(const char *function, const char *const *names, int required, PyObject *const *args,
                     Py_ssize_t count, PyObject *keywords, PyObject **out) {
    Py_ssize_t name_count = 0;
    for (; names[name_count]; name_count++) out[name_count] = name_count < count ? args[name_count] : NULL;
    if (count > name_count)
        return PyErr_Format(PyExc_TypeError, "%s() takes at most %zd arguments (%zd given)", function,
                            name_count, count);
    for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); k++) {
        const char *keyword = PyUnicode_AsUTF8(PyTuple_GET_ITEM(keywords, k));
        if (!keyword) return false;
        int i = 0;
        while (names[i] && (*names[i] != *keyword || strcmp(names[i], keyword) != 0)) i++;
        if (!names[i] || out[i])
            return PyErr_Format(PyExc_TypeError, "%s() got %s argument '%s'", function,
                                names[i] ? "a second" : "an unexpected", keyword);
        out[i] = args[count + k];
    }
    for (int i = 0; i < name_count; i++) {
        if (out[i] == Py_None) out[i] = NULL;
        if (i < required && !out[i])
            return PyErr_Format(PyExc_TypeError, "%s() needs the argument '%s'", function, names[i]);
    }
    return true;
}

static bool parse_extent(PyObject *object, int64_t *out) {
    *out = PyNumber_AsSsize_t(object, PyExc_ValueError);
    return *out != -1 || !PyErr_Occurred();
}

bool parse_shape(PyObject *object, int *out_ndim, int64_t out[WEFT_MAX_DIMS]) {
    *out_ndim = 1;
    if (PyLong_CheckExact(object) || !PySequence_Check(object)) return parse_extent(object, out);
    PyObject *items = PySequence_Tuple(object);
    if (!items) return false;
    Py_ssize_t count = PyTuple_GET_SIZE(items);
    bool ok =
        (count >= 1 && count <= WEFT_MAX_DIMS) ||
        PyErr_Format(PyExc_ValueError, "expected 1 to %d dimensions, but found %R", WEFT_MAX_DIMS, object);
    for (int d = 0; ok && d < count; d++) ok = parse_extent(PyTuple_GET_ITEM(items, d), &out[d]);
    *out_ndim = (int)count;
    Py_DECREF(items);
    return ok;
}

bool parse_flag(PyObject *object, bool *out) {
    int truth = object ? PyObject_IsTrue(object) : 0;
    *out = truth > 0;
    return truth >= 0;
}

int parse_device(PyObject *object, void *out) { return (*(weft_device **)out = device_from(object)) != NULL; }

int parse_array(PyObject *object, void *out) { return (*(weft_array **)out = array_from(object)) != NULL; }

int parse_optional_array(PyObject *object, void *out) {
    *(weft_array **)out = NULL;
    return object == Py_None || parse_array(object, out);
}

int parse_optional_type(PyObject *object, void *out) {
    *(const weft_type **)out = object == Py_None ? NULL : require_type(object);
    return !PyErr_Occurred();
}

int parse_address(PyObject *object, void *out) {
    *(void **)out = object == Py_None ? NULL : PyLong_AsVoidPtr(object);
    return !PyErr_Occurred();
}
