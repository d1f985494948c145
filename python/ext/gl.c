// OpenGL buffers. weft.RegisteredGLBuffer adds Warp's signatures.
#include "keywords.h"

typedef struct gl_buffer_object {
    PyObject_HEAD
    weft_gl_buffer *buffer;
} gl_buffer_object;

static weft_gl_buffer *buffer_of(PyObject *self) { return ((gl_buffer_object *)self)->buffer; }

static void gl_buffer_dealloc(PyObject *self) {
    weft_gl_buffer_release(buffer_of(self));
    Py_TYPE(self)->tp_free(self);
}

static PyObject *gl_buffer_register(PyObject *self, KEYWORD_ARGUMENTS) {
    if (buffer_of(self)) return PyErr_Format(PyExc_TypeError, "the object cannot be initialized twice");
    weft_gl_buffer_desc desc = {0};
    const keyword table[] = {
        KEYWORD("name", desc.name),
        KEYWORD("device", desc.device),
        KEYWORD_AS("access", desc.access, parse_int32),
        KEYWORD("may_copy", desc.may_copy),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(succeeded(weft_gl_buffer_register(&desc, &((gl_buffer_object *)self)->buffer)));
}

// _map(dtype, shape)
static PyObject *gl_buffer_map(PyObject *self, PyObject *args) {
    const weft_type *type;
    PyObject *given;
    int ndim;
    int64_t shape[WEFT_MAX_DIMS];
    weft_array *array;
    return PyArg_ParseTuple(args, "O&O", parse_optional_type, &type, &given) &&
                   parse_shape(given, &ndim, shape) &&
                   succeeded(weft_gl_buffer_map(buffer_of(self), type, ndim, shape, &array))
               ? new_array(array, NULL)
               : NULL;
}

static PyObject *gl_buffer_unmap(PyObject *self, PyObject *Py_UNUSED(none)) {
    return none_if(succeeded(weft_gl_buffer_unmap(buffer_of(self))));
}

static PyObject *gl_buffer_copies(PyObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(weft_gl_buffer_copies(buffer_of(self)));
}

static PyMethodDef gl_buffer_methods[] = {
    FAST_METHOD("_register", gl_buffer_register, NULL),
    {"_map", gl_buffer_map, METH_VARARGS, NULL},
    {"unmap", gl_buffer_unmap, METH_NOARGS,
     "Gives the buffer back to OpenGL, after the current stream's work."},
    {0},
};

static PyGetSetDef gl_buffer_attributes[] = {{"copies", gl_buffer_copies}, {0}};

PyTypeObject gl_buffer_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.GLBuffer",
    .tp_basicsize = sizeof(gl_buffer_object),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = gl_buffer_dealloc,
    .tp_methods = gl_buffer_methods,
    .tp_getset = gl_buffer_attributes,
};
