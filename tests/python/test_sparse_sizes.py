"""BSR matrices against SciPy, at the sizes where the code changes its ways.

The numbers are small positive integers, so results are exact and no block cancels.
"""

import numpy as np
import pytest
from matrices import ints
from support import HUGE, around

import weft as wp
from weft import sparse

scipy = pytest.importorskip("scipy.sparse")


def check_same(matrix, expected):
    expected = expected.tocsr() if matrix.block_size == 1 else expected.tobsr(matrix.block_shape)
    expected.sort_indices()
    count = matrix.nnz_sync()
    assert matrix.shape == expected.shape
    assert np.array_equal(matrix.offsets.numpy()[: matrix.nrow + 1], expected.indptr)
    assert np.array_equal(matrix.columns.numpy()[:count], expected.indices)
    assert np.array_equal(matrix.values.numpy()[:count], expected.data)


def check_all(rng, size, rows, columns, side=1):
    """Triplets, a transpose, a sum, and products with a vector and a matrix."""
    blocks = rng.integers(1, 4, (len(rows), side, side), dtype=np.int8).astype(np.float32)
    matrix = sparse.bsr_zeros(size, size, float if side == 1 else wp.types.matrix((side, side), float))
    sparse.bsr_set_from_triplets(matrix, ints(rows), ints(columns), wp.array(blocks, dtype=float))
    inner = np.arange(side, dtype=np.int32)
    i, j = np.broadcast_arrays(
        rows[:, None, None] * side + inner[:, None], columns[:, None, None] * side + inner
    )
    a = scipy.csr_array((blocks.ravel(), (i.ravel(), j.ravel())), matrix.shape)
    del blocks, i, j
    check_same(matrix, a)

    x = rng.integers(1, 4, size * side, dtype=np.int8).astype(np.float32)
    assert np.array_equal((matrix @ wp.array(x)).numpy().ravel(), a @ x)
    assert np.array_equal((wp.array(x) @ matrix).numpy().ravel(), x @ a)
    check_same(matrix @ matrix, a @ a)
    turned, b = sparse.bsr_transposed(matrix), a.T.tocsr()
    check_same(turned, b)
    check_same(sparse.bsr_axpy(matrix, turned, 2, 3), 2 * a + 3 * b)


@pytest.mark.parametrize("side", [1, 3])
def test_every_number_of_rows(device, side):
    rng = np.random.default_rng(side)
    for size in around(8, 32, 128, 256):
        check_all(rng, size, *rng.integers(0, size or 1, (2, 3 * size)), side)


def test_rows_around_the_tiles_of_a_scan(real_device):
    rng = np.random.default_rng(2)
    for size in around(8191, 16383)[2:]:  # there is one more offset
        check_all(rng, size, *rng.integers(0, size, (2, 2 * size)))


def test_every_number_of_triplets(device):
    rng = np.random.default_rng(3)
    for count in around(32, 128, 256, 1024, 3000):
        check_all(rng, 100, *rng.integers(0, 100, (2, count)))


@pytest.mark.parametrize(("side", "lengths"), [(1, (24, 32, 128, 256, 384, 1024)), (3, (116,))])
def test_every_length_of_a_row(device, side, lengths):
    rng = np.random.default_rng(4)
    for length in around(*lengths):
        columns = np.append(rng.permutation(length + 2)[:length], 0)
        check_all(rng, length + 2, np.append(np.zeros(length, int), 1), columns, side)


def test_a_row_around_the_window_of_a_product(real_device):
    rng = np.random.default_rng(5)
    for length in around(8192)[2:]:
        check_all(rng, length, np.zeros(length, int), rng.permutation(length))


def test_more_than_2_to_the_24_rows_and_blocks(real_device):
    rng = np.random.default_rng(6)
    rows = np.arange(HUGE + 1000, dtype=np.int32) % HUGE
    check_all(rng, HUGE, rows, (rows + rng.integers(0, 3, len(rows), dtype=np.int8)) % HUGE)
