"""Block Jacobi and FSAI, against dense NumPy."""

import numpy as np
import pytest
from derivatives import add_cubes, check, zeros
from matrices import dense

import weft as wp
from weft import sparse
from weft.optim import linear

BLOCK_JACOBI = ["block_jacobi_direct", "block_jacobi_sequential", "block_jacobi_tile"]
ERRORS = {wp.float16: 4e-3, wp.float32: 1e-6, wp.float64: 1e-11}


def definite(size, seed=0, fill=0.3):
    rng = np.random.default_rng(seed)
    a = np.tril(rng.normal(size=(size, size)) * (rng.random((size, size)) < fill), -1)
    a += a.T
    return a + np.diag(0.7 * np.abs(a).sum(1) + 1)


def matrix_of(a, block=1, scalar=wp.float64):
    return sparse.bsr_copy(sparse.bsr_from_dense(wp.array(a)), scalar, (block, block))


def as_dense(operator):
    columns = wp.array(np.eye(operator.shape[0]), dtype=operator.scalar_type)
    linear.MultiRHSOperator(operator, len(columns)).matvec(columns, None, columns, 1, 0)
    return columns.numpy().T.astype(np.float64)


# ---- Block Jacobi


def inverses_of(blocks, name, scalar=wp.float64):
    size = blocks.shape[-1]
    m = as_dense(linear.preconditioner(sparse.bsr_diag(wp.array(blocks, dtype=scalar)), name))
    return np.array([m[i : i + size, i : i + size] for i in range(0, len(m), size)])


@pytest.mark.parametrize("name", BLOCK_JACOBI)
@pytest.mark.parametrize(
    ("size", "scalar"),
    [(1, wp.float64), (2, wp.float16), (3, wp.float32), (4, wp.float64), (6, wp.float32), (9, wp.float64)],
)
def test_block_jacobi_inverts_the_diagonal_blocks(device, name, size, scalar):
    made = matrix_of(definite(3 * size, fill=0.8), size, scalar)
    expected = np.linalg.inv(dense(made) * np.kron(np.eye(3), np.ones((size, size))))
    found = as_dense(linear.preconditioner(made, name))
    np.testing.assert_allclose(found, expected, atol=ERRORS[scalar])
    assert name == "block_jacobi_direct" or (found == found.T).all()


@pytest.mark.parametrize("size", [3, 7])
def test_direct_block_jacobi_takes_any_regular_block(device, size):
    rng = np.random.default_rng(size)
    blocks = rng.normal(size=(4, size, size)) * (1 - np.eye(size))
    left, right = 10.0 ** rng.integers(-20, 20, (4, size, 1)), 10.0 ** rng.integers(-3, 3, (4, 1, size))
    found = inverses_of(left * blocks * right, "block_jacobi_direct")
    np.testing.assert_allclose(
        right.swapaxes(1, 2) * found * left.swapaxes(1, 2), np.linalg.inv(blocks), 1e-7
    )


@pytest.mark.parametrize("name", BLOCK_JACOBI)
@pytest.mark.parametrize("scalar", ERRORS)
def test_a_block_without_an_inverse_gives_the_identity(device, name, scalar):
    tiny = np.finfo(wp.dtype_to_numpy(scalar)).smallest_subnormal
    blocks = [np.zeros((2, 2)), np.outer([0.3, 0.7], [0.3, 0.7]), np.diag([1, np.nan]), np.diag([np.inf, 1])]
    blocks.append(np.diag([tiny, tiny]))
    if name != "block_jacobi_direct":
        blocks += [[[1, 2], [2, 1]], [[2, 1], [0, 2]], -np.eye(2)]
    assert (inverses_of(np.array(blocks), name, scalar) == np.eye(2)).all()
    absent = sparse.bsr_zeros(2, 2, wp.types.matrix((2, 2), scalar))
    assert (as_dense(linear.preconditioner(absent, name)) == np.eye(4)).all()


def test_block_jacobi_on_many_blocks(real_device):
    rng = np.random.default_rng(1)
    blocks, x = rng.normal(size=(9001, 5, 5)) + 9 * np.eye(5), rng.normal(size=(9001, 5))
    y = wp.array(x)
    linear.preconditioner(sparse.bsr_diag(wp.array(blocks)), BLOCK_JACOBI[0]).matvec(wp.array(x), y, y, 2, -1)
    np.testing.assert_allclose(y.numpy(), 2 * np.linalg.solve(blocks, x[..., None])[..., 0] - x, atol=1e-12)


@pytest.mark.parametrize("name", [*BLOCK_JACOBI, "fsai"])
def test_only_square_sparse_matrices_are_taken(device, name):
    for bad in (
        wp.ones((2, 2)),
        sparse.bsr_zeros(2, 3, wp.mat22),
        sparse.bsr_zeros(2, 2, wp.types.matrix((2, 3), float)),
    ):
        with pytest.raises(ValueError, match="square"):
            linear.preconditioner(bad, name)
    empty = wp.zeros(0)
    m = linear.preconditioner(sparse.bsr_zeros(0, 0, wp.mat22), name)
    assert m.shape == (0, 0) and linear.cg(m.source if name == "fsai" else m, empty, empty, M=m).converged


# ---- FSAI


def fitted_row(a, support):
    """The row of the factor with those columns, of which the first is the diagonal."""
    row = np.zeros(len(a))
    row[support] = np.linalg.inv(a[np.ix_(support, support)])[0]
    return row / np.sqrt(row[support[0]])


def greedy_factor(a, max_row_size=8, max_step_size=1, kap_tolerance=1e-3):
    factor = np.zeros_like(a)
    for i in range(len(a)):
        support = [i]
        factor[i] = fitted_row(a, support)
        while room := min(max_step_size, max_row_size - len(support)):
            gains, before = np.abs(a @ factor[i])[:i] / np.sqrt(np.diag(a)[:i]), factor[i, i]
            support += [j for j in np.argsort(-gains) if gains[j] and j not in support][:room]
            factor[i] = fitted_row(a, support)
            if 1 - (before / factor[i, i]) ** 2 <= kap_tolerance:
                break
    return factor


def refitted(a, factor):
    return np.array([fitted_row(a, np.flatnonzero(row)[::-1]) for row in factor])


@pytest.mark.parametrize("block", [1, 2, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_row_size": 1},
        {"max_row_size": 12, "max_step_size": 5},
        {"max_row_size": 40, "kap_tolerance": 1e-6},
    ],
)
def test_fsai_is_the_greedy_factor(device, block, options):
    scales = np.geomspace(1e-3, 1e3, 42)
    a = definite(42, block, 0.15) * np.outer(scales, scales)
    m = linear.FSAI(matrix_of(a, block), **options)
    np.testing.assert_allclose(dense(m.G) * scales, greedy_factor(a, **options) * scales, atol=1e-11)
    assert (dense(m.GT) == dense(m.G).T).all() and m.truncated_rows == 0 and m.update_status is None


@pytest.mark.parametrize(
    ("scalar", "stored"), [*((scalar, scalar) for scalar in ERRORS), (wp.float64, wp.float32)]
)
def test_a_full_fsai_is_the_inverse(device, scalar, stored):
    made = matrix_of(definite(9, fill=1), 3, scalar)
    m = linear.FSAI(made, 64, 0, factor_dtype=stored)
    assert m.G.dtype is m.GT.dtype is m.factor_dtype is stored
    np.testing.assert_allclose(as_dense(m), np.linalg.inv(dense(made)), atol=ERRORS[stored])
    np.testing.assert_allclose(as_dense(m), dense(m.GT) @ dense(m.G), atol=ERRORS[scalar])
    y = wp.ones(9, dtype=scalar)
    m.matvec(wp.full(9, np.nan, dtype=scalar), y, y, 0, 2)
    assert (y.numpy() == 2).all()


@pytest.mark.parametrize("solver", [linear.cg, linear.cr, linear.bicgstab, linear.gmres])
def test_better_preconditioners_save_iterations(device, solver):
    chain = 2.1 * np.eye(60) - np.eye(60, k=1) - np.eye(60, k=-1)
    made, b, counts = matrix_of(chain, 6), np.sin(np.arange(60.0) ** 2), []
    for name in "diag", "block_jacobi_tile", "fsai":
        x = wp.zeros(60, dtype=wp.float64)
        counts.append(solver(made, wp.array(b), x, 1e-8, maxiter=200, M=linear.preconditioner(made, name))[0])
        np.testing.assert_allclose(chain @ x.numpy(), b, atol=1e-6)
    assert counts[0] > counts[1] > counts[2]


def test_a_small_pivot_ends_a_row(device):
    m = linear.FSAI(matrix_of(np.array([[4.0, 2], [2, 1]])))
    assert m.truncated_rows == 1 and (dense(m.G) == np.diag([0.5, 1])).all()


def test_an_update_is_all_or_nothing(device):
    a = definite(12, fill=1)
    m = linear.FSAI(matrix_of(a, 2), 4, reuse_pattern=True)
    first = dense(m.G)
    assert (dense(m.update().G) == first).all()
    changed = matrix_of(a + np.diag(np.arange(12.0)), 2)
    fitted = dense(m.update(changed).G)
    np.testing.assert_allclose(fitted, refitted(dense(changed), first), atol=1e-12)
    for bad, place, text in [
        (np.eye(12), 0, "sparsity"),
        (a - np.diag(np.diag(a)), 1, "positive diagonals"),
        (3 - 2 * np.eye(12), 2, "not SPD"),
    ]:
        with pytest.raises(ValueError, match=text):
            m.update(matrix_of(bad, 2))
        assert m.update_status.numpy()[place] and m.source is changed
        assert (dense(m.G) == fitted).all() and (dense(m.GT) == fitted.T).all()
    with pytest.raises(ValueError, match="first matrix"):
        m.update(matrix_of(a, 3))


def test_a_regularized_update_keeps_a_definite_operator(device):
    pairs = np.kron(np.eye(3), [[2.0, 1], [1, 2]])
    m = linear.FSAI(matrix_of(pairs), reuse_pattern=True, regularize_refit=True, pivot_floor=0.01)
    pairs[0, 1] = pairs[1, 0] = 2
    pairs[3, 3] = np.nan
    factor = dense(m.update(matrix_of(pairs)).G)
    assert m.update_status.numpy().tolist() == [0, 1, 1, 1]
    assert np.linalg.eigvalsh(factor.T @ factor).min() > 0 and factor[3].tolist() == [0, 0, 0, 1, 0, 0]
    np.testing.assert_allclose(factor[4:, 4:], greedy_factor(pairs[4:, 4:]))


def test_a_graph_chooses_a_deferred_pattern_once(device):
    a = definite(12, fill=1)
    made, b, x = matrix_of(a, 3), wp.ones(12, dtype=wp.float64), wp.zeros(12, dtype=wp.float64)
    m = linear.FSAI(made, 4, reuse_pattern=True, defer_pattern=True)
    with wp.ScopedCapture() as capture:
        x.zero_()
        linear.cg(made, b, x, M=m.update())
    chosen, other = greedy_factor(a, 4), definite(12, 1, fill=1)
    for values, ready, factor in (-a, 0, np.eye(12)), (a, 1, chosen), (other, 1, refitted(other, chosen)):
        made.values.assign(matrix_of(values, 3).values)
        wp.capture_launch(capture.graph)
        assert m.pattern_ready.numpy()[0] == ready == (not m.update_status.numpy().any())
        np.testing.assert_allclose(dense(m.G), factor, atol=1e-12)
        assert (dense(m.GT) == dense(m.G).T).all()
        np.testing.assert_allclose(values @ x.numpy(), 1)


def test_fsai_refuses_bad_arguments(device):
    made = matrix_of(np.eye(2))
    for name, values in {
        "max_row_size": (0, 65, 2.5),
        "max_step_size": (-1, 65),
        "kap_tolerance": (1, np.nan),
        "pivot_floor": (0, -1, 1),
        "factor_dtype": (wp.float16, wp.vec2),
        "defer_pattern": (True,),
    }.items():
        for value in values:
            with pytest.raises(ValueError, match=name):
                linear.FSAI(made, **{name: value})
    x = wp.ones(2, dtype=wp.float64)
    for call, text in [
        (lambda: linear.FSAI(made).update(), "reuse_pattern"),
        (lambda: linear.FSAI(matrix_of(np.diag([1.0, 0]))), "positive diagonals"),
        (lambda: linear.FSAI(matrix_of(1e-99 * np.eye(2)), factor_dtype=wp.float32), "beyond that type"),
        (lambda: linear.FSAI(sparse.bsr_copy(made, topology="padded"), reuse_pattern=True), "compact"),
        (lambda: linear.cg(linear.FSAI(made), x, x), "not `A`"),
    ]:
        with pytest.raises(ValueError, match=text):
            call()
    with wp.ScopedCapture(), pytest.raises(RuntimeError, match="outside the capture"):
        linear.FSAI(made)


def test_fsai_stays_within_a_matrix_that_is_in_disorder(device):
    rng = np.random.default_rng(6)
    made = matrix_of(definite(20), 2)
    m = linear.FSAI(
        made, reuse_pattern=True, regularize_refit=True, validate_topology=False, defer_pattern=True
    )
    made.columns.assign(rng.integers(-3, 14, made.columns.size))
    made.offsets.assign(made.offsets.numpy() + rng.integers(-9, 9, made.offsets.size))
    factor = dense(m.update().G)
    assert np.isfinite(factor).all() and (factor == np.tril(factor)).all() and (np.diag(factor) > 0).all()


# ---- Gradients


@pytest.mark.parametrize("name", ["block_jacobi_direct", "fsai"])
def test_gradients_of_a_preconditioned_solve_and_of_a_product(device, name):
    a = definite(4, fill=1)
    m = linear.preconditioner(matrix_of(a, 2), name)

    def forward(x, loss):
        made, solution = sparse.bsr_axpy(sparse.bsr_diag(x[:4]), matrix_of(a)), zeros(4)
        linear.cg(made, x[4:], solution, M=m)
        m.matvec(solution, x[4:], solution, 2, 1)
        wp.launch(add_cubes, 4, [solution, loss])

    inverse = as_dense(m)
    check(
        forward,
        lambda x: ((2 * inverse @ np.linalg.solve(a + np.diag(x[:4]), x[4:]) + x[4:]) ** 3).sum(),
        np.arange(1, 9) / 4,
        modes=("reverse", "jvp"),
    )


def test_the_adjoint_solve_has_the_fsai_that_the_solve_had(device):
    a = definite(6, fill=1)
    made, b, x = matrix_of(a), zeros(6), zeros(6)
    m = linear.FSAI(made, kap_tolerance=0, reuse_pattern=True)
    with wp.Tape() as tape:
        linear.cg(made, b, x, M=m, maxiter=1)
        m.update(matrix_of(definite(6, 1, fill=1)))
    tape.backward(grads={x: wp.ones_like(x)})
    np.testing.assert_allclose(a @ b.grad.numpy(), 1)


@pytest.mark.parametrize("name", ["block_jacobi_direct", "fsai"])
def test_a_preconditioner_warns_that_its_matrix_gets_no_gradient(run_python, name):
    program = f"""
import weft as wp, weft.sparse, weft.optim.linear
a, x = wp.sparse.bsr_identity(1, wp.mat22), wp.ones(2, requires_grad=True)
a.values.requires_grad = True
with wp.Tape() as tape:
    wp.optim.linear.preconditioner(a, "{name}").matvec(x, x, x, 1, 0)
tape.backward(grads={{x: wp.ones(2)}})
"""
    assert "the gradient stops there" in run_python("-c", program)
