// The parallel primitives and graph colouring. weft.utils gives them their defaults.
#include "ext.h"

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
    weft_array *dest, *source;
    int inclusive;
    return none_if(PyArg_ParseTuple(args, "O&O&p", parse_array, &dest, parse_array, &source, &inclusive) &&
                   SUCCEEDED_UNLOCKED(weft_array_scan(dest, source, inclusive)));
}

// (dest, a, axis, count[, b]): returns `dest`, or a new array if that is None.
static PyObject *array_sum(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_array *dest, *a, *b = NULL, *made;
    int axis;
    int64_t count;
    if (!PyArg_ParseTuple(args, "O&O&O&O&|O&", parse_optional_array, &dest, parse_array, &a, to_axis, &axis,
                          to_count, &count, parse_array, &b))
        return NULL;
    weft_array **out = dest ? NULL : &made;
    if (!SUCCEEDED_UNLOCKED(b ? weft_array_inner(dest, a, b, axis, count, out)
                              : weft_array_sum(dest, a, axis, count, out)))
        return NULL;
    return out ? new_array(*out, NULL) : Py_NewRef(PyTuple_GET_ITEM(args, 0));
}

// (keys, values, count, begin_bit, end_bit or None[, starts, ends])
static PyObject *sort_pairs(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_sort_desc desc = {0};
    long long count;
    PyObject *end_bit;
    if (!PyArg_ParseTuple(args, "O&O&LiO|O&O&", parse_array, &desc.keys, parse_array, &desc.values, &count,
                          &desc.skipped_low_bits, &end_bit, parse_array, &desc.starts, parse_optional_array,
                          &desc.ends))
        return NULL;
    desc.count = count;
    short end;
    if (end_bit != Py_None) {
        if (!PyArg_Parse(end_bit, "h", &end)) return NULL;
        desc.skipped_high_bits = 8 * (int)weft_array_describe(desc.keys)->type->size_bytes - end;
    }
    return none_if(SUCCEEDED_UNLOCKED(weft_sort_pairs(&desc)));
}

static PyObject *runlength_encode(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_array *values, *run_values, *run_lengths, *run_count;
    int64_t count;
    return none_if(
        PyArg_ParseTuple(args, "O&O&O&O&O&", parse_array, &values, to_count, &count, parse_array, &run_values,
                         parse_array, &run_lengths, parse_array, &run_count) &&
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

static PyObject *coloring_assign_into(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_array *edges, *colors, *count;
    int order;
    return none_if(
        PyArg_ParseTuple(args, "O&O&iO&", parse_array, &edges, parse_array, &colors, &order, parse_array,
                         &count) &&
        SUCCEEDED_UNLOCKED(weft_coloring_assign_into(edges, colors, (weft_coloring_order)order, count)));
}

static PyObject *coloring_balance(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_array *edges, *colors;
    int count;
    double target, ratio;
    bool ok = PyArg_ParseTuple(args, "O&O&id", parse_array, &edges, parse_array, &colors, &count, &target) &&
              SUCCEEDED_UNLOCKED(weft_coloring_balance(edges, colors, count, target, &ratio));
    return ok ? PyFloat_FromDouble(ratio) : NULL;
}

static PyObject *coloring_balance_into(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_balance_desc desc = {0};
    return none_if(PyArg_ParseTuple(args, "O&O&iO&dO&", parse_array, &desc.edges, parse_array, &desc.colors,
                                    &desc.color_count, parse_optional_array, &desc.counted,
                                    &desc.target_ratio, parse_array, &desc.ratio) &&
                   SUCCEEDED_UNLOCKED(weft_coloring_balance_into(&desc)));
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
    {"array_sum", array_sum, METH_VARARGS, NULL},
    {"sort_pairs", sort_pairs, METH_VARARGS, NULL},
    {"runlength_encode", runlength_encode, METH_VARARGS, NULL},
    {"array_cast", array_cast, METH_VARARGS, NULL},
    {"coloring_assign", coloring_assign, METH_VARARGS, NULL},
    {"coloring_assign_into", coloring_assign_into, METH_VARARGS, NULL},
    {"coloring_balance", coloring_balance, METH_VARARGS, NULL},
    {"coloring_balance_into", coloring_balance_into, METH_VARARGS, NULL},
    {"coloring_pack_groups", coloring_pack_groups, METH_VARARGS, NULL},
    {"coloring_groups", coloring_groups, METH_VARARGS, NULL},
    {NULL},
};
