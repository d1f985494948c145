// Lagrange bases: all polynomials up to a degree, known by their values at the points of a lattice.
#include "fem/basis.h"

#include <math.h>

static weft_status derive_constant(const weft_fem_cell *cell, weft_fem_basis *basis) {
    WEFT_TRY(basis_allocate(basis, 1, 1, 1));
    for (int axis = 0; axis < cell->dimension; axis++)
        basis->nodes->coordinates[axis] = cell->is_simplex ? 1.0 / cell->corner_count : 0.5;
    tie_to_inside(cell, basis->nodes);
    return basis_from_values(basis, (const int32_t[1][3]){{0}});
}

// Products of the basis of an interval.
static weft_status derive_product(const weft_fem_cell *cell, weft_fem_basis *basis) {
    int degree = basis->desc.degree, per_axis = degree + 1, count = lattice_size(cell, per_axis);
    double points[MOST_FACTORS];
    WEFT_TRY(space_nodes(&basis->desc, points));
    WEFT_TRY(basis_allocate(basis, count, per_axis, count));
    basis->can_share_nodes = points[0] == 0;
    basis->origin = 0.5;
    for (int power = 0; power < per_axis; power++) {
        for (int i = 0; i < per_axis; i++)
            basis->factors[power * per_axis + i] = pow(points[i] - basis->origin, power);
    }
    WEFT_TRY(invert_matrix(basis->factors, per_axis));

    for (int k = 0; k < count; k++) {
        weft_fem_term *term = &basis->terms[basis->term_count++];
        *term = (weft_fem_term){.row = k, .coefficient = 1};
        lattice_place(cell, per_axis, k, term->factors);
        basis->nodes[k] = lattice_node(cell, degree, points, term->factors);
    }
    return WEFT_OK;
}

static weft_status derive_simplex(const weft_fem_cell *cell, weft_fem_basis *basis) {
    int32_t monomials[MOST_SIMPLEX_NODES][3];
    WEFT_TRY(fill_simplex(cell, basis, monomials));
    basis->can_share_nodes = true;
    basis->origin = basis->desc.degree > 2 ? 0.25 : 0; // near the centre, coefficients are smaller
    return basis_from_values(basis, (const int32_t(*)[3])monomials);
}

weft_status derive_lagrange(const weft_fem_cell *cell, weft_fem_basis *basis) {
    WEFT_TRY(check_degree(basis->desc.degree, 0, cell->is_simplex ? MOST_SIMPLEX_DEGREE : MOST_FACTORS - 1));
    if (basis->desc.degree == 0) return derive_constant(cell, basis);
    return cell->is_simplex ? derive_simplex(cell, basis) : derive_product(cell, basis);
}
