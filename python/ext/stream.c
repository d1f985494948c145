// Streams and events. weft.Stream and weft.Event add Warp's signatures.

#include "interop.h"
#include "keywords.h"

typedef struct stream_object {
    PyObject_HEAD
    weft_stream *stream;
} stream_object;

typedef struct event_object {
    PyObject_HEAD
    weft_event *event;
} event_object;

int parse_stream(PyObject *object, void *out) {
    bool is_given = object && object != Py_None;
    weft_stream *stream = *(weft_stream **)out =
        is_given && PyObject_TypeCheck(object, &stream_type) ? ((stream_object *)object)->stream : NULL;
    return stream || !is_given ||
           PyErr_Format(PyExc_TypeError, "expected a Stream, but found %s", Py_TYPE(object)->tp_name);
}

static int parse_event(PyObject *object, void *out) {
    weft_event *event = *(weft_event **)out =
        PyObject_TypeCheck(object, &event_type) ? ((event_object *)object)->event : NULL;
    return event || object == Py_None ||
           PyErr_Format(PyExc_TypeError, "expected an Event, but found %s", Py_TYPE(object)->tp_name);
}

static bool is_blank(const void *handle) {
    return !handle || PyErr_Format(PyExc_TypeError, "the object cannot be initialized twice");
}

static const void *made(const void *info) {
    return info ? info : PyErr_Format(PyExc_RuntimeError, "the object was never initialized");
}

// ---- Streams

static weft_stream *stream_of(PyObject *self) { return ((stream_object *)self)->stream; }

static void stream_dealloc(PyObject *self) {
    weft_stream_release(stream_of(self));
    Py_TYPE(self)->tp_free(self);
}

static PyObject *stream_create(PyObject *self, KEYWORD_ARGUMENTS) {
    weft_stream_desc desc = {0};
    const keyword table[] = {
        KEYWORD("device", desc.device),
        KEYWORD("priority", desc.priority),
        KEYWORD("non_blocking", desc.non_blocking),
        {0},
    };
    if (!is_blank(stream_of(self)) || !PARSE_KEYWORDS(table)) return NULL;
    return none_if(succeeded(weft_stream_create(&desc, &((stream_object *)self)->stream)));
}

// _wrap(device, handle)
static PyObject *stream_wrap(PyObject *self, PyObject *args) {
    weft_device *device;
    void *handle;
    return none_if(is_blank(stream_of(self)) &&
                   PyArg_ParseTuple(args, "O&O&", parse_device, &device, parse_address, &handle) &&
                   succeeded(weft_stream_wrap(device, handle, &((stream_object *)self)->stream)));
}

// _take_current(device)
static PyObject *stream_take_current(PyObject *self, PyObject *object) {
    weft_device *device;
    return none_if(is_blank(stream_of(self)) && parse_device(object, &device) &&
                   succeeded(weft_device_stream(device, &((stream_object *)self)->stream)));
}

// _make_current(device, order)
static PyObject *stream_make_current(PyObject *self, PyObject *args) {
    weft_device *device;
    int order;
    return none_if(PyArg_ParseTuple(args, "O&p", parse_device, &device, &order) &&
                   succeeded(weft_device_set_stream(device, stream_of(self), order)));
}

static PyObject *stream_record(PyObject *self, PyObject *args) {
    weft_event *event;
    int external;
    return none_if(PyArg_ParseTuple(args, "O&p", parse_event, &event, &external) &&
                   succeeded(weft_stream_record(stream_of(self), event, external)));
}

static PyObject *stream_wait_event(PyObject *self, PyObject *args) {
    weft_event *event;
    int external;
    return none_if(PyArg_ParseTuple(args, "O&p", parse_event, &event, &external) &&
                   succeeded(weft_stream_wait_event(stream_of(self), event, external)));
}

static PyObject *stream_wait_stream(PyObject *self, PyObject *args) {
    weft_stream *other;
    weft_event *event;
    int external;
    return none_if(PyArg_ParseTuple(args, "O&O&p", parse_stream, &other, parse_event, &event, &external) &&
                   succeeded(weft_stream_wait_stream(stream_of(self), other, event, external)));
}

static PyObject *stream_synchronize(PyObject *self, PyObject *Py_UNUSED(none)) {
    return none_if(SUCCEEDED_UNLOCKED(weft_stream_synchronize(stream_of(self))));
}

#define GETTER(name, value)                                                                                  \
    static PyObject *stream_##name(PyObject *self, void *Py_UNUSED(closure)) {                               \
        const weft_stream_info *info = made(weft_stream_describe(stream_of(self)));                          \
        return info ? (value) : NULL;                                                                        \
    }
GETTER(device, device_object(info->device))
GETTER(handle, info->handle ? PyLong_FromVoidPtr(info->handle) : Py_NewRef(Py_None))
GETTER(priority, PyLong_FromLong(info->priority))
GETTER(is_blocking, PyBool_FromLong(info->is_blocking))
GETTER(is_owned, PyBool_FromLong(info->is_owned))
GETTER(is_capturing, PyBool_FromLong(weft_stream_is_capturing(stream_of(self))))
GETTER(identity, PyLong_FromVoidPtr(stream_of(self)))
#undef GETTER

static PyObject *stream_is_complete(PyObject *self, void *Py_UNUSED(closure)) {
    bool is_complete;
    return succeeded(weft_stream_is_complete(stream_of(self), &is_complete)) ? PyBool_FromLong(is_complete)
                                                                             : NULL;
}

static PyGetSetDef stream_attributes[] = {
    {"device", stream_device},
    {"cuda_stream", stream_handle},
    {"priority", stream_priority},
    {"is_blocking", stream_is_blocking},
    {"owner", stream_is_owned},
    {"is_capturing", stream_is_capturing},
    {"is_complete", stream_is_complete},
    {"_identity", stream_identity},
    {0},
};

static PyMethodDef stream_methods[] = {
    FAST_METHOD("_create", stream_create, NULL),
    {"_wrap", stream_wrap, METH_VARARGS, NULL},
    {"_take_current", stream_take_current, METH_O, NULL},
    {"_make_current", stream_make_current, METH_VARARGS, NULL},
    {"_record", stream_record, METH_VARARGS, NULL},
    {"_wait_event", stream_wait_event, METH_VARARGS, NULL},
    {"_wait_stream", stream_wait_stream, METH_VARARGS, NULL},
    {"synchronize", stream_synchronize, METH_NOARGS, "Waits for the stream's work."},
    {0},
};

PyTypeObject stream_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Stream",
    .tp_basicsize = sizeof(stream_object),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = stream_dealloc,
    .tp_methods = stream_methods,
    .tp_getset = stream_attributes,
};

// ---- Events

static weft_event *event_of(PyObject *self) { return ((event_object *)self)->event; }

static void event_dealloc(PyObject *self) {
    weft_event_release(event_of(self));
    Py_TYPE(self)->tp_free(self);
}

static PyObject *event_create(PyObject *self, KEYWORD_ARGUMENTS) {
    weft_event_desc desc = {0};
    void *handle = NULL;
    const keyword table[] = {
        KEYWORD("device", desc.device),
        KEYWORD("handle", handle),
        KEYWORD("timed", desc.timed),
        KEYWORD("interprocess", desc.interprocess),
        {0},
    };
    if (!is_blank(event_of(self)) || !PARSE_KEYWORDS(table)) return NULL;
    weft_event **out = &((event_object *)self)->event;
    return none_if(succeeded(handle ? weft_event_wrap(&desc, handle, out) : weft_event_create(&desc, out)));
}

// _open(ipc_handle, device)
static PyObject *event_open(PyObject *self, PyObject *args) {
    weft_ipc_handle handle;
    weft_device *device;
    return none_if(is_blank(event_of(self)) &&
                   PyArg_ParseTuple(args, "O&O&", parse_ipc_handle, &handle, parse_device, &device) &&
                   succeeded(weft_event_open_ipc(&handle, device, &((event_object *)self)->event)));
}

static PyObject *event_ipc_handle(PyObject *self, PyObject *Py_UNUSED(none)) {
    weft_ipc_handle handle;
    return succeeded(weft_event_ipc_handle(event_of(self), &handle))
               ? PyBytes_FromStringAndSize(handle.bytes, sizeof handle)
               : NULL;
}

static PyObject *event_synchronize(PyObject *self, PyObject *Py_UNUSED(none)) {
    return none_if(SUCCEEDED_UNLOCKED(weft_event_synchronize(event_of(self))));
}

static PyObject *event_elapsed(PyObject *self, PyObject *object) {
    weft_event *end;
    float milliseconds;
    return parse_event(object, &end) && succeeded(weft_event_elapsed(event_of(self), end, &milliseconds))
               ? PyFloat_FromDouble(milliseconds)
               : NULL;
}

#define GETTER(name, value)                                                                                  \
    static PyObject *event_##name(PyObject *self, void *Py_UNUSED(closure)) {                                \
        const weft_event_info *info = made(weft_event_describe(event_of(self)));                             \
        return info ? (value) : NULL;                                                                        \
    }
GETTER(device, device_object(info->device))
GETTER(handle, PyLong_FromVoidPtr(info->handle))
GETTER(is_timed, PyBool_FromLong(info->is_timed))
GETTER(is_owned, PyBool_FromLong(info->is_owned))

static PyObject *event_is_complete(PyObject *self, void *Py_UNUSED(closure)) {
    bool is_complete;
    return succeeded(weft_event_is_complete(event_of(self), &is_complete)) ? PyBool_FromLong(is_complete)
                                                                           : NULL;
}

static PyGetSetDef event_attributes[] = {
    {"device", event_device},  {"cuda_event", event_handle},       {"enable_timing", event_is_timed},
    {"owner", event_is_owned}, {"is_complete", event_is_complete}, {0},
};

static PyMethodDef event_methods[] = {
    FAST_METHOD("_create", event_create, NULL),
    {"_open", event_open, METH_VARARGS, NULL},
    {"ipc_handle", event_ipc_handle, METH_NOARGS, "64 bytes with which another process can open the event."},
    {"_elapsed", event_elapsed, METH_O, NULL},
    {"synchronize", event_synchronize, METH_NOARGS, "Waits for the work in front of the last record."},
    {0},
};

PyTypeObject event_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Event",
    .tp_basicsize = sizeof(event_object),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = event_dealloc,
    .tp_methods = event_methods,
    .tp_getset = event_attributes,
};
