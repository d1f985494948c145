// What the families of bases share. A family says which polynomials and which nodes it has, and the functions
// follow from those.
#ifndef WEFT_FEM_BASIS_H
#define WEFT_FEM_BASIS_H

#include "base/base.h"
#include "weft/fem.h"

// Beyond these, sums of powers lose too many digits in float32.
enum { MOST_FACTORS = 9, MOST_SIMPLEX_DEGREE = 4, MOST_SIMPLEX_NODES = 35 };

weft_status check_degree(int degree, int least, int most);
// Fails on a simplex.
weft_status check_product_cell(const weft_fem_cell *cell, const char *family);
// Sets the counts, and allocates zeroed tables with room for `most_terms`.
weft_status basis_allocate(weft_fem_basis *basis, int node_count, int factor_count, int most_terms);
// Inverts a row-major matrix in place.
weft_status invert_matrix(double *matrix, int size);
// Makes the factors the powers of x - origin, and the function of each node that sum of `monomials` which is
// 1 at the node and 0 at the others. There are as many monomials as nodes, each with a power for each axis.
weft_status basis_from_values(weft_fem_basis *basis, const int32_t (*monomials)[3]);
// The entity that the node's ties name, as an index into the cell's list.
int node_entity(const weft_fem_cell *cell, const weft_fem_node *node);

// ---- Lattices

// Makes the node one of the cell alone.
void tie_to_inside(const weft_fem_cell *cell, weft_fem_node *node);
// The degree + 1 coordinates of the nodes along an axis of a square or cube.
weft_status space_nodes(const weft_fem_basis_desc *desc, double out_points[MOST_FACTORS]);
// The places on a square or cube are numbered with the last axis varying fastest.
int lattice_size(const weft_fem_cell *cell, int per_axis);
void lattice_place(const weft_fem_cell *cell, int per_axis, int index, int32_t out[3]);
weft_fem_node lattice_node(const weft_fem_cell *cell, int degree, const double *points,
                           const int32_t place[3]);
// Allocates a basis with the nodes of each vertex, and then of each edge, face and the inside. Also lists the
// monomials up to its degree.
weft_status fill_simplex(const weft_fem_cell *simplex, weft_fem_basis *basis, int32_t (*out_monomials)[3]);

// ---- The families. Each fills in a basis whose `desc` is set. A kind of weight that it leaves at 0 is then
// derived from the functions.

weft_status derive_lagrange(const weft_fem_cell *cell, weft_fem_basis *basis);
weft_status derive_serendipity(const weft_fem_cell *cell, weft_fem_basis *basis);
weft_status derive_nonconforming(const weft_fem_cell *cell, weft_fem_basis *basis);
weft_status derive_bspline(const weft_fem_cell *cell, weft_fem_basis *basis);
weft_status derive_whitney(const weft_fem_cell *cell, weft_fem_basis *basis);

#endif
