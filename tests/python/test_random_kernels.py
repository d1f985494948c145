"""Random kernels: lanes, scalar code and Python agree, and gradients match finite differences.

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
    x = random(THREADS)
    fast, general = wp.zeros((THREADS, WIDTH)), wp.zeros((THREADS, WIDTH))
    wp.launch(kernel, THREADS, [wp.array(x), COUNT, fast])
    wp.launch(kernel, THREADS, [strided(x), COUNT, general])
    np.testing.assert_array_equal(fast.numpy(), general.numpy())


@pytest.mark.parametrize("seed", SEEDS)
def test_values_and_gradients_match_python(device, load, seed):
    text = generate(1_000_000 + seed, "float64")
    kernel, reference = load(text).k, as_python(text)
    x0, weights = random(THREADS, dtype=np.float64), random(THREADS, WIDTH, dtype=np.float64)
    x = (strided if seed % 4 == 3 else wp.array)(x0, requires_grad=True)
    out = wp.zeros((THREADS, WIDTH), dtype=wp.float64, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(kernel, THREADS, [x, COUNT, out])
    tape.backward(grads={out: wp.array(weights)})

    def model(values):
        return reference(values.tolist(), COUNT, np.zeros((THREADS, WIDTH)))

    np.testing.assert_allclose(out.numpy(), model(x0), rtol=1e-8, atol=1e-10, err_msg=text)
    for direction in random(2, THREADS, dtype=np.float64):
        slope = np.sum(weights * (model(x0 + 1e-7 * direction) - model(x0 - 1e-7 * direction))) / 2e-7
        assert x.grad.numpy() @ direction == pytest.approx(slope, rel=1e-5, abs=1e-6), text
