// BSR matrices. One is passed as a dict of its parts, and a call that writes it returns a dict of those that
// have changed.
#include "sparse.h"

int parse_matrix(PyObject *object, void *out) {
    if (object == Py_None) return true;
    weft_bsr m = {0};
    const keyword table[] = {
        KEYWORD("nrow", m.row_count),  KEYWORD("ncol", m.column_count),     KEYWORD("nnz", m.nnz),
        KEYWORD("offsets", m.offsets), KEYWORD("row_counts", m.row_counts), KEYWORD("columns", m.columns),
        KEYWORD("values", m.values),   KEYWORD("overflow", m.overflow),     {0},
    };
    if (!parse_dict("a matrix", table, object)) return false;
    weft_array *arrays[] = {m.offsets, m.row_counts, m.columns, m.values, m.overflow};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(arrays); i++) weft_array_retain(arrays[i]);
    *(matrix_argument *)out = (matrix_argument){.matrix = m, .given = object, .before = m};
    return true;
}

// ---- Changes

// Takes over the reference to `value`, which may be NULL after an error.
static bool put(PyObject *changes, const char *name, PyObject *value) {
    bool ok = value && PyDict_SetItemString(changes, name, value) == 0;
    Py_XDECREF(value);
    return ok;
}

static bool note_size(PyObject *changes, PyObject *given, const char *name, int32_t before, int32_t now) {
    return (given && now == before) || put(changes, name, PyLong_FromLong(now));
}

// An array that replaces another has its dtype.
static bool note_array(PyObject *changes, PyObject *given, const char *name, const weft_array *before,
                       weft_array *now) {
    if (now == before) return true;
    if (!now) return put(changes, name, Py_NewRef(Py_None));
    const array_object *old = before ? (const array_object *)PyDict_GetItemString(given, name) : NULL;
    return put(changes, name, new_array(weft_array_retain(now), old ? old->dtype : NULL));
}

static PyObject *changes_of(const matrix_argument *argument) {
    const weft_bsr *before = &argument->before, *now = &argument->matrix;
    PyObject *given = argument->given, *changes = PyDict_New();
    bool ok = changes && note_size(changes, given, "nrow", before->row_count, now->row_count) &&
              note_size(changes, given, "ncol", before->column_count, now->column_count) &&
              note_size(changes, given, "nnz", before->nnz, now->nnz) &&
              note_array(changes, given, "offsets", before->offsets, now->offsets) &&
              note_array(changes, given, "row_counts", before->row_counts, now->row_counts) &&
              note_array(changes, given, "columns", before->columns, now->columns) &&
              note_array(changes, given, "values", before->values, now->values) &&
              note_array(changes, given, "overflow", before->overflow, now->overflow);
    if (!ok) Py_CLEAR(changes);
    return changes;
}

PyObject *parts_of_matrix(const weft_bsr *matrix) { return changes_of(&(matrix_argument){*matrix}); }

#define WRITES(m, call) (SUCCEEDED_UNLOCKED(call) ? changes_of(&(m)) : NULL)

// ---- Calls

// An int or None.
typedef struct limit {
    int32_t value;
    const int32_t *pointer;
} limit;

static int parse_limit(PyObject *object, void *out) {
    limit *l = out;
    l->pointer = object == Py_None ? NULL : &l->value;
    return !l->pointer || parse_int32(object, &l->value);
}

static int parse_type(PyObject *object, void *out) {
    return (*(const weft_type **)out = require_type(object)) != NULL;
}

static PyObject *bsr_create(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    const weft_type *block = NULL;
    weft_device *device = NULL;
    int rows = 0, columns = 0;
    const keyword table[] = {
        KEYWORD_AS("block", block, parse_type),
        KEYWORD("device", device),
        KEYWORD("nrow", rows),
        KEYWORD("ncol", columns),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return WRITES(m, weft_bsr_create(block, device, rows, columns, &m.matrix));
}

static PyObject *bsr_reserve(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    int capacity = 0;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("capacity", capacity),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return WRITES(m, weft_bsr_reserve(&m.matrix, capacity));
}

static PyObject *bsr_sync_nnz(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return SUCCEEDED_UNLOCKED(weft_bsr_sync_nnz(&m.matrix)) ? PyLong_FromLong(m.matrix.nnz) : NULL;
}

static PyObject *bsr_count_blocks(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    int32_t count;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return SUCCEEDED_UNLOCKED(weft_bsr_count_blocks(&m.matrix, &count)) ? PyLong_FromLong(count) : NULL;
}

static PyObject *bsr_set_zero(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    int rows = 0, columns = 0;
    weft_bsr_topology topology = WEFT_BSR_COMPACT;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("nrow", rows),
        KEYWORD("ncol", columns),
        KEYWORD("topology", topology),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return WRITES(m, weft_bsr_set_zero(&m.matrix, rows, columns, topology));
}

static PyObject *bsr_set_padding(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    int rows = 0, columns = 0;
    weft_bsr_padding padding = {0};
    limit capacity = {0};
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("nrow", rows),
        KEYWORD("ncol", columns),
        KEYWORD("per_row", padding.per_row),
        KEYWORD("of_rows", padding.of_rows),
        KEYWORD_AS("capacity", capacity, parse_limit),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    padding.capacity = capacity.pointer;
    return WRITES(m, weft_bsr_set_padding(&m.matrix, rows, columns, &padding));
}

static PyObject *bsr_block_rows(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    weft_array *out = NULL;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("out", out),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(SUCCEEDED_UNLOCKED(weft_bsr_block_rows(&m.matrix, out)));
}

// A map of triplets is a capsule.
static const char map_name[] = "weft.triplet_map";

static void release_map(PyObject *capsule) {
    weft_triplet_map_release(PyCapsule_GetPointer(capsule, map_name));
}

// None leaves it NULL.
static int parse_triplet_map(PyObject *object, void *out) {
    return object == Py_None || (*(weft_triplet_map **)out = PyCapsule_GetPointer(object, map_name)) != NULL;
}

static PyObject *triplet_map_create(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_device *device = NULL;
    int capacity = 0;
    weft_triplet_map *map;
    const keyword table[] = {KEYWORD("device", device), KEYWORD("capacity", capacity), {0}};
    if (!PARSE_KEYWORDS(table) || !SUCCEEDED_UNLOCKED(weft_triplet_map_create(device, capacity, &map)))
        return NULL;
    PyObject *capsule = PyCapsule_New(map, map_name, release_map);
    if (!capsule) weft_triplet_map_release(map);
    return capsule;
}

static PyObject *triplet_map_describe(PyObject *Py_UNUSED(module), PyObject *capsule) {
    weft_triplet_map *map = NULL;
    if (!parse_triplet_map(capsule, &map)) return NULL;
    weft_triplet_map_info info = weft_triplet_map_describe(map);
    return Py_BuildValue("{si si}", "capacity", info.capacity, "triplet_count", info.triplet_count);
}

static PyObject *triplet_map_check(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    weft_triplet_map *map = NULL;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD_AS("map", map, parse_triplet_map),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(succeeded(weft_triplet_map_check(map, &m.matrix)));
}

static PyObject *bsr_set_mapped_values(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    weft_triplet_map *map = NULL;
    weft_array *values = NULL;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD_AS("map", map, parse_triplet_map),
        KEYWORD("values", values),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return WRITES(m, weft_bsr_set_mapped_values(&m.matrix, map, values));
}

static PyObject *bsr_set_triplets(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    weft_triplets triplets = {0};
    weft_bsr_topology topology = WEFT_BSR_COMPACT;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("rows", triplets.rows),
        KEYWORD("columns", triplets.columns),
        KEYWORD("values", triplets.values),
        KEYWORD("count", triplets.count),
        KEYWORD("prunes_zeros", triplets.prunes_zeros),
        KEYWORD("topology", topology),
        KEYWORD_AS("map", triplets.map, parse_triplet_map),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return WRITES(m, weft_bsr_set_triplets(&m.matrix, &triplets, topology));
}

static PyObject *bsr_compress(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    bool prunes_zeros = false, structure_only = false;
    weft_bsr_topology topology = WEFT_BSR_COMPACT;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("prunes_zeros", prunes_zeros),
        KEYWORD("structure_only", structure_only),
        KEYWORD("topology", topology),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return WRITES(m, structure_only ? weft_bsr_compress_structure(&m.matrix, topology)
                                    : weft_bsr_compress(&m.matrix, prunes_zeros, topology));
}

static PyObject *bsr_set_diagonal(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    int rows = 0, columns = 0;
    weft_array *blocks = NULL;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("nrow", rows),
        KEYWORD("ncol", columns),
        KEYWORD("blocks", blocks),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return WRITES(m, weft_bsr_set_diagonal(&m.matrix, rows, columns, blocks));
}

static PyObject *bsr_get_diagonal(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    double scale = 0;
    weft_array *out = NULL;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("scale", scale),
        KEYWORD("out", out),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(SUCCEEDED_UNLOCKED(weft_bsr_get_diagonal(&m.matrix, scale, out)));
}

static PyObject *bsr_set_dense(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    weft_array *dense = NULL;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("dense", dense),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return WRITES(m, weft_bsr_set_dense(&m.matrix, dense));
}

static PyObject *bsr_get_dense(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    double scale = 0;
    weft_array *out = NULL;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("scale", scale),
        KEYWORD("out", out),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(SUCCEEDED_UNLOCKED(weft_bsr_get_dense(&m.matrix, scale, out)));
}

static PyObject *bsr_assign(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(dest);
    MATRIX(source);
    weft_bsr_assignment how = {0};
    const keyword table[] = {
        KEYWORD_AS("dest", dest, parse_matrix),
        KEYWORD_AS("source", source, parse_matrix),
        KEYWORD("scale", how.scale),
        KEYWORD("transposes", how.transposes),
        KEYWORD("topology", how.topology),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return WRITES(dest, weft_bsr_assign(&dest.matrix, &source.matrix, &how));
}

static PyObject *bsr_scale(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    double alpha = 0;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("alpha", alpha),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(SUCCEEDED_UNLOCKED(weft_bsr_scale(&m.matrix, alpha)));
}

static PyObject *bsr_add(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(x);
    MATRIX(y);
    MATRIX(z);
    double alpha = 0, beta = 0;
    weft_bsr_topology topology = WEFT_BSR_COMPACT;
    const keyword table[] = {
        KEYWORD_AS("x", x, parse_matrix),
        KEYWORD_AS("y", y, parse_matrix),
        KEYWORD_AS("z", z, parse_matrix),
        KEYWORD("alpha", alpha),
        KEYWORD("beta", beta),
        KEYWORD("topology", topology),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return WRITES(z, weft_bsr_add(&x.matrix, &y.matrix, &z.matrix, alpha, beta, topology));
}

static PyObject *bsr_mm(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(x);
    MATRIX(y);
    MATRIX(z);
    MATRIX(pattern);
    double alpha = 0, beta = 0;
    weft_bsr_product_desc desc = {0};
    limit max_new_nnz = {0};
    const keyword table[] = {
        KEYWORD_AS("x", x, parse_matrix),
        KEYWORD_AS("y", y, parse_matrix),
        KEYWORD_AS("z", z, parse_matrix),
        KEYWORD("alpha", alpha),
        KEYWORD("beta", beta),
        KEYWORD("topology", desc.topology),
        KEYWORD_AS("pattern", pattern, parse_matrix),
        KEYWORD_AS("max_new_nnz", max_new_nnz, parse_limit),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    desc.pattern = pattern.given ? &pattern.matrix : NULL;
    desc.max_new_nnz = max_new_nnz.pointer;
    return WRITES(z, weft_bsr_mm(&x.matrix, &y.matrix, &z.matrix, alpha, beta, &desc));
}

static PyObject *bsr_mv(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    weft_array *x = NULL, *y = NULL;
    double alpha = 0, beta = 0;
    int count = 0;
    bool transposes = false;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("x", x),
        KEYWORD("y", y),
        KEYWORD("count", count),
        KEYWORD("alpha", alpha),
        KEYWORD("beta", beta),
        KEYWORD("transposes", transposes),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(SUCCEEDED_UNLOCKED(weft_bsr_mv_batch(&m.matrix, x, y, count, alpha, beta, transposes)));
}

#define ENTRY(name) FAST_METHOD(#name, name, NULL)

PyMethodDef sparse_functions[] = {
    ENTRY(bsr_create),
    ENTRY(bsr_reserve),
    ENTRY(bsr_sync_nnz),
    ENTRY(bsr_set_zero),
    ENTRY(bsr_set_padding),
    ENTRY(bsr_block_rows),
    ENTRY(bsr_set_triplets),
    ENTRY(bsr_compress),
    ENTRY(bsr_set_diagonal),
    ENTRY(bsr_get_diagonal),
    ENTRY(bsr_set_dense),
    ENTRY(bsr_get_dense),
    ENTRY(bsr_assign),
    ENTRY(bsr_scale),
    ENTRY(bsr_add),
    ENTRY(bsr_mm),
    ENTRY(bsr_mv),
    ENTRY(bsr_count_blocks),
    ENTRY(bsr_set_mapped_values),
    ENTRY(triplet_map_create),
    ENTRY(triplet_map_check),
    {"triplet_map_describe", triplet_map_describe, METH_O, NULL},
    {0},
};
