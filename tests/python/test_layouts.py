"""Strides, views as other types, and the copies and fills that have kernels of their own."""

import os
import pickle

import numpy as np
import pytest

import weft as wp


def noise(shape, dtype):
    return np.random.default_rng(0).integers(0, 100, shape).astype(dtype)


@pytest.mark.parametrize("scalar", [np.uint8, np.int16, np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "axes"), [((131, 197), (1, 0)), ((3, 70, 2, 65), (2, 3, 0, 1)), ((9, 5, 64), (2, 1, 0))]
)
def test_transposed_copies(device, scalar, shape, axes):
    values = noise(shape, scalar)
    source = wp.array(values)
    np.testing.assert_array_equal(source.transpose(axes).contiguous().numpy(), values.transpose(axes))
    dest = wp.zeros([shape[a] for a in axes], dtype=source.dtype)
    wp.copy(dest.transpose(np.argsort(axes).tolist()), source[::-1])
    np.testing.assert_array_equal(dest.numpy(), values[::-1].transpose(axes))


def test_transposed_copies_of_vectors(device):
    values = noise((70, 90, 3), np.float32)
    turned = wp.array(values, dtype=wp.vec3).transpose().contiguous()
    np.testing.assert_array_equal(turned.numpy(), values.transpose(1, 0, 2))


@pytest.mark.parametrize("dtype", [wp.vec3ub, wp.vec3h, wp.vec3, wp.vec4, wp.mat33d, wp.transform])
@pytest.mark.parametrize("start", [0, 1, 5])
def test_long_fills_keep_to_their_range(device, dtype, start):
    a = wp.zeros(100_003, dtype=dtype)
    expected = a.numpy().copy()
    value = np.arange(1, 1 + expected[0].size).reshape(expected[0].shape)
    a[start:-1].fill_(dtype(*value.ravel().tolist()))
    expected[start:-1] = value
    np.testing.assert_array_equal(a.numpy(), expected)


@wp.kernel
def stamp(a: wp.array2d[wp.uint8]):
    i, j = wp.tid()
    a[i, j] = a[i, j] + wp.uint8(i)


def test_copy_fill_and_launch_past_two_billion_elements(device):
    rows, columns = 3, 720_000_000
    free = (
        device.free_memory if device.is_cuda else os.sysconf("SC_AVPHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    )
    if free < 8 << 30:
        pytest.skip("needs 8 GiB of free memory")
    a, b = (wp.empty((rows, columns), dtype=wp.uint8) for _ in range(2))
    assert a.size > 2**31
    a.fill_(7)
    wp.launch(stamp, a.shape, [a])
    a[2, -1:].fill_(50)
    wp.copy(b, a[::-1])
    assert a[:, -2:].numpy().tolist() == [[7, 7], [8, 8], [9, 50]]
    assert b[:, -2:].numpy().tolist() == [[9, 50], [8, 8], [7, 7]]


def test_views_as_other_types(device):
    values = noise((6, 2, 2), np.float32)
    a = wp.array(values, dtype=float, requires_grad=True)
    matrices = a[::2].view(wp.mat22)
    np.testing.assert_array_equal(matrices.view(wp.quat).view(float).numpy(), values[::2].reshape(3, 4))
    np.testing.assert_array_equal(a.view(wp.uint32).numpy(), values.view(np.uint32))
    matrices.grad.fill_(1)
    assert a.grad.numpy()[:, 0, 0].tolist() == [1, 0] * 3
    assert a.view(wp.uint32).grad is None
    assert a[0].view(wp.mat22).shape == (1,)
    for bad in (
        lambda: a.view(wp.uint16),
        lambda: a.view(wp.vec3),
        lambda: a.transpose((0, 2, 1)).view(wp.vec2),
    ):
        with pytest.raises(TypeError, match="cannot view"):
            bad()
    with pytest.raises(ValueError, match="multiples of 4"):
        wp.zeros(9, dtype=wp.uint8)[1:].reshape((2, 4)).view(wp.vec4ub).view(float)


def test_new_arrays_take_strides(device):
    values = noise((2, 3), np.float32)
    a = wp.array(values, strides=(4, -16), requires_grad=True)
    assert (a.strides, a.grad.strides, a.capacity) == ((4, -16), (4, -16), 40)
    np.testing.assert_array_equal(a.numpy(), values)
    with pytest.raises(ValueError, match="expected 2 strides"):
        wp.array(shape=(2, 3), dtype=float, strides=(4,))


def test_pointers(cpu):
    a = wp.array([1, 2, 3], dtype=int)
    a.cptr()[1] = 9
    assert wp.from_ptr(a.ptr, 2, dtype=int).list() == [1, 9]
    with pytest.raises(RuntimeError, match="contiguous"):
        a[::2].cptr()
    with pytest.raises(TypeError, match="expected a shape"):
        wp.array(ptr=a.ptr, dtype=int)


def test_like_forms_stay_pinned(gpu):
    a = wp.zeros(3, device="cpu", pinned=True)
    assert wp.zeros_like(a).pinned and wp.clone(a).pinned and wp.ones_like(a).pinned
    assert not wp.empty_like(a, pinned=False).pinned


@wp.struct
class Holder:
    plain: wp.array[float]
    picked: wp.indexedarray[float]


def test_pickles_keep_values_gradients_and_inner_arrays(device):
    a = wp.array(noise((4, 3), np.float32), dtype=wp.vec3, requires_grad=True)
    a.grad.fill_(2)
    again = pickle.loads(pickle.dumps(a[::2]))
    np.testing.assert_array_equal(again.numpy(), a.numpy()[::2])
    assert (again.dtype, again.device, again.grad.numpy().sum()) == (wp.vec3, device, 12)
    a.retain_grad = True
    assert pickle.loads(pickle.dumps(a)).retain_grad and not again.retain_grad
    holder = Holder()
    holder.plain = wp.array([1.0, 2.0], dtype=float)
    holder.picked = holder.plain[wp.array([1], dtype=int)]
    item = pickle.loads(pickle.dumps(wp.array([holder], dtype=Holder))).list()[0]
    assert (item.plain.list(), item.picked.list()) == ([1, 2], [2])


@wp.kernel
def square(x: wp.array[float], y: wp.array[float]):
    y[0] = x[0] * x[0]


def test_marks_tell_the_tape_of_accesses_through_numpy(cpu):
    x, y = wp.full(1, 3.0, requires_grad=True), wp.zeros(1, requires_grad=True)
    kept, dropped, seen = wp.ones(1), wp.ones(1), []
    with wp.Tape() as tape:
        wp.launch(square, 1, [x, y])
        x.mark_write()
        x.numpy()[0] = 100
        tape.record_func(lambda: seen.extend(kept.list() + dropped.list()), [])
        for a in (kept, dropped):
            a.mark_read()
        dropped.mark_init()
        for a in (kept, dropped):
            a.zero_()
    tape.backward(y)
    assert (x.grad.list(), seen) == ([6], [1, 0])


@wp.kernel
def narrow(a: wp.array2d[float], out: wp.array[float]):
    part = a[1:]
    part = part[:, 1]
    out[0] = part[-1]


def test_a_variable_takes_a_view_of_another_rank(device):
    out = wp.zeros(1)
    wp.launch(narrow, 1, [wp.array([[1, 2], [3, 4]], dtype=float), out])
    assert out.list() == [4]
