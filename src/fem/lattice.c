// The lattices of nodes on squares, cubes and simplices, which several families have.
#include "fem/basis.h"

void tie_to_inside(const weft_fem_cell *cell, weft_fem_node *node) {
    for (int corner = 0; corner < cell->corner_count; corner++) node->ties[corner] = 1;
}

// ---- Squares and cubes

weft_status space_nodes(const weft_fem_basis_desc *desc, double out_points[MOST_FACTORS]) {
    double weights[MOST_FACTORS];
    return weft_quadrature_interval(desc->spacing ? desc->spacing : WEFT_QUADRATURE_GAUSS_LOBATTO,
                                    desc->degree + 1, out_points, weights);
}

int lattice_size(const weft_fem_cell *cell, int per_axis) {
    int size = 1;
    for (int axis = 0; axis < cell->dimension; axis++) size *= per_axis;
    return size;
}

void lattice_place(const weft_fem_cell *cell, int per_axis, int index, int32_t out[3]) {
    out[0] = out[1] = out[2] = 0;
    for (int axis = cell->dimension - 1; axis >= 0; axis--, index /= per_axis) out[axis] = index % per_axis;
}

weft_fem_node lattice_node(const weft_fem_cell *cell, int degree, const double *points,
                           const int32_t place[3]) {
    weft_fem_node node = {0};
    tie_to_inside(cell, &node);
    for (int axis = 0; axis < cell->dimension; axis++) {
        node.coordinates[axis] = points[place[axis]];
        for (int corner = 0; points[0] == 0 && corner < cell->corner_count; corner++)
            node.ties[corner] *= cell->corner_bits[corner] >> axis & 1 ? place[axis] : degree - place[axis];
    }
    return node;
}

// ---- Simplices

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

weft_status fill_simplex(const weft_fem_cell *simplex, weft_fem_basis *basis, int32_t (*out_monomials)[3]) {
    int degree = basis->desc.degree, count = 1;
    for (int axis = 1; axis <= simplex->dimension; axis++) count = count * (degree + axis) / axis;
    WEFT_TRY(basis_allocate(basis, count, degree + 1, count * count));
    for (int i = 0, placed = 0; i < simplex->entity_count; i++)
        placed += add_nodes_of(&simplex->entities[i], degree, basis->nodes + placed);

    // The powers of the monomials are the same lattice as the nodes.
    for (int k = 0; k < count; k++) memcpy(out_monomials[k], basis->nodes[k].ties + 1, sizeof *out_monomials);
    return WEFT_OK;
}
