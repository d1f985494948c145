// Devices, and the current one.
#include "ext.h"

typedef struct device_wrapper {
    PyObject_HEAD
    weft_device *device;
    struct device_wrapper *next;
} device_wrapper;

static weft_device *current;

// There is one object for each device.
PyObject *device_object(weft_device *device) {
    static device_wrapper *all;
    device_wrapper *wrapper = all;
    while (wrapper && wrapper->device != device) wrapper = wrapper->next;
    if (!wrapper) {
        wrapper = PyObject_New(device_wrapper, &device_type);
        if (!wrapper) return NULL;
        wrapper->device = device;
        wrapper->next = all;
        all = wrapper;
    }
    return Py_NewRef(wrapper);
}

weft_device *device_from(PyObject *object) {
    if (!object || object == Py_None)
        return current || succeeded(weft_device_get(NULL, &current)) ? current : NULL;
    if (Py_IS_TYPE(object, &device_type)) return ((device_wrapper *)object)->device;
    if (!PyUnicode_Check(object)) {
        PyErr_Format(PyExc_ValueError, "expected a Device or its alias, but found %R", object);
        return NULL;
    }
    weft_device *device = NULL;
    const char *alias = PyUnicode_AsUTF8(object);
    return alias && succeeded(weft_device_get(alias, &device)) ? device : NULL;
}

static const weft_device_info *info_of(PyObject *self) {
    return weft_device_describe(((device_wrapper *)self)->device);
}

#define GETTER(name, value)                                                                                  \
    static PyObject *get_##name(PyObject *self, void *Py_UNUSED(closure)) {                                  \
        const weft_device_info *info = info_of(self);                                                        \
        return value;                                                                                        \
    }
GETTER(alias, PyUnicode_FromString(info->alias))
GETTER(name, PyUnicode_FromString(info->name))
GETTER(is_cuda, PyBool_FromLong(info->is_cuda))
GETTER(is_cpu, PyBool_FromLong(!info->is_cuda))
GETTER(ordinal, PyLong_FromLong(info->ordinal))
GETTER(arch, PyLong_FromLong(info->arch))
GETTER(thread_count, PyLong_FromLong(info->is_cuda ? 0 : info->processor_count))
GETTER(sm_count, PyLong_FromLong(info->is_cuda ? info->processor_count : 0))

static PyObject *device_str(PyObject *self) { return get_alias(self, NULL); }
static PyObject *device_repr(PyObject *self) { return PyUnicode_FromFormat("'%s'", info_of(self)->alias); }

static Py_hash_t device_hash(PyObject *self) {
    PyObject *alias = device_str(self);
    Py_hash_t hash = alias ? PyObject_Hash(alias) : -1;
    Py_XDECREF(alias);
    return hash;
}

// A device equals its alias, and the first GPU also equals "cuda".
static PyObject *device_compare(PyObject *self, PyObject *other, int op) {
    if (op != Py_EQ && op != Py_NE) Py_RETURN_NOTIMPLEMENTED;
    bool equal = self == other;
    if (PyUnicode_Check(other)) {
        equal = PyUnicode_CompareWithASCIIString(other, info_of(self)->alias) == 0 ||
                (info_of(self)->ordinal == 0 && PyUnicode_CompareWithASCIIString(other, "cuda") == 0);
    }
    return PyBool_FromLong(equal == (op == Py_EQ));
}

static PyGetSetDef device_attributes[] = {
    {"alias", get_alias},
    {"name", get_name},
    {"is_cuda", get_is_cuda},
    {"is_cpu", get_is_cpu},
    {"ordinal", get_ordinal},
    {"arch", get_arch},
    {"thread_count", get_thread_count},
    {"sm_count", get_sm_count},
    {0},
};

PyTypeObject device_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft.Device",
    .tp_doc = "The CPU or a GPU.",
    .tp_basicsize = sizeof(device_wrapper),
    .tp_getset = device_attributes,
    .tp_str = device_str,
    .tp_repr = device_repr,
    .tp_hash = device_hash,
    .tp_richcompare = device_compare,
};

static weft_device *parse_device(const char *function, const char *name, PyObject *const *args,
                                 Py_ssize_t count, PyObject *keywords) {
    PyObject *given;
    return parse_arguments(function, (const char *[]){name, NULL}, 0, args, count, keywords, &given)
               ? device_from(given)
               : NULL;
}

static PyObject *get_device(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                            PyObject *keywords) {
    weft_device *device = parse_device("get_device", "ident", args, count, keywords);
    return device ? device_object(device) : NULL;
}

static PyObject *set_device(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                            PyObject *keywords) {
    weft_device *device = parse_device("set_device", "ident", args, count, keywords);
    if (device) current = device;
    return none_if(device);
}

static PyObject *synchronize_device(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                                    PyObject *keywords) {
    weft_device *device = parse_device("synchronize_device", "device", args, count, keywords);
    return none_if(device && SUCCEEDED_UNLOCKED(weft_device_synchronize(device)));
}

static PyObject *synchronize(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return none_if(SUCCEEDED_UNLOCKED(weft_device_synchronize(NULL)));
}
static PyObject *cuda_count(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyLong_FromLong(weft_cuda_device_count());
}

PyMethodDef device_functions[] = {
    FAST_METHOD("get_device", get_device, "The device of an alias, or the current device."),
    FAST_METHOD("set_device", set_device, "Makes a device the current one."),
    FAST_METHOD("synchronize_device", synchronize_device, "Waits for the work of one device."),
    {"synchronize", synchronize, METH_NOARGS, "Waits for the work of all devices."},
    {"get_cuda_device_count", cuda_count, METH_NOARGS, "The number of GPUs."},
    {0},
};
