"""`weft.fem.linalg` against NumPy."""

import numpy as np
import pytest
from support import random

import weft as wp
from weft.fem import linalg


@pytest.mark.parametrize(("size", "dtype"), [(2, wp.float32), (3, wp.float64), (6, wp.float32)])
def test_factorizations(device, size, dtype):
    matrix = wp.types.matrix((size, size), dtype)

    @wp.kernel(module="unique", enable_backward=False)
    def factor(given: wp.array[matrix], out: wp.array2d[matrix]):
        i = wp.tid()
        a = given[i]
        out[i, 0], out[i, 1] = linalg.householder_qr_decomposition(a)
        out[i, 2], out[i, 3] = linalg.householder_make_hessenberg(a)
        out[i, 4] = linalg.inverse_qr(a + wp.identity(size, dtype) * dtype(9))
        values, vectors = linalg.symmetric_eigenvalues_qr(linalg.symmetric_part(a), dtype(0))
        out[i, 5], out[i, 6] = wp.diag(values), vectors
        values, vectors = linalg.tridiagonal_symmetric_eigenvalues_qr(a[0], a[1], out[i, 0], dtype(0))
        out[i, 7] = wp.transpose(vectors) @ wp.diag(values) @ vectors

    given = np.array([*random(5, size, size), np.zeros((size, size)), np.eye(size), np.ones((size, size))])
    out = wp.zeros((len(given), 8), dtype=matrix)
    wp.launch(factor, len(given), [wp.array(given, dtype=matrix), out])
    close = {"atol": 2e-5 if dtype is wp.float32 else 1e-12}
    for a, (q, r, u, h, inverse, d, p, rebuilt) in zip(given, out.numpy(), strict=True):
        for orthonormal in (q, u, p):
            np.testing.assert_allclose(orthonormal @ orthonormal.T, np.eye(size), **close)
        np.testing.assert_allclose(q @ np.triu(r), a, **close)
        np.testing.assert_allclose(u @ np.triu(h, -1) @ u.T, a, **close)
        np.testing.assert_allclose(inverse, np.linalg.inv(a + 9 * np.eye(size)), **close)
        np.testing.assert_allclose(p.T @ d @ p, (a + a.T) / 2, **close)
        banded = np.diag(a[0]) + np.diag(a[1, :-1], 1) + np.diag(a[1, :-1], -1)
        np.testing.assert_allclose(rebuilt, q.T @ banded @ q, **close)


def test_products_and_parts(device):
    @wp.kernel(enable_backward=False)
    def parts(m: wp.mat22, v: wp.vec2, out: wp.array[float]):
        out[0], out[1] = linalg.generalized_inner(2.0, 3.0), linalg.generalized_inner(v, v)
        out[2], out[3] = linalg.generalized_inner(m, m), linalg.generalized_inner(m, v)[1]
        out[4], out[5] = linalg.generalized_inner(v, m)[1], linalg.generalized_outer(v, v)[0, 1]
        out[6] = linalg.generalized_outer(2.0, v)[1]
        out[7] = linalg.generalized_outer(wp.quat(1.0, 2.0, 3.0, 4.0), v)[3, 1]
        out[8], out[9] = linalg.skew_part(m), linalg.spherical_part(m)[1, 1]
        out[10] = wp.length(linalg.skew_part(wp.skew(wp.vec3(1.0, 2.0, 3.0))) - wp.vec3(1.0, 2.0, 3.0))

    out = wp.zeros(11)
    wp.launch(parts, 1, [wp.mat22(1, 2, 4, 8), wp.vec2(1, 10), out])
    assert out.numpy().tolist() == [6, 101, 85, 82, 82, 10, 20, 40, 1, 4.5, 0]
    y = wp.ones(2, dtype=wp.vec2)
    linalg.array_axpy(wp.full(2, wp.vec2(1, 2)), y, 3, -1)
    assert y.numpy().tolist() == [[2, 5]] * 2


@pytest.mark.parametrize("scale", [1e-180, 1e180])
def test_entries_whose_squares_are_out_of_range(device, scale):
    @wp.kernel(module="unique", enable_backward=False)
    def solve(given: wp.mat33d, inverse: wp.array[wp.mat33d], values: wp.array[wp.vec3d]):
        inverse[0] = linalg.inverse_qr(given)
        values[0] = linalg.symmetric_eigenvalues_qr(given, wp.float64(0))[0]
        wp.expect_near(wp.trace(given @ inverse[0]), 3.0, 1e-12)

    base = np.array([[4, 1, -2], [1, 3, 0.5], [-2, 0.5, 5]])
    inverse, values = wp.zeros(1, dtype=wp.mat33d), wp.zeros(1, dtype=wp.vec3d)
    wp.launch(solve, 1, [wp.mat33d(scale * base), inverse, values])
    np.testing.assert_allclose(inverse.numpy()[0] * scale, np.linalg.inv(base), atol=1e-14)
    np.testing.assert_allclose(np.sort(values.numpy()[0]) / scale, np.linalg.eigvalsh(base))
