"""SVD, QR and symmetric eigenvalues against NumPy, and their gradients against finite differences."""

import itertools
import warnings
from typing import Any

import numpy as np
import pytest
from support import central_differences, random

import weft as wp


# Each kernel stores its factors as matrices, and the diagonal ones as such.
@wp.kernel
def svd2(a: wp.array[Any], out: wp.array2d[Any]):
    i = wp.tid()
    u, s, v = wp.svd2(a[i])
    out[i, 0], out[i, 1], out[i, 2] = u, wp.diag(s), v


@wp.kernel
def svd3(a: wp.array[Any], out: wp.array2d[Any]):
    i = wp.tid()
    u, s, v = wp.svd3(a[i])
    out[i, 0], out[i, 1], out[i, 2] = u, wp.diag(s), v


@wp.kernel
def qr3(a: wp.array[Any], out: wp.array2d[Any]):
    i = wp.tid()
    out[i, 0], out[i, 1] = wp.qr3(a[i])


@wp.kernel
def eig3(a: wp.array[Any], out: wp.array2d[Any]):
    i = wp.tid()
    q, d = wp.eig3(a[i])
    out[i, 0], out[i, 1] = q, wp.diag(d)


def arrays(matrices, **options):
    dtype = wp.types.matrix(matrices.shape[1:], wp.dtype_from_numpy(matrices.dtype))
    return wp.array(matrices, dtype=dtype, **options), wp.zeros((len(matrices), 3), dtype=dtype, **options)


def factors(kernel, matrices):
    a, out = arrays(matrices)
    wp.launch(kernel, len(a), [a, out])
    return out.numpy().astype(np.float64).swapaxes(0, 1)


def gradient(kernel, matrices, seeds):
    a, out = arrays(matrices, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(kernel, len(a), [a, out])
    tape.backward(grads={out: wp.array(np.stack(seeds, 1).astype(matrices.dtype), dtype=a.dtype)})
    return a.grad.numpy()


def transposed(a):
    return a.swapaxes(-1, -2)


def diagonal(a):
    return np.diagonal(a, axis1=-2, axis2=-1)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def rotations(*shape):
    q = np.linalg.qr(normal(*shape))[0]
    return q * np.sign(np.linalg.det(q))[..., None, None]


def awkward(n, scalar, symmetric=False):
    """Random matrices, then zero, diagonal, singular, nearly repeated and graded ones, at many scales."""
    levels = [0, 1e-30, 1e-12, 1e-7, 1e-4, 1 - 1e-3, 1 - 1e-6, 1, -1]
    plain = np.array([np.diag(values) for values in itertools.product(levels, repeat=n)])
    left, right = rotations(2, len(plain), n, n)
    whole = np.random.default_rng(n).integers(-1, 2, (500, n, n))
    matrices = np.concatenate(
        [normal(5000, n, n), plain, left @ plain @ transposed(left if symmetric else right), whole]
    )
    if symmetric:
        matrices = (matrices + transposed(matrices)) / 2
    matrices = matrices[np.abs(matrices).max((1, 2)) > 1e-3]
    scales = {"float16": [1], "float32": [1, 1e-20, 1e18, 1e-30, 1e37], "float64": [1, 1e-20, 1e-290, 1e300]}
    return np.concatenate([matrices * scale for scale in scales[scalar]] + [plain[:1]]).astype(scalar)


def assert_close(actual, expected, matrices=None, scalar=None):
    """Within a few roundings of each matrix's largest component, or of 1."""
    size = 1 if matrices is None else np.abs(matrices).max((1, 2)).astype(np.float64)
    error = np.abs(actual - expected).reshape(len(actual), -1).max(1)
    assert np.all(error <= (2 if scalar == "float16" else 20) * float(np.finfo(scalar).eps) * size)


def assert_orthogonal(q, scalar, determinant=1):
    assert_close(q @ transposed(q), np.eye(q.shape[-1]), scalar=scalar)
    assert np.all(np.linalg.det(q) * determinant >= 0)


SCALARS = pytest.mark.parametrize("scalar", ["float16", "float32", "float64"])
SVDS = pytest.mark.parametrize(("kernel", "n"), [(svd2, 2), (svd3, 3)], ids=["svd2", "svd3"])


@SCALARS
@SVDS
def test_svd(device, kernel, n, scalar):
    a = awkward(n, scalar)
    u, s, v = factors(kernel, a)
    assert_close(u @ s @ transposed(v), a, a, scalar)
    assert_close(abs(diagonal(s)), np.linalg.svd(a.astype(np.float64), compute_uv=False), a, scalar)
    assert_orthogonal(u, scalar, determinant=int(n == 3))
    assert_orthogonal(v, scalar)
    assert np.all(diagonal(s)[:, :2] >= 0) and np.all(np.diff(abs(diagonal(s))) <= 0)
    if scalar == "float32":
        assert abs(u @ s @ transposed(v) - a)[:5000].max() < 1e-5


@SCALARS
def test_qr(device, scalar):
    a = awkward(3, scalar)
    q, r, _ = factors(qr3, a)
    assert_close(q @ r, a, a, scalar)
    assert_orthogonal(q, scalar)
    assert np.all(np.tril(r, -1) == 0) and np.all(diagonal(r)[:, :2] >= 0)


@SCALARS
def test_eig(device, scalar):
    a = awkward(3, scalar, symmetric=True)
    q, d, _ = factors(eig3, a)
    assert_close(q @ d @ transposed(q), a, a, scalar)
    assert_close(np.sort(diagonal(d)), np.linalg.eigvalsh(a.astype(np.float64)), a, scalar)
    assert_orthogonal(q, scalar)


def test_a_diagonal_matrix_keeps_its_order_in_eig3():
    q, d = wp.eig3(wp.diag(wp.vec3(1.0, 4.0, -2.0)))
    assert q == wp.mat33(np.eye(3)) and d == wp.vec3(1.0, 4.0, -2.0)


def test_numbers_that_are_not_finite_show_in_the_result(device):
    a = np.stack([np.eye(3)] * 3).astype(np.float32)
    a[0, 1, 2], a[1, 0, 0], a[2] = np.nan, np.inf, np.nan
    for kernel in (svd3, qr3, eig3):
        assert not np.isfinite(factors(kernel, a)).all((0, 2, 3)).any()


def test_the_forms_that_write_to_arguments(device):
    @wp.kernel
    def rebuild(a: wp.mat33, out: wp.array[wp.mat33]):
        u, s, v = wp.mat33(), wp.vec3(), wp.mat33()
        wp.svd3(a, U=u, sigma=s, V=v)
        out[0] = u * wp.diag(s) * wp.transpose(v)
        wp.qr3(a, Q=u, R=v)
        out[1] = u * v
        wp.eig3(a, Q=u, d=s)
        out[2] = u * wp.diag(s) * wp.transpose(u)
        u2, s2, v2 = wp.mat22(), wp.vec2(), wp.mat22()
        wp.svd2(A=a[:2, :2], U=u2, sigma=s2, V=v2)
        u = a
        u[:2, :2] = u2 * wp.diag(s2) * wp.transpose(v2)
        out[3] = u

    a, out = random(3, 3) + random(3, 3).T, wp.zeros(4, dtype=wp.mat33)
    wp.launch(rebuild, 1, [wp.mat33(a), out])
    np.testing.assert_allclose(out.numpy(), [a] * 4, atol=2e-6)


@pytest.mark.parametrize(
    ("kernel", "n"), [(svd2, 2), (svd3, 3), (qr3, 3), (eig3, 3)], ids=["svd2", "svd3", "qr3", "eig3"]
)
def test_gradients_of_every_factor(device, kernel, n):
    a, seeds = normal(12, n, n), normal(3, 12, n, n)
    expected = central_differences(lambda x: np.sum(factors(kernel, x) * seeds), a)
    np.testing.assert_allclose(gradient(kernel, a, seeds), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("scalar", ["float32", "float64"])
@SVDS
def test_gradients_at_repeated_singular_values(device, kernel, n, scalar):
    plain = np.array([np.diag(values[:n]) for values in [(1, 1, 1), (2, 2, 0.5), (3, 1, 1), (2, 2, -1)]])
    left, right = rotations(2, len(plain), n, n)
    a = np.concatenate([plain, left @ plain @ right]).astype(scalar)
    weights = normal(*a.shape)

    def loss(x):
        u, s, vt = np.linalg.svd(x)
        flip = np.sign(np.linalg.det(x))
        u[:, :, -1] *= flip[:, None]
        s[:, -1] *= flip
        return np.sum(weights * (u @ vt)) + np.sum(s**3)

    u, s, v = factors(kernel, a)
    actual = gradient(kernel, a, [weights @ v, 3 * s**2, transposed(weights) @ u])
    np.testing.assert_allclose(
        actual, central_differences(loss, a), atol=1e-4 if scalar == "float32" else 1e-6
    )


# Each has the factors in u, s and v; and the same as a function of the matrix, which is smooth at repeats.
@pytest.mark.parametrize("scalar", ["float32", "float64"])
@pytest.mark.parametrize(
    ("n", "factor", "expression", "reference", "float32_error"),
    [
        (3, "u, s, v = wp.svd3(a)", "u * wp.diag(s) * wp.transpose(v)", lambda a: a, 3e-3),
        (
            3,
            "u, s, v = wp.svd3(a)",
            "u * wp.diag(wp.cw_mul(s, s)) * wp.transpose(u)",
            lambda a: a @ a.T,
            1e-2,
        ),
        (
            2,
            "u, s, v = wp.svd2(a)",
            "v * wp.diag(wp.cw_mul(s, s)) * wp.transpose(v)",
            lambda a: a.T @ a,
            1e-2,
        ),
        (
            3,
            "u, s = wp.eig3(a + wp.transpose(a))",
            "u * wp.diag(s) * wp.transpose(u)",
            lambda a: a + a.T,
            1e-2,
        ),
        (3, "u, s, v = wp.svd3(a)", "a * wp.dot(s, s)", lambda a: a * np.sum(a * a), 3e-5),
    ],
)
def test_matrix_functions_at_repeated_values(
    device, load, scalar, n, factor, expression, reference, float32_error
):
    module = load(f"""
        matrix = wp.types.matrix(({n}, {n}), wp.{scalar})

        @wp.kernel
        def k(matrices: wp.array[matrix], out: wp.array[matrix]):
            a = matrices[wp.tid()]
            {factor}
            out[wp.tid()] = {expression}
        """)
    plain = np.array(
        [np.diag(values[:n]) for values in [(1, 1, 1), (2, 2, 0.5), (3, 1, 1), (1, 0, 0), (0, 0, 0)]]
    )
    turns = rotations(len(plain), n, n)
    values = np.concatenate([plain, turns @ plain @ transposed(turns)]).astype(scalar)
    weights, error = normal(*values.shape), float32_error if scalar == "float32" else 1e-6
    a = wp.array(values, dtype=module.matrix, requires_grad=True)
    out = wp.zeros_like(a)
    with wp.Tape() as tape:
        wp.launch(module.k, len(a), [a, out])
    np.testing.assert_allclose(out.numpy(), [reference(x) for x in values], atol=2e-5)
    tape.backward(grads={out: wp.array(weights, dtype=module.matrix)})
    expected = central_differences(lambda xs: np.sum(weights * [reference(x) for x in xs]), values)
    np.testing.assert_allclose(a.grad.numpy(), expected, atol=error)


def test_gradients_at_repeated_eigenvalues(device):
    turns = rotations(3, 3, 3)
    a = turns @ [np.eye(3), np.diag([2, 2, -1]), np.diag([0, 1, 0])] @ transposed(turns)
    _, d, _ = factors(eig3, a)
    np.testing.assert_allclose(gradient(eig3, a, [0 * a, 3 * d**2, 0 * a]), 3 * a @ a, atol=1e-12)


@pytest.mark.parametrize("kernel", [svd3, qr3, eig3], ids=["svd3", "qr3", "eig3"])
def test_gradients_of_degenerate_matrices_are_finite(device, kernel):
    a = np.array([np.zeros((3, 3)), np.eye(3), -np.eye(3), np.ones((3, 3)), np.diag([0, 0, 1])])
    actual = gradient(kernel, a, normal(3, *a.shape))
    assert abs(actual).max() < 100 and actual.any((1, 2)).all()


# ---- Factors that one launch stores and another multiplies

mat, vec = wp.mat33d, wp.vec3d
REPEATS = np.array([np.eye(3), np.diag([2, 2, 0.5]), [[1, 2, 0], [-2, 1, 0], [0, 0, 3]], normal(3, 3)])


@wp.func
def decompose(a: mat):
    return wp.svd3(a)


@wp.kernel
def store_factors(a: wp.array[mat], u: wp.array[mat], s: wp.array[vec], v: wp.array[mat]):
    i = wp.tid()
    left, values, right = decompose(a[i])
    u[i], s[i], v[i] = left, values, right


@wp.kernel
def store_scaled_factors(a: wp.array[mat], u: wp.array[mat], s: wp.array[vec], v: wp.array[mat]):
    i = wp.tid()
    left, values, right = decompose(a[i])
    u[i], s[i], v[i] = left * wp.diag(values), vec(1.0), right


@wp.kernel
def multiply(u: wp.array[mat], s: wp.array[vec], v: wp.array[mat], out: wp.array[mat]):
    i = wp.tid()
    out[i] = u[i] * wp.diag(wp.cw_mul(s[i], wp.cw_mul(s[i], s[i]))) * wp.transpose(v[i])


@wp.kernel
def add_weighted(a: wp.array[mat], loss: wp.array[wp.float64]):
    loss[0] += wp.ddot(a[wp.tid()], mat(0.1, 0.7, -0.3, 0.2, 0.5, 0.9, -0.8, 0.4, 0.6))


def weighted(a):
    return np.sum(a * [[0.1, 0.7, -0.3], [0.2, 0.5, 0.9], [-0.8, 0.4, 0.6]])


def cubed(a):
    return a @ transposed(a) @ a


def variables(*dtypes, shape=4):
    return [wp.zeros(shape, dtype=dtype, requires_grad=True) for dtype in dtypes]


def check_stored(forward, model, modes=("reverse", "jvp")):
    a = wp.array(REPEATS, dtype=mat, requires_grad=True)
    (loss,) = variables(wp.float64, shape=1)
    with wp.Tape() as tape:
        out, *kept = forward(a)
        wp.launch(add_weighted, len(out), [out, loss])
    finals = [array.numpy().copy() for array in kept]
    np.testing.assert_allclose(loss.numpy(), weighted(model(REPEATS)), rtol=1e-13)
    expected, direction = central_differences(lambda x: weighted(model(x)), REPEATS), normal(4, 3, 3)
    error = 1e-6 * abs(expected).max()
    for mode in (*modes, "reverse"):
        if mode == "jvp":
            found = tape.jvp({a: wp.array(direction, dtype=mat)}, [loss])[loss].numpy()
            np.testing.assert_allclose(found, np.sum(expected * direction), atol=error)
        else:
            tape.backward(loss)
            np.testing.assert_allclose(a.grad.numpy(), expected, atol=error)
            tape.zero()
        for array, final in zip(kept, finals, strict=True):
            np.testing.assert_array_equal(array.numpy(), final)


@pytest.mark.parametrize(("store", "model"), [(store_factors, cubed), (store_scaled_factors, lambda a: a)])
def test_stored_factors_are_multiplied_at_repeats(device, store, model):
    def forward(a):
        u, s, v, out = variables(mat, vec, mat, mat)
        wp.launch(store, 4, [a, u, s, v])
        wp.launch(multiply, 4, [u, s, v, out])
        return out, u, s, v

    check_stored(forward, model)


@pytest.mark.parametrize("keeps", ["one buffer", "a row for each step", "checkpoints"])
@pytest.mark.filterwarnings("error")
def test_stored_factors_over_several_steps(device, keeps):
    def forward(a):
        u, s, v = variables(mat, vec, mat, shape=(2, 4))
        state = wp.clone(a)

        def step(n):
            factors = [array[n if keeps == "a row for each step" else 0] for array in (u, s, v)]
            wp.launch(store_factors, 4, [state, *factors])
            wp.launch(multiply, 4, [*factors, state])

        if keeps == "checkpoints":
            wp.checkpointed_loop(2, step, [state])
        else:
            step(0), step(1)
        return state, u, s, v

    check_stored(forward, lambda a: cubed(cubed(a)), ["reverse"] + ["jvp"] * (keeps != "checkpoints"))


@pytest.mark.parametrize(
    "between",
    [
        "left[i], values[i] = u[i], 2.0 * s[i]",
        "left[i], values[i] = u[i] * wp.diag(s[i]), wp.vec3d(1.0)",
        "left[i], values[i] = wp.svd3(a[i])[0], wp.vec3d(1.0) + s[i]",
    ],
)
def test_factors_that_change_between_launches_give_a_warning(device, load, between):
    module = load(f"""
        mats, vecs = wp.array[wp.mat33d], wp.array[wp.vec3d]

        @wp.kernel
        def change(a: mats, u: mats, s: vecs, left: mats, values: vecs):
            i = wp.tid()
            {between}

        @wp.kernel
        def finish(left: mats, values: vecs, v: mats, out: mats):
            i = wp.tid()
            out[i] = left[i] * wp.diag(values[i]) * wp.transpose(v[i])
        """)
    a, u, s, v, left, values, out = variables(mat, mat, vec, mat, mat, vec, mat)
    with wp.Tape(), warnings.catch_warnings():
        warnings.simplefilter("error")
        wp.launch(store_factors, 4, [a, u, s, v])
        wp.launch(multiply, 4, [u, s, v, out])
        wp.launch(module.change, 4, [a, u, s, left, values])
        with pytest.warns(
            UserWarning, match="kernel 'finish', argument '(left|values)'.*where values repeat"
        ):
            wp.launch(module.finish, 4, [left, values, v, out])


def test_factors_of_a_product_of_factors_give_a_warning(device, load):
    module = load("""
        @wp.kernel
        def again(a: wp.array[wp.mat33d], u: wp.array[wp.mat33d], s: wp.array[wp.vec3d]):
            i = wp.tid()
            q, d = wp.eig3(a[i])
            u[i], s[i] = wp.eig3(q * wp.diag(d) * wp.transpose(q))
        """)
    with wp.Tape(), pytest.warns(UserWarning, match="kernel 'again' stores the factors"):
        wp.launch(module.again, 4, variables(mat, mat, vec))


@wp.func
def weighted_cube(a: mat):
    u, s, v = wp.svd3(a)
    cube = u * wp.diag(wp.cw_mul(s, wp.cw_mul(s, s))) * wp.transpose(v)
    return wp.ddot(cube, mat(0.1, 0.7, -0.3, 0.2, 0.5, 0.9, -0.8, 0.4, 0.6))


def test_grad_of_a_matrix_function_at_repeats(device):
    @wp.kernel
    def differentiate(a: wp.array[mat], out: wp.array[mat]):
        out[wp.tid()] = wp.grad(weighted_cube)(a[wp.tid()])

    out = wp.zeros(4, dtype=mat)
    wp.launch(differentiate, 4, [wp.array(REPEATS, dtype=mat), out])
    np.testing.assert_allclose(
        out.numpy(), central_differences(lambda a: weighted(cubed(a)), REPEATS), atol=1e-5
    )


def test_an_adjoint_does_not_reverse_the_sweeps_of_a_function_that_has_a_rule():
    @wp.kernel
    def polar(a: wp.array[wp.mat33], out: wp.array[wp.mat33]):
        u, _, v = wp.svd3(a[wp.tid()])
        out[wp.tid()] = u * wp.transpose(v)

    assert polar.listing("ir", adjoint=True).count(" loop ") == polar.listing("ir").count(" loop ") == 1
