"""Arrays from Python: creation, views, copies and fills, against NumPy."""

import gc
import weakref
from typing import Any, Literal, get_args

import numpy as np
import pytest
from support import random

import weft as wp


@pytest.mark.parametrize(
    ("data", "dtype", "shape", "name"),
    [
        ([1, 2], None, (2,), "int64"),
        (np.ones((2, 3), np.float32), None, (2, 3), "float32"),
        (np.arange(6), wp.vec3, (2,), "vec3f"),
        (np.arange(24).reshape(2, 3, 4), wp.mat22d, (2, 3), "mat22d"),
        (np.arange(8).reshape(2, 2, 2).transpose(), wp.mat22, (2,), "mat22f"),
        ([wp.vec2i(1, 2), wp.vec2i(3, 4)], None, (2,), "vec2i"),
        ([wp.uint8(3)], None, (1,), "uint8"),
        ([], wp.quat, (0,), "quatf"),
    ],
)
def test_from_data(device, data, dtype, shape, name):
    a = wp.array(data) if dtype is None else wp.array(data, dtype=dtype)
    assert (a.shape, a.dtype, a.device, a.is_contiguous) == (shape, getattr(wp, name), device, True)
    np.testing.assert_array_equal(a.numpy().ravel(), np.array(data).ravel())


def test_constructors(device):
    assert wp.full((1, 2), 7).numpy().tolist() == [[7, 7]] and wp.full(1, 7).dtype is wp.int32
    assert wp.full(2, [1.0, 2.0]).list() == [wp.vec2(1, 2)] * 2
    assert wp.ones(1, dtype=wp.mat22).numpy().tolist() == [[[1, 1], [1, 1]]]
    assert wp.ones(1, dtype=None).dtype is wp.zeros(1, dtype=None).dtype is wp.float32
    assert wp.from_numpy(np.zeros((5, 3))).dtype is wp.vec3d
    like = wp.full_like(wp.empty((2, 1), dtype=wp.int16, requires_grad=True), -3)
    assert (
        like.numpy().tolist() == [[-3], [-3]]
        and like.grad.numpy().tolist() == [[0], [0]]
        and like.grad is like.grad
    )
    assert wp.zeros((3, 0)).numpy().shape == (3, 0) and wp.zeros(0).ptr is None


def random_key(generator, shape):
    def part(extent):
        if generator.random() < 0.2:
            return int(generator.integers(-extent, extent))
        return slice(
            *(generator.choice([None, *range(-extent - 1, extent + 2)]) for _ in range(2)),
            generator.choice([1, 1, 2, -1, -3]),
        )

    return (*map(part, shape[:-1]), slice(None, None, generator.choice([1, -1, 2])))


@pytest.mark.parametrize(
    ("dtype", "scalar", "inner"),
    [(wp.uint8, np.uint8, ()), (wp.vec3, np.float32, (3,)), (wp.int64, np.int64, ())],
)
def test_views_copy_and_fill_as_numpy_does(device, dtype, scalar, inner):
    generator, shape = np.random.default_rng(1), (3, 4, 2, 5)
    expected = generator.integers(0, 200, shape + inner).astype(scalar)
    a = wp.array(expected, dtype=dtype)
    for step in range(150):
        key = random_key(generator, shape)
        np.testing.assert_array_equal(a[key].numpy(), expected[key])
        if step % 3 == 0:
            a[key].fill_(step)
            expected[key] = step
        elif step % 3 == 1:
            values = generator.integers(0, 200, expected[key].shape).astype(scalar)
            wp.copy(a[key], wp.array(values, dtype=dtype, device="cpu"))
            expected[key] = values
        else:
            wp.copy(a[key], a[key][::-1])
            expected[key] = expected[key][::-1].copy()
        np.testing.assert_array_equal(a.numpy(), expected)


def test_large_copies_and_fills(device):
    values = random(700, 900)
    turned = wp.array(values).transpose().contiguous()
    np.testing.assert_array_equal(turned.numpy(), values.T)
    wide = wp.types.vector(700, float)
    np.testing.assert_array_equal(wp.full(900, wide(values[:, 0])).numpy(), np.tile(values[:, 0], (900, 1)))


def test_offsets_past_32_bits(device):
    @wp.kernel
    def mark(a: wp.array2d[wp.float64]):
        a[wp.tid(), -1] = wp.float64(wp.tid() + 40)

    a = wp.empty((2, 2**28 + 16), dtype=wp.float64)
    wp.launch(mark, 2, [a])
    assert a[:, -1].numpy().tolist() == [40, 41]


def test_memory_lives_as_long_as_it_is_used(cpu):
    gc.collect()
    before = wp.statistics()["live_array_bytes"]
    view = wp.full(1000, 3.0, requires_grad=True)[10:12].numpy()
    assert wp.statistics()["live_array_bytes"] == before + 8000 and view.tolist() == [3, 3]
    del view
    assert wp.statistics()["live_array_bytes"] == before

    values, freed = np.zeros(4, np.float32), []
    wp.array(values, copy=False)[1:].fill_(2)
    wrapped = wp.array(
        ptr=values.ctypes.data, dtype=float, shape=2, strides=(8,), deleter=lambda *a: freed.append(a)
    )
    assert wrapped.numpy().tolist() == [0, 2] and not freed
    del wrapped
    assert len(freed) == 1


def test_a_struct_array_keeps_its_arrays_alive(device):
    @wp.struct
    class Row:
        values: wp.array[int]

    @wp.kernel
    def last(rows: wp.array[Row], out: wp.array[int]):
        out[wp.tid()] = rows[wp.tid()].values[-1]

    def row(value):
        made = Row()
        made.values = wp.full(1000, value, requires_grad=True)
        made.values.grad = None
        return made

    gc.collect()
    before = wp.statistics()["live_array_bytes"]
    rows, out = wp.full(2, row(1)), wp.zeros(2, dtype=int)
    rows[1:].assign([row(2)])
    command = wp.launch(last, 2, [wp.clone(rows), out], record_cmd=True)
    del rows
    gc.collect()
    assert wp.statistics()["live_array_bytes"] - before == 4 * 4000 + 2 * 56 + 8
    command.launch()
    assert out.numpy().tolist() == [1, 2]
    del command, out
    assert wp.statistics()["live_array_bytes"] == before


def test_bad_input(device):
    a = wp.zeros((2, 3))
    for action, exception in [
        (lambda: wp.zeros(-1), ValueError),
        (lambda: wp.zeros((1,) * 5), ValueError),
        (lambda: wp.zeros(2**70), ValueError),
        (lambda: wp.zeros(2**50), RuntimeError),
        (lambda: wp.zeros(1.5), TypeError),
        (lambda: wp.zeros(1, dtype=str), TypeError),
        (lambda: wp.zeros(1, device="tpu"), ValueError),
        (lambda: wp.array([1, 2, 3, 4], dtype=wp.vec3), RuntimeError),
        (lambda: wp.array(["a"], dtype=float), RuntimeError),
        (lambda: wp.full(1, []), ValueError),
        (lambda: a[2], IndexError),
        (lambda: a[:, :, :], IndexError),
        (lambda: a[0, 0], RuntimeError),
        (lambda: a.reshape(5), RuntimeError),
        (lambda: a.transpose().reshape(6), RuntimeError),
        (lambda: a.transpose((0, 0)), RuntimeError),
        (lambda: wp.copy(a, wp.zeros(7)), RuntimeError),
        (lambda: wp.copy(a, wp.zeros(6, dtype=wp.float64)), RuntimeError),
        (lambda: setattr(a, "grad", wp.zeros(6)), ValueError),
    ]:
        with pytest.raises(exception):
            action()


@pytest.mark.parametrize(
    ("given", "dtype", "shape"),
    [
        ((4, 2, 1), wp.vec2, (4,)),
        ((4, 1, 2), wp.vec2, (4, 1)),
        ((4, 4), wp.vec2, (4, 2)),
        ((2,), wp.vec2, (1,)),
        ((2, 2), wp.mat22, (1,)),
        ((3, 8), wp.mat22, (3, 2)),
        ((3, 4, 1), wp.mat22, (3,)),
        ((3, 2, 2, 1), wp.mat22, (3,)),
        ((3, 1), float, (3, 1)),
        ((4, 3), wp.vec2, None),
        ((4, 2), wp.mat22, None),
    ],
)
def test_scalars_are_grouped_into_elements(device, given, dtype, shape):
    values = random(*given)
    if shape is None:
        with pytest.raises(RuntimeError, match="do not divide"):
            wp.array(values, dtype=dtype)
    else:
        a = wp.array(values, dtype=dtype)
        assert a.shape == shape and a.numpy().ravel().tolist() == values.ravel().tolist()


def test_lists_of_values_and_a_given_shape(device):
    assert wp.array([[wp.vec2(1, 2)], [wp.vec2(3, 4)]]).numpy().tolist() == [[[1, 2]], [[3, 4]]]
    assert wp.array([wp.vec2h(1.5, 2)], dtype=float).numpy().tolist() == [[1.5, 2]]
    assert wp.array([1.0, wp.float16(2.5)], dtype=wp.float16).list() == [1, 2.5]
    assert wp.array(np.arange(12).reshape(3, 4), dtype=wp.vec3, shape=(2, 2)).numpy()[1, 0, 0] == 6
    with pytest.raises(RuntimeError, match=r"shape \(3, 4\)"):
        wp.array(np.zeros((3, 4)), shape=5)


@pytest.mark.parametrize("dtype", [wp.vec2, wp.vec2h, wp.vec2i, float, None])
def test_lists_may_mix_values_and_tuples(cpu, dtype):
    for value in wp.vec2(3, 4), wp.vec2h(3, 4), wp.types.vector(2, wp.bfloat16)(3, 4):
        assert wp.array([[(1, 2)], [value]], dtype=dtype).numpy().tolist() == [[[1, 2]], [[3, 4]]]
        assert wp.array([value, (1, 2)], dtype=dtype)._numbers().tolist() == [[3, 4], [1, 2]]
        assert wp.full(1, [(1.0, 2.0), value]).list() == [wp.mat22(1, 2, 3, 4)]


def test_ragged_lists_are_refused(cpu):
    for item in wp.vec2(), (0, 0):
        with pytest.raises(RuntimeError, match="cannot make an array"):
            wp.array([[item] * 2, [item], [item] * 3], dtype=wp.vec2)


def test_older_spellings(device):
    made = wp.zeros(n=3), wp.empty(n=3), wp.ones(n=3), wp.full(value=2, n=3), wp.array(dtype=int, length=3)
    assert [a.shape for a in made] == [(3,)] * 5
    values = np.arange(4, dtype=np.float32)
    assert wp.array(ptr=values.ctypes.data, dtype=float, length=2, owner=False, device="cpu").list() == [0, 1]
    with pytest.raises(ValueError, match="deleter"):
        wp.array(ptr=values.ctypes.data, dtype=float, length=2, owner=True, device="cpu")
    with pytest.raises(TypeError, match="both"):
        wp.zeros(2, n=3)


@pytest.mark.parametrize("has_ml_dtypes", [False, True])
def test_bfloat16(device, monkeypatch, has_ml_dtypes):
    scalar = pytest.importorskip("ml_dtypes").bfloat16 if has_ml_dtypes else np.uint16
    monkeypatch.setattr("weft._arrays.array.numpy_bfloat16", lambda: scalar)
    a = wp.array([1, 257.0, wp.bfloat16(-2.5), 259], dtype=wp.bfloat16)  # ties go to the even neighbour
    rounded = [1, 256, -2.5, 260]
    assert a.numpy().dtype == scalar and a.numpy().view(np.uint16).tolist() == [
        0x3F80,
        0x4380,
        0xC020,
        0x4382,
    ]
    assert a.list() == wp.map(wp.float32, a).list() == wp.array(a, dtype=float).list() == rounded
    assert wp.array(a.numpy(), dtype=wp.bfloat16).list() == rounded and str(a) == str(np.float32(rounded))
    assert wp.array(a, shape=(2, 2)).dtype is wp.bfloat16
    a[:2].fill_(0.5)
    a[2:].assign(np.array([3, 4]))
    assert (a * 2).list() == [1, 1, 6, 8] and wp.full(1, wp.bfloat16(1.5)).list() == [1.5]
    pair = wp.types.vector(2, wp.bfloat16)
    assert wp.array([1.5, 2], dtype=pair).list() == wp.full(1, [1.5, 2], dtype=pair).list() == [pair(1.5, 2)]


def test_annotations():
    assert (wp.array[float].dtype, wp.array[float].ndim, wp.array3d[Any].dtype) == (wp.float32, 1, Any)
    assert len({wp.array[int, 2], wp.array[wp.int32, Literal[2]], wp.array2d[int]}) == 1
    assert wp.array[int] != wp.array2d[int] and wp.array[int] != wp.array[float]
    assert get_args(wp.array[int] | None) == (wp.array[int], type(None))
    assert repr(wp.array[wp.vec3, 2]) == "wp.array2d[wp.vec3f]"
    for written in wp.array[float, Any], wp.array4d[Any], wp.array[wp.types.matrix((5, 7), wp.int8)]:
        assert eval(repr(written)) == written
    for key, exception in [((int, 5), ValueError), ((int, "2"), TypeError), ((int, 1, 2), TypeError)]:
        with pytest.raises(exception):
            wp.array[key]
    with pytest.raises(TypeError, match="only a dtype"):
        wp.array2d[int, 2]

    empty = wp.array(dtype=int, ndim=2)
    assert isinstance(empty, wp.array) and (empty.dtype, empty.shape, empty.device) == (
        wp.int32,
        (0, 0),
        None,
    )
    assert empty.numpy().shape == (0, 0) and wp.array().dtype is Any


def test_annotations_as_text(device, load):
    made = load("""
        @wp.kernel
        def k(a: "wp.array2d[int]", b: "wp.array(dtype=int, ndim=2)"):
            a[0, 0] = b[0, 0]
    """)
    a = wp.zeros((1, 1), dtype=int)
    wp.launch(made.k, 1, [a, wp.full((1, 1), 4)])
    assert a.list() == [4]
    with pytest.raises(TypeError, match=r"wp.array\[str\]"):
        load("@wp.kernel\ndef k(a: wp.array[str]): pass")


def test_the_gradient_of_a_view_keeps_the_owner_of_foreign_memory_alive():
    values, owner = wp.zeros(4, device="cpu"), wp.ones(4, device="cpu")
    grad = wp.array(ptr=owner.ptr, shape=4, dtype=float, device="cpu")
    grad.owner = owner
    whole = wp.array(ptr=values.ptr, shape=4, dtype=float, device="cpu", grad=grad)
    alive, part = weakref.ref(owner), whole[1:].grad
    del owner, grad, whole
    gc.collect()
    assert alive() is not None
    assert part.numpy().tolist() == [1, 1, 1]
    del part
    gc.collect()
    assert alive() is None
