// The log, timing, and questions about the CUDA compiler.
#include "keywords.h"

// ---- The log

static PyObject *log_sink;

static void forward_message(weft_log_level level, const char *message) {
    if (!Py_IsInitialized()) return;
    callback_state state = callback_enter();
    PyObject *text = PyUnicode_DecodeUTF8(message, (Py_ssize_t)strlen(message), "replace");
    Py_XDECREF(text ? PyObject_CallFunction(log_sink, "iN", (int)level, text) : NULL);
    callback_leave(&state, log_sink);
}

static PyObject *set_log_sink(PyObject *Py_UNUSED(module), PyObject *callable) {
    Py_XSETREF(log_sink, Py_NewRef(callable));
    weft_set_log_hook(forward_message);
    Py_RETURN_NONE;
}

static PyObject *configure_log(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    int level = 0;
    bool quiet = false, logs_launches = false, echoes_errors = false;
    const keyword table[] = {
        KEYWORD("level", level),
        KEYWORD("quiet", quiet),
        KEYWORD("logs_launches", logs_launches),
        KEYWORD("echoes_errors", echoes_errors),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_set_log_level(level);
    weft_set_quiet(quiet);
    weft_set_log_launches(logs_launches);
    weft_set_error_echo(echoes_errors);
    Py_RETURN_NONE;
}

static PyObject *describe_system(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    char *chars;
    PyObject *text = succeeded(weft_describe_system(&chars)) ? PyUnicode_DecodeFSDefault(chars) : NULL;
    free(chars);
    return text;
}

// ---- Timing

static PyObject *timing_begin(PyObject *Py_UNUSED(module), PyObject *args) {
    unsigned kinds;
    int includes_cpu;
    return none_if(PyArg_ParseTuple(args, "Ip", &kinds, &includes_cpu) &&
                   succeeded(weft_timing_begin(kinds, includes_cpu)));
}

static PyObject *timing_end(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    weft_timing *results;
    size_t count;
    PyObject *list = SUCCEEDED_UNLOCKED(weft_timing_end(&results, &count)) ? PyList_New(0) : NULL;
    for (size_t i = 0; list && i < count; i++) {
        const weft_timing *r = &results[i];
        PyObject *item = Py_BuildValue("{sN ss si sf}", "device", device_object(r->device), "name", r->name,
                                       "kind", (int)r->kind, "milliseconds", r->milliseconds);
        if (!item || PyList_Append(list, item) < 0) Py_CLEAR(list);
        Py_XDECREF(item);
    }
    free(results);
    return list;
}

static PyObject *set_profiler_running(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_device *device;
    int running;
    return none_if(PyArg_ParseTuple(args, "O&p", parse_device, &device, &running) &&
                   SUCCEEDED_UNLOCKED(weft_profiler_set_running(device, running)));
}

// ---- The compiler

static PyObject *compiler_version(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyLong_FromLong(weft_cuda_compiler_version());
}

static PyObject *compiler_archs(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    int archs[WEFT_MAX_CUDA_ARCHS], count = weft_cuda_compiler_archs(archs);
    PyObject *list = PyList_New(count);
    for (int i = 0; list && i < count; i++) {
        PyObject *arch = PyLong_FromLong(archs[i]);
        if (!arch || PyList_SetItem(list, i, arch) < 0) Py_CLEAR(list);
    }
    return list;
}

// (kernel, device, block_dim) -> (registers, bytes)
static PyObject *measure_kernel(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object;
    weft_device *device;
    int block_dim;
    if (!PyArg_ParseTuple(args, "OO&i", &object, parse_device, &device, &block_dim)) return NULL;
    weft_kernel *kernel = weft_kernel_retain(kernel_from(object));
    weft_kernel_resources found;
    bool ok = kernel && SUCCEEDED_UNLOCKED(weft_kernel_measure(kernel, device, block_dim, &found));
    weft_kernel_release(kernel);
    return ok ? Py_BuildValue("ii", found.register_count, found.local_bytes) : NULL;
}

// (kernel, device, largest) -> (threads, blocks)
static PyObject *suggest_block(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *object;
    weft_device *device;
    int largest, threads, blocks;
    if (!PyArg_ParseTuple(args, "OO&i", &object, parse_device, &device, &largest)) return NULL;
    weft_kernel *kernel = weft_kernel_retain(kernel_from(object));
    bool ok =
        kernel && SUCCEEDED_UNLOCKED(weft_kernel_suggest_block(kernel, device, largest, &threads, &blocks));
    weft_kernel_release(kernel);
    return ok ? Py_BuildValue("ii", threads, blocks) : NULL;
}

PyMethodDef diagnostic_functions[] = {
    {"set_log_sink", set_log_sink, METH_O, NULL},
    FAST_METHOD("configure_log", configure_log, NULL),
    {"describe_system", describe_system, METH_NOARGS, NULL},
    {"timing_begin", timing_begin, METH_VARARGS, NULL},
    {"timing_end", timing_end, METH_NOARGS, NULL},
    {"set_profiler_running", set_profiler_running, METH_VARARGS, NULL},
    {"compiler_version", compiler_version, METH_NOARGS, NULL},
    {"compiler_archs", compiler_archs, METH_NOARGS, NULL},
    {"measure_kernel", measure_kernel, METH_VARARGS, NULL},
    {"suggest_block", suggest_block, METH_VARARGS, NULL},
    {0},
};
