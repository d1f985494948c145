"""BSR matrices against dense NumPy arrays. The numbers are small integers, so results are exact."""

import gc
import pickle

import numpy as np
import pytest
from matrices import (
    block_type,
    dense,
    ints,
    mask,
    places,
    random_matrix,
    random_triplets,
    scatter,
    small_numbers,
)
from numpy.testing import assert_array_equal as same
from support import strided

import weft as wp
from weft import _core, sparse

SIZES = [(0, 0), (0, 3), (3, 0), (1, 1), (7, 5), (90, 41)]
KINDS = [((1, 1), wp.float32), ((3, 3), wp.float32), ((2, 3), wp.float64), ((2, 2), wp.float16)]
kinds = pytest.mark.parametrize(("block", "scalar"), KINDS)


@pytest.fixture
def rng():
    return np.random.default_rng(6)


# Building


@kinds
def test_triplets(device, rng, block, scalar):
    for size in SIZES:
        for count in (0, 1, 255, 257):
            matrix, expected = random_matrix(rng, size, block, count, scalar)
            same(dense(matrix), expected)
            assert matrix.shape == expected.shape and matrix.nnz_sync() == len(places(matrix)[0])


@pytest.mark.parametrize("length", [24, 25, 128, 129, 1024, 1025, 8193])
def test_triplets_of_long_rows_are_summed_in_order(device, rng, length):
    rows = rng.permutation(np.repeat([0, 1, 3], [5, length, length // 3]))
    columns, values = rng.integers(0, length // 2, rows.size), rng.normal(size=rows.size).astype(np.float32)
    expected = np.zeros((4, length), np.float32)
    np.add.at(expected, (rows, columns), values)
    same(dense(sparse.bsr_from_triplets(4, length, ints(rows), ints(columns), wp.array(values))), expected)


def test_options_of_triplets(device):
    rows, columns = strided(np.int32([1, 0, 1, 0])), ints([2, 1, 0, 0])
    values = strided(np.float32([5, -0.0, np.nan, 7]))
    matrix = sparse.bsr_from_triplets(2, 3, rows, columns, values)
    same(places(matrix)[2], [0, 0, 2])
    sparse.bsr_set_from_triplets(matrix, rows, columns, values, count=ints([2]), prune_numerical_zeros=False)
    same(places(matrix)[2], [1, 2])
    sparse.bsr_set_from_triplets(matrix, rows, columns, wp.full(4, 3.0), topology="masked")
    same(dense(matrix), [[0, 3, 0], [0, 0, 3]])
    sparse.bsr_set_from_triplets(matrix, rows, columns)
    assert matrix.nnz_sync() == 4 and not dense(matrix).any()


def test_padded_rows_that_do_not_fit_are_empty_and_reported(device):
    matrix = sparse.bsr_zeros(3, 4, float, row_capacity=ints([1, 0, 3]))
    assert (matrix.nnz, matrix.status_sync()) == (4, sparse.BSR_STATUS_SUCCESS)
    sparse.bsr_set_from_triplets(
        matrix, ints([0, 0, 2, 2]), ints([1, 2, 3, 0]), wp.ones(4), topology="padded"
    )
    same(dense(matrix), [[0] * 4, [0] * 4, [1, 0, 0, 1]])
    same(matrix.uncompress_rows().numpy(), [-1, 2, 2, -1])
    assert matrix.status_sync() == sparse.BSR_STATUS_ROW_CAPACITY_EXCEEDED
    matrix.clear_status()
    assert matrix.status_message() == "success"
    same(sparse.bsr_copy(matrix, topology="padded").offsets.numpy(), [0, 1, 1, 4])
    sparse.bsr_set_zero(matrix, 5, topology="padded")
    same(matrix.offsets.numpy(), [0, 1, 1, 4, 4, 4])
    assert not dense(matrix).any()
    sparse.bsr_set_zero(matrix)
    assert matrix.row_counts is None and matrix.nnz == 0


@pytest.mark.parametrize("topology", ["compact", "padded"])
def test_compress(device, topology):
    matrix = sparse.bsr_zeros(2, 4, float, row_capacity=4)
    matrix.columns.assign([3, 1, 3, 0, 2, 0, -1, 1])
    matrix.values.assign([1, 2, 4, 9, 3, 0, 8, 9])
    matrix.row_counts.assign([3, 3])
    assert sparse.bsr_compress(matrix, topology=topology) is matrix
    same(dense(matrix), [[0, 2, 0, 5], [0, 0, 3, 0]])
    same(matrix.offsets.numpy(), [0, 2, 3] if topology == "compact" else [0, 4, 8])


@pytest.mark.parametrize(
    ("part", "wrong", "text"),
    [
        ("row_counts", [1, 3], "row 1 has room for 2 blocks, but its count is 3"),
        ("row_counts", [-1, 0], "its count is -1"),
        ("offsets", [0, 2, 5], "row 1 is from 2 to 5"),
        ("offsets", [0, 3, 2], "row 1 is from 3 to 2"),
    ],
)
def test_compress_refuses_rows_beyond_their_room(cpu, part, wrong, text):
    matrix = sparse.bsr_zeros(2, 4, float, row_capacity=2)
    matrix.columns.assign([3, 1, 2, 0])
    with wp.ScopedCapture() as capture:
        sparse.bsr_compress(matrix, topology="padded")
    getattr(matrix, part).assign(wrong)
    for call in lambda: sparse.bsr_compress(matrix), lambda: wp.capture_launch(capture.graph):
        with pytest.raises(ValueError, match=text):
            call()
    same(matrix.columns.numpy(), [3, 1, 2, 0])


def test_a_capture_reads_only_counts_that_it_leaves_alone(device):
    padded, changed = sparse.bsr_zeros(2, 2, float, row_capacity=2), sparse.bsr_identity(3, float)
    unused = sparse.bsr_identity(4, float)
    with wp.ScopedCapture():
        sparse.bsr_compress(padded, topology="padded")
        sparse.bsr_set_zero(changed)
        made = sparse.bsr_zeros(2, 2, float)
        for read in changed.nnz_sync, made.nnz_sync, padded.status_sync, padded.mean_row_count_sync:
            with pytest.raises(RuntimeError, match="captur"):
                read()
        if device.is_cpu:
            assert unused.nnz_sync() == 4


def test_diagonals(device, rng):
    blocks = small_numbers(rng, 4, 2, 3)
    matrix = sparse.bsr_diag(strided(blocks.astype(np.float64)), 4, 6)
    same(dense(matrix), scatter((4, 6), np.arange(4), np.arange(4), blocks))
    same(sparse.bsr_get_diag(-2 * matrix).numpy(), -2 * blocks)
    matrix, expected = random_matrix(rng, (9, 7), count=40)
    out = strided(np.full(8, 9.0))
    same(sparse.bsr_get_diag(matrix, out).numpy(), [*np.diag(expected), 9])
    sparse.bsr_set_diag(matrix, 3.0)
    same(dense(matrix), 3 * np.eye(9, 7))
    same(dense(sparse.bsr_identity(3, wp.mat22)), np.eye(6))
    same(dense(sparse.bsr_diag(wp.mat22(1, 2, 3, 4), 2)), np.kron(np.eye(2), [[1, 2], [3, 4]]))
    same(dense(sparse.bsr_diag(2.0, cols_of_blocks=2)), 2 * np.eye(2))


# Algebra


@kinds
@pytest.mark.parametrize("padded", [False, True])
def test_products_with_vectors(device, rng, block, scalar, padded):
    for size, count in [*((size, None) for size in SIZES), ((3, 900), 700), ((300, 40), 9000)]:
        if scalar is wp.float16 and count:
            continue
        matrix, a = random_matrix(rng, size, block, count, scalar, padded)
        for transpose, m in ((False, a), (True, a.T)):
            x, y = small_numbers(rng, m.shape[1]), small_numbers(rng, m.shape[0])
            given, out = wp.array(x, dtype=scalar), wp.array(y, dtype=scalar)
            same(sparse.bsr_mv(matrix, given, out, 2, -3, transpose).numpy(), 2 * m @ x - 3 * y)
            out.fill_(np.nan)
            same(sparse.bsr_mv(matrix, given, out, transpose=transpose).numpy(), m @ x)


@pytest.mark.parametrize("scalar", [wp.float32, wp.float64, wp.int32])
def test_every_shape_of_block_on_the_cpu(cpu, rng, scalar):
    for block in [(n, n) for n in range(1, 9)] + [(1, 3), (3, 1), (7, 3), (13, 19)]:
        matrix, a = random_matrix(rng, (11, 11), block, 40, scalar)
        x, y = small_numbers(rng, a.shape[1]), small_numbers(rng, a.shape[0])
        same((matrix @ wp.array(x, dtype=scalar)).numpy().ravel(), a @ x)
        same((wp.array(y, dtype=scalar) @ matrix).numpy().ravel(), y @ a)
        same(dense(matrix @ matrix.transpose()), a @ a.T)


def test_large_blocks(device, rng):
    matrix, a = random_matrix(rng, (3, 4), (33, 9), 12)
    x = small_numbers(rng, 36)
    same((matrix @ wp.array(x, dtype=wp.float64)).numpy().ravel(), a @ x)
    same(dense(matrix.transpose() @ matrix), a.T @ a)


def test_vectors_of_any_layout_and_overlap(device, rng):
    matrix, a = random_matrix(rng, (6, 6), (3, 3), scalar=wp.float32)
    x = small_numbers(rng, 6, 3).astype(np.float32)
    out = strided(x, wp.vec3)
    same(
        sparse.bsr_mv(matrix, strided(x.reshape(9, 2)), out, beta=1).numpy().ravel(),
        a @ x.ravel() + x.ravel(),
    )
    both = wp.array(x, dtype=wp.vec3)
    same(sparse.bsr_mv(matrix, both, both, beta=1).numpy(), out.numpy())
    assert (matrix @ both).dtype is wp.vec3


def test_an_infinity_stays_in_its_own_rows(device):
    matrix = sparse.bsr_diag(
        wp.array([np.ones((3, 3)), np.full((3, 3), np.inf), np.ones((3, 3))], dtype=wp.mat33)
    )
    x = wp.array([[1, 2, 3], [np.nan, 1, 1], [1, 1, 1]], dtype=wp.vec3)
    same((matrix @ x).numpy(), [[6] * 3, [np.nan] * 3, [3] * 3])


@kinds
def test_operators(device, rng, block, scalar):
    for size in SIZES[:-1]:
        (x, a), (y, b) = (random_matrix(rng, size, block, None, scalar, padded) for padded in (False, True))
        same(dense(x + y), a + b)
        same(dense(np.float32(2) * x - y / 0.5), 2 * a - 2 * b)
        same(dense((-y).transpose().eval()), -b.T)
        same(dense(x @ (2 * y.transpose())), 2 * a @ b.T)
        x -= 3 * y
        x *= 2
        x += x
        same(dense(x), 4 * (a - 3 * b))
        same(dense(y), b)


def test_a_destination_may_be_an_operand(device, rng):
    for padded in (False, True):
        topology = "padded" if padded else "compact"
        x, a = random_matrix(rng, (8, 8), (2, 2), 12, padded=padded)
        sparse.bsr_set_transpose(x, x, topology=topology)
        sparse.bsr_mm(x, x, x, 2, -1, topology=topology)
        a = 2 * a.T @ a.T - a.T
        same(dense(x), a)
        sparse.bsr_mm(x, x, x, 1, 1, topology="masked")
        same(dense(x), (a @ a + a) * mask(x))


@pytest.mark.parametrize("topology", ["compact", "masked", "padded"])
def test_topologies(device, rng, topology):
    (x, a), (y, b) = random_matrix(rng, (9, 9), (2, 2)), random_matrix(rng, (9, 9), (2, 2), padded=True)
    calls = [
        (lambda z: sparse.bsr_assign(z, 2 * x, topology=topology), lambda c: 2 * a),
        (lambda z: sparse.bsr_set_transpose(z, y, topology=topology), lambda c: b.T),
        (lambda z: sparse.bsr_axpy(x, z, 2, 3, topology=topology), lambda c: 2 * a + 3 * c),
        (lambda z: sparse.bsr_axpy(x, z, 0, 3, topology=topology), lambda c: 3 * c),
        (lambda z: sparse.bsr_mm(x, y, z, 2, 3, topology=topology), lambda c: 2 * a @ b + 3 * c),
        (lambda z: sparse.bsr_mm(y, x, z, topology=topology), lambda c: b @ a),
    ]
    for call, expect in calls:
        z, c = random_matrix(rng, (9, 9), (2, 2), padded=True)
        kept = mask(z) if topology == "masked" else 1
        call(z)
        same(dense(z), expect(c) * kept)
        assert (z.row_counts is None) == (topology == "compact") and z.status_sync() == 0


def test_copies_change_the_scalar_and_the_blocks(device, rng):
    matrix, a = random_matrix(rng, (6, 4), (2, 3), 7)
    for block in [(1, 1), (2, 1), (4, 6), (3, 2), (12, 12), (1, 4)]:
        copy = sparse.bsr_copy(matrix, wp.float32, block)
        assert copy.dtype is block_type(block, wp.float32)
        same(dense(copy), a)
        touched = mask(matrix).reshape(12 // block[0], block[0], -1, block[1]).any(axis=(1, 3))
        assert copy.nnz_sync() == touched.sum()
        sparse.bsr_set_transpose(copy, matrix)
        same(dense(copy), a.T)
    same(mask(sparse.bsr_copy(matrix, structure_only=True)), mask(matrix))


@pytest.mark.parametrize(("inner", "width", "count"), [(31, 50, 60), (32, 9000, 300), (70, 1 << 24, 1500)])
def test_products_with_long_rows_and_far_columns(device, rng, inner, width, count):
    a = small_numbers(rng, 3, inner)
    a[1, 2:] = 0
    rows, columns = rng.integers(0, inner, count), rng.choice(rng.integers(0, width, count // 2), count)
    values = np.abs(small_numbers(rng, count)).astype(np.float64)
    y = sparse.bsr_from_triplets(inner, width, ints(rows), ints(columns), wp.array(values))
    z = sparse.bsr_from_dense(a.astype(np.float64)) @ y
    used, narrow = np.unique(columns, return_inverse=True)
    b = scatter((inner, used.size), rows, narrow, values[:, None, None])
    index, i, j = places(z)
    same(z.values.numpy()[index], (a @ b)[i, np.searchsorted(used, j)])
    assert z.nnz == np.count_nonzero(np.abs(a) @ b)


def test_a_product_past_its_bound_says_so(device, rng):
    x, _ = random_matrix(rng, (9, 9))
    z = sparse.bsr_mm(x, x, max_new_nnz=3)
    assert z.status_sync() == sparse.BSR_STATUS_ROW_CAPACITY_EXCEEDED and len(places(z)[0]) == 3
    with pytest.warns(UserWarning, match="max_new_nnz"):
        assert z.nnz_sync() == 3


# Conversions


def test_dense_arrays(device, rng):
    for size in SIZES[:-1]:
        matrix, a = random_matrix(rng, size, (2, 3), padded=True)
        same(sparse.bsr_to_dense(2 * matrix).numpy(), 2 * a)
        back = sparse.bsr_from_dense(a, (2, 3))
        same(dense(back), a)
        assert back.nnz == a.reshape(size[0], 2, size[1], 3).any(axis=(1, 3)).sum()
    same(dense(sparse.bsr_from_dense(wp.array(a).transpose())), a.T)


def test_pickles(device, rng):
    matrix, a = random_matrix(rng, (4, 3), (2, 3), padded=True)
    same(dense(pickle.loads(pickle.dumps(matrix))), a)


def test_bfloat16(device, rng):
    matrix, a = random_matrix(rng, (5, 5), (2, 2), 8)
    narrow = sparse.bsr_copy(matrix, wp.bfloat16)
    same(dense(sparse.bsr_copy(narrow @ narrow + narrow, wp.float64)), a @ a + a)


def test_scipy(device, rng):
    scipy = pytest.importorskip("scipy.sparse")
    _, a = random_matrix(rng, (6, 4), (2, 3), 9)
    for given in (scipy.coo_matrix(a), scipy.csc_array(a), scipy.bsr_array(a, blocksize=(2, 3))):
        for block in (None, (3, 2)):
            matrix = sparse.bsr_from_scipy(given, block)
            assert matrix.block_shape == (block or getattr(given, "blocksize", (1, 1)))
            same(dense(matrix), a)
            same(sparse.bsr_to_scipy(-matrix).toarray(), -a)
    assert sparse.bsr_to_scipy(sparse.bsr_from_scipy(scipy.csr_array((3, 4)))).shape == (3, 4)


def test_enough_for_all_threads(device, rng):
    scipy = pytest.importorskip("scipy.sparse")
    is_large_machine = any(gpu.sm_count > 16 for gpu in wp.get_cuda_devices())
    n, count = (2_000_003, (1 << 24) + 77) if is_large_machine else (1500, 12_000)
    rows = rng.integers(0, n, count)
    columns, values = (
        (rows + rng.integers(0, 12, count) * 97) % n,
        small_numbers(rng, count).astype(np.float32),
    )
    matrix = sparse.bsr_from_triplets(n, n, ints(rows), ints(columns), wp.array(values))
    a, x = scipy.csr_array((values, (rows, columns)), (n, n)), small_numbers(rng, n).astype(np.float32)
    same((matrix @ wp.array(x)).numpy(), a @ x)
    same((wp.array(x) @ matrix).numpy(), x @ a)
    same(((matrix @ matrix - matrix.transpose()) @ wp.array(x)).numpy(), a @ (a @ x) - x @ a)


# Kernels, graphs and memory

Matrix = sparse.bsr_matrix_t(wp.float64)


@wp.kernel
def look_up(m: Matrix, blocks: wp.array2d(dtype=int), rows: wp.array2d(dtype=int)):
    i, j = wp.tid()
    blocks[i, j] = sparse.bsr_block_index(i - 1, j, m.offsets, m.columns, m.row_counts)
    rows[i, j] = sparse.bsr_row_index(m.offsets, m.nrow, i * rows.shape[1] + j, m.row_counts)


@pytest.mark.parametrize("padded", [False, True])
def test_kernels_find_blocks(device, rng, padded):
    matrix, _ = random_matrix(rng, (6, 5), count=14, padded=padded)
    blocks, rows = wp.empty((8, 5), dtype=int), wp.empty((8, 5), dtype=int)
    wp.launch(look_up, (8, 5), [matrix, blocks, rows])
    index, i, j = places(matrix)
    expected_blocks, expected_rows = np.full((8, 5), -1), np.full(40, -1)
    expected_blocks[i + 1, j], expected_rows[index] = index, i
    same(blocks.numpy(), expected_blocks)
    same(rows.numpy().ravel(), expected_rows)


def test_a_graph_follows_new_triplets(device, rng):
    arrays = wp.zeros(30, dtype=int), wp.zeros(30, dtype=int), wp.zeros((30, 2, 3), dtype=wp.float64)
    x = small_numbers(rng, 14)
    given, total = wp.array(x, dtype=wp.float64), sparse.bsr_zeros(7, 7, wp.mat22d, row_capacity=7)
    with wp.ScopedCapture() as capture:
        matrix = sparse.bsr_from_triplets(7, 5, *arrays)
        square = sparse.bsr_mm(matrix, matrix.transpose(), max_new_nnz=49)
        square += sparse.bsr_identity(7, wp.mat22d)
        sparse.bsr_axpy(square, total, topology="padded")
        y = given @ square
        with pytest.raises(RuntimeError, match="max_new_nnz"):
            square @ square
    expected_total = 0
    for _ in range(3):
        triplets = random_triplets(rng, (7, 5), (2, 3), 30)
        for array, values in zip(arrays, triplets, strict=True):
            array.assign(values)
        wp.capture_launch(capture.graph)
        a = scatter((7, 5), *triplets)
        expected_total += a @ a.T + np.eye(14)
        same(y.numpy().ravel(), x @ (a @ a.T + np.eye(14)))
        same(dense(total), expected_total)


def test_a_product_reuses_its_topology_in_a_graph(device, rng):
    (x, a), work = random_matrix(rng, (9, 9)), sparse.bsr_mm_work_arrays()
    sparse.bsr_mm(x, x, work_arrays=work)
    with wp.ScopedCapture() as capture:
        z = sparse.bsr_mm(x, x, work_arrays=work, reuse_topology=True)
    x *= 2
    wp.capture_launch(capture.graph)
    same(dense(z), 4 * a @ a)


def test_nothing_leaks(device, rng):
    gc.collect()
    before = _core.statistics()["live_array_bytes"]
    x, _ = random_matrix(rng, (9, 9), (2, 2))
    x @= sparse.bsr_compress(x + x.transpose())
    sparse.bsr_copy(x, block_shape=(1, 1))
    del x
    assert _core.statistics()["live_array_bytes"] == before


def test_wild_offsets_and_columns_stay_within_the_arrays(device, rng):
    x, _ = random_matrix(rng, (9, 9), (3, 3), scalar=wp.float32)
    wild = [-(2**31), -1, 0, 2, 5, 8, 9, 30, 2**31 - 1]
    for _ in range(5):
        x.offsets.assign(rng.choice(wild, x.offsets.size))
        x.columns.assign(rng.choice(wild, x.columns.size))
        x.values.fill_(1.0)
        for made in (x + x, x @ x, x.transpose(), sparse.bsr_copy(x, block_shape=(1, 9))):
            assert made.nnz_sync() <= made.columns.size
        for y in (x @ wp.ones(27), wp.ones(27) @ x):
            assert np.all(y.numpy() % 3 == 0)


def test_bad_input_changes_nothing(device, rng):
    (m, a), (other, _) = random_matrix(rng, (4, 5), (2, 2)), random_matrix(rng, (5, 5), (2, 2))
    two, y, blocks = ints([0, 1]), wp.ones(8, dtype=wp.float64), wp.ones(2, dtype=wp.mat22d)
    short = sparse.bsr_copy(m)
    short.nnz = 1000
    cases = [
        ("10 scalars in `x`", lambda: sparse.bsr_mv(m, y, y)),
        ("scalar type float64", lambda: sparse.bsr_mv(m, wp.ones(10), y)),
        ("at least 1000", lambda: sparse.bsr_assign(m, short)),
        ("as many rows", lambda: sparse.bsr_set_from_triplets(m, two, ints([0]), blocks)),
        (r"\(n, 2, 2\)", lambda: sparse.bsr_set_from_triplets(m, two, two, y[:2])),
        ("5 by 5 blocks", lambda: sparse.bsr_axpy(other, m)),
        ("5 columns", lambda: sparse.bsr_mm(other, m, m)),
        ("one shape", lambda: sparse.bsr_axpy(sparse.bsr_copy(m, block_shape=(1, 1)), m)),
        ("evenly divide", lambda: sparse.bsr_assign(m, sparse.bsr_identity(3, float))),
        ("5 by 4 blocks", lambda: sparse.bsr_set_transpose(m, m, topology="masked")),
        ("room for 4", lambda: sparse.bsr_get_diag(m, blocks)),
        ("negative", lambda: sparse.bsr_set_zero(m, 2, topology="padded", row_capacity=ints([1, -1]))),
        (r"2\^31", lambda: sparse.bsr_set_zero(m, 2, topology="padded", row_capacity=ints([2**30] * 2))),
        ("-1 by 5", lambda: sparse.bsr_set_zero(m, -1)),
        ("topology", lambda: sparse.bsr_assign(m, m, topology="tight")),
        ("reuse_topology", lambda: sparse.bsr_mm(m, other, m, reuse_topology=True)),
        ("int64", lambda: sparse.bsr_zeros(1, 1, wp.int64)),
        ("shapes", lambda: sparse.bsr_zeros(1, 1, wp.mat22d) + m),
    ]
    if device.is_cuda:
        cases.append(("is on cpu", lambda: sparse.bsr_mv(m, wp.ones(10, dtype=wp.float64, device="cpu"), y)))
    for message, call in cases:
        with pytest.raises(ValueError, match=message):
            call()
        same(dense(m), a)
        same(y.numpy(), 1)
