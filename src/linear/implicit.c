// The derivatives of a solve: those of the exact solution of A x = b, whatever iterations have found it.
//
//   tangent: A dx = db - dA x
//   adjoint: A^T u = the gradient of x; that of b gains u, and that of A loses u x^T
//
// Floats of x that are in no system of a batch stay as they were, and so do their derivatives.
#include "linear/krylov.h"
#include "runtime/arrays/copy.h"
#include "runtime/hook.h"
#include "runtime/launches/failures.h"

// ---- Recording

static weft_status create_flag(weft_device *device, first_contents contents, weft_array **out) {
    return array_create(
        &(weft_array_desc){.type = weft_type_scalar(WEFT_INT32),
                           .device = device,
                           .shape = {1},
                           .memory = device->info.has_pool ? WEFT_MEMORY_POOLED : WEFT_MEMORY_UNKNOWN},
        contents, out);
}

// An absolute tolerance is in the units of b, and would take a small gradient for zero. A preconditioner that
// is a function may be gone by then, and has no transpose.
weft_status solve_record_create(const weft_solve_desc *desc, solve_record *out) {
    if (!recording_tape() || desc->a.matvec) return WEFT_OK;
    *out = (solve_record){
        .settings = {.solver = desc->solver,
                     .preconditions_left = desc->preconditions_left,
                     .tolerance = desc->tolerance > 0 ? desc->tolerance : default_tolerance(desc->x),
                     .max_iterations = desc->max_iterations,
                     .restart = desc->restart,
                     .batch_offsets = desc->batch_offsets,
                     .max_batch_length = desc->max_batch_length,
                     .check_every = desc->check_every,
                     .loops_on_device = desc->loops_on_device,
                     .unrolls = desc->unrolls,
                     .counts_whole_cycles = desc->counts_whole_cycles},
        .a = operator_store(&desc->a),
        .m = operator_store(&desc->preconditioner)};
    WEFT_TRY(scratch_like(desc->x, desc->x->info.device, &out->solution));
    return create_flag(desc->x->info.device, CONTENTS_ANY, &out->miss);
}

void solve_record_release(solve_record *record) {
    weft_array_release(record->solution);
    weft_array_release(record->miss);
}

// ---- The second solve

static weft_status warn_of_miss(weft_array *flag) {
    int32_t miss;
    WEFT_TRY(weft_array_read(flag, &miss, sizeof miss));
    if (miss == MISS_SOLVE)
        warn("a solve on the tape did not converge, so its derivative is not that of its result; allow more "
             "iterations, or use another method or preconditioner");
    if (miss == MISS_DERIVATIVE)
        warn("the solve for the derivative of a solve did not converge, so the derivative is inexact; allow "
             "more iterations, or use another method or preconditioner");
    return WEFT_OK;
}

// Starts from zero, and warns of a miss: at once, or at each launch of the graph.
static weft_status run_checked(solve *s, const solve_record *record) {
    const capture_scope *scope = &s->r->q.scope;
    HELD_ARRAY(flag);
    WEFT_TRY(create_flag(s->r->device, scope->keeper ? CONTENTS_UNTOUCHED : CONTENTS_ZEROS, &flag));
    WEFT_TRY(routine_use(s->r, record->miss));
    s->k.out_miss = flag->info.data;
    s->k.solve_miss = record->miss->info.data;
    WEFT_TRY(clear_pass(s, s->x));
    WEFT_TRY(solve_run(s));
    return scope->keeper ? graph_add_reader(scope, warn_of_miss, flag) : warn_of_miss(flag);
}

// The routine of a derivative uses what that of the solve did.
static weft_status use_operands(routine *r, const routine_desc *desc) {
    for (int i = SOLVE_OFFSETS; i < ROUTINE_ARRAYS; i++) WEFT_TRY(routine_use(r, desc->reads[i]));
    return WEFT_OK;
}

// The residuals and tolerances are constants. Either array may be NULL.
static weft_status zero_outputs(const weft_array *of_residuals, const weft_array *of_tolerances) {
    if (of_residuals) WEFT_TRY(array_fill_values(of_residuals, NULL));
    return of_tolerances ? array_fill_values(of_tolerances, NULL) : WEFT_OK;
}

// ---- The adjoint

// Sets `u`, which is zeros, and leaves in `seed` the gradient of the guess. CG and CR take the transpose too,
// since they can converge for a matrix that is not quite symmetric.
static weft_status solve_transposed(routine *r, const solve_record *record, weft_array *seed, weft_array *u) {
    HELD_OPERATOR(a);
    HELD_OPERATOR(m);
    WEFT_TRY(operator_transpose(&record->a, &a));
    WEFT_TRY(operator_transpose(&record->m, &m));
    weft_solve_desc desc = record->settings;
    desc.a = operator_of(&a);
    desc.preconditioner = operator_of(&m);
    desc.b = seed;
    desc.x = u;
    HELD_SOLVE(s);
    WEFT_TRY(solve_prepare(r, &desc, &s));
    WEFT_TRY(run_checked(&s, record));
    if (desc.batch_offsets) WEFT_TRY(operator_step(r, &desc.a, u, seed, seed, -1, 1));
    return clear_pass(&s, seed);
}

weft_status solve_adjoint(const routine_desc *desc) {
    const solve_record *record = desc->settings;
    weft_array *b = desc->reads[SOLVE_B], *of_a = desc->reads[SOLVE_A]->grad,
               *of_x = desc->writes[SOLVE_X]->grad;
    WEFT_TRY(zero_outputs(weft_array_grad(desc->writes[SOLVE_RESIDUALS]),
                          weft_array_grad(desc->writes[SOLVE_TOLERANCES])));
    if (!of_x) return WEFT_OK;
    if (!b->grad && !of_a && !record->settings.batch_offsets) return array_fill_values(of_x, NULL);

    ROUTINE(r, desc->name, desc->device, .reads = {record->solution, of_x, b->grad, of_a},
            .writes = {of_x, b->grad, of_a});
    WEFT_TRY(use_operands(&r, desc));
    HELD_ARRAY(seed);
    HELD_ARRAY(u);
    WEFT_TRY(vector_make_dense(of_x, true, true, &seed));
    WEFT_TRY(scratch_like(seed, r.device, &u));
    WEFT_TRY(array_fill_values(u, NULL));
    WEFT_TRY(solve_transposed(&r, record, seed, u));
    WEFT_TRY(array_copy_values(of_x, seed));
    WEFT_TRY(vector_add_gradient(&r, b, u));
    return operator_add_gradient(&r, &record->a, u, record->solution, -1);
}

// ---- The tangent

weft_status solve_tangent(const routine_desc *desc, weft_array *const *of_reads,
                          weft_array *const *of_writes) {
    const solve_record *record = desc->settings;
    weft_array *of_b = of_reads[SOLVE_B], *of_a = of_reads[SOLVE_A], *of_x = of_writes[SOLVE_X];
    WEFT_TRY(zero_outputs(of_writes[SOLVE_RESIDUALS], of_writes[SOLVE_TOLERANCES]));
    if (!of_x) return WEFT_OK;

    ROUTINE(r, desc->name, desc->device, .reads = {record->solution, of_x, of_b, of_a}, .writes = {of_x});
    WEFT_TRY(use_operands(&r, desc));
    HELD_ARRAY(side);
    WEFT_TRY(scratch_like(desc->reads[SOLVE_B], r.device, &side));
    WEFT_TRY(of_b ? array_copy_values(side, of_b) : array_fill_values(side, NULL));
    if (of_a) {
        stored_operator stored = operator_with_values(&record->a, of_a);
        weft_operator change = operator_of(&stored);
        WEFT_TRY(operator_step(&r, &change, record->solution, side, side, -1, 1));
    }
    weft_solve_desc second = record->settings;
    second.a = operator_of(&record->a);
    second.preconditioner = operator_of(&record->m);
    second.b = side;
    second.x = of_x;
    HELD_SOLVE(s);
    WEFT_TRY(solve_prepare(&r, &second, &s));
    return run_checked(&s, record);
}
