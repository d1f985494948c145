"""Sparse calls that use one structure many times: maps of triplets, and batches of vectors."""

import numpy as np
import pytest
from derivatives import add_cubes, check
from matrices import block_type, dense, ints, places, random_matrix, random_triplets, scatter, small_numbers
from support import strided

import weft as wp
from weft import sparse

MODES = ("reverse", "jvp")


def mapped(size, block, rows, columns, scalar=wp.float64, mapping=True):
    made = sparse.bsr_zeros(*size, block_type(block, scalar))
    return made, sparse.bsr_set_from_triplets(
        made, ints(rows), ints(columns), prune_numerical_zeros=False, build_mapping=mapping
    )


@pytest.mark.parametrize(
    ("block", "scalar"),
    [((1, 1), wp.float32), ((3, 3), wp.float64), ((5, 4), wp.float16), ((1, 2), wp.int32)],
)
def test_mapped_values_are_the_sums_of_their_triplets(device, block, scalar):
    rng = np.random.default_rng(1)
    mapping = sparse.BsrTripletMap(30)
    for count, capacity in (20, 30), (150, 150), (0, 150), (7, 150):
        rows, columns, _ = random_triplets(rng, (5, 7), block, count)
        made, built = mapped((5, 7), block, rows, columns, scalar, mapping)
        assert (built, built.triplet_count, built.capacity, built.device) == (
            mapping,
            count,
            capacity,
            device,
        )
        for make, reduction in (wp.array, "gather"), (strided, "atomic"):
            blocks = small_numbers(rng, count, *block)
            sparse.bsr_set_from_mapped_values(made, mapping, make(blocks, dtype=scalar), reduction)
            assert (dense(made) == scatter((5, 7), rows, columns, blocks)).all()
            made.nnz_sync()


def test_mapped_values_have_the_bits_of_triplets(device):
    rng = np.random.default_rng(2)
    rows, columns, _ = random_triplets(rng, (3, 3), (1, 1), 200)
    values = wp.array(rng.normal(size=200) * 10.0 ** rng.integers(-4, 4, 200), dtype=float)
    made, mapping = mapped((3, 3), (1, 1), rows, columns, wp.float32)
    sparse.bsr_set_from_mapped_values(made, mapping, values)
    assert (dense(made) == dense(sparse.bsr_from_triplets(3, 3, ints(rows), ints(columns), values))).all()


def test_a_graph_builds_a_map_from_new_triplets(device):
    rng = np.random.default_rng(3)
    rows, columns, values, count = ints([0] * 12), ints([0] * 12), wp.zeros(12, wp.float64), ints([0])
    made, mapping = sparse.bsr_zeros(4, 4, wp.float64, nnz_capacity=12), sparse.BsrTripletMap(12)
    with wp.ScopedCapture() as capture:
        sparse.bsr_set_from_triplets(made, rows, columns, None, count, False, build_mapping=mapping)
        sparse.bsr_set_from_mapped_values(made, mapping, values)
    for used in 12, 5:
        triplets = random_triplets(rng, (4, 4), (1, 1), 12)
        for array, new in zip((rows, columns, values, count), (*triplets, np.array([used])), strict=True):
            array.assign(new.ravel())
        wp.capture_launch(capture.graph)
        assert (dense(made) == scatter((4, 4), *(part[:used] for part in triplets))).all()


def write_by_hand(made):
    made.offsets.assign([0, 0, 0, 1])
    made.columns.fill_(0)
    made.notify_nnz_changed()


@pytest.mark.parametrize("in_graph", [False, True])
@pytest.mark.parametrize(
    "rewrite",
    [
        sparse.bsr_set_zero,
        sparse.bsr_set_identity,
        write_by_hand,
        lambda made: sparse.bsr_set_transpose(made, made),
        lambda made: sparse.bsr_compress(made).nnz_sync(),
    ],
)
def test_mapped_values_put_back_blocks_that_were_rewritten_in_place(device, rewrite, in_graph):
    rows, columns, values = np.array([0, 0, 1, 0, 2]), np.array([1, 2, 2, 1, 2]), np.arange(1.0, 6.0)
    made, mapping = mapped((3, 3), (1, 1), rows, columns)
    given = wp.array(values)
    assert made.nnz_sync() == 4
    with wp.ScopedCapture() as capture:
        sparse.bsr_set_from_mapped_values(made, mapping, given)
    assert made.nnz == 4
    rewrite(made)
    if in_graph:
        wp.capture_launch(capture.graph)
        made.nnz_sync()
    else:
        sparse.bsr_set_from_mapped_values(made, mapping, given)
    assert made.nnz >= 4
    assert (dense(sparse.bsr_copy(made)) == scatter((3, 3), rows, columns, values[:, None, None])).all()


def test_gradients_of_mapped_values_outlive_the_map(device):
    rows, columns = np.array([1, 0, 1, 5, 1, 0]), np.array([1, 0, 1, 0, 0, 0])

    def forward(x, loss):
        made, mapping = mapped((2, 2), (1, 1), rows, columns)
        sparse.bsr_set_from_mapped_values(made, mapping, x)
        wp.launch(add_cubes, made.nnz_sync(), [made.values, loss])
        mapped((2, 2), (1, 1), columns, columns, mapping=mapping)

    check(
        forward,
        lambda x: (scatter((2, 2), rows, columns, x[:, None, None]) ** 3).sum(),
        np.arange(6) - 1.5,
        modes=MODES,
    )


def test_a_map_refuses_what_it_was_not_built_for(device):
    made, mapping = mapped((2, 2), (1, 1), [0, 1], [0, 1])
    values = wp.ones(2, dtype=wp.float64)
    sparse.bsr_set_from_mapped_values(made, mapping, values)
    for arguments, error, text in [
        ((made, sparse.BsrTripletMap(), values), ValueError, "not been built"),
        ((sparse.bsr_copy(made), mapping, values), ValueError, "another matrix"),
        ((made, mapping, values[:1]), ValueError, "2 triplets"),
        ((made, mapping, wp.ones(2)), ValueError, "float64"),
        ((made, mapping, values, "sum"), ValueError, "reduction"),
        ((made, None, values), TypeError, "BsrTripletMap"),
    ]:
        with pytest.raises(error, match=text):
            sparse.bsr_set_from_mapped_values(*arguments)
    for options, text in ({}, "prune"), ({"prune_numerical_zeros": False, "topology": "masked"}, "compact"):
        with pytest.raises(ValueError, match=text):
            sparse.bsr_set_from_triplets(made, ints([1]), ints([0]), build_mapping=mapping, **options)
    mapping.validate(made)
    assert (dense(made) == np.eye(2)).all()


@pytest.mark.parametrize("topology", ["compact", "padded"])
def test_compressing_the_structure_leaves_the_values(device, topology):
    made = sparse.bsr_zeros(2, 4, float, row_capacity=4)
    made.columns.assign([3, 1, 3, 9, 2, 0, 0, 0])
    made.row_counts.assign([4, 2])
    made.values.assign(np.arange(8.0))
    assert made.mean_row_count_sync() == 3
    sparse.bsr_compress(made, topology=topology, structure_only=True)
    assert [part.tolist() for part in places(made)[1:]] == [[0, 0, 1, 1], [1, 3, 0, 2]]
    assert made.values.numpy().tolist() == list(range(8))
    assert made.mean_row_count_sync() == 2 and sparse.bsr_zeros(0, 3, float).mean_row_count_sync() == 0


# ---- Batches


def test_a_batch_of_empty_vectors_gives_a_row_of_zeros_for_each(device):
    product = sparse.bsr_mv(sparse.bsr_zeros(2, 0, float), wp.zeros((4, 0)))
    assert product.numpy().tolist() == [[0, 0]] * 4


@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize(("size", "block"), [((300, 9), (1, 1)), ((4, 5), (3, 3)), ((4, 3), (2, 5))])
def test_a_batch_multiplies_each_row(device, size, block, transpose):
    rng = np.random.default_rng(4)
    made, a = random_matrix(rng, size, block, padded=block == (3, 3))
    a = a.T if transpose else a
    for count in 0, 1, 4:
        x, y = small_numbers(rng, count, a.shape[1]) * 1.0, small_numbers(rng, count, a.shape[0]) * 1.0
        product = sparse.bsr_mv(made, wp.array(x), transpose=transpose, algorithm="rows")
        np.testing.assert_array_equal(product.numpy(), x @ a.T, strict=True)
        total = sparse.bsr_mv(made, strided(x), strided(y), 2, -3, transpose)
        assert (total.numpy() == 2 * x @ a.T - 3 * y).all()


def test_shapes_of_batches(device):
    made, a = random_matrix(np.random.default_rng(5), (2, 2), (3, 3))
    x = np.arange(12.0).reshape(2, 6)
    vectors = wp.array(x.reshape(2, 2, 3), dtype=wp.vec3d)
    assert ((made @ vectors).numpy() == x @ a.T).all()
    assert (made @ wp.array(x[:1])).shape == (made @ wp.array(x[0].reshape(2, 3))).shape == (2,)
    assert (sparse.bsr_mv(made, vectors, vectors).numpy().reshape(2, 6) == x @ a.T).all()
    with pytest.raises(ValueError, match="2 vectors of 6"):
        sparse.bsr_mv(made, vectors, wp.zeros((3, 6), dtype=wp.float64))
    with pytest.raises(ValueError, match="algorithm"):
        sparse.bsr_mv(made, vectors, algorithm="tiles")


@pytest.mark.parametrize("transpose", [False, True])
def test_gradients_of_a_batch(device, transpose):
    shape = (3, 2) if transpose else (2, 3)

    def forward(x, loss):
        made = sparse.bsr_from_dense(x[:6].reshape(shape))
        y = wp.clone(x[12:]).reshape((2, 2))
        sparse.bsr_mv(made, x[6:12].reshape((2, 3)), y, 2, 0.5, transpose, algorithm="columns")
        wp.launch(add_cubes, 4, [y.flatten(), loss])

    def model(x):
        a = x[:6].reshape(shape)
        return (
            (2 * x[6:12].reshape(2, 3) @ (a if transpose else a.T) + 0.5 * x[12:].reshape(2, 2)) ** 3
        ).sum()

    check(forward, model, np.sin(np.arange(1, 17)), modes=MODES)


def test_a_vector_that_is_not_read_gives_the_matrix_no_gradient(device):
    made = sparse.bsr_diag(wp.ones(2, requires_grad=True))
    with wp.Tape() as tape:
        y = sparse.bsr_mv(made, wp.full(2, np.nan), alpha=0)
    tape.backward(grads={y: wp.ones((2, 1, 1))})  # a seed may have spare dimensions
    assert made.values.grad.numpy().tolist() == [0, 0]
