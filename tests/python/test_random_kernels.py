"""Random kernels: lanes, scalar code and Python agree, and so do reverse mode, forward mode and finite
differences.

WEFT_TESTS_RANDOM_KERNELS sets how many there are.
"""

import os

import numpy as np
import pytest
from random_kernels import WIDTH, as_python, generate
from support import random, strided

import weft as wp

SEEDS = range(int(os.environ.get("WEFT_TESTS_RANDOM_KERNELS", "12")))
THREADS, COUNT = 19, 3


@pytest.mark.parametrize("seed", SEEDS)
def test_both_variants_compute_the_same_bits(device, load, seed):
    kernel = load(generate(seed, "float32")).k
    results = []
    for make in (wp.array, strided):
        y, out = wp.array(random(THREADS, WIDTH)), wp.zeros((THREADS, WIDTH))
        wp.launch(kernel, THREADS, [make(random(THREADS)), COUNT, y, out])
        results.append([y.numpy(), out.numpy()])
    np.testing.assert_array_equal(*results)


def record(kernel, start, make=wp.array):
    """Runs the kernel twice. `start` has x in its first column, and y in the others."""
    x, y = make(start[:, 0], requires_grad=True), wp.array(start[:, 1:], requires_grad=True)
    out = wp.zeros_like(y)
    with wp.Tape() as tape:
        for count in (COUNT, 1):
            wp.launch(kernel, THREADS, [x, count, y, out])
    return tape, x, y, out


def joined(*arrays):
    return np.column_stack([array.numpy() for array in arrays])


@pytest.mark.parametrize("seed", SEEDS)
def test_values_and_derivatives_match_python(device, load, seed):
    text = generate(1_000_000 + seed, "float64")
    kernel, reference = load(text).k, as_python(text)
    start, direction = random(2, THREADS, 1 + WIDTH, dtype=np.float64)
    weights = random(THREADS, 2 * WIDTH, dtype=np.float64)

    def model(values):
        y, out = values[:, 1:].copy(), np.zeros((THREADS, WIDTH))
        for count in (COUNT, 1):
            reference(values[:, 0].tolist(), count, y, out)
        return np.column_stack([y, out])

    tape, x, y, out = record(kernel, start, strided if seed % 4 == 3 else wp.array)
    tangents = tape.jvp({x: wp.array(direction[:, 0]), y: wp.array(direction[:, 1:])}, [y, out])
    forward = joined(*tangents.values())
    tape.backward(grads={y: wp.array(weights[:, :WIDTH]), out: wp.array(weights[:, WIDTH:])})
    reverse = np.sum(joined(x.grad, y.grad) * direction)
    differences = (model(start + 1e-7 * direction) - model(start - 1e-7 * direction)) / 2e-7
    np.testing.assert_allclose(joined(y, out), model(start), rtol=1e-8, atol=1e-10, err_msg=text)
    np.testing.assert_allclose(forward, differences, rtol=1e-5, atol=1e-6, err_msg=text)
    assert reverse == pytest.approx(np.sum(forward * weights), rel=1e-9, abs=1e-10), text


@wp.kernel
def add_squares(values: wp.array2d[wp.float64], loss: wp.array[wp.float64]):
    i, j = wp.tid()
    loss[0] += values[i, j] * values[i, j]


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_second_derivatives_match_differences_of_gradients(device, load, seed):
    text = generate(2_000_000 + seed, "float64")
    kernel = load(text).k
    start, direction = random(2, THREADS, 1 + WIDTH, dtype=np.float64)

    def with_loss(values):
        tape, x, y, out = record(kernel, values)
        loss = wp.zeros(1, dtype=wp.float64, requires_grad=True)
        with tape:
            for result in (y, out):
                wp.launch(add_squares, result.shape, [result, loss])
        return tape, x, y, loss

    def gradient(values):
        tape, x, y, loss = with_loss(values)
        tape.backward(loss)
        return joined(x.grad, y.grad)

    tape, x, y, loss = with_loss(start)
    product = tape.hvp(loss, {x: wp.array(direction[:, 0]), y: wp.array(direction[:, 1:])})
    differences = (gradient(start + 1e-7 * direction) - gradient(start - 1e-7 * direction)) / 2e-7
    np.testing.assert_allclose(joined(*product.values()), differences, rtol=1e-5, atol=1e-5, err_msg=text)
