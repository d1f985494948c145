"""Gradients through sparse matrices, against finite differences of the same steps on dense arrays."""

import numpy as np
import pytest
from matrices import dense, ints, mask, random_matrix, scatter
from support import central_differences, strided

import weft as wp
from weft import sparse

RNG = np.random.default_rng(3)
ROWS, COLUMNS = np.array([0, 2, 1, 0, 3, 2, 1]), np.array([1, 0, 1, 1, 0, 2, 2])
BLOCKS = RNG.normal(size=(7, 2, 2))
BLOCKS[2] = 0
VECTOR = RNG.normal(size=6)


def overwrite(m, x):
    y = m @ x
    m *= 3.0
    sparse.bsr_mv(m, y, y, 0.5, 2.0)
    sparse.bsr_set_transpose(m, m)
    sparse.bsr_mv(m, y, y, 1.0, 1.0, transpose=True)
    sparse.bsr_set_identity(m)
    return m @ y


def overwritten(a, x):
    y = 1.5 * a @ a @ x + 2 * a @ x
    return 3 * a @ y + y


def multiply_in_place(m, _):
    m.notify_nnz_changed(m.nnz, 9)
    sparse.bsr_mm(m, m, m, 2.0, 3.0)
    m += m.transpose()
    return sparse.bsr_compress(m, False)


def into_strided(m, x):
    return sparse.bsr_mv(m, x[::-1], strided(np.zeros(6), requires_grad=True))


def padded_product(m, _):
    return sparse.bsr_mm(m, m, sparse.bsr_zeros(3, 3, m.dtype, row_capacity=3), topology="padded")


def masked_product(m, _):
    return sparse.bsr_mm(m, m, sparse.bsr_identity(3, m.dtype), 1.0, 2.0, topology="masked")


DIAGONAL = np.kron(np.eye(3), np.ones((2, 2)))
CASES = {
    "mv": (lambda m, x: (2 * m) @ x, lambda a, x: 2 * a @ x),
    "transposed mv": (lambda m, x: x @ m, lambda a, x: x @ a),
    "strided mv": (into_strided, lambda a, x: a @ x[::-1]),
    "overwrites": (overwrite, overwritten),
    "sum": (lambda m, x: m - 2 * m.transpose(), lambda a, x: a - 2 * a.T),
    "product": (
        lambda m, x: sparse.bsr_copy(m, block_shape=(3, 2)) @ sparse.bsr_copy(m, block_shape=(2, 1)),
        lambda a, x: a @ a,
    ),
    "in place": (multiply_in_place, lambda a, x: (2 * a @ a + 3 * a) + (2 * a @ a + 3 * a).T),
    "padded": (padded_product, lambda a, x: a @ a),
    "masked": (masked_product, lambda a, x: a @ a * DIAGONAL),
    "diagonals": (lambda m, x: sparse.bsr_diag(sparse.bsr_get_diag(3 * m)), lambda a, x: 3 * a * DIAGONAL),
    "dense": (lambda m, x: sparse.bsr_from_dense(sparse.bsr_to_dense(m), (3, 1)) @ x, lambda a, x: a @ x),
}


@pytest.mark.parametrize("name", CASES)
def test_gradients(device, name):
    steps, reference = CASES[name]
    blocks, x = wp.array(BLOCKS, dtype=wp.mat22d, requires_grad=True), wp.array(VECTOR, requires_grad=True)
    with wp.Tape() as tape:
        out = steps(sparse.bsr_from_triplets(3, 3, ints(ROWS), ints(COLUMNS), blocks), x)
        out = out if isinstance(out, wp.array) else sparse.bsr_to_dense(out)
    weights = np.random.default_rng(4).normal(size=out.numpy().shape)

    def loss(b, v):
        return reference(scatter((3, 3), ROWS, COLUMNS, b), v).ravel() @ weights.ravel()

    expected = central_differences(lambda b: loss(b, VECTOR), BLOCKS)
    assert np.abs(expected).max() > 0.01
    for _ in range(2):
        out.grad.assign(weights)
        tape.backward()
        np.testing.assert_allclose(blocks.grad.numpy(), expected, atol=1e-5)
        np.testing.assert_allclose(
            x.grad.numpy(), central_differences(lambda v: loss(BLOCKS, v), VECTOR), atol=1e-5
        )
        tape.zero()


@pytest.mark.parametrize(
    ("name", "varying"),
    [(name, "blocks and x") for name in CASES]
    + [(name, one) for name in ("mv", "transposed mv", "overwrites") for one in ("blocks", "x")],
)
def test_forward_mode(device, name, varying):
    steps, reference = CASES[name]
    blocks = wp.array(BLOCKS, dtype=wp.mat22d, requires_grad="blocks" in varying)
    x = wp.array(VECTOR, requires_grad="x" in varying)
    with wp.Tape() as tape:
        out = steps(sparse.bsr_from_triplets(3, 3, ints(ROWS), ints(COLUMNS), blocks), x)
        out = out if isinstance(out, wp.array) else sparse.bsr_to_dense(out)
    rng = np.random.default_rng(6)
    of_blocks, of_x = (rng.normal(size=a.numpy().shape) * a.requires_grad for a in (blocks, x))
    directions = {blocks: wp.array(of_blocks, dtype=wp.mat22d), x: wp.array(of_x)}
    change = tape.jvp({a: d for a, d in directions.items() if a.requires_grad}, [out])[out]

    def moved(t):
        return reference(scatter((3, 3), ROWS, COLUMNS, BLOCKS + t * of_blocks), VECTOR + t * of_x).ravel()

    np.testing.assert_allclose(change.numpy().ravel(), (moved(1e-6) - moved(-1e-6)) / 2e-6, atol=1e-5)


@pytest.mark.parametrize("varies_first", [True, False])
def test_forward_mode_with_a_constant_matrix(device, varies_first):
    matrix, other = (random_matrix(np.random.default_rng(seed), (3, 3), (2, 2), 25)[0] for seed in (7, 8))
    matrix.values.requires_grad = True
    direction = wp.array(np.random.default_rng(9).normal(size=matrix.values.numpy().shape), dtype=wp.mat22d)
    with wp.Tape() as tape:
        out = sparse.bsr_to_dense(matrix @ other - matrix if varies_first else other + other @ matrix)
    change, constant = dense(matrix, direction), dense(other)
    np.testing.assert_allclose(
        tape.jvp({matrix.values: direction}, [out])[out].numpy(),
        change @ constant - change if varies_first else constant @ change,
        atol=1e-12,
    )


def test_the_gradient_of_a_matrix_lies_on_its_blocks(device):
    matrix, _ = random_matrix(np.random.default_rng(5), (3, 3), (2, 2), padded=True)
    matrix.values.requires_grad = True
    with wp.Tape() as tape:
        y = matrix @ wp.array(VECTOR)
    tape.backward(grads={y: wp.ones_like(y)})
    np.testing.assert_allclose(dense(matrix, matrix.values.grad), np.outer(np.ones(6), VECTOR) * mask(matrix))


def test_a_checkpointed_loop(device):
    blocks, x = wp.array(BLOCKS, dtype=wp.mat22d, requires_grad=True), wp.array(VECTOR, requires_grad=True)
    with wp.Tape() as tape:
        matrix = sparse.bsr_from_triplets(3, 3, ints(ROWS), ints(COLUMNS), blocks)
        wp.checkpointed_loop(5, lambda _: sparse.bsr_mv(matrix, x, x, 0.1, 1.0), [x], interval=2)
    tape.backward(grads={x: wp.ones_like(x)})

    def loss(b):
        return np.sum(np.linalg.matrix_power(np.eye(6) + 0.1 * scatter((3, 3), ROWS, COLUMNS, b), 5) @ VECTOR)

    np.testing.assert_allclose(blocks.grad.numpy(), central_differences(loss, BLOCKS), atol=1e-6)


def test_pruning_on_a_tape_warns(device):
    matrix = sparse.bsr_diag(wp.array([0, 2], dtype=float, requires_grad=True))
    with wp.Tape(), pytest.warns(UserWarning, match="no gradient"):
        sparse.bsr_compress(matrix)
    assert matrix.nnz_sync() == 1
