// What the passes of the solvers work on, shared by the host and the device.
//
// A pass goes once over the vectors of each system: it updates some and sums up to two dot products. A few
// operations on scalars then turn the sums into the next coefficients, or stop the system. So the host only
// queues passes and products, in an order that no value changes.
#ifndef WEFT_LINEAR_KRYLOV_ARGUMENTS_H
#define WEFT_LINEAR_KRYLOV_ARGUMENTS_H

// The name, which systems it runs for, and whether it has sums and a conclusion.
#define KRYLOV_PASSES(X)                                                                                     \
    X(start, ALL, 1)                                                                                         \
    X(restart, UNFINISHED, 1)                                                                                \
    X(verify, ALL, 1)                                                                                        \
    X(report, ALL, 1)                                                                                        \
    X(clear, ALL, 0)                                                                                         \
    X(find_rho, RUNNING, 1)                                                                                  \
    X(find_alpha, RUNNING, 1)                                                                                \
    X(cg_direction, RUNNING, 0)                                                                              \
    X(cg_step, RUNNING, 1)                                                                                   \
    X(cr_direction, RUNNING, 1)                                                                              \
    X(cr_step, RUNNING, 1)                                                                                   \
    X(bicg_direction, RUNNING, 0)                                                                            \
    X(bicg_alpha, RUNNING, 1)                                                                                \
    X(bicg_half_step, RUNNING, 1)                                                                            \
    X(bicg_omega, RUNNING, 1)                                                                                \
    X(bicg_step, RUNNING, 1)                                                                                 \
    X(gmres_open, RUNNING, 1)                                                                                \
    X(gmres_normalize, ALL, 0)                                                                               \
    X(gmres_project, BUILDING, 1)                                                                            \
    X(gmres_combine, RUNNING, 0)                                                                             \
    X(gmres_step, RUNNING, 0)

typedef enum krylov_pass {
#define X(name, systems, concludes) PASS_##name,
    KRYLOV_PASSES(X)
#undef X
} krylov_pass;

// Unfinished systems are those that run, and those that rest.
enum { FOR_ALL, FOR_UNFINISHED, FOR_RUNNING, FOR_BUILDING };
enum { KRYLOV_BLOCK = 256, KRYLOV_SUMS = 2 };

// As weft_solve_state.
enum { STATE_RUNNING, STATE_CONVERGED, STATE_OUT_OF_ITERATIONS, STATE_BREAKDOWN, STATE_STALLED };

// Why a derivative of a solve is not to be trusted: which solve has ended far from its tolerance.
enum { MISS_NONE, MISS_DERIVATIVE, MISS_SOLVE };

// It starts zeroed.
typedef struct krylov_system {
    double rho, alpha, beta, omega;
    double squared_residual, tolerance;
    double scale;          // |b|, or if that is 0, the first residual
    double last_verified;  // the squared residual where it was last resumed; at first, huge
    double last_restarted; // the same where its cycle began
    int state, iterations, max_iterations;
    int is_resting; // its state is running, but it seems to have converged, and waits for the end of the
                    // cycle
    int is_fresh;   // the next direction owes nothing to the last
    int is_building, columns; // GMRES: whether the basis still grows, and how much of it counts
    unsigned arrivals;        // of a GPU's blocks, in a pass
} krylov_system;

// How many systems are so.
typedef struct krylov_counts {
    int running, building, resting;
} krylov_counts;

typedef struct krylov_arguments {
    int pass, type;
    long long length, system_count;
    const int *offsets; // NULL for one system
    int parts;          // of each system, whose sums are added in order
    double *partial_sums;
    krylov_system *systems;
    krylov_counts *counts;

    void *b, *x, *r, *p, *q;
    void *z;              // M r; without a preconditioner, it is `r`
    void *u, *v;          // chosen for each pass
    const void *diagonal; // the preconditioner of CG, which then has no `z`

    char *basis; // of GMRES
    long long basis_stride_bytes;
    int restart, column, row;
    double *tables; // for each system, GMRES_TABLE_SIZE(restart)

    double tolerance, absolute_tolerance, epsilon, root_epsilon;
    int max_iterations, iteration_unit; // without the first, a system's length is rounded up to the second
    int whole_cycle;                    // its length, if only whole ones count; else 0
    int *out_iterations, *out_states;
    void *out_residuals, *out_tolerances;
    int *out_miss;         // optional; it is only raised
    const int *solve_miss; // in a derivative: what the solve itself has left there
} krylov_arguments;

// The triangular factor by columns, then the cosines, the sines and the right-hand side.
#define GMRES_TABLE_SIZE(restart) (((long long)(restart) + 3) * ((long long)(restart) + 1))

#endif
