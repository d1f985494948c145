// The steps of a solve for several right sides that are not the solver's, on either device. One thread runs
// each.
#ifndef WEFT_LINEAR_SIDES_DEVICE_H
#define WEFT_LINEAR_SIDES_DEVICE_H

#include "linear/floats_device.h"
#include "linear/sides_arguments.h"

enum { TOTAL_ITERATIONS, TOTAL_MOST_ITERATIONS, TOTAL_FAILED, TOTAL_SIDES, TOTAL_COUNT };

INLINE void write_offsets(const sides_arguments *a) {
    for (long long i = 0; i <= a->count; i++) a->offsets[i] = (int)(i * a->length);
}

INLINE double or_infinity(double x) { return x == x ? x : 1e308 * 10; }
INLINE double root_of(side_floats squares, int i) {
    return or_infinity(sqrt(float_load(squares.type, squares.data, i)));
}

// A total stays at the largest int once it is there.
INLINE void add_to_total(int *total, int count) {
    *total = (long long)*total + count > 0x7fffffff ? 0x7fffffff : *total + count;
}

INLINE void note_sides(const sides_arguments *a) {
    const int iterations = *a->most_iterations;
    for (int i = 0; i < a->count; i++) {
        const double residual = root_of(a->squared_residuals, i);
        const double relative = residual == 0 ? 0 : or_infinity(residual / root_of(a->squared_norms, i));
        a->iterations[i] = iterations;
        a->absolute_residuals[i] = residual;
        a->relative_residuals[i] = relative;
        a->tolerances[i] = root_of(a->squared_tolerances, i);
        a->converged[i] = residual <= a->tolerances[i] && residual - residual == 0;
        a->largest_residuals[0] = fmax(a->largest_residuals[0], residual);
        a->largest_residuals[1] = fmax(a->largest_residuals[1], relative);
        add_to_total(&a->totals[TOTAL_ITERATIONS], iterations);
        add_to_total(&a->totals[TOTAL_FAILED], !a->converged[i]);
    }
    if (iterations > a->totals[TOTAL_MOST_ITERATIONS]) a->totals[TOTAL_MOST_ITERATIONS] = iterations;
    add_to_total(&a->totals[TOTAL_SIDES], a->count);
}

#endif
