"""Each builtin against NumPy: in a kernel, from Python, and its gradient against finite differences."""

import itertools
import math
import statistics

import numpy as np
import pytest
from support import central_differences, random

import weft as wp


def erfcinv(x):
    return -statistics.NormalDist().inv_cdf(x / 2) / math.sqrt(2)


def rotation(q):
    x, y, z, w = q
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return (2 * w * w - 1) * np.eye(3) + 2 * w * cross + 2 * np.outer(q[:3], q[:3])


def product(p, q):
    x, y, z, w = p
    return np.array([[w, -z, y, x], [z, w, -x, y], [-y, x, w, z], [-x, -y, -z, w]]) @ q


def turn(axis, angle):
    return np.append(np.multiply(axis, np.sin(angle / 2)), np.cos(angle / 2))


def conjugate(q):
    return q * [-1, -1, -1, 1]


def axis_times_angle(q):
    q = q / np.linalg.norm(q) * np.sign(q[3])
    return q[:3] / np.linalg.norm(q[:3]) * 2 * np.arccos(q[3])


def slerp(p, q, t):
    q = q * np.sign(p @ q)
    angle = np.arccos(p @ q)
    return (np.sin((1 - t) * angle) * p + np.sin(t * angle) * q) / np.sin(angle)


def euler(angles, axes):
    i, j, k = (turn(np.eye(3)[axis], angle) for axis, angle in zip(axes, angles, strict=True))
    return product(k, product(j, i))


def between(u, v):
    axis = np.cross(u, v)
    return turn(axis / np.linalg.norm(axis), np.arctan2(np.linalg.norm(axis), u @ v))


def motion_cross(m):
    w, v = (np.cross(np.eye(3), part) for part in (m[:3], m[3:]))
    return np.block([[w, 0 * w], [v, w]])


def twist_matrix(t):
    r = rotation(t[3:])
    return np.block([[r, 0 * r], [np.cross(np.eye(3), t[:3]) @ r, r]])


# The operands of an expression: their types, and the part of a row of numbers that makes each.
OPERANDS = {
    "x": ("{s}", 0, ()), "y": ("{s}", 1, ()), "z": ("{s}", 2, ()), "u": ("vec3{c}", 3, (3,)), "v": ("vec3{c}", 6, (3,)),
    "p": ("quat{c}", 9, (4,)), "q": ("quat{c}", 13, (4,)), "s": ("transform{c}", 3, (7,)), "t": ("transform{c}", 10, (7,)),
    "A": ("mat33{c}", 0, (3, 3)), "B": ("mat33{c}", 8, (3, 3)), "C": ("mat22{c}", 2, (2, 2)), "D": ("mat44{c}", 1, (4, 4)),
}  # fmt: skip

GROUPS = {
    "elementary": {
        **{
            f"wp.{name}(x)": f"np.{name}(x)"
            for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "exp", "cbrt", "degrees", "radians"]
        },
        **{f"wp.{name}(x + 1.5)": f"np.{name}(x + 1.5)" for name in ["sqrt", "log", "log2", "log10"]},
        "wp.asin(2.0 * x) + wp.acos(y)": "np.arcsin(np.clip(2 * x, -1, 1)) + np.arccos(y)",
        "wp.atan(x) + wp.atan2(y, z)": "np.arctan(x) + np.arctan2(y, z)",
        "wp.erf(x) - wp.erfc(y)": "math.erf(x) - math.erfc(y)",
        "wp.erfinv(x) + 2.0 * wp.erfcinv(y + 1.0)": "erfcinv(1 - x) + 2 * erfcinv(y + 1)",
        "(x + 2.0) ** y + z**2.0": "(x + 2) ** y + z**2",
    },
    "piecewise": {
        **{
            f"wp.{name}(5.0 * x)": f"np.{name}(5 * x)"
            for name in ["floor", "ceil", "trunc", "rint", "abs", "sign", "round"]
        },
        "wp.frac(5.0 * x)": "np.modf(5 * x)[0]",
        "(5.0 * x) % y + (5.0 * x) // y": "np.fmod(5 * x, y) + np.floor(5 * x / y)",
        "wp.min(x, y) - 2.0 * wp.max(y, z)": "min(x, y) - 2 * max(y, z)",
        "wp.clamp(x, -0.5, y + 1.0)": "np.clip(x, -0.5, y + 1)",
        "wp.step(x) + 2.0 * wp.nonzero(y) + wp.copysign(z, x)": "(x < 0) + 2 + np.copysign(z, x)",
        "wp.smoothstep(-0.5, 0.5, x)": "(lambda t: t * t * (3 - 2 * t))(np.clip(x + 0.5, 0, 1))",
    },
    "vector": {
        "wp.dot(u, v) + wp.length(u) - wp.length_sq(v)": "u @ v + np.linalg.norm(u) - v @ v",
        "wp.cross(u, v) - u / x + 2.0 * -v": "np.cross(u, v) - u / x - 2 * v",
        "wp.normalize(u)": "u / np.linalg.norm(u)",
        "wp.cw_mul(u, v) + wp.cw_div(u, v)": "u * v + u / v",
        "wp.min(u, v) + wp.abs(u) * wp.max(v) + wp.sign(v) * wp.min(u)": "np.minimum(u, v) + abs(u) * max(v) + np.sign(v) * min(u)",
        "wp.lerp(u, v, x)": "u + x * (v - u)",
    },
    "matrix": {
        "A * u + v @ B": "A @ u + v @ B",
        "A * wp.transpose(B) - wp.outer(u, v)": "A @ B.T - np.outer(u, v)",
        "wp.skew(u) * v + wp.get_diag(A) + wp.diag(u) * u": "np.cross(u, v) + np.diag(A) + u * u",
        "wp.trace(A) + wp.ddot(A, B)": "np.trace(A) + np.sum(A * B)",
        "wp.matrix_from_cols(u, v, u) + wp.matrix_from_rows(v, v, u)": "np.array([u, v, u]).T + [v, v, u]",
        **{f"wp.determinant({m})": f"np.linalg.det({m})" for m in "CAD"},
        **{
            f"wp.inverse({m} + 4.0 * wp.identity(n={n}, dtype={m}.dtype))": f"np.linalg.inv({m} + 4 * np.eye({n}))"
            for m, n in zip("CAD", (2, 3, 4), strict=True)
        },
    },
    "norms": {
        "wp.div_approx(wp.inverse_approx(wp.diag(wp.abs(u)) + wp.outer(v, v) + wp.identity(3, u.dtype)), x + 2.0)": "np.linalg.inv(np.diag(abs(u) + 1) + np.outer(v, v)) / (x + 2)",
        "wp.norm_l1(u) + wp.norm_l2(v)": "sum(abs(u)) + np.linalg.norm(v)",
        "wp.norm_huber(u, 0.8)": "(lambda n: n * n / 2 if n <= 0.8 else 0.8 * (n - 0.4))(np.linalg.norm(u))",
        "wp.smooth_normalize(u) * wp.norm_pseudo_huber(v, 2.0)": "u / np.sqrt(1 + u @ u) * np.sqrt(4 + v @ v)",
        "u[wp.argmin(v)] - u[wp.argmax(v)]": "u[np.argmin(v)] - u[np.argmax(v)]",
    },
    "conversion": {
        "wp.quat_to_rpy(wp.quat_rpy(3.0 * x, y, 3.0 * z))": "np.array([3 * x, y, 3 * z])",
        "wp.quat_twist(u, q)": "(lambda r: r / np.linalg.norm(r))(np.append(u * (u @ q[:3]), q[3]))",
        "wp.quat_to_matrix(wp.quat_from_matrix(wp.quat_to_matrix(wp.normalize(q))))": "rotation(q / np.linalg.norm(q))",
        "wp.quat_to_axis_angle(wp.normalize(q))[0] * wp.quat_to_axis_angle(wp.normalize(q))[1]": "axis_times_angle(q)",
        "wp.quat_slerp(wp.normalize(p), wp.normalize(q), x)": "slerp(p / np.linalg.norm(p), q / np.linalg.norm(q), x)",
        "wp.transform_compose(u, q, v)": "np.vstack([np.column_stack([rotation(q) * v, u]), [0, 0, 0, 1]])",
        "wp.transform_decompose(wp.transform_compose(u, wp.normalize(q), v))[2]": "abs(v)",
        "wp.transform_from_matrix(wp.transform_to_matrix(t)).p": "t[:3]",
    },
    "angles": {
        "wp.quat_from_euler(u, 2, 0, 1)": "euler(u[[2, 0, 1]], [2, 0, 1])",
        "wp.quat_to_euler(wp.quat_from_euler(u, 1, 0, 2), 1, 0, 2)": "u",
        "wp.quat_twist_angle_signed(u, q) - 3.0 * wp.quat_twist_angle(v, p)": "2 * np.angle(q[3] + 1j * (u @ q[:3])) - 6 * abs(np.angle(p[3] + 1j * (v @ p[:3])))",
        "wp.quat_between_vectors(u, v)": "between(u, v)",
    },
    "spatial": {
        "wp.velocity_at_point(s[:6], v)": "s[3:6] + np.cross(s[:3], v)",
        "wp.transform_twist(t, s[:6])": "twist_matrix(t) @ s[:6]",
        "wp.transform_wrench(t, s[:6])": "np.roll(twist_matrix(t) @ np.roll(s[:6], 3), 3)",
        "wp.spatial_cross(s[:6], t[:6])": "motion_cross(s[:6]) @ t[:6]",
        "wp.spatial_cross_dual(s[:6], t[:6])": "-motion_cross(s[:6]).T @ t[:6]",
        "wp.spatial_adjoint(A, B) * t[:6]": "np.block([[A, 0 * A], [B, A]]) @ t[:6]",
        "(wp.spatial_top(s[:6]) - wp.spatial_bottom(t[:6])) * wp.spatial_dot(s[:6], t[:6])": "(s[:3] - t[3:6]) * (s[:6] @ t[:6])",
    },
    "rotation": {
        "p * q + wp.quat_inverse(p) * wp.quat_identity(x.dtype)": "product(p, q) + conjugate(p)",
        "wp.normalize(p) * wp.length(q) * wp.dot(p, q)": "p / np.linalg.norm(p) * np.linalg.norm(q) * (p @ q)",
        "wp.quat_rotate(q, u) + wp.quat_rotate_inv(p, v)": "rotation(q) @ u + rotation(p).T @ v",
        "wp.quat_to_matrix(q)": "rotation(q)",
        "wp.quat_from_axis_angle(u, x)": "turn(u, x)",
        "wp.quat_from_rotation_vector(u)": "turn(u / np.linalg.norm(u), np.linalg.norm(u))",
        "wp.quat_to_rotation_vector(q)": "axis_times_angle(q)",
        "wp.quat_rpy(x, y, z)": "product(turn([0, 0, 1], z), product(turn([0, 1, 0], y), turn([1, 0, 0], x)))",
    },
    "transform": {
        "wp.transform_point(t, u) - wp.transform_vector(s, v)": "t[:3] + rotation(t[3:]) @ u - rotation(s[3:]) @ v",
        "s * t": "np.append(s[:3] + rotation(s[3:]) @ t[:3], product(s[3:], t[3:]))",
        "wp.transform_inverse(t)": "np.append(-rotation(t[3:]).T @ t[:3], conjugate(t[3:]))",
        "wp.transform_point(D, u) + wp.transform_vector(D, v)": "D[:3] @ np.append(u + v, 1)",
    },
}


def operands_of(row):
    return {
        name: row[at : at + math.prod(shape)].reshape(shape)[()] for name, (_, at, shape) in OPERANDS.items()
    }


def reference(group, row):
    return np.concatenate(
        [np.ravel(eval(text, globals(), operands_of(row))) for text in GROUPS[group].values()]
    )


def kernel_text(group, scalar):
    lines = [
        "@wp.kernel",
        f"def k(rows: wp.array2d[wp.{scalar}], out: wp.array2d[wp.{scalar}]):",
        "i = wp.tid()",
    ]
    for name, (kind, at, shape) in OPERANDS.items():
        numbers = ", ".join(f"rows[i, {at + k}]" for k in range(math.prod(shape)))
        lines.append(f"{name} = wp.{kind.format(s=scalar, c='d' if scalar == 'float64' else 'f')}({numbers})")
    column = 0
    for number, (expression, model) in enumerate(GROUPS[group].items()):
        lines.append(f"r{number} = {expression}")
        for index in np.ndindex(np.shape(eval(model, globals(), operands_of(random(17))))):
            lines.append(f"out[i, {column}] = r{number}{list(index) or ''}")
            column += 1
    return "\n".join(lines[:2] + [f"    {line}" for line in lines[2:]]), column


@pytest.mark.parametrize("scalar", ["float32", "float64"])
@pytest.mark.parametrize("group", GROUPS)
def test_values_and_gradients(device, load, group, scalar):
    text, columns = kernel_text(group, scalar)
    values, weights = random(11, 17, low=-0.95, high=0.95, dtype=scalar), random(11, columns, dtype=scalar)
    rows = wp.array(values, requires_grad=True)
    out = wp.zeros((11, columns), dtype=rows.dtype, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(load(text).k, 11, [rows, out])
    tape.backward(grads={out: wp.array(weights)})

    tolerance = 2e-5 if scalar == "float32" else 1e-12
    for i, row in enumerate(values.astype(np.float64)):
        np.testing.assert_allclose(out.numpy()[i], reference(group, row), rtol=tolerance, atol=tolerance)
        expected = central_differences(lambda r, i=i: weights[i] @ reference(group, r), row)
        np.testing.assert_allclose(
            rows.grad.numpy()[i], expected, rtol=1e-6 + 10 * tolerance, atol=1e-6 + 10 * tolerance
        )


@pytest.mark.parametrize("group", GROUPS)
def test_values_from_python(group):
    row = random(17, low=-0.95, high=0.95, dtype=np.float64)
    names = {
        name: getattr(wp, OPERANDS[name][0].format(s="float64", c="d"))(value)
        for name, value in operands_of(row).items()
    }
    for expression, model in GROUPS[group].items():
        result = eval(expression.replace("x.dtype", "wp.float64"), {"wp": wp}, names)
        result = float(result) if isinstance(result, wp.float64) else np.array([*result])
        np.testing.assert_allclose(
            result, eval(model, globals(), operands_of(row)), rtol=1e-12, atol=1e-12, err_msg=expression
        )


def test_edge_values(device):
    @wp.kernel
    def edges(given: wp.array[float], out: wp.array[float]):
        zero, half, nan = given[0], given[1], given[2]
        out[0] = wp.round(5.0 * half) + 10.0 * wp.rint(5.0 * half) + 100.0 * wp.round(-half)
        out[1] = wp.sign(zero) + wp.step(zero)
        out[2] = wp.min(nan, half) + wp.max(half, nan)
        out[3] = wp.length(wp.normalize(wp.vec3(zero))) + wp.trace(wp.inverse(wp.mat22(half)))
        out[4] = wp.normalize(wp.quat(zero, zero, zero, zero)).w
        out[5] = float(wp.isnan(nan) and wp.isinf(half / zero) and not wp.isfinite(nan))

    out = wp.zeros(6)
    wp.launch(edges, 1, [wp.array([0, 0.5, np.nan], dtype=float), out])
    assert out.numpy().tolist() == [-77, 1, 1, 0, 1, 1]


@pytest.mark.parametrize("scalar", ["float16", "float32", "float64"])
def test_inverse_error_functions_in_the_tails(device, load, scalar):
    module = load(f"""
        @wp.kernel
        def k(x: wp.array[wp.{scalar}], out: wp.array2d[wp.{scalar}]):
            i = wp.tid()
            out[0, i], out[1, i] = wp.erfinv(x[i]), wp.erfcinv(x[i])
        """)

    def inverses(values):
        x = wp.array(np.array(values, dtype=scalar))
        out = wp.zeros((2, len(x)), dtype=x.dtype)
        wp.launch(module.k, len(x), [x, out])
        return out.numpy().astype(np.float64)

    limits = np.finfo(scalar)
    small = np.geomspace(4 * float(limits.tiny), 0.5, 500)
    x = np.concatenate([small, np.linspace(0.01, 0.99, 500), 1 - small[small > limits.eps]]).astype(scalar)
    x, tolerance = x.astype(np.float64), 6 * float(limits.eps)
    inverse, complement = inverses(x)
    np.testing.assert_allclose(complement, [erfcinv(v) for v in x], rtol=tolerance)
    np.testing.assert_allclose(inverse[x >= 0.5], [erfcinv(1 - v) for v in x[x >= 0.5]], rtol=tolerance)
    np.testing.assert_allclose([math.erf(y) for y in inverse], x, rtol=tolerance)
    np.testing.assert_array_equal(inverses(-x)[0], -inverse)
    inf, nan = np.inf, np.nan
    np.testing.assert_array_equal(
        inverses([0, 1, -1, 2, 3, nan]), [[0, inf, -inf, nan, nan, nan], [inf, 0, nan, -inf, nan, nan]]
    )


def test_euler_angles_for_every_order_of_axes(device):
    @wp.kernel
    def convert(axes: wp.vec3i, q: wp.array[wp.quat], out: wp.array[wp.vec3]):
        out[wp.tid()] = wp.quat_to_euler(q[wp.tid()], axes[0], axes[1], axes[2])

    angles = random(24, 3, low=-3, high=3)
    angles[:8, 1] = [0, np.pi, np.pi / 2, -np.pi / 2, 1e-4, np.pi - 1e-4, 1.5707, -1.5707]  # gimbal lock
    for i, j, k in itertools.product(range(3), repeat=3):
        if i != j != k:
            given, out = [euler(row, (i, j, k)) for row in angles], wp.zeros(len(angles), dtype=wp.vec3)
            wp.launch(convert, len(out), [wp.vec3i(i, j, k), wp.array(np.array(given), dtype=wp.quat), out])
            found = [euler(row[[i, j, 3 - i - j]], (i, j, k)) for row in out.numpy()]
            np.testing.assert_allclose([*map(rotation, found)], [*map(rotation, given)], atol=3e-6)


def test_quat_between_opposite_and_zero_vectors():
    for a in [*np.eye(3), *np.outer(range(1, 30), [0.1, 0.1, 0.1]), *random(50, 3)]:
        for b in (-a, -3 * a, 1e-6 * random(3) - a, 1e-3 * random(3) - a):
            q = np.array([*wp.quat_between_vectors(wp.vec3(a), wp.vec3(b))])
            np.testing.assert_allclose(rotation(q) @ a / np.linalg.norm(a), b / np.linalg.norm(b), atol=2e-6)
    assert wp.quat_between_vectors(wp.vec3(), wp.vec3(1.0)) == wp.quat_identity()


def test_select_takes_the_false_value_first(device):
    @wp.kernel
    def choose(missing: wp.array[float], out: wp.array[float]):
        out[wp.tid()] = wp.select(wp.tid(), 1.0, 2.0) + wp.select(missing, 10.0, 20.0)

    out = wp.zeros(2)
    wp.launch(choose, 2, [None, out])
    assert out.numpy().tolist() == [11, 12]


def test_builtins_that_change_their_arguments(device):
    @wp.kernel
    def change(trips: int, out: wp.array[wp.transform]):
        t = wp.transform_identity()
        axis, angle = wp.vec3(), 0.0
        for _ in range(trips):
            wp.transform_set_translation(t, t.p + wp.vec3(angle, 1.0, 0.0))
            wp.quat_to_axis_angle(wp.quat_from_axis_angle(wp.vec3(0.0, 0.0, 1.0), 0.5), axis, angle)
        wp.transform_set_rotation(t, wp.quat(axis, angle))
        out[0] = t

    out = wp.zeros(1, dtype=wp.transform)
    wp.launch(change, 1, [3, out])
    np.testing.assert_allclose(out.numpy()[0], [1, 3, 0, 0, 0, 1, 0.5], atol=1e-6)
    moved = wp.transform_identity()
    wp.transform_set_translation(moved, wp.vec3(1.0, 2.0, 3.0))
    assert list(moved) == [1, 2, 3, 0, 0, 0, 1]


def test_lower_bound(device):
    @wp.kernel
    def search(table: wp.array[int], out: wp.array[int]):
        out[wp.tid()] = wp.lower_bound(table, wp.tid())

    table, out = [2, 3, 3, 3, 7, 9], wp.zeros(12, dtype=int)
    wp.launch(search, 12, [wp.array(table, dtype=int), out])
    np.testing.assert_array_equal(out.numpy(), np.minimum(np.searchsorted(table, range(12)), 5))


def test_value_classes():
    m = wp.mat22((1, 2), (3, 4))
    m[1][0] = 5
    m[0, 1] = 6
    assert (m == [[1, 6], [5, 4]], list(m[:, 1]), str(wp.vec2(1.5)), wp.vec3i(z=2).z) == (
        True,
        [6, 4],
        "[1.5, 1.5]",
        2,
    )
    t = wp.transform((1, 2, 3))
    t.p[0] = 9
    assert list(t) == [9, 2, 3, 0, 0, 0, 1] and t.q == wp.quat_identity() == wp.transform().q
    assert wp.uint8(250) + wp.uint8(10) == 4 and bytes(wp.vec2ub(1, 2)) == b"\1\2"
    assert wp.types.vector(3, float) is wp.vec3 is wp.vec3f
    with pytest.raises(ValueError, match="expected 3 components"):
        wp.vec3(1, 2)
    with pytest.raises(TypeError, match="vec3f, vec2f"):
        wp.vec3() + wp.vec2()


@wp.kernel
def small_powers(x: wp.array[float], out: wp.array[wp.vec3]):
    v = x[wp.tid()]
    out[wp.tid()] = wp.vec3(v**2.0, v**3.0, wp.pow(v, 4.0))


def test_small_whole_powers_and_their_gradient(device):
    values = np.linspace(-3, 3, 1001, dtype=np.float32)
    x, out = wp.array(values, requires_grad=True), wp.zeros(1001, dtype=wp.vec3, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(small_powers, 1001, [x, out])
    tape.backward(grads={out: wp.ones_like(out)})
    v = values.astype(np.float64)
    np.testing.assert_array_max_ulp(out.numpy(), (v[:, None] ** [2, 3, 4]).astype(np.float32), 3)
    np.testing.assert_allclose(x.grad.numpy(), 2 * v + 3 * v**2 + 4 * v**3, rtol=1e-5, atol=1e-6)


def test_identities_are_floats_when_the_dtype_is_none():
    assert type(wp.quat_identity(dtype=None)) is wp.quatf
    assert type(wp.transform_identity(dtype=None)) is wp.transformf
