"""Scalars, vectors, matrices, quaternions and transforms in Python."""

import numpy as np
import pytest

import weft as wp


@pytest.mark.parametrize(
    ("number", "rounded"), [(1.3, 1.296875), (257.0, 256.0), (259.0, 260.0), (-1e39, -np.inf)]
)
def test_bfloat16_rounds_to_the_nearest_even(number, rounded):
    assert float(wp.bfloat16(number)) == rounded
    m = wp.types.matrix((2, 2), wp.bfloat16)(number, 1, 2, 3)
    m[1][0] = number
    assert m == [[rounded, 1], [rounded, 3]]
    assert type(m[0, 0]) is wp.bfloat16


def test_numpy_holds_the_bits_of_bfloat16():
    assert wp.dtype_to_numpy(wp.bfloat16) is np.uint16
    assert wp.full(2, wp.bfloat16(1.5) * wp.bfloat16(2), device="cpu").numpy().view("u2")[1] == 0x4040


def test_integer_components_wrap():
    assert wp.vec3ub(-1, 300, 7) == [255, 44, 7]
