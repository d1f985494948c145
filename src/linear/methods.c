// The solvers, as sequences of passes and products. See Saad, "Iterative methods for sparse linear systems",
// 2003.
#include "linear/krylov.h"

#define VECTOR(name) s->vectors[VECTOR_##name]

// `u` and `v` may be NULL.
static weft_status run_pass(solve *s, krylov_pass pass, const weft_array *u, const weft_array *v) {
    static const char *const entries[] = {
#define X(name, systems, concludes) "krylov_" #name,
        KRYLOV_PASSES(X)
#undef X
    };
    krylov_arguments *k = &s->k;
    k->pass = pass;
    k->u = u ? u->info.data : NULL;
    k->v = v ? v->info.data : NULL;
    if (!routine_is_on_gpu(s->r)) return routine_on_cpu(s->r, krylov_pass_on_cpu, k, sizeof *k);
    return routine_on_gpu(s->r, &(program_launch){"krylov.cu", entries[pass], float_defines(k->type),
                                                  k->system_count * k->parts, KRYLOV_BLOCK, k, sizeof *k});
}

static weft_status multiply(solve *s, weft_array *x, weft_array *product) {
    return operator_step(s->r, &s->desc->a, x, product, product, 1, 0);
}

// Does nothing without a preconditioner.
static weft_status precondition(solve *s, weft_array *x, weft_array *product) {
    return s->m ? operator_step(s->r, s->m, x, product, product, 1, 0) : WEFT_OK;
}

static bool is_left(const solve *s) { return s->m && s->desc->preconditions_left; }

weft_status residual_pass(solve *s, krylov_pass pass) {
    WEFT_TRY(multiply(s, s->x, VECTOR(Q)));
    return run_pass(s, pass, NULL, NULL);
}

weft_status clear_pass(solve *s, const weft_array *vector) { return run_pass(s, PASS_clear, vector, NULL); }

// It has no elements to share out.
weft_status report_pass(solve *s) {
    solve alone = *s;
    alone.k.length = 0;
    alone.k.parts = 1;
    return run_pass(&alone, PASS_report, NULL, NULL);
}

// ---- CG. Where the passes can find M r themselves, the step also finds the next rho.

static weft_status cg_open(solve *s) {
    return s->m ? WEFT_OK : run_pass(s, PASS_find_rho, VECTOR(R), VECTOR(R));
}

static weft_status cg_iterate(solve *s, int iteration) {
    (void)iteration;
    WEFT_TRY(precondition(s, VECTOR(R), VECTOR(Z)));
    if (s->m) WEFT_TRY(run_pass(s, PASS_find_rho, VECTOR(R), VECTOR(Z)));
    WEFT_TRY(run_pass(s, PASS_cg_direction, NULL, NULL));
    WEFT_TRY(multiply(s, VECTOR(P), VECTOR(Q)));
    WEFT_TRY(run_pass(s, PASS_find_alpha, VECTOR(P), VECTOR(Q)));
    return run_pass(s, PASS_cg_step, VECTOR(P), NULL);
}

// ---- CR

static weft_status cr_open(solve *s) { return precondition(s, VECTOR(R), VECTOR(Z)); }

static weft_status cr_iterate(solve *s, int iteration) {
    (void)iteration;
    WEFT_TRY(multiply(s, VECTOR(Z), VECTOR(T)));
    WEFT_TRY(run_pass(s, PASS_find_rho, VECTOR(Z), VECTOR(T)));
    WEFT_TRY(run_pass(s, PASS_cr_direction, VECTOR(T), NULL));
    WEFT_TRY(precondition(s, VECTOR(Q), VECTOR(T)));
    if (s->m) WEFT_TRY(run_pass(s, PASS_find_alpha, VECTOR(Q), VECTOR(T)));
    return run_pass(s, PASS_cr_step, VECTOR(P), s->m ? VECTOR(T) : NULL);
}

// ---- BiCGSTAB. The side of the preconditioner decides only which norm omega minimizes.

static weft_status bicgstab_iterate(solve *s, int iteration) {
    (void)iteration;
    weft_array *direction = s->m ? VECTOR(Z) : VECTOR(P);
    WEFT_TRY(run_pass(s, PASS_bicg_direction, VECTOR(SHADOW), NULL));
    WEFT_TRY(precondition(s, VECTOR(P), direction));
    WEFT_TRY(multiply(s, direction, VECTOR(Q)));
    WEFT_TRY(run_pass(s, PASS_bicg_alpha, VECTOR(SHADOW), VECTOR(Q)));
    WEFT_TRY(run_pass(s, PASS_bicg_half_step, direction, NULL));

    WEFT_TRY(precondition(s, VECTOR(R), VECTOR(Z)));
    WEFT_TRY(multiply(s, VECTOR(Z), VECTOR(T)));
    if (is_left(s)) WEFT_TRY(precondition(s, VECTOR(T), VECTOR(MT)));
    WEFT_TRY(is_left(s) ? run_pass(s, PASS_bicg_omega, VECTOR(Z), VECTOR(MT))
                        : run_pass(s, PASS_bicg_omega, VECTOR(R), VECTOR(T)));
    return run_pass(s, PASS_bicg_step, VECTOR(SHADOW), VECTOR(T));
}

// ---- GMRES

static weft_array *gmres_first(const solve *s) { return is_left(s) ? VECTOR(Z) : VECTOR(R); }

static weft_status gmres_open(solve *s) {
    if (is_left(s)) WEFT_TRY(precondition(s, VECTOR(R), VECTOR(Z)));
    return run_pass(s, PASS_gmres_open, gmres_first(s), gmres_first(s));
}

static weft_status gmres_iterate(solve *s, int iteration) {
    weft_array **basis = &VECTOR(BASIS), *last = basis[iteration], *next = basis[iteration + 1];
    WEFT_TRY(run_pass(s, PASS_gmres_normalize, iteration ? last : gmres_first(s), last));
    if (is_left(s)) {
        WEFT_TRY(multiply(s, last, VECTOR(Z)));
        WEFT_TRY(precondition(s, VECTOR(Z), next));
    } else {
        WEFT_TRY(precondition(s, last, VECTOR(Z)));
        WEFT_TRY(multiply(s, s->m ? VECTOR(Z) : last, next));
    }
    s->k.column = iteration;
    for (s->k.row = 0; s->k.row <= iteration + 1; s->k.row++)
        WEFT_TRY(run_pass(s, PASS_gmres_project, next, basis[s->k.row]));
    return WEFT_OK;
}

static weft_status gmres_close(solve *s) {
    bool is_right = s->m && !is_left(s);
    WEFT_TRY(run_pass(s, PASS_gmres_combine, VECTOR(Q), NULL));
    if (is_right) WEFT_TRY(precondition(s, VECTOR(Q), VECTOR(Z)));
    return run_pass(s, PASS_gmres_step, is_right ? VECTOR(Z) : VECTOR(Q), NULL);
}

const method methods[] = {
    [WEFT_SOLVER_CG] = {"cg", 1 << VECTOR_P, cg_open, cg_iterate},
    [WEFT_SOLVER_CR] = {"cr", 1 << VECTOR_P | 1 << VECTOR_T, cr_open, cr_iterate},
    [WEFT_SOLVER_BICGSTAB] = {"bicgstab", 1 << VECTOR_P | 1 << VECTOR_T | 1 << VECTOR_SHADOW, NULL,
                              bicgstab_iterate},
    [WEFT_SOLVER_GMRES] = {"gmres", 0, gmres_open, gmres_iterate, gmres_close},
};
