// Dense products.
#include "keywords.h"

static PyObject *matmul(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_matmul_desc desc = {0};
    const keyword table[] = {
        KEYWORD("a", desc.a),
        KEYWORD("b", desc.b),
        KEYWORD("c", desc.c),
        KEYWORD("d", desc.d),
        KEYWORD("alpha", desc.alpha),
        KEYWORD("beta", desc.beta),
        KEYWORD("allow_tf32x3", desc.allow_tf32x3),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(SUCCEEDED_UNLOCKED(weft_matmul(&desc)));
}

static PyObject *matmul_adjoint(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    weft_matmul_desc desc = {0};
    weft_matmul_adjoints adjoints = {0};
    const keyword table[] = {
        KEYWORD("a", desc.a),
        KEYWORD("b", desc.b),
        KEYWORD("adj_a", adjoints.a),
        KEYWORD("adj_b", adjoints.b),
        KEYWORD("adj_c", adjoints.c),
        KEYWORD("adj_d", adjoints.d),
        KEYWORD("alpha", desc.alpha),
        KEYWORD("beta", desc.beta),
        KEYWORD("allow_tf32x3", desc.allow_tf32x3),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(SUCCEEDED_UNLOCKED(weft_matmul_adjoint(&desc, &adjoints)));
}

PyMethodDef matmul_functions[] = {
    FAST_METHOD("matmul", matmul, NULL),
    FAST_METHOD("matmul_adjoint", matmul_adjoint, NULL),
    {0},
};
