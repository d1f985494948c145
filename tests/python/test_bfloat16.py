"""bfloat16 in kernels."""

import numpy as np
from support import random

import weft as wp


def rounded(x):
    """To 8 significant bits, with ties to even."""
    fraction, exponent = np.frexp(np.asarray(x, np.float64))
    return np.ldexp(np.rint(fraction * 256), exponent - 8)


def numbers(array):
    return (array.numpy().view(np.uint16).astype(np.uint32) << 16).view(np.float32)


def test_each_operation_rounds_once(device):
    @wp.kernel
    def k(x: wp.array2d[float], out: wp.array2d[wp.bfloat16]):
        i = wp.tid()
        a, b = wp.bfloat16(x[0, i]), wp.bfloat16(x[1, i])
        out[0, i], out[1, i], out[2, i] = a * b + a, a / b - b, wp.sqrt(wp.abs(a))
        out[3, i], out[4, i] = wp.where(a < b, wp.floor(a), -b), wp.max(a, b) * 2.0
        out[5, i] = wp.dot(wp.vector(a, b), wp.vector(b, b))

    x, out = random(2, 101, low=-50, high=50), wp.zeros((6, 101), dtype=wp.bfloat16)
    wp.launch(k, 101, [wp.array(x), out])
    a, b = rounded(x)
    expected = [rounded(a * b) + a, rounded(a / b) - b, np.sqrt(abs(a)), np.where(a < b, np.floor(a), -b)]
    expected += [np.maximum(a, b) * 2, rounded(a * b) + rounded(b * b)]
    np.testing.assert_array_equal(numbers(out), rounded(expected))


def test_atomics(device):
    @wp.kernel
    def k(out: wp.array[wp.bfloat16]):
        x = wp.bfloat16(wp.tid())
        out[0] += wp.bfloat16(1.0)
        wp.atomic_sub(out, 1, wp.bfloat16(0.5))
        wp.atomic_max(out, 2, x)
        wp.atomic_min(out, 3, -x)

    out = wp.zeros(5, dtype=wp.bfloat16)
    wp.launch(k, 200, [out])
    assert numbers(out).tolist() == [200, -100, 199, -199, 0]
