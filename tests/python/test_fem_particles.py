"""Particles and point bases, against sums in NumPy and finite differences."""

import numpy as np
import pytest

import weft as wp
from weft import fem

RES = 3
X = np.random.default_rng(0).uniform(0, 1, (40, 2))
MEASURES = np.random.default_rng(1).uniform(1, 2, 40)
CELLS = (X * RES).astype(int) @ (RES, 1)


def grid():
    return fem.Grid2D((RES, RES), scalar_type=wp.float64)


def hats(x):
    """The bilinear function of each node at each point."""
    nodes = np.indices((RES + 1, RES + 1)).reshape(2, -1).T
    return np.maximum(1 - abs(x * RES - nodes[:, None]), 0).prod(axis=2)


def particles(domain, x=X, **options):
    return fem.PicQuadrature(
        domain, wp.array(x, dtype=wp.vec2d), wp.array(MEASURES, dtype=wp.float64), **options
    )


@fem.integrand
def value(s: fem.Sample, u: fem.Field):
    return u(s)


@fem.integrand
def slope(s: fem.Sample, u: fem.Field):
    return fem.grad(u, s)


@fem.integrand
def place(s: fem.Sample, domain: fem.Domain):
    return domain(s)


@pytest.mark.parametrize("part", ["whole", "partition", "places", "subdomain", "moved"])
def test_particles_go_to_the_nodes_and_back(device, part):
    geometry, chosen = grid(), np.arange(RES**2) % 2 | (part == "whole")
    mask = wp.array(chosen, dtype=int)
    domain = fem.Cells(geometry if part == "whole" else fem.ExplicitGeometryPartition(geometry, mask, 8, 0))
    if part == "subdomain":
        domain = fem.Subdomain(fem.Cells(geometry), element_mask=mask)
    pic = particles(
        fem.Cells(geometry) if part == "moved" else domain,
        use_domain_element_indices=part in ("places", "subdomain"),
    )
    pic.domain, is_in = domain, chosen[CELLS]
    space = fem.make_polynomial_space(geometry)
    test = fem.make_test(space, space_partition=fem.make_space_partition(space.topology), domain=domain)
    masses = fem.integrate(value, quadrature=pic, fields={"u": test})
    np.testing.assert_allclose(masses.numpy(), hats(X) @ (MEASURES * is_in))
    back = wp.zeros(len(X), dtype=wp.vec2d)
    fem.interpolate(place, dest=back, at=pic)
    np.testing.assert_allclose(back.numpy(), X * is_in[:, None])
    pic.fill_element_mask(mask)
    np.testing.assert_array_equal(mask.numpy(), chosen * (np.bincount(CELLS, minlength=RES**2) > 0))


def test_a_particle_can_span_cells(device):
    cells = wp.array([(0, 4), (-1, 4)], dtype=int)
    coords = wp.full((2, 2), wp.vec3d(0.5, 0.5, 0), dtype=wp.vec3d)
    shares, measures = (wp.array(a, dtype=wp.float64) for a in ([(0.25, 0.75), (9, 1)], [8, 100]))
    pic = fem.PicQuadrature(fem.Cells(grid()), (cells, coords, shares), measures)
    test = fem.make_test(fem.make_polynomial_space(pic.domain.geometry, degree=0))
    masses = fem.integrate(value, quadrature=pic, fields={"u": test})
    np.testing.assert_allclose(masses.numpy(), [2, 0, 0, 0, 106, 0, 0, 0, 0])
    assert (pic.total_point_count(), pic.evaluation_point_count(), pic.active_cell_count()) == (2, 4, 2)


def test_gradients_reach_positions_and_measures(device):
    field, dofs = fem.make_polynomial_space(grid()).make_field(), np.sin(np.arange(16.0))
    field.dof_values = dofs
    x = wp.array(X, dtype=wp.vec2d, requires_grad=True)
    measures = wp.array(MEASURES, dtype=wp.float64, requires_grad=True)
    total = wp.zeros(1, dtype=wp.float64, requires_grad=True)
    with wp.Tape() as tape:
        pic = fem.PicQuadrature(fem.Cells(field.geometry), x, measures)
        fem.integrate(value, quadrature=pic, fields={"u": field}, output=total)
    tape.backward(total)
    differences = [dofs @ (hats(X + step) - hats(X - step)) * MEASURES / 2e-6 for step in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(x.grad.numpy().T, differences, atol=1e-7)
    np.testing.assert_allclose(measures.grad.numpy(), dofs @ hats(X))


@wp.func
def bell(squared: wp.float64, point: int, width: wp.float64):
    return wp.exp(-squared / width) * wp.float64(point + 1)


@wp.func
def bell_slope(squared: wp.float64, point: int, width: wp.float64):
    return -bell(squared, point, width) / width


@pytest.mark.parametrize("distance_space, scale", [("world", 1), ("reference", RES**2)])
def test_a_point_basis_sums_its_functions_within_a_cell(device, distance_space, scale):
    pic = particles(fem.Cells(grid()))
    basis = fem.PointBasisSpace(pic, bell, bell_slope, {"width": 0.5}, distance_space)
    field = fem.make_collocated_function_space(basis).make_field()
    field.dof_values = MEASURES
    offsets = X[:, None] - X
    terms = (
        np.exp(-2 * scale * (offsets**2).sum(axis=2))
        * (CELLS[:, None] == CELLS)
        * MEASURES
        * np.arange(1, 41)
    )
    values, slopes = wp.zeros(40, dtype=wp.float64), wp.zeros(40, dtype=wp.vec2d)
    fem.interpolate(value, dest=values, at=pic, fields={"u": field})
    fem.interpolate(slope, dest=slopes, at=pic, fields={"u": field})
    np.testing.assert_allclose(values.numpy(), terms.sum(axis=1))
    np.testing.assert_allclose(
        slopes.numpy(), -4 * scale * (terms[..., None] * offsets).sum(axis=1), atol=1e-10
    )


@pytest.mark.parametrize("assembly", [None, "nodal"])
def test_a_capped_point_basis_keeps_the_first_particles_of_each_cell(device, assembly):
    pic = particles(fem.Cells(grid()))
    basis = fem.PointBasisSpace(pic, max_nodes_per_element=3, use_evaluation_point_index=True)
    test = fem.make_test(fem.make_collocated_function_space(basis))
    masses = fem.integrate(value, quadrature=None if assembly else pic, fields={"u": test}, assembly=assembly)
    order = np.argsort(CELLS, kind="stable")
    is_kept = np.arange(40) - np.searchsorted(CELLS[order], CELLS[order]) < 3
    np.testing.assert_allclose(masses.numpy(), MEASURES[order] * is_kept)


def test_particles_are_checked(device):
    domain = fem.Cells(grid())
    assert fem.PicQuadrature(domain, wp.zeros(0, dtype=wp.vec2d)).max_points_per_element() == 0
    with pytest.raises(TypeError, match="precision"):
        fem.PicQuadrature(domain, wp.zeros(1, dtype=wp.vec2))
    with pytest.raises(ValueError, match="one entry per particle"):
        particles(domain, X[:5])
    with pytest.raises(ValueError, match="environment indices"):
        particles(fem.Cells(fem.Grid2D((2, 2), scalar_type=wp.float64, env_count=2)))
    if device.is_cpu:
        with pytest.raises(ValueError, match="has 9"):
            fem.PicQuadrature(domain, (wp.array([9], dtype=int), wp.zeros(1, dtype=wp.vec3d)))
