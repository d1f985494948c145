"""The dense linear algebra that one thread does on flat arrays, against NumPy."""

import numpy as np
import pytest
from support import random

import weft as wp

Floats = wp.array[float]


@wp.kernel
def gemm(t1: int, t2: int, a: Floats, b: Floats, c: Floats):
    wp.dense_gemm(2, 3, 4, t1, t2, a, b, c)


@pytest.mark.parametrize("t1", [0, 1])
@pytest.mark.parametrize("t2", [0, 1])
def test_gemm_and_its_gradient(device, t1, t2):
    def stored(matrix, transposed):
        return (matrix.T if transposed else matrix).ravel()

    a, b, weights = random(2, 4), random(4, 3), random(2, 3)
    arrays = [wp.array(x, requires_grad=True) for x in (stored(a, t1), stored(b, t2), random(6))]
    with wp.Tape() as tape:
        wp.launch(gemm, 1, [t1, t2, *arrays])
    tape.backward(grads={arrays[2]: wp.array(weights.ravel())})
    np.testing.assert_allclose(arrays[2].numpy(), (a @ b).ravel(), atol=1e-6)
    np.testing.assert_allclose(arrays[0].grad.numpy(), stored(weights @ b.T, t1), atol=1e-6)
    np.testing.assert_allclose(arrays[1].grad.numpy(), stored(a.T @ weights, t2), atol=1e-6)


def test_factor_and_solve(device):
    @wp.kernel
    def solve(n: int, a: Floats, factor: Floats, b: Floats, x: Floats):
        wp.dense_chol(n, a, 0.5, factor)
        wp.dense_solve(n, a, factor, b, x)
        wp.dense_subs(n, factor, b, b)

    a, b = random(5, 5) @ random(5, 5).T, random(5)
    factor, in_place, x = wp.zeros(25), wp.array(b), wp.zeros(5)
    wp.launch(solve, 1, [5, wp.array(np.tril(a).ravel()), factor, in_place, x])
    np.testing.assert_allclose(factor.numpy().reshape(5, 5), np.linalg.cholesky(a + np.eye(5) / 2), atol=1e-6)
    np.testing.assert_allclose(
        [x.numpy(), in_place.numpy()], [np.linalg.solve(a + np.eye(5) / 2, b)] * 2, atol=1e-5
    )
