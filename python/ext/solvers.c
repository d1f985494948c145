// Linear operators and solvers. An operator is a dict with the fields of a weft_operator.
#include "sparse.h"

typedef struct operator_argument {
    matrix_argument sparse, transpose;
    weft_operator given;
    PyObject *function, *dtype; // the second is that of the vectors
} operator_argument;

static void release_operator(operator_argument *a) {
    release_matrix(&a->sparse);
    release_matrix(&a->transpose);
}
#define OPERATOR(name) __attribute__((cleanup(release_operator))) operator_argument name = {0}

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

// None is no operator.
static int parse_operator(PyObject *object, void *out) {
    operator_argument *a = out;
    if (object == Py_None) return true;
    const keyword table[] = {
        OPTIONAL_KEYWORD_AS("sparse", a->sparse, parse_matrix),
        OPTIONAL_KEYWORD("array", a->given.array),
        OPTIONAL_KEYWORD("matvec", a->function),
        OPTIONAL_KEYWORD_AS("transpose", a->transpose, parse_matrix),
        OPTIONAL_KEYWORD("repeats", a->given.repeats),
        {0},
    };
    if (!parse_dict("an operator", table, object)) return false;
    a->given.sparse = a->sparse.given ? &a->sparse.matrix : NULL;
    a->given.transpose = a->transpose.given ? &a->transpose.matrix : NULL;
    a->given.matvec = a->function ? call_matvec : NULL;
    a->given.user = a;
    return true;
}

static PyObject *operator_apply(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    OPERATOR(a);
    weft_array *x = NULL, *y = NULL, *z = NULL;
    double alpha = 0, beta = 0;
    const keyword table[] = {
        KEYWORD_AS("a", a, parse_operator),
        KEYWORD("x", x),
        KEYWORD("y", y),
        KEYWORD("z", z),
        KEYWORD("alpha", alpha),
        KEYWORD("beta", beta),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    return none_if(SUCCEEDED_UNLOCKED(weft_operator_apply(&a.given, x, y, z, alpha, beta)));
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

// None leaves them NULL.
static int parse_outputs(PyObject *object, void *out) {
    weft_solve_outputs *outputs = out;
    const keyword table[] = {
        KEYWORD("iterations", outputs->iterations),
        KEYWORD("squared_residuals", outputs->squared_residuals),
        KEYWORD("squared_tolerances", outputs->squared_tolerances),
        KEYWORD("states", outputs->states),
        {0},
    };
    return object == Py_None || parse_dict("the outputs of a solve", table, object);
}

// Without outputs, it waits for the result and returns it.
static PyObject *solve(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    OPERATOR(a);
    OPERATOR(preconditioner);
    weft_solve_desc desc = {.counts_whole_cycles = true};
    PyObject *monitor = NULL;
    const keyword table[] = {
        KEYWORD("solver", desc.solver),
        KEYWORD_AS("a", a, parse_operator),
        KEYWORD("b", desc.b),
        KEYWORD("x", desc.x),
        KEYWORD("dtype", a.dtype),
        KEYWORD_AS("preconditioner", preconditioner, parse_operator),
        KEYWORD("preconditions_left", desc.preconditions_left),
        KEYWORD("tolerance", desc.tolerance),
        KEYWORD("absolute_tolerance", desc.absolute_tolerance),
        KEYWORD("max_iterations", desc.max_iterations),
        KEYWORD("restart", desc.restart),
        KEYWORD("check_every", desc.check_every),
        KEYWORD("batch_offsets", desc.batch_offsets),
        KEYWORD("max_batch_length", desc.max_batch_length),
        KEYWORD("monitor", monitor),
        KEYWORD("unrolls", desc.unrolls),
        KEYWORD_AS("outputs", desc.outputs, parse_outputs),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    preconditioner.dtype = a.dtype;
    desc.a = a.given;
    desc.preconditioner = preconditioner.given;
    desc.monitor = monitor == Py_None ? NULL : call_monitor;
    desc.user = monitor;
    if (desc.outputs.states) {
        desc.loops_on_device = !desc.unrolls;
        return none_if(SUCCEEDED_UNLOCKED(weft_solve(&desc, NULL)));
    }
    weft_solve_result result;
    if (!SUCCEEDED_UNLOCKED(weft_solve(&desc, &result))) return NULL;
    return Py_BuildValue("{si si sd sd}", "state", result.state, "iterations", result.iterations, "residual",
                         result.residual, "tolerance", result.tolerance);
}

// None leaves them NULL.
static int parse_diagnostics(PyObject *object, void *out) {
    weft_sides_diagnostics *d = out;
    const keyword table[] = {
        KEYWORD("iterations", d->iterations),
        KEYWORD("absolute_residuals", d->absolute_residuals),
        KEYWORD("relative_residuals", d->relative_residuals),
        KEYWORD("tolerances", d->tolerances),
        KEYWORD("converged", d->converged),
        KEYWORD("totals", d->totals),
        KEYWORD("largest_residuals", d->largest_residuals),
        {0},
    };
    return object == Py_None || parse_dict("the diagnostics of a solve", table, object);
}

static PyObject *solve_sides(PyObject *Py_UNUSED(module), KEYWORD_ARGUMENTS) {
    OPERATOR(a);
    OPERATOR(preconditioner);
    weft_sides_desc desc = {.solve.loops_on_device = true};
    const keyword table[] = {
        KEYWORD("solver", desc.solve.solver),
        KEYWORD_AS("a", a, parse_operator),
        KEYWORD_AS("preconditioner", preconditioner, parse_operator),
        KEYWORD("preconditioner_is_batch", desc.preconditioner_is_batch),
        KEYWORD("b", desc.solve.b),
        KEYWORD("x", desc.solve.x),
        KEYWORD("guess", desc.guess),
        KEYWORD("count", desc.count),
        KEYWORD("working_type", desc.working_type),
        KEYWORD("tolerance", desc.solve.tolerance),
        KEYWORD("absolute_tolerance", desc.solve.absolute_tolerance),
        KEYWORD("max_iterations", desc.solve.max_iterations),
        KEYWORD("restart", desc.solve.restart),
        KEYWORD_AS("outputs", desc.solve.outputs, parse_outputs),
        KEYWORD("fresh_squared_residuals", desc.fresh_squared_residuals),
        KEYWORD_AS("diagnostics", desc.diagnostics, parse_diagnostics),
        {0},
    };
    if (!PARSE_KEYWORDS(table)) return NULL;
    desc.solve.a = a.given;
    desc.solve.preconditioner = preconditioner.given;
    return none_if(SUCCEEDED_UNLOCKED(weft_solve_sides(&desc)));
}

PyMethodDef solver_functions[] = {
    FAST_METHOD("operator_apply", operator_apply, NULL),
    {"inverse_diagonal", inverse_diagonal, METH_VARARGS, NULL},
    FAST_METHOD("solve", solve, NULL),
    FAST_METHOD("solve_sides", solve_sides, NULL),
    {0},
};
