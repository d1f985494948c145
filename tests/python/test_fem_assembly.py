"""Assembly gives what evaluating a form with each function of the basis gives, whatever the form does."""

import copy
import random

import numpy as np
import pytest
from test_fem_forms import to_scipy, unit_box

import weft as wp
from weft import fem
from weft.fem import _forms

PRELUDE = """
import weft as wp
from weft import fem

@wp.func
def misruled(x: wp.float64):
    return 3.0 * x

@wp.func_grad(misruled)
def misruled_adjoint(x: wp.float64, seed: wp.float64):
    wp.adjoint[x] += 7.0 * seed

@wp.func
def replayed(x: wp.float64):
    return 2.0 * x

@wp.func_replay(replayed)
def replayed_again(x: wp.float64):
    return x

@wp.func(inline=False)
def chosen(test: wp.float64, a: wp.float64, b: wp.float64):
    if test > 0.3:
        return a
    return b

@wp.func(inline=False)
def repeated(a: wp.float64, factor: wp.float64, bound: wp.float64):
    k = int(0)
    while k < 3 and wp.float64(k) < 5.0 * bound:
        a, k = a * factor + a, k + 1
    return a

@wp.func_native("return x * x;")
def native(x: wp.float64) -> wp.float64: ...

@wp.func
def listed(a: wp.float64, b: wp.float64, x: wp.float64):
    items = wp.zeros(300, dtype=wp.float64)
    items[int(4.0 * x)] = a
    items[1] += b
    return items[1] + items[int(4.0 * x) // 2]

@wp.func
def factored(x: wp.float64):
    U, values, V = wp.svd2(wp.mat22d(x, 0.0, 0.0, x))
    return (U @ wp.diag(values) @ wp.transpose(V))[0, 0]

@wp.func
def tiled(x: wp.float64):
    return wp.tile_sum(wp.tile_ones(4, dtype=wp.float64) * x)[0]
"""
FORM = """
@fem.integrand
def form(s: fem.Sample, domain: fem.Domain, u: fem.Field, v: fem.Field):
    x, y = domain(s)[0], domain(s)[1]
    return {}
"""
# U stands for an expression in the trial field, and C for one without it.
COEFFICIENTS = ["x", "y", "wp.sin(x)", "misruled(y)", "v(s, 1)[1]", "fem.div(v, s)", "wp.abs(v(s)[0] - 0.2)"]
TRIALS = ["u(s)[0]", "u(s, 2)[1]", "fem.div(u, s)", "fem.D(u, s)[0, 1]"]
AFFINE = [
    "(U + U)",
    "(C - U)",
    "(U * C)",
    "(-U / (1.5 + x))",
    "wp.where(x > 0.4, U, C)",
    "chosen(C, U, U)",
    "repeated(U, C, y)",
]
NOT_AFFINE = [
    "(U * U)",
    "(C / (2.0 + U * U))",
    "wp.abs(U)",
    "wp.max(U, C)",
    "wp.floor(U + 0.123)",
    "wp.float64(int(U * 2.7))",
    "wp.where(U > 0.123, U, C)",
    "chosen(U, U, C)",
    "repeated(U, U, y)",
    "repeated(C, x, U)",
    "misruled(U)",
    "(replayed(x) * U)",
]


def expand(text, rng, depth):
    def part(letter):
        if letter == "C":
            return rng.choice(COEFFICIENTS)
        return expand(rng.choice(AFFINE), rng, depth - 1) if depth else rng.choice(TRIALS)

    return "".join(part(letter) if letter in "UC" else letter for letter in text)


@pytest.fixture
def define(tmp_path):
    def define_form(expression):
        path = tmp_path / f"form{len(list(tmp_path.iterdir()))}.py"
        path.write_text(PRELUDE + FORM.format(expression))
        names = {"__name__": path.stem}
        exec(compile(path.read_text(), path, "exec"), names)
        return names["form"]

    return define_form


def one_cell():
    positions = wp.array([[0.1, 0], [1, 0.2], [0.3, 0.9]], dtype=wp.vec2d)
    mesh = fem.Trimesh2D(wp.array([[0, 1, 2]], dtype=int), positions)
    return fem.make_polynomial_space(mesh, dtype=wp.vec2d)


def dense(form, space, **options):
    fields = {"u": fem.make_trial(space), "v": fem.make_test(space)}
    return to_scipy(fem.integrate(form, fields=fields, **options)).toarray()


def by_brute_force(form, space):
    """Each entry is a number of its own, from two discrete fields."""
    fields, size = {"u": space.make_field(), "v": space.make_field()}, 2 * space.node_count()
    cells, entries = fem.Cells(space.geometry), np.zeros((size, size))
    for row, column in np.ndindex(size, size):
        fields["v"].dof_values, fields["u"].dof_values = np.eye(size)[[row, column]].reshape(2, -1, 2)
        entries[row, column] = fem.integrate(form, cells, fields=fields)
    return entries


@pytest.mark.parametrize("seed, outermost", list(enumerate(AFFINE + NOT_AFFINE)))
def test_a_random_form_is_assembled_as_it_is_evaluated(define, seed, outermost):
    rng = random.Random(seed)
    form, space = define(expand(outermost, rng, 2) + " * " + rng.choice(COEFFICIENTS[4:])), one_cell()
    refusals = len(_forms._not_affine)
    np.testing.assert_allclose(dense(form, space), by_brute_force(form, space), atol=1e-12)
    assert len(_forms._not_affine) - refusals == (outermost in NOT_AFFINE)


@pytest.mark.parametrize(
    "expression",
    [
        "native(U)",
        "native(x) * U",
        "listed(U, U, x)",
        "listed(x, y, x) * U",
        "factored(x) * U",
        "tiled(U)",
        "tiled(x) * U",
    ],
)
def test_other_kinds_of_function_are_assembled_as_they_are_evaluated(define, expression):
    form, space = define(expression.replace("U", "u(s)[0]") + " * v(s)[1]"), one_cell()
    np.testing.assert_allclose(dense(form, space), by_brute_force(form, space), atol=1e-12)


def test_only_what_a_form_evaluates_makes_it_nan(define):
    """The root is NaN at some points."""
    space, root = one_cell(), "wp.sqrt(x - 0.4)"
    form = define(f"wp.where(x > 0.4, {root} * u(s)[0], u(s)[1]) * v(s)[0]")
    np.testing.assert_allclose(dense(form, space), by_brute_force(form, space), equal_nan=False)
    assert np.isnan(dense(define(f"chosen(y, {root} * u(s)[0] * 0.0, {root} * u(s)[1] * 0.0)"), space)).all()


@fem.integrand
def own_component(s: fem.Sample, v: fem.Field):
    return (v(s)[0] + v(s)[1]) * wp.float64(10 * s.test_dof[0] + s.test_dof[1])


@fem.integrand
def counted(s: fem.Sample, v: fem.Field, count: wp.array[int]):
    wp.atomic_add(count, 0, 1)
    return v(s)[0]


@fem.integrand
def printed(s: fem.Sample, v: fem.Field):
    print("evaluated")
    return v(s)[0]


@fem.integrand(kernel_options={"enable_backward": False})
def shifted(s: fem.Sample, v: fem.Field):
    return v(s)[0] + 1.0


def test_a_form_sees_its_dof_and_keeps_its_effects(device, capfd):
    space, count, third = one_cell(), wp.zeros(1, dtype=int), 0.385 / 3
    fields = {"v": fem.make_test(space)}
    numbers = fem.integrate(own_component, fields=fields).numpy()
    np.testing.assert_allclose(numbers, third * np.array([[0, 1], [10, 11], [20, 21]]))
    np.testing.assert_allclose(fem.integrate(shifted, fields=fields).numpy(), [[4 * third, 3 * third]] * 3)
    fem.integrate(counted, fields=fields, values={"count": count})
    fem.integrate(printed, fields=fields)
    wp.synchronize()
    assert count.numpy()[0] == capfd.readouterr().out.count("evaluated") == 6


@fem.integrand
def mass(s: fem.Sample, u: fem.Field, v: fem.Field):
    return u(s) * v(s)


def mass_on(domain, space, **options):
    fields = {"u": fem.make_trial(space, domain=domain), "v": fem.make_test(space, domain=domain)}
    return fem.integrate(mass, fields=fields, **options)


def test_a_matrix_does_not_keep_a_pattern_that_is_stale(device):
    geometry = fem.Grid2D((3, 2), scalar_type=wp.float64)
    space, cells = fem.make_polynomial_space(geometry), fem.Cells(geometry)
    turned = fem.make_polynomial_space(fem.Grid2D((2, 3), scalar_type=wp.float64))
    halves = [fem.Subdomain(cells, element_indices=wp.array(i, dtype=int)) for i in ([0, 1, 2], [3, 4, 5])]
    cases = [(cells, space), (fem.Cells(turned.geometry), turned), *((half, space) for half in halves)]
    matrix, rng = mass_on(cells, space), random.Random(0)
    changes = [wp.sparse.bsr_set_identity, wp.sparse.bsr_set_zero, wp.sparse.bsr_compress, copy.deepcopy, id]
    for _ in range(60):
        case = rng.choice(cases[:1] * 3 + cases)
        mass_on(*case, output=matrix)
        np.testing.assert_allclose(to_scipy(matrix).toarray(), to_scipy(mass_on(*case)).toarray())
        rng.choice(changes)(matrix)

    mass_on(*cases[0], output=matrix, bsr_options={"construction": "mapped"})
    mass_on(*cases[1], output=matrix, bsr_options={"construction": "mapped", "capacity": "reuse"})
    np.testing.assert_allclose(to_scipy(matrix).toarray(), to_scipy(mass_on(*cases[1])).toarray())


def test_a_pattern_follows_nodes_that_are_numbered_again(device):
    geometry = unit_box("tri", 2)
    space, cells = fem.make_polynomial_space(geometry), fem.Cells(geometry)
    matrix = mass_on(cells, space, output=mass_on(cells, space))
    geometry.cell_vertices.assign(geometry.cell_vertices.numpy()[::-1].copy())
    space.topology.rebuild()
    mass_on(cells, space, output=matrix)
    np.testing.assert_allclose(to_scipy(matrix).toarray(), to_scipy(mass_on(cells, space)).toarray())


def test_a_padded_matrix_gets_the_room_that_it_needs(device):
    geometry = unit_box("tri", 2)
    space, cells = fem.make_polynomial_space(geometry), fem.Cells(geometry)
    expected, options = to_scipy(mass_on(cells, space)).toarray(), {"topology": "padded"}
    matrix = mass_on(cells, space, bsr_options=options)
    assert matrix.row_counts is not None
    np.testing.assert_allclose(wp.sparse.bsr_to_dense(matrix).numpy(), expected)
    mass_on(cells, space, output=matrix, bsr_options=options | {"capacity": "reuse"})
    mass_on(cells, space, output=matrix, bsr_options=options, add=True)
    np.testing.assert_allclose(wp.sparse.bsr_to_dense(matrix).numpy(), 2 * expected)
    tight = wp.sparse.bsr_zeros(9, 9, wp.float64, row_capacity=4)
    with pytest.raises(RuntimeError, match="too little room"):
        mass_on(cells, space, output=tight, bsr_options=options | {"capacity": "reuse"})


@fem.integrand
def slope(s: fem.Sample, u: fem.Field):
    return fem.grad(u, s)[0]


def test_a_field_that_the_form_does_not_take_is_dropped(device):
    space = fem.make_polynomial_space(fem.Grid2D((1, 1)))
    u, cells = space.make_field(), fem.Cells(space.geometry)
    u.dof_values = [0, 0, 3, 3]
    assert fem.integrate(slope, cells, fields={"u": u, "v": fem.make_test(space)}) == pytest.approx(3)
    with pytest.raises(ValueError, match="needs the field 'u'"):
        fem.integrate(slope, cells, fields={"w": u})


def test_a_field_is_interpolated_from_its_own_old_values(device):
    space = fem.make_polynomial_space(fem.Grid2D((4, 4)))
    u, expected = space.make_field(), space.make_field()
    u.dof_values = np.random.default_rng(0).random(space.node_count())
    for dest in (expected, u):
        fem.interpolate(slope, dest=dest, fields={"u": u})
    np.testing.assert_allclose(u.dof_values.numpy(), expected.dof_values.numpy())


@wp.func
def everywhere(squared_distance: float, point: int):
    return 1.0


@fem.integrand
def value(s: fem.Sample, u: fem.Field):
    return u(s)


@pytest.mark.parametrize("reduction, shared", [("first", 1), ("mean", 0.5)])
def test_the_first_cell_of_a_matrix_is_one_with_trial_nodes(device, reduction, shared):
    geometry, matrix = fem.Grid2D((2, 1)), wp.sparse.bsr_zeros(6, 1, float)
    particles = fem.PicQuadrature(fem.Cells(geometry), wp.array([[0.7, 0.5]], dtype=wp.vec2))
    u = fem.make_trial(fem.make_collocated_function_space(fem.PointBasisSpace(particles, everywhere)))
    space = fem.make_polynomial_space(geometry)
    fem.interpolate(value, dest=matrix, dest_space=space, fields={"u": u}, reduction=reduction)
    assert to_scipy(matrix).toarray().ravel().tolist() == [0, 0, shared, shared, 1, 1]
