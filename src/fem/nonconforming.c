// Nonconforming bases: all polynomials up to a total degree on any cell, with nodes that no other cell has.
// Those are the lattice of a simplex about the cell's centre.
#include "fem/basis.h"

#include <math.h>

// Shrinks the lattice until it has the second moments of the cell. The mass matrix of degree 1 is then
// diagonal.
static void place_in_simplex(const weft_fem_cell *cell, int degree, weft_fem_node *node) {
    double centre = 1.0 / cell->corner_count, scale = sqrt((double)degree / (degree + cell->corner_count));
    for (int axis = 0; axis < cell->dimension; axis++)
        node->coordinates[axis] = centre + scale * (node->coordinates[axis] - centre);
}

// The simplex is regular, with its corners on the cell's inner sphere. Corner i + 1 is the apex, along axis
// i, over the corners before it.
static void place_in_box(const weft_fem_cell *cell, int degree, weft_fem_node *node) {
    double radius = 0.5;
    for (int apex = cell->dimension; apex > 0; apex--) {
        double height = node->ties[apex];
        for (int corner = 0; corner < apex; corner++) height -= (double)node->ties[corner] / apex;
        node->coordinates[apex - 1] = 0.5 + radius * height / degree;
        radius *= sqrt(1 - 1.0 / (apex * apex));
    }
}

weft_status derive_nonconforming(const weft_fem_cell *cell, weft_fem_basis *basis) {
    static const weft_quadrature_cell simplices[] = {WEFT_QUADRATURE_SEGMENT, WEFT_QUADRATURE_TRIANGLE,
                                                     WEFT_QUADRATURE_TETRAHEDRON};
    int degree = basis->desc.degree;
    int32_t monomials[MOST_SIMPLEX_NODES][3];
    WEFT_TRY(check_degree(degree, 1, MOST_SIMPLEX_DEGREE));
    WEFT_TRY(fill_simplex(weft_fem_cell_describe(simplices[cell->dimension - 1]), basis, monomials));
    basis->origin = cell->is_simplex ? 0.25 : 0.5;
    for (int k = 0; k < basis->node_count; k++) {
        (cell->is_simplex ? place_in_simplex : place_in_box)(cell, degree, &basis->nodes[k]);
        tie_to_inside(cell, &basis->nodes[k]);
    }
    return basis_from_values(basis, (const int32_t(*)[3])monomials);
}
