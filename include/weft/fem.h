// Finite elements: reference cells, bases, the topology of meshes, and the structure of assembly.
//
// Arrays of indices are contiguous int32, and those of one call are on one device. -1 stands for none. Calls
// on meshes wait for the device, since they find counts. Those of assembly do not, and can be captured in a
// graph.
#ifndef WEFT_FEM_H
#define WEFT_FEM_H

#include "weft/array.h"
#include "weft/quadrature.h"

// ---- Reference cells

enum { WEFT_FEM_MAX_CORNERS = 8 };

// A vertex, edge or face of a reference cell, or the cell itself.
typedef struct weft_fem_entity {
    int dimension, corner_count;
    // Of an edge or face: its origin, and then the ends of its axes. On a side, the normal that follows from
    // those by the right-hand rule points out of the cell.
    uint8_t corners[WEFT_FEM_MAX_CORNERS];
} weft_fem_entity;

typedef struct weft_fem_cell {
    int dimension, corner_count, entity_count;
    bool is_simplex;
    // Of each corner, in the order in which a mesh lists its vertices: bit i is coordinate i.
    uint8_t corner_bits[WEFT_FEM_MAX_CORNERS];
    const weft_fem_entity *entities; // by ascending dimension
} weft_fem_cell;

// NULL, with the error text set, for a bad argument.
WEFT_API const weft_fem_cell *weft_fem_cell_describe(weft_quadrature_cell cell);
// The `corner_bits` of a vertex's, edge's or face's origin, and from bits 3 and 6 on those of the ends of its
// axes. An axis that it lacks ends at the origin.
WEFT_API int32_t weft_fem_entity_frame(const weft_fem_cell *cell, const weft_fem_entity *entity);

// ---- Bases. These calls work on the host, on any thread.

typedef enum weft_fem_family {
    WEFT_FEM_LAGRANGE,      // values at the points of a lattice; up to degree 4 on a simplex, and else 8
    WEFT_FEM_SERENDIPITY,   // values on the edges of a square or cube; degree 2 or 3
    WEFT_FEM_NONCONFORMING, // all polynomials up to a total degree from 1 to 4, by values inside the cell
    WEFT_FEM_BSPLINE, // of the vertices of a grid, of which four along each axis reach a cell; degree 2 or 3
    WEFT_FEM_NEDELEC, // vectors, by their circulations along the edges; degree 1
    WEFT_FEM_RAVIART_THOMAS, // vectors, by their fluxes through the sides; degree 1
} weft_fem_family;

typedef struct weft_fem_basis_desc {
    weft_quadrature_cell cell;
    weft_fem_family family;
    int degree;
    weft_quadrature_family
        spacing; // of the nodes along each axis of a square or cube; default: Gauss-Lobatto
} weft_fem_basis_desc;

typedef struct weft_fem_node {
    double coordinates[3];
    // Of a basis of vectors: the dof is the dot product with this. On a simplex it follows the frame of its
    // entity, and else it points along an axis, so that the cells of a grid agree.
    double direction[3];
    // In the rules that have the nodes as their points, on the cell and on each side that has this node. They
    // are positive, and sum to 1.
    double weight, side_weight;
    // How strongly each corner holds the node. Those above 0 are the corners of its entity. Two cells share a
    // node if its ties are the same for the same vertices.
    int32_t ties[WEFT_FEM_MAX_CORNERS];
} weft_fem_node;

// `coefficient` times a factor in each coordinate, which is added to one component of one node's function.
typedef struct weft_fem_term {
    int32_t row; // node * component_count + component
    int32_t factors[3];
    double coefficient;
} weft_fem_term;

// A function for each node: a sum of products of polynomials in one coordinate each. Read-only.
typedef struct weft_fem_basis {
    weft_fem_basis_desc desc;
    int node_count, component_count, factor_count, term_count;
    bool can_share_nodes; // between cells, for a space that is continuous
    double origin;
    int piece_count; // 2 if a second list of all factors holds from the origin on, and else 1
    double *factors; // for each, `factor_count` coefficients of the ascending powers of x - origin
    weft_fem_node *nodes;
    weft_fem_term *terms;
} weft_fem_basis;

// The caller releases `*out`.
WEFT_CHECKED weft_status weft_fem_basis_create(const weft_fem_basis_desc *desc, weft_fem_basis **out);
WEFT_API void weft_fem_basis_release(weft_fem_basis *basis);
// Writes node_count * component_count values, for a point with three coordinates.
WEFT_API void weft_fem_basis_evaluate(const weft_fem_basis *basis, const double *point, double *out_values);

// ---- Meshes. The caller releases the arrays that these calls give.

typedef struct weft_fem_mesh {
    weft_quadrature_cell cell; // of two or three dimensions
    weft_array *cell_vertices; // a row for each cell; an index that is out of range is an error
    int32_t vertex_count;
} weft_fem_mesh;

// Numbers the edges (dimension 1) or the faces (2) between cells, in the order of their sorted vertices.
// `*out_cell_entities` has a row for each cell.
WEFT_CHECKED weft_status weft_fem_number_entities(const weft_fem_mesh *mesh, int dimension,
                                                  weft_array **out_cell_entities, int32_t *out_count);

typedef struct weft_fem_sides {
    // A vec4i for each side: its inner cell, its outer cell, and its frame (weft_fem_entity_frame) in each.
    // The inner cell has the lower index. On the boundary, the two are one.
    weft_array *sides;
    weft_array *boundary; // the ascending indices of the sides that have one cell
    int32_t crowded_side; // the first that has more than two cells, of which it names the first two; or -1
} weft_fem_sides;

WEFT_CHECKED weft_status weft_fem_find_sides(const weft_fem_mesh *mesh, weft_fem_sides *out);

// Numbers the nodes of the continuous space: those on vertices as the vertices are numbered, and then those
// on edges, on faces and inside. `*out_cell_nodes` has a row for each cell.
WEFT_CHECKED weft_status weft_fem_number_nodes(const weft_fem_mesh *mesh, const weft_fem_basis *basis,
                                               weft_array **out_cell_nodes, int32_t *out_count);

// For a basis of vectors: the factor, 1 or -1, on the function of each node of each cell. Circulations then
// run toward the higher vertex. Fluxes, if they are mapped with the absolute value of the determinant, run
// out of the inner cell.
WEFT_CHECKED weft_status weft_fem_orient_nodes(const weft_fem_mesh *mesh, const weft_fem_basis *basis,
                                               weft_array **out_cell_signs);

// ---- Assembly

// Items that are sorted by a key. With the nodes of each element as keys, these are the elements of each
// node.
typedef struct weft_fem_groups {
    weft_array *offsets; // one more than there are groups: group k has items[offsets[k]..offsets[k + 1]]
    weft_array *items;   // ascending within a group, and -1 after the last
} weft_fem_groups;

// Fills the arrays of `groups` with the positions in `keys`. An item is left out if its key is that of no
// group, or if `items` has no more room. `ranks` may be NULL; it is as long as `keys`, and gets each item's
// place.
WEFT_CHECKED weft_status weft_fem_group(const weft_fem_groups *groups, weft_array *keys, weft_array *ranks);
// Sets dest[k] to the sum of values[i] over the items of group k, in their order, or adds that to it. The two
// have floats of one shape. `groups` was filled for as many keys as there are values. A tape differentiates
// it.
WEFT_CHECKED weft_status weft_fem_sum_groups(weft_array *dest, weft_array *values,
                                             const weft_fem_groups *groups, bool adds);
// The rows and columns, for weft_bsr_set_triplets, of the blocks [element][i][j] of element matrices. Both
// tables have a row of nodes for each element. The caller releases the results.
WEFT_CHECKED weft_status weft_fem_pair_nodes(weft_array *row_nodes, weft_array *column_nodes,
                                             weft_array **out_rows, weft_array **out_columns);

#endif
