// Rules on the reference cells: symmetric ones for simplices at low orders, and otherwise products of rules
// on [0, 1]. For a simplex the product is collapsed: each factor takes its share of what the earlier ones
// have left.
#include "fem/quadrature_interval.h"

#include <math.h>

static bool is_simplex(weft_quadrature_cell cell) {
    return cell == WEFT_QUADRATURE_TRIANGLE || cell == WEFT_QUADRATURE_TETRAHEDRON;
}

static int dimension_of(weft_quadrature_cell cell) {
    if (cell == WEFT_QUADRATURE_SEGMENT) return 1;
    return cell == WEFT_QUADRATURE_SQUARE || cell == WEFT_QUADRATURE_TRIANGLE ? 2 : 3;
}

// ---- Symmetric rules

// All the points whose barycentric coordinates are a permutation of these.
typedef struct orbit {
    int dimension, order; // of the rule that it is part of
    double weight;        // of each point
    double descending[4];
} orbit;

static const orbit ORBITS[] = {
#include "fem/quadrature_orbits.h"
};
enum { ORBIT_COUNT = sizeof ORBITS / sizeof *ORBITS };

// The order of the symmetric rule to use, or 0 for none.
static int symmetric_order(const weft_quadrature_desc *desc) {
    if (!is_simplex(desc->cell) || desc->family != WEFT_QUADRATURE_DEFAULT) return 0;
    if (desc->cell == WEFT_QUADRATURE_TRIANGLE && desc->order == 3)
        return 0; // the product has 4 points, not 6
    for (int i = 0; i < ORBIT_COUNT; i++) {
        if (ORBITS[i].dimension == dimension_of(desc->cell) && ORBITS[i].order >= desc->order) {
            return ORBITS[i].order;
        }
    }
    return 0;
}

static void swap(double *a, double *b) {
    double first = *a;
    *a = *b;
    *b = first;
}

// Steps to the arrangement before this one in lexicographic order, if there is one.
static bool permute_down(double *values, int count) {
    int pivot = count - 2;
    while (pivot >= 0 && values[pivot] <= values[pivot + 1]) pivot--;
    if (pivot < 0) return false;
    int smaller = count - 1;
    while (values[smaller] >= values[pivot]) smaller--;
    swap(&values[pivot], &values[smaller]);
    for (int i = pivot + 1, j = count - 1; i < j; i++, j--) swap(&values[i], &values[j]);
    return true;
}

// Returns the number of points, and writes them unless `out` is NULL.
static int list_symmetric_points(const weft_quadrature_desc *desc, weft_quadrature_point *out) {
    int dimension = dimension_of(desc->cell), order = symmetric_order(desc), count = 0;
    for (int i = 0; i < ORBIT_COUNT; i++) {
        orbit each = ORBITS[i];
        if (each.dimension != dimension || each.order != order) continue;
        double *at = each.descending;
        do {
            if (out) out[count] = (weft_quadrature_point){{at[0], at[1], at[2]}, each.weight};
            count++;
        } while (permute_down(at, dimension + 1));
    }
    return count;
}

// ---- Products

typedef struct factor {
    double points[WEFT_QUADRATURE_MAX_POINTS], weights[WEFT_QUADRATURE_MAX_POINTS];
} factor;

// The collapse gives a factor the density (1 - x)^power.
static int density_power(weft_quadrature_cell cell, int axis) {
    return is_simplex(cell) ? dimension_of(cell) - 1 - axis : 0;
}

// Gauss-Jacobi rules have the density built in. A family has to integrate it too.
static int points_per_axis(const weft_quadrature_desc *desc) {
    int extra_order = desc->family == WEFT_QUADRATURE_DEFAULT ? 0 : density_power(desc->cell, 0);
    return quadrature_count_for_order(desc->family, desc->order + extra_order);
}

static weft_status make_factor(const weft_quadrature_desc *desc, int axis, factor *out) {
    int count = points_per_axis(desc), power = density_power(desc->cell, axis);
    if (desc->family == WEFT_QUADRATURE_DEFAULT) {
        quadrature_gauss_jacobi(power, 0, count, out->points, out->weights);
        return WEFT_OK;
    }
    WEFT_TRY(weft_quadrature_interval(desc->family, count, out->points, out->weights));
    for (int i = 0; i < count; i++) out->weights[i] *= (power + 1) * pow(1 - out->points[i], power);
    return WEFT_OK;
}

static weft_quadrature_point collapse(weft_quadrature_cell cell, weft_quadrature_point point) {
    double u = point.coordinates[0], v = point.coordinates[1], w = point.coordinates[2];
    if (cell == WEFT_QUADRATURE_TRIANGLE) {
        return (weft_quadrature_point){{(1 - u) * (1 - v), (1 - u) * v, u}, point.weight};
    }
    return (weft_quadrature_point){{u, (1 - u) * v, (1 - u) * (1 - v) * w}, point.weight};
}

static weft_status list_product_points(const weft_quadrature_desc *desc, int count,
                                       weft_quadrature_point *out) {
    int dimension = dimension_of(desc->cell), per_axis = points_per_axis(desc);
    factor factors[3] = {0};
    for (int axis = 0; axis < dimension; axis++) WEFT_TRY(make_factor(desc, axis, &factors[axis]));
    for (int i = 0; i < count; i++) {
        weft_quadrature_point point = {.weight = 1};
        for (int axis = dimension - 1, rest = i; axis >= 0; axis--, rest /= per_axis) {
            point.coordinates[axis] = factors[axis].points[rest % per_axis];
            point.weight *= factors[axis].weights[rest % per_axis];
        }
        out[i] = is_simplex(desc->cell) ? collapse(desc->cell, point) : point;
    }
    return WEFT_OK;
}

// ---- The public calls

weft_status weft_quadrature_count(const weft_quadrature_desc *desc, int *out) {
    if (!desc || !out) return weft_fail(WEFT_INVALID_ARGUMENT, "expected a rule and a count, but found NULL");
    WEFT_TRY(quadrature_check_family(desc->family));
    if ((unsigned)desc->cell > WEFT_QUADRATURE_TETRAHEDRON) {
        return weft_fail(WEFT_INVALID_ARGUMENT, "expected a reference cell, but found %d", (int)desc->cell);
    }
    if (desc->order < 0 || desc->order > WEFT_QUADRATURE_MAX_ORDER) {
        return weft_fail(WEFT_INVALID_ARGUMENT, "expected a quadrature order from 0 to %d, but found %d",
                         WEFT_QUADRATURE_MAX_ORDER, desc->order);
    }
    if (symmetric_order(desc)) {
        *out = list_symmetric_points(desc, NULL);
        return WEFT_OK;
    }
    *out = 1;
    for (int axis = 0; axis < dimension_of(desc->cell); axis++) *out *= points_per_axis(desc);
    return WEFT_OK;
}

weft_status weft_quadrature_points(const weft_quadrature_desc *desc, int capacity,
                                   weft_quadrature_point *out) {
    int count = 0;
    WEFT_TRY(weft_quadrature_count(desc, &count));
    if (!out || capacity < count) {
        return weft_fail(WEFT_INVALID_ARGUMENT, "expected room for %d quadrature points, but found it for %d",
                         count, out ? capacity : 0);
    }
    if (!symmetric_order(desc)) return list_product_points(desc, count, out);
    list_symmetric_points(desc, out);
    return WEFT_OK;
}
