"""float16 against NumPy's, bit for bit."""

import numpy as np
import pytest
from support import random, strided

import weft as wp

EVERY_HALF = np.arange(2**16, dtype=np.uint16).view(np.float16)


@pytest.mark.parametrize("make", [wp.array, strided])
def test_conversions_and_arithmetic(device, make):
    @wp.kernel
    def compute(
        halves: wp.array[wp.float16], floats: wp.array[float], wide: wp.array[float], out: wp.array[wp.vec3h]
    ):
        i = wp.tid()
        h = halves[i]
        wide[i] = float(h)
        out[i] = wp.vec3h(wp.float16(floats[i]), h * 0.3 + h, wp.where(h < 1, h / 7, wp.sqrt(h)))

    with np.errstate(all="ignore"):
        exact = EVERY_HALF.astype(np.float32)
        floats = (exact + np.roll(exact, 1)) / 2 * np.where(np.arange(2**16) % 3, 1, np.float32(1.0001))
        third = np.where(EVERY_HALF < 1, EVERY_HALF / np.float16(7), np.sqrt(EVERY_HALF))
        expected = [floats.astype(np.float16), EVERY_HALF * np.float16(0.3) + EVERY_HALF, third]
    wide, out = wp.zeros(2**16), wp.zeros(2**16, dtype=wp.vec3h)
    wp.launch(compute, 2**16, [make(EVERY_HALF), wp.array(floats, dtype=float), wide, out])
    np.testing.assert_array_equal(wide.numpy(), exact)
    np.testing.assert_array_equal(out.numpy().T, expected)


def test_atomics_and_gradients(device):
    @wp.kernel
    def weigh(x: wp.array[wp.float16], by: wp.float16, loss: wp.array[wp.float16], most: wp.array[int]):
        loss[0] += x[wp.tid() % 3] * x[wp.tid() % 3] * by
        wp.atomic_max(most, 0, int(x[wp.tid() % 3]))

    x = wp.array([1, 2, 3], dtype=wp.float16, requires_grad=True)
    loss, most = wp.zeros(1, dtype=wp.float16, requires_grad=True), wp.zeros(1, dtype=int)
    with wp.Tape() as tape:
        wp.launch(weigh, 30, [x, 0.5, loss, most])
    tape.backward(loss)
    assert (loss.numpy()[0], most.numpy()[0], tape.gradients[x].numpy().tolist()) == (70, 3, [10, 20, 30])


def test_in_python():
    a, b = random(2, dtype=np.float16)
    assert float(wp.float16(a) * wp.float16(b)) == a * b and wp.float16(1e6).value == np.inf
    assert list(wp.vec2h(a, b) + wp.vec2h(b)) == [a + b, b + b]
