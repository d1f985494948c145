// Kernels: making them from their Python objects, and building them.
#include "ext.h"

typedef struct kernel_object {
    PyObject_HEAD
    weft_kernel *kernel; // made on first use, when the options of its module are final
} kernel_object;

// Takes over the reference to `generic`.
static weft_kernel *specialized(weft_kernel *generic, PyObject *tuple) {
    Py_ssize_t count = PyTuple_Size(tuple);
    const weft_type **types = count < 0 ? NULL : PyMem_Calloc((size_t)count + 1, sizeof(weft_type *));
    weft_kernel *made = NULL;
    for (Py_ssize_t i = 0; types && i < count; i++) types[i] = type_from(PyTuple_GET_ITEM(tuple, i));
    if (types && succeeded(weft_kernel_specialize(generic, types, (int)count, &made)))
        weft_kernel_retain(made);
    if (!types && count >= 0) PyErr_NoMemory();
    PyMem_Free(types);
    weft_kernel_release(generic);
    return made;
}

weft_kernel *kernel_from(PyObject *object) {
    if (!PyObject_TypeCheck(object, &kernel_type)) {
        PyErr_Format(PyExc_RuntimeError, "expected a function marked with @wp.kernel, but found %R", object);
        return NULL;
    }
    kernel_object *self = (kernel_object *)object;
    if (self->kernel) return self->kernel;
    PyObject *recipe = PyObject_CallMethod(object, "_recipe", NULL);
    function_object *function;
    PyObject *types;
    int max_unroll, backward, fusion, order, debug, verify, fast, deterministic, block_dim;
    if (recipe &&
        PyArg_ParseTuple(recipe, "O!Oippippppi", &function_type, &function, &types, &max_unroll, &backward,
                         &fusion, &order, &debug, &verify, &fast, &deterministic, &block_dim) &&
        !self->kernel) {
        weft_kernel_options options = {max_unroll > 0 ? max_unroll : -1,
                                       !backward,
                                       !fusion,
                                       (weft_order)order,
                                       debug,
                                       verify,
                                       fast,
                                       deterministic,
                                       .block_dim = block_dim};
        weft_kernel *made;
        if (succeeded(weft_kernel_create(function->function, &options, &made)))
            self->kernel = types == Py_None ? made : specialized(made, types);
    }
    Py_XDECREF(recipe);
    return self->kernel;
}

static void kernel_dealloc(PyObject *self) {
    weft_kernel_release(((kernel_object *)self)->kernel);
    Py_TYPE(self)->tp_free(self);
}

// (arch, adjoint, general, tangent, listing, pass, block_dim): builds the form if `listing` is negative.
// `pass` may be None.
static PyObject *kernel_compile(PyObject *self, PyObject *args) {
    int arch, adjoint, general, tangent, listing, block_dim = 0;
    const char *pass = NULL;
    weft_kernel *kernel =
        PyArg_ParseTuple(args, "ipppi|zi", &arch, &adjoint, &general, &tangent, &listing, &pass, &block_dim)
            ? kernel_from(self)
            : NULL;
    if (!kernel) return NULL;
    weft_build_desc desc = {arch, adjoint, general, tangent, block_dim};
    char *chars = NULL;
    weft_kernel_retain(kernel); // another thread may have the object forget it
    bool ok = SUCCEEDED_UNLOCKED(listing < 0 ? weft_kernel_build(kernel, &desc)
                                 : pass      ? weft_kernel_listing_after(kernel, &desc, pass, &chars)
                                        : weft_kernel_listing(kernel, &desc, (weft_listing)listing, &chars));
    weft_kernel_release(kernel);
    PyObject *result = chars ? PyUnicode_FromString(chars) : none_if(ok);
    free(chars);
    return result;
}

static PyObject *kernel_make(PyObject *self, PyObject *Py_UNUSED(none)) { return none_if(kernel_from(self)); }

static PyObject *kernel_hash(PyObject *self, PyObject *Py_UNUSED(none)) {
    uint64_t hash[2];
    weft_kernel *kernel = weft_kernel_retain(kernel_from(self));
    bool ok = kernel && succeeded(weft_kernel_hash(kernel, hash));
    weft_kernel_release(kernel);
    return ok ? PyBytes_FromStringAndSize((const char *)hash, sizeof hash) : NULL;
}

static PyObject *kernel_forget(PyObject *self, PyObject *Py_UNUSED(none)) {
    weft_kernel *old = ((kernel_object *)self)->kernel;
    ((kernel_object *)self)->kernel = NULL;
    weft_kernel_release(old);
    Py_RETURN_NONE;
}

// The parameter types of each specialization of the kernel as it is now built.
static PyObject *kernel_specializations(PyObject *self, PyObject *Py_UNUSED(none)) {
    PyObject *all = PyList_New(0);
    const weft_kernel *found;
    for (int i = 0; all && (found = weft_kernel_specialization(((kernel_object *)self)->kernel, i)); i++) {
        PyObject *types = PyTuple_New(weft_kernel_parameter_count(found));
        for (int p = 0; types && p < PyTuple_GET_SIZE(types); p++) {
            PyObject *type = type_object(weft_kernel_parameter(found, p)->type);
            if (!type || PyTuple_SetItem(types, p, type) < 0) Py_CLEAR(types);
        }
        if (!types || PyList_Append(all, types) < 0) Py_CLEAR(all);
        Py_XDECREF(types);
    }
    return all;
}

static PyMethodDef kernel_methods[] = {{"_specializations", kernel_specializations, METH_NOARGS, NULL},
                                       {"_forget", kernel_forget, METH_NOARGS, NULL},
                                       {"_hash", kernel_hash, METH_NOARGS, NULL},
                                       {"_make", kernel_make, METH_NOARGS, NULL},
                                       {"_compile", kernel_compile, METH_VARARGS, NULL},
                                       {0}};

PyTypeObject kernel_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Kernel",
    .tp_basicsize = sizeof(kernel_object),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = kernel_dealloc,
    .tp_methods = kernel_methods,
};

// ((kernel, ...), (device, ...), block_dim): builds the forward pass of each kernel for the device beside it.
static PyObject *build_kernels(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *objects, *devices;
    int block_dim;
    if (!PyArg_ParseTuple(args, "O!O!i", &PyTuple_Type, &objects, &PyTuple_Type, &devices, &block_dim))
        return NULL;
    int count = (int)PyTuple_GET_SIZE(objects), held = 0;
    weft_kernel **kernels = PyMem_Calloc((size_t)count + 1, sizeof(weft_kernel *));
    weft_build_desc *descs = PyMem_Calloc((size_t)count + 1, sizeof *descs);
    if (!kernels || !descs) PyErr_NoMemory();
    for (; kernels && descs && held < count && !PyErr_Occurred(); held++) {
        PyObject *named = PyTuple_GetItem(devices, held);
        const weft_device *device = named ? device_from(named) : NULL;
        if (!device) continue;
        descs[held].cuda_arch = weft_device_describe(device)->arch;
        descs[held].block_dim = block_dim || !descs[held].cuda_arch ? weft_lane_count(device, block_dim) : 0;
        kernels[held] = weft_kernel_retain(kernel_from(PyTuple_GET_ITEM(objects, held)));
    }
    bool ok = !PyErr_Occurred() && SUCCEEDED_UNLOCKED(weft_kernels_build(kernels, descs, count));
    while (held) weft_kernel_release(kernels[--held]);
    PyMem_Free(kernels);
    PyMem_Free(descs);
    return none_if(ok);
}

PyMethodDef kernel_functions[] = {{"build_kernels", build_kernels, METH_VARARGS, NULL}, {0}};
