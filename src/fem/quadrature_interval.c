// Rules on [0, 1]. Gauss points are the eigenvalues of the tridiagonal matrix that holds the recurrence of
// the orthogonal polynomials: Golub and Welsch, "Calculation of Gauss quadrature rules", 1969.
#include "fem/quadrature_interval.h"

#include <math.h>

enum { BISECTIONS = 60 }; // from a width of 2 to below the rounding of a double

// Of orthonormal polynomials on [-1, 1]: t p[k] = beside[k + 1] p[k + 1] + diagonal[k] p[k] + beside[k] p[k -
// 1].
typedef struct recurrence {
    int count;
    double diagonal[WEFT_QUADRATURE_MAX_POINTS], beside[WEFT_QUADRATURE_MAX_POINTS];
} recurrence;

static recurrence jacobi_recurrence(int alpha, int beta, int count) {
    recurrence terms = {.count = count};
    for (int k = 0; k < count; k++) {
        double s = 2 * k + alpha + beta;
        if (alpha != beta) terms.diagonal[k] = (beta * beta - alpha * alpha) / (s * (s + 2));
        if (k > 0) {
            terms.beside[k] = 2 / s * sqrt((double)k * (k + alpha) * (k + beta) * (s - k) / (s * s - 1));
        }
    }
    return terms;
}

// By Sylvester's law of inertia, that is the number of negative pivots of the matrix less t.
static int count_roots_below(const recurrence *terms, double t) {
    int roots = 0;
    double pivot = 1;
    for (int k = 0; k < terms->count; k++) {
        pivot = terms->diagonal[k] - t - terms->beside[k] * terms->beside[k] / pivot;
        if (pivot == 0) pivot = 1e-300;
        roots += pivot < 0;
    }
    return roots;
}

static double find_root(const recurrence *terms, int index) {
    double low = -1, high = 1;
    for (int step = 0; step < BISECTIONS; step++) {
        double middle = (low + high) / 2;
        if (count_roots_below(terms, middle) > index) {
            high = middle;
        } else {
            low = middle;
        }
    }
    return low;
}

// Christoffel's number: one over the sum of the squares of the polynomials.
static double weight_at_root(const recurrence *terms, double t) {
    double previous = 0, current = 1, sum = 1;
    for (int k = 0; k + 1 < terms->count; k++) {
        double next =
            ((t - terms->diagonal[k]) * current - terms->beside[k] * previous) / terms->beside[k + 1];
        previous = current;
        current = next;
        sum += next * next;
    }
    return 1 / sum;
}

void quadrature_gauss_jacobi(int alpha, int beta, int count, double *points, double *weights) {
    recurrence terms = jacobi_recurrence(alpha, beta, count);
    for (int i = 0; i < count; i++) {
        double t = find_root(&terms, i);
        points[i] = (1 + t) / 2;
        weights[i] = weight_at_root(&terms, t);
    }
}

// The inner points are those of Gauss for the density x (1 - x), whose integral is 1 / 6.
static void gauss_lobatto(int count, double *points, double *weights) {
    quadrature_gauss_jacobi(1, 1, count - 2, points + 1, weights + 1);
    for (int i = 1; i < count - 1; i++) weights[i] /= 6 * points[i] * (1 - points[i]);
    points[0] = 0;
    points[count - 1] = 1;
    weights[0] = weights[count - 1] = 1.0 / (count * (count - 1));
}

// Each weight is the integral of a Lagrange polynomial. `margin` is the steps from an end to the nearest
// point.
static void newton_cotes(int count, int margin, double *points, double *weights) {
    for (int i = 0; i < count; i++) points[i] = (double)(i + margin) / (count - 1 + 2 * margin);

    double gauss_points[WEFT_QUADRATURE_MAX_POINTS], gauss_weights[WEFT_QUADRATURE_MAX_POINTS];
    int gauss_count = quadrature_count_for_order(WEFT_QUADRATURE_GAUSS_LEGENDRE, count - 1);
    quadrature_gauss_jacobi(0, 0, gauss_count, gauss_points, gauss_weights);
    for (int i = 0; i < count; i++) {
        weights[i] = 0;
        for (int g = 0; g < gauss_count; g++) {
            double term = gauss_weights[g];
            for (int j = 0; j < count; j++) {
                if (j != i) term *= (gauss_points[g] - points[j]) / (points[i] - points[j]);
            }
            weights[i] += term;
        }
    }
}

weft_status quadrature_check_family(weft_quadrature_family family) {
    if ((unsigned)family <= WEFT_QUADRATURE_EQUISPACED_OPEN) return WEFT_OK;
    return weft_fail(WEFT_INVALID_ARGUMENT, "expected a family of quadrature points, but found %d",
                     (int)family);
}

int quadrature_count_for_order(weft_quadrature_family family, int order) {
    int odd_count = order / 2 * 2 + 1; // by symmetry, an odd number of even steps gains a degree
    if (family == WEFT_QUADRATURE_EQUISPACED_OPEN) return odd_count;
    if (family == WEFT_QUADRATURE_EQUISPACED_CLOSED) return order < 2 ? 2 : odd_count;
    return order / 2 + (family == WEFT_QUADRATURE_GAUSS_LOBATTO ? 2 : 1);
}

weft_status weft_quadrature_interval(weft_quadrature_family family, int count, double *out_points,
                                     double *out_weights) {
    WEFT_TRY(quadrature_check_family(family));
    int fewest = quadrature_count_for_order(family, 0);
    if (count < fewest || count > WEFT_QUADRATURE_MAX_POINTS) {
        return weft_fail(WEFT_INVALID_ARGUMENT, "expected %d to %d points for this family, but found %d",
                         fewest, WEFT_QUADRATURE_MAX_POINTS, count);
    }
    if (!out_points || !out_weights) {
        return weft_fail(WEFT_INVALID_ARGUMENT, "expected room for points and weights, but found NULL");
    }

    if (family == WEFT_QUADRATURE_GAUSS_LOBATTO) {
        gauss_lobatto(count, out_points, out_weights);
    } else if (family == WEFT_QUADRATURE_EQUISPACED_CLOSED) {
        newton_cotes(count, 0, out_points, out_weights);
    } else if (family == WEFT_QUADRATURE_EQUISPACED_OPEN) {
        newton_cotes(count, 1, out_points, out_weights);
    } else {
        quadrature_gauss_jacobi(0, 0, count, out_points, out_weights);
    }
    return WEFT_OK;
}
