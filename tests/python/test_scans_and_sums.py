"""Scans, sums, inner products and casts, against NumPy."""

import itertools

import numpy as np
import pytest
from support import HUGE, around, array_of, central_differences, random

import weft as wp
from weft.utils import array_cast, array_inner, array_scan, array_sum


def whole_numbers(shape, dtype):
    """Small ones, so that sums of floats are exact in any order."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def running_sums(values, inclusive):
    sums = np.cumsum(values, axis=0, dtype=values.dtype)
    return sums if inclusive else sums - values


# ---- Scans


@pytest.mark.parametrize("dtype", [np.int32, np.uint64, np.float32, np.float64])
def test_scan(device, dtype):
    for size in around(4, 128, 1024, 4096, 8192, 16384):
        values = whole_numbers(size, dtype)
        for inclusive in (True, False):
            out = array_of(np.ones(size + 1, dtype))
            array_scan(array_of(values), out[:size], inclusive)
            assert np.array_equal(out.numpy()[:size], running_sums(values, inclusive)), (size, inclusive)
            assert out.numpy()[size] == 1


def test_scan_of_many_tiles_in_place(device):
    values = np.random.default_rng(1).integers(-(2**31), 2**31, 40 * 8192 + 5, dtype=np.int32)
    array = array_of(values)
    array_scan(array[1:], array[1:], inclusive=False)
    assert np.array_equal(array.numpy()[1:], running_sums(values[1:], False))


@pytest.mark.parametrize(("width", "size"), [(3, 17000), (20, 1500)])
def test_scan_of_strided_vectors(device, width, size):
    values = whole_numbers((2 * size, width), np.float32)
    source = wp.array(values, dtype=wp.types.vector(width, float))
    out = wp.zeros(3 * size, dtype=source.dtype)
    array_scan(source[::-2], out[1::3])
    assert np.array_equal(out.numpy()[1::3], running_sums(values[::-2], True))
    assert not out.numpy()[::3].any()


def test_scan_and_sum_of_floats_stay_accurate(real_device):
    values = random(HUGE, low=0.0)
    exact, source, out = np.cumsum(values, dtype=np.float64), array_of(values), wp.empty(HUGE)
    array_scan(source, out)
    assert np.abs(out.numpy() / exact - 1).max() < 1e-5
    assert array_sum(source) == pytest.approx(exact[-1], rel=2e-7)
    assert array_sum(source) == array_sum(source)
    assert array_inner(source, source) == pytest.approx(np.sum(values * values, dtype=np.float64), rel=2e-7)


def test_huge_scan(real_device):
    values = np.random.default_rng(2).integers(0, 2**31, HUGE, dtype=np.int32)
    out = wp.empty(HUGE, dtype=int)
    array_scan(array_of(values), out)
    assert np.array_equal(out.numpy(), running_sums(values, True))


# ---- Sums


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sum_and_inner(device, dtype):
    for size in around(8, 32, 256, 2048, 8192, 16384, 65536):
        a, b = whole_numbers((2, size), dtype)
        total = array_sum(array_of(a))
        assert total == a.sum() and total.dtype == dtype
        assert array_inner(array_of(a), array_of(b)) == a @ b
        assert array_sum(array_of(a)[1:]) == a[1:].sum()


@pytest.mark.parametrize("width", [2, 3, 7, 15, 16, 70])
def test_sum_and_inner_of_vectors(device, width):
    for size in (0, 1, 47, 100_000 // width):
        a, b = whole_numbers((2, size, width), np.float32)
        x, y = (wp.array(v, dtype=wp.types.vector(width, float)) for v in (a, b))
        assert np.array_equal(array_sum(x), a.sum(0))
        assert np.array_equal(array_sum(x[::2]), a[::2].sum(0))
        assert array_inner(x, y) == (a * b).sum()
        assert array_inner(x[::-1], y, count=size // 2) == (a[::-1] * b)[: size // 2].sum()


SHAPES = [(3, 0), (5, 1), (2, 20000), (20000, 2), (300, 70), (270, 1030), (9, 11, 13), (3, 4, 5, 6)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_axis_of_every_layout(device, shape):
    rng = np.random.default_rng(shape)
    for inner, is_dense in [((), True), ((), False), ((3,), False)][: 1 if np.prod(shape) > 50_000 else 3]:
        pair = whole_numbers((2, *shape, *inner), np.float32)
        arrays, values = [wp.array(v, dtype=wp.vec3 if inner else float) for v in pair], list(pair)
        order = tuple(rng.permutation(len(shape)).tolist())
        for i in range(0 if is_dense else 2):
            cut = tuple(slice(None, None, int(rng.choice([1, -1])) * (1 + d % 2)) for d in range(len(shape)))
            arrays[i] = arrays[i][cut].transpose(order)
            values[i] = values[i][cut].transpose(*order, *range(len(shape), pair.ndim - 1))
        products = (values[0] * values[1]).sum(-1) if inner else values[0] * values[1]
        assert np.array_equal(array_sum(arrays[0]), values[0].sum(tuple(range(len(shape)))))
        assert array_inner(*arrays) == products.sum()
        for axis in range(len(shape)):
            expected = values[0].sum(axis, keepdims=True)
            assert np.array_equal(array_sum(arrays[0], axis=axis).numpy(), expected)
            count = products.shape[axis] * 2 // 3
            expected = products.take(range(count), axis).sum(axis, keepdims=True)
            assert np.array_equal(array_inner(*arrays, count=count, axis=axis - len(shape)).numpy(), expected)


def check_both_axes(shape):
    a, b = np.random.default_rng(shape).integers(-4, 5, (2, *shape), dtype=np.int8)
    x, y = array_of(a.astype(np.float32)), array_of(b.astype(np.float32))
    for axis in 0, 1:
        assert np.array_equal(array_sum(x, axis=axis).numpy(), a.sum(axis, keepdims=True)), shape
        assert np.array_equal(array_inner(x, y, axis=axis).numpy(), (a * b).sum(axis, keepdims=True)), shape


def test_sums_side_by_side_around_each_boundary(device):
    for width in around(16, 64, 128, 256, 1024, 2048):
        check_both_axes((9, width))


def test_huge_sums_along_an_axis(real_device):
    check_both_axes((1, HUGE))


def test_sum_into_a_view(device):
    table = array_of(np.arange(12, dtype=np.float32).reshape(3, 4))
    out = table[:, 3:]
    assert array_sum(table, out=out, value_count=3, axis=1) is out
    assert table.numpy()[:, 3].tolist() == [3, 15, 27]
    assert np.array_equal(array_sum(wp.ones(5, dtype=wp.mat22d)), np.full((2, 2), 5))


# ---- Gradients


@pytest.mark.parametrize("shape", [(4, 6), (700, 37), (9000, 2)], ids=str)
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_gradients_of_sums(device, shape, axis):
    for dtype, inner in [(wp.float32, ()), (wp.vec3d, (3,))]:
        a, b = whole_numbers((2, *shape, *inner), np.float64)
        x, y = (wp.array(v, dtype=dtype, requires_grad=True) for v in (a, b))
        kept = (1,) if axis is None else tuple(1 if d == axis else n for d, n in enumerate(shape))
        sums = wp.zeros(kept, dtype=dtype, requires_grad=True)
        dots = wp.zeros(kept, dtype=wp.float64 if inner else float, requires_grad=True)
        with wp.Tape() as tape:
            array_sum(x, out=sums, axis=axis)
            array_inner(x, y[::-1], out=dots, axis=axis)
            y.zero_()
        for_sums, for_dots = whole_numbers(kept + inner, np.float64) + 1, whole_numbers(kept, np.float64) + 2
        sums.grad.assign(for_sums)
        dots.grad.assign(for_dots)
        tape.backward()
        for_dots = for_dots[..., None] if inner else for_dots
        assert np.array_equal(x.grad.numpy(), for_sums + for_dots * b[::-1])
        assert np.array_equal(y.grad.numpy()[::-1], for_dots * a)
        assert not sums.grad.numpy().any()

        changes = tape.jvp({x: wp.array(b, dtype=dtype), y: wp.array(a, dtype=dtype)}, [sums, dots])
        axes, products = (0, 1) if axis is None else axis, b * b[::-1] + a * a[::-1]
        assert np.array_equal(changes[sums].numpy().ravel(), b.sum(axes).ravel())
        assert np.array_equal(
            changes[dots].numpy().ravel(), products.reshape(*shape, -1).sum(2).sum(axes).ravel()
        )


@pytest.mark.parametrize("inclusive", [True, False])
def test_gradient_of_a_chain(device, inclusive):
    def reference(v):
        twice = running_sums(running_sums(v[::2], inclusive), inclusive)
        return np.sum(twice * twice)

    values = random(10, 2)
    x = wp.array(values, dtype=wp.vec2, requires_grad=True)
    wide, scanned = (wp.zeros(n, dtype=wp.vec2d, requires_grad=True) for n in (10, 5))
    with wp.Tape() as tape:
        array_cast(x, wide)
        array_scan(wide[::2], scanned, inclusive)
        array_scan(scanned, scanned, inclusive)
        loss = array_inner(scanned, scanned, axis=0)
    tape.backward(loss)
    np.testing.assert_allclose(x.grad.numpy(), central_differences(reference, values), rtol=1e-5, atol=1e-6)
    change = tape.jvp({x: wp.array(values, dtype=wp.vec2)}, [loss])[loss]
    np.testing.assert_allclose(change.numpy(), 2 * reference(values), rtol=1e-5)  # as it is quadratic


def test_forward_mode_with_constant_operands(device):
    x, constant = wp.array([1, 2, 3], dtype=float, requires_grad=True), wp.array([4, 5, 7], dtype=float)
    with wp.Tape() as tape:
        first, second = array_inner(x, constant, axis=0), array_inner(constant, x, count=2, axis=0)
        array_scan(constant, x)
    changes = tape.jvp({x: wp.array([1, 10, 100], dtype=float)}, [first, second, x])
    assert [changes[array].list() for array in (first, second, x)] == [[754], [54], [0, 0, 0]]


def test_gradient_through_a_checkpointed_loop(device):
    x, other = (wp.array([1.0, 2.0, 3.0], dtype=float, requires_grad=True) for _ in range(2))

    def step(_):
        array_scan(x, other)
        wp.copy(x, other)

    with wp.Tape() as tape:
        wp.checkpointed_loop(5, step, [x])
        loss = array_sum(x, axis=0)
    tape.backward(loss)
    assert x.grad.list() == np.linalg.matrix_power(np.tri(3), 5).sum(0).tolist()


def test_integers_pass_no_gradient(device):
    whole, x = wp.full(3, 2, dtype=int, requires_grad=True), wp.ones(3, requires_grad=True)
    weights = wp.zeros_like(x)
    with wp.Tape() as tape:
        array_cast(whole, weights)
        loss = array_inner(x, weights, axis=0)
    tape.backward(loss)
    assert x.grad.list() == [2, 2, 2]


def test_gradient_of_a_broadcast_array(device):
    x = wp.ones(1, requires_grad=True)
    seen = wp.array(ptr=x.ptr, shape=100_000, strides=(0,), dtype=float)
    seen.grad = wp.array(ptr=x.grad.ptr, shape=100_000, strides=(0,), dtype=float)
    with wp.Tape() as tape:
        loss = array_sum(seen, axis=0)
    tape.backward(loss)
    assert loss.list() == x.grad.list() == [100_000]


# ---- Casts


def test_cast_between_the_usual_scalars(cpu):
    scalars = [np.uint8, np.int32, np.uint32, np.int64, np.float32, np.float64]
    for source, dest, size in itertools.product(scalars, scalars, [0, 15, 16, 70_001]):
        values = random(size, low=0.0, high=255.0).astype(source)
        out = array_of(np.ones(size + 1, dest))
        array_cast(array_of(values), out)
        assert np.array_equal(out.numpy(), np.append(values.astype(dest), 1))


def check_cast(size, source, dest):
    values = random(size, low=-99.0, high=99.0).astype(source)
    out = array_of(np.ones(size + 1, dest))
    array_cast(array_of(values), out)
    assert np.array_equal(out.numpy()[:size], values.astype(dest)) and out.numpy()[size] == 1, size


@pytest.mark.parametrize(("source", "dest"), [(np.float32, np.int32), (np.int16, np.float16)])
def test_cast_of_every_size(device, source, dest):
    for size in around(8, 16, 32, 256, 1024, 32768):
        check_cast(size, source, dest)


def test_huge_cast(real_device):
    check_cast(HUGE, np.float32, np.int32)
    check_cast(HUGE, np.float32, np.int16)


def test_the_usual_types_need_no_compiler(run_python, tmp_path):
    program = """
import weft as wp
whole, floats = wp.ones(4, dtype=int, device="cpu"), wp.zeros(4, dtype=wp.float64, device="cpu")
wp.utils.array_scan(whole, whole)
wp.utils.array_cast(whole, floats)
print(wp.utils.array_sum(floats))
"""
    assert run_python("-c", program, WEFT_CC="/none", WEFT_CACHE_PATH=tmp_path).strip() == "10.0"


def test_cast_regroups_and_follows_strides(device):
    values = random(6, 2, 2, 2, 3, low=-99.0, high=99.0)
    source, whole = wp.array(values, dtype=wp.vec3), values.astype(np.int32)
    flat = wp.zeros(values.size, dtype=int)
    array_cast(source, flat, count=5)
    assert np.array_equal(flat.numpy(), np.where(np.arange(values.size) < 15, whole.ravel(), 0))
    array_cast(source.transpose(), flat)
    assert np.array_equal(flat.numpy(), whole.transpose(3, 2, 1, 0, 4).ravel())
    out = wp.zeros((12, 2, 2, 2), dtype=wp.vec3i)
    array_cast(source[::-1], out[::2])
    assert np.array_equal(out.numpy()[::2], whole[::-1]) and not out.numpy()[1::2].any()
    halves = wp.zeros(36, dtype=wp.mat22h)
    array_cast(source, halves)
    assert np.array_equal(halves.numpy().ravel(), values.astype(np.float16).ravel())


# ---- Bad input


def test_bad_input_writes_nothing(device):
    a, table, out = wp.ones(6), wp.ones((2, 3)), wp.full(6, 7.0)
    for call, text in [
        (lambda: array_scan(a[:5], out), "output of 5 elements"),
        (lambda: array_scan(wp.ones(6, dtype=int), out), "to hold int32"),
        (lambda: array_scan(*[wp.ones(6, dtype=wp.vec3h)] * 2), "32 or 64 bits"),
        (lambda: array_scan(table.transpose(), out), "contiguous or one-dimensional"),
        (lambda: array_scan(out[1:], out[:-1]), "overlap"),
        (lambda: array_sum(a, out=out), r"shape \(1,?\)"),
        (lambda: array_sum(a, out=out[:1], value_count=7), "from 0 to 6"),
        (lambda: array_sum(a, out=out[:1], value_count=-1), "at least 0"),
        (lambda: array_sum(out, out=out[:1]), "overlap"),
        (lambda: array_sum(wp.ones(6, dtype=int)), "float32 or float64"),
        (lambda: array_inner(a, a[:5], out=out[:1]), "one size"),
        (lambda: array_inner(a, table, axis=0), "one shape"),
        (lambda: array_inner(a, wp.ones(6, dtype=wp.float64)), "to hold float32"),
        (lambda: array_cast(wp.ones(7, dtype=int), out), "7 scalars"),
        (lambda: array_cast(table, out.reshape((2, 3)), count=2), "only all elements"),
        (lambda: array_cast(out[1:], out[:-1]), "overlap"),
    ]:
        with pytest.raises(RuntimeError, match=text):
            call()
    with pytest.raises(IndexError, match="no axis 2"):
        array_sum(table, axis=2)
    with pytest.raises(TypeError):
        array_sum([1.0])
    assert (out.numpy() == 7).all()


def test_arrays_on_two_devices(gpu):
    here, there = wp.ones(1, device="cpu"), wp.ones(1, device=gpu)
    for function in (array_scan, array_sum, array_inner, array_cast):
        with pytest.raises(RuntimeError, match="one is on cuda:0"):
            function(here, there)


@pytest.mark.parametrize("count", [0, 5, 9000])
def test_a_scan_in_the_callers_storage(device, count):
    values = np.arange(3 * count, dtype=np.int32).reshape(count, 3) % 7
    size = wp.utils.array_scan_temp_storage_size(count, int)
    assert (size > 0) == (device.is_cuda and count > 0)
    storage, scanned = wp.full(size + 1, 255, dtype=wp.uint8)[1:], wp.array(values, dtype=wp.vec3i)
    wp.utils.array_scan(scanned, scanned, temp_storage=storage)
    for bad in [wp.zeros(9999)[::2], np.zeros(9999)] + ([storage[1:]] if size else []):
        with pytest.raises(RuntimeError, match="temp_storage"):
            wp.utils.array_scan(scanned, scanned, temp_storage=bad)
    assert (scanned.numpy() == values.cumsum(0)).all()


@pytest.mark.parametrize("count", [0, 2, 7, 12])
def test_a_count_is_taken_from_a_strided_array_in_order(device, count):
    values = np.arange(12.0).reshape(3, 4)
    given, other = wp.array(values, requires_grad=True), wp.array(values.ravel())
    assert wp.utils.array_sum(given.transpose(), value_count=count) == values.T.ravel()[:count].sum()
    out = wp.zeros(1, dtype=wp.float64, requires_grad=True)
    with wp.Tape() as tape:
        wp.utils.array_inner(other, given.transpose(), out, count)
    tape.backward(out)
    weights = np.arange(12) * (np.arange(12) < count)
    assert out.numpy()[0] == weights @ values.T.ravel() and (given.grad.numpy().T.ravel() == weights).all()


def test_a_cast_takes_indexed_arrays(device):
    source, dest = wp.array([1.5, 2.5, 3.5], dtype=float), wp.full(4, 9, dtype=int)
    picked = wp.indexedarray(source, wp.array([2, 0, 1], dtype=int))
    array_cast(picked, wp.indexedarray(dest, wp.array([3, 1, 0], dtype=int)), count=2)
    assert dest.numpy().tolist() == [9, 1, 9, 3]
