"""Linear operators and solvers against NumPy and SciPy."""

import functools
import itertools

import numpy as np
import pytest
from support import HUGE, around

import weft as wp
from weft.optim import linear
from weft.sparse import bsr_from_scipy, bsr_from_triplets

SOLVERS = {
    "cg": linear.cg,
    "cr": linear.cr,
    "bicgstab": linear.bicgstab,
    "gmres": linear.gmres,
    "left bicgstab": functools.partial(linear.bicgstab, is_left_preconditioner=True),
    "left gmres": functools.partial(linear.gmres, restart=7, is_left_preconditioner=True),
    "restarted cg": functools.partial(linear.cg, restart=4),
    "restarted cr": functools.partial(linear.cr, restart=4),
}
each_solver = pytest.mark.parametrize("name", SOLVERS)
each_method = pytest.mark.parametrize("name", list(SOLVERS)[:4])


def system(name, n, seed=0, dtype=np.float64):
    """A well-conditioned matrix that suits the solver, and a right-hand side."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(n, n)) / np.sqrt(max(n, 1))
    noise = noise if "gmres" in name or "bicgstab" in name else (noise + noise.T) / 2
    return (noise + np.diag(rng.uniform(3, 9, n))).astype(dtype), rng.normal(size=n).astype(dtype)


def blocks_of(a, rows, columns):
    """The matrix as a dense array of blocks."""
    values = a.reshape(a.shape[0] // rows, rows, a.shape[1] // columns, columns).swapaxes(1, 2)
    return wp.array(values.copy(), dtype=wp.types.matrix((rows, columns), wp.dtype_from_numpy(a.dtype)))


def sparse_of(a, side):
    dense = blocks_of(a, side, side)
    rows, columns = (wp.array(i.ravel(), dtype=int) for i in np.indices(dense.shape))
    return bsr_from_triplets(*dense.shape, rows, columns, dense.flatten())


def as_function(a, calls=None):
    def matvec(x, y, z, alpha, beta):
        if calls is not None:
            calls.append((x.dtype, x.shape, z.dtype, z.shape))
        inner.matvec(x, y, z, alpha, beta)

    inner = linear.aslinearoperator(a)
    return linear.LinearOperator(inner.shape, inner.dtype, inner.device, matvec)


def solve(name, a, b, **options):
    x = wp.zeros(len(b), dtype=wp.dtype_from_numpy(b.dtype))
    result = SOLVERS[name](wp.array(a) if isinstance(a, np.ndarray) else a, wp.array(b), x, **options)
    return x.numpy(), result


# ---- Operators


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_products(device, dtype):
    rng = np.random.default_rng(1)
    scalar = wp.dtype_from_numpy(np.dtype(dtype))
    pair = wp.types.vector(2, scalar)
    a, d, blocks = (rng.normal(size=shape).astype(dtype) for shape in ((270, 42), 42, (21, 3, 2)))
    block_diagonal = np.einsum("ij,irc->irjc", np.eye(21), blocks).reshape(63, 42)
    for operator, matrix in [
        (wp.array(a), a),
        (wp.array(a.T.copy()).transpose(), a),
        (wp.array(a.repeat(2, 1))[::-1, ::2], a[::-1]),
        (blocks_of(a, 3, 2), a),
        (blocks_of(a, 2, 6), a),
        (sparse_of(a, 3), a),
        (wp.array(d), np.diag(d)),
        (wp.array(d)[::2], np.diag(d[::2].repeat(2))),
        (wp.array(d.reshape(-1, 2), dtype=pair), np.diag(d)),
        (wp.array(blocks, dtype=wp.types.matrix((3, 2), scalar)), block_diagonal),
    ]:
        x, y = (rng.normal(size=n).astype(dtype) for n in matrix.shape[::-1])
        matvec, z = (
            linear.aslinearoperator(operator).matvec,
            wp.array(np.full(2 * len(y), np.nan, dtype))[::2],
        )
        matvec(wp.array(x.reshape(-1, 2), dtype=pair), z, z, 1.0, 0.0)
        np.testing.assert_allclose(z.numpy(), matrix @ x, atol=1e-4)
        matvec(wp.array(x.reshape(-1, 2), dtype=pair), wp.array(y), z, 2.0, -3.0)
        np.testing.assert_allclose(z.numpy(), 2 * matrix @ x - 3 * y, atol=1e-4)


def test_a_product_in_place(device):
    a, x = system("gmres", 40)
    vector = wp.array(x)
    linear.aslinearoperator(wp.array(a)).matvec(vector, vector, vector, 1.0, 1.0)
    np.testing.assert_allclose(vector.numpy(), a @ x + x)


def test_an_operator_describes_itself(device):
    a = np.ones((4, 6))
    for matrix in wp.array(a), blocks_of(a, 2, 3), sparse_of(a, 2):
        operator = linear.aslinearoperator(matrix)
        assert (operator.shape, operator.scalar_type, operator.device, operator.batch_count) == (
            (4, 6),
            wp.float64,
            device,
            1,
        )
        assert linear.aslinearoperator(operator) is operator
    assert linear.aslinearoperator(None) is None


def test_jacobi_preconditioners(device):
    a = np.diag([2.0, -4, 0, 8]) + np.eye(4, k=1)
    ones, z = wp.ones(4, dtype=wp.float64), wp.zeros(4, dtype=wp.float64)
    for matrix in wp.array(a), blocks_of(a, 2, 2), sparse_of(a, 2), wp.array(np.diag(a).copy()):
        for kind, second in ("diag", -0.25), ("diag_abs", 0.25):
            linear.preconditioner(matrix, kind).matvec(ones, z, z, 1.0, 0.0)
            assert z.numpy().tolist() == [0.5, second, 1, 0.125]
    assert linear.preconditioner(wp.array(a), "id") is None


# ---- Solutions


@each_solver
def test_every_kind_of_operator_and_preconditioner(device, name):
    a, b = system(name, 33)
    dense, sparse = wp.array(a), sparse_of(a, 3)
    rough = wp.array(np.linalg.inv(a + np.eye(33)))
    for operator, m in [
        (dense, None),
        (sparse, linear.preconditioner(sparse)),
        (as_function(dense), rough),
        (sparse, as_function(linear.preconditioner(dense))),
    ]:
        x, result = solve(name, operator, b, M=m, tol=1e-9)
        iterations, residual, tolerance = result
        assert result.converged and 0 < iterations < 33
        assert residual <= tolerance == pytest.approx(1e-9 * np.linalg.norm(b))
        assert np.linalg.norm(a @ x - b) == pytest.approx(residual, abs=1e-13)


@each_method
@pytest.mark.parametrize(("dtype", "error"), [(np.float16, 2e-2), (np.float32, 1e-5)])
def test_narrower_floats(device, name, dtype, error):
    a, b = system(name, 21, dtype=dtype)
    x, result = solve(name, a, b)
    assert result.converged
    np.testing.assert_allclose(x, np.linalg.solve(a.astype(float), b.astype(float)), atol=error)


@each_method
def test_sizes_around_each_boundary(device, name):
    rng = np.random.default_rng(2)
    for n in around(4, 32, 256, 1024, 2048, 16384):
        diagonal, b = rng.choice([1.0, 2.0, 5.0], n), rng.normal(size=n)
        x, result = solve(name, diagonal, b, check_every=3)
        assert result.converged and result[0] <= 3
        np.testing.assert_allclose(x, b / diagonal, atol=1e-11)


@each_method
def test_sparse_systems_around_each_boundary(device, name):
    scipy, direct = pytest.importorskip("scipy.sparse"), pytest.importorskip("scipy.sparse.linalg")
    rng = np.random.default_rng(4)
    for n in around(128, 1024, 2048)[1:]:
        above, b = scipy.diags_array(rng.uniform(-1, 1, n - 1), offsets=1, shape=(n, n)), rng.normal(size=n)
        a = (40 * scipy.eye_array(n) + above + (1 if name in ("cg", "cr") else 0.5) * above.T).tocsr()
        x, result = solve(name, bsr_from_scipy(a), b, tol=1e-6, check_every=2)
        assert result.converged
        np.testing.assert_allclose(x, direct.spsolve(a, b), atol=2e-6)


@each_method
def test_more_than_2_to_the_24_unknowns(real_device, name):
    b = np.random.default_rng(3).random(HUGE, np.float32)
    diagonal = np.ones_like(b)
    diagonal[::3] = 3
    x, result = solve(name, diagonal, b, restart=4) if name == "gmres" else solve(name, diagonal, b)
    assert result.converged and np.abs(x * diagonal - b).max() < 1e-5


@pytest.mark.parametrize(
    ("name", "theirs"), [("cg", "cg"), ("cr", "minres"), ("bicgstab", "bicgstab"), ("gmres", "gmres")]
)
def test_iterates_are_scipys(device, name, theirs):
    reference = getattr(pytest.importorskip("scipy.sparse.linalg"), theirs)
    a, b = system(name, 50)
    for m in [None, 1 / np.diag(a)][: 1 if name == "cr" else 2]:
        steps = {"restart": 5, "maxiter": 1} if name == "gmres" else {"maxiter": 5}
        expected = reference(a, b, rtol=1e-30, M=None if m is None else np.diag(m), **steps)[0]
        options = {"M": None if m is None else wp.array(m), "maxiter": 5}
        x, result = solve("left gmres" if name == "gmres" else name, a, b, **options)
        assert (result[0], result.status) == (5, "out of iterations")
        np.testing.assert_allclose(x, expected, atol=1e-12)


@each_method
def test_the_result_does_not_depend_on_how_often_the_host_looks(device, name):
    a, b = system(name, 30)
    x, (iterations, residual, _) = solve(name, a, b, tol=1e-5, check_every=1)
    for options in {"check_every": 7}, {"check_every": 0}, {"check_every": 0, "use_graph": False}:
        other, result = solve(name, a, b, tol=1e-5, **options)
        assert (other == x).all() and result.converged
    assert [array.numpy()[0] for array in result] == pytest.approx([iterations, residual**2, 1e-10 * b @ b])


@pytest.mark.parametrize("name", ["cg", "cr"])
def test_restarts_count_whole_cycles(device, name):
    a, b = system(name, 30)
    seen = []
    x, result = solve(name, a, b, tol=1e-7, restart=4, check_every=1, callback=lambda i, *_: seen.append(i))
    assert result.converged and seen == list(range(0, result[0] + 1, 4))
    assert result[1] == pytest.approx(np.linalg.norm(b - a @ x), rel=1e-6)
    x, result = solve(name, a, b, restart=4, maxiter=5)
    assert (result[0], result.status) == (8, "out of iterations")
    assert (x == solve(name, a, b, restart=4, maxiter=8)[0]).all()
    assert solve(name, np.ones(30), b, restart=10**9)[1][0] == 10**9  # of which it runs one
    with pytest.raises(TypeError):
        solve(name, a, b, restart=1.5)


@pytest.mark.parametrize("name", ["cg", "gmres"])
@pytest.mark.parametrize("keyword", ["use_graph", "use_cuda_graph"])
def test_use_graph_has_two_names(device, name, keyword):
    x = wp.zeros(2)
    getattr(linear, name)(wp.full(2, 4.0), wp.ones(2), x, check_every=0, **{keyword: False})
    np.testing.assert_allclose(x.numpy(), 0.25, rtol=1e-6)


def test_tolerances(device):
    a, b = system("cg", 10)
    b *= 100 / np.linalg.norm(b)
    for options, expected in [
        ({}, 1e-10),
        ({"tol": 1e-3}, 0.1),
        ({"atol": 1e-3}, 0.1),
        ({"tol": 0, "atol": 5}, 5),
        ({"tol": 0.0}, 1e-36),
    ]:
        assert solve("cg", a, b, **options)[1][2] == pytest.approx(expected, abs=0)


@each_method
def test_a_right_guess_takes_no_iteration(device, name):
    x = wp.ones(5)
    assert SOLVERS[name](wp.full(5, 2.0), wp.full(5, 2.0), x)[:2] == (0, 0)
    assert solve(name, np.eye(3), np.zeros(3))[1].converged


def test_callbacks_see_the_callers_types_and_progress(device):
    a, b = system("cg", 12)
    x, calls, seen = wp.zeros(8, dtype=wp.vec3d)[::2], [], []

    def callback(iterations, residual, tolerance):
        seen.append(iterations)
        assert np.linalg.norm(a @ x.numpy().ravel() - b) == pytest.approx(residual)

    linear.cg(as_function(wp.array(a), calls), wp.array(b), x, maxiter=7, check_every=3, callback=callback)
    assert seen == [0, 3, 6, 7] and set(calls) == {(wp.vec3d, (4,), wp.vec3d, (4,))}


@pytest.mark.parametrize("check_every", [0, 10])
def test_an_exception_in_a_callback_ends_the_solve(device, check_every):
    def matvec(*arguments):
        if next(calls):
            raise KeyError("mine")

    b, calls = wp.ones(3), iter(range(9))
    with pytest.raises(KeyError, match="mine"):
        linear.cg(
            linear.LinearOperator((3, 3), float, device, matvec), b, wp.zeros(3), check_every=check_every
        )
    assert not device.is_capturing and linear.cg(wp.ones(3), b, b).converged


def test_b_may_be_x(device):
    a, b = system("gmres", 9)
    x = wp.array(b)
    assert linear.gmres(wp.array(a), x, x, restart=4, maxiter=99).converged
    np.testing.assert_allclose(a @ x.numpy(), b, atol=1e-10)


# ---- Failures


@each_solver
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_singular_and_nan_systems_do_not_converge(device, name, dtype):
    a, b = system("cg", 6, dtype=dtype)
    chain = (2 * np.eye(6) - np.eye(6, k=1) - np.eye(6, k=-1) - np.diag([1, 0, 0, 0, 0, 1])).astype(dtype)
    spoiled = np.where(np.arange(6) == 2, np.nan, 1).astype(dtype)
    for matrix, side in (0 * a, b), (chain, b + 1), (a * spoiled, b), (a, b * spoiled), (a, b + np.inf):
        result = solve(name, matrix, side, maxiter=40, check_every=4)[1]
        assert not result.converged and not result[1] <= result[2] < np.inf


@pytest.mark.parametrize("name", ["cg", "cr", "bicgstab", "restarted cg"])
@pytest.mark.parametrize("check_every", [0, 10])
def test_a_residual_that_only_seems_small_gets_a_new_start(device, name, check_every):
    a, b = system(name, 10, dtype=np.float32)
    x = wp.full(10, 1e7)
    assert SOLVERS[name](wp.array(a), wp.array(b), x, maxiter=500, check_every=check_every).converged
    assert np.linalg.norm(a @ x.numpy() - b) < 1e-5


def test_a_residual_that_stays_large_is_no_convergence(device):
    a, b = system("cg", 10, dtype=np.float32)
    x = wp.full(10, 1e4)
    result = linear.cg(wp.array(a), wp.array(b), x, maxiter=500)
    assert result.status == "stalled"
    assert result[1] == pytest.approx(np.linalg.norm(a @ x.numpy() - b), rel=1e-3)


def test_bicgstab_survives_an_orthogonal_shadow(device):
    a, b = np.array([[1.0, 0, 0], [1, 2, 1], [0, 1, 3]]), np.array([1.0, 0, 0])
    x, result = solve("bicgstab", a, b)
    assert result.converged and np.allclose(a @ x, b)


def test_bad_input_is_refused_before_any_write(device):
    a, b, x = wp.ones((3, 3)), wp.ones(3), wp.full(3, 7.0)

    def batch(*offsets):
        return linear.aslinearoperator(a, wp.array(offsets, dtype=int))

    for changes, error, text in [
        ({"A": wp.ones((3, 4))}, RuntimeError, "3 x 3 floats, but it has 3 x 4"),
        ({"A": wp.ones((3, 3), dtype=wp.float64)}, RuntimeError, "float32, as `x` does"),
        ({"A": wp.ones((3, 1), dtype=wp.vec3)}, RuntimeError, "matrix blocks"),
        ({"A": wp.ones((3, 3, 3))}, ValueError, "one or two dimensions"),
        ({"A": np.eye(3)}, ValueError, "ndarray"),
        ({"A": x}, RuntimeError, "shares memory"),
        ({"A": batch(0, 2, 1)}, ValueError, "offset 2 is 1"),
        ({"A": batch(0, 4)}, ValueError, "within 0..3"),
        ({"A": linear.aslinearoperator(a, b)}, RuntimeError, "int32"),
        ({"M": wp.ones(2)}, RuntimeError, "`M`"),
        ({"b": wp.ones(4)}, RuntimeError, "4 floats"),
        ({"b": wp.ones(3, dtype=int)}, RuntimeError, "floats"),
        ({"b": None}, ValueError, "missing"),
        ({"tol": np.nan}, ValueError, "tolerances"),
        ({"maxiter": -1}, ValueError, "negative"),
        ({"restart": 0}, ValueError, "positive"),
        *[({"b": b.to("cpu")}, RuntimeError, "on cpu")] * device.is_cuda,
    ]:
        with pytest.raises(error, match=text):
            linear.cg(**{"A": a, "b": b, "x": x} | changes)
    assert (x.numpy() == 7).all()
    for arguments, error in (
        ((a, "ilu"), ValueError),
        ((as_function(a),), ValueError),
        ((wp.ones((2, 3)),), RuntimeError),
    ):
        with pytest.raises(error):
            linear.preconditioner(*arguments)


# ---- Batches and graphs


@each_method
def test_each_system_of_a_batch_stops_by_itself(device, name):
    sizes = [5, 0, 18, 1, 3]
    offsets = np.cumsum([0, *sizes])
    a, b = np.zeros((27, 27)), np.zeros(27)
    parts = [slice(*pair) for pair in itertools.pairwise(offsets)]
    for i, part in enumerate(parts):
        a[part, part], b[part] = system(name, sizes[i], seed=i)
        b[part] *= 1000.0**i
    a[parts[-1]] = 0
    operator = linear.aslinearoperator(wp.array(a), wp.array(offsets, dtype=int), 18)
    x, result = solve(name, operator, b, tol=1e-4, check_every=0)
    assert (result.states.numpy() == 1).tolist() == [True] * 4 + [False] and not result.converged
    alone = [solve(name, a[part, part].copy(), b[part], tol=1e-4) for part in parts[:-1]]
    np.testing.assert_allclose(x[:24], np.concatenate([x for x, _ in alone]), rtol=1e-9)
    worst = solve(name, operator, b, tol=1e-4)[1]
    assert worst[0] == result[0].numpy()[0] == max(result[0] for _, result in alone)
    assert worst[1] == pytest.approx(np.linalg.norm(b[parts[-1]]))


@each_solver
@pytest.mark.parametrize("loops", [True, False])
def test_a_graph_solves_anew_each_time(device, name, loops):
    a, b = system(name, 9)
    side, x, matrix = wp.array(b), wp.zeros(9, dtype=wp.float64), sparse_of(a, 3)
    options = {"tol": 1e-4, "maxiter": 14, "use_graph": loops, "run": False}
    state = SOLVERS[name](as_function(matrix), side, x, **options)
    with wp.ScopedCapture() as capture:
        result = state(M=linear.preconditioner(matrix))
    assert not x.numpy().any()
    for values in b, b[::-1].copy():
        side.assign(values)
        wp.capture_launch(capture.graph)
        assert result.converged and 0 < result[0].numpy()[0] < 14
        np.testing.assert_allclose(a @ x.numpy(), values, atol=1e-3)
    wp.capture_launch(capture.graph)
    assert result[0].numpy()[0] == 0
