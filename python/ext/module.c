// The module itself: errors, callbacks and settings.
#include "command.h"
#include "keywords.h"

package_hooks hooks;

// What a callback has raised, until the library returns.
static _Thread_local struct {
    PyObject *type, *value, *traceback;
} raised;

weft_status defer_exception(void) {
    const char *name = ((PyTypeObject *)PyErr_Occurred())->tp_name;
    weft_status status = weft_fail(WEFT_HOST_ERROR, "a Python function raised %s", name);
    Py_XDECREF(raised.type);
    Py_XDECREF(raised.value);
    Py_XDECREF(raised.traceback);
    PyErr_Fetch(&raised.type, &raised.value, &raised.traceback);
    return status;
}

weft_status call_back(PyObject *callable, int64_t index) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *result =
        index < 0 ? PyObject_CallNoArgs(callable) : PyObject_CallFunction(callable, "L", (long long)index);
    weft_status status = result ? WEFT_OK : defer_exception();
    Py_XDECREF(result);
    PyGILState_Release(lock);
    return status;
}

static weft_status run_signal_handlers(void) {
    PyGILState_STATE lock = PyGILState_Ensure();
    weft_status status = PyErr_CheckSignals() == 0 ? WEFT_OK : defer_exception();
    PyGILState_Release(lock);
    return status;
}

bool raise_deferred(void) {
    if (!raised.type) return false;
    PyErr_Restore(raised.type, raised.value, raised.traceback);
    memset(&raised, 0, sizeof raised);
    return true;
}

bool succeeded(weft_status status) {
    if (status == WEFT_OK) return true;
    if (raise_deferred()) return false;
    const char *chars = weft_last_error();
    PyObject *message = PyUnicode_DecodeUTF8(chars, (Py_ssize_t)strlen(chars), "replace"),
             *key = PyLong_FromLong(status);
    PyObject *class = hooks.error_classes && key ? PyDict_GetItem(hooks.error_classes, key) : NULL;
    if (message) PyErr_SetObject(class ? class : PyExc_RuntimeError, message);
    Py_XDECREF(message);
    Py_XDECREF(key);
    return false;
}

callback_state callback_enter(void) {
    callback_state state = {PyGILState_Ensure()};
    PyErr_Fetch(&state.type, &state.value, &state.traceback);
    return state;
}

void callback_leave(const callback_state *state, PyObject *callable) {
    if (PyErr_Occurred()) PyErr_WriteUnraisable(callable);
    PyErr_Restore(state->type, state->value, state->traceback);
    PyGILState_Release(state->lock);
}

void release_object(void *object) {
    if (!Py_IsInitialized()) return; // another library may keep an array beyond the interpreter's end
    PyGILState_STATE lock = PyGILState_Ensure();
    Py_DECREF((PyObject *)object);
    PyGILState_Release(lock);
}

static PyObject *configure(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    package_hooks given = {0};
    const keyword table[] = {
        KEYWORD("error_classes", given.error_classes),
        KEYWORD("array_class", given.array_class),
        KEYWORD("launch_class", given.launch_class),
        KEYWORD("class_of", given.class_of),
        KEYWORD("convert", given.convert),
        KEYWORD("pick", given.pick),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    if (!PyDict_Check(given.error_classes) || !PyType_Check(given.array_class) ||
        !PyType_Check(given.launch_class))
        return PyErr_Format(PyExc_TypeError, "expected a dict of errors, and classes of arrays and launches");
    // The hooks are used until the process ends.
    for (const keyword *row = table; row->name; row++) Py_INCREF(*(PyObject **)row->place);
    hooks = given;
    Py_RETURN_NONE;
}

static PyObject *with_path(PyObject *path, weft_status (*use)(const char *)) {
    PyObject *bytes = NULL;
    if (path != Py_None && !PyUnicode_FSConverter(path, &bytes)) return NULL;
    bool ok = succeeded(use(bytes ? PyBytes_AS_STRING(bytes) : NULL));
    Py_XDECREF(bytes);
    return none_if(ok);
}

static PyObject *set_cache_path(PyObject *Py_UNUSED(module), PyObject *path) {
    return with_path(path, weft_cache_set_path);
}
static PyObject *enable_cache(PyObject *Py_UNUSED(module), PyObject *flag) {
    weft_cache_set_enabled(flag == Py_True);
    Py_RETURN_NONE;
}
static PyObject *clear_cache(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return none_if(SUCCEEDED_UNLOCKED(weft_cache_clear()));
}
static PyObject *is_hint(PyObject *Py_UNUSED(module), PyObject *name) {
    const char *chars = PyUnicode_AsUTF8(name);
    return chars ? PyBool_FromLong(weft_option_is_hint(chars)) : NULL;
}
static PyObject *add_library_path(PyObject *Py_UNUSED(module), PyObject *path) {
    return with_path(path, weft_add_library_path);
}
static PyObject *cache_path(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyUnicode_DecodeFSDefault(weft_cache_path());
}

static PyObject *statistics(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    weft_statistics s = weft_get_statistics();
    return Py_BuildValue("{sLsLsL}", "live_array_bytes", (long long)s.live_array_bytes, "kernels_compiled",
                         (long long)s.kernels_compiled, "cache_hits", (long long)s.cache_hits);
}

static PyObject *run_command(PyObject *Py_UNUSED(module), PyObject *words) {
    int count = (int)PyTuple_GET_SIZE(words), status = 0;
    const char **chars = PyMem_Calloc((size_t)count + 1, sizeof *chars);
    if (!chars) return PyErr_NoMemory();
    for (int i = 0; i < count && !PyErr_Occurred(); i++)
        chars[i] = PyBytes_AsString(PyTuple_GET_ITEM(words, i));
    if (!PyErr_Occurred()) status = run_weft_command(count, chars);
    PyMem_Free(chars);
    return PyErr_Occurred() ? NULL : PyLong_FromLong(status);
}

static PyMethodDef functions[] = {
    {"run_command", run_command, METH_VARARGS, NULL},
    FAST_METHOD("configure", configure, NULL),
    {"set_cache_path", set_cache_path, METH_O, NULL},
    {"enable_cache", enable_cache, METH_O, NULL},
    {"clear_cache", clear_cache, METH_NOARGS, NULL},
    {"is_hint", is_hint, METH_O, NULL},
    {"cache_path", cache_path, METH_NOARGS, NULL},
    {"add_library_path", add_library_path, METH_O, NULL},
    {"statistics", statistics, METH_NOARGS,
     "Live array bytes, compiler runs and cache hits of this process."},
    {0},
};

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "weft._core", .m_size = -1,
                                     .m_methods = functions};
    PyTypeObject *types[] = {&device_type,    &type_type,   &source_type,    &function_type, &array_type,
                             &indirect_type,  &kernel_type, &command_type,   &tape_type,     &stream_type,
                             &event_type,     &graph_type,  &gl_buffer_type, &bvh_type,      &mesh_type,
                             &hash_grid_type, NULL};
    PyMethodDef *tables[] = {volume_functions,
                             device_functions,
                             type_functions,
                             host_functions,
                             jet_functions,
                             array_functions,
                             kernel_functions,
                             launch_functions,
                             tape_functions,
                             graph_functions,
                             memory_functions,
                             diagnostic_functions,
                             allocator_functions,
                             dlpack_functions,
                             foreign_functions,
                             ipc_functions,
                             preconditioner_functions,
                             primitive_functions,
                             sparse_functions,
                             matmul_functions,
                             quadrature_functions,
                             solver_functions,
                             surface_functions,
                             map_functions,
                             optimizer_functions,
                             value_functions,
                             texture_functions,
                             xla_functions,
                             level_functions,
                             mesh_tool_functions,
                             fem_functions,
                             gradcheck_functions,
                             NULL};
    weft_set_interrupt_hook(run_signal_handlers);
    PyObject *module = PyModule_Create(&definition);
    bool ok =
        module && PyModule_AddStringConstant(module, "version", weft_version()) == 0 && add_constants(module);
    for (int i = 0; ok && types[i]; i++) ok = PyModule_AddType(module, types[i]) == 0;
    for (int i = 0; ok && tables[i]; i++) ok = PyModule_AddFunctions(module, tables[i]) == 0;
    if (!ok) Py_CLEAR(module);
    return module;
}
