// Serendipity bases: the polynomials on a square or cube that their values on its edges determine. Those are
// the monomials whose powers above 1 sum to at most the degree (Arnold and Awanou, 2011).
#include "fem/basis.h"

#include <math.h>

// A higher degree would need nodes on faces.
enum { MOST_DEGREE = 3, MOST_NODES = 32 };

// The means of the corners' functions are negative. So a corner weighs as the part of a square or cube that
// is nearest to it in the full lattice, and the nodes on edges share the rest.
static double lumped_weight(int dimension, int degree, bool is_corner) {
    int corners = 1 << dimension, edges = dimension * corners / 2;
    double of_corner = pow(0.5 / degree, dimension);
    return is_corner ? of_corner : (1 - corners * of_corner) / (edges * (degree - 1));
}

weft_status derive_serendipity(const weft_fem_cell *cell, weft_fem_basis *basis) {
    int degree = basis->desc.degree, per_axis = degree + 1, dimension = cell->dimension;
    WEFT_TRY(check_product_cell(cell, "serendipity"));
    WEFT_TRY(check_degree(degree, 2, MOST_DEGREE));
    double points[MOST_FACTORS];
    WEFT_TRY(space_nodes(&basis->desc, points));
    if (points[0] != 0)
        return FAIL(WEFT_INVALID_ARGUMENT, "a serendipity basis needs a spacing with a node at each end");
    int count = cell->corner_count + dimension * cell->corner_count / 2 * (degree - 1);
    WEFT_TRY(basis_allocate(basis, count, per_axis, count * count));
    basis->can_share_nodes = true;
    basis->origin = 0.5;

    // Each place of the full lattice is tried as a node, and as the powers of a monomial.
    int32_t monomials[MOST_NODES][3];
    for (int k = 0, nodes = 0, kept = 0; k < lattice_size(cell, per_axis); k++) {
        int32_t place[3];
        int inner_axes = 0, superlinear_degree = 0;
        lattice_place(cell, per_axis, k, place);
        for (int axis = 0; axis < dimension; axis++) {
            inner_axes += place[axis] > 0 && place[axis] < degree;
            superlinear_degree += place[axis] > 1 ? place[axis] : 0;
        }
        if (superlinear_degree <= degree) memcpy(monomials[kept++], place, sizeof place);
        if (inner_axes > 1) continue;
        weft_fem_node *node = &basis->nodes[nodes++];
        *node = lattice_node(cell, degree, points, place);
        node->weight = lumped_weight(dimension, degree, !inner_axes);
        if (dimension == 3) node->side_weight = lumped_weight(2, degree, !inner_axes);
    }
    return basis_from_values(basis, (const int32_t(*)[3])monomials);
}
