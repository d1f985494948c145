"""Derivatives of solves and of products with operators, against finite differences of NumPy's."""

import numpy as np
import pytest
from support import central_differences, strided
from test_solvers import SOLVERS, as_function, blocks_of, each_method, each_solver, sparse_of, system

import weft as wp
from weft import sparse
from weft.optim import linear

pytestmark = pytest.mark.filterwarnings("error")

N = 6
WEIGHTS = np.random.default_rng(1).normal(size=N)


def varying(values, dtype=None):
    return wp.array(values, dtype=dtype, requires_grad=True)


def check(tape, out, inputs, reference, tolerance=1e-6):
    """`inputs` maps arrays to their first values, from which `reference` gives those of `out`."""
    rng = np.random.default_rng(2)
    values, final = [np.array(value, np.float64) for value in inputs.values()], out.numpy().copy()
    np.testing.assert_allclose(final.ravel(), reference(*values), atol=tolerance)
    directions = [rng.normal(size=value.shape) for value in values]

    def moved(t):
        return reference(*(value + t * d for value, d in zip(values, directions, strict=True)))

    given = {a: wp.array(d, dtype=a.dtype) for a, d in zip(inputs, directions, strict=True)}
    change = tape.jvp(given, [out])[out].numpy().ravel()
    np.testing.assert_allclose(change, (moved(1e-6) - moved(-1e-6)) / 2e-6, atol=tolerance)
    assert np.abs(change).max() > 0.01

    weights = rng.normal(size=final.shape)
    tape.backward(grads={out: wp.array(weights, dtype=out.dtype)})
    for i, array in enumerate(inputs):
        expected = central_differences(
            lambda v, i=i: weights.ravel() @ reference(*values[:i], v, *values[i + 1 :]), values[i]
        )
        np.testing.assert_allclose(array.grad.numpy(), expected, atol=tolerance)
    np.testing.assert_array_equal(out.numpy(), final)


def from_blocks(values):
    return values.swapaxes(1, 2).reshape(values.shape[0] * values.shape[2], -1)


def operator_of(kind, a):
    """An operator much like `a`, the array that it depends on, and how that one's values give a matrix."""
    if kind == "sparse":
        rows, columns = np.array([0, 0, 1, 1, 2, 2]), np.array([0, 2, 0, 1, 1, 2])
        values = varying(blocks_of(a, 2, 2).numpy()[rows, columns], wp.mat22d)
        matrix = sparse.bsr_from_triplets(
            3, 3, wp.array(rows, dtype=int), wp.array(columns, dtype=int), values
        )

        def scattered(v):
            blocks = np.zeros((3, 3, 2, 2))
            blocks[rows, columns] = v
            return from_blocks(blocks)

        return matrix, values, scattered
    d, diagonal_blocks = np.diag(a), blocks_of(a, 3, 3).numpy()[[0, 1], [0, 1]]
    values, dtype, view, matrix_of = {
        "dense": (a, None, None, lambda v: v),
        "transposed": (a, None, lambda v: v.transpose(), lambda v: v.T),
        "blocks": (blocks_of(a, 3, 2).numpy(), wp.types.matrix((3, 2), wp.float64), None, from_blocks),
        "diagonal": (d, None, None, np.diag),
        "strided diagonal of elements": (d, None, lambda v: v[::2], lambda v: np.diag(v[::2].repeat(2))),
        "diagonal of elements": (d[:3], None, None, lambda v: np.diag(v.repeat(2))),
        "diagonal of vectors": (d.reshape(2, 3), wp.vec3d, None, lambda v: np.diag(v.ravel())),
        "diagonal of blocks": (
            diagonal_blocks,
            wp.mat33d,
            None,
            lambda v: from_blocks(np.einsum("ij,irc->ijrc", np.eye(2), v)),
        ),
    }[kind]
    array = varying(values, dtype)
    return view(array) if view else array, array, matrix_of


each_kind = pytest.mark.parametrize(
    "kind",
    [
        "sparse",
        "dense",
        "transposed",
        "blocks",
        "diagonal",
        "diagonal of elements",
        "strided diagonal of elements",
        "diagonal of vectors",
        "diagonal of blocks",
    ],
)


# ---- Solves


@each_solver
@pytest.mark.parametrize("form", ["dense", "compact", "padded"])
def test_each_solver(device, name, form):
    matrix, side = system(name, N)
    a, b, x = varying(matrix), varying(side), varying(np.ones(N))
    with wp.Tape() as tape:
        operator = a if form == "dense" else sparse.bsr_from_dense(a, (2, 2))
        if form == "padded":
            compact, operator = operator, sparse.bsr_zeros(3, 3, wp.mat22d, row_capacity=5)
            sparse.bsr_assign(operator, compact, topology="padded")
        assert SOLVERS[name](operator, b, x, M=linear.preconditioner(operator), maxiter=60).converged
    check(tape, x, {a: matrix, b: side, x: np.ones(N)}, lambda a, b, _: np.linalg.solve(a, b))


@each_kind
def test_each_kind_of_operator(device, kind):
    matrix, side = system("gmres", N)
    b, x = strided(side, requires_grad=True), strided(np.zeros((3, 2)), wp.vec2d, requires_grad=True)
    with wp.Tape() as tape:
        operator, values, matrix_of = operator_of(kind, matrix)
        linear.gmres(operator, b, x)
    check(tape, x, {values: values.numpy(), b: side}, lambda v, b: np.linalg.solve(matrix_of(v), b))


def test_a_wide_matrix_in_float32(device):
    matrix, side = system("bicgstab", 45, dtype=np.float32)
    a, b, x = varying(matrix), varying(side), wp.zeros(45, requires_grad=True)
    with wp.Tape() as tape:
        linear.bicgstab(a, b, x)
    check(tape, x, {a: matrix, b: side}, np.linalg.solve, 1e-5)


@pytest.mark.parametrize("n", [0, 1])
def test_the_smallest_systems(device, n):
    for a in (varying(np.full((n, n), 2.0)), sparse.bsr_diag(varying(np.full(n, 2.0)))):
        b, x = varying(np.ones(n)), varying(np.zeros(n))
        with wp.Tape() as tape:
            linear.gmres(a, b, x)
        assert tape.jvp({b: wp.ones_like(b)}, [x])[x].list() == [0.5] * n
        tape.backward(grads={x: wp.ones_like(x)})
        assert b.grad.list() == [0.5] * n


def test_halves(device):
    a, b, x = (varying(v, wp.float16) for v in ([2, 4], [1, 2], [0, 0]))
    with wp.Tape() as tape:
        linear.cg(a, b, x)
    tape.backward(grads={x: wp.ones_like(x)})
    np.testing.assert_allclose(b.grad.numpy(), [0.5, 0.25], rtol=5e-3)
    np.testing.assert_allclose(a.grad.numpy(), [-0.25, -0.125], rtol=5e-3)


@pytest.mark.parametrize("kind", ["function", "inverse", "sparse inverse"])
def test_a_preconditioner_is_a_constant(device, kind):
    """With the exact inverse, one iteration is enough only if the adjoint transposes it."""
    matrix, side = system("gmres", N)
    b, x, inverse = varying(side), varying(np.zeros(N)), varying(np.linalg.inv(matrix))
    m = {
        "function": as_function(inverse),
        "inverse": inverse,
        "sparse inverse": sparse_of(inverse.numpy(), 2),
    }
    with wp.Tape() as tape:
        linear.gmres(wp.array(matrix), b, x, M=m[kind], maxiter=0 if kind == "function" else 1)
    check(tape, x, {b: side, inverse: inverse.numpy()}, lambda b, _: np.linalg.solve(matrix, b))


def test_operands_that_are_overwritten_and_solves_in_place(device):
    matrix, side = system("gmres", N)
    a, x, other = varying(matrix), varying(side), wp.array(matrix.T.copy())
    with wp.Tape() as tape:
        linear.gmres(a, x, x)
        linear.bicgstab(a, x, x, maxiter=40)
        wp.copy(a, other)
        linear.gmres(a, x, x)
    check(tape, x, {a: matrix, x: side}, lambda a, b: np.linalg.solve(a @ a @ matrix.T, b))


def test_broadcast_operands_sum_their_gradients(device):
    a, b, x = varying([2.0], wp.float64), varying([3.0], wp.float64), varying(np.zeros(N))
    layout = {"dtype": wp.float64, "shape": N, "strides": (0,)}
    wide_a, wide_b = (wp.array(ptr=v.ptr, grad=wp.array(ptr=v.grad.ptr, **layout), **layout) for v in (a, b))
    with wp.Tape() as tape:
        linear.cg(wide_a, wide_b, x)
    tape.backward(grads={x: wp.array(WEIGHTS)})
    np.testing.assert_allclose(
        [a.grad.numpy()[0], b.grad.numpy()[0]], np.array([-3 / 4, 1 / 2]) * WEIGHTS.sum()
    )


def test_a_small_gradient_is_not_within_the_absolute_tolerance(device):
    matrix, side = system("cg", N)
    b, x = varying(side), varying(np.zeros(N))
    with wp.Tape() as tape:
        linear.cg(wp.array(matrix), b, x, tol=0, atol=1e-8)
    tape.backward(grads={x: wp.array(1e-12 * WEIGHTS)})
    np.testing.assert_allclose(b.grad.numpy(), np.linalg.solve(matrix, 1e-12 * WEIGHTS), rtol=1e-8)


@each_method
def test_a_batch_leaves_the_rest_of_x_its_gradient(device, name):
    """The first and the last float are in no system, and act on those that are as given values."""
    matrix, side = system(name, 8)
    matrix[1:4, 4:7] = matrix[4:7, 1:4] = 0
    a, b, x = varying(matrix), varying(side), varying(side[::-1].copy())
    with wp.Tape() as tape:
        SOLVERS[name](linear.aslinearoperator(a, wp.array([1, 4, 4, 7], dtype=int)), b, x)

    def reference(b, x):
        x = x.copy()
        x[1:7] = np.linalg.solve(matrix[1:7, 1:7], b[1:7] - matrix[1:7, [0, 7]] @ x[[0, 7]])
        return x

    check(tape, x, {b: side, x: side[::-1]}, reference)


def test_a_checkpointed_loop(device):
    matrix, side = system("cg", N)
    a, x = varying(matrix / 5), varying(side)
    with wp.Tape() as tape:
        wp.checkpointed_loop(5, lambda _: linear.cg(a, x, x), [x], interval=2)
    tape.backward(grads={x: wp.array(WEIGHTS)})
    expected = central_differences(lambda a: WEIGHTS @ np.linalg.matrix_power(a, -5) @ side, matrix / 5)
    np.testing.assert_allclose(a.grad.numpy(), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["cg", "gmres"])
@pytest.mark.parametrize("loops", [True, False])
def test_graphs_follow_new_values(device, name, loops):
    a, b, x = sparse_of(np.ones((N, N)), 2), varying(np.zeros(N)), varying(np.zeros(N))
    a.values.requires_grad = True
    seed = wp.array(WEIGHTS)
    with wp.ScopedCapture() as forward, wp.Tape() as tape:
        SOLVERS[name](a, b, x, use_graph=loops, maxiter=10)
    with wp.ScopedCapture() as backward:
        tape.zero()
        tape.backward(grads={x: seed})
    for trial in range(2):
        matrix, side = system(name, N, seed=trial)
        a.values.assign(sparse_of(matrix, 2).values)
        b.assign(side)
        wp.capture_launch(forward.graph)
        wp.capture_launch(backward.graph)
        u = np.linalg.solve(matrix.T, WEIGHTS)
        np.testing.assert_allclose(b.grad.numpy(), u, atol=1e-9)
        of_matrix = from_blocks(a.values.grad.numpy().reshape(3, 3, 2, 2))
        np.testing.assert_allclose(of_matrix, -np.outer(u, np.linalg.solve(matrix, side)), atol=1e-9)


# ---- What cannot be differentiated


@each_method
@pytest.mark.parametrize("starts_solved", [False, True])
@pytest.mark.parametrize("how", ["backward", "forward mode", "graph"])
def test_a_solve_that_does_not_converge_warns(device, name, starts_solved, how):
    matrix, side = system(name, N)
    b, x, seed = varying(side), varying(np.linalg.solve(matrix, side) * starts_solved), wp.array(WEIGHTS)
    with wp.Tape() as tape:
        SOLVERS[name](wp.array(matrix), b, x, maxiter=1)
    if how == "graph":
        with wp.ScopedCapture() as capture:
            tape.backward(grads={x: seed})
    differentiate = {
        "backward": lambda: tape.backward(grads={x: seed}),
        "forward mode": lambda: tape.jvp({b: seed}, [x]),
        "graph": lambda: wp.capture_launch(capture.graph),
    }[how]
    with pytest.warns(UserWarning, match="for the derivative" if starts_solved else "a solve on the tape"):
        differentiate()
    seed.zero_()
    differentiate()  # which is exact, and so does not warn


def test_cg_does_not_take_symmetry_for_granted(device):
    """A row of the identity fixes the first unknown, so CG converges from a guess that has its value."""
    matrix, side = system("cg", N)
    matrix[0] = np.eye(N)[0]
    b, x = varying(side), varying(side * np.eye(N)[0])
    with wp.Tape() as tape:
        assert linear.cg(wp.array(matrix), b, x).converged
    with pytest.warns(UserWarning, match="for the derivative"):
        tape.backward(grads={x: wp.array(WEIGHTS)})


def test_an_adjoint_by_hand_as_well_warns(device):
    a, b, x = wp.ones(3), wp.ones(3, requires_grad=True), wp.zeros(3, requires_grad=True)
    with wp.Tape() as tape:
        linear.cg(a, b, x)
        tape.record_func(lambda: linear.cg(a, x.grad, b.grad), [b, x])
    with pytest.warns(UserWarning, match="count twice"):
        tape.backward(grads={x: wp.ones(3)})


def test_a_function_for_the_matrix_is_refused(device):
    b, x = wp.ones(3, requires_grad=True), wp.zeros(3, requires_grad=True)
    with wp.Tape() as tape:
        linear.cg(as_function(wp.ones(3)), b, x)
    tape.backward()  # with no gradient to pass
    with pytest.raises(RuntimeError, match=r"through cg.*is a function"):
        tape.backward(grads={x: wp.ones(3)})
    with pytest.raises(RuntimeError, match=r"forward mode.*through cg.*is a function"):
        tape.jvp({b: wp.ones(3)}, [x])


# ---- Products


@each_kind
@pytest.mark.parametrize("layout", ["apart", "in place", "without y"])
def test_matvec(device, kind, layout):
    matrix, side = system("gmres", N)
    x, y = varying(side.reshape(3, 2), wp.vec2d), strided(WEIGHTS, requires_grad=True)
    z, beta = x if layout == "in place" else varying(np.ones(N)), 0 if layout == "without y" else -0.5
    with wp.Tape() as tape:
        operator, values, matrix_of = operator_of(kind, matrix)
        linear.aslinearoperator(operator).matvec(x, y, z, 2.0, beta)
    inputs = {values: values.numpy(), x: side.reshape(3, 2), y: WEIGHTS}
    check(tape, z, inputs, lambda v, x, y: 2 * matrix_of(v) @ x.ravel() + beta * y)


def test_matvec_of_a_matrix_that_is_not_square(device):
    blocks = blocks_of(system("gmres", 12)[0][:9, :4], 3, 2)
    blocks.requires_grad = True
    x, z = varying(WEIGHTS[:4]), varying(np.ones(9))
    with wp.Tape() as tape:
        linear.aslinearoperator(blocks).matvec(x, z, z, 1.0, 3.0)
    inputs = {blocks: blocks.numpy(), x: WEIGHTS[:4], z: np.ones(9)}
    check(tape, z, inputs, lambda a, x, z: from_blocks(a) @ x + 3 * z)
