// Arrays: creation, views and copies. weft.array adds what concerns NumPy.
#include "keywords.h"

weft_array *array_from(PyObject *object) {
    weft_array *array = PyObject_TypeCheck(object, &array_type) ? ((array_object *)object)->array : NULL;
    if (!array && PyObject_TypeCheck(object, &array_type))
        PyErr_SetString(PyExc_ValueError, "the array has no memory: its address is NULL");
    else if (!array)
        PyErr_Format(PyExc_TypeError, "expected a Weft array, but found %s", Py_TYPE(object)->tp_name);
    return array;
}

PyObject *new_array(weft_array *array, PyObject *dtype) {
    PyTypeObject *class = (PyTypeObject *)hooks.array_class;
    array_object *self = (array_object *)class->tp_alloc(class, 0);
    if (!self) {
        weft_array_release(array);
        return NULL;
    }
    self->array = array;
    self->dtype = Py_XNewRef(dtype);
    return (PyObject *)self;
}

static PyObject *new_typed_view(PyObject *parent, weft_array *view, PyObject *dtype) {
    PyObject *made = new_array(view, dtype), *base = ((array_object *)parent)->base;
    if (made) ((array_object *)made)->base = Py_NewRef(base ? base : parent);
    return made;
}

static PyObject *new_view(PyObject *parent, weft_status status, weft_array *view) {
    return succeeded(status) ? new_typed_view(parent, view, ((array_object *)parent)->dtype) : NULL;
}

static int array_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((array_object *)self)->dtype);
    Py_VISIT(((array_object *)self)->grad);
    Py_VISIT(((array_object *)self)->base);
    return 0;
}

static int array_clear(PyObject *self) {
    Py_CLEAR(((array_object *)self)->dtype);
    Py_CLEAR(((array_object *)self)->grad);
    Py_CLEAR(((array_object *)self)->base);
    Py_CLEAR(((array_object *)self)->ptr);
    return 0;
}

static void array_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    array_clear(self);
    weft_array_release(((array_object *)self)->array);
    Py_TYPE(self)->tp_free(self);
}

// ---- Creation

enum {
    SHAPE,
    DTYPE,
    DEVICE,
    REQUIRES_GRAD,
    PINNED,
    RETAIN_GRAD,
    LENGTH,
    STRIDES,
    UNUSED_NDIM,
    CREATION_ARGUMENTS
};

static bool parse_strides(PyObject *given, int64_t *strides, weft_array_desc *desc) {
    int count;
    if (!given || given == Py_None) return true;
    if (!parse_shape(given, &count, strides)) return false;
    desc->strides_bytes = strides;
    return count == desc->ndim ||
           PyErr_Format(PyExc_ValueError, "expected %d strides, but found %R", desc->ndim, given);
}

static bool parse_desc(PyObject *const *given, weft_array_desc *desc) {
    bool pinned;
    if (!parse_flag(given[PINNED], &pinned)) return false;
    if (given[SHAPE] && given[LENGTH])
        return PyErr_Format(PyExc_TypeError, "expected either shape or n for an array, but found both");
    PyObject *shape = given[SHAPE] ? given[SHAPE] : given[LENGTH];
    desc->type = require_type(given[DTYPE] ? given[DTYPE] : (PyObject *)&PyFloat_Type);
    desc->device = desc->type ? device_from(given[DEVICE]) : NULL;
    if (pinned && desc->device && !weft_device_describe(desc->device)->is_cuda)
        desc->memory = WEFT_MEMORY_PINNED;
    return desc->device && (!shape || parse_shape(shape, &desc->ndim, desc->shape)) &&
           parse_flag(given[REQUIRES_GRAD], &desc->requires_grad);
}

// Python's own float, int and bool are replaced by Weft's classes when the dtype is asked for.
static PyObject *kept_dtype(PyObject *dtype) {
    return dtype && PyType_Check(dtype) && PyType_HasFeature((PyTypeObject *)dtype, Py_TPFLAGS_HEAPTYPE)
               ? dtype
               : NULL;
}

static int set_retain_grad(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    bool wanted;
    return parse_flag(value, &wanted) &&
                   succeeded(weft_array_set_retain_grad(((array_object *)self)->array, wanted))
               ? 0
               : -1;
}

static PyObject *create(const char *function, bool uninitialized, PyObject *const *args, Py_ssize_t count,
                        PyObject *keywords) {
    static const char *const names[] = {"shape",       "dtype", "device",  "requires_grad", "pinned",
                                        "retain_grad", "n",     "strides", "ndim",          NULL};
    PyObject *given[CREATION_ARGUMENTS];
    weft_array_desc desc = {.uninitialized = uninitialized};
    int64_t strides[WEFT_MAX_DIMS];
    weft_array *array;
    bool ok = parse_arguments(function, names, 0, args, count, keywords, given) && parse_desc(given, &desc) &&
              parse_strides(given[STRIDES], strides, &desc) && succeeded(weft_array_create(&desc, &array));
    PyObject *made = ok ? new_array(array, kept_dtype(given[DTYPE])) : NULL;
    if (made && given[RETAIN_GRAD] && set_retain_grad(made, given[RETAIN_GRAD], NULL) < 0) Py_CLEAR(made);
    return made;
}

static PyObject *zeros(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                       PyObject *keywords) {
    return create("zeros", false, args, count, keywords);
}
static PyObject *empty(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                       PyObject *keywords) {
    return create("empty", true, args, count, keywords);
}

static PyObject *wrap(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    PyObject *given[CREATION_ARGUMENTS] = {0}, *owner = NULL;
    weft_foreign_memory memory = {.release = release_object};
    const keyword table[] = {
        KEYWORD("shape", given[SHAPE]),
        KEYWORD("dtype", given[DTYPE]),
        KEYWORD("device", given[DEVICE]),
        KEYWORD("address", memory.data),
        OPTIONAL_KEYWORD("strides", given[STRIDES]),
        OPTIONAL_KEYWORD("read_only", memory.read_only),
        KEYWORD("owner", owner),
        OPTIONAL_KEYWORD("pinned", given[PINNED]),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_array_desc desc = {0};
    int64_t strides[WEFT_MAX_DIMS];
    if (!parse_desc(given, &desc) || !parse_strides(given[STRIDES], strides, &desc)) return NULL;
    memory.strides_bytes = desc.strides_bytes;
    memory.owner = Py_NewRef(owner);
    weft_array *array;
    if (!succeeded(weft_array_wrap(&desc, &memory, &array))) return NULL;
    return new_array(array, kept_dtype(given[DTYPE]));
}

// Makes a new object stand for the array of another.
static PyObject *array_adopt(PyObject *self, PyObject *other) {
    weft_array *array = array_from(other);
    if (!array) return NULL;
    if (((array_object *)self)->array)
        return PyErr_Format(PyExc_TypeError, "an array cannot be initialized twice");
    ((array_object *)self)->array = weft_array_retain(array);
    ((array_object *)self)->dtype = Py_XNewRef(((array_object *)other)->dtype);
    Py_RETURN_NONE;
}

// ---- Attributes

PyObject *tuple_of(const int64_t *values, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(values[i]);
        if (item)
            PyTuple_SET_ITEM(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *dtype_of(array_object *self, const weft_type *type) {
    if (!self->dtype) self->dtype = PyObject_CallFunction(hooks.class_of, "N", type_object(type));
    return Py_XNewRef(self->dtype);
}

static PyObject *kept_ptr(array_object *self, void *data) {
    if (!self->ptr) self->ptr = data ? PyLong_FromVoidPtr(data) : Py_NewRef(Py_None);
    return Py_XNewRef(self->ptr);
}

#define GETTER(name, value)                                                                                  \
    static PyObject *get_##name(PyObject *self, void *Py_UNUSED(closure)) {                                  \
        const weft_array_info *info = weft_array_describe(array_from(self));                                 \
        return info ? (value) : NULL;                                                                        \
    }
GETTER(shape, tuple_of(info->shape, info->ndim))
GETTER(strides, tuple_of(info->strides_bytes, info->ndim))
GETTER(ndim, PyLong_FromLong(info->ndim))
GETTER(size, PyLong_FromLongLong(info->size))
GETTER(extent, PyLong_FromSize_t(info->extent_bytes))
GETTER(ptr, kept_ptr((array_object *)self, info->data))
GETTER(device, device_object(info->device))
GETTER(is_contiguous, PyBool_FromLong(info->is_contiguous))
GETTER(read_only, PyBool_FromLong(info->read_only))
GETTER(memory, PyLong_FromLong(info->memory))
GETTER(pinned, PyBool_FromLong(info->memory == WEFT_MEMORY_PINNED))
GETTER(dtype, dtype_of((array_object *)self, info->type))
GETTER(requires_grad, PyBool_FromLong(weft_array_grad(((array_object *)self)->array) != NULL))

GETTER(retain_grad, PyBool_FromLong(weft_array_retains_grad(((array_object *)self)->array)))

static PyObject *get_grad(PyObject *object, void *Py_UNUSED(closure)) {
    array_object *self = (array_object *)object;
    weft_array *grad = weft_array_grad(self->array);
    if (self->grad && ((array_object *)self->grad)->array != grad) Py_CLEAR(self->grad);
    if (!grad) Py_RETURN_NONE;
    if (self->grad) return Py_NewRef(self->grad);
    // The gradient of a view is a view of the gradient, which may be all that keeps foreign memory alive.
    PyObject *whole = self->base ? ((array_object *)self->base)->grad : NULL;
    self->grad = whole ? new_typed_view(whole, weft_array_retain(grad), self->dtype)
                       : new_array(weft_array_retain(grad), self->dtype);
    return Py_XNewRef(self->grad);
}

static int set_grad(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    if (value == Py_None) value = NULL;
    weft_array *grad = value ? array_from(value) : NULL;
    if ((value && !grad) || !succeeded(weft_array_set_grad(((array_object *)self)->array, grad))) return -1;
    Py_XSETREF(((array_object *)self)->grad, Py_XNewRef(value));
    return 0;
}

static int set_requires_grad(PyObject *self, PyObject *value, void *closure) {
    bool wanted;
    if (!parse_flag(value, &wanted)) return -1;
    if (!wanted) return set_grad(self, NULL, closure);
    return succeeded(weft_array_require_grad(((array_object *)self)->array)) ? 0 : -1;
}

static Py_ssize_t array_length(PyObject *self) {
    const weft_array_info *info = weft_array_describe(array_from(self));
    return info ? info->shape[0] : -1;
}

// ---- Views

static bool parse_slice(PyObject *key, int64_t extent, weft_slice *out) {
    Py_ssize_t start, stop, step;
    if (PySlice_Check(key)) {
        if (PySlice_Unpack(key, &start, &stop, &step) < 0) return false;
        Py_ssize_t count = PySlice_AdjustIndices(extent, &start, &stop, step);
        *out = (weft_slice){start, count, step, false};
        return true;
    }
    start = PyNumber_AsSsize_t(key, PyExc_IndexError);
    *out = (weft_slice){.start = start < 0 && start >= -extent ? start + extent : start, .drop = true};
    return start != -1 || !PyErr_Occurred();
}

static PyObject *array_subscript(PyObject *self, PyObject *key) {
    weft_array *array = array_from(self), *view = NULL;
    if (!array) return NULL;
    const weft_array_info *info = weft_array_describe(array);
    Py_ssize_t count = PyTuple_Check(key) ? PyTuple_GET_SIZE(key) : 1;
    weft_slice slices[WEFT_MAX_DIMS];
    int dropped = 0;
    for (int d = 0; d < count && d < info->ndim; d++) {
        PyObject *item = PyTuple_Check(key) ? PyTuple_GET_ITEM(key, d) : key;
        if (PyObject_TypeCheck(item, &array_type)) return PyObject_CallFunction(hooks.pick, "OO", self, key);
        if (!parse_slice(item, info->shape[d], &slices[d])) return NULL;
        dropped += slices[d].drop;
    }
    if (dropped == info->ndim && count == dropped) {
        return PyErr_Format(PyExc_RuntimeError,
                            "one element cannot be read from Python; take a slice, or use .numpy()");
    }
    weft_status status = weft_array_slice(array, slices, (int)count, &view);
    return new_view(self, status, view);
}

static PyObject *pick(PyObject *Py_UNUSED(module), PyObject *args) {
    return PyObject_CallObject(hooks.pick, args);
}

static PyObject *array_reshape(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *given;
    int ndim;
    int64_t shape[WEFT_MAX_DIMS];
    if (!parse_arguments("reshape", (const char *[]){"shape", NULL}, 1, args, count, keywords, &given) ||
        !parse_shape(given, &ndim, shape))
        return NULL;
    weft_array *view = NULL;
    weft_status status = weft_array_reshape(((array_object *)self)->array, ndim, shape, &view);
    return new_view(self, status, view);
}

static PyObject *array_transpose(PyObject *self, PyObject *const *args, Py_ssize_t count,
                                 PyObject *keywords) {
    PyObject *given;
    int axis_count = 0, axes[WEFT_MAX_DIMS] = {0};
    int64_t numbers[WEFT_MAX_DIMS];
    weft_array *array = array_from(self), *view = NULL;
    if (!array ||
        !parse_arguments("transpose", (const char *[]){"axes", NULL}, 0, args, count, keywords, &given) ||
        (given && !parse_shape(given, &axis_count, numbers)))
        return NULL;
    int ndim = weft_array_describe(array)->ndim;
    if (given && axis_count != ndim)
        return PyErr_Format(PyExc_RuntimeError, "expected %d axes, but found %R", ndim, given);
    for (int d = 0; d < axis_count; d++)
        axes[d] = numbers[d] < -ndim || numbers[d] >= ndim ? ndim : (int)(numbers[d] + ndim) % ndim;
    weft_status status = weft_array_transpose(array, given ? axes : NULL, &view);
    return new_view(self, status, view);
}

static PyObject *array_view(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *dtype;
    if (!parse_arguments("view", (const char *[]){"dtype", NULL}, 1, args, count, keywords, &dtype))
        return NULL;
    const weft_type *type = require_type(dtype);
    weft_array *view;
    return type && succeeded(weft_array_view(((array_object *)self)->array, type, &view))
               ? new_typed_view(self, view, kept_dtype(dtype))
               : NULL;
}

// ---- Contents

static PyObject *array_mark(PyObject *self, PyObject *number) {
    weft_mark mark = (weft_mark)PyLong_AsLong(number);
    return none_if(!PyErr_Occurred() &&
                   SUCCEEDED_UNLOCKED(weft_array_mark(((array_object *)self)->array, mark)));
}

static PyObject *array_held(PyObject *self, PyObject *Py_UNUSED(none)) {
    weft_array **held;
    if (!succeeded(weft_array_list_held(((array_object *)self)->array, &held))) return NULL;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; held[i]; i++) {
        PyObject *item = list ? new_array(weft_array_retain(held[i]), NULL) : NULL;
        if (!item || PyList_Append(list, item) < 0) Py_CLEAR(list);
        Py_XDECREF(item);
        weft_array_release(held[i]);
    }
    free(held);
    return list;
}

// An instance of the array's type, or None for zeros.
static PyObject *array_fill(PyObject *self, PyObject *value) {
    weft_array *array = array_from(self);
    const void *data =
        array && value != Py_None ? data_of(value, weft_array_describe(array)->type->size_bytes) : NULL;
    return none_if(!PyErr_Occurred() && SUCCEEDED_UNLOCKED(weft_array_fill(array, data)));
}

static PyObject *array_to_field(PyObject *self, PyObject *Py_UNUSED(none)) {
    weft_array_field field;
    return succeeded(weft_array_to_field(((array_object *)self)->array, &field))
               ? PyBytes_FromStringAndSize((const char *)&field, sizeof field)
               : NULL;
}

// A list of arrays.
static PyObject *array_hold(PyObject *self, PyObject *list) {
    Py_ssize_t count = PyList_Size(list);
    weft_array **inner = count < 0 ? NULL : PyMem_Calloc((size_t)count + 1, sizeof(weft_array *));
    if (!inner) return count < 0 ? NULL : PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < count && !PyErr_Occurred(); i++)
        inner[i] = array_from(PyList_GET_ITEM(list, i));
    bool ok = !PyErr_Occurred() &&
              succeeded(weft_array_hold_stored(((array_object *)self)->array, inner, (size_t)count));
    PyMem_Free(inner);
    return none_if(ok);
}

static PyObject *array_find_stored(PyObject *self, PyObject *Py_UNUSED(none)) {
    return none_if(succeeded(weft_array_find_stored(((array_object *)self)->array)));
}

static PyObject *array_read(PyObject *self, PyObject *target) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(target, &buffer, PyBUF_WRITABLE) < 0) return NULL;
    bool ok =
        SUCCEEDED_UNLOCKED(weft_array_read(((array_object *)self)->array, buffer.buf, (size_t)buffer.len));
    PyBuffer_Release(&buffer);
    return none_if(ok);
}

static PyObject *copy(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                      PyObject *keywords) {
    static const char *const names[] = {"dest", "src", "dest_offset", "src_offset", "count", "stream", NULL};
    PyObject *given[6];
    if (!parse_arguments("copy", names, 2, args, count, keywords, given)) return NULL;
    weft_stream *stream;
    if (!parse_stream(given[5], &stream)) return NULL;
    int64_t numbers[3] = {0};
    for (int i = 0; i < 3 && !PyErr_Occurred(); i++)
        numbers[i] = given[2 + i] ? PyNumber_AsSsize_t(given[2 + i], PyExc_ValueError) : 0;
    if (PyErr_Occurred()) return NULL;
    if (!PyObject_TypeCheck(given[0], &array_type) || !PyObject_TypeCheck(given[1], &array_type)) {
        if (numbers[0] || numbers[1] || numbers[2])
            return PyErr_Format(
                PyExc_RuntimeError,
                "a copy with offsets or a count needs strided arrays; slice the indices instead");
        return none_if(indirect_copy(given[0], given[1], stream));
    }
    weft_array *dest = array_from(given[0]), *source = dest ? array_from(given[1]) : NULL;
    weft_copy_range range = {numbers[0], numbers[1], numbers[2], stream};
    if (PyErr_Occurred() || !SUCCEEDED_UNLOCKED(weft_array_copy(dest, source, &range))) return NULL;
    bool is_listed = is_listing_steps() && weft_array_grad(dest) && weft_array_grad(source);
    return none_if(!is_listed || list_copy(given[0], given[1], &range));
}

// An array without elements has no address, so a program may say so.
static int set_ptr(PyObject *self, PyObject *value, void *Py_UNUSED(closure)) {
    weft_array *array = array_from(self);
    if (array && value == Py_None && !weft_array_describe(array)->size) {
        Py_XSETREF(((array_object *)self)->ptr, Py_NewRef(Py_None));
        return 0;
    }
    if (array)
        PyErr_SetString(PyExc_AttributeError, "an array cannot be moved; make another with array(ptr=...)");
    return -1;
}

static PyGetSetDef array_attributes[] = {
    {"shape", get_shape},
    {"strides", get_strides},
    {"ndim", get_ndim},
    {"size", get_size},
    {"_extent", get_extent},
    {"ptr", get_ptr, set_ptr},
    {"device", get_device},
    {"is_contiguous", get_is_contiguous},
    {"_read_only", get_read_only},
    {"dtype", get_dtype},
    {"_memory", get_memory},
    {"pinned", get_pinned},
    {"grad", get_grad, set_grad},
    {"requires_grad", get_requires_grad, set_requires_grad},
    {"retain_grad", get_retain_grad, set_retain_grad},
    {0},
};

static PyMethodDef array_methods[] = {
    FAST_METHOD("reshape", array_reshape, "A view of a contiguous array with another shape."),
    FAST_METHOD("transpose", array_transpose, "A view with the axes permuted, by default reversed."),
    {"_adopt", array_adopt, METH_O, NULL},
    {"_fill", array_fill, METH_O, NULL},
    {"_hold", array_hold, METH_O, NULL},
    {"_find_stored", array_find_stored, METH_NOARGS, NULL},
    {"_read", array_read, METH_O, NULL},
    FAST_METHOD("view", array_view, "A view of the same bytes as another dtype."),
    {"_mark", array_mark, METH_O, NULL},
    {"_held", array_held, METH_NOARGS, NULL},
    {"_to_field", array_to_field, METH_NOARGS, NULL},
    {0},
};

static PyMappingMethods array_mapping = {.mp_length = array_length, .mp_subscript = array_subscript};

PyTypeObject array_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Array",
    .tp_basicsize = sizeof(array_object),
    .tp_flags = Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = array_dealloc,
    .tp_traverse = array_traverse,
    .tp_clear = array_clear,
    .tp_as_mapping = &array_mapping,
    .tp_getset = array_attributes,
    .tp_methods = array_methods,
};

PyMethodDef array_functions[] = {
    FAST_METHOD("zeros", zeros,
                "zeros(shape, dtype=float, device=None, requires_grad=False)\n--\n\nA new array of zeros."),
    FAST_METHOD(
        "empty", empty,
        "empty(shape, dtype=float, device=None, requires_grad=False)\n--\n\nA new, uninitialized array."),
    FAST_METHOD("copy", copy,
                "copy(dest, src, dest_offset=0, src_offset=0, count=0, stream=None)\n--\n\nCopies between "
                "any layouts and "
                "devices."),
    {"pick", pick, METH_VARARGS, NULL},
    FAST_METHOD("wrap", wrap, NULL),
    {0},
};
