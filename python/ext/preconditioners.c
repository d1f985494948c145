// Block Jacobi and FSAI. An FSAI is a capsule.
#include "sparse.h"

static const char capsule_name[] = "weft.fsai";

static PyObject *bsr_invert_diagonal(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    bool must_be_definite = false;
    weft_array *inverses;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("must_be_definite", must_be_definite),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    if (!SUCCEEDED_UNLOCKED(weft_bsr_invert_diagonal(&m.matrix, must_be_definite, &inverses))) return NULL;
    return new_array(inverses, NULL);
}

static void release_fsai(PyObject *capsule) {
    weft_fsai_release(PyCapsule_GetPointer(capsule, capsule_name));
}

static int parse_fsai(PyObject *object, void *out) {
    return (*(weft_fsai **)out = PyCapsule_GetPointer(object, capsule_name)) != NULL;
}

static PyObject *fsai_create(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    weft_fsai_desc desc = {0};
    weft_fsai *fsai;
    const keyword table[] = {
        KEYWORD_AS("matrix", m, parse_matrix),
        KEYWORD("max_row_size", desc.max_row_size),
        KEYWORD("max_step_size", desc.max_step_size),
        KEYWORD("kap_tolerance", desc.kap_tolerance),
        KEYWORD("pivot_floor", desc.pivot_floor),
        KEYWORD("factor_type", desc.factor_type),
        KEYWORD("allows_updates", desc.allows_updates),
        KEYWORD("regularizes", desc.regularizes),
        KEYWORD("trusts_topology", desc.trusts_topology),
        KEYWORD("defers_pattern", desc.defers_pattern),
        {0},
    };
    if (!PARSE_KEYWORDS(table) || !SUCCEEDED_UNLOCKED(weft_fsai_create(&m.matrix, &desc, &fsai))) return NULL;
    PyObject *capsule = PyCapsule_New(fsai, capsule_name, release_fsai);
    if (!capsule) weft_fsai_release(fsai);
    return capsule;
}

static PyObject *share(weft_array *array) { return new_array(weft_array_retain(array), NULL); }

static PyObject *fsai_describe(PyObject *Py_UNUSED(module), PyObject *capsule) {
    weft_fsai *fsai;
    if (!parse_fsai(capsule, &fsai)) return NULL;
    const weft_fsai_info *info = weft_fsai_describe(fsai);
    return Py_BuildValue("{sN sN si sN sN sN}", "factor", parts_of_matrix(&info->factor), "transpose",
                         parts_of_matrix(&info->transpose), "truncated_rows", info->truncated_rows,
                         "update_status", share(info->update_status), "pattern_ready",
                         share(info->pattern_ready), "pattern_status", share(info->pattern_status));
}

static PyObject *fsai_update(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    MATRIX(m);
    weft_fsai *fsai = NULL;
    const keyword table[] = {
        KEYWORD_AS("fsai", fsai, parse_fsai),
        KEYWORD_AS("matrix", m, parse_matrix),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(SUCCEEDED_UNLOCKED(weft_fsai_update(fsai, &m.matrix)));
}

PyMethodDef preconditioner_functions[] = {
    FAST_METHOD("bsr_invert_diagonal", bsr_invert_diagonal, NULL),
    FAST_METHOD("fsai_create", fsai_create, NULL),
    {"fsai_describe", fsai_describe, METH_O, NULL},
    FAST_METHOD("fsai_update", fsai_update, NULL),
    {0},
};
