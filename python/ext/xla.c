// Kernels and Python functions as targets of XLA's calls.
#include "keywords.h"

// ---- Calls of a Python function

// An array for each array, and bytes for each value.
static PyObject *argument_tuple(const weft_arg *args, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = args[i].array
                             ? new_array(weft_array_retain(args[i].array), NULL)
                             : PyBytes_FromStringAndSize(args[i].data, (Py_ssize_t)args[i].type->size_bytes);
        if (!item || PyTuple_SetItem(tuple, i, item) < 0) Py_CLEAR(tuple);
    }
    return tuple;
}

// No Python frame waits on XLA's threads for an exception, so `function` returns None or a message as bytes.
static weft_status call_function(void *function, weft_device *device, const weft_arg *args, int count) {
    callback_state state = callback_enter();
    weft_device *outer_device = threads_device;
    PyObject *outer_tape = exchange_listing_tape(NULL);
    threads_device = device;
    PyObject *tuple = argument_tuple(args, count),
             *answer = tuple ? PyObject_Call(function, tuple, NULL) : NULL;
    Py_XDECREF(tuple);
    threads_device = outer_device;
    Py_XDECREF(exchange_listing_tape(outer_tape));

    weft_status status = WEFT_OK;
    if (answer != Py_None) {
        bool has_message = answer && PyBytes_Check(answer);
        status = weft_fail(WEFT_HOST_ERROR, "%s",
                           has_message ? PyBytes_AS_STRING(answer) : "a Python function failed");
    }
    Py_XDECREF(answer);
    callback_leave(&state, function);
    return status;
}

// ---- Targets

static bool parse_parameter(PyObject *dict, weft_xla_parameter *out) {
    const keyword table[] = {
        KEYWORD("name", out->name),
        KEYWORD("type", out->type),
        KEYWORD("role", out->role),
        KEYWORD("skips_copy_in", out->skips_copy_in),
        KEYWORD("skips_copy_out", out->skips_copy_out),
        {0},
    };
    return parse_dict("a parameter for XLA", table, dict);
}

static PyObject *xla_register(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    PyObject *dicts = NULL, *kernel = NULL, *function = NULL;
    weft_xla_desc desc = {0};
    const keyword table[] = {
        KEYWORD("name", desc.name),
        KEYWORD_AS("parameters", dicts, parse_tuple),
        OPTIONAL_KEYWORD("kernel", kernel),
        OPTIONAL_KEYWORD("block_dim", desc.block_dim),
        OPTIONAL_KEYWORD("cpu_block_dim", desc.cpu_block_dim),
        OPTIONAL_KEYWORD("function", function),
        OPTIONAL_KEYWORD("graphs", desc.graphs),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    desc.parameter_count = (int)PyTuple_GET_SIZE(dicts);
    weft_xla_parameter *parameters = PyMem_Calloc((size_t)desc.parameter_count + 1, sizeof *parameters);
    if (!parameters) return PyErr_NoMemory();
    desc.parameters = parameters;
    bool ok = true;
    for (int i = 0; ok && i < desc.parameter_count; i++)
        ok = parse_parameter(PyTuple_GET_ITEM(dicts, i), &parameters[i]);
    if (ok && kernel) ok = (desc.kernel = kernel_from(kernel)) != NULL;
    if (ok && function) {
        desc.function = call_function;
        desc.user = Py_NewRef(function);
        desc.release = release_object;
    }
    ok = ok && succeeded(weft_xla_register(&desc));
    PyMem_Free(parameters);
    return none_if(ok);
}

static PyObject *xla_unregister(PyObject *Py_UNUSED(module), PyObject *object) {
    const char *name;
    return none_if(parse_text(object, &name) && SUCCEEDED_UNLOCKED(weft_xla_unregister(name)));
}

static PyObject *xla_set_graph_limit(PyObject *Py_UNUSED(module), PyObject *args) {
    const char *name;
    int limit;
    return none_if(PyArg_ParseTuple(args, "si", &name, &limit) &&
                   SUCCEEDED_UNLOCKED(weft_xla_set_graph_limit(name, limit)));
}

static PyObject *xla_graph_count(PyObject *Py_UNUSED(module), PyObject *object) {
    const char *name;
    int count;
    return parse_text(object, &name) && succeeded(weft_xla_graph_count(name, &count)) ? PyLong_FromLong(count)
                                                                                      : NULL;
}

// ---- Handlers

static PyObject *capsule_of(void *(*handler)(void *)) {
    return PyCapsule_New((void *)(uintptr_t)handler, NULL, NULL);
}

static PyObject *xla_handlers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return Py_BuildValue("NNN", capsule_of(weft_xla_handle_cpu), capsule_of(weft_xla_handle_cuda),
                         capsule_of(weft_xla_handle_cuda_in_graphs));
}

PyMethodDef xla_functions[] = {
    FAST_METHOD("xla_register", xla_register, NULL),
    {"xla_unregister", xla_unregister, METH_O, NULL},
    {"xla_set_graph_limit", xla_set_graph_limit, METH_VARARGS, NULL},
    {"xla_graph_count", xla_graph_count, METH_O, NULL},
    {"xla_handlers", xla_handlers, METH_NOARGS, NULL},
    {0},
};
