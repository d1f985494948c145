"""Products of tiles in each precision, pivoted factors, and errors in programs with tiles."""

import numpy as np
import pytest
from tiles import check_derivatives, real

import weft as wp


def product_kernel(dtype, shape, precision, layout):
    rows, columns, depth = shape

    @wp.kernel(module="unique")
    def multiply(a: wp.array2d[dtype], b: wp.array2d[dtype], c: wp.array2d[float], steps: int):
        total = wp.tile_load(c, (rows, columns))
        for k in range(steps):
            if wp.static("a" in layout):
                left = wp.tile_transpose(wp.tile_load(a, (depth, rows), (k * depth, 0)))
            elif wp.static("shifted" in layout):
                left = wp.tile_load(a, (rows, depth + 8), (0, k * depth - 1))[:, 1 : depth + 1]
            else:
                left = wp.tile_load(a, (rows, depth), (0, k * depth))
            if wp.static("b" in layout):
                right = wp.tile_transpose(wp.tile_load(b, (columns, depth), (0, k * depth)))
            else:
                right = wp.tile_load(b, (depth, columns), (k * depth, 0))
            wp.tile_matmul(left, right, total, precision=precision)
        wp.tile_store(c, total)

    return multiply


# Small integers are exact in all of these, so any misplaced element shows.
@pytest.mark.parametrize(
    ("dtype", "precision", "shape", "block_dim", "layout"),
    [
        (wp.float16, "default", (64, 64, 32), 128, ""),
        (wp.float16, "default", (16, 24, 16), 64, "b"),
        (wp.bfloat16, "default", (32, 16, 48), 32, ""),
        (wp.float16, "default", (32, 16, 32), 32, "a"),
        (wp.float16, "default", (16, 16, 16), 32, "shifted"),
        (wp.float32, "default", (16, 16, 16), 32, "shifted"),
        (wp.float16, "default", (9, 10, 11), 100, ""),
        (wp.float32, "tf32", (32, 32, 16), 64, ""),
        (wp.float32, "tf32", (16, 8, 8), 128, "b"),
        (wp.float32, "default", (64, 64, 32), 128, ""),
        (wp.float32, "default", (32, 48, 20), 64, "b"),
        (wp.float32, "default", (19, 37, 5), 32, ""),
    ],
)
def test_products_in_a_loop(device, dtype, precision, shape, block_dim, layout):
    rows, columns, depth = shape
    random = np.random.default_rng(3)
    a, b, c = (
        random.integers(-4, 5, size).astype(np.float32)
        for size in ((rows, 3 * depth), (3 * depth, columns), (rows, columns))
    )
    factors = [
        wp.array(m, dtype=dtype)
        for m in (a.T.copy() if "a" in layout else a, b.T.copy() if "b" in layout else b)
    ]
    total = wp.array(c)
    kernel = product_kernel(dtype, shape, precision, layout)
    wp.launch_tiled(kernel, 1, [*factors, total, 3], block_dim=block_dim)
    np.testing.assert_array_equal(total.numpy(), c + a @ b)


SIZE = 6


@wp.kernel
def factor_symmetric(a: wp.array3d[real], pivots: wp.array2d[int], out: wp.array3d[real]):
    i = wp.tid()
    factors, swaps, _ = wp.tile_ldlt(wp.tile_load(a[i], (SIZE, SIZE)))
    wp.tile_store(out[i], factors)
    wp.tile_store(pivots[i], swaps)


def eliminate_blocks(a, pivots):
    """The packed factors, given which rows change places and which blocks have two."""
    a, k = np.tril(a) + np.tril(a, -1).T, 0
    while k < SIZE:
        end, other = (k + 1, pivots[k]) if pivots[k] >= 0 else (k + 2, -pivots[k] - 1)
        a[[end - 1, other]] = a[[other, end - 1]]
        a[:, [end - 1, other]] = a[:, [other, end - 1]]
        multipliers = np.linalg.solve(a[k:end, k:end], a[end:, k:end].T).T
        a[end:, end:] -= multipliers @ a[end:, k:end].T
        a[end:, k:end] = multipliers
        k = end
    return np.tril(a)


def test_symmetric_indefinite_factors(lanes):
    matrices = np.random.default_rng(4).uniform(-1, 1, (3, SIZE, SIZE))
    matrices[1][np.diag_indices(SIZE)] = 0
    matrices[2] += 9 * np.eye(SIZE)
    pivots, factors = wp.zeros((3, SIZE), dtype=int), wp.zeros(matrices.shape, dtype=real)

    def launch(x, out):
        wp.launch_tiled(factor_symmetric, 3, [x, pivots, out], block_dim=lanes)

    launch(wp.array(matrices), factors)
    chosen = pivots.numpy().copy()
    assert chosen[1, 0] < 0 and list(chosen[2]) == list(range(SIZE))
    assert abs(np.tril(factors.numpy(), -1)).max() < 3
    check_derivatives(launch, lambda x: np.array(list(map(eliminate_blocks, x, chosen))), matrices)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("a + a[1:]", r"tiles of one shape, but found tile\[float32, 4, 6\] and tile\[float32, 3, 6\]"),
        ("wp.tile_matmul(a, a)", r"tile\[float32, 4, 6\]"),
        ("wp.tile_cholesky(a)", "expected a square tile"),
        ("wp.tile_load(x, 4)", "dimension"),
        ("wp.tile_zeros(x.shape[0])", "known only at run time"),
        ("wp.tile_zeros((2, 0))", "positive"),
        ("wp.tile_view(a, (3, 0), (2, 2))", "2 elements from 3 on"),
        ("wp.tile_reshape(a, (5, -1))", "the 24 elements"),
        ("wp.tile_assign(wp.tile_broadcast(a[0], (4, 6)), a)", "found a broadcast"),
        ("wp.tile_matmul(a[:, :4], a, wp.tile_zeros((5000, 6)))", "5000"),
        (
            "wp.tile_store(x, wp.tile_transpose(wp.tile_load(x, (5000, 4000))))",
            r"(?s)shared memory.*80000000 bytes for 5000 x 4000 of float32 at .*made0.py:5",
        ),
    ],
)
def test_errors_name_the_line(device, load, statement, message):
    module = load(f"""
        @wp.kernel
        def wrong(x: wp.array2d[float]):
            a = wp.tile_load(x, (4, 6))
            {statement}
    """)
    with pytest.raises((wp.WarpCodegenError, wp.WarpCodegenValueError), match=message) as caught:
        wp.launch_tiled(module.wrong, 1, [wp.zeros((4, 6))], block_dim=32)
    assert "made0.py:5" in str(caught.value)
