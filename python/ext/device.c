// Devices, and the current one.
#include "ext.h"

typedef struct device_wrapper {
    PyObject_HEAD
    weft_device *device;
    struct device_wrapper *next;
} device_wrapper;

static weft_device *current;
_Thread_local weft_device *threads_device;
bool has_started;
static PyTypeObject *device_class = &device_type;

// There is one object for each device.
PyObject *device_object(weft_device *device) {
    static device_wrapper *all;
    device_wrapper *wrapper = all;
    while (wrapper && wrapper->device != device) wrapper = wrapper->next;
    if (!wrapper) {
        wrapper = (device_wrapper *)device_class->tp_alloc(device_class, 0);
        if (!wrapper) return NULL;
        wrapper->device = device;
        wrapper->next = all;
        all = wrapper;
    }
    return Py_NewRef(wrapper);
}

static PyObject *get_has_started(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyBool_FromLong(has_started);
}

weft_device *device_from(PyObject *object) {
    has_started |= !object || object == Py_None;
    if ((!object || object == Py_None) && threads_device) return threads_device;
    if (!object || object == Py_None)
        return current || succeeded(weft_device_get_with_compiler(&current)) ? current : NULL;
    if (PyObject_TypeCheck(object, &device_type)) return ((device_wrapper *)object)->device;
    if (!PyUnicode_Check(object)) {
        PyErr_Format(PyExc_ValueError, "expected a Device or its alias, but found %R", object);
        return NULL;
    }
    weft_device *device = NULL;
    const char *alias = PyUnicode_AsUTF8(object);
    return alias && succeeded(weft_device_get(alias, &device)) ? device : NULL;
}

static weft_device *device_of(PyObject *self) { return ((device_wrapper *)self)->device; }
static const weft_device_info *info_of(PyObject *self) { return weft_device_describe(device_of(self)); }

#define GETTER(name, value)                                                                                  \
    static PyObject *get_##name(PyObject *self, void *Py_UNUSED(closure)) {                                  \
        const weft_device_info *info = info_of(self);                                                        \
        return value;                                                                                        \
    }
GETTER(alias, PyUnicode_FromString(info->alias))
GETTER(name, PyUnicode_FromString(info->name))
GETTER(is_cpu, PyBool_FromLong(!info->is_cuda))
GETTER(ordinal, PyLong_FromLong(info->ordinal))
GETTER(arch, PyLong_FromLong(info->arch))
GETTER(thread_count, PyLong_FromLong(info->is_cuda ? 0 : info->processor_count))
GETTER(sm_count, PyLong_FromLong(info->is_cuda ? info->processor_count : 0))

GETTER(uuid, Py_BuildValue("z", info->uuid))
GETTER(pci_bus_id, Py_BuildValue("z", info->pci_bus_id))
GETTER(shared_bytes, PyLong_FromLong(info->shared_bytes_per_block))
GETTER(has_context, PyBool_FromLong(info->is_cuda &&weft_device_has_context(device_of(self))))

// The closure is the offset of a bool in weft_device_info.
static PyObject *get_flag(PyObject *self, void *offset) {
    return PyBool_FromLong(*(const bool *)((const char *)info_of(self) + (uintptr_t)offset));
}
#define FLAG(name, field) {name, get_flag, NULL, NULL, (void *)offsetof(weft_device_info, field)}

static PyObject *get_is_capturing(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(weft_device_is_capturing(device_of(self)));
}

static PyObject *get_context(PyObject *self, void *Py_UNUSED(closure)) {
    void *context;
    if (!succeeded(weft_device_context(device_of(self), &context))) return NULL;
    return context ? PyLong_FromVoidPtr(context) : Py_NewRef(Py_None);
}

static PyObject *get_memory(PyObject *self, void *wants_free) {
    size_t size_bytes;
    return succeeded(weft_device_memory(device_of(self), wants_free ? NULL : &size_bytes,
                                        wants_free ? &size_bytes : NULL))
               ? PyLong_FromSize_t(size_bytes)
               : NULL;
}

static PyObject *device_make_current(PyObject *self, PyObject *Py_UNUSED(none)) {
    return none_if(succeeded(weft_device_make_current(device_of(self))));
}

static PyObject *device_set_alias(PyObject *self, PyObject *alias) {
    const char *chars = PyUnicode_AsUTF8(alias);
    return none_if(chars && succeeded(weft_device_set_alias(device_of(self), chars)));
}

static PyObject *device_str(PyObject *self) { return get_alias(self, NULL); }
static PyObject *device_repr(PyObject *self) { return PyUnicode_FromFormat("'%s'", info_of(self)->alias); }

static Py_hash_t device_hash(PyObject *self) {
    PyObject *alias = device_str(self);
    Py_hash_t hash = alias ? PyObject_Hash(alias) : -1;
    Py_XDECREF(alias);
    return hash;
}

// A device equals its alias, and the GPU that "cuda" stands for also equals that.
static PyObject *device_compare(PyObject *self, PyObject *other, int op) {
    if (op != Py_EQ && op != Py_NE) Py_RETURN_NOTIMPLEMENTED;
    bool equal = self == other;
    if (PyUnicode_Check(other)) {
        const char *alias = PyUnicode_AsUTF8(other);
        weft_device *plain;
        if (!alias) return NULL;
        equal = strcmp(alias, info_of(self)->alias) == 0 ||
                (info_of(self)->is_cuda && strcmp(alias, "cuda") == 0 &&
                 weft_device_get(alias, &plain) == WEFT_OK && plain == device_of(self));
    }
    return PyBool_FromLong(equal == (op == Py_EQ));
}

static PyGetSetDef device_attributes[] = {
    {"alias", get_alias},
    {"name", get_name},
    FLAG("is_cuda", is_cuda),
    {"is_cpu", get_is_cpu},
    {"ordinal", get_ordinal},
    {"arch", get_arch},
    {"thread_count", get_thread_count},
    {"sm_count", get_sm_count},
    {"uuid", get_uuid},
    {"pci_bus_id", get_pci_bus_id},
    {"max_shared_memory_per_block", get_shared_bytes},
    FLAG("is_primary", is_primary),
    FLAG("is_uva", has_uva),
    FLAG("is_cubin_supported", is_cuda),
    FLAG("is_mempool_supported", has_pool),
    FLAG("is_ipc_supported", has_ipc),
    FLAG("is_managed_memory_supported", has_managed_memory),
    FLAG("is_concurrent_managed_access_supported", has_concurrent_managed_access),
    FLAG("is_cpu_memory_access_from_gpu_supported", reads_host_memory),
    FLAG("is_gpu_memory_access_from_cpu_supported", is_read_by_host),
    FLAG("is_cpu_gpu_atomic_supported", has_host_atomics),
    {"is_capturing", get_is_capturing},
    {"has_context", get_has_context},
    {"has_stream", get_has_context},
    {"context", get_context},
    {"total_memory", get_memory},
    {"free_memory", get_memory, NULL, NULL, "free"},
    {0},
};

static PyMethodDef device_methods[] = {
    {"make_current", device_make_current, METH_NOARGS,
     "Makes the device's context the thread's current one."},
    {"_set_alias", device_set_alias, METH_O, NULL},
    {0},
};

PyTypeObject device_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Device",
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_methods = device_methods,
    .tp_basicsize = sizeof(device_wrapper),
    .tp_getset = device_attributes,
    .tp_str = device_str,
    .tp_repr = device_repr,
    .tp_hash = device_hash,
    .tp_richcompare = device_compare,
};

static weft_device *only_argument(const char *function, const char *name, PyObject *const *args,
                                  Py_ssize_t count, PyObject *keywords) {
    PyObject *given;
    return parse_arguments(function, (const char *[]){name, NULL}, 0, args, count, keywords, &given)
               ? device_from(given)
               : NULL;
}

static PyObject *get_device(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                            PyObject *keywords) {
    weft_device *device = only_argument("get_device", "ident", args, count, keywords);
    has_started = true;
    return device ? device_object(device) : NULL;
}

static PyObject *set_device(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                            PyObject *keywords) {
    weft_device *device = only_argument("set_device", "ident", args, count, keywords);
    if (!device || !succeeded(weft_device_make_current(device))) return NULL;
    *(threads_device ? &threads_device : &current) = device;
    Py_RETURN_NONE;
}

static PyObject *synchronize_device(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                                    PyObject *keywords) {
    weft_device *device = only_argument("synchronize_device", "device", args, count, keywords);
    return none_if(device && SUCCEEDED_UNLOCKED(weft_device_synchronize(device)));
}

static PyObject *synchronize(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return none_if(SUCCEEDED_UNLOCKED(weft_device_synchronize(NULL)));
}
static PyObject *cuda_count(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyLong_FromLong(weft_cuda_device_count());
}

static PyObject *driver_version(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyLong_FromLong(weft_cuda_driver_version());
}

static PyObject *cuda_device(PyObject *Py_UNUSED(module), PyObject *args) {
    int ordinal;
    weft_device *device;
    return PyArg_ParseTuple(args, "i", &ordinal) && succeeded(weft_cuda_device(ordinal, &device))
               ? device_object(device)
               : NULL;
}

static PyObject *device_from_context(PyObject *Py_UNUSED(module), PyObject *object) {
    void *context;
    weft_device *device;
    return parse_address(object, &context) && succeeded(weft_device_from_context(context, &device))
               ? device_object(device)
               : NULL;
}

static PyObject *remove_alias(PyObject *Py_UNUSED(module), PyObject *alias) {
    const char *chars = PyUnicode_AsUTF8(alias);
    return none_if(chars && succeeded(weft_device_remove_alias(chars)));
}

static PyObject *set_device_class(PyObject *Py_UNUSED(module), PyObject *class) {
    if (!PyType_Check(class) || !PyType_IsSubtype((PyTypeObject *)class, &device_type))
        return PyErr_Format(PyExc_TypeError, "expected a class of devices");
    device_class = (PyTypeObject *)Py_NewRef(class);
    Py_RETURN_NONE;
}

static PyObject *set_verify_launches(PyObject *Py_UNUSED(module), PyObject *flag) {
    weft_set_verify_launches(flag == Py_True);
    Py_RETURN_NONE;
}

PyMethodDef device_functions[] = {
    {"has_started", get_has_started, METH_NOARGS, NULL},
    {"driver_version", driver_version, METH_NOARGS, NULL},
    {"cuda_device", cuda_device, METH_VARARGS, NULL},
    {"device_from_context", device_from_context, METH_O, NULL},
    {"remove_alias", remove_alias, METH_O, NULL},
    {"set_device_class", set_device_class, METH_O, NULL},
    {"set_verify_launches", set_verify_launches, METH_O, NULL},
    FAST_METHOD("get_device", get_device, "The device of an alias, or the current device."),
    FAST_METHOD("set_device", set_device, "Makes a device the current one."),
    FAST_METHOD("synchronize_device", synchronize_device, "Waits for the work of one device."),
    {"synchronize", synchronize, METH_NOARGS, "Waits for the work of all devices."},
    {"get_cuda_device_count", cuda_count, METH_NOARGS, "The number of GPUs."},
    {0},
};
