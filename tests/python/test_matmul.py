"""Dense products against NumPy, through the libraries and through Weft's own kernels."""

import itertools

import numpy as np
import pytest
from support import HUGE, around

import weft as wp

ERRORS = {np.float16: 2e-3, np.float32: 2e-6, np.float64: 4e-15}
LAYOUTS = ["rows", "columns", "padded", "spaced", "reversed"]


def place(values, layout="rows", **options):
    """An array with the values, laid out in memory as named."""
    *batch, rows, columns = values.shape
    every = (slice(None),) * len(batch)
    if layout == "columns":
        axes = (0, 2, 1) if batch else (1, 0)
        return wp.array(values.transpose(axes).copy(), **options).transpose(axes)
    if layout == "rows" or not values.size:
        return wp.array(values, **options)
    part = {
        "padded": np.s_[1 : rows + 1, 1 : columns + 1],
        "spaced": np.s_[: 2 * rows : 2, : 2 * columns : 2],
        "reversed": np.s_[rows:0:-1, columns:0:-1],
    }[layout]
    whole = np.full((*batch, 2 * rows + 1, 2 * columns + 1), np.nan, values.dtype)
    whole[every + part] = values
    return wp.array(whole, **options)[every + part]


def operands(rng, m, n, k, dtype=np.float64, batch=()):
    return [rng.uniform(-1, 1, (*batch, *shape)).astype(dtype) for shape in ((m, k), (k, n), (m, n))]


def check_product(
    rng, m, n, k, dtype, batch=(), layouts=("rows",) * 4, alpha=1.5, beta=-0.5, slack=1, **options
):
    a, b, c = operands(rng, m, n, k, dtype, batch)
    arrays = [place(*pair) for pair in zip((a, b, c, np.full_like(c, np.nan)), layouts, strict=True)]
    (wp.batched_matmul if batch else wp.matmul)(*arrays, alpha, beta, **options)
    expected = alpha * a.astype(float) @ b.astype(float) + beta * c.astype(float)
    error = slack * ERRORS[dtype] * (1 + np.abs(expected).max(initial=0))
    np.testing.assert_allclose(
        arrays[3].numpy(), expected, rtol=0, atol=error, err_msg=f"{m, n, k, batch, layouts}"
    )


def check_many(dtype):
    rng = np.random.default_rng(1)
    for _ in range(40):
        m, n, k = rng.choice([0, 1, 1, 2, 5, 6, 7, 15, 16, 17, 33, 63, 64, 65], 3)
        batch = [(), (), (0,), (1,), (3,)][rng.integers(5)]
        check_product(
            rng,
            m,
            n,
            k,
            dtype,
            batch,
            rng.choice(LAYOUTS, 4),
            *rng.choice([0, 1, -0.75], 2, p=[0.2, 0.4, 0.4]),
        )
    for m, n, k in (193, 3, 257), (2, 257, 513):
        check_product(rng, m, n, k, dtype)


@pytest.mark.parametrize("dtype", ERRORS)
def test_any_shapes_and_layouts(device, dtype):
    check_many(dtype)


def check_exact(m, n, k, batch=()):
    """The numbers are -1, 0 and 1, so sums stay small and are exact in any order."""
    rng = np.random.default_rng([m, n, k])
    a, b, c = (
        rng.integers(-1, 2, (*batch, *shape), dtype=np.int8).astype(np.float32)
        for shape in ((m, k), (k, n), (m, n))
    )
    d = wp.array(c)
    (wp.batched_matmul if batch else wp.matmul)(wp.array(a), wp.array(b), d, d, 2.0, -1.0)
    assert np.array_equal(d.numpy(), 2 * np.einsum("...ik,...kj", a, b) - c), (m, n, k, batch)


def check_boundaries():
    for size, batch in itertools.product(around(4, 6, 16, 24, 64, 192, 256), [(), (2,)]):
        for extents in (size, 5, 3), (3, size, 5), (5, 3, size):
            check_exact(*extents, batch)
    for count in around(2, 16):
        check_exact(3, 5, 2, (count,))
    for depth in around(32):  # where the CPU gives a batch to the library
        check_exact(32, 32, depth, (2,))


def check_huge():
    check_exact(1, 1, HUGE)
    check_exact(1, 1, HUGE, (2,))
    check_exact(4099, 4097, 2)
    check_exact(2900, 2899, 2, (2,))
    check_exact(16, 17, 1, (HUGE // 272 + 1,))


def test_sizes_around_each_boundary(device):
    check_boundaries()


def test_huge_products(real_device):
    check_huge()


def test_vectors_in_every_layout(device):
    rng = np.random.default_rng(2)
    for extents, layout in itertools.product(itertools.product([1, 3], repeat=3), LAYOUTS):
        check_product(rng, *extents, np.float64, layouts=[layout] * 4)


def check_without_the_libraries(device, run_python, checks):
    script = f"""
import sys
sys.path.insert(0, {str(__file__.rpartition("/")[0])!r})
from test_matmul import *
wp.set_device("{device}")
{checks}
"""
    said = run_python("-W", "always", "-c", script, WEFT_OPENBLAS="absent", WEFT_CUBLAS="absent")
    assert said.count("cuBLAS could not" if device.is_cuda else "OpenBLAS could not") == 1


def test_without_the_libraries_there_is_one_hint(device, run_python):
    check_without_the_libraries(
        device, run_python, "check_boundaries()\nfor dtype in ERRORS: check_many(dtype)"
    )


def test_huge_products_without_the_libraries(real_device, run_python):
    check_without_the_libraries(real_device, run_python, "check_huge()")


def test_bfloat16(device):
    a, b, _ = (np.round(4 * x) for x in operands(np.random.default_rng(3), 5, 4, 9))
    d = wp.zeros((5, 4), dtype=wp.bfloat16)
    wp.matmul(wp.array(a.tolist(), dtype=wp.bfloat16), wp.array(b.tolist(), dtype=wp.bfloat16), None, d)
    assert [float(x) for x in d.list()] == (a @ b).ravel().tolist()


def test_halves_are_summed_in_float32(device):
    d = wp.zeros((1, 1), dtype=wp.float16)
    wp.matmul(wp.ones((1, 5000), dtype=wp.float16), wp.ones((5000, 1), dtype=wp.float16), None, d)
    assert d.numpy()[0, 0] == 5000


def test_a_factor_of_zero_reads_nothing(device):
    nan, ones, d = (wp.full((3, 3), x) for x in (np.nan, 1.0, np.nan))
    wp.matmul(ones, ones, nan, d)
    assert (d.numpy() == 3).all()
    wp.matmul(nan, nan, ones, d, alpha=0.0, beta=2.0)
    assert (d.numpy() == 2).all()


def test_the_result_may_overlap_the_operands(device):
    x = np.random.default_rng(4).normal(size=(20, 20))
    a = wp.array(x)
    wp.matmul(a, a, a.transpose(), a, beta=2.0)
    np.testing.assert_allclose(a.numpy(), x @ x + 2 * x.T, atol=1e-12)


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("layout", ["rows", "columns", "spaced"])
def test_gradients(device, batch, layout):
    rng = np.random.default_rng(5)
    a, b, c = operands(rng, 7, 5, 3, batch=batch)
    seed = rng.normal(size=c.shape)
    expected = [2 * seed @ b.swapaxes(-1, -2), 2 * a.swapaxes(-1, -2) @ seed, -3 * seed]
    arrays = [place(x, layout, requires_grad=True) for x in (a, b, c, c)]
    with wp.Tape() as tape:
        (wp.batched_matmul if batch else wp.matmul)(*arrays, 2.0, -3.0)
    tape.backward(grads={arrays[3]: wp.array(seed)})
    for array, gradient in zip(arrays, [*expected, 0 * seed], strict=True):
        np.testing.assert_allclose(array.grad.numpy(), gradient, atol=1e-13)

    adjoints = [array.grad for array in arrays[:3]]
    (wp.adj_batched_matmul if batch else wp.adj_matmul)(*arrays[:3], *adjoints, wp.array(seed), 2.0, -3.0)
    for adjoint, gradient in zip(adjoints, expected, strict=True):
        np.testing.assert_allclose(adjoint.numpy(), 2 * gradient, atol=1e-13)


@pytest.mark.parametrize("batch", [(), (2,)])
@pytest.mark.parametrize("layout", ["rows", "columns", "spaced"])
@pytest.mark.parametrize("varying", ["abc", "a", "b", "c", ""])
def test_forward_mode(device, batch, layout, varying):
    rng = np.random.default_rng(8)
    values, changes = (dict(zip("abc", operands(rng, 7, 5, 3, batch=batch), strict=True)) for _ in range(2))
    arrays = {name: place(x, layout, requires_grad=name in varying) for name, x in values.items()}
    d = place(values["c"], layout, requires_grad=True)
    with wp.Tape() as tape:
        for _ in range(2):
            (wp.batched_matmul if batch else wp.matmul)(*arrays.values(), d, 2.0, -3.0)
    found = tape.jvp({arrays[name]: wp.array(changes[name]) for name in varying}, [d])[d]
    da, db, dc = (changes[name] * (name in varying) for name in "abc")
    np.testing.assert_allclose(found.numpy(), 2 * (da @ values["b"] + values["a"] @ db) - 3 * dc, atol=1e-13)


def test_gradients_of_updates_in_place(device):
    x, w, seed = operands(np.random.default_rng(6), 4, 4, 4)
    state, weights = wp.array(x, requires_grad=True), wp.array(w, requires_grad=True)
    with wp.Tape() as tape:
        for _ in range(2):
            wp.matmul(state, weights, state, state, beta=0.5)
    tape.backward(grads={state: wp.array(seed)})
    step = w + 0.5 * np.eye(4)
    np.testing.assert_allclose(state.grad.numpy(), seed @ (step @ step).T)
    np.testing.assert_allclose(weights.grad.numpy(), x.T @ seed @ step.T + (x @ step).T @ seed)
    change = tape.jvp({state: wp.array(seed), weights: wp.array(x)}, [state])[state]
    np.testing.assert_allclose(change.numpy(), seed @ step @ step + x @ (x @ step + step @ x))


@pytest.mark.parametrize("axis", range(3))
def test_broadcast_operands_sum_their_gradients(device, axis):
    rng = np.random.default_rng(7)
    whole = operands(rng, 4, 3, 2, batch=(5,))
    shared = [wp.array(x.take([0], axis), requires_grad=True) for x in whole]

    def repeat(array, shape):
        strides = tuple(stride * (i != axis) for i, stride in enumerate(array.strides))
        layout = {"dtype": wp.float64, "shape": shape, "strides": strides}
        return wp.array(ptr=array.ptr, grad=wp.array(ptr=array.grad.ptr, **layout), **layout)

    arrays = [repeat(array, x.shape) for array, x in zip(shared, whole, strict=True)]
    a, b, c = (np.broadcast_to(x.take([0], axis), x.shape) for x in whole)
    d, seed = wp.array(whole[2], requires_grad=True), rng.normal(size=c.shape)
    with wp.Tape() as tape:
        wp.batched_matmul(*arrays, d, beta=1.0)
    np.testing.assert_allclose(d.numpy(), a @ b + c)
    tape.backward(grads={d: wp.array(seed)})
    for array, parts in zip(shared, (seed @ b.swapaxes(1, 2), a.swapaxes(1, 2) @ seed, seed), strict=True):
        np.testing.assert_allclose(array.grad.numpy(), parts.sum(axis, keepdims=True))


def test_a_graph_replays_it_in_a_loop(device):
    @wp.kernel
    def count_down(left: wp.array[int]):
        left[0] -= 1

    x, w, _ = operands(np.random.default_rng(8), 40, 40, 40)
    state, weights, left = wp.array(x), place(w, "spaced"), wp.zeros(1, dtype=int)

    def body():
        wp.matmul(state, weights, None, state)
        wp.launch(count_down, 1, [left])

    with wp.ScopedCapture() as capture:
        wp.capture_while(left, body)
    for trips in 1, 2:
        left.fill_(trips)
        wp.capture_launch(capture.graph)
    np.testing.assert_allclose(state.numpy(), x @ w @ w @ w, atol=1e-11)


def test_the_first_product_may_be_captured_on_another_stream_and_context(gpu, run_python):
    script = """
import weft as wp
wp.set_device("cpu")
a, d = wp.ones((70, 70), device="cuda:0"), wp.zeros((70, 70), device="cuda:0")
stream = wp.Stream("cuda:0")
with wp.ScopedStream(stream), wp.ScopedCapture(stream=stream) as capture:
    wp.matmul(a, a, d, d, beta=1.0)
assert not d.numpy().any()
wp.capture_launch(capture.graph)
wp.matmul(a, a, d, d, beta=1.0)
assert (d.numpy() == 140).all()
"""
    run_python("-c", script)


@pytest.mark.parametrize("layouts", list(itertools.product(["rows", "columns"], repeat=2)))
def test_tf32x3_is_nearly_as_accurate(real_device, layouts):
    if not real_device.is_cuda:
        pytest.skip("needs tensor cores")
    rng, layouts = np.random.default_rng(9), [*layouts, "rows", "rows"]
    check_product(rng, 2100, 2049, 301, np.float32, (2,), layouts, slack=4, allow_tf32x3_arith=True)
    a, d = np.ones((2048, 256), np.float32), wp.zeros((2048, 2048))
    a[0, 0] = np.inf
    wp.matmul(wp.array(a), wp.ones((256, 2048)), None, d, allow_tf32x3_arith=True)
    assert (d.numpy()[0] == np.inf).all() and (d.numpy()[1:] == 256).all()


def test_bad_input_is_refused_before_any_write(device):
    a, b, d = wp.ones((2, 3)), wp.ones((3, 4)), wp.full((2, 4), 7.0)
    whole = wp.ones((2, 2), dtype=int)
    for arguments, error, text in [
        ((a, a, None, d), RuntimeError, r"`b` to have shape \(3, 3\)"),
        ((a, b, a, d), RuntimeError, r"`c` to have shape \(2, 4\)"),
        ((a, b, None, b), RuntimeError, r"`d` to have shape \(2, 4\)"),
        ((a, wp.ones((3, 4), dtype=wp.float64), None, d), RuntimeError, "type of `a`, float32"),
        ((whole, whole, None, whole), RuntimeError, "floats"),
        ((wp.ones(3), b, None, d), RuntimeError, "2 dimensions"),
        ((a, b, None, d, 1.0, 1.0), ValueError, "`c` is needed"),
        ((a, b, None, None), ValueError, "NULL"),
        ((a.numpy(), b, None, d), TypeError, "array"),
        *[((a.to("cpu"), b, None, d), RuntimeError, "all arrays on")] * device.is_cuda,
    ]:
        with pytest.raises(error, match=text):
            wp.matmul(*arguments)
    assert (d.numpy() == 7).all()
