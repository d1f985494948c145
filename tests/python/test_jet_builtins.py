"""The values, gradients and Hessians that jets give for builtins, against finite differences."""

import itertools
from random import Random

import numpy as np
import pytest

import weft as wp

POINT = np.array([0.3, 0.7, 1.2])
STEP = 1e-3
HEAD = """
from typing import Any

J = wp.{space}(3, wp.float64)
WEIGHTS = wp.mat33d(0.3, -0.2, 0.5, 0.1, 0.7, -0.4, -0.6, 0.2, 0.9)

@wp.func
def factors_by_reference(m: Any):
    q, r = m, m
    wp.qr3(m, q, r)
    return q + r

@wp.func
def polar_and_middle_value(m: Any):
    u, s, v = wp.svd3(m)
    return wp.ddot(u * wp.transpose(v), WEIGHTS) + s.y

@wp.func
def evaluate(a: Any, b: Any, c: Any, out: Any):
    v, w = wp.vec3d(a, b, c), wp.vec3d(b * c, 0.5, a - c)
    q = wp.normalize(wp.quatd(a, b, c, 1.5))
    m = wp.outer(v, w) + wp.diag(v + v) + wp.skew(w) + WEIGHTS
{statements}

@wp.kernel
def plain(x: wp.array[wp.vec3d], out: wp.array2d[wp.float64]):
    p = x[wp.tid()]
    evaluate(p.x, p.y, p.z, out[wp.tid()])

@wp.kernel
def jets(p: wp.vec3d, out: wp.array[J.scalar]):
    a, b, c = J.seed(p.x, p.y, p.z)
    evaluate(a, b, c, out)
"""


def module_for(load, space, expressions):
    statements = "\n".join(f"    out[{i}] = {text}" for i, text in enumerate(expressions))
    return load(HEAD.format(space=space, statements=statements))


def differences(function, point):
    """The values, gradients and Hessians of a function that gives a row for each row of its argument."""
    offsets = np.array(list(itertools.product(range(-2, 3), repeat=3)))
    grid = function(point + STEP * offsets).reshape(5, 5, 5, -1)
    stencils = np.array([[0, 0, 12, 0, 0], [1, -8, 0, 8, -1], [-1, 16, -30, 16, -1]]) / 12

    def derivative(*axes):
        x, y, z = (stencils[axes.count(axis)] for axis in range(3))
        return np.einsum("i,j,k,ijkn->n", x, y, z, grid) / STEP ** len(axes)

    gradients = np.stack([derivative(i) for i in range(3)], -1)
    hessians = np.stack([derivative(i, j) for i in range(3) for j in range(3)], -1)
    return {"value": derivative(), "grad": gradients, "hess": hessians.reshape(-1, 3, 3)}


def check(module, expressions, reference, point=POINT):
    out = wp.zeros(len(expressions), dtype=module.J.scalar)
    wp.launch(module.jets, 1, [wp.vec3d(point), out])
    found, expected = out.numpy(), differences(reference, point)
    for name in found.dtype.names:
        for text, jet, wanted in zip(expressions, found[name], expected[name], strict=True):
            tolerance = (1e-12 if name == "value" else 1e-6) * (1 + np.abs(wanted).max())
            np.testing.assert_allclose(jet, wanted, rtol=0, atol=tolerance, err_msg=f"{name} of {text}")


UNARY = "sin cos tan asin acos atan sinh cosh tanh exp log log2 log10 sqrt cbrt erf erfc erfinv erfcinv abs"
BUILTINS = {
    "scalars": [
        *(f"wp.{name}(a * b * c)" for name in UNARY.split()),
        "wp.floor(c) + wp.sign(a) + wp.round(b) + wp.frac(c * c) + (c * c) % b + c // b",
        "wp.pow(b, c) + wp.pow(2.0, a) + a**2 + wp.atan2(x=a, y=b) + wp.copysign(a * b, -c)",
        "wp.min(a * c, b) * wp.max(0.5, b * b) + wp.clamp(a * c, 0.0, b)",
        "wp.where(wp.value(a) > 0, b / c, 1.0)",
        "wp.lerp(a, b, c) + wp.smoothstep(a, c, b) + wp.degrees(a * a) + type(a)(2.0) * v.dtype(b)",
    ],
    "vectors": [
        "wp.dot(wp.cross(v, w), wp.normalize(v - w)) + wp.length(w) * wp.length_sq(v[1:])",
        "wp.max(wp.cw_div(w, v)) + wp.norm_huber(v) + wp.norm_l1(w)",
        "v[int(wp.argmin(w))] / wp.float64(len(v))",
        "wp.length_sq(wp.vector(a, b, c, a * b, 1.0) * c)",
        "wp.determinant(m) + wp.ddot(wp.inverse(m), WEIGHTS) + wp.trace(m * wp.transpose(m)) + (w * m)[1]",
    ],
    "rotations": [
        "wp.quat_rotate(q * wp.quat_rpy(a, b, c), w).x + wp.quat_to_matrix(wp.quat_inverse(q))[0, 1]",
        "wp.quat_slerp(q, wp.quat_from_axis_angle(wp.normalize(w), b), a).w",
        "wp.quat_to_rotation_vector(wp.quat_from_rotation_vector(w) * q).y",
        "wp.transform_point(wp.transform_inverse(wp.transformd(v, q)), w).z + wp.transformd(v, q).q.x",
    ],
    "decompositions": [
        "polar_and_middle_value(m)",
        "wp.eig3(m + wp.transpose(m))[1].x + wp.svd2(m[:2, 1:])[0][0, 1]",
        "wp.ddot(factors_by_reference(m), WEIGHTS)",
    ],
}


def by_plain_kernel(module, count):
    def values(points):
        out = wp.zeros((len(points), count), dtype=wp.float64)
        wp.launch(module.plain, len(points), [wp.array(points, dtype=wp.vec3d), out])
        return out.numpy()

    return values


@pytest.mark.parametrize("group", BUILTINS)
def test_builtins_agree_with_differences_of_their_values(device, load, group):
    expressions = BUILTINS[group]
    module = module_for(load, "JetSpace2", expressions)
    check(module, expressions, by_plain_kernel(module, len(expressions)))


# The function is smooth at POINT, but its code takes a special path there.
AT_SPECIAL_POINTS = [
    "wp.pow(b, a - 0.3) + wp.pow(a - 0.3, 2.0)",
    "wp.quat_slerp(wp.quatd(0.0, 0.0, 0.0, 1.0), wp.normalize(wp.quatd(a - 0.3, b - 0.7, 0.0, 1.0)), c).w",
    "wp.quat_slerp(wp.quatd(0.0, 0.0, 0.0, 1.0), wp.normalize(wp.quatd(a - 0.3, b - 0.7, 0.0, c)), c).x",
    "wp.quat_from_rotation_vector(v - wp.vec3d(0.3, 0.7, 1.2)).w",
    "wp.quat_to_rotation_vector(wp.normalize(wp.quatd(a - 0.3, b - 0.7, 0.0, c))).y",
    "wp.quat_between_vectors(v, wp.vec3d(0.3, 0.7, 1.2)).w + wp.norm_huber(v - wp.vec3d(0.3, 0.7, 1.2))",
    "wp.determinant(wp.diag(v - wp.vec3d(0.3, 0.7, 0.0))) + wp.atan2(a - 0.3, b)",
]


def test_second_derivatives_at_special_points(device, load):
    module = module_for(load, "JetSpace2", AT_SPECIAL_POINTS)
    values = by_plain_kernel(module, len(AT_SPECIAL_POINTS))
    check(module, AT_SPECIAL_POINTS, values)

    direction = np.array([0.5, -1.0, 2.0])
    x = wp.array([POINT], dtype=wp.vec3d, requires_grad=True)
    out = wp.zeros((1, len(AT_SPECIAL_POINTS)), dtype=wp.float64, requires_grad=True)
    for i, hessian in enumerate(differences(values, POINT)["hess"]):
        with wp.Tape() as tape:
            wp.launch(module.plain, 1, [x, out])
        product = tape.hvp(out[0, i : i + 1], {x: wp.array([direction], dtype=wp.vec3d)})[x]
        np.testing.assert_allclose(product.numpy()[0], hessian @ direction, atol=1e-6, err_msg=str(i))


def by_numpy(expressions):
    def values(points):
        names = {"wp": np, **dict(zip("abc", points.T, strict=True))}
        return np.stack([eval(text, names) for text in expressions], -1)

    return values


FORMS = [
    "{} + {}",
    "{} - {}",
    "{} * {}",
    "{} * ({} - 0.75)",
    "{} / (1.5 + {} ** 2)",
    "-{}",
    "wp.sin({})",
    "wp.tanh({})",
    "wp.exp(wp.sin({}))",
    "wp.sqrt(1.0 + {} ** 2)",
    "wp.log(2.0 + wp.cos({}))",
    "wp.cbrt(2.0 + wp.tanh({}))",
    "(2.0 + wp.sin({})) ** wp.sin({})",
]


def random_expression(generator, depth):
    if depth == 0 or generator.random() < 0.1:
        return generator.choice("abc")
    form = generator.choice(FORMS)
    return "(" + form.format(*(random_expression(generator, depth - 1) for _ in range(2))) + ")"


@pytest.mark.parametrize(("space", "seed"), [("JetSpace", 0), ("JetSpace2", 1)])
def test_random_expressions_agree_with_numpy(device, load, space, seed):
    generator = Random(seed)
    expressions = [random_expression(generator, 4) for _ in range(16)]
    module = module_for(load, space, expressions)
    # At 0 and 1, many derivatives on the way are exactly zero.
    for point in [(0, 0, 0), (0, 1, -1), *np.random.default_rng(seed).uniform(-1, 1, (3, 3))]:
        check(module, expressions, by_numpy(expressions), np.array(point, dtype=float))


def test_a_power_changes_with_an_exponent_of_zero(device, load):
    expressions = ["a**b", "c ** (b * a)"]
    check(
        module_for(load, "JetSpace2", expressions), expressions, by_numpy(expressions), np.array([2.0, 0, 3])
    )


MATRIX = wp.JetSpace(wp.mat33d, width=1)
SCALE = wp.JetSpace2(1, wp.float64)
CHANGE = np.array([[0.3, -0.2, 0.5], [0.1, 0.7, -0.4], [-0.6, 0.2, 0.9]])


@wp.func
def squared_stretch(m: MATRIX.mat33):
    u, s, _ = wp.svd3(m)
    return u * wp.diag(wp.cw_mul(s, s)) * wp.transpose(u)


@wp.kernel
def at_a_repeat(
    m: wp.mat33d, change: wp.mat33d, out: wp.array[MATRIX.mat33], curvature: wp.array[wp.float64]
):
    out[0] = squared_stretch(MATRIX.directional(m, change))
    out[1] = squared_stretch(MATRIX.directional(wp.identity(3, wp.float64), change))
    out[2] = wp.diag(wp.svd3(MATRIX.directional(2.0 * m, change))[1])
    curvature[0] = wp.length_sq(wp.svd3(m + SCALE.seed(0.0) * change)[1]).hess[0, 0]


def test_jets_at_repeated_singular_values(device):
    out, curvature = wp.zeros(3, dtype=MATRIX.mat33), wp.zeros(1, dtype=wp.float64)
    wp.launch(at_a_repeat, 1, [wp.mat33d(np.eye(3)), wp.mat33d(CHANGE), out, curvature])
    np.testing.assert_allclose(out.numpy()["grad"][:2].reshape(2, 3, 3), [CHANGE + CHANGE.T] * 2, atol=1e-6)
    np.testing.assert_array_equal(out.numpy()["value"][2], 2 * np.eye(3))
    np.testing.assert_allclose(curvature.numpy(), 2 * np.sum(CHANGE**2), atol=1e-6)


SPACE = wp.JetSpace(wp.vec3)


@wp.kernel
def sample_fields(volume: wp.uint64, p: wp.vec3, out: wp.array[SPACE.scalar], slopes: wp.array[wp.vec3]):
    out[0] = wp.volume_sample_f(volume, SPACE.seed(p), wp.Volume.LINEAR)
    out[1] = wp.noise(wp.uint32(3), SPACE.seed(p))
    for i in range(3):
        step = wp.vec3()
        step[i] = 0.005
        slopes[0][i] = 100.0 * (wp.noise(wp.uint32(3), p + step) - wp.noise(wp.uint32(3), p - step))


def test_fields_are_sampled_at_jets(device):
    x, y, z = np.indices((4, 4, 4), dtype=np.float32)
    volume = wp.Volume.load_from_numpy(x * y + 2 * z)
    out, slopes = wp.zeros(2, dtype=SPACE.scalar), wp.zeros(1, dtype=wp.vec3)
    wp.launch(sample_fields, 1, [volume.id, wp.vec3(1.25, 2.5, 0.75), out, slopes])
    np.testing.assert_allclose(out.numpy()["value"][0], 1.25 * 2.5 + 1.5)
    np.testing.assert_allclose(out.numpy()["grad"], [[2.5, 1.25, 2], slopes.numpy()[0]], atol=1e-3)
