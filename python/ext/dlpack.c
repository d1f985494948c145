// DLPack's capsules. Whoever takes the tensor out of one renames it.
#include "keywords.h"

static const char VERSIONED[] = "dltensor_versioned", LEGACY[] = "dltensor";

static void delete_tensor(void *tensor, bool is_versioned) {
    if (is_versioned)
        ((weft_dl_versioned *)tensor)->deleter(tensor);
    else
        ((weft_dl_legacy *)tensor)->deleter(tensor);
}

static void delete_unused(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, VERSIONED)) delete_tensor(PyCapsule_GetPointer(capsule, VERSIONED), true);
    if (PyCapsule_IsValid(capsule, LEGACY)) delete_tensor(PyCapsule_GetPointer(capsule, LEGACY), false);
}

static PyObject *dlpack_export(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_array *array = NULL;
    int64_t stream = 0;
    bool is_versioned = false, is_copy = false;
    const keyword table[] = {
        KEYWORD_AS("source", array, parse_array),
        KEYWORD("stream", stream),
        OPTIONAL_KEYWORD("is_versioned", is_versioned),
        OPTIONAL_KEYWORD("is_copy", is_copy),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_dl_versioned *versioned = NULL;
    weft_dl_legacy *legacy = NULL;
    weft_status status = is_versioned ? weft_dlpack_export(array, stream, &versioned)
                                      : weft_dlpack_export_legacy(array, stream, &legacy);
    if (!succeeded(status)) return NULL;
    if (versioned && is_copy) versioned->flags |= WEFT_DL_IS_COPIED;
    void *tensor = is_versioned ? (void *)versioned : legacy;
    PyObject *capsule = PyCapsule_New(tensor, is_versioned ? VERSIONED : LEGACY, delete_unused);
    if (!capsule) delete_tensor(tensor, is_versioned);
    return capsule;
}

// dlpack_import(capsule, dtype)
static PyObject *dlpack_import(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule;
    const weft_type *type;
    if (!PyArg_ParseTuple(args, "OO&", &capsule, parse_optional_type, &type)) return NULL;
    bool is_versioned = PyCapsule_IsValid(capsule, VERSIONED);
    if (!is_versioned && !PyCapsule_IsValid(capsule, LEGACY)) {
        return PyErr_Format(PyExc_TypeError,
                            "expected an object with __dlpack__, or a DLPack capsule that has not been used, "
                            "but found %.80R",
                            capsule);
    }
    void *tensor = PyCapsule_GetPointer(capsule, is_versioned ? VERSIONED : LEGACY);
    weft_array *array;
    if (!succeeded(is_versioned ? weft_dlpack_import(tensor, type, &array)
                                : weft_dlpack_import_legacy(tensor, type, &array)))
        return NULL;
    PyCapsule_SetName(capsule, is_versioned ? "used_dltensor_versioned" : "used_dltensor");
    return new_array(array, NULL);
}

static PyObject *dlpack_device(PyObject *Py_UNUSED(module), PyObject *object) {
    weft_device *device;
    if (!parse_device(object, &device)) return NULL;
    weft_dl_device found = weft_dlpack_device(device);
    return Py_BuildValue("ii", found.kind, found.ordinal);
}

// dlpack_stream(kind, ordinal): what a producer on that device is given; None on the CPU.
static PyObject *dlpack_stream(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_dl_device given;
    weft_device *device;
    intptr_t stream;
    if (!PyArg_ParseTuple(args, "ii", &given.kind, &given.ordinal) ||
        !succeeded(weft_dlpack_find_device(given, &device)) ||
        !succeeded(weft_dlpack_stream(device, &stream)))
        return NULL;
    return weft_device_describe(device)->is_cuda ? PyLong_FromSsize_t(stream) : Py_NewRef(Py_None);
}

PyMethodDef dlpack_functions[] = {
    FAST_METHOD("dlpack_export", dlpack_export, NULL),
    {"dlpack_import", dlpack_import, METH_VARARGS, NULL},
    {"dlpack_device", dlpack_device, METH_O, NULL},
    {"dlpack_stream", dlpack_stream, METH_VARARGS, NULL},
    {0},
};
