// Tables of keywords, and the converters of plain values.
#include "keywords.h"

// ---- Tables

typedef struct table_reader {
    const char *what;
    const keyword *table;
    const keyword *next; // the row after the last match, since callers mostly keep the table's order
    uint64_t given;      // a bit for each row
} table_reader;

static const keyword *find_row(const table_reader *reader, const char *name) {
    if (reader->next->name && strcmp(reader->next->name, name) == 0) return reader->next;
    for (const keyword *row = reader->table; row->name; row++) {
        if (strcmp(row->name, name) == 0) return row;
    }
    return NULL;
}

static uint64_t bit_of(const table_reader *reader, const keyword *row) {
    return UINT64_C(1) << (row - reader->table);
}

static bool read_keyword(table_reader *reader, PyObject *key, PyObject *value) {
    const char *name = PyUnicode_AsUTF8(key);
    if (!name) return false;
    const keyword *row = find_row(reader, name);
    if (!row) {
        PyErr_Format(PyExc_TypeError, "%s has no keyword '%s'", reader->what, name);
        return false;
    }
    reader->next = row + 1;
    reader->given |= bit_of(reader, row);
    return row->convert(value, row->place);
}

static bool check_complete(const table_reader *reader) {
    for (const keyword *row = reader->table; row->name; row++) {
        if (row->is_optional || (reader->given & bit_of(reader, row))) continue;
        PyErr_Format(PyExc_TypeError, "%s needs the keyword '%s'", reader->what, row->name);
        return false;
    }
    return true;
}

bool parse_keywords(const char *function, const keyword *table, KEYWORD_ARGUMENTS) {
    if (call_positional_count) {
        PyErr_Format(PyExc_TypeError, "%s takes only keywords", function);
        return false;
    }
    table_reader reader = {.what = function, .table = table, .next = table};
    for (Py_ssize_t i = 0; call_names && i < PyTuple_GET_SIZE(call_names); i++) {
        if (!read_keyword(&reader, PyTuple_GET_ITEM(call_names, i), call_values[i])) return false;
    }
    return check_complete(&reader);
}

bool parse_dict(const char *what, const keyword *table, PyObject *dict) {
    if (dict && !PyDict_Check(dict)) {
        PyErr_Format(PyExc_TypeError, "expected a dict for %s, but found %s", what, Py_TYPE(dict)->tp_name);
        return false;
    }
    table_reader reader = {.what = what, .table = table, .next = table};
    PyObject *key, *value;
    for (Py_ssize_t position = 0; dict && PyDict_Next(dict, &position, &key, &value);) {
        if (!read_keyword(&reader, key, value)) return false;
    }
    return check_complete(&reader);
}

// ---- Converters

int parse_bool(PyObject *object, void *out) { return parse_flag(object, out); }

int parse_int32(PyObject *object, void *out) {
    long value = PyLong_AsLong(object);
    if (value == -1 && PyErr_Occurred()) return false;
    if (value < INT32_MIN || value > INT32_MAX) {
        PyErr_Format(PyExc_OverflowError, "expected an integer of 32 bits, but found %ld", value);
        return false;
    }
    *(int32_t *)out = (int32_t)value;
    return true;
}

int parse_unsigned(PyObject *object, void *out) {
    *(unsigned *)out = (unsigned)PyLong_AsUnsignedLongMask(object);
    return !PyErr_Occurred();
}

int parse_int64(PyObject *object, void *out) {
    *(int64_t *)out = PyLong_AsLongLong(object);
    return !PyErr_Occurred();
}

int parse_float(PyObject *object, void *out) {
    *(float *)out = (float)PyFloat_AsDouble(object);
    return !PyErr_Occurred();
}

int parse_double(PyObject *object, void *out) {
    *(double *)out = PyFloat_AsDouble(object);
    return !PyErr_Occurred();
}

int parse_text(PyObject *object, void *out) { return PyArg_Parse(object, "s", out); }

int parse_optional_text(PyObject *object, void *out) { return PyArg_Parse(object, "z", out); }

int parse_object(PyObject *object, void *out) {
    *(PyObject **)out = object;
    return true;
}

int parse_tuple(PyObject *object, void *out) { return PyArg_Parse(object, "O!", &PyTuple_Type, out); }

int parse_int32_triple(PyObject *object, void *out) {
    int32_t *numbers = out;
    return PyArg_Parse(object, "(iii)", &numbers[0], &numbers[1], &numbers[2]);
}

int parse_int64_triple(PyObject *object, void *out) {
    int64_t *numbers = out;
    return PyArg_Parse(object, "(O&O&O&)", parse_int64, &numbers[0], parse_int64, &numbers[1], parse_int64,
                       &numbers[2]);
}

int parse_double_triple(PyObject *object, void *out) {
    double *numbers = out;
    return PyArg_Parse(object, "(ddd)", &numbers[0], &numbers[1], &numbers[2]);
}
