// Launches and recorded launches: from Python objects to weft_arg.
#include "interop.h"

// ---- Arguments

// What a weft_arg points into.
typedef struct holder {
    union {
        float f32;
        double f64;
        uint64_t bits;
    } scalar;
    PyObject *object;
    struct_arrays inner;
    borrowed_array borrowed;
} holder;

static void holder_release(holder *h) {
    Py_XDECREF(h->object);
    struct_arrays_release(&h->inner);
    borrowed_array_release(&h->borrowed);
}

static bool hold_scalar(holder *h, weft_scalar scalar, PyObject *object) {
    if (scalar == WEFT_FLOAT32)
        h->scalar.f32 = (float)PyFloat_AsDouble(object);
    else if (scalar == WEFT_FLOAT64)
        h->scalar.f64 = PyFloat_AsDouble(object);
    else if (scalar == WEFT_BOOL)
        h->scalar.bits = PyFloat_AsDouble(object) != 0;
    else
        h->scalar.bits = PyLong_AsUnsignedLongLongMask(object); // the low bytes come first
    return !PyErr_Occurred();
}

bool struct_arrays_hold(struct_arrays *held, PyObject *object, weft_arg *arg) {
    if (!arg->type->array_count) return true;
    held->list = PyObject_CallMethod(object, "_arrays", NULL);
    if (!held->list) return false;
    arg->arrays = held->arrays = PyMem_Calloc((size_t)arg->type->array_count, sizeof(weft_array *));
    if (!held->arrays) return PyErr_NoMemory();
    for (int i = 0; i < arg->type->array_count && !PyErr_Occurred(); i++) {
        PyObject *item = PyList_GetItem(held->list, i);
        if (item && item != Py_None) held->arrays[i] = array_from(item);
    }
    return !PyErr_Occurred();
}

void struct_arrays_release(const struct_arrays *held) {
    Py_XDECREF(held->list);
    if (held->arrays) PyMem_Free(held->arrays);
}

// What a Python number is to a generic parameter.
static weft_scalar scalar_of_number(PyObject *number) {
    if (PyBool_Check(number)) return WEFT_BOOL;
    return PyLong_Check(number) ? WEFT_INT32 : WEFT_FLOAT32;
}

// An array or a Weft value is passed as what it is, and the library judges it. Anything else is converted.
static bool hold(holder *h, const weft_type *type, PyObject *object, weft_arg *out) {
    *out = (weft_arg){0};
    if (object == Py_None) return true;
    if (PyObject_TypeCheck(object, &array_type)) {
        h->object = Py_NewRef(object);
        out->array = array_from(object);
        return out->array;
    }
    if (type->is_generic && (PyFloat_Check(object) || PyLong_Check(object)))
        type = weft_type_scalar(scalar_of_number(object));
    if (type->kind == WEFT_TYPE_SCALAR && !type->is_generic && type->scalar != WEFT_FLOAT16 &&
        type->scalar != WEFT_BFLOAT16) {
        *out = weft_arg_value(type, &h->scalar);
        return hold_scalar(h, type->scalar, object);
    }
    const weft_type *own = PyType_Check(object) ? NULL : type_from(object);
    if (!own && (type->element || type->is_generic)) return false;
    // A constructor would repeat it. Warp does that only for NumPy's numbers and for truth values.
    if ((PyFloat_CheckExact(object) || PyLong_CheckExact(object)) && type->kind != WEFT_TYPE_SCALAR)
        return false;
    if (own && own->layout) {
        out->type = own;
        return struct_arrays_hold(&h->inner, object, out);
    }
    h->object =
        own ? Py_NewRef(object) : PyObject_CallFunction(hooks.convert, "NO", type_object(type), object);
    out->type = own ? own : type;
    out->data = h->object ? data_of(h->object, out->type->size_bytes) : NULL;
    return out->data && struct_arrays_hold(&h->inner, h->object, out);
}

static bool hold_argument(holder *h, const weft_kernel *kernel, int index, PyObject *object, weft_arg *out) {
    const weft_parameter *parameter = weft_kernel_parameter(kernel, index);
    if (!parameter) *out = (weft_arg){0}; // the library reports the count
    if (!parameter || hold(h, parameter->type, object, out)) return true;
    if (!PyErr_Occurred() && borrow_array(&h->borrowed, kernel, parameter, object, out)) return true;
    if (PyErr_Occurred() && (h->borrowed.is_foreign || !PyErr_ExceptionMatches(PyExc_Exception)))
        return false;
    PyErr_Clear();
    return PyErr_Format(PyExc_RuntimeError, "kernel '%s', argument '%s': expected %s, but found the %s %.80R",
                        weft_kernel_name(kernel), parameter->name, parameter->type->name,
                        Py_TYPE(object)->tp_name, object);
}

// Two sequences, one after the other.
typedef struct argument_lists {
    PyObject *lists[2];
    int count;
} argument_lists;

static bool lists_open(argument_lists *l, PyObject *first, PyObject *second) {
    for (int i = 0; i < 2; i++) {
        PyObject *given = i ? second : first;
        if (!given) continue;
        l->lists[i] = PySequence_Tuple(given);
        if (!l->lists[i]) return false;
        l->count += (int)PyTuple_GET_SIZE(l->lists[i]);
    }
    return true;
}

static PyObject *lists_item(const argument_lists *l, int index) {
    Py_ssize_t first = l->lists[0] ? PyTuple_GET_SIZE(l->lists[0]) : 0;
    return index < first ? PyTuple_GET_ITEM(l->lists[0], index)
                         : PyTuple_GET_ITEM(l->lists[1], index - first);
}

// ---- Launch

typedef struct command_object {
    PyObject_HEAD
    weft_command *command;
    PyObject *kernel;
    weft_kernel *handle; // what the kernel was when the launch was recorded
    PyObject *structs; // by index: (a struct argument, its bytes when it was passed); NULL if there are none
    int running;       // launches of it that are under way without the interpreter's lock
} command_object;

// A recorded launch follows changes of a struct that it was given.
static bool watch(command_object *self, int index, PyObject *object, const weft_arg *arg) {
    if (!arg->data || arg->type->kind != WEFT_TYPE_STRUCT) return true;
    if (!self->structs && !(self->structs = PyDict_New())) return false;
    PyObject *key = PyLong_FromLong(index),
             *pair = Py_BuildValue("Oy#", object, arg->data, (Py_ssize_t)arg->type->size_bytes);
    bool ok = key && pair && PyDict_SetItem(self->structs, key, pair) == 0;
    Py_XDECREF(key);
    Py_XDECREF(pair);
    return ok;
}

static PyObject *record(weft_launch_desc *desc, PyObject *kernel, const argument_lists *values) {
    PyTypeObject *class = (PyTypeObject *)hooks.launch_class;
    command_object *self = (command_object *)class->tp_alloc(class, 0);
    if (!self) return NULL;
    self->kernel = Py_NewRef(kernel);
    self->handle = weft_kernel_retain(desc->kernel);
    desc->checks_late = true;
    bool ok = SUCCEEDED_UNLOCKED(weft_command_create(desc, &self->command));
    for (int i = 0; ok && i < values->count; i++) ok = watch(self, i, lists_item(values, i), &desc->args[i]);
    if (!ok) Py_CLEAR(self);
    return (PyObject *)self;
}

// The values come first, then their adjoints, of which only arrays matter.
static PyObject *launch_lists(weft_launch_desc *desc, const argument_lists *values,
                              const argument_lists *adjoints, PyObject *recorded_kernel) {
    enum { ON_STACK = 48 };
    weft_arg few_args[ON_STACK];
    holder few_holders[ON_STACK];
    int total = values->count + adjoints->count, held = 0;
    weft_arg *args = total <= ON_STACK ? few_args : PyMem_Calloc((size_t)total, sizeof *args);
    holder *holders = total <= ON_STACK ? few_holders : PyMem_Calloc((size_t)total, sizeof *holders);
    bool ok = args && holders;
    if (!ok) PyErr_NoMemory();
    for (; ok && held < total; held++) {
        int index = held % values->count;
        holders[held] = (holder){.borrowed.named = desc->stream};
        ok = hold_argument(&holders[held], desc->kernel, index,
                           lists_item(held == index ? values : adjoints, index), &args[held]);
    }
    desc->args = args;
    desc->arg_count = values->count;
    desc->adjoint_args = ok && adjoints->count ? args + values->count : NULL;
    PyObject *result = NULL;
    if (ok && recorded_kernel)
        result = record(desc, recorded_kernel, values);
    else if (ok)
        result = none_if(SUCCEEDED_UNLOCKED(weft_launch(desc)));
    desc->args = desc->adjoint_args = NULL;
    while (held) holder_release(&holders[--held]);
    if (args != few_args) PyMem_Free(args);
    if (holders != few_holders) PyMem_Free(holders);
    return result;
}

static bool parse_clamped_int(PyObject *object, int *out) {
    Py_ssize_t value = object ? PyNumber_AsSsize_t(object, NULL) : 0;
    *out = (int)Py_MAX(INT_MIN, Py_MIN(value, INT_MAX));
    return value != -1 || !PyErr_Occurred();
}

// The dimensions of the plain launch that a tiled one stands for.
static PyObject *thread_shape(const weft_launch_desc *desc, int lanes) {
    PyObject *shape = PyTuple_New(desc->ndim + 1);
    for (int d = 0; shape && d <= desc->ndim; d++) {
        PyObject *extent = PyLong_FromLongLong(d < desc->ndim ? desc->dim[d] : lanes);
        if (!extent || PyTuple_SetItem(shape, d, extent) < 0) Py_CLEAR(shape);
    }
    return shape;
}

static bool list_launch(PyObject *kernel, PyObject *dim, const weft_launch_desc *desc,
                        const argument_lists *values) {
    PyObject *lists[2];
    for (int i = 0; i < 2; i++)
        lists[i] = values->lists[i] ? PySequence_List(values->lists[i]) : PyList_New(0);
    int lanes = weft_lane_count(desc->device, desc->block_dim);
    return list_step(Py_BuildValue("[ONiNNNi]", kernel,
                                   desc->is_tiled ? thread_shape(desc, lanes) : Py_NewRef(dim),
                                   desc->max_blocks, lists[0], lists[1], device_object(desc->device), lanes));
}

static PyObject *launch_any(bool is_tiled, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    enum {
        KERNEL,
        DIM,
        INPUTS,
        OUTPUTS,
        ADJ_INPUTS,
        ADJ_OUTPUTS,
        DEVICE,
        STREAM,
        ADJOINT,
        RECORD_TAPE,
        RECORD_CMD,
        MAX_BLOCKS,
        BLOCK_DIM
    };
    static const char *const names[] = {"kernel",      "dim",        "inputs",    "outputs", "adj_inputs",
                                        "adj_outputs", "device",     "stream",    "adjoint", "record_tape",
                                        "record_cmd",  "max_blocks", "block_dim", NULL};
    PyObject *given[BLOCK_DIM + 1];
    if (!parse_arguments(is_tiled ? "launch_tiled" : "launch", names, 2, args, count, keywords, given))
        return NULL;
    weft_stream *stream;
    if (!parse_stream(given[STREAM], &stream)) return NULL;
    weft_launch_desc desc = {
        .kernel = weft_kernel_retain(kernel_from(given[KERNEL])), .stream = stream, .is_tiled = is_tiled};
    if (!desc.kernel) return NULL;
    desc.device = stream ? weft_stream_describe(stream)->device : device_from(given[DEVICE]);
    bool on_tape = true, recorded = false;
    argument_lists values = {0}, adjoints = {0};
    bool ok = desc.device && parse_shape(given[DIM], &desc.ndim, desc.dim) &&
              parse_flag(given[ADJOINT], &desc.adjoint) &&
              (!given[RECORD_TAPE] || parse_flag(given[RECORD_TAPE], &on_tape)) &&
              parse_flag(given[RECORD_CMD], &recorded) &&
              parse_clamped_int(given[MAX_BLOCKS], &desc.max_blocks) &&
              parse_clamped_int(given[BLOCK_DIM], &desc.block_dim) &&
              lists_open(&values, given[INPUTS], given[OUTPUTS]) &&
              (!desc.adjoint || lists_open(&adjoints, given[ADJ_INPUTS], given[ADJ_OUTPUTS]));
    if (ok && adjoints.count && adjoints.count != values.count) {
        ok = PyErr_Format(PyExc_RuntimeError, "kernel '%s' was given %d arguments, but %d adjoints",
                          weft_kernel_name(desc.kernel), values.count, adjoints.count);
    }
    desc.skip_tape = !on_tape;
    PyObject *recorded_kernel = recorded ? given[KERNEL] : NULL;
    PyObject *result = ok ? launch_lists(&desc, &values, &adjoints, recorded_kernel) : NULL;
    bool is_listed = result && on_tape && !recorded && !desc.adjoint && is_listing_steps();
    if (is_listed && !list_launch(given[KERNEL], given[DIM], &desc, &values)) Py_CLEAR(result);
    for (int i = 0; i < 2; i++) {
        Py_XDECREF(values.lists[i]);
        Py_XDECREF(adjoints.lists[i]);
    }
    weft_kernel_release(desc.kernel);
    return result;
}

static PyObject *launch(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                        PyObject *keywords) {
    return launch_any(false, args, count, keywords);
}

static PyObject *launch_tiled(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                              PyObject *keywords) {
    return launch_any(true, args, count, keywords);
}

static PyObject *set_cpu_blocks(PyObject *Py_UNUSED(module), PyObject *enabled) {
    weft_set_cpu_blocks(enabled == Py_True);
    Py_RETURN_NONE;
}

PyMethodDef launch_functions[] = {
    {"set_cpu_blocks", set_cpu_blocks, METH_O, NULL},
    FAST_METHOD(
        "launch_tiled", launch_tiled,
        "launch_tiled(kernel, dim, inputs=(), outputs=(), adj_inputs=(), adj_outputs=(), device=None, "
        "stream=None, adjoint=False, record_tape=True, record_cmd=False, max_blocks=0, "
        "block_dim=None)\n--\n\n"
        "Runs a block of `block_dim` lanes for each index of `dim`. The lane is one more index of "
        "`wp.tid()`."),
    FAST_METHOD("launch", launch,
                "launch(kernel, dim, inputs=(), outputs=(), adj_inputs=(), adj_outputs=(), device=None, "
                "stream=None, adjoint=False, "
                "record_tape=True, record_cmd=False, max_blocks=0, block_dim=0)\n--\n\n"
                "Runs a kernel once for each index of `dim`; with `record_cmd`, returns a Launch instead."),
    {0},
};

// ---- Recorded launches

const weft_command *command_of(PyObject *object) { return ((command_object *)object)->command; }

static bool is_idle(const command_object *self) {
    return (self->command && !self->running) ||
           PyErr_Format(PyExc_RuntimeError, "a Launch cannot be changed while another thread runs it");
}

static bool set_argument(command_object *self, int index, PyObject *value, bool is_adjoint) {
    holder h = {0};
    weft_arg arg;
    bool ok = is_idle(self) && hold_argument(&h, self->handle, index, value, &arg) && is_idle(self) &&
              succeeded((is_adjoint ? weft_command_set_adjoint_arg : weft_command_set_arg)(self->command,
                                                                                           index, &arg)) &&
              (is_adjoint || watch(self, index, value, &arg));
    holder_release(&h);
    return ok;
}

// Only values of the dict change meanwhile.
static bool pass_changed_structs(command_object *self) {
    PyObject *key, *pair;
    for (Py_ssize_t at = 0; self->structs && PyDict_Next(self->structs, &at, &key, &pair);) {
        PyObject *object = PyTuple_GET_ITEM(pair, 0), *passed = PyTuple_GET_ITEM(pair, 1);
        size_t size_bytes = (size_t)PyBytes_GET_SIZE(passed);
        const void *now = data_of(object, size_bytes);
        if (!now) return false;
        if (memcmp(now, PyBytes_AS_STRING(passed), size_bytes) == 0) continue;
        Py_INCREF(object);
        bool ok = set_argument(self, (int)PyLong_AsLong(key), object, false);
        Py_DECREF(object);
        if (!ok) return false;
    }
    return true;
}

static PyObject *command_launch(PyObject *object, PyObject *const *args, Py_ssize_t count,
                                PyObject *keywords) {
    PyObject *given;
    weft_stream *stream;
    if (!parse_arguments("launch", (const char *[]){"stream", NULL}, 0, args, count, keywords, &given) ||
        !parse_stream(given, &stream))
        return NULL;
    command_object *self = (command_object *)object;
    if (!pass_changed_structs(self)) return NULL;
    self->running++;
    bool ok = SUCCEEDED_UNLOCKED(weft_command_launch_on(self->command, stream));
    self->running--;
    return none_if(ok);
}

static PyObject *command_set_dim(PyObject *object, PyObject *given) {
    command_object *self = (command_object *)object;
    int ndim;
    int64_t dim[WEFT_MAX_DIMS];
    return none_if(parse_shape(given, &ndim, dim) && is_idle(self) &&
                   succeeded(weft_command_set_dim(self->command, ndim, dim)));
}

static PyObject *command_set_param(PyObject *self, PyObject *args, PyObject *keywords) {
    static char *names[] = {"index", "value", "adjoint", NULL};
    int index, is_adjoint = 0;
    PyObject *value;
    return none_if(PyArg_ParseTupleAndKeywords(args, keywords, "iO|p", names, &index, &value, &is_adjoint) &&
                   set_argument((command_object *)self, index, value, is_adjoint));
}

static PyObject *command_kernel(PyObject *self, void *Py_UNUSED(closure)) {
    return Py_XNewRef(((command_object *)self)->kernel);
}

static PyObject *command_block_dim(PyObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(weft_command_block_dim(command_of(self)));
}

static void command_dealloc(PyObject *self) {
    weft_command_release(((command_object *)self)->command);
    weft_kernel_release(((command_object *)self)->handle);
    Py_XDECREF(((command_object *)self)->kernel);
    Py_XDECREF(((command_object *)self)->structs);
    Py_TYPE(self)->tp_free(self);
}

static PyMethodDef command_methods[] = {
    FAST_METHOD("launch", command_launch, "launch($self, stream=None)\n--\n\nRuns the kernel."),
    {"set_dim", command_set_dim, METH_O, "Changes the launch dimensions."},
    {"set_param_at_index", (PyCFunction)command_set_param, METH_VARARGS | METH_KEYWORDS,
     "Changes one argument, or its adjoint."},
    {0},
};

static PyGetSetDef command_attributes[] = {{"kernel", command_kernel}, {"block_dim", command_block_dim}, {0}};

PyTypeObject command_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Command",
    .tp_basicsize = sizeof(command_object),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_dealloc = command_dealloc,
    .tp_methods = command_methods,
    .tp_getset = command_attributes,
};
