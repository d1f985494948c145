// What each pass of the solvers concludes from its sums. One thread runs it for each system, on either
// device.
//
// The includer defines COUNT and RAISE, which add to an int and raise it to a value.
#ifndef WEFT_LINEAR_KRYLOV_SCALARS_DEVICE_H
#define WEFT_LINEAR_KRYLOV_SCALARS_DEVICE_H

#include "linear/krylov_vectors_device.h"

// ---- Stopping

INLINE int is_finite(double x) { return x - x == 0; }
INLINE double larger(double x, double y) { return x > y ? x : y; }

INLINE void stop(const krylov_arguments *k, krylov_system *s, int state) {
    s->state = state;
    COUNT(&k->counts->running, -1);
}

INLINE void judge(const krylov_arguments *k, krylov_system *s, double squared_residual) {
    s->squared_residual = squared_residual;
    if (!is_finite(squared_residual))
        stop(k, s, STATE_BREAKDOWN);
    else if (sqrt(squared_residual) <= s->tolerance)
        stop(k, s, STATE_CONVERGED);
    else if (s->iterations >= s->max_iterations)
        stop(k, s, STATE_OUT_OF_ITERATIONS);
}

INLINE void end_iteration(const krylov_arguments *k, krylov_system *s, double squared_residual) {
    s->iterations++;
    if (!k->whole_cycle || !is_finite(squared_residual)) {
        judge(k, s, squared_residual);
    } else if (sqrt(squared_residual) <= s->tolerance) {
        s->squared_residual = squared_residual;
        s->is_resting = 1;
        COUNT(&k->counts->resting, 1);
    }
}

// `unit` may be 0.
INLINE int round_to_units(long long count, int unit) {
    long long rounded = unit ? (count + unit - 1) / unit * unit : count;
    return rounded > 0x7fffffff ? 0x7fffffff : (int)rounded;
}

// Rounding can keep b - A x above the tolerance that a resting system has met. Once more cycles cannot help,
// it ends as it would without them, and `verify_system` has the last word.
INLINE void restart_system(const krylov_arguments *k, krylov_system *s, double squared_residual) {
    s->iterations = round_to_units(s->iterations, k->whole_cycle);
    if (s->is_resting && sqrt(squared_residual) > s->tolerance &&
        (squared_residual >= s->last_restarted || s->iterations >= s->max_iterations))
        stop(k, s, STATE_CONVERGED);
    else
        judge(k, s, squared_residual);
    if (s->is_resting) COUNT(&k->counts->resting, -1);
    s->is_resting = 0;
    s->is_fresh = 1;
    s->last_restarted = squared_residual;
    if (!k->tables) s->rho = squared_residual;
}

INLINE void begin_system(const krylov_arguments *k, long long n, double squared_residual, double squared_b) {
    krylov_system *s = &k->systems[n];
    long long length = system_offset(k, n + 1) - system_offset(k, n);
    s->max_iterations = round_to_units(
        k->max_iterations ? k->max_iterations : round_to_units(length, k->iteration_unit), k->whole_cycle);
    s->tolerance = larger(k->tolerance * sqrt(squared_b), k->absolute_tolerance);
    s->scale = sqrt(squared_b > 0 ? squared_b : squared_residual);
    s->is_fresh = 1;
    s->rho = s->last_restarted = squared_residual;
    s->last_verified = 1e308;
    COUNT(&k->counts->running, 1);
    judge(k, s, is_finite(squared_b) ? squared_residual : squared_b);
}

INLINE double excess_of(const krylov_system *s, double squared_residual) {
    return sqrt(squared_residual) - 2 * s->tolerance;
}

// Rounding parts the residual that a method tracks from b - A x: a little always, and wholly if A is singular
// or the iterates have been huge. A gap that leaves hardly a digit is worth a new start, as long as those
// make progress.
INLINE void verify_system(const krylov_arguments *k, krylov_system *s, double squared_residual) {
    const double excess = excess_of(s, squared_residual);
    if (s->state == STATE_CONVERGED && excess <= k->root_epsilon * s->scale) return;
    s->squared_residual = squared_residual;
    if (s->state != STATE_CONVERGED) return;
    s->state = STATE_STALLED;
    if (excess > sqrt(k->root_epsilon) * s->scale && squared_residual < s->last_verified / 4 &&
        s->iterations < s->max_iterations) {
        s->state = STATE_RUNNING;
        s->is_fresh = 1;
        s->rho = s->last_verified = squared_residual;
        COUNT(&k->counts->running, 1);
    }
}

// A miss is a residual that `verify_system` would not accept. That of a solve does not matter to a derivative
// which is zero.
INLINE int miss_of(const krylov_arguments *k, const krylov_system *s) {
    if (k->solve_miss && *k->solve_miss && s->scale > 0) return MISS_SOLVE;
    if (s->state == STATE_CONVERGED || excess_of(s, s->squared_residual) <= k->root_epsilon * s->scale)
        return MISS_NONE;
    return k->solve_miss ? MISS_DERIVATIVE : MISS_SOLVE;
}

// Only an unrolled loop can end with a system that still runs.
INLINE void report_system(const krylov_arguments *k, long long n) {
    krylov_system *s = &k->systems[n];
    if (s->state == STATE_RUNNING) s->state = STATE_OUT_OF_ITERATIONS;
    if (sqrt(s->squared_residual) <= s->tolerance && is_finite(s->tolerance)) s->state = STATE_CONVERGED;
    if (k->out_iterations) RAISE(k->out_iterations, s->iterations);
    if (k->out_miss) RAISE(k->out_miss, miss_of(k, s));
    if (k->out_states) k->out_states[n] = s->state;
    if (k->out_residuals) float_store(k->type, k->out_residuals, n, (real)s->squared_residual);
    if (k->out_tolerances) float_store(k->type, k->out_tolerances, n, (real)(s->tolerance * s->tolerance));
}

// ---- CG and CR

INLINE void set_rho(krylov_system *s, double rho) {
    s->beta = s->is_fresh ? 0 : rho / s->rho;
    s->rho = rho;
    s->is_fresh = 0;
}

INLINE void set_alpha(const krylov_arguments *k, krylov_system *s, double curvature) {
    s->alpha = s->rho / curvature;
    if (!is_finite(s->alpha) || s->alpha == 0) stop(k, s, STATE_BREAKDOWN);
}

// ---- GMRES: Saad and Schultz, 1986, with modified Gram-Schmidt and Givens rotations

typedef struct gmres_table {
    double *factor, *cosines, *sines, *side;
    long long stride;
} gmres_table;

INLINE gmres_table table_of(const krylov_arguments *k, long long n) {
    long long stride = k->restart + 1LL;
    double *factor = k->tables + n * GMRES_TABLE_SIZE(k->restart), *rest = factor + k->restart * stride;
    gmres_table t = {factor, rest, rest + stride, rest + 2 * stride, stride};
    return t;
}

// `rho` keeps the norm that the cycle minimizes, and `omega` turns that into an estimate of |b - A x|.
INLINE void open_cycle(const krylov_arguments *k, long long n, double norm) {
    krylov_system *s = &k->systems[n];
    if (!is_finite(norm) || norm == 0) {
        stop(k, s, STATE_BREAKDOWN);
    } else if (s->iterations && norm >= s->rho) {
        stop(k, s, STATE_STALLED);
    } else {
        table_of(k, n).side[0] = s->rho = norm;
        s->beta = 1 / norm;
        s->omega = sqrt(s->squared_residual) / norm;
        s->columns = 0;
        s->is_building = 1;
        COUNT(&k->counts->building, 1);
    }
}

// Leaves the weights of the basis in place of the right-hand side.
INLINE void close_cycle(const krylov_arguments *k, krylov_system *s, const gmres_table *t) {
    for (int j = s->columns - 1; j >= 0; j--) {
        const double *column = t->factor + j * t->stride, weight = t->side[j] /= column[j];
        for (int i = 0; i < j; i++) t->side[i] -= weight * column[i];
    }
    s->is_building = 0;
    COUNT(&k->counts->building, -1);
}

// A column that adds no direction, or is not finite, is dropped.
INLINE void add_column(const krylov_arguments *k, krylov_system *s, const gmres_table *t, double below) {
    const int j = k->column;
    double *column = t->factor + j * t->stride, squared_norm = 0, last = column[0];
    for (int i = 0; i < j; i++) {
        double next = column[i + 1], turned = column[i] = t->cosines[i] * last + t->sines[i] * next;
        last = t->cosines[i] * next - t->sines[i] * last;
        squared_norm += turned * turned;
    }
    double diagonal = sqrt(last * last + below * below);
    int is_usable = is_finite(diagonal) && diagonal > k->epsilon * sqrt(squared_norm);
    s->iterations++;
    if (is_usable) {
        column[j] = diagonal;
        t->cosines[j] = last / diagonal;
        t->sines[j] = below / diagonal;
        t->side[j + 1] = -t->sines[j] * t->side[j];
        t->side[j] *= t->cosines[j];
        s->columns = j + 1;
        s->beta = 1 / below;
    }
    if (!is_usable || fabs(t->side[j + 1]) * s->omega <= s->tolerance || j + 1 == k->restart ||
        s->iterations >= s->max_iterations)
        close_cycle(k, s, t);
}

// ---- All passes

// BiCGSTAB (van der Vorst, 1992) starts afresh from its residual where the shadow one has become orthogonal.
INLINE void conclude(int pass, const krylov_arguments *k, long long n, double first, double second) {
    krylov_system *s = &k->systems[n];
    switch (pass) {
    case PASS_start: begin_system(k, n, first, second); break;
    case PASS_restart: restart_system(k, s, first); break;
    case PASS_verify: verify_system(k, s, first); break;
    case PASS_report: report_system(k, n); break;
    case PASS_find_rho: set_rho(s, first); break;
    case PASS_find_alpha: set_alpha(k, s, first); break;
    case PASS_cr_direction:
        if (k->z == k->r) set_alpha(k, s, first);
        break;
    case PASS_cg_step:
        if (k->z == k->r) set_rho(s, k->diagonal ? second : first);
        end_iteration(k, s, first);
        break;
    case PASS_cr_step: end_iteration(k, s, first); break;
    case PASS_bicg_alpha:
        s->alpha = is_finite(s->rho / first) ? s->rho / first : 0;
        if (!is_finite(first)) stop(k, s, STATE_BREAKDOWN);
        break;
    case PASS_bicg_half_step:
        if (sqrt(first) <= s->tolerance) end_iteration(k, s, first);
        break;
    case PASS_bicg_omega:
        s->omega = first / second;
        if (!is_finite(s->omega) || (s->omega == 0 && s->alpha == 0)) stop(k, s, STATE_BREAKDOWN);
        break;
    case PASS_bicg_step:
        s->beta = second / s->rho * (s->alpha / s->omega);
        s->is_fresh = s->beta == 0 || !is_finite(s->beta);
        s->rho = s->is_fresh ? first : second;
        end_iteration(k, s, first);
        break;
    case PASS_gmres_open: open_cycle(k, n, sqrt(first)); break;
    case PASS_gmres_project: {
        gmres_table t = table_of(k, n);
        if (k->row > k->column)
            add_column(k, s, &t, sqrt(first));
        else
            s->alpha = t.factor[k->column * t.stride + k->row] = first;
        break;
    }
    default: break;
    }
}

#endif
