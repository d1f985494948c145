"""Arrays of JAX."""

import os
from types import SimpleNamespace

import numpy as np
import pytest

import weft as wp

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax = pytest.importorskip("jax")


@wp.kernel
def sums(x: wp.array[wp.vec2], y: wp.array[float]):
    i = wp.tid()
    y[i] = x[i][0] + x[i][1]


@pytest.fixture
def place(device):
    if device.is_cuda and jax.default_backend() != "gpu":
        pytest.skip("needs JAX with CUDA")
    with jax.default_device(wp.device_to_jax(device)):
        yield wp.device_to_jax(device)


@pytest.mark.parametrize("name", ["bool", "uint8", "int32", "float16", "bfloat16", "float32"])
def test_memory_is_shared_both_ways(device, place, name):
    dtype = getattr(wp, name)
    theirs, ours = jax.numpy.arange(6).astype(wp.dtype_to_jax(dtype)), wp.ones(6, dtype=dtype)
    assert wp.dtype_from_jax(theirs.dtype) is dtype and wp.device_from_jax(place) == device
    assert wp.from_jax(theirs).ptr == theirs.unsafe_buffer_pointer()
    assert wp.from_jax(theirs).list() == theirs.tolist()
    assert wp.to_jax(ours).unsafe_buffer_pointer() == ours.ptr and wp.to_jax(ours).tolist() == [1] * 6


def test_work_keeps_its_order(place):
    count = 1 << 20
    x = jax.numpy.zeros(count)
    for _ in range(10):
        y = wp.empty(count)
        wp.launch(sums, count, [jax.numpy.stack([x, x], axis=1) + 1, y])
        x = wp.to_jax(y)
    assert (np.asarray(x) == 2046).all()
    assert (wp.array(x).numpy() == 2046).all()


def test_gpus_match_by_their_ordinal_in_this_process(monkeypatch):
    gpus = [
        SimpleNamespace(platform="gpu", id=4 + i, process_index=1, local_hardware_id=1 - i) for i in range(2)
    ]
    monkeypatch.setattr(jax, "process_index", lambda: 1)
    monkeypatch.setattr(jax, "local_devices", lambda backend: gpus)
    monkeypatch.setattr(wp._core, "cuda_device", lambda ordinal: ordinal)
    monkeypatch.setattr(
        wp._core, "get_device", lambda i: SimpleNamespace(is_cuda=True, is_cpu=False, ordinal=i)
    )
    assert wp.device_to_jax(0) is gpus[1] and wp.device_from_jax(gpus[1]) == 0
    with pytest.raises(RuntimeError, match="not available"):
        wp.device_to_jax(2)
    with pytest.raises(RuntimeError, match="belongs to process 0"):
        wp.device_from_jax(SimpleNamespace(platform="gpu", process_index=0))
