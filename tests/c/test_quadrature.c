// Quadrature rules through the C API.
#include "harness.h"

static void lobatto_gives_simpsons_rule(void) {
    double points[3], weights[3];
    OK(weft_quadrature_interval(WEFT_QUADRATURE_GAUSS_LOBATTO, 3, points, weights));
    CHECK(points[0] == 0 && points[1] == 0.5 && points[2] == 1);
    CHECK(fabs(weights[0] - 1.0 / 6) < 1e-15 && fabs(weights[1] - 2.0 / 3) < 1e-15);
    FAILS(weft_quadrature_interval(WEFT_QUADRATURE_GAUSS_LOBATTO, 1, points, weights), WEFT_INVALID_ARGUMENT,
          "2 to 256 points");
    FAILS(weft_quadrature_interval((weft_quadrature_family)7, 1, points, weights), WEFT_INVALID_ARGUMENT,
          "family");
}

// The mean of x^n over a tetrahedron is 6 / ((n + 1) (n + 2) (n + 3)).
static void a_tetrahedron_is_exact(int order) {
    weft_quadrature_desc desc = {.cell = WEFT_QUADRATURE_TETRAHEDRON, .order = order};
    weft_quadrature_point points[125];
    int count;
    OK(weft_quadrature_count(&desc, &count));
    FAILS(weft_quadrature_points(&desc, count - 1, points), WEFT_INVALID_ARGUMENT, "room");
    OK(weft_quadrature_points(&desc, 125, points));
    double mean = 0;
    for (int i = 0; i < count; i++) mean += points[i].weight * pow(points[i].coordinates[0], order);
    CHECK(fabs(mean * (order + 1) * (order + 2) * (order + 3) - 6) < 1e-12);
}

int main(void) {
    lobatto_gives_simpsons_rule();
    for (int order = 0; order < 10; order++) a_tetrahedron_is_exact(order);
    return 0;
}
