"""DLPack and the array interfaces, with NumPy and CuPy on the other side."""

import sys
import weakref
from typing import Any

import numpy as np
import pytest
from support import random

import weft as wp

SCALARS = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
SCALARS += ["float16", "float32", "float64"]


@wp.kernel
def double(x: wp.array[wp.vec3]):
    x[wp.tid()] *= 2.0


@wp.kernel
def add_to(x: wp.array[Any], y: Any):
    i = wp.tid()
    x[i] += y[i]


@wp.struct
class Pair:
    count: int
    weight: wp.float64


class Lender:
    """Shows an array through one protocol alone."""

    def __init__(self, source, *names):
        self.source = source
        vars(self).update({name: getattr(source, name) for name in names})


@pytest.mark.parametrize("name", SCALARS)
def test_numpy_and_weft_share_memory_through_dlpack(name):
    if name == "bool" and np.lib.NumpyVersion(np.__version__) < "1.25.0":
        pytest.skip("this NumPy cannot export bool")
    values = np.arange(24).astype(name).reshape(4, 6)[::-2, 1::2]
    there = wp.from_dlpack(values)
    back = np.from_dlpack(there)
    assert there.dtype is getattr(wp, name) and there.strides == values.strides
    assert (back.ctypes.data, back.shape, back.strides) == (values.ctypes.data, values.shape, values.strides)
    assert back.dtype == values.dtype
    assert back.flags.writeable or np.lib.NumpyVersion(np.__version__) < "2.2.5"


@pytest.mark.parametrize(
    ("dtype", "axes"),
    [(wp.vec3, (3,)), (wp.transformd, (7,)), (wp.mat33, (3, 3)), (wp.bfloat16, ()), (Pair, (16,))],
)
def test_elements_are_the_last_axes(device, dtype, axes):
    source = wp.zeros((4, 1, 2, 5), dtype=dtype)[::2, :, 1]
    back = wp.from_dlpack(source, dtype)
    assert (back.ptr, back.shape, back.strides, back.device) == (
        source.ptr,
        source.shape,
        source.strides,
        device,
    )
    assert wp.from_dlpack(wp.to_dlpack(source[0, 0])).shape == (5, *axes)


def test_one_element_and_none():
    assert wp.from_dlpack(np.array(2.5)).list() == [2.5]
    assert wp.from_dlpack(np.ones(3, np.float32), wp.vec3).shape == (1,)
    assert wp.from_dlpack(np.ones((0, 3), np.float32), wp.vec3).shape == (0,)
    assert np.from_dlpack(wp.zeros(0, dtype=wp.vec3, device="cpu")).shape == (0, 3)


def test_the_producer_lives_as_long_as_any_consumer():
    values = np.arange(4.0)
    alive = weakref.ref(values)
    capsule = wp.to_dlpack(wp.from_dlpack(values)[1:])
    del values
    assert alive() is not None
    del capsule
    assert alive() is None


def test_a_capsule_is_used_once_and_not_by_a_failure(device):
    capsule = wp.to_dlpack(wp.array([[1.0, 2.0]], dtype=float))
    with pytest.raises(RuntimeError, match=r"ends in \(3,\)"):
        wp.from_dlpack(capsule, wp.vec3)
    with pytest.raises(RuntimeError, match="float32 cannot be read as int32"):
        wp.from_dlpack(capsule, int)
    assert wp.from_dlpack(capsule, wp.vec2).numpy().tolist() == [[1, 2]]
    with pytest.raises(TypeError, match="has not been used"):
        wp.from_dlpack(capsule)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="needs NumPy with DLPack 1.0")
def test_read_only_and_copies(device):
    values = np.arange(3.0)
    values.flags.writeable = False
    with pytest.raises(RuntimeError, match="read-only"):
        wp.from_dlpack(values).zero_()
    with pytest.warns(UserWarning, match="read-only"):
        assert wp.from_dlpack(wp.from_dlpack(values).__dlpack__()).ptr == values.ctypes.data
    assert wp.from_dlpack(wp.to_dlpack(wp.from_dlpack(values))).ptr == values.ctypes.data
    assert not np.from_dlpack(wp.from_dlpack(values)).flags.writeable
    source = wp.array(values)
    copied = np.from_dlpack(source, device="cpu", copy=True)
    source.zero_()
    assert copied.tolist() == [0, 1, 2]


def test_bad_requests(device):
    source = wp.zeros(1)
    for stream in (-2, "one") if device.is_cuda else (-2, 0, 1):
        with pytest.raises(TypeError, match="stream"):
            source.__dlpack__(stream=stream)
    with pytest.raises(BufferError):
        source.__dlpack__(dl_device=(10, 0))
    with pytest.raises(TypeError, match="no type"):
        wp.from_dlpack(np.zeros(1, np.complex64))
    with pytest.raises(RuntimeError, match="at most 4"):
        wp.from_dlpack(np.zeros((1,) * 5))


def test_numpy_arrays_are_launch_arguments(cpu):
    values = random(6, 3)
    expected = values * np.array([2, 1] * 3, np.float32)[:, None]
    wp.launch(double, 3, [values[::2]])
    np.testing.assert_array_equal(values, expected)
    total = np.arange(3)
    recorded = wp.launch(add_to, 3, [total, np.ones(3, np.int64)], record_cmd=True)
    recorded.launch()
    recorded.set_param_at_index(1, np.full(3, 10))
    recorded.launch()
    assert total.tolist() == [11, 12, 13]


def test_arguments_that_would_need_a_copy_are_refused(cpu):
    for values, reason in [
        (np.zeros((2, 3)), "float64 cannot be read as vec3"),
        (np.zeros((3, 2), np.float32).T, "contiguous"),
        (np.zeros((2, 3), ">f4"), "byte order"),
        (np.broadcast_to(np.zeros(3, np.float32), (2, 3)), "read-only"),
        (np.float32(1), "expected"),
    ]:
        with pytest.raises(RuntimeError, match=f"'x'.*{reason}"):
            wp.launch(double, 2, [values])


def test_each_protocol_serves_as_argument_and_as_data(device):
    interface = "__cuda_array_interface__" if device.is_cuda else "__array_interface__"
    assert hasattr(wp.zeros(1), "__cuda_array_interface__") == device.is_cuda
    for names in [interface], ["__dlpack__", "__dlpack_device__"]:
        values = random(4, 3)
        source = wp.array(values, dtype=wp.vec3)
        lender = Lender(source[::2], *names)
        copied, shared = wp.array(lender, dtype=wp.vec3), wp.array(lender, copy=False)
        wp.launch(double, 2, [lender])
        assert shared.ptr == source.ptr and shared.shape == (2, 3)
        np.testing.assert_array_equal(copied.numpy(), values[::2])
        np.testing.assert_array_equal(wp.array(lender, dtype=wp.float64).numpy(), 2 * values[::2])


def test_cupy_shares_memory_in_stream_order(gpu):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True), wp.ScopedDevice(gpu):
        x = cupy.zeros((1 << 22, 3), cupy.float32)
        for _ in range(10):
            x += 1
            wp.launch(double, len(x), [x])
        assert float(x.min()) == float(x.max()) == 2046
        shared = wp.from_dlpack(x, wp.vec3)
        for expected, view in (4092, cupy.asarray), (8184, cupy.from_dlpack):
            wp.launch(double, len(x), [shared])
            seen = view(shared)
            assert seen.data.ptr == x.data.ptr and float(seen.min()) == expected


def test_importing_weft_imports_no_other_library(run_python):
    program = "import sys, numpy; old = set(sys.modules); import weft; print(*set(sys.modules) - old)"
    packages = {name.partition(".")[0] for name in run_python("-c", program).split()}
    assert packages - set(sys.stdlib_module_names) == {"weft"}
    assert "pathlib" not in packages  # which takes several milliseconds
