"""Each builtin that maps tiles to tiles, with its derivatives, at a shape that no block divides."""

from typing import Any

import numpy as np
import pytest
from tiles import check_derivatives, real

import weft as wp

ROWS, COLUMNS = 11, 13
CASES = {}


def case(model):
    """The function takes a tile, and returns a tuple of them. The model does the same with arrays."""

    def add(function):
        CASES[function.__name__] = wp.func(function), model
        return function

    return add


@wp.func
def blend(x: real, y: real, z: real):
    return x * y + wp.sin(z)


@wp.func
def as_vector(x: real, y: real):
    return wp.vec2d(x, y)


@wp.func
def squared_length(v: wp.vec2d):
    return wp.dot(v, v)


@case(lambda a: (a * a - a / (a + 3) * 2, -a, a * a + np.sin(0.5), np.exp(a), a + a[0, 1] * a, 2 * a * a))
def arithmetic(a: Any):
    three = wp.tile_ones(a.shape, real) * real(3.0)
    summed = a
    wp.tile_axpy(a[0, 1], a, summed)
    mapped = wp.tile_map(blend, a, a, real(0.5))
    lengths = wp.tile_map(squared_length, wp.tile_map(as_vector, a, a))
    return a * a - real(2.0) * (a / (a + three)), -a, mapped, wp.tile_map(wp.exp, a), summed, lengths


@case(lambda a: (np.full((3, 50), a[2, 3]), np.arange(1, 300, 2) * a[1, 1], np.zeros(5), np.trunc(a * 9)))
def makers(a: Any):
    steps = wp.tile_arange(1, 300, 2, dtype=real) * wp.tile_extract(a, 1, 1)
    whole = wp.tile_astype(wp.tile_astype(a * real(9.0), int), real)
    return wp.tile_full((3, 50), a[2, 3], real), steps, wp.tile_zeros(5, real), whole


@case(
    lambda a: (a.T, a[9:1:-3, 1::2], a[4], a[2:5, 3:7], a.reshape(13, 11)[1], np.tile(a[0], (9, 1)), a[:, 2])
)
def views(a: Any):
    window = wp.tile_view(a, (2, 3), (3, 4))
    column = wp.tile_squeeze(wp.tile_view(a, (slice(None), slice(2, 3))))
    repeated = wp.tile_broadcast(a[0], (9, COLUMNS))
    return (
        wp.tile_transpose(a),
        a[9:1:-3, 1::2],
        a[4],
        window,
        wp.tile_reshape(a, (13, -1))[1],
        repeated,
        column,
    )


def writes_model(a):
    b = a.copy()
    b[1:] = b[:-1].copy()
    b[2:4, 3:6] = a[:2, :3] ** 2
    b[5] += a[0]
    b -= a * b
    return a, b, a[[7, 4, 1, -2]], b[[7, 4, 1, -2]]


@case(writes_model)
def writes(a: Any):
    b = a
    b[1:] = b[:-1]
    wp.tile_assign(b, a[:2, :3] * a[:2, :3], (2, 3))
    row = b[5]
    row += a[0]
    b -= a * b
    picks = wp.tile_arange(7, -3, -3, dtype=int)
    return a, b, a[picks, :], wp.tile_slice_indexed(b, (picks,))


@case(
    lambda a: (
        *(a.sum(), a.sum(0), a.sum(1), (a * a).sum(), a.min(), a.max(), a.argmin(), a.argmax()),
        *(a[:2].prod(), a.prod(0), a.max(1)),
    )
)
def reductions(a: Any):
    places = wp.tile_astype(wp.tile_argmin(a), real), wp.tile_astype(wp.tile_argmax(a), real)
    sums = wp.tile_sum(a), wp.tile_sum(a, axis=0), wp.tile_sum(a, axis=-1), wp.tile_dot(a, a)
    folds = (
        wp.tile_reduce(wp.mul, a[:2]),
        wp.tile_reduce(wp.mul, a, axis=0),
        wp.tile_reduce(wp.max, a, axis=1),
    )
    return (
        *(sums[0], sums[1], sums[2], sums[3], wp.tile_min(a), wp.tile_max(a), places[0], places[1]),
        *(folds[0], folds[1], folds[2]),
    )


@case(
    lambda a: (
        a.cumsum(),
        a.cumsum() - a.ravel(),
        *(f.accumulate(a.ravel()) for f in (np.minimum, np.maximum)),
    )
)
def scans(a: Any):
    least, most = wp.tile_scan_min_inclusive(a), wp.tile_scan_max_inclusive(a)
    return wp.tile_scan_inclusive(a), wp.tile_scan_exclusive(a), least, most


@case(lambda a: (np.sort(a.ravel()), np.cos(np.sort(a.ravel()))))
def sort(a: Any):
    values = wp.tile_map(wp.cos, a)
    wp.tile_sort(a, values)
    return a, values


@case(lambda a: (a @ a.T, 0.5 * a.T @ a, 2 * a[:3] @ a.T + 3 * a[:3, :11], a[:5, :5] @ a[:5, :5] * a[0, 0]))
def products(a: Any):
    mixed, unread = a[:3, :11] * real(1.0), wp.tile_full((5, 5), real(wp.nan), real)
    wp.tile_matmul(a[:3], wp.tile_transpose(a), mixed, alpha=2.0, beta=3.0)
    wp.tile_matmul(a[:5, :5], a[:5, :5], unread, alpha=a[0, 0], beta=0.0)
    inner = wp.tile_matmul(wp.tile_transpose(a), a, alpha=0.5)
    return wp.tile_matmul(a, wp.tile_transpose(a)), inner, mixed, unread


@wp.func
def strengthened(a: Any):
    return wp.tile_diag_add(a[:, :ROWS], wp.tile_full(ROWS, real(12.0), real))


def strong(a):
    return a[:, :ROWS] + 12 * np.eye(ROWS)


def mirrored(triangle):
    return triangle + triangle.T - np.diag(np.diag(triangle))


def cholesky_model(a):
    lower, upper = (np.linalg.cholesky(mirrored(half(strong(a)))) for half in (np.tril, np.triu))
    solved = np.linalg.solve(lower @ lower.T, a[:, 12]), np.linalg.solve(upper @ upper.T, a[:, :2])
    return lower, upper.T + np.tril(strong(a), -1), *solved


@case(cholesky_model)
def cholesky(a: Any):
    lower, upper, sides = wp.tile_cholesky(strengthened(a)), strengthened(a), a[:, :2] * real(1.0)
    wp.tile_cholesky_inplace(upper, fill_mode="upper", zero_opposite=False)
    wp.tile_cholesky_solve_inplace(upper, sides, fill_mode="upper")
    return lower, upper, wp.tile_cholesky_solve(lower, a[:, 12]), sides


@case(lambda a: [np.linalg.solve(half(strong(a)), y) for half in (np.tril, np.triu) for y in (a, a[:, 0])])
def triangular_solves(a: Any):
    m, down, up = strengthened(a), a[:, 0] * real(1.0), a[:, 0] * real(1.0)
    wp.tile_lower_solve_inplace(m, down)
    wp.tile_upper_solve_inplace(m, up)
    return wp.tile_lower_solve(m, a), down, wp.tile_upper_solve(m, a), up


def lu_model(a):
    m, pivots = a[:, :ROWS].copy(), []
    for k in range(ROWS):
        pivots.append(k + abs(m[k:, k]).argmax())
        m[[k, pivots[k]]] = m[[pivots[k], k]]
        m[k + 1 :, k] /= m[k, k]
        m[k + 1 :, k + 1 :] -= np.outer(m[k + 1 :, k], m[k, k + 1 :])
    return m, pivots, 0


@case(lu_model)
def lu(a: Any):
    factors, pivots, info = wp.tile_lu(a[:, :ROWS])
    return factors, wp.tile_astype(pivots, real), wp.tile_astype(info, real)


def fourier_model(a):
    rows = [(a[:2, :n] + 1j * a[2:4, :n]) for n in (8, 12)]
    long = (a.ravel()[:128] + 1j * a.ravel()[15:])[None]
    results = np.fft.fft(rows[0]), np.fft.ifft(rows[1]) * 12, np.fft.fft(long)
    return [z.real + 2 * z.imag for z in results]


@wp.func
def folded(z: wp.vec2d):
    return z[0] + real(2.0) * z[1]


@case(fourier_model)
def fourier(a: Any):
    flat = wp.tile_reshape(a, (1, -1))
    short, mixed = (
        wp.tile_map(as_vector, a[:2, :8], a[2:4, :8]),
        wp.tile_map(as_vector, a[:2, :12], a[2:4, :12]),
    )
    long = wp.tile_map(as_vector, flat[:, :128], flat[:, 15:])
    wp.tile_fft(short)
    wp.tile_ifft(mixed)
    wp.tile_fft(long)
    return wp.tile_map(folded, short), wp.tile_map(folded, mixed), wp.tile_map(folded, long)


def loop_model(a):
    p, total = a.copy(), a.copy()
    for _ in range(40):
        p = np.sin(p * a + 1)
        total += p
    return p, total


@case(loop_model)
def overwritten_in_a_loop(a: Any):
    p, total = a, a
    trips = int(0)
    while trips < 40:
        p = wp.tile_map(wp.sin, p * a + wp.tile_ones(a.shape, real))
        total += p
        trips += 1
    return p, total


def kernel_for(function):
    @wp.kernel(module="unique")
    def apply(x: wp.array3d[real], out: wp.array2d[real]):
        block = wp.tid()
        results = function(wp.tile_load(x[block], (ROWS, COLUMNS)))
        start = 0
        for i in range(len(results)):
            dense = results[i] * real(1.0)
            flat = wp.tile_reshape(dense, (-1,))
            wp.tile_store(out[block], flat, start)
            start += len(flat)

    return apply


@pytest.mark.parametrize("name", CASES)
def test_values_and_derivatives(name, lanes):
    function, model = CASES[name]
    kernel = kernel_for(function)
    check_derivatives(
        lambda x, out: wp.launch_tiled(kernel, 2, [x, out], block_dim=lanes),
        lambda x: np.array([np.concatenate([np.ravel(part) for part in model(a)]) for a in x]),
        np.random.default_rng(1).uniform(-1, 1, (2, ROWS, COLUMNS)),
        ("reverse", "jvp", "hvp") if name in ("products", "overwritten_in_a_loop") else ("reverse", "jvp"),
    )
