"""Index arithmetic that CPU code settles once for the inside of a row is right there, and at the edges."""

from typing import Any

import numpy as np
import pytest
from support import random

import weft as wp

SOURCE = """
@wp.kernel
def k(x: wp.array2d[float], out: wp.array2d[float], m: int):
    i, j = wp.tid()
    n = x.shape[1]
    out[i, j] = {}
"""


class Reference:
    min, max = staticmethod(min), staticmethod(max)
    clamp = staticmethod(lambda x, low, high: min(max(x, low), high))


@pytest.mark.parametrize(
    "expression",
    [
        "x[i, wp.max(j - 2, 0)] - x[wp.min(i, 1), wp.min(j + 3, n - 1)] * x[i, wp.clamp(j + m, 1, n - 2)]",
        "x[i, (j - 1 + n) % n] - x[i, (j + m) % n] * x[i, j - 1]",
        "x[(j // m) % 3, j % m % n] + float(j // 40 + j % 40)",
        "x[i, j + 1] - x[i - 1, j - 1] if j > 0 and j < n - 1 and i >= 1 else 7.0",
        "x[i, j] * float(int(j == 0) + 2 * int(j != n - 1) + 4 * int(j <= 8) + 8 * int(j >= n - 9))",
        "float(int(48 < j) + 2 * int(7 <= j) + 4 * int(j <= 47) + 8 * int(j == m - 1)) + float(j < m)",
    ],
)
def test_edges_and_periods(device, load, expression):
    kernel = load(SOURCE.format(expression)).k
    for n, m in [(5, 3), (16, 8), (17, 9), (64, 16), (131, 37), (131, 200)]:
        x, out = random(3, n), wp.zeros((3, n))
        wp.launch(kernel, (3, n), [wp.array(x, dtype=float), out, m])
        names = {"wp": Reference, "x": x, "n": n, "m": m}
        expected = [[eval(expression, names | {"i": i, "j": j}) for j in range(n)] for i in range(3)]
        np.testing.assert_allclose(out.numpy(), expected, atol=1e-5, err_msg=f"{n} {m}")


def test_an_index_that_overflows_within_a_row(device):
    @wp.kernel
    def k(out: wp.array[int], start: int, period: int):
        i = wp.tid()
        out[i] = wp.max(start + i, 5) - (start + i) % period

    out, start = wp.zeros(100, dtype=int), 2**31 - 43
    index = (start + np.arange(100)).astype(np.int32)
    for period in (1000, -1000):
        wp.launch(k, 100, [out, start, period])
        np.testing.assert_array_equal(out.numpy(), np.maximum(index, 5) - np.fmod(index, period))


@wp.kernel
def clamped(a: wp.array2d[int], shift: int, low: int, out: wp.array2d[wp.vec3i], turned: wp.array2d[int]):
    i, j = wp.tid()
    last = a.shape[1] - 1
    out[i, j] = wp.vec3i(
        a[i, wp.max(low, j - 3)], a[i, wp.min(j + 2, last)], a[i, wp.clamp(j + shift, low, last)]
    )
    turned[i, j + wp.min(shift, 0)] = a[i, j]


@pytest.mark.parametrize("width", [9, 16, 45])
@pytest.mark.parametrize(("shift", "low"), [(0, 0), (-9, -4), (-5, 3), (11, 0)])
def test_clamped_and_wrapped_indices(device, width, shift, low):
    a, j = np.arange(3 * width).reshape(3, width), np.arange(width)
    out, turned = wp.zeros(a.shape, dtype=wp.vec3i), wp.zeros(a.shape, dtype=int)
    wp.launch(clamped, a.shape, [wp.array(a, dtype=int), shift, low, out, turned])
    picks = [np.maximum(low, j - 3), np.minimum(j + 2, width - 1), np.clip(j + shift, low, width - 1)]
    np.testing.assert_array_equal(out.numpy(), np.stack([a[:, pick] for pick in picks], -1))
    np.testing.assert_array_equal(turned.numpy(), np.roll(a, min(shift, 0), 1))


@wp.kernel
def splat(cells: wp.array[int], amounts: wp.array[Any], gap: int, table: wp.array2d[Any]):
    i = wp.tid()
    for row in range(2):
        wp.atomic_add(table, row, cells[i], amounts[i])
        wp.atomic_add(table, row, cells[i] + gap, amounts[i] * amounts[i])


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize(("first", "gap"), [(0, 1), (-3, 1), (0, 2), (0, 0)])
def test_additions_that_may_be_to_neighbours(device, dtype, first, gap):
    rng = np.random.default_rng(0)
    cells, amounts = rng.integers(first, 60, 1003, np.int32), rng.integers(-9, 9, 1003).astype(dtype)
    table, expected = wp.array(np.zeros((2, 62), dtype)), np.zeros(62, dtype)
    wp.launch(splat, len(cells), [wp.array(cells), wp.array(amounts), gap, table])
    np.add.at(expected, cells, amounts)
    np.add.at(expected, cells + gap, amounts**2)
    np.testing.assert_array_equal(table.numpy(), [expected] * 2)
