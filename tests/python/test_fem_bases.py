"""The families of bases against manufactured solutions, on meshes whose vertices are numbered at random."""

from typing import Any

import numpy as np
import pytest
import scipy.interpolate
import scipy.sparse.linalg
from test_fem_forms import MESHES, solution_error, to_scipy, unit_box

import weft as wp
from weft import fem
from weft.fem.linalg import skew_part

Basis = fem.ElementBasis


def shuffled_box(kind, n):
    geometry = unit_box(kind, n)
    if kind.startswith("grid"):
        return geometry
    order = np.random.default_rng(n).permutation(geometry.vertex_count())
    cells = wp.array(np.argsort(order)[geometry.cell_vertices.numpy()], dtype=int)
    return MESHES[kind](cells, wp.array(geometry.positions.numpy()[order], dtype=geometry.positions.dtype))


@pytest.mark.parametrize(
    "basis, kind, degree, n",
    [
        (Basis.SERENDIPITY, "quad", 3, 8),
        (Basis.SERENDIPITY, "grid2", 2, 8),
        (Basis.BSPLINE, "grid2", 3, 8),
        (Basis.NONCONFORMING_POLYNOMIAL, "grid2", 1, 16),
    ],
)
def test_the_error_falls_at_the_order_of_a_scalar_family(real_device, basis, kind, degree, n):
    jumps = basis is Basis.NONCONFORMING_POLYNOMIAL
    coarse, fine = (solution_error(shuffled_box(kind, m), degree, jumps, basis) for m in (n, 2 * n))
    assert degree + 0.5 < np.log2(coarse / fine) < degree + 1.5


def test_quadratic_splines_have_their_order_with_a_rule_for_each_piece(real_device):
    points, weights = fem.Element.SQUARE.prototype.instantiate_quadrature(6, None)
    points = np.vstack([np.add(points, (i, j, 0)) / 2 for i in (0, 1) for j in (0, 1)])
    errors = []
    for geometry in (unit_box("grid2", 8), unit_box("grid2", 16)):
        count = geometry.cell_count()
        rule = fem.ExplicitQuadrature(
            fem.Cells(geometry),
            wp.array(np.tile(points, (count, 1, 1)), dtype=wp.vec3d),
            wp.array(np.tile(weights / 4, (count, 4)), dtype=wp.float64),
        )
        errors.append(solution_error(geometry, 2, False, Basis.BSPLINE, rule))
    assert np.log2(errors[0] / errors[1]) == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize("kind", ["grid3", "hex"])
def test_cells_agree_on_serendipity_nodes(device, kind):
    geometry = shuffled_box(kind, 2)
    shared, own = (fem.make_polynomial_basis_space(geometry, 3, Basis.SERENDIPITY, d) for d in (False, True))
    nodes, points = shared.topology.element_node_indices().numpy(), own.node_positions().numpy()
    np.testing.assert_allclose(shared.node_positions().numpy()[nodes.ravel()], points, atol=1e-12)
    assert shared.topology.node_count() == geometry.vertex_count() + 2 * geometry.edge_count()


@pytest.mark.parametrize("degree", [2, 3])
def test_splines_are_those_of_scipy(device, degree):
    geometry = fem.Grid2D((3, 2), bounds_hi=(3, 2))
    u = fem.make_polynomial_space(geometry, degree=degree, element_basis=Basis.BSPLINE).make_field()
    u.dof_values = np.random.default_rng(0).random(30)
    samples = fem.make_polynomial_space(geometry, degree=4).make_field()
    fem.interpolate(u, dest=samples)
    spline = scipy.interpolate.BSpline.basis_element(np.arange(degree + 2) - (degree + 1) / 2, False)
    offsets = samples.space.node_positions().numpy()[:, None] - u.space.node_positions().numpy()
    expected = np.nan_to_num(spline(offsets)).prod(axis=2) @ u.dof_values.numpy()
    np.testing.assert_allclose(samples.dof_values.numpy(), expected, atol=1e-5)


# ---- Vectors


@wp.func
def wave(x: Any):
    value = type(x)()
    for i in range(len(x)):
        value[i] = wp.sin(x[i] + 2.0 * x[(i + 1) % len(x)])
    return value


@wp.func
def wave_gradient(x: Any):
    gradient = wp.outer(type(x)(), x)
    for i in range(len(x)):
        slope = wp.cos(x[i] + 2.0 * x[(i + 1) % len(x)])
        gradient[i, i], gradient[i, (i + 1) % len(x)] = slope, 2.0 * slope
    return gradient


@wp.func
def wave_divergence(x: Any):
    return wp.trace(wave_gradient(x))


@fem.integrand
def maxwell(s: fem.Sample, u: fem.Field, v: fem.Field):
    return wp.dot(u(s), v(s)) + wp.dot(wp.vec3d(fem.curl(u, s)), wp.vec3d(fem.curl(v, s)))


@fem.integrand
def darcy(s: fem.Sample, u: fem.Field, v: fem.Field):
    return wp.dot(u(s), v(s)) + fem.div(u, s) * fem.div(v, s)


@fem.integrand
def wave_error(s: fem.Sample, domain: fem.Domain, u: fem.Field):
    return wp.length_sq(u(s) - wave(domain(s)))


def wave_errors(geometry, basis):
    """Of the solution of u + curl curl u = f or u - grad div u = f, and of the interpolant."""
    form = maxwell if basis is Basis.NEDELEC_FIRST_KIND else darcy
    space, cells = fem.make_polynomial_space(geometry, element_basis=basis), fem.Cells(geometry)
    exact = fem.ImplicitField(cells, wave, grad_func=wave_gradient, div_func=wave_divergence, degree=1)
    v, solved, interpolated = fem.make_test(space), space.make_field(), space.make_field()
    matrix = to_scipy(fem.integrate(form, fields={"u": fem.make_trial(space), "v": v}))
    load = fem.integrate(form, fields={"u": exact, "v": v})
    solved.dof_values = scipy.sparse.linalg.spsolve(matrix, load.numpy())
    fem.interpolate(exact, dest=interpolated)
    rule = fem.RegularQuadrature(cells, 2)
    return np.sqrt(
        [fem.integrate(wave_error, quadrature=rule, fields={"u": u}) for u in (solved, interpolated)]
    )


@pytest.mark.parametrize("basis", [Basis.NEDELEC_FIRST_KIND, Basis.RAVIART_THOMAS])
@pytest.mark.parametrize("kind", ["grid2", "tri", "quad", "tet", "hex"])
def test_the_error_falls_at_the_order_of_a_vector_family(real_device, basis, kind):
    coarse, fine = (
        wave_errors(shuffled_box(kind, n), basis) for n in ((3, 6) if kind in ("tet", "hex") else (8, 16))
    )
    np.testing.assert_allclose(np.log2(coarse / fine), 1, atol=0.15)


@fem.integrand
def gradient_error(s: fem.Sample, domain: fem.Domain, u: fem.Field):
    step = wp.vec3d(3e-6, 1e-6, 0.0)
    ahead = fem.make_free_sample(s.element_index, s.element_coords + step)
    behind = fem.make_free_sample(s.element_index, s.element_coords - step)
    gradient = fem.grad(u, s)
    error = wp.length(gradient @ (domain(ahead) - domain(behind)) - (u(ahead) - u(behind))) / wp.length(step)
    return error + wp.abs(fem.div(u, s) - wp.trace(gradient)) + wp.abs(fem.curl(u, s) - skew_part(gradient))


@pytest.mark.parametrize("basis", [Basis.NEDELEC_FIRST_KIND, Basis.RAVIART_THOMAS])
def test_gradients_of_vectors_follow_a_map_that_is_not_affine(device, basis):
    geometry = shuffled_box("quad", 2)
    u = fem.make_polynomial_space(geometry, element_basis=basis).make_field()
    u.dof_values = np.random.default_rng(0).random(12)
    assert fem.integrate(gradient_error, fem.Cells(geometry), fields={"u": u}) < 1e-7


@fem.integrand
def linear(s: fem.Sample, domain: fem.Domain):
    return wp.dot(domain(s), wp.vec3(1.0, 2.0, 3.0))


@fem.integrand
def linear_error(s: fem.Sample, domain: fem.Domain, u: fem.Field):
    return wp.abs(u(s) - linear(s, domain))


@fem.integrand
def flux_jump(s: fem.Sample, domain: fem.Domain, u: fem.Field):
    return wp.abs(wp.dot(fem.jump(u, s), fem.normal(domain, s)))


@pytest.mark.parametrize("basis, degree, count", [("S", 2, 44), ("B", 2, 96), ("dP", 1, 12), ("RT", 1, 16)])
def test_a_sparse_grid_has_the_families_in_float32(real_device, basis, degree, count):
    voxels = wp.array([[0, 0, 0], [1, 0, 0], [1, 1, 0]], dtype=wp.vec3i)
    geometry = fem.Nanogrid(wp.Volume.allocate_by_voxels(voxels, 0.5))
    u = fem.make_polynomial_space(geometry, degree=degree, element_basis=Basis(basis)).make_field()
    assert len(u.dof_values) == count
    if basis == "RT":
        u.dof_values = np.arange(count)
        assert fem.integrate(flux_jump, fem.Sides(geometry), fields={"u": u.trace()}) < 1e-5
    else:
        fem.interpolate(linear, dest=u)
        assert fem.integrate(linear_error, fem.Cells(geometry), fields={"u": u}) < 1e-5


def test_a_tape_reaches_the_vertices_through_a_piola_map(device):
    geometry, random = unit_box("quad", 2), np.random.default_rng(0)
    u = fem.make_polynomial_space(geometry, element_basis=Basis.RAVIART_THOMAS).make_field()
    u.dof_values, total = random.random(12), wp.zeros(1, dtype=wp.float64, requires_grad=True)
    with wp.Tape() as tape:
        fem.integrate(darcy, fem.Cells(geometry), fields={"u": u, "v": u}, output=total)
    tape.backward(total)
    start, step, ends = geometry.positions.numpy().copy(), random.standard_normal((9, 2)), []
    for scale in (1e-6, -1e-6):
        geometry.positions.assign(start + scale * step)
        ends.append(fem.integrate(darcy, fem.Cells(geometry), fields={"u": u, "v": u}))
    assert (geometry.positions.grad.numpy() * step).sum() == pytest.approx((ends[0] - ends[1]) / 2e-6)


def test_what_a_family_lacks_is_refused(device):
    mesh, grid = unit_box("quad", 1), unit_box("grid2", 1)
    with pytest.raises(NotImplementedError, match="B-splines need a grid"):
        fem.make_polynomial_space(mesh, degree=2, element_basis=Basis.BSPLINE)
    with pytest.raises(NotImplementedError, match="have the degree 1, but found 2"):
        fem.make_polynomial_space(grid, degree=2, element_basis=Basis.RAVIART_THOMAS)
    with pytest.raises(ValueError, match="degree from 2 to 3"):
        fem.make_polynomial_space(grid, degree=4, element_basis=Basis.SERENDIPITY)
    with pytest.raises(ValueError, match="needs a covariant or contravariant space"):
        fem.make_collocated_function_space(fem.make_polynomial_basis_space(grid, 1, Basis.RAVIART_THOMAS))
    with pytest.raises(ValueError, match="expected a basis of CovariantVector"):
        fem.make_covariant_function_space(fem.make_polynomial_basis_space(grid))


# ---- Shape functions on their own, and plots


def test_a_kernel_can_call_shape_functions(device):
    shape = fem.space.shape.TriangleRaviartThomasShapeFunctions(1, wp.float64)
    coords, dual = shape.make_node_coords_in_element(), shape.make_node_dual_weight()
    value, gradient = shape.make_element_inner_weight(), shape.make_element_inner_weight_gradient()
    weight = shape.make_node_quadrature_weight()

    @wp.kernel
    def tabulate(out: wp.array2d[wp.vec3d]):
        i, j = wp.tid()
        out[i, j] = wp.vec3d(
            wp.dot(value(coords(i), j), dual(i)), wp.trace(gradient(coords(i), j)), weight(j)
        )

    out = wp.zeros((3, 3), dtype=wp.vec3d)
    wp.launch(tabulate, out.shape, [out])
    np.testing.assert_allclose(out.numpy(), np.eye(3)[..., None] * (1, 0, 0) + (0, 2, 1 / 3), atol=1e-14)


@pytest.mark.parametrize(
    "kind, basis, degree",
    [
        ("grid2", "P", 3),
        ("grid2", "B", 2),
        ("tri", "P", 3),
        ("grid3", "P", 2),
        ("grid3", "S", 3),
        ("tet", "P", 4),
    ],
)
def test_the_pieces_for_plots_fill_the_geometry(device, kind, basis, degree):
    space = fem.make_polynomial_space(unit_box(kind, 1), degree=degree, element_basis=Basis(basis))
    x, is_flat = space.node_positions().numpy(), space.dimension == 2
    pieces = space.node_triangulation() if is_flat else space.node_tets()
    sizes = np.abs(np.linalg.det(x[pieces[:, 1:]] - x[pieces[:, :1]])) / (2 if is_flat else 6)
    assert sizes.min() > 1e-6 and sizes.sum() == pytest.approx(1)
    assert basis == "B" or len(np.unique(pieces)) == len(x)
    cells, types = space.vtk_cells()
    assert (cells.reshape(len(types), -1)[:, 0] == {5: 3, 9: 4, 10: 4, 12: 8}[types[0]]).all()
    assert hasattr(space, "node_hexes") == ((kind, basis) == ("grid3", "P"))
    assert hasattr(space, "node_grid") == (kind.startswith("grid") and basis != "S")
    for axis, grid in enumerate(getattr(space, "node_grid", tuple)()):
        assert (np.diff(grid, axis=axis) > 0).all() and np.array_equal(grid.ravel(), x[:, axis])
