// Indexed and fabric arrays. weft._arrays.indirect has their classes.
#include "keywords.h"

typedef struct indirect_object {
    PyObject_HEAD
    weft_indirect *indirect;
} indirect_object;

static weft_indirect *indirect_from(PyObject *object) {
    weft_indirect *x =
        PyObject_TypeCheck(object, &indirect_type) ? ((indirect_object *)object)->indirect : NULL;
    if (!x) PyErr_Format(PyExc_TypeError, "expected a Weft array, but found %.80R", object);
    return x;
}

static void indirect_dealloc(PyObject *self) {
    weft_indirect_release(((indirect_object *)self)->indirect);
    Py_TYPE(self)->tp_free(self);
}

// ---- Making

static PyObject *adopt(PyObject *self, bool ok, weft_indirect *made) {
    if (ok && ((indirect_object *)self)->indirect) {
        weft_indirect_release(made);
        return PyErr_Format(PyExc_TypeError, "an array cannot be initialized twice");
    }
    if (ok) ((indirect_object *)self)->indirect = made;
    return none_if(ok);
}

// _index(array or fabric array, tuple of arrays and None)
static PyObject *indirect_index(PyObject *self, PyObject *args) {
    PyObject *base, *items;
    if (!PyArg_ParseTuple(args, "OO!", &base, &PyTuple_Type, &items)) return NULL;
    weft_array *indices[WEFT_MAX_DIMS] = {0};
    int count = (int)PyTuple_GET_SIZE(items);
    for (int d = 0; d < count && d < WEFT_MAX_DIMS && !PyErr_Occurred(); d++)
        indices[d] = PyTuple_GET_ITEM(items, d) == Py_None ? NULL : array_from(PyTuple_GET_ITEM(items, d));
    if (PyErr_Occurred()) return NULL;
    bool is_fabric = PyObject_TypeCheck(base, &indirect_type);
    weft_indirect *fabric = is_fabric ? indirect_from(base) : NULL, *made = NULL;
    weft_array *data = is_fabric ? NULL : array_from(base);
    bool ok =
        (fabric || data) && SUCCEEDED_UNLOCKED(fabric ? weft_indirect_index_fabric(fabric, indices[0], &made)
                                                      : weft_indirect_create(data, indices, count, &made));
    return adopt(self, ok, made);
}

static bool parse_bucket(PyObject *dict, weft_bucket *out) {
    const keyword table[] = {
        KEYWORD("address", out->data),
        KEYWORD("count", out->count),
        KEYWORD_AS("lengths_address", out->lengths, parse_address),
        {0},
    };
    return parse_dict("a bucket", table, dict);
}

static PyObject *indirect_fabric(PyObject *self, KEYWORD_ARGUMENTS) {
    weft_fabric_desc desc = {.release = release_object};
    PyObject *given = NULL, *owner = NULL;
    const keyword table[] = {
        KEYWORD("dtype", desc.type),
        KEYWORD("device", desc.device),
        KEYWORD_AS("buckets", given, parse_tuple),
        KEYWORD("is_jagged", desc.is_jagged),
        KEYWORD("read_only", desc.read_only),
        KEYWORD("owner", owner),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    desc.bucket_count = PyTuple_GET_SIZE(given);
    weft_bucket *buckets = PyMem_Calloc((size_t)desc.bucket_count + 1, sizeof *buckets);
    if (!buckets) return PyErr_NoMemory();
    bool ok = true;
    for (int64_t i = 0; ok && i < desc.bucket_count; i++)
        ok = parse_bucket(PyTuple_GET_ITEM(given, i), &buckets[i]);
    weft_indirect *made = NULL;
    desc.buckets = buckets;
    desc.owner = ok ? Py_NewRef(owner) : NULL;
    ok = ok && SUCCEEDED_UNLOCKED(weft_indirect_create_fabric(&desc, &made));
    PyMem_Free(buckets);
    return adopt(self, ok, made);
}

// ---- Attributes

static PyObject *array_list(const weft_indirect_info *info) {
    PyObject *list = PyList_New(info->type->array_count);
    for (int i = 0; list && i < info->type->array_count; i++) {
        weft_array *array = weft_array_retain(info->arrays[i]);
        PyObject *item = array ? new_array(array, NULL) : Py_NewRef(Py_None);
        if (item)
            PyList_SET_ITEM(list, i, item);
        else
            Py_CLEAR(list);
    }
    return list;
}

#define GETTER(name, value)                                                                                  \
    static PyObject *get_##name(PyObject *self, void *Py_UNUSED(closure)) {                                  \
        const weft_indirect_info *info = weft_indirect_describe(indirect_from(self));                        \
        return info ? (value) : NULL;                                                                        \
    }
GETTER(type, type_object(info->type))
GETTER(device, device_object(info->device))
GETTER(size, PyLong_FromLongLong(info->size))
GETTER(shape, tuple_of(info->shape, info->type->layout == WEFT_LAYOUT_INDEXED ? info->type->ndim : 1))
GETTER(parts, array_list(info))

// ---- Contents

bool indirect_copy(PyObject *dest, PyObject *source, weft_stream *stream) {
    weft_indirect *sides[2] = {0}, *made[2] = {0};
    for (int i = 0; i < 2 && !PyErr_Occurred(); i++) {
        PyObject *side = i ? source : dest;
        if (PyObject_TypeCheck(side, &indirect_type)) sides[i] = indirect_from(side);
        weft_array *array = sides[i] || PyErr_Occurred() ? NULL : array_from(side);
        if (array && succeeded(weft_indirect_create(array, NULL, 0, &made[i]))) sides[i] = made[i];
    }
    bool ok = sides[1] && SUCCEEDED_UNLOCKED(weft_indirect_copy(sides[0], sides[1], stream));
    for (int i = 0; i < 2; i++) weft_indirect_release(made[i]);
    return ok;
}

// An instance of the element type, or None for zeros.
static PyObject *indirect_fill(PyObject *self, PyObject *value) {
    weft_indirect *x = indirect_from(self);
    const void *data =
        x && value != Py_None ? data_of(value, weft_indirect_describe(x)->type->element->size_bytes) : NULL;
    return none_if(!PyErr_Occurred() && SUCCEEDED_UNLOCKED(weft_indirect_fill(x, data)));
}

static PyGetSetDef indirect_attributes[] = {{"_weft_type_", get_type}, {"device", get_device},
                                            {"size", get_size},        {"shape", get_shape},
                                            {"_parts", get_parts},     {0}};

static PyMethodDef indirect_methods[] = {
    {"_index", indirect_index, METH_VARARGS, NULL},
    FAST_METHOD("_fabric", indirect_fabric, NULL),
    {"_fill", indirect_fill, METH_O, NULL},
    {0},
};

PyTypeObject indirect_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Indirect",
    .tp_basicsize = sizeof(indirect_object),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = indirect_dealloc,
    .tp_getset = indirect_attributes,
    .tp_methods = indirect_methods,
};
