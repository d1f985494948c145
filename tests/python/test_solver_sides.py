"""Solves for several right sides."""

import numpy as np
import pytest
from derivatives import add_cubes, check, zeros

import weft as wp
from weft import sparse
from weft.optim import linear

N = 12
CHAIN = np.diag(3 + np.arange(N) % 4.0) - np.eye(N, k=1) - np.eye(N, k=-1)
SIDES = np.sin(np.arange(3.0 * N) ** 2).reshape(3, N) * [[1], [0], [1e4]]


def as_sparse(a, block=1):
    return sparse.bsr_copy(sparse.bsr_from_dense(a), block_shape=(block, block))


def as_function(a):
    return linear.LinearOperator(
        a.shape, a.dtype, a.device, lambda *given: linear.aslinearoperator(a).matvec(*given)
    )


KINDS = {
    "dense": lambda a: a,
    "sparse": as_sparse,
    "blocks": lambda a: as_sparse(a, 2),
    "function": as_function,
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_repeated_operator_acts_on_each_vector(device, kind):
    a = np.cos(np.arange(N * N)).reshape(N, N)
    operator = linear.MultiRHSOperator(KINDS[kind](wp.array(a)), 4).with_nrhs(3)
    assert (operator.shape, operator.batch_count, operator.dtype) == ((3 * N, 3 * N), 3, wp.float64)
    x = wp.array(SIDES.ravel())
    operator.matvec(x, x, x, 2, -1)
    np.testing.assert_allclose(x.numpy().reshape(3, N), 2 * SIDES @ a.T - SIDES, atol=1e-9)
    with pytest.raises(RuntimeError, match="3 vectors"):
        operator.matvec(x[1:], None, x[1:], 1, 0)
    with pytest.raises(ValueError, match="at most 3"):
        operator.with_nrhs(4)


def test_a_repeated_function_refuses_vectors_that_it_would_spoil(device):
    both = wp.zeros(3 * N, dtype=wp.float64)
    with pytest.raises(RuntimeError, match="apart or the same"):
        linear.MultiRHSOperator(as_function(wp.array(CHAIN)), 2).matvec(both[: 2 * N], None, both[N:], 1, 0)


@pytest.mark.parametrize("method", ["cg", "cr", "bicgstab", "gmres"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_side_is_solved(device, method, kind):
    a = CHAIN + (0 if method in ("cg", "cr") else np.eye(N, k=2))
    m = {
        "dense": linear.preconditioner(wp.array(a)),
        "sparse": linear.FSAI(as_sparse(wp.array(CHAIN)), 2),
        "blocks": None,
        "function": linear.MultiRHSOperator(as_function(wp.array(np.eye(N) / 4)), 3),
    }[kind]
    solver = linear.KrylovSolve(KINDS[kind](wp.array(a)), 3, method=method, M=m, tol=1e-9)
    x = wp.array(SIDES)
    iterations, residuals, tolerances = (array.numpy().copy() for array in solver.solve(x, x))
    limits = np.maximum(1e-9 * np.linalg.norm(SIDES, axis=1), 1e-36)
    assert (np.linalg.norm(x.numpy() @ a.T - SIDES, axis=1) <= 1.001 * limits).all()
    np.testing.assert_allclose([tolerances**0.5, solver.tolerance.numpy()], [limits] * 2)
    np.testing.assert_allclose(solver.absolute_residual.numpy(), residuals**0.5)
    assert solver.converged.numpy().all() and (solver.iterations.numpy() == iterations[0]).all()
    assert solver.solve(wp.array(SIDES), x, x)[0].numpy()[0] == 0 < iterations[0]
    assert solver.stats.numpy().tolist() == [3 * iterations[0], iterations[0], 0, 6]


def test_a_fresh_residual_shows_what_a_narrow_type_has_lost(device):
    made, x = as_sparse(wp.array(CHAIN / 3), 3), wp.zeros((3, N), dtype=wp.float64)
    solver = linear.KrylovSolve(made, 3, method="cg", tol=1e-10, working_dtype=wp.float32, residual="fresh")
    _, residuals, tolerances = solver.solve(wp.array(SIDES), x)
    errors = np.linalg.norm(x.numpy() @ CHAIN / 3 - SIDES, axis=1)
    relative = errors / np.maximum(np.linalg.norm(SIDES, axis=1), 1e-30)
    assert (residuals.dtype, tolerances.dtype) == (wp.float64, wp.float32) and relative.max() < 1e-6
    np.testing.assert_allclose(solver.relative_residual.numpy(), relative, rtol=1e-6)
    np.testing.assert_allclose(solver.residual_maxima.numpy(), [errors.max(), relative.max()], rtol=1e-6)
    assert solver.converged.numpy().tolist() == [0, 1, 0] and solver.stats.numpy()[2] == 2
    solver.reset_stats()
    solver.solve(wp.array(SIDES), x, diagnostics=False)
    assert not solver.stats.numpy().any() and not solver.residual_maxima.numpy().any()


def test_a_side_that_is_not_finite_fails_alone(device):
    solver, x = linear.KrylovSolve(wp.array(CHAIN), 3, method="cg"), wp.array(SIDES * [[1], [np.nan], [1]])
    solver.solve(x, x)
    assert solver.converged.numpy().tolist() == [1, 0, 1] and (solver.residual_maxima.numpy() == np.inf).all()


def test_a_graph_follows_the_matrix(device):
    made, x = as_sparse(wp.array(CHAIN)), wp.zeros(N, dtype=wp.float64)
    solver = linear.KrylovSolve(made, 3, method="gmres", restart=5, working_dtype=float, tol=1e-5).with_nrhs(
        1
    )
    b = wp.array(SIDES[0])
    with wp.ScopedCapture() as capture:
        solver.solve(b, x)
    for factor in 2, 4:
        made *= 2
        wp.capture_launch(capture.graph)
        np.testing.assert_allclose(factor * CHAIN @ x.numpy(), SIDES[0], atol=1e-4)
    assert solver.stats.numpy()[2:].tolist() == [0, 2]


def gradient_model(x):
    return (np.linalg.solve(x[:16].reshape(4, 4), x[16:].reshape(2, 4).T) ** 3).sum()


GRADIENT_POINT = np.cos(np.arange(24) ** 2) + np.append(4 * np.eye(4), np.zeros(8))


@pytest.mark.parametrize("kind", ["dense", "sparse", "blocks"])
def test_gradients_of_several_sides(device, kind):
    def forward(x, loss):
        out = zeros((2, 4))
        solver = linear.KrylovSolve(KINDS[kind](x[:16].reshape((4, 4))), 2, method="gmres", residual="fresh")
        solver.solve(x[16:].reshape((2, 4)), out)
        wp.launch(add_cubes, 8, [out.flatten(), loss])

    check(forward, gradient_model, GRADIENT_POINT, modes=("reverse", "jvp"))


def test_gradients_pass_through_a_narrow_type_and_not_through_a_function(device):
    a, b = wp.array(CHAIN, requires_grad=True), wp.array(SIDES, requires_grad=True)
    x, seed = zeros((3, N)), np.cos(SIDES)
    with wp.Tape() as tape:
        linear.KrylovSolve(as_sparse(a), 3, method="cg", working_dtype=float).solve(b, x)
    tape.backward(grads={x: wp.array(seed)})
    adjoint = np.linalg.solve(CHAIN, seed.T).T
    np.testing.assert_allclose(b.grad.numpy(), adjoint, atol=1e-5)
    np.testing.assert_allclose(a.grad.numpy(), -adjoint.T @ x.numpy(), atol=0.05)
    with wp.Tape() as tape:
        linear.KrylovSolve(as_function(a), 3, method="cg").solve(b, x)
    with pytest.raises(RuntimeError, match="operator is a function"):
        tape.backward(grads={x: wp.array(seed)})


def test_bad_arguments_are_refused_before_any_write(device):
    a, x = wp.array(CHAIN), wp.array(SIDES)
    for options, text in [
        ({"method": "lu"}, "method"),
        ({"restart": 3}, "restart"),
        ({"tol": 0}, "tolerances"),
        ({"maxiter": 0}, "maxiter"),
        ({"residual": "true"}, "residual"),
        ({"working_dtype": float}, "sparse"),
        ({"M": wp.ones(N)}, "`M`"),
        ({"M": linear.MultiRHSOperator(a, 2)}, "`M`"),
        ({"nrhs": 2}, "shape"),
        ({"A": a[:3]}, "square"),
    ]:
        with pytest.raises(ValueError, match=text):
            linear.KrylovSolve(**{"A": a, "nrhs": 3, "method": "cg"} | options).solve(x, x)
    assert (x.numpy() == SIDES).all()
    empty = wp.zeros((2, 0))
    solver = linear.KrylovSolve(sparse.bsr_zeros(0, 0, float), 2, method="gmres", residual="fresh")
    assert solver.solve(empty, empty)[0].numpy()[0] == 0 and solver.converged.numpy().all()
