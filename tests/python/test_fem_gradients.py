"""Gradients through integration, interpolation and a solve, against finite differences."""

import numpy as np
import pytest
from test_fem_forms import helmholtz, unit_box

import weft as wp
from weft import fem
from weft.optim.linear import cg


def with_gradient(values, dtype):
    return wp.array(values, dtype=dtype, requires_grad=True)


def check_gradients(loss, arrays, step=1e-6, tolerance=1e-5):
    """Along a random direction for each array."""
    with wp.Tape() as tape:
        total = loss()
    tape.backward(total)
    for array in arrays:
        start, derived, ends = array.numpy().copy(), array.grad.numpy().copy(), []
        direction = np.random.default_rng(2).standard_normal(start.shape)
        for scale in (step, -step, 0):
            array.assign(start + scale * direction)
            ends.append(float(loss().numpy()[0]))
        assert ends[0] != ends[1]
        assert (derived * direction).sum() == pytest.approx((ends[0] - ends[1]) / (2 * step), rel=tolerance)


def random_field(space, scale=1.0):
    field = space.make_field()
    values = np.random.default_rng(1).random(field.dof_values.numpy().shape)
    field.dof_values = with_gradient(scale * values, space.dof_dtype)
    return field


def moving_geometry(kind):
    """With the arrays that its shape depends on."""
    if kind == "deformed":
        shift = random_field(fem.make_polynomial_space(unit_box("grid2", 2), wp.vec2d, degree=2), 0.03)
        return shift.make_deformed_geometry(), [shift.dof_values]
    if kind == "sparse":
        voxels = wp.array([[0, 0, 0], [1, 0, 0], [1, 1, 0]], dtype=wp.vec3i)
        return fem.Nanogrid(wp.Volume.allocate_by_voxels(voxels, 0.5), scalar_type=wp.float64), []
    if kind.endswith("surface"):
        flat = unit_box(kind.split()[0], 2)
        x, y = flat.positions.numpy().T
        positions = with_gradient(np.stack([x, y, x * y + y * y], axis=1), wp.vec3d)
        mesh = fem.Trimesh3D if kind.startswith("tri") else fem.Quadmesh3D
        return mesh(flat.cell_vertices, positions), [positions]
    geometry = unit_box(kind, 2)
    return geometry, [] if kind.startswith("grid") else [geometry.positions]


@fem.integrand
def stiffness(s: fem.Sample, u: fem.Field, v: fem.Field, k: fem.Field):
    return (1.0 + k(s) * k(s)) * helmholtz(s, u, v)


@fem.integrand
def flux(s: fem.Sample, domain: fem.Domain, v: fem.Field, k: fem.Field):
    return wp.dot(fem.grad(k, s) + domain(s), fem.normal(domain, s)) * v(s)


@fem.integrand
def slope(s: fem.Sample, u: fem.Field):
    return wp.length_sq(fem.grad(u, s))


@fem.integrand
def energy(s: fem.Sample, domain: fem.Domain, u: fem.Field):
    return wp.sin(u(s) + domain(s)[0])


def total_of(form, domain, **arguments):
    total = wp.zeros(1, dtype=domain.geometry.scalar_type, requires_grad=True)
    return fem.integrate(form, domain, output=total, **arguments)


@pytest.mark.parametrize(
    "kind, degree",
    [
        ("grid2", 2),
        ("sparse", 1),
        ("tri", 3),
        ("quad", 2),
        ("tet", 2),
        ("hex", 1),
        ("tri surface", 2),
        ("quad surface", 1),
        ("deformed", 2),
    ],
)
def test_gradients_pass_through_assembly_a_solve_and_interpolation(real_device, kind, degree):
    geometry, shape = moving_geometry(kind)
    space, boundary = fem.make_polynomial_space(geometry, degree=degree), fem.BoundarySides(geometry)
    k, trial, v = random_field(space), fem.make_trial(space), fem.make_test(space)
    on_boundary = fem.make_test(space, domain=boundary)

    def loss():
        matrix = fem.integrate(stiffness, fields={"u": trial, "v": v, "k": k})
        load = fem.integrate(flux, fields={"v": on_boundary, "k": k.trace()})
        u, smooth = random_field(space, 0.0), random_field(space, 0.0)
        cg(matrix, load, u.dof_values, tol=1e-13, maxiter=2000)
        fem.interpolate(slope, dest=smooth, fields={"u": u})
        return total_of(energy, fem.Cells(geometry), fields={"u": smooth})

    check_gradients(loss, [k.dof_values, *shape])


@wp.func
def doubled(x: wp.float64):
    return wp.float64(2) * x


@wp.func_grad(doubled)
def doubled_adjoint(x: wp.float64, seed: wp.float64):
    wp.adjoint[x] += wp.float64(6) * seed


@fem.integrand
def weighted(s: fem.Sample, v: fem.Field, weight: wp.array[wp.float64]):
    return doubled(weight[0]) * v(s)


@pytest.mark.parametrize("assembly", [None, "generic", "nodal"])
def test_a_coefficient_keeps_its_hand_written_rule(device, assembly):
    v = fem.make_test(fem.make_polynomial_space(unit_box("tri", 1)))
    weight = with_gradient([1.0], wp.float64)
    with wp.Tape() as tape:
        load = fem.integrate(weighted, fields={"v": v}, values={"weight": weight}, assembly=assembly)
    tape.backward(grads={load: wp.ones_like(load)})
    assert (load.numpy().sum(), weight.grad.numpy()[0]) == pytest.approx((2, 6))


@fem.integrand
def mass(s: fem.Sample, u: fem.Field, v: fem.Field):
    return u(s) * v(s)


@fem.integrand
def scaled_slope(s: fem.Sample, u: fem.Field, k: fem.Field):
    return k(s) * fem.grad(u, s)[0]


@fem.integrand
def elsewhere(s: fem.Sample, domain: fem.Domain, k: fem.Field, v: fem.Field):
    return k(fem.lookup(domain, domain(s) * wp.float64(0.71) + wp.vec2d(0.11, 0.07) * k(s))) * v(s)


def test_gradients_pass_through_kept_patterns_conditions_and_look_ups(device):
    geometry = unit_box("quad", 2)
    space, boundary = fem.make_polynomial_space(geometry, degree=2), fem.BoundarySides(geometry)
    k, trial, v = random_field(space), fem.make_trial(space), fem.make_test(space)
    on_boundary = {"u": fem.make_trial(space, domain=boundary), "v": fem.make_test(space, domain=boundary)}
    matrix, slopes = (wp.sparse.bsr_zeros(25, 25, wp.float64) for _ in range(2))

    def loss():
        geometry.build_bvh()
        fem.integrate(stiffness, fields={"u": trial, "v": v, "k": k}, output=matrix)
        load, u = fem.integrate(elsewhere, fields={"k": k, "v": v}), random_field(space, 0.0)
        projector = fem.integrate(mass, fields=on_boundary, assembly="nodal")
        fixed = fem.integrate(mass, fields=on_boundary | {"u": k.trace()}, assembly="nodal")
        fem.project_linear_system(matrix, load, projector, fixed)
        cg(matrix, load, u.dof_values, tol=1e-13, maxiter=2000)
        fem.interpolate(scaled_slope, dest=slopes, dest_space=space, fields={"u": trial, "k": k})
        u.dof_values = slopes @ u.dof_values
        fem.interpolate(scaled_slope, dest=u, fields={"u": u, "k": k})
        return total_of(energy, fem.Cells(geometry), fields={"u": u})

    loss()
    check_gradients(loss, [k.dof_values, geometry.positions])


@fem.integrand
def height_upstream(s: fem.Sample, domain: fem.Domain, shift: fem.Field):
    return domain(fem.lookup(domain, domain(s) - shift(s), s))[1]


@pytest.mark.parametrize("kind", ["grid2", "tri", "quad"])
def test_a_look_up_has_a_gradient_at_the_corners_of_cells(device, kind):
    geometry = unit_box(kind, 7)
    if kind != "grid2":
        geometry.build_bvh()
    shift, height = (
        random_field(fem.make_polynomial_space(geometry, t), 0.0) for t in (wp.vec2d, wp.float64)
    )
    with wp.Tape() as tape:
        fem.interpolate(height_upstream, dest=height, fields={"shift": shift})
    tape.backward(grads={height.dof_values: wp.ones_like(height.dof_values)})
    is_inside = np.abs(shift.space.node_positions().numpy() - 0.5).max(axis=1) < 0.49
    np.testing.assert_allclose(shift.dof_values.grad.numpy()[is_inside] - [0, -1], 0, atol=1e-9)


@fem.integrand
def along(s: fem.Sample, domain: fem.Domain, u: fem.Field, v: fem.Field):
    return wp.dot(u(s) + domain(s), v(s)) * wp.length_sq(u(s))


@fem.integrand
def size(s: fem.Sample, u: fem.Field):
    return wp.length_sq(u(s))


@pytest.mark.parametrize("kind, basis", [("tri", "RT"), ("quad", "N1")])
def test_gradients_pass_through_piola_maps(device, kind, basis):
    geometry = unit_box(kind, 2)
    space = fem.make_polynomial_space(geometry, element_basis=fem.ElementBasis(basis))
    u, v, result = random_field(space), fem.make_test(space), space.make_field()

    def loss():
        result.dof_values = fem.integrate(along, fields={"u": u, "v": v})
        return total_of(size, fem.Cells(geometry), fields={"u": result})

    check_gradients(loss, [u.dof_values, geometry.positions])
