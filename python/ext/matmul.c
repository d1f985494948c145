// Dense products.
#include "ext.h"

#define ARRAY(place) parse_optional_array, &(place)

// (a, b, c, d, alpha, beta, allow_tf32x3)
static PyObject *matmul(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_matmul_desc desc;
    int allows;
    if (!PyArg_ParseTuple(args, "O&O&O&O&ddp", ARRAY(desc.a), ARRAY(desc.b), ARRAY(desc.c), ARRAY(desc.d),
                          &desc.alpha, &desc.beta, &allows))
        return NULL;
    desc.allow_tf32x3 = allows;
    return none_if(SUCCEEDED_UNLOCKED(weft_matmul(&desc)));
}

// (a, b, adj_a, adj_b, adj_c, adj_d, alpha, beta, allow_tf32x3)
static PyObject *matmul_adjoint(PyObject *Py_UNUSED(module), PyObject *args) {
    weft_matmul_desc desc = {0};
    weft_matmul_adjoints adjoints;
    int allows;
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&O&ddp", ARRAY(desc.a), ARRAY(desc.b), ARRAY(adjoints.a),
                          ARRAY(adjoints.b), ARRAY(adjoints.c), ARRAY(adjoints.d), &desc.alpha, &desc.beta,
                          &allows))
        return NULL;
    desc.allow_tf32x3 = allows;
    return none_if(SUCCEEDED_UNLOCKED(weft_matmul_adjoint(&desc, &adjoints)));
}

PyMethodDef matmul_functions[] = {
    {"matmul", matmul, METH_VARARGS, NULL},
    {"matmul_adjoint", matmul_adjoint, METH_VARARGS, NULL},
    {0},
};
