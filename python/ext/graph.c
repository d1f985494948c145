// Captures and graphs.
#include "ext.h"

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

static PyMethodDef graph_methods[] = {
    {"_launch", graph_launch, METH_O, NULL}, {"_write_dot", graph_write_dot, METH_VARARGS, NULL}, {0}};
static PyGetSetDef graph_attributes[] = {{"device", graph_device}, {0}};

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

// capture_begin(device, stream, external, mode)
static PyObject *capture_begin(PyObject *Py_UNUSED(module), PyObject *args) {
    static const weft_capture_mode modes[] = {WEFT_CAPTURE_GLOBAL, WEFT_CAPTURE_THREAD_LOCAL,
                                              WEFT_CAPTURE_RELAXED};
    PyObject *device, *stream;
    int external;
    unsigned mode;
    weft_capture_desc desc = {0};
    if (!PyArg_ParseTuple(args, "OOpI", &device, &stream, &external, &mode) ||
        !parse_target(device, stream, &desc))
        return NULL;
    desc.external = external;
    desc.mode = mode < 3 ? modes[mode] : mode;
    return none_if(SUCCEEDED_UNLOCKED(weft_capture_begin(&desc)));
}

// capture_end(device, stream, class)
static PyObject *capture_end(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *device, *stream;
    PyTypeObject *class;
    weft_capture_desc desc = {0};
    if (!PyArg_ParseTuple(args, "OOO!", &device, &stream, &PyType_Type, &class) ||
        !parse_target(device, stream, &desc))
        return NULL;
    graph_object *self = (graph_object *)(PyType_IsSubtype(class, &graph_type)
                                              ? class->tp_alloc(class, 0)
                                              : PyErr_Format(PyExc_TypeError, "expected a class of graphs"));
    if (self && !SUCCEEDED_UNLOCKED(weft_capture_end(&desc, &self->graph))) Py_CLEAR(self);
    return (PyObject *)self;
}

typedef struct bodies {
    PyObject *callables[2];
    bool are_captured;
} bodies;

static weft_status call_one(const bodies *b, int index) {
    return b->are_captured ? call_captured_body(b->callables[index]) : call_back(b->callables[index], -1);
}

static weft_status call_body(void *b) { return call_one(b, 0); }
static weft_status call_otherwise(void *b) { return call_one(b, 1); }

static bool is_captured(const weft_condition_desc *desc) {
    weft_device *device = weft_array_describe(desc->condition)->device;
    if (!weft_device_describe(device)->is_cuda) return weft_device_is_capturing(device);
    weft_stream *stream = weft_stream_retain(desc->stream);
    bool captures =
        (stream || weft_device_stream(device, &stream) == WEFT_OK) && weft_stream_is_capturing(stream);
    weft_stream_release(stream);
    return captures;
}

// capture_condition(condition, stream, body, otherwise, loops)
static PyObject *capture_condition(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *condition;
    bodies b;
    int loops;
    weft_condition_desc desc = {.user = &b};
    if (!PyArg_ParseTuple(args, "OO&OOp", &condition, parse_stream, &desc.stream, &b.callables[0],
                          &b.callables[1], &loops) ||
        !(desc.condition = array_from(condition)))
        return NULL;
    b.are_captured = is_listing_steps() && is_captured(&desc);
    desc.body = b.callables[0] == Py_None ? NULL : call_body;
    desc.otherwise = b.callables[1] == Py_None ? NULL : call_otherwise;
    return none_if(SUCCEEDED_UNLOCKED(loops ? weft_graph_while(&desc) : weft_graph_if(&desc)));
}

static PyObject *has_conditions(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyBool_FromLong(weft_cuda_has_conditions());
}

PyMethodDef graph_functions[] = {
    {"capture_begin", capture_begin, METH_VARARGS, NULL},
    {"capture_end", capture_end, METH_VARARGS, NULL},
    {"capture_condition", capture_condition, METH_VARARGS, NULL},
    {"is_conditional_graph_supported", has_conditions, METH_NOARGS,
     "Whether the CUDA driver can capture conditionals."},
    {0},
};
