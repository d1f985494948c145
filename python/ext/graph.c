// Captures and graphs.
#include "keywords.h"

typedef struct graph_object {
    PyObject_HEAD
    weft_graph *graph;
} graph_object;

static weft_graph *graph_of(PyObject *self) { return ((graph_object *)self)->graph; }

static void graph_dealloc(PyObject *self) {
    weft_graph_release(graph_of(self));
    Py_TYPE(self)->tp_free(self);
}

static PyObject *graph_launch(PyObject *self, PyObject *object) {
    weft_stream *stream;
    return none_if(parse_stream(object, &stream) &&
                   SUCCEEDED_UNLOCKED(weft_graph_launch(graph_of(self), stream)));
}

static PyObject *graph_write_dot(PyObject *self, PyObject *args) {
    PyObject *path;
    int verbose;
    if (!PyArg_ParseTuple(args, "O&p", PyUnicode_FSConverter, &path, &verbose)) return NULL;
    bool ok = succeeded(weft_graph_write_dot(graph_of(self), PyBytes_AS_STRING(path), verbose));
    Py_DECREF(path);
    return none_if(ok);
}

static PyObject *graph_device(PyObject *self, void *Py_UNUSED(closure)) {
    return device_object(weft_graph_device(graph_of(self)));
}

// ---- Saved graphs

// `pairs` is a tuple of (name, array).
static bool parse_params(PyObject *pairs, weft_graph_param *out) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(pairs); i++) {
        if (!PyArg_Parse(PyTuple_GET_ITEM(pairs, i), "(sO&)", &out[i].name, parse_array, &out[i].array))
            return false;
    }
    return true;
}

// _save(path, pairs, adds_ptx)
static PyObject *graph_save(PyObject *self, PyObject *args) {
    PyObject *path, *pairs;
    int adds_ptx;
    if (!PyArg_ParseTuple(args, "O&O!p", PyUnicode_FSConverter, &path, &PyTuple_Type, &pairs, &adds_ptx))
        return NULL;
    weft_graph_param *params = PyMem_New(weft_graph_param, (size_t)PyTuple_GET_SIZE(pairs));
    weft_graph_save_desc desc = {params, (int)PyTuple_GET_SIZE(pairs), adds_ptx};
    if (!params) PyErr_NoMemory();
    bool ok = params && parse_params(pairs, params) &&
              SUCCEEDED_UNLOCKED(weft_graph_save(graph_of(self), &desc, PyBytes_AS_STRING(path)));
    PyMem_Free(params);
    Py_DECREF(path);
    return none_if(ok);
}

// For each name, the address and the number of bytes.
static PyObject *graph_list_params(PyObject *self, PyObject *Py_UNUSED(none)) {
    PyObject *all = PyDict_New();
    const weft_graph_param *param;
    for (int i = 0; all && (param = weft_graph_param_at(graph_of(self), i)); i++) {
        const weft_array_info *info = weft_array_describe(param->array);
        PyObject *pair = Py_BuildValue("KL", (unsigned long long)(uintptr_t)info->data,
                                       (long long)info->size * (long long)info->type->size_bytes);
        if (!pair || PyDict_SetItemString(all, param->name, pair) < 0) Py_CLEAR(all);
        Py_XDECREF(pair);
    }
    return all;
}

static PyObject *copy_param(PyObject *self, PyObject *args,
                            weft_status (*copy)(weft_graph *, const char *, weft_array *)) {
    const char *name;
    weft_array *array;
    return none_if(PyArg_ParseTuple(args, "sO&", &name, parse_array, &array) &&
                   SUCCEEDED_UNLOCKED(copy(graph_of(self), name, array)));
}

static PyObject *graph_set_param(PyObject *self, PyObject *args) {
    return copy_param(self, args, weft_graph_set_param);
}

static PyObject *graph_get_param(PyObject *self, PyObject *args) {
    return copy_param(self, args, weft_graph_get_param);
}

static PyObject *graph_is_loaded(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(weft_graph_is_loaded(graph_of(self)));
}

// ---- The type and the functions

static PyMethodDef graph_methods[] = {
    {"_launch", graph_launch, METH_O, NULL},
    {"_write_dot", graph_write_dot, METH_VARARGS, NULL},
    {"_save", graph_save, METH_VARARGS, NULL},
    {"_list_params", graph_list_params, METH_NOARGS, NULL},
    {"_set_param", graph_set_param, METH_VARARGS, NULL},
    {"_get_param", graph_get_param, METH_VARARGS, NULL},
    {0},
};
static PyGetSetDef graph_attributes[] = {
    {"device", graph_device},
    {"is_loaded", graph_is_loaded, NULL, "Whether it comes from a saved graph, and not from a capture."},
    {0},
};

PyTypeObject graph_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Graph",
    .tp_basicsize = sizeof(graph_object),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_dealloc = graph_dealloc,
    .tp_methods = graph_methods,
    .tp_getset = graph_attributes,
};

// The current device is the default only where no stream says otherwise.
static bool parse_target(PyObject *device, PyObject *stream, weft_capture_desc *out) {
    return parse_stream(stream, &out->stream) && (out->stream || parse_device(device, &out->device));
}

static PyObject *capture_begin(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    static const weft_capture_mode modes[] = {WEFT_CAPTURE_GLOBAL, WEFT_CAPTURE_THREAD_LOCAL,
                                              WEFT_CAPTURE_RELAXED};
    PyObject *device = NULL, *stream = NULL;
    unsigned mode = 0;
    weft_capture_desc desc = {0};
    const keyword table[] = {
        KEYWORD("device", device),
        KEYWORD("stream", stream),
        KEYWORD("external", desc.external),
        KEYWORD("mode", mode),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    if (!parse_target(device, stream, &desc)) return NULL;
    desc.mode = mode < 3 ? modes[mode] : mode;
    return none_if(SUCCEEDED_UNLOCKED(weft_capture_begin(&desc)));
}

// It has no graph yet.
static graph_object *new_graph(PyTypeObject *class) {
    return (graph_object *)(PyType_IsSubtype(class, &graph_type)
                                ? class->tp_alloc(class, 0)
                                : PyErr_Format(PyExc_TypeError, "expected a class of graphs"));
}

// capture_end(device, stream, class)
static PyObject *capture_end(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *device, *stream;
    PyTypeObject *class;
    weft_capture_desc desc = {0};
    if (!PyArg_ParseTuple(args, "OOO!", &device, &stream, &PyType_Type, &class) ||
        !parse_target(device, stream, &desc))
        return NULL;
    graph_object *self = new_graph(class);
    if (self && !SUCCEEDED_UNLOCKED(weft_capture_end(&desc, &self->graph))) Py_CLEAR(self);
    return (PyObject *)self;
}

// graph_load(path, device, class)
static PyObject *graph_load(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *path;
    weft_device *device;
    PyTypeObject *class;
    if (!PyArg_ParseTuple(args, "O&O&O!", PyUnicode_FSConverter, &path, parse_device, &device, &PyType_Type,
                          &class))
        return NULL;
    graph_object *self = new_graph(class);
    if (self && !SUCCEEDED_UNLOCKED(weft_graph_load(PyBytes_AS_STRING(path), device, &self->graph)))
        Py_CLEAR(self);
    Py_DECREF(path);
    return (PyObject *)self;
}

// graph_parse(bytes, device, class)
static PyObject *graph_parse(PyObject *Py_UNUSED(module), PyObject *args) {
    Py_buffer bytes;
    weft_device *device;
    PyTypeObject *class;
    if (!PyArg_ParseTuple(args, "y*O&O!", &bytes, parse_device, &device, &PyType_Type, &class)) return NULL;
    graph_object *self = new_graph(class);
    if (self &&
        !SUCCEEDED_UNLOCKED(weft_graph_parse("<bytes>", bytes.buf, (size_t)bytes.len, device, &self->graph)))
        Py_CLEAR(self);
    PyBuffer_Release(&bytes);
    return (PyObject *)self;
}

typedef struct bodies {
    PyObject *body, *otherwise; // callables, or None
    bool are_captured;
} bodies;

static weft_status call_one(const bodies *b, PyObject *callable) {
    return b->are_captured ? call_captured_body(callable) : call_back(callable, -1);
}

static weft_status call_body(void *b) { return call_one(b, ((bodies *)b)->body); }
static weft_status call_otherwise(void *b) { return call_one(b, ((bodies *)b)->otherwise); }

static bool is_captured(const weft_condition_desc *desc) {
    weft_device *device = weft_array_describe(desc->condition)->device;
    if (!weft_device_describe(device)->is_cuda) return weft_device_is_capturing(device);
    weft_stream *stream = weft_stream_retain(desc->stream);
    bool captures =
        (stream || weft_device_stream(device, &stream) == WEFT_OK) && weft_stream_is_capturing(stream);
    weft_stream_release(stream);
    return captures;
}

static PyObject *capture_condition(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    bodies b = {.otherwise = Py_None};
    bool loops = false;
    weft_condition_desc desc = {.user = &b};
    const keyword table[] = {
        KEYWORD_AS("condition", desc.condition, parse_array),
        KEYWORD("stream", desc.stream),
        KEYWORD("body", b.body),
        OPTIONAL_KEYWORD("otherwise", b.otherwise),
        OPTIONAL_KEYWORD("loops", loops),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    b.are_captured = is_listing_steps() && is_captured(&desc);
    desc.body = b.body == Py_None ? NULL : call_body;
    desc.otherwise = b.otherwise == Py_None ? NULL : call_otherwise;
    return none_if(SUCCEEDED_UNLOCKED(loops ? weft_graph_while(&desc) : weft_graph_if(&desc)));
}

static PyObject *has_conditions(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyBool_FromLong(weft_cuda_has_conditions());
}

PyMethodDef graph_functions[] = {
    FAST_METHOD("capture_begin", capture_begin, NULL),
    {"capture_end", capture_end, METH_VARARGS, NULL},
    {"graph_load", graph_load, METH_VARARGS, NULL},
    {"graph_parse", graph_parse, METH_VARARGS, NULL},
    FAST_METHOD("capture_condition", capture_condition, NULL),
    {"is_conditional_graph_supported", has_conditions, METH_NOARGS,
     "Whether the CUDA driver can capture conditionals."},
    {0},
};
