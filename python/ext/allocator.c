// Allocators that are Python objects, and the tracking of memory.
#include "ext.h"

// ---- Allocators

static weft_status call_allocate(void *allocator, size_t size_bytes, void **out) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result = PyObject_CallMethod(allocator, "allocate", "K", (unsigned long long)size_bytes);
    weft_status status = result && parse_address(result, out) ? WEFT_OK : defer_exception();
    Py_XDECREF(result);
    PyGILState_Release(lock);
    return status;
}

// While the interpreter ends, an allocator may have lost what it needs.
static void call_deallocate(void *allocator, void *data, size_t size_bytes) {
    if (!Py_IsInitialized()) return;
    callback_state state = callback_enter();
    Py_XDECREF(PyObject_CallMethod(allocator, "deallocate", "NK", PyLong_FromVoidPtr(data),
                                   (unsigned long long)size_bytes));
    callback_leave(&state, allocator);
}

// (device, allocator or None, kind)
static PyObject *set_allocator(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_device *device;
    PyObject *object;
    int kind;
    if (!PyArg_ParseTuple(args, "O&Oi", parse_device, &device, &object, &kind)) return NULL;
    weft_allocator allocator = {0};
    if (object != Py_None)
        allocator = (weft_allocator){call_allocate, call_deallocate, Py_NewRef(object), release_object};
    allocator.kind = (weft_memory_kind)kind;
    return none_if(succeeded(weft_device_set_allocator(device, allocator.user || kind ? &allocator : NULL)));
}

static int parse_size(PyObject *object, void *out) {
    Py_ssize_t size = PyNumber_AsSsize_t(object, PyExc_ValueError);
    if (size < 0 && !PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "expected a number that is not negative, but found %zd", size);
    *(size_t *)out = (size_t)size;
    return size >= 0;
}

static PyObject *allocate(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_device *device;
    int kind;
    size_t size_bytes;
    void *data;
    return PyArg_ParseTuple(args, "O&iO&", parse_device, &device, &kind, parse_size, &size_bytes) &&
                   SUCCEEDED_UNLOCKED(weft_memory_allocate(device, (weft_memory_kind)kind, size_bytes, &data))
               ? PyLong_FromVoidPtr(data)
               : NULL;
}

static PyObject *deallocate(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_device *device;
    int kind;
    void *data;
    size_t size_bytes;
    return none_if(PyArg_ParseTuple(args, "O&iO&O&", parse_device, &device, &kind, parse_address, &data,
                                    parse_size, &size_bytes) &&
                   SUCCEEDED_UNLOCKED(weft_memory_free(device, (weft_memory_kind)kind, data, size_bytes)));
}

// ---- Tracking

static PyObject *site_finder;

static void find_site(char *out, size_t capacity) {
    if (!Py_IsInitialized()) return;
    callback_state state = callback_enter();
    PyObject *site = PyObject_CallNoArgs(site_finder), *bytes = site ? PyUnicode_EncodeFSDefault(site) : NULL;
    if (bytes) snprintf(out, capacity, "%s", PyBytes_AS_STRING(bytes));
    Py_XDECREF(bytes);
    Py_XDECREF(site);
    callback_leave(&state, site_finder);
}

static PyObject *set_site_finder(PyObject *Py_UNUSED(module), PyObject *callable) {
    Py_XSETREF(site_finder, Py_NewRef(callable));
    weft_tracking_set_site_hook(find_site);
    Py_RETURN_NONE;
}

static PyObject *tracking_set_always(PyObject *Py_UNUSED(module), PyObject *flag) {
    weft_tracking_set_always(flag == Py_True);
    Py_RETURN_NONE;
}

static PyObject *tracking_is_on(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyBool_FromLong(weft_tracking_is_on());
}

static PyObject *tracking_begin(PyObject *Py_UNUSED(module), PyObject *name) {
    const char *chars = PyUnicode_AsUTF8(name);
    return none_if(chars && succeeded(weft_tracking_begin(chars)));
}

static PyObject *tracking_end(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return none_if(succeeded(weft_tracking_end()));
}

static PyObject *tracking_clear(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    weft_tracking_clear();
    Py_RETURN_NONE;
}

static PyObject *tracking_report(PyObject *Py_UNUSED(module), PyObject *args) {
    int by_size;
    size_t most_listed;
    char *chars = NULL;
    bool ok = PyArg_ParseTuple(args, "pO&", &by_size, parse_size, &most_listed) &&
              succeeded(weft_tracking_report(by_size, most_listed, &chars));
    PyObject *text = ok ? PyUnicode_DecodeUTF8(chars, (Py_ssize_t)strlen(chars), "replace") : NULL;
    free(chars);
    return text;
}

PyMethodDef allocator_functions[] = {
    {"set_allocator", set_allocator, METH_VARARGS, NULL},
    {"allocate", allocate, METH_VARARGS, NULL},
    {"deallocate", deallocate, METH_VARARGS, NULL},
    {"set_site_finder", set_site_finder, METH_O, NULL},
    {"tracking_set_always", tracking_set_always, METH_O, NULL},
    {"tracking_is_on", tracking_is_on, METH_NOARGS, NULL},
    {"tracking_begin", tracking_begin, METH_O, NULL},
    {"tracking_end", tracking_end, METH_NOARGS, NULL},
    {"tracking_clear", tracking_clear, METH_NOARGS, NULL},
    {"tracking_report", tracking_report, METH_VARARGS, NULL},
    {0},
};
