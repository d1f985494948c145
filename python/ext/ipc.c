// Arrays that processes share.
#include "interop.h"
#include "keywords.h"

int parse_ipc_handle(PyObject *object, void *out) {
    Py_buffer given;
    if (PyObject_GetBuffer(object, &given, PyBUF_SIMPLE) < 0) return false;
    if (given.len == sizeof(weft_ipc_handle))
        memcpy(out, given.buf, sizeof(weft_ipc_handle));
    else
        PyErr_Format(PyExc_ValueError, "expected an IPC handle of %zu bytes, but found %zd",
                     sizeof(weft_ipc_handle), given.len);
    PyBuffer_Release(&given);
    return !PyErr_Occurred();
}

static PyObject *ipc_handle(PyObject *Py_UNUSED(module), PyObject *object) {
    weft_array *array = array_from(object);
    weft_ipc_handle handle;
    return array && succeeded(weft_array_ipc_handle(array, &handle))
               ? PyBytes_FromStringAndSize(handle.bytes, sizeof handle)
               : NULL;
}

static PyObject *ipc_open(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_ipc_handle handle;
    weft_array_desc desc = {0};
    PyObject *shape = NULL, *strides = NULL;
    const keyword table[] = {
        KEYWORD_AS("handle", handle, parse_ipc_handle),
        KEYWORD("dtype", desc.type),
        KEYWORD("shape", shape),
        KEYWORD("strides", strides),
        KEYWORD("device", desc.device),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    int stride_count = 0;
    int64_t strides_bytes[WEFT_MAX_DIMS];
    if (!parse_shape(shape, &desc.ndim, desc.shape)) return NULL;
    if (strides != Py_None && !parse_shape(strides, &stride_count, strides_bytes)) return NULL;
    if (stride_count && stride_count != desc.ndim)
        return PyErr_Format(PyExc_ValueError, "expected %d strides, but found %R", desc.ndim, strides);
    weft_array *array;
    return SUCCEEDED_UNLOCKED(
               weft_array_open_ipc(&handle, &desc, stride_count ? strides_bytes : NULL, &array))
               ? new_array(array, NULL)
               : NULL;
}

PyMethodDef ipc_functions[] = {
    {"ipc_handle", ipc_handle, METH_O, NULL},
    FAST_METHOD("ipc_open", ipc_open, NULL),
    {0},
};
