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

// ---- loop.c

// Queues the iterations and the last check. It waits for the device, unless that runs the loop or is
// capturing.
weft_status solve_run(solve *s);
weft_status solve_read(const solve *s, weft_solve_result *out);

// ---- krylov_cpu.c

cpu_function krylov_pass_on_cpu;

#endif
