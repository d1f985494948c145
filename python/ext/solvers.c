// Linear operators and solvers. An operator is passed as (the parts of a BSR matrix, an array, a function),
// of which two or all are None.
#include "sparse.h"

typedef struct operator_argument {
    matrix_argument sparse;
    weft_operator given;
    PyObject *function, *dtype; // the second is that of the vectors
} operator_argument;

static void release_operator(operator_argument *a) { release_matrix(&a->sparse); }
#define OPERATOR(name) __attribute__((cleanup(release_operator))) operator_argument name = {0}
#define ARRAY(place) parse_optional_array, &(place)

// Takes over the result of a call, and gives the interpreter's lock back.
static weft_status end_callback(PyObject *result, PyGILState_STATE lock) {
    weft_status status = result ? WEFT_OK : defer_exception();
    Py_XDECREF(result);
    PyGILState_Release(lock);
    return status;
}

static weft_status call_matvec(void *user, weft_array *x, weft_array *y, weft_array *z, double alpha,
                               double beta) {
    const operator_argument *a = user;
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *in = new_array(weft_array_retain(x), a->dtype),
             *out = in ? new_array(weft_array_retain(z), a->dtype) : NULL,
             *added = !out || y == z ? Py_XNewRef(out) : new_array(weft_array_retain(y), a->dtype);
    PyObject *result =
        added ? PyObject_CallFunction(a->function, "OOOdd", in, added, out, alpha, beta) : NULL;
    Py_XDECREF(in);
    Py_XDECREF(added);
    Py_XDECREF(out);
    return end_callback(result, lock);
}

static weft_status call_monitor(void *function, const weft_solve_result *progress) {
    PyGILState_STATE lock = PyGILState_Ensure();
    return end_callback(
        PyObject_CallFunction(function, "idd", progress->iterations, progress->residual, progress->tolerance),
        lock);
}

static int parse_operator(PyObject *object, void *out) {
    operator_argument *a = out;
    if (!PyArg_Parse(object, "(O&O&O)", to_matrix, &a->sparse, ARRAY(a->given.array), &a->function))
        return false;
    a->given.sparse = a->sparse.given ? &a->sparse.matrix : NULL;
    a->given.matvec = a->function == Py_None ? NULL : call_matvec;
    a->given.user = a;
    return true;
}

// (operator, x, y, z, alpha, beta)
static PyObject *operator_apply(PyObject *Py_UNUSED(module), PyObject *args) {
    OPERATOR(a);
    weft_array *x, *y, *z;
    double alpha, beta;
    return none_if(PyArg_ParseTuple(args, "O&O&O&O&dd", parse_operator, &a, ARRAY(x), ARRAY(y), ARRAY(z),
                                    &alpha, &beta) &&
                   SUCCEEDED_UNLOCKED(weft_operator_apply(&a.given, x, y, z, alpha, beta)));
}

// (operator, of_magnitudes)
static PyObject *inverse_diagonal(PyObject *Py_UNUSED(module), PyObject *args) {
    OPERATOR(a);
    int of_magnitudes;
    weft_array *inverse;
    bool ok = PyArg_ParseTuple(args, "O&p", parse_operator, &a, &of_magnitudes) &&
              SUCCEEDED_UNLOCKED(weft_operator_inverse_diagonal(&a.given, of_magnitudes, &inverse));
    return ok ? new_array(inverse, NULL) : NULL;
}

// The arguments are in _core.pyi. Without outputs, it returns (state, iterations, residual, tolerance).
static PyObject *solve(PyObject *Py_UNUSED(module), PyObject *args) {
    OPERATOR(a);
    OPERATOR(m);
    weft_solve_desc d = {0};
    weft_solve_outputs *o = &d.outputs;
    weft_solve_result result;
    PyObject *monitor;
    int solver, is_left, has_loop;
    if (!PyArg_ParseTuple(args, "iO&O&pO&O&O(dd)(iii)(O&i)Op(O&O&O&O&)", &solver, parse_operator, &a,
                          parse_operator, &m, &is_left, ARRAY(d.b), ARRAY(d.x), &a.dtype, &d.tolerance,
                          &d.absolute_tolerance, &d.max_iterations, &d.restart, &d.check_every,
                          ARRAY(d.batch_offsets), &d.max_batch_length, &monitor, &has_loop,
                          ARRAY(o->iterations), ARRAY(o->squared_residuals), ARRAY(o->squared_tolerances),
                          ARRAY(o->states)))
        return NULL;
    m.dtype = a.dtype;
    d.solver = (weft_solver)solver;
    d.a = a.given;
    d.preconditioner = m.given;
    d.preconditions_left = is_left;
    d.monitor = monitor == Py_None ? NULL : call_monitor;
    d.user = monitor;
    d.loops_on_device = has_loop && o->states;
    d.unrolls = !has_loop;
    if (o->states) return none_if(SUCCEEDED_UNLOCKED(weft_solve(&d, NULL)));
    if (!SUCCEEDED_UNLOCKED(weft_solve(&d, &result))) return NULL;
    return Py_BuildValue("iidd", result.state, result.iterations, result.residual, result.tolerance);
}

PyMethodDef solver_functions[] = {
    {"operator_apply", operator_apply, METH_VARARGS, NULL},
    {"inverse_diagonal", inverse_diagonal, METH_VARARGS, NULL},
    {"solve", solve, METH_VARARGS, NULL},
    {0},
};
