// Maps: from Python objects to a weft_map_desc. A mapper is a capsule.
#include "keywords.h"

static const char capsule_name[] = "weft.mapper";

static void release_mapper(PyObject *capsule) {
    weft_mapper_release(PyCapsule_GetPointer(capsule, capsule_name));
}

// A Function, a type, or the name of a builtin.
static PyObject *make_mapper(PyObject *Py_UNUSED(module), PyObject *callee) {
    weft_value value;
    if (PyObject_TypeCheck(callee, &function_type))
        value = (weft_value){.kind = WEFT_VALUE_FUNCTION, .function = ((function_object *)callee)->function};
    else if (PyUnicode_Check(callee))
        value = (weft_value){.kind = WEFT_VALUE_BUILTIN, .text = PyUnicode_AsUTF8(callee)};
    else
        value = (weft_value){.kind = WEFT_VALUE_TYPE, .type = type_from(callee)};
    weft_mapper *mapper;
    if (PyErr_Occurred() || !succeeded(weft_mapper_create(&value, &mapper))) return NULL;
    PyObject *capsule = PyCapsule_New(mapper, capsule_name, release_mapper);
    if (!capsule) weft_mapper_release(mapper);
    return capsule;
}

// What an input points into.
typedef struct input_storage {
    union {
        double real;
        uint64_t bits;
    } number;
    struct_arrays inner;
} input_storage;

typedef struct parsed_map {
    weft_map_desc desc;
    weft_map_input inputs[WEFT_MAP_MAX_VALUES];
    input_storage storage[WEFT_MAP_MAX_VALUES];
    weft_array *outputs[WEFT_MAP_MAX_VALUES];
} parsed_map;

static bool parse_number(PyObject *object, input_storage *storage, weft_map_input *out) {
    weft_scalar scalar = PyLong_Check(object) ? WEFT_INT64 : WEFT_FLOAT64;
    if (PyBool_Check(object)) scalar = WEFT_BOOL;
    int overflow = 0;
    if (scalar != WEFT_FLOAT64)
        storage->number.bits = (uint64_t)PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow) {
        storage->number.bits = PyLong_AsUnsignedLongLong(object);
        scalar =
            PyErr_Occurred() ? WEFT_FLOAT64 : WEFT_UINT64; // what does not fit 64 bits can only be a float
        PyErr_Clear();
    }
    if (scalar == WEFT_FLOAT64) storage->number.real = PyFloat_AsDouble(object);
    *out = (weft_map_input){weft_arg_value(weft_type_scalar(scalar), &storage->number), scalar != WEFT_BOOL};
    return !PyErr_Occurred();
}

static bool is_number(PyObject *object) { return PyFloat_Check(object) || PyLong_Check(object); }

static bool parse_input(PyObject *object, input_storage *storage, weft_map_input *out) {
    if (PyObject_TypeCheck(object, &array_type)) {
        *out = (weft_map_input){weft_arg_array(array_from(object))};
        return out->arg.array;
    }
    if (is_number(object)) return parse_number(object, storage, out);
    const weft_type *type = PyObject_CheckBuffer(object) ? type_from(object) : NULL;
    if (type) {
        *out = (weft_map_input){weft_arg_value(type, data_of(object, type->size_bytes))};
        return out->arg.data && struct_arrays_hold(&storage->inner, object, &out->arg);
    }
    // A NumPy scalar counts as the Python number that it holds.
    PyObject *item = PySequence_Check(object) ? NULL : PyObject_CallMethod(object, "item", NULL);
    PyErr_Clear();
    bool ok =
        item && is_number(item)
            ? parse_number(item, storage, out)
            : PyErr_Format(PyExc_TypeError, "expected a Weft array, a Weft value or a number, but found %s",
                           Py_TYPE(object)->tp_name) != NULL;
    Py_XDECREF(item);
    return ok;
}

// `inputs` is a tuple, and `outputs` a tuple or None.
static bool parse_map(PyObject *capsule, PyObject *inputs, PyObject *outputs, parsed_map *m) {
    m->desc = (weft_map_desc){.mapper = PyCapsule_GetPointer(capsule, capsule_name), .inputs = m->inputs};
    Py_ssize_t input_count = PyTuple_Size(inputs),
               output_count = outputs == Py_None ? 0 : PyTuple_Size(outputs);
    if (PyErr_Occurred()) return false;
    if (input_count > WEFT_MAP_MAX_VALUES || output_count > WEFT_MAP_MAX_VALUES)
        return PyErr_Format(PyExc_ValueError, "a map has at most %d inputs and as many outputs",
                            WEFT_MAP_MAX_VALUES);
    for (int i = 0; i < input_count; i++) {
        m->storage[m->desc.input_count++] = (input_storage){0};
        if (!parse_input(PyTuple_GET_ITEM(inputs, i), &m->storage[i], &m->inputs[i])) return false;
    }
    for (int i = 0; i < output_count; i++) {
        m->outputs[i] = array_from(PyTuple_GET_ITEM(outputs, i));
        if (!m->outputs[i]) return false;
    }
    m->desc.outputs = outputs == Py_None ? NULL : m->outputs;
    m->desc.output_count = (int)output_count;
    return true;
}

static void release_inputs(const parsed_map *m) {
    for (int i = 0; i < m->desc.input_count; i++) struct_arrays_release(&m->storage[i].inner);
}

// One array, or a list of several.
static PyObject *new_arrays(const weft_map_results *results) {
    if (results->count == 1) return new_array(weft_array_retain(results->arrays[0]), NULL);
    PyObject *list = PyList_New(results->count);
    for (int i = 0; list && i < results->count; i++) {
        PyObject *item = new_array(weft_array_retain(results->arrays[i]), NULL);
        if (item)
            PyList_SET_ITEM(list, i, item);
        else
            Py_CLEAR(list);
    }
    return list;
}

// Returns the new arrays, or None if outputs are given.
static PyObject *run_map(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    PyObject *capsule = NULL, *inputs = NULL, *outputs = NULL, *device = NULL;
    int block_dim = 0;
    const keyword table[] = {
        KEYWORD("mapper", capsule), KEYWORD("inputs", inputs),       KEYWORD("outputs", outputs),
        KEYWORD("device", device),  KEYWORD("block_dim", block_dim), {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    parsed_map m;
    weft_map_results results = {0};
    bool ok = parse_map(capsule, inputs, outputs, &m);
    m.desc.block_dim = block_dim;
    m.desc.device = ok && device != Py_None ? device_from(device) : NULL;
    ok = ok && !PyErr_Occurred() && SUCCEEDED_UNLOCKED(weft_map(&m.desc, &results));
    release_inputs(&m);
    PyObject *made = ok && outputs == Py_None ? new_arrays(&results) : none_if(ok);
    for (int i = 0; i < results.count; i++) weft_array_release(results.arrays[i]);
    return made;
}

// The name of a kernel's function, and a dict of its parameters' types.
static PyObject *describe(weft_function *function) {
    weft_kernel *kernel;
    if (!succeeded(weft_kernel_create(function, NULL, &kernel))) return NULL;
    PyObject *types = PyDict_New();
    for (int i = 0; types && i < weft_kernel_parameter_count(kernel); i++) {
        const weft_parameter *parameter = weft_kernel_parameter(kernel, i);
        PyObject *type = type_object(parameter->type);
        if (!type || PyDict_SetItemString(types, parameter->name, type) < 0) Py_CLEAR(types);
        Py_XDECREF(type);
    }
    PyObject *pair = Py_BuildValue("sN", weft_kernel_name(kernel), types);
    weft_kernel_release(kernel);
    return pair;
}

// (mapper, inputs, outputs, blank): makes a Function that is not initialized that of the map's kernel, and
// describes it.
static PyObject *define_map(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *capsule, *inputs, *outputs;
    function_object *blank;
    if (!PyArg_ParseTuple(args, "OOOO!", &capsule, &inputs, &outputs, &function_type, &blank)) return NULL;
    if (blank->function) return PyErr_Format(PyExc_TypeError, "a function cannot be initialized twice");
    parsed_map m;
    bool ok =
        parse_map(capsule, inputs, outputs, &m) && succeeded(weft_map_function(&m.desc, &blank->function));
    release_inputs(&m);
    return ok ? describe(blank->function) : NULL;
}

PyMethodDef map_functions[] = {
    {"make_mapper", make_mapper, METH_O, NULL},
    FAST_METHOD("run_map", run_map, NULL),
    {"define_map", define_map, METH_VARARGS, NULL},
    {0},
};
