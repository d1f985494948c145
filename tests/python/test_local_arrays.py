"""Arrays that a kernel makes."""

import numpy as np
import pytest
from support import random, results

import weft as wp


@pytest.mark.parametrize("size", [5, 700])
def test_each_thread_and_trip_gets_its_own_zeros(device, size):
    @wp.kernel
    def k(out: wp.array[int], keys: wp.array2d[int], trips: int):
        i = wp.tid()
        for _ in range(trips):
            counts = wp.zeros(shape=size, dtype=int)
            for j in range(keys.shape[1]):
                counts[keys[i, j]] += 1
            wp.atomic_max(counts, 0, 2)
            out[i] += counts[keys[i, 0]] + 100 * counts[0]

    keys = random(33, 40, low=0, high=size, dtype=np.int32)
    counts = np.array([np.bincount(row, minlength=size) for row in keys])
    counts[:, 0] = np.maximum(counts[:, 0], 2)
    expected = 2 * (counts[np.arange(33), keys[:, 0]] + 100 * counts[:, 0])
    assert results(k, 33, wp.array(keys), 2, dim=33, dtype=int) == expected.tolist()


@pytest.mark.parametrize("size", [2, 300])
def test_assignment_copies_and_a_call_shares(device, size):
    @wp.func
    def starting_with(x: float) -> wp.fixedarray(shape=size, dtype=float):
        made = wp.zeros(shape=size, dtype=float)
        made[0] = x
        return made

    @wp.func
    def double(a: wp.array[float], b: wp.fixedarray(shape=size, dtype=float)):
        alias = a
        alias[0] *= 2.0
        b[-1] = 7.0

    @wp.kernel
    def k(out: wp.array[float], n: int):
        last = starting_with(1.0)
        for i in range(n):
            this = starting_with(float(i) + 5.0)
            out[i] = last[0]
            last = this
        other = last
        double(other, last)
        if n > 0:
            last, other = other, last
        out[3], out[4], out[5], out[6] = last[0], other[0], last[-1], other[-1]

    assert results(k, 7, 3) == [1, 5, 6, 14, 7, 0, 7]


def test_dimensions_and_views(device):
    @wp.kernel
    def k(out: wp.array[float], x: wp.array[float], n: int):
        grid = wp.zeros(shape=(2, 3, 4), dtype=wp.vec2)
        row = grid[1, n]
        row[-1] = wp.vec2(1.0, 2.0)
        flat = wp.array(ptr=grid.ptr, shape=48, dtype=float)
        pairs = wp.array(ptr=x.ptr + wp.uint64(4), shape=(n, 2), dtype=float)
        out[0], out[1], out[2], out[3] = flat[47], float(grid.shape[2]), pairs[1, 1], float(len(pairs))
        pairs[0, 0] = -1.0

    x = wp.array(np.arange(6, dtype=np.float32))
    assert results(k, 4, x, 2) == [2, 4, 4, 2]
    assert x.numpy().tolist() == [0, -1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("z = wp.zeros(shape=n, dtype=int)", "expected constants"),
        ("z = wp.zeros(shape=-1, dtype=int)", "not negative"),
        (
            "z = wp.zeros(2, int); z = wp.zeros(3, int)",
            r"expected a local array\[int32\] of 2 for 'z'.* of 3",
        ),
        ("z = wp.zeros((1 << 30, 1 << 30), int); z[n, n] = 1; a[0] = z[0, 0]", "more than 500 KiB"),
        ("z = wp.array(ptr=n, shape=2, dtype=int)", "expected uint64 for ptr"),
    ],
)
def test_mistakes(load, statement, message):
    with pytest.raises(wp.WarpCodegenError, match=f"made0.py:.*{message}"):
        load(f"@wp.kernel\ndef k(a: wp.array[int], n: int):\n    {statement}\n").k.build()


def test_a_local_result_is_annotated_as_one(load):
    made = load("""
        @wp.func
        def make() -> wp.array[int]: return wp.zeros(2, int)
        @wp.kernel
        def k(): make()
    """)
    with pytest.raises(wp.WarpCodegenError, match=r"made0.py:3:.*expected wp.fixedarray as the annotation"):
        made.k.build()
