"""Constrained bases against the raw ones that they reduce."""

import itertools

import numpy as np
import pytest
import scipy.sparse.linalg
from test_fem_bases import shuffled_box
from test_fem_forms import helmholtz, slope, to_scipy, unit_box

import weft as wp
from weft import fem
from weft.sparse import bsr_from_dense


def matrix_of(form, basis, domain):
    space = fem.make_collocated_function_space(basis)
    fields = {"u": fem.make_trial(space, domain=domain), "v": fem.make_test(space, domain=domain)}
    return to_scipy(fem.integrate(form, fields=fields))


@wp.func
def ripple(x: wp.vec2d):
    return wp.sin(wp.float64(wp.tau) * (x[0] + x[1]))


@fem.integrand
def ripple_load(s: fem.Sample, domain: fem.Domain, v: fem.Field):
    return wp.float64(1.0 + 2.0 * wp.tau**2.0) * ripple(domain(s)) * v(s)


@fem.integrand
def ripple_error(s: fem.Sample, domain: fem.Domain, u: fem.Field):
    return (u(s) - ripple(domain(s))) ** 2.0


def test_a_periodic_solution_has_the_order_of_its_basis(real_device):
    errors = []
    for geometry in (shuffled_box("tri", 8), shuffled_box("tri", 16)):
        raw, cells = fem.make_polynomial_basis_space(geometry, 2), fem.Cells(geometry)
        basis = fem.make_constrained_basis_space(raw, fem.periodic_prolongation(raw, np.eye(2)))
        u = fem.make_collocated_function_space(basis).make_field()
        rule = fem.RegularQuadrature(cells, 6)
        load = fem.integrate(ripple_load, quadrature=rule, fields={"v": fem.make_test(u.space)})
        u.dof_values = scipy.sparse.linalg.spsolve(matrix_of(helmholtz, basis, cells), load.numpy())
        errors.append(np.sqrt(fem.integrate(ripple_error, quadrature=rule, fields={"u": u})))
    assert basis.topology.node_count() == 32**2
    assert np.log2(errors[0] / errors[1]) == pytest.approx(3, abs=0.4)


@fem.integrand
def across(s: fem.Sample, u: fem.Field, v: fem.Field):
    return fem.grad(u, s)[0] * fem.outer(v, s)


@fem.integrand
def first_coordinate(s: fem.Sample, domain: fem.Domain):
    return domain(s)[0]


@fem.integrand
def dof_error(s: fem.Sample, u: fem.Field, dofs: wp.array[wp.float64]):
    total = wp.float64(0)
    for k in range(fem.node_count(u, s)):
        total += wp.abs(u(fem.at_node(u, s, k)) - dofs[fem.node_index(u, s, k)])
    return total


@fem.integrand
def own_value_error(s: fem.Sample, v: fem.Field):
    return v(fem.at_node(v, s)) - 1.0


def test_any_prolongation_reduces_the_raw_forms(device):
    geometry, random = unit_box("grid2", 2), np.random.default_rng(0)
    raw, anchors = fem.make_polynomial_basis_space(geometry), [9, 0, 4, 7, 2]
    dense = random.random((12, 5)) * (random.random((12, 5)) < 0.3)
    dense[anchors], dense[1], dense[11] = np.eye(5), np.eye(5)[0], 0
    basis = fem.make_constrained_basis_space(raw, bsr_from_dense(dense), anchors)
    for form, domain in ((helmholtz, fem.Cells(geometry)), (across, fem.Sides(geometry))):
        expected = dense.T @ matrix_of(form, raw, domain) @ dense
        np.testing.assert_allclose(matrix_of(form, basis, domain).toarray(), expected, atol=1e-13)

    u = fem.make_collocated_function_space(basis).make_field()
    fem.interpolate(first_coordinate, dest=u)
    np.testing.assert_allclose(u.dof_values.numpy(), raw.node_positions().numpy()[anchors, 0])
    assert (
        fem.integrate(dof_error, fem.Sides(geometry), fields={"u": u.trace()}, values={"dofs": u.dof_values})
        < 1e-13
    )
    assert not fem.integrate(own_value_error, fields={"v": fem.make_test(u.space)}).numpy().any()
    raw_values = basis.prolongation_matrix() @ u.dof_values
    np.testing.assert_array_equal(basis.gather_independent_values(raw_values).numpy(), u.dof_values.numpy())
    u.dof_values.requires_grad = True
    with wp.Tape() as tape:
        total = wp.zeros(1, dtype=wp.float64, requires_grad=True)
        fem.integrate(slope, fem.Cells(geometry), fields={"u": u}, output=total)
    tape.backward(total)
    assert u.dof_values.grad.numpy() @ u.dof_values.numpy() == pytest.approx(2 * total.numpy()[0])

    merge = np.eye(4)[[0, 1, 2, 3, 3]]
    layered = fem.make_constrained_basis_space(basis, bsr_from_dense(merge))
    assert layered.raw_basis is raw and layered.independent_raw_nodes.numpy().tolist() == anchors[:4]
    found = to_scipy(layered.prolongation_matrix(wp.vec2d)).toarray()
    np.testing.assert_allclose(found, np.kron(dense @ merge, np.eye(2)))


def three_levels():
    """A coarse cell, eight cells of half its size beside it, and one of those cut into eight again."""
    corners = np.array(list(itertools.product((0, 1), repeat=3)))
    points = np.vstack([[0, 0, 0], 2 * corners[1:] + (4, 0, 0), corners + np.array([4, 0, 0])])
    levels = wp.array([2] + [1] * 7 + [0] * 8, dtype=wp.uint8)
    return fem.AdaptiveNanogrid.from_environment_voxels(
        points=wp.array(points, dtype=wp.vec3i),
        cell_levels=levels,
        point_envs=wp.zeros(16, dtype=int),
        env_count=1,
        level_count=3,
    )


@fem.integrand
def squared_jump(s: fem.Sample, u: fem.Field):
    return fem.jump(u, s) ** 2.0


@fem.integrand
def node_error(s: fem.Sample, domain: fem.Domain, u: fem.Field, positions: wp.array[wp.vec3]):
    total = float(0)
    for k in range(fem.node_count(u, s)):
        total += wp.length(domain(fem.at_node(u, s, k)) - positions[fem.node_index(u, s, k)])
    return total


def test_without_hanging_nodes_a_field_is_continuous(real_device):
    geometry = three_levels()
    raw = fem.make_polynomial_basis_space(geometry, 2)
    basis, sides = fem.make_conforming_basis_space(raw), fem.Sides(geometry)
    u = fem.make_collocated_function_space(basis).make_field()
    u.dof_values = np.random.default_rng(0).random(basis.topology.node_count())
    assert fem.integrate(squared_jump, sides, fields={"u": u.trace()}) < 1e-10
    polynomial = (raw.node_positions().numpy() @ (0.1, 0.2, 0.3)) ** 2
    found = to_scipy(fem.hanging_node_prolongation(raw)) @ polynomial[basis.independent_raw_nodes.numpy()]
    np.testing.assert_allclose(found, polynomial, atol=1e-5)
    values = {"positions": basis.node_positions()}
    assert fem.integrate(node_error, fem.Cells(geometry), fields={"u": u}, values=values) < 1e-4


def test_bad_constraints_are_refused(device):
    geometry = unit_box("grid2", 1)
    raw = fem.make_polynomial_basis_space(geometry)
    for dense, options, message in [
        (np.eye(5), {}, "one row per base node"),
        (np.eye(6, 7), {}, "column 6 .* no nonzero entries"),
        (2 * np.eye(6), {}, "column 0 .* no anchor"),
        (np.eye(6), {"independent_raw_nodes": [0, 1, 2, 3, 4, 6]}, "raw node 6 cannot anchor column 5"),
        (np.eye(6), {"max_nodes_per_element": 3}, "depends on 4 independent nodes"),
    ]:
        with pytest.raises(ValueError, match=message):
            fem.make_constrained_basis_space(raw, bsr_from_dense(dense), **options)
    with pytest.raises(ValueError, match="cyclic"):
        fem.periodic_prolongation(raw, [(1, 0), (-1, 0)])
    conforming = fem.make_conforming_basis_space(raw)
    assert conforming.topology.node_count() == 6
    with pytest.raises(ValueError, match="use its raw_basis"):
        fem.NodalQuadrature(None, basis_space=conforming)


def test_an_empty_mesh_has_no_constraints(device):
    raw = fem.make_polynomial_basis_space(
        fem.Trimesh2D(wp.zeros((0, 3), dtype=int), wp.zeros(0, dtype=wp.vec2d))
    )
    basis = fem.make_constrained_basis_space(raw, fem.periodic_prolongation(raw, np.eye(2)))
    assert basis.topology.node_count() == 0
