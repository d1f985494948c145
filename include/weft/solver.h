// Linear operators, and iterative solvers of A x = b.
//
// A vector is an array of any shape and layout whose elements are floats or vectors of them. It stands for
// all its floats, in order.
#ifndef WEFT_SOLVER_H
#define WEFT_SOLVER_H

#include "weft/sparse.h"

// ---- Operators

// Queues z = alpha A x + beta y on the device's current stream. A solver passes contiguous vectors with the
// type and shape of its `x`, and `y` may be `z`.
typedef weft_status weft_matvec(void *user, weft_array *x, weft_array *y, weft_array *z, double alpha,
                                double beta);

// Set one of the first three.
typedef struct weft_operator {
    const weft_bsr *sparse;
    // With two dimensions, a dense matrix of floats or of matrix blocks. With one, a diagonal: of matrix
    // blocks, of vectors that scale each component, or of floats that scale each element or each component.
    weft_array *array;
    weft_matvec *matvec;
    void *user;
} weft_operator;

// z = alpha A x + beta y. The vectors may overlap. If `beta` is 0, `y` is not read, and may be NULL. A tape
// that is recording differentiates it; of a function, it records the work.
WEFT_CHECKED weft_status weft_operator_apply(const weft_operator *a, weft_array *x, weft_array *y,
                                             weft_array *z, double alpha, double beta);

// Jacobi's preconditioner: a new diagonal with the inverses of the floats on that of a square matrix, or of
// their magnitudes. A zero gives 1. Blocks give vectors.
WEFT_CHECKED weft_status weft_operator_inverse_diagonal(const weft_operator *a, bool of_magnitudes,
                                                        weft_array **out);

// ---- Solvers

typedef enum weft_solver {
    WEFT_SOLVER_CG,       // conjugate gradients: A is symmetric and positive definite
    WEFT_SOLVER_CR,       // conjugate residuals: A is symmetric
    WEFT_SOLVER_BICGSTAB, // any A
    WEFT_SOLVER_GMRES,    // any A
} weft_solver;

typedef enum weft_solve_state {
    WEFT_SOLVE_RUNNING, // only a monitor sees it
    WEFT_SOLVE_CONVERGED,
    WEFT_SOLVE_OUT_OF_ITERATIONS,
    WEFT_SOLVE_BREAKDOWN, // a division by zero, an infinity or a NaN
    // A cycle of GMRES gained nothing; or the residual that another method tracks met the tolerance, while
    // b - A x is far from it.
    WEFT_SOLVE_STALLED,
} weft_solve_state;

// Of a batch: the most iterations, and the rest for the system that is furthest from its tolerance.
typedef struct weft_solve_result {
    weft_solve_state state;
    int32_t iterations;
    double residual, tolerance; // Euclidean norms
} weft_solve_result;

// A failure ends the solve.
typedef weft_status weft_solve_monitor(void *user, const weft_solve_result *progress);

// Where the device leaves the result. Each is optional and contiguous.
typedef struct weft_solve_outputs {
    weft_array *iterations;                             // one int32
    weft_array *squared_residuals, *squared_tolerances; // a float of the vectors' type for each system
    weft_array *states;                                 // an int32 for each system
} weft_solve_outputs;

typedef struct weft_solve_desc {
    weft_solver solver;
    weft_operator a;
    weft_operator preconditioner; // optional: an approximate inverse of A
    bool preconditions_left;      // for BiCGSTAB and GMRES
    weft_array *b, *x;            // `x` holds the first guess

    // It has converged when |b - A x| <= max(tolerance |b|, absolute_tolerance). If both are 0, both are
    // 1e-12 for float64, 1e-6 for float32 and 1e-3 for 16 bits. The bound is never below the cube of that.
    double tolerance, absolute_tolerance;
    int32_t max_iterations; // default: the number of unknowns, rounded up to tens or to cycles of GMRES
    int32_t restart;        // iterations between restarts from b - A x; default: 31 for GMRES, else none

    // Optional: int32 offsets, in floats, of independent systems and of the end of the last. A must not
    // couple them. Each stops by itself.
    weft_array *batch_offsets;
    int32_t max_batch_length; // optional hint: the most unknowns in one system

    // The device stops at the exact iteration. Every so many, the host looks whether it has, and calls the
    // monitor.
    int32_t check_every; // default 10
    weft_solve_monitor *monitor;
    void *user;
    // A GPU is never asked if it has stopped: the loop is put in a graph, in which callbacks are captured. It
    // applies only without a monitor.
    bool loops_on_device;
    bool unrolls; // in a GPU's capture, add every iteration and no loop, as for a driver that has none
    weft_solve_outputs outputs;
} weft_solve_desc;

// A solve that does not converge is no failure. With `out`, the call waits for the result; in a capture, that
// and the monitor must be NULL.
//
// A tape that is recording differentiates the exact solution by `b` and the values of A, with one more solve,
// and warns if either ends far from its tolerance. The guess, the preconditioner and the outputs are
// constants. A derivative that would have to pass through an A that is a function fails.
WEFT_CHECKED weft_status weft_solve(const weft_solve_desc *desc, weft_solve_result *out);

#endif
