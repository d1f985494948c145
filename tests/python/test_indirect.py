"""Indexed and fabric arrays, against NumPy's fancy indexing."""

import itertools
import pickle
import weakref
from typing import Any, Literal

import numpy as np
import pytest

import weft as wp


def ints(values):
    return wp.array(np.asarray(values, np.int32))


def ramp(*shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


PICKS = [3, 0, 2]


def in_layout(layout, values):
    """An array of `values`, the array behind it, and where in that they are."""
    if layout == "dense":
        key = (slice(None),) * values.ndim
        shape = values.shape
    else:
        shape = (6,) * values.ndim
        key = (slice(None, None, -2),) * values.ndim
    whole = np.full(shape, -1, np.float32)
    if layout == "indexed":
        lists = [[0, 1, 2] if d % 2 else PICKS for d in range(values.ndim)]
        key = np.ix_(*lists)
    whole[key] = values
    data = wp.array(whole)
    if layout == "indexed":
        return data[tuple(slice(3) if d % 2 else ints(PICKS) for d in range(values.ndim))], data, key
    return data[key], data, key


@pytest.mark.parametrize("captured", [False, True])
@pytest.mark.parametrize("ndim", [1, 2, 3, 4])
def test_strided_and_indexed_arrays_copy_in_any_pairing(device, ndim, captured):
    values = ramp(*[3] * ndim)
    for to, of in itertools.product(["dense", "strided", "indexed"], repeat=2):
        source = in_layout(of, values)[0]
        dest, behind, key = in_layout(to, np.zeros_like(values))
        expected = behind.numpy().copy()
        if captured:
            with wp.ScopedCapture() as capture:
                wp.copy(dest, source)
            np.testing.assert_array_equal(behind.numpy(), expected)
            wp.capture_launch(capture.graph)
        else:
            wp.copy(dest, source)
        expected[key] = values
        np.testing.assert_array_equal(behind.numpy(), expected)
        np.testing.assert_array_equal(dest.numpy(), values)


def test_indexed_arrays_copy_between_devices(gpu):
    for here, there in (("cpu", gpu), (gpu, "cpu")):
        source = wp.array(ramp(5), device=here)[wp.array(PICKS, dtype=int, device=here)]
        dest = wp.zeros(4, device=there)
        wp.copy(dest[wp.array([1, 2, 3], dtype=int, device=there)], source)
        assert dest.list() == [0, 3, 0, 2]
        assert source.to(there).list() == PICKS


def test_fill_and_assign_reach_only_the_picked_elements(device):
    data = wp.zeros(5, dtype=wp.vec3)
    picked = data[ints([4, 1])]
    with wp.ScopedCapture() as capture:
        picked.fill_(wp.vec3(1, 2, 3))
    wp.capture_launch(capture.graph)
    assert data.numpy()[:, 2].tolist() == [0, 3, 0, 0, 3]
    picked.assign([[5, 5, 5], [6, 6, 6]])
    data[ints([1])].zero_()
    assert data.numpy()[:, 0].tolist() == [0, 0, 0, 0, 5]
    assert (picked.shape, picked.size, len(picked), picked.dtype) == ((2,), 2, 2, wp.vec3)
    assert picked.contiguous().is_contiguous
    assert picked.to(device) is picked
    assert data[ints([])].numpy().shape == (0, 3)


def test_overlapping_copies_act_as_numpys(device):
    data = wp.array(ramp(4))
    wp.copy(data, data[ints([3, 2, 1, 0])])
    assert data.list() == [3, 2, 1, 0]
    own = ints([1, 2, 0])
    wp.copy(own[own], ints([7, 8, 9]))
    assert own.list() == [9, 7, 8]
    bits = wp.zeros(1, dtype=wp.uint32)
    wp.copy(bits, data[ints([2])])
    assert bits.list() == [0x3F800000]


def test_bad_indices_and_shapes_are_errors(device):
    data = wp.array(ramp(4))
    for bad in (4, -1):
        with pytest.raises(IndexError, match=f"index {bad} at position 1"):
            data[ints([0, bad])]
    for indices in (wp.zeros(2), wp.zeros((2, 2), dtype=int)):
        with pytest.raises(ValueError, match="int32 in one dimension"):
            data[indices]
    with pytest.raises(ValueError, match="at most 1"):
        wp.indexedarray(data, [ints([0]), ints([0])])
    indices = ints([0, 1])
    picked = data[indices]
    for other in (wp.zeros(3), wp.zeros((2, 1)), wp.zeros(2, dtype=wp.float64)):
        with pytest.raises(RuntimeError, match="equal shapes and element sizes"):
            wp.copy(picked, other)
    with pytest.raises(TypeError):
        wp.copy(picked, [1, 2])
    with wp.ScopedCapture() as capture:
        picked.fill_(9)
    indices.assign([1, 1 << 30])
    with pytest.raises(IndexError):
        picked.fill_(7)
    assert data.list() == [0, 1, 2, 3]
    wp.capture_launch(capture.graph)
    assert data.list() == [0, 9, 2, 3]


@wp.func
def row_total(row: wp.indexedarray[float]):
    total = float(0)
    for j in range(len(row)):
        total += row[j]
    return total


@wp.struct
class Picked:
    scale: float
    values: wp.indexedarray2d[float]


@wp.kernel
def summarize(picked: Picked, stored: wp.array[Picked], out: wp.array2d[float]):
    i = wp.tid()
    a = picked.values
    out[i, 0] = row_total(a[i]) * picked.scale
    out[i, 1] = row_total(a[::-1, 1:][i])
    out[i, 2] = stored[0].values[i, -1]
    out[i, 3] = float(a.shape[0] * 10 + a.shape[1])


@pytest.mark.parametrize("rows", [None, [2, 2, 0]])
@pytest.mark.parametrize("columns", [None, [4, 1]])
def test_kernels_take_views_of_indexed_fields(device, rows, columns):
    picked = Picked()
    picked.scale = 2.0
    picked.values = wp.indexedarray(wp.array(ramp(4, 5)), [i and ints(i) for i in (rows, columns)])
    a = ramp(4, 5)[np.ix_(rows or range(4), columns or range(5))]
    out = wp.zeros((len(a), 4))
    wp.launch(summarize, len(a), [picked, wp.array([picked], dtype=Picked), out])
    expected = [2 * a.sum(1), a[::-1, 1:].sum(1), a[:, -1], np.full(len(a), len(a) * 10 + a.shape[1])]
    np.testing.assert_array_equal(out.numpy(), np.transpose(expected))


@wp.kernel
def add_cubes(picked: wp.indexedarray[Any], loss: wp.array[Any]):
    v = picked[wp.tid()]
    wp.atomic_add(loss, 0, v * v * v)


def test_gradients_add_up_over_repeated_indices(device):
    x0, picks = np.array([0.5, 7, -1.5, 9, 2], np.float32), [4, 0, 4, 2]
    uses = np.bincount(picks, minlength=5)
    x, loss, indices = wp.array(x0, requires_grad=True), wp.zeros(1, requires_grad=True), ints(picks)
    with wp.Tape() as tape:
        wp.launch(add_cubes, 4, [x[indices], loss])
        indices.zero_()
    ones = wp.ones(5)
    np.testing.assert_allclose(tape.jvp({x: ones}, [loss])[loss].numpy(), [np.sum(3 * uses * x0**2)])
    np.testing.assert_allclose(tape.hvp(loss, {x: ones})[x].numpy(), 6 * uses * x0)
    tape.backward(loss)
    np.testing.assert_allclose(x.grad.numpy(), 3 * uses * x0**2)


def test_gradients_pass_through_indexed_copies_and_fills(device):
    x = wp.array([1.0, 2, 3, 4], dtype=float, requires_grad=True)
    y, loss = wp.zeros(4, requires_grad=True), wp.zeros(1, requires_grad=True)
    with wp.Tape() as tape:
        wp.copy(y, x)
        wp.launch(add_cubes, 4, [y, loss])
        wp.copy(y[ints([0, 2, 0])], x[ints([1, 3, 3])])
        y[ints([1])].fill_(5)
        wp.launch(add_cubes, 4, [y, loss])
    assert y.list() == [4, 5, 4, 4]
    assert tape.jvp({x: wp.ones(4)}, [y])[y].list() == [1, 0, 1, 1]
    tape.backward(loss)
    assert x.grad.list() == [3, 12, 27, 4 * 48]


def test_maps_and_pickles_take_indexed_arrays(device):
    data = wp.array(ramp(4))
    picked = data[ints(PICKS)]
    assert (2.0 * picked).list() == [6, 0, 4]
    picked += 1.0
    assert data.list() == [1, 1, 3, 4]
    assert pickle.loads(pickle.dumps(picked)).list() == [4, 1, 3]


# ---- Fabric


def interface(device, kind, depth, buckets, **more):
    entry = {"type": (True, kind, 1, depth, ""), "access": 2, **more}
    entry |= {"pointers": [b.ptr or 0 for b in buckets], "counts": [b.size for b in buckets]}
    return {"version": 1, "device": str(device), "attribs": {"x": entry}, "buckets": buckets}


def fabric(values, counts):
    buckets = [wp.array(part) for part in np.split(values, np.cumsum(counts)[:-1])]
    return wp.fabricarray(interface(buckets[0].device, "f4", 0, buckets), "x"), buckets


@wp.kernel
def double_and_count(a: Any):
    i = wp.tid()
    a[i] = 2.0 * a[i]
    wp.atomic_add(a, i, float(len(a)))


def test_kernels_find_fabric_elements_across_buckets(device):
    a, buckets = fabric(ramp(6), [2, 0, 1, 3])
    wp.launch(double_and_count, 6, [a])
    wp.launch(double_and_count, 2, [a[ints([5, 2])]])
    assert [b.list() for b in buckets] == [[6, 8], [], [22], [12, 14, 34]]


def test_fabric_arrays_copy_to_and_from_every_layout(device):
    def makers(values):
        padded = np.concatenate([[-1], values[::-1]]).astype(np.float32)
        yield wp.array(values)
        yield wp.array(padded)[ints([3, 2, 1])]
        yield fabric(values, [1, 2])[0]
        yield fabric(padded, [3, 1])[0][ints([3, 2, 1])]

    for source in makers(ramp(3) + 1):
        for dest in makers(ramp(3) * 0):
            wp.copy(dest, source)
            assert dest.list() == [1, 2, 3]
    a = fabric(ramp(3), [1, 2])[0]
    wp.copy(a, a[ints([2, 1, 0])])
    assert a.list() == [2, 1, 0]
    with pytest.raises(RuntimeError, match="equal shapes"):
        wp.copy(a, wp.zeros(4))


def test_a_fabric_fill_reaches_every_element_and_skips_stray_indices(device):
    a, buckets = fabric(ramp(1000), [300, 700])
    a.fill_(1)
    assert sum(b.numpy().sum() for b in buckets) == 1000
    with pytest.raises(IndexError):
        a[ints([1000])]
    indices = ints([0, 0, 0])
    picked = a[indices]
    with wp.ScopedCapture() as capture:
        picked.zero_()
    indices.assign([-5, 999, 1000])
    wp.capture_launch(capture.graph)
    assert a.list() == [1] * 999 + [0]


def test_a_graph_keeps_the_owner_of_fabric_buckets(device):
    a, buckets = fabric(ramp(3), [1, 2])
    out, bucket = wp.zeros(3), weakref.ref(buckets[0])
    with wp.ScopedCapture() as capture:
        wp.copy(out, a)
    del a, buckets
    assert bucket() is not None
    wp.capture_launch(capture.graph)
    assert out.list() == [0, 1, 2]


@wp.kernel
def sum_rows(a: wp.indexedfabricarrayarray[float], out: wp.array[float]):
    i = wp.tid()
    for j in range(len(a[i])):
        out[i] += a[i, j]


def test_jagged_fabric_arrays_serve_kernels_only(device):
    rows = [wp.array(ramp(n) + 1) for n in (2, 4, 3)]
    pointers = wp.array([r.ptr for r in rows], dtype=wp.uint64)
    lengths = wp.array([r.size for r in rows], dtype=wp.uint64)
    described = interface(
        device, "f4", 1, [pointers[:1], pointers[1:]], array_lengths=[lengths.ptr, lengths[1:].ptr]
    )
    a, out = wp.fabricarrayarray(described, "x"), wp.zeros(3)
    wp.launch(sum_rows, 3, [a[ints([2, 0, 1])], out])
    assert out.list() == [6, 3, 10]
    for refused in (a.zero_, lambda: wp.copy(out, a)):
        with pytest.raises(RuntimeError, match="jagged"):
            refused()


def test_numpy_copies_an_indexed_array(device):
    picked = wp.indexedarray(wp.array([5, 6, 7], dtype=int), [wp.array([2, 0], dtype=int)])
    np.testing.assert_array_equal(np.asarray(picked), np.int32([7, 5]), strict=True)


def test_an_annotation_prints_as_it_could_be_written():
    for annotation in (
        wp.indexedarray2d[float],
        wp.fabricarrayarray[int],
        wp.fabricarray[wp.vec3],
        wp.array3d[int],
    ):
        assert eval(repr(annotation), {"wp": wp, "Literal": Literal}) == annotation
