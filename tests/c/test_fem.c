// Bases, the topology of a mesh and the structure of assembly, through the C API.
#include "harness.h"

#include <math.h>

// The dof of a node is its value, or for vectors the dot product with its direction.
static void check_family(weft_quadrature_cell cell, weft_fem_family family, int degree) {
    weft_fem_basis *basis;
    double values[125], total = 0;
    OK(weft_fem_basis_create(&(weft_fem_basis_desc){cell, family, degree}, &basis));
    for (int node = 0, size = basis->component_count; node < basis->node_count; node++) {
        weft_fem_basis_evaluate(basis, basis->nodes[node].coordinates, values);
        for (int k = 0; k < basis->node_count; k++) {
            double dof = size == 1 ? values[k] : 0;
            for (int i = 0; size > 1 && i < size; i++)
                dof += values[k * size + i] * basis->nodes[node].direction[i];
            CHECK(fabs(dof - (k == node)) < 1e-10);
        }
        CHECK(basis->nodes[node].weight > 0);
        total += basis->nodes[node].weight;
    }
    CHECK(fabs(total - 1) < 1e-12);
    weft_fem_basis_release(basis);
}

static void each_function_has_the_dof_of_its_node_alone(void) {
    for (weft_quadrature_cell cell = WEFT_QUADRATURE_SEGMENT; cell <= WEFT_QUADRATURE_TETRAHEDRON; cell++) {
        for (int degree = 1; degree <= 4; degree++) check_family(cell, WEFT_FEM_NONCONFORMING, degree);
        for (int degree = 2; degree <= 3 && cell <= WEFT_QUADRATURE_CUBE; degree++)
            check_family(cell, WEFT_FEM_SERENDIPITY, degree);
        for (int degree = 0; degree <= 4; degree++) check_family(cell, WEFT_FEM_LAGRANGE, degree);
        if (cell == WEFT_QUADRATURE_SEGMENT) continue;
        check_family(cell, WEFT_FEM_NEDELEC, 1);
        check_family(cell, WEFT_FEM_RAVIART_THOMAS, 1);
    }
}

static void splines_sum_to_one_in_each_piece(void) {
    weft_fem_basis *basis;
    OK(weft_fem_basis_create(&(weft_fem_basis_desc){WEFT_QUADRATURE_SEGMENT, WEFT_FEM_BSPLINE, 2}, &basis));
    for (int i = 0; i <= 4; i++) {
        double values[4];
        weft_fem_basis_evaluate(basis, (double[3]){i / 4.0}, values);
        CHECK(fabs(values[0] + values[1] + values[2] + values[3] - 1) < 1e-14 && values[i < 2 ? 3 : 0] == 0);
    }
    weft_fem_basis_release(basis);
}

static void two_triangles_share_an_edge(weft_device *device) {
    int32_t vertices[6] = {0, 1, 2, 2, 1, 3}, found[18], count;
    weft_fem_mesh mesh = {WEFT_QUADRATURE_TRIANGLE, .vertex_count = 3};
    OK(weft_array_create(&(weft_array_desc){weft_type_scalar(WEFT_INT32), device, 2, {2, 3}},
                         &mesh.cell_vertices));
    OK(weft_array_write(mesh.cell_vertices, vertices, sizeof vertices));
    weft_fem_sides sides;
    FAILS(weft_fem_find_sides(&mesh, &sides), WEFT_INVALID_ARGUMENT, "cell 1 has the vertex 3");
    mesh.vertex_count = 4;
    OK(weft_fem_find_sides(&mesh, &sides));
    OK(weft_array_read(sides.boundary, found, 4 * sizeof *found));
    CHECK(sides.crowded_side == -1 && memcmp(found, (int32_t[]){0, 1, 3, 4}, 4 * sizeof *found) == 0);

    weft_array *edges, *nodes, *rows, *columns;
    weft_fem_basis *basis;
    OK(weft_fem_number_entities(&mesh, 1, &edges, &count));
    CHECK(count == 5);
    OK(weft_fem_basis_create(&(weft_fem_basis_desc){mesh.cell, .degree = 2}, &basis));
    OK(weft_fem_number_nodes(&mesh, basis, &nodes, &count));
    OK(weft_array_read(nodes, found, 12 * sizeof *found));
    CHECK(count == 9 &&
          memcmp(found, (int32_t[]){0, 1, 2, 4, 6, 5, 2, 1, 3, 6, 7, 8}, 12 * sizeof *found) == 0);
    OK(weft_fem_pair_nodes(mesh.cell_vertices, mesh.cell_vertices, &rows, &columns));
    OK(weft_array_read(columns, found, sizeof found));
    CHECK(found[5] == 2 && found[17] == 3);

    weft_array *signs;
    FAILS(weft_fem_orient_nodes(&mesh, basis, &signs), WEFT_INVALID_ARGUMENT, "a basis of vectors");
    weft_fem_basis_release(basis);
    OK(weft_fem_basis_create(&(weft_fem_basis_desc){mesh.cell, WEFT_FEM_RAVIART_THOMAS, 1}, &basis));
    OK(weft_fem_orient_nodes(&mesh, basis, &signs));
    OK(weft_array_read(signs, found, 6 * sizeof *found));
    CHECK(memcmp(found, (int32_t[]){1, 1, 1, -1, 1, 1}, 6 * sizeof *found) == 0);
    weft_array_release(signs);

    float values[6] = {1, 2, 4, 8, 16, 32}, sums[4];
    weft_array *keys = make_array(device, "int32", 6, vertices),
               *given = make_array(device, "float32", 6, values),
               *dest = make_array(device, "float32", 4, values);
    weft_fem_groups groups = {make_array(device, "int32", 5, found), make_array(device, "int32", 6, found)};
    OK(weft_fem_group(&groups, keys, NULL));
    OK(weft_fem_sum_groups(dest, given, &groups, false));
    OK(weft_array_read(dest, sums, sizeof sums));
    CHECK(sums[0] == 1 && sums[1] == 18 && sums[2] == 12 && sums[3] == 32);

    weft_array *arrays[] = {
        mesh.cell_vertices, sides.sides, sides.boundary, edges, nodes, rows, columns, keys, given, dest,
        groups.offsets,     groups.items};
    for (int i = 0; i < 12; i++) weft_array_release(arrays[i]);
    weft_fem_basis_release(basis);
}

int main(void) {
    each_function_has_the_dof_of_its_node_alone();
    splines_sum_to_one_in_each_piece();
    on_each_device(two_triangles_share_an_edge);
    return 0;
}
