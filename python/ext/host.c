// Python as the compiler's host, functions of the kernel language, and calls of them from Python.
//
// A scope is a weft._language.host.Scope. Its methods give NotImplemented for an undefined name.
#include "keywords.h"

// ---- Values

// Not through `__getattr__`, with which an object may make up any name that it is asked for.
static bool has_marker(PyObject *object, const char *name, PyObject **out) {
    PyObject *key = PyUnicode_FromString(name);
    *out = key ? PyObject_GenericGetAttr(object, key) : NULL;
    Py_XDECREF(key);
    if (!*out) PyErr_Clear();
    return *out;
}

static bool is_handle(PyObject *object) {
    PyObject *marker;
    if (!PyObject_CheckBuffer(object) || !has_marker(object, "_is_handle", &marker)) return false;
    bool is_set = marker == Py_True;
    Py_DECREF(marker);
    return is_set;
}

// The value's pointers are good while `object` lives; `out->object` is set, without a reference.
static bool value_from(PyObject *object, weft_value *out) {
    PyObject *marker;
    *out = (weft_value){.object = object};
    if (object == Py_NotImplemented || object == Py_None) {
        out->kind = object == Py_None ? WEFT_VALUE_NONE : WEFT_VALUE_UNDEFINED;
    } else if (PyLong_Check(object)) {
        out->real = PyLong_AsDouble(object); // what does not fit 64 bits can only be a float
        out->integer = (int64_t)PyLong_AsUnsignedLongLongMask(object);
        bool fits = out->real > -0x1p63 && out->real <= 0x1p63;
        fits |= out->integer < 0 && out->real >= -0x1p63 && out->real <= 0x1p64; // the ends are rounded to
        out->kind = fits ? WEFT_VALUE_INT : WEFT_VALUE_FLOAT;
        if (PyBool_Check(object)) out->kind = WEFT_VALUE_BOOL;
    } else if (PyFloat_Check(object)) {
        out->kind = WEFT_VALUE_FLOAT;
        out->real = PyFloat_AS_DOUBLE(object);
    } else if (PyUnicode_Check(object)) {
        out->kind = WEFT_VALUE_STRING;
        out->text = PyUnicode_AsUTF8(object);
    } else if (PyObject_TypeCheck(object, &function_type) && ((function_object *)object)->function) {
        out->kind = WEFT_VALUE_FUNCTION;
        out->function = ((function_object *)object)->function;
    } else if (is_handle(object)) { // kernel code can use only its attributes
        out->kind = WEFT_VALUE_OBJECT;
        out->text = "a texture that is not a kernel's argument";
    } else if (!PyObject_TypeCheck(object, &array_type) && !PyObject_TypeCheck(object, &indirect_type) &&
               !PyModule_CheckExact(object) && // whose `__getattr__` would be slow to say no
               (out->type = type_from(object))) {
        out->kind = PyObject_CheckBuffer(object) ? WEFT_VALUE_DATA : WEFT_VALUE_TYPE;
        if (out->kind == WEFT_VALUE_DATA) out->data = data_of(object, out->type->size_bytes);
    } else if (has_marker(object, "_weft_gradient_of_", &marker)) { // which keeps that alive
        if (Py_EnterRecursiveCall(" while reading wp.grad") == 0) {
            if (value_from(marker, out)) out->gradient_order++;
            Py_LeaveRecursiveCall();
        }
        out->object = object;
        Py_DECREF(marker);
    } else if (has_marker(object, "_weft_method_", &marker)) {
        out->kind = WEFT_VALUE_METHOD;
        out->text = PyUnicode_AsUTF8(marker);
        Py_DECREF(marker);
    } else if (has_marker(object, "_weft_name_", &marker)) { // of a builtin; empty for the package itself
        out->text = PyUnicode_AsUTF8(marker);
        out->kind = out->text && *out->text ? WEFT_VALUE_BUILTIN : WEFT_VALUE_NAMESPACE;
        Py_DECREF(marker);
        if (out->kind == WEFT_VALUE_BUILTIN && has_marker(object, "_weft_jet_space_", &marker)) {
            out->type = type_from(marker);
            Py_DECREF(marker);
        }
    } else {
        out->kind = WEFT_VALUE_OBJECT;
        out->text = Py_TYPE(object)->tp_name;
    }
    return !PyErr_Occurred();
}

static PyObject *class_of(const weft_type *type) {
    return PyObject_CallFunction(hooks.class_of, "N", type_object(type));
}

// Numbers of the types that literals have become Python's own.
static PyObject *object_from(const weft_value *value) {
    if (value->object) return Py_NewRef(value->object);
    switch (value->kind) {
    case WEFT_VALUE_BOOL: return PyBool_FromLong(value->integer != 0);
    case WEFT_VALUE_INT:
        return value->real > 0 ? PyLong_FromUnsignedLongLong((uint64_t)value->integer)
                               : PyLong_FromLongLong(value->integer);
    case WEFT_VALUE_FLOAT: return PyFloat_FromDouble(value->real);
    case WEFT_VALUE_STRING:
    case WEFT_VALUE_BUILTIN: return PyUnicode_FromString(value->text);
    case WEFT_VALUE_TYPE: return class_of(value->type);
    case WEFT_VALUE_DATA: break;
    default: Py_RETURN_NONE;
    }
    weft_scalar scalar = value->type->kind == WEFT_TYPE_SCALAR ? value->type->scalar : WEFT_SCALAR_COUNT;
    if (scalar == WEFT_FLOAT32) return PyFloat_FromDouble(*(const float *)value->data);
    if (scalar == WEFT_INT32) return PyLong_FromLong(*(const int32_t *)value->data);
    if (scalar == WEFT_BOOL) return PyBool_FromLong(*(const bool *)value->data);
    PyObject *class = class_of(value->type);
    PyObject *instance = class ? PyObject_CallMethod(class, "from_buffer_copy", "y#", value->data,
                                                     (Py_ssize_t)value->type->size_bytes)
                               : NULL;
    Py_XDECREF(class);
    return instance;
}

// ---- The host

// The exception becomes the compiler's error, with its place in the kernel. Ctrl-C stays what it is, and
// gets a status that the compiler never gets past.
static weft_status fail_with_exception(void) {
    if (PyErr_ExceptionMatches(PyExc_KeyboardInterrupt)) {
        defer_exception();
        return WEFT_UNAVAILABLE;
    }
    PyObject *class, *error, *traceback;
    PyErr_Fetch(&class, &error, &traceback);
    PyErr_NormalizeException(&class, &error, &traceback);
    PyObject *message = error ? PyObject_Str(error) : NULL;
    const char *chars = message ? PyUnicode_AsUTF8(message) : NULL;
    weft_fail(WEFT_HOST_ERROR, "%s: %s", error ? Py_TYPE(error)->tp_name : "Error", chars ? chars : "");
    PyErr_Clear();
    PyObject *held[] = {message, class, error, traceback};
    for (int i = 0; i < 4; i++) Py_XDECREF(held[i]);
    return WEFT_HOST_ERROR;
}

// Hands the reference to `result` over to the compiler, and gives up the lock.
static weft_status answer(PyGILState_STATE lock, PyObject *result, weft_value *out) {
    weft_status status = WEFT_OK;
    if (!result || !value_from(result, out)) {
        status = fail_with_exception();
        Py_XDECREF(result);
    }
    PyGILState_Release(lock);
    return status;
}

static weft_status host_lookup(void *scope, const char *name, weft_value *out) {
    PyGILState_STATE lock = PyGILState_Ensure();
    return answer(lock, PyObject_CallMethod(scope, "lookup", "s", name), out);
}

static weft_status host_attribute(void *scope, const weft_value *base, const char *name, weft_value *out) {
    PyGILState_STATE lock = PyGILState_Ensure();
    return answer(lock, PyObject_CallMethod(scope, "attribute", "Ns", object_from(base), name), out);
}

static weft_status host_evaluate(void *scope, const char *expression, const weft_binding *locals,
                                 int local_count, weft_value *out) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *constants = PyDict_New(), *lengths = PyDict_New();
    bool ok = constants && lengths;
    for (int i = 0; ok && i < local_count; i++) {
        const weft_value *local = &locals[i].value;
        bool has_only_length = local->kind == WEFT_VALUE_OBJECT && !local->object;
        PyObject *item = has_only_length ? PyLong_FromLongLong(local->integer) : object_from(local);
        ok = item && PyDict_SetItemString(has_only_length ? lengths : constants, locals[i].name, item) == 0;
        Py_XDECREF(item);
    }
    PyObject *result =
        ok ? PyObject_CallMethod(scope, "evaluate", "sOO", expression, constants, lengths) : NULL;
    Py_XDECREF(constants);
    Py_XDECREF(lengths);
    return answer(lock, result, out);
}

static const weft_host python_host = {host_lookup, host_attribute, host_evaluate, release_object};

// ---- Source and Function

typedef struct source_object {
    PyObject_HEAD
    weft_source *source;
} source_object;

static PyObject *source_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    const char *name, *chars;
    Py_ssize_t length;
    source_object *self = PyArg_ParseTuple(args, "ys#", &name, &chars, &length)
                              ? (source_object *)type->tp_alloc(type, 0)
                              : NULL;
    if (self && !succeeded(weft_source_create(name, chars, (size_t)length, &self->source))) Py_CLEAR(self);
    return (PyObject *)self;
}

static void source_dealloc(PyObject *self) {
    weft_source_release(((source_object *)self)->source);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject source_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Source",
    .tp_basicsize = sizeof(source_object),
    .tp_new = source_new,
    .tp_dealloc = source_dealloc,
};

// A Type, None, or a tuple of Types. `keeper` is a list, which gets the memory of the items.
static bool annotation_from(PyObject *object, PyObject *keeper, const weft_type **type, weft_tuple *tuple) {
    *type = PyTuple_Check(object) ? weft_type_any() : type_from(object);
    if (!PyTuple_Check(object)) return true;
    Py_ssize_t count = PyTuple_GET_SIZE(object);
    PyObject *memory = PyByteArray_FromStringAndSize(NULL, count * (Py_ssize_t)sizeof(weft_type *));
    bool ok = memory && PyList_Append(keeper, memory) == 0;
    const weft_type **items = ok ? (const weft_type **)PyByteArray_AS_STRING(memory) : NULL;
    for (Py_ssize_t i = 0; ok && i < count; i++) items[i] = type_from(PyTuple_GET_ITEM(object, i));
    *tuple = (weft_tuple){items, (int)count};
    Py_XDECREF(memory);
    return ok;
}

static int parse_source(PyObject *object, void *out) {
    source_object *source;
    if (!PyArg_Parse(object, "O!", &source_type, &source)) return false;
    *(weft_source **)out = source->source;
    return true;
}

int parse_optional_function(PyObject *object, void *out) {
    function_object *function = NULL;
    if (object != Py_None && !PyArg_Parse(object, "O!", &function_type, &function)) return false;
    *(weft_function **)out = function ? function->function : NULL;
    return true;
}

// The default is borrowed.
static bool parse_parameter(PyObject *dict, PyObject *keeper, weft_parameter *out) {
    PyObject *type = NULL, *default_value = NULL;
    const keyword table[] = {
        KEYWORD("type", type),
        KEYWORD("default", default_value),
        KEYWORD("passing", out->passing),
        {0},
    };
    return parse_dict("a parameter", table, dict) && value_from(default_value, &out->default_value) &&
           annotation_from(type, keeper, &out->type, &out->tuple);
}

static int function_init(PyObject *self, PyObject *Py_UNUSED(args), PyObject *keywords) {
    weft_function_desc desc = {.host = &python_host, .is_checked = true};
    PyObject *given = NULL, *result = NULL, *scope = NULL;
    const keyword table[] = {
        KEYWORD_AS("name", desc.name, parse_text),
        KEYWORD_AS("source", desc.source, parse_source),
        KEYWORD("line", desc.line),
        KEYWORD_AS("parameters", given, parse_tuple),
        KEYWORD("result", result),
        KEYWORD("result_is_local", desc.result_is_local),
        KEYWORD_AS("overloads", desc.overloads, parse_optional_function),
        KEYWORD("scope", scope),
        KEYWORD("snippet", desc.snippets.forward),
        KEYWORD("adjoint_snippet", desc.snippets.adjoint),
        KEYWORD("replay_snippet", desc.snippets.replay),
        {0},
    };
    if (!parse_dict("Function", table, keywords)) return -1;
    desc.parameter_count = (int)PyTuple_GET_SIZE(given);
    weft_parameter *parameters = PyMem_Calloc((size_t)desc.parameter_count + 1, sizeof *parameters);
    PyObject *keeper = parameters ? PyList_New(0) : PyErr_NoMemory();
    bool ok = keeper && annotation_from(result, keeper, &desc.result, &desc.result_tuple);
    for (int i = 0; parameters && ok && i < desc.parameter_count; i++)
        ok = parse_parameter(PyTuple_GET_ITEM(given, i), keeper, &parameters[i]);
    if (parameters && ok) {
        for (int i = 0; i < desc.parameter_count; i++)
            Py_INCREF((PyObject *)parameters[i].default_value.object);
        desc.parameters = parameters;
        desc.scope = Py_NewRef(scope);
        weft_function *old = ((function_object *)self)->function;
        // A definition outlasts a failure of `wp.static`, but must not swallow Ctrl-C.
        ok =
            succeeded(weft_function_create(&desc, &((function_object *)self)->function)) && !raise_deferred();
        weft_function_release(old);
    }
    PyMem_Free(parameters);
    Py_XDECREF(keeper);
    return ok ? 0 : -1;
}

// (kind, rule)
static PyObject *function_set_rule(PyObject *self, PyObject *args) {
    int kind;
    function_object *rule;
    return none_if(PyArg_ParseTuple(args, "iO!", &kind, &function_type, &rule) &&
                   succeeded(weft_function_set_rule(((function_object *)self)->function, (weft_rule)kind,
                                                    rule->function)));
}

// (inline)
static PyObject *function_set_inline(PyObject *self, PyObject *args) {
    int inlines;
    return none_if(PyArg_ParseTuple(args, "p", &inlines) &&
                   succeeded(weft_function_set_inlining(((function_object *)self)->function,
                                                        inlines ? WEFT_INLINE_ALWAYS : WEFT_INLINE_NEVER)));
}

static PyMethodDef function_methods[] = {{"_set_rule", function_set_rule, METH_VARARGS, NULL},
                                         {"_set_inline", function_set_inline, METH_VARARGS, NULL},
                                         {0}};

static void function_dealloc(PyObject *self) {
    weft_function_release(((function_object *)self)->function);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject function_type = {
    .ob_base = TYPE_HEAD,
    .tp_name = "weft._core.Function",
    .tp_basicsize = sizeof(function_object),
    .tp_flags = Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_init = function_init,
    .tp_methods = function_methods,
    .tp_dealloc = function_dealloc,
};

// ---- Calls

static weft_status collect_result(void *list, const weft_value *value) {
    PyObject *item = object_from(value);
    bool ok = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return ok ? WEFT_OK : fail_with_exception();
}

// call(callee, *args, **keywords) gives the list of results.
static PyObject *call(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count,
                      PyObject *keywords) {
    Py_ssize_t total = count + (keywords ? PyTuple_GET_SIZE(keywords) : 0);
    weft_binding *bindings = PyMem_Calloc((size_t)total + 1, sizeof *bindings);
    if (!bindings) return PyErr_NoMemory();
    PyObject *results = PyList_New(0);
    for (Py_ssize_t i = 0; results && i < total; i++) {
        if (i >= count) bindings[i].name = PyUnicode_AsUTF8(PyTuple_GET_ITEM(keywords, i - count));
        if (!value_from(args[i], &bindings[i].value)) Py_CLEAR(results);
    }
    if (results &&
        !succeeded(weft_call(&bindings->value, bindings + 1, (int)total - 1, collect_result, results)))
        Py_CLEAR(results);
    PyMem_Free(bindings);
    return results;
}

// A type's handle, a constant, a builtin's name, or None.
static PyObject *language_lookup(PyObject *Py_UNUSED(module), PyObject *name) {
    const char *chars = PyUnicode_AsUTF8(name);
    if (!chars) return NULL;
    weft_value value;
    if (!succeeded(weft_language_lookup(chars, &value))) return NULL;
    return value.kind == WEFT_VALUE_TYPE ? type_object(value.type) : object_from(&value);
}

static PyObject *language_listing(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    char *chars;
    PyObject *listing = succeeded(weft_language_listing(&chars)) ? PyUnicode_FromString(chars) : NULL;
    free(chars);
    return listing;
}

PyMethodDef host_functions[] = {{"language_listing", language_listing, METH_NOARGS, NULL},
                                FAST_METHOD("call", call, NULL),
                                {"language_lookup", language_lookup, METH_O, NULL},
                                {0}};
