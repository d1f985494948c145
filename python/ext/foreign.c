// Other libraries' memory and streams, and their arrays as launch arguments.
#include "interop.h"
#include "keywords.h"

enum { MOST_AXES = WEFT_MAX_DIMS + 2 };

typedef struct axes {
    int count; // -1 for None
    int64_t values[MOST_AXES];
} axes;

static int parse_axes(PyObject *object, void *out) {
    axes *parsed = out;
    parsed->count = -1;
    PyObject *items = object == Py_None ? NULL : PySequence_Tuple(object);
    if (items && PyTuple_GET_SIZE(items) > MOST_AXES)
        PyErr_Format(PyExc_RuntimeError, "a tensor of %zd dimensions has too many for an array",
                     PyTuple_GET_SIZE(items));
    else if (items)
        parsed->count = (int)PyTuple_GET_SIZE(items);
    for (int d = 0; d < parsed->count && !PyErr_Occurred(); d++)
        parsed->values[d] = PyNumber_AsSsize_t(PyTuple_GET_ITEM(items, d), PyExc_ValueError);
    Py_XDECREF(items);
    return !PyErr_Occurred();
}

static PyObject *wrap_tensor(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_tensor_desc desc = {0};
    weft_foreign_memory memory = {.release = release_object};
    const weft_type *scalar = NULL;
    axes shape = {0}, strides = {0};
    PyObject *owner = NULL;
    const keyword table[] = {
        KEYWORD("address", memory.data),
        KEYWORD("scalar", scalar),
        KEYWORD_AS("shape", shape, parse_axes),
        KEYWORD_AS("strides", strides, parse_axes),
        KEYWORD("device", desc.device),
        KEYWORD("dtype", desc.type),
        OPTIONAL_KEYWORD("read_only", memory.read_only),
        KEYWORD("owner", owner),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    if (!scalar || (strides.count >= 0 && strides.count != shape.count))
        return PyErr_Format(PyExc_ValueError,
                            "expected a scalar type, and a stride for each axis of a tensor");
    desc.scalar = scalar->scalar;
    desc.ndim = shape.count;
    desc.shape = shape.values;
    memory.strides_bytes = strides.count < 0 ? NULL : strides.values;
    memory.owner = Py_NewRef(owner);
    weft_array *array;
    return succeeded(weft_array_wrap_tensor(&desc, &memory, &array)) ? new_array(array, NULL) : NULL;
}

static PyObject *device_from_address(PyObject *Py_UNUSED(module), PyObject *object) {
    void *address;
    weft_device *device;
    return parse_address(object, &address) && succeeded(weft_device_from_address(address, &device))
               ? device_object(device)
               : NULL;
}

// (device, foreign stream), for the device's current stream
static PyObject *order_with(PyObject *args, weft_status (*order)(weft_stream *, uintptr_t)) {
    weft_device *device;
    void *foreign;
    weft_stream *stream = NULL;
    bool ok = PyArg_ParseTuple(args, "O&O&", parse_device, &device, parse_address, &foreign) &&
              succeeded(weft_device_stream(device, &stream)) && succeeded(order(stream, (uintptr_t)foreign));
    weft_stream_release(stream);
    return none_if(ok);
}

static PyObject *take_over(PyObject *Py_UNUSED(module), PyObject *args) {
    return order_with(args, weft_stream_take_over);
}
static PyObject *hand_over(PyObject *Py_UNUSED(module), PyObject *args) {
    return order_with(args, weft_stream_hand_over);
}

// ---- Launch arguments

// (object, element Type or None, kernel name, parameter name) -> (array, stream or None), or None
static PyObject *borrower;

static PyObject *set_borrower(PyObject *Py_UNUSED(module), PyObject *function) {
    Py_XSETREF(borrower, Py_NewRef(function));
    Py_RETURN_NONE;
}

// DLPack's producers only know of the current stream, so a named one waits for that instead.
static bool await_lender(borrowed_array *b, weft_device *device, PyObject *lender) {
    weft_stream *current;
    if (!weft_device_describe(device)->is_cuda || (!b->named && lender == Py_None)) return true;
    if (!succeeded(weft_device_stream(device, &current))) return false;
    if (b->named && weft_stream_describe(b->named)->device != device)
        b->named = NULL; // the launch refuses it
    b->stream = weft_stream_retain(b->named ? b->named : current);
    b->lender =
        (uintptr_t)(lender == Py_None ? weft_stream_describe(current)->handle : PyLong_AsVoidPtr(lender));
    weft_stream_release(current);
    return !PyErr_Occurred() && succeeded(weft_stream_take_over(b->stream, b->lender));
}

bool borrow_array(borrowed_array *b, const weft_kernel *kernel, const weft_parameter *parameter,
                  PyObject *object, weft_arg *out) {
    const weft_type *element = parameter->type->element;
    if (!borrower || (!element && parameter->type->kind != WEFT_TYPE_ANY)) return false;
    PyObject *found = PyObject_CallFunction(borrower, "ONss", object,
                                            element && !element->is_generic ? type_object(element)
                                                                            : Py_NewRef(Py_None),
                                            weft_kernel_name(kernel), parameter->name),
             *array = NULL, *lender = NULL;
    b->is_foreign = found != Py_None;
    bool ok = found && b->is_foreign && PyArg_ParseTuple(found, "O!O", &array_type, &array, &lender);
    if (ok) {
        b->array = Py_NewRef(array);
        out->array = array_from(array);
        ok = out->array && await_lender(b, weft_array_describe(out->array)->device, lender);
    }
    Py_XDECREF(found);
    return ok;
}

void borrowed_array_release(const borrowed_array *b) {
    if (!b->array) return;
    if (b->stream && !PyErr_Occurred() && !succeeded(weft_stream_hand_over(b->stream, b->lender)))
        PyErr_WriteUnraisable(b->array);
    weft_stream_release(b->stream);
    Py_DECREF(b->array);
}

PyMethodDef foreign_functions[] = {
    FAST_METHOD("wrap_tensor", wrap_tensor, NULL), {"device_from_address", device_from_address, METH_O, NULL},
    {"take_over", take_over, METH_VARARGS, NULL},  {"hand_over", hand_over, METH_VARARGS, NULL},
    {"set_borrower", set_borrower, METH_O, NULL},  {0},
};
