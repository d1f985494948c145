// What the families of bases share. A family says which polynomials and which nodes it has, and the functions
// follow from those.
#ifndef WEFT_FEM_BASIS_H
#define WEFT_FEM_BASIS_H

#include "base/base.h"
#include "weft/fem.h"

enum { MOST_FACTORS = 9 };

// Sets the counts, and allocates zeroed tables with room for `most_terms`.
weft_status basis_allocate(weft_fem_basis *basis, int node_count, int factor_count, int most_terms);
// Inverts a row-major matrix in place.
weft_status invert_matrix(double *matrix, int size);
// Makes the factors the powers of x - origin, and the function of each node that sum of `monomials` which is
// 1 at the node and 0 at the others. There are as many monomials as nodes, each with a power for each axis.
weft_status basis_from_values(weft_fem_basis *basis, const int32_t (*monomials)[3]);
// The entity that the node's ties name, as an index into the cell's list.
int node_entity(const weft_fem_cell *cell, const weft_fem_node *node);

// The families. Each fills in all of a basis whose `desc` is set, but for the weights of its nodes.
weft_status derive_lagrange(const weft_fem_cell *cell, weft_fem_basis *basis);

#endif
