"""Dirichlet projectors, against dense algebra and finite differences."""

import numpy as np
import pytest
from scipy.linalg import block_diag

import weft as wp
from weft import fem
from weft.sparse import bsr_assign, bsr_copy, bsr_diag, bsr_from_dense, bsr_identity, bsr_to_dense, bsr_zeros

ROWS = 5


def sparse(dense, size, requires_grad=False):
    block = wp.float64 if size == 1 else wp.mat22d
    made = bsr_from_dense(wp.array(dense, dtype=wp.float64), block_shape=(size, size))
    assert made.dtype is block
    made.values.requires_grad = requires_grad
    return made


def problem(size, kind="diagonal"):
    """A, b, a projector, the weight of each of its rows, and v."""
    random, count = np.random.default_rng(size), ROWS * size
    pattern = np.abs(np.subtract.outer(range(ROWS), range(ROWS))) < 2
    pattern[0, 0] = kind != "absent"
    A = random.normal(size=(count, count)) * np.kron(pattern, np.ones((size, size)))
    zero, sliding = np.zeros((size, size)), np.full((size, size), 1 / size)
    P = block_diag(np.eye(size), zero, sliding, np.eye(size), zero)
    if kind == "coupled":
        P[0, -1] = 0.5
    return A, random.normal(size=count), P, np.repeat([0.3, 1, 7, 1e-3, 1], size), random.normal(size=count)


def projected(A, b, P, v):
    free = np.eye(len(A)) - P
    return free @ A @ free + P, free @ (b - A @ P @ v) + P @ v


def vector(values, size, **options):
    return (
        wp.array(values.reshape(-1, size), dtype=wp.vec2d, **options)
        if size == 2
        else wp.array(values, **options)
    )


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize("kind", ["diagonal", "absent", "coupled"])
def test_a_system_is_projected(device, size, kind):
    A, b, P, _, v = problem(size, kind)
    for fixed in (v, None):
        system, rhs = sparse(A, size), vector(b, size)
        given = None if fixed is None else vector(v, size)
        fem.project_linear_system(system, rhs, sparse(P, size), given, normalize_projector=False)
        matrix, side = projected(A, b, P, 0 * v if fixed is None else v)
        np.testing.assert_allclose(bsr_to_dense(system).numpy(), matrix, atol=1e-14)
        np.testing.assert_allclose(rhs.numpy().ravel(), side, atol=1e-14)


def test_a_padded_system_is_projected_in_a_graph(device):
    A, b, P, weights, v = problem(2)
    system, projector = (bsr_zeros(ROWS, ROWS, wp.mat22d, row_capacity=4) for _ in range(2))
    bsr_assign(system, sparse(A, 2), topology="padded")
    bsr_assign(projector, sparse(weights[:, None] * P, 2), topology="padded")
    rhs, strided = wp.zeros(ROWS, dtype=wp.vec2d), wp.array(np.repeat(weights * v, 2))[::2]
    with wp.ScopedCapture() as capture:
        with pytest.raises(RuntimeError, match="block_diagonal"):
            fem.project_linear_system(system, rhs, projector, strided)
        fem.project_linear_system(system, rhs, projector, strided, projector_structure="block_diagonal")
    rhs.assign(b.reshape(-1, 2))
    wp.capture_launch(capture.graph)
    matrix, side = projected(A, b, P, v)
    np.testing.assert_allclose(bsr_to_dense(system).numpy(), matrix, atol=1e-14)
    np.testing.assert_allclose(rhs.numpy().ravel(), side, atol=1e-14)
    np.testing.assert_allclose(strided.numpy()[:2], v[:2])


def test_weights_of_any_size_are_removed_exactly(device):
    weights = np.array([1e-30, 0.3, 1e30, -3, 0], np.float32)
    projector, fixed = bsr_diag(wp.array(weights)), wp.array(2 * weights)
    fem.normalize_dirichlet_projector(projector, fixed)
    assert projector.values.numpy().tolist() == [1, 1, 1, 1, 0]
    assert fixed.numpy().tolist() == [2, 2, 2, 2, 0]


@pytest.mark.parametrize(("dtype", "tolerance"), [(wp.mat33, 1e-3), (wp.mat33d, 1e-10)])
def test_blocks_of_any_rank_become_projectors(device, dtype, tolerance):
    random = np.random.default_rng(0)
    axes = np.linalg.qr(random.normal(size=(80, 3, 3)))[0]
    weights = 10 ** random.uniform(-3, 0, (80, 1, 3)) * (random.random((80, 1, 3)) < 0.6)
    blocks, values = (axes * weights) @ axes.swapaxes(1, 2), random.normal(size=(80, 3))
    projector = bsr_diag(wp.array(blocks, dtype=dtype))
    fixed = wp.array(values, dtype=dtype._wp_scalar_type_)
    fem.normalize_dirichlet_projector(projector, fixed)
    inverses = np.linalg.pinv(blocks, rcond=1e-9)
    np.testing.assert_allclose(projector.values.numpy(), inverses @ blocks, atol=tolerance)
    errors = fixed.numpy() - np.einsum("nij,nj->ni", inverses, values)
    assert (np.abs(errors).max(axis=1) <= 5 * tolerance * np.abs(inverses).max(axis=(1, 2))).all()


@pytest.mark.parametrize("kind", ["diagonal", "coupled"])
def test_gradients_match_finite_differences(device, kind):
    A, b, P, weights, v = problem(2, kind)
    inputs = [A, b, weights[:, None] * P, weights * v]
    random = np.random.default_rng(5)
    seeds = random.normal(size=A.shape), random.normal(size=b.shape)

    def run(A, b, P, v):
        system, projector = sparse(A, 2, requires_grad=True), sparse(P, 2, requires_grad=True)
        arrays = [
            system.values,
            vector(b, 2, requires_grad=True),
            projector.values,
            vector(v, 2, requires_grad=True),
        ]
        with wp.Tape() as tape:
            system, rhs = bsr_copy(system), wp.clone(arrays[1])
            fem.project_linear_system(system, rhs, bsr_copy(projector), wp.clone(arrays[3]))
            dense = bsr_to_dense(system)
        loss = np.vdot(dense.numpy(), seeds[0]) + np.vdot(rhs.numpy(), seeds[1])
        return (
            loss,
            arrays,
            lambda: tape.backward(grads={dense: wp.array(seeds[0]), rhs: vector(seeds[1], 2)}),
        )

    _, arrays, backward = run(*inputs)
    backward()
    for i, given in enumerate(inputs):
        step = 1e-6 * given * random.normal(size=given.shape)
        if i == 2:  # the blocks of a projector have to keep their ranks
            turn = 1e-6 * block_diag(*random.normal(size=(ROWS, 2, 2)))
            step = turn @ given + given @ turn.T
        up, down = (run(*inputs[:i], given + sign * step, *inputs[i + 1 :]) for sign in (1, -1))
        expected = up[0] - down[0]
        assert abs(expected) > 1e-9
        change = up[1][i].numpy() - down[1][i].numpy()
        assert np.vdot(arrays[i].grad.numpy(), change) == pytest.approx(expected, rel=1e-5)


def test_empty_systems_and_projectors(device):
    fem.project_linear_system(bsr_zeros(0, 0, float), wp.zeros(0), bsr_zeros(0, 0, float), wp.zeros(0))
    system, rhs = bsr_identity(2, float), wp.ones(2)
    fem.project_linear_system(system, rhs, bsr_zeros(2, 2, float), wp.zeros(2))
    assert rhs.numpy().tolist() == system.values.numpy().tolist() == [1, 1]


@pytest.mark.parametrize(
    "wrong",
    [
        lambda: {"system_matrix": bsr_identity(3, float)},
        lambda: {"system_matrix": bsr_zeros(2, 3, float)},
        lambda: {"system_matrix": bsr_identity(1, wp.mat22)},
        lambda: {"system_matrix": bsr_identity(2, wp.float64)},
        lambda: {"system_rhs": wp.zeros(3)},
        lambda: {"fixed_value": wp.zeros(2, dtype=int)},
        lambda: {"projector_structure": "diagonal"},
    ],
)
def test_bad_input_is_refused_before_any_write(device, wrong):
    projector = bsr_diag(wp.full(2, 3.0))
    given = {"system_matrix": bsr_identity(2, float), "system_rhs": wp.ones(2), "projector_matrix": projector}
    with pytest.raises(ValueError, match="expected"):
        fem.project_linear_system(**given | wrong())
    assert projector.values.numpy().tolist() == [3, 3]


def test_devices_must_agree(gpu):
    with pytest.raises(ValueError, match="on cpu"):
        fem.project_system_matrix(bsr_identity(2, float, device=gpu), bsr_identity(2, float, device="cpu"))
