// Kernels: making them from their Python objects, and building them.
#include "keywords.h"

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

// What `Kernel._recipe` gives. The pointers are borrowed from that dict.
typedef struct kernel_recipe {
    weft_function *function;
    PyObject *types; // of an overload's parameters, or None
    weft_kernel_options options;
} kernel_recipe;

static bool parse_recipe(PyObject *dict, kernel_recipe *out) {
    weft_kernel_options *options = &out->options;
    const keyword table[] = {
        KEYWORD_AS("function", out->function, parse_optional_function),
        KEYWORD("types", out->types),
        KEYWORD("max_unroll", options->max_unroll),
        KEYWORD("disable_backward", options->disable_backward),
        KEYWORD("disable_fusion", options->disable_fusion),
        KEYWORD("cpu_order", options->cpu_order),
        KEYWORD("debug", options->debug),
        KEYWORD("verify_floats", options->verify_floats),
        KEYWORD("fast_math", options->fast_math),
        KEYWORD("deterministic", options->deterministic),
        KEYWORD("block_dim", options->block_dim),
        KEYWORD("max_registers", options->max_registers),
        KEYWORD("resident_threads", options->resident_threads),
        {0},
    };
    if (!parse_dict("a kernel's recipe", table, dict)) return false;
    if (options->max_unroll <= 0) options->max_unroll = -1; // to the library, 0 is the default
    return true;
}

weft_kernel *kernel_from(PyObject *object) {
    if (!PyObject_TypeCheck(object, &kernel_type)) {
        PyErr_Format(PyExc_RuntimeError, "expected a function marked with @wp.kernel, but found %R", object);
        return NULL;
    }
    kernel_object *self = (kernel_object *)object;
    if (self->kernel) return self->kernel;
    PyObject *dict = PyObject_CallMethod(object, "_recipe", NULL);
    kernel_recipe recipe = {0};
    weft_kernel *made;
    // Another thread may have made the kernel while Python ran.
    if (dict && parse_recipe(dict, &recipe) && !self->kernel &&
        succeeded(weft_kernel_create(recipe.function, &recipe.options, &made)))
        self->kernel = recipe.types == Py_None ? made : specialized(made, recipe.types);
    Py_XDECREF(dict);
    return self->kernel;
}

static void kernel_dealloc(PyObject *self) {
    weft_kernel_release(((kernel_object *)self)->kernel);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *kernel_build(PyObject *self, KEYWORD_ARGUMENTS) {
    weft_build_desc desc = {0};
    const keyword table[] = {
        KEYWORD("arch", desc.cuda_arch),      KEYWORD("adjoint", desc.adjoint),
        KEYWORD("general", desc.general),     KEYWORD("tangent", desc.tangent),
        KEYWORD("block_dim", desc.block_dim), {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_kernel *kernel =
        weft_kernel_retain(kernel_from(self)); // another thread may have the object forget it
    bool ok = kernel && SUCCEEDED_UNLOCKED(weft_kernel_build(kernel, &desc));
    weft_kernel_release(kernel);
    return none_if(ok);
}

static PyObject *kernel_listing(PyObject *self, KEYWORD_ARGUMENTS) {
    weft_build_desc desc = {0};
    weft_listing stage = WEFT_LISTING_SOURCE;
    const char *pass = NULL;
    const keyword table[] = {
        KEYWORD("arch", desc.cuda_arch),
        KEYWORD("adjoint", desc.adjoint),
        KEYWORD("general", desc.general),
        KEYWORD("tangent", desc.tangent),
        KEYWORD("block_dim", desc.block_dim),
        KEYWORD("stage", stage),
        KEYWORD("after", pass),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_kernel *kernel = weft_kernel_retain(kernel_from(self));
    if (!kernel) return NULL;
    char *chars = NULL;
    bool ok = SUCCEEDED_UNLOCKED(pass ? weft_kernel_listing_after(kernel, &desc, pass, &chars)
                                      : weft_kernel_listing(kernel, &desc, stage, &chars));
    weft_kernel_release(kernel);
    PyObject *text = ok ? PyUnicode_FromString(chars) : NULL;
    free(chars);
    return text;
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
                                       FAST_METHOD("_build", kernel_build, NULL),
                                       FAST_METHOD("_listing", kernel_listing, NULL),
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
