"""Finite elements against manufactured solutions, theorems of calculus and finite differences."""

import itertools

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

import weft as wp
from weft import fem

# The rotations of each cell's vertices that leave it the same cell.
TURNS = {
    "tri": [(0, 1, 2), (1, 2, 0), (2, 1, 0)],
    "quad": [(0, 1, 2, 3), (1, 2, 3, 0), (3, 2, 1, 0)],
    "tet": list(itertools.permutations(range(4))),
    "hex": [range(8), (1, 2, 3, 0, 5, 6, 7, 4), (0, 4, 5, 1, 3, 7, 6, 2), (4, 5, 6, 7, 0, 1, 2, 3)],
}
MESHES = {"tri": fem.Trimesh2D, "quad": fem.Quadmesh2D, "tet": fem.Tetmesh, "hex": fem.Hexmesh}


def unit_box(kind, n):
    """In float64. A mesh has its inner vertices moved, and each cell's vertices in some other order."""
    dimension = 3 if kind in ("tet", "hex", "grid3") else 2
    if kind.startswith("grid"):
        return (fem.Grid2D, fem.Grid3D)[dimension - 2]([n, n + 1, n][:dimension], scalar_type=wp.float64)
    x = np.array(list(itertools.product(np.linspace(0, 1, n + 1), repeat=dimension)))
    x += 0.03 * np.sin(np.pi * x).prod(axis=1, keepdims=True)
    cells = getattr(fem.utils, f"grid_to_{kind}{'e' * (kind == 'hex')}s")(*[n] * dimension)
    turns = np.array(TURNS[kind])[np.random.default_rng(0).integers(len(TURNS[kind]), size=len(cells))]
    positions = wp.array(x, dtype=wp.types.vector(dimension, wp.float64), requires_grad=True)
    return MESHES[kind](wp.array(np.take_along_axis(cells, turns, axis=1), dtype=int), positions)


def to_scipy(matrix):
    count = matrix.nnz_sync()
    parts = matrix.scalar_values.numpy()[:count], matrix.columns.numpy()[:count], matrix.offsets.numpy()
    return scipy.sparse.bsr_matrix(parts, shape=matrix.shape).tocsc()


@fem.integrand
def exact(s: fem.Sample, domain: fem.Domain):
    x, product = domain(s), wp.float64(1)
    for axis in range(len(x)):
        product *= wp.cos(x[axis] * wp.float64(wp.pi))
    return product


@fem.integrand
def helmholtz(s: fem.Sample, u: fem.Field, v: fem.Field):
    return wp.dot(fem.grad(u, s), fem.grad(v, s)) + u(s) * v(s)


@fem.integrand
def load_form(s: fem.Sample, domain: fem.Domain, v: fem.Field, factor: wp.float64):
    return factor * exact(s, domain) * v(s)


@fem.integrand
def squared_error(s: fem.Sample, domain: fem.Domain, u: fem.Field):
    return (u(s) - exact(s, domain)) ** 2.0


@fem.integrand
def penalty(s: fem.Sample, domain: fem.Domain, u: fem.Field, v: fem.Field):
    n, ju, jv = fem.normal(domain, s), fem.jump(u, s), fem.jump(v, s)
    fluxes = wp.dot(fem.grad_average(u, s), n) * jv + wp.dot(fem.grad_average(v, s), n) * ju
    return 10.0 * fem.measure_ratio(domain, s) * ju * jv - fluxes


def solution_error(geometry, degree, discontinuous, basis=None, rule=None):
    """Of u - laplacian(u) = f, with no flux through the boundary."""
    space = fem.make_polynomial_space(
        geometry, degree=degree, element_basis=basis, discontinuous=discontinuous
    )
    v, rule = fem.make_test(space), rule or fem.RegularQuadrature(fem.Cells(geometry), 2 * degree + 2)
    matrix = to_scipy(fem.integrate(helmholtz, quadrature=rule, fields={"u": fem.make_trial(space), "v": v}))
    if discontinuous:
        sides = fem.Sides(geometry)
        fields = {"u": fem.make_trial(space, domain=sides), "v": fem.make_test(space, domain=sides)}
        matrix += to_scipy(fem.integrate(penalty, fields=fields))
    values = {"factor": 1 + geometry.dimension * np.pi**2}
    load = fem.integrate(load_form, quadrature=rule, fields={"v": v}, values=values)
    u = space.make_field()
    u.dof_values = scipy.sparse.linalg.spsolve(matrix, load.numpy())
    return np.sqrt(fem.integrate(squared_error, quadrature=rule, fields={"u": u}))


@pytest.mark.parametrize(
    "kind, degree, discontinuous, n",
    [
        ("grid2", 3, False, 4),
        ("tri", 3, False, 4),
        ("quad", 2, False, 4),
        ("tet", 2, False, 4),
        ("hex", 1, False, 4),
        ("tri", 1, True, 8),
    ],
)
def test_the_error_falls_at_the_order_of_the_space(real_device, kind, degree, discontinuous, n):
    coarse, fine = (solution_error(unit_box(kind, m), degree, discontinuous) for m in (n, 2 * n))
    assert degree + 0.5 < np.log2(coarse / fine) < degree + 1.4


@pytest.mark.parametrize("kind", ["tet", "hex"])
def test_cells_agree_on_the_nodes_that_they_share(device, kind):
    geometry = unit_box(kind, 2)
    shared, own = (fem.make_polynomial_space(geometry, degree=4, discontinuous=d) for d in (False, True))
    nodes, points = shared.topology.element_node_indices().numpy(), own.node_positions().numpy()
    np.testing.assert_allclose(shared.node_positions().numpy()[nodes.ravel()], points, atol=1e-12)
    assert shared.node_count() == len(np.unique(nodes)) == len(np.unique(points.round(7) + 0.0, axis=0))


@fem.integrand
def side_facts(s: fem.Sample, domain: fem.Domain):
    x, cells, n = domain(s), fem.cells(domain), fem.normal(domain, s)
    gap = wp.length(cells(fem.to_inner_cell(domain, s)) - x) + wp.length(
        cells(fem.to_outer_cell(domain, s)) - x
    )
    return wp.vector(gap, wp.dot(x, n) * s.qp_weight * fem.measure(domain, s))


@pytest.mark.parametrize("kind", ["grid2", "grid3", "quad", "tet", "hex"])
def test_sides_lie_in_both_cells_and_face_outward(device, kind):
    geometry, found = unit_box(kind, 2), []
    for domain in (fem.Sides(geometry), fem.BoundarySides(geometry)):
        rule = fem.RegularQuadrature(domain, 2)
        found.append(wp.zeros(rule.total_point_count(), dtype=wp.vec2d))
        fem.interpolate(side_facts, dest=found[-1], at=rule)
    assert found[0].numpy()[:, 0].max() < 1e-12
    assert found[1].numpy()[:, 1].sum() == pytest.approx(geometry.dimension)


@fem.integrand
def elasticity(s: fem.Sample, domain: fem.Domain, u: fem.Field, v: fem.Field):
    return (1.0 + domain(s)[0]) * wp.ddot(fem.D(u, s), fem.D(v, s)) + fem.div(u, s) * v(s)[1]


def test_a_matrix_is_the_derivative_of_its_residual(device):
    space = fem.make_polynomial_space(unit_box("quad", 2), dtype=wp.vec2d)
    u, fields = space.make_field(), {"u": fem.make_trial(space), "v": fem.make_test(space)}
    u.dof_values = np.random.default_rng(1).random((space.node_count(), 2))
    residual = fem.integrate(elasticity, fields=fields | {"u": u}).numpy()
    matrix = fem.integrate(elasticity, fields=fields, assembly="generic")
    for _ in range(3):  # the last has the pattern of the one before
        np.testing.assert_allclose((matrix @ u.dof_values).numpy(), residual, atol=1e-12)
        matrix.values.zero_()
        fem.integrate(elasticity, fields=fields, output=matrix)
    fem.integrate(elasticity, fields=fields, output=matrix, add=True)
    np.testing.assert_allclose((matrix @ u.dof_values).numpy(), 2 * residual, atol=1e-12)


@fem.integrand
def slope(s: fem.Sample, u: fem.Field):
    return wp.length_sq(fem.grad(u, s))


@fem.integrand
def node_number(s: fem.Sample, v: fem.Field):
    return v(s) * wp.float64(fem.node_index(v, s))


@fem.integrand
def mass(s: fem.Sample, v: fem.Field):
    return v(s)


def test_partitions_add_up_to_the_whole(device):
    geometry = unit_box("grid2", 3)
    space = fem.make_polynomial_space(geometry)
    whole = fem.integrate(mass, fields={"v": fem.make_test(space)}, assembly="nodal").numpy()
    total, side_count = np.zeros_like(whole), 0
    for rank in range(3):
        cells = fem.LinearGeometryPartition(geometry, rank, 3)
        nodes = fem.make_space_partition(space.topology, cells)
        assert (nodes.interior_node_count(), nodes.owned_node_count()) == (5 * (rank != 1), 10)
        part = fem.integrate(node_number, fields={"v": fem.make_test(space, space_partition=nodes)})
        total[nodes.space_node_indices().numpy()] += part.numpy()
        side_count += cells.side_count()
    np.testing.assert_allclose(total, whole * np.arange(len(whole)))
    assert side_count == geometry.side_count()


@fem.integrand
def nearest(s: fem.Sample, domain: fem.Domain, points: wp.array[wp.vec2d]):
    return domain(fem.lookup(domain, points[s.qp_index]))


@pytest.mark.parametrize("kind", ["grid2", "tri", "quad"])
def test_a_lookup_gives_the_closest_point(device, kind):
    geometry, points = unit_box(kind, 4), np.random.default_rng(3).uniform(-1, 2, (100, 2))
    if kind != "grid2":
        geometry.build_bvh()
    found, values = wp.zeros(100, dtype=wp.vec2d), {"points": wp.array(points, dtype=wp.vec2d)}
    fem.interpolate(nearest, dest=found, at=fem.Cells(geometry), dim=100, values=values)
    np.testing.assert_allclose(found.numpy(), points.clip(0, 1), atol=1e-7)


@pytest.mark.parametrize(
    "cells, message",
    [
        ([[0, 1, 2], [0, 1, 5]], "cell 1 has the vertex 5, but the mesh has 5"),
        ([[0, 1, 2], [0, 1, 4]], "cell 1 of this Trimesh2D is degenerate"),
        ([[0, 1, 2], [0, 1, 3]], "cell 1 of this Trimesh2D overlaps a neighbour"),
        ([[0, 4, 3, 2], [0, 4, 2, 3]], "cell 1 of this Quadmesh2D is inverted at a corner"),
    ],
)
def test_a_bad_cell_is_named(device, cells, message):
    positions = wp.array([[0, 0], [1, 0], [0, 1], [1, 1], [2, 0]], dtype=wp.vec2)
    with pytest.raises(ValueError, match=message):
        (fem.Trimesh2D, fem.Quadmesh2D)[len(cells[0]) - 3](wp.array(cells, dtype=int), positions)


def test_positions_can_be_filled_in_later(device):
    geometry = fem.Trimesh2D(wp.array([[0, 1, 2]], dtype=int), wp.zeros(3, dtype=wp.vec2))
    with pytest.raises(ValueError, match="degenerate"):
        geometry.check_cells()


def test_what_does_not_fit_is_refused(device):
    geometry = unit_box("tri", 1)
    u = fem.make_polynomial_space(geometry).make_field()
    with pytest.raises(ValueError, match="'u' is of another geometry"):
        fem.integrate(slope, fem.Cells(unit_box("grid2", 1)), fields={"u": u})
    with pytest.raises(ValueError, match=r"pass its trace\(\)"):
        fem.integrate(slope, fem.Sides(geometry), fields={"u": u})
    with pytest.raises(TypeError, match=r"test_fem_forms.py:\d+:\d+: .* no 'lookup': call build_bvh"):
        fem.interpolate(nearest, at=fem.Cells(geometry), values={"points": None})
    u.dof_values = np.zeros(3)
    with pytest.raises(ValueError, match="expected 4 of float64 as dof_values"):
        fem.integrate(slope, fem.Cells(geometry), fields={"u": u})


def test_an_empty_mesh_has_empty_results(device):
    geometry = fem.Trimesh2D(wp.zeros((0, 3), dtype=int), wp.zeros(0, dtype=wp.vec2d))
    space = fem.make_polynomial_space(geometry)
    assert fem.integrate(slope, fem.Cells(geometry), fields={"u": space.make_field()}) == 0
    assert (
        fem.integrate(helmholtz, fields={"u": fem.make_trial(space), "v": fem.make_test(space)}).nnz_sync()
        == 0
    )
