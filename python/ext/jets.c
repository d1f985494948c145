// Spaces of jets, which are types.
#include "ext.h"

// (slots, dtype, width, order), where `slots` is a count or a tuple of types.
static PyObject *jet_space(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *slots, *dtype;
    weft_jet_space_desc desc = {0};
    if (!PyArg_ParseTuple(args, "OOii", &slots, &dtype, &desc.width, &desc.order)) return NULL;
    desc.dtype = type_from(dtype);
    const weft_type *types[WEFT_MAX_JET_WIDTH] = {0}, *space;
    if (PyTuple_Check(slots)) {
        desc.slots = types;
        desc.slot_count = (int)Py_MIN(PyTuple_GET_SIZE(slots), INT_MAX);
        for (int i = 0; i < desc.slot_count && i < WEFT_MAX_JET_WIDTH; i++)
            types[i] = type_from(PyTuple_GET_ITEM(slots, i));
    } else if (!PyArg_Parse(slots, "i", &desc.slot_count)) {
        return NULL;
    }
    return succeeded(weft_jet_space(&desc, &space)) ? type_object(space) : NULL;
}

// (space, name) gives a type's handle, a number, a builtin's name, or None.
static PyObject *jet_space_member(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *space;
    const char *name;
    weft_value member;
    if (!PyArg_ParseTuple(args, "Os", &space, &name) ||
        !succeeded(weft_jet_space_member(type_from(space), name, &member)))
        return NULL;
    switch (member.kind) {
    case WEFT_VALUE_TYPE: return type_object(member.type);
    case WEFT_VALUE_INT: return PyLong_FromLongLong(member.integer);
    case WEFT_VALUE_BUILTIN: return PyUnicode_FromString(member.text);
    default: Py_RETURN_NONE;
    }
}

// (space, value)
static PyObject *jet_space_type(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *space, *value;
    const weft_type *jet;
    return PyArg_ParseTuple(args, "OO", &space, &value) &&
                   succeeded(weft_jet_space_type(type_from(space), type_from(value), &jet))
               ? type_object(jet)
               : NULL;
}

PyMethodDef jet_functions[] = {
    {"jet_space", jet_space, METH_VARARGS, NULL},
    {"jet_space_member", jet_space_member, METH_VARARGS, NULL},
    {"jet_space_type", jet_space_type, METH_VARARGS, NULL},
    {0},
};
