// The steps of a gradient check. Numbers pass as buffers of float64.
#include "keywords.h"

// ---- Floats

static PyObject *float_count(PyObject *Py_UNUSED(module), PyObject *object) {
    weft_array *array = array_from(object);
    return array ? PyLong_FromLongLong(weft_array_float_count(array)) : NULL;
}

static int64_t count_in(const Py_buffer *numbers) { return numbers->len / (Py_ssize_t)sizeof(double); }

// (array, numbers)
static PyObject *read_floats(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_array *array;
    Py_buffer numbers;
    if (!PyArg_ParseTuple(args, "O&w*", parse_array, &array, &numbers)) return NULL;
    bool ok = SUCCEEDED_UNLOCKED(weft_array_read_floats(array, numbers.buf, count_in(&numbers)));
    PyBuffer_Release(&numbers);
    return none_if(ok);
}

static PyObject *write_floats(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_array *array;
    Py_buffer numbers;
    if (!PyArg_ParseTuple(args, "O&y*", parse_array, &array, &numbers)) return NULL;
    bool ok = SUCCEEDED_UNLOCKED(weft_array_write_floats(array, numbers.buf, count_in(&numbers)));
    PyBuffer_Release(&numbers);
    return none_if(ok);
}

// ---- Snapshots

static bool fill_arrays(PyObject *tuple, weft_array **out) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); i++) {
        if (!parse_array(PyTuple_GET_ITEM(tuple, i), (void *)&out[i])) return false;
    }
    return true;
}

// The tuple keeps them alive. Pass the result to PyMem_Free.
static weft_array **arrays_from(PyObject *tuple) {
    weft_array **arrays = PyMem_New(weft_array *, PyTuple_GET_SIZE(tuple) + 1);
    if (!arrays) PyErr_NoMemory();
    if (arrays && fill_arrays(tuple, arrays)) return arrays;
    PyMem_Free((void *)arrays);
    return NULL;
}

static const char SNAPSHOT[] = "weft.snapshot";

static void release_snapshot(PyObject *capsule) {
    weft_snapshot_release(PyCapsule_GetPointer(capsule, SNAPSHOT));
}

static PyObject *take_snapshot(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *tuple;
    weft_array **arrays = PyArg_ParseTuple(args, "O!", &PyTuple_Type, &tuple) ? arrays_from(tuple) : NULL;
    weft_snapshot *snapshot = NULL;
    bool ok =
        arrays && SUCCEEDED_UNLOCKED(weft_snapshot_create(arrays, (int)PyTuple_GET_SIZE(tuple), &snapshot));
    PyMem_Free((void *)arrays);
    PyObject *capsule = ok ? PyCapsule_New(snapshot, SNAPSHOT, release_snapshot) : NULL;
    if (!capsule) weft_snapshot_release(snapshot);
    return capsule;
}

static PyObject *restore_snapshot(PyObject *Py_UNUSED(module), PyObject *capsule) {
    const weft_snapshot *snapshot = PyCapsule_GetPointer(capsule, SNAPSHOT);
    return none_if(snapshot && SUCCEEDED_UNLOCKED(weft_snapshot_restore(snapshot)));
}

// ---- Jacobians

typedef struct request {
    PyObject *inputs, *outputs, *state, *blocks, *run, *tape;
    PyObject *latest; // what `run` has returned
    weft_mapping mapping;
    weft_check_options options;
    weft_jacobian *jacobians;
} request;

static weft_status call_run(void *user, weft_array **outputs) {
    request *r = user;
    PyGILState_STATE lock = PyGILState_Ensure();
    Py_XSETREF(r->latest, PyObject_CallNoArgs(r->run));
    if (r->latest && (!PyTuple_Check(r->latest) || PyTuple_GET_SIZE(r->latest) != r->mapping.output_count))
        PyErr_SetString(PyExc_ValueError, "expected the same outputs from each run");
    weft_status status = !PyErr_Occurred() && fill_arrays(r->latest, outputs) ? WEFT_OK : defer_exception();
    PyGILState_Release(lock);
    return status;
}

// A block is (input, output, the address of its numbers).
static bool read_request(request *r) {
    weft_mapping *m = &r->mapping;
    *m = (weft_mapping){.run = call_run,
                        .user = r,
                        .input_count = (int)PyTuple_GET_SIZE(r->inputs),
                        .output_count = (int)PyTuple_GET_SIZE(r->outputs),
                        .state_count = (int)PyTuple_GET_SIZE(r->state)};
    m->inputs = arrays_from(r->inputs);
    m->outputs = m->inputs ? arrays_from(r->outputs) : NULL;
    m->state = m->outputs ? arrays_from(r->state) : NULL;
    if (!m->state) return false;
    r->jacobians = PyMem_New(weft_jacobian, PyTuple_GET_SIZE(r->blocks) + 1);
    if (!r->jacobians) return PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(r->blocks); i++) {
        weft_jacobian *j = &r->jacobians[i];
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(r->blocks, i), "iiO&", &j->input, &j->output, parse_address,
                              &j->entries))
            return false;
    }
    return true;
}

static int parse_tape(PyObject *object, void *out) { return PyArg_Parse(object, "O!", &tape_type, out); }

// By reverse mode if there is a tape, and else by differences.
static PyObject *fill_jacobians(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    request r = {0};
    int64_t limit = 0;
    const keyword table[] = {
        KEYWORD_AS("inputs", r.inputs, parse_tuple),
        KEYWORD_AS("outputs", r.outputs, parse_tuple),
        KEYWORD_AS("state", r.state, parse_tuple),
        KEYWORD_AS("blocks", r.blocks, parse_tuple),
        OPTIONAL_KEYWORD("run", r.run),
        OPTIONAL_KEYWORD_AS("tape", r.tape, parse_tape),
        OPTIONAL_KEYWORD("eps", r.options.eps),
        OPTIONAL_KEYWORD("limit", limit),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    if (!r.tape && !r.run) return PyErr_Format(PyExc_TypeError, "expected `tape` or `run`");
    r.options.max_rows = r.options.max_columns = limit;
    int count = (int)PyTuple_GET_SIZE(r.blocks);
    bool ok = read_request(&r) &&
              SUCCEEDED_UNLOCKED(
                  r.tape ? weft_tape_jacobians(tape_of(r.tape), &r.mapping, &r.options, r.jacobians, count)
                         : weft_difference_jacobians(&r.mapping, &r.options, r.jacobians, count));
    PyMem_Free((void *)r.mapping.inputs);
    PyMem_Free((void *)r.mapping.outputs);
    PyMem_Free((void *)r.mapping.state);
    PyMem_Free(r.jacobians);
    Py_XDECREF(r.latest);
    return none_if(ok);
}

// Returns how many entries are wrong, and the summary.
static PyObject *compare_jacobians(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    void *derived = NULL, *measured = NULL;
    int64_t rows = 0, columns = 0;
    weft_check_options options = {0};
    const keyword table[] = {
        KEYWORD("derived", derived),
        KEYWORD("measured", measured),
        KEYWORD("rows", rows),
        KEYWORD("columns", columns),
        KEYWORD("atol", options.atol),
        KEYWORD("rtol", options.rtol),
        KEYWORD("max_rows", options.max_rows),
        KEYWORD("max_columns", options.max_columns),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_comparison result;
    if (!succeeded(weft_jacobians_compare(derived, measured, rows, columns, &options, &result))) return NULL;
    return Py_BuildValue("Ls", (long long)result.wrong_count, result.summary);
}

PyMethodDef gradcheck_functions[] = {
    {"float_count", float_count, METH_O, NULL},
    {"read_floats", read_floats, METH_VARARGS, NULL},
    {"write_floats", write_floats, METH_VARARGS, NULL},
    {"take_snapshot", take_snapshot, METH_VARARGS, NULL},
    {"restore_snapshot", restore_snapshot, METH_O, NULL},
    FAST_METHOD("fill_jacobians", fill_jacobians, NULL),
    FAST_METHOD("compare_jacobians", compare_jacobians, NULL),
    {0},
};
