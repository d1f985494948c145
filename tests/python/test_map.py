"""`wp.map` and the operators of arrays, against NumPy and finite differences."""

import gc
import math
import operator
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import central_differences, random, strided

import weft as wp


@wp.struct
class Pair:
    low: float
    high: float


@wp.struct
class Table:
    rows: wp.array[float]


@wp.func
def add(p: Pair, q: Pair):
    return Pair(p.low + q.low, p.high + q.high)


@wp.func
def spread(x: float, by: wp.float64):
    return Pair(x - float(by), x + float(by)), wp.vec2(x, 1.0)


def plain(x, y: float = 3.0):
    if x > 0.0:
        return x * y
    return y


def builds():
    counts = wp.statistics()
    return counts["kernels_compiled"] + counts["cache_hits"]


def test_each_kind_of_callee(device):
    values = random(37)
    x = wp.array(values)
    assert_allclose(wp.map(wp.clamp, x, -0.5, 0.25).numpy(), values.clip(-0.5, 0.25))
    assert_allclose(wp.map(math.sin, x).numpy(), np.sin(values), atol=1e-6)
    assert_array_equal(wp.map(wp.vec2, x, x).numpy(), np.stack([values, values], 1))
    assert_allclose(wp.map(plain, x).numpy(), np.where(values > 0, values * 3, 3))
    pairs, vectors = wp.map(spread, x, 0.5)
    assert pairs.dtype is Pair and vectors.dtype is wp.vec2
    assert_allclose(wp.map(lambda p: p + p, pairs).numpy()["high"], 2 * values + 1)
    table = Table()
    table.rows = x
    assert wp.map(lambda t, i: t.rows[i], table, wp.array([5, 2], dtype=int)).list() == [values[5], values[2]]


def test_lambdas_that_share_a_line(device):
    x = wp.array([2.0], dtype=float)
    made = [wp.map(f, x) for f in (lambda é: é + 1.0, lambda é: é * 4.0, (lambda: lambda é: -é)())]
    assert [a.list() for a in made] == [[3], [8], [-2]]


def test_a_lambda_sees_present_values(device):
    x, settings, shift = wp.array([1.0], dtype=float), SimpleNamespace(scale=0.0), wp.vec2()
    factors = [0.0]
    for k in 2.0, 3.0, 2.0:
        settings.scale = shift.x = factors[0] = k
        assert wp.map(lambda a: a * k, x).list() == [k]  # noqa: B023
        assert wp.map(lambda a, k=k: a * k, x).list() == [k]
        assert wp.map(lambda a: a * settings.scale, x).list() == [k]
        assert wp.map(lambda a: a * shift[0], x).list() == [k]
        assert wp.map(lambda a: a * wp.static(factors[0]), x).list() == [k]

    def scale_by(own):
        return lambda a: a * type(a)(own.scale)

    wp.map(scale_by(settings), x)
    settings.scale = 5.0  # a kernel that is made later for the first value must not see this
    assert wp.map(scale_by(SimpleNamespace(scale=2.0)), wp.ones(1, dtype=wp.float64)).list() == [2]


def test_a_repeated_map_builds_and_keeps_nothing(device):
    def step(size):
        state = SimpleNamespace(scale=2.0, x=wp.ones((size, 2)))
        state.x += wp.map(lambda a, b: a * state.scale + b, state.x, float(size))
        assert state.x.list() == [3 + size] * 2 * size
        return weakref.ref(state.x)

    gc.collect()
    live, first = wp.statistics()["live_array_bytes"], step(2)
    before = builds()
    for size in range(3, 8):
        step(size)
    gc.collect()
    assert builds() == before and first() is None and wp.statistics()["live_array_bytes"] == live


@pytest.mark.parametrize(
    ("left", "right"), [((3, 1), (4,)), ((1,), (2, 1, 3, 5)), ((2, 3), (2, 3)), ((0, 1), (3,))]
)
def test_broadcasting_and_its_gradient(device, left, right):
    u, v = random(*left, dtype=float), random(*right, dtype=float) + 2
    x, y = wp.array(u, requires_grad=True), strided(v, requires_grad=True)
    assert_array_equal((x - wp.array(v)).numpy(), u - v)
    with wp.Tape() as tape:
        z = wp.map(lambda a, b: wp.sin(a) * b, x, y)
    assert_allclose(z.numpy(), np.sin(u) * v)
    tape.backward(grads={z: wp.ones_like(z)})
    assert_allclose(x.grad.numpy(), central_differences(lambda u: (np.sin(u) * v).sum(), u), atol=1e-6)
    assert_allclose(y.grad.numpy(), central_differences(lambda v: (np.sin(u) * v).sum(), v), atol=1e-6)


def test_in_place_and_overlapping_use_and_its_gradient(device):
    def compute(start, factor):
        a = start * 1.0
        a *= factor
        a *= a
        a *= a[0]
        tail = a[1:]
        tail *= a[:-1]
        return a

    u, v = random(3, 2, dtype=float) + 2, random(2, dtype=float)
    x, y = wp.array(u, requires_grad=True), wp.array(v, requires_grad=True)
    assert_allclose(compute(x, y).numpy(), compute(u, v))
    with wp.Tape() as tape:
        z = compute(x, y)
    tape.backward(grads={z: wp.ones_like(z)})
    assert_allclose(z.numpy(), compute(u, v))
    assert_allclose(x.grad.numpy(), central_differences(lambda u: compute(u, v).sum(), u), 1e-5, 1e-7)
    assert_allclose(y.grad.numpy(), central_differences(lambda v: compute(u, v).sum(), v), 1e-5, 1e-7)


def test_outputs_that_trade_places(device):
    x, y = wp.full(3, 2.0, requires_grad=True), wp.full(3, 5.0, requires_grad=True)
    outputs = [x, y]
    with wp.Tape() as tape:
        assert wp.map(lambda a, b: (a * b, a), x, y, out=outputs) is outputs
    assert (x.list(), y.list()) == ([10] * 3, [2] * 3)
    tape.backward(grads={x: wp.full(3, 1.0), y: wp.full(3, 10.0)})
    assert (x.grad.list(), y.grad.list()) == ([15] * 3, [2] * 3)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"])
def test_operators(device, name):
    apply, update = getattr(operator, name), getattr(operator, f"i{name}")
    u, v = random(9, low=1, high=5, dtype=float), np.linspace(0.3, 2.1, 9)
    x, y = wp.array(u), wp.array(v)
    assert_allclose(apply(x, 0.7).numpy(), apply(u, 0.7), 1e-12)
    assert_allclose(apply(3, x).numpy(), apply(3, u), 1e-12)
    assert update(x, y) is x
    assert_allclose(x.numpy(), apply(u, v), 1e-12)


def test_values_and_numbers_as_operands(device):
    points = wp.array([[1, 2], [3, 4]], dtype=wp.vec2d)
    assert (wp.vec2d(1, 1) + -points * np.float32(2)).numpy().tolist() == [[-1, -3], [-5, -7]]
    assert (+(wp.mat22d(0, 1, 1, 0) * points)).numpy().tolist() == [[2, 1], [4, 3]]
    assert (wp.ones(1, dtype=wp.uint64) + (2**64 - 2)).list() == [2**64 - 1]
    assert wp.map(wp.where, wp.array([True, False]), 1, 0.5).list() == [1, 0.5]
    assert wp.map(lambda v, i, s: v[i] * s, points, 1, 0.1).list() == [0.2, 0.4]
    for dtype, number in (wp.uint8, 256), (wp.uint64, -1), (wp.int64, 2**63), (int, 2**31):
        with pytest.raises(ValueError, match="does not fit"):
            wp.ones(1, dtype=dtype) + number


def test_the_kernel_alone(device):
    x, out = wp.ones(2), wp.zeros(3)
    kernel = wp.map(lambda a, b: a + b, x, 1.0, out=x, return_kernel=True)
    assert isinstance(kernel, wp.Kernel) and x.list() == [1, 1]
    wp.launch(kernel, 3, [wp.ones(3), 4.0], [out])
    assert out.list() == [5, 5, 5]


def test_a_lambda_as_a_function_of_kernels(device):
    twice, module = wp.utils.create_warp_function(lambda a: a + a)
    assert twice.key.startswith("func_") and twice.key != wp.utils.create_warp_function(lambda a: a)[0].key

    @wp.kernel
    def k(out: wp.array[int]):
        out[0] = twice(21)

    out = wp.zeros(1, dtype=int)
    wp.launch(k, 1, [out])
    assert out.list() == [42] and module is k.module


def test_mistakes(device):
    def silent(a):
        pass

    x = wp.ones(3)
    for action, exception, text in [
        (lambda: x + wp.ones(4), ValueError, r"\(3,\) and \(4,\)"),
        (lambda: wp.map(wp.add, 1.0, 2.0), ValueError, "an array among"),
        (lambda: wp.map(wp.add, *[x] * 33), ValueError, "at most 32"),
        (lambda: wp.map(lambda a: (a, a), x, out=[x, x]), ValueError, "share memory"),
        (lambda: wp.map(3, x), TypeError, "found 3"),
        (lambda: wp.map(silent, x), TypeError, "returns 0"),
        (lambda: wp.map(lambda a: "text", x), TypeError, "a string"),
        (lambda: wp.map(spread, x), TypeError, "'spread' cannot take"),
        (lambda: x + np.ones(3), TypeError, "ndarray"),
        (lambda: wp.ones(3, dtype=int) * 0.5, TypeError, "int32, float32"),
        (lambda: wp.map(wp.sin, x, out=wp.ones(3, dtype=int)), TypeError, "one of int32"),
        (lambda: wp.map(wp.sin, x, out=[]), TypeError, "expected 1 output"),
        (lambda: operator.iadd(x, wp.ones((2, 3))), TypeError, r"shape \(2, 3\)"),
        (lambda: wp.map(lambda a: a + unknown, x), KeyError, r"test_map.py>:\d+.*'unknown'"),  # noqa: F821
        (lambda: wp.map(eval("lambda a: a"), x), RuntimeError, "no source"),
    ]:
        with pytest.raises(exception, match=text):
            action()
    assert x.list() == [1, 1, 1]
