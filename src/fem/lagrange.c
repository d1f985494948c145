// Lagrange bases: all polynomials up to a degree, known by their values at the points of a lattice.
#include "fem/basis.h"

#include <math.h>

// Beyond these, sums of powers lose too many digits in float32.
enum { MOST_SIMPLEX_DEGREE = 4, MOST_PRODUCT_DEGREE = MOST_FACTORS - 1, MOST_SIMPLEX_NODES = 35 };

static weft_status derive_constant(const weft_fem_cell *cell, weft_fem_basis *basis) {
    WEFT_TRY(basis_allocate(basis, 1, 1, 1));
    for (int axis = 0; axis < cell->dimension; axis++)
        basis->nodes->coordinates[axis] = cell->is_simplex ? 1.0 / cell->corner_count : 0.5;
    for (int corner = 0; corner < cell->corner_count; corner++) basis->nodes->ties[corner] = 1;
    return basis_from_values(basis, (const int32_t[1][3]){{0}});
}

// ---- Squares and cubes: products of the basis of an interval, in which the last coordinate varies fastest

static weft_status derive_product(const weft_fem_cell *cell, weft_fem_basis *basis) {
    int degree = basis->desc.degree, per_axis = degree + 1, count = 1;
    double points[MOST_FACTORS], weights[MOST_FACTORS];
    WEFT_TRY(
        weft_quadrature_interval(basis->desc.spacing ? basis->desc.spacing : WEFT_QUADRATURE_GAUSS_LOBATTO,
                                 per_axis, points, weights));
    for (int axis = 0; axis < cell->dimension; axis++) count *= per_axis;
    WEFT_TRY(basis_allocate(basis, count, per_axis, count));
    basis->can_share_nodes = points[0] == 0;
    basis->origin = 0.5;
    for (int power = 0; power < per_axis; power++) {
        for (int i = 0; i < per_axis; i++)
            basis->factors[power * per_axis + i] = pow(points[i] - basis->origin, power);
    }
    WEFT_TRY(invert_matrix(basis->factors, per_axis));

    for (int k = 0; k < count; k++) {
        weft_fem_node *node = &basis->nodes[k];
        weft_fem_term *term = &basis->terms[basis->term_count++];
        *term = (weft_fem_term){.row = k, .coefficient = 1};
        for (int corner = 0; corner < cell->corner_count; corner++) node->ties[corner] = 1;
        for (int axis = cell->dimension - 1, rest = k; axis >= 0; axis--, rest /= per_axis) {
            int i = term->factors[axis] = rest % per_axis;
            node->coordinates[axis] = points[i];
            for (int corner = 0; basis->can_share_nodes && corner < cell->corner_count; corner++)
                node->ties[corner] *= cell->corner_bits[corner] >> axis & 1 ? i : degree - i;
        }
    }
    return WEFT_OK;
}

// ---- Simplices: the nodes of each vertex, then of each edge, face and the inside

// Adds a node for each way to share out the degree among all of the entity's corners.
static int add_nodes_of(const weft_fem_entity *entity, int degree, weft_fem_node *out) {
    int count = 0, ways = 1;
    for (int i = 1; i < entity->corner_count; i++) ways *= degree;
    for (int way = 0; way < ways; way++) {
        weft_fem_node node = {0};
        int left = degree;
        for (int i = 1, rest = way; i < entity->corner_count; i++, rest /= degree) {
            node.ties[entity->corners[i]] = 1 + rest % degree;
            left -= 1 + rest % degree;
        }
        node.ties[entity->corners[0]] = left;
        for (int axis = 0; axis < 3; axis++) node.coordinates[axis] = (double)node.ties[axis + 1] / degree;
        if (left > 0) out[count++] = node;
    }
    return count;
}

static weft_status derive_simplex(const weft_fem_cell *cell, weft_fem_basis *basis) {
    int degree = basis->desc.degree, count = 1;
    for (int axis = 1; axis <= cell->dimension; axis++) count = count * (degree + axis) / axis;
    WEFT_TRY(basis_allocate(basis, count, degree + 1, count * count));
    basis->can_share_nodes = true;
    basis->origin = degree > 2 ? 0.25 : 0; // near the centre, coefficients are smaller
    for (int i = 0, placed = 0; i < cell->entity_count; i++)
        placed += add_nodes_of(&cell->entities[i], degree, basis->nodes + placed);

    // The powers of the monomials are the same lattice as the nodes.
    int32_t monomials[MOST_SIMPLEX_NODES][3];
    for (int k = 0; k < count; k++) memcpy(monomials[k], basis->nodes[k].ties + 1, sizeof monomials[k]);
    return basis_from_values(basis, (const int32_t(*)[3])monomials);
}

weft_status derive_lagrange(const weft_fem_cell *cell, weft_fem_basis *basis) {
    int degree = basis->desc.degree, most = cell->is_simplex ? MOST_SIMPLEX_DEGREE : MOST_PRODUCT_DEGREE;
    if (degree < 0 || degree > most)
        return FAIL(WEFT_INVALID_ARGUMENT, "expected a degree from 0 to %d on this cell, but found %d", most,
                    degree);
    if (degree == 0) return derive_constant(cell, basis);
    return cell->is_simplex ? derive_simplex(cell, basis) : derive_product(cell, basis);
}
