// The parallel primitives and graph colouring. weft.utils gives them their defaults.
#include "keywords.h"

static int to_count(PyObject *object, void *out) {
    int64_t count = *(int64_t *)out =
        object == Py_None ? WEFT_ALL : PyNumber_AsSsize_t(object, PyExc_OverflowError);
    if (object == Py_None || count >= 0) return true;
    if (!PyErr_Occurred())
        PyErr_Format(PyExc_RuntimeError, "expected a count of at least 0, but found %R", object);
    return false;
}

static int to_axis(PyObject *object, void *out) {
    Py_ssize_t axis = object == Py_None ? 0 : PyNumber_AsSsize_t(object, NULL);
    *(int *)out = object == Py_None ? WEFT_EVERY_AXIS : (int)Py_MAX(-INT32_MAX, Py_MIN(axis, INT32_MAX));
    return !PyErr_Occurred();
}

static PyObject *array_scan(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_array *dest, *source, *scratch;
    int inclusive;
    return none_if(PyArg_ParseTuple(args, "O&O&pO&", parse_array, &dest, parse_array, &source, &inclusive,
                                    parse_optional_array, &scratch) &&
                   SUCCEEDED_UNLOCKED(weft_array_scan_with(dest, source, inclusive, scratch)));
}

static PyObject *scan_scratch_bytes(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    const weft_type *type = NULL;
    weft_device *device = NULL;
    int64_t count = 0;
    size_t bytes;
    const keyword table[] = {KEYWORD("dtype", type), KEYWORD("device", device), KEYWORD("count", count), {0}};
    if (!PARSE_KEYWORDS(table)) return NULL;
    return succeeded(weft_array_scan_scratch_bytes(type, device, count, &bytes)) ? PyLong_FromSize_t(bytes)
                                                                                 : NULL;
}

// Returns `dest`, or a new array if that is None. With `b`, it sums the products of `a` and `b`.
static PyObject *array_sum(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    PyObject *given = NULL;
    weft_array *dest, *a = NULL, *b = NULL, *made;
    int axis = 0;
    int64_t count = 0;
    const keyword table[] = {
        KEYWORD("dest", given),
        KEYWORD_AS("a", a, parse_array),
        OPTIONAL_KEYWORD_AS("b", b, parse_array),
        KEYWORD_AS("axis", axis, to_axis),
        KEYWORD_AS("count", count, to_count),
        {0},
    };
    if (!PARSE_KEYWORDS(table) || !parse_optional_array(given, &dest)) return NULL;
    weft_array **out = dest ? NULL : &made;
    if (!SUCCEEDED_UNLOCKED(b ? weft_array_inner(dest, a, b, axis, count, out)
                              : weft_array_sum(dest, a, axis, count, out)))
        return NULL;
    return out ? new_array(*out, NULL) : Py_NewRef(given);
}

static PyObject *sort_pairs(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_sort_desc desc = {0};
    PyObject *end_bit = Py_None;
    const keyword table[] = {
        KEYWORD_AS("keys", desc.keys, parse_array),
        KEYWORD_AS("values", desc.values, parse_array),
        KEYWORD("count", desc.count),
        OPTIONAL_KEYWORD("begin_bit", desc.skipped_low_bits),
        OPTIONAL_KEYWORD("end_bit", end_bit),
        OPTIONAL_KEYWORD_AS("starts", desc.starts, parse_array),
        OPTIONAL_KEYWORD("ends", desc.ends),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    short end;
    if (end_bit != Py_None) {
        if (!PyArg_Parse(end_bit, "h", &end)) return NULL;
        desc.skipped_high_bits = 8 * (int)weft_array_describe(desc.keys)->type->size_bytes - end;
    }
    return none_if(SUCCEEDED_UNLOCKED(weft_sort_pairs(&desc)));
}

static PyObject *runlength_encode(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_array *values = NULL, *run_values = NULL, *run_lengths = NULL, *run_count = NULL;
    int64_t count = 0;
    const keyword table[] = {
        KEYWORD_AS("values", values, parse_array),
        KEYWORD_AS("count", count, to_count),
        KEYWORD_AS("run_values", run_values, parse_array),
        KEYWORD_AS("run_lengths", run_lengths, parse_array),
        KEYWORD_AS("run_count", run_count, parse_array),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(
        SUCCEEDED_UNLOCKED(weft_runlength_encode(values, count, run_values, run_lengths, run_count)));
}

static PyObject *array_cast(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_array *dest, *source;
    int64_t count;
    return none_if(
        PyArg_ParseTuple(args, "O&O&O&", parse_array, &dest, parse_array, &source, to_count, &count) &&
        SUCCEEDED_UNLOCKED(weft_array_cast(dest, source, count)));
}

static PyObject *coloring_assign(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_array *edges, *colors;
    int order, count;
    bool ok = PyArg_ParseTuple(args, "O&O&i", parse_array, &edges, parse_array, &colors, &order) &&
              SUCCEEDED_UNLOCKED(weft_coloring_assign(edges, colors, (weft_coloring_order)order, &count));
    return ok ? PyLong_FromLong(count) : NULL;
}

static PyObject *coloring_assign_into(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_array *edges = NULL, *colors = NULL, *count = NULL;
    int order = 0;
    const keyword table[] = {
        KEYWORD_AS("edges", edges, parse_array),
        KEYWORD_AS("colors", colors, parse_array),
        KEYWORD("order", order),
        KEYWORD_AS("color_count", count, parse_array),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(
        SUCCEEDED_UNLOCKED(weft_coloring_assign_into(edges, colors, (weft_coloring_order)order, count)));
}

// Without `ratio`, it waits and returns that.
static PyObject *coloring_balance(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    int32_t max_moves = 0;
    weft_balance_desc desc = {.max_moves = &max_moves};
    double ratio;
    const keyword table[] = {
        KEYWORD_AS("edges", desc.edges, parse_array),
        KEYWORD_AS("colors", desc.colors, parse_array),
        KEYWORD("color_count", desc.color_count),
        KEYWORD("counted", desc.counted),
        KEYWORD("target_ratio", desc.target_ratio),
        KEYWORD("max_moves", max_moves),
        KEYWORD("ratio", desc.ratio),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    if (desc.ratio) return none_if(SUCCEEDED_UNLOCKED(weft_coloring_balance_into(&desc)));
    return SUCCEEDED_UNLOCKED(weft_coloring_balance_with(&desc, &ratio)) ? PyFloat_FromDouble(ratio) : NULL;
}

static PyObject *coloring_pack_groups(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_array *colors, *nodes, *offsets;
    return none_if(
        PyArg_ParseTuple(args, "O&O&O&", parse_array, &colors, parse_array, &nodes, parse_array, &offsets) &&
        SUCCEEDED_UNLOCKED(weft_coloring_pack_groups(colors, nodes, offsets)));
}

static PyObject *coloring_groups(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_array *colors;
    int count;
    PyObject *named;
    if (!PyArg_ParseTuple(args, "O&iO", parse_array, &colors, &count, &named)) return NULL;
    weft_device *device = device_from(named);
    if (!device) return NULL;
    weft_array **groups = PyMem_Calloc((size_t)Py_MAX(count, 1), sizeof(weft_array *));
    if (!groups) return PyErr_NoMemory();
    PyObject *all =
        SUCCEEDED_UNLOCKED(weft_coloring_groups(colors, count, device, groups)) ? PyTuple_New(count) : NULL;
    for (int c = 0; c < count; c++) {
        PyObject *group = all ? new_array(weft_array_retain(groups[c]), NULL) : NULL;
        weft_array_release(groups[c]);
        if (group)
            PyTuple_SET_ITEM(all, c, group);
        else
            Py_CLEAR(all);
    }
    PyMem_Free(groups);
    return all;
}

PyMethodDef primitive_functions[] = {
    {"array_scan", array_scan, METH_VARARGS, NULL},
    FAST_METHOD("scan_scratch_bytes", scan_scratch_bytes, NULL),
    FAST_METHOD("array_sum", array_sum, NULL),
    FAST_METHOD("sort_pairs", sort_pairs, NULL),
    FAST_METHOD("runlength_encode", runlength_encode, NULL),
    {"array_cast", array_cast, METH_VARARGS, NULL},
    {"coloring_assign", coloring_assign, METH_VARARGS, NULL},
    FAST_METHOD("coloring_assign_into", coloring_assign_into, NULL),
    FAST_METHOD("coloring_balance", coloring_balance, NULL),
    {"coloring_pack_groups", coloring_pack_groups, METH_VARARGS, NULL},
    {"coloring_groups", coloring_groups, METH_VARARGS, NULL},
    {NULL},
};
