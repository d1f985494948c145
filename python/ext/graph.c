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
    FAST_METHOD("capture_condition", capture_condition, NULL),
    {"is_conditional_graph_supported", has_conditions, METH_NOARGS,
     "Whether the CUDA driver can capture conditionals."},
    {0},
};
