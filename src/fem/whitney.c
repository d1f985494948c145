// The lowest Nédélec and Raviart-Thomas bases, which are Whitney's forms: vector fields that are known by
// their circulations along the edges, or by their fluxes through the sides.
#include "fem/basis.h"

#include <math.h>

enum { MOST_NODES = 12, MONOMIALS = 8 };

// For each component, the coefficient of each product of distinct coordinates. Bit i of its index stands for
// coordinate i.
typedef struct vector_field {
    double of[3][MONOMIALS];
} vector_field;

// The constants, and on a simplex the rotations. On a square or cube, each component is multilinear in the
// other coordinates.
static void span_nedelec(const weft_fem_cell *cell, vector_field *out) {
    for (int i = 0; i < cell->dimension; i++) {
        for (int m = 0; m < (cell->is_simplex ? 1 : cell->corner_count); m++) {
            if (!(m >> i & 1)) out++->of[i][m] = 1;
        }
        for (int j = 0; cell->is_simplex && j < i; j++, out++) {
            out->of[i][1 << j] = 1;
            out->of[j][1 << i] = -1;
        }
    }
}

// The constants, and the dilation: on a square or cube, that of each axis alone.
static void span_raviart_thomas(const weft_fem_cell *cell, vector_field *out) {
    for (int i = 0; i < cell->dimension; i++) {
        out[i].of[i][0] = 1;
        out[cell->dimension + (cell->is_simplex ? 0 : i)].of[i][1 << i] = 1;
    }
}

// The node in the middle of an edge or side. Its direction is as long as the entity is large.
static weft_fem_node node_of(const weft_fem_cell *cell, const weft_fem_entity *entity, bool is_flux) {
    weft_fem_node node = {0};
    int32_t frame = weft_fem_entity_frame(cell, entity);
    double u[3], v[3];
    for (int axis = 0; axis < 3; axis++) {
        u[axis] = (frame >> (3 + axis) & 1) - (frame >> axis & 1);
        v[axis] = entity->dimension == 1 ? axis == 2 : (frame >> (6 + axis) & 1) - (frame >> axis & 1);
        for (int i = 0; i < entity->corner_count; i++) {
            node.ties[entity->corners[i]] = 1;
            node.coordinates[axis] +=
                (double)(cell->corner_bits[entity->corners[i]] >> axis & 1) / entity->corner_count;
        }
    }
    for (int axis = 0; axis < 3; axis++) {
        int next = (axis + 1) % 3, last = (axis + 2) % 3;
        double normal = (u[next] * v[last] - u[last] * v[next]) * (entity->corner_count == 3 ? 0.5 : 1);
        node.direction[axis] = is_flux ? normal : u[axis];
        if (!cell->is_simplex) node.direction[axis] = fabs(node.direction[axis]);
    }
    return node;
}

// No such field varies along an edge, or other than linearly over a side, so its middle gives the integral.
static double dof_of(const vector_field *field, const weft_fem_node *node) {
    double total = 0;
    for (int m = 0; m < MONOMIALS; m++) {
        double monomial = 1;
        for (int axis = 0; axis < 3; axis++) monomial *= m >> axis & 1 ? node->coordinates[axis] : 1;
        for (int i = 0; i < 3; i++) total += field->of[i][m] * monomial * node->direction[i];
    }
    return total;
}

// Makes the function of each node that sum of the fields whose dof is 1 there and 0 at the others.
static weft_status solve_for_dofs(weft_fem_basis *basis, const vector_field *fields) {
    int count = basis->node_count, components = basis->component_count;
    double matrix[MOST_NODES * MOST_NODES];
    for (int f = 0; f < count; f++) {
        for (int k = 0; k < count; k++) matrix[f * count + k] = dof_of(&fields[f], &basis->nodes[k]);
    }
    WEFT_TRY(invert_matrix(matrix, count));
    basis->factors[0] = basis->factors[3] = 1; // they are 1 and x
    for (int row = 0; row < count * components; row++) {
        for (int m = 0; m < MONOMIALS; m++) {
            weft_fem_term term = {row, {m & 1, m >> 1 & 1, m >> 2}};
            for (int f = 0; f < count; f++)
                term.coefficient += matrix[row / components * count + f] * fields[f].of[row % components][m];
            if (term.coefficient != 0) basis->terms[basis->term_count++] = term;
        }
    }
    return WEFT_OK;
}

weft_status derive_whitney(const weft_fem_cell *cell, weft_fem_basis *basis) {
    bool is_flux = basis->desc.family == WEFT_FEM_RAVIART_THOMAS;
    if (cell->dimension < 2) return FAIL(WEFT_INVALID_ARGUMENT, "expected a cell of two or three dimensions");
    if (basis->desc.degree != 1) {
        return FAIL(WEFT_UNIMPLEMENTED, "Nedelec and Raviart-Thomas bases have the degree 1, but found %d",
                    basis->desc.degree);
    }
    weft_fem_node nodes[MOST_NODES];
    int count = 0, edges_of_face = cell->is_simplex ? 3 : 4;
    for (int i = 0; i < cell->entity_count; i++) {
        if (cell->entities[i].dimension == (is_flux ? cell->dimension - 1 : 1))
            nodes[count++] = node_of(cell, &cell->entities[i], is_flux);
    }
    basis->component_count = cell->dimension;
    basis->can_share_nodes = true;
    WEFT_TRY(basis_allocate(basis, count, 2, count * cell->dimension * MONOMIALS));
    for (int k = 0; k < count; k++) {
        basis->nodes[k] = nodes[k];
        basis->nodes[k].weight = 1.0 / count;
        basis->nodes[k].side_weight = is_flux || cell->dimension == 2 ? 1 : 1.0 / edges_of_face;
    }
    vector_field fields[MOST_NODES] = {0};
    (is_flux ? span_raviart_thomas : span_nedelec)(cell, fields);
    return solve_for_dofs(basis, fields);
}
