"""Small things that libraries written for Warp count on."""

import copy
import pickle
from typing import Any

import numpy as np
import pytest

import weft as wp


@wp.func
def halved(x: Any):
    return x / type(x)(2)


@wp.kernel
def halve(x: wp.array2d[Any], row: int):
    x[row, wp.tid()] = halved(x[row, wp.tid()])


def test_definitions_and_devices_survive_pickling_and_copying(device):
    declared = wp.overload(halve, [wp.array2d[wp.float64], int])
    for given in (halve, declared, halved, device):
        assert pickle.loads(pickle.dumps(given)) is given and copy.deepcopy([given])[0] is given
    assert pickle.loads(pickle.dumps(wp.sqrt))(9.0) == 3


def test_a_kernel_lists_its_parameters():
    assert halve.adj.args == [("x", wp.array2d[Any]), ("row", wp.int32)]
    assert wp.overload(halve, {"x": wp.array2d[float]}).adj.args[0].type == wp.array2d[float]


@pytest.mark.parametrize("name", [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)])
def test_bit_count(device, name):
    @wp.kernel
    def count(x: wp.array[Any], out: wp.array[int]):
        out[wp.tid()] = wp.bit_count(x[wp.tid()])

    values = np.frombuffer(bytes(8) + b"\xff" * 8 + np.random.default_rng(0).bytes(400), name)
    out = wp.zeros(len(values), dtype=int)
    wp.launch(count, len(values), [wp.array(values), out])
    expected = np.unpackbits(values.view(np.uint8)).reshape(len(values), -1).sum(1)
    np.testing.assert_array_equal(out.numpy(), expected)
    assert wp.bit_count(values[-1]) == expected[-1]


def test_empty_and_value_in_a_kernel(device):
    @wp.kernel
    def reverse(x: wp.array[float], out: wp.array[float]):
        kept = wp.empty(3, dtype=float)
        for i in range(len(x)):
            kept[2 - i] = wp.value(x[i])
        for i in range(len(x)):
            out[i] = kept[i]

    out = wp.zeros(3)
    wp.launch(reverse, 1, [wp.array([1, 2, 3], dtype=float), out])
    assert out.numpy().tolist() == [3, 2, 1]


def test_empty_arrays(device):
    wp.launch(wp.overload(halve, {"x": wp.array2d[float]}), 0, [wp.zeros(0), 0])
    with pytest.raises(RuntimeError, match="expected array"):
        wp.launch(wp.overload(halve, {"x": wp.array2d[float]}), 1, [wp.zeros(0), 0])
    whole = wp.empty((3, 2), ndim=2)
    part = whole[1:1]
    part.ptr = None
    assert part.ptr is None and part.numpy().shape == (0, 2)
    with pytest.raises(AttributeError, match="cannot be moved"):
        whole.ptr = None


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.4.0", reason="needs NumPy 2.4")
def test_classes_as_numpy_dtypes():
    assert np.zeros(2, wp.uint16).dtype == np.uint16 and np.zeros(2, wp.vec3d).shape == (2, 3)


def test_made_classes_have_warps_names():
    assert (wp.types.vector(7, float).__name__, wp.types.vector(3, float).__name__) == ("vec_t", "vec3f")
    assert pickle.loads(pickle.dumps(wp.types.matrix((1, 5), int)(2))) == [[2] * 5]


def test_a_gpu_lists_its_captures(gpu):
    numbers = set()
    for _ in range(2):
        with wp.ScopedCapture(gpu):
            numbers.add(gpu.captures[gpu.stream].capture_id)
        assert not gpu.captures
    assert len(numbers) == 2


def test_marching_cubes_under_its_new_name(device):
    field = wp.array(np.linalg.norm(np.indices((6, 6, 6)) - 2.5, axis=0), dtype=float)
    extractor = wp.geometry.IsoSurfaceMarchingCubes(6, 6, 6, (-5, -5, -5), (5, 5, 5))
    extractor.surface(field, 2.0)
    np.testing.assert_allclose(np.linalg.norm(extractor.verts.numpy(), axis=1), 4, atol=0.15)


def test_a_constant_stays_one_between_early_exits(device):
    @wp.kernel
    def pick(out: wp.array[int]):
        i = wp.tid()
        if i == 0:
            return
        width = wp.static(1 + 2)
        last = int(0)
        for k in range(i):
            if k == 2:
                continue
            step = 10
            last = 7  # this one is read later, also after trips that skip it
            if k == 1:
                continue
            out[i] += wp.static(step * width)
        out[i] += last

    out = wp.zeros(5, dtype=int)
    wp.launch(pick, 5, [out])
    assert out.numpy().tolist() == [0, 37, 37, 37, 67]
