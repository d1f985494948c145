// A solve in progress, and the methods that queue its passes.
#ifndef WEFT_LINEAR_KRYLOV_H
#define WEFT_LINEAR_KRYLOV_H

#include "linear/krylov_arguments.h"
#include "linear/operator.h"

typedef struct solve {
    const weft_solve_desc *desc;
    const struct method *method;
    routine *r;             // inside the body of a loop, the body's
    const weft_operator *m; // the preconditioner, unless there is none or the passes apply it
    krylov_arguments k;
    int64_t max_iterations; // of any system

    weft_array *b, *x; // dense
    weft_array *counts, *systems;
    weft_array **vectors; // these, then the basis of GMRES
    int64_t vector_count;
} solve;

// The first of the vectors. Without a preconditioner, Z is R.
enum { VECTOR_R, VECTOR_Q, VECTOR_P, VECTOR_Z, VECTOR_T, VECTOR_SHADOW, VECTOR_MT, VECTOR_BASIS };

// A cycle lasts from one computation of b - A x to the next.
typedef struct method {
    const char *name;
    unsigned vectors;                                // a bit for each that it needs besides R, Q and Z
    weft_status (*open)(solve *s);                   // optional
    weft_status (*iterate)(solve *s, int iteration); // of the cycle
    weft_status (*close)(solve *s);                  // optional
} method;

// ---- methods.c

extern const method methods[WEFT_SOLVER_GMRES + 1];

// Queues a pass that starts from b - A x.
weft_status residual_pass(solve *s, krylov_pass pass);
weft_status report_pass(solve *s);
// Zeroes the floats of a dense vector that belong to a system.
weft_status clear_pass(solve *s, const weft_array *vector);

// ---- solve.c

// An array that is NULL passes.
weft_status solve_check_list(const char *name, const char *label, const weft_array *array, weft_scalar scalar,
                             int64_t least);
double default_tolerance(const weft_array *x);
void solve_release(solve *s);
// Declares a solve that is released at the end of the block.
#define HELD_SOLVE(name) __attribute__((cleanup(solve_release))) solve name = {0}
// Chooses the settings and makes the memory, for a `desc` that is right.
weft_status solve_prepare(routine *r, const weft_solve_desc *desc, solve *out);

// ---- implicit.c

// The places among the reads of a solve's routine, where an operator has four, and among its writes.
enum { SOLVE_B, SOLVE_GUESS, SOLVE_OFFSETS, SOLVE_A, SOLVE_M = SOLVE_A + 4 };
enum { SOLVE_X, SOLVE_RESIDUALS, SOLVE_TOLERANCES };

// What the derivatives of a solve go by. Its routine writes the last two, and nothing else does.
typedef struct solve_record {
    weft_solve_desc settings; // without operators, vectors, outputs and callbacks
    stored_operator a, m;
    weft_array *solution; // a dense copy of x
    weft_array *miss;     // one int32
} solve_record;

// With no arrays of its own, unless a tape is recording and A is a matrix. Release it also after a failure.
weft_status solve_record_create(const weft_solve_desc *desc, solve_record *out);
void solve_record_release(solve_record *record);
weft_status solve_adjoint(const routine_desc *desc);
weft_status solve_tangent(const routine_desc *desc, weft_array *const *of_reads,
                          weft_array *const *of_writes);

// ---- loop.c

// Queues the iterations and the last check. It waits for the device, unless that runs the loop or is
// capturing.
weft_status solve_run(solve *s);
weft_status solve_read(const solve *s, weft_solve_result *out);

// ---- krylov_cpu.c

host_function krylov_pass_on_cpu;

// ---- sides.c

host_function sides_write_offsets_on_cpu, sides_note_on_cpu;

#endif
