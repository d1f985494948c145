"""Adjoints that a launch is given in place of its arrays' gradients."""

import numpy as np
import pytest
from support import random, strided

import weft as wp


@wp.kernel
def mix(x: wp.array[float], state: wp.array[float], out: wp.array[float]):
    i = wp.tid()
    out[i] = x[i] * x[i]
    state[i] = 3.0 * state[i] + x[i]


def dense(values):
    return wp.array(values)


@pytest.mark.parametrize("of_arrays", [dense, strided])
@pytest.mark.parametrize("of_adjoints", [dense, strided])
def test_any_layout_serves_and_the_outputs_adjoint_stays(device, of_arrays, of_adjoints):
    x, by_x, by_state, by_out = random(4, 5)
    arrays, adjoints = [of_arrays(x) for _ in range(3)], [of_adjoints(a) for a in (by_x, by_state, by_out)]
    wp.launch(mix, 5, arrays, adj_inputs=adjoints, adjoint=True)
    for found, expected in zip(
        adjoints, [by_x + by_state + 2 * x * by_out, 3 * by_state, by_out], strict=True
    ):
        np.testing.assert_allclose(found.numpy(), expected, atol=1e-6)


def test_one_value_can_stand_for_all_of_an_outputs_adjoint(cpu):
    one = np.ones(1, np.float32)
    ones = wp.array(ptr=one.ctypes.data, dtype=float, shape=3, strides=(0,))
    arrays, found = [wp.full(3, 4.0) for _ in range(3)], wp.zeros(3)
    wp.launch(mix, 3, arrays, adj_inputs=[found, None, ones], adjoint=True)
    assert found.list() == [8, 8, 8] and one == 1
    with pytest.raises(RuntimeError, match="cannot share memory"):
        wp.launch(mix, 3, arrays, adj_inputs=[ones, None, found], adjoint=True)
