// Uniform B-splines, each centred on a vertex of a grid. Those of four vertices along each axis reach a cell.
#include "fem/basis.h"

#include <math.h>

enum { PER_AXIS = 4 };

static double binomial(int n, int k) { return k ? binomial(n - 1, k - 1) * n / k : 1; }

// A spline is a sum of truncated powers, one from each of its knots. This adds up the coefficients, about 0,
// of those that have begun at `x`.
static void expand_spline(int degree, double centre, double x, double *out) {
    double factorial = tgamma(degree + 1), first_knot = centre - (degree + 1) / 2.0;
    for (int i = 0; i <= degree + 1 && first_knot + i < x; i++) {
        double scale = (i % 2 ? -1 : 1) * binomial(degree + 1, i);
        for (int power = 0; power <= degree; power++)
            out[power] += scale * binomial(degree, power) * pow(-first_knot - i, degree - power);
    }
    for (int power = 0; power <= degree; power++) out[power] /= factorial;
}

weft_status derive_bspline(const weft_fem_cell *cell, weft_fem_basis *basis) {
    int degree = basis->desc.degree, count = lattice_size(cell, PER_AXIS);
    WEFT_TRY(check_product_cell(cell, "B-spline"));
    WEFT_TRY(check_degree(degree, 2, PER_AXIS - 1));
    basis->piece_count = degree % 2 ? 1 : 2; // the knots of an even degree are in the middle of cells
    WEFT_TRY(basis_allocate(basis, count, PER_AXIS, count));
    basis->can_share_nodes = true;
    basis->origin = 0.5;
    for (ptrdiff_t f = 0; f < (ptrdiff_t)basis->piece_count * PER_AXIS; f++) {
        double vertex = (double)(f % PER_AXIS - 1), in_piece = f < PER_AXIS ? 0.25 : 0.75;
        expand_spline(degree, vertex - basis->origin, in_piece - basis->origin,
                      basis->factors + f * PER_AXIS);
    }
    for (int k = 0; k < count; k++) {
        weft_fem_node *node = &basis->nodes[k];
        weft_fem_term *term = &basis->terms[basis->term_count++];
        *term = (weft_fem_term){.row = k, .coefficient = 1};
        lattice_place(cell, PER_AXIS, k, term->factors);
        int32_t vertex[3] = {0};
        bool is_corner = true;
        for (int axis = 0; axis < cell->dimension; axis++) {
            node->coordinates[axis] = vertex[axis] = term->factors[axis] - 1;
            is_corner &= vertex[axis] == 0 || vertex[axis] == 1;
        }
        if (is_corner)
            *node = lattice_node(cell, 1, (const double[]){0, 1}, vertex);
        else
            tie_to_inside(cell, node);
        node->weight = 1.0 / count;
    }
    return WEFT_OK;
}
