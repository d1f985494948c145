// Handles of weft_type. A Python class or annotation that stands for a type has one in `_weft_type_`.
#include "ext.h"

typedef struct type_wrapper {
    PyObject_HEAD
    const weft_type *type;
} type_wrapper;

// There is one object for each type. A NULL `type` raises the error that made it so.
PyObject *type_object(const weft_type *type) {
    static PyObject *all;
    if (!type) return none_if(succeeded(WEFT_INVALID_ARGUMENT));
    if (!all) all = PyDict_New();
    PyObject *key = all ? PyLong_FromVoidPtr((void *)type) : NULL;
    if (!key) return NULL;
    PyObject *found = Py_XNewRef(PyDict_GetItem(all, key));
    if (!found) {
        found = (PyObject *)PyObject_New(type_wrapper, &type_type);
        if (found) ((type_wrapper *)found)->type = type;
        if (found && PyDict_SetItem(all, key, found) < 0) Py_CLEAR(found);
    }
    Py_DECREF(key);
    return found;
}

const weft_type *type_from(PyObject *object) {
    static PyObject *attribute;
    if (Py_IS_TYPE(object, &type_type)) return ((type_wrapper *)object)->type;
    if (object == (PyObject *)&PyFloat_Type) return weft_type_scalar(WEFT_FLOAT32);
    if (object == (PyObject *)&PyLong_Type) return weft_type_scalar(WEFT_INT32);
    if (object == (PyObject *)&PyBool_Type) return weft_type_scalar(WEFT_BOOL);
    if (!attribute) attribute = PyUnicode_InternFromString("_weft_type_");
    PyObject *handle = attribute ? PyObject_GetAttr(object, attribute) : NULL;
    const weft_type *type = handle && Py_IS_TYPE(handle, &type_type) ? ((type_wrapper *)handle)->type : NULL;
    if (!handle) PyErr_Clear();
    Py_XDECREF(handle);
    return type;
}

const weft_type *require_type(PyObject *object) {
    const weft_type *type = type_from(object);
    if (!type)
        PyErr_Format(PyExc_TypeError, "expected a Weft type, such as float or wp.vec3, but found %R", object);
    return type;
}

void *data_of(PyObject *instance, size_t size_bytes) {
    Py_buffer buffer;
    if (PyObject_GetBuffer(instance, &buffer, PyBUF_SIMPLE) < 0) return NULL;
    void *data = (size_t)buffer.len == size_bytes ? buffer.buf : NULL;
    PyBuffer_Release(&buffer);
    if (!data)
        PyErr_Format(PyExc_TypeError, "expected a value of %zu bytes, but found %R", size_bytes, instance);
    return data;
}

static PyObject *field_offsets(const weft_type *type) {
    PyObject *offsets = PyTuple_New(type->field_count);
    for (int i = 0; offsets && i < type->field_count; i++) {
        PyObject *offset = PyLong_FromSize_t(type->fields[i].offset_bytes);
        if (offset)
            PyTuple_SET_ITEM(offsets, i, offset);
        else
            Py_CLEAR(offsets);
    }
    return offsets;
}

static PyObject *named_fields(const weft_type *type) {
    PyObject *fields = PyDict_New();
    for (int i = 0; fields && i < type->field_count; i++) {
        PyObject *field = type_object(type->fields[i].type);
        if (!field || PyDict_SetItemString(fields, type->fields[i].name, field) < 0) Py_CLEAR(fields);
        Py_XDECREF(field);
    }
    return fields;
}

// That of an array or a tile, or None.
static PyObject *element_of(const weft_type *type) {
    const weft_type *element = type->element ? type->element : type->tile_element;
    return element ? type_object(element) : Py_NewRef(Py_None);
}

static const char *const kind_names[] = {"scalar", "vector", "matrix", "quaternion", "transform",
                                         "struct", "array",  "any",    "tile"};

static const char *const layout_names[] = {"", "indexed", "fabric", "indexedfabric"};

#define GETTER(name, value)                                                                                  \
    static PyObject *get_##name(PyObject *self, void *Py_UNUSED(closure)) {                                  \
        const weft_type *type = ((type_wrapper *)self)->type;                                                \
        return value;                                                                                        \
    }
GETTER(kind, PyUnicode_FromString(kind_names[type->element ? WEFT_TYPE_ARRAY : type->kind]))
GETTER(layout, PyUnicode_FromString(layout_names[type->layout]))
GETTER(name, PyUnicode_FromString(type->name))
GETTER(size, PyLong_FromSize_t(type->size_bytes))
GETTER(is_generic, PyBool_FromLong(type->is_generic))
GETTER(scalar, type_object(weft_type_scalar(type->scalar)))
GETTER(rows, PyLong_FromLong(type->rows))
GETTER(columns, PyLong_FromLong(type->columns))
GETTER(element, element_of(type))
GETTER(ndim, PyLong_FromLong(type->ndim))
GETTER(offsets, field_offsets(type))
GETTER(fields, named_fields(type))

static PyGetSetDef type_attributes[] = {
    {"kind", get_kind},
    {"layout", get_layout},
    {"name", get_name},
    {"size", get_size},
    {"is_generic", get_is_generic},
    {"scalar", get_scalar},
    {"rows", get_rows},
    {"columns", get_columns},
    {"element", get_element},
    {"ndim", get_ndim},
    {"offsets", get_offsets},
    {"fields", get_fields},
    {0},
};

PyTypeObject type_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Type",
    .tp_basicsize = sizeof(type_wrapper),
    .tp_getset = type_attributes,
};

static PyObject *type_of(PyObject *Py_UNUSED(module), PyObject *object) {
    const weft_type *type = type_from(object);
    return type ? type_object(type) : Py_NewRef(Py_None);
}

static PyObject *type_matches(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *pattern, *object;
    return PyArg_ParseTuple(args, "OO", &pattern, &object)
               ? PyBool_FromLong(weft_type_matches(type_from(pattern), type_from(object)))
               : NULL;
}

static PyObject *make_type(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *kind;
    PyObject *of = (PyObject *)&PyFloat_Type;
    int rows = 0, columns = 0;
    const weft_type *inner =
        PyArg_ParseTuple(args, "s|Oii", &kind, &of, &rows, &columns) ? require_type(of) : NULL;
    if (!inner) return NULL;
    if (strcmp(kind, "any") == 0) return type_object(weft_type_any());
    for (weft_layout layout = 0; layout <= WEFT_LAYOUT_INDEXED_FABRIC; layout++) {
        size_t length = strlen(layout_names[layout]);
        if (strncmp(kind, layout_names[layout], length) == 0 && strcmp(kind + length, "array") == 0)
            return type_object(weft_type_array_in(layout, inner, rows));
    }
    if (inner->kind != WEFT_TYPE_SCALAR && inner->kind != WEFT_TYPE_ANY)
        return PyErr_Format(PyExc_TypeError, "expected a scalar type, but found %s", inner->name);
    weft_scalar scalar = inner->kind == WEFT_TYPE_ANY ? WEFT_ANY_SCALAR : inner->scalar;
    if (strcmp(kind, "vector") == 0) return type_object(weft_type_vector(scalar, rows));
    if (strcmp(kind, "matrix") == 0) return type_object(weft_type_matrix(scalar, rows, columns));
    return type_object(strcmp(kind, "quaternion") == 0 ? weft_type_quaternion(scalar)
                                                       : weft_type_transform(scalar));
}

static PyObject *make_tile(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *element;
    int shape[WEFT_MAX_DIMS];
    if (!PyArg_ParseTuple(args, "O|iiii", &element, &shape[0], &shape[1], &shape[2], &shape[3]) ||
        !require_type(element))
        return NULL;
    return type_object(weft_type_tile(type_from(element), (int)PyTuple_GET_SIZE(args) - 1, shape));
}

static PyObject *make_struct(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name;
    PyObject *pairs;
    if (!PyArg_ParseTuple(args, "sO!", &name, &PyList_Type, &pairs)) return NULL;
    int count = (int)PyList_GET_SIZE(pairs);
    weft_field *fields = PyMem_Calloc((size_t)count + 1, sizeof *fields);
    bool ok = fields || PyErr_NoMemory();
    for (int i = 0; fields && ok && i < count; i++) {
        type_wrapper *handle;
        ok = PyArg_ParseTuple(PyList_GET_ITEM(pairs, i), "sO!", &fields[i].name, &type_type, &handle);
        if (ok) fields[i].type = handle->type;
    }
    PyObject *result = ok ? type_object(weft_type_struct(name, fields, count)) : NULL;
    PyMem_Free(fields);
    return result;
}

// The members of weft_array_field, for NumPy.
static PyObject *array_field_members(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    weft_array_field f;
#define MEMBER(name, kind, member, first)                                                                    \
    Py_BuildValue("{ss ss si si si}", "name", name, "kind", kind, "item_bytes", (int)sizeof f.first,         \
                  "size_bytes", (int)sizeof f.member, "offset_bytes",                                        \
                  (int)offsetof(weft_array_field, member))
    return Py_BuildValue("NNNNNN", MEMBER("data", "u", data, data), MEMBER("grad", "u", grad, grad),
                         MEMBER("shape", "i", shape, shape[0]),
                         MEMBER("strides", "i", strides_bytes, strides_bytes[0]),
                         MEMBER("ndim", "u", ndim, ndim), MEMBER("flags", "u", flags, flags));
}

PyMethodDef type_functions[] = {
    {"type_of", type_of, METH_O, NULL},
    {"type_matches", type_matches, METH_VARARGS, NULL},
    {"make_type", make_type, METH_VARARGS, NULL},
    {"make_tile", make_tile, METH_VARARGS, NULL},
    {"make_struct", make_struct, METH_VARARGS, NULL},
    {"array_field_members", array_field_members, METH_NOARGS, NULL},
    {0},
};
