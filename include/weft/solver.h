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
    // With it, `sparse` is the factor G of an FSAI, this is G^T, and the operator is G^T G. Both are
    // constants with scalar blocks, and may hold float32 for vectors of float64. It cannot be the A of a
    // solve.
    const weft_bsr *transpose;
    // Above 1, a vector is so many that follow each other, and the operator acts on each by itself. Each has
    // whole elements, and a function gets it in one dimension.
    int32_t repeats;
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
    // For CG and CR with a `restart`: a system is judged by b - A x at the end of each cycle, and the
    // iterations and their limit are rounded up to whole cycles.
    bool counts_whole_cycles;
} weft_solve_desc;

// A solve that does not converge is no failure. With `out`, the call waits for the result; in a capture, that
// and the monitor must be NULL.
//
// A tape that is recording differentiates the exact solution by `b` and the values of A, with one more solve,
// and warns if either ends far from its tolerance. The guess, the preconditioner and the outputs are
// constants. A derivative that would have to pass through an A that is a function fails.
WEFT_CHECKED weft_status weft_solve(const weft_solve_desc *desc, weft_solve_result *out);

// ---- Several right sides

// What the device notes of such a solve. All arrays are contiguous, and all or none are given.
typedef struct weft_sides_diagnostics {
    // One for each side
    weft_array *iterations;                                           // int32: the most that any side took
    weft_array *absolute_residuals, *relative_residuals, *tolerances; // float64; a NaN counts as infinite
    weft_array *converged;                                            // int32: 1 or 0
    // These two accumulate over solves.
    weft_array *totals; // four int32: the sum of `iterations`, their most, failed sides, and all sides
    weft_array *largest_residuals; // two float64: the absolute and the relative one
} weft_sides_diagnostics;

typedef struct weft_sides_desc {
    // `b` and `x` hold `count` vectors of float32 or float64, and may overlap. The operators are for one
    // vector. The call sets `batch_offsets`, and needs all outputs but `states`.
    weft_solve_desc solve;
    int32_t count;
    bool preconditioner_is_batch; // it is for all the vectors at once
    weft_array *guess;            // like `x`, which it may overlap; default: zeros
    // The other of the two types, in which to iterate. A must be sparse. The preconditioner and the floats of
    // the outputs then have that type.
    const weft_type *working_type;
    // Optional, of either type: gets |b - A x|^2 for each side, in the type of A, by which it is then judged.
    weft_array *fresh_squared_residuals;
    weft_sides_diagnostics diagnostics;
} weft_sides_desc;

// Solves A x = b for each side, as a batch. It does not wait for the result, and can be captured. A tape
// differentiates it as it does weft_solve.
WEFT_CHECKED weft_status weft_solve_sides(const weft_sides_desc *desc);

#endif
