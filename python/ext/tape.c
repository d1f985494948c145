// The tape.
#include "keywords.h"

#include <structmember.h>

typedef struct tape_object {
    PyObject_HEAD
    weft_tape *tape;
    PyObject *launches, *steps, *ends; // lists, which _recording/tape_entries.py explains
    bool is_suspended, is_switched_to;
    PyObject *callables; // the library borrows them, so that the collector can see a cycle through one
} tape_object;

static _Thread_local tape_object *recording; // a reference

weft_tape *tape_of(PyObject *self) { return ((tape_object *)self)->tape; }

static _Thread_local bool is_in_captured_body;

bool is_listing_steps(void) { return recording && !is_in_captured_body; }

PyObject *exchange_listing_tape(PyObject *tape) {
    PyObject *before = (PyObject *)recording;
    recording = (tape_object *)tape;
    return before;
}

weft_status call_captured_body(PyObject *callable) {
    bool was_inside = is_in_captured_body;
    is_in_captured_body = true;
    weft_status status = call_back(callable, -1);
    is_in_captured_body = was_inside;
    return status;
}

static bool list_step_of(tape_object *self, PyObject *step) {
    PyObject *end = step ? PyLong_FromLong(weft_tape_length(self->tape)) : NULL;
    bool ok = end && PyList_Append(self->ends, end) == 0 && PyList_Append(self->steps, step) == 0 &&
              PyList_Append(self->launches, step) == 0;
    Py_XDECREF(end);
    return ok;
}

bool list_step(PyObject *step) {
    bool ok = step && (!recording || list_step_of(recording, step));
    Py_XDECREF(step);
    return ok;
}

bool list_copy(PyObject *dest, PyObject *source, const weft_copy_range *range) {
    return list_step(PyObject_CallMethod((PyObject *)recording, "_copy_entry", "OOLLL", dest, source,
                                         (long long)range->dest_offset, (long long)range->source_offset,
                                         (long long)range->count));
}

static PyObject *get_recording(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return Py_NewRef(recording ? (PyObject *)recording : Py_None);
}

// What the callable launches is not listed.
static weft_status call_step(void *callable, int64_t index) {
    tape_object *paused = recording;
    recording = NULL;
    weft_status status = call_back(callable, index);
    if (recording) release_object(recording);
    recording = paused;
    return status;
}

static weft_status call_backward(void *callable) { return call_step(callable, -1); }

// ---- Recording

static PyObject *tape_new(PyTypeObject *type, PyObject *Py_UNUSED(args), PyObject *Py_UNUSED(keywords)) {
    has_started = true;
    tape_object *self = (tape_object *)type->tp_alloc(type, 0);
    if (self && !((self->launches = PyList_New(0)) && (self->callables = PyList_New(0)) &&
                  (self->steps = PyList_New(0)) && (self->ends = PyList_New(0)) &&
                  succeeded(weft_tape_create(&self->tape))))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *tape_configure(PyObject *self, PyObject *args) {
    int differentiates_all, log_length;
    if (!PyArg_ParseTuple(args, "pi", &differentiates_all, &log_length)) return NULL;
    weft_tape_options options = {.differentiates_all = differentiates_all, .log_length = log_length};
    return none_if(succeeded(weft_tape_configure(((tape_object *)self)->tape, &options)));
}

static int tape_traverse(PyObject *self, visitproc visit, void *arg) {
    Py_VISIT(((tape_object *)self)->launches);
    Py_VISIT(((tape_object *)self)->steps);
    Py_VISIT(((tape_object *)self)->callables);
    return 0;
}

static void tape_dealloc(PyObject *self) {
    PyObject_GC_UnTrack(self);
    weft_tape_release(tape_of(self));
    Py_XDECREF(((tape_object *)self)->launches);
    Py_XDECREF(((tape_object *)self)->steps);
    Py_XDECREF(((tape_object *)self)->ends);
    Py_XDECREF(((tape_object *)self)->callables);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *tape_enter(PyObject *self, PyObject *Py_UNUSED(none)) {
    if (!succeeded(weft_tape_begin(tape_of(self)))) return NULL;
    ((tape_object *)self)->is_switched_to = false;
    Py_XSETREF(recording, (tape_object *)Py_NewRef(self));
    return Py_NewRef(self);
}

static PyObject *tape_exit(PyObject *self, PyObject *Py_UNUSED(args)) {
    if (!succeeded(weft_tape_end(tape_of(self)))) return NULL;
    Py_CLEAR(recording);
    Py_RETURN_NONE;
}

// A tape of a `with` block is suspended, and keeps its reference meanwhile. One that this began is ended.
static bool switch_away(void) {
    tape_object *tape = recording;
    if (!succeeded(tape->is_switched_to ? weft_tape_end(tape->tape) : weft_tape_suspend(tape->tape)))
        return false;
    recording = NULL;
    tape->is_suspended = !tape->is_switched_to;
    if (tape->is_switched_to) Py_DECREF(tape);
    return true;
}

static PyObject *switch_tape(PyObject *Py_UNUSED(module), PyObject *given) {
    if (given != Py_None && !PyObject_TypeCheck(given, &tape_type))
        return PyErr_Format(PyExc_TypeError, "expected a Tape or None, but found %s",
                            Py_TYPE(given)->tp_name);
    tape_object *next = given == Py_None ? NULL : (tape_object *)given;
    if (next == recording) Py_RETURN_NONE;
    if (recording && !switch_away()) return NULL;
    if (!next) Py_RETURN_NONE;
    if (!succeeded(next->is_suspended ? weft_tape_resume(next->tape) : weft_tape_begin(next->tape)))
        return NULL;
    next->is_switched_to = !next->is_suspended;
    next->is_suspended = false;
    recording = next->is_switched_to ? (tape_object *)Py_NewRef(given) : next;
    Py_RETURN_NONE;
}

static PyObject *tape_zero(PyObject *self, PyObject *Py_UNUSED(none)) {
    return none_if(succeeded(weft_tape_zero(tape_of(self))));
}

// Releasing an object can let another thread in, whose new callables must not be released with the old.
static PyObject *tape_reset(PyObject *object, PyObject *zeroes) {
    tape_object *self = (tape_object *)object;
    PyObject *fresh = PyList_New(0);
    if (!fresh || !succeeded((zeroes == Py_True ? weft_tape_reset : weft_tape_forget)(self->tape))) {
        Py_XDECREF(fresh);
        return NULL;
    }
    Py_SETREF(self->callables, fresh);
    return none_if(PyList_SetSlice(self->ends, 0, PY_SSIZE_T_MAX, NULL) == 0 &&
                   PyList_SetSlice(self->steps, 0, PY_SSIZE_T_MAX, NULL) == 0 &&
                   PyList_SetSlice(self->launches, 0, PY_SSIZE_T_MAX, NULL) == 0);
}

static PyObject *tape_use_list(PyObject *self, PyObject *args) {
    PyObject *list;
    if (!PyArg_ParseTuple(args, "O!", &PyList_Type, &list)) return NULL;
    Py_SETREF(((tape_object *)self)->launches, Py_NewRef(list));
    Py_RETURN_NONE;
}

static PyObject *tape_list_step(PyObject *self, PyObject *step) {
    return none_if(list_step_of((tape_object *)self, step));
}

static PyObject *tape_length(PyObject *self, PyObject *Py_UNUSED(none)) {
    return PyLong_FromLong(weft_tape_length(tape_of(self)));
}

static PyObject *tape_leave_out(PyObject *self, PyObject *args) {
    int first, end, is_left_out;
    return none_if(PyArg_ParseTuple(args, "iip", &first, &end, &is_left_out) &&
                   succeeded(weft_tape_leave_out(tape_of(self), first, end, is_left_out)));
}

// Gives the position of the first new entry.
static PyObject *tape_append(PyObject *self, PyObject *args) {
    tape_object *other;
    int start = weft_tape_length(tape_of(self));
    bool ok = PyArg_ParseTuple(args, "O!", &tape_type, &other) &&
              PyList_SetSlice(((tape_object *)self)->callables, PY_SSIZE_T_MAX, PY_SSIZE_T_MAX,
                              other->callables) == 0 &&
              succeeded(weft_tape_append(tape_of(self), other->tape));
    return ok ? PyLong_FromLong(start) : NULL;
}

static PyObject *tape_record_command(PyObject *self, PyObject *args) {
    PyObject *command;
    return none_if(PyArg_ParseTuple(args, "O!", &command_type, &command) &&
                   SUCCEEDED_UNLOCKED(weft_tape_record_command(tape_of(self), command_of(command))));
}

// Room for `size_bytes` for each item of a tuple. The caller frees it with PyMem_Free.
static void *room_for(PyObject *tuple, size_t size_bytes) {
    void *room = PyMem_Calloc((size_t)PyTuple_GET_SIZE(tuple) + 1, size_bytes);
    return room ? room : PyErr_NoMemory();
}

static weft_array **arrays_from(PyObject *tuple) {
    weft_array **arrays = room_for(tuple, sizeof(weft_array *));
    for (Py_ssize_t i = 0; arrays && i < PyTuple_GET_SIZE(tuple); i++) {
        arrays[i] = array_from(PyTuple_GET_ITEM(tuple, i));
        if (arrays[i]) continue;
        PyMem_Free(arrays);
        return NULL;
    }
    return arrays;
}

static PyObject *tape_record_callback(PyObject *self, PyObject *args) {
    PyObject *callable, *given;
    if (!PyArg_ParseTuple(args, "OO!", &callable, &PyTuple_Type, &given)) return NULL;
    weft_array **arrays = arrays_from(given);
    weft_callback_desc desc = {call_backward, callable, NULL, arrays, (int)PyTuple_GET_SIZE(given)};
    bool ok = arrays && PyList_Append(((tape_object *)self)->callables, callable) == 0 &&
              succeeded(weft_tape_record_callback(tape_of(self), &desc));
    PyMem_Free(arrays);
    return none_if(ok);
}

static PyObject *checkpointed_loop(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_loop_desc desc = {.step = call_step};
    PyObject *callable = NULL, *given = NULL;
    const keyword table[] = {
        KEYWORD("step_count", desc.step_count),  KEYWORD("step", callable),
        KEYWORD_AS("state", given, parse_tuple), KEYWORD("interval", desc.interval),
        KEYWORD("tolerance", desc.tolerance),    {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_array **state = arrays_from(given);
    desc.user = callable;
    desc.state = state;
    desc.state_count = (int)PyTuple_GET_SIZE(given);
    tape_object *owner = (tape_object *)Py_XNewRef((PyObject *)recording);
    bool ok = state && SUCCEEDED_UNLOCKED(weft_checkpointed_loop(&desc));
    // Only now, since another thread may have reset the tape just before the loop began.
    if (ok && owner && PyList_Append(owner->callables, callable) < 0) {
        Py_INCREF(callable);
        ok = false;
    }
    Py_XDECREF(owner);
    PyMem_Free(state);
    return none_if(ok);
}

PyMethodDef tape_functions[] = {{"recording_tape", get_recording, METH_NOARGS, NULL},
                                FAST_METHOD("checkpointed_loop", checkpointed_loop, NULL),
                                {"switch_tape", switch_tape, METH_O, NULL},
                                {0}};

// ---- Derivatives

static bool seed(PyObject *self, PyObject *grads) {
    if (!PyDict_Check(grads))
        return PyErr_Format(PyExc_TypeError, "expected a dict from arrays to their gradients, but found %s",
                            Py_TYPE(grads)->tp_name);
    PyObject *key, *value;
    for (Py_ssize_t position = 0; PyDict_Next(grads, &position, &key, &value);) {
        weft_array *array = array_from(key), *grad = array ? array_from(value) : NULL;
        if (!grad || !succeeded(weft_tape_seed(tape_of(self), array, grad))) return false;
    }
    return true;
}

static PyObject *tape_backward(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *given[2];
    if (!parse_arguments("backward", (const char *[]){"loss", "grads", NULL}, 0, args, count, keywords,
                         given))
        return NULL;
    weft_array *loss = given[0] ? array_from(given[0]) : NULL;
    return none_if((loss || !given[0]) && (!given[1] || seed(self, given[1])) &&
                   SUCCEEDED_UNLOCKED(weft_tape_backward(tape_of(self), loss)));
}

static weft_tangent *tangents_from(PyObject *pairs) {
    weft_tangent *tangents = room_for(pairs, sizeof *tangents);
    for (Py_ssize_t i = 0; tangents && i < PyTuple_GET_SIZE(pairs); i++) {
        if (PyArg_ParseTuple(PyTuple_GET_ITEM(pairs, i), "O&O&", parse_array, &tangents[i].array, parse_array,
                             &tangents[i].tangent))
            continue;
        PyMem_Free(tangents);
        return NULL;
    }
    return tangents;
}

// _forward(loss, inputs, outputs)
static PyObject *tape_forward(PyObject *self, PyObject *args) {
    PyObject *given, *in, *out;
    weft_array *loss = NULL;
    if (!PyArg_ParseTuple(args, "OO!O!", &given, &PyTuple_Type, &in, &PyTuple_Type, &out) ||
        (given != Py_None && !parse_array(given, &loss)))
        return NULL;
    weft_tangent *inputs = tangents_from(in), *outputs = inputs ? tangents_from(out) : NULL;
    weft_tangent_desc desc = {inputs, (int)PyTuple_GET_SIZE(in), outputs, (int)PyTuple_GET_SIZE(out)};
    bool ok = outputs && SUCCEEDED_UNLOCKED(loss ? weft_tape_hvp(tape_of(self), loss, &desc)
                                                 : weft_tape_jvp(tape_of(self), &desc));
    PyMem_Free(inputs);
    PyMem_Free(outputs);
    return none_if(ok);
}

// ---- Pictures

// None ends the innermost scope.
static PyObject *tape_scope(PyObject *self, PyObject *args) {
    const char *name;
    return none_if(
        PyArg_ParseTuple(args, "z", &name) &&
        succeeded(name ? weft_tape_begin_scope(tape_of(self), name) : weft_tape_end_scope(tape_of(self))));
}

static bool parse_label(PyObject *dict, weft_array_label *out) {
    const keyword table[] = {
        KEYWORD_AS("array", out->array, parse_array),
        KEYWORD("text", out->text),
        KEYWORD("is_marked", out->is_marked),
        {0},
    };
    return parse_dict("a label", table, dict);
}

static PyObject *tape_picture(PyObject *self, KEYWORD_ARGUMENTS) {
    weft_picture_desc desc = {0};
    PyObject *given = NULL;
    const keyword table[] = {
        KEYWORD_AS("labels", given, parse_tuple),
        KEYWORD("prefers_long_names", desc.prefers_long_names),
        KEYWORD("keeps_repeats", desc.keeps_repeats),
        KEYWORD("hides_inputs", desc.hides_inputs),
        KEYWORD("ignores_scopes", desc.ignores_scopes),
        KEYWORD_AS("direction", desc.direction, parse_text),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    weft_array_label *labels = room_for(given, sizeof *labels);
    desc.labels = labels;
    desc.label_count = (int)PyTuple_GET_SIZE(given);
    bool ok = labels;
    for (int i = 0; ok && i < desc.label_count; i++) ok = parse_label(PyTuple_GET_ITEM(given, i), &labels[i]);
    char *text = NULL;
    PyObject *result =
        ok && succeeded(weft_tape_picture(tape_of(self), &desc, &text)) ? PyUnicode_FromString(text) : NULL;
    free(text);
    PyMem_Free(labels);
    return result;
}

static PyMethodDef tape_methods[] = {
    {"__enter__", tape_enter, METH_NOARGS, NULL},
    {"__exit__", tape_exit, METH_VARARGS, NULL},
    FAST_METHOD("backward", tape_backward,
                "backward($self, loss=None, grads=None)\n--\n\nAdds to the gradients of the inputs, starting "
                "from a scalar `loss` or from "
                "`grads`, a dict of outputs and their gradients."),
    {"zero", tape_zero, METH_NOARGS, "Zeroes the gradients of all arrays on the tape."},
    {"_reset", tape_reset, METH_O, NULL},
    {"_configure", tape_configure, METH_VARARGS, NULL},
    {"_use_list", tape_use_list, METH_VARARGS, NULL},
    {"_list_step", tape_list_step, METH_O, NULL},
    {"_length", tape_length, METH_NOARGS, NULL},
    {"_leave_out", tape_leave_out, METH_VARARGS, NULL},
    {"_append", tape_append, METH_VARARGS, NULL},
    {"_record_command", tape_record_command, METH_VARARGS, NULL},
    {"_record_callback", tape_record_callback, METH_VARARGS, NULL},
    {"_forward", tape_forward, METH_VARARGS, NULL},
    {"_scope", tape_scope, METH_VARARGS, NULL},
    FAST_METHOD("_picture", tape_picture, NULL),
    {0},
};

static PyMemberDef tape_members[] = {
    {"_launches", T_OBJECT, offsetof(tape_object, launches), READONLY},
    {"_steps", T_OBJECT, offsetof(tape_object, steps), READONLY},
    {"_ends", T_OBJECT, offsetof(tape_object, ends), READONLY},
    {0},
};

PyTypeObject tape_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Tape",
    .tp_basicsize = sizeof(tape_object),
    .tp_flags = Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = tape_traverse,
    .tp_members = tape_members,
    .tp_new = tape_new,
    .tp_dealloc = tape_dealloc,
    .tp_methods = tape_methods,
};
