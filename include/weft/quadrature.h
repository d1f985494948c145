// Quadrature rules on the reference cells of finite elements.
//
// A reference cell has a corner at the origin and unit edges along the axes. The weights of a rule sum to 1,
// so it gives the mean of a function over the cell. These calls work on the host, on any thread.
#ifndef WEFT_QUADRATURE_H
#define WEFT_QUADRATURE_H

#include "weft/status.h"

enum { WEFT_QUADRATURE_MAX_POINTS = 256, WEFT_QUADRATURE_MAX_ORDER = 250 };

// Where n points lie in [0, 1].
typedef enum weft_quadrature_family {
    WEFT_QUADRATURE_DEFAULT,           // Gauss-Legendre, but see weft_quadrature_desc for simplices
    WEFT_QUADRATURE_GAUSS_LEGENDRE,    // exact up to the degree 2 n - 1
    WEFT_QUADRATURE_GAUSS_LOBATTO,     // with both ends; exact up to the degree 2 n - 3
    WEFT_QUADRATURE_EQUISPACED_CLOSED, // i / (n - 1); with many points, weights are large and of both signs
    WEFT_QUADRATURE_EQUISPACED_OPEN,   // (i + 1) / (n + 1); likewise
} weft_quadrature_family;

// Writes `count` ascending points and their weights. A family with both ends needs two points or more.
WEFT_CHECKED weft_status weft_quadrature_interval(weft_quadrature_family family, int count,
                                                  double *out_points, double *out_weights);

typedef enum weft_quadrature_cell {
    WEFT_QUADRATURE_SEGMENT,
    WEFT_QUADRATURE_SQUARE,
    WEFT_QUADRATURE_CUBE,
    WEFT_QUADRATURE_TRIANGLE,
    WEFT_QUADRATURE_TETRAHEDRON,
} weft_quadrature_cell;

typedef struct weft_quadrature_desc {
    weft_quadrature_cell cell;
    // The rule is exact up to this degree: in each coordinate on a square or cube, and in all on a simplex.
    int order;
    // A square or cube gets a product of the family's rules, in which the last coordinate varies fastest. A
    // simplex gets such a product collapsed; or by default a rule with fewer points, all inside and with
    // positive weights.
    weft_quadrature_family family;
} weft_quadrature_desc;

typedef struct weft_quadrature_point {
    // Those past the cell's dimension are 0, but a triangle's third is 1 - x - y.
    double coordinates[3];
    double weight;
} weft_quadrature_point;

WEFT_CHECKED weft_status weft_quadrature_count(const weft_quadrature_desc *desc, int *out);
// `out` has room for `capacity` points, which is at least their count.
WEFT_CHECKED weft_status weft_quadrature_points(const weft_quadrature_desc *desc, int capacity,
                                                weft_quadrature_point *out);

#endif
