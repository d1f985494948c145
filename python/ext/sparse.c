// BSR matrices. One is passed as (nrow, ncol, nnz, offsets, row_counts, columns, values, overflow), and a
// call that writes it returns that tuple anew.
#include "sparse.h"

enum { MATRIX_ARRAYS = 5, FIRST_ARRAY = 3 };

#define ARRAYS_OF(m) {&(m)->offsets, &(m)->row_counts, &(m)->columns, &(m)->values, &(m)->overflow}

int to_matrix(PyObject *object, void *out) {
    matrix_argument *argument = out;
    weft_bsr m;
    if (object == Py_None) return true;
    if (!PyArg_Parse(object, "(iiiO&O&O&O&O&)", &m.row_count, &m.column_count, &m.nnz, parse_optional_array,
                     &m.offsets, parse_optional_array, &m.row_counts, parse_optional_array, &m.columns,
                     parse_optional_array, &m.values, parse_optional_array, &m.overflow))
        return false;
    weft_array **arrays[] = ARRAYS_OF(&m);
    for (int i = 0; i < MATRIX_ARRAYS; i++) {
        if (*arrays[i]) weft_array_retain(*arrays[i]);
    }
    *argument = (matrix_argument){m, object};
    return true;
}

// An array that was given comes back as the same object, and one that replaces it has its dtype.
static PyObject *array_result(weft_array *array, PyObject *given) {
    if (!array) return Py_NewRef(Py_None);
    const array_object *old = given && given != Py_None ? (const array_object *)given : NULL;
    if (old && old->array == array) return Py_NewRef(given);
    return new_array(weft_array_retain(array), old ? old->dtype : NULL);
}

static PyObject *matrix_result(bool ok, matrix_argument *argument) {
    weft_bsr *m = &argument->matrix;
    weft_array **arrays[] = ARRAYS_OF(m);
    PyObject *result = ok ? Py_BuildValue("[iii]", m->row_count, m->column_count, m->nnz) : NULL;
    for (int i = 0; result && i < MATRIX_ARRAYS; i++) {
        PyObject *given = argument->given ? PySequence_GetItem(argument->given, FIRST_ARRAY + i) : NULL;
        PyObject *made = PyErr_Occurred() ? NULL : array_result(*arrays[i], given);
        if (!made || PyList_Append(result, made) < 0) Py_CLEAR(result);
        Py_XDECREF(made);
        Py_XDECREF(given);
    }
    return result;
}

// An int or None.
typedef struct limit {
    int32_t value;
    const int32_t *pointer;
} limit;

static int to_limit(PyObject *object, void *out) {
    limit *l = out;
    l->pointer = object == Py_None ? NULL : &l->value;
    return !l->pointer || PyArg_Parse(object, "i", &l->value);
}

#define FUNCTION(name) static PyObject *name(PyObject *Py_UNUSED(module), PyObject *args)
#define PARSE(...)                                                                                           \
    if (!PyArg_ParseTuple(args, __VA_ARGS__)) return NULL
#define WRITES(m, call) matrix_result(SUCCEEDED_UNLOCKED(call), &(m))

FUNCTION(bsr_create) {
    PyObject *dtype, *where;
    int rows, columns;
    PARSE("OOii", &dtype, &where, &rows, &columns);
    const weft_type *block = require_type(dtype);
    weft_device *device = block ? device_from(where) : NULL;
    MATRIX(m);
    return device ? WRITES(m, weft_bsr_create(block, device, rows, columns, &m.matrix)) : NULL;
}

FUNCTION(bsr_reserve) {
    MATRIX(m);
    int capacity;
    PARSE("O&i", to_matrix, &m, &capacity);
    return WRITES(m, weft_bsr_reserve(&m.matrix, capacity));
}

FUNCTION(bsr_sync_nnz) {
    MATRIX(m);
    PARSE("O&", to_matrix, &m);
    return SUCCEEDED_UNLOCKED(weft_bsr_sync_nnz(&m.matrix)) ? PyLong_FromLong(m.matrix.nnz) : NULL;
}

FUNCTION(bsr_set_zero) {
    MATRIX(m);
    int rows, columns, topology;
    PARSE("O&iii", to_matrix, &m, &rows, &columns, &topology);
    return WRITES(m, weft_bsr_set_zero(&m.matrix, rows, columns, (weft_bsr_topology)topology));
}

FUNCTION(bsr_set_padding) {
    MATRIX(m);
    int rows, columns;
    weft_bsr_padding padding;
    limit capacity;
    PARSE("O&iiiO&O&", to_matrix, &m, &rows, &columns, &padding.per_row, parse_optional_array,
          &padding.of_rows, to_limit, &capacity);
    padding.capacity = capacity.pointer;
    return WRITES(m, weft_bsr_set_padding(&m.matrix, rows, columns, &padding));
}

FUNCTION(bsr_block_rows) {
    MATRIX(m);
    weft_array *out;
    PARSE("O&O&", to_matrix, &m, parse_optional_array, &out);
    return none_if(SUCCEEDED_UNLOCKED(weft_bsr_block_rows(&m.matrix, out)));
}

FUNCTION(bsr_set_triplets) {
    MATRIX(m);
    weft_triplets t;
    int prunes, topology;
    PARSE("O&O&O&O&O&pi", to_matrix, &m, parse_optional_array, &t.rows, parse_optional_array, &t.columns,
          parse_optional_array, &t.values, parse_optional_array, &t.count, &prunes, &topology);
    t.prunes_zeros = prunes;
    return WRITES(m, weft_bsr_set_triplets(&m.matrix, &t, (weft_bsr_topology)topology));
}

FUNCTION(bsr_compress) {
    MATRIX(m);
    int prunes, topology;
    PARSE("O&pi", to_matrix, &m, &prunes, &topology);
    return WRITES(m, weft_bsr_compress(&m.matrix, prunes, (weft_bsr_topology)topology));
}

FUNCTION(bsr_set_diagonal) {
    MATRIX(m);
    int rows, columns;
    weft_array *blocks;
    PARSE("O&iiO&", to_matrix, &m, &rows, &columns, parse_optional_array, &blocks);
    return WRITES(m, weft_bsr_set_diagonal(&m.matrix, rows, columns, blocks));
}

FUNCTION(bsr_get_diagonal) {
    MATRIX(m);
    double scale;
    weft_array *out;
    PARSE("O&dO&", to_matrix, &m, &scale, parse_optional_array, &out);
    return none_if(SUCCEEDED_UNLOCKED(weft_bsr_get_diagonal(&m.matrix, scale, out)));
}

FUNCTION(bsr_set_dense) {
    MATRIX(m);
    weft_array *dense;
    PARSE("O&O&", to_matrix, &m, parse_optional_array, &dense);
    return WRITES(m, weft_bsr_set_dense(&m.matrix, dense));
}

FUNCTION(bsr_get_dense) {
    MATRIX(m);
    double scale;
    weft_array *out;
    PARSE("O&dO&", to_matrix, &m, &scale, parse_optional_array, &out);
    return none_if(SUCCEEDED_UNLOCKED(weft_bsr_get_dense(&m.matrix, scale, out)));
}

FUNCTION(bsr_assign) {
    MATRIX(dest);
    MATRIX(source);
    double scale;
    int transposes, topology;
    PARSE("O&O&dpi", to_matrix, &dest, to_matrix, &source, &scale, &transposes, &topology);
    weft_bsr_assignment how = {scale, transposes, (weft_bsr_topology)topology};
    return WRITES(dest, weft_bsr_assign(&dest.matrix, &source.matrix, &how));
}

FUNCTION(bsr_scale) {
    MATRIX(m);
    double alpha;
    PARSE("O&d", to_matrix, &m, &alpha);
    return none_if(SUCCEEDED_UNLOCKED(weft_bsr_scale(&m.matrix, alpha)));
}

FUNCTION(bsr_add) {
    MATRIX(z);
    MATRIX(x);
    MATRIX(y);
    double alpha, beta;
    int topology;
    PARSE("O&O&O&ddi", to_matrix, &z, to_matrix, &x, to_matrix, &y, &alpha, &beta, &topology);
    return WRITES(z, weft_bsr_add(&x.matrix, &y.matrix, &z.matrix, alpha, beta, (weft_bsr_topology)topology));
}

FUNCTION(bsr_mm) {
    MATRIX(z);
    MATRIX(x);
    MATRIX(y);
    MATRIX(pattern);
    double alpha, beta;
    int topology;
    limit most;
    PARSE("O&O&O&ddiO&O&", to_matrix, &z, to_matrix, &x, to_matrix, &y, &alpha, &beta, &topology, to_matrix,
          &pattern, to_limit, &most);
    weft_bsr_product_desc desc = {(weft_bsr_topology)topology, pattern.given ? &pattern.matrix : NULL,
                                  most.pointer};
    return WRITES(z, weft_bsr_mm(&x.matrix, &y.matrix, &z.matrix, alpha, beta, &desc));
}

FUNCTION(bsr_mv) {
    MATRIX(m);
    weft_array *x, *y;
    double alpha, beta;
    int transposes;
    PARSE("O&O&O&ddp", to_matrix, &m, parse_optional_array, &x, parse_optional_array, &y, &alpha, &beta,
          &transposes);
    return none_if(SUCCEEDED_UNLOCKED(weft_bsr_mv(&m.matrix, x, y, alpha, beta, transposes)));
}

#define ENTRY(name) {#name, name, METH_VARARGS, NULL}

PyMethodDef sparse_functions[] = {
    ENTRY(bsr_create),       ENTRY(bsr_reserve),     ENTRY(bsr_sync_nnz),
    ENTRY(bsr_set_zero),     ENTRY(bsr_set_padding), ENTRY(bsr_block_rows),
    ENTRY(bsr_set_triplets), ENTRY(bsr_compress),    ENTRY(bsr_set_diagonal),
    ENTRY(bsr_get_diagonal), ENTRY(bsr_set_dense),   ENTRY(bsr_get_dense),
    ENTRY(bsr_assign),       ENTRY(bsr_scale),       ENTRY(bsr_add),
    ENTRY(bsr_mm),           ENTRY(bsr_mv),          {0},
};
