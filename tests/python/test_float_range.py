"""Lengths, directions and inverses over the whole range of each float type, against wider arithmetic."""

import math
from typing import Any

import numpy as np
import pytest

import weft as wp

# The least and greatest exponent of normal numbers, and the bits after the point.
RANGES = {
    wp.float16: (-14, 15, 10),
    wp.bfloat16: (-126, 127, 7),
    wp.float32: (-126, 127, 23),
    wp.float64: (-1022, 1023, 52),
}
each_float = pytest.mark.parametrize("scalar", RANGES, ids=lambda scalar: scalar.__name__)


@wp.kernel
def measure(v: wp.array[Any], size: wp.array[Any], direction: wp.array[Any]):
    i = wp.tid()
    size[i] = wp.length(v[i])
    direction[i] = wp.normalize(v[i])


@wp.kernel
def invert(m: wp.array[Any], out: wp.array[Any]):
    out[wp.tid()] = wp.inverse(m[wp.tid()])


def as_floats(array):
    return array._numbers().astype(float)


def exponents(least, greatest):
    return np.unique(np.linspace(least, greatest, 300).astype(int))


@each_float
@pytest.mark.parametrize("base", [(0.75, -1.0, 0.0), (0.5, -0.25, 1.0, 0.625)], ids=["vector", "quaternion"])
def test_length_and_direction_at_every_scale(device, scalar, base):
    least, greatest, bits = RANGES[scalar]
    dtype = wp.types.vector(3, scalar) if len(base) == 3 else wp.types.quaternion(scalar)
    powers = exponents(least - bits + 3, greatest)
    norm = math.hypot(*base)
    unit, weights = np.array(base) / norm, np.arange(1.0, 1 + len(base))
    v = wp.array(np.ldexp(base, powers[:, None]), dtype=dtype, requires_grad=True)
    size, direction = wp.zeros(len(v), dtype=scalar, requires_grad=True), wp.zeros_like(v)
    with wp.Tape() as tape:
        wp.launch(measure, len(v), [v, size, direction])
    eps = 2.0**-bits
    np.testing.assert_allclose(as_floats(size), np.ldexp(norm, powers), eps, math.ldexp(eps, least))
    np.testing.assert_allclose(as_floats(direction), np.tile(unit, (len(v), 1)), 2 * eps)

    tape.backward(grads={size: wp.ones_like(size)})
    np.testing.assert_allclose(as_floats(v.grad), np.tile(unit, (len(v), 1)), 4 * eps)
    tape.zero()
    tape.backward(grads={direction: wp.full(len(v), dtype(*weights), dtype=dtype)})
    fits = abs(powers) < greatest - 3
    across = np.tile((weights - unit * (unit @ weights)) / norm, (fits.sum(), 1))
    np.testing.assert_allclose(np.ldexp(as_floats(v.grad)[fits], powers[fits, None]), across, atol=16 * eps)


def test_length_and_direction_at_the_ends(device):
    v = wp.array(
        [[0, 0], [np.inf, 1], [np.nan, 1], [3e38, 3e38], [1e-45, 0]], dtype=wp.vec2, requires_grad=True
    )
    size, direction = wp.zeros(5, requires_grad=True), wp.zeros_like(v)
    with wp.Tape() as tape:
        wp.launch(measure, 5, [v, size, direction])
    np.testing.assert_array_equal(size.numpy(), np.float32([0, np.inf, np.nan, np.inf, 1e-45]))
    np.testing.assert_allclose(direction.numpy()[[0, 3, 4]], [[0, 0], [0.5**0.5] * 2, [1, 0]], 1e-6)
    tape.backward(grads={size: wp.ones_like(size), direction: wp.ones_like(direction)})
    assert v.grad.numpy()[0].tolist() == [0, 0] and np.isnan(v.grad.numpy()[2]).all()
    assert wp.length(wp.vec2(3e30, 4e30)) == pytest.approx(5e30)


@each_float
@pytest.mark.parametrize("n", [2, 3, 4])
def test_inverse_with_rows_and_columns_of_every_scale(device, scalar, n):
    _, greatest, bits = RANGES[scalar]
    rng, reach = np.random.default_rng(n), greatest - 8
    same = np.repeat(exponents(-reach, reach)[:, None], n, axis=1)
    wide, half = rng.integers(-reach, reach, (100, n)), rng.integers(-reach // 2, reach // 2, (2, 100, n))
    rows = np.concatenate([same, wide, 0 * wide, half[0]])
    columns = np.concatenate([0 * same, 0 * wide, wide, half[1]])
    base = rng.integers(-4, 5, (len(rows), n, n)) / 8 + 2 * np.eye(n)
    base[::7] *= np.eye(n)
    dtype = wp.types.matrix((n, n), scalar)
    m = wp.array(np.ldexp(base, rows[:, :, None] + columns[:, None, :]), dtype=dtype)
    out = wp.zeros_like(m)
    wp.launch(invert, len(m), [m, out])
    found = np.ldexp(as_floats(out), columns[:, :, None] + rows[:, None, :])
    np.testing.assert_allclose(found, np.linalg.inv(base), rtol=0, atol=4 * 2.0**-bits)


@pytest.mark.parametrize(("scalar", "power"), [(wp.float32, 55), (wp.float64, 480), (wp.float16, 6)])
@pytest.mark.parametrize("sign", [-1, 1])
def test_gradient_of_an_inverse_whose_determinant_is_out_of_range(device, scalar, power, sign):
    base, seed = np.array([[2, 0.5, 0], [-0.25, 1, 0.5], [1, 0, 3]]), np.arange(9.0).reshape(3, 3) / 8
    dtype = wp.types.matrix((3, 3), scalar)
    m = wp.array([np.ldexp(base, sign * power)], dtype=dtype, requires_grad=True)
    out = wp.zeros_like(m)
    with wp.Tape() as tape:
        wp.launch(invert, 1, [m, out])
    tape.backward(grads={out: wp.array([seed], dtype=dtype)})
    expected = -np.linalg.inv(base).T @ seed @ np.linalg.inv(base).T
    found = np.ldexp(as_floats(m.grad)[0], 2 * sign * power)
    np.testing.assert_allclose(found, expected, atol=4 * 2.0 ** -RANGES[scalar][2])


def test_singular_matrices_of_any_scale_give_zeros(device):
    singular = np.array([np.zeros((3, 3)), np.diag([1, 0, 2]), [[1, 2, 3], [2, 4, 6], [0, 1, 5]]])
    m = wp.array([np.ldexp(singular, power) for power in (-140, 0, 120)], dtype=wp.mat33).flatten()
    out = wp.ones_like(m)
    wp.launch(invert, len(m), [m, out])
    assert not out.numpy().any()


def log_erfc(y):
    """For a large `y`, by Laplace's continued fraction."""
    rest = y
    for k in range(60, 0, -1):
        rest = y + k / 2 / rest
    return -y * y - math.log(math.sqrt(math.pi) * rest)


@pytest.mark.parametrize("scalar", [wp.float32, wp.float64])
def test_erfcinv_down_to_the_least_float(device, scalar):
    least, _, bits = RANGES[scalar]
    x = wp.array(np.ldexp(1.0, np.arange(least - bits, least + 40)), dtype=scalar)
    y = as_floats(wp.map(wp.erfcinv, x))
    errors = [
        (log_erfc(found) - math.log(given)) / (2 * found**2)
        for given, found in zip(as_floats(x), y, strict=True)
    ]
    assert np.max(np.abs(errors)) < 4 * 2.0**-bits


@wp.kernel
def polar_and_left(m: wp.array[Any], out: wp.array[Any]):
    u, _s, v = wp.svd2(m[0])
    out[0] = (u * wp.transpose(v))[0, 1] + u[0, 1]


@pytest.mark.parametrize(
    ("matrix", "scalar", "scale"), [(wp.mat22f, wp.float32, 1e38), (wp.mat22d, wp.float64, 5e307)]
)
def test_gradient_of_singular_vectors_where_the_values_sum_out_of_range(device, matrix, scalar, scale):
    m = wp.array([np.diag([3.0, 1.0]) * scale], dtype=matrix, device=device, requires_grad=True)
    out = wp.zeros(1, dtype=scalar, device=device, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(polar_and_left, 1, [m, out], device=device)
    tape.backward(grads={out: wp.array([scale], dtype=scalar, device=device)})
    # At diag(a, b), U V^T turns by (dm01 - dm10) / (a + b), and U by (b dm01 + a dm10) / (b^2 - a^2).
    np.testing.assert_allclose(m.grad.numpy()[0], [[0, 1 / 4 - 1 / 8], [-1 / 4 - 3 / 8, 0]], rtol=1e-5)
