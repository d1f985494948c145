"""Small things that libraries written for Warp count on."""

import copy
import pickle
import weakref
from typing import Any, Literal
from unittest import mock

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
    assert type(wp.array2d[float]).__name__ == "_ArrayAnnotation"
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


def test_parts_of_elements_are_updated_by_the_users_operators(device, load):
    update = load("""
        @wp.func
        def add(x: float, y: float): return wp.mul(x, y)
        @wp.kernel
        def update(v: wp.array[wp.vec3], wide: wp.array[wp.vec3d], whole: wp.array[float], k: int):
            v[0].x += 2.0
            v[0][k] += 4.0
            wide[0].x += wp.float64(2.0)  # no overload fits
            whole[0] += 2.0  # an atomic addition
    """).update
    v, wide, whole = (wp.full(1, 3.0, dtype=t, device=device) for t in (wp.vec3, wp.vec3d, float))
    wp.launch(update, 1, [v, wide, whole, 2], device=device)
    assert (v.numpy().tolist(), wide.numpy().tolist(), whole.numpy()[0]) == ([[6, 3, 12]], [[5, 3, 3]], 5)


def test_a_bool_bounds_a_range(device):
    @wp.kernel
    def count(out: wp.array[int], flag: bool):
        for _ in range(wp.static(True)):
            out[0] += 1
        for _ in range(flag):
            out[0] += 10

    out = wp.zeros(1, dtype=int, device=device)
    wp.launch(count, 1, [out, True], device=device)
    assert out.numpy()[0] == 11


def test_a_matrix_can_be_the_xform_of_a_point():
    m = wp.mat44(np.arange(16.0))
    assert list(wp.transform_point(point=wp.vec3(1, 0, 0), xform=m)) == [3, 11, 19]
    assert list(wp.transform_vector(vec=wp.vec3(1, 0, 0), xform=m)) == [0, 4, 8]


def test_shapes_of_types():
    assert wp.tile[float, Literal[8], Literal[4]].shape == (8, 4)
    assert wp.types.type_is_tile(wp.tile) and not wp.types.is_tile(wp.tile)
    with pytest.raises(ValueError, match="rows and columns"):
        wp.types.matrix((2,), float)


def test_a_list_that_offers_an_array_is_read_as_that(device):
    class Offering(list):
        def __array__(self, dtype=None, copy=None):
            return np.full((2, 3), 7.0)

    for dtype in (wp.vec3, wp.vec3h):
        assert (wp.array(Offering([dtype(1.0)] * 2), dtype=dtype, device=device).numpy() == 7).all()
        mixed = wp.array([[dtype(1.0)] * 2, np.full((2, 3), 7.0)], dtype=dtype, device=device)
        assert mixed.numpy().sum(axis=(1, 2)).tolist() == [6, 42]


def test_a_view_keeps_the_object_of_its_array_alive(device):
    whole = wp.zeros((4, 2), device=device)
    alive, view = weakref.ref(whole), whole[:, 0][1:].view(int)
    del whole
    assert alive() is not None
    del view
    assert alive() is None


def test_snippets_take_floats_apart(device):
    @wp.func_native("int e; double m = frexp(x, &e); return ::ldexp(m, 2 * e) + llround(x) + ilogb(x);")
    def rescale(x: wp.float64) -> wp.float64: ...

    @wp.kernel
    def apply(a: wp.array[wp.float64]):
        a[0] = rescale(a[0])

    a = wp.array([6.5], dtype=wp.float64, device=device)
    wp.launch(apply, 1, [a], device=device)
    assert a.numpy()[0] == 6.5 * 8 + 7 + 2


def test_a_program_can_try_another_number_of_multiprocessors(device):
    real = device.sm_count
    with mock.patch.object(device, "sm_count", 7):
        assert wp.get_device(device.alias).sm_count == 7
    assert device.sm_count == real


def test_items_of_a_lazy_sequence_are_fetched_once(device):
    fetched = []

    class Lazy:
        def __len__(self):
            return 3

        def __getitem__(self, i):
            fetched.append(i)
            return wp.vec2h(i, 0.5)

    assert wp.array(Lazy(), dtype=wp.vec2h, device=device).numpy().tolist() == [[0, 0.5], [1, 0.5], [2, 0.5]]
    assert fetched == [0, 1, 2]
