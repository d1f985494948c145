"""Slices of vectors and matrices, and spreading with `*`."""

import numpy as np
import pytest
from support import results

import weft as wp


def test_spreading(device):
    @wp.func
    def rows(a: wp.vec2, b: wp.vec2):
        return wp.dot(a, b)

    @wp.kernel
    def k(out: wp.array[float], a: wp.array[float]):
        m = wp.mat22(*a[1:4], 9.0)
        v = wp.vec4(*a[:6:2], *m[0][1:], *m[1][2:])
        out[0], out[1], out[2] = rows(*m), wp.length_sq(v), wp.max(*(v.y, v.z))
        out[3] = float(len(v[3:1]) + len(m[1:1]))

    assert results(k, 4, wp.array(np.arange(6), dtype=float)) == [21, 24, 4, 0]


def test_assigning_to_slices_follows_numpy(device):
    @wp.kernel
    def k(out: wp.array[wp.mat33], m: wp.mat33):
        m[::-1, 0] = m[1]
        m[1:, 1:] += m[:2, ::2]
        m[0][:2] *= 2.0
        m[2, 3:] = m[0, :0]
        out[0] = m

    m = np.arange(9.0).reshape(3, 3)
    found = results(k, 1, wp.mat33(m), dtype=wp.mat33)
    m[::-1, 0] = m[1].copy()
    m[1:, 1:] += m[:2, ::2]
    m[0, :2] *= 2
    assert found == [m.tolist()]


@pytest.mark.parametrize(
    "statement",
    [
        "v[1:] = wp.vec3d()",
        "v[1:] = wp.vec2()",
        "v[1:] += 1.0",
        "m[0] = 1.0",
        "m[:, :] = wp.mat33()",
        "wp.vec3(*a[1:])",
    ],
)
def test_what_does_not_fit_is_a_value_error(load, statement):
    with pytest.raises(ValueError, match=r"made0.py:4:\d+: expected .*slice"):
        load(f"@wp.kernel\ndef k(v: wp.vec4, m: wp.mat22, a: wp.array[float]):\n    {statement}\n").k.build()
