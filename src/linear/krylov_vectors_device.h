// What each pass of the solvers does to a few elements, on either device.
//
// The includer defines `lanes` and `lane_sums`, and GET, PUT and DOT in terms of `type`, `i`, `count` and
// `sums`.
#ifndef WEFT_LINEAR_KRYLOV_VECTORS_DEVICE_H
#define WEFT_LINEAR_KRYLOV_VECTORS_DEVICE_H

#include "linear/floats_device.h"
#include "linear/krylov_arguments.h"

// What a pass needs of its system, read once.
typedef struct coefficients {
    real alpha, beta, omega;
    int is_fresh, is_building, columns;
    const double *weights; // of the basis
    long long begin, end;
} coefficients;

// Offsets that are out of order or of range reach no memory outside the vectors.
INLINE long long system_offset(const krylov_arguments *k, long long n) {
    if (!k->offsets) return n * k->length;
    return k->offsets[n] < 0 ? 0 : k->offsets[n] > k->length ? k->length : k->offsets[n];
}

INLINE coefficients coefficients_of(const krylov_arguments *k, long long n) {
    const krylov_system *s = &k->systems[n];
    coefficients c = {(real)s->alpha,
                      (real)s->beta,
                      (real)s->omega,
                      s->is_fresh,
                      s->is_building,
                      s->columns,
                      0,
                      system_offset(k, n),
                      system_offset(k, n + 1)};
    if (k->tables) c.weights = k->tables + (n + 1) * GMRES_TABLE_SIZE(k->restart) - (k->restart + 1);
    return c;
}

INLINE int takes_part(int which, const krylov_system *s) {
    if (which == FOR_BUILDING) return s->is_building;
    return which == FOR_ALL || (s->state == STATE_RUNNING && (which == FOR_UNFINISHED || !s->is_resting));
}

#define BASIS(j) (k->basis + (j) * k->basis_stride_bytes)

INLINE void update_elements(int pass, int type, const krylov_arguments *k, const coefficients *c, long long i,
                            int count, lane_sums *sums) {
    const lanes zero = {0};
    switch (pass) {
    case PASS_start:
    case PASS_restart:
    case PASS_verify: { // q is A x
        lanes b = GET(k->b), r = b - GET(k->q);
        PUT(k->r, r);
        DOT(0, r, r);
        if (pass == PASS_start) DOT(1, b, b);
        break;
    }
    case PASS_report: break;
    case PASS_clear: PUT(k->u, zero); break;
    case PASS_find_rho: {
        lanes u = GET(k->u);
        DOT(0, u, k->diagonal ? GET(k->diagonal) * u : GET(k->v));
        break;
    }
    case PASS_find_alpha:
    case PASS_bicg_alpha:
    case PASS_gmres_open: DOT(0, GET(k->u), GET(k->v)); break;
    case PASS_cg_direction: {
        lanes z = k->diagonal ? GET(k->diagonal) * GET(k->r) : GET(k->z);
        PUT(k->p, c->beta == 0 ? z : z + c->beta * GET(k->p));
        break;
    }
    case PASS_cg_step:
    case PASS_cr_step:
    case PASS_bicg_half_step: { // q is A u, and for CR, v is M q
        lanes x = GET(k->x) + c->alpha * GET(k->u), r = GET(k->r) - c->alpha * GET(k->q);
        if (pass == PASS_cg_step && k->diagonal) DOT(1, r, GET(k->diagonal) * r);
        if (pass == PASS_cr_step && k->v) PUT(k->z, GET(k->z) - c->alpha * GET(k->v));
        PUT(k->x, x);
        PUT(k->r, r);
        DOT(0, r, r);
        break;
    }
    case PASS_cr_direction: { // u is A z
        lanes p = GET(k->z), q = GET(k->u);
        if (c->beta != 0) {
            p += c->beta * GET(k->p);
            q += c->beta * GET(k->q);
        }
        PUT(k->p, p);
        PUT(k->q, q);
        DOT(0, q, q);
        break;
    }
    case PASS_bicg_direction: { // u is the shadow residual
        lanes r = GET(k->r);
        if (c->is_fresh) PUT(k->u, r);
        PUT(k->p, c->is_fresh ? r : r + c->beta * (GET(k->p) - c->omega * GET(k->q)));
        break;
    }
    case PASS_bicg_omega: {
        lanes v = GET(k->v);
        DOT(0, GET(k->u), v);
        DOT(1, v, v);
        break;
    }
    case PASS_bicg_step: { // u is the shadow residual, and v is A z
        lanes x = GET(k->x) + c->omega * GET(k->z), r = GET(k->r) - c->omega * GET(k->v);
        DOT(1, GET(k->u), r);
        PUT(k->x, x);
        PUT(k->r, r);
        DOT(0, r, r);
        break;
    }
    case PASS_gmres_normalize: PUT(k->v, c->is_building ? c->beta * GET(k->u) : zero); break;
    case PASS_gmres_project: {
        // Takes the last vector's part out of u, and measures that of v, which may be u.
        lanes u = GET(k->u), v = GET(k->v);
        if (k->row) {
            u -= c->alpha * GET(BASIS(k->row - 1));
            PUT(k->u, u);
        }
        DOT(0, u, k->row > k->column ? u : v);
        break;
    }
    case PASS_gmres_combine: {
        lanes sum = zero;
        for (int j = 0; j < c->columns; j++) sum += (real)c->weights[j] * GET(BASIS(j));
        PUT(k->u, sum);
        break;
    }
    case PASS_gmres_step: PUT(k->x, GET(k->x) + GET(k->u)); break;
    default: break;
    }
}

#endif
