"""A kernel that is large enough to be split into parts computes what Python does."""

import numpy as np
import pytest
from support import random, strided

import weft as wp

STEPS = 2100

SOURCE = """
@wp.kernel(mode={mode!r})
def k(x: wp.array[wp.float64], trips: int, out: wp.array[wp.float64]):
    i = wp.tid()
    a, b = x[i], x[0]
    for trip in range(trips):
        if a > -0.9:
{steps}
            a += x[i + trip]
    out[i] = a + b
"""


def steps():
    """Each is nearly a quarter turn, so neither values nor gradients die away."""
    lines = [f"a, b = b - a * a * a * wp.float64({step / 1e7:.7f}), -a" for step in range(STEPS)]
    return "\n".join(" " * 12 + line for line in lines)


def model(x, count):
    a, b = x[:count], np.full(count, x[0])
    for trip in range(2):
        runs, c, d = a.real > -0.9, a, b
        for step in range(STEPS):
            c, d = d - c * c * c * (step / 1e7), -c
        a, b = np.where(runs, c + x[trip : count + trip], a), np.where(runs, d, b)
    return a + b


@pytest.mark.parametrize("make", [wp.array, strided])
def test_values(device, load, make):
    kernel = load(SOURCE.format(mode="release", steps=steps())).k
    assert "part3(" in kernel.listing()
    values, out = random(22, dtype=np.float64), wp.zeros(21, dtype=wp.float64)
    wp.launch(kernel, 21, [make(values), 2, out])
    np.testing.assert_allclose(out.numpy(), model(values, 21), rtol=1e-9)


def test_gradient(device, load):
    kernel = load(SOURCE.format(mode="release", steps=steps())).k
    values = random(22, dtype=np.float64)
    x, out = wp.array(values, requires_grad=True), wp.zeros(21, dtype=wp.float64, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(kernel, 21, [x, 2, out])
    tape.backward(grads={out: wp.ones_like(out)})
    expected = [model(values + 1e-30j * step, 21).sum().imag / 1e-30 for step in np.eye(22)]
    np.testing.assert_allclose(x.grad.numpy(), expected, rtol=1e-8, atol=1e-12)


def test_a_failed_check_ends_the_thread(device, load):
    kernel = load(SOURCE.format(mode="debug", steps=steps())).k
    out = wp.zeros(1, dtype=wp.float64)
    with pytest.raises(IndexError, match="index 1 is out of range"):
        wp.launch(kernel, 1, [wp.ones(1, dtype=wp.float64), 2, out])
    assert out.numpy()[0] == 0
