// Operators and solvers through the C API.
#include "harness.h"

enum { N = 23 };

static double entry(int i, int j) { return i == j ? 4 + i % 3 : abs(i - j) == 1 ? -1 : 0; }

static weft_array *make_matrix(weft_device *device) {
    double values[N * N];
    for (int i = 0; i < N * N; i++) values[i] = entry(i / N, i % N);
    weft_array *flat = make_array(device, "float64", (int64_t)N * N, values), *matrix;
    OK(weft_array_reshape(flat, 2, (int64_t[]){N, N}, &matrix));
    weft_array_release(flat);
    return matrix;
}

// For a right-hand side of ones.
static bool solves(weft_array *x) {
    double values[N], worst = 0;
    OK(weft_array_read(x, values, sizeof values));
    for (int i = 0; i < N; i++) {
        double sum = -1;
        for (int j = 0; j < N; j++) sum += entry(i, j) * values[j];
        worst += fabs(sum);
    }
    return worst < 1e-10;
}

static weft_status apply(void *user, weft_array *x, weft_array *y, weft_array *z, double alpha, double beta) {
    return weft_operator_apply(user, x, y, z, alpha, beta);
}

static weft_status give_up(void *user, const weft_solve_result *progress) {
    (void)user;
    return progress->iterations < 2 ? WEFT_OK : weft_fail(WEFT_HOST_ERROR, "enough");
}

static void every_solver_and_operator(weft_device *device) {
    weft_bsr sparse;
    weft_array *dense = make_matrix(device), *jacobi, *states = make_array(device, "int32", 1, NULL);
    weft_solve_desc desc = {.b = make_array(device, "float64", N, NULL),
                            .x = make_array(device, "float64", N, NULL)};
    OK(weft_array_fill(desc.b, &(double){1}));
    OK(weft_bsr_create(weft_type_scalar(WEFT_FLOAT64), device, N, N, &sparse));
    OK(weft_bsr_set_dense(&sparse, dense));
    weft_operator operators[] = {{&sparse}, {.array = dense}, {.matvec = apply, .user = operators}};
    OK(weft_operator_inverse_diagonal(&operators[0], false, &jacobi));
    weft_solve_result result;
    for (int i = 0; i < 12; i++) {
        desc.solver = (weft_solver)(i / 3);
        desc.a = operators[i % 3];
        desc.preconditioner.array = i % 3 ? jacobi : NULL;
        desc.preconditions_left = i % 3 == 2;
        desc.restart = i % 3 == 1 ? 5 : 0;
        desc.max_iterations = 100;
        OK(weft_array_fill(desc.x, NULL));
        OK(weft_solve(&desc, &result));
        CHECK(result.state == WEFT_SOLVE_CONVERGED && result.residual <= result.tolerance && solves(desc.x));
    }

    weft_graph *graph;
    int32_t state;
    desc.solver = WEFT_SOLVER_CG;
    desc.outputs.states = states;
    OK(weft_capture_begin(&(weft_capture_desc){device}));
    FAILS(weft_solve(&desc, &result), WEFT_MISMATCH, "capture");
    OK(weft_array_fill(desc.x, NULL));
    OK(weft_solve(&desc, NULL));
    OK(weft_capture_end(&(weft_capture_desc){device}, &graph));
    OK(weft_graph_launch(graph, NULL));
    OK(weft_array_read(states, &state, sizeof state));
    CHECK(state == WEFT_SOLVE_CONVERGED && solves(desc.x));
    weft_graph_release(graph);

    OK(weft_array_fill(desc.x, NULL));
    desc.monitor = give_up;
    FAILS(weft_solve(&desc, NULL), WEFT_HOST_ERROR, "enough");
    desc.a.array = dense;
    FAILS(weft_solve(&desc, NULL), WEFT_INVALID_ARGUMENT, "one of");
    FAILS(weft_solve(&(weft_solve_desc){.solver = (weft_solver)9}, NULL), WEFT_INVALID_ARGUMENT, "no solver");
    weft_bsr_release(&sparse);
    weft_array *arrays[] = {dense, jacobi, states, desc.b, desc.x};
    for (int i = 0; i < 5; i++) weft_array_release(arrays[i]);
}

static void preconditioners_and_several_sides(weft_device *device) {
    weft_bsr a;
    weft_fsai *fsai;
    weft_array *dense = make_matrix(device), *jacobi, *second,
               *x = make_array(device, "float64", 2LL * N, NULL);
    OK(weft_bsr_create(weft_type_scalar(WEFT_FLOAT64), device, N, N, &a));
    OK(weft_bsr_set_dense(&a, dense));
    OK(weft_bsr_invert_diagonal(&a, true, &jacobi));
    FAILS(weft_fsai_create(&a, &(weft_fsai_desc){.max_row_size = 65}, &fsai), WEFT_INVALID_ARGUMENT, "65");
    OK(weft_fsai_create(&a, &(weft_fsai_desc){.allows_updates = true}, &fsai));
    OK(weft_fsai_update(fsai, &a));
    const weft_fsai_info *info = weft_fsai_describe(fsai);
    const weft_operator preconditioners[] = {{.array = jacobi},
                                             {.sparse = &info->factor, .transpose = &info->transpose}};
    const weft_solve_outputs outputs = {make_array(device, "int32", 1, NULL),
                                        make_array(device, "float64", 2, NULL),
                                        make_array(device, "float64", 2, NULL)};
    weft_sides_desc desc = {.solve = {.a.sparse = &a, .b = x, .x = x, .outputs = outputs}, .count = 2};
    int32_t iterations[2];
    OK(weft_array_slice(x, &(weft_slice){N, N, 1}, 1, &second));
    for (int i = 0; i < 2; i++) {
        desc.solve.preconditioner = preconditioners[i];
        OK(weft_array_fill(x, &(double){1}));
        OK(weft_solve_sides(&desc));
        OK(weft_array_read(outputs.iterations, &iterations[i], sizeof *iterations));
        CHECK(solves(second));
    }
    CHECK(iterations[1] < iterations[0]);
    desc.count = 3;
    FAILS(weft_solve_sides(&desc), WEFT_MISMATCH, "3 sides");
    weft_fsai_release(fsai);
    weft_bsr_release(&a);
    weft_array *arrays[] = {
        dense, jacobi, second, x, outputs.iterations, outputs.squared_residuals, outputs.squared_tolerances};
    for (int i = 0; i < 7; i++) weft_array_release(arrays[i]);
}

int main(void) {
    on_each_device(every_solver_and_operator);
    on_each_device(preconditioners_and_several_sides);
    return 0;
}
