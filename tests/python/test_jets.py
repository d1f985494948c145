"""Jets: their spaces, their parts, their errors, and the derivatives that are taken through them."""

import copy
import pickle
from typing import Any

import numpy as np
import pytest
from derivatives import check, real
from support import random

import weft as wp

ONE = wp.JetSpace(wp.vec3d)
TWO = wp.JetSpace2(wp.vec3d)
POINT = np.array([0.4, -0.7, 1.3])


def parts(jets):
    """The fields of an array of jets."""
    found = jets.numpy()
    return [found[name] for name in found.dtype.names]


# ---- Spaces


def test_a_space_describes_itself():
    space = wp.JetSpace((wp.vec2d, wp.float64, wp.mat22d))
    assert (space.width, space.slot_components, space.dtype) == (7, 7, wp.float64)
    assert space.slots == (wp.vec2d, wp.float64, wp.mat22d)
    assert space.native_quat is wp.quatd
    assert space.jet_type(wp.mat22d) is space.mat22 is wp.JetSpace(7, wp.float64).mat22
    assert space.grad_type(wp.mat22d) is space.grad_type_mat22 is wp.types.matrix((4, 7), wp.float64)
    assert TWO.hess_type_scalar is wp.mat33d
    assert not hasattr(ONE, "hess_type_scalar")


def test_equal_spaces_are_one():
    narrow = wp.JetSpace([float, float], width=1)
    assert narrow is wp.JetSpace(np.int64(2), width=1) is not wp.JetSpace(2)
    for thing in (narrow, TWO, TWO.seed):
        assert pickle.loads(pickle.dumps(thing)) is copy.deepcopy(thing) is thing


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: wp.JetSpace(0), ValueError, "1 to 1024 slots"),
        (lambda: wp.JetSpace(()), ValueError, "1 to 1024 slots"),
        (lambda: wp.JetSpace(10**9), ValueError, "1 to 1024 slots"),
        (lambda: wp.JetSpace((float,) * 2000), ValueError, "1 to 1024 slots"),
        (lambda: wp.JetSpace(2, width=0), ValueError, "positive width"),
        (lambda: wp.JetSpace(2, width=2000), ValueError, "1 to 1024 directions"),
        (lambda: wp.JetSpace2(1024), ValueError, "more than 1048576 components"),
        (lambda: wp.JetSpace(2.0), TypeError, "expected a Weft type"),
        (lambda: wp.JetSpace(2, int), TypeError, "float type as the dtype"),
        (lambda: wp.JetSpace(wp.vec3i), TypeError, "but found vec3i"),
        (lambda: wp.JetSpace((wp.vec3, wp.vec3d)), TypeError, "float64"),
        (lambda: wp.JetSpace2(wp.mat22), TypeError, "give its columns"),
        (lambda: wp.JetSpace(2, width=1).seed, AttributeError, "use `directional`"),
    ],
)
def test_a_bad_space_is_refused(make, error, text):
    with pytest.raises(error, match=text):
        make()


def test_jets_work_in_python():
    x, y = wp.JetSpace2(2).seed(3.0, 5.0)
    product = wp.mul(wp.mul(x, x), y)
    assert (product.value, list(product.grad)) == (45, [30, 9])
    assert np.array(product.hess).reshape(2, 2).tolist() == [[10, 6], [6, 0]]
    assert list(wp.JetSpace(3).variable(1.0, -1).grad) == [0, 0, 1]


MIXED = wp.JetSpace((wp.vec2, float), width=2)


@wp.kernel
def make_jets(direction: int, scalars: wp.array[MIXED.scalar], vectors: wp.array[MIXED.vec2]):
    v, s = MIXED.directional(wp.vec2(1.0, 2.0), 3.0, wp.vec2(4.0, 5.0), 6.0, wp.vec2(7.0, 8.0), 9.0)
    scalars[0] = s
    scalars[1] = MIXED.variable(2.0, direction)
    scalars[2] = MIXED.with_grad(grad=wp.vec2(5.0, 6.0), x=4.0)
    scalars[3] = MIXED.scalar(4.0, wp.vec2(5.0, 6.0))
    scalars[4] = MIXED.cross2(v, wp.vec2(1.0, 10.0))
    scalars[5] = 7
    vectors[0] = v
    vectors[1] = MIXED.perp(v)
    vectors[2] = MIXED.make_vec2(s, 1.0)
    vectors[3] = MIXED.constant_vec2(wp.value(v))
    vectors[4] = MIXED.make_mat22(v, wp.vec2(s, s))[1]


def test_the_functions_of_a_space(device):
    scalars, vectors = wp.zeros(6, dtype=MIXED.scalar), wp.zeros(5, dtype=MIXED.vec2)
    wp.launch(make_jets, 1, [1, scalars, vectors])
    values, grads = (part.tolist() for part in parts(scalars))
    assert values == [3, 2, 4, 4, 8, 7]
    assert grads == [[6, 9], [0, 1], [5, 6], [5, 6], [35, 62], [0, 0]]
    values, grads = parts(vectors)
    assert values.tolist() == [[1, 2], [-2, 1], [3, 1], [1, 2], [2, 3]]
    assert grads.reshape(5, 4).tolist() == [[4, 7, 5, 8], [-5, -8, 4, 7], [6, 9, 0, 0], [0] * 4, [5, 8, 6, 9]]


# ---- Parts

PAIR = wp.JetSpace2(2)


@wp.kernel
def move_parts(
    m: wp.array[PAIR.mat23], i: int, j: int, scalars: wp.array[PAIR.scalar], rows: wp.array[PAIR.vec3]
):
    local = m[0]
    row = local[i]
    scalars[0] = m[0][i, j]
    scalars[1] = local[i][j]
    scalars[2] = row[j]
    scalars[3] = m[0][i][::-1][2 - j]
    scalars[4] = m[0][-1].z
    row[j] = local[0, 0]
    row.x += row.y
    rows[0] = row
    local[i, j].grad[0] = 100.0
    local[0] = wp.vec3(1.0, 2.0, 3.0)
    m[1] = local
    m[2][:, j] = local[1, :2]


def test_parts_of_jets_are_read_and_written(device):
    i, j = 1, 2
    data = np.zeros(3, wp.zeros(0, dtype=PAIR.mat23).numpy().dtype)
    data.view(np.float32)[:] = np.arange(data.nbytes // 4)
    blocks = data["hess"].reshape(3, 6, 2, 2)
    data["hess"] = (blocks + blocks.swapaxes(2, 3)).reshape(3, 12, 2)
    m, scalars, rows = wp.array(data, dtype=PAIR.mat23), wp.zeros(5, PAIR.scalar), wp.zeros(1, PAIR.vec3)
    wp.launch(move_parts, 1, [m, i, j, scalars, rows])

    def by_component(jets, shape):
        """With the value, the gradient and the Hessian along the last axis."""
        return np.concatenate([jets[name].reshape(len(jets), *shape, -1) for name in jets.dtype.names], -1)

    expected = by_component(data, (2, 3))
    np.testing.assert_array_equal(by_component(scalars.numpy(), ()), [expected[0, i, j]] * 5)
    row = expected[0, i].copy()
    row[j] = expected[0, 0, 0]
    row[0] += row[1]
    np.testing.assert_array_equal(by_component(rows.numpy(), (3,)), [row])
    expected[1] = expected[0]
    expected[1, i, j, 1] = 100
    expected[1, 0] = 0
    expected[1, 0, :, 0] = [1, 2, 3]
    expected[2, :, j] = expected[1, 1, :2]
    np.testing.assert_array_equal(by_component(m.numpy(), (2, 3)), expected)


@wp.kernel
def sum_jets(weights: wp.array[real], total: wp.array[ONE.scalar], vectors: wp.array[ONE.vec3]):
    term = ONE.seed(wp.vec3d(1.0, 2.0, 3.0))[1] * weights[wp.tid()]
    total[0] += term
    wp.atomic_sub(total, 1, term)
    vectors[0][wp.tid() % 3] += term


def test_sums_of_jets_are_atomic(device):
    weights = np.arange(30000.0) if device.is_cpu else np.arange(90.0)
    total, vectors = wp.zeros(2, dtype=ONE.scalar), wp.zeros(1, dtype=ONE.vec3)
    wp.launch(sum_jets, len(weights), [wp.array(weights), total, vectors])
    values, grads = parts(total)
    np.testing.assert_array_equal(values, np.array([2, -2]) * weights.sum())
    np.testing.assert_array_equal(grads, np.outer([1, -1], [0, weights.sum(), 0]))
    np.testing.assert_array_equal(parts(vectors)[1][0], np.outer(weights.reshape(-1, 3).sum(0), [0, 1, 0]))


# ---- Functions of plain floats


@wp.func
def polynomial(coefficients: wp.array[real], x: real, calls: wp.array[int]):
    wp.atomic_add(calls, 0, 1)
    total = real(0.0)
    for k in range(len(coefficients)):
        total = total * x + coefficients[k]
    return total


@wp.func
def steep(x: Any):
    return x


@wp.func_grad(steep)
def steep_grad(x: Any, seed: Any):
    wp.adjoint[x] += seed * x * 4.0


@wp.func
def double_in_place(x: wp.ref[real]):
    x *= 2.0


@wp.kernel
def call_plain(coefficients: wp.array[real], calls: wp.array[int], out: wp.array[TWO.scalar]):
    p = TWO.seed(wp.vec3d(0.5, 2.0, 3.0))
    out[0] = polynomial(coefficients, p.x, calls)
    out[1] = steep(p.y)
    double_in_place(p[2])
    out[2] = p.z


def test_functions_of_plain_floats_take_jets(device):
    coefficients, calls, out = random(6, dtype=np.float64), wp.zeros(1, dtype=int), wp.zeros(3, TWO.scalar)
    wp.launch(call_plain, 1, [wp.array(coefficients), calls, out])
    p = np.poly1d(coefficients)
    values, grads, hessians = parts(out)
    np.testing.assert_allclose(values, [p(0.5), 2, 6])
    np.testing.assert_allclose(grads, np.diag([p.deriv()(0.5), 8, 2]))
    np.testing.assert_allclose(
        hessians, [np.diag([p.deriv(2)(0.5), 0, 0]), np.diag([0, 4, 0]), np.zeros((3, 3))]
    )
    assert calls.numpy()[0] == 1


# ---- Derivatives through jets


@wp.func
def energy(p: Any):
    return wp.sin(p.x * p.y) * wp.length(p)


def energy_derivatives(p):
    """The gradient and the Hessian of `energy`."""
    size, angle = np.linalg.norm(p), p[0] * p[1]
    unit, turn, swap = p / size, np.array([p[1], p[0], 0]), np.array([[0, 1, 0], [1, 0, 0], [0, 0, 0]])
    hessian = np.sin(angle) * ((np.eye(3) - np.outer(unit, unit)) / size - size * np.outer(turn, turn))
    hessian += np.cos(angle) * (size * swap + np.outer(turn, unit) + np.outer(unit, turn))
    return np.cos(angle) * size * turn + np.sin(angle) * unit, hessian


@wp.kernel
def squared_gradient(x: wp.array[real], loss: wp.array[real]):
    loss[0] = wp.length_sq(energy(ONE.seed(wp.vec3d(x[0], x[1], x[2]))).grad)


@wp.kernel
def laplacian(x: wp.array[real], loss: wp.array[real]):
    loss[0] = wp.trace(energy(TWO.seed(wp.vec3d(x[0], x[1], x[2]))).hess)


def launcher(kernel):
    return lambda x, loss: wp.launch(kernel, 1, [x, loss])


def test_the_tape_differentiates_through_jets(device):
    check(launcher(squared_gradient), lambda p: np.sum(energy_derivatives(p)[0] ** 2), POINT)
    check(launcher(laplacian), lambda p: np.trace(energy_derivatives(p)[1]), POINT, modes=("reverse", "jvp"))


LINE = wp.JetSpace2(1, real)


@wp.kernel
def curvature_of_cube(x: wp.array[real], loss: wp.array[real]):
    loss[0] = wp.exp(LINE.seed(x[0]) ** 3.0).hess[0, 0]


def test_derivatives_that_pass_through_zero_keep_their_own(device):
    def model(x):
        return (6 * x[0] + 9 * x[0] ** 4) * np.exp(x[0] ** 3)

    check(launcher(curvature_of_cube), model, [0.0], modes=("reverse", "jvp"))


SINGLE = wp.JetSpace(1)


@wp.kernel
def turning(points: wp.array[wp.vec2], directions: wp.array[wp.vec2], out: wp.array[float]):
    i = wp.tid()
    y = SINGLE.with_grad(points[i][0], wp.vector(directions[i][0], length=1))
    x = SINGLE.with_grad(points[i][1], wp.vector(directions[i][1], length=1))
    out[i] = wp.atan2(y, x).grad[0]


def test_an_angle_stays_along_a_radius_however_fast(device):
    tiny, huge = 2.0**-33, 2.0**100
    points = wp.array([[tiny, tiny], [0, 0], [np.inf, 1], [3, 4]], dtype=wp.vec2)
    directions, out = wp.array([[huge, huge], [1, 1], [0, 0], [2, 1]], dtype=wp.vec2), wp.ones(4)
    wp.launch(turning, 4, [points, directions, out])
    np.testing.assert_allclose(out.numpy(), [0, 0, 0, 0.2], rtol=1e-6)


ALONG = wp.JetSpace(wp.vec3d, width=1)


@wp.func
def slope(p: wp.vec3d, direction: wp.vec3d):
    return energy(ALONG.directional(p, direction)).grad[0]


@wp.func
def plain_gradient(p: wp.vec3d):
    return wp.grad(energy)(p)


@wp.kernel
def hessian_products(p: wp.vec3d, direction: wp.vec3d, out: wp.array[wp.vec3d]):
    out[0] = wp.grad(slope)(p, direction)[0]
    out[1] = plain_gradient(ALONG.directional(p, direction)).grad[:, 0]


def test_jets_and_wp_grad_nest_either_way(device):
    direction, out = np.array([0.3, 1.0, -2.0]), wp.zeros(2, dtype=wp.vec3d)
    wp.launch(hessian_products, 1, [wp.vec3d(POINT), wp.vec3d(direction), out])
    np.testing.assert_allclose(out.numpy(), [energy_derivatives(POINT)[1] @ direction] * 2, rtol=1e-12)


# ---- The size of the code

WIDE = """
J = wp.JetSpace2({width})

@wp.func
def wave(a: J.scalar, b: J.scalar):
    return wp.sin(a * b) / (a + b)

@wp.kernel
def k(x: wp.array[float], out: wp.array[float]):
    e = wave(J.variable(x[0], 0), J.variable(x[1], 1))
    out[0] = e.hess[0, 1]
    out[1] = wp.ddot(e.hess[2:, 2:], e.hess[2:, 2:])
"""


def test_directions_that_nothing_moves_in_cost_nothing(load):
    narrow, wide = (load(WIDE.format(width=width)).k.listing().count("\n") for width in (3, 12))
    assert narrow == wide


# ---- Errors

FAULTY = """
J, K = wp.JetSpace(2), wp.JetSpace2(2)

@wp.func_native("return 2.0f * x;")
def native(x: float) -> float: ...

@wp.func
def store(a: wp.array[float], x: float):
    a[0] = x
    return x

@wp.func
def change(x: wp.ref[J.scalar]):
    x.value = 0.0

@wp.kernel
def k(a: wp.array[float], mesh: wp.uint64):
    x, y = J.seed(a[0], a[1])
    v = wp.vec3(x, y, y)
    {}
"""


@pytest.mark.parametrize(
    ("statement", "text"),
    [
        ("a[0] = x", "expected float32 for this assignment, but found jet"),
        ("a[0] = float(x < y)", "expected numbers on both sides of '<'"),
        ("x += K.constant(1.0)", "jets of one width and order"),
        ("x = native(x)", "jets cannot pass through this: .*native function"),
        ("x = wp.dot(x, v)", "'dot' cannot take"),
        ("q = wp.mesh_query_point(mesh, v, 1.0)", "MeshQueryPoint, which cannot hold jets"),
        ("wp.expect_near(x, y)", "gives nothing that could be a jet"),
        ("x = wp.grad(wp.sin)(x)", "wp.grad cannot take a function that returns a jet"),
        ("x = J.variable(1.0, 2)", "expected an index from -2 to 1"),
        ("x = J.seed(1.0)", r"expected 2 arguments \(v0,v1\) for 'seed'"),
        ("x, y = J.seed(x, y)", "expected float32 for argument 1 of 'seed'"),
        ("x = J.constant(v)", "expected one number"),
        ("x = x[0]", "in front of '\\['"),
        ("x = v.w", "has no attribute 'w'"),
        ("change(v[0])", "a part of a jet has no address"),
    ],
)
def test_an_error_names_the_line(load, statement, text):
    with pytest.raises(Exception, match=rf"made0\.py:\d+:\d+: .*{text}") as raised:
        load(FAULTY.format(statement)).k.listing()
    assert statement in str(raised.value)


def test_a_function_of_plain_floats_cannot_store_jets(load):
    with pytest.raises(wp.WarpCodegenError, match=r"writes them to an array\s+a\[0\] = x"):
        load(FAULTY.format("x = store(a, x)")).k.listing()
